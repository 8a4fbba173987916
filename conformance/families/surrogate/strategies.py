"""The trials of the surrogate laws."""

import random

from hypothesis import strategies as st

from conformance.core.trial import Size, Trial
from conformance.families.surrogate.case import SurrogateCase
from conformance.families.surrogate.claims import SurrogateClaims
from conformance.families.surrogate.glossary import GLOSSARY_CASE
from conformance.families.surrogate.oracle import reduce_radius
from conformance.generation.numbers import VALUES, index_permutations
from conformance.generation.planning import (
    MAX_GENERATED_FEATURES,
    TrialShape,
    list_trial_shapes,
    list_unclaimed_inputs,
    plan_single_case,
)
from conformance.options import Profile

_NARROW_FEATURE_COUNTS = (2, 1, 3, 2, 4, 3)
_RADII = (1.0, 0.1, 0.5, 0.01)


def plan_trials(
    claims: SurrogateClaims, profile: Profile, rng: random.Random, size: Size
) -> list[st.SearchStrategy[Trial[SurrogateCase]]]:
    if size == "glossary":
        return plan_single_case(GLOSSARY_CASE)
    shapes = list_trial_shapes(claims, profile, rng, size, _NARROW_FEATURE_COUNTS)
    return [_trials(claims, index, shape) for index, shape in enumerate(shapes)]


@st.composite
def _trials(
    draw: st.DrawFn, claims: SurrogateClaims, index: int, shape: TrialShape
) -> Trial[SurrogateCase]:
    feature_order = draw(index_permutations(shape.feature_count))
    model = shape.draw_model(draw, "smooth", feature_order)
    second_model = shape.draw_model(draw, "smooth", feature_order)
    x = tuple(draw(VALUES[shape.decimal]) for _ in feature_order)
    case = SurrogateCase(model=model, x=x, radius=draw(st.sampled_from(_RADII)))
    return Trial(
        case=reduce_radius(case, claims),
        second_model=second_model,
        feature_order=tuple(feature_order),
        index=index,
    )


def list_coverage_gaps(claims: SurrogateClaims) -> list[str]:
    max_features = min(claims.max_features, MAX_GENERATED_FEATURES)
    gaps = [
        f"More than {max_features} features, and models with kinks or jumps.",
        *list_unclaimed_inputs(claims),
    ]
    if claims.kernel is None:
        gaps.append("The shape of its neighbourhood, as no kernel is claimed.")
    return gaps
