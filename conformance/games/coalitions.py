"""The value of every coalition of the interventional game, for a small number of features.

A coalition table has one axis of length 2 for each feature. Index 1 takes that feature from `x`,
and index 0 takes it from the background.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from conformance.games.enumeration import BatchModel
from conformance.models.formulas import Array


def compute_coalition_values(
    model: BatchModel, x: Array, background: Array, weights: ArrayLike | None = None
) -> Array:
    """Return the coalition table of `model`. `weights` are those of the rows of `background`."""
    outputs = np.reshape(model(build_coalition_rows(x, background)), (-1, len(background)))
    table: Array = np.average(outputs, axis=1, weights=weights)  # type: ignore[arg-type]
    return table.reshape((2,) * len(x))


def fix_other_features(model: BatchModel, x: Array, features: Sequence[int]) -> BatchModel:
    """Return `model` as a function of the columns `features`, with the others fixed at `x`."""

    def predict_subset(batch: Array) -> ArrayLike:
        rows = np.tile(x, (len(batch), 1))
        rows[:, features] = batch
        return model(rows)

    return predict_subset


def build_coalition_rows(x: Array, background: Array) -> Array:
    """Stack one copy of `background` for each coalition, with its features taken from `x`."""
    masks = np.indices((2,) * len(x), dtype=bool).reshape(len(x), -1).T
    return np.where(masks[:, None, :], x, background).reshape(-1, len(x))


def compute_marginal_gains(table: Array, feature: int) -> Array:
    """Return the marginal contribution of `feature` to each coalition of the other features."""
    return np.diff(table, axis=feature)
