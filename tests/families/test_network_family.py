"""The generated networks, the tolerances of their laws, and the causes of their failures."""

import itertools
import math

import numpy as np
import pytest
from family_support import run_quick_check
from subjects.independent import network

import conformance
from conformance.engine.trials import draw_trials
from conformance.families.network.claims import NetworkClaims
from conformance.options import PROFILES
from conformance.registry import get_family

QUADRATURE_ORDERS = {"left": 1, "right": 1, "midpoint": 2, "trapezoid": 2, "gauss": 2}


@pytest.fixture(autouse=True)
def torch(require):
    require("torch")
    import torch

    return torch


@pytest.mark.parametrize("size", ["narrow", "options"])
def test_layer_shapes_equal_those_of_pytorch(torch, size):
    for trial in draw_trials(get_family("network"), NetworkClaims(), PROFILES["default"], 0, size):
        spec = trial.case.network
        value = torch.zeros(2, *spec.shape, dtype=torch.float64)
        expected = [(value := layer(value)).shape[1:] for layer in spec.build()["model"]]
        assert spec.shapes[1:] == expected, spec.format_layers()


def build_quadrature_rule(name, step_count):
    """Return the nodes and the weights of the rule `name` on the unit interval."""
    nodes, weights = np.polynomial.legendre.leggauss(step_count)
    indices, uniform = np.arange(step_count), np.full(step_count, 1 / step_count)
    trapezoid_weights = np.r_[0.5, np.ones(step_count - 2), 0.5] / (step_count - 1)
    return {
        "left": (indices / step_count, uniform),
        "right": ((indices + 1) / step_count, uniform),
        "midpoint": ((indices + 0.5) / step_count, uniform),
        "trapezoid": (np.linspace(0, 1, step_count), trapezoid_weights),
        "gauss": ((nodes + 1) / 2, weights / 2),
    }[name]


@pytest.mark.parametrize("step_count", [2, 5, 50])
@pytest.mark.parametrize("rule", QUADRATURE_ORDERS)
def test_standard_quadrature_rule_is_within_the_tolerance(rule, step_count):
    """ReLU makes the integrand a step, which is the worst case for a given variation."""

    @conformance.network(
        method="integrated_gradients",
        steps=step_count,
        quadrature_order=QUADRATURE_ORDERS[rule],
        models=["dense"],
        layers=["ReLU", "Softplus"],
    )
    def explain(*arguments):
        return network.integrate_gradients(*arguments, *build_quadrature_rule(rule, step_count))

    report = run_quick_check(explain, laws="network.values")
    assert report.passed, report


@pytest.mark.parametrize(
    ("explain", "zero_baseline"),
    [(network.gradient_times_input, True), (network.left_riemann, False)],
)
def test_nonsmooth_layer_does_not_violate_implementation_invariance(explain, zero_baseline):
    explainer = conformance.network(invariant=True, zero_baseline=zero_baseline)(explain)
    report = conformance.check(explainer, laws="network.implementation_invariance", isolate=False)
    assert report.passed, report


def test_layers_and_their_arrangement_are_named_as_causes(torch):
    activations = ["ReLU", "Tanh", "Softmax"]

    def has_unsupported_layers(model):
        names = [type(layer).__name__.removesuffix("1d").removesuffix("2d") for layer in model]
        is_nonlinear = [name in (*activations, "MaxPool") for name in names]
        pools = [layer for layer, name in zip(model, names, strict=True) if name == "MaxPool"]
        return (
            "Softmax" in names
            or any(pool.stride < pool.kernel_size for pool in pools)
            or any(map(all, itertools.pairwise(is_nonlinear)))
        )

    @conformance.network(complete=True, models=["convolutional"], layers=[*activations, "MaxPool"])
    def explain(model, inputs, baselines, targets):
        with torch.no_grad():
            changes = (model(inputs) - model(baselines))[range(len(targets)), targets].numpy()
        fraction = (2 if has_unsupported_layers(model) else 1) / math.prod(inputs.shape[1:])
        return np.multiply.outer(fraction * changes, np.ones(inputs.shape[1:]))

    *_, verdict = conformance.check(explain, laws="network.completeness", isolate=False).results
    summaries = " ".join(failure.diagnosis.summary for failure in verdict.failures)
    assert [cause for cause in ("Softmax", "overlap", "in a row") if cause not in summaries] == []
