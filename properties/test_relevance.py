"""The laws of relevance maps, and MoRF dominance as a property test."""

import pytest
from hypothesis import HealthCheck, example, given, settings, target

from conformance import Trial, assert_law, law_tests
from conformance.families.relevance.glossary import get_glossary_case
from conformance.strategies import trials

test_relevance = law_tests(family="relevance")


@pytest.mark.conformance(law="relevance.morf_dominance")
@settings(deadline=None, suppress_health_check=[HealthCheck.too_slow])
@given(trial=trials())
@example(trial=Trial(get_glossary_case()))
def test_morf_dominance(explainer, trial):
    """Removing the most relevant pixels first lowers the output at least as fast as any order.

    The effects of the pixels add up in these models, so the k largest give the lowest output.
    """
    comparison = assert_law("relevance.morf_dominance", explainer, trial)
    target(comparison.error_ratio)
