"""The plan of fitted models' trials: each training option alone, and then options in pairs."""

import itertools
import random
from collections.abc import Sequence

import numpy as np
from hypothesis import strategies as st

from conformance.core.trial import MAX_NARROW_FEATURES, Size, Trial
from conformance.families.native.case import NativeCase
from conformance.families.native.claims import MIN_LONG_PATH_FEATURES, NativeClaims
from conformance.families.native.estimator_spec import list_estimators
from conformance.families.native.strategies import (
    CLASS_TARGET_TYPES,
    FEATURE_LEVELS,
    TARGET_VALUES,
    GridDesign,
    grid_trials,
    long_path_trials,
)
from conformance.families.native.training_options import (
    OPTION_CATALOG,
    UNLIMITED_DEPTH_SETTINGS,
    CatalogEntry,
    TargetType,
)
from conformance.generation.planning import cycle_shuffled, sample_stratified
from conformance.models.libraries import NATIVE_KINDS, NativeKind
from conformance.options import Profile

_GRIDS = ((3, 2, 2), (3, 3), (2, 2, 2, 2), (3, 1, 2), (1, 3, 2), (4,), (2, 1, 2, 1, 2, 2))
_LARGE_FEATURE_COUNTS = (12, 80)
_LONG_PATH_FEATURE_COUNTS = (MIN_LONG_PATH_FEATURES, 48, 80)
_TALL_ROW_COUNTS = (100, 257)
_SINGLE_OPTION_TABLE_TYPES = ("whole", "negative", "zeros")


def plan_trials(
    claims: NativeClaims, profile: Profile, rng: random.Random, size: Size
) -> list[st.SearchStrategy[Trial[NativeCase]]]:
    strategies = []
    seed = rng.random()
    for kind in claims.list_models():
        if size == "wide":
            feature_counts = _list_long_path_feature_counts(claims, kind)
            strategies += [long_path_trials(claims, kind, count) for count in feature_counts]
        else:
            # Each kind has its own generator, so installing a library changes no other's cases.
            designs = _plan_designs(claims, profile, random.Random(f"{seed} {kind}"), size, kind)
            strategies += [grid_trials(claims, i, design) for i, design in enumerate(designs)]
    return strategies


def list_coverage_gaps(claims: NativeClaims) -> list[str]:
    gaps = [
        "Data frames, sparse matrices, bare Booster objects, and several points in one call.",
        f"Single values of models that read more than {MAX_NARROW_FEATURES} features.",
    ]
    if claims.game == "path":
        gaps.append(
            "Single values where row sampling or the loss's curvature weighs the nodes. "
            "Their total is tested."
        )
    if not claims.several_outputs:
        gaps.append("Models with several outputs.")
    if not claims.integer_codes:
        gaps.append("CatBoost's categorical features.")
    if omitted_kinds := [kind for kind in NATIVE_KINDS if kind not in claims.list_models()]:
        gaps.append(f"Models not claimed or not installed: {', '.join(omitted_kinds)}.")
    return gaps


def _list_long_path_feature_counts(claims: NativeClaims, kind: NativeKind) -> list[int]:
    if kind not in UNLIMITED_DEPTH_SETTINGS:
        return []
    counts = {min(count, claims.max_features) for count in _LONG_PATH_FEATURE_COUNTS}
    return sorted((count for count in counts if count >= MIN_LONG_PATH_FEATURES), reverse=True)


def _plan_designs(
    claims: NativeClaims, profile: Profile, rng: random.Random, size: Size, kind: NativeKind
) -> list[GridDesign]:
    if size == "options":
        return _plan_option_designs(claims, profile, rng, kind)
    estimators, grids = list_estimators(kind), _list_grids(claims)
    target_types = _list_target_types(claims, "any")
    if size == "narrow":
        table_types = _list_table_types(claims, kind)
        count = len(table_types) * max(profile.narrow_case_count // 40, 1)
        combinations = sample_stratified(count, rng, estimators, target_types, table_types, grids)
        return [GridDesign(*combination) for combination in combinations]
    base = GridDesign(
        estimator=estimators[0], target_type=target_types[0], table_type="whole", grid=grids[0]
    )
    if size == "large":
        counts = sorted({min(count, claims.max_features) for count in _LARGE_FEATURE_COUNTS})
        return [
            base._replace(grid=_build_wide_grid(count))
            for count in counts
            if count > MAX_NARROW_FEATURES
        ]
    if claims.game != "interventional":  # there is no background to make tall
        return []
    counts = sorted({min(count, claims.max_background or count) for count in _TALL_ROW_COUNTS})
    return [base._replace(background_row_count=count) for count in counts]


def _plan_option_designs(
    claims: NativeClaims, profile: Profile, rng: random.Random, kind: NativeKind
) -> list[GridDesign]:
    catalog, fit_count = OPTION_CATALOG[kind], 1 + profile.narrow_case_count // 80
    # An explainer of one or two kinds of model has time for more fits of each.
    if fit_count > 1 and claims.models and len(claims.models) <= 2:
        fit_count *= 3
    singles = [
        ([entry], target_type)
        for entry in catalog
        for target_type in _sample_target_types(claims, entry, fit_count, rng)
    ]
    pairs = []
    for _ in range(len(catalog) * profile.narrow_case_count // 200):
        pair = rng.sample(catalog, 2)
        if common_types := _list_common_target_types(claims, pair):
            pairs.append((pair, rng.choice(common_types)))

    table_types = _list_table_types(claims, kind)
    # The first feature varies in these grids, and the sample weights depend on it.
    grids = _list_grids(claims)[:4]
    designs = []
    for selections, default_types in ((singles, _SINGLE_OPTION_TABLE_TYPES), (pairs, table_types)):
        tables = sample_stratified(len(selections), rng, default_types, grids)
        for (entries, target_type), (default_type, grid), estimator in zip(
            selections, tables, itertools.cycle(list_estimators(kind)), strict=False
        ):
            table_type = next((e.table_type for e in entries if e.table_type), default_type)
            options = tuple(entry.option for entry in entries)
            setting_names = [name for option in options for name, _ in option.settings]
            if table_type in table_types and len(setting_names) == len(set(setting_names)):
                design = GridDesign(
                    estimator=estimator,
                    target_type=target_type,
                    table_type=table_type,
                    grid=grid,
                    options=options,
                )
                designs.append(design)
    return designs


def _list_grids(claims: NativeClaims) -> list[tuple[int, ...]]:
    return [grid[: claims.max_features] for grid in _GRIDS]


def _build_wide_grid(feature_count: int) -> tuple[int, ...]:
    """Return a grid in which only `MAX_NARROW_FEATURES` evenly spaced features vary."""
    varying = np.linspace(0, feature_count - 1, MAX_NARROW_FEATURES).round()
    return tuple(2 if feature in varying else 1 for feature in range(feature_count))


def _list_table_types(claims: NativeClaims, kind: NativeKind) -> list[str]:
    """Return the types of training table for `kind`. A repeated type is drawn more often."""
    table_types = list(FEATURE_LEVELS)
    if claims.missing:
        table_types.append("missing")
    if kind == "sklearn_linear":
        table_types.remove("large")  # its terms would far exceed the outputs that set the tolerance
    elif kind != "catboost" or claims.integer_codes:
        # scikit-learn's trees accept categories from release 1.10. Earlier ones reject the fit.
        table_types += ["categorical"] * 3
    return table_types


def _sample_target_types(
    claims: NativeClaims, entry: CatalogEntry, fit_count: int, rng: random.Random
) -> list[TargetType]:
    """With `fit_count` above 1, cover regression and each type of classification."""
    target_types = _list_target_types(claims, entry.target_type)
    if not target_types:
        return []
    if "real" in target_types:
        target_types = [target_type for target_type in target_types if target_type != "positive"]
    count = max(fit_count, len(target_types)) if fit_count > 1 else 1
    return list(itertools.islice(cycle_shuffled(target_types, rng), count))


def _list_common_target_types(
    claims: NativeClaims, entries: Sequence[CatalogEntry]
) -> list[TargetType]:
    return [
        target_type
        for target_type in TARGET_VALUES
        if all(target_type in _list_target_types(claims, entry.target_type) for entry in entries)
    ]


def _list_target_types(claims: NativeClaims, required: TargetType) -> list[TargetType]:
    """Return the keys of `TARGET_VALUES` that satisfy both `required` and `claims`."""
    class_types = CLASS_TARGET_TYPES if claims.several_outputs else CLASS_TARGET_TYPES[:1]
    allowed = class_types if claims.scale == "probability" else tuple(TARGET_VALUES)
    groups = {"any": ("real", "positive", *class_types), "classes": class_types}
    return [name for name in groups.get(required, (required,)) if name in allowed]
