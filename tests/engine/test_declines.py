"""A run passes if the explainer declines special input, but not if it declines ordinary input."""

import functools

import msgspec
import numpy as np
import pytest

import conformance
from conformance.adapters import list_adapters
from conformance.engine.invoker import is_decline

QUICK = {"profile": "quick", "isolate": False}


def raise_type_error():
    raise TypeError("this dtype is not supported")


def raise_value_error():
    raise ValueError("Unsupported model")


@pytest.mark.parametrize(
    ("function", "message", "expected"),
    [
        (lambda: None + 1, "supported", False),
        (lambda: None < 1, "not supported", False),
        (lambda: {}["not supported"], "not supported", False),
        (raise_value_error, "supported", False),
        (raise_value_error, "Unsupported", True),
        (raise_type_error, "not support", True),
    ],
)
def test_only_an_explicit_raise_with_a_declared_message_is_a_decline(function, message, expected):
    with pytest.raises((TypeError, LookupError, ValueError)) as exception_info:
        function()
    assert is_decline(exception_info.value, [message]) is expected


@pytest.mark.parametrize(
    "family",
    [
        *("shapley", "surrogate", "lime_tabular", "lime_image", "counterfactual", "relevance"),
        *("eerm", "interactions", "owen", "grouped", "banzhaf"),
    ],
)
def test_every_family_may_decline_integer_arrays(family):
    reference = list_adapters()[f"reference.{family}"]
    claims = msgspec.to_builtins(reference.declaration.claims) | {"declines": ["needs floats"]}

    @functools.wraps(reference.function)
    def explain(*arguments, **keywords):
        arrays = arguments[:2] if family == "lime_image" else arguments
        if any(isinstance(array, np.ndarray) and array.dtype.kind in "iu" for array in arrays):
            raise ValueError("it needs floats")
        return reference.function(*arguments, **keywords)

    laws = [f"{family}.dtype", f"{family}.inputs_unchanged"]
    report = conformance.check(getattr(conformance, family)(**claims)(explain), laws=laws, **QUICK)
    assert report.exit_code == 0, report
    assert str(report).endswith("1 not applicable: dtype; declined: integer arrays)")


def test_declining_one_ordinary_case_is_inconclusive():
    @conformance.shapley
    def explain(model, x, background):
        if len(background) == 9:
            raise NotImplementedError("nine rows")
        return conformance.exact_shapley(model, x, background)

    report = conformance.check(explain, laws="shapley.values", **QUICK)
    assert report.exit_code == 3
    assert "of ordinary input: " in str(report)
    assert "“nine rows”" in str(report)


@pytest.mark.parametrize("factor", [1, 2])
def test_sampler_that_declines_on_some_seeds_is_inconclusive(factor):
    @conformance.shapley(sampled=True, max_features=3)
    def explain(model, x, background, seed):
        if seed % 40 == 0:
            raise NotImplementedError("this seed")
        return conformance.exact_shapley(model, x, background) * np.random.normal(factor, 0.2)

    (verdict,) = conformance.check(explain, laws="shapley.values", **QUICK).results
    assert (verdict.status, verdict.harness_error) == ("inconclusive", "")
    assert "“this seed”" in verdict.note
