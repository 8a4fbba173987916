"""Converts a user's table to rows of numbers, in which a category is its code."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from conformance.auditing.decoding import ColumnType
from conformance.auditing.dependencies import import_optional
from conformance.auditing.features import list_distinct
from conformance.auditing.predictor import UserModel
from conformance.errors import DataError, UsageError
from conformance.models.formulas import Array


@dataclass(frozen=True, kw_only=True)
class Encoding:
    names: list[str]
    column_types: list[ColumnType] | None  # None if the model takes a matrix
    table_levels: dict[int, Any]  # a pandas Index for each column that is not numeric
    levels: dict[int, Any]  # `table_levels`, followed by those that only the background has


def create_encoding(data: Any, model: UserModel, background: Any = None) -> Encoding:
    if not hasattr(data, "columns"):
        names = model.feature_names or [f"x{index}" for index in range(data.shape[1])]
        float_types = [(name, np.dtype(float)) for name in model.feature_names]
        return Encoding(names=names, column_types=float_types or None, table_levels={}, levels={})
    pandas = import_optional("pandas")
    # These libraries read text only as pandas categoricals.
    needs_categoricals = model.library in ("xgboost", "lightgbm") and not model.is_pipeline
    column_types = list(zip(data.columns, data.dtypes, strict=True))
    table_levels, levels = {}, {}
    for index, (label, dtype) in enumerate(column_types):
        if dtype.kind in "iuf":
            continue
        column = data.iloc[:, index]
        categorical = column.astype("category").dtype
        table_levels[index], has_none = categorical.categories, _has_none(column)
        if hasattr(background, "columns"):
            background_column = background.iloc[:, index]
            categorical = _extend_levels(categorical, background_column)
            if _has_none(background_column) and dtype != "category" and not column.hasnans:
                dtype, has_none = np.dtype(object), True
        if isinstance(dtype, pandas.CategoricalDtype) or (dtype.kind == "O" and needs_categoricals):
            dtype, has_none = categorical, False
        levels[index] = categorical.categories
        column_types[index] = label, (categorical, dtype, has_none)
    takes_frame = model.feature_names or levels or not hasattr(model.model, "predict")
    names = [str(label) for label in data.columns]
    return Encoding(
        names=names,
        column_types=column_types if takes_frame else None,
        table_levels=table_levels,
        levels=levels,
    )


def create_row_reader(data: Any, levels: dict[int, Any]) -> Callable[[Any], Array]:
    """Return a function from row indices, or a slice, to encoded rows. An unknown level is -1."""
    if not hasattr(data, "columns"):
        return lambda indices: np.asarray(data[indices], dtype=np.float64)
    numeric_indices = [index for index in range(data.shape[1]) if index not in levels]
    numbers = data.iloc[:, numeric_indices]
    # Each code is stored plus 2, so that 0 means missing and 1 means unknown.
    dtype = np.min_scalar_type(max(map(len, levels.values()), default=0) + 2)
    codes = np.empty((len(data), len(levels)), dtype=dtype)
    for code_index, (index, column_levels) in enumerate(levels.items()):
        column = data.iloc[:, index]
        codes[:, code_index] = np.where(column.isna(), 0, column_levels.get_indexer(column) + 2)

    def read_rows(indices: Any) -> Array:
        values: Array = numbers.iloc[indices].to_numpy(dtype=np.float64, na_value=np.nan)
        if not levels:
            return values
        rows, selected = np.empty((len(values), data.shape[1])), codes[indices]
        rows[:, numeric_indices] = values
        rows[:, list(levels)] = np.where(selected == 0, np.nan, selected - 2.0)
        return rows

    return read_rows


def encode_background(background: Any, levels: dict[int, Any]) -> Array:
    try:
        rows = create_row_reader(background, levels)(slice(None))
    except TypeError, ValueError:
        raise UsageError("the background holds text where the table holds numbers") from None
    if np.isinf(rows).any():
        raise UsageError("the background holds infinity")
    codes = rows[:, list(levels)]
    if ((codes < 0) | (codes >= [len(each) for each in levels.values()])).any():
        raise UsageError("the background holds a category that the table lacks")
    return rows


def _extend_levels(categorical: Any, background_column: Any) -> Any:
    """Append the categories that only the background has. The table's codes do not change."""
    pandas, levels = import_optional("pandas"), categorical.categories
    values = pandas.Index(list_distinct(background_column))
    if (added := values[levels.get_indexer(values) < 0]).empty:
        return categorical
    types = {added.inferred_type, levels.inferred_type}
    if len(levels) and len(types) > 1 and not types <= {"integer", "floating"}:
        raise DataError(
            "a column has different types in the table and the background; give both one type",
            f"{background_column.name!r} holds {added[0]!r} in the background",
        )
    extended = levels.append(pandas.Index(sorted(added, key=str)))
    return pandas.CategoricalDtype(extended, ordered=categorical.ordered)


def _has_none(column: Any) -> bool:
    """Return whether missing cells are None, which an encoder distinguishes from NaN."""
    return column.dtype == object and any(cell is None for cell in column[column.isna()][:1])
