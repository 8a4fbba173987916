"""The trials of the index families: Shapley trials with a convention or with groups added."""

import random
from collections.abc import Sequence
from typing import Any

from hypothesis import strategies as st
from msgspec.structs import asdict, replace

from conformance.core.trial import Size, Trial
from conformance.families.indices.case import BanzhafCase, GroupPaths
from conformance.families.indices.claims import InteractionClaims, OwenClaims
from conformance.families.shapley import plan as shapley_plan
from conformance.families.shapley.case import ShapleyCase
from conformance.families.shapley.claims import GameClaims
from conformance.options import Profile

_MAX_FEATURES = 12  # the oracle enumerates every coalition


def plan_trials(
    case_type: type[ShapleyCase],
    claims: GameClaims,
    profile: Profile,
    rng: random.Random,
    size: Size,
) -> list[st.SearchStrategy[Trial[ShapleyCase]]]:
    """Return one strategy for each trial of `size`, whose case is a `case_type`."""
    strategies = shapley_plan.plan_trials(_clamp_max_features(claims), profile, rng, size)
    return [_index_trials(case_type, claims, strategy) for strategy in strategies]


def list_coverage_gaps(claims: GameClaims) -> list[str]:
    return shapley_plan.list_coverage_gaps(_clamp_max_features(claims))


def _clamp_max_features(claims: GameClaims) -> GameClaims:
    return replace(claims, max_features=min(claims.max_features, _MAX_FEATURES))


@st.composite
def _index_trials(
    draw: st.DrawFn,
    case_type: type[ShapleyCase],
    claims: GameClaims,
    shapley_trials: st.SearchStrategy[Trial[ShapleyCase]],
) -> Trial[ShapleyCase]:
    trial = draw(shapley_trials)
    fields: dict[str, Any] = asdict(trial.case)
    if isinstance(claims, InteractionClaims):
        fields.update(off_diagonal=claims.off_diagonal or "half", taylor=claims.taylor)
    elif isinstance(claims, OwenClaims) and claims.binary:
        fields.update(group_paths=_draw_binary_tree(draw, trial.feature_order), is_binary_tree=True)
    elif case_type is not BanzhafCase:
        fields.update(group_paths=_draw_partition(draw, trial.feature_order))
    return replace(trial, case=case_type(**fields))


def _draw_partition(draw: st.DrawFn, feature_order: Sequence[int]) -> GroupPaths:
    """Assign `feature_order` to groups round-robin, so they are uneven and not contiguous."""
    group_count = draw(st.sampled_from([2, 3, 2, 4, 1]))
    return tuple((feature_order.index(j) % group_count,) for j in range(len(feature_order)))


def _draw_binary_tree(draw: st.DrawFn, feature_order: Sequence[int]) -> GroupPaths:
    """Return the path to each feature in a binary tree, padded with zeros to a common length."""
    paths = _draw_binary_paths(draw, feature_order)
    return tuple(paths[j] + (0,) * (len(paths) - len(paths[j])) for j in sorted(paths))


def _draw_binary_paths(draw: st.DrawFn, features: Sequence[int]) -> dict[int, tuple[int, ...]]:
    if len(features) == 1:
        return {features[0]: ()}
    split = draw(st.integers(1, len(features) - 1))
    subtrees = [_draw_binary_paths(draw, part) for part in (features[:split], features[split:])]
    return {
        feature: (branch, *path)
        for branch, paths in enumerate(subtrees)
        for feature, path in paths.items()
    }
