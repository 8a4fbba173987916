"""The surrogate case: a smooth model, a point and a kernel width."""

from collections.abc import Sequence
from typing import Any, Self

import msgspec
import numpy as np
from msgspec.structs import replace

from conformance.core.case import Dtype, Line, ModelCase, Numbers, select_items
from conformance.core.outputs import unpack_tuple, validate_array
from conformance.families.surrogate.claims import SurrogateClaims
from conformance.models.formulas import Array, format_number
from conformance.models.model import Model
from conformance.models.notation import append_dtype, format_list


class SurrogateCase(ModelCase, frozen=True, tag="surrogate"):
    """The values of a result are the slopes, followed by the error of the fit at `x`.

    That error is divided by `radius`, so that it has the unit of a slope.
    """

    EXPECTED_LABEL = "true slopes"
    SHRINKABLE_FIELDS = ("x", "radius")

    x: Numbers
    radius: float  # the explainer's argument `width`
    # The case tests the claim kernel="gaussian", which determines only the slopes.
    is_smoothed: bool = msgspec.field(default=False, name="smoothed")
    dtype: Dtype = "float64"

    @property
    def labels(self) -> list[str]:
        return super().labels if self.is_smoothed else [*super().labels, "miss at x"]

    def build_arguments(self) -> dict[str, Any]:
        return {"x": np.array(self.x, dtype=self.dtype), "width": self.radius}

    def parse_result(self, result: object) -> tuple[Array, Array]:
        raw_intercept, raw_slopes = unpack_tuple(result, "intercept", "slopes")
        intercept = validate_array(raw_intercept, (), "the intercept")
        slopes = validate_array(raw_slopes, (self.feature_count,), "the slopes")
        if self.is_smoothed:
            return slopes, intercept
        error_at_x = (intercept + slopes @ self.x - self.model([self.x])) / self.radius
        return np.concatenate([slopes, error_at_x]), intercept

    def is_claimed(self, claims: SurrogateClaims) -> bool:
        is_kernel_claimed = claims.kernel == "gaussian" or not self.is_smoothed
        return super().is_claimed(claims) and self.radius > 0 and is_kernel_claimed

    def generate_cache_collisions(self, second_model: Model) -> list[Self]:
        return [
            self.replace_model(second_model),
            self.replace_arrays(x=np.subtract(self.x, 1)),
            self.replace_arrays(radius=0.25),
        ]

    def select_features(self, kept: Sequence[int], others: float = 0.0) -> Self:
        model = self.model.select_features(kept, others)
        return replace(self, model=model, x=select_items(self.x, kept))

    def format_inputs(self) -> list[Line]:
        return [
            ("model", str(self.model)),
            ("x", append_dtype(format_list(self.x), self.dtype)),
            ("width", format_number(self.radius)),
        ]

    def format_result(self, values: Numbers, texts: Sequence[str], extras: Numbers) -> str:
        intercept = f", intercept {extras[0]:.10g}" if extras else ""
        return f"[{', '.join(texts[: self.feature_count])}]{intercept}"
