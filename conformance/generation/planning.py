"""Stratified sampling of trial shapes, which the plans of all families share."""

import random
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from hypothesis import strategies as st

from conformance.core.case import Case
from conformance.core.claims import Claims
from conformance.core.trial import Size, Trial
from conformance.generation.models import Kind, models
from conformance.models.formulas import Feature
from conformance.models.model import Model, ModelFamily
from conformance.options import Profile

MAX_GENERATED_FEATURES = 256
ONE_IN_THREE = (False, False, True)
# These are just above the round numbers at which implementations switch method or overflow.
_WIDE_FEATURE_COUNTS = (7, 8, 9, 11, 13, 17, 33, 65, 129)


def cycle_shuffled[T](options: Sequence[T], rng: random.Random) -> Iterator[T]:
    """Yield one permutation of `options` after another, so that every prefix is balanced."""
    while True:
        yield from rng.sample(options, len(options))


def sample_stratified(count: int, rng: random.Random, *strata: Sequence[object]) -> list[Any]:
    """Return `count` tuples of one item from each of `strata`, with balanced frequencies."""
    streams = [cycle_shuffled(options, rng) for options in strata]
    return [tuple(map(next, streams)) for _ in range(count)]


def list_wide_feature_counts(claims: Claims, profile: Profile, max_narrow_count: int) -> list[int]:
    """Return the feature count of each wide trial. The last one is the largest."""
    if (max_count := min(claims.max_features, MAX_GENERATED_FEATURES)) <= max_narrow_count:
        return []
    counts = [count for count in _WIDE_FEATURE_COUNTS if max_narrow_count < count < max_count]
    return [*counts, max_count] * profile.rounds


def embed_model(model: Model, columns: Sequence[int], feature_count: int) -> Model:
    """Return `model` applied to `columns` of an input with `feature_count` features."""
    replacements = {feature: Feature(column) for feature, column in enumerate(columns)}
    return Model(feature_count, model.substitute(replacements).body, model.family)


class TrialShape(NamedTuple):
    """The stratified parameters of a trial's model."""

    feature_count: int
    family: ModelFamily
    decimal: bool
    has_unused_feature: bool

    def draw_model(self, draw: st.DrawFn, kind: Kind, feature_order: Sequence[int]) -> Model:
        """Draw a model. Its unused feature, if any, is the last one of `feature_order`."""
        omits_feature = self.has_unused_feature and self.feature_count > 1
        columns = sorted(feature_order[:-1] if omits_feature else feature_order)
        model = draw(models(len(columns), families=[self.family], decimal=self.decimal, kind=kind))
        return embed_model(model, columns, self.feature_count)


def list_trial_shapes(
    claims: Claims,
    profile: Profile,
    rng: random.Random,
    size: Size,
    narrow_feature_counts: Sequence[int],
) -> list[TrialShape]:
    if size == "narrow":
        feature_counts, trial_count = narrow_feature_counts, profile.narrow_case_count * 3 // 4
    else:
        feature_counts = list_wide_feature_counts(claims, profile, max(narrow_feature_counts))
        trial_count = len(feature_counts)
    feature_counts = [claims.clamp_feature_count(count) for count in feature_counts]
    families = claims.list_models()
    strata = feature_counts, families, ONE_IN_THREE, ONE_IN_THREE
    shapes = [TrialShape(*fields) for fields in sample_stratified(trial_count, rng, *strata)]
    if size == "wide" and feature_counts:
        # The widest model that uses every feature exposes a limit on the number of features.
        shapes.append(
            TrialShape(feature_counts[-1], families[0], decimal=True, has_unused_feature=False)
        )
    return shapes


def plan_single_case[C: Case](case: C) -> list[st.SearchStrategy[Trial[C]]]:
    return [st.just(Trial(case))]


def list_unclaimed_inputs(claims: Claims) -> list[str]:
    """Describe the coverage gaps that the claims `min_features` and `models` cause."""
    gaps = []
    if (claims.min_features or 1) > 1:
        gaps.append(f"Fewer than {claims.min_features} features.")
    if unclaimed_models := [name for name in claims.MODELS if name not in claims.list_models()]:
        gaps.append(f"Models that are not claimed: {', '.join(unclaimed_models)}.")
    return gaps
