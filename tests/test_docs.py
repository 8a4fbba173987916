"""The code in the docs runs, and the output that they quote is current."""

import re
import runpy
import shlex

import pytest
from support import GENERATED_FAMILIES, ROOT

import conformance
from conformance.engine.known_failures import read_known_failures

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def extract_code_blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


@pytest.mark.parametrize(
    "code",
    [
        pytest.param(code, id=f"{page.stem}-{index}")
        for page in PAGES
        for index, code in enumerate(extract_code_blocks(page, "python"))
    ],
)
def test_python_block_runs(project, code, require):
    for library in {"lightshap", "torch", "lightgbm"} & set(re.findall(r"\w+", code)):
        require(library)
    run = project.run_python(project.write_file("block.py", code))
    assert run.returncode == 0, run.stderr


def test_readme_failure_matches_the_actual_output(project):
    project.write_file("mine.py", extract_code_blocks(PAGES[0], "python")[0])
    command, *expected = extract_code_blocks(PAGES[0], "console")[0].splitlines()
    actual = project.run_conformance(*shlex.split(command)[2:]).stdout.splitlines()
    assert [line for line in actual if not line.startswith("  replay")] == [
        line for line in expected if not line.startswith("  replay")
    ]


def test_ci_runs_the_test_command_of_the_readme():
    command = extract_code_blocks(PAGES[0], "sh")[1].strip().removeprefix("python3")
    assert command in (ROOT / ".ci/run").read_text()


def test_known_failures_example_is_valid(project):
    project.write_file("pyproject.toml", extract_code_blocks(ROOT / "docs/ci.md", "toml")[0])
    assert len(read_known_failures(project.path).entries) == 3


def test_law_table_is_current():
    script = runpy.run_path(str(ROOT / "docs/law_table.py"))
    assert script["PAGE"].read_text("utf-8") == script["render_page"]()


@pytest.mark.parametrize("family", GENERATED_FAMILIES)
def test_every_claim_is_documented(family):
    text = "".join(page.read_text("utf-8") for page in PAGES)
    claim_names = getattr(conformance, family).claims_type.__struct_fields__
    assert [name for name in claim_names if f"`{name}=" not in text] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    for file, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        text = (page.parent / file if file else page).read_text("utf-8", "replace")
        headings = [title.lower().replace(" ", "-") for title in re.findall(r"#+ (.*)", text)]
        assert not anchor or anchor in headings


@pytest.mark.parametrize(
    ("target", "exit_code"),
    [
        ("my_explainer.py:textbook", 0),
        ("my_explainer.py:equal_weights", 1),
        ("my_sampler.py:explain", 0),
    ],
)
def test_example_gets_its_documented_verdict(project, target, exit_code):
    assert project.run_check(ROOT / "examples" / target).returncode == exit_code
