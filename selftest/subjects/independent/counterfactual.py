"""Counterfactual searches, correct and faulty, written from the public contract alone."""

import numpy as np

import conformance

MONOTONE_MODELS = ["linear", "single_index"]


def to_float_arrays(*arrays):
    return [np.array(array, float) for array in arrays]


def is_valid_point(model, point, threshold):
    return model(point[None])[0] >= threshold


def bisect_segment(model, threshold, invalid_point, valid_point, iterations=52):
    """Bisect the segment and return (invalid_point, valid_point) around the threshold."""
    for _ in range(iterations):
        midpoint = (invalid_point + valid_point) / 2
        if is_valid_point(model, midpoint, threshold):
            valid_point = midpoint
        else:
            invalid_point = midpoint
    return invalid_point, valid_point


def find_first_valid_point(model, threshold, path, iterations=52):
    """Return the first point on the polyline `path` that reaches `threshold`, or None."""
    for i, point in enumerate(path):
        if is_valid_point(model, point, threshold):
            return (
                bisect_segment(model, threshold, path[i - 1], point, iterations)[1] if i else point
            )
    return None


def evaluate_substitutions(model, point, values):
    """Return the outputs with one feature of `point` at a time replaced from `values`."""
    return model(np.where(np.eye(point.size, dtype=bool), values, point))


def find_endpoints(model, x, lower, upper):
    """Return the feasible point nearest to `x`, and the corner that maximises a monotone model."""
    x, lower, upper = to_float_arrays(x, lower, upper)
    start = corner = np.clip(x, lower, upper)
    # A link that is flat at the start can hide a direction, so probe again from the corner.
    for _ in range(2):
        upper_outputs, lower_outputs = (
            evaluate_substitutions(model, corner, upper),
            evaluate_substitutions(model, corner, lower),
        )
        corner = np.where(
            upper_outputs > lower_outputs,
            upper,
            np.where(upper_outputs < lower_outputs, lower, corner),
        )
    return start, corner


def estimate_weight_magnitudes(model, threshold, start, corner):
    """Estimate each weight's magnitude, up to a common factor, from the level set."""
    span = corner - start
    if not is_valid_point(model, corner, threshold) or is_valid_point(model, start, threshold):
        return np.ones(span.size)  # The result does not depend on the weights.
    # A full step in feature j is cancelled by a step back of fractions[j] along the diagonal.
    probes = bisect_segment(model, threshold, start, corner)[1] + np.diag(span)
    fractions = np.zeros(span.size)
    for step in 0.5 ** np.arange(1, 46):
        fractions += step * (model(probes - np.outer(fractions + step, span)) >= threshold)
    return np.maximum(fractions, 1e-15) / np.where(span == 0, 1.0, np.abs(span))


def build_sequential_path(start, corner, order):
    """Return the path that moves one feature at a time from `start` to `corner`."""
    ranks = np.argsort(order)
    return [np.where(ranks < k, corner, start) for k in range(start.size + 1)]


def build_simultaneous_path(x, start, corner, speeds):
    """Return the path on which all features move from `x` at `speeds`, clipped to the bounds."""
    x = np.asarray(x, float)
    times = np.unique(np.abs([start - x, corner - x]) / speeds)
    unclipped_points = x + np.outer(times, speeds * np.sign(corner - start))
    return [
        start,
        *np.clip(unclipped_points, np.minimum(start, corner), np.maximum(start, corner)),
        corner,
    ]


def minimize_l2_distance(model, x, threshold, lower, upper, iterations=52):
    start, corner = find_endpoints(model, x, lower, upper)
    speeds = estimate_weight_magnitudes(model, threshold, start, corner)
    return find_first_valid_point(
        model, threshold, build_simultaneous_path(x, start, corner, speeds), iterations
    )


def minimize_l0_distance(model, x, threshold, start, corner, gains):
    # A feature that starts out of bounds must change in any case, so it adds no cost.
    order = np.lexsort((-gains, start == np.asarray(x, float)))
    return find_first_valid_point(
        model, threshold, build_sequential_path(start, corner, order), iterations=0
    )


@conformance.counterfactual(minimal=True, norm=0, models=MONOTONE_MODELS)
def fewest_changes(model, x, threshold, lower, upper):
    """Moves features to their bounds in descending order of their maximum gain."""
    start, corner = find_endpoints(model, x, lower, upper)
    gains = estimate_weight_magnitudes(model, threshold, start, corner) * np.abs(corner - start)
    return minimize_l0_distance(model, x, threshold, start, corner, gains)


@conformance.counterfactual(minimal=True, norm=1, models=MONOTONE_MODELS)
def steepest_first(model, x, threshold, lower, upper):
    """Solves the fractional knapsack: moves features to their bounds by descending slope."""
    start, corner = find_endpoints(model, x, lower, upper)
    order = np.argsort(-estimate_weight_magnitudes(model, threshold, start, corner))
    return find_first_valid_point(model, threshold, build_sequential_path(start, corner, order))


@conformance.counterfactual(minimal=True, norm=2, models=MONOTONE_MODELS)
def projection(model, x, threshold, lower, upper):
    """Follows the normal of the boundary, projected onto any active bound."""
    return minimize_l2_distance(model, x, threshold, lower, upper)


@conformance.counterfactual(minimal=True, norm=np.inf, models=MONOTONE_MODELS, max_features=8)
def growing_cube(model, x, threshold, lower, upper):
    """Moves all features at the same speed in the direction that increases the output."""
    start, corner = find_endpoints(model, x, lower, upper)
    return find_first_valid_point(
        model, threshold, build_simultaneous_path(x, start, corner, np.ones(len(x)))
    )


@conformance.counterfactual(sampled=True)
def random_search(model, x, threshold, lower, upper, seed=None):
    """Samples points in and on the box, then bisects between the best one and x."""
    lower, upper = to_float_arrays(lower, upper)
    start, corner = find_endpoints(model, x, lower, upper)
    fractions = np.random.default_rng(seed).uniform(-0.5, 1.5, (1000, len(x)))
    candidates = np.vstack([corner, np.clip(lower + fractions * (upper - lower), lower, upper)])
    return find_first_valid_point(
        model, threshold, [start, candidates[model(candidates).argmax()]], iterations=10
    )


@conformance.counterfactual
def wrong_end(model, x, threshold, lower, upper):
    """Returns the end of the bracket that is just below the threshold."""
    start, corner = find_endpoints(model, x, lower, upper)
    if not is_valid_point(model, corner, threshold):
        return None
    return bisect_segment(model, threshold, start, corner, iterations=12)[0]


@conformance.counterfactual
def assumes_x_in_bounds(model, x, threshold, lower, upper):
    """Searches from x itself, so the result may lie outside the bounds when x does."""
    _, corner = find_endpoints(model, x, lower, upper)
    return find_first_valid_point(model, threshold, [np.array(x, float), corner])


@conformance.counterfactual
def cast_back(model, x, threshold, lower, upper):
    """Casts the result to the dtype of x, which truncates it for integers."""
    point = find_first_valid_point(
        model, threshold, find_endpoints(model, x, lower, upper), iterations=10
    )
    return None if point is None else point.astype(np.asarray(x).dtype)


@conformance.counterfactual
def best_effort(model, x, threshold, lower, upper):
    """Returns the best point it evaluated when none reaches the threshold."""
    start, corner = find_endpoints(model, x, lower, upper)
    point = find_first_valid_point(model, threshold, [start, corner])
    return corner if point is None else point


@conformance.counterfactual
def thawed_features(model, x, threshold, lower, upper):
    """Widens empty ranges to avoid dividing by zero, so frozen features move."""
    lower, upper = to_float_arrays(lower, upper)
    padding = 1e-3 * (lower == upper)
    return find_first_valid_point(
        model, threshold, find_endpoints(model, x, lower - padding, upper + padding)
    )


@conformance.counterfactual(minimal=True, norm=1, models=MONOTONE_MODELS)
def norm_ignored(model, x, threshold, lower, upper):
    """Minimises the Euclidean distance although it claims norm 1."""
    return minimize_l2_distance(model, x, threshold, lower, upper)


@conformance.counterfactual(minimal=True, norm=2, models=MONOTONE_MODELS)
def early_stop(model, x, threshold, lower, upper):
    """Stops bisecting after seven iterations and overshoots by about a percent."""
    return minimize_l2_distance(model, x, threshold, lower, upper, iterations=7)


@conformance.counterfactual(minimal=True, norm=0, models=MONOTONE_MODELS)
def sparse_by_slope(model, x, threshold, lower, upper):
    """Selects features by slope, ignoring the range of each feature."""
    start, corner = find_endpoints(model, x, lower, upper)
    return minimize_l0_distance(
        model,
        x,
        threshold,
        start,
        corner,
        estimate_weight_magnitudes(model, threshold, start, corner),
    )


@conformance.counterfactual(minimal=True, norm=2, models=MONOTONE_MODELS)
def measured_from_clipped(model, x, threshold, lower, upper):
    """Clips x first and measures from there, which matters only if x is out of bounds."""
    return minimize_l2_distance(
        model, np.clip(*to_float_arrays(x, lower, upper)), threshold, lower, upper
    )


@conformance.counterfactual(minimal=True, norm=np.inf, models=MONOTONE_MODELS)
def capped_radius(model, x, threshold, lower, upper):
    """Returns None beyond a hard-coded radius of 10, although a valid point exists there."""
    start, corner = find_endpoints(model, x, lower, upper)
    corner = np.clip(corner, start - 10, start + 10)
    return find_first_valid_point(
        model, threshold, build_simultaneous_path(x, start, corner, np.ones(len(x)))
    )


CORRECT = [fewest_changes, steepest_first, projection, growing_cube, random_search]
FAULTY = [
    wrong_end,
    assumes_x_in_bounds,
    cast_back,
    best_effort,
    thawed_features,
    norm_ignored,
    early_stop,
    sparse_by_slope,
    measured_from_clipped,
    capped_radius,
]
