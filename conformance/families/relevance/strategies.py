"""The trials of the relevance laws."""

import math
import random
from typing import Literal

import numpy as np
from hypothesis import strategies as st

from conformance.core.case import Numbers, to_tuples
from conformance.core.trial import Size, Trial
from conformance.families.relevance.case import ImageCase
from conformance.families.relevance.claims import RelevanceClaims
from conformance.families.relevance.glossary import get_glossary_case
from conformance.generation.models import models
from conformance.generation.numbers import VALUES, index_permutations, tables
from conformance.generation.planning import (
    ONE_IN_THREE,
    embed_model,
    list_unclaimed_inputs,
    plan_single_case,
    sample_stratified,
)
from conformance.models.model import ModelFamily
from conformance.options import Profile

type _BaselineKind = Literal["zero", "constant", "varying"]

_NARROW_SHAPES = (
    (2, 3),
    (2, 2),
    (3, 2),
    (2, 2, 3),
    (3, 3),
    (1, 4),
    (3, 1, 2),
    (2, 3, 1),
    (2, 3, 3),
    (1, 2, 4),
)
_WIDE_SHAPES = ((9, 12), (7, 6, 3), (17, 16))
_LARGE_SHAPE = (20, 19, 3)
_LARGE_USED_FEATURE_COUNT = 12
_BASELINE_KINDS: tuple[_BaselineKind, ...] = ("zero", "constant", "varying")


def plan_trials(
    claims: RelevanceClaims, profile: Profile, rng: random.Random, size: Size
) -> list[st.SearchStrategy[Trial[ImageCase]]]:
    if size == "glossary":
        return plan_single_case(get_glossary_case())
    model_families = claims.list_models()
    if size == "large":
        # A sampled explainer would need too many runs on an image of this size.
        return [] if claims.sampled else [_large_trials(model_families[0])]
    shapes = _NARROW_SHAPES if size == "narrow" else _WIDE_SHAPES
    trial_count = profile.narrow_case_count * 3 // 4 if size == "narrow" else 3 * profile.rounds
    strata = shapes, model_families, _BASELINE_KINDS, ONE_IN_THREE
    combinations = sample_stratified(trial_count, rng, *strata)
    return [_trials(index, *combination) for index, combination in enumerate(combinations)]


@st.composite
def _trials(
    draw: st.DrawFn,
    index: int,
    shape: tuple[int, ...],
    model_family: ModelFamily,
    baseline_kind: _BaselineKind,
    uses_decimals: bool,
) -> Trial[ImageCase]:
    def draw_values(count: int) -> Numbers:
        return tuple(draw(VALUES[uses_decimals]) for _ in range(count))

    feature_count = math.prod(shape)
    model = draw(
        models(feature_count, families=[model_family], decimal=uses_decimals, kind="monotone")
    )
    feature_order = draw(index_permutations(feature_count))
    match baseline_kind:
        case "zero":
            baseline = (0.0,) * feature_count
        case "constant":
            baseline = draw_values(1) * feature_count
        case "varying":
            baseline = draw_values(feature_count)
    return Trial(
        case=ImageCase(
            model=model, shape=shape, image=draw_values(feature_count), baseline=baseline
        ),
        second_model=model.select_features(feature_order),
        feature_order=tuple(feature_order),
        index=index,
    )


@st.composite
def _large_trials(draw: st.DrawFn, model_family: ModelFamily) -> Trial[ImageCase]:
    """The model reads only a few evenly spaced features, so that it is cheap to call."""
    feature_count = math.prod(_LARGE_SHAPE)
    used = np.linspace(0, feature_count - 1, _LARGE_USED_FEATURE_COUNT).astype(int).tolist()
    compact_model = draw(models(len(used), families=[model_family], kind="monotone"))
    model = embed_model(compact_model, used, feature_count)
    image, baseline = map(to_tuples, draw(tables(feature_count, 2)).T)
    case = ImageCase(model=model, shape=_LARGE_SHAPE, image=image, baseline=baseline)
    return Trial(case=case, second_model=model)


def list_coverage_gaps(claims: RelevanceClaims) -> list[str]:
    max_shape = max(_WIDE_SHAPES, key=math.prod) if claims.sampled else _LARGE_SHAPE
    return [
        f"Images of more than {math.prod(max_shape)} values.",
        "Models in which pixels interact, where no ranking is best at every step.",
        *list_unclaimed_inputs(claims),
    ]
