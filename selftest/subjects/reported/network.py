"""Explainers of networks, each with one fault of a kind found in public bug reports."""

import copy
import itertools
import math

import numpy as np

import conformance

DENSE_MODELS, CONV_MODELS, ALL_MODELS = ["dense"], ["convolutional"], ["dense", "convolutional"]
ACTIVATIONS = ["ReLU", "LeakyReLU", "ELU", "Tanh", "Sigmoid", "Softplus", "GELU", "SiLU"]
RESCALE_LAYERS = [*ACTIVATIONS, "MaxPool", "AvgPool", "BatchNorm", "Dropout", "Residual"]
MIDPOINTS = (np.arange(50) + 0.5) / 50


def get_class_name(module):
    return type(module).__name__


def compute_target_outputs(model, points, targets):
    """Return the target outputs on copies of a batch, which are stacked along the first axis."""
    outputs = model(points.flatten(0, 1).clone())
    return outputs[range(len(outputs)), targets.repeat(len(points))].reshape(points.shape[:2])


def compute_vjp(output, point, weights=None):
    import torch

    return torch.autograd.grad((output if weights is None else output * weights).sum(), point)[0]


def compute_gradients(model, points, targets):
    points = points.detach().requires_grad_()
    return compute_vjp(compute_target_outputs(model, points, targets), points)


def interpolate_path(inputs, baselines, nodes):
    return baselines + inputs.new_tensor(nodes).reshape(-1, *[1] * inputs.ndim) * (
        inputs - baselines
    )


def integrate_gradients(model, inputs, baselines, targets, nodes=MIDPOINTS):
    return (inputs - baselines) * compute_gradients(
        model, interpolate_path(inputs, baselines, nodes), targets
    ).mean(0)


def mask_inputs(inputs, baselines, masks):
    """Return one copy of the batch for each mask, with the baseline where the mask is false."""
    return inputs.where(
        inputs.new_tensor(masks).bool().reshape(-1, 1, *inputs.shape[1:]), baselines
    )


def compute_occluded_outputs(model, inputs, baselines, targets):
    """Return the outputs with each value in turn at its baseline, as one row per input."""
    return (
        compute_target_outputs(
            model, mask_inputs(inputs, baselines, 1 - np.eye(inputs[0].numel())), targets
        )
        .detach()
        .T
    )


def compute_output_drops(model, inputs, baselines, targets):
    return compute_target_outputs(
        model, inputs[None], targets
    ).detach().T - compute_occluded_outputs(model, inputs, baselines, targets)


def build_coalition_masks(inputs):
    feature_count = inputs[0].numel()
    return np.arange(2**feature_count)[:, None] >> np.arange(feature_count) & 1


def compute_shapley_values(model, points, targets):
    coalition_values, masks = (
        compute_target_outputs(model, points, targets).detach().numpy(),
        build_coalition_masks(points[0]),
    )
    feature_count = masks.shape[1]
    weights = np.array(
        [1 / (feature_count * math.comb(feature_count - 1, size)) for size in range(feature_count)]
    )
    signed_weights = (2 * masks - 1) * weights[masks.sum(1, keepdims=True) - masks]
    return ((coalition_values - coalition_values[0]).T @ signed_weights).reshape(points.shape[1:])


def compute_layer_gradient(model, points, targets, layer, copy_output=True, remove_hook=True):
    """Return the output of `layer` and the gradient there, on stacked copies of a batch."""
    captured = []

    def capture_output(module, arguments, output):
        captured[:] = [output]
        return output.clone() if copy_output else output

    handle = layer.register_forward_hook(capture_output)
    outputs = compute_target_outputs(model, points.detach().requires_grad_(), targets)
    if remove_hook:
        handle.remove()
    return [
        part.unflatten(0, points.shape[:2])
        for part in (captured[0].detach(), compute_vjp(outputs, captured[0]))
    ]


def compute_conductance(outputs, gradients):
    return (outputs.diff(dim=0) * (gradients[1:] + gradients[:-1]) / 2).sum(0)


def compute_grad_cam(maps, gradients):
    weights = gradients.reshape(*gradients.shape[1:3], -1).mean(2)
    return (maps[0] * weights.reshape(*weights.shape, *[1] * (maps.ndim - 3))).sum(1).relu()


def compute_deeplift(
    model,
    inputs,
    baselines,
    targets,
    activations=ACTIVATIONS,
    measure_change=abs,
    accumulate=True,
    enter_containers=True,
    propagate_skip=True,
):
    """Apply DeepLIFT's rescale rule. With the default options it is complete."""
    import torch

    def propagate_multipliers(module, x, reference, multipliers):
        """Compute the multipliers of a module's input from those of its output."""
        is_residual = (
            isinstance(module, torch.nn.Sequential) and get_class_name(module) != "Sequential"
        )
        if get_class_name(module) == "Sequential" or (is_residual and enter_containers):
            pairs, inner_multipliers = [(x, reference)], multipliers
            for child in module:
                pairs.append([child(part.clone()).detach() for part in pairs[-1]])
            for child, pair in reversed(list(zip(module, pairs[:-1], strict=True))):
                inner_multipliers = propagate_multipliers(child, *pair, inner_multipliers)
            return (
                inner_multipliers + multipliers
                if is_residual and propagate_skip
                else inner_multipliers
            )
        if get_class_name(module).startswith("MaxPool"):
            pool = copy.copy(module)
            pool.return_indices = True
            (output, input_indices), (reference_output, reference_indices) = (
                pool(x),
                pool(reference),
            )
            max_indices = input_indices.where(
                output >= reference_output, reference_indices
            ).flatten(2)
            change = (x - reference).flatten(2).gather(2, max_indices)
            routed = (multipliers * (output - reference_output)).flatten(2) / change.where(
                change != 0, 1.0
            )
            zeros = torch.zeros_like(x).flatten(2)
            return (zeros.scatter_add if accumulate else zeros.scatter)(
                2, max_indices, routed
            ).reshape(x.shape)
        point = x.detach().requires_grad_()
        output = module(point.clone())
        gradient = compute_vjp(output, point, multipliers)
        if get_class_name(module) not in activations:
            return gradient
        return torch.where(
            measure_change(x - reference) > 1e-14,
            multipliers * (output.detach() - module(reference.clone())) / (x - reference),
            gradient,
        )

    output_multipliers = torch.zeros_like(model(inputs.clone()))
    output_multipliers[range(len(output_multipliers)), targets] = 1
    return (inputs - baselines) * propagate_multipliers(
        model, inputs, baselines, output_multipliers
    )


@conformance.network(models=ALL_MODELS, method="gradient_x_input")
def forward_mode_derivatives(model, inputs, baselines, targets):
    """Pushes each value forward as a tangent, with no backward pass."""
    import torch

    tangents = mask_inputs(inputs, torch.zeros_like(inputs), np.eye(inputs[0].numel()))
    points = inputs.expand_as(tangents).contiguous()
    _, changes = torch.func.jvp(
        lambda z: compute_target_outputs(model, z, targets), (points,), (tangents,)
    )
    return changes.detach().T.reshape(inputs.shape)


@conformance.network(models=ALL_MODELS, method="shapley", missing=True)
def multilinear_extension(model, inputs, baselines, targets):
    """Integrates the gradient of the game's multilinear extension, and returns an array."""
    masks = build_coalition_masks(inputs)
    coalition_values = (
        compute_target_outputs(model, mask_inputs(inputs, baselines, masks), targets)
        .detach()
        .numpy()
    )
    feature_count = masks.shape[1]
    nodes, weights = np.polynomial.legendre.leggauss(feature_count // 2 + 1)
    t, values = (nodes[:, None] + 1) / 2, np.zeros((len(inputs), feature_count))
    for j in range(feature_count):
        absent_indices = np.flatnonzero(masks[:, j] == 0)
        sizes = masks[absent_indices].sum(1)
        values[:, j] = (
            weights
            / 2
            @ (t**sizes * (1 - t) ** (feature_count - 1 - sizes))
            @ (coalition_values[absent_indices + 2**j] - coalition_values[absent_indices])
        )
    return values.reshape(inputs.shape)


@conformance.network(models=DENSE_MODELS, method="integrated_gradients", quadrature_order=2)
def trapezoids_between_chunks_lost(model, inputs, baselines, targets):
    """Omits the interval between chunks. After GoogleCloudPlatform/training-data-analyst#1122."""
    points = interpolate_path(inputs, baselines, np.linspace(0, 1, 50))
    chunks = points.split(max(2, 256 // len(inputs)))
    gradients = [compute_gradients(model, chunk, targets) for chunk in chunks]
    return (inputs - baselines) * sum((part[1:] + part[:-1]).sum(0) for part in gradients) / 98


@conformance.network(models=DENSE_MODELS, method="conductance")
def targets_repeated_in_the_wrong_order(model, inputs, baselines, targets, layer):
    """Tiles the batch along the path but interleaves its targets. After wenet-e2e/west#121."""
    points = interpolate_path(inputs, baselines, np.linspace(0, 1, 51))
    parts = compute_layer_gradient(
        model, points.flatten(0, 1)[None], targets.repeat_interleave(51), layer
    )
    return compute_conductance(*[part[0].unflatten(0, points.shape[:2]) for part in parts])


@conformance.network(models=CONV_MODELS, method="integrated_gradients")
def mean_gradient_times_the_input(model, inputs, baselines, targets):
    """Scales by the input, not its change. After TianhongDai/integrated-gradient-pytorch#3."""
    return inputs * compute_gradients(
        model, interpolate_path(inputs, baselines, MIDPOINTS), targets
    ).mean(0)


@conformance.network(models=DENSE_MODELS, method="integrated_gradients", quadrature_order=2)
def left_sum_for_a_second_order_rule(model, inputs, baselines, targets):
    """Samples each step's start, not its middle. After ankurtaly/Integrated-Gradients#14."""
    return integrate_gradients(model, inputs, baselines, targets, np.arange(50) / 50)


@conformance.network(models=DENSE_MODELS, method="integrated_gradients")
def final_softmax_stripped(model, inputs, baselines, targets):
    """Explains the logits of a network that ends in a softmax. After albermax/innvestigate#156."""
    return integrate_gradients(
        model[:-1] if get_class_name(model[-1]) == "Softmax" else model, inputs, baselines, targets
    )


@conformance.network(models=CONV_MODELS, method="occlusion")
def last_partial_chunk_dropped(model, inputs, baselines, targets):
    """Rounds the number of chunks of 32 occlusions down. After bioinf-jku/TTUR#20."""
    values = compute_output_drops(model, inputs, baselines, targets)
    values[:, 32 * max(1, values.shape[1] // 32) :] = 0
    return values.reshape(inputs.shape)


@conformance.network(models=DENSE_MODELS, method="occlusion")
def baselines_pass_through_float32(model, inputs, baselines, targets):
    """Holds the baselines in a buffer of a narrower dtype. After meta-pytorch/captum#1644."""
    drops = compute_output_drops(model, inputs, baselines.float().to(inputs.dtype), targets)
    return drops.reshape(inputs.shape)


@conformance.network(models=DENSE_MODELS, method="occlusion", missing=True)
def masking_by_multiplication_keeps_nan(model, inputs, baselines, targets):
    """Removes a value by multiplying by zero, so NaN stays. After meta-pytorch/captum#1921."""
    drops = compute_output_drops(model, inputs, 0 * inputs + baselines, targets)
    return drops.reshape(inputs.shape)


CACHE = {}


@conformance.network(models=DENSE_MODELS, method="occlusion")
def reference_output_kept_for_other_targets(model, inputs, baselines, targets):
    """Reuses cached outputs for new targets. After kazuto1011/grad-cam-pytorch#28."""
    if CACHE.get("model") is not model or not CACHE["inputs"].equal(inputs):
        CACHE.update(
            model=model,
            inputs=inputs.clone(),
            outputs=compute_target_outputs(model, inputs[None], targets).detach().T,
        )
    drops = CACHE["outputs"] - compute_occluded_outputs(model, inputs, baselines, targets)
    return drops.reshape(inputs.shape)


@conformance.network(models=ALL_MODELS, method="shapley")
def input_added_on_top_of_the_baseline(model, inputs, baselines, targets):
    """Adds a present value to the baseline it should replace. After meta-pytorch/captum#254."""
    return compute_shapley_values(
        model, mask_inputs(inputs + baselines, baselines, build_coalition_masks(inputs)), targets
    )


@conformance.network(models=DENSE_MODELS, method="gradient_x_input")
def outputs_averaged_over_the_batch(model, inputs, baselines, targets):
    """Differentiates the batch's mean, not its sum. After jacobgil/pytorch-grad-cam#584."""
    points = inputs[None].detach().requires_grad_()
    return inputs * compute_vjp(compute_target_outputs(model, points, targets).mean(), points)[0]


@conformance.network(models=DENSE_MODELS, method="gradient_x_input")
def parameters_left_frozen(model, inputs, baselines, targets):
    """Leaves the parameters' `requires_grad` off. After jacobgil/pytorch-grad-cam#443."""
    return inputs * compute_gradients(model.requires_grad_(False), inputs[None], targets)[0]


@conformance.network(
    models=CONV_MODELS, method="gradient_x_input", layers=["ReLU", "Tanh", "BatchNorm"]
)
def gradient_taken_in_training_mode(model, inputs, baselines, targets):
    """Runs batch normalisation in training mode. After Project-MONAI/MONAI#1728."""
    try:
        return inputs * compute_gradients(model.train(), inputs[None], targets)[0]
    finally:
        model.eval()


@conformance.network(models=ALL_MODELS, method="gradient_x_input")
def batch_norm_epsilon_outside_the_root(model, inputs, baselines, targets):
    """Adds batch normalisation's epsilon after the square root. After Tencent/ncnn#311."""
    model_copy = copy.deepcopy(model)
    for module in model_copy.modules():
        if get_class_name(module).startswith("BatchNorm"):
            module.running_var = (module.running_var.sqrt() + module.eps) ** 2 - module.eps
    return inputs * compute_gradients(model_copy, inputs[None], targets)[0]


@conformance.network(models=ALL_MODELS, method="gradient_x_input")
def merged_batch_norm_not_restored(model, inputs, baselines, targets):
    """Folds a batch norm's scale into the previous layer in place. After chr5tphr/zennit#171."""
    for previous_layer, norm in itertools.pairwise(model):
        if (
            get_class_name(previous_layer).startswith(("Linear", "Conv"))
            and get_class_name(norm).startswith("BatchNorm")
            and norm.affine
        ):
            scale = norm.weight.data.clone()
            for part in previous_layer.weight, previous_layer.bias, norm.running_mean:
                if part is not None:
                    part.data *= scale.reshape(-1, *[1] * (part.ndim - 1))
            norm.weight.data.fill_(1)
    return inputs * compute_gradients(model, inputs[None], targets)[0]


@conformance.network(models=CONV_MODELS, method="conductance")
def forward_hook_left_behind(model, inputs, baselines, targets, layer):
    """Never removes its hook from the layer. After jacobgil/pytorch-grad-cam#132."""
    points = interpolate_path(inputs, baselines, np.linspace(0, 1, 51))
    return compute_conductance(
        *compute_layer_gradient(model, points, targets, layer, remove_hook=False)
    )


@conformance.network(models=CONV_MODELS, method="grad_cam")
def maps_overwritten_by_a_later_relu(model, inputs, baselines, targets, layer):
    """Lets an in-place ReLU change the recorded maps. After meta-pytorch/captum#156."""
    return compute_grad_cam(
        *compute_layer_gradient(model, inputs[None], targets, layer, copy_output=False)
    )


@conformance.network(models=CONV_MODELS, method="grad_cam")
def gradients_rectified_before_pooling(model, inputs, baselines, targets, layer):
    """Drops negative gradients before it averages them. After salesforce/LAVIS#809."""
    maps, gradients = compute_layer_gradient(model, inputs[None], targets, layer)
    return compute_grad_cam(maps, gradients.relu())


@conformance.network(models=CONV_MODELS, method="grad_cam")
def first_rows_weights_for_all(model, inputs, baselines, targets, layer):
    """Weights every row's maps by the gradients of the first row. After innat/medic-ai#73."""
    maps, gradients = compute_layer_gradient(model, inputs[None], targets, layer)
    return compute_grad_cam(maps, gradients[:, :1])


@conformance.network(models=CONV_MODELS, method="grad_cam")
def two_spatial_axes_assumed(model, inputs, baselines, targets, layer):
    """Pools over the last two axes, even in 1-D. After jacobgil/pytorch-grad-cam#192."""
    maps, gradients = compute_layer_gradient(model, inputs[None], targets, layer)
    return (maps * gradients.mean((-2, -1), keepdim=True))[0].sum(1).relu()


@conformance.network(models=DENSE_MODELS, complete=True, layers=RESCALE_LAYERS)
def negative_changes_count_as_tiny(model, inputs, baselines, targets):
    """Compares a signed change with epsilon. After meta-pytorch/captum#118."""
    return compute_deeplift(model, inputs, baselines, targets, measure_change=lambda change: change)


@conformance.network(models=CONV_MODELS, complete=True, layers=RESCALE_LAYERS)
def overlapping_windows_overwrite(model, inputs, baselines, targets):
    """Assigns, not adds, at a maximum of several windows. After jmschrei/tangermeme#95."""
    return compute_deeplift(model, inputs, baselines, targets, accumulate=False)


@conformance.network(models=DENSE_MODELS, complete=True, layers=RESCALE_LAYERS)
def gelu_has_no_rule(model, inputs, baselines, targets):
    """Falls back on the gradient for GELU. After meta-pytorch/captum#1859."""
    return compute_deeplift(
        model,
        inputs,
        baselines,
        targets,
        activations=[name for name in ACTIVATIONS if name != "GELU"],
    )


@conformance.network(models=ALL_MODELS, complete=True, layers=RESCALE_LAYERS)
def custom_containers_not_entered(model, inputs, baselines, targets):
    """Matches containers by name, so it skips a residual block's layers. After shap/shap#4839."""
    return compute_deeplift(model, inputs, baselines, targets, enter_containers=False)


@conformance.network(models=ALL_MODELS, complete=True, layers=RESCALE_LAYERS)
def skip_connections_ignored(model, inputs, baselines, targets):
    """Propagates nothing along a skip connection. After moboehle/Pytorch-LRP#5."""
    return compute_deeplift(model, inputs, baselines, targets, propagate_skip=False)


CORRECT = [forward_mode_derivatives, multilinear_extension]
FAULTY = [
    trapezoids_between_chunks_lost,
    targets_repeated_in_the_wrong_order,
    mean_gradient_times_the_input,
    left_sum_for_a_second_order_rule,
    final_softmax_stripped,
    last_partial_chunk_dropped,
    baselines_pass_through_float32,
    masking_by_multiplication_keeps_nan,
    reference_output_kept_for_other_targets,
    input_added_on_top_of_the_baseline,
    outputs_averaged_over_the_batch,
    parameters_left_frozen,
    gradient_taken_in_training_mode,
    batch_norm_epsilon_outside_the_root,
    merged_batch_norm_not_restored,
    forward_hook_left_behind,
    maps_overwritten_by_a_later_relu,
    gradients_rectified_before_pooling,
    first_rows_weights_for_all,
    two_spatial_axes_assumed,
    negative_changes_count_as_tiny,
    overlapping_windows_overwrite,
    gelu_has_no_rule,
    custom_containers_not_entered,
    skip_connections_ignored,
]
