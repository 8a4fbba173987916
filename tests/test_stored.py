"""Files that a release wrote must open in every later one. Add to stored/; never rewrite it."""

import json
import shutil
import subprocess
import sys

import pytest
from support import ROOT

import conformance
from conformance import registry
from conformance.core.records import split_by_cause
from conformance.report.storage import read_results
from conformance.serialization import encode_json

STORED_DIRECTORY = ROOT / "tests/stored"
SUBJECTS_DIRECTORY = ROOT / "selftest"  # the stored import paths are relative to it
FORMAT_DIRECTORIES = sorted(STORED_DIRECTORY.glob("format_*"))


def read_json(file):
    return json.loads(file.read_text("utf-8"))


def assert_preserved(actual, expected):
    """Assert that `actual` has all the data of the stored JSON `expected`. It may add keys."""
    if isinstance(expected, dict):
        if "edition" in expected:  # the migration of a trial replaces that key
            assert ("edition" in actual, "choices" in actual) == (False, True)
        for key in expected.keys() - {"edition"}:
            assert_preserved(actual[key], expected[key])
    elif isinstance(expected, list):
        for actual_item, expected_item in zip(actual, expected, strict=True):
            assert_preserved(actual_item, expected_item)
    else:
        assert actual == expected


def list_failure_cases(verdicts):
    failures = [verdict.failure for verdict in split_by_cause(verdicts) if verdict.failure]
    return [[call.case for call in failure.calls] for failure in failures]


@pytest.mark.parametrize("directory", FORMAT_DIRECTORIES, ids=lambda path: path.name)
def test_stored_results_load_without_loss_and_give_a_report(directory, project):
    stored = read_json(directory / "results.json")
    assert_preserved(json.loads(encode_json(read_results(directory))), stored)
    assert project.run_conformance("report", directory).returncode == 1
    assert len(project.read_results()) == len(stored["results"])


@pytest.mark.parametrize("directory", FORMAT_DIRECTORIES, ids=lambda path: path.name)
def test_saved_cases_replay_as_the_same_calls(directory, monkeypatch, require):
    stored = read_results(directory)
    for record in stored.explainers:
        claims_type = registry.get_family(record.family).decorator.claims_type
        # Old releases also stored the claims of other families.
        names = record.claims.keys() & claims_type.__struct_fields__
        claims = claims_type(**{name: record.claims[name] for name in names})
        for module in claims.list_model_modules():
            require(module.partition(".")[0])
    monkeypatch.chdir(SUBJECTS_DIRECTORY)
    replayed = conformance.replay(directory)
    assert list_failure_cases(replayed.results) == list_failure_cases(stored.results)


@pytest.mark.parametrize(("arguments", "exit_code"), [([], 1), (["reference.shapley"], 0)])
def test_stored_script_runs(arguments, exit_code):
    command = [sys.executable, STORED_DIRECTORY / "format_1/repro.py.txt", *arguments]
    run = subprocess.run(command, cwd=SUBJECTS_DIRECTORY, capture_output=True, text=True)
    assert (run.returncode, "shapley.values" in run.stdout) == (exit_code, True)


def test_stored_scoreboard_loads_without_loss(project):
    file = STORED_DIRECTORY / "format_1_library_models/scoreboard.json"
    assert project.run_conformance("scoreboard", "--merge", file).returncode == 0
    assert_preserved(read_json(project.path / "reports/scoreboard.json"), read_json(file))


def test_stored_audit_loads_without_loss(project):
    file = STORED_DIRECTORY / "format_1_library_models/audit.json"
    assert project.run_conformance("report", file).returncode == 1
    assert_preserved(read_json(project.path / "reports/results.json"), read_json(file))


@pytest.fixture
def released(project):
    """A project with the reports that release 0.3.0 wrote in another directory."""
    shutil.copytree(STORED_DIRECTORY / "release_0_3_0", project.path, dirs_exist_ok=True)
    for file in project.path.rglob("*.py.txt"):
        file.rename(file.with_suffix(""))
    return project


@pytest.mark.parametrize("name", ["check", "audit", "adapter"])
def test_report_of_0_3_0_loads_without_loss(released, name):
    stored = read_json(released.path / name / "results.json")
    assert released.run_conformance("report", name).returncode == 1
    assert_preserved(released.read_results(), stored["results"])
    expected, actual = read_results(released.path / name), read_results(released.path / "reports")
    assert (actual.explainers, actual.audit) == (expected.explainers, expected.audit)


@pytest.mark.parametrize(("name", "library"), [("check", "numpy"), ("audit", "sklearn")])
def test_failure_of_0_3_0_replays(released, name, library, require):
    require(library)
    assert released.run_python(released.list_scripts(name)[0]).returncode == 1
    models = [f"--model={file}" for file in (released.path / name).rglob("*.pickle")]
    assert released.run_conformance("replay", name, *models).returncode == 1


def test_adapter_failure_of_0_3_0_replays_as_its_script_does(released, require):
    """The result depends on whether the installed shap still has the bug, so either is valid."""
    require("shap")
    script_run = released.run_python(*released.list_scripts("adapter"))
    assert (script_run.returncode, script_run.stdout.split()[-1]) in [(1, "FAULT"), (0, "ok")]
    assert released.run_conformance("replay", "adapter").returncode == script_run.returncode


def test_adapter_failure_of_0_3_0_detects_the_same_fault_in_another_explainer():
    @conformance.shapley
    def cast_to_background_dtype(model, x, background):
        return conformance.exact_shapley(model, x.astype(background.dtype), background)

    directory = STORED_DIRECTORY / "release_0_3_0/adapter"
    assert conformance.replay(directory, cast_to_background_dtype).results[0].status == "fail"
    assert conformance.replay(directory, "reference.shapley").passed


def test_pickle_of_a_0_3_0_audit_is_loaded_only_on_request(released):
    run = released.run_conformance("replay", "audit")
    assert (run.returncode, "name that file with --model" in run.stderr) == (2, True)
