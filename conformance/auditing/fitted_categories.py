"""Reads from a fitted model which columns are categorical, and their categories."""

import importlib.util
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from conformance.auditing.names import group_spellings, normalize_name
from conformance.models.libraries import get_library, has_base_class

_WRAPPED_ATTRIBUTES = ("best_estimator_", "estimator_", "regressor_", "_preprocessor")


@dataclass(frozen=True)
class FittedColumn:
    """A categorical input of one component of a model."""

    key: str | int | None  # the column's name, else its index, or None if neither is known
    # An encoder takes values, XGBoost and LightGBM take pandas categoricals, and CatBoost
    # takes strings or integers, of which it stores only hashes.
    consumer: Literal["encoder", "booster", "catboost"]
    levels: Sequence[Any]
    is_direct: bool  # no earlier step, except an imputer, transforms the column

    @property
    def has_text(self) -> bool:
        return any(isinstance(level, str) for level in self.levels)


class FittedCategories:
    """The categorical columns of `model`, whose input columns are `names` (empty if unnamed)."""

    def __init__(self, model: Any, names: Sequence[str]) -> None:
        self._names = names
        components = list(_iterate_components(model, names, is_direct=True))
        self.columns = [column for component in components for column in _read_columns(*component)]
        # Custom code may read any column as text, and nothing records which.
        self.has_custom_code = any(_is_custom(component) for component, _, _ in components)

    @cached_property
    def unassigned_levels(self) -> list[str]:
        """The text categories that cannot be assigned to an input column."""
        names = {*map(normalize_name, self._names)}
        return [
            level
            for column in self.columns
            if not isinstance(column.key, int)
            and (column.key is None or normalize_name(column.key) not in names)
            for level in column.levels
            if isinstance(level, str)
        ]

    @cached_property
    def unassigned_spellings(self) -> dict[str, list[str]]:
        return group_spellings(dict.fromkeys(self.unassigned_levels))

    def match_columns(self, labels: Sequence[Any]) -> list[FittedColumn | None]:
        """Return the first consumer of each feature column: by name, or else by index."""
        by_key = {column.key: column for column in reversed(self.columns)}
        if not self._names:
            return [by_key.get(index) for index in range(len(labels))]
        if not any(isinstance(label, str) for label in labels):
            labels = [*self._names, *labels[len(self._names) :]][: len(labels)]
        exact_names = {*self._names}
        by_normalized_name = {
            normalize_name(key): column
            for key, column in by_key.items()
            if isinstance(key, str) and key not in exact_names
        }
        model_names = {normalize_name(name): name for name in self._names}
        return [
            by_key.get(label if label in exact_names else model_names.get(normalized, ""))
            or by_normalized_name.get(normalized)
            for label, normalized in zip(labels, map(normalize_name, labels), strict=True)
        ]


def get_feature_names(model: Any) -> list[str]:
    """Return the fitted column names, but not those that boosters generate for an array."""
    attributes = ("feature_names_in_", "feature_names_", "feature_names", "feature_name")
    candidates = (getattr(model, attribute, None) for attribute in attributes)
    stored: Any = next((candidate for candidate in candidates if candidate is not None), [])
    names = [str(name) for name in (stored() if callable(stored) else stored)]
    generated = [[f"{prefix}{index}" for index in range(len(names))] for prefix in ("", "Column_")]
    return [] if names in generated else names


def _iterate_components(
    component: Any, names: Sequence[str], is_direct: bool
) -> Iterator[tuple[Any, Sequence[str], bool]]:
    """Yield `component` and its fitted descendants, with their input names and `is_direct`."""
    if component is None or isinstance(component, str):  # "passthrough" or "drop"
        return
    names = get_feature_names(component) or names
    yield component, names, is_direct
    for _, step in getattr(component, "steps", ()):
        yield from _iterate_components(step, names, is_direct)
        if step is not None and not isinstance(step, str):
            is_direct = is_direct and has_base_class(step, "sklearn", "SimpleImputer")
            if any(hasattr(step, name) for name in ("transformers_", "categories_")):
                names = ()
    for _, transformer, *_ in getattr(component, "transformers_", ()):
        if not hasattr(transformer, "func") or _is_user_function(transformer.func):
            yield from _iterate_components(transformer, (), is_direct)
    children = [
        *(transformer for _, transformer in getattr(component, "transformer_list", ())),
        *getattr(component, "named_estimators_", {}).values(),
        *(each.estimator for each in getattr(component, "calibrated_classifiers_", ())[:1]),
    ]
    if get_library(component) == "sklearn":
        children += [getattr(component, name, None) for name in _WRAPPED_ATTRIBUTES]
    for child in children:
        yield from _iterate_components(child, names, is_direct)


def _is_user_function(function: Any) -> bool:
    module = getattr(getattr(function, "func", function), "__module__", None) or ""
    return function is not None and module.partition(".")[0] != "sklearn"


def _is_custom(component: Any) -> bool:
    if has_base_class(component, "sklearn", "FunctionTransformer"):
        return _is_user_function(component.func)
    return get_library(component) is None


def _read_columns(component: Any, names: Sequence[str], is_direct: bool) -> list[FittedColumn]:
    def get_key(index: int | None) -> str | int | None:
        if index is not None and index < len(names):
            return names[index]
        return index if is_direct else None

    if has_base_class(component, "catboost", "CatBoost") and component.is_fitted():
        indices = [*component.get_cat_feature_indices(), *component.get_text_feature_indices()]
        return [FittedColumn(get_key(index), "catboost", (), is_direct) for index in indices]
    if pairs := _read_xgboost_levels(component) or _read_lightgbm_levels(component):
        return [FittedColumn(get_key(i), "booster", levels, is_direct) for i, levels in pairs]
    encoded = getattr(component, "categories_", None)
    if not isinstance(encoded, list):
        return []
    keys = names if len(names) == len(encoded) else [None] * len(encoded)
    return [
        FittedColumn(key, "encoder", levels, is_direct)
        for key, levels in zip(keys, encoded, strict=True)
    ]


def _read_xgboost_levels(component: Any) -> list[tuple[int | None, Any]]:
    if has_base_class(component, "xgboost", "XGBModel") and component.__sklearn_is_fitted__():
        component = component.get_booster()
    if not has_base_class(component, "xgboost", "Booster"):
        return []
    if "c" not in (component.feature_types or ()) or not importlib.util.find_spec("pyarrow"):
        return []
    columns = component.get_categories(export_to_arrow=True).to_arrow() or ()
    return [
        (index, levels.to_numpy(zero_copy_only=False))
        for index, (_, levels) in enumerate(columns)
        if levels is not None
    ]


def _read_lightgbm_levels(component: Any) -> list[tuple[int | None, Any]]:
    """LightGBM omits ordered categoricals from its indices, so their columns are unknown."""
    booster = getattr(component, "booster_", component)
    if not (level_lists := getattr(booster, "pandas_categorical", None)):
        return []
    indices = booster.params.get("categorical_column") or booster.params.get("categorical_feature")
    if not indices or [*map(type, indices)] != [int] * len(level_lists):
        return [(None, levels) for levels in level_lists]
    return list(zip(sorted(indices), level_lists, strict=True))
