"""What a diagnosis can name: a fault model, or a predicate that all failing cases satisfy."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from conformance.core.case import Case
from conformance.models.formulas import Array

# Maps a case and the actual values to the closest values that the fault could produce, or to None
# if the fault does not determine them.
Prediction = Callable[[Any, Array], Array | None]


class FaultModel(NamedTuple):
    cause: str  # a stable id, which users store in known-failure entries
    summary: str
    predict: Prediction
    relative_tolerance: float = 1e-10  # the error of the prediction itself


class CasePredicate(NamedTuple):
    cause: str
    phrase: str  # completes "Seen only with ..."
    holds: Callable[[Any], bool]


def describe_factor(factor: float, noun: str = "value") -> tuple[str, str]:
    """Return the cause id and the summary of results that are `factor` times the expected ones."""
    text = f"{factor:.4g}" if abs(factor - 1) > 1e-2 else f"1 {factor - 1:+.2g}".replace("+", "+ ")
    return {
        "-1": ("sign", f"The {noun}s have the wrong sign."),
        "0": ("zeros", f"Every {noun} is zero."),
    }.get(text, ("factor", f"The {noun}s are the right ones times {text}."))


def generate_common_faults(
    oracle: Callable[[Any], Array], case: Case, actual: Array, noun: str = "value"
) -> Iterator[FaultModel]:
    """Yield a permutation, dropped signs, and the constant factor that best fits `actual`."""

    def predict_permutation(case: Case, actual: Array) -> Array:
        return np.sort(oracle(case))[np.argsort(np.argsort(actual))]

    summary = f"The {noun}s are right, but in the wrong order."
    yield FaultModel("permuted", summary, predict_permutation)
    yield FaultModel("absolute", "The signs are dropped.", lambda case, _: np.abs(oracle(case)))
    if (expected := oracle(case)).any():
        factor = float(actual @ expected / (expected @ expected))
        yield FaultModel(*describe_factor(factor, noun), lambda case, _: factor * oracle(case))


def generate_common_predicates(failing_cases: Sequence[Case]) -> Iterator[CasePredicate]:
    """Yield predicates on the feature count, the dtype and the memory layout."""
    # Nearly every fault needs two features, so a lower threshold says nothing.
    if (count := min(case.feature_count for case in failing_cases)) > 2:
        phrase = f"{count} or more features"
        yield CasePredicate("features", phrase, lambda case: case.feature_count >= count)
    yield CasePredicate("integers", "integer input", lambda c: "int" in getattr(c, "dtype", ""))
    yield CasePredicate("float32", "float32 input", lambda c: getattr(c, "dtype", "") == "float32")
    yield CasePredicate(
        "column_major", "column-major input", lambda case: getattr(case, "layout", "") == "F"
    )
