"""The shrink passes of a network case, and the order in which cases count as smaller."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from msgspec.structs import replace

from conformance.core.case import select_items, to_tuples
from conformance.core.trial import Trial
from conformance.families.network.case import NetworkCase
from conformance.families.network.causes import (
    PLACEHOLDER_LAYER,
    generate_model_variants,
    list_factors,
)
from conformance.families.network.layers import ACTIVATIONS, WINDOWED_LAYERS, Layer, Shape
from conformance.generation.shrinking import generate_deletions, get_number_complexity

_Trial = Trial[NetworkCase]
# The values of a larger batch are not shrunk one at a time.
_MAX_SHRUNK_VALUES = 12


def compute_complexity(trial: _Trial) -> tuple[float, ...]:
    case, network = trial.case, trial.case.network
    arrays = [*network.build_parameters().values(), *case.to_arrays()]
    numbers = np.concatenate([array.ravel() for array in arrays]).tolist()
    return (
        len(list_factors(case)),
        len(network.shape),
        len(network.layers),
        case.row_count,
        sum(map(math.prod, network.shapes)),
        len(numbers),
        sum(map(get_number_complexity, numbers)),
    )


def _replace_layers(trial: _Trial, layers: Sequence[Layer]) -> _Trial:
    """Return `trial` on `layers`, with its targets reduced modulo their number of outputs."""
    case = trial.case.replace_layers(layers)
    shapes = case.network.shapes
    output_count = shapes[-1][0] if shapes else 1
    targets = tuple(target % output_count for target in case.targets)
    return replace(trial, case=replace(case, targets=targets))


def _substitute_layer(trial: _Trial, index: int, candidates: Sequence[Layer]) -> Iterator[_Trial]:
    layers = trial.case.network.layers
    for candidate in candidates:
        yield _replace_layers(trial, [*layers[:index], candidate, *layers[index + 1 :]])


def _select_features(trial: _Trial, kept: list[int], shape: Shape) -> _Trial:
    case = replace(
        trial.case,
        network=replace(trial.case.network, shape=shape),
        inputs=tuple(select_items(row, kept) for row in trial.case.inputs),
        baselines=tuple(select_items(row, kept) for row in trial.case.baselines),
    )
    order = tuple(kept.index(feature) for feature in trial.feature_order if feature in kept)
    return _replace_layers(replace(trial, case=case, feature_order=order), case.network.layers)


def _delete_rows(trial: _Trial) -> Iterator[_Trial]:
    single_rows = [[row] for row in range(min(trial.case.row_count, 3))]
    for kept in (*single_rows, *generate_deletions(trial.case.row_count)):
        yield replace(trial, case=trial.case.select_rows(kept))


def _delete_layers(trial: _Trial) -> Iterator[_Trial]:
    layers = trial.case.network.layers
    for kept in generate_deletions(len(layers)):
        yield _replace_layers(trial, select_items(layers, kept))
    yield from generate_model_variants(trial)


def _simplify_layers(trial: _Trial) -> Iterator[_Trial]:
    for index, layer in enumerate(trial.case.network.layers):
        candidates = [replace(layer, is_residual=False), replace(layer, biases=())]
        if layer.is_explained:
            candidates.append(PLACEHOLDER_LAYER)
        if layer.name in ACTIVATIONS:
            candidates += [replace(layer, name="ReLU", settings=()), replace(layer, settings=())]
        if layer.name in WINDOWED_LAYERS:
            kernel_size = ("kernel_size", 1 if layer.name == "Conv" else 2)
            candidates.append(replace(layer, settings=(kernel_size,)))
            candidates.append(replace(layer, settings=(kernel_size, ("stride", 1))))
        candidates += [replace(layer, size=size) for size in range(1, layer.size)]
        yield from _substitute_layer(trial, index, candidates)


def _shrink_input_shape(trial: _Trial) -> Iterator[_Trial]:
    """Yield each row of a 2D image as a 1D input, then deletions along each axis."""
    indices = np.arange(trial.case.feature_count).reshape(trial.case.network.shape)
    crops = list(np.moveaxis(indices, 1, 0)) if indices.ndim == 3 else []
    for axis, length in enumerate(indices.shape):
        crops += [indices.take(kept, axis) for kept in generate_deletions(length)]
    for crop in crops:
        yield _select_features(trial, crop.ravel().tolist(), crop.shape)


def _shrink_numbers(trial: _Trial) -> Iterator[_Trial]:
    case = trial.case
    for index, layer in enumerate(case.network.layers):
        if layer.weights:
            patterns = [(1.0,), to_tuples(np.sign(layer.weights))]
            candidates = [replace(layer, weights=weights) for weights in patterns]
            yield from _substitute_layer(trial, index, candidates)
    endpoints = np.array(case.to_arrays())  # the inputs, then the baselines
    with_zero_baselines = endpoints * [[[1]], [[0]]]
    for changed in (with_zero_baselines, endpoints.round()):
        yield replace(trial, case=case.replace_inputs(*changed + 0.0))  # -0.0 + 0.0 is 0.0
    if endpoints[0].size > _MAX_SHRUNK_VALUES:
        return
    for cell in np.ndindex(endpoints.shape):
        for value in (0.0, 1.0):
            changed = endpoints.copy()
            changed[cell] = value
            yield replace(trial, case=case.replace_inputs(*changed))


SHRINK_PASSES = (
    _delete_rows,
    _delete_layers,
    _simplify_layers,
    _shrink_input_shape,
    _shrink_numbers,
)
