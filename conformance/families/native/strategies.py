"""The Hypothesis strategies of fitted models' trials.

The training rows are a full grid. Its features are independent, so the model's own predictions
give the path-dependent values.
"""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from hypothesis import strategies as st

from conformance.core.trial import MAX_NARROW_FEATURES, Trial
from conformance.families.native.case import NativeCase
from conformance.families.native.claims import NativeClaims
from conformance.families.native.estimator_spec import (
    DEFAULT_COPY_COUNT,
    ESTIMATOR_TYPES,
    EstimatorSpec,
    TrainingOption,
    list_estimators,
)
from conformance.families.native.training_options import UNLIMITED_DEPTH_SETTINGS, TargetType
from conformance.generation.numbers import index_permutations
from conformance.models.libraries import NativeKind
from conformance.models.notation import Cells

# The values that a feature can take, by table type. Every feature has the first.
FEATURE_LEVELS = {
    "whole": (0, 1, 2, 3, 5),
    "negative": (-3, -2, -1, -4, -6),
    "zeros": (0, -1, 2, -3, 1),
    "decimal": (0.1, 0.3, 0.7, -0.2, 1.1),
    "large": (1_700_000_000, 1_700_001_000, 1_700_003_000, 1_700_004_000, 1_700_009_000),
}
TARGET_VALUES: dict[TargetType, Sequence[float]] = {
    "real": (0, 1, 2, 4, 8, -2, -4, 6),
    "positive": (1, 2, 4, 8, 3, 12),
    "fraction": (0, 1, 0.25, 0.5, 0.75),
    "binary": (0, 1),
    "multiclass": (0, 1, 2),
}
CLASS_TARGET_TYPES: tuple[TargetType, ...] = ("binary", "multiclass")
_CATEGORY_CODES = ((0, 1, 2), (0, 1, 2, 3, 4, 5), (1, 2, 4, 7, 9), (0, 3, 31, 32, 33, 70))

_Levels = list[list[float | None]]  # for each feature


class GridDesign(NamedTuple):
    """The part of a trial that the plan fixes. Hypothesis draws the rest."""

    estimator: str
    target_type: TargetType
    table_type: str  # a key of `FEATURE_LEVELS`, "missing" or "categorical"
    grid: tuple[int, ...]  # the number of levels of each feature
    options: tuple[TrainingOption, ...] = ()
    background_row_count: int | None = None  # None means up to three

    @property
    def is_wide(self) -> bool:
        return len(self.grid) > MAX_NARROW_FEATURES


@st.composite
def grid_trials(
    draw: st.DrawFn, claims: NativeClaims, index: int, design: GridDesign
) -> Trial[NativeCase]:
    order = draw(index_permutations(len(design.grid)))
    # This feature is the categorical one, or the one with missing values.
    special_feature = next((feature for feature in order if design.grid[feature] > 1), order[0])
    levels = _draw_levels(draw, design, special_feature)
    # A repeated level makes the covers of a split's two children unequal.
    axes = [
        [*values, values[0]] if feature == order[-1] else values
        for feature, values in enumerate(levels)
    ]
    spec = _draw_spec(draw, design, tuple(itertools.product(*axes)), special_feature)

    def select_row(indices: Sequence[int]) -> Cells:
        return tuple(values[i % len(values)] for values, i in zip(levels, indices, strict=True))

    def draw_indices() -> list[int]:
        return [draw(st.integers(0, 11)) for _ in levels]

    x_indices = draw_indices()
    # x differs from a constant column, unless the model is linear and wide: that model can have a
    # coefficient on the column, and the oracle could not enumerate so many features.
    shift = 0 if spec.kind == "sklearn_linear" and design.is_wide else 1
    x = tuple(
        value if len(values) > 1 else (value or 0) + shift
        for value, values in zip(select_row(x_indices), levels, strict=True)
    )
    # The first row differs from x in every feature, so that every split matters.
    background = [select_row([i + 1 for i in x_indices])]
    background += [select_row(draw_indices()) for _ in range(2)]
    background = background[: min(draw(st.sampled_from([2, 3, 1])), claims.max_background or 3)]
    if row_count := design.background_row_count:
        background = [spec.X[i * len(spec.X) // row_count] for i in range(row_count)]
    output = draw(st.integers(0, 5)) % spec.output_count
    case = _create_case(claims, spec, x=x, background=background, output=output)
    return Trial(case=case, feature_order=tuple(order), index=index)


def _draw_levels(draw: st.DrawFn, design: GridDesign, special_feature: int) -> _Levels:
    first, *others = FEATURE_LEVELS.get(design.table_type, FEATURE_LEVELS["zeros"])
    levels: _Levels = []
    for level_count in design.grid:
        shuffled = [first, *(others[i] for i in draw(index_permutations(len(others))))]
        levels.append([float(level) for level in sorted(shuffled[:level_count])])
    if design.table_type == "categorical":
        levels[special_feature] = [float(code) for code in draw(st.sampled_from(_CATEGORY_CODES))]
    elif design.table_type == "missing":
        levels[special_feature].append(None)
    return levels


def _draw_spec(
    draw: st.DrawFn, design: GridDesign, rows: tuple[Cells, ...], special_feature: int
) -> EstimatorSpec:
    """A wide case has no target offset and one round, so that its float32 tolerance is small."""
    targets = TARGET_VALUES[design.target_type]
    is_classifier = design.target_type in CLASS_TARGET_TYPES
    y = [float(draw(st.sampled_from(targets))) for _ in rows]
    if is_classifier:
        y[: len(targets)] = map(float, targets[: len(y)])  # every class occurs
    elif design.target_type == "real" and not design.is_wide:
        y = (np.array(y) + draw(st.sampled_from([0, 10, -50]))).tolist()
    # DART and early stopping need several rounds.
    round_count = draw(st.sampled_from([3, 4] if design.options else [2, 1, 3, 1]))
    if design.is_wide or not ESTIMATOR_TYPES[design.estimator].round_count_setting:
        round_count = 1
    return EstimatorSpec(
        estimator=design.estimator,
        X=rows,
        y=tuple(y),
        is_classifier=is_classifier,
        options=design.options,
        categorical=(special_feature,) if design.table_type == "categorical" else (),
        round_count=round_count,
        copy_count=DEFAULT_COPY_COUNT,
    )


@st.composite
def long_path_trials(
    draw: st.DrawFn, claims: NativeClaims, kind: NativeKind, feature_count: int
) -> Trial[NativeCase]:
    """On one-hot rows each split separates one row, so the zero row's path has every feature."""
    is_classifier = claims.scale == "probability"
    stride = draw(st.sampled_from([3, 2, 5]))
    y = [1.0 if is_classifier else 1.0 + row * stride % 7 for row in range(feature_count)]
    settings = tuple(UNLIMITED_DEPTH_SETTINGS[kind].items())
    spec = EstimatorSpec(
        estimator=list_estimators(kind)[0],
        X=(),
        y=(*y, 0.0),
        is_classifier=is_classifier,
        options=(TrainingOption("unlimited depth", settings),) if settings else (),
    )
    x, background = (0.0,) * feature_count, [(1.0,) * feature_count]
    return Trial(case=_create_case(claims, spec, x=x, background=background, output=0))


def _create_case(
    claims: NativeClaims, spec: EstimatorSpec, *, x: Cells, background: Sequence[Cells], output: int
) -> NativeCase:
    return NativeCase(
        spec=spec,
        x=x,
        background=tuple(background) if claims.game == "interventional" else (),
        output=output,
        scale=claims.scale,
        off_diagonal=claims.off_diagonal,
    )
