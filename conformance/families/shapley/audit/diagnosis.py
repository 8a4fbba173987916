"""Shrinks and diagnoses a failing row. The user's model is never changed."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from conformance.core.case import to_tuples
from conformance.core.faults import CasePredicate, FaultModel, generate_common_faults
from conformance.core.trial import Trial
from conformance.families.shapley.audit.oracle import compute_expected_values
from conformance.families.shapley.audit_case import ShapleyAuditCase
from conformance.generation import shrinking
from conformance.models.formulas import Array


def compute_complexity(trial: Trial[ShapleyAuditCase]) -> tuple[float, ...]:
    return trial.case.row_count, len(trial.case.differing_features)


def _shrink_differences(trial: Trial[ShapleyAuditCase]) -> Iterator[Trial[ShapleyAuditCase]]:
    """Yield trials in which the background equals the row in more features."""
    case, differing = trial.case, trial.case.differing_features
    for kept in shrinking.generate_deletions(len(differing)):
        features = {differing[index] for index in kept}
        background = tuple(
            tuple(row[index] if index in features else value for index, value in enumerate(case.x))
            for row in case.reference_rows
        )
        yield replace(trial, case=replace(case, reference_rows=background))


SHRINK_PASSES = (shrinking.shrink_rows, _shrink_differences)


def generate_faults(case: ShapleyAuditCase, actual: Array) -> Iterator[FaultModel]:
    if case.has_oracle:
        yield from generate_common_faults(compute_expected_values, case, actual)
        summary = "The background is replaced by its mean row."
        yield FaultModel("mean_baseline", summary, _predict_mean_baseline)


def _predict_mean_baseline(case: ShapleyAuditCase, actual: Array) -> Array:
    mean_row = to_tuples(case.to_arrays()[1].mean(axis=0))
    return compute_expected_values(replace(case, reference_rows=(mean_row,)))


def generate_predicates(failing_cases: Sequence[ShapleyAuditCase]) -> Iterator[CasePredicate]:
    yield CasePredicate("missing", "a missing value", lambda case: case.has_missing_values)
