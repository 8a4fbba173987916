"""Converts the text cells of a file to numbers, booleans and categories."""

import math
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import Any, NoReturn

from conformance.auditing.names import format_counts, group_spellings, normalize_text
from conformance.auditing.schema import ColumnRule, Schema
from conformance.errors import DataError

MISSING_MARKERS = frozenset(
    ["", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "None"]
)
_NUMBER = r"[+-]?(?=[.,]?\d)(?:[1-9]\d{{0,2}}(?:[{0}]\d{{3}})+|\d*)(?:[{1}]\d*)?(?:[eE][+-]?\d+)?"
# By decimal mark. The other mark groups thousands.
_NUMBER_PATTERNS = {
    ".": re.compile(_NUMBER.format(",", ".")),
    ",": re.compile(_NUMBER.format(".", ",")),
}
_TO_PYTHON_NOTATION = {".": str.maketrans("", "", ","), ",": str.maketrans(",", ".", ".")}
_FORMATTED_NUMBER = re.compile(r"[^\w]*\d[\d.,' \u00a0\u202f]*[^\w]*")
_LEADING_ZERO = re.compile(r"^ *(0\d+) *$", re.MULTILINE)
_BOOLEANS = {"true": True, "false": False}


def list_decimal_marks(cells: Collection[str]) -> set[str]:
    """Return the decimal marks under which each of `cells` is a number."""
    return {
        mark for mark, pattern in _NUMBER_PATTERNS.items() if all(map(pattern.fullmatch, cells))
    }


def find_zero_padded(cells: Iterable[str]) -> str | None:
    match = _LEADING_ZERO.search("\n".join(cells))
    return match[1] if match else None


def infer_decimal_mark(path: Path, columns: dict[Any, list[str]], separator: str) -> str:
    """Return the mark of the first column that is numeric under only one of the two."""
    ambiguous = []
    for label, cells in columns.items():
        if re.search("[.,]", "".join(cells)):
            present = _list_non_missing(cells)
            marks = list_decimal_marks(present)
            if len(marks) == 1:
                return marks.pop()
            if marks:
                ambiguous.append((next(cell for cell in present if {*cell} & {*".,"}), label))
    if not ambiguous or (separator == "," and any("." in cell for cell, _ in ambiguous)):
        return "."
    raise DataError(
        f"a mark in the numbers of {path} may be a decimal mark or group thousands; "
        "set --decimal . or --decimal ,",
        "{!r} in column {!r}".format(*ambiguous[0]),
    )


class CellConverter:
    """Converts the columns of one file, and collects notes on them for the report."""

    def __init__(
        self, path: Path, schema: Schema, decimal: str, numeric_markers: Collection[str]
    ) -> None:
        """`numeric_markers` are the texts that the file's numeric columns use for missing cells."""
        self._path = path
        self._schema = schema
        self._decimal = decimal
        self._numeric_markers = numeric_markers
        self._counts: dict[str, dict[object, int]] = defaultdict(dict)

    @property
    def notes(self) -> list[str]:
        return [f"{text}: {format_counts(counts)}." for text, counts in self._counts.items()]

    def convert_cells(self, label: Any, cells: Sequence[str], rule: ColumnRule) -> list[Any]:
        """Return the value of each of the distinct `cells` of column `label`."""
        present = _list_non_missing(cells)
        if rule.kind == "catboost":
            if all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", cell) for cell in cells):
                return [int(cell) for cell in cells]
            if {*cells} <= {"True", "False"}:
                return [cell == "True" for cell in cells]
        elif rule.kind != "text":
            values = self._parse_values(present)
            if values is not None and (rule.kind != "declared" or self._is_lossless(values)):
                return [values.get(cell.strip(), math.nan) for cell in cells]
            if rule.kind in ("number", "inferred", "unknown"):
                self._reject_malformed_numbers(label, present, rule)
        return self._convert_text(label, cells, rule)

    def reject_column(self, label: Any, cause: str, quotation: str) -> NoReturn:
        """Raise a `DataError`. A label that the model lacks may be a cell, so it is quoted."""
        column = f"the column {label!r}" if label in self._schema.names else "a column"
        raise DataError(f"{column} of {self._path} {cause}", f"{label!r} {quotation}")

    def _parse_values(self, cells: Collection[str]) -> dict[str, Any] | None:
        if all(cell.lower() in _BOOLEANS for cell in cells):
            return {cell: _BOOLEANS[cell.lower()] for cell in cells}
        if not all(map(_NUMBER_PATTERNS[self._decimal].fullmatch, cells)):
            return None
        literals = {cell: cell.translate(_TO_PYTHON_NOTATION[self._decimal]) for cell in cells}
        return {
            cell: int(text) if len(text) < 19 and text.lstrip("+-").isdecimal() else float(text)
            for cell, text in literals.items()
        }

    def _is_lossless(self, values: dict[str, Any]) -> bool:
        """Return whether categories stay distinct and keep their digits as these numbers."""
        return 0 < len({*values.values()}) == len(values) and not find_zero_padded(values)

    def _reject_malformed_numbers(self, label: Any, cells: Sequence[str], rule: ColumnRule) -> None:
        """Reject numbers that a word or a currency sign makes text, which an encoder may ignore."""
        unparsed = [cell for cell in cells if not _NUMBER_PATTERNS[self._decimal].fullmatch(cell)]
        if list_decimal_marks(cells):
            cause = f"lacks the decimal mark {self._decimal!r}; use one mark, and set --decimal"
            self.reject_column(label, cause, f"holds {unparsed[0]!r}")
        if rule.kind == "number":
            example = next(cell for cell in [*unparsed, *cells] if cell.lower() not in _BOOLEANS)
            cause = "must hold numbers or booleans; correct its text cells"
            self.reject_column(label, cause, f"should hold numbers, but holds also {example!r}")
        words = [cell for cell in unparsed if not _FORMATTED_NUMBER.fullmatch(cell)]
        if len(words) <= 3 and len(cells) > 10 * len(words):
            cause = "mixes numbers and text; correct it, or name it with --categorical"
            self.reject_column(label, cause, f"holds numbers, but also {(words or unparsed)[0]!r}")

    def _convert_text(self, label: Any, cells: Sequence[str], rule: ColumnRule) -> list[Any]:
        levels = rule.levels
        unassigned_spellings = self._schema.fitted.unassigned_spellings
        if (
            not len(levels)
            and unassigned_spellings
            and any(normalize_text(cell) in unassigned_spellings for cell in cells)
        ):
            levels = self._schema.fitted.unassigned_levels
        present_levels = [level for level in levels if level is not None and level == level]
        by_text = {str(level): level for level in present_levels}
        if "" in by_text and "" in cells and len(present_levels) < len(levels):
            cause = "has empty cells, and the model knows both the empty string and missing values"
            self.reject_column(label, f"{cause}; save the table as Parquet", "holds ''")
        spellings, distinct = group_spellings(levels), {*cells}
        is_untyped = not by_text and not rule.needs_text
        values, marker_count, trimmed_count = [], 0, 0
        for cell in cells:
            value, stripped = by_text.get(cell, cell), cell.strip()
            if cell in by_text or (cell and rule.keeps_markers):
                pass
            elif not stripped:
                value = rule.empty_value
            elif stripped in MISSING_MARKERS and normalize_text(cell) not in spellings:
                if is_untyped and rule.kind == "unknown" and cell not in self._numeric_markers:
                    self.reject_column(
                        label,
                        "holds a text that may be a category or a missing value; name the column "
                        "with --categorical to keep the text, or leave missing cells empty",
                        f"holds {cell!r}",
                    )
                value, marker_count = rule.empty_value, marker_count + 1
            elif is_untyped and stripped != cell and stripped in distinct:
                value, trimmed_count = stripped, trimmed_count + 1
            values.append(value)
        if marker_count and rule.kind != "excluded":
            self._counts["Texts that were read as missing values"][label] = marker_count
        if trimmed_count and rule.kind != "excluded":
            text = "Texts that were merged with another category despite surrounding spaces"
            self._counts[text][label] = trimmed_count
        return values


def _list_non_missing(cells: Iterable[str]) -> list[str]:
    return [cell for cell in map(str.strip, cells) if cell not in MISSING_MARKERS]
