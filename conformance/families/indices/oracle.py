"""Expected values and tolerances of the indices that share the Shapley game."""

import functools

from conformance.core.claims import Claims
from conformance.families.indices.case import GroupedCase, InteractionCase, OwenCase
from conformance.families.shapley.case import ShapleyCase
from conformance.families.shapley.oracle import (
    compute_case_coalition_values,
    compute_rounding_tolerance,
)
from conformance.games.indices import (
    compute_banzhaf_values,
    compute_group_values,
    compute_interaction_matrix,
    compute_owen_values,
)
from conformance.models.formulas import Array


@functools.lru_cache(maxsize=4096)
def compute_expected_values(case: ShapleyCase) -> Array:
    table = compute_case_coalition_values(case)
    match case:
        case InteractionCase():
            return compute_interaction_matrix(table, case.off_diagonal, case.taylor).ravel()
        case GroupedCase():
            return compute_group_values(table, case.groups)
        case OwenCase():
            return compute_owen_values(table, case.groups)
    return compute_banzhaf_values(table)


def compute_tolerance(case: ShapleyCase, claims: Claims) -> float:
    """Scale the tolerance of a Shapley value by the number of differences in an index.

    An Owen, grouped or Banzhaf value is a weighted mean of differences of two coalition values, as
    a Shapley value is. Each term of an interaction has four coalition values, and a diagonal entry
    subtracts half of each interaction in its row.
    """
    factor = max(case.feature_count, 2) if isinstance(case, InteractionCase) else 1
    return factor * compute_rounding_tolerance(case, claims.precision)
