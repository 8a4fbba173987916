"""Registers the Shapley family and its laws."""

from pathlib import Path

from conformance.core.family import Family, ScriptTemplate
from conformance.families.shapley import input_laws, laws, shapley  # noqa: F401
from conformance.families.shapley.case import ShapleyCase
from conformance.families.shapley.faults import generate_faults
from conformance.families.shapley.figures import generate_glossary_figures
from conformance.families.shapley.oracle import compute_rounding_tolerance, true_values
from conformance.families.shapley.plan import list_coverage_gaps, plan_trials
from conformance.families.shapley.predicates import generate_predicates
from conformance.families.shapley.script import select_calls
from conformance.families.shapley.shrinking import SHRINK_PASSES
from conformance.families.shapley.timing import measure_enumeration_timing
from conformance.generation.shrinking import compute_complexity
from conformance.registry import register_family

register_family(
    Family(
        decorator=shapley,
        case_type=ShapleyCase,
        oracle=true_values,
        tolerance=lambda case, claims: compute_rounding_tolerance(case, claims.precision),
        plan=plan_trials,
        sizes=("narrow", "wide", "tall", "large", "glossary"),
        list_coverage_gaps=list_coverage_gaps,
        min_magnitude=1e-4,
        shrink_passes=SHRINK_PASSES,
        complexity=compute_complexity,
        generate_faults=generate_faults,
        generate_predicates=generate_predicates,
        generate_glossary_figures=generate_glossary_figures,
        measure_timing=measure_enumeration_timing,
        script_template=ScriptTemplate(
            path=Path(__file__).with_name("repro.py.jinja"), select_calls=select_calls
        ),
        audit_family="audit_shapley",
    )
)
