"""The evaluator attributes an error to the explainer or to the harness."""

import dataclasses

import pytest

import conformance
from conformance import registry
from conformance.adapters import reference
from conformance.families.eerm.case import EermCase

QUICK = {"profile": "quick", "isolate": False}


@pytest.mark.parametrize(
    ("family", "key"), [("lime_text", "absent"), ("lime_image", 9999), ("lime_tabular", -1)]
)
def test_weight_for_an_unknown_feature_is_malformed(family, key):
    def explain(*arguments, seed):
        intercept, weights, prediction = getattr(reference, family)(*arguments, seed=seed)
        weights = weights if isinstance(weights, dict) else dict(enumerate(weights))
        return intercept, {**weights, key: 0.0}, prediction

    explainer = getattr(conformance, family)(sampled=True)(explain)
    (verdict,) = conformance.check(explainer, laws=f"{family}.local_prediction", **QUICK).results
    assert verdict.failure.call_error.kind == "malformed"
    assert repr(key) in verdict.failure.call_error.message


def raise_error(*arguments):
    raise ZeroDivisionError("planted")


@pytest.mark.parametrize("component", ["law", "oracle", "arguments"])
def test_exception_outside_the_explainer_is_a_harness_error(component, monkeypatch, tmp_path):
    if component == "law":
        law = dataclasses.replace(registry.get_law("eerm.plain_fit"), check=raise_error)
        monkeypatch.setitem(registry._laws, law.id, law)
    elif component == "oracle":
        family = dataclasses.replace(registry.get_family("eerm"), oracle=raise_error)
        monkeypatch.setitem(registry._families, "eerm", family)
    else:
        monkeypatch.setattr(EermCase, "build_arguments", raise_error)
    report = conformance.check("reference.eerm", laws="eerm.plain_fit", report=tmp_path, **QUICK)
    (verdict,) = report.results
    assert (report.exit_code, verdict.failure) == (2, None)
    assert "not in the explainer: ZeroDivisionError: planted" in verdict.note
    assert "xai-conformance failed" in (tmp_path / "index.html").read_text("utf-8")
