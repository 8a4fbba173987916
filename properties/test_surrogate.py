"""The laws of local linear surrogates, and tangent recovery as a property test."""

import pytest
from hypothesis import HealthCheck, example, given, settings, target

from conformance import Trial, assert_law, law_tests
from conformance.families.surrogate.glossary import GLOSSARY_CASE
from conformance.strategies import trials

test_surrogate = law_tests(family="surrogate")


@pytest.mark.conformance(law="surrogate.tangent")
@settings(deadline=None, suppress_health_check=[HealthCheck.too_slow])
@given(trial=trials())
@example(trial=Trial(GLOSSARY_CASE))
def test_tangent_recovery(explainer, trial):
    """As the neighbourhood shrinks, the fitted slopes tend to the gradient at x.

    By Taylor's theorem the difference is at most proportional to the neighbourhood's width.
    """
    comparison = assert_law("surrogate.tangent", explainer, trial)
    target(comparison.error_ratio)
