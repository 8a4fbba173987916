"""Selects a model's features from a table, and matches their categories to the model's."""

import contextlib
from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from conformance.auditing.dependencies import import_optional
from conformance.auditing.fitted_categories import FittedCategories, FittedColumn
from conformance.auditing.names import (
    format_counts,
    format_names,
    group_spellings,
    normalize_name,
    normalize_text,
)
from conformance.auditing.predictor import UserModel
from conformance.errors import DataError, UsageError

_MATCHED_NOTE = "Categories in {} that were matched to the model's despite letter case or spacing"
_UNKNOWN_NOTE = "Categories in {} that the model was not fitted on"
_SIMILAR_NOTE = "Categories in {} that differ only in letter case or spacing, and were kept apart"


def match_columns(
    data: Any,
    names: Sequence[str],
    excluded: Collection[str],
    description: str,
    *,
    are_model_names: bool = False,
) -> Any:
    """Return the columns `names` of a data frame, in that order and spelling.

    Unless `are_model_names`, `names` may be a data row that was parsed as a header.
    """
    labels = {normalize_text(label): label for label in data.columns}
    if len(labels) < len(data.columns):
        if {*map(str, data.columns)} - {*excluded} != {*names} or not data.columns.is_unique:
            raise UsageError(f"{description} has two columns of one name, letter case aside")
        return data[list(names)]
    for name in excluded:
        labels.pop(normalize_text(name), None)
    if not names:
        return data[list(labels.values())]
    if {*labels.values()} == {*names}:
        return data[list(names)]
    labels = {normalize_name(label): label for label in labels.values()}
    expected = {normalize_name(name): name for name in names}
    if missing := [name for key, name in expected.items() if key not in labels]:
        summary = f"{description} lacks the model's column(s)"
        if are_model_names:
            raise UsageError(f"{summary} {format_names(missing)}")
        raise DataError(f"{summary}; give it the header of the table", format_names(missing))
    if extra := [label for key, label in labels.items() if key not in expected]:
        summary = f"{description} has column(s) that the model does not take"
        if are_model_names:  # all of them were found, so the header is not a data row
            raise UsageError(f"{summary}: {format_names(extra)}; name a label with --target")
        raise DataError(f"{summary}; remove them", format_names(extra))
    return data[[labels[normalize_name(name)] for name in names]].set_axis(list(names), axis=1)


def select_features(
    data: Any,
    model: UserModel,
    targets: Sequence[str],
    description: str = "the table",
    *,
    requires_targets: bool = True,
) -> tuple[Any, list[str]]:
    """Return the model's columns of a data frame, or a matrix, and notes for the report."""
    if hasattr(data, "columns"):
        labels, names = (
            {*map(normalize_text, data.columns)},
            {*map(normalize_text, model.feature_names)},
        )
        for target in targets:
            if requires_targets and normalize_text(target) not in labels:
                raise UsageError(f"{description} has no column {target!r} to leave out")
            if normalize_text(target) in names:
                raise UsageError(f"the label {target!r} is among the model's features")
        is_named = any(isinstance(label, str) for label in data.columns)
        expected = model.feature_names if is_named else []
        data = match_columns(data, expected, targets, description, are_model_names=True)
    else:
        with contextlib.suppress(ValueError):
            data = np.asarray(data)
        if getattr(data, "ndim", 0) != 2 or data.dtype.kind not in "biuf" or targets:
            raise UsageError(
                f"{description} must be a data frame, or a matrix of the features' numbers"
            )
    row_count, column_count = data.shape
    if not row_count or not column_count:
        raise UsageError(f"{description} has no {'rows' if column_count else 'columns'}")
    if (
        feature_count := model.feature_count or len(model.feature_names)
    ) and feature_count != column_count:
        hint = "; name a label with --target" if column_count > feature_count else ""
        raise UsageError(
            f"{description} has {column_count} columns, and the model takes {feature_count}{hint}"
        )
    if not hasattr(data, "columns"):
        return data, []
    return _match_categories(data, model.fitted_categories, description)


def align_background(background: Any, table: Any) -> Any:
    """Order the background's columns as the table's, which matters if the model has no names."""
    if background.shape[1] != table.shape[1]:
        raise UsageError(
            f"the background has {background.shape[1]} columns, and the table {table.shape[1]}"
        )
    if not (hasattr(background, "columns") and hasattr(table, "columns")):
        return background
    labels = {normalize_text(label): label for label in background.columns}
    keys = [normalize_text(label) for label in table.columns]
    if labels.keys() != {*keys} or len(labels) < len(keys):
        return background
    return background[[labels[key] for key in keys]]


def list_distinct(column: Any) -> list[Any]:
    """Return the distinct values of a series, without missing values."""
    try:
        return list(column.dropna().unique().tolist())
    except TypeError:
        summary = "a column holds lists or other collections; convert it, or name it with --target"
        raise DataError(summary, repr(column.name)) from None


def _match_categories(
    data: Any, categories: FittedCategories, description: str
) -> tuple[Any, list[str]]:
    """Replace "MALE" with the model's "male", which an encoder would treat as unknown."""
    counts: dict[str, dict[object, int]] = defaultdict(dict)
    data, replaced = data.reset_index(drop=True), {}
    fitted_columns = categories.match_columns(list(data.columns))
    if _has_misassigned_levels(data, fitted_columns):
        fitted_columns = [None] * len(fitted_columns)
    for label, dtype, fitted in zip(data.columns, data.dtypes, fitted_columns, strict=True):
        if dtype.kind != "O" and fitted is None:
            continue
        column = original = data[label]
        values = list_distinct(column)
        spellings = group_spellings(fitted.levels) if fitted else categories.unassigned_spellings
        groups = group_spellings(values)
        replacements = {
            text: spellings[key][0]
            for key, texts in groups.items()
            for text in texts
            if len(spellings.get(key, ())) == 1 and text != spellings[key][0]
        }
        if replacements:
            column = _replace_values(column, replacements)
            values = list_distinct(column)
        known = {*(fitted.levels if fitted else categories.unassigned_levels)}
        unknown = [value for value in values if value not in known]
        is_direct = fitted is not None and fitted.is_direct
        is_comparable = bool(known) and (is_direct or len(unknown) < len(values))
        similar_count = sum(len(texts) for texts in groups.values() if len(texts) > 1)
        for note, count in (
            (_MATCHED_NOTE, len(replacements)),
            (_UNKNOWN_NOTE, len(unknown) if is_comparable else 0),
            (_SIMILAR_NOTE, 0 if is_comparable else similar_count),
        ):
            if count:
                counts[note.format(description)][label] = count
        if fitted and is_direct:
            column = _convert_dtype(column, fitted, unknown)
        if column is not original:
            replaced[label] = column
    if replaced:
        columns = {label: replaced.get(label, column) for label, column in data.items()}
        data = import_optional("pandas").DataFrame(columns, copy=False)
    return data, [f"{text}: {format_counts(by_label)}." for text, by_label in counts.items()]


def _has_misassigned_levels(data: Any, fitted_columns: Sequence[FittedColumn | None]) -> bool:
    """Detect LightGBM's `categorical_feature=` indices that are not its pandas categoricals."""
    has_booster = any(c and c.consumer == "booster" and c.is_direct for c in fitted_columns)
    return has_booster and any(
        dtype == "category" and fitted is None
        for dtype, fitted in zip(data.dtypes, fitted_columns, strict=True)
    )


def _replace_values(column: Any, replacements: dict[str, str]) -> Any:
    pandas = import_optional("pandas")
    values = [replacements.get(value, value) for value in column.tolist()]
    dtype = "category" if column.dtype == "category" else column.dtype
    return pandas.Series(values, index=column.index, dtype=dtype, name=column.name)


def _convert_dtype(column: Any, fitted: FittedColumn, unknown: list[Any]) -> Any:
    """Return `column` with one dtype for its consumer, whether it came from a frame or a file."""
    pandas = import_optional("pandas")
    is_categorical = isinstance(column.dtype, pandas.CategoricalDtype)
    if fitted.consumer != "booster":
        if column.dtype.kind in "iufb" and any(level is None for level in fitted.levels):
            # The encoder was fitted on Python objects, and cannot compare them with an array.
            levels = {level: level for level in fitted.levels}
            values = [levels.get(value, value) if value == value else None for value in column]
            return pandas.Series(values, index=column.index, dtype=object, name=column.name)
        if not is_categorical:
            return column
        return pandas.Series(np.asarray(column), index=column.index, name=column.name)
    # With the model's own order, the codes are those that it expects in an array.
    levels = pandas.Index(fitted.levels)
    if unknown:
        levels = levels.append(pandas.Index(sorted(unknown, key=str)))
    codes = levels.get_indexer(np.asarray(column, dtype=object))
    dtype = pandas.CategoricalDtype(levels, ordered=is_categorical and column.dtype.ordered)
    return pandas.Series(pandas.Categorical.from_codes(codes, dtype=dtype), index=column.index)
