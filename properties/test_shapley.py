"""The Shapley laws: one test for each explainer and law, and two axioms as property tests.

    pytest properties
    pytest properties --explainer path/to/file.py:function

The marker runs a test on each explainer that promises its law, and `trials()` draws cases within
that explainer's claims. `target` steers Hypothesis towards errors near the tolerance.
"""

import pytest
from hypothesis import HealthCheck, example, given, settings, target

from conformance import Trial, assert_law, law_tests
from conformance.families.shapley.glossary import GLOSSARY_CASE
from conformance.strategies import trials

test_shapley = law_tests(family="shapley")


@pytest.mark.conformance(law="shapley.efficiency")
@settings(deadline=None, suppress_health_check=[HealthCheck.too_slow])
@given(trial=trials())
@example(trial=Trial(GLOSSARY_CASE))
def test_efficiency(explainer, trial):
    """The values add up to f(x) minus the mean of f over the background.

    Along any ordering of the features the marginal contributions telescope to that difference,
    and a Shapley value is their mean over the orderings.
    """
    comparison = assert_law("shapley.efficiency", explainer, trial)
    target(comparison.error_ratio)


@pytest.mark.conformance(law="shapley.dummy")
@settings(deadline=None, suppress_health_check=[HealthCheck.too_slow])
@given(trial=trials().filter(lambda trial: trial.case.model.unused_features))
@example(trial=Trial(GLOSSARY_CASE))
def test_dummy(explainer, trial):
    """A feature that the model never reads gets zero.

    All its marginal contributions are zero. In the glossary's example, that feature is x2.
    """
    comparison = assert_law("shapley.dummy", explainer, trial)
    target(comparison.error_ratio)
