"""Registers the family `native` and its laws."""

from conformance.core.family import Family
from conformance.families.native import laws as laws
from conformance.families.native import native, oracle, plan, shrinking
from conformance.families.native.case import NativeCase
from conformance.families.native.causes import CAUSE_MODEL
from conformance.families.native.script import SCRIPT_TEMPLATE
from conformance.registry import register_family

register_family(
    Family(
        decorator=native,
        case_type=NativeCase,
        oracle=oracle.compute_expected_values,
        tolerance=oracle.compute_tolerance,
        error=oracle.compute_error,
        is_valid_case=oracle.is_valid_case,
        plan=plan.plan_trials,
        sizes=("narrow", "options", "wide", "tall", "large"),
        list_coverage_gaps=plan.list_coverage_gaps,
        shrink_passes=shrinking.SHRINK_PASSES,
        complexity=shrinking.compute_complexity,
        cause_model=CAUSE_MODEL,
        has_mutable_models=True,
        script_template=SCRIPT_TEMPLATE,
        audit_family="audit_native",
    )
)
