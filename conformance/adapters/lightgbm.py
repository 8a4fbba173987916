"""The contributions that LightGBM computes itself."""

from typing import Any

from conformance.families.native import native
from conformance.models.formulas import Array


@native(
    models=["lightgbm"],
    game="path",
    several_outputs=True,
    missing=True,
    max_features=100_000,
    declines=["Predicting SHAP feature contributions is not implemented for linear trees"],
)
def contribs(model: Any, x: Array, background: None, output: int | None = None) -> Any:
    """predict with pred_contrib.

    The parameter predict_contrib is documented to estimate SHAP values, with the expected value
    last, and not to be implemented for linear trees.
    """
    values = model.predict(x[None], pred_contrib=True).reshape(-1, len(x) + 1)[output or 0]
    return values[-1], values[:-1]
