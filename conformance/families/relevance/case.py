"""The relevance case: a model of an image's pixels, the image and a baseline."""

import math
from collections.abc import Callable, Sequence
from typing import Any, Literal, Self

import msgspec
import numpy as np
from msgspec.structs import replace
from numpy.typing import ArrayLike, NDArray

from conformance.core.case import Dtype, Line, ModelCase, Numbers, select_items
from conformance.core.claims import Claims
from conformance.core.outputs import NO_EXTRAS, validate_array
from conformance.models.formulas import Array
from conformance.models.model import Model
from conformance.models.notation import append_dtype, format_list, format_nested


class _ImageModel(msgspec.Struct, frozen=True):
    """Applies `model` to a batch of images, each of shape `shape`."""

    model: Model
    shape: tuple[int, ...]

    def __call__(self, batch: ArrayLike) -> Array:
        images = np.asarray(batch, dtype=np.float64)
        if images.shape[1:] != self.shape:
            raise ValueError(
                f"the model takes a batch of images of shape {self.shape}, "
                f"but the batch has shape {images.shape}"
            )
        return self.model(images.reshape(len(images), self.model.feature_count))

    def format_decoding(self) -> list[str]:
        return ["rows = np.reshape(batch, (len(batch), -1))"]


class ImageCase(ModelCase, frozen=True, tag="relevance"):
    """The features are the image's values in row-major order, with channels last."""

    EXPECTED_LABEL = "true drops"
    IS_SCALE_FREE = True
    SHRINKABLE_FIELDS = ("baseline", "image")

    shape: tuple[int, ...]
    image: Numbers
    baseline: Numbers
    dtype: Dtype = "float64"
    baseline_dtype: Dtype = "float64"
    layout: Literal["C", "F"] = "C"

    def __post_init__(self) -> None:
        if {math.prod(self.shape), len(self.image), len(self.baseline)} != {self.feature_count}:
            raise ValueError(
                f"shape={self.shape}, len(image)={len(self.image)} and "
                f"len(baseline)={len(self.baseline)} must match the model's number of pixels, "
                f"{self.feature_count}"
            )

    def get_model(self) -> Callable[[Any], Array]:
        return _ImageModel(self.model, self.shape)

    def build_arguments(self) -> dict[str, Any]:
        def build_array(values: Numbers, dtype: Dtype) -> NDArray[Any]:
            return np.reshape(values, self.shape).astype(dtype, order=self.layout)

        return {
            "image": build_array(self.image, self.dtype),
            "baseline": build_array(self.baseline, self.baseline_dtype),
        }

    def parse_result(self, result: object) -> tuple[Array, Array]:
        return validate_array(result, self.shape), NO_EXTRAS

    def is_claimed(self, claims: Claims) -> bool:
        return self.has_claimed_model(claims)

    def generate_cache_collisions(self, second_model: Model) -> list[Self]:
        return [
            self.replace_model(second_model),
            self.replace_arrays(baseline=np.subtract(self.baseline, 1)),
            self.replace_arrays(image=self.image[::-1]),
        ]

    def select_features(self, kept: Sequence[int], others: float = 0.0) -> Self:
        """Return the case of the features `kept`, as an image with one row."""
        return replace(
            self,
            model=self.model.select_features(kept, others),
            shape=(1, len(kept)),
            image=select_items(self.image, kept),
            baseline=select_items(self.baseline, kept),
        )

    def format_inputs(self) -> list[Line]:
        def format_image(values: Numbers, dtype: Dtype) -> str:
            return append_dtype(format_list(np.reshape(values, self.shape)), dtype, self.layout)

        return [
            ("model", f"{self.model} (pixels in reading order)"),
            ("image", format_image(self.image, self.dtype)),
            ("baseline", format_image(self.baseline, self.baseline_dtype)),
        ]

    def format_result(self, values: Numbers, texts: Sequence[str], extras: Numbers) -> str:
        return format_nested(texts, self.shape)
