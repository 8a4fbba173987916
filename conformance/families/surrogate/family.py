"""Registers the surrogate family and its laws."""

from conformance.core.family import Family
from conformance.families.surrogate import faults, figures, oracle, strategies, surrogate
from conformance.families.surrogate import laws as laws
from conformance.families.surrogate.case import SurrogateCase
from conformance.generation import shrinking
from conformance.registry import register_family

register_family(
    Family(
        decorator=surrogate,
        case_type=SurrogateCase,
        oracle=oracle.compute_expected_values,
        tolerance=oracle.compute_slope_tolerance,
        rounding=oracle.compute_slope_rounding,
        plan=strategies.plan_trials,
        sizes=("narrow", "wide", "glossary"),
        list_coverage_gaps=strategies.list_coverage_gaps,
        shrink_passes=shrinking.MODEL_PASSES,
        complexity=shrinking.compute_complexity,
        generate_faults=faults.generate_faults,
        generate_predicates=faults.generate_predicates,
        plot_call=figures.plot_call,
        generate_glossary_figures=figures.generate_glossary_figures,
    )
)
