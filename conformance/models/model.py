"""Generated models: a formula over a fixed number of features."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, Self, get_args

import msgspec
import numpy as np
from msgspec.structs import replace
from numpy.typing import ArrayLike

from conformance.models.formulas import (
    Array,
    Feature,
    Formula,
    Sum,
    collect_features,
    make_sum,
    substitute_in_sum,
)

ModelFamily = Literal[
    "linear",
    "additive",
    "polynomial",
    "single_index",
    "relu_network",
    "tree_ensemble",
    "unanimity_game",
    "voting_game",
]

MODEL_FAMILIES: tuple[ModelFamily, ...] = get_args(ModelFamily)

# These families are closed under addition.
SUMMABLE_FAMILIES = frozenset(MODEL_FAMILIES) - {"single_index", "voting_game"}


class Model(msgspec.Struct, frozen=True, cache_hash=True):
    """A function from `(n, feature_count)` rows to `(n,)` float64 outputs. `str` is its formula."""

    feature_count: int = msgspec.field(name="width")
    body: Sum
    family: ModelFamily | Literal["mixed"] = "mixed"

    def __call__(self, batch: ArrayLike) -> Array:
        rows = np.asarray(batch, dtype=np.float64)
        if rows.ndim != 2 or rows.shape[1] != self.feature_count:
            raise ValueError(f"batch must have shape (n, {self.feature_count}), not {rows.shape}")
        outputs = np.empty(len(rows))
        outputs[:] = self.body.evaluate(rows.T)
        return outputs

    def __str__(self) -> str:
        return f"f(x) = {self.body}"

    @property
    def unused_features(self) -> list[int]:
        """The indices of the features that do not occur in the formula."""
        return sorted(set(range(self.feature_count)) - collect_features(self.body))

    def compute_gradient(self, x: ArrayLike) -> Array:
        """Return the gradient at `x`. The model must be smooth.

        Complex-step differentiation has no cancellation error.
        """
        steps = 1e-200j * np.eye(self.feature_count)
        columns: Any = np.asarray(x, dtype=np.float64)[:, None] + steps
        derivatives = np.imag(self.body.evaluate(columns)) * 1e200
        gradient: Array = np.zeros(self.feature_count) + derivatives
        return gradient

    def apply_affine(self, factor: float = 1.0, offset: float = 0.0) -> Self:
        """Return the model `factor * f(x) + offset`."""
        terms = [(factor * weight, term) for weight, term in self.body.terms]
        return replace(self, body=make_sum(terms, factor * self.body.constant + offset))

    def add_model(self, other: Model) -> Model:
        body = make_sum(
            self.body.terms + other.body.terms, self.body.constant + other.body.constant
        )
        keeps_family = self.family == other.family and self.family in SUMMABLE_FAMILIES
        return Model(self.feature_count, body, self.family if keeps_family else "mixed")

    def substitute(self, replacements: Mapping[int, Formula]) -> Self:
        return replace(self, body=substitute_in_sum(self.body, replacements))

    def scale_feature(self, feature: int, factor: float) -> Self:
        """Return the model that multiplies `feature` by `factor` before it uses it."""
        return self.substitute({feature: make_sum([(factor, Feature(feature))])})

    def select_features(self, kept: Sequence[int], others: float = 0.0) -> Self:
        """Return the model of the columns `kept`, in that order. The rest are set to `others`."""
        constant = Sum(constant=others)
        replacements: dict[int, Formula] = dict.fromkeys(range(self.feature_count), constant)
        replacements.update({feature: Feature(index) for index, feature in enumerate(kept)})
        return replace(self.substitute(replacements), feature_count=len(kept))

    def swap_features(self, first: int, second: int) -> Self:
        return self.substitute({first: Feature(second), second: Feature(first)})
