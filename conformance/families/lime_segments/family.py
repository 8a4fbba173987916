"""Registers the families `lime_text` and `lime_image`, and their laws."""

import functools
from pathlib import Path
from typing import Any

from conformance.core.family import Family, ScriptTemplate
from conformance.core.scripts import select_visible_calls
from conformance.families.lime_segments import faults, lime_image, lime_text, oracle, strategies
from conformance.families.lime_segments import laws as laws
from conformance.families.lime_segments.case import SegmentCase, SuperpixelCase, TextCase
from conformance.generation import shrinking
from conformance.registry import register_family


def _create_family(case_type: type[SegmentCase], template_name: str, **options: Any) -> Family:
    return Family(
        case_type=case_type,
        oracle=oracle.compute_expected_weights,
        tolerance=oracle.compute_weight_tolerance,
        plan=functools.partial(strategies.plan_trials, case_type),
        sizes=("narrow", "wide"),
        list_coverage_gaps=strategies.list_coverage_gaps,
        shrink_passes=shrinking.MODEL_PASSES,
        complexity=shrinking.compute_complexity,
        generate_faults=faults.generate_faults,
        script_template=ScriptTemplate(
            path=Path(__file__).with_name(template_name), select_calls=select_visible_calls
        ),
        **options,
    )


register_family(
    _create_family(
        TextCase,
        "lime_text.py.jinja",
        decorator=lime_text,
        generate_predicates=faults.generate_text_predicates,
        immutable_input_reason="a text cannot be changed in place",
    )
)
register_family(
    _create_family(
        SuperpixelCase,
        "lime_image.py.jinja",
        decorator=lime_image,
        generate_predicates=faults.generate_image_predicates,
    )
)
