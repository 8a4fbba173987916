"""Registers the counterfactual family and its laws."""

from conformance.core.family import Family
from conformance.families.counterfactual import counterfactual, faults, figures, oracle, strategies
from conformance.families.counterfactual import laws as laws
from conformance.families.counterfactual.case import CounterfactualCase
from conformance.families.counterfactual.script import SCRIPT_TEMPLATE
from conformance.families.counterfactual.shrinking import SHRINK_PASSES
from conformance.generation.shrinking import compute_complexity
from conformance.registry import register_family

register_family(
    Family(
        decorator=counterfactual,
        case_type=CounterfactualCase,
        oracle=oracle.compute_expected_point,
        tolerance=oracle.compute_position_tolerance,
        error=oracle.compute_point_error,
        plan=strategies.plan_trials,
        sizes=("narrow", "wide", "glossary"),
        list_coverage_gaps=strategies.list_coverage_gaps,
        shrink_passes=SHRINK_PASSES,
        complexity=compute_complexity,
        generate_faults=faults.generate_faults,
        generate_predicates=faults.generate_predicates,
        plot_call=figures.plot_call,
        generate_glossary_figures=figures.generate_glossary_figures,
        script_template=SCRIPT_TEMPLATE,
        audit_family="audit_counterfactual",
    )
)
