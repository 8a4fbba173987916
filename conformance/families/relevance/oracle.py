"""The expected drops of an image, the ranking of a relevance map, and perturbation curves."""

import functools
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from conformance.core.claims import Claims
from conformance.families.relevance.case import ImageCase
from conformance.families.relevance.explainers import occlusion_map
from conformance.models.formulas import Array
from conformance.models.rounding import (
    SQRT_ROUNDOFF_TOLERANCE,
    compute_output_bounds,
    compute_output_error,
)

type Indices = NDArray[np.intp]


@functools.lru_cache(maxsize=4096)
def compute_expected_drops(case: ImageCase) -> Array:
    return occlusion_map(case.model, case.image, case.baseline)


@functools.lru_cache(maxsize=4096)
def compute_drop_tolerance(case: ImageCase, claims: Claims) -> float:
    """Return the difference below which two drops are tied. Each subtracts two rounded outputs."""
    box = np.array([case.image, case.baseline])
    max_variation = compute_output_bounds(case.model, box, 0.0)[0] - abs(case.model.body.constant)
    output_error = compute_output_error(case.model, box, case.get_precision(claims))
    return 4 * output_error + SQRT_ROUNDOFF_TOLERANCE * max_variation


class Ranking(NamedTuple):
    """The score and the expected drop of each pixel. `build_ranking` defines what a pixel is."""

    case: ImageCase
    pixel_indices: Indices  # of the pixel that each feature belongs to
    scores: Array  # (runs, pixels)
    drops: Array

    @property
    def order(self) -> Indices:
        """The pixels by descending score. A tie promises nothing, so the smaller drop is first."""
        return np.lexsort((self.drops, -self.scores[0]))

    @property
    def best_order(self) -> Indices:
        return np.argsort(-self.drops, kind="stable")

    def format_pixel(self, pixel: int) -> str:
        """Return the names of the features of `pixel`, or "zero" for the appended pixel."""
        features = np.flatnonzero(self.pixel_indices == pixel)
        return "+".join(f"x{feature}" for feature in features) or "zero"

    def select_pixels(self, features: ArrayLike) -> Indices:
        """Return the pixels that consist only of `features`."""
        is_selected = np.isin(np.arange(self.case.feature_count), features)
        return np.setdiff1d(self.pixel_indices, self.pixel_indices[~is_selected])

    def append_zero_pixel(self) -> Ranking:
        """Append a pixel with score 0 and drop 0, so that the order also tests the signs."""
        scores = np.pad(self.scores, [(0, 0), (0, 1)])
        return self._replace(scores=scores, drops=np.append(self.drops, 0.0))

    def compute_curve(self, order: Indices) -> Array:
        """Return the outputs with the first 0, 1, 2, ... pixels of `order` set to the baseline."""
        masks = np.argsort(order)[self.pixel_indices] < np.arange(len(order) + 1)[:, None]
        return self.case.model(np.where(masks, self.case.baseline, self.case.image))


def build_ranking(case: ImageCase, maps: Array) -> Ranking:
    """Rank whole pixels if `maps` are equal in all channels, and single features otherwise."""
    channel_count = case.shape[2] if len(case.shape) == 3 else 1
    channels = maps.reshape(len(maps), -1, channel_count)
    pixel_size = channel_count if (channels == channels[..., :1]).all() else 1
    pixel_indices = np.arange(case.feature_count) // pixel_size
    if pixel_size == 1:
        drops = compute_expected_drops(case)
    else:
        masks = pixel_indices == np.unique(pixel_indices)[:, None]
        drops = case.model([case.image]) - case.model(np.where(masks, case.baseline, case.image))
    return Ranking(
        case=case, pixel_indices=pixel_indices, scores=maps[:, ::pixel_size], drops=drops
    )


def find_first_crossing(curve: Array, threshold: float) -> int | None:
    """Return the first step at which `curve` is at most `threshold`, or None if there is none."""
    steps = np.flatnonzero(curve <= threshold)
    return int(steps[0]) if len(steps) else None


def compute_ranking_error(case: ImageCase, scores: Array, claims: Claims) -> float:
    """Return the largest difference between the drops sorted by `scores` and the sorted drops."""
    ranking = build_ranking(case, scores[None]).append_zero_pixel()
    return float(np.abs(ranking.drops[ranking.order] - np.sort(ranking.drops)[::-1]).max())
