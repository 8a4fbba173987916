"""examples/break_down, installed from its own directory."""

import os
import shutil
import subprocess
import sys

import pytest
from support import ROOT

EXAMPLE = ROOT / "examples/break_down"
FAULTY = """
from break_down import break_down
from break_down.explainers import sequential

@break_down
def explain(model, x, background, order):
    return sequential(model, x, background, sorted(order))
"""


@pytest.fixture(scope="module")
def site_directory(tmp_path_factory):
    root = tmp_path_factory.mktemp("example")
    source = shutil.copytree(EXAMPLE, root / "source")
    command = [
        sys.executable,
        "-m",
        "pip",
        "install",
        "-q",
        "--no-deps",
        "--target",
        "site",
        source,
    ]
    subprocess.run(command, cwd=root, check=True)
    return root / "site"


@pytest.fixture
def installed(site_directory, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(site_directory), prepend=os.pathsep)


def test_named_explainer_passes_through_pytest(project, installed):
    options = "--explainer=break_down.sequential", "--conformance-profile=quick"
    assert project.run_pytest("--pyargs", "conformance.properties", *options).returncode == 0
    assert [result["status"] for result in project.read_results()] == ["pass"] * 5
    assert "break_down.sequential" in project.run_conformance("explainers").stdout
    assert "break_down.values" in project.run_conformance("laws", "break_down").stdout


def test_failure_replays_and_its_report_opens_without_the_plugin(project, installed, monkeypatch):
    project.write_file("mine.py", FAULTY)
    options = "--profile=quick", "--law=break_down.values"
    check = project.run_conformance("check", "mine.py:explain", *options)
    assert (check.returncode, "f(x) = x0*x1" in check.stdout) == (1, True)
    assert project.run_conformance("replay", "reports").returncode == 1
    (script,) = project.list_scripts()
    assert project.run_python(script).returncode == 1
    assert project.run_python(script, "break_down.sequential").returncode == 0

    monkeypatch.delenv("PYTHONPATH")
    report = project.run_conformance("report", "reports", "--report", "merged")
    assert (report.returncode, "f(x) = x0*x1" in report.stdout) == (1, True)
    assert project.read_results("merged") == project.read_results()
    assert "f(x) = x0*x1" in (project.path / "merged/index.html").read_text("utf-8")
    assert project.run_conformance("replay", "reports").returncode == 2


def test_family_has_fewer_than_150_lines():
    assert sum(len(file.read_text().splitlines()) for file in EXAMPLE.glob("break_down/*.py")) < 150
