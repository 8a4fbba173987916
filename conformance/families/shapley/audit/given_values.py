"""Precomputed Shapley values, as an explainer that looks them up."""

import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np
from msgspec.structs import replace

from conformance.auditing.case import predict_case_outputs
from conformance.auditing.dataset import AuditDataset
from conformance.auditing.selection import add_missing_outputs
from conformance.core.decorator import Explainer
from conformance.core.trial import Trial
from conformance.families.shapley import shapley
from conformance.families.shapley.audit.exports import estimate_rounding, parse_export
from conformance.families.shapley.audit.oracle import compute_value_tolerance
from conformance.families.shapley.audit_case import MAX_ENUMERATED_ROWS, ShapleyAuditCase
from conformance.families.shapley.claims import ShapleyClaims
from conformance.models.formulas import Array
from conformance.models.notation import Cells, to_cells

EXPLAINER_NAME = "given values"
# The other laws vary the case, for which there are no precomputed values.
APPLICABLE_LAWS = ("audit_shapley.values", "audit_shapley.efficiency")

_MAX_SUMMED_ROWS, _WORST_ROW_COUNT = 100_000, 4
_MIN_RANDOM_ROWS, _MAX_RANDOM_ROWS = 20, 200
_ENUMERATION_BUDGET = 1 << 22  # model rows, over the random cases
_MAX_CASE_CELLS = 1 << 23  # background cells, over the random cases
_CLAIMS = ShapleyClaims(precision="float32")


class GivenValues:
    def __init__(self, source: Any, dataset: AuditDataset, seed: int) -> None:
        table, background = dataset.table, dataset.table.background
        self._dataset, self._rng = dataset, np.random.default_rng(seed)
        self._values, given_bases = parse_export(source, dataset)
        self._value_tolerance = estimate_rounding(self._values)
        self._base_tolerance = 0.0 if given_bases is None else estimate_rounding(given_bases)
        self._has_base_values = given_bases is not None or background is None
        summed_count = min(table.row_count, _MAX_SUMMED_ROWS)
        summed_indices = self._rng.choice(table.row_count, summed_count, replace=False)
        self._indices = np.union1d(summed_indices, table.notable_indices)
        predictions, self._outputs = dataset.predict_explained(table.load_rows(self._indices))
        self._implied_bases = predictions - self._values[self._indices].sum(axis=1)
        if background is not None:
            dataset.model.predict_validated(background, "the background")
        if given_bases is not None:
            self._bases = given_bases[self._indices]
        elif background is not None:
            self._bases = dataset.predict_outputs(background).mean(axis=0)[self._outputs]
        else:  # all rows of one output must have the same base value
            self._bases = np.empty(len(self._indices))
            for output in np.unique(self._outputs):
                has_output = self._outputs == output
                self._bases[has_output] = np.median(self._implied_bases[has_output])
            self._base_tolerance = len(table.columns) * self._value_tolerance

    def create_trials(self) -> list[Trial[ShapleyAuditCase]]:
        """Return trials for the rows with the largest efficiency errors and for the notable rows.

        Add a random row from each part of the table, and one for each explained output.
        """
        table, count = self._dataset.table, len(self._indices)
        worst = np.argsort(-np.abs(self._implied_bases - self._bases))[:_WORST_ROW_COUNT]
        parts = np.array_split(np.arange(count), min(self._count_random_rows(), count))
        notable = np.searchsorted(self._indices, table.notable_indices)
        positions = np.concatenate([worst, notable, [self._rng.choice(part) for part in parts]])
        positions = add_missing_outputs(positions, self._rng.permutation(count), self._outputs)
        background = () if table.background is None else tuple(map(to_cells, table.background))
        cases: dict[bytes, ShapleyAuditCase] = {}
        for row_index in self._indices[positions].tolist():
            case = self._create_case(row_index, background)
            # Among duplicate rows, the one with the largest error comes first.
            cases.setdefault(case.to_arrays()[0].tobytes(), case)
        return [Trial(case, index=index) for index, case in enumerate(cases.values())]

    def update_case(self, case: ShapleyAuditCase) -> ShapleyAuditCase:
        """Return `case` with the tolerances and the base value of these values."""
        base_value = float(self._bases[np.searchsorted(self._indices, case.score.row_index)])
        return replace(
            case,
            file_tolerance=self._value_tolerance,
            base_value=base_value if self._has_base_values else None,
            base_tolerance=self._base_tolerance,
        )

    def create_explainer(self, cases: Sequence[ShapleyAuditCase]) -> Explainer:
        """Return an explainer that has the values of `cases`, and declines any other case."""

        # It is nested so that it is pickled by value, and the worker does not import this module.
        def make_key(x: Array, background: Array | None) -> tuple[bytes, int]:
            return x.tobytes(), 0 if background is None else zlib.crc32(background.tobytes())

        values_by_key = {
            make_key(**case.build_arguments()): self._values[case.score.row_index] for case in cases
        }

        @shapley(precision=_CLAIMS.precision, max_features=self._values.shape[1])
        def explain(model: object, x: Array, background: Array | None) -> Array:
            if (values := values_by_key.get(make_key(x, background))) is None:
                raise NotImplementedError("the values are for one background")
            return np.array(values)

        return explain

    def _create_case(self, row_index: int, background: tuple[Cells, ...]) -> ShapleyAuditCase:
        dataset = self._dataset
        (row,) = dataset.table.load_rows([row_index])
        case = self.update_case(
            ShapleyAuditCase(
                score=dataset.create_score(dataset.table_view, row, row_index, range(len(row))),
                reference_rows=background,
                reference_indices=tuple(range(len(background))),
                uses_background_file=True,
            )
        )
        if case.base_value is None or not background:
            return case
        # Values with another base value belong to another game, for which there is no oracle.
        total_case = replace(case, reference_rows=(), reference_indices=())
        tolerance = compute_value_tolerance(total_case, _CLAIMS, len(background))
        base_error = abs(case.base_value - predict_case_outputs(case)[1:].mean())
        return case if base_error <= tolerance + case.base_tolerance else total_case

    def _count_random_rows(self) -> int:
        background, feature_count = self._dataset.table.background, self._values.shape[1]
        row_count = 1 if background is None else len(background)
        count = min(_MAX_RANDOM_ROWS, _MAX_CASE_CELLS // (row_count * feature_count))
        is_enumerated = background is not None and not self._dataset.table_view.model.slopes
        if is_enumerated and (rows_per_case := row_count << feature_count) <= MAX_ENUMERATED_ROWS:
            count = min(count, _ENUMERATION_BUDGET // rows_per_case)
        return max(count, _MIN_RANDOM_ROWS)
