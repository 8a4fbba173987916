"""The base class of an audit's cases: one row of the user's table, and its reference rows."""

import functools
from collections.abc import Sequence
from typing import Any, Self, override

import numpy as np
from msgspec import field
from msgspec.structs import replace

from conformance.auditing.model import AuditedModel, Score
from conformance.core.case import Case, Line, select_items
from conformance.models.formulas import Array
from conformance.models.model import Model
from conformance.models.notation import Cells
from conformance.models.rounding import ROUNDOFF, SQRT_ROUNDOFF_TOLERANCE

MAX_DIFFERING_FEATURES = 8  # between a row and its background, except in a whole-row case
MODEL_ROUNDING_COUNT = 64  # the rounding errors that one prediction is assumed to accumulate
_MAX_FORMATTED_COLUMNS = 40


class AuditCase(Case, frozen=True):
    score: Score
    # The background or training rows, in the columns of `score`.
    reference_rows: tuple[Cells, ...] = field(name="others")
    reference_indices: tuple[int, ...] = field(default=(), name="other_indices")  # in their table

    @property
    @override
    def feature_count(self) -> int:
        return len(self.score.column_indices)

    @property
    @override
    def row_count(self) -> int:
        return len(self.reference_rows)

    @property
    @override
    def labels(self) -> list[str]:
        return self.feature_names

    @property
    def feature_names(self) -> list[str]:
        return [column.name for column in self.score.columns]

    @property
    def x(self) -> Cells:
        return select_items(self.score.row, self.score.column_indices)

    @property
    def differing_features(self) -> list[int]:
        """The features in which any reference row differs from `x`."""
        return list(_find_differing_features(self))

    @property
    def uses_background_file(self) -> bool:
        """True if `reference_indices` index the user's background, and not the table."""
        return False

    def to_arrays(self) -> tuple[Array, Array]:
        """Return `x` and the reference rows, as the explainer receives them."""
        rows = self.score.encode_rows([self.x, *self.reference_rows])
        return rows[0], rows[1:]

    def list_features(self, kind: str) -> list[int]:
        return [index for index, column in enumerate(self.score.columns) if column.kind == kind]

    def replace_audited_model(self, model: AuditedModel) -> Self:
        return replace(self, score=replace(self.score, model=model))

    @override
    def get_model(self) -> Score | AuditedModel:
        return self.score.model if self.score.model.is_native else self.score

    @override
    def count_impossible_rows(self, batch: Any) -> int:
        return self.score.count_impossible_rows(batch)

    @override
    def select_rows(self, kept: Sequence[int]) -> Self:
        return replace(
            self,
            reference_rows=select_items(self.reference_rows, kept),
            reference_indices=self.reference_indices and select_items(self.reference_indices, kept),
        )

    @override
    def generate_cache_collisions(self, second_model: Model) -> list[Self]:
        return [self.select_rows(range((self.row_count + 1) // 2))]

    @override
    def format_inputs(self) -> list[Line]:
        row_text = self.format_row(self.x, range(self.feature_count))
        return [*self.format_indices(), ("row", row_text)]

    def format_row(self, row: Sequence[float | None], features: Sequence[int]) -> str:
        columns = self.score.columns
        text = ", ".join(
            f"{columns[index].name} = {columns[index].format_value(row[index])}"
            for index in features[:_MAX_FORMATTED_COLUMNS]
        )
        return text if len(features) <= _MAX_FORMATTED_COLUMNS else f"{text}, ..."

    def format_indices(self, reference_count: int = 0) -> list[Line]:
        """Format the table index of the row, and those of its first reference rows."""
        if self.score.row_index < 0:
            return []
        text = f"row {self.score.row_index}"
        if indices := self.reference_indices[:reference_count]:
            text += f", against rows {', '.join(map(str, indices))}"
        return [("index", f"{text} (counted from 0)")]


@functools.lru_cache(maxsize=1024)
def predict_case_outputs(case: AuditCase) -> Array:
    """Return the score of the row, followed by that of each reference row."""
    return case.score(np.vstack(case.to_arrays()))


def compute_output_tolerance(case: AuditCase) -> float:
    """Bound the rounding of one output, whose arithmetic is unknown and may depend on the batch."""
    fraction = max(
        SQRT_ROUNDOFF_TOLERANCE, MODEL_ROUNDING_COUNT * ROUNDOFF[case.score.model.precision]
    )
    return fraction * float(np.abs(predict_case_outputs(case)).max())


@functools.lru_cache(maxsize=1024)
def _find_differing_features(case: AuditCase) -> tuple[int, ...]:
    columns = zip(case.x, *case.reference_rows, strict=True)
    return tuple(index for index, column in enumerate(columns) if len({*column}) > 1)
