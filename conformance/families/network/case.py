"""A PyTorch module, and a batch of inputs with their baselines and target outputs."""

import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from msgspec.structs import replace
from numpy.typing import ArrayLike

from conformance.core.case import Case, Line, Numbers, select_items, select_keys
from conformance.core.outputs import NO_EXTRAS, validate_array
from conformance.families.network.claims import LAYER_METHODS, Method, NetworkClaims, NetworkKind
from conformance.families.network.layers import Layer, Network, Shape
from conformance.models.formulas import Array
from conformance.models.model import Model
from conformance.models.notation import Cells, format_list, format_nested, to_cells

MAX_SHAPLEY_FEATURES = 6


class NetworkCase(Case, frozen=True, tag="network"):
    """One call on a batch. Each input and each baseline is flattened in row-major order."""

    EXPECTED_LABEL = "truth"

    network: Network
    inputs: tuple[Cells, ...]
    baselines: tuple[Cells, ...]
    targets: tuple[int, ...]
    method: Method | None = None
    rectified: bool = True

    def __post_init__(self) -> None:
        if (lengths := {*map(len, self.inputs + self.baselines)}) != {self.feature_count}:
            raise ValueError(
                f"every input and baseline must have the network's shape {self.network.shape}, "
                f"but their lengths are {sorted(lengths)}"
            )
        if not len(self.inputs) == len(self.baselines) == len(self.targets):
            raise ValueError(
                f"every input needs one baseline and one target, but there are {len(self.inputs)} "
                f"inputs, {len(self.baselines)} baselines and {len(self.targets)} targets"
            )

    @property
    def feature_count(self) -> int:
        return math.prod(self.network.shape)

    @property
    def row_count(self) -> int:
        return len(self.inputs)

    @property
    def model_kind(self) -> NetworkKind:
        return "dense" if len(self.network.shape) == 1 else "convolutional"

    @property
    def result_shape(self) -> Shape:
        if (layer_index := self.network.explained_layer_index) is None:
            return (self.row_count, *self.network.shape)
        shape = self.network.shapes[layer_index + 1]
        # Grad-CAM sums over the channels.
        return (self.row_count, *(shape[1:] if self.method == "grad_cam" else shape))

    @property
    def labels(self) -> list[str]:
        letter = "x" if self.network.explained_layer_index is None else "h"
        names = [f"{letter}{index}" for index in range(math.prod(self.result_shape[1:]))]
        if self.row_count == 1:
            return names
        return [f"row {row}, {name}" for row in range(self.row_count) for name in names]

    def list_special_inputs(self) -> list[str]:
        has_conv1d = len(self.network.shape) == 2 and "Conv" in self.network.layer_names
        return select_keys({"NaN": any(None in row for row in self.inputs), "Conv1d": has_conv1d})

    def to_arrays(self) -> tuple[Array, Array]:
        """Return the inputs and the baselines, each of shape (row_count, feature_count)."""
        return np.array(self.inputs, dtype=np.float64), np.array(self.baselines, dtype=np.float64)

    def replace_inputs(self, inputs: ArrayLike, baselines: ArrayLike) -> Self:
        return replace(
            self,
            inputs=tuple(map(to_cells, np.asarray(inputs))),
            baselines=tuple(map(to_cells, np.asarray(baselines))),
        )

    def replace_layers(self, layers: Sequence[Layer]) -> Self:
        return replace(self, network=replace(self.network, layers=tuple(layers)))

    def select_rows(self, kept: Sequence[int]) -> Self:
        fields = ("inputs", "baselines", "targets")
        return replace(self, **{name: select_items(getattr(self, name), kept) for name in fields})

    def get_model(self) -> Network:
        return self.network

    def build_arguments(self) -> dict[str, Any]:
        shape, dtype = (self.row_count, *self.network.shape), self.network.precision
        inputs, baselines = (rows.reshape(shape).astype(dtype) for rows in self.to_arrays())
        return {"inputs": inputs, "baselines": baselines, "targets": np.array(self.targets)}

    def convert_arguments(self, arguments: dict[str, Any], model: Any = None) -> dict[str, Any]:
        import torch

        tensors = {name: torch.from_numpy(array) for name, array in arguments.items()}
        layer_index = self.network.explained_layer_index
        return tensors if layer_index is None else tensors | {"layer": model[layer_index]}

    def format_conversion(self, sources: dict[str, str]) -> dict[str, str]:
        tensors = {name: f"torch.from_numpy({source})" for name, source in sources.items()}
        layer_index = self.network.explained_layer_index
        return tensors if layer_index is None else tensors | {"layer": f"model[{layer_index}]"}

    def parse_result(self, result: object) -> tuple[Array, Array]:
        return validate_array(result, self.result_shape), NO_EXTRAS

    def is_claimed(self, claims: NetworkClaims) -> bool:
        network, (inputs, baselines) = self.network, self.to_arrays()
        return (
            self._is_well_formed()
            and self.model_kind in claims.list_models()
            and (self.method, network.precision) == (claims.method, claims.precision)
            and self.rectified == claims.rectified
            and all(map(claims.allows_layer, network.layer_names))
            and not (claims.bias_free and any(layer.biases for layer in network.layers))
            and not (claims.needs_zero_baseline and baselines.any())
            and (claims.missing or not np.isnan(inputs).any())
        )

    def _is_well_formed(self) -> bool:
        shapes, layer_index = self.network.shapes, self.network.explained_layer_index
        if not shapes or max(self.targets) >= shapes[-1][0] or self.feature_count < 2:
            return False
        if (layer_index is not None) != (self.method in LAYER_METHODS):
            return False
        if layer_index is not None and self.method == "grad_cam":
            return len(shapes[layer_index + 1]) > 1
        return self.method != "shapley" or self.feature_count <= MAX_SHAPLEY_FEATURES

    def generate_cache_collisions(self, second_model: Model) -> list[Self]:
        inputs, baselines = self.to_arrays()
        layers = [replace(layer, weights=layer.weights[::-1]) for layer in self.network.layers]
        output_count = self.network.shapes[-1][0]
        return [
            self.replace_layers(layers),
            self.replace_inputs(inputs + 1, baselines),
            self.replace_inputs(inputs, -baselines),
            replace(self, targets=tuple((target + 1) % output_count for target in self.targets)),
        ]

    def format_inputs(self) -> list[Line]:
        network = self.network
        parameters = network.build_parameters()
        weights = ", ".join(f"{path} = {format_list(array)}" for path, array in parameters.items())
        lines = [("model", network.format_layers()), ("weights", weights or "none")]
        if network.explained_layer_index is not None:
            lines.append(("layer", f"model[{network.explained_layer_index}]"))
        lines += [(name, format_list(array)) for name, array in self.build_arguments().items()]
        return lines

    def format_result(self, values: Numbers, texts: Sequence[str], extras: Numbers) -> str:
        if len(values) == len(self.labels):
            return format_nested(texts, self.result_shape)
        return f"the output changes by [{', '.join(texts)}]"
