"""The fault models and case predicates that diagnose a wrong counterfactual."""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import get_args

import numpy as np
from msgspec.structs import replace

from conformance.core.faults import CasePredicate, FaultModel, generate_common_predicates
from conformance.families.counterfactual.case import CounterfactualCase
from conformance.families.counterfactual.claims import Norm
from conformance.families.counterfactual.oracle import compute_distance, find_nearest_point
from conformance.models.formulas import Array

_RELATIVE_TOLERANCE = 1e-3  # of the distance from x, or of the gap to the threshold
_LARGE_DISTANCE = 1e4


def generate_faults(case: CounterfactualCase, actual: Array) -> Iterator[FaultModel]:
    yield _create_fault("ignores_bounds", "It ignores the bounds.", _is_unbounded_solution)
    yield _create_fault(
        "clipped",
        "It solves without the bounds, then clips the point into them.",
        _is_clipped_solution,
    )
    yield _create_fault(
        "short", "Its points stop just short of the threshold.", _is_just_below_threshold
    )
    for norm in get_args(Norm):
        if norm != case.norm:
            yield _create_fault(
                f"norm_{norm}",
                f"Its points are nearest in the {norm}-norm.",
                functools.partial(_is_nearest_in_norm, norm),
                min_features=2,
            )


def _create_fault(
    cause: str,
    summary: str,
    matches_point: Callable[[CounterfactualCase, Array], bool],
    min_features: int = 1,
) -> FaultModel:
    """Return a fault that predicts the actual point if it matches, and a distant point otherwise.

    A fault can produce many points, so it is defined by the predicate `matches_point`.
    """

    def predict(case: CounterfactualCase, actual: Array) -> Array | None:
        if np.array_equal(actual, case.sentinel) or case.feature_count < min_features:
            return None
        if matches_point(case, actual):
            return actual
        return actual + _LARGE_DISTANCE * float(np.abs(case.to_arrays()).max())

    return FaultModel(cause, summary, predict, relative_tolerance=0)


def _solve_without_bounds(case: CounterfactualCase) -> Array | None:
    lower, upper = np.subtract(case.x, _LARGE_DISTANCE), np.add(case.x, _LARGE_DISTANCE)
    return find_nearest_point(case.replace_arrays(lower=lower, upper=upper))


def _is_close(case: CounterfactualCase, actual: Array, predicted: Array) -> bool:
    max_move = np.abs(actual - case.x).max()
    return bool(np.abs(actual - predicted).max() <= _RELATIVE_TOLERANCE * max_move)


def _is_valid(case: CounterfactualCase, point: Array) -> bool:
    return bool(case.model([point])[0] >= case.threshold)


def _is_within_bounds(case: CounterfactualCase, point: Array) -> bool:
    return np.array_equal(point, np.clip(point, case.lower, case.upper))


def _is_unbounded_solution(case: CounterfactualCase, actual: Array) -> bool:
    solution = _solve_without_bounds(case)
    return solution is not None and _is_close(case, actual, solution) and _is_valid(case, actual)


def _is_clipped_solution(case: CounterfactualCase, actual: Array) -> bool:
    if (solution := _solve_without_bounds(case)) is None:
        return False
    return _is_close(case, actual, np.clip(solution, case.lower, case.upper))


def _is_just_below_threshold(case: CounterfactualCase, actual: Array) -> bool:
    """Test the model's output and, for a discontinuous model, a slightly longer move."""
    start = np.clip(case.x, case.lower, case.upper)
    extended = actual + 10 * _RELATIVE_TOLERANCE * (actual - start)
    gaps = case.threshold - case.model(np.array([case.x, actual, extended]))
    initial_gap, actual_gap, extended_gap = gaps
    is_near = actual_gap <= _RELATIVE_TOLERANCE * initial_gap or extended_gap <= 0
    return bool(actual_gap >= 0 and is_near)


def _is_nearest_in_norm(norm: Norm, case: CounterfactualCase, actual: Array) -> bool:
    case = replace(case, norm=norm)
    nearest_point = find_nearest_point(case)
    if nearest_point is None or not (_is_valid(case, actual) and _is_within_bounds(case, actual)):
        return False
    max_distance = (1 + _RELATIVE_TOLERANCE) * compute_distance(case, nearest_point)
    return bool(compute_distance(case, actual) <= max_distance)


def generate_predicates(failing_cases: Sequence[CounterfactualCase]) -> Iterator[CasePredicate]:
    yield from generate_common_predicates(failing_cases)
    yield CasePredicate(
        "outside", "an x outside its bounds", lambda case: not _is_within_bounds(case, case.x)
    )
    yield CasePredicate(
        "frozen", "a frozen feature", lambda case: bool(np.equal(case.lower, case.upper).any())
    )
    yield CasePredicate("discrete", "integer or categorical columns", lambda case: bool(case.kinds))
    yield CasePredicate(
        "tied_data", "many equal whole numbers in the data", lambda case: case.has_tied_data
    )
    yield CasePredicate("trees", "a tree model", lambda case: case.model.family == "tree_ensemble")
    yield CasePredicate(
        "curved", "a model that is not linear", lambda case: case.model.family != "linear"
    )
