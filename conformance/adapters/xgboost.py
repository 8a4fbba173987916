"""The contributions that XGBoost computes itself."""

from typing import Any

from conformance.families.native import native
from conformance.models.formulas import Array

_CLAIMS: dict[str, Any] = {
    "models": ["xgboost"],
    "game": "path",
    "precision": "float32",
    "several_outputs": True,
    "missing": True,
    "max_features": 100_000,
    "declines": ["support for multi-target tree is not yet implemented"],
}


def _predict_contributions(model: Any, x: Array, output: int | None, **options: bool) -> Any:
    """Predict with the data settings and the trees that the estimator's own `predict` uses."""
    import xgboost

    data = xgboost.DMatrix(x[None], missing=model.missing, feature_types=model.feature_types)
    iteration_range = (0, getattr(model, "best_iteration", -1) + 1)
    result = model.get_booster().predict(
        data, iteration_range=iteration_range, validate_features=False, **options
    )[0]
    return result if output is None else result[output]


@native(**_CLAIMS)
def contribs(model: Any, x: Array, background: None, output: int | None = None) -> Any:
    """Booster.predict with pred_contribs.

    The docstring of Booster.predict calls these SHAP values, and says that with the bias in the
    last column they sum to the raw margin.
    """
    values = _predict_contributions(model, x, output, pred_contribs=True)
    return values[-1], values[:-1]


@native(**_CLAIMS, off_diagonal="half")
def interactions(model: Any, x: Array, background: None, output: int | None = None) -> Any:
    """Booster.predict with pred_interactions.

    The docstring of Booster.predict says that each row sums to the SHAP value of its feature, and
    the whole matrix to the raw margin.
    """
    values = _predict_contributions(model, x, output, pred_interactions=True)
    return values[-1, -1], values[:-1, :-1]
