"""The trials of LIME on texts and images."""

import random

from hypothesis import strategies as st

from conformance.core.trial import Size, Trial
from conformance.families.lime_segments.case import SegmentCase, SuperpixelCase, TextCase
from conformance.families.lime_segments.claims import MIN_SEGMENTS, LimeSegmentClaims
from conformance.generation.models import models
from conformance.generation.numbers import index_permutations
from conformance.generation.planning import embed_model, sample_stratified
from conformance.options import Profile

_NARROW_SEGMENT_COUNTS = (3, 4, 6, 5)
_WIDE_SEGMENT_COUNT, _MAX_SEGMENTS = 33, 65
# The length of the longest list of options of a law, so that a sampled explainer meets each.
_MIN_NARROW_TRIALS = 8
# Some are substrings of others, and some differ only in case.
_WORDS = ("good", "bad", "not", "note", "film", "no", "Good", "plot", "café", "42", "a", "filmed")


def plan_trials(
    case_type: type[SegmentCase],
    claims: LimeSegmentClaims,
    profile: Profile,
    rng: random.Random,
    size: Size,
) -> list[st.SearchStrategy[Trial[SegmentCase]]]:
    max_segments = min(claims.max_features, _MAX_SEGMENTS)
    if size == "narrow":
        trial_count = max(profile.narrow_case_count // 5, _MIN_NARROW_TRIALS)
        shapes = sample_stratified(trial_count, rng, _NARROW_SEGMENT_COUNTS, (False, True))
    else:
        segment_counts = sorted({min(_WIDE_SEGMENT_COUNT, max_segments), max_segments})
        shapes = [(segment_count, False) for segment_count in segment_counts]
    return [
        _trials(case_type, index, min(segment_count, max_segments), has_unused_segment)
        for index, (segment_count, has_unused_segment) in enumerate(shapes)
    ]


@st.composite
def _trials(
    draw: st.DrawFn,
    case_type: type[SegmentCase],
    index: int,
    segment_count: int,
    has_unused_segment: bool,
) -> Trial[SegmentCase]:
    order = tuple(draw(index_permutations(segment_count)))
    used_segments = sorted(order[:-1] if has_unused_segment else order)
    linear_models = models(len(used_segments), families=["linear"])
    model, second_model = (
        embed_model(draw(linear_models), used_segments, segment_count) for _ in range(2)
    )
    case: SegmentCase
    if case_type is SuperpixelCase:
        case = SuperpixelCase(model=model, segment_ids=order)
    else:
        vocabulary = [*_WORDS, *(f"word{number}" for number in range(segment_count - len(_WORDS)))]
        word_indices = draw(index_permutations(len(vocabulary)))[:segment_count]
        case = TextCase(model=model, words=tuple(vocabulary[i] for i in word_indices))
    return Trial(case=case, second_model=second_model, feature_order=order, index=index)


def list_coverage_gaps(claims: LimeSegmentClaims) -> list[str]:
    max_segments = min(claims.max_features, _MAX_SEGMENTS)
    return [
        f"Fewer than {MIN_SEGMENTS} parts, or more than {max_segments}.",
        "Models in which parts interact. Their weights depend on how the parts are sampled.",
    ]
