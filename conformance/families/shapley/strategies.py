"""Strategies for the cases and trials of the Shapley laws."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
from hypothesis import strategies as st

from conformance.core.trial import Trial
from conformance.families.shapley.case import ShapleyCase
from conformance.generation.models import models
from conformance.generation.numbers import VALUES, index_permutations
from conformance.generation.planning import TrialShape
from conformance.models.model import MODEL_FAMILIES, Model, ModelFamily

_MAX_DRAWN_ROWS = 9  # a taller background is derived from this many rows

# In a game, a feature is usually 1 in the point and 0 in the background.
_GAME_POINT_VALUES = st.sampled_from([1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 0.0])
_GAME_BACKGROUND_VALUES = _GAME_POINT_VALUES.map(lambda value: 1 - value)

BackgroundPattern = Literal["distinct", "repeats", "outliers"]


class CaseShape(NamedTuple):
    """The stratified parameters of a trial's model and background."""

    family: ModelFamily
    feature_count: int
    row_count: int
    decimal: bool = False
    has_unused_feature: bool = False
    pattern: BackgroundPattern = "distinct"  # applies above _MAX_DRAWN_ROWS rows


@st.composite
def shapley_cases(
    draw: st.DrawFn,
    *,
    min_features: int = 1,
    max_features: int = 6,
    max_background: int = 4,
    families: Sequence[ModelFamily] = MODEL_FAMILIES,
    decimal: bool = False,
) -> ShapleyCase:
    """Generate a model, a point and a background. `true_values(case)` is their Shapley values."""
    feature_count = draw(st.integers(min_features, max_features))
    model = draw(models(feature_count, families=families, decimal=decimal))
    return _draw_case(draw, model, draw(st.integers(1, max_background)), decimal)


@st.composite
def shapley_trials(
    draw: st.DrawFn, shape: CaseShape, index: int, draws_second_model: bool
) -> Trial[ShapleyCase]:
    feature_order = draw(index_permutations(shape.feature_count))
    model_shape = TrialShape(
        feature_count=shape.feature_count,
        family=shape.family,
        decimal=shape.decimal,
        has_unused_feature=shape.has_unused_feature,
    )
    model = model_shape.draw_model(draw, "any", feature_order)
    case = _draw_case(draw, model, shape.row_count, shape.decimal, shape.pattern)
    second_model = model
    if draws_second_model:
        second_model = model_shape.draw_model(draw, "any", feature_order)
    return Trial(case, second_model=second_model, feature_order=tuple(feature_order), index=index)


def _draw_case(
    draw: st.DrawFn,
    model: Model,
    row_count: int,
    decimal: bool,
    pattern: BackgroundPattern = "distinct",
) -> ShapleyCase:
    def draw_row(values: st.SearchStrategy[float]) -> tuple[float, ...]:
        return tuple(draw(values) for _ in range(model.feature_count))

    is_game = model.family.endswith("game")
    x = draw_row(_GAME_POINT_VALUES if is_game else VALUES[decimal])
    background_values = _GAME_BACKGROUND_VALUES if is_game else VALUES[decimal]
    rows = [draw_row(background_values) for _ in range(min(row_count, _MAX_DRAWN_ROWS))]
    case = ShapleyCase(model, x=x, background=tuple(rows))
    if row_count <= _MAX_DRAWN_ROWS:
        return case
    if pattern == "repeats":
        return case.replace_inputs(background=rows[1:] + rows[:1] * (row_count - len(rows) + 1))
    # Similar rows form blocks, so a prefix is a biased sample. Jitter makes duplicates rare.
    rng = np.random.default_rng(draw(st.integers(0, 99)))
    background = np.array(rows)[np.arange(row_count) * _MAX_DRAWN_ROWS // row_count]
    background += (2 * rng.integers(-8, 8, background.shape) + 1) / 64
    if pattern == "outliers":
        background[rng.integers(row_count)] = 1000
    return case.replace_inputs(background=background)
