"""Reads delimited text into a data frame, with the column types that a schema requires."""

import csv
import io
import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from conformance.auditing.cells import (
    MISSING_MARKERS,
    CellConverter,
    find_zero_padded,
    infer_decimal_mark,
    list_decimal_marks,
)
from conformance.auditing.dependencies import import_optional
from conformance.auditing.layout import SEARCHED_LINE_COUNT, SEPARATORS, Layout, find_layout
from conformance.auditing.schema import ColumnRule, Schema
from conformance.errors import DataError, UsageError

_MAX_SAMPLE_ROWS, _MAX_SAMPLE_CELLS = 20_000, 2_000_000
_NON_NUMERIC_CHARACTER = re.compile(r"[^\d\s.,eE+-]")


def read_delimited(
    path: Path,
    read_csv: Callable[..., Any],
    schema: Schema,
    decimal: str | None,
    separators: str = SEPARATORS,
) -> tuple[Any, list[str]]:
    """Return the table, and notes for the report. `read_csv` is pandas's, bound to the source."""
    layout = find_layout(path, _read_lines(read_csv, SEARCHED_LINE_COUNT), schema.names, separators)
    if layout.start_line:  # `skiprows` miscounts lines that have a stray quote or end in CR
        read_csv = bind_text("\n".join(_read_lines(read_csv, None)[layout.start_line :]))
    options = {
        "sep": layout.separator,
        "header": 0 if layout.has_header else None,
        "skipinitialspace": layout.is_padded,
        "keep_default_na": False,
        "low_memory": False,
    }
    row_count = min(_MAX_SAMPLE_ROWS, _MAX_SAMPLE_CELLS // len(layout.cells) + 1)
    head = read_csv(**options, dtype=object, nrows=row_count)
    if head.index.dtype.kind != "i":
        raise UsageError(f"the rows of {path} have more cells than its header")
    sample = dict(zip(head.columns, head.to_numpy(na_value="").T.tolist(), strict=True))
    _reject_data_as_header(path, layout, sample)
    rules = schema.create_rules(list(sample))
    numeric = {label: cells for label, cells in sample.items() if _has_only_digits(cells)}
    markers = {marker for cells in numeric.values() for marker in MISSING_MARKERS & {*cells}}
    candidates = [label for label in sample if rules[label].kind not in ("text", "catboost")]
    candidates.sort(key=lambda label: rules[label].kind in ("excluded", "declared"))
    mark = decimal or infer_decimal_mark(path, {c: sample[c] for c in candidates}, layout.separator)
    converter = CellConverter(path, schema, mark, markers)
    for label, cells in numeric.items():
        rules[label] = _resolve_digits(label, cells, rules[label], schema, converter, decimal)

    # The parser converts unformatted numbers. Other columns are converted from distinct cells.
    table = read_csv(
        **options,
        decimal=mark,
        dtype={label: str for label, rule in rules.items() if rule.needs_text},
        na_values={
            label: MISSING_MARKERS if label in numeric and not rule.needs_text else [""]
            for label, rule in rules.items()
        },
    )
    _reject_footer(path, table, rules)
    table, notes = _convert_columns(table, rules, converter, layout), converter.notes
    if layout.is_padded and any(rule.keeps_markers for rule in rules.values()):
        notes.append("Spaces around cells were removed, as one follows each header separator.")
    if layout.has_header and not schema.names:
        table.columns = table.columns.str.lstrip(" ")
    return table, notes


def bind_text(text: str) -> Callable[..., Any]:
    """Return pandas's `read_csv` with `text` as its source."""
    pandas, content = import_optional("pandas"), text.encode()
    return lambda **options: pandas.read_csv(io.BytesIO(content), **options)


def _read_lines(read_csv: Callable[..., Any], line_count: int | None) -> list[str]:
    """Read the first lines as one column, so that pandas decompresses and decodes them."""
    lines = read_csv(
        sep="\x1f",
        names=["line"],
        index_col=False,
        dtype=object,
        quoting=csv.QUOTE_NONE,
        na_filter=False,
        skip_blank_lines=False,
        nrows=line_count,
    )
    return [line.lstrip("\ufeff") for line in lines["line"]]


def _has_only_digits(cells: list[str]) -> bool:
    """Return whether `cells` hold only the characters of numbers, apart from missing values."""
    return not _NON_NUMERIC_CHARACTER.search("".join({*cells} - MISSING_MARKERS))


def _reject_data_as_header(path: Path, layout: Layout, sample: dict[Any, list[str]]) -> None:
    if layout.matched_name_count or not layout.has_header:
        return
    words = [cell for cell in layout.cells if not list_decimal_marks([cell.strip()])]
    repeated = [word for word in words if word in sample.get(word, ())]
    if repeated and len(words) < len(layout.cells):
        summary = f"the first row of {path} looks like data; add a header with the column names"
        raise DataError(summary, f"it holds numbers, and {repeated[0]!r} recurs below it")


def _reject_footer(path: Path, table: Any, rules: dict[Any, ColumnRule]) -> None:
    """Reject a last line of plain text, which would become a row of missing values."""
    if len(table) < 2 or table.shape[1] < 3 or not isinstance(text := table.iloc[-1, 0], str):
        return
    if not text.strip() or table.iloc[-1, 1:].notna().any() or list_decimal_marks([text]):
        return
    preceding_cells = [str(cell).strip() for cell in table.iloc[:-1, 0].dropna().unique()]
    is_identifier = rules[table.columns[0]].kind == "excluded" and not list_decimal_marks(
        preceding_cells
    )
    if not is_identifier and text.strip() not in {*preceding_cells, *MISSING_MARKERS}:
        raise DataError(f"the last line of {path} is not a row of the table; remove it", repr(text))


def _resolve_digits(
    label: Any,
    cells: list[str],
    rule: ColumnRule,
    schema: Schema,
    converter: CellConverter,
    decimal: str | None,
) -> ColumnRule:
    """Return the rule for a column of digits that the model may take as text."""
    if rule.kind not in ("declared", "inferred", "unknown"):
        return rule
    padded, levels = find_zero_padded(cells), schema.fitted.unassigned_spellings
    if padded in levels or (rule.kind == "declared" and levels.keys() >= {*cells} - {""}):
        return replace(rule, kind="text")
    if padded and rule.kind == "unknown" and decimal is None:
        converter.reject_column(
            label,
            "has leading zeros, so it may be text or numbers; name it with --categorical to "
            "keep the text, or set --decimal to read numbers",
            f"holds {padded!r}",
        )
    return rule


def _convert_columns(
    table: Any, rules: dict[Any, ColumnRule], converter: CellConverter, layout: Layout
) -> Any:
    """Convert the text columns, and drop blank rows and empty columns without a name."""
    pandas = import_optional("pandas")
    columns, texts = dict(table.items()), {}
    is_blank = np.ones(len(table), dtype=bool)
    for label, column in columns.items():
        if column.dtype.kind in "iufb":
            is_blank &= np.isnan(column.to_numpy())
            continue
        codes, distinct = pandas.factorize(column)
        cells = [*map(str, distinct.tolist()), ""]  # the code of an empty cell is -1
        texts[label] = codes, [cell.strip() for cell in cells] if layout.is_padded else cells
        is_blank &= np.array([not cell.strip() for cell in cells])[codes]
    has_blank_rows, converted = is_blank.any(), {}
    for label, column in columns.items():
        if label in texts:
            codes, cells = texts[label]
            codes, used = pandas.factorize(codes[~is_blank])
            values = converter.convert_cells(label, [cells[code] for code in used], rules[label])
            dtype = object if any(value is None for value in values) else None
            column = pandas.Series(values, dtype=dtype).take(codes).reset_index(drop=True)
        elif has_blank_rows:
            numbers = column.to_numpy()[~is_blank]
            is_integer = ((np.abs(numbers) < 2**53) & (numbers == numbers.round())).all()
            column = pandas.Series(numbers.astype(np.int64) if is_integer else numbers)
        if not (str(label).startswith("Unnamed:") and column.isna().all()):
            converted[label] = column
    return pandas.DataFrame(converted)
