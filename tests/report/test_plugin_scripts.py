"""The script of a user's explainer shows its calls as source, and its exit code follows the law."""

import ast
import runpy
import textwrap

import numpy as np
import pytest
from msgspec.structs import replace

import conformance
from conformance.api import resolve_target
from conformance.core.records import CallError, CallText
from conformance.engine.loading import load_explainer
from conformance.report.scripts import build_script
from conformance.serialization import UndecodedCase

TARGET = "mine.py:explain"
# Each explainer wraps its family's reference explainer, and changes the `result`.
EXPLAINER_SOURCE = """\
import os, time
import numpy as np
import conformance
from conformance.adapters.reference import {family} as reference

@conformance.{family}({claims})
def explain({parameters}):
    result = reference({parameters})
{body}
"""
SIGNATURES = {
    "shapley": ("model, x, background", ""),
    "eerm": ("X, y, user, alpha", ""),
    "counterfactual": ("model, x, threshold, lower, upper", "models=['linear']"),
    "relevance": ("model, image, baseline", ""),
    "lime_text": ("model, text, seed", "sampled=True"),
    "lime_image": ("model, image, segments, seed", "sampled=True"),
    "native": ("model, x, background", "models=['sklearn_tree']"),
    "network": ("model, inputs, baselines, targets", "method='integrated_gradients'"),
}
WRONG_PREDICTION = "return result[0], result[1], result[2] + 1"


@pytest.fixture(autouse=True)
def _enter_project(project, monkeypatch):
    monkeypatch.chdir(project.path)


def write_explainer(project, family, body):
    parameters, claims = SIGNATURES[family]
    body = textwrap.indent(body, "    ")
    source = EXPLAINER_SOURCE.format(family=family, claims=claims, parameters=parameters, body=body)
    project.write_file("mine.py", source)


def check_explainer(project, law, body, **options):
    """Return the results of one law for a faulty explainer, and the path of its script."""
    write_explainer(project, law.partition(".")[0], body)
    options = {"profile": "quick", "isolate": False} | options
    results = conformance.check(TARGET, laws=law, **options).data
    script = build_script(results.results[-1], results.explainers[0])
    return results, project.write_file(script.name, script.source.decode())


@pytest.mark.parametrize(
    ("law", "body", "library"),
    [
        ("shapley.linearity", "return result**3", None),
        ("eerm.closed_form", "return 2 * result", None),
        ("counterfactual.validity", "return x", None),
        ("relevance.ranking", "return -result", None),
        ("lime_text.local_prediction", WRONG_PREDICTION, None),
        ("lime_image.local_prediction", WRONG_PREDICTION, None),
        ("native.efficiency", "return result[0], 2 * result[1]", "sklearn"),
        ("network.completeness", "return 2 * result", "torch"),
    ],
)
def test_source_repeats_the_calls_of_the_failure(project, require, law, body, library):
    if library:
        require(library)
    results, script = check_explainer(project, law, body)
    explain, returned = load_explainer(resolve_target(TARGET)), []
    runpy.run_path(script)["reproduce"](
        lambda *args, **keywords: returned.append(explain(*args, **keywords))
    )
    for call, result in zip(results.results[-1].failure.calls, returned, strict=True):
        np.testing.assert_allclose(call.case.parse_result(result)[0], call.actual, atol=1e-9)


@pytest.mark.parametrize(
    ("law", "body"),
    [("shapley.efficiency", "return 2 * result"), ("lime_text.local_prediction", WRONG_PREDICTION)],
)
def test_exit_code_follows_the_law(project, law, body):
    family = law.partition(".")[0]
    _, script = check_explainer(project, law, body)
    failed = project.run_python(script)
    assert (failed.returncode, failed.stdout.split()[-1], failed.stderr) == (1, "FAULT", "")
    assert project.run_python(script, f"reference.{family}").returncode == 0
    write_explainer(project, family, "print('from the explainer')\nreturn result")
    fixed = project.run_python(script)
    assert (fixed.returncode, fixed.stdout.split()[-1]) == (0, "ok")
    assert "from the explainer" in fixed.stdout


def test_exit_code_of_a_crash_a_decline_and_a_missing_explainer(project):
    _, script = check_explainer(project, "shapley.values", "return 2 * result")
    for body, expected in ("os._exit(0)", 1), ("raise NotImplementedError", 3):
        write_explainer(project, "shapley", body)
        assert project.run_python(script).returncode == expected
    (project.path / "mine.py").unlink()
    assert [project.run_python(script, *flags).returncode for flags in ([], ["--debug"])] == [2, 2]


def test_script_of_a_timeout_does_not_call_the_explainer_directly(project):
    results, script = check_explainer(project, "shapley.values", "return 2 * result")
    verdict = results.results[-1]
    failure = replace(
        verdict.failure,
        call_error=CallError("hung", "no result"),
        saved=replace(verdict.failure.saved, timeout=0.5),
    )
    script.write_bytes(build_script(replace(verdict, failure=failure), *results.explainers).source)
    write_explainer(project, "shapley", "time.sleep(1000)")
    run = project.run_python(script)
    assert (run.returncode, "`reproduce`" in run.stdout) == (1, False)


def test_debug_option_reaches_a_breakpoint(project):
    _, script = check_explainer(project, "shapley.values", "return 2 * result")
    write_explainer(project, "shapley", "breakpoint()\nreturn result")
    run = project.run_python(script, "--debug", input="p background.shape\ncontinue\n")
    assert (run.returncode, "(Pdb) (1, 1)" in run.stdout) == (3, True)


@pytest.mark.parametrize("is_installed", [True, False])
def test_stored_text_appears_only_in_string_literals(project, is_installed):
    results, _ = check_explainer(project, "shapley.values", "return 2 * result")
    (verdict,), (record,) = results.results, results.explainers
    text = '\'"""\ninjected()\r\\'
    call = replace(verdict.failure.calls[0], text=CallText(((text, text),), text, text, text))
    record = replace(record, name=text, import_path=text)
    if not is_installed:
        call, record = replace(call, case=UndecodedCase(text, b"{}")), replace(record, family=text)
    failure = replace(verdict.failure, calls=(call,))
    verdict = replace(verdict, explainer=text, law=text, statement=text, failure=failure)
    nodes = list(ast.walk(ast.parse(build_script(verdict, record).source)))
    assert text in [node.value for node in nodes if isinstance(node, ast.Constant)]
    assert "injected" not in [node.id for node in nodes if isinstance(node, ast.Name)]
