"""What a tabular LIME explainer may claim. docs/families.md describes each claim."""

from collections.abc import Sequence
from typing import Annotated, Literal

import msgspec

from conformance.core.claims import DEFAULT_MAX_FEATURES, Bias, Claims, Count
from conformance.models.model import ModelFamily

Bins = Literal["quartile", "decile", "entropy"]
InBinSampling = Literal["normal", "rows"]


class LimeTabularClaims(Claims, frozen=True, kw_only=True):
    MODELS = ("linear", "additive", "polynomial")

    models: Sequence[ModelFamily] | None = None
    max_features: Count = DEFAULT_MAX_FEATURES
    bias: Bias | None = None
    budget: str | None = None
    bins: Bins | None = "quartile"
    in_bin: InBinSampling = "normal"
    around_instance: bool = False
    kernel_width: Annotated[float, msgspec.Meta(ge=0.1, le=1e100)] | None = None
    adjustable_kernel: bool = False
    samples: Count = 5000
    top: Count | None = None
    sparse: bool = False

    def list_required_parameters(self) -> dict[str, str]:
        parameters = {}
        if self.adjustable_kernel:
            parameters["kernel_width"] = "adjustable_kernel=True"
        if self.bins == "entropy":
            parameters["labels"] = "bins='entropy'"
        return parameters
