"""A user's model, as the cases of an audit refer to it."""

import functools
import pickle
from pathlib import Path
from typing import Annotated, Any, Literal, Protocol, override

import msgspec
import numpy as np
from msgspec import field
from numpy.typing import NDArray

from conformance.errors import DataError, UsageError, format_exception
from conformance.models.formulas import Array, format_number
from conformance.models.notation import Cells
from conformance.models.rounding import Precision
from conformance.models.spec import ModelSpec, Namespace

MIN_MARGIN = 1e-9  # a score is past a boundary if it is higher by this much
_MAX_BATCH_CELLS = 1 << 22


class Column(msgspec.Struct, frozen=True, omit_defaults=True):
    """The metadata of a feature. Cases hold only numbers, so a category is its code."""

    name: str
    kind: Literal["real", "integer", "category"] = "real"
    low: float = 0.0
    high: float = 0.0
    levels: tuple[str, ...] = ()  # by code; set only for display, as there may be very many

    @property
    def missing_sentinel(self) -> float:
        """The out-of-range number that replaces NaN for a model-agnostic explainer."""
        return float(np.floor(2 * self.low - self.high)) - 1.4375

    def format_value(self, value: float | None) -> str:
        if value is None:
            return "missing"
        if not self.levels:
            return format_number(value)
        # The model gets the nearest level for a code that an explainer has synthesized.
        level = self.levels[min(max(round(value), 0), len(self.levels) - 1)]
        return level if level == level.strip() and level not in ("", "missing") else repr(level)


class Predictor(Protocol):
    estimator: Any

    def predict_scores(self, rows: Array, is_native: bool) -> Array:
        """Return shape (rows, outputs). If `is_native`, `rows` are the last step's input."""

    def predict_class_indices(self, rows: Array) -> NDArray[np.intp]:
        """Return the class that the model's own `predict` gives each row."""


class AuditedModel(ModelSpec, frozen=True):
    """A handle to a pickled `Predictor`, which is too large to send with each case."""

    fingerprint: Annotated[str, msgspec.Meta(pattern=r"\A[0-9a-f]+\Z")]
    columns: tuple[Column, ...]
    precision: Precision = "float64"  # of its outputs
    is_native: bool = False  # the explainer gets the estimator, and not a function
    tree_count: int = field(default=1, name="trees")
    # Groups of columns of which a real row has exactly one set.
    one_hot_groups: tuple[tuple[int, ...], ...] = field(default=(), name="one_hot")
    slopes: tuple[tuple[float, ...], ...] = ()  # by output and column, if its scores are linear
    max_output: float = 0.0  # in absolute value, over a sample of the table
    # The temporary pickle. The constraint applies only to decoding: it stops a results file from
    # naming a file to unpickle.
    path: Annotated[str, msgspec.Meta(max_length=0)] = ""

    @property
    def file_name(self) -> str:
        return f"model-{self.fingerprint}.pickle"

    def predict_scores(self, rows: Array) -> Array:
        predictor = _load_cached_predictor(self.path)
        description = "a row that mixes or varies those of the table"
        try:
            scores = predictor.predict_scores(rows, self.is_native)
        except Exception as error:
            raise DataError(f"the model fails on {description}", format_exception(error)) from None
        if not np.isfinite(scores).all():
            raise UsageError(f"the model returns NaN or infinity for {description}")
        return scores

    def predict_classes(self, rows: Array) -> NDArray[np.intp]:
        return _load_cached_predictor(self.path).predict_class_indices(rows)

    @override
    def build(self) -> Namespace:
        return {"model": _load_predictor(self.path).estimator}

    @override
    def snapshot_state(self, namespace: Namespace) -> dict[str, object]:
        return {}


class Score(msgspec.Struct, frozen=True, omit_defaults=True, cache_hash=True):
    """One output as a function of `column_indices`. The other columns keep the values of `row`."""

    model: AuditedModel
    row: Cells
    column_indices: tuple[int, ...] = field(name="shown")
    output: int = 0
    sign: float = 1.0
    offset: float = 0.0
    # The highest of the other outputs is subtracted.
    uses_class_margin: bool = field(default=False, name="over_rivals")
    row_index: int = -1  # in the table
    # If set, the score is clipped to be above `boundary` exactly where `predict` gives this class.
    target_class: int | None = None
    boundary: float = 0.0

    @property
    def columns(self) -> list[Column]:
        return [self.model.columns[index] for index in self.column_indices]

    def __call__(self, batch: Any) -> Array:
        rows = np.asarray(batch, dtype=np.float64)
        chunk_size = max(_MAX_BATCH_CELLS // len(self.row), 1)
        starts = range(0, max(len(rows), 1), chunk_size)
        chunks = (rows[start : start + chunk_size] for start in starts)
        return np.concatenate([self._predict_rows(self.expand_rows(chunk)) for chunk in chunks])

    def expand_rows(self, batch: Array) -> Array:
        """Convert rows of `column_indices` to full rows, as the model receives them."""
        if not self.model.is_native:
            sentinels = [column.missing_sentinel for column in self.columns]
            batch = np.where(batch == sentinels, np.nan, batch)
        if len(self.column_indices) == len(self.row):
            return batch.reshape(len(batch), len(self.row))
        rows = np.tile(np.array(self.row, dtype=np.float64), (len(batch), 1))
        rows[:, self.column_indices] = batch
        return rows

    def encode_rows(self, rows: Any) -> Array:
        """Convert rows of cells to the array that the explainer receives."""
        array = np.array(rows, dtype=np.float64)
        sentinels = [column.missing_sentinel for column in self.columns]
        return array if self.model.is_native else np.where(np.isnan(array), sentinels, array)

    def count_impossible_rows(self, batch: Any) -> int:
        """Count rows with an out-of-range value, a fractional integer or an invalid one-hot."""
        rows, columns = np.asarray(batch, dtype=np.float64), self.columns
        low, high, sentinel = np.array([(c.low, c.high, c.missing_sentinel) for c in columns]).T
        is_fractional = [column.kind != "real" for column in columns] & (rows != rows.round())
        is_invalid = ((rows < low) | (rows > high) | is_fractional) & (rows != sentinel)
        is_impossible = is_invalid.any(axis=1)
        for group in self.model.one_hot_groups:
            if {*group} <= {*self.column_indices}:
                group_indices = [self.column_indices.index(index) for index in group]
                is_impossible |= rows[:, group_indices].sum(axis=1) != 1
        return int(is_impossible.sum())

    def _predict_rows(self, rows: Array) -> Array:
        scores = self.model.predict_scores(rows)
        selected = scores[:, self.output]
        if self.uses_class_margin:
            selected = selected - np.delete(scores, self.output, axis=1).max(axis=1)
        outputs: Array = self.offset + self.sign * selected
        if self.target_class is None:
            return outputs
        return np.where(
            self.model.predict_classes(rows) == self.target_class,
            np.maximum(outputs, self.boundary + MIN_MARGIN),
            np.minimum(outputs, self.boundary),
        )


def _load_predictor(path: str) -> Predictor:
    if not Path(path).is_file():
        raise UsageError(f"the temporary copy of the audited model, {path!r}, does not exist")
    predictor: Predictor = pickle.loads(Path(path).read_bytes())
    return predictor


_load_cached_predictor = functools.lru_cache(maxsize=2)(_load_predictor)
