"""Summarizes a user's table in one pass, and keeps only the rows that an audit needs."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from conformance.auditing.encoding import create_encoding, create_row_reader, encode_background
from conformance.auditing.model import Column
from conformance.auditing.names import format_counts, normalize_text
from conformance.auditing.predictor import UserModel
from conformance.errors import DataError, UsageError
from conformance.models.formulas import Array

_MAX_SAMPLE_ROWS = 1000
# The fingerprint hashes chunk by chunk, so it depends on these two sizes.
_CHUNK_CELLS, _MIN_CHUNK_ROWS = 1 << 18, 4096
_NOTABLE_COLUMN_COUNT, _RARE_VALUE_ROWS = 4, 200_000


@dataclass(frozen=True, kw_only=True)
class Table:
    columns: tuple[Column, ...]
    row_count: int
    fingerprint: str
    sample: Array  # rows in random order
    sample_indices: NDArray[np.intp]
    notable_rows: Array  # rows with an extreme, missing or rare value
    notable_indices: NDArray[np.intp]
    one_hot_groups: tuple[tuple[int, ...], ...]
    load_rows: Callable[[Any], Array]  # takes row indices or a slice
    levels: dict[int, Any]  # by column index, a pandas Index of the categories in code order
    background: Array | None
    notes: tuple[str, ...]  # for the report; they name columns and counts, never a cell


def scan_table(
    data: Any,
    model: UserModel,
    categorical: Collection[str],
    seed: int,
    background: Any = None,
    notes: Sequence[str] = (),
) -> Table:
    """Summarize the features `data`, and set `model.frame` so that it can decode rows."""
    encoding = create_encoding(data, model, background)
    names, levels = encoding.names, encoding.levels
    normalized_names = {*map(normalize_text, names)}
    for name in categorical:
        if normalize_text(name) not in normalized_names:
            raise UsageError(f"the table has no column {name!r} to treat as categorical")
    row_count, column_count = data.shape
    if row_count < 2:
        raise UsageError("the table has one row, and an explanation compares rows")
    model.frame, read_rows = encoding.column_types, create_row_reader(data, levels)

    level_texts = [list(map(str, index.tolist())) for index in encoding.table_levels.values()]
    digest = hashlib.sha256(repr((names, level_texts)).encode())
    low, high = np.full(column_count, np.nan), np.full(column_count, np.nan)
    is_integer, first_missing = np.ones(column_count, dtype=bool), np.full(column_count, -1)
    chunk_size = max(_CHUNK_CELLS // column_count, _MIN_CHUNK_ROWS)
    for start in range(0, row_count, chunk_size):
        rows = read_rows(slice(start, start + chunk_size))
        digest.update(np.ascontiguousarray(rows.T).data)
        low, high = np.fmin(low, np.fmin.reduce(rows)), np.fmax(high, np.fmax.reduce(rows))
        if (is_infinite := np.isinf(low) | np.isinf(high)).any():
            summary = "a column holds infinity; replace it with a number or a missing value"
            raise DataError(summary, repr(names[is_infinite.argmax()]))
        is_integer[is_integer] = ~(rows[:, is_integer] % 1 > 0).any(axis=0)
        for index in np.flatnonzero(np.isnan(rows.sum(axis=0)) & (first_missing < 0)):
            first_missing[index] = start + np.isnan(rows[:, index]).argmax()
    low, high = np.nan_to_num(low), np.nan_to_num(high)

    declared_names = {*map(normalize_text, categorical)}
    fitted_columns = model.fitted_categories.match_columns(list(getattr(data, "columns", names)))

    def create_column(index: int) -> Column:
        is_category = (
            index in levels
            or fitted_columns[index]
            or normalize_text(names[index]) in declared_names
        )
        return Column(
            name=names[index],
            kind="category" if is_category else "integer" if is_integer[index] else "real",
            low=float(low[index]),
            high=float(high[index]),
        )

    columns = tuple(map(create_column, range(column_count)))
    rng = np.random.default_rng(seed)
    sample_indices = rng.choice(row_count, min(row_count, _MAX_SAMPLE_ROWS), replace=False)
    notable_indices = _find_notable_rows(data, levels, first_missing, rng)
    sample = read_rows(sample_indices)
    added_counts: dict[object, int] = {
        names[index]: count
        for index in levels
        if (count := len(levels[index]) - len(encoding.table_levels[index]))
    }
    if added_counts:
        notes = [*notes, f"Categories that only the background has: {format_counts(added_counts)}."]
    return Table(
        columns=columns,
        row_count=row_count,
        fingerprint=digest.hexdigest(),
        sample=sample,
        sample_indices=sample_indices,
        notable_rows=read_rows(notable_indices),
        notable_indices=notable_indices,
        one_hot_groups=_find_one_hot_groups(columns, sample),
        load_rows=read_rows,
        levels=levels,
        background=None if background is None else encode_background(background, levels),
        notes=tuple(notes),
    )


def _find_notable_rows(
    data: Any, levels: dict[int, Any], first_missing: NDArray[np.intp], rng: np.random.Generator
) -> NDArray[np.intp]:
    """Return the indices of rows with a missing, extreme or rare value in a few random columns."""
    indices = list(rng.permutation(first_missing[first_missing >= 0])[:_NOTABLE_COLUMN_COUNT])
    for index in rng.permutation(data.shape[1])[:_NOTABLE_COLUMN_COUNT]:
        selected = getattr(data, "iloc", data)[:, [index]]
        column_levels = {0: levels[index]} if index in levels else {}
        column = create_row_reader(selected, column_levels)(slice(None))[:, 0]
        if not np.isnan(column).all():
            head = column[:_RARE_VALUE_ROWS]
            _, first_indices, counts = np.unique(head, return_index=True, return_counts=True)
            indices += [np.nanargmin(column), np.nanargmax(column), first_indices[counts.argmin()]]
    return np.array(indices, dtype=np.intp)


def _find_one_hot_groups(columns: Sequence[Column], sample: Array) -> tuple[tuple[int, ...], ...]:
    groups = defaultdict(list)
    for index, column in enumerate(columns):
        if (column.low, column.high) == (0, 1) and column.kind != "real":
            groups[column.name.rpartition("_")[0]].append(index)
    return tuple(
        tuple(group) for group in groups.values() if (sample[:, group].sum(axis=1) == 1).all()
    )
