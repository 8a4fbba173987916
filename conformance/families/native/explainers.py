"""The reference explainer for fitted library models."""

from typing import Any

import numpy as np

from conformance.games.enumeration import exact_shapley
from conformance.models.formulas import Array
from conformance.models.libraries import predict_margin


def compute_margin_shapley(
    model: Any, x: Array, background: Array, output: int | None
) -> tuple[float, Array]:
    """Return the base value and the exact Shapley values of column `output` of the margin."""

    def predict_output(rows: Array) -> Array:
        scores = predict_margin(model, rows.astype(np.result_type(x, background)))
        return np.reshape(scores, (len(rows), -1))[:, output or 0].astype(np.float64)

    return float(predict_output(background).mean()), exact_shapley(predict_output, x, background)
