"""Known faults of Shapley explainers. Each predicts the values that it would produce."""

import functools
import itertools
from collections.abc import Callable, Iterator

import numpy as np

from conformance.core.faults import FaultModel, Prediction, generate_common_faults
from conformance.core.trial import MAX_NARROW_FEATURES
from conformance.families.shapley.case import ShapleyCase
from conformance.families.shapley.oracle import (
    compute_case_coalition_values,
    compute_rounding_tolerance,
    true_values,
)
from conformance.games.coalitions import compute_marginal_gains
from conformance.games.enumeration import exact_shapley
from conformance.games.indices import compute_banzhaf_values
from conformance.models.formulas import Array

_FINITE_DIFFERENCE_STEP = 2.0**-20


def generate_faults(case: ShapleyCase, actual: Array) -> Iterator[FaultModel]:
    """Yield the candidate faults. Their parameters, if any, are fitted to `case` and `actual`."""
    yield from _PARAMETERLESS_FAULTS
    yield from generate_common_faults(true_values, case, actual)
    for row_count in range(max(case.row_count - 3, 1), case.row_count):
        yield _create_truncation_fault("first", row_count, slice(None, row_count))
        yield _create_truncation_fault("last", row_count, slice(-row_count, None))
    yield from map(_create_rounding_fault, range(13))


def _skip_wide_cases(predict: Prediction) -> Prediction:
    """Restrict `predict`, which enumerates coalitions or permutations, to narrow cases."""
    return lambda case, actual: (
        predict(case, actual) if case.feature_count <= MAX_NARROW_FEATURES else None
    )


def _create_truncation_fault(end: str, row_count: int, rows: slice) -> FaultModel:
    def predict_truncated(case: ShapleyCase, _: Array) -> Array | None:
        if case.weights:
            return None
        return true_values(case.replace_inputs(background=case.background[rows]))

    subject = "background row is" if row_count == 1 else f"{row_count} background rows are"
    return FaultModel("truncated_background", f"Only the {end} {subject} used.", predict_truncated)


def _create_rounding_fault(decimals: int) -> FaultModel:
    def predict_rounded(case: ShapleyCase, actual: Array) -> Array:
        expected = true_values(case)
        is_close = np.abs(actual - expected).max() <= 0.501 * 10.0**-decimals
        return np.round(actual if is_close else expected, decimals)

    summary = f"The values are rounded to {decimals} decimals."
    return FaultModel("decimal_rounding", summary, predict_rounded, relative_tolerance=0)


def _create_baseline_prediction(reduce_rows: Callable[[Array], Array]) -> Prediction:
    """Return the prediction for a background that is replaced by the one row of `reduce_rows`."""

    def predict_from_baseline(case: ShapleyCase, _: Array) -> Array | None:
        baseline_case = case.replace_inputs(background=reduce_rows(case.to_arrays()[1])[None])
        is_on_discontinuity = np.isinf(compute_rounding_tolerance(baseline_case, "float64"))
        return None if case.weights or is_on_discontinuity else true_values(baseline_case)

    return predict_from_baseline


def _predict_banzhaf(case: ShapleyCase, _: Array) -> Array:
    return compute_banzhaf_values(compute_case_coalition_values(case))


def _predict_rescaled_banzhaf(case: ShapleyCase, actual: Array) -> Array | None:
    values = _predict_banzhaf(case, actual)
    if abs(total := float(values.sum())) <= 1e-3 * np.abs(values).sum():
        return None
    return values * (float(true_values(case).sum()) / total)


def _predict_leave_one_out(case: ShapleyCase, _: Array) -> Array:
    table = compute_case_coalition_values(case)
    features = range(case.feature_count)
    return np.array([compute_marginal_gains(table, feature).flat[-1] for feature in features])


def _predict_single_ordering(case: ShapleyCase, actual: Array) -> Array:
    """Return the marginal contributions of the permutation that is closest to `actual`."""
    ranks = np.array(list(itertools.permutations(range(case.feature_count))))
    bits = 1 << np.arange(case.feature_count)[::-1]
    predecessors = (ranks[:, None, :] < ranks[:, :, None]) @ bits
    table = compute_case_coalition_values(case).ravel()
    gains: Array = table[predecessors + bits] - table[predecessors]
    closest: Array = gains[np.abs(gains - actual).max(axis=1).argmin()]
    return closest


def _predict_gradient_times_input(case: ShapleyCase, _: Array, *, centered: bool) -> Array | None:
    x, background = case.to_arrays()
    steps = _FINITE_DIFFERENCE_STEP * np.eye(case.feature_count)
    output = case.model(x[None])
    forward = (case.model(x + steps) - output) / _FINITE_DIFFERENCE_STEP
    backward = (output - case.model(x - steps)) / _FINITE_DIFFERENCE_STEP
    if not np.allclose(forward, backward, rtol=1e-3, atol=1e-3) or np.abs(x).max() > 100:
        return None  # the model is not differentiable at `x`, or rounding dominates the step
    inputs = x - case.compute_row_weights() @ background if centered else x
    return (forward + backward) / 2 * inputs


def _round_to_float32(values: Array) -> Array:
    return values.astype(np.float32).astype(np.float64)


def _predict_float32_result(case: ShapleyCase, actual: Array) -> Array:
    expected = true_values(case)
    is_close = np.abs(actual - expected).max() <= compute_rounding_tolerance(case, "float32")
    return _round_to_float32(actual if is_close else expected)


def _predict_float32_inputs(case: ShapleyCase, _: Array) -> Array:
    return true_values(case.replace_inputs(*map(_round_to_float32, case.to_arrays())))


def _predict_float32_outputs(case: ShapleyCase, _: Array) -> Array:
    x, background = case.to_arrays()
    return exact_shapley(
        lambda rows: _round_to_float32(case.model(rows)), x, background, weights=case.weights
    )


_FLOAT32_SUMMARY = 'It rounds to float32. If that is meant, claim precision="float32".'
_PARAMETERLESS_FAULTS = (
    FaultModel(
        "banzhaf",
        "These are Banzhaf values: every coalition has the same weight.",
        _skip_wide_cases(_predict_banzhaf),
    ),
    FaultModel(
        "rescaled_banzhaf",
        "These are Banzhaf values, rescaled to the right sum.",
        _skip_wide_cases(_predict_rescaled_banzhaf),
    ),
    FaultModel(
        "zero_baseline",
        "Absent features are set to zero instead of taken from the background.",
        _create_baseline_prediction(lambda rows: np.zeros(rows.shape[1])),
    ),
    FaultModel(
        "mean_baseline",
        "The background is replaced by its mean row.",
        _create_baseline_prediction(lambda rows: rows.mean(axis=0)),
    ),
    FaultModel(
        "median_baseline",
        "The background is replaced by its median row.",
        _create_baseline_prediction(lambda rows: np.median(rows, axis=0)),
    ),
    FaultModel(
        "gradient_times_input",
        "These are the gradient times the input.",
        functools.partial(_predict_gradient_times_input, centered=False),
        relative_tolerance=1e-3,
    ),
    FaultModel(
        "gradient_times_input",
        "These are the gradient times the input's distance from the background's mean.",
        functools.partial(_predict_gradient_times_input, centered=True),
        relative_tolerance=1e-3,
    ),
    FaultModel(
        "single_ordering",
        "The features are added in one order instead of averaged over all orders.",
        _skip_wide_cases(_predict_single_ordering),
    ),
    FaultModel(
        "leave_one_out",
        "Each value is the drop from removing that feature alone.",
        _skip_wide_cases(_predict_leave_one_out),
    ),
    *(
        FaultModel("float32", _FLOAT32_SUMMARY, predict, relative_tolerance=0)
        for predict in (
            _predict_float32_result,
            _predict_float32_inputs,
            _skip_wide_cases(_predict_float32_outputs),
        )
    ),
)
