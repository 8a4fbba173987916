"""The EERM case: a training set, a user's own predictions for it, and the penalty's weight."""

from collections.abc import Sequence
from typing import Any, Self

import msgspec
import numpy as np
from msgspec.structs import replace

from conformance.core.case import Case, Dtype, Line, Numbers, Rows, select_items, select_keys
from conformance.families.eerm.claims import EermClaims
from conformance.models.formulas import Array, format_number
from conformance.models.model import Model
from conformance.models.notation import append_dtype, format_list, format_rows


class EermCase(Case, frozen=True, tag="eerm"):
    """The values of a result are the fitted predictions, one for each row."""

    EXPECTED_LABEL = "linear minimiser"
    SHRINKABLE_FIELDS = ("alpha", "features", "user", "y")

    features: Rows  # the explainer's argument `X`
    y: Numbers
    user: Numbers
    alpha: float
    dtype: Dtype = "float64"
    y_dtype: Dtype = "float64"
    user_dtype: Dtype = "float64"
    allows_deficient_rank: bool = msgspec.field(default=False, name="may_lack_rank")

    @property
    def feature_count(self) -> int:
        return len(self.features[0])

    @property
    def row_count(self) -> int:
        return len(self.y)

    @property
    def labels(self) -> list[str]:
        return [f"row {row}" for row in range(self.row_count)]

    def list_special_inputs(self) -> list[str]:
        conditions = {"deficient rank": self.allows_deficient_rank}
        return super().list_special_inputs() + select_keys(conditions)

    def to_arrays(self) -> tuple[Array, Array, Array]:
        """Return `features`, `y` and `user` as new float64 arrays."""
        return np.array(self.features), np.array(self.y), np.array(self.user)

    def build_arguments(self) -> dict[str, Any]:
        features, y, user = self.to_arrays()
        return {
            "X": features.astype(self.dtype),
            "y": y.astype(self.y_dtype),
            "user": user.astype(self.user_dtype),
            "alpha": self.alpha,
        }

    def is_claimed(self, claims: EermClaims) -> bool:
        """Require a unique solution of both regressions, unless `allows_deficient_rank` is set.

        Every correct solver finds a unique solution.
        """
        rank = int(np.linalg.matrix_rank(self.features))
        if self.allows_deficient_rank:
            is_solvable = claims.rank_deficient and rank > 0
        else:
            is_solvable = rank == self.feature_count and len(set(self.user)) > 1
        return super().is_claimed(claims) and self.alpha >= 0 and is_solvable

    def generate_cache_collisions(self, second_model: Model) -> list[Self]:
        return [
            self.replace_arrays(alpha=self.alpha + 1),
            self.replace_arrays(y=self.y[::-1]),
            self.replace_arrays(user=self.user[::-1]),
        ]

    def select_features(self, kept: Sequence[int], others: float = 0.0) -> Self:
        return replace(self, features=tuple(select_items(row, kept) for row in self.features))

    def select_rows(self, kept: Sequence[int]) -> Self:
        return replace(
            self,
            features=select_items(self.features, kept),
            y=select_items(self.y, kept),
            user=select_items(self.user, kept),
        )

    def format_inputs(self) -> list[Line]:
        return [
            ("X", append_dtype(format_rows(self.features), self.dtype)),
            ("y", append_dtype(format_list(self.y), self.y_dtype)),
            ("user", append_dtype(format_list(self.user), self.user_dtype)),
            ("alpha", format_number(self.alpha)),
        ]
