"""The fault models and case predicates that diagnose a wrong local linear fit."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from conformance.core.faults import (
    CasePredicate,
    FaultModel,
    Prediction,
    generate_common_faults,
    generate_common_predicates,
)
from conformance.families.surrogate.case import SurrogateCase
from conformance.families.surrogate.oracle import compute_expected_values, compute_smoothed_gradient
from conformance.models.formulas import Array

_RELATIVE_SLOPE_TOLERANCE = 0.005


def generate_faults(case: SurrogateCase, actual: Array) -> Iterator[FaultModel]:
    """Yield the candidate faults. A fault of the slopes predicts nothing about the intercept."""
    actual_slopes = actual[: case.feature_count]
    for fault in generate_common_faults(_compute_expected_slopes, case, actual_slopes, "slope"):
        yield fault._replace(predict=_wrap_slope_prediction(fault.predict))
    yield FaultModel(
        "standardised",
        "The slopes are per width, not in the model's units.",
        _wrap_slope_prediction(lambda case, _: _compute_expected_slopes(case) * case.radius),
    )
    yield FaultModel(
        "times_input",
        "These are the slopes times x.",
        _wrap_slope_prediction(lambda case, _: _compute_expected_slopes(case) * case.x),
    )
    yield FaultModel(
        "centred_intercept",
        "The intercept is the fit's value at x. It should be its value at zero.",
        _wrap_intercept_prediction(lambda case: float(case.model([case.x])[0])),
    )
    yield FaultModel(
        "no_intercept", "The intercept is zero.", _wrap_intercept_prediction(lambda _: 0.0)
    )
    if not case.is_smoothed:
        return
    yield _create_kernel_fault(
        "tangent", "It returns the tangent at every width.", lambda radius: 1e-4 * radius
    )
    yield _create_kernel_fault("variance", "It takes the width for a variance.", np.sqrt)
    yield _create_kernel_fault(
        "weighted_twice",
        "Its Gaussian has half the variance, as when Gaussian samples are also weighted.",
        lambda radius: radius / np.sqrt(2),
    )
    yield _create_kernel_fault(
        "root_of_kernel",
        "Its Gaussian has twice the variance, as when the kernel's square root is the weight.",
        lambda radius: radius * np.sqrt(2),
    )


def _compute_expected_slopes(case: SurrogateCase) -> Array:
    return compute_expected_values(case)[: case.feature_count]


def _wrap_slope_prediction(predict_slopes: Prediction) -> Prediction:
    def predict(case: SurrogateCase, actual: Array) -> Array | None:
        actual_slopes, error_at_x = np.split(actual, [case.feature_count])
        if (predicted := predict_slopes(case, actual_slopes)) is None:
            return None
        expected = _compute_expected_slopes(case)
        max_error = np.abs(np.array([predicted, actual_slopes]) - expected).max()
        # Correct slopes are no evidence of this fault, even if the intercept is wrong.
        if max_error <= _RELATIVE_SLOPE_TOLERANCE * np.abs(expected).max():
            return None
        return np.concatenate([predicted, error_at_x])

    return predict


def _wrap_intercept_prediction(predict_intercept: Callable[[SurrogateCase], float]) -> Prediction:
    def predict(case: SurrogateCase, actual: Array) -> Array | None:
        if case.is_smoothed:
            return None
        fit_at_x = predict_intercept(case) + actual[: case.feature_count] @ case.x
        error_at_x = (fit_at_x - case.model([case.x])) / case.radius
        return np.concatenate([_compute_expected_slopes(case), error_at_x])

    return predict


def _create_kernel_fault(
    cause: str, summary: str, to_standard_deviation: Callable[[float], float]
) -> FaultModel:
    def predict(case: SurrogateCase, _: Array) -> Array | None:
        if not case.is_smoothed:
            return None
        standard_deviation = to_standard_deviation(case.radius)
        return compute_smoothed_gradient(case.model, np.array(case.x), standard_deviation)

    return FaultModel(cause, summary, predict)


def generate_predicates(failing_cases: Sequence[SurrogateCase]) -> Iterator[CasePredicate]:
    yield from generate_common_predicates(failing_cases)
    yield CasePredicate(
        "curved", "a model that is not linear", lambda case: case.model.family != "linear"
    )
    yield CasePredicate("far", "an x far from zero", lambda case: max(map(abs, case.x)) > 100)
