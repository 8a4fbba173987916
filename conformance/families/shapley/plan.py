"""The stratified plan of Shapley trials. Every seed covers each family of models and each size."""

import random
from collections.abc import Callable, Sequence

from hypothesis.strategies import SearchStrategy

from conformance.core.trial import MAX_NARROW_FEATURES, Size, Trial
from conformance.families.shapley.case import ShapleyCase
from conformance.families.shapley.claims import GameClaims
from conformance.families.shapley.glossary import GLOSSARY_CASE
from conformance.families.shapley.strategies import CaseShape, shapley_trials
from conformance.generation.planning import (
    MAX_GENERATED_FEATURES,
    ONE_IN_THREE,
    cycle_shuffled,
    list_unclaimed_inputs,
    list_wide_feature_counts,
    plan_single_case,
    sample_stratified,
)
from conformance.models.model import ModelFamily
from conformance.options import Profile

_NARROW_FEATURE_COUNTS = (3, 4, 3, 2, 5, 4, 6, 3, 1, 5)
_NARROW_ROW_COUNTS = (1, 2, 1, 3, 2, 4, 1, 5, 2, 9)
_TALL_ROW_COUNTS = (13, 21, 33, 51, 65, 101, 129, 201, 257, 333, 513, 700)
_LARGE_FEATURE_COUNT, _LARGE_ROW_COUNT = 12, 300
# With one background row, these have the smallest rounding bound relative to their values.
_WELL_CONDITIONED_FAMILIES: tuple[ModelFamily, ...] = ("tree_ensemble", "unanimity_game", "linear")
# Their output depends on every feature, and on small changes of it. The densest comes first.
_DENSE_FAMILIES: tuple[ModelFamily, ...] = ("polynomial", "linear", "additive", "relu_network")


def plan_trials(
    claims: GameClaims, profile: Profile, rng: random.Random, size: Size
) -> list[SearchStrategy[Trial[ShapleyCase]]]:
    """Return one strategy for each trial of `size`."""
    if size == "glossary":
        return plan_single_case(GLOSSARY_CASE)
    shapes = _SHAPE_PLANNERS[size](claims, profile, rng)
    return [
        shapley_trials(_clamp_shape(claims, shape), index, draws_second_model=size == "narrow")
        for index, shape in enumerate(shapes)
    ]


def list_coverage_gaps(claims: GameClaims) -> list[str]:
    """Describe the input that the plan and the laws never send to an explainer with `claims`."""
    limit = _clamp_shape(claims, CaseShape("linear", MAX_GENERATED_FEATURES, max(_TALL_ROW_COUNTS)))
    max_features, max_rows = limit.feature_count, limit.row_count
    gaps = [
        f"More than {max_features} features, or more than {max_rows} background rows.",
        "Missing values, sparse matrices, data frames and fitted library models.",
    ]
    if max_features > MAX_NARROW_FEATURES:
        gaps.append(
            "Awkward input (dtypes, offsets, scales) with more than "
            f"{MAX_NARROW_FEATURES} features."
        )
    return gaps + list_unclaimed_inputs(claims)


def _clamp_shape(claims: GameClaims, shape: CaseShape) -> CaseShape:
    return shape._replace(
        feature_count=claims.clamp_feature_count(shape.feature_count),
        row_count=min(shape.row_count, claims.max_background or shape.row_count),
    )


def _sample_shapes(
    families: Sequence[ModelFamily], dimensions: Sequence[tuple[int, int]], rng: random.Random
) -> list[CaseShape]:
    """Return one shape for each (feature count, row count), with its other fields stratified."""
    family_stream = cycle_shuffled(families, rng)
    decimal_stream = cycle_shuffled(ONE_IN_THREE, rng)
    unused_feature_stream = cycle_shuffled(ONE_IN_THREE, rng)
    return [
        CaseShape(
            family=next(family_stream),
            feature_count=feature_count,
            row_count=row_count,
            decimal=next(decimal_stream),
            has_unused_feature=next(unused_feature_stream),
        )
        for feature_count, row_count in dimensions
    ]


def _select_densest_family(claims: GameClaims) -> ModelFamily:
    families = claims.list_models()
    return next((family for family in _DENSE_FAMILIES if family in families), families[0])


def _plan_narrow_shapes(
    claims: GameClaims, profile: Profile, rng: random.Random
) -> list[CaseShape]:
    dimensions = sample_stratified(
        profile.narrow_case_count, rng, _NARROW_FEATURE_COUNTS, _NARROW_ROW_COUNTS
    )
    return _sample_shapes(claims.list_models(), dimensions, rng)


def _plan_wide_shapes(claims: GameClaims, profile: Profile, rng: random.Random) -> list[CaseShape]:
    if not (feature_counts := list_wide_feature_counts(claims, profile, MAX_NARROW_FEATURES)):
        return []
    dimensions = [(feature_count, rng.choice((1, 2))) for feature_count in feature_counts]
    shapes = _sample_shapes(claims.list_models(), dimensions, rng)
    max_count = feature_counts[-1]
    # With decimals, a feature is unlikely to equal its background values and so have no effect.
    shapes.append(CaseShape(_select_densest_family(claims), max_count, row_count=2, decimal=True))
    if claims.precision == "float32":
        families = [name for name in _WELL_CONDITIONED_FAMILIES if name in claims.list_models()]
        shapes += [CaseShape(family, max_count, row_count=1) for family in families] * 6
    return shapes


def _plan_tall_shapes(claims: GameClaims, profile: Profile, rng: random.Random) -> list[CaseShape]:
    families = [family for family in claims.list_models() if not family.endswith("game")]
    row_counts = _TALL_ROW_COUNTS * profile.rounds
    dimensions = [(rng.choice((2, 3)), row_count) for row_count in row_counts]
    shapes = _sample_shapes(families or claims.list_models(), dimensions, rng)
    dense = CaseShape(
        _select_densest_family(claims), feature_count=3, row_count=max(row_counts), decimal=True
    )
    # An explainer that samples rows draws an outlier so rarely that its mean appears biased.
    if not claims.sampled:
        shapes += [dense._replace(row_count=count, pattern="outliers") for count in (101, 401)]
    return [*shapes, dense._replace(pattern="repeats"), dense]


def _plan_large_shapes(claims: GameClaims, profile: Profile, rng: random.Random) -> list[CaseShape]:
    if claims.max_features <= MAX_NARROW_FEATURES:
        return []
    family = _select_densest_family(claims)
    shape = CaseShape(family, _LARGE_FEATURE_COUNT, _LARGE_ROW_COUNT, decimal=True)
    return [shape] * profile.rounds


_SHAPE_PLANNERS: dict[Size, Callable[[GameClaims, Profile, random.Random], list[CaseShape]]] = {
    "narrow": _plan_narrow_shapes,
    "wide": _plan_wide_shapes,
    "tall": _plan_tall_shapes,
    "large": _plan_large_shapes,
}
