"""A PyTorch module as a list of layers."""

import math
from typing import Any, Literal

import msgspec
import numpy as np

from conformance.core.case import Numbers
from conformance.families.network.claims import BaseLayerName, LayerName
from conformance.models.formulas import Array
from conformance.models.notation import format_list
from conformance.models.rounding import Precision
from conformance.models.spec import ModelSpec, Namespace, Settings, format_keywords

Shape = tuple[int, ...]

ACTIVATIONS = ("ReLU", "LeakyReLU", "ELU", "Tanh", "Sigmoid", "Softplus", "GELU", "SiLU")
NONLINEAR_LAYERS = (*ACTIVATIONS, "Softmax", "MaxPool", "Impute")
POOLING_LAYERS = ("MaxPool", "AvgPool")
WINDOWED_LAYERS = ("Conv", *POOLING_LAYERS)
WEIGHTED_LAYERS = ("Linear", "Conv", "BatchNorm")
IMPUTED_VALUE = 2.0  # the layer Impute replaces NaN with it
RUNNING_VARIANCE = 4.0  # of every BatchNorm channel

_CUSTOM_CLASS_SOURCES = {
    "Residual": "class Residual(nn.Sequential):\n"
    "    def forward(self, z):\n"
    "        return z + super().forward(z)",
    "Impute": "class Impute(nn.Module):\n"
    "    def forward(self, z):\n"
    f"        return z.nan_to_num({IMPUTED_VALUE})",
}
_HOOK_ATTRIBUTES = (
    "_forward_hooks",
    "_forward_pre_hooks",
    "_backward_hooks",
    "_backward_pre_hooks",
)


class Layer(msgspec.Struct, frozen=True, omit_defaults=True):
    """One layer. `weights` and `biases` repeat to fill their arrays, so it fits any input shape."""

    name: Literal[BaseLayerName, LayerName]
    size: int = 0  # the number of outputs or channels
    settings: Settings = ()
    weights: Numbers = ()
    biases: Numbers = ()
    is_residual: bool = False  # its input is added to its output
    # It is the `layer` argument of a method that explains a layer.
    is_explained: bool = msgspec.field(default=False, name="is_watched")

    def get_setting(self, name: str, default: int = 0) -> Any:
        return dict(self.settings).get(name, default)

    @property
    def stride(self) -> int:
        default = 1 if self.name == "Conv" else self.get_setting("kernel_size")
        return int(self.get_setting("stride", default))

    def compute_output_shape(self, input_shape: Shape) -> Shape | None:
        """Return the shape of one output, or None if the layer does not accept `input_shape`."""
        if self.name in ("Linear", "Softmax"):
            return None if len(input_shape) > 1 else (self.size or input_shape[0],)
        if self.name == "Flatten":
            return (math.prod(input_shape),)
        if self.name not in (*WINDOWED_LAYERS, "GlobalPool"):
            return input_shape
        lengths = [
            1 if self.name == "GlobalPool" else self._count_windows(length)
            for length in input_shape[1:]
        ]
        return (self.size or input_shape[0], *lengths) if lengths and min(lengths) > 0 else None

    def _count_windows(self, length: int) -> int:
        padding = self.get_setting("padding")
        extent = self.get_setting("dilation", 1) * (self.get_setting("kernel_size") - 1)
        last_start = length + 2 * padding - extent - 1
        if last_start < 0:
            return 0
        count: int = last_start // self.stride + 1
        has_partial_window = last_start % self.stride and count * self.stride < length + padding
        return count + 1 if has_partial_window and self.get_setting("ceil_mode") else count

    def build_parameters(self, input_shape: Shape) -> dict[str, Array]:
        """Return the parameters and buffers, by their names in PyTorch."""
        channel_count = input_shape[0]
        if self.name == "BatchNorm":
            bias = np.resize(self.biases, channel_count)
            return {
                "weight": np.resize(self.weights, channel_count),
                "bias": bias,
                "running_mean": bias[::-1],
                "running_var": np.full(channel_count, RUNNING_VARIANCE),
            }
        if self.name not in WEIGHTED_LAYERS:
            return {}
        kernel_shape = (self.get_setting("kernel_size"),) * (len(input_shape) - 1)
        parameters = {"weight": np.resize(self.weights, (self.size, channel_count, *kernel_shape))}
        if self.biases:
            parameters["bias"] = np.resize(self.biases, self.size)
        return parameters

    def format_constructor(self, input_shape: Shape) -> str:
        """Return the Python expression that creates the layer."""
        class_name: str = "AdaptiveAvgPool" if self.name == "GlobalPool" else self.name
        if self.name in (*WINDOWED_LAYERS, "GlobalPool", "BatchNorm"):
            class_name += f"{max(len(input_shape) - 1, 1)}d"
        if class_name not in _CUSTOM_CLASS_SOURCES:
            class_name = f"nn.{class_name}"
        required = {"GlobalPool": [1], "Softmax": [1], "BatchNorm": [input_shape[0]]}
        positional = [input_shape[0], self.size] if self.size else required.get(self.name, [])
        arguments = [*map(str, positional), *format_keywords(self.settings)]
        if self.size and not self.biases:
            arguments.append("bias=False")
        expression = f"{class_name}({', '.join(arguments)})"
        return f"Residual({expression})" if self.is_residual else expression


class Network(ModelSpec, frozen=True):
    shape: Shape  # of one input
    layers: tuple[Layer, ...]
    precision: Precision = "float64"

    @property
    def shapes(self) -> list[Shape]:
        """The input shape of each layer, then the output shape. Empty for incompatible layers."""
        shapes, previous_name = [self.shape], None
        for layer in self.layers:
            output_shape = layer.compute_output_shape(shapes[-1])
            if output_shape is None or (layer.is_residual and output_shape != shapes[-1]):
                return []
            # An in-place layer must not overwrite the caller's input, or what a gradient needs.
            may_overwrite = previous_name in WEIGHTED_LAYERS and not layer.is_residual
            if layer.get_setting("inplace") and not may_overwrite:
                return []
            shapes.append(output_shape)
            previous_name = layer.name
        return shapes if len(shapes[-1]) == 1 else []

    @property
    def layer_names(self) -> list[str]:
        """The name of each layer, then "Residual" if any of them is residual."""
        names: list[str] = [layer.name for layer in self.layers]
        return [*names, "Residual"] if any(layer.is_residual for layer in self.layers) else names

    @property
    def explained_layer_index(self) -> int | None:
        return next((index for index, layer in enumerate(self.layers) if layer.is_explained), None)

    def format_layers(self) -> str:
        return ", ".join(map(Layer.format_constructor, self.layers, self.shapes, strict=False))

    def build_parameters(self) -> dict[str, Array]:
        """Return every parameter and buffer, keyed by the Python expression that accesses it."""
        return {
            f"model[{index}]{'[0]' if layer.is_residual else ''}.{name}": array
            for index, (layer, shape) in enumerate(zip(self.layers, self.shapes, strict=False))
            for name, array in layer.build_parameters(shape).items()
        }

    def list_imports(self) -> list[str]:
        return ["import torch", "from torch import nn"]

    def build_source(self) -> list[str]:
        cast = ".double()" if self.precision == "float64" else ""
        parameters = self.build_parameters()
        return [
            *(source for name, source in _CUSTOM_CLASS_SOURCES.items() if name in self.layer_names),
            f"model = nn.Sequential({self.format_layers()}){cast}.eval()",
            *(f"{path}.data[:] = {_format_tensor(array)}" for path, array in parameters.items()),
        ]

    def snapshot_state(self, built: Namespace) -> dict[str, object]:
        model = built["model"]
        state: dict[str, object] = {}
        for key, tensor in model.state_dict(keep_vars=True).items():
            path, _, name = key.rpartition(".")
            content = tensor.detach().numpy().tobytes()
            state[f"{name} of layer {path}"] = content, tensor.requires_grad
        for path, module in model.named_modules():
            label = f"layer {path}" if path else "the model"
            state[f"kind or settings of {label}"] = type(module), module.extra_repr()
            state[f"mode of {label}"] = module.training
            state[f"hooks on {label}"] = [len(getattr(module, name)) for name in _HOOK_ATTRIBUTES]
        return state


def _format_tensor(array: Array) -> str:
    """Return the source of `array`, with a dtype if PyTorch's default of float32 would round."""
    is_exact_in_float32 = (array.astype(np.float32) == array).all()
    dtype = "" if is_exact_in_float32 else ", dtype=torch.float64"
    return f"torch.tensor({format_list(array)}{dtype})"
