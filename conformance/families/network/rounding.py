"""Bounds on an attribution's rounding and quadrature errors. docs/networks.md derives them."""

import functools
import math
from typing import NamedTuple

import numpy as np

from conformance.families.network.case import NetworkCase
from conformance.families.network.claims import PATH_METHODS, NetworkClaims
from conformance.families.network.layers import (
    ACTIVATIONS,
    IMPUTED_VALUE,
    RUNNING_VARIANCE,
    Layer,
    Shape,
)
from conformance.families.network.oracle import (
    NONSMOOTH_LAYERS,
    PATH_STEPS,
    Perturbation,
    evaluate_path,
)
from conformance.models.formulas import Array
from conformance.models.rounding import ROUNDOFF, SQRT_ROUNDOFF_TOLERANCE, count_combining_roundings

# These layers compute exactly on the generated numbers.
_EXACT_LAYERS = {"Linear", "Conv", "ReLU", "MaxPool", "Flatten", "Identity", "Dropout", "Residual"}
_MAX_SLOPES = {"GELU": 1.13, "SiLU": 1.1, "Sigmoid": 0.25, "Softmax": 0.5}
# Multiples of the golden ratio, which lie on no regular grid along the path.
_IRRATIONAL_FRACTIONS = np.sort(np.arange(1, 33) * (math.sqrt(5) - 1) / 2 % 1)
_PERTURBATION_COUNT = 6


class _Bounds(NamedTuple):
    """Bounds on every unit of a layer, anywhere in the box that the inputs and baselines span."""

    value: float
    gain: float  # the sum, over the inputs, of |gradient| times |input - baseline|
    value_error: float = 0.0
    gain_error: float = 0.0


def _propagate_bounds(
    layer: Layer, input_shape: Shape, before: _Bounds, roundoff: float
) -> _Bounds:
    """Return the bounds on the output of `layer`, given the bounds `before` on its input."""
    slope, shift, curvature, rounding_count = 1.0, 0.0, 0.0, 0
    if layer.name in ("AvgPool", "GlobalPool"):
        rounding_count = math.prod(input_shape[1:]) + 1
    elif layer.name in ("Linear", "Conv"):
        rows = np.abs(layer.build_parameters(input_shape)["weight"]).reshape(layer.size, -1)
        slope, rounding_count = float(rows.sum(axis=1).max()), rows.shape[1] + 1
        shift = max(map(abs, layer.biases), default=0.0)
    elif layer.name == "BatchNorm":
        slope, rounding_count = max(map(abs, layer.weights)) / math.sqrt(RUNNING_VARIANCE), 6
        shift = (1 + slope) * max(map(abs, layer.biases), default=0.0)
    elif layer.name in (*ACTIVATIONS, "Softmax"):
        slope, rounding_count = _MAX_SLOPES.get(layer.name, 1.0), 8
        curvature = 0.0 if layer.name in NONSMOOTH_LAYERS else 1.0
        shift = 1.0 if layer.name in ("Sigmoid", "Softplus", "Softmax") else 0.0
    value, gain = slope * before.value + shift, slope * before.gain
    if layer.name in ("Tanh", "Sigmoid", "Softmax"):
        value = min(value, 1.0)
    after = _Bounds(
        value=value,
        gain=gain,
        value_error=slope * before.value_error + rounding_count * roundoff * value,
        gain_error=slope * before.gain_error
        + rounding_count * roundoff * gain
        + curvature * before.value_error * before.gain,
    )
    if not layer.is_residual:
        return after
    value, gain, value_error, gain_error = map(sum, zip(before, after, strict=True))
    return _Bounds(
        value=value,
        gain=gain,
        value_error=value_error + roundoff * value,
        gain_error=gain_error + roundoff * gain,
    )


@functools.lru_cache(maxsize=4096)
def _compute_layer_bounds(case: NetworkCase) -> list[_Bounds]:
    """Return the bounds on the input of each layer, then those on the network's output."""
    network, roundoff = case.network, ROUNDOFF[case.network.precision]
    inputs, baselines = np.nan_to_num(case.to_arrays(), nan=IMPUTED_VALUE)
    value = float(np.abs([inputs, baselines]).max())
    gain = float(np.abs(inputs - baselines).max())
    bounds = [_Bounds(value=value, gain=gain, value_error=3 * roundoff * value)]
    for layer, input_shape in zip(network.layers, network.shapes, strict=False):
        after = _propagate_bounds(layer, input_shape, bounds[-1], roundoff)
        if layer.is_explained and case.method == "grad_cam":
            # Grad-CAM multiplies the gradients by the feature maps, and not by their changes.
            after = after._replace(gain=after.value, gain_error=after.value_error)
        bounds.append(after)
    return bounds


def compute_network_rounding(case: NetworkCase) -> float:
    """Bound the error of an attribution that is due to the forward and backward passes."""
    output = _compute_layer_bounds(case)[-1]
    return 2 * (output.value_error + output.gain_error)


def _compute_arithmetic_error(case: NetworkCase, claims: NetworkClaims) -> float:
    """Bound the rounding error of one attribution.

    It also bounds that of a row's total, because the gain bounds the sum of their magnitudes.
    """
    output = _compute_layer_bounds(case)[-1]
    rounding_count: float = case.feature_count
    if case.method == "shapley":
        rounding_count = count_combining_roundings(case.feature_count, 1)
    elif case.method in PATH_METHODS:
        rounding_count += claims.steps
    relative_error = 2 * rounding_count * ROUNDOFF[claims.precision] + SQRT_ROUNDOFF_TOLERANCE
    return compute_network_rounding(case) + relative_error * (output.value + output.gain)


def compute_attribution_rounding(case: NetworkCase, claims: NetworkClaims) -> float:
    """Bound the rounding error. It is infinite where rounding decides between two gradients."""
    has_exact_layers = {*case.network.layer_names} <= _EXACT_LAYERS
    is_exact = has_exact_layers and not (case.method or claims.invariant)
    if not is_exact and _has_unstable_gradient(case, claims):
        return math.inf
    # An unclaimed method may divide by small differences, as the rescale rule does.
    division_error = 0.0 if case.method else math.sqrt(ROUNDOFF[claims.precision])
    gain = _compute_layer_bounds(case)[-1].gain
    return _compute_arithmetic_error(case, claims) + division_error * gain


@functools.lru_cache(maxsize=4096)
def compute_attribution_tolerance(case: NetworkCase, claims: NetworkClaims) -> float:
    rounding = compute_attribution_rounding(case, claims)
    return rounding + float(_compute_quadrature_errors(case, claims).max())


def compute_total_tolerance(case: NetworkCase, claims: NetworkClaims) -> float:
    """Return the tolerance of a row's total, which does not depend on how a tie is broken."""
    term_count = case.feature_count if case.method == "shapley" else 1
    quadrature_error = float(_compute_quadrature_errors(case, claims).sum(axis=1).max())
    return term_count * _compute_arithmetic_error(case, claims) + quadrature_error


@functools.lru_cache(maxsize=4096)
def _has_unstable_gradient(case: NetworkCase, claims: NetworkClaims) -> bool:
    """Return whether the rounding error of a non-smooth layer's input can change the gradient."""
    if case.method in ("occlusion", "shapley") or not _has_nonsmooth_layer(case):
        return False
    # With no bias, every unit is exactly zero at a zero baseline, whatever the rounding.
    has_offset = case.to_arrays()[1].any() or any(layer.biases for layer in case.network.layers)
    endpoints = np.arange(2.0) if case.method is None and has_offset else np.ones(1)
    fractions = _IRRATIONAL_FRACTIONS if case.method in PATH_METHODS else endpoints
    repeated_fractions = np.tile(fractions, _PERTURBATION_COUNT + 1)
    bounds, rng = _compute_layer_bounds(case), np.random.default_rng(0)

    def draw_noise(index: int, shape: Shape) -> Array:
        """Return zeros for the first copy of the points, and opposite pairs for the others."""
        noise = rng.uniform(-1, 1, (_PERTURBATION_COUNT // 2 * len(fractions), *shape[1:]))
        amplitude = 8 * bounds[index].value_error + SQRT_ROUNDOFF_TOLERANCE * bounds[index].value
        return amplitude * np.concatenate([np.zeros((len(fractions), *shape[1:])), noise, -noise])

    for row in range(case.row_count):
        gradients = evaluate_path(case, row, repeated_fractions, draw_noise).gradients
        gradients = gradients.reshape(_PERTURBATION_COUNT + 1, len(fractions), -1)
        # A unit that is constant along the path gets zero, whatever its gradient.
        activations = evaluate_path(case, row, np.linspace(0, 1, 9)).activations
        is_grad_cam = case.method == "grad_cam"
        multipliers = np.abs(activations).max() if is_grad_cam else np.ptp(activations, axis=0)
        max_change = (np.abs(gradients - gradients[0]) * multipliers).max()
        if max_change > 8 * _compute_arithmetic_error(case, claims):
            return True
    return False


@functools.lru_cache(maxsize=4096)
def _compute_quadrature_errors(case: NetworkCase, claims: NetworkClaims) -> Array:
    """Bound, for each row and unit, the error of any valid rule of `claims.steps`, plus ours."""
    if case.method not in PATH_METHODS:
        return np.zeros((1, 1))
    bounds = _compute_layer_bounds(case)

    def shift_breakpoints(index: int, shape: Shape) -> Array:
        """Where breakpoints coincide, a node can have a gradient that holds on no interval."""
        return np.full(shape, -2 * bounds[index].gain / PATH_STEPS)

    perturbations = (None, shift_breakpoints) if _has_nonsmooth_layer(case) else (None,)
    errors = [
        [_compute_row_quadrature_errors(case, claims, row, perturb) for perturb in perturbations]
        for row in range(case.row_count)
    ]
    max_errors: Array = np.max(errors, axis=1)
    return max_errors


def _compute_row_quadrature_errors(
    case: NetworkCase, claims: NetworkClaims, row: int, perturb: Perturbation | None
) -> Array:
    _, activations, gradients = evaluate_path(case, row, perturb=perturb)
    velocities = np.diff(activations, axis=0) * PATH_STEPS
    max_speed, max_gradient = np.abs(velocities).max(axis=0), np.abs(gradients).max(axis=0)
    variation = _compute_variation(gradients) * max_speed
    variation += max_gradient * _compute_variation(velocities)
    errors: Array = variation * (1 / claims.steps + 1 / PATH_STEPS)
    if case.method == "conductance":
        # The error of a sum of gradients times changes grows with its widest step, which is up to
        # pi / 2m with Gauss nodes. The sum runs from the first node to the last, which need not be
        # the path's endpoints.
        omitted_fraction = 1 / claims.steps if claims.quadrature_order == 1 else 3 / claims.steps**2
        errors = math.pi / 2 * errors + omitted_fraction * max_gradient * max_speed
    elif claims.quadrature_order == 2:
        slope_variation = _compute_variation(np.diff(gradients, axis=0) * PATH_STEPS) * max_speed
        errors = np.minimum(errors, slope_variation * (1 / claims.steps**2 + 1 / PATH_STEPS**2))
    return errors


def _has_nonsmooth_layer(case: NetworkCase) -> bool:
    return any(name in NONSMOOTH_LAYERS for name in case.network.layer_names)


def _compute_variation(curves: Array) -> Array:
    """Return the total variation of each column of `curves`."""
    variation: Array = np.abs(np.diff(curves, axis=0)).sum(axis=0)
    return variation
