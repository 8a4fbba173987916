"""The Shapley values that CatBoost computes itself."""

from typing import Any

from conformance.families.native import native
from conformance.models.formulas import Array

_CLAIMS: dict[str, Any] = {
    "models": ["catboost"],
    "game": "path",
    "several_outputs": True,
    "missing": True,
    "integer_codes": True,
    "max_features": 100_000,
    "declines": ["Non-identity {Scale} for feature importance is not supported"],
}


def _compute_importance(model: Any, x: Array, output: int | None, importance_type: str) -> Any:
    import catboost

    pool = catboost.Pool(x[None], cat_features=model.get_cat_feature_indices())
    result = model.get_feature_importance(pool, type=importance_type)[0]
    return result if output is None else result[output]


@native(**_CLAIMS)
def contribs(model: Any, x: Array, background: None, output: int | None = None) -> Any:
    """get_feature_importance with ShapValues.

    The manual's page on ShapValues gives Shapley's formula, and says that the values and the
    expected value sum to the prediction.
    """
    values = _compute_importance(model, x, output, "ShapValues")
    return values[-1], values[:-1]


@native(**_CLAIMS, off_diagonal="half")
def interactions(model: Any, x: Array, background: None, output: int | None = None) -> Any:
    """get_feature_importance with ShapInteractionValues.

    Its docstring promises SHAP interaction values, in a matrix with one more row and column than
    there are features. It does not say what the last cell holds.
    """
    values = _compute_importance(model, x, output, "ShapInteractionValues")
    return values[-1, -1], values[:-1, :-1]
