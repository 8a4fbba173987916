"""The cases of LIME on texts and images. The model is a formula of the mask of the segments."""

import re
from collections.abc import Callable, Sequence
from typing import Any, Literal, Self

import msgspec
import numpy as np
from msgspec.structs import replace
from numpy.typing import ArrayLike

from conformance.core.case import Line, ModelCase, Numbers, select_items
from conformance.core.outputs import parse_lime_result
from conformance.families.lime_segments.claims import MIN_SEGMENTS, LimeSegmentClaims
from conformance.models.formulas import Array
from conformance.models.model import Model
from conformance.models.notation import append_dtype, format_lime_result, format_list

ImageDtype = Literal["float64", "float32", "uint8"]

# The intensities of an image's top row and bottom row.
_INTENSITIES = {"float64": (0.81, 0.3), "float32": (0.8125, 0.25), "uint8": (207, 77)}
_PIXEL_TOLERANCE = 1e-6  # an explainer may round the image to float32


class SegmentCase(ModelCase, frozen=True):
    """A result's values are the weights. Its extras are the intercept and the local prediction."""

    EXPECTED_LABEL = "effects of the parts"

    def is_claimed(self, claims: LimeSegmentClaims) -> bool:
        return super().is_claimed(claims) and self.feature_count >= MIN_SEGMENTS

    def generate_cache_collisions(self, second_model: Model) -> list[Self]:
        return [
            self.replace_model(second_model),
            self.select_features(range(self.feature_count)[::-1]).replace_model(self.model),
        ]

    def format_result(self, values: Numbers, texts: Sequence[str], extras: Numbers) -> str:
        return format_lime_result(texts, extras)


class _TextModel(msgspec.Struct, frozen=True):
    model: Model
    words: tuple[str, ...]

    def __call__(self, texts: Sequence[str]) -> Array:
        if isinstance(texts, str):
            raise ValueError(f"the model takes a list of texts, not the one text {texts[:40]!r}")
        word_sets = (set(re.findall(r"\w+", text)) for text in texts)
        return self.model([[word in present for word in self.words] for present in word_sets])

    def format_decoding(self) -> list[str]:
        return [
            "import re",
            "",
            f"words = {list(self.words)!a}",
            r'rows = [[word in re.findall(r"\w+", text) for word in words] for text in batch]',
        ]


class TextCase(SegmentCase, frozen=True, tag="lime_text"):
    """Each word is a segment, which is on while the text contains it."""

    words: tuple[str, ...]
    # The first `repeated_word_count` words also precede the text, `repetition_count` times.
    repeated_word_count: int = msgspec.field(default=0, name="repeats")
    separator: str = " "
    repetition_count: int = msgspec.field(default=1, name="echoes")
    quote: str = msgspec.field(default="", name="ends")  # before the first word and after the last

    @property
    def labels(self) -> list[str]:
        return list(self.words)

    @property
    def text(self) -> str:
        repeated_words = self.repetition_count * self.words[: self.repeated_word_count][::-1]
        return self.quote + self.separator.join(repeated_words + self.words) + self.quote

    def get_model(self) -> Callable[[Any], Array]:
        return _TextModel(self.model, self.words)

    def build_arguments(self) -> dict[str, Any]:
        return {"text": self.text}

    def parse_result(self, result: object) -> tuple[Array, Array]:
        return parse_lime_result(result, self.words, by_position=False)

    def select_features(self, kept: Sequence[int], others: float = 0.0) -> Self:
        model = self.model.select_features(kept, others)
        return replace(self, model=model, words=select_items(self.words, kept))

    def format_inputs(self) -> list[Line]:
        legend = f"x0, x1, ... are 1 while the text has the word {', '.join(self.words)}"
        return [("model", f"{self.model} ({legend})"), ("text", repr(self.text))]


class _ImageModel(msgspec.Struct, frozen=True):
    model: Model
    top_intensity: float

    def __call__(self, batch: ArrayLike) -> Array:
        images, shape = np.asarray(batch, dtype=np.float64), (2, self.model.feature_count, 3)
        if images.shape[1:] != shape:
            raise ValueError(f"the model takes a batch of shape {shape}, not {images.shape}")
        changes = np.abs(images[:, 0] - self.top_intensity).max(axis=2)
        return self.model(changes < _PIXEL_TOLERANCE * max(self.top_intensity, 1))

    def format_decoding(self) -> list[str]:
        tolerance = _PIXEL_TOLERANCE * max(self.top_intensity, 1)
        return [
            "top_pixels = np.asarray(batch, dtype=float)[:, 0]",
            f"rows = np.abs(top_pixels - {self.top_intensity}).max(axis=2) < {tolerance:g}",
        ]


class SuperpixelCase(SegmentCase, frozen=True, tag="lime_image"):
    """Each column of the image is a segment, which is on while its top pixel is unchanged."""

    segment_ids: tuple[int, ...] = msgspec.field(name="ids")
    dtype: ImageDtype = "float64"

    @property
    def labels(self) -> list[str]:
        return [f"segment {segment_id}" for segment_id in self.segment_ids]

    def get_model(self) -> Callable[[Any], Array]:
        return _ImageModel(self.model, _INTENSITIES[self.dtype][0])

    def build_arguments(self) -> dict[str, Any]:
        image = np.empty((2, self.feature_count, 3), self.dtype)
        image[0], image[1] = _INTENSITIES[self.dtype]
        return {"image": image, "segments": np.array([self.segment_ids, self.segment_ids])}

    def parse_result(self, result: object) -> tuple[Array, Array]:
        return parse_lime_result(result, self.segment_ids, by_position=False)

    def select_features(self, kept: Sequence[int], others: float = 0.0) -> Self:
        """Also replace the ids of the segments `kept` by their ranks, which start at 0."""
        ranks = tuple(np.argsort(np.argsort(select_items(self.segment_ids, kept))).tolist())
        return replace(self, model=self.model.select_features(kept, others), segment_ids=ranks)

    def format_inputs(self) -> list[Line]:
        top, bottom = _INTENSITIES[self.dtype]
        legend = "x0, x1, ... are 1 while that column's top pixel is unchanged"
        image = f"shape (2, {self.feature_count}, 3), {top} above {bottom}"
        return [
            ("model", f"{self.model} ({legend})"),
            ("image", append_dtype(image, self.dtype)),
            ("segments", format_list([self.segment_ids, self.segment_ids])),
        ]
