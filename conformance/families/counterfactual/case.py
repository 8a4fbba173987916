"""The counterfactual case: a model that is below a threshold at a point, and feature bounds."""

import math
from collections.abc import Sequence
from typing import Any, Literal, Self

import msgspec
import numpy as np
from msgspec.structs import replace

from conformance.core.case import Dtype, Line, ModelCase, Numbers, select_items, select_keys
from conformance.core.outputs import validate_array
from conformance.families.counterfactual.claims import CounterfactualClaims, Norm
from conformance.models.formulas import Array, format_number
from conformance.models.model import Model
from conformance.models.notation import append_dtype, format_list

_TRAINING_ROW_COUNT = 120
# The values that a column may take: any number, integers, or the listed codes of a category.
Kind = Literal["real", "integer"] | Numbers


def project_to_permitted(rows: Array, kinds: Sequence[Kind]) -> Array:
    """Return `rows` with each integer or categorical column rounded to a permitted value."""
    rows = rows.copy()
    for feature, kind in enumerate(kinds):
        if kind == "integer":
            rows[:, feature] = rows[:, feature].round()
        elif isinstance(kind, tuple):
            rows[:, feature] = np.take(kind, np.abs(rows[:, [feature]] - kind).argmin(axis=1))
    return rows


class CounterfactualCase(ModelCase, frozen=True, tag="counterfactual"):
    """The values of a result are the returned point, or `sentinel` if the result is None.

    Its one extra number is 1 if a point was returned, and 0 otherwise.
    """

    EXPECTED_LABEL = "nearest valid point"
    SHRINKABLE_FIELDS = ("x", "lower", "upper", "threshold")

    x: Numbers
    threshold: float
    lower: Numbers
    upper: Numbers
    norm: Norm = 2
    kinds: tuple[Kind, ...] = ()  # empty if all columns are real
    dtype: Dtype = "float64"
    bounds_dtype: Dtype = "float64"
    has_tied_data: bool = msgspec.field(default=False, name="tied_data")

    @property
    def sentinel(self) -> Array:
        """The point that represents None. It is far outside the bounds."""
        return np.full(self.feature_count, -1000 * (1 + np.abs(self.to_arrays()).max()))

    @property
    def integer_features(self) -> list[int]:
        return [feature for feature, kind in enumerate(self.kinds) if kind == "integer"]

    @property
    def category_codes(self) -> dict[int, list[float]]:
        """The permitted codes of each categorical feature."""
        kinds = enumerate(self.kinds)
        return {feature: list(kind) for feature, kind in kinds if isinstance(kind, tuple)}

    def list_special_inputs(self) -> list[str]:
        conditions = {"integer columns": self.integer_features, "categories": self.category_codes}
        return super().list_special_inputs() + select_keys(conditions)

    def to_arrays(self) -> tuple[Array, Array, Array]:
        """Return `x`, `lower` and `upper` as new float64 arrays."""
        return np.array(self.x), np.array(self.lower), np.array(self.upper)

    def build_arguments(self) -> dict[str, Any]:
        return {
            "x": np.array(self.x, dtype=self.dtype),
            "threshold": self.threshold,
            "lower": np.array(self.lower, dtype=self.bounds_dtype),
            "upper": np.array(self.upper, dtype=self.bounds_dtype),
        }

    def build_keywords(self, claims: CounterfactualClaims) -> dict[str, Any]:
        keywords: dict[str, Any] = {}
        if claims.discrete:
            keywords |= {"integers": self.integer_features, "categories": self.category_codes}
        if claims.data:
            keywords["data"] = self.build_training_data()
        return keywords

    def build_training_data(self) -> Array:
        """Return rows that cover `x` and the bounds, from a low-discrepancy sequence."""
        x, lower, upper = self.to_arrays()
        low, high = np.minimum(x, lower), np.maximum(x, upper)
        strides = (
            np.exp(1 / np.arange(1.0, self.feature_count + 1))
            * np.arange(3, self.feature_count + 3) ** 0.5
        )
        fractions = np.arange(1, _TRAINING_ROW_COUNT + 1)[:, None] * strides % 1
        span = (high - low).max() or 1.0
        rows = lower + (upper - lower) * fractions
        # Every second row comes from a range that includes x, and varies in the frozen features.
        rows[::2] = low + np.where(high > low, high - low, span) * fractions[::2]
        rows = rows.round(3 - math.floor(math.log10(min(span, 1.0))))
        if self.has_tied_data:
            rows[_TRAINING_ROW_COUNT // 2 :] = low.round()
        return project_to_permitted(rows, self.kinds)

    def project_points(self, points: Array) -> Array:
        """Return the nearest points that satisfy the bounds and `kinds`."""
        _, lower, upper = self.to_arrays()
        integers = self.integer_features
        lower[integers], upper[integers] = np.ceil(lower[integers]), np.floor(upper[integers])
        return np.clip(project_to_permitted(points, self.kinds), lower, upper)

    def parse_result(self, result: object) -> tuple[Array, Array]:
        if result is None:
            return self.sentinel, np.zeros(1)
        return validate_array(result, (self.feature_count,)), np.ones(1)

    def is_claimed(self, claims: CounterfactualClaims) -> bool:
        x, lower, upper = self.to_arrays()
        return (
            super().is_claimed(claims)
            and bool(self.model([x])[0] < self.threshold and (lower <= upper).all())
            and (claims.discrete or not self.kinds)
            and self.norm == claims.norm
        )

    def generate_cache_collisions(self, second_model: Model) -> list[Self]:
        """Return cases that are solvable if this one is, as a search may otherwise never end."""
        x, lower, upper = self.to_arrays()
        output_at_x = float(self.model([x])[0])
        return [
            self.replace_model(self.model.apply_affine(2.0, -output_at_x)),
            self.replace_arrays(threshold=(output_at_x + self.threshold) / 2),
            self.replace_arrays(lower=lower - 1, upper=upper + 1),
        ]

    def select_features(self, kept: Sequence[int], others: float = 0.0) -> Self:
        return replace(
            self,
            model=self.model.select_features(kept, others),
            x=select_items(self.x, kept),
            lower=select_items(self.lower, kept),
            upper=select_items(self.upper, kept),
            kinds=select_items(self.kinds, kept) if self.kinds else (),
        )

    def format_inputs(self) -> list[Line]:
        lines = [
            ("model", str(self.model)),
            ("x", append_dtype(format_list(self.x), self.dtype)),
            ("threshold", format_number(self.threshold)),
            ("lower", append_dtype(format_list(self.lower), self.bounds_dtype)),
            ("upper", append_dtype(format_list(self.upper), self.bounds_dtype)),
        ]
        if self.kinds:
            kinds = (kind if isinstance(kind, str) else format_list(kind) for kind in self.kinds)
            lines.append(("columns", ", ".join(kinds)))
        if self.has_tied_data:
            lines.append(("data", "half of its rows are one whole-number row"))
        return lines

    def format_result(self, values: Numbers, texts: Sequence[str], extras: Numbers) -> str:
        if np.array_equal(values, self.sentinel):
            return "None"
        return f"[{', '.join(f'{value:.12g}' for value in values)}]"
