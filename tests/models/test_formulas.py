"""The text of a generated model's formula."""

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from conformance import strategies
from conformance.models.formulas import LINKS


@settings(deadline=None, database=None, suppress_health_check=list(HealthCheck))
@given(st.booleans().flatmap(lambda decimal: strategies.shapley_cases(decimal=decimal)))
def test_formula_text_evaluates_to_the_model_output(case):
    variables = {f"x{index}": value for index, value in enumerate(case.x)}
    actual = eval(str(case.model.body), dict(LINKS), variables)
    assert actual == pytest.approx(case.model([case.x])[0])
