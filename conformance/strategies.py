"""Hypothesis strategies: trials for any explainer, and models whose Shapley values are known."""

import functools
import random
from typing import TYPE_CHECKING, Any

from hypothesis import strategies as st
from msgspec.structs import replace

from conformance.core.claims import Claims
from conformance.core.family import Family
from conformance.core.trial import Size, Trial
from conformance.engine.trials import create_trial_strategy
from conformance.errors import UsageError
from conformance.families.shapley.oracle import true_values
from conformance.families.shapley.strategies import shapley_cases
from conformance.generation.models import (
    additive_models,
    linear_models,
    models,
    polynomial_models,
    relu_networks,
    single_index_models,
    tree_ensembles,
    unanimity_games,
    voting_games,
)
from conformance.options import PROFILES

if TYPE_CHECKING:
    from conformance.assertions import ExplainerArgument

__all__ = [
    "additive_models",
    "linear_models",
    "models",
    "polynomial_models",
    "relu_networks",
    "shapley_cases",
    "single_index_models",
    "tree_ensembles",
    "trials",
    "true_values",
    "unanimity_games",
    "voting_games",
]

_MAX_TRIAL_INDEX = 99  # past the number of combinations of any law's choices


def trials(
    explainer: ExplainerArgument | None = None, *, size: Size = "narrow", isolate: bool = True
) -> st.SearchStrategy[Trial[Any]]:
    """Return trials of `size` within the claims of `explainer`, for `conformance.assert_law`.

    With no `explainer`, use that of the test that is marked `conformance(law=...)`.
    """
    from conformance.assertions import get_evaluator

    def create_strategy(_: None = None) -> st.SearchStrategy[Trial[Any]]:
        _name, family, claims = get_evaluator(explainer, isolate).explainer
        return _create_strategy(family, claims, size)

    # A named explainer is loaded now, so that Hypothesis's deadline does not include the import.
    return st.none().flatmap(create_strategy) if explainer is None else create_strategy()


@functools.lru_cache(maxsize=32)
def _create_strategy(family: Family, claims: Claims, size: Size) -> st.SearchStrategy[Trial[Any]]:
    if size not in family.sizes:
        raise UsageError(f"size={size!r} must be one of {', '.join(family.sizes)}")
    if family.plan is None:
        unindexed = create_trial_strategy(family, claims)
    else:
        planned = family.plan(claims, PROFILES["default"], random.Random(0), size)
        unindexed = st.one_of(planned).filter(lambda trial: trial.case.is_claimed(claims))
    indices = st.integers(0, _MAX_TRIAL_INDEX)
    return st.builds(lambda trial, index: replace(trial, index=index), unindexed, indices)
