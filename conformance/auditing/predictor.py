"""Adapts a user's model to one interface, which maps encoded rows to a score for each output."""

import warnings
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from conformance.auditing.decoding import ColumnType, FrameDecoder
from conformance.auditing.dependencies import import_optional
from conformance.auditing.fitted_categories import FittedCategories, get_feature_names
from conformance.errors import DataError, UsageError, format_exception
from conformance.models.formulas import Array
from conformance.models.libraries import (
    NativeKind,
    Scale,
    count_trees,
    get_library,
    get_model_kind,
    get_raw_options,
    predict_margin,
)

# Release 0.3.0 stored pickles of `UserModel` with these attributes, so the names of the module, the
# class and the attributes must not change. All other attributes are derived on first use.
_PICKLED_ATTRIBUTES = ("model", "estimator", "scale", "frame")


class UserModel:
    _decoder: FrameDecoder | None = None

    def __init__(self, model: Any, scale: Scale) -> None:
        self.model = model = getattr(model, "best_estimator_", model)
        self.estimator = model[-1] if hasattr(model, "steps") else model
        self.scale = scale
        self.frame: list[ColumnType] | None = None  # None if the model takes a matrix
        if not (hasattr(model, "predict") or callable(model)):
            raise UsageError(f"the model is a {type(model).__name__}, which has no predict method")
        if not self._is_fitted():
            raise UsageError(f"the model, a {type(self.estimator).__name__}, is not fitted")
        if scale == "probability" and not hasattr(self.estimator, "predict_proba"):
            raise UsageError("scale='probability' needs a model with predict_proba")

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _PICKLED_ATTRIBUTES}

    def _is_fitted(self) -> bool:
        if hasattr(self.estimator, "is_fitted"):
            return bool(self.estimator.is_fitted())
        if not hasattr(self.estimator, "__sklearn_tags__"):
            return True
        try:
            import_optional("sklearn.utils.validation").check_is_fitted(self.estimator)
        except ValueError:
            return False
        return True

    @property
    def is_pipeline(self) -> bool:
        return self.model is not self.estimator

    @cached_property
    def library(self) -> str | None:
        return get_library(self.estimator)

    @cached_property
    def kind(self) -> NativeKind | None:
        return get_model_kind(self.estimator)

    @cached_property
    def feature_names(self) -> list[str]:
        """The names of the columns that the model was fitted on, or an empty list."""
        return get_feature_names(self.model)

    @property
    def feature_count(self) -> int | None:
        feature_count = getattr(self.model, "n_features_in_", 0)
        return feature_count or len(getattr(self.model, "feature_names_", None) or ()) or None

    @property
    def classes(self) -> list[str]:
        labels = getattr(self.estimator, "classes_", None)
        return [] if labels is None else [str(label) for label in labels]

    @cached_property
    def fitted_categories(self) -> FittedCategories:
        return FittedCategories(self.model, self.feature_names)

    @property
    def encoded_columns(self) -> dict[str, bool]:
        """The names of the categorical columns, and whether the model stores text for each."""
        columns = reversed(self.fitted_categories.columns)
        return {column.key: column.has_text for column in columns if isinstance(column.key, str)}

    @cached_property
    def tree_count(self) -> int:
        """The number of trees that a prediction sums for one output, and at least 1."""
        return count_trees(self.estimator)

    @property
    def returns_probabilities(self) -> bool:
        estimator = self.estimator
        has_margin = bool(get_raw_options(estimator)) or hasattr(estimator, "decision_function")
        return self.scale == "probability" or (
            hasattr(estimator, "predict_proba") and not has_margin
        )

    @property
    def description(self) -> str:
        steps = [step for _, step in getattr(self.model, "steps", [("", self.model)])]
        return ", then ".join(getattr(step, "__name__", type(step).__name__) for step in steps)

    def list_modules(self) -> list[str]:
        """Return the modules that define the model and its last step, and pandas if it is used."""
        bases = (base for part in (self.model, self.estimator) for base in type(part).__mro__[:-1])
        modules = list(dict.fromkeys(base.__module__ for base in bases))
        return [*modules, "pandas"] if self.frame else modules

    def predict_scores(self, rows: Array, is_native: bool) -> Array:
        scores = np.asarray(self._predict_raw_scores(rows, is_native), dtype=np.float64)
        return scores.reshape(len(rows), -1)

    def _predict_raw_scores(self, rows: Array, is_native: bool = False) -> Any:
        estimator = self.estimator
        with warnings.catch_warnings(action="ignore"):
            inputs = rows if is_native else self.transform_rows(rows)
            if not hasattr(estimator, "predict"):
                return estimator(inputs)
            if self.scale == "margin":
                return predict_margin(estimator, inputs)
            probabilities = estimator.predict_proba(inputs)
            keeps_both_classes = self.kind in ("sklearn_tree", "sklearn_forest")
            is_one_output = probabilities.shape[1] == 2 and not keeps_both_classes
            return probabilities[:, 1] if is_one_output else probabilities

    def predict_class_indices(self, rows: Array) -> NDArray[np.intp]:
        """Return the index in `classes` of the label that `predict` gives each encoded row."""
        try:
            with warnings.catch_warnings(action="ignore"):
                labels = np.asarray(self.estimator.predict(self.transform_rows(rows)))
        except Exception as error:
            raise DataError(
                "the model's predict fails on this table", format_exception(error)
            ) from None
        if labels.size != len(rows):
            raise UsageError(
                f"the model's predict gives shape {labels.shape} for {len(rows)} rows, "
                "not one class for each row"
            )
        # Labels equal their class, as 1.0 equals 1, or are its text, as CatBoost's "True".
        indices: dict[object, int] = {text: index for index, text in enumerate(self.classes)}
        indices |= {label: i for i, label in enumerate(getattr(self.estimator, "classes_", ()))}
        try:
            return np.array([indices[label] for label in labels.ravel()], dtype=np.intp)
        except KeyError as error:
            summary = "the model's predict returns a label that is not in its classes_"
            raise DataError(summary, str(error)) from None

    def transform_rows(self, rows: Array) -> Any:
        """Return encoded `rows` as the model's last step receives them."""
        inputs = rows
        if self.frame is not None:
            if self._decoder is None or not self._decoder.matches(self.frame):
                self._decoder = FrameDecoder(self.frame)
            inputs = self._decoder.decode_rows(rows)
        has_transformers = len(getattr(self.model, "steps", ())) > 1
        return self.model[:-1].transform(inputs) if has_transformers else inputs

    def predict_validated(self, rows: Array, description: str = "this table") -> Any:
        """Return the scores of `rows` in the model's dtype, or raise `UsageError` if invalid."""
        try:
            scores = np.asarray(self._predict_raw_scores(rows))
            is_finite = np.isfinite(scores.astype(np.float64).reshape(len(rows), -1)).all()
        except Exception as error:
            summary = f"the model cannot score {description}; check its column types and categories"
            raise DataError(summary, format_exception(error)) from None
        if scores.ndim not in (1, 2) or len(scores) != len(rows):
            raise UsageError(
                f"the model gives shape {scores.shape} for {len(rows)} rows, not scores by row"
            )
        if not is_finite:
            raise UsageError(f"the model returns NaN or infinity for some rows of {description}")
        return scores
