"""The package as users install it, outside the checkout."""

import os
import shutil
import subprocess
import zipfile
from pathlib import Path

import pytest


@pytest.fixture
def source(checkout, tmp_path_factory):
    copy = tmp_path_factory.mktemp("source")
    for directory in ("conformance", "properties", "fixtures", "reports"):
        shutil.copytree(
            checkout / directory, copy / directory, ignore=shutil.ignore_patterns("__pycache__")
        )
    for file in ("pyproject.toml", "README.md"):
        shutil.copy(checkout / file, copy)
    return copy


def assert_installs_and_runs(project, requirement):
    install = project.run_python(
        "-m", "pip", "install", "--no-deps", "--target", "site", requirement
    )
    assert install.returncode == 0, install.stderr
    environment = os.environ | {"PYTHONPATH": str(project.path / "site")}
    location = project.run_python(
        "-c", "import conformance; print(conformance.__file__)", env=environment
    )
    assert location.stdout.startswith(str(project.path))
    arguments = ["check", "reference.shapley", "--profile", "quick"]
    run = project.run_python("site/bin/conformance", *arguments, env=environment)
    assert run.returncode == 0, run.stderr
    assert (project.path / "reports/index.html").is_file()


def test_wheel_contains_exactly_the_package_and_runs(project, source, require):
    require("build")
    assert project.run_python("-m", "build", "--wheel", "--outdir", "dist", source).returncode == 0
    (wheel,) = (project.path / "dist").iterdir()
    with zipfile.ZipFile(wheel) as archive:
        actual = {name for name in archive.namelist() if "dist-info" not in name}
    files = filter(Path.is_file, (source / "conformance").rglob("*"))
    assert actual == {file.relative_to(source).as_posix() for file in files}
    assert_installs_and_runs(project, wheel)


def test_package_installs_from_a_git_url(project, source, require):
    require("git", shutil.which("git") or "")
    settings = "user.name=test", "user.email=test@example.com", "commit.gpgsign=false"
    options = [part for setting in settings for part in ("-c", setting)]
    for command in (["init"], ["add", "."], [*options, "commit", "-m", "Test"]):
        subprocess.run(["git", *command], cwd=source, check=True, capture_output=True)
    assert_installs_and_runs(project, f"git+{source.as_uri()}")
