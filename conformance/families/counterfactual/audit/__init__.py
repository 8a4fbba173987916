"""Registers the audit of counterfactual explainers."""

from conformance.auditing.family import COMMON_GAPS, ENCODING_GAP, AuditFamily
from conformance.families.counterfactual import counterfactual
from conformance.families.counterfactual.audit import laws, metrics, oracle, selection  # noqa: F401
from conformance.families.counterfactual.audit_case import CounterfactualAuditCase
from conformance.registry import register_family

register_family(
    AuditFamily(
        decorator=counterfactual,
        case_type=CounterfactualAuditCase,
        oracle=oracle.find_nearest_valid_row,
        tolerance=oracle.compute_point_tolerance,
        error=lambda case, actual, claims: 0.0,  # any valid point may be correct
        is_valid_case=oracle.is_solvable,
        create_cases=selection.create_cases,
        list_coverage_gaps=lambda claims: [
            "Rows with missing values, unless nearly all rows have some.",
            ENCODING_GAP,
            *COMMON_GAPS,
        ],
        metrics=metrics.METRICS,
        fault_texts={
            "validity": "a change that it suggests does not change the outcome",
            "minimality": "a row of the table is a smaller change than the one that it suggests",
            "bounds": "it suggests values outside the table's range",
            "frozen_features": "it changes a feature that must stay fixed",
        },
        pass_texts={
            "validity": "All {case_count} changes that it suggested do change the outcome."
        },
    )
)
