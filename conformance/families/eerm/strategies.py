"""The trials of the EERM laws."""

import random
from typing import Literal, NamedTuple

import numpy as np
from hypothesis import strategies as st

from conformance.core.case import to_tuples
from conformance.core.trial import Size, Trial
from conformance.families.eerm.case import EermCase
from conformance.families.eerm.claims import EermClaims
from conformance.families.eerm.glossary import get_glossary_case
from conformance.generation.numbers import VALUES, tables
from conformance.generation.planning import (
    MAX_GENERATED_FEATURES,
    ONE_IN_THREE,
    list_wide_feature_counts,
    plan_single_case,
    sample_stratified,
)
from conformance.options import Profile

type _UserSignal = Literal["independent", "feature", "binary"]

_NARROW_FEATURE_COUNTS = (2, 1, 3, 2, 4)
_EXTRA_ROW_COUNTS = (2, 3, 6, 4, 0, 1)  # beyond the number of features
_TALL_ROW_COUNTS = (33, 101, 257, 700)
_ALPHAS = (1.0, 0.5, 3.0, 10.0, 0.1, 100.0, 0.001)
_USER_SIGNALS: tuple[_UserSignal, ...] = ("independent", "independent", "feature", "binary")
_MAX_ELEMENTWISE_ROWS = 10  # a larger table is drawn from one seed


class _TrialOptions(NamedTuple):
    alpha: float
    user_signal: _UserSignal = "independent"
    uses_decimals: bool = False
    has_constant_column: bool = False  # which is how users give the model an intercept


def plan_trials(
    claims: EermClaims, profile: Profile, rng: random.Random, size: Size
) -> list[st.SearchStrategy[Trial[EermCase]]]:
    if size == "glossary":
        return plan_single_case(get_glossary_case())
    shapes = _list_table_shapes(claims, profile, rng, size)
    strata = _ALPHAS, _USER_SIGNALS, ONE_IN_THREE, ONE_IN_THREE
    options = list(map(_TrialOptions._make, sample_stratified(len(shapes), rng, *strata)))
    if claims.precision == "float32" and size != "narrow" and shapes:
        # The rounding bound grows with alpha, so the largest shape also gets a small alpha.
        shapes.append(shapes[-1])
        options.append(_TrialOptions(alpha=0.1))
    return [
        _trials(index, row_count, min(feature_count, claims.max_features), options[index])
        for index, (row_count, feature_count) in enumerate(shapes)
    ]


def _list_table_shapes(
    claims: EermClaims, profile: Profile, rng: random.Random, size: Size
) -> list[tuple[int, int]]:
    """Return the row count and the feature count of each trial."""
    if size == "narrow":
        trial_count = profile.narrow_case_count // 2
        counts = sample_stratified(trial_count, rng, _NARROW_FEATURE_COUNTS, _EXTRA_ROW_COUNTS)
        return [(feature_count + extra_rows, feature_count) for feature_count, extra_rows in counts]
    if size == "wide":
        feature_counts = list_wide_feature_counts(claims, profile, max(_NARROW_FEATURE_COUNTS))
        return [(3 * feature_count, feature_count) for feature_count in feature_counts]
    return [(row_count, 3) for row_count in _TALL_ROW_COUNTS * profile.rounds]


@st.composite
def _trials(
    draw: st.DrawFn, index: int, row_count: int, feature_count: int, options: _TrialOptions
) -> Trial[EermCase]:
    column_count = feature_count + 2  # the features, y and user
    if row_count <= _MAX_ELEMENTWISE_ROWS:
        values = VALUES[options.uses_decimals]
        table = np.array([[draw(values) for _ in range(column_count)] for _ in range(row_count)])
    else:
        table = draw(tables(row_count, column_count))
        table[:, -2] += table[:, 0]  # makes y depend on a feature
    if options.has_constant_column and feature_count > 1:
        table[:, feature_count - 1] = 1
    features, y, user = table[:, :-2], table[:, -2], table[:, -1]
    if options.user_signal == "feature":
        user = features[:, 0]
    elif options.user_signal == "binary":
        user = np.heaviside(user, 0)
    case = EermCase(
        features=to_tuples(features), y=to_tuples(y), user=to_tuples(user), alpha=options.alpha
    )
    return Trial(case=case, index=index)


def list_coverage_gaps(claims: EermClaims) -> list[str]:
    gaps = [f"More than {min(claims.max_features, MAX_GENERATED_FEATURES)} features."]
    if not claims.rank_deficient:
        gaps.append("Columns of X that depend on each other, and a user whose signal is constant.")
    return gaps
