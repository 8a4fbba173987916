"""Attributions of a PyTorch module by their definitions, in double precision."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from conformance.families.network.case import NetworkCase
from conformance.families.network.claims import NetworkClaims
from conformance.families.network.layers import Network, Shape
from conformance.games.coalitions import build_coalition_rows
from conformance.games.indices import compute_shapley_values
from conformance.models.formulas import Array

PATH_STEPS = 512
NONSMOOTH_LAYERS = ("ReLU", "LeakyReLU", "MaxPool")  # their gradients are discontinuous

# Maps the index and the input shape of a non-smooth layer to the array to add to its input.
Perturbation = Callable[[int, Shape], Array]


class Evaluation(NamedTuple):
    """A forward and a backward pass. Each array has one row for each point."""

    outputs: Array  # the target output
    activations: Array  # the output of the explained layer, or else the inputs
    gradients: Array  # of `outputs` with respect to `activations`


@functools.lru_cache(maxsize=256)
def _build_float64_module(network: Network) -> Any:
    return replace(network, precision="float64").build()["model"]


@contextlib.contextmanager
def _disable_parallelism() -> Iterator[None]:
    """On tensors this small, more threads only add contention and slow the explainer."""
    import torch

    thread_count = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(thread_count)


def evaluate_network(
    network: Network, points: Array, target: int, perturb: Perturbation | None = None
) -> Evaluation:
    import torch

    explained_index = network.explained_layer_index
    with torch.enable_grad(), _disable_parallelism():
        activations = value = torch.tensor(points.reshape(-1, *network.shape), requires_grad=True)
        for index, module in enumerate(_build_float64_module(network)):
            if perturb and network.layers[index].name in NONSMOOTH_LAYERS:
                value = value + torch.tensor(perturb(index, tuple(value.shape)))
            value = module(value.clone())  # some layers work in place
            if index == explained_index:
                activations = value
        outputs = value[:, target]
        (gradients,) = torch.autograd.grad(outputs.sum(), activations)
    return Evaluation(
        outputs=outputs.detach().numpy(),
        activations=activations.detach().numpy(),
        gradients=gradients.detach().numpy(),
    )


def evaluate_path(
    case: NetworkCase, row: int, fractions: Array | None = None, perturb: Perturbation | None = None
) -> Evaluation:
    """Evaluate the network at `fractions` of the line from the baseline of `row` to its input.

    `fractions` defaults to a grid of `PATH_STEPS` intervals. Each point's arrays are flattened.
    """
    x, baseline = (batch[row] for batch in case.to_arrays())
    if fractions is None:
        fractions = np.linspace(0, 1, PATH_STEPS + 1)
    points = baseline + fractions[:, None] * (x - baseline)
    evaluation = evaluate_network(case.network, points, case.targets[row], perturb)
    return evaluation._replace(
        activations=evaluation.activations.reshape(len(points), -1),
        gradients=evaluation.gradients.reshape(len(points), -1),
    )


@functools.lru_cache(maxsize=4096)
def compute_output_changes(case: NetworkCase) -> Array:
    """Return, for each row, the target output at the input minus that at the baseline."""
    endpoints = np.stack(case.to_arrays(), axis=1)
    outputs = [
        evaluate_network(case.network, points, target).outputs
        for points, target in zip(endpoints, case.targets, strict=True)
    ]
    changes: Array = np.subtract(*np.transpose(outputs))
    return changes


@functools.lru_cache(maxsize=4096)
def compute_expected_attributions(case: NetworkCase) -> Array:
    """Return the flattened attributions, or only each row's total if no method is claimed."""
    if case.method is None:
        return compute_output_changes(case)
    rows = [_compute_row_attributions(case, row).ravel() for row in range(case.row_count)]
    return np.concatenate(rows)


def _compute_row_attributions(case: NetworkCase, row: int) -> Any:
    x, baseline = (batch[row] for batch in case.to_arrays())
    evaluate = functools.partial(evaluate_network, case.network, target=case.targets[row])
    match case.method:
        case "gradient_x_input":
            return x * evaluate(x).gradients.ravel()
        case "occlusion":
            occluded = np.where(np.eye(case.feature_count), baseline, x)
            return evaluate(x).outputs - evaluate(occluded).outputs
        case "shapley":
            coalition_values = evaluate(build_coalition_rows(x, baseline[None])).outputs
            return compute_shapley_values(coalition_values.reshape((2,) * case.feature_count))
        case "grad_cam":
            _, (feature_maps,), (gradients,) = evaluate(x)
            channel_weights = gradients.reshape(len(feature_maps), -1).mean(axis=1)
            heatmap = np.tensordot(channel_weights, feature_maps, axes=1)
            return np.maximum(heatmap, 0) if case.rectified else heatmap
    # Integrated gradients are the conductance of the inputs.
    _, activations, gradients = evaluate_path(case, row)
    return ((gradients[1:] + gradients[:-1]) / 2 * np.diff(activations, axis=0)).sum(axis=0)


def compute_row_totals(case: NetworkCase, attributions: Array) -> Array:
    """Sum `attributions` of shape (runs, values) to the shape (runs, row_count)."""
    totals: Array = attributions.reshape(len(attributions), case.row_count, -1).sum(axis=2)
    return totals


def compute_attribution_error(
    case: NetworkCase, attributions: Array, claims: NetworkClaims
) -> float:
    if case.method:
        return float(np.abs(attributions - compute_expected_attributions(case)).max())
    errors = np.abs(compute_row_totals(case, attributions[None]) - compute_output_changes(case))
    return float(errors.max()) / case.feature_count if claims.complete else 0.0
