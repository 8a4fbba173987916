"""Selects the rows that a Shapley explainer explains, and the background of each."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from conformance.auditing.case import MAX_DIFFERING_FEATURES
from conformance.auditing.dataset import View
from conformance.auditing.selection import CaseRequest, add_missing_outputs, rank_columns
from conformance.families.shapley.audit_case import ShapleyAuditCase
from conformance.models.notation import to_cells

# By size. The cases cycle through the counts. "wide" cases are whole rows.
_BACKGROUND_ROW_COUNTS = {"narrow": (8, 1, 4, 16), "tall": (100,), "wide": (2, 1, 8, 100)}
_WHOLE_ROW_BUDGET = 1 << 18  # model rows for the enumeration of one whole row, where possible
_MAX_EXPOSED_COLUMNS = 12  # with more, a model-agnostic explainer gets only the differing ones


def create_cases(request: CaseRequest[Any]) -> list[ShapleyAuditCase]:
    view = request.dataset.table_view
    return create_view_cases(request, view, np.arange(len(view.rows)))


def create_view_cases(
    request: CaseRequest[Any], view: View, pool: NDArray[np.intp]
) -> list[ShapleyAuditCase]:
    """Return cases whose rows and backgrounds are at the positions `pool` of `view.rows`."""
    case_count = _count_cases(request, view)
    first_number = request.round_number * case_count
    sample = np.roll(pool[pool < view.sample_size], -first_number)
    positions = np.resize(sample, case_count)
    if request.size == "narrow":
        if not request.claims.sampled and not request.round_number:
            positions = np.append(positions, pool[pool >= view.sample_size])  # the notable rows
        dataset = request.dataset
        outputs = dataset.predict_explained(dataset.table_view.rows)[1]
        positions = add_missing_outputs(positions, sample, outputs)
    return [
        _create_case(request, view, pool, position, number)
        for number, position in enumerate(positions.tolist(), start=first_number)
    ]


def _count_cases(request: CaseRequest[Any], view: View) -> int:
    match request.size:
        case "narrow":
            return request.profile.narrow_case_count // (12 if request.claims.sampled else 4)
        case "tall":
            return 1
        case "wide" if view.feature_count > MAX_DIFFERING_FEATURES:
            return len(_BACKGROUND_ROW_COUNTS["wide"]) * request.profile.rounds
    return 0


def _create_case(
    request: CaseRequest[Any], view: View, pool: NDArray[np.intp], position: int, number: int
) -> ShapleyAuditCase:
    claims, feature_count = request.claims, view.feature_count
    rng, row = request.create_rng(number), view.rows[position]
    row_counts = _BACKGROUND_ROW_COUNTS[request.size]
    row_count = row_counts[number % len(row_counts)]
    if request.size == "wide" and not view.model.slopes:
        row_count = min(row_count, max(_WHOLE_ROW_BUDGET >> feature_count, 1))
    positions = rng.permutation(pool)[: min(row_count, claims.max_background or row_count)]
    background, differing = view.rows[positions], list(range(feature_count))
    if request.size != "wide":
        ranked = rank_columns(view, row, background[0], rng)
        differing = ranked[: min(MAX_DIFFERING_FEATURES, claims.max_features)]
    background = np.where(np.isin(range(feature_count), differing), background, row)
    exposes_all = view.model.is_native or feature_count <= min(
        claims.max_features, _MAX_EXPOSED_COLUMNS
    )
    columns = list(range(feature_count)) if exposes_all else sorted(differing)
    return ShapleyAuditCase(
        score=request.dataset.create_score(view, row, int(view.indices[position]), columns),
        reference_rows=tuple(map(to_cells, background[:, columns])),
        reference_indices=tuple(view.indices[positions].tolist()),
    )
