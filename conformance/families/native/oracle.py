"""The expected values of a fitted library model, from its predictions. No tree is ever parsed."""

import functools

import numpy as np

from conformance.families.native.case import NativeCase
from conformance.families.native.claims import NativeClaims
from conformance.families.native.estimator_spec import EstimatorSpec
from conformance.games.coalitions import compute_coalition_values, fix_other_features
from conformance.games.indices import (
    compute_interaction_matrix,
    compute_shapley_values,
    sum_interaction_rows,
)
from conformance.models.formulas import Array
from conformance.models.rounding import MAX_ENUMERATED_FEATURES, ROUNDOFF, Precision
from conformance.models.spec import Namespace

Bracket = tuple[float, float]  # the floats below and above a split's threshold

_MIN_MAGNITUDE = 2.0**-64
_PROBE_COUNT = 129  # finds seven bits of a threshold in each call of the model


@functools.lru_cache(maxsize=1024)
def _fit_model(spec: EstimatorSpec) -> Namespace | None:
    """Return the namespace of the fitted model, or None if the library rejects `spec`."""
    try:
        namespace = spec.build()
        spec.snapshot_state(namespace)
    except ImportError:
        raise
    except Exception:  # each library has its own exception type for invalid options or data
        return None
    return namespace


def predict_output(case: NativeCase, rows: Array) -> Array:
    """Return the explained output of the model of a valid `case` on `rows`."""
    namespace = _fit_model(case.spec)
    assert namespace is not None
    return case.spec.predict_scores(namespace, rows, case.scale)[:, case.output]


@functools.lru_cache(maxsize=4096)
def predict_case_rows(case: NativeCase) -> Array:
    """Return the output at x, followed by the output at each background row."""
    return predict_output(case, np.vstack(case.to_arrays()))


@functools.lru_cache(maxsize=4096)
def is_valid_case(case: NativeCase) -> bool:
    """Return whether the library fits the model, and has finite outputs on the case's rows."""
    if _fit_model(case.spec) is None:
        return False
    try:
        return bool(np.isfinite(predict_case_rows(case)).all())
    except ValueError:
        return False


@functools.lru_cache(maxsize=4096)
def compute_expected_values(case: NativeCase) -> Array:
    """Return the base value and the values, or only their total if they are unknown."""
    if not case.has_known_values:
        return predict_case_rows(case)[:1]
    (x, background), weights = case.to_arrays(), None
    if not case.background:
        background = case.spec.training_rows
        if case.spec.has_weighted_covers:
            weights = (_fit_model(case.spec) or {})["weights"][:: case.spec.copy_count]
    features, values = case.enumerated_features, np.zeros(case.values_shape)
    model = fix_other_features(functools.partial(predict_output, case), x, features)
    table = compute_coalition_values(model, x[features], background[:, features], weights)
    if case.off_diagonal:
        matrix = compute_interaction_matrix(table, case.off_diagonal)
        values[np.ix_(features, features)] = np.reshape(matrix, (len(features), -1))
    else:
        values[features] = compute_shapley_values(table)
    return np.append(table.flat[0], values)


def compute_totals(case: NativeCase, results: Array) -> Array:
    """Return the base value plus the Shapley values of each row of `results`, as a column."""
    values = results[:, 1:]
    if case.off_diagonal:
        values = sum_interaction_rows(values, case.feature_count, case.off_diagonal)
    totals: Array = results[:, :1] + values.sum(axis=1, keepdims=True)
    return totals


def compute_error(case: NativeCase, result: Array, claims: NativeClaims) -> float:
    """If only the total is known, divide its error evenly among its terms."""
    expected = compute_expected_values(case)
    if case.has_known_values:
        return float(np.abs(result - expected).max())
    total_error = float(np.abs(compute_totals(case, result[None]) - expected).max())
    return total_error / (case.feature_count + 1)


@functools.lru_cache(maxsize=4096)
def compute_output_extent(case: NativeCase) -> tuple[float, float]:
    """Return the outputs' largest magnitude and range, over the training rows and the case's."""
    outputs = predict_output(case, np.vstack([case.spec.training_rows, *case.to_arrays()]))
    return float(np.abs(outputs).max()), float(np.ptp(outputs))


def compute_tolerance(case: NativeCase, claims: NativeClaims) -> float:
    """Return the tolerance of one value. docs/native.md derives it."""
    spec, feature_count = case.spec, case.feature_count
    precision = "float32" if spec.kind == "xgboost" else case.get_precision(claims)
    # No leaf is larger than a target's distance from a prediction, or than the link's unit.
    max_leaf = 2 * max(compute_output_extent(case)[0], *map(abs, spec.y), 1.0)
    coalition_count = active_count = feature_count
    if case.has_known_values:
        active_count = len(case.enumerated_features)
        # Past 2**12 terms, the error of a sum is taken to grow with the root of their number.
        may_enumerate = claims.max_features <= MAX_ENUMERATED_FEATURES
        coalition_count = 2 ** (min(feature_count, 12) if may_enumerate else active_count)
    row_count = case.row_count or len(spec.y)
    rounding_count = spec.round_count + row_count + coalition_count + 4 * feature_count
    term_count = max(active_count, 2) if case.off_diagonal else 1
    return 2 * term_count * rounding_count * ROUNDOFF[precision] * max_leaf * spec.round_count


@functools.lru_cache(maxsize=1024)
def find_split_thresholds(case: NativeCase, precision: Precision) -> dict[int, Bracket]:
    """For each feature that has a split, return two adjacent floats whose outputs differ.

    They are found by bisection along that feature through x.
    """
    x, features = case.to_arrays()[0], np.arange(case.feature_count)
    probes = {
        feature: np.unique(column[~np.isnan(column)].astype(precision))
        for feature, column in enumerate(case.spec.training_rows.T)
        if feature not in case.spec.categorical
    }
    brackets: dict[int, Bracket] = {}
    while probes := {j: values for j, values in probes.items() if len(values) > 1}:
        batches = [np.where(features == j, values[:, None], x) for j, values in probes.items()]
        batch_ends = np.cumsum([len(batch) for batch in batches])
        batch_outputs = np.split(predict_output(case, np.vstack(batches)), batch_ends[:-1])
        for (feature, values), outputs in zip(list(probes.items()), batch_outputs, strict=True):
            index = int(np.abs(np.diff(outputs)).argmax())
            low, high = values[index : index + 2]
            probes[feature] = _split_interval(low, high)
            if outputs[index] == outputs[index + 1]:
                del probes[feature]
            elif len(probes[feature]) == 2:
                del probes[feature]
                brackets[feature] = _expand_tiny_bracket(low, high)
    return brackets


def _expand_tiny_bracket(low: float, high: float) -> Bracket:
    """Avoid numbers like 1e-35, which no data has and which some libraries treat as zero."""
    if abs(low) > _MIN_MAGNITUDE:
        return float(low), float(high)
    return (-_MIN_MAGNITUDE, 0.0) if low < 0 else (0.0, _MIN_MAGNITUDE)


def _split_interval(low: np.floating, high: np.floating) -> Array:
    """Return floats evenly spaced by rank, so that a threshold near zero takes no more steps."""
    int_dtype = np.dtype(f"int{8 * low.itemsize}")
    first, last = (int(np.sign(end)) * int(np.abs(end).view(int_dtype)) for end in (low, high))
    step_count = _PROBE_COUNT - 1
    ranks = np.unique([first + (last - first) * i // step_count for i in range(_PROBE_COUNT)])
    floats: Array = np.copysign(np.abs(ranks).astype(int_dtype).view(low.dtype), ranks)
    return floats.astype(low.dtype)
