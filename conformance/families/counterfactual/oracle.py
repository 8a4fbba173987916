"""The nearest permitted point that reaches the threshold, and its tolerances."""

import functools
import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from conformance.families.counterfactual.case import CounterfactualCase
from conformance.families.counterfactual.claims import CounterfactualClaims
from conformance.families.counterfactual.explainers import search_ascent_path
from conformance.models.formulas import Apply, Array, Sum, collect_features, iterate_nodes
from conformance.models.model import Model
from conformance.models.rounding import ROUNDOFF, compute_output_error


class DistanceBound(NamedTuple):
    min_distance: float
    tolerance: float


def compute_distance(case: CounterfactualCase, points: Array, tolerance: float = 0.0) -> Array:
    """Return the distance of `points` from `case.x`, in `case.norm`.

    The 0-norm counts only the features that move by more than `tolerance`.
    """
    moves, norm = np.abs(points - case.x), float(case.norm)
    if norm == 0:
        moves = np.where(moves > tolerance, moves, 0.0)
    distances: Array = np.linalg.norm(moves, norm, axis=-1)
    return distances


@functools.lru_cache(maxsize=4096)
def find_nearest_point(case: CounterfactualCase, margin: float = 0.0) -> Array | None:
    """Return the nearest permitted point that exceeds the threshold by `margin`, if any."""
    model, x, threshold = case.model, np.array(case.x), case.threshold + margin
    candidates: list[Array] = []
    for lower, upper in _generate_boxes(case):
        if is_piecewise_constant(model):
            points = list_cell_points(model, x, lower, upper)
            candidates.extend(points[model(points) >= threshold])
        else:
            slopes, norm = model.compute_gradient(x), float(case.norm)
            point = search_ascent_path(model, x, threshold, lower, upper, slopes=slopes, norm=norm)
            if point is not None:
                candidates.append(point)
    if not candidates:
        return None
    return candidates[int(compute_distance(case, np.array(candidates)).argmin())]


def _generate_boxes(case: CounterfactualCase) -> Iterator[tuple[Array, Array]]:
    """Yield the bounds for each assignment of values to the integer and categorical columns."""
    _, lower, upper = case.to_arrays()
    domains = {
        j: np.arange(np.ceil(lower[j]), np.floor(upper[j]) + 1) if kind == "integer" else kind
        for j, kind in enumerate(case.kinds)
        if kind != "real"
    }
    for values in itertools.product(*domains.values()):
        box_lower, box_upper = lower.copy(), upper.copy()
        box_lower[list(domains)] = box_upper[list(domains)] = values
        if (lower <= box_lower).all() and (box_upper <= upper).all():
            yield box_lower, box_upper


def is_piecewise_constant(model: Model) -> bool:
    nodes = iterate_nodes(model.body)
    return any(isinstance(node, Apply) and node.link == "step" for node in nodes)


def list_cell_points(model: Model, x: Array, lower: Array, upper: Array) -> Array:
    """Return the point nearest to `x` of each cell on which the tree `model` is constant.

    Cells are boxes, so the same point is nearest in every norm.
    """
    start = np.clip(x, lower, upper)
    coordinates = [{value} for value in start.tolist()]
    for node in iterate_nodes(model.body):
        if not isinstance(node, Apply):
            continue
        (j,) = collect_features(node)
        argument = Model(model.feature_count, Sum(((1.0, node.argument),)))
        split = float(start[j] - argument([start])[0] / argument.compute_gradient(start)[j])
        # A cell excludes its faces, so take a point a few ulps beyond the split.
        offset = 4 * np.spacing(max(abs(split), abs(lower[j]), abs(upper[j])))
        values = (split + sign * offset for sign in (-1, 1) if sign * (split - start[j]) >= 0)
        coordinates[j].update(value for value in values if lower[j] <= value <= upper[j])
    return np.array(list(itertools.product(*map(sorted, coordinates))))


def compute_expected_point(case: CounterfactualCase) -> Array:
    point = find_nearest_point(case)
    return case.sentinel if point is None else point


def compute_position_tolerance(case: CounterfactualCase, claims: CounterfactualClaims) -> float:
    """Bound the rounding error of an interpolation such as lower + t * (upper - lower)."""
    return 8 * ROUNDOFF[case.get_precision(claims)] * float(np.abs(case.to_arrays()).max())


def compute_output_margin(case: CounterfactualCase, claims: CounterfactualClaims) -> float:
    """Return the distance from the threshold within which rounding may decide validity."""
    box = np.array(case.to_arrays())
    return 8 * compute_output_error(case.model, box, case.get_precision(claims))


def compute_distance_bound(
    case: CounterfactualCase, claims: CounterfactualClaims
) -> DistanceBound | None:
    """Return the bound, or None unless a point exceeds the threshold by the output margin."""
    exact_point = find_nearest_point(case)
    margin_point = find_nearest_point(case, compute_output_margin(case, claims))
    if exact_point is None or margin_point is None:
        return None
    distances = compute_distance(case, np.array([exact_point, margin_point]))
    min_distance, margin_distance = distances.tolist()
    tolerance = max(margin_distance - min_distance, 0.0)
    if case.norm != 0:
        rounding = case.feature_count * compute_position_tolerance(case, claims)
        tolerance += claims.resolution + rounding
    return DistanceBound(min_distance, tolerance)


def is_feasible(case: CounterfactualCase, point: Array, tolerance: float) -> bool:
    """Return whether `point` reaches the threshold within `tolerance` of a permitted point."""
    violation = np.abs(point - case.project_points(point[None])[0]).max()
    return not (case.model([point])[0] < case.threshold or violation > tolerance)


def compute_point_error(
    case: CounterfactualCase, point: Array, claims: CounterfactualClaims
) -> float:
    """Return 0 if `point` satisfies `claims`, and otherwise the range of `x` and the bounds."""
    bound = compute_distance_bound(case, claims) if claims.minimal else None
    if np.array_equal(point, case.sentinel):
        is_correct = bound is None
    else:
        tolerance = compute_position_tolerance(case, claims)
        is_too_far = bound is not None and (
            compute_distance(case, point, tolerance) > bound.min_distance + bound.tolerance
        )
        is_correct = not is_too_far and is_feasible(case, point, tolerance)
    return 0.0 if is_correct else float(np.ptp(case.to_arrays()))


def compute_max_gain(case: CounterfactualCase) -> float:
    """Return the largest output within the bounds, minus the output at `case.x`."""
    x, lower, upper = case.to_arrays()
    if is_piecewise_constant(case.model):
        points = list_cell_points(case.model, x, lower, upper)
    else:
        points = np.where(case.model.compute_gradient(x) > 0, upper, lower)[None]
    return float(case.model(points).max() - case.model([x])[0])


def set_threshold_fraction(case: CounterfactualCase, fraction: float) -> CounterfactualCase:
    """Return `case` with a rounded threshold that requires about `fraction` of the largest gain."""
    max_gain = compute_max_gain(case)
    target = float(case.model([case.x])[0]) + fraction * max_gain
    tolerance = 0.25 * min(fraction, abs(1 - fraction)) * max_gain
    candidates = (round(target, digit_count) for digit_count in range(16))
    threshold = next((value for value in candidates if abs(value - target) <= tolerance), target)
    return case.replace_arrays(threshold=threshold)
