"""Registers the relevance family and its laws."""

from conformance.core.family import Family
from conformance.families.relevance import faults, figures, oracle, relevance, strategies
from conformance.families.relevance import laws as laws
from conformance.families.relevance.case import ImageCase
from conformance.families.relevance.shrinking import SHRINK_PASSES
from conformance.generation.shrinking import compute_complexity
from conformance.registry import register_family

register_family(
    Family(
        decorator=relevance,
        case_type=ImageCase,
        oracle=oracle.compute_expected_drops,
        tolerance=oracle.compute_drop_tolerance,
        error=oracle.compute_ranking_error,
        plan=strategies.plan_trials,
        sizes=("narrow", "wide", "large", "glossary"),
        list_coverage_gaps=strategies.list_coverage_gaps,
        shrink_passes=SHRINK_PASSES,
        complexity=compute_complexity,
        generate_faults=faults.generate_faults,
        generate_predicates=faults.generate_predicates,
        plot_call=figures.plot_call,
        generate_glossary_figures=figures.generate_glossary_figures,
    )
)
