"""An explainer that claims few inputs gets only those, and every law is still decided."""

import msgspec
import numpy as np
import pytest
from support import GENERATED_FAMILIES

import conformance
from conformance.adapters import list_adapters
from conformance.models.model import MODEL_FAMILIES

INDEX_FAMILIES = ("interactions", "owen", "grouped", "banzhaf")


def list_narrow_claims(family):
    if family in INDEX_FAMILIES:
        return [{"max_features": 2}]
    claims_type = getattr(conformance, family).claims_type
    candidates = [
        *({"models": [name]} for name in claims_type.MODELS if name != "tree_ensemble"),
        {"max_features": 1},
        {"max_features": 2},
        {"min_features": 4},
        {"precision": "float32"},
    ]
    return [claims for claims in candidates if set(claims) <= set(claims_type.__struct_fields__)]


@pytest.mark.parametrize(
    "claims",
    [{"models": [family]} for family in MODEL_FAMILIES]
    + [{"max_features": 1}, {"max_features": 2}, {"max_background": 1}, {"max_background": 2}]
    + [{"min_features": 2}, {"min_features": 6, "max_features": 6}],
    ids=str,
)
def test_narrow_shapley_claims_are_respected_and_every_law_is_decided(claims):
    @conformance.shapley(**claims)
    def explain(model, x, background):
        assert claims.get("min_features", 1) <= len(x) <= claims.get("max_features", 12)
        assert len(background) <= claims.get("max_background", np.inf)
        if claims.get("models") == ["linear"]:
            endpoints = np.vstack([x, background[0]]).astype(float)
            assert model(endpoints.mean(axis=0)[None]) == pytest.approx(
                model(endpoints).mean(), 1e-6, 1e-2
            )
        return conformance.exact_shapley(model, x, background)

    report = conformance.check(explain, profile="quick", isolate=False)
    assert report.passed, report


@pytest.mark.parametrize(
    ("family", "claims"),
    [
        (family, claims)
        for family in GENERATED_FAMILIES
        if family not in ("shapley", "native", "network")
        for claims in list_narrow_claims(family)
    ],
    ids=str,
)
def test_every_law_of_another_family_is_decided_under_narrow_claims(family, claims):
    decorator = getattr(conformance, family)
    if family in ("lime_text", "lime_image") and "max_features" in claims:
        with pytest.raises(conformance.UsageError, match="at least 3"):
            decorator(**claims)
        return
    reference = list_adapters()[f"reference.{family}"]
    reference_claims = msgspec.to_builtins(reference.declaration.claims)
    reference_claims.pop("budget", None)
    explainer = decorator(**reference_claims | claims)(reference.function)
    report = conformance.check(explainer, profile="quick", isolate=False)
    assert report.passed, report
