"""The trials of tabular LIME. Each call of LIME is costly, so there are few."""

import random

import numpy as np
from hypothesis import strategies as st

from conformance.core.case import to_tuples
from conformance.core.trial import MAX_NARROW_FEATURES, Size, Trial
from conformance.families.lime_tabular.case import LimeConfig, TableCase
from conformance.families.lime_tabular.claims import LimeTabularClaims
from conformance.generation.models import models
from conformance.generation.numbers import index_permutations, tables
from conformance.generation.planning import embed_model, list_unclaimed_inputs, sample_stratified
from conformance.models.model import ModelFamily
from conformance.options import Profile

_NARROW_FEATURE_COUNTS = (2, 1, 3, 2)
_MAX_USED_FEATURES = max(_NARROW_FEATURE_COUNTS)
_MAX_FEATURES = 33
_ROW_COUNTS = (21, 32, 41)
_TALL_ROW_COUNT = 601
_COLUMN_SCALES = st.sampled_from([1.0, 0.5, 2.0])
_COLUMN_OFFSETS = st.sampled_from([0.0, 1.0, -1.0, 2.0])


def plan_trials(
    claims: LimeTabularClaims, profile: Profile, rng: random.Random, size: Size
) -> list[st.SearchStrategy[Trial[TableCase]]]:
    """Only large cases have more than `claims.top` features, and so need feature selection."""
    max_kept = min(claims.max_features, claims.top or claims.max_features)
    if size == "narrow":
        feature_counts = [min(count, max_kept) for count in _NARROW_FEATURE_COUNTS]
        trial_count = profile.narrow_case_count * 3 // 8
    elif size == "wide":
        feature_counts = sorted({min(MAX_NARROW_FEATURES, max_kept), min(_MAX_FEATURES, max_kept)})
        trial_count = 6 * profile.rounds
    elif size == "tall":
        feature_counts, trial_count = [min(2, max_kept)], 3 * profile.rounds
    else:
        capped = {min(count, claims.max_features) for count in (max_kept + 2, _MAX_FEATURES)}
        feature_counts = sorted(count for count in capped if count > max_kept)
        trial_count = 12 * profile.rounds if feature_counts else 0
    if claims.bins == "entropy":
        trial_count *= 2  # ties between splits rule out many cases
    row_counts = (_TALL_ROW_COUNT,) if size == "tall" else _ROW_COUNTS
    shapes = sample_stratified(
        trial_count, rng, feature_counts, claims.list_models(), row_counts, (False, True, False)
    )
    return [_trials(claims, index, *shape) for index, shape in enumerate(shapes)]


@st.composite
def _trials(
    draw: st.DrawFn,
    claims: LimeTabularClaims,
    index: int,
    feature_count: int,
    family: ModelFamily,
    row_count: int,
    has_unused_feature: bool,
) -> Trial[TableCase]:
    order = draw(index_permutations(feature_count))
    used_count = max(feature_count - 1, 1) if has_unused_feature else feature_count
    used_features = sorted(order[: min(used_count, claims.top or used_count, _MAX_USED_FEATURES)])
    smooth_models = models(len(used_features), families=[family], kind="smooth")
    model, second_model = (
        embed_model(draw(smooth_models), used_features, feature_count) for _ in range(2)
    )
    data = draw(tables(row_count, feature_count))
    data = data * [draw(_COLUMN_SCALES) for _ in range(feature_count)]
    data += [draw(_COLUMN_OFFSETS) for _ in range(feature_count)]
    # Every fifth class is flipped, so that the entropy tree has several splits.
    classes = (data.sum(axis=1) > np.median(data.sum(axis=1))) ^ (np.arange(row_count) % 5 == 0)
    case = TableCase(
        model=model,
        x=to_tuples(data[0]),
        data=to_tuples(data),
        config=LimeConfig.from_claims(claims),
        classes=to_tuples(classes) if claims.bins == "entropy" else (),
    )
    return Trial(case=case, second_model=second_model, feature_order=tuple(order), index=index)


def list_coverage_gaps(claims: LimeTabularClaims) -> list[str]:
    return [
        f"Models that read more than {_MAX_USED_FEATURES} features, or that have kinks or jumps.",
        f"More than {min(claims.max_features, _MAX_FEATURES)} features.",
        "Which features are kept when more of them matter than the explainer keeps.",
        *list_unclaimed_inputs(claims),
    ]
