"""The counterfactual laws, and minimality as a property test."""

import pytest
from hypothesis import HealthCheck, example, given, settings, target

from conformance import Trial, assert_law, law_tests
from conformance.families.counterfactual.glossary import GLOSSARY_CASE
from conformance.strategies import trials

test_counterfactual = law_tests(family="counterfactual")


@pytest.mark.conformance(law="counterfactual.minimality")
@settings(deadline=None, suppress_health_check=[HealthCheck.too_slow])
@given(trial=trials())
@example(trial=Trial(GLOSSARY_CASE))
def test_minimality(explainer, trial):
    """No point that reaches the threshold is nearer to x than the returned one.

    The oracle finds the nearest such point from the model's formula. Only an explainer that claims
    `minimal=True` gets this test.
    """
    comparison = assert_law("counterfactual.minimality", explainer, trial)
    target(comparison.error_ratio)
