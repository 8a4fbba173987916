"""Registers the EERM family and its laws."""

from conformance.core.family import Family
from conformance.families.eerm import eerm, faults, figures, oracle, strategies
from conformance.families.eerm import laws as laws
from conformance.families.eerm.case import EermCase
from conformance.generation import shrinking
from conformance.registry import register_family

register_family(
    Family(
        decorator=eerm,
        case_type=EermCase,
        oracle=oracle.compute_expected_fit,
        tolerance=oracle.compute_fit_tolerance,
        plan=strategies.plan_trials,
        sizes=("narrow", "wide", "tall", "glossary"),
        list_coverage_gaps=strategies.list_coverage_gaps,
        shrink_passes=shrinking.DATA_PASSES,
        complexity=shrinking.compute_complexity,
        generate_faults=faults.generate_faults,
        generate_predicates=faults.generate_predicates,
        generate_glossary_figures=figures.generate_glossary_figures,
    )
)
