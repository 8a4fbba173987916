"""The laws of explainable empirical risk minimisation, and its trade-off as property tests."""

import pytest
from hypothesis import HealthCheck, example, given, settings, target

from conformance import Trial, assert_law, law_tests
from conformance.families.eerm.glossary import get_glossary_case
from conformance.strategies import trials

test_eerm = law_tests(family="eerm")


@pytest.mark.conformance(law="eerm.penalty_falls")
@settings(deadline=None, suppress_health_check=[HealthCheck.too_slow])
@given(trial=trials())
@example(trial=Trial(get_glossary_case()))
def test_penalty_falls(explainer, trial):
    """A larger alpha never leaves more of the fit unexplained by the user's signal.

    Each fit is optimal at its own alpha. Adding the two inequalities gives the result.
    """
    comparison = assert_law("eerm.penalty_falls", explainer, trial)
    target(comparison.error_ratio)


@pytest.mark.conformance(law="eerm.loss_rises")
@settings(deadline=None, suppress_health_check=[HealthCheck.too_slow])
@given(trial=trials())
@example(trial=Trial(get_glossary_case()))
def test_loss_rises(explainer, trial):
    """A larger alpha never lowers the training loss.

    Otherwise its fit would beat the other in both terms, and so at the smaller alpha too.
    """
    comparison = assert_law("eerm.loss_rises", explainer, trial)
    target(comparison.error_ratio)
