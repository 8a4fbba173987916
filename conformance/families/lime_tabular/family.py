"""Registers the family `lime_tabular` and its laws."""

from pathlib import Path

from conformance.core.family import Family, ScriptTemplate
from conformance.core.scripts import select_visible_calls
from conformance.families.lime_tabular import faults, lime_tabular, oracle, strategies
from conformance.families.lime_tabular import laws as laws
from conformance.families.lime_tabular.case import TableCase
from conformance.generation import shrinking
from conformance.registry import register_family

register_family(
    Family(
        decorator=lime_tabular,
        case_type=TableCase,
        oracle=oracle.compute_expected_weights,
        tolerance=oracle.compute_weight_tolerance,
        rounding=oracle.compute_weight_rounding,
        plan=strategies.plan_trials,
        sizes=("narrow", "wide", "tall", "large"),
        list_coverage_gaps=strategies.list_coverage_gaps,
        shrink_passes=shrinking.MODEL_PASSES,
        complexity=shrinking.compute_complexity,
        generate_faults=faults.generate_faults,
        generate_predicates=faults.generate_predicates,
        script_template=ScriptTemplate(
            path=Path(__file__).with_name("repro.py.jinja"), select_calls=select_visible_calls
        ),
        audit_family="audit_lime_tabular",
    )
)
