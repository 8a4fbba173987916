"""Converts rows of numbers to a data frame with the dtypes of the user's table."""

import operator
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from conformance.auditing.dependencies import import_optional
from conformance.models.formulas import Array

# A column's label and dtype. In place of its dtype, a column of codes has a tuple: the
# CategoricalDtype of its levels, the dtype that the model gets, and whether missing is None.
type ColumnType = tuple[Any, Any]
type _Block = tuple[Any, Any]  # values with a row for each column, and the column indices


class FrameDecoder:
    """Builds frames from one array for each dtype, so that numeric columns cost no pandas call."""

    def __init__(self, column_types: Sequence[ColumnType]) -> None:
        self._pandas = pandas = import_optional("pandas")
        self._create_frame = import_optional("pandas.api.internals").create_dataframe_from_blocks
        self._column_types = list(column_types)
        self._labels = pandas.Index([label for label, _ in column_types])
        numeric, booleans = defaultdict(list), {}
        self._extensions, self._lookups = {}, {}
        for index, (_, dtype) in enumerate(column_types):
            if isinstance(dtype, np.dtype):
                numeric[dtype].append(index)
            elif not isinstance(dtype, tuple):
                self._extensions[index] = dtype
            elif isinstance(dtype[1], np.dtype) and dtype[1].kind == "b":
                levels = dtype[0].categories.to_numpy()
                booleans[index] = levels[0], levels[-1]
            else:
                self._lookups[index] = self._create_lookup(*dtype)
        self._numeric = {dtype: np.array(indices) for dtype, indices in numeric.items()}
        self._boolean_indices = np.array(list(booleans), dtype=np.intp)
        self._boolean_levels = np.array(list(booleans.values()), dtype=bool).reshape(-1, 2)

    def matches(self, column_types: Sequence[ColumnType]) -> bool:
        return len(column_types) == len(self._column_types) and all(
            map(operator.is_, column_types, self._column_types, strict=True)
        )

    def decode_rows(self, rows: Array) -> Any:
        """Return a new frame. A code that an explainer synthesized becomes the nearest level."""
        columns = np.asarray(rows, dtype=np.float64).T
        if len(columns) != len(self._labels):
            raise ValueError(f"rows have {len(columns)} columns, expected {len(self._labels)}")
        blocks = [
            *self._decode_numbers(columns),
            *self._decode_booleans(columns),
            *self._decode_levels(columns),
        ]
        return self._create_frame(
            [block for block in blocks if len(block[1])],
            index=self._pandas.RangeIndex(len(rows)),
            columns=self._labels.view(),
        )

    def _create_lookup(self, levels: Any, dtype: Any, has_none: bool) -> Any:
        """Return an array of the value of each code, followed by the missing value."""
        codes = np.append(np.arange(len(levels.categories)), -1)
        values = self._pandas.Series(self._pandas.Categorical.from_codes(codes, dtype=levels))
        values = values.astype(dtype)
        if isinstance(dtype, np.dtype) and dtype.kind not in "mM":
            return (values.where(values.notna(), None) if has_none else values).to_numpy()
        return values.array

    def _decode_numbers(self, columns: Array) -> Iterator[_Block]:
        """An integer column stays float64 if its dtype cannot hold the values."""
        for dtype, indices in self._numeric.items():
            values = columns if len(indices) == len(columns) else columns[indices]
            with np.errstate(invalid="ignore", over="ignore"):
                converted = values.astype(dtype)
            if dtype.kind == "f" or (is_exact := (converted == values).all(axis=1)).all():
                yield converted, indices
            else:
                yield converted[is_exact], indices[is_exact]
                yield values[~is_exact], indices[~is_exact]
        for index, dtype in self._extensions.items():
            values = columns[index]
            if dtype.kind == "f" or (values == values.round()).all():
                yield self._pandas.Series(values).astype(dtype).array, np.array([index])
            else:
                yield values[None].copy(), np.array([index])

    def _decode_booleans(self, columns: Array) -> Iterator[_Block]:
        if not len(indices := self._boolean_indices):
            return
        codes = columns if len(indices) == len(columns) else columns[indices]
        first, last = self._boolean_levels[:, :1], self._boolean_levels[:, 1:]
        values, is_missing = ((codes > 0.5) & (first != last)) ^ first, np.isnan(codes)
        if not (has_missing := is_missing.any(axis=1)).any():
            yield values, indices
            return
        yield values[~has_missing], indices[~has_missing]
        objects = values[has_missing].astype(object)
        objects[is_missing[has_missing]] = np.nan
        yield objects, indices[has_missing]

    def _decode_levels(self, columns: Array) -> Iterator[_Block]:
        for index, lookup in self._lookups.items():
            missing_code, values = len(lookup) - 1, columns[index]
            codes = np.clip(values.round(), 0, max(missing_code - 1, 0))
            decoded = lookup.take(np.where(np.isnan(values), missing_code, codes).astype(np.intp))
            yield decoded[None] if isinstance(decoded, np.ndarray) else decoded, np.array([index])
