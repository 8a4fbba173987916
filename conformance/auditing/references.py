"""Removes the table's values from an audit's verdicts, and restores a saved case from the table."""

from collections.abc import Callable

import numpy as np
from msgspec.structs import replace

from conformance.auditing.case import AuditCase
from conformance.auditing.dataset import AuditDataset
from conformance.auditing.row_reference import RowReference
from conformance.core.case import Case
from conformance.core.records import AuditSource, Call, Failure, SavedCase, Verdict
from conformance.models.notation import to_cells


def replace_rows_with_indices(
    verdict: Verdict, dataset: AuditDataset, source: AuditSource
) -> Verdict:
    """Return `verdict` with a `RowReference` for each case of its failures."""

    def convert_failure(failure: Failure) -> Failure:
        saved = replace(_map_cases(failure.saved, _create_reference), source=source)
        calls = tuple(_convert_call(call, dataset) for call in failure.calls)
        return replace(failure, saved=saved, calls=calls)

    return _map_failures(verdict, convert_failure)


def restore_saved_case(saved: SavedCase, dataset: AuditDataset) -> SavedCase:
    """Return `saved` with the values of the rows that it refers to."""
    return _map_cases(saved, lambda reference: _restore_case(reference, dataset))


def set_model_path(saved: SavedCase, path: str) -> SavedCase:
    """Set the path of the pickled model in `saved`, which holds values and not references."""
    return _map_cases(saved, lambda case: _set_case_path(case, path))


def clear_model_paths(verdict: Verdict) -> Verdict:
    """Undo `set_model_path` in the failures of `verdict`, so that it can be stored."""

    def convert_failure(failure: Failure) -> Failure:
        calls = tuple(replace(call, case=_set_case_path(call.case, "")) for call in failure.calls)
        return replace(failure, saved=set_model_path(failure.saved, ""), calls=calls)

    return _map_failures(verdict, convert_failure)


def redact_verdict(verdict: Verdict) -> Verdict:
    """Return `verdict` with no case and no message of the explainer, which can quote the table."""
    note, undecided = verdict.note, verdict.undecided
    if verdict.declined:
        note = f"It declined {verdict.declined} case(s)."
        undecided = undecided and note
    if failure := verdict.failure:
        outcome = "It gave no usable answer" if failure.call_error else "It broke the law"
        note = f"{outcome}. The case is confidential."
    if verdict.harness_error:
        note = "This is a fault in xai-conformance. Its message is confidential."
    return replace(
        verdict,
        failure=None,
        further=(),
        note=note,
        undecided=undecided,
        harness_error=verdict.harness_error and note,
        worst_error=None,
        worst_tolerance=None,
    )


def _map_failures(verdict: Verdict, convert: Callable[[Failure], Failure]) -> Verdict:
    if verdict.failure is None:
        return verdict
    first, *further = map(convert, verdict.failures)
    return replace(verdict, failure=first, further=tuple(further))


def _map_cases(saved: SavedCase, convert: Callable[[Case], Case]) -> SavedCase:
    return replace(
        saved,
        trial=replace(saved.trial, case=convert(saved.trial.case)),
        preceding_cases=tuple(map(convert, saved.preceding_cases)),
    )


def _set_case_path(case: Case, path: str) -> AuditCase:
    assert isinstance(case, AuditCase)
    return case.replace_audited_model(replace(case.score.model, path=path))


def _create_reference(case: Case) -> RowReference:
    assert isinstance(case, AuditCase)
    model = replace(case.score.model, columns=(), one_hot_groups=(), slopes=(), path="")
    skeleton = replace(case, score=replace(case.score, model=model, row=()), reference_rows=())
    return RowReference(skeleton=skeleton, differing_columns=tuple(case.differing_features))


def _convert_call(call: Call, dataset: AuditDataset) -> Call:
    assert isinstance(call.case, AuditCase)
    named_case = dataset.add_display_names(call.case)
    actual_text, expected_text = named_case.format_results(call.actual, call.expected, call.extras)
    reference = replace(
        _create_reference(call.case),
        description=tuple(named_case.format_inputs()),
        actual_text=actual_text,
        expected_text=expected_text,
    )
    return replace(call, case=reference)


def _restore_case(reference: Case, dataset: AuditDataset) -> AuditCase:
    assert isinstance(reference, RowReference)
    skeleton = reference.skeleton
    assert isinstance(skeleton, AuditCase)
    view = dataset.get_view(skeleton.score.model.is_native)
    (row,) = view.load_rows([skeleton.score.row_index])
    score = replace(skeleton.score, model=view.model, row=to_cells(row))
    if not skeleton.reference_indices:
        return replace(skeleton, score=score)
    if skeleton.uses_background_file:
        assert dataset.table.background is not None
        rows = dataset.table.background[list(skeleton.reference_indices)]
    else:
        rows = view.load_rows(list(skeleton.reference_indices))
    columns = list(score.column_indices)
    is_differing = np.isin(range(len(columns)), reference.differing_columns)
    reference_rows = np.where(is_differing, rows[:, columns], row[columns])
    return replace(skeleton, score=score, reference_rows=tuple(map(to_cells, reference_rows)))
