"""Registers the audit of Shapley explainers."""

from conformance.auditing.family import COMMON_GAPS, ENCODING_GAP, AuditFamily
from conformance.families.shapley import shapley
from conformance.families.shapley.audit import diagnosis, laws, metrics, oracle, selection
from conformance.families.shapley.audit_case import ShapleyAuditCase
from conformance.registry import register_family

FAMILY = AuditFamily(
    decorator=shapley,
    case_type=ShapleyAuditCase,
    oracle=oracle.compute_expected_values,
    tolerance=oracle.compute_value_tolerance,
    error=oracle.compute_error,
    sizes=laws.SIZES,
    create_cases=selection.create_cases,
    list_coverage_gaps=lambda claims: [ENCODING_GAP, *COMMON_GAPS],
    covers_missing_values=lambda claims: True,  # each is encoded as a sentinel
    shrink_passes=diagnosis.SHRINK_PASSES,
    complexity=diagnosis.compute_complexity,
    generate_faults=diagnosis.generate_faults,
    generate_predicates=diagnosis.generate_predicates,
    metrics=metrics.METRICS,
    fault_texts={
        "values": "it gives features the wrong amounts of credit",
        "efficiency": "its numbers do not add up to the model's prediction",
        "missingness": "it credits a feature that made no difference",
    },
    pass_texts={
        "values": (
            "Its values match the exact ones in all {case_count} cases drawn from the "
            "{row_count:,} rows."
        )
    },
)
register_family(FAMILY)
