"""The files that a run replaces in its output directory, and the merging of results files."""

import json

import pytest


def test_new_run_replaces_only_generated_files(project):
    project.run_check(project.write_explainer("return 2 * values"), laws=["values", "efficiency"])
    edited, _ = project.list_scripts()
    edited.write_text(edited.read_text() + "# my note\n")
    user_files = [
        project.write_file(f"reports/{name}", "mine") for name in ("notes.txt", "repro/mine.py")
    ]

    assert project.run_check("reference.shapley").returncode == 0
    assert project.list_scripts() == sorted([edited, user_files[1]])
    assert [file.read_text() for file in user_files] == ["mine", "mine"]
    assert {entry["explainer"] for entry in project.read_results()} == {"reference.shapley"}

    project.run_check("mine.py:explain", laws=["efficiency"])
    assert sum("# my note" in script.read_text() for script in project.list_scripts()) == 1
    assert not list((project.path / "reports").rglob("*.tmp"))


@pytest.mark.parametrize("name", ["index.html", "results.json"])
def test_user_file_with_an_output_name_is_a_usage_error(project, name):
    file = project.write_file(f"reports/{name}", '{"mine": true}')
    run = project.run_check("reference.shapley")
    assert (run.returncode, file.read_text()) == (2, '{"mine": true}')
    assert name in run.stderr


def test_shards_merge_into_one_report(project):
    target = project.write_explainer("return 2 * values")
    project.run_check(target, "--report", "a", laws=["dummy"])
    project.run_check(target, "--report", "b", laws=["values"])
    project.run_check(target, "--report", "whole", laws=["values", "dummy"])
    assert project.run_conformance("report", "a/results.json", "b").returncode == 1
    assert project.read_results() == project.read_results("whole")
    assert project.run_python(*project.list_scripts()).returncode == 1


def test_merge_keeps_the_more_severe_verdict_and_shows_changes(project):
    project.run_check(
        project.write_explainer("return values"), "--report", "old", laws=["values", "dummy"]
    )
    project.run_check(project.write_explainer("return 2 * values"), "--report", "new")
    run = project.run_conformance("report", "new", "--against", "old")
    assert "shapley.values: pass -> fail" in run.stdout
    assert "shapley.dummy: pass -> not run" in run.stdout
    assert "Since the earlier run" in (project.path / "reports/index.html").read_text()
    project.run_conformance("report", "new", "old")
    assert project.read_statuses() == {"values": "fail", "dummy": "pass"}


def test_file_with_only_required_fields_and_a_byte_order_mark_opens(project):
    entry = {"explainer": "e", "law": "shapley.values", "status": "fail"}
    project.write_file("bare.json", "\ufeff" + json.dumps({"format": 1, "results": [entry]}))
    assert project.run_conformance("report", "bare.json").returncode == 1
    assert project.read_statuses() == {"values": "fail"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (None, "cannot read"),
        ("", "not a results file"),
        ('{"format": 1, "results": [{"explainer": "e"}]}', "missing required field `law`"),
        ('{"format": 2, "results": []}', "has format 2"),
    ],
)
def test_invalid_results_file_is_a_usage_error(project, text, message):
    if text is not None:
        project.write_file("bad.json", text)
    run = project.run_conformance("report", "bad.json")
    assert run.returncode == 2
    assert message in run.stderr
