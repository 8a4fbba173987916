"""The fault models and case predicates that diagnose a wrong relevance map."""

from collections.abc import Iterator, Sequence

import numpy as np

from conformance.core.faults import (
    CasePredicate,
    FaultModel,
    Prediction,
    generate_common_predicates,
)
from conformance.families.relevance.case import ImageCase
from conformance.families.relevance.oracle import compute_expected_drops
from conformance.models.formulas import Array

_RELATIVE_TOLERANCE = 1e-6  # a map may come from difference quotients


def generate_faults(case: ImageCase, actual: Array) -> Iterator[FaultModel]:
    yield _create_scale_free_fault(
        "sign", "The scores have the wrong sign.", lambda case, _: -compute_expected_drops(case)
    )
    yield _create_scale_free_fault(
        "absolute", "The signs are dropped.", lambda case, _: np.abs(compute_expected_drops(case))
    )
    yield _create_scale_free_fault(
        "clipped",
        "Negative scores are set to zero.",
        lambda case, _: compute_expected_drops(case).clip(0),
    )
    yield _create_scale_free_fault(
        "zero_baseline",
        "Pixels are set to zero instead of to the baseline.",
        _predict_zero_baseline,
    )
    yield _create_scale_free_fault(
        "gradient",
        "This is the gradient, not multiplied by the distance from the baseline.",
        _predict_gradient,
    )
    yield _create_scale_free_fault(
        "permuted", "The scores are right, but on the wrong pixels.", _predict_permutation
    )
    yield FaultModel(
        "ties",
        "All pixels get one score.",
        lambda _, actual: np.full_like(actual, actual[0]),
        relative_tolerance=0,
    )


def _predict_zero_baseline(case: ImageCase, _: Array) -> Array:
    return compute_expected_drops(case.replace_arrays(baseline=np.zeros(case.feature_count)))


def _predict_gradient(case: ImageCase, _: Array) -> Array | None:
    return case.model.compute_gradient(case.image) if case.model.family == "linear" else None


def _predict_permutation(case: ImageCase, actual: Array) -> Array:
    return np.sort(compute_expected_drops(case))[np.argsort(np.argsort(actual))]


def _create_scale_free_fault(cause: str, summary: str, predict_unscaled: Prediction) -> FaultModel:
    """Return a fault whose prediction is multiplied by the positive factor that fits best."""

    def predict(case: ImageCase, actual: Array) -> Array | None:
        if (unscaled := predict_unscaled(case, actual)) is None or not unscaled.any():
            return unscaled
        factor = float(actual @ unscaled / (unscaled @ unscaled))
        return factor * unscaled if factor > 0 else unscaled

    return FaultModel(cause, summary, predict, relative_tolerance=_RELATIVE_TOLERANCE)


def generate_predicates(failing_cases: Sequence[ImageCase]) -> Iterator[CasePredicate]:
    yield from generate_common_predicates(failing_cases)
    yield CasePredicate("channels", "several channels", lambda case: case.shape[2:] > (1,))
    yield CasePredicate(
        "oblong", "an image that is not square", lambda case: case.shape[0] != case.shape[1]
    )
    yield CasePredicate("baseline", "a baseline that is not zero", lambda case: any(case.baseline))
    yield CasePredicate(
        "varied_baseline", "an uneven baseline", lambda case: len(set(case.baseline)) > 1
    )
    yield CasePredicate(
        "curved", "a model that is not linear", lambda case: case.model.family != "linear"
    )
