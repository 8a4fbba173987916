"""The fault models and case predicates that diagnose a wrong EERM fit."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from conformance.core.faults import (
    CasePredicate,
    FaultModel,
    generate_common_faults,
    generate_common_predicates,
)
from conformance.families.eerm.case import EermCase
from conformance.families.eerm.oracle import compute_expected_fit, eerm_fit
from conformance.models.formulas import Array

# The cause id, the summary, and the alpha that the faulty explainer uses for a case.
_ALPHA_FAULTS: tuple[tuple[str, str, Callable[[EermCase], float]], ...] = (
    ("no_penalty", "It ignores alpha: this is the plain fit.", lambda _: 0),
    ("alpha_squared", "Alpha is squared.", lambda case: case.alpha**2),
    ("alpha_rooted", "It uses the square root of alpha.", lambda case: case.alpha**0.5),
    ("alpha_halved", "Alpha is halved.", lambda case: case.alpha / 2),
    ("alpha_doubled", "Alpha is doubled.", lambda case: case.alpha * 2),
    (
        "summed_penalty",
        "The penalty is a sum, not a mean.",
        lambda case: case.alpha * case.row_count,
    ),
    ("summed_loss", "The loss is a sum, not a mean.", lambda case: case.alpha / case.row_count),
)


def generate_faults(case: EermCase, actual: Array) -> Iterator[FaultModel]:
    yield from generate_common_faults(compute_expected_fit, case, actual, "prediction")
    for cause, summary, compute_alpha in _ALPHA_FAULTS:
        yield _create_alpha_fault(cause, summary, compute_alpha)
    yield FaultModel("intercept", "Its linear model has an intercept.", _fit_with_intercept)
    yield FaultModel(
        "no_constant",
        "The penalty regresses on the user without a constant.",
        _fit_without_penalty_constant,
    )


def _create_alpha_fault(
    cause: str, summary: str, compute_alpha: Callable[[EermCase], float]
) -> FaultModel:
    def predict(case: EermCase, _: Array) -> Array:
        return compute_expected_fit(case.replace_arrays(alpha=compute_alpha(case)))

    return FaultModel(cause, summary, predict)


def _fit_with_intercept(case: EermCase, _: Array) -> Array:
    features, y, user = case.to_arrays()
    return eerm_fit(np.c_[features, np.ones(case.row_count)], y, user, case.alpha)


def _fit_without_penalty_constant(case: EermCase, _: Array) -> Array:
    """Append the negated rows, so that every fit has mean zero and the constant has no effect."""
    features, y, user = (np.concatenate([array, -array]) for array in case.to_arrays())
    return eerm_fit(features, y, user, case.alpha)[: case.row_count]


def generate_predicates(failing_cases: Sequence[EermCase]) -> Iterator[CasePredicate]:
    yield from generate_common_predicates(failing_cases)
    min_rows = min(case.row_count for case in failing_cases)
    min_alpha = min(case.alpha for case in failing_cases)
    yield CasePredicate("rows", f"{min_rows} or more rows", lambda case: case.row_count >= min_rows)
    yield CasePredicate(
        "alpha", f"an alpha of {min_alpha:g} or more", lambda case: case.alpha >= min_alpha
    )
    yield CasePredicate(
        "repeated_rows", "repeated rows", lambda case: len(set(case.features)) < case.row_count
    )
