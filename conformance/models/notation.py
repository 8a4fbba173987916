"""Formats arrays as exact Python source, for the report and for reproduction scripts."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from conformance.models.formulas import format_number

# None represents NaN, which JSON cannot encode and which is not equal to itself.
Cells = tuple[float | None, ...]

_MAX_CONSTANT_ROW_LENGTH = 16  # a constant array with longer rows is written with `np.full`
_MAX_LISTED_REPEATS = 3  # more consecutive copies of a row are written as `[row]*count`


def to_cells(values: ArrayLike) -> Cells:
    row = np.asarray(values, dtype=np.float64).tolist()
    return tuple(None if math.isnan(value) else value for value in row)


def format_list(values: Any) -> str:
    """Return the list literal of `values`, which may have any number of dimensions."""
    items = (format_list(item) if np.ndim(item) else _format_scalar(item) for item in values)
    return f"[{', '.join(items)}]"


def _format_scalar(value: float) -> str:
    return "np.nan" if math.isnan(value) else format_number(value)


def format_nested(texts: Sequence[str], shape: Sequence[int]) -> str:
    """Arrange the formatted numbers `texts` as a nested list of `shape`."""
    return str(np.reshape(texts, shape).tolist()).replace("'", "")


def list_pair_labels(feature_count: int) -> list[str]:
    """Return the labels of a flattened matrix of feature pairs."""
    pairs = itertools.product(range(feature_count), repeat=2)
    return [f"x{i}" if i == j else f"x{i}, x{j}" for i, j in pairs]


def format_rows(rows: Sequence[Sequence[float]]) -> str:
    """Return an expression for the list `rows`, with long runs of one row as `[row]*count`."""
    runs = [(format_list(row), len(list(run))) for row, run in itertools.groupby(rows)]
    operands = []
    for is_long, group in itertools.groupby(runs, key=lambda run: run[1] > _MAX_LISTED_REPEATS):
        if is_long:
            operands += [f"[{row}]*{count}" for row, count in group]
        else:
            operands.append(f"[{', '.join(row for row, count in group for _ in range(count))}]")
    return " + ".join(operands)


def format_argument(value: Any) -> str:
    """Return an expression that recreates an explainer's argument, with its dtype and layout."""
    if hasattr(value, "toarray"):
        return f"csr_matrix({format_argument(value.toarray())})"
    if not isinstance(value, np.ndarray):
        return ascii(value)
    has_long_rows = value.shape[-1] > _MAX_CONSTANT_ROW_LENGTH
    if has_long_rows and (value == value.flat[0]).all() and value.flags.c_contiguous:
        return f'np.full({value.shape}, {_format_scalar(value.flat[0])}, dtype="{value.dtype}")'
    elements = format_rows(value.tolist()) if value.ndim == 2 else format_list(value)
    order = "" if value.flags.c_contiguous else ', order="F"'
    return f'np.array({elements}, dtype="{value.dtype}"{order})'


def append_dtype(text: str, dtype: str, layout: str = "C") -> str:
    """Append `dtype` and `layout` to `text`, unless they are float64 and row-major."""
    qualifiers = [] if dtype == "float64" else [dtype]
    if layout == "F":
        qualifiers.append("column-major")
    return f"{text} as {', '.join(qualifiers)}" if qualifiers else text


def format_lime_result(weights: Sequence[str], extras: Sequence[float]) -> str:
    suffix = ", intercept {:.6g}, prediction {:.6g}".format(*extras) if extras else ""
    return f"[{', '.join(weights)}]{suffix}"


def format_value_pair(
    actual: Sequence[float], expected: Sequence[float]
) -> tuple[list[str], list[str]]:
    """Format `actual` and `expected` with enough digits to show their largest difference."""
    magnitude = max(map(abs, (*actual, *expected)))
    if not magnitude:
        return ["0"] * len(actual), ["0"] * len(expected)
    relative_error = max(abs(a - b) for a, b in zip(actual, expected, strict=True)) / magnitude
    digits = 5 if relative_error < 1e-14 else max(5, 2 - math.floor(math.log10(relative_error)))
    decimals = digits - 1 - math.floor(math.log10(magnitude))

    def format_values(values: Sequence[float]) -> list[str]:
        return [f"{round(value, decimals) + 0.0:.{digits}g}" for value in values]

    return format_values(actual), format_values(expected)
