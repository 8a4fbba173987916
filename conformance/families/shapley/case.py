"""The input of a Shapley explainer: a model, a point and a background."""

from collections.abc import Sequence
from typing import Any, Literal, Self

import numpy as np
from msgspec.structs import replace
from numpy.typing import ArrayLike

from conformance.core.case import Dtype, Line, ModelCase, Numbers, Rows, select_items, select_keys
from conformance.core.outputs import NO_EXTRAS, validate_array
from conformance.families.shapley.claims import GameClaims
from conformance.models.formulas import Array
from conformance.models.model import Model
from conformance.models.notation import append_dtype, format_list, format_rows


class ShapleyCase(ModelCase, frozen=True, tag="shapley"):
    EXPECTED_LABEL = "Shapley values"
    SHRINKABLE_FIELDS = ("background", "x")

    x: Numbers
    background: Rows
    x_dtype: Dtype = "float64"
    background_dtype: Dtype = "float64"
    layout: Literal["C", "F"] = "C"
    weights: Numbers | None = None

    def __post_init__(self) -> None:
        if not self.background:
            raise ValueError("background must have at least one row")
        if (lengths := {len(self.x), *map(len, self.background)}) != {self.feature_count}:
            raise ValueError(
                f"x and every row of background must have the model's {self.feature_count} "
                f"features, but their lengths are {sorted(lengths)}"
            )

    @property
    def row_count(self) -> int:
        return len(self.background)

    def list_special_inputs(self) -> list[str]:
        return super().list_special_inputs() + select_keys({"row weights": self.weights})

    def to_arrays(self) -> tuple[Array, Array]:
        """Return new float64 arrays of `x` and `background`, whatever dtypes the case names."""
        return np.array(self.x, dtype=np.float64), np.array(self.background, dtype=np.float64)

    def build_arguments(self) -> dict[str, Any]:
        background = np.array(self.background, dtype=self.background_dtype, order=self.layout)
        return {"x": np.array(self.x, dtype=self.x_dtype), "background": background}

    def build_keywords(self, claims: GameClaims) -> dict[str, Any]:
        return {"weights": self.weights and self.compute_row_weights()} if claims.weighted else {}

    def parse_result(self, result: object) -> tuple[Array, Array]:
        return validate_array(result, (self.feature_count,)), NO_EXTRAS

    def compute_row_weights(self) -> Array:
        """Return the weights of the background rows, normalized to sum to 1."""
        weights = np.ones(self.row_count) if self.weights is None else np.array(self.weights)
        return weights / float(weights.sum())

    def replace_inputs(
        self, x: ArrayLike | None = None, background: ArrayLike | None = None
    ) -> Self:
        """Return a copy with the given `x` and `background`. None keeps the current value."""
        inputs = {"x": x, "background": background}
        changes = {name: value for name, value in inputs.items() if value is not None}
        return self.replace_arrays(**changes)

    def generate_cache_collisions(self, second_model: Model) -> list[Self]:
        x, background = self.to_arrays()
        return [
            self.replace_model(second_model),
            self.replace_inputs(background=background - 1),
            self.replace_inputs(x - 1),
        ]

    def select_features(self, kept: Sequence[int], others: float = 0.0) -> Self:
        return replace(
            self,
            model=self.model.select_features(kept, others),
            x=select_items(self.x, kept),
            background=tuple(select_items(row, kept) for row in self.background),
        )

    def select_rows(self, kept: Sequence[int]) -> Self:
        return replace(self, background=select_items(self.background, kept))

    def is_claimed(self, claims: GameClaims) -> bool:
        return (
            super().is_claimed(claims)
            and claims.allows_rows(self.row_count)
            and (claims.weighted or self.weights is None)
        )

    def format_inputs(self) -> list[Line]:
        background = append_dtype(format_rows(self.background), self.background_dtype, self.layout)
        lines = [
            ("model", str(self.model)),
            ("x", append_dtype(format_list(self.x), self.x_dtype)),
            ("background", background),
        ]
        return lines if self.weights is None else [*lines, ("weights", format_list(self.weights))]
