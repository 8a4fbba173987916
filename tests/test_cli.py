"""The output and exit codes of the command line."""

import pytest
from support import SHAPLEY_LAWS, Project

from conformance import registry

CORRECT_SOURCE = "import conformance\nexplain = conformance.shapley(conformance.exact_shapley)\n"


def test_passing_run_exits_0_and_writes_the_report(project):
    run = project.run_conformance("check", "reference.shapley")
    assert run.returncode == 0
    assert "Conforms" in run.stdout
    assert [entry["law"] for entry in project.read_results()] == SHAPLEY_LAWS
    assert (project.path / "reports/index.html").is_file()


def test_failure_prints_a_summary_and_writes_a_script_that_passes_once_fixed(
    project, tmp_path_factory
):
    run = project.run_check(project.write_explainer("return 2 * values"), laws=["efficiency"])
    (script,) = project.list_scripts()
    assert run.returncode == 1
    assert len(run.stdout.splitlines()) < 20
    assert "f(x) = x0" in run.stdout
    assert f"python reports/repro/{script.name}" in run.stdout

    other_project = Project(tmp_path_factory.mktemp("other"))
    replayed = other_project.run_python(script)
    assert replayed.returncode == project.run_conformance("replay", "reports").returncode == 1
    assert "got         [2]" in replayed.stdout
    assert "right       [1]" in replayed.stdout
    assert other_project.run_python(script, "reference.shapley").returncode == 0

    project.write_explainer("return 1 * values")
    assert other_project.run_python(script).returncode == 0
    assert project.run_conformance("replay", "reports/results.json").returncode == 0


def test_sampled_failure_replays(project):
    noisy = "values * (1 + 0.1 * np.random.normal())"
    target = project.write_explainer(f"return 1.2 * {noisy}", "sampled=True")
    assert project.run_check(target).returncode == 1
    (script,) = project.list_scripts()
    assert project.run_python(script).returncode == 1
    project.write_explainer(f"return {noisy}", "sampled=True")
    assert project.run_python(script).returncode == 0


def test_stateful_failure_replays_with_its_preceding_calls(project):
    body = "sys.calls = getattr(sys, 'calls', 0) + 1\nreturn values * (sys.calls < 25)"
    assert project.run_check(project.write_explainer(body)).returncode == 1
    assert project.read_results()[0]["failure"]["saved"]["earlier"]
    assert project.run_python(*project.list_scripts()).returncode == 1


@pytest.mark.parametrize(
    "target", ["pkg.inner:explain", "pkg/inner.py:explain", "with space/numpy_.py:explain"]
)
def test_target_can_import_sibling_modules(project, target):
    project.write_file("pkg/__init__.py", CORRECT_SOURCE)
    project.write_file("pkg/inner.py", "from . import explain")
    project.write_file("with space/sibling.py", CORRECT_SOURCE)
    project.write_file("with space/numpy_.py", "from sibling import explain")
    assert project.run_check(target).returncode == 0
    assert project.read_results()[0]["explainer"] == target


@pytest.mark.parametrize(
    ("source", "arguments", "message"),
    [
        ("", ["shap.exakt"], "did you mean shap.exact?"),
        ("", ["mine.py"], "path/to/file.py:function"),
        ("", ["absent.py:explain"], "no file absent.py"),
        ("", ["absent.module:explain"], "No module named 'absent'"),
        ("", ["mine.py:explain"], "no 'explain'"),
        ("def explain(): ...", ["mine.py:explain"], "decorate it with @conformance.shapley"),
        ("def explain(:", ["mine.py:explain"], "SyntaxError"),
        ("raise OSError('a\\nb')", ["mine.py:explain"], "OSError: a b"),
        ("import os; os._exit(0)", ["mine.py:explain"], "ended the process"),
        (CORRECT_SOURCE.replace("y)", "y, fast=1)"), ["mine.py:explain"], "claim 'fast'"),
        ("", ["reference.shapley", "--law", "shapley.dumy"], "did you mean shapley.dummy?"),
        ("", ["reference.shapley", "--profile", "slow"], "quick, default, thorough"),
        ("", ["reference.shapley", "--seed", "-1"], "seed"),
        ("", ["reference.shapley", "--timeout", "0"], "timeout"),
        ("", ["reference.shapley", "--jobs", "x"], "--jobs"),
        ("", ["reference.shapley", "--report", "mine.py/reports"], "cannot write the report"),
    ],
)
def test_usage_error_prints_one_line_and_exits_2(project, source, arguments, message):
    project.write_file("mine.py", source)
    run = project.run_conformance("check", *arguments)
    assert (run.returncode, run.stdout, run.stderr.count("\n")) == (2, "", 1)
    assert message in run.stderr
    assert not (project.path / "reports").exists()


def test_missing_library_error_names_its_extra(project):
    code = (
        "import sys; sys.modules['shap'] = None; from conformance.cli import main; sys.exit(main())"
    )
    run = project.run_python("-c", code, "check", "shap.exact")
    assert run.returncode == 2
    assert '".[shap]"' in run.stderr


def test_laws_and_explainers_are_listed(project):
    lines = project.run_conformance("laws").stdout.splitlines()
    expected = [law.id for name in registry.list_family_names() for law in registry.list_laws(name)]
    assert [line.split()[0] for line in lines] == expected
    assert "shap.kernel " in project.run_conformance("explainers").stdout


def test_long_run_shows_a_progress_bar(project):
    target = project.write_explainer("time.sleep(0.2)\nreturn values", "max_features=3")
    assert "1/1" in project.run_check(target).stderr


def test_help_and_unrelated_pytest_runs_do_not_import_numpy(project):
    run = project.run_python("-X", "importtime", "-m", "conformance", "--help")
    assert "numpy" not in run.stderr
    project.write_file(
        "test_other.py",
        """
        import sys

        def test_imports():
            assert not {"numpy", "matplotlib", "conformance.api"} & set(sys.modules)
        """,
    )
    assert project.run_pytest().returncode == 0
    assert not (project.path / "reports").exists()
