"""Identifies fitted library models, and computes their margins."""

import functools
import importlib.metadata
import inspect
import json
from typing import Any, Literal, get_args

import numpy as np

from conformance.models.formulas import Array

NativeKind = Literal[
    "sklearn_tree",
    "sklearn_forest",
    "sklearn_boosting",
    "sklearn_histogram",
    "xgboost",
    "lightgbm",
    "catboost",
    "sklearn_linear",
]
NATIVE_KINDS: tuple[NativeKind, ...] = get_args(NativeKind)
Scale = Literal["margin", "probability"]

_LIBRARIES = ("sklearn", "xgboost", "lightgbm", "catboost")
_SCORING_METHODS = ("predict", "predict_proba", "decision_function")
_RAW_OPTIONS: dict[str, dict[str, object]] = {
    "xgboost": {"output_margin": True},
    "lightgbm": {"raw_score": True},
    "catboost": {"prediction_type": "RawFormulaVal"},
}
# For each kind, its library and the classes whose instances have it.
_BASE_CLASSES: dict[NativeKind, tuple[str, ...]] = {
    "sklearn_tree": ("sklearn", "DecisionTreeClassifier", "DecisionTreeRegressor"),
    "sklearn_forest": ("sklearn", "ForestClassifier", "ForestRegressor"),
    "sklearn_boosting": ("sklearn", "GradientBoostingClassifier", "GradientBoostingRegressor"),
    "sklearn_histogram": (
        "sklearn",
        "HistGradientBoostingClassifier",
        "HistGradientBoostingRegressor",
    ),
    "sklearn_linear": (
        "sklearn",
        *("LinearRegression", "LogisticRegression", "LogisticRegressionCV"),
        *("Ridge", "RidgeCV", "RidgeClassifier", "RidgeClassifierCV"),
        *("Lasso", "LassoCV", "LassoLars", "LassoLarsCV"),
    ),
    "xgboost": ("xgboost", "XGBModel"),
    "lightgbm": ("lightgbm", "LGBMModel"),
    "catboost": ("catboost", "CatBoost"),
}


def has_base_class(model: Any, library: str, *class_names: str) -> bool:
    """Test like `isinstance`, without importing `library`."""
    return any(
        base.__name__ in class_names and _get_package(base) == library
        for base in type(model).__mro__
    )


def get_library(model: Any) -> str | None:
    """Return the library whose code computes the outputs of `model`.

    A subclass belongs to its base's library unless it overrides a method that computes outputs.
    """
    for base in type(model).__mro__:
        if (package := _get_package(base)) in _LIBRARIES:
            return package
        if any(method in vars(base) for method in (*_SCORING_METHODS, "transform")):
            break
    return None


def get_model_kind(model: Any) -> NativeKind | None:
    """Return the kind of a fitted estimator, or None if explainers cannot read its structure."""
    library = get_library(model)
    for kind, (kind_library, *class_names) in _BASE_CLASSES.items():
        if library == kind_library and has_base_class(model, library, *class_names):
            return None if kind == "xgboost" and _is_gblinear(model.get_booster()) else kind
    return None


def get_raw_options(model: Any) -> dict[str, object]:
    """Return the keyword arguments with which a booster's `predict` gives its margin."""
    return _find_raw_options(type(model))  # type: ignore[arg-type]


@functools.lru_cache(maxsize=32)
def _find_raw_options(model_class: Any) -> dict[str, object]:
    """Return no options if `predict` rejects them, as in CatBoostRanker and some subclasses."""
    packages = map(_get_package, model_class.__mro__)
    options = next((_RAW_OPTIONS[name] for name in packages if name in _RAW_OPTIONS), {})
    try:
        if options:
            inspect.signature(model_class.predict).bind_partial(**options)
    except TypeError, AttributeError:
        return {}
    return options


def count_trees(model: Any) -> int:
    """Return the number of trees that a prediction sums for one output, and at least 1."""
    if has_base_class(model, "xgboost", "XGBModel", "Booster"):
        is_estimator = has_base_class(model, "xgboost", "XGBModel")
        booster = model.get_booster() if is_estimator else model
        parameters = _read_booster_config(booster).get("gbtree_model_param")
        if parameters is None:
            return 1
        # Only the estimator stops at the best iteration.
        best_iteration = booster.attr("best_iteration") if is_estimator else None
        round_count = (
            booster.num_boosted_rounds() if best_iteration is None else int(best_iteration) + 1
        )
        count = round_count * int(parameters["num_parallel_tree"])
    elif has_base_class(model, "lightgbm", "LGBMModel", "Booster"):
        booster = getattr(model, "booster_", model)
        has_best_iteration = booster.best_iteration > 0
        count = booster.best_iteration if has_best_iteration else booster.current_iteration()
    elif has_base_class(model, "catboost", "CatBoost"):
        count = model.tree_count_
    elif has_base_class(model, *_BASE_CLASSES["sklearn_histogram"]):
        count = model.n_iter_
    else:
        count = len(getattr(model, "estimators_", ()))
    return max(int(count), 1)


def _get_package(model_class: type) -> str:
    return model_class.__module__.partition(".")[0]


def _read_booster_config(booster: Any) -> Any:
    return json.loads(booster.save_config())["learner"]["gradient_booster"]


def _is_gblinear(booster: Any) -> bool:
    return bool(_read_booster_config(booster)["name"] == "gblinear")


def predict_margin(model: Any, rows: Array) -> Any:
    """Return the raw score. This is independent of the oracle, which knows the fit's options."""
    if has_base_class(model, "xgboost", "Booster"):
        if not _is_gblinear(model):
            return model.inplace_predict(rows, predict_type="margin")
        import xgboost

        return model.predict(xgboost.DMatrix(rows), output_margin=True)
    if options := get_raw_options(model):
        return model.predict(rows, **options)
    for method in ("decision_function", "predict_proba"):
        if hasattr(model, method):
            return getattr(model, method)(rows)
    has_log_link = getattr(model, "loss", None) in ("poisson", "gamma")
    return np.log(model.predict(rows)) if has_log_link else model.predict(rows)


def get_distribution(module: str) -> str:
    """Return the distribution that provides `module`, such as scikit-learn or xgboost-cpu."""
    package = module.partition(".")[0]
    return _map_packages_to_distributions().get(package, [package])[0]


_map_packages_to_distributions = functools.cache(importlib.metadata.packages_distributions)
