"""Counterfactual searches with faults of the kinds found in public bug reports."""

import math

import numpy as np

import conformance
from conformance import nearest_counterfactual

SMOOTH_MODELS = ["linear", "single_index"]
declare_minimal = conformance.counterfactual(minimal=True, models=SMOOTH_MODELS)


def to_float_arrays(*arrays):
    return [np.array(array, float) for array in arrays]


def is_valid_point(model, point, threshold):
    return model(point[None])[0] >= threshold


def find_nearest_valid_point(model, x, threshold, points):
    """Return the point nearest to `x` among `points` that reach `threshold`, or None."""
    points = points[model(points) >= threshold] if len(points) else points
    ranked = points[np.argsort(np.linalg.norm(points - x, axis=1))]
    return next((point for point in ranked if is_valid_point(model, point, threshold)), None)


def sample_candidates(lower, upper, seed=0):
    """Sample points in the box, half of whose coordinates lie on its faces."""
    lower, upper = to_float_arrays(lower, upper)
    fractions = np.random.default_rng(seed).uniform(-0.5, 1.5, (400, len(lower)))
    return np.clip(lower + fractions * (upper - lower), lower, upper)


def sample_discrete_candidates(lower, upper, integers, categories):
    """Sample candidates with integer values in `integers` and valid codes in `categories`."""
    points, rng = sample_candidates(lower, upper), np.random.default_rng(1)
    for j in integers:
        points[:, j] = np.clip(points[:, j].round(), np.ceil(lower[j]), np.floor(upper[j]))
    for j, codes in (categories or {}).items():
        allowed_codes = [code for code in codes if lower[j] <= code <= upper[j]]
        points[:, j] = rng.choice(allowed_codes or list(codes), len(points))
    return points[((points >= lower) & (points <= upper)).all(axis=1)]


def compute_output_ranges(model, start, lower, upper):
    """Return the change in output as each feature alone goes from its lower to its upper bound."""
    identity = np.eye(len(start), dtype=bool)
    return model(np.where(identity, upper, start)) - model(np.where(identity, lower, start))


@conformance.counterfactual
def drawn_back_from_a_pool(model, x, threshold, lower, upper):
    """Bisects between a valid point and x ten times, and returns a list."""
    x, lower, upper = to_float_arrays(x, lower, upper)
    valid_point, invalid_point = (
        find_nearest_valid_point(model, x, threshold, sample_candidates(lower, upper)),
        np.clip(x, lower, upper),
    )
    if valid_point is None:
        return None
    for _ in range(10):
        midpoint = np.clip((valid_point + invalid_point) / 2, lower, upper)
        valid_point, invalid_point = (
            (midpoint, invalid_point)
            if is_valid_point(model, midpoint, threshold)
            else (valid_point, midpoint)
        )
    return valid_point.tolist()


@conformance.counterfactual(minimal=True, norm=math.inf, models=["linear"])
def growing_cube(model, x, threshold, lower, upper):
    """Bisects on the radius of a cube about x, and tries only its best corner."""
    x, lower, upper = to_float_arrays(x, lower, upper)
    signs = np.sign(compute_output_ranges(model, np.clip(x, lower, upper), lower, upper))

    def get_corner(radius):
        return np.clip(x + radius * signs, lower, upper)

    low, high = 0.0, 2 * np.maximum(abs(upper - x), abs(x - lower)).max()
    if not is_valid_point(model, get_corner(high), threshold):
        return None
    for _ in range(80):
        midpoint = (low + high) / 2
        low, high = (
            (low, midpoint)
            if is_valid_point(model, get_corner(midpoint), threshold)
            else (midpoint, high)
        )
    return get_corner(high)


@conformance.counterfactual
def rounded_after_the_check(model, x, threshold, lower, upper):
    """Rounds a valid point to four decimals, within the bounds. After interpretml/DiCE#473."""
    point = find_nearest_valid_point(model, x, threshold, sample_candidates(lower, upper))
    return None if point is None else np.clip(point.round(4), lower, upper)


@declare_minimal
def returned_in_dtype_of_x(model, x, threshold, lower, upper):
    """Writes the point into an array of x's dtype. After meta-pytorch/captum#1644."""
    point = nearest_counterfactual(model, x, threshold, lower, upper)
    return None if point is None else point.astype(x.dtype)


@conformance.counterfactual(sampled=True)
def untouched_features_unchecked(model, x, threshold, lower, upper, seed=None):
    """Applies the bounds only to the features it changes. After interpretml/DiCE#426."""
    rng = np.random.default_rng(seed)
    points = sample_candidates(lower, upper, rng)
    return find_nearest_valid_point(
        model, x, threshold, np.where(rng.random(points.shape) < 0.7, points, x)
    )


@conformance.counterfactual(sampled=True)
def zero_range_replaced_by_one(model, x, threshold, lower, upper, seed=None):
    """A guard against a range of zero lets frozen features move. After interpretml/DiCE#165."""
    return find_nearest_valid_point(
        model, x, threshold, sample_candidates(lower, upper + (upper == lower), seed)
    )


GENERATORS = {}


@conformance.counterfactual(sampled=True)
def generator_never_restarted(model, x, threshold, lower, upper, seed=None):
    """Seeds its generator on the first call only. After marcotcr/lime#231."""
    rng = GENERATORS.setdefault("search", np.random.default_rng(seed))
    return find_nearest_valid_point(model, x, threshold, sample_candidates(lower, upper, rng))


CACHE = {}


@declare_minimal
def cached_without_bounds(model, x, threshold, lower, upper):
    """Reuses the last result when only the bounds have changed. After aidotse/LeakPro#415."""
    key = x.tobytes(), threshold, model(np.array([x, x + 1.0])).tobytes()
    if CACHE.get("key") != key:
        CACHE.update(key=key, point=nearest_counterfactual(model, x, threshold, lower, upper))
    return None if CACHE["point"] is None else CACHE["point"].copy()


@declare_minimal
def wrong_norm(model, x, threshold, lower, upper):
    """Minimises L1 for L2. After JuliaTrustworthyAI/CounterfactualExplanations.jl#191."""
    return nearest_counterfactual(model, x, threshold, lower, upper, norm=1)


@declare_minimal
def bounds_applied_after_the_search(model, x, threshold, lower, upper):
    """Searches a wider box, clips, and returns None if that fails. After SeldonIO/alibi#327."""
    lower, upper = to_float_arrays(lower, upper)
    point = nearest_counterfactual(model, x, threshold, 2 * lower - upper, 2 * upper - lower)
    return (
        None
        if point is None
        else find_nearest_valid_point(model, x, threshold, point.clip(lower, upper)[None])
    )


@declare_minimal
def threshold_must_be_exceeded(model, x, threshold, lower, upper):
    """Compares with > and so misses a threshold that is just reached. After shap/shap#4272."""
    return nearest_counterfactual(model, x, np.nextafter(float(threshold), np.inf), lower, upper)


@declare_minimal
def narrow_ranges_frozen(model, x, threshold, lower, upper):
    """Treats a feature whose range is under 1e-7 as frozen. After shap/shap#357."""
    start, is_fixed = np.clip(x, lower, upper), upper - lower < 1e-7
    return nearest_counterfactual(model, x, threshold, *np.where(is_fixed, start, [lower, upper]))


@declare_minimal
def query_clipped_in_place(model, x, threshold, lower, upper):
    """Clips a float64 x in place, then measures distance from it. After mmschlk/shapiq#544."""
    start = np.asarray(x, float)
    start[:] = np.clip(start, lower, upper)
    if is_valid_point(model, start, threshold):
        return start
    return nearest_counterfactual(model, x, threshold, lower, upper)


@declare_minimal
def short_batch_of_features_lost(model, x, threshold, lower, upper):
    """Probes features in batches of 8 and loses a short last batch. After SeldonIO/alibi#441."""
    is_probed = np.arange(len(x)) < 8 * max(len(x) // 8, 1)
    return nearest_counterfactual(
        model, x, threshold, *np.where(is_probed, [lower, upper], x.clip(lower, upper))
    )


@conformance.counterfactual(minimal=True, norm=0, models=["linear"])
def features_chosen_by_raw_slope(model, x, threshold, lower, upper):
    """Selects features by slope, ignoring their ranges. After marcotcr/lime#121."""
    x, lower, upper = to_float_arrays(x, lower, upper)
    point = np.clip(x, lower, upper)
    slopes = compute_output_ranges(model, point, lower, upper) / np.where(
        upper > lower, upper - lower, 1
    )
    best_corner = np.where(slopes > 0, upper, np.where(slopes < 0, lower, point))
    point = np.where(point != x, best_corner, point)
    for j in np.argsort(-np.abs(slopes)):
        if is_valid_point(model, point, threshold):
            break
        point[j] = best_corner[j]
    return point if is_valid_point(model, point, threshold) else None


@conformance.counterfactual
def reverts_checked_one_at_a_time(model, x, threshold, lower, upper):
    """Reverts all changes that are individually redundant, with no final validity check.

    After interpretml/DiCE#294.
    """
    point, start = (
        find_nearest_valid_point(model, x, threshold, sample_candidates(lower, upper)),
        np.clip(x, lower, upper),
    )
    if point is None:
        return None
    is_redundant = model(np.where(np.eye(len(x), dtype=bool), start, point)) >= threshold
    return np.where(is_redundant, start, point)


@conformance.counterfactual(discrete=True)
def column_zero_is_falsy(model, x, threshold, lower, upper, integers=(), categories=None):
    """Tests the list of integer columns by truth, so [0] is none. After marcotcr/lime#139."""
    integers = integers if np.any(integers) else ()
    return find_nearest_valid_point(
        model, x, threshold, sample_discrete_candidates(lower, upper, integers, categories)
    )


@conformance.counterfactual(discrete=True)
def categories_left_encoded(model, x, threshold, lower, upper, integers=(), categories=None):
    """Returns a category's index instead of its code. After interpretml/DiCE#424."""
    point = find_nearest_valid_point(
        model, x, threshold, sample_discrete_candidates(lower, upper, integers, categories)
    )
    if point is not None:
        for j, codes in (categories or {}).items():
            point[j] = sorted(codes).index(point[j])
    return point


@conformance.counterfactual(discrete=True)
def integers_leave_the_range(model, x, threshold, lower, upper, integers=(), categories=None):
    """Rounds to integers after clipping, past a fractional bound. After SeldonIO/alibi#549."""
    points = sample_discrete_candidates(lower, upper, (), categories)
    points[:, list(integers)] = points[:, list(integers)].round()
    return find_nearest_valid_point(model, x, threshold, points)


@conformance.counterfactual(data=True)
def index_into_unfiltered_rows(model, x, threshold, lower, upper, data=None):
    """Applies an index into the valid rows to the unfiltered rows. After scipy/scipy#2602."""
    rows = np.clip(np.asarray(data, float), lower, upper)
    valid_rows = rows[model(rows) >= threshold]
    return rows[np.linalg.norm(valid_rows - x, axis=1).argmin()] if len(valid_rows) else None


CORRECT = [
    drawn_back_from_a_pool,
    growing_cube,
]
FAULTY = [
    threshold_must_be_exceeded,
    rounded_after_the_check,
    returned_in_dtype_of_x,
    untouched_features_unchecked,
    zero_range_replaced_by_one,
    generator_never_restarted,
    cached_without_bounds,
    wrong_norm,
    bounds_applied_after_the_search,
    narrow_ranges_frozen,
    query_clipped_in_place,
    short_batch_of_features_lost,
    features_chosen_by_raw_slope,
    reverts_checked_one_at_a_time,
    column_zero_is_falsy,
    categories_left_encoded,
    integers_leave_the_range,
    index_into_unfiltered_rows,
]
