"""The reference explainer: occlusion of one value at a time."""

import numpy as np
from numpy.typing import ArrayLike

from conformance.games.enumeration import BatchModel
from conformance.models.formulas import Array

_MAX_BATCH_VALUES = 1 << 20


def occlusion_map(model: BatchModel, image: ArrayLike, baseline: ArrayLike) -> Array:
    """Return the drop in the output when each value of `image` alone is set to `baseline`."""
    image, baseline = np.asarray(image, dtype=np.float64), np.asarray(baseline, dtype=np.float64)
    if image.shape != baseline.shape:
        raise ValueError(f"image and baseline differ in shape: {image.shape}, {baseline.shape}")
    if not image.size:
        raise ValueError(f"image has shape {image.shape}; it must not be empty")
    indices, batch_size = np.arange(image.size), max(_MAX_BATCH_VALUES // image.size, 1)
    outputs = []
    for start in range(0, image.size, batch_size):
        masks = (indices[start : start + batch_size, None] == indices).reshape(-1, *image.shape)
        outputs.append(np.ravel(model(np.where(masks, baseline, image))))
    drops: Array = np.ravel(model(image[None].copy())) - np.concatenate(outputs)
    return drops.reshape(image.shape)
