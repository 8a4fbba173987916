"""What an explainer of PyTorch modules may claim. docs/networks.md describes each claim."""

from collections.abc import Collection, Iterator, Sequence
from typing import Annotated, Literal, get_args

import msgspec

from conformance.core.claims import Bias, Claims

NetworkKind = Literal["dense", "convolutional"]
# The layers that the claim `layers` selects. Every explainer also gets those of `BaseLayerName`.
LayerName = Literal[
    "ReLU",
    "LeakyReLU",
    "ELU",
    "Tanh",
    "Sigmoid",
    "Softplus",
    "GELU",
    "SiLU",
    "Softmax",
    "MaxPool",
    "AvgPool",
    "BatchNorm",
    "Dropout",
    "Residual",
]
BaseLayerName = Literal["Linear", "Conv", "Flatten", "Identity", "GlobalPool", "Impute"]
Method = Literal[
    "integrated_gradients", "gradient_x_input", "occlusion", "shapley", "conductance", "grad_cam"
]

PATH_METHODS = ("integrated_gradients", "conductance")
LAYER_METHODS = ("conductance", "grad_cam")
_METHODS_BY_CLAIM = {
    "steps": PATH_METHODS,
    "quadrature_order": PATH_METHODS,
    "rectified": ("grad_cam",),
    "missing": ("occlusion", "shapley"),
}
_MAX_QUADRATURE_INEXACTNESS = 0.05


class NetworkClaims(Claims, frozen=True, kw_only=True):
    MODELS = get_args(NetworkKind)

    models: Sequence[NetworkKind] | None = None
    bias: Bias | None = None
    method: Method | None = None
    complete: bool = False
    invariant: bool = False
    steps: Annotated[int, msgspec.Meta(ge=2)] = 50
    quadrature_order: Literal[1, 2] = 1
    layers: Sequence[LayerName] | None = None
    zero_baseline: bool = False
    bias_free: bool = False
    rectified: bool = True
    missing: bool = False

    @property
    def relative_inexactness(self) -> float:
        if self.method not in PATH_METHODS:
            return self.allowed_bias
        return self.allowed_bias + min(1 / self.steps, _MAX_QUADRATURE_INEXACTNESS)

    @property
    def needs_zero_baseline(self) -> bool:
        return self.zero_baseline or self.method in ("gradient_x_input", "grad_cam")

    def allows_layer(self, name: str) -> bool:
        return self.layers is None or name in self.layers or name in get_args(BaseLayerName)

    def find_conflicts(self, given_names: Collection[str]) -> Iterator[str]:
        yield from super().find_conflicts(given_names)
        if self.method == "grad_cam" and "convolutional" not in self.list_models():
            yield f"method='grad_cam' needs convolutional models, but models={self.models!r}"
        for name, methods in _METHODS_BY_CLAIM.items():
            if name in given_names and self.method not in methods:
                expected = " or ".join(map(repr, methods))
                yield f"the claim {name!r} needs method={expected}, not {self.method!r}"

    def list_required_parameters(self) -> dict[str, str]:
        return {"layer": f"method={self.method!r}"} if self.method in LAYER_METHODS else {}

    def list_model_modules(self) -> list[str]:
        return ["torch"]
