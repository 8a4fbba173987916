"""Reads a user's model and tables from files."""

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from conformance.auditing.delimited import bind_text, read_delimited
from conformance.auditing.dependencies import import_optional
from conformance.auditing.layout import SEARCHED_LINE_COUNT, list_layouts
from conformance.auditing.names import format_names
from conformance.auditing.schema import Schema
from conformance.errors import DataError, UsageError, format_exception


def read_model(path: Path) -> Any:
    joblib = import_optional("joblib")
    try:
        return joblib.load(path)
    except Exception as error:
        raise _create_read_error(path, error, "a joblib file") from None


def read_table(
    path: Path, schema: Schema, decimal: str | None = None, encoding: str | None = None
) -> tuple[Any, list[str]]:
    """Return a data frame with every column of the file, and notes for the report."""
    pandas, suffix = import_optional("pandas"), path.suffix.lower()
    if suffix in (".xls", ".ods"):
        raise UsageError(f"{path} is in an unsupported workbook format; save it as .xlsx or CSV")
    try:
        if suffix in (".parquet", ".pq"):
            return pandas.read_parquet(path), []
        if suffix == ".xlsx":
            return _read_workbook(path, schema)
        read_csv = functools.partial(pandas.read_csv, path, encoding=encoding or "utf-8-sig")
        return read_delimited(path, read_csv, schema, decimal)
    except UsageError:
        raise
    except UnicodeError:
        raise UsageError(
            f"{path} is not {encoding or 'UTF-8'} text; name its encoding, as in --encoding cp1252"
        ) from None
    except Exception as error:  # each parser and decompressor has its own exception types
        raise _create_read_error(path, error, "a table") from None


def _create_read_error(path: Path, error: Exception, expected: str) -> UsageError:
    if isinstance(error, OSError) and error.errno:
        return UsageError(f"cannot read {path}: {error.strerror}")
    return DataError(f"cannot read {path} as {expected}; check its format", format_exception(error))


def _read_workbook(path: Path, schema: Schema) -> tuple[Any, list[str]]:
    """Read the one sheet that holds the table, by the same rules as a CSV file."""
    pandas = import_optional("pandas")
    import_optional("openpyxl")
    sheets = pandas.read_excel(
        path, sheet_name=None, header=None, dtype=object, na_filter=False, engine="openpyxl"
    )
    texts = {
        name: sheet.to_csv(header=False, index=False, na_rep="#ERROR")
        for name, sheet in sheets.items()
        if not sheet.empty
    }
    read_csv = bind_text(_select_sheet(path, texts, schema.names))
    return read_delimited(path, read_csv, schema, None, separators=",")


def _select_sheet(path: Path, texts: dict[str, str], names: Sequence[str]) -> str:
    """Return the text of the sheet that has the most of the model's `names`."""
    counts = {
        sheet: layout.matched_name_count
        for sheet, text in texts.items()
        for layout in list_layouts(text.splitlines()[:SEARCHED_LINE_COUNT], names, ",")
    }
    candidates = [sheet for sheet, count in counts.items() if count == max(counts.values())]
    if len(candidates) > 1:
        summary = f"{len(candidates)} sheets of {path} may hold the table; keep only one"
        raise DataError(summary, format_names(candidates))
    return texts[candidates[0]] if candidates else ""
