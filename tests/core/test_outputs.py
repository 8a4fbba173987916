"""Validation of the result that an explainer returns."""

import math

import numpy as np
import pytest

import conformance


@pytest.mark.parametrize(
    ("family", "law", "result", "message"),
    [
        ("surrogate", "tangent", np.zeros(2), "not (intercept, slopes)"),
        ("surrogate", "tangent", (math.nan, [0.0]), "as the intercept, NaN"),
        ("surrogate", "tangent", (0.0, np.zeros(99)), "as the slopes, shape (99,)"),
        ("lime_tabular", "weights", (0.0, {}), "not (intercept, weights, prediction)"),
        ("lime_text", "weights", (0.0, [1, 2, 3], 0.0), "a list, not a dict"),
        ("counterfactual", "validity", "text", "not an array of numbers"),
        ("relevance", "ranking", np.zeros(6), "shape (6,), not ("),
        ("eerm", "closed_form", None, "returned None"),
    ],
)
def test_malformed_result_is_an_error_that_names_the_component(family, law, result, message):
    explainer = getattr(conformance, family)(lambda *arguments: result)
    (verdict,) = conformance.check(explainer, laws=f"{family}.{law}", isolate=False).results
    assert verdict.status == "error"
    assert message in verdict.failure.call_error.message
