"""The factors of a network case, by which the causes of failures are named."""

import itertools
from collections.abc import Iterator

from msgspec.structs import replace

from conformance.core.case import select_keys
from conformance.core.family import CauseModel
from conformance.core.trial import Trial
from conformance.families.network.case import NetworkCase
from conformance.families.network.layers import (
    ACTIVATIONS,
    NONLINEAR_LAYERS,
    POOLING_LAYERS,
    Layer,
)

# Nearly every network has these layers, so they are not factors.
_COMMON_LAYERS = ("Linear", "Conv", "Flatten", "ReLU")
# These layers return their input tensor itself.
_PASS_THROUGH_LAYERS = ("Identity", "Dropout")
_FACTOR_SETTINGS = ("padding", "dilation", "ceil_mode", "inplace")
# Shrinking replaces the explained layer with this one, which is not a factor either.
PLACEHOLDER_LAYER = Layer("Identity", is_explained=True)


def list_factors(case: NetworkCase) -> list[str]:
    """Return the possible causes of a failure on `case`, with its kind of model first."""
    layers = case.network.layers
    effective_names = [layer.name for layer in layers if layer.name not in _PASS_THROUGH_LAYERS]
    pools = [layer for layer in layers if layer.name in POOLING_LAYERS]
    conditions = {
        "an activation": any(name in ACTIVATIONS for name in effective_names),
        "two non-linear layers in a row": any(
            first in NONLINEAR_LAYERS and second in NONLINEAR_LAYERS
            for first, second in itertools.pairwise(effective_names)
        ),
        "overlapping pooling windows": any(
            pool.stride < pool.get_setting("kernel_size") for pool in pools
        ),
        **{name: any(layer.get_setting(name) for layer in layers) for name in _FACTOR_SETTINGS},
        "a batch": case.row_count > 1,
    }
    ignored = (*_COMMON_LAYERS, "Identity") if PLACEHOLDER_LAYER in layers else _COMMON_LAYERS
    names = [name for name in dict.fromkeys(case.network.layer_names) if name not in ignored]
    return [case.model_kind, *names, *select_keys(conditions)]


def generate_model_variants(trial: Trial[NetworkCase]) -> Iterator[Trial[NetworkCase]]:
    """Yield `trial` with the same layers on the other kind of input: flat, or with channels."""
    case, network = trial.case, trial.case.network
    if case.model_kind == "dense":
        layers = (Layer("Flatten"), *network.layers)
        variant = replace(network, shape=(1, case.feature_count), layers=layers)
    else:
        layers = tuple(
            replace(layer, name="Linear", settings=()) if layer.name == "Conv" else layer
            for layer in network.layers
        )
        variant = replace(network, shape=(case.feature_count,), layers=layers)
    yield replace(trial, case=replace(case, network=variant))


CAUSE_MODEL = CauseModel(
    list_factors=list_factors,
    generate_model_variants=generate_model_variants,
    implied_factors=dict.fromkeys(ACTIVATIONS, "an activation"),
    ordinary_factors=frozenset({"an activation", "a batch"}),
)
