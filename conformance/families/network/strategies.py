"""The plan of network trials: each kind of layer alone, in pairs, and in deeper stacks."""

import itertools
import math
import random
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, get_args

from hypothesis import strategies as st
from msgspec.structs import replace

from conformance.core.case import Numbers
from conformance.core.trial import Size, Trial
from conformance.families.network.case import MAX_SHAPLEY_FEATURES, NetworkCase
from conformance.families.network.claims import (
    LAYER_METHODS,
    BaseLayerName,
    LayerName,
    NetworkClaims,
    NetworkKind,
)
from conformance.families.network.layers import ACTIVATIONS, WEIGHTED_LAYERS, Layer, Network, Shape
from conformance.generation.numbers import index_permutations
from conformance.generation.planning import list_unclaimed_inputs, sample_stratified
from conformance.options import Profile


def _make_layer(name: LayerName | BaseLayerName, size: int = 0, **settings: int | float) -> Layer:
    return Layer(name, size, settings=tuple(settings.items()))


_INPUT_SHAPES: dict[NetworkKind, tuple[Shape, ...]] = {
    "dense": ((3,), (2,), (4,), (6,)),
    "convolutional": ((2, 3), (1, 2, 3), (1, 6), (2, 4, 4), (2, 7), (3, 3, 4), (1, 5, 4)),
}
_ELEMENTWISE_LAYERS = [
    *map(_make_layer, ACTIVATIONS),  # type: ignore[arg-type]
    _make_layer("ReLU", inplace=True),
    _make_layer("LeakyReLU", negative_slope=0.25),
    Layer("BatchNorm"),
    Layer("Dropout"),
    Layer("Identity"),
    Layer("ReLU", is_residual=True),
]
_POOLING_LAYERS = [
    _make_layer("MaxPool", kernel_size=2),
    _make_layer("MaxPool", kernel_size=2, stride=1),
    _make_layer("MaxPool", kernel_size=3, stride=2, padding=1),
    _make_layer("MaxPool", kernel_size=2, padding=1),
    _make_layer("MaxPool", kernel_size=2, ceil_mode=True),
    _make_layer("MaxPool", kernel_size=2, dilation=2),
    _make_layer("AvgPool", kernel_size=2),
    _make_layer("AvgPool", kernel_size=3, stride=1, padding=1),
    Layer("GlobalPool"),
]
_AFFINE_LAYERS = {
    "dense": [Layer("Linear", 3), Layer("Linear", 2), Layer("Linear", 4)],
    "convolutional": [
        _make_layer("Conv", 2, kernel_size=1),
        _make_layer("Conv", 2, kernel_size=2),
        _make_layer("Conv", 1, kernel_size=3, padding=1),
        _make_layer("Conv", 2, kernel_size=2, stride=2),
        _make_layer("Conv", 3, kernel_size=2, dilation=2, padding=1),
    ],
}
# One letter for each layer: Linear or convolution, Activation, Elementwise or Pooling.
_STACK_PATTERNS = ("l", "la", "lap", "lala", "lp", "lee", "lpe", "ple", "leala", "lalp")

_WEIGHTS = (1.0, -1.0, 0.5, -0.5, 0.25, -0.75, 1.5)
_INPUT_VALUES = (1.0, -1.0, 2.0, 0.5, -1.5, 0.0, 0.75, -0.25, 1.25)
# With few distinct numbers, changes cancel and pooling windows tie.
_COARSE_WEIGHTS = (1.0, -1.0)
_COARSE_INPUT_VALUES = (0.0, 1.0, 2.0)
_WEIGHT_PERIOD = 11  # a prime, so that the repeated weights differ in each row of an array
_LARGE_BATCH_SIZES = (9, 35)
_BASELINE_KINDS = ("zero", "constant", "shared", "per_row")


class _Stack(NamedTuple):
    body: tuple[Layer, ...] = ()  # before the last linear layer
    tail: tuple[Layer, ...] = ()  # after it


@dataclass(frozen=True, kw_only=True)
class _Design:
    """The planned structure of a trial. Hypothesis draws its numbers."""

    stack: _Stack
    shape: Shape
    baseline_kind: str
    row_count: int = 1
    output_count: int = 1
    is_coarse: bool = False


def plan_trials(
    claims: NetworkClaims, profile: Profile, rng: random.Random, size: Size
) -> list[st.SearchStrategy[Trial[NetworkCase]]]:
    designs = [
        design
        for kind in claims.list_models()
        if not (kind == "dense" and claims.method == "grad_cam")
        for design in _plan_designs(claims, profile, rng, size, kind)
    ]
    return [_trials(claims, index, design) for index, design in enumerate(designs)]


def list_coverage_gaps(claims: NetworkClaims) -> list[str]:
    gaps = [
        "Recurrent, attention and embedding layers, reused modules, and training mode.",
        f"Batches of more than {_list_large_batch_sizes(claims)[-1]} rows.",
    ]
    if unclaimed := [name for name in get_args(LayerName) if not claims.allows_layer(name)]:
        gaps.append(f"Layers that are not claimed: {', '.join(unclaimed)}.")
    return [*gaps, *list_unclaimed_inputs(claims)]


def _plan_designs(
    claims: NetworkClaims, profile: Profile, rng: random.Random, size: Size, kind: NetworkKind
) -> list[_Design]:
    shapes = _INPUT_SHAPES[kind]
    if claims.method == "shapley":
        shapes = tuple(shape for shape in shapes if math.prod(shape) <= MAX_SHAPLEY_FEATURES)
    baseline_kinds = ("zero",) if claims.needs_zero_baseline else _BASELINE_KINDS
    if size == "images":
        samples = sample_stratified(20 * profile.rounds, rng, shapes, baseline_kinds)
        return [
            _Design(stack=_Stack(), shape=shape, baseline_kind=baseline_kind)
            for shape, baseline_kind in samples
        ]
    plan_stacks = _plan_deep_stacks if size == "narrow" else _plan_single_layers
    stacks = plan_stacks(claims, profile, rng, kind)
    row_counts, output_counts = (2, 3, 1), (3, 2, 2, 1)
    samples = sample_stratified(
        len(stacks), rng, shapes, row_counts, baseline_kinds, (True, False), output_counts
    )
    designs = [
        _Design(
            stack=stack,
            shape=shape,
            baseline_kind=baseline_kind,
            row_count=row_count,
            output_count=output_count,
            is_coarse=is_coarse,
        )
        for stack, (shape, row_count, baseline_kind, is_coarse, output_count) in zip(
            stacks, samples, strict=True
        )
    ]
    if size == "options":
        designs += _plan_large_batches(claims, rng, kind, shapes[0], baseline_kinds[-1])
    return designs


def _filter_claimed(claims: NetworkClaims, layers: Sequence[Layer]) -> list[Layer]:
    return [
        layer
        for layer in layers
        if claims.allows_layer(layer.name)
        and (not layer.is_residual or claims.allows_layer("Residual"))
    ]


def _list_large_batch_sizes(claims: NetworkClaims) -> tuple[int, ...]:
    return _LARGE_BATCH_SIZES[:1] if claims.sampled else _LARGE_BATCH_SIZES


def _plan_large_batches(
    claims: NetworkClaims, rng: random.Random, kind: NetworkKind, shape: Shape, baseline_kind: str
) -> list[_Design]:
    """Plan batches that exceed the chunk sizes of common explainers.

    The networks are smooth, as a non-smooth layer would give some row too large a tolerance. The
    largest batch is also planned on a linear network, which has no quadrature error.
    """
    smooth_layers = tuple(_filter_claimed(claims, [Layer("Tanh")]))
    row_counts = _list_large_batch_sizes(claims)
    batches = [(row_count, smooth_layers) for row_count in row_counts] + [(row_counts[-1], ())]
    return [
        _Design(
            stack=_Stack(body=(rng.choice(_AFFINE_LAYERS[kind]), *layers)),
            shape=shape,
            baseline_kind=baseline_kind,
            row_count=row_count,
            output_count=3,
        )
        for row_count, layers in batches
    ]


def _plan_single_layers(
    claims: NetworkClaims, profile: Profile, rng: random.Random, kind: NetworkKind
) -> list[_Stack]:
    """Plan each kind of layer after one affine layer, which isolates a fault in that kind."""
    pools = _filter_claimed(claims, _POOLING_LAYERS) if kind == "convolutional" else []
    layers = [*_filter_claimed(claims, _ELEMENTWISE_LAYERS), *pools * 3]
    stacks = [_Stack(body=(rng.choice(_AFFINE_LAYERS[kind]), layer)) for layer in layers]
    if claims.method in LAYER_METHODS:  # an in-place layer can overwrite a hook's saved tensor
        stacks += [stack for stack in stacks if stack.body[1].get_setting("inplace")] * 15
    output_layers = _filter_claimed(claims, [Layer("Softmax"), Layer("Sigmoid")])
    stacks += [_Stack(tail=(layer,)) for layer in output_layers * 2]
    repeat_count = 1 if claims.sampled else 1 + profile.rounds // 2 * 2
    return stacks * repeat_count


def _plan_deep_stacks(
    claims: NetworkClaims, profile: Profile, rng: random.Random, kind: NetworkKind
) -> list[_Stack]:
    elementwise = _filter_claimed(claims, _ELEMENTWISE_LAYERS)
    options = {
        "l": _AFFINE_LAYERS[kind],
        "a": _filter_claimed(claims, [Layer("ReLU"), Layer("Tanh")]) or elementwise,
        "e": elementwise,
        "p": _filter_claimed(claims, _POOLING_LAYERS) if kind == "convolutional" else elementwise,
    }
    patterns = itertools.islice(itertools.cycle(_STACK_PATTERNS), profile.narrow_case_count // 2)
    return [
        _Stack(body=tuple(rng.choice(options[letter]) for letter in pattern))
        for pattern in patterns
    ]


def _draw_numbers(draw: st.DrawFn, options: Sequence[float], count: int) -> Numbers:
    return tuple(draw(st.sampled_from(options)) for _ in range(count))


def _draw_network(draw: st.DrawFn, claims: NetworkClaims, index: int, design: _Design) -> Network:
    stack, weight_options = design.stack, _COARSE_WEIGHTS if design.is_coarse else _WEIGHTS
    is_image = not (stack.body or stack.tail)
    # Softmax of one output is constant.
    output_count = max(design.output_count, 1 + len(stack.tail))
    head = [Layer("Flatten"), Layer("Linear", output_count), *stack.tail]
    body: list[Layer] = []
    for layer in stack.body:
        if Network(design.shape, (*body, layer, *head)).shapes:
            body.append(layer)
    if claims.method in LAYER_METHODS:
        body = body or [Layer("Identity")]
        if claims.method == "grad_cam" and index % 2 == 0 and not body[-1].get_setting("inplace"):
            explained_index, head = -1, [Layer("GlobalPool"), *head]  # for class_activation
        else:
            explained_index = draw(st.integers(0, max(len(body) - 2, 0)))
        body[explained_index] = replace(body[explained_index], is_explained=True)
    if len(design.shape) == 1 and not is_image:
        head = head[1:]
    weight_count = math.prod(design.shape) if is_image else _WEIGHT_PERIOD
    layers = []
    for layer in body + head:
        if layer.name in WEIGHTED_LAYERS:
            has_bias = not (claims.bias_free or is_image) and draw(st.sampled_from([1, 1, 0]))
            weights = _draw_numbers(draw, weight_options, weight_count)
            biases = _draw_numbers(draw, weight_options, 3) if has_bias else ()
            layer = replace(layer, weights=weights, biases=biases)
        layers.append(layer)
    return Network(shape=design.shape, layers=tuple(layers), precision=claims.precision)


@st.composite
def _trials(
    draw: st.DrawFn, claims: NetworkClaims, index: int, design: _Design
) -> Trial[NetworkCase]:
    network, feature_count = _draw_network(draw, claims, index, design), math.prod(design.shape)

    def draw_row() -> Numbers:
        options = _COARSE_INPUT_VALUES if design.is_coarse else _INPUT_VALUES
        return _draw_numbers(draw, options, feature_count)

    # Drawn for every kind of baseline, as omitting it would change the trials of each seed.
    constant = draw_row()[0]
    match design.baseline_kind:
        case "zero":
            baseline = (0.0,) * feature_count
        case "constant":
            baseline = (constant,) * feature_count
        case _:
            baseline = draw_row()
    rows = range(design.row_count)
    baselines = tuple(draw_row() if design.baseline_kind == "per_row" else baseline for _ in rows)
    first_target = draw(st.integers(0, 5))
    case = NetworkCase(
        network=network,
        inputs=tuple(draw_row() for _ in rows),
        baselines=baselines,
        targets=tuple((first_target + row) % network.shapes[-1][0] for row in rows),
        method=claims.method,
        rectified=claims.rectified,
    )
    return Trial(case, feature_order=tuple(draw(index_permutations(feature_count))), index=index)
