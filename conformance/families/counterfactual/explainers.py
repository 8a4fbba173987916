"""The reference explainer: the nearest point at which a monotone model reaches a threshold."""

import numpy as np
from numpy.typing import ArrayLike

from conformance.games.enumeration import BatchModel
from conformance.models.formulas import Array

# The finite-difference step, as a fraction of `upper - lower`. It is near the cube root of the
# unit roundoff.
_RELATIVE_STEP = 1e-5
_POINTS_PER_ROUND = 64
_ROUND_COUNT = 9


def nearest_counterfactual(
    model: BatchModel,
    x: ArrayLike,
    threshold: float,
    lower: ArrayLike,
    upper: ArrayLike,
    norm: float = 2,
) -> Array | None:
    """Return the nearest point within the bounds where `model` reaches `threshold`, or None.

    `norm` is 0, 1, 2 or infinity. The model must be linear, or a smooth and strictly monotone
    function of a linear score. For any other model a returned point is still valid, but a nearer
    one may exist, and a valid point may exist although None is returned.
    """
    x = np.asarray(x, dtype=np.float64)
    lower, upper = np.asarray(lower, dtype=np.float64), np.asarray(upper, dtype=np.float64)
    if x.ndim != 1 or not x.shape == lower.shape == upper.shape:
        raise ValueError(
            f"x, lower and upper have shapes {x.shape}, {lower.shape} and {upper.shape}; "
            "they must have one shape, (d,)"
        )
    for name, array in {"x": x, "lower": lower, "upper": upper}.items():
        if not np.isfinite(array).all():
            raise ValueError(f"{name}={array} must be finite")
    if (lower > upper).any():
        raise ValueError(f"lower={lower} must be at most upper={upper}")
    if norm not in (0, 1, 2, np.inf):
        raise ValueError(f"norm={norm!r} must be 0, 1, 2 or infinity")
    steps = np.diag(_RELATIVE_STEP * np.where(upper > lower, upper - lower, 1.0))
    forward, backward = x + steps, x - steps
    slopes = (np.ravel(model(forward)) - np.ravel(model(backward))) / np.diag(forward - backward)
    return search_ascent_path(model, x, threshold, lower, upper, slopes=slopes, norm=norm)


def search_ascent_path(
    model: BatchModel,
    x: Array,
    threshold: float,
    lower: Array,
    upper: Array,
    *,
    slopes: Array,
    norm: float,
) -> Array | None:
    """Return the first valid point on the path that gains the most per distance in `norm`."""
    start = np.clip(x, lower, upper)
    maximizer = np.select([slopes > 0, slopes < 0], [upper, lower], start)
    max_moves = np.abs(maximizer - start)

    def find_first_valid(points: Array) -> int | None:
        is_valid = np.ravel(model(points)) >= threshold
        return int(is_valid.argmax()) if is_valid.any() else None

    if (index := find_first_valid(np.array([start, maximizer]))) != 1:
        return start if index == 0 else None
    if norm == 0:
        # A feature outside its bounds must change in any case, so it has the first rank.
        gains = np.where(start != x, np.inf, np.abs(slopes) * max_moves)
        ranks = np.argsort(np.argsort(-gains))
        points = np.where(ranks <= np.arange(len(x))[:, None], maximizer, start)
        return np.array(points[find_first_valid(points)])
    # Each feature starts to move once the path length exceeds its entry of `delays`.
    if norm == 1:
        order = np.argsort(-np.abs(slopes))
        delays = (np.cumsum(max_moves[order]) - max_moves[order])[np.argsort(order)]
        origin, direction, max_length = start, np.sign(slopes), max_moves.sum()
    else:
        direction = slopes if norm == 2 else np.sign(slopes)
        max_length = np.max(np.abs(maximizer - x)[slopes != 0] / np.abs(direction[slopes != 0]))
        origin, delays = x, np.zeros(len(x))
    min_length, nearest_point = 0.0, maximizer
    for _ in range(_ROUND_COUNT):
        lengths = np.linspace(min_length, max_length, _POINTS_PER_ROUND + 1)
        points = np.clip(origin + direction * (lengths[1:, None] - delays).clip(0), lower, upper)
        if (index := find_first_valid(points)) is None:
            break
        min_length, max_length, nearest_point = lengths[index], lengths[index + 1], points[index]
    return nearest_point
