"""The laws of interaction indices, and of Banzhaf, Owen and grouped values.

`family.py` also registers the Shapley laws that hold for every index that is linear in the game.
"""

import numpy as np

from conformance.core.comparisons import (
    compare_to_oracle,
    compare_to_transpose,
    compare_to_zero,
    require_two_features,
)
from conformance.core.law import Comparison, Explain
from conformance.core.trial import ALL_DIMENSIONS, Trial
from conformance.families.indices.case import GroupedCase, InteractionCase, OwenCase
from conformance.families.indices.claims import InteractionClaims, OwenClaims
from conformance.families.indices.oracle import compute_expected_values
from conformance.families.shapley.case import ShapleyCase
from conformance.families.shapley.claims import GameClaims
from conformance.families.shapley.oracle import true_values
from conformance.games.indices import sum_interaction_rows
from conformance.models.formulas import Sum
from conformance.registry import law

_SIZES = ("narrow", "wide")


def list_law_ids(law_name: str) -> list[str]:
    """Return the id of the law `law_name` in each of the four index families."""
    return [f"{family}.{law_name}" for family in ("interactions", "owen", "grouped", "banzhaf")]


@law(*list_law_ids("values"), sizes=_SIZES, covers=ALL_DIMENSIONS, max_float32_tolerance=0.1)
def check_values(trial: Trial[ShapleyCase], explain: Explain[GameClaims]) -> Comparison:
    """The result is the one that the index's definition gives, over the whole background."""
    return compare_to_oracle(explain(trial.case))


def _find_zero_columns(case: ShapleyCase, dummy_features: list[int]) -> list[int]:
    """Return the indices of the values that must be zero because of `dummy_features`."""
    mask = np.isin(np.arange(case.feature_count), dummy_features)
    if isinstance(case, GroupedCase):
        mask = np.array([mask[group].all() for group in case.groups])
    elif isinstance(case, InteractionCase):
        mask = mask[:, None] | mask
    columns: list[int] = np.flatnonzero(mask).tolist()
    return columns


@law(*list_law_ids("dummy"), sizes=_SIZES, get_skip_reason=require_two_features)
def check_dummy(trial: Trial[ShapleyCase], explain: Explain[GameClaims]) -> Comparison | None:
    """A feature or group that the model never reads gets zero, alone and in every pair."""
    case = trial.case
    if isinstance(case, GroupedCase) and len(case.groups) > 1:
        # A generated model rarely leaves a whole group unused.
        constants = dict.fromkeys(case.groups[-1], Sum(constant=1.0))
        case = case.replace_model(case.model.substitute(constants))
    if not (columns := _find_zero_columns(case, case.model.unused_features)):
        return None
    return compare_to_zero(explain(case), columns, "unread by the model")


@law(*list_law_ids("missingness"), get_skip_reason=require_two_features)
def check_missingness(trial: Trial[ShapleyCase], explain: Explain[GameClaims]) -> Comparison:
    """The result stays right when a feature has one value in x and in every background row."""
    feature = trial.feature_order[0]
    x, background = trial.case.to_arrays()
    background[:, feature] = x[feature]
    return compare_to_oracle(explain(trial.case.replace_inputs(background=background)))


@law("interactions.symmetry", sizes=_SIZES, get_skip_reason=require_two_features)
def check_symmetry(
    trial: Trial[InteractionCase], explain: Explain[InteractionClaims]
) -> Comparison | None:
    """The interaction of i with j is that of j with i."""
    explanation = explain(trial.case)
    return compare_to_transpose(explanation, explanation.values)


@law("interactions.rows", sizes=_SIZES)
def check_row_sums(
    trial: Trial[InteractionCase], explain: Explain[InteractionClaims]
) -> Comparison:
    """A row, counting half of each pair's interaction, adds up to its feature's Shapley value."""
    case, explanation = trial.case, explain(trial.case)
    expected = true_values(case)
    return Comparison(
        actual=sum_interaction_rows(explanation.values, case.feature_count, case.off_diagonal),
        actual_label="row sums",
        expected=expected,
        expected_label="Shapley values",
        tolerance=case.feature_count * explanation.tolerance,
        scale=max(explanation.scale, float(np.abs(expected).max())),
    )


@law("owen.group_sums", sizes=_SIZES)
def check_group_sums(trial: Trial[OwenCase], explain: Explain[OwenClaims]) -> Comparison:
    """The values within an outermost group add up to that group's Shapley value."""
    case, explanation = trial.case, explain(trial.case)
    grouped_case = GroupedCase(
        case.model,
        x=case.x,
        background=case.background,
        group_paths=tuple(path[:1] for path in case.group_paths),
    )
    groups = grouped_case.groups
    return Comparison(
        actual=np.column_stack([explanation.values[:, group].sum(axis=1) for group in groups]),
        actual_label="sums returned",
        expected=compute_expected_values(grouped_case),
        expected_label=grouped_case.EXPECTED_LABEL,
        tolerance=max(map(len, groups)) * explanation.tolerance,
        scale=explanation.scale,
        labels=grouped_case.labels,
    )
