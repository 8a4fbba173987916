"""Explainers of PyTorch networks, correct and faulty, written from the public contract alone."""

import itertools
import math
from functools import partial

import numpy as np

import conformance

ELEMENTWISE_LAYERS = ["ReLU", "LeakyReLU", "ELU", "Tanh", "Sigmoid", "Softplus", "GELU", "SiLU"]
RESCALE_LAYERS = [*ELEMENTWISE_LAYERS, "MaxPool", "AvgPool", "BatchNorm", "Dropout", "Residual"]
CONSERVING_LAYERS = ["ReLU", "LeakyReLU", "Tanh", "MaxPool", "AvgPool", "Dropout", "Residual"]
declare_grad_cam = partial(conformance.network, method="grad_cam", models=["convolutional"])


def get_class_name(module):
    return type(module).__name__


def compute_target_outputs(model, rows, targets):
    # The copy protects the rows from a first layer that works in place.
    return model(rows.clone())[range(len(rows)), targets]


def compute_vjp(function, point, weights=1):
    import torch

    point = point.detach().clone().requires_grad_()
    return torch.autograd.grad((function(point.clone()) * weights).sum(), point)[0]


def compute_gradient(model, rows, targets):
    return compute_vjp(lambda point: compute_target_outputs(model, point, targets), rows)


def build_riemann_rule(step_count, shift=0.5):
    return (np.arange(step_count) + shift) / step_count, np.full(step_count, 1 / step_count)


def build_trapezoid_rule(node_count):
    return np.linspace(0, 1, node_count), np.r_[0.5, np.ones(node_count - 2), 0.5] / (
        node_count - 1
    )


def integrate_gradients(model, inputs, baselines, targets, nodes, weights):
    change, shape = inputs - baselines, (-1, *[1] * inputs.ndim)
    points = baselines + inputs.new_tensor(nodes).reshape(shape) * change
    gradients = compute_gradient(model, points.flatten(0, 1), targets.repeat(len(nodes)))
    return change * (inputs.new_tensor(weights).reshape(shape) * gradients.view_as(points)).sum(0)


def select_inputs(mask, inputs, baselines):
    return inputs.where(mask, baselines)


def compute_coalition_value(model, inputs, baselines, targets, mask, mix=select_inputs):
    mask = inputs.new_tensor(np.array(mask)).bool().reshape(inputs.shape[1:])
    return compute_target_outputs(model, mix(mask, inputs, baselines), targets).detach().numpy()


def compute_occlusion(model, inputs, baselines, targets, mix=select_inputs):
    evaluate_mask, feature_count = (
        partial(compute_coalition_value, model, inputs, baselines, targets, mix=mix),
        inputs[0].numel(),
    )
    full_output = evaluate_mask(np.ones(feature_count))
    return np.stack(
        [full_output - evaluate_mask(mask) for mask in 1 - np.eye(feature_count)], 1
    ).reshape(inputs.shape)


def compute_mean_gains(model, inputs, baselines, targets, orders):
    feature_count, gains = inputs[0].numel(), []
    masks = (np.arange(2**feature_count)[:, None] >> np.arange(feature_count)) & 1
    coalition_values = np.array(
        [compute_coalition_value(model, inputs, baselines, targets, mask) for mask in masks]
    )
    for order in orders:
        prefixes = np.r_[0, np.cumsum(1 << np.array(order))]
        gains.append(np.diff(coalition_values[prefixes], axis=0)[np.argsort(order)])
    return np.mean(gains, axis=0).T.reshape(inputs.shape)


def propagate_max_pool(pool, inputs, baselines, output_multipliers):
    """Split each window's multiplier between the positions of its two maxima.

    The window's change lies between the changes there, so it is a convex combination of them.
    """
    import torch

    pool_with_indices = getattr(torch.nn.functional, f"max_pool{inputs.ndim - 2}d_with_indices")
    settings = pool.kernel_size, pool.stride, pool.padding, pool.dilation, pool.ceil_mode
    (input_max, input_indices), (baseline_max, baseline_indices) = (
        pool_with_indices(inputs, *settings),
        pool_with_indices(baselines, *settings),
    )
    input_at_baseline_max = inputs.flatten(2).gather(2, baseline_indices.flatten(2))
    input_margin = input_max - input_at_baseline_max.view_as(baseline_indices)
    baseline_at_input_max = baselines.flatten(2).gather(2, input_indices.flatten(2))
    baseline_margin = baseline_max - baseline_at_input_max.view_as(input_indices)
    input_fraction = (input_margin / (input_margin + baseline_margin)).nan_to_num(0.5)
    return compute_vjp(pool, inputs, output_multipliers * input_fraction) + compute_vjp(
        pool, baselines, output_multipliers * (1 - input_fraction)
    )


def propagate_multipliers(module, inputs, baselines, output_multipliers, fault):
    """Propagate DeepLift's multipliers from a module's output to its input."""
    name = get_class_name(module)
    if name in ("Sequential", "Residual"):
        trace, input_multipliers = [], output_multipliers
        for child in module:
            trace.append((child, inputs, baselines))
            inputs, baselines = child(inputs.clone()).detach(), child(baselines.clone()).detach()
        for step in reversed(trace):
            input_multipliers = propagate_multipliers(*step, input_multipliers, fault)
        return (
            input_multipliers + output_multipliers
            if name == "Residual" and fault != "skip"
            else input_multipliers
        )
    if name.startswith("MaxPool") and fault != "pool":
        return propagate_max_pool(module, inputs, baselines, output_multipliers)
    if name in ELEMENTWISE_LAYERS and (name, fault) != ("SiLU", "silu"):
        input_activation, baseline_activation, slope = (
            module(inputs.clone()),
            module(baselines.clone()),
            compute_vjp(module, (inputs + baselines) / 2),
        )
        # The derivative replaces the difference quotient wherever they agree within rounding error.
        is_linear = (
            slope * (inputs - baselines) - (input_activation - baseline_activation)
        ).abs() <= 1e-15 * (input_activation.abs() + baseline_activation.abs())
        return output_multipliers * slope.where(
            is_linear | (inputs == baselines),
            (input_activation - baseline_activation) / (inputs - baselines),
        )
    return compute_vjp(module, inputs, output_multipliers)


def compute_deeplift(model, inputs, baselines, targets, fault=None):
    output_multipliers = compute_vjp(
        lambda output: output[range(len(output)), targets], model(inputs.clone())
    )
    return (inputs - baselines) * propagate_multipliers(
        model, inputs, baselines, output_multipliers, fault
    )


def forward_linearized(module, inputs):
    """Run `module` with each tanh as a fixed gain: gradient times input is then LRP-0."""
    if get_class_name(module) in ("Sequential", "Residual"):
        output = inputs.clone()
        for child in module:
            output = forward_linearized(child, output)
        return inputs + output if get_class_name(module) == "Residual" else output
    return (
        inputs * (inputs.tanh() / inputs).nan_to_num(1).detach()
        if get_class_name(module) == "Tanh"
        else module(inputs)
    )


def capture_layer_output(model, layer, rows, copy=True):
    """Return the outputs of `layer` and of `model`."""
    captured = []

    def capture_output(module, args, output):
        captured.append(output)
        return output.clone() if copy else output

    with layer.register_forward_hook(capture_output):
        outputs = model(rows.clone())
    return captured[0], outputs


def compute_layer_gradient(model, layer, rows, targets, copy=True):
    """Return the output of `layer`, and the gradient of the target outputs with respect to it."""
    import torch

    activations, outputs = capture_layer_output(
        model, layer, rows.detach().clone().requires_grad_(), copy
    )
    return activations.detach(), torch.autograd.grad(
        outputs[range(len(rows)), targets].sum(), activations
    )[0]


def sum_weighted_maps(maps, gradients):
    return (maps * gradients.mean(tuple(range(2, maps.ndim)), keepdim=True)).sum(1)


@conformance.network(method="integrated_gradients", steps=20)
def left_riemann(model, inputs, baselines, targets):
    return integrate_gradients(model, inputs, baselines, targets, *build_riemann_rule(20, 0))


@conformance.network(method="integrated_gradients", quadrature_order=2)
def midpoint_rule(model, inputs, baselines, targets):
    return integrate_gradients(model, inputs, baselines, targets, *build_riemann_rule(50))


@conformance.network(method="integrated_gradients", quadrature_order=2, precision="float32")
def single_precision_trapezoid(model, inputs, baselines, targets):
    return integrate_gradients(model, inputs, baselines, targets, *build_trapezoid_rule(50))


@conformance.network(method="integrated_gradients", steps=32, quadrature_order=2)
def gauss_legendre(model, inputs, baselines, targets):
    nodes, weights = np.polynomial.legendre.leggauss(32)
    return integrate_gradients(model, inputs, baselines, targets, (nodes + 1) / 2, weights / 2)


@conformance.network(method="gradient_x_input")
def gradient_times_input(model, inputs, baselines, targets):
    return inputs * compute_gradient(model, inputs, targets)


@conformance.network(method="occlusion", missing=True)
def single_occlusion(model, inputs, baselines, targets):
    return compute_occlusion(model, inputs, baselines, targets)


@conformance.network(method="shapley", missing=True)
def exact_shapley(model, inputs, baselines, targets):
    orders = itertools.permutations(range(math.prod(inputs.shape[1:])))
    return compute_mean_gains(model, inputs, baselines, targets, orders)


@conformance.network(method="shapley", sampled=True)
def permutation_shapley(model, inputs, baselines, targets, seed=0):
    rng = np.random.default_rng(seed)
    orders = [rng.permutation(inputs[0].numel()) for _ in range(64)]
    return compute_mean_gains(model, inputs, baselines, targets, orders)


@conformance.network(complete=True, layers=RESCALE_LAYERS)
def deeplift_rescale(model, inputs, baselines, targets):
    return compute_deeplift(model, inputs, baselines, targets)


@conformance.network(complete=True, zero_baseline=True, bias_free=True, layers=CONSERVING_LAYERS)
def lrp_zero(model, inputs, baselines, targets):
    return inputs * compute_gradient(lambda rows: forward_linearized(model, rows), inputs, targets)


@conformance.network(method="conductance", steps=20, quadrature_order=2)
def conductance_by_tangents(model, inputs, baselines, targets, layer):
    from torch.autograd.functional import jvp

    change, total = inputs - baselines, 0
    for t in build_riemann_rule(20)[0]:
        point = baselines + t * change
        tangent = jvp(lambda rows: capture_layer_output(model, layer, rows)[0], point, change)[1]
        total = total + tangent * compute_layer_gradient(model, layer, point, targets)[1]
    return total / 20


@conformance.network(method="conductance")
def conductance_by_differences(model, inputs, baselines, targets, layer):
    points = [baselines + t * (inputs - baselines) for t in np.linspace(0, 1, 51)]
    layer_results = [compute_layer_gradient(model, layer, point, targets) for point in points]
    return sum(
        gradient * (end - start)
        for (start, gradient), (end, _) in itertools.pairwise(layer_results)
    )


@declare_grad_cam()
def grad_cam(model, inputs, baselines, targets, layer):
    return sum_weighted_maps(*compute_layer_gradient(model, layer, inputs, targets)).relu()


@declare_grad_cam(rectified=False)
def signed_grad_cam(model, inputs, baselines, targets, layer):
    return sum_weighted_maps(*compute_layer_gradient(model, layer, inputs, targets))


@conformance.network
def halfway_gradient(model, inputs, baselines, targets):
    return (inputs - baselines) * compute_gradient(model, (inputs + baselines) / 2, targets)


@conformance.network(method="integrated_gradients", steps=20)
def one_node_too_many(model, inputs, baselines, targets):
    """Sums over both ends of the path but divides by the number of intervals."""
    return integrate_gradients(
        model, inputs, baselines, targets, np.linspace(0, 1, 20), np.full(20, 1 / 19)
    )


@conformance.network(method="integrated_gradients", steps=20, quadrature_order=2)
def short_trapezoid(model, inputs, baselines, targets):
    """Divides the trapezoid weights by the nodes instead of the intervals."""
    nodes, weights = build_trapezoid_rule(20)
    return integrate_gradients(model, inputs, baselines, targets, nodes, weights * 19 / 20)


@conformance.network(method="integrated_gradients", quadrature_order=2)
def left_rule_as_midpoint(model, inputs, baselines, targets):
    """Omits the half step that makes the midpoint rule second order."""
    return integrate_gradients(model, inputs, baselines, targets, *build_riemann_rule(50, 0))


@conformance.network(method="integrated_gradients")
def path_from_zero(model, inputs, baselines, targets):
    """Takes gradients on the line from zero, whatever the baseline."""
    mean_gradient = (
        sum(compute_gradient(model, t * inputs, targets) for t in build_riemann_rule(50)[0]) / 50
    )
    return (inputs - baselines) * mean_gradient


@conformance.network(method="integrated_gradients")
def first_baseline_for_all(model, inputs, baselines, targets):
    """Uses the first row's baseline for the whole batch."""
    return integrate_gradients(model, inputs, baselines[:1], targets, *build_riemann_rule(50))


@conformance.network(method="integrated_gradients")
def tiled_targets(model, inputs, baselines, targets):
    """Repeats each row along the path but tiles the targets."""
    change = (inputs - baselines)[:, None]
    steps = inputs.new_tensor(build_riemann_rule(50)[0]).reshape(50, *[1] * (inputs.ndim - 1))
    points = baselines[:, None] + steps * change
    gradients = compute_gradient(model, points.flatten(0, 1), targets.repeat(50))
    return (change * gradients.reshape(points.shape)).mean(1)


@conformance.network(method="gradient_x_input")
def predicted_class(model, inputs, baselines, targets):
    """Explains the largest output instead of the target."""
    return inputs * compute_gradient(model, inputs, model(inputs.clone()).argmax(1))


@conformance.network(method="gradient_x_input")
def averaged_over_batch(model, inputs, baselines, targets):
    """Differentiates the batch's mean, which scales by the number of rows."""
    return inputs * compute_gradient(model, inputs, targets) / len(inputs)


@conformance.network(method="gradient_x_input")
def left_in_training_mode(model, inputs, baselines, targets):
    """Switches the module to training mode before it returns."""
    result = inputs * compute_gradient(model, inputs, targets)
    model.train()
    return result


@conformance.network(method="gradient_x_input")
def leftover_hook(model, inputs, baselines, targets):
    """Never removes its forward hook."""
    model[0].register_forward_hook(lambda module, args, output: output.clone())
    return inputs * compute_gradient(model, inputs, targets)


@conformance.network(method="gradient_x_input")
def skipped_softmax(model, inputs, baselines, targets):
    """Explains the logits of a network that ends in a softmax."""
    logits = model[:-1] if get_class_name(model[-1]) == "Softmax" else model
    return inputs * compute_gradient(logits, inputs, targets)


@conformance.network(method="occlusion", missing=True)
def blended_occlusion(model, inputs, baselines, targets):
    """Masks by multiplying, so that an occluded NaN stays NaN."""
    return compute_occlusion(
        model,
        inputs,
        baselines,
        targets,
        lambda mask, inputs, baselines: mask * inputs + ~mask * baselines,
    )


@conformance.network(method="shapley", sampled=True)
def rotated_orderings(model, inputs, baselines, targets, seed=0):
    """Samples rotations of one ordering instead of all orderings."""
    feature_count = inputs[0].numel()
    orders = [
        np.roll(range(feature_count), k)
        for k in np.random.default_rng(seed).integers(feature_count, size=32)
    ]
    return compute_mean_gains(model, inputs, baselines, targets, orders)


@conformance.network(complete=True, layers=RESCALE_LAYERS)
def pooling_by_gradient(model, inputs, baselines, targets):
    """Runs DeepLift, but routes a pooling window's multiplier only to the input's maximum."""
    return compute_deeplift(model, inputs, baselines, targets, "pool")


@conformance.network(complete=True, layers=RESCALE_LAYERS)
def unregistered_silu(model, inputs, baselines, targets):
    """Runs DeepLift without a rule for SiLU, and falls back on its gradient."""
    return compute_deeplift(model, inputs, baselines, targets, "silu")


@conformance.network(complete=True, layers=RESCALE_LAYERS)
def forgotten_skip(model, inputs, baselines, targets):
    """Runs DeepLift, but propagates nothing along a residual connection."""
    return compute_deeplift(model, inputs, baselines, targets, "skip")


@conformance.network(complete=True, zero_baseline=True, layers=["ReLU", "Tanh"])
def biases_absorb_relevance(model, inputs, baselines, targets):
    """Runs LRP, and claims conservation on networks with biases."""
    return inputs * compute_gradient(lambda rows: forward_linearized(model, rows), inputs, targets)


@conformance.network(method="conductance")
def layer_integrated_gradients(model, inputs, baselines, targets, layer):
    """Multiplies a unit's total change by its mean gradient."""
    change = inputs - baselines
    gradients = [
        compute_layer_gradient(model, layer, baselines + t * change, targets)[1]
        for t in build_riemann_rule(50)[0]
    ]
    first, last = (
        compute_layer_gradient(model, layer, end, targets)[0] for end in (baselines, inputs)
    )
    return (last - first) * sum(gradients) / 50


@declare_grad_cam()
def weights_pooled_over_batch(model, inputs, baselines, targets, layer):
    """Averages the gradients over the rows as well as the positions."""
    maps, gradients = compute_layer_gradient(model, layer, inputs, targets)
    return sum_weighted_maps(maps, gradients.mean(0, keepdim=True)).relu()


@declare_grad_cam()
def overwritten_maps(model, inputs, baselines, targets, layer):
    """Keeps the layer's output without a copy, so an in-place ReLU changes it."""
    return sum_weighted_maps(
        *compute_layer_gradient(model, layer, inputs, targets, copy=False)
    ).relu()


CORRECT = [
    left_riemann,
    midpoint_rule,
    single_precision_trapezoid,
    gauss_legendre,
    gradient_times_input,
    single_occlusion,
    exact_shapley,
    permutation_shapley,
    deeplift_rescale,
    lrp_zero,
    conductance_by_tangents,
    conductance_by_differences,
    grad_cam,
    signed_grad_cam,
    halfway_gradient,
]

FAULTY = [
    one_node_too_many,
    short_trapezoid,
    left_rule_as_midpoint,
    path_from_zero,
    first_baseline_for_all,
    tiled_targets,
    predicted_class,
    averaged_over_batch,
    left_in_training_mode,
    leftover_hook,
    skipped_softmax,
    blended_occlusion,
    rotated_orderings,
    pooling_by_gradient,
    unregistered_silu,
    forgotten_skip,
    biases_absorb_relevance,
    layer_integrated_gradients,
    weights_pooled_over_batch,
    overwritten_maps,
]
