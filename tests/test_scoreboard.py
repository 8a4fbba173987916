"""`conformance scoreboard`, and the scoreboard that is committed."""

import filecmp
import json
import os
import re

import pytest

from conformance.adapters import list_adapters
from conformance.report.scoreboard import read_scoreboard

LIBRARY_ADAPTERS = {name: adapter for name, adapter in list_adapters().items() if adapter.library}
FAULTY_SHAP = """
from types import SimpleNamespace

import conformance


class ExactExplainer:
    def __init__(self, model, background):
        self.model, self.background = model, background

    def __call__(self, rows, silent):
        x = rows[0]
        values = conformance.exact_shapley(self.model, x, self.background)
        return SimpleNamespace(values=[values.astype(x.dtype)])
"""


def read_entries(directory):
    return {entry.name: entry for entry in read_scoreboard(directory)}


def write_scoreboard(project, checkout, name, **changes):
    """Write a scoreboard with only the committed entry `name`, after applying `changes`."""
    board = json.loads((checkout / "reports/scoreboard.json").read_text("utf-8"))
    board["explainers"] = [e | changes for e in board["explainers"] if e["name"] == name]
    return project.write_file(f"{changes.get('release')}.json", json.dumps(board))


def test_run_lists_a_finding_with_its_standalone_script(project, monkeypatch):
    """A stub replaces shap, so that the test depends on no fault of the library."""
    project.write_file("stubs/shap.py", FAULTY_SHAP)
    project.write_file("stubs/shap-1.0.dist-info/METADATA", "Name: shap\nVersion: 1.0")
    monkeypatch.setenv("PYTHONPATH", str(project.path / "stubs"), prepend=os.pathsep)
    run = project.run_conformance("scoreboard", "shap.exact", "--profile", "quick")
    assert run.returncode == 0, run.stderr
    (finding,) = read_entries(project.path / "reports")["shap.exact"].findings
    assert finding.laws == ("shapley.dtype",)
    assert finding.file in (project.path / "reports/scoreboard.html").read_text("utf-8")
    assert "import conformance" not in finding.script
    script = project.write_file("script.py", finding.script)
    run = project.run_python(script)
    assert (run.returncode, run.stdout.strip()) == (1, finding.printed)

    project.write_file("stubs/shap.py", FAULTY_SHAP.replace("x.dtype", "float"))
    assert project.run_python(script).returncode == 0


def test_merge_keeps_the_newest_release_and_other_entries(project, checkout, require):
    require("lightgbm")
    files = [
        write_scoreboard(project, checkout, "lightgbm.contribs", release=r)
        for r in ("100.0", "99.0")
    ]
    for file in (write_scoreboard(project, checkout, "shap.tree"), *files):
        assert project.run_conformance("scoreboard", "--merge", file).returncode == 0
    assert "not run" in project.run_conformance("scoreboard", "lightgbm").stdout
    board = read_entries(project.path / "reports")
    assert (list(board), board["lightgbm.contribs"].release) == (
        ["lightgbm.contribs", "shap.tree"],
        "100.0",
    )


def test_merged_markup_is_escaped(project, checkout):
    file = write_scoreboard(
        project, checkout, "shap.tree", summary="<script>1</script>", family='"><b>'
    )
    project.run_conformance("scoreboard", "--merge", file)
    page = (project.path / "reports/scoreboard.html").read_text("utf-8")
    assert ("<script>" in page, "<b>" in page, "&lt;script&gt;" in page) == (False, False, True)


@pytest.mark.parametrize(
    ("file", "arguments", "message"),
    [
        ("other.json", ["--merge", "other.json"], "is not a scoreboard"),
        ("other.json", ["shap.nothing"], "no library or adapter"),
        ("reports/scoreboard.json", ["--merge", "{board}"], "is not a scoreboard"),
        ("reports/scoreboard.html", ["--merge", "{board}"], "not from an earlier report"),
    ],
)
def test_invalid_input_is_a_usage_error_and_overwrites_nothing(
    project, checkout, file, arguments, message
):
    user_file = project.write_file(file, '{"format": 1}')
    board = checkout / "reports/scoreboard.json"
    run = project.run_conformance("scoreboard", *(part.format(board=board) for part in arguments))
    assert (run.returncode, message in run.stderr) == (2, True), run.stderr
    assert user_file.read_text() == '{"format": 1}'


def test_committed_scoreboard_is_complete_and_current(project, checkout):
    board = read_entries(checkout / "reports")
    promises = {name: adapter.promise for name, adapter in LIBRARY_ADAPTERS.items()}
    assert {name: entry.promise for name, entry in board.items()} == promises
    assert all(promises.values())
    project.run_conformance("scoreboard", "--merge", checkout / "reports")
    page, data = (checkout / "reports" / name for name in ("scoreboard.html", "scoreboard.json"))
    # After a change to its template: conformance scoreboard --merge reports
    assert filecmp.cmp(page, project.path / "reports/scoreboard.html", shallow=False)
    assert page.stat().st_size + data.stat().st_size < 3_000_000
    assert not re.search(r"site-packages|/home/|/tmp/", data.read_text("utf-8"))
