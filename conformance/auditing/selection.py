"""Selects the rows and columns of the table from which a family creates its cases."""

import itertools
import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from conformance.auditing.case import MAX_DIFFERING_FEATURES, AuditCase
from conformance.auditing.dataset import AuditDataset, View
from conformance.core.claims import Claims
from conformance.core.trial import Size
from conformance.models.formulas import Array
from conformance.models.notation import to_cells
from conformance.options import Profile

_MAX_TRAINING_ROWS, _MIN_COMPLETE_ROWS = 500, 30
_MAX_PROBED_COLUMNS, _MAX_ADDED_OUTPUTS = 256, 100


@dataclass(frozen=True, kw_only=True)
class CaseRequest[K: Claims]:
    """The parameters that determine one group of cases."""

    dataset: AuditDataset
    claims: K
    profile: Profile
    seed: int
    size: Size
    round_number: int  # each round takes other rows, as far as the table has them

    def create_rng(self, case_number: int) -> np.random.Generator:
        """Seed by the case alone, so that all explainers get the same rows and are comparable."""
        return np.random.default_rng([self.seed, case_number])


def create_training_cases[C: AuditCase, K: Claims](
    request: CaseRequest[K], case_type: type[C]
) -> list[C]:
    """Return cases whose reference rows are a training sample.

    Such explainers synthesize new values, so they get rows without missing values.
    """
    view = request.dataset.table_view
    positions = select_complete_rows(view.rows[: view.sample_size], _MIN_COMPLETE_ROWS)
    positions = positions[:_MAX_TRAINING_ROWS]
    data, indices = view.rows[positions], tuple(view.indices[positions].tolist())
    case_count = request.profile.narrow_case_count // 12
    cases = []
    for number in range(len(data))[request.round_number * case_count :][:case_count]:
        rng, row = request.create_rng(number), data[number]
        ranked = rank_columns(view, row, rng.permutation(data)[0], rng)
        varying = (column for column in ranked if len(np.unique(data[:, column])) > 1)
        if columns := sorted(itertools.islice(varying, request.claims.max_features)):
            case = case_type(
                score=request.dataset.create_score(view, row, indices[number], columns),
                reference_rows=tuple(map(to_cells, data[:, columns])),
                reference_indices=indices,
            )
            cases.append(case)
    return cases


def select_complete_rows(rows: Array, min_count: int) -> NDArray[np.intp]:
    """Return the positions of the rows without NaN, or of all rows if those are too few."""
    positions = np.flatnonzero(~np.isnan(rows).any(axis=1))
    return positions if len(positions) >= min_count else np.arange(len(rows))


def add_missing_outputs(
    selected: NDArray[np.intp], candidates: NDArray[np.intp], outputs: NDArray[np.intp]
) -> NDArray[np.intp]:
    """Return `selected` and the first of `candidates` for each explained output that it lacks.

    Both hold positions in `outputs`, which has the index of each row's explained output.
    """
    uncovered = candidates[~np.isin(outputs[candidates], outputs[selected])]
    first_positions = np.unique(outputs[uncovered], return_index=True)[1]
    return np.append(selected, uncovered[first_positions[:_MAX_ADDED_OUTPUTS]])


def rank_columns(
    view: View, row: Array, reference_row: Array, rng: np.random.Generator
) -> list[int]:
    """Return the columns in random order, but first those that are missing or affect the output."""
    column_count, order = len(row), rng.permutation(len(row))
    if column_count <= MAX_DIFFERING_FEATURES:
        return list(map(int, order))

    def detect_changes(groups: list[NDArray[np.intp]]) -> NDArray[np.bool_]:
        masks = (np.isin(range(column_count), group) for group in groups)
        probes = [np.where(mask, reference_row, row) for mask in masks]
        scores = view.model.predict_scores(np.vstack([row, *probes]))
        has_changed: NDArray[np.bool_] = (scores[1:] != scores[0]).any(axis=1)
        return has_changed

    probed = order
    if column_count > _MAX_PROBED_COLUMNS:  # first find the blocks that affect the output
        blocks = np.array_split(order, math.isqrt(column_count))
        ranking = np.argsort(~detect_changes(blocks), kind="stable")
        probed = np.concatenate([blocks[index] for index in ranking[:MAX_DIFFERING_FEATURES]])
    priority = 2 * np.isnan(row)
    priority[probed] += detect_changes(np.array_split(probed, len(probed)))
    return list(map(int, order[np.argsort(-priority[order], kind="stable")]))
