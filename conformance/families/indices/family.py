"""Registers the four index families and their laws."""

import dataclasses
import functools
from pathlib import Path

from conformance.core.decorator import Decorator
from conformance.core.family import Family, ScriptTemplate
from conformance.families.indices import banzhaf, grouped, interactions, owen
from conformance.families.indices.case import BanzhafCase, GroupedCase, InteractionCase, OwenCase
from conformance.families.indices.faults import generate_faults
from conformance.families.indices.laws import list_law_ids
from conformance.families.indices.oracle import compute_expected_values, compute_tolerance
from conformance.families.indices.strategies import list_coverage_gaps, plan_trials
from conformance.families.shapley.case import ShapleyCase
from conformance.families.shapley.predicates import generate_predicates
from conformance.families.shapley.script import select_calls
from conformance.families.shapley.shrinking import SHRINK_PASSES
from conformance.generation.shrinking import compute_complexity
from conformance.registry import get_law, register_family, register_law

# These Shapley laws hold for every index that is linear in the game.
_SHARED_LAW_NAMES = (
    "linearity",
    "background_order",
    "background_repetition",
    "background_size",
    "output_scale",
    "faint_effects",
    "output_offset",
    "input_offset",
    "input_scale",
    "dtype",
    "memory_layout",
    "ties",
)


def _register_shared_laws() -> None:
    for name in _SHARED_LAW_NAMES:
        shapley_law = get_law(f"shapley.{name}")
        for law_id in list_law_ids(name):
            register_law(dataclasses.replace(shapley_law, id=law_id))


def _register_index_family(
    decorator: Decorator[...], case_type: type[ShapleyCase], template_name: str | None
) -> None:
    script_template = None
    if template_name:
        path = Path(__file__).with_name(template_name)
        script_template = ScriptTemplate(path=path, select_calls=select_calls)
    register_family(
        Family(
            decorator=decorator,
            case_type=case_type,
            oracle=compute_expected_values,
            tolerance=compute_tolerance,
            plan=functools.partial(plan_trials, case_type),
            sizes=("narrow", "wide", "tall"),
            list_coverage_gaps=list_coverage_gaps,
            min_magnitude=1e-4,
            shrink_passes=SHRINK_PASSES,
            complexity=compute_complexity,
            generate_faults=generate_faults,
            generate_predicates=generate_predicates,
            script_template=script_template,
        )
    )


_register_shared_laws()
_register_index_family(interactions, InteractionCase, "interactions.py.jinja")
_register_index_family(owen, OwenCase, "owen.py.jinja")
_register_index_family(grouped, GroupedCase, template_name=None)
_register_index_family(banzhaf, BanzhafCase, "banzhaf.py.jinja")
