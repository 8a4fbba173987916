"""The trials of the counterfactual laws."""

import random

import numpy as np
from hypothesis import strategies as st
from msgspec.structs import replace

from conformance.core.case import to_tuples
from conformance.core.trial import Size, Trial
from conformance.families.counterfactual.case import CounterfactualCase
from conformance.families.counterfactual.claims import CounterfactualClaims
from conformance.families.counterfactual.glossary import GLOSSARY_CASE
from conformance.families.counterfactual.oracle import compute_max_gain, set_threshold_fraction
from conformance.generation.numbers import VALUES, index_permutations
from conformance.generation.planning import (
    MAX_GENERATED_FEATURES,
    TrialShape,
    cycle_shuffled,
    list_trial_shapes,
    list_unclaimed_inputs,
    plan_single_case,
)
from conformance.options import Profile

_NARROW_FEATURE_COUNTS = (2, 3, 1, 2, 4, 3)
_BOUND_MAGNITUDES = st.sampled_from([2.0, 4.0, 3.0, 1.0, 0.5])
# The arguments of `set_threshold_fraction`. With many features, a high threshold leaves a valid
# region that is too small for a random search.
_NARROW_THRESHOLD_FRACTIONS = (0.5, 0.25, 0.125, 0.7)
_WIDE_THRESHOLD_FRACTIONS = (0.25, 0.125)


def plan_trials(
    claims: CounterfactualClaims, profile: Profile, rng: random.Random, size: Size
) -> list[st.SearchStrategy[Trial[CounterfactualCase]]]:
    if size == "glossary":
        return plan_single_case(replace(GLOSSARY_CASE, norm=claims.norm))
    shapes = list_trial_shapes(claims, profile, rng, size, _NARROW_FEATURE_COUNTS)
    options = _NARROW_THRESHOLD_FRACTIONS if size == "narrow" else _WIDE_THRESHOLD_FRACTIONS
    fractions = cycle_shuffled(options, rng)
    return [_trials(claims, index, shape, next(fractions)) for index, shape in enumerate(shapes)]


@st.composite
def _trials(
    draw: st.DrawFn,
    claims: CounterfactualClaims,
    index: int,
    shape: TrialShape,
    threshold_fraction: float,
) -> Trial[CounterfactualCase]:
    feature_order = draw(index_permutations(shape.feature_count))
    model = shape.draw_model(draw, "monotone", feature_order)
    x = np.round([draw(VALUES[shape.decimal]) for _ in feature_order], 2)
    lower = np.minimum(x, [-draw(_BOUND_MAGNITUDES) for _ in feature_order])
    upper = np.maximum(x, [draw(_BOUND_MAGNITUDES) for _ in feature_order])
    case = CounterfactualCase(
        model=model,
        x=to_tuples(x),
        threshold=0.0,
        lower=to_tuples(lower),
        upper=to_tuples(upper),
        norm=claims.norm,
    )
    if not compute_max_gain(case) > 0:
        case = case.replace_model(model.apply_affine(-1.0))
    case = set_threshold_fraction(case, threshold_fraction)
    return Trial(case=case, feature_order=tuple(feature_order), index=index)


def list_coverage_gaps(claims: CounterfactualClaims) -> list[str]:
    max_features = min(claims.max_features, MAX_GENERATED_FEATURES)
    return [
        f"More than {max_features} features, and other models than linear scores, monotone "
        "functions of them and trees.",
        *list_unclaimed_inputs(claims),
    ]
