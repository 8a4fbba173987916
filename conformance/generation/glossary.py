"""The data that several families take from the glossary entry.

The entry is the one on explainable AI in the Dictionary of Applied Machine Learning. Each family
builds its own worked example from this data in its `glossary.py`.
"""

import functools
from typing import NamedTuple

import numpy as np

from conformance.models.formulas import Apply, Array, Feature, make_sum
from conformance.models.model import Model

# The entry's logistic curve, 1.2 + 2.2 / (1 + exp(-1.8 (x - 3.5))), written with tanh.
CURVE = Model(
    1, make_sum([(1.1, Apply("tanh", make_sum([(0.9, Feature(0))], -3.15)))], 2.3), "single_index"
)
CURVE_X = 2.2  # the point at which the entry explains the curve
GRID: Array = np.linspace(0.3, 7.0, 400)

IMAGE_SHAPE = (6, 6)
PIXEL_COUNT = 36
# Pixel indices, in row-major order.
TOP_BAR = [0, 1, 2, 3, 4]
STROKE = [10, 15, 21, 26, 32]
_LEFT_LEG = [6, 12, 18, 24, 30]

_TRAINING_ROW_COUNT = 120
_NOISY_IMAGE_COUNT = 200


class GlossaryData(NamedTuple):
    """The entry's data sets. They come from one random generator, so they are drawn together."""

    training_images: Array
    training_labels: Array  # 1 for a seven, and -1 for another image
    seven: Array  # the image without noise
    noisy_sevens: Array
    regression_features: Array
    regression_targets: Array


@functools.cache
def generate_glossary_data() -> GlossaryData:
    rng = np.random.default_rng(0)

    def add_noise(images: Array) -> Array:
        return images + 0.05 * rng.standard_normal(images.shape)

    seven, *other_images = (
        np.isin(np.arange(PIXEL_COUNT), TOP_BAR + pixels).astype(np.float64)
        for pixels in (STROKE, _LEFT_LEG, [])
    )
    training_images = np.empty((_TRAINING_ROW_COUNT, PIXEL_COUNT))
    for pair in training_images.reshape(-1, 2, PIXEL_COUNT):
        pair[0] = add_noise(seven)
        pair[1] = add_noise(other_images[rng.integers(2)])
    noisy_sevens = add_noise(np.tile(seven, (_NOISY_IMAGE_COUNT, 1))).clip(0, 1)
    features = rng.standard_normal((_TRAINING_ROW_COUNT, 3))
    targets = features @ [1.5, -1.0, 0.7] + 0.3 * rng.standard_normal(_TRAINING_ROW_COUNT)
    return GlossaryData(
        training_images=training_images,
        training_labels=np.resize([1.0, -1.0], _TRAINING_ROW_COUNT),
        seven=seven,
        noisy_sevens=noisy_sevens,
        regression_features=features,
        regression_targets=targets,
    )
