"""The Shapley value and its axioms, on ordinary input.

The game is interventional: the value of a coalition is the mean of the model over the background,
with the coalition's features taken from x. Each law holds for the Shapley value of every such game.
"""

from dataclasses import replace

import numpy as np

from conformance.core.comparisons import (
    compare_to_oracle,
    compare_to_sum,
    compare_to_zero,
    require_summable_models,
    require_two_features,
)
from conformance.core.law import Comparison, Explain
from conformance.core.trial import ALL_DIMENSIONS, Trial
from conformance.families.shapley.case import ShapleyCase
from conformance.families.shapley.claims import GameClaims
from conformance.families.shapley.oracle import compute_case_coalition_values
from conformance.games.coalitions import compute_marginal_gains
from conformance.models.formulas import Sum
from conformance.models.model import Model
from conformance.registry import law


@law(
    "shapley.values",
    sizes=("narrow", "wide", "glossary"),
    covers=ALL_DIMENSIONS,
    max_float32_tolerance=0.1,
)
def check_values(trial: Trial[ShapleyCase], explain: Explain[GameClaims]) -> Comparison:
    """The values are the Shapley values of the model over the whole background."""
    return compare_to_oracle(explain(trial.case))


@law("shapley.efficiency", sizes=("narrow", "wide"))
def check_efficiency(trial: Trial[ShapleyCase], explain: Explain[GameClaims]) -> Comparison:
    """The values add up to f(x) minus the mean of f over the background."""
    case = trial.case
    x, background = case.to_arrays()
    expected_sum = case.model(x[None]) - case.model(background).mean()
    explanation = explain(case)
    return Comparison(
        actual=explanation.values.sum(axis=1, keepdims=True),
        actual_label="sum returned",
        expected=expected_sum,
        expected_label="f(x) - mean f(background)",
        tolerance=case.feature_count * explanation.tolerance,
        scale=explanation.scale,
        labels=["sum"],
    )


@law("shapley.dummy", sizes=("narrow", "wide"), get_skip_reason=require_two_features)
def check_dummy(trial: Trial[ShapleyCase], explain: Explain[GameClaims]) -> Comparison | None:
    """A feature that the model never reads gets zero."""
    if not (unused_features := trial.case.model.unused_features):
        return None
    return compare_to_zero(explain(trial.case), unused_features, "unread by the model")


@law("shapley.missingness", get_skip_reason=require_two_features)
def check_missingness(trial: Trial[ShapleyCase], explain: Explain[GameClaims]) -> Comparison:
    """A feature that has the same value in x and in every background row gets zero."""
    feature = trial.feature_order[0]
    x, background = trial.case.to_arrays()
    background[:, feature] = x[feature]
    explanation = explain(trial.case.replace_inputs(background=background))
    return compare_to_zero(explanation, [feature], "same as in the background")


@law(
    "shapley.symmetry",
    get_skip_reason=lambda claims: require_two_features(claims) or require_summable_models(claims),
)
def check_symmetry(trial: Trial[ShapleyCase], explain: Explain[GameClaims]) -> Comparison | None:
    """Two features that play the same part in the model, x and background get the same value."""
    case = trial.case
    if case.feature_count < 2:
        return None
    first, second = sorted(trial.feature_order[:2])
    x, background = case.to_arrays()
    x[second], background[:, second] = x[first], background[:, first]
    symmetric_model = case.model.add_model(case.model.swap_features(first, second))
    explanation = explain(case.replace_model(symmetric_model).replace_inputs(x, background))
    return Comparison(
        actual=explanation.values[:, [first]],
        actual_label=f"value of x{first}",
        expected=explanation.values[:, [second]],
        expected_label=f"value of x{second}",
        tolerance=2 * explanation.tolerance,
        scale=explanation.scale,
        labels=[f"x{first}, x{second}"],
    )


@law("shapley.linearity", get_skip_reason=require_summable_models)
def check_linearity(trial: Trial[ShapleyCase], explain: Explain[GameClaims]) -> Comparison:
    """The values of f + g are the values of f plus the values of g."""
    case = trial.case
    terms = (1.0, explain(case)), (1.0, explain(case.replace_model(trial.second_model)))
    combined = explain(case.replace_model(case.model.add_model(trial.second_model)))
    return compare_to_sum("call 3, of the sum", combined, "call 1 + call 2", *terms)


@law("shapley.consistency", get_skip_reason=require_summable_models)
def check_consistency(trial: Trial[ShapleyCase], explain: Explain[GameClaims]) -> Comparison:
    """If a feature adds at least as much to every coalition, its value does not fall.

    This is Young's strong monotonicity (1985).
    """
    case, feature = trial.case, trial.feature_order[0]
    dominating_model = case.model
    for weighted_term in trial.second_model.body.terms:
        term = Model(case.feature_count, Sum((weighted_term,)), trial.second_model.family)
        table = compute_case_coalition_values(case.replace_model(term))
        gains = compute_marginal_gains(table, feature)
        if gains.min() >= 0:
            dominating_model = dominating_model.add_model(term)
        elif gains.max() <= 0:
            dominating_model = dominating_model.add_model(term.apply_affine(-1.0))
    before, after = explain(case), explain(case.replace_model(dominating_model))
    return Comparison(
        actual=after.values[:, [feature]],
        actual_label="call 2, where it adds no less",
        expected=before.values[:, [feature]],
        expected_label="call 1",
        tolerance=before.tolerance + after.tolerance,
        scale=max(before.scale, after.scale),
        labels=[f"x{feature}"],
        bound="at least",
    )


@law("shapley.feature_order", get_skip_reason=require_two_features)
def check_feature_order(
    trial: Trial[ShapleyCase], explain: Explain[GameClaims]
) -> Comparison | None:
    """Reordering the features reorders their values and changes nothing else."""
    permutation = list(trial.feature_order)
    if len(permutation) < 2:
        return None
    if permutation == sorted(permutation):
        permutation.reverse()
    before, after = explain(trial.case), explain(trial.case.select_features(permutation))
    restored = replace(after, values=after.values[:, np.argsort(permutation)])
    return compare_to_sum("call 2, put back in order", restored, "call 1", (1.0, before))
