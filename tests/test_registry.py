"""Laws and families that users register."""

import subprocess
import sys

import pytest
from msgspec.structs import replace
from support import HEADER

from conformance.report.storage import encode_results, read_results

FIRST_VALUE_LAW = '''
@conformance.law("shapley.acme_first_value")
def check_first_value(trial, explain):
    """The first feature gets its Shapley value."""
    case = trial.case
    explanation = explain(case)
    expected = conformance.exact_shapley(case.model, case.x, case.background)[:1]
    return conformance.Comparison(
        actual=explanation.values[:, :1], expected=expected, tolerance=explanation.tolerance
    )
'''
FAMILY = """
from hypothesis import strategies as st

class SumCase(conformance.Case, frozen=True, tag="total"):
    x: tuple[float, ...]
    feature_count = property(lambda self: len(self.x))
    labels = property(lambda self: ["total"])

    def build_arguments(self):
        return {"x": np.array(self.x)}

total = conformance.Decorator("total", conformance.Claims, parameters=["x"], returns="the sum")
numbers = st.lists(st.integers(-9, 9).map(float), min_size=1, max_size=8)
conformance.register_family(conformance.Family(
    decorator=total,
    case_type=SumCase,
    strategy=lambda claims: numbers.map(tuple).map(SumCase),
    oracle=lambda case: np.array([sum(case.x)]),
    tolerance=lambda case, claims: 0.0,
))

@total
def explain(x):
    return [x[:3].sum()]
"""
FAMILY_LAW = '''
@conformance.law("total.values", covers=("features",))
def check_values(trial, explain):
    """The result is the sum."""
    explanation = explain(trial.case)
    return conformance.Comparison(
        actual=explanation.values, expected=explanation.expected, tolerance=0.0
    )
'''


def write_target(project, law, body="return values", claims=""):
    target = project.write_explainer(body, claims)
    project.write_file("mine.py", (project.path / "mine.py").read_text() + law)
    return target


def test_law_in_target_file_is_evaluated_shrunk_and_replayed(project):
    target = write_target(project, FIRST_VALUE_LAW, "return values * (1 + (len(x) > 1))")
    assert project.run_check(target, laws=["acme_first_value"]).returncode == 1
    (result,) = project.read_results()
    assert len(result["failure"]["calls"][0]["case"]["x"]) == 2
    assert project.run_conformance("replay", "reports").returncode == 1
    write_target(project, FIRST_VALUE_LAW)
    assert project.run_python(project.list_scripts()[0]).returncode == 0


def test_law_in_target_file_can_be_a_known_failure(project):
    target = write_target(project, FIRST_VALUE_LAW, "return -values")
    entry = '[tool.conformance.known-failures]\n"shapley.acme_first_value" = "tracked"'
    project.write_file("pyproject.toml", entry)
    assert project.run_check(target, laws=["acme_first_value"]).returncode == 0
    assert project.read_statuses() == {"acme_first_value": "known"}


def test_law_in_conftest_is_judged_by_the_sampled_rule(project):
    project.write_file("conftest.py", HEADER + FIRST_VALUE_LAW)
    project.write_file("test_it.py", "import conformance\ntest_it = conformance.law_tests()")
    options = "-k", "acme", "--conformance-profile=quick", "--explainer=reference.permutation"
    assert project.run_pytest(*options).returncode == 0
    (result,) = project.read_results()
    assert (result["status"], result["sampling"]["runs"] > result["cases"]) == ("pass", True)


def test_law_in_conftest_replays_unless_its_file_came_with_the_report(project):
    project.write_file("conftest.py", HEADER + FIRST_VALUE_LAW)
    project.write_file("test_it.py", "import conformance\ntest_it = conformance.law_tests()")
    target = project.write_explainer("return -values")
    options = "-k", "acme", "--conformance-profile=quick", f"--explainer={target}"
    assert project.run_pytest(*options).returncode == 1
    assert project.run_python(project.list_scripts()[0]).returncode == 1
    assert project.run_conformance("replay", "reports").returncode == 1

    results = read_results(project.path / "reports")
    (verdict,) = results.results
    saved = replace(verdict.failure.saved, law_file="download/enclosed.py")
    verdict = replace(verdict, failure=replace(verdict.failure, saved=saved))
    project.write_file("download/enclosed.py", "open('executed', 'w')")
    content = encode_results(replace(results, results=(verdict,)))
    (project.path / "download/results.json").write_bytes(content)
    assert project.run_conformance("replay", "download").returncode == 2
    assert project.run_conformance("report", "download", "--report=merged").returncode == 1
    assert project.run_python(project.list_scripts("merged")[0]).returncode == 2
    assert not (project.path / "executed").exists()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("shapley.acme_first_value", "shapley.values", "shapley.values is registered twice"),
        ("shapley.acme_first_value", "shapley.repeatability", "is registered twice"),
        ("shapley.acme_first_value", "shaply.first", "for an unknown family"),
        ("shapley.acme_first_value", "first", "must be family.name"),
        ('value")', 'value", sizes=("huge",))', "sizes=('huge',)"),
        ('value")', 'value", covers=("feature",))', "covers=('feature',)"),
        ('"""The first feature gets its Shapley value."""', "", "needs a docstring"),
    ],
)
def test_invalid_registration_is_refused(project, old, new, message):
    run = project.run_check(write_target(project, FIRST_VALUE_LAW.replace(old, new)))
    assert (run.returncode, message in run.stderr) == (2, True), run.stderr


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("values[:, :1]", "values[0, :1]", "one row for each run"),
        ("expected=expected", "expected=np.nan", "NaN"),
        ("expected=expected", "expected=expected, bound='at_most'", "bound='at_most'"),
        ("return conformance.Comparison", "return dict", "not a Comparison or None"),
    ],
)
def test_fault_in_law_is_not_blamed_on_explainer(project, old, new, message):
    target = write_target(project, FIRST_VALUE_LAW.replace(old, new))
    assert project.run_check(target, laws=["acme_first_value"]).returncode == 2
    (result,) = project.read_results()
    assert (result["status"], message in result["note"]) == ("inconclusive", True)


def test_law_with_loose_tolerance_does_not_pass(project):
    target = write_target(project, FIRST_VALUE_LAW.replace("explanation.tolerance", "1e9"))
    assert project.run_check(target, laws=["acme_first_value"]).returncode == 3


def test_family_in_target_file_is_shrunk_by_hypothesis_and_replayed(project):
    project.write_file("mine.py", HEADER + FAMILY + FAMILY_LAW)
    assert project.run_conformance("check", "mine.py:explain", "--profile=quick").returncode == 1
    values, *common = project.read_results()
    assert values["failure"]["calls"][0]["case"]["x"] == [0, 0, 0, 1]
    assert [result["status"] for result in common] == ["pass"] * 3
    assert project.run_conformance("replay", "reports").returncode == 1
    assert project.run_python(project.list_scripts()[0]).returncode == 1


@pytest.mark.parametrize(
    ("old", "new", "exit_code", "message"),
    [
        (', covers=("features",)', "", 2, "has no law that must be decided"),
        ("covers=", "get_skip_reason=lambda claims: 'no', covers=", 3, "exclude every law"),
        ("def build_arguments", "def arguments", 2, "must define `build_arguments`"),
        ("[sum(case.x)]", "[[sum(case.x)]]", 2, "`oracle` returned shape (1, 1)"),
        ("min_size=1, max_size=8", "min_size=14, max_size=15", 1, "FAIL total.values"),
    ],
)
def test_faulty_explainer_cannot_pass_an_incomplete_family(project, old, new, exit_code, message):
    project.write_file("mine.py", (HEADER + FAMILY + FAMILY_LAW).replace(old, new))
    run = project.run_conformance(
        "check", "mine.py:explain", "--profile=quick", "--law=total.values"
    )
    assert (run.returncode, message in run.stdout + run.stderr) == (exit_code, True)


def test_two_targets_share_the_family_of_their_file(project):
    project.write_file(
        "mine.py", HEADER + FAMILY + FAMILY_LAW + "exact = total(lambda x: [x.sum()])"
    )
    project.run_conformance("check", "mine.py:exact", "mine.py:explain", "--law=total.values")
    assert [result["status"] for result in project.read_results()] == ["pass", "fail"]


def test_only_the_family_in_use_is_imported():
    code = """
import sys, conformance, conformance.engine.worker
conformance.eerm(lambda X, y, user, alpha: y)
assert "hypothesis" not in sys.modules
conformance.check("reference.eerm", profile="quick", laws="eerm.plain_fit", isolate=False)
print(*(name for name in sys.modules if name.endswith((".laws", ".oracle"))))
"""
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert {name.split(".")[2] for name in run.stdout.split()} == {"eerm"}
