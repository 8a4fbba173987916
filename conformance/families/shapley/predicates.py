"""Predicates that all the failing cases of a Shapley explainer may satisfy."""

from collections.abc import Iterator, Sequence

import numpy as np

from conformance.core.faults import CasePredicate, generate_common_predicates
from conformance.families.shapley.case import ShapleyCase
from conformance.families.shapley.oracle import compute_rounding_tolerance, true_values
from conformance.models.formulas import collect_features


def generate_predicates(failing_cases: Sequence[ShapleyCase]) -> Iterator[CasePredicate]:
    """Yield the candidate predicates. A threshold is the tightest that `failing_cases` satisfy."""
    yield from _PARAMETERLESS_PREDICATES
    yield from generate_common_predicates(failing_cases)
    if (limit := max(case.feature_count for case in failing_cases) + 1) <= 4:
        phrase = f"fewer than {limit} features (claim min_features={limit} if that is meant)"
        yield CasePredicate("few_features", phrase, lambda case: case.feature_count < limit)
    min_rows = min(case.row_count for case in failing_cases)
    phrase = f"{min_rows} or more background rows"
    yield CasePredicate("rows", phrase, lambda case: case.row_count >= min_rows)
    min_order = min(map(_compute_interaction_order, failing_cases))
    yield CasePredicate(
        "interactions",
        f"a term that joins {min_order} or more features",
        lambda case: _compute_interaction_order(case) >= min_order,
    )


def _compute_interaction_order(case: ShapleyCase) -> int:
    return max((len(collect_features(term)) for _, term in case.model.body.terms), default=0)


def _is_close_to_background(case: ShapleyCase) -> bool:
    x, background = case.to_arrays()
    distance = np.abs(x - background)
    return bool(((distance > 0) & (distance <= 1e-4 * np.maximum(np.abs(x), 1))).any())


def _has_tiny_value(case: ShapleyCase) -> bool:
    magnitudes = np.abs(true_values(case))
    tolerance = compute_rounding_tolerance(case, "float64")
    return bool(((magnitudes > tolerance) & (magnitudes < 0.002)).any())


def _has_large_constant(case: ShapleyCase) -> bool:
    return bool(abs(case.model.body.constant) > 100 * np.abs(true_values(case)).max() > 0)


def _is_integer_dtype(dtype: str) -> bool:
    return np.issubdtype(dtype, np.integer)


_PARAMETERLESS_PREDICATES = (
    CasePredicate(
        "integer_background",
        "an integer background",
        lambda case: _is_integer_dtype(case.background_dtype),
    ),
    CasePredicate("integer_point", "an integer x", lambda case: _is_integer_dtype(case.x_dtype)),
    CasePredicate("unsigned", "unsigned integers", lambda case: case.x_dtype == "uint8"),
    CasePredicate(
        "float32_background",
        "a float32 background",
        lambda case: case.background_dtype == "float32",
    ),
    CasePredicate(
        "narrower_background",
        "an integer or float32 background and a float64 x",
        lambda case: case.x_dtype == "float64" != case.background_dtype,
    ),
    CasePredicate(
        "square",
        "as many background rows as features",
        lambda case: case.row_count == case.feature_count,
    ),
    CasePredicate("weights", "a weighted background", lambda case: case.weights is not None),
    CasePredicate(
        "repeated_rows",
        "repeated background rows",
        lambda case: len(set(case.background)) < case.row_count,
    ),
    CasePredicate(
        "nearly_background",
        "a feature very close to its background value, through a large offset or a tiny scale",
        _is_close_to_background,
    ),
    CasePredicate("tiny_values", "a true value that is tiny but not zero", _has_tiny_value),
    CasePredicate(
        "huge_values",
        "true values above 10,000",
        lambda case: max(map(abs, true_values(case))) > 1e4,
    ),
    CasePredicate("large_constant", "a large constant in the output", _has_large_constant),
    CasePredicate("zero_in_point", "a zero in x", lambda case: 0 in case.x),
    CasePredicate("negative_point", "a negative number in x", lambda case: min(case.x) < 0),
)
