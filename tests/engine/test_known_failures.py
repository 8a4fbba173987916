"""The table of known failures in pyproject.toml."""

import re

import numpy as np
import pytest

import conformance

TABLE_HEADER = "[tool.conformance.known-failures]\n"


@pytest.mark.parametrize(
    "text",
    [
        TABLE_HEADER + '"shapley.values" = "doubled"',
        TABLE_HEADER + 'shapley.values = "doubled"',
        "\ufeff" + TABLE_HEADER.replace("\n", "\r\n") + '"shapley.values" = "doubled"\r\n',
        '[tool.conformance.known-failures."mine.py:explain"]\n"shapley.values" = "doubled"',
        '[tool.conformance.known-failures."./mine.py:explain"]\nshapley.values = "doubled"',
        '[tool.conformance.known-failures."mine:explain"]\n"shapley.values" = "doubled"',
    ],
)
def test_known_failure_exits_0(project, text):
    project.write_file("pyproject.toml", text)
    assert project.run_check(project.write_explainer("return 2 * values")).returncode == 0
    (entry,) = project.read_results()
    assert (entry["status"], entry["note"]) == ("known", "doubled")


def test_entry_covers_only_its_own_law_and_explainer(project):
    project.write_file(
        "pyproject.toml", TABLE_HEADER + '"mine.py:explain"."shapley.values" = "doubled"'
    )
    targets = [
        project.write_explainer("return 2 * values", name=name) for name in ("mine.py", "b.py")
    ]
    assert project.run_check(*targets, laws=["values", "efficiency"]).returncode == 1
    statuses = [entry["status"] for entry in project.read_results()]
    assert statuses == ["known", "fail", "fail", "fail"]


def test_unexpected_pass_is_an_error(project):
    project.write_file(
        "pyproject.toml", TABLE_HEADER + 'reference.shapley.shapley.values = "once wrong"'
    )
    run = project.run_check("reference.shapley")
    assert (run.returncode, project.read_statuses()) == (1, {"values": "error"})
    assert "Remove that entry" in run.stdout


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TABLE_HEADER + '"shapley.efficency" = "typo"', "did you mean shapley.efficiency?"),
        (TABLE_HEADER + '"shapley.values" = ""', "needs a reason"),
        (TABLE_HEADER + '"shapley.values" = true', "needs a reason"),
        (
            TABLE_HEADER + '"shapley.values" = { causes = ["wrong"] }',
            "missing required field `reason`",
        ),
        (TABLE_HEADER + '"shapley.values" = { causes = "wrong", reason = "r" }', "Expected `array"),
        ('[tool.conformance]\nknown-failures = ["shapley.values"]', "must be a table"),
        ("[tool.conformance.known_failures]", "takes only the table 'known-failures'"),
        ("[tool.conformance", "cannot read"),
    ],
)
def test_invalid_entry_exits_2(project, text, message):
    project.write_file("pyproject.toml", text)
    run = project.run_check("reference.shapley")
    assert run.returncode == 2
    assert message in run.stderr


def test_unknown_law_in_an_entry_for_another_explainer_is_ignored(project):
    """That explainer's module may register the law."""
    project.write_file(
        "pyproject.toml", TABLE_HEADER + '"other.py:explain"."shapley.acme" = "plug-in"'
    )
    assert project.run_check("reference.shapley").returncode == 0


def round_integers(values, x):
    return values.round() if x.dtype.kind == "i" else values


def perturb_float32(values, x):
    return values * np.arange(2, len(x) + 2) if x.dtype == "float32" else values


def raise_on_float32(values, x):
    if x.dtype == "float32":
        raise ValueError("no float32")
    return values


def perturb_one_feature(values, x):
    return values + (len(x) == 1)


def perturb_many_features(values, x):
    return values + (len(x) > 8)


def double_values(values, x):
    return 2 * values


def negate_values(values, x):
    return -values


def check_faults(law, *faults, seed=0):
    @conformance.shapley
    def explain(model, x, background):
        values = conformance.exact_shapley(model, x, background)
        for fault in faults:
            values = fault(values, x)
        return values

    return conformance.check(explain, laws=law, seed=seed, profile="quick", isolate=False)


def extract_entries(report):
    return re.search(r"^\[tool\.conformance.*?\n\n", str(report), re.M | re.S)[0]


@pytest.mark.parametrize(
    ("law", "known", "new", "causes"),
    [
        (
            "dtype",
            round_integers,
            perturb_float32,
            ["wrong:integer_arrays", "wrong:float32_arrays"],
        ),
        (
            "dtype",
            round_integers,
            raise_on_float32,
            ["wrong:integer_arrays", "ValueError(no_float):float32_arrays"],
        ),
        (
            "values",
            perturb_one_feature,
            perturb_many_features,
            ["wrong:1_feature", "wrong:many_features"],
        ),
        ("values", double_values, perturb_many_features, ["wrong:factor", "wrong:many_features"]),
    ],
    ids=lambda value: getattr(value, "__name__", None),
)
def test_entry_covers_the_causes_that_it_names(project, monkeypatch, law, known, new, causes):
    """Users store the ids in `causes`, so they must never change."""
    monkeypatch.chdir(project.path)
    law = f"shapley.{law}"
    project.write_file("pyproject.toml", extract_entries(check_faults(law, known)))
    assert [check_faults(law, known, seed=seed).exit_code for seed in (0, 1)] == [0, 0]

    report = check_faults(law, known, new)
    assert report.exit_code == 1
    assert f"does not cover {causes[1]}." in str(report)
    assert {cause for failure in report.results[0].failures for cause in failure.causes} == {
        *causes
    }
    project.write_file("pyproject.toml", extract_entries(report))
    assert check_faults(law, known, new).exit_code == 0


def zero_five_features(values, x):
    return values * (len(x) != 5)


def raise_on_one_feature(values, x):
    return values if len(x) > 1 else [][0]


def raise_on_five_features(values, x):
    return values if len(x) != 5 else ()[0]


@pytest.mark.parametrize(
    ("known", "new"),
    [(perturb_one_feature, zero_five_features), (raise_on_one_feature, raise_on_five_features)],
)
def test_cause_in_one_input_group_does_not_cover_another_group(project, monkeypatch, known, new):
    monkeypatch.chdir(project.path)
    project.write_file("pyproject.toml", extract_entries(check_faults("shapley.values", known)))
    assert check_faults("shapley.values", known, seed=1).exit_code == 0
    assert check_faults("shapley.values", known, new).exit_code == 1


@pytest.mark.parametrize("statement", ["os._exit(1)", "time.sleep(99)"])
def test_known_crash_or_timeout_does_not_mask_other_input_groups(project, statement):
    fatal_branch = f"if len(x) == 1:\n    {statement}\n"
    run = project.run_check(
        project.write_explainer(f"{fatal_branch}return values"), "--timeout", "0.5"
    )
    project.write_file("pyproject.toml", extract_entries(run.stdout))
    assert project.run_check("mine.py:explain", "--timeout", "0.5").returncode == 0
    target = project.write_explainer(f"{fatal_branch}return values * (len(x) < 7)")
    assert project.run_check(target, "--timeout", "0.5").returncode == 1


def test_named_cause_does_not_cover_a_different_cause(project, monkeypatch):
    monkeypatch.chdir(project.path)
    project.write_file(
        "pyproject.toml", extract_entries(check_faults("shapley.values", double_values))
    )
    assert check_faults("shapley.values", negate_values).exit_code == 1


@pytest.mark.parametrize(
    ("faults", "exit_code"),
    [
        ([round_integers], 0),
        ([raise_on_float32], 1),
        ([round_integers, raise_on_float32], 1),
        ([round_integers, perturb_float32], 1),
    ],
)
def test_entry_without_causes_covers_one_cause_of_wrong_values(
    project, monkeypatch, faults, exit_code
):
    monkeypatch.chdir(project.path)
    project.write_file(
        "pyproject.toml", TABLE_HEADER + '"shapley.dtype" = "integer input is rounded"'
    )
    assert check_faults("shapley.dtype", *faults).exit_code == exit_code


def test_known_failure_does_not_mask_declined_input(project, monkeypatch):
    def decline_many_features(values, x):
        if len(x) > 8:
            raise NotImplementedError
        return values

    monkeypatch.chdir(project.path)
    project.write_file("pyproject.toml", TABLE_HEADER + '"shapley.values" = "doubled"')
    assert check_faults("shapley.values", double_values, decline_many_features).exit_code == 3
