"""Fault models and case predicates of LIME on texts and images."""

from collections.abc import Iterator, Sequence

from conformance.core.faults import (
    CasePredicate,
    FaultModel,
    generate_common_faults,
    generate_common_predicates,
)
from conformance.families.lime_segments.case import SegmentCase, SuperpixelCase, TextCase
from conformance.families.lime_segments.oracle import compute_expected_weights
from conformance.models.formulas import Array


def generate_faults(case: SegmentCase, actual: Array) -> Iterator[FaultModel]:
    return generate_common_faults(compute_expected_weights, case, actual, "weight")


def generate_text_predicates(failing_cases: Sequence[TextCase]) -> Iterator[CasePredicate]:
    yield from generate_common_predicates(failing_cases)
    yield CasePredicate("repeats", "a repeated word", lambda case: case.repeated_word_count > 0)
    yield CasePredicate("punctuation", "punctuation", lambda case: case.separator != " ")


def generate_image_predicates(failing_cases: Sequence[SuperpixelCase]) -> Iterator[CasePredicate]:
    yield from generate_common_predicates(failing_cases)
    yield CasePredicate("segment_ids", "segment ids other than 0, 1, 2, ...", _has_custom_ids)


def _has_custom_ids(case: SuperpixelCase) -> bool:
    return sorted(case.segment_ids) != list(range(case.feature_count))
