"""Decides from the model and the user's options how each column of a file is read."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any, Literal

import numpy as np

from conformance.auditing.fitted_categories import FittedCategories, FittedColumn
from conformance.auditing.names import normalize_name


@dataclass(frozen=True)
class ColumnRule:
    """How to convert the cells of a column.

    | `kind`   | The cells are                                                            |
    |----------|--------------------------------------------------------------------------|
    | number   | numbers or booleans                                                      |
    | text     | text, even if they look like numbers                                     |
    | declared | numbers if the conversion loses nothing, and otherwise text              |
    | catboost | integers or booleans if they print back identically, and otherwise text  |
    | inferred | numbers or booleans if all of them are, and otherwise text               |
    | unknown  | inferred, but rejected if the model's custom code could expect otherwise |
    | excluded | inferred, and never rejected                                             |
    """

    kind: Literal["number", "text", "declared", "catboost", "inferred", "unknown", "excluded"]
    levels: Sequence[Any] = ()
    keeps_markers: bool = False  # NA, None and similar cells are text, even if not in `levels`
    empty_value: Any = math.nan

    @property
    def needs_text(self) -> bool:
        return self.kind in ("text", "declared", "catboost")


@dataclass(frozen=True)
class Schema:
    """The constraints on a file's columns that are known before it is read."""

    names: Sequence[str] = ()
    fitted: FittedCategories = field(default_factory=lambda: FittedCategories(None, ()))
    categorical: Collection[str] = ()
    excluded: Collection[str] = ()
    table: Any = None  # for a background, the data frame of features whose types it must have

    def create_rules(self, labels: Sequence[Any]) -> dict[Any, ColumnRule]:
        """Return a rule for each of the file's column `labels`."""
        excluded = {*map(normalize_name, self.excluded)}
        declared = {*map(normalize_name, self.categorical)}
        features = [label for label in labels if normalize_name(label) not in excluded]
        rules = dict.fromkeys(labels, ColumnRule("excluded"))
        for label, fitted in zip(features, self.fitted.match_columns(features), strict=True):
            rules[label] = self._create_rule(fitted, normalize_name(label) in declared)
        if self.table is not None:
            indices = {normalize_name(name): index for index, name in enumerate(self.table)}
            dtypes = list(self.table.dtypes)
            for file_index, label in enumerate(features):
                index = indices.get(normalize_name(label), file_index)
                if index >= len(dtypes):
                    continue
                is_number = dtypes[index].kind in "iufb"
                levels = () if is_number else self.table.iloc[:, index].dropna().unique()
                rules[label] = _restrict_rule(rules[label], list(levels), is_number)
        return rules

    def _create_rule(self, fitted: FittedColumn | None, is_declared: bool) -> ColumnRule:
        if fitted and fitted.consumer == "catboost" and fitted.is_direct:
            # CatBoost rejects missing categories, so an empty cell is the empty string.
            return ColumnRule("catboost", keeps_markers=True, empty_value="")
        if fitted and not _are_numbers(fitted.levels):
            has_none = any(level is None for level in fitted.levels)
            return ColumnRule("text", fitted.levels, empty_value=None if has_none else math.nan)
        if fitted and fitted.is_direct:
            return ColumnRule("number")
        if is_declared:
            return ColumnRule("declared", keeps_markers=True)
        return ColumnRule("unknown" if self.fitted.has_custom_code else "inferred")


def _restrict_rule(rule: ColumnRule, table_levels: list[Any], is_number: bool) -> ColumnRule:
    """Give a background column the type that the table's column has."""
    if rule.kind == "text":
        return replace(rule, levels=[*rule.levels, *table_levels])
    if not table_levels and not is_number:  # the table's column is empty
        return rule
    if not _are_numbers(table_levels):
        return replace(rule, kind="text", levels=table_levels)
    return rule if rule.kind == "catboost" else ColumnRule("number")


def _are_numbers(levels: Sequence[Any]) -> bool:
    return all(level is None or isinstance(level, Real | np.bool_) for level in levels)
