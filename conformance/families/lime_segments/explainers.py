"""Reference explainers for LIME on texts and images."""

import re
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from conformance.families.lime_tabular.explainers import fit_surrogate
from conformance.games.enumeration import BatchModel
from conformance.models.formulas import Array

_SAMPLES_PER_SEGMENT = 16


def text_lime(
    model: Callable[[list[str]], ArrayLike], text: str, *, seed: int | None = None
) -> tuple[float, dict[str, float], float]:
    """Return the intercept, a weight for each distinct word, and the local prediction."""
    tokens = re.split(r"(\w+)", text)
    words = list(dict.fromkeys(tokens[1::2]))

    def mask_text(mask: Array) -> str:
        removed = {word for word, is_on in zip(words, mask, strict=True) if not is_on}
        return "".join(token for token in tokens if token not in removed)

    return _fit_masks(lambda masks: model([mask_text(mask) for mask in masks]), words, seed)


def image_lime(
    model: BatchModel, image: ArrayLike, segments: ArrayLike, *, seed: int | None = None
) -> tuple[float, dict[int, float], float]:
    """Return the intercept, a weight for each segment, and the local prediction.

    A masked segment is black.
    """
    pixels, segment_map = np.asarray(image), np.asarray(segments)
    if pixels.ndim != 3 or pixels.shape[:2] != segment_map.shape:
        raise ValueError(
            "image and segments must have shapes (h, w, c) and (h, w), "
            f"not {pixels.shape} and {segment_map.shape}"
        )
    segment_ids = np.unique(segment_map)
    indices = np.searchsorted(segment_ids, segment_map)[..., None]
    return _fit_masks(lambda masks: model(masks[:, indices] * pixels), segment_ids.tolist(), seed)


def _fit_masks[K](
    predict: BatchModel, keys: Sequence[K], seed: int | None
) -> tuple[float, dict[K, float], float]:
    """Fit an unweighted surrogate to `predict` on random masks with one column for each key."""
    count = len(keys)
    sampled = np.random.default_rng(seed).integers(2, size=(_SAMPLES_PER_SEGMENT * count, count))
    # The full mask and each mask with one segment off give the design matrix full rank.
    masks = np.vstack([np.ones(count), 1 - np.eye(count), sampled])
    intercept, weights, prediction = fit_surrogate(
        masks, predict(masks), sample_weights=np.ones(len(masks)), x_codes=np.ones(count)
    )
    return intercept, dict(zip(keys, weights.tolist(), strict=True)), prediction
