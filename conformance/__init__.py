"""A conformance suite for explainers.

Names load on first use, so that an unrelated pytest run pays nothing for the plugin.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from conformance import strategies as strategies
    from conformance.api import Report as Report
    from conformance.api import check as check
    from conformance.assertions import assert_law as assert_law
    from conformance.auditor import audit as audit
    from conformance.core.case import Case as Case
    from conformance.core.case import ModelCase as ModelCase
    from conformance.core.claims import Claims as Claims
    from conformance.core.decorator import Decorator as Decorator
    from conformance.core.family import Family as Family
    from conformance.core.law import Comparison as Comparison
    from conformance.core.law import Explain as Explain
    from conformance.core.law import Explanation as Explanation
    from conformance.core.law import NoOracleError as NoOracleError
    from conformance.core.trial import Trial as Trial
    from conformance.errors import UsageError as UsageError
    from conformance.families.counterfactual import counterfactual as counterfactual
    from conformance.families.counterfactual.explainers import (
        nearest_counterfactual as nearest_counterfactual,
    )
    from conformance.families.eerm import eerm as eerm
    from conformance.families.eerm.oracle import eerm_fit as eerm_fit
    from conformance.families.indices import banzhaf as banzhaf
    from conformance.families.indices import grouped as grouped
    from conformance.families.indices import interactions as interactions
    from conformance.families.indices import owen as owen
    from conformance.families.lime_segments import lime_image as lime_image
    from conformance.families.lime_segments import lime_text as lime_text
    from conformance.families.lime_segments.explainers import image_lime as image_lime
    from conformance.families.lime_segments.explainers import text_lime as text_lime
    from conformance.families.lime_tabular import lime_tabular as lime_tabular
    from conformance.families.lime_tabular.explainers import tabular_lime as tabular_lime
    from conformance.families.native import native as native
    from conformance.families.network import network as network
    from conformance.families.relevance import relevance as relevance
    from conformance.families.relevance.explainers import occlusion_map as occlusion_map
    from conformance.families.shapley import shapley as shapley
    from conformance.families.surrogate import surrogate as surrogate
    from conformance.families.surrogate.explainers import gaussian_surrogate as gaussian_surrogate
    from conformance.games.enumeration import exact_shapley as exact_shapley
    from conformance.models.rounding import compute_output_error as compute_output_error
    from conformance.pytest_plugin import law_tests as law_tests
    from conformance.registry import law as law
    from conformance.registry import register_family as register_family
    from conformance.replaying import replay as replay

_NAMES = {
    "api": "Report check",
    "assertions": "assert_law",
    "auditor": "audit",
    "core.case": "Case ModelCase",
    "core.claims": "Claims",
    "core.decorator": "Decorator",
    "core.family": "Family",
    "core.law": "Comparison Explain Explanation NoOracleError",
    "core.trial": "Trial",
    "errors": "UsageError",
    "families.counterfactual": "counterfactual",
    "families.counterfactual.explainers": "nearest_counterfactual",
    "families.eerm": "eerm",
    "families.eerm.oracle": "eerm_fit",
    "families.indices": "banzhaf grouped interactions owen",
    "families.lime_segments": "lime_image lime_text",
    "families.lime_segments.explainers": "image_lime text_lime",
    "families.lime_tabular": "lime_tabular",
    "families.lime_tabular.explainers": "tabular_lime",
    "families.native": "native",
    "families.network": "network",
    "families.relevance": "relevance",
    "families.relevance.explainers": "occlusion_map",
    "families.shapley": "shapley",
    "families.surrogate": "surrogate",
    "families.surrogate.explainers": "gaussian_surrogate",
    "games.enumeration": "exact_shapley",
    "models.rounding": "compute_output_error",
    "pytest_plugin": "law_tests",
    "registry": "law register_family",
    "replaying": "replay",
}
_MODULES = {name: module for module, names in _NAMES.items() for name in names.split()}


def __getattr__(name: str) -> Any:
    if name == "strategies":
        return importlib.import_module(f"{__name__}.strategies")
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    value = globals()[name] = getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return sorted([*_MODULES, "strategies"])
