"""The factors of a fitted model's case, by which the causes of failures are named."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from msgspec.structs import replace

from conformance.core.case import select_keys
from conformance.core.family import CauseModel
from conformance.core.trial import MAX_NARROW_FEATURES, Trial
from conformance.families.native.case import NativeCase, has_missing_values
from conformance.families.native.estimator_spec import DEFAULT_COPY_COUNT, list_estimators
from conformance.models.libraries import NATIVE_KINDS

SIMPLEST_ESTIMATORS = {kind: list_estimators(kind)[0] for kind in NATIVE_KINDS}

_MAX_SMALL_BACKGROUND = 12
_BITSET_WORD_SIZE = 32


def list_factors(case: NativeCase) -> list[str]:
    """Return the possible causes of a failure on `case`, with its kind of model first."""
    spec = case.spec
    if not spec.X:
        return [spec.kind, "a long path"]
    rows = np.nan_to_num(spec.training_rows)
    conditions = {
        spec.estimator: spec.estimator != SIMPLEST_ESTIMATORS[spec.kind],
        "a classifier": spec.is_classifier and case.scale == "margin",
        "three classes": spec.is_classifier and len(set(spec.y)) > 2,
        "a categorical feature": spec.categorical,
        "category codes above 31": (rows[:, list(spec.categorical)] >= _BITSET_WORD_SIZE).any(),
        "NaN in training": has_missing_values(spec.X),
        "numbers that float32 rounds": (rows.astype(np.float32) != rows).any(),
        "a large background": case.row_count > _MAX_SMALL_BACKGROUND,
        "many features": case.feature_count > MAX_NARROW_FEATURES,
    }
    return [spec.kind, *select_keys(conditions), *(option.topic for option in spec.options)]


def replace_spec(trial: Trial[NativeCase], **changes: Any) -> Trial[NativeCase]:
    """Apply `changes` to the trial's `EstimatorSpec`, and keep the explained output in range."""
    spec = replace(trial.case.spec, **changes)
    output = min(trial.case.output, spec.output_count - 1)
    return replace(trial, case=replace(trial.case, spec=spec, output=output))


def _generate_model_variants(trial: Trial[NativeCase]) -> Iterator[Trial[NativeCase]]:
    """Yield `trial` on every other kind of model, unless it has library-specific settings."""
    spec = trial.case.spec
    if spec.option_settings:
        return
    copy_count = DEFAULT_COPY_COUNT if spec.X else 1
    for kind, estimator in SIMPLEST_ESTIMATORS.items():
        if kind != spec.kind and (spec.X or kind != "sklearn_linear"):
            yield replace_spec(trial, estimator=estimator, copy_count=copy_count)


CAUSE_MODEL = CauseModel(
    list_factors=list_factors,
    generate_model_variants=_generate_model_variants,
    related_model_kinds=frozenset({"sklearn_tree", "sklearn_forest", "sklearn_boosting"}),
    implied_factors={
        "three classes": "a classifier",
        "category codes above 31": "a categorical feature",
    },
    ordinary_factors=frozenset(
        {"numbers that float32 rounds", "a large background", "many features", "a long path"}
    ),
)
