"""The library adapters, against the installed releases.

No test requires a library to be faulty. The scoreboard records the libraries' faults.
"""

import math

import msgspec
import numpy as np
import pytest
from family_support import get_statuses, run_quick_check
from standalone_support import list_third_party_imports, run_script

import conformance
from conformance.adapters import list_adapters
from conformance.report.scripts import build_script

ADAPTERS = {name: adapter for name, adapter in list_adapters().items() if adapter.library}

SHAPLEY_AXIOMS = ["efficiency", "dummy", "missingness", "symmetry", "linearity", "consistency"]
LIME_LAWS = ["weights", "local_prediction", "level"]
# Laws on ordinary input that the library satisfies, so that a failure is the adapter's.
PASSING_LAWS = {
    "captum.ablation": ["values"],
    "captum.conductance": ["values"],
    "captum.grad_cam": ["values"],
    "captum.gradient_x_input": ["values"],
    "captum.integrated_gradients": ["values"],
    "captum.kernel_shap": ["completeness"],
    "captum.lime": ["ranking"],
    "captum.lrp": ["ranking"],
    "captum.occlusion": ["values"],
    "captum.shapley_sampling": ["completeness"],
    "catboost.contribs": ["dtype"],
    "catboost.interactions": ["symmetry"],
    "dice.genetic": ["validity"],
    "dice.kdtree": ["validity"],
    "dice.random": ["validity"],
    "lightgbm.contribs": ["values"],
    "lime.image": LIME_LAWS,
    "lime.tabular": LIME_LAWS,
    "lime.tabular_continuous": LIME_LAWS,
    "lime.tabular_decile": LIME_LAWS,
    "lime.tabular_entropy": LIME_LAWS,
    "lime.text": LIME_LAWS,
    "shap.exact": ["values"],
    "shap.kernel": ["values", *SHAPLEY_AXIOMS],
    "shap.kernel_sampled": ["values"],
    "shap.linear": ["values"],
    "shap.partition": ["values"],
    "shap.permutation": ["values"],
    "shap.sampling": ["efficiency"],
    "shapiq.kernel": ["values"],
    "shapiq.permutation": ["values"],
    "shapiq.stratified": ["values"],
    "shapiq.svarm": ["values"],
    "shapiq.tabular": ["base_value"],
    "shapiq.tabular_banzhaf": ["values"],
    "shapiq.tabular_interactions": ["values"],
    "shapiq.unbiased_kernel": ["values"],
    "xgboost.contribs": ["values"],
    "xgboost.interactions": ["values"],
}
# A law that may pass or fail, the one kind of model to try it on, and the imports of its script.
DECIDED_LAWS = [
    ("captum.deep_lift", "completeness", "dense", {"captum", "torch"}),
    ("captum.integrated_gradients_trapezoid", "completeness", "dense", {"captum", "torch"}),
    ("dice.random", "outside_bounds", "linear", {"dice_ml", "pandas", "raiutils"}),
    ("shap.exact_interactions", "values", "polynomial", {"shap"}),
    ("shap.kernel", "dtype", "linear", {"shap"}),
    ("shap.tree", "values", "sklearn_tree", {"shap", "sklearn"}),
    ("shap.tree_interactions", "values", "sklearn_tree", {"shap", "sklearn"}),
    ("shap.tree_path", "values", "sklearn_tree", {"shap", "sklearn"}),
    ("shapiq.tabular_baseline", "base_value", "sklearn_tree", {"shapiq", "sklearn"}),
    ("shapiq.tree", "values", "sklearn_tree", {"shapiq", "sklearn"}),
    ("shapiq.tree_interventional", "values", "sklearn_tree", {"shapiq", "sklearn"}),
]
# A script is pasted into a bug report.
MAX_SCRIPT_LINES = {"shapiq.tabular_baseline": 33}


@pytest.fixture
def adapter(name, require):
    require(ADAPTERS[name].library.partition(".")[0])
    return ADAPTERS[name]


def test_every_adapter_is_tested():
    assert {*PASSING_LAWS, *(name for name, *_ in DECIDED_LAWS)} == set(ADAPTERS)


@pytest.mark.parametrize("name", PASSING_LAWS)
def test_adapter_passes_on_ordinary_input(name, adapter):
    law_ids = [f"{adapter.declaration.family}.{law}" for law in PASSING_LAWS[name]]
    report = run_quick_check(name, laws=law_ids)
    assert report.passed, report
    assert {get_statuses(report)[law] for law in PASSING_LAWS[name]} == {"pass"}, report


@pytest.mark.parametrize(
    ("name", "law", "model", "libraries"), DECIDED_LAWS, ids=[name for name, *_ in DECIDED_LAWS]
)
def test_law_is_decided_and_the_script_of_any_failure_agrees(adapter, law, model, libraries):
    family = adapter.declaration.family
    claims = msgspec.to_builtins(adapter.declaration.claims) | {"models": [model]}
    explainer = getattr(conformance, family)(**claims)(adapter.function)
    report = run_quick_check(explainer, laws=f"{family}.{law}")
    assert not any(verdict.harness_error for verdict in report.results), report
    assert get_statuses(report)[law] in ("pass", "fail"), report
    (record,) = report.data.explainers
    record = msgspec.structs.replace(record, standalone_source=adapter.build_standalone_source())
    for verdict in report.results[-1].split():
        if script := build_script(verdict, record):
            assert list_third_party_imports(script.source) == {"numpy", *libraries}
            assert run_script(script.source) == 1
            assert len(script.source.splitlines()) <= MAX_SCRIPT_LINES.get(adapter.name, math.inf)


@pytest.mark.parametrize(
    "name", [name for name, adapter in ADAPTERS.items() if adapter.declaration.family == "shapley"]
)
def test_standalone_source_needs_only_numpy_and_its_library(adapter):
    namespace = {"np": np}
    exec(adapter.build_standalone_source(), namespace)
    actual = namespace["explain"](lambda rows: rows @ [1.0, 2.0], np.ones(2), np.zeros((1, 2)))
    assert actual == pytest.approx([1, 2], abs=1e-4)
