"""An error in the use of an explainer says how to correct it."""

import numpy as np
import pytest

import conformance


@pytest.mark.parametrize(
    ("explain", "hint"),
    [
        (lambda model, x: x, "a shapley explainer is a function of (model, x, background)"),
        (
            lambda model, x, background: conformance.exact_shapley(model, x, background) + 0 * x[1],
            "claim min_features=2",
        ),
        (lambda model, x, background: np.reshape(x, (9, 9)), "raised at"),
    ],
)
def test_report_of_an_exception_has_a_hint(explain, hint):
    report = conformance.check(conformance.shapley(explain), laws="shapley.values", isolate=False)
    assert hint in str(report)


def test_law_of_another_family_raises_usage_error():
    with pytest.raises(conformance.UsageError, match="family, eerm"):
        conformance.check("reference.eerm", laws="shapley.values", isolate=False)
