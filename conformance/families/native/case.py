"""The case of a native explainer: a fitted library model, a point and a background."""

import functools
import math
from collections import Counter
from collections.abc import Sequence
from typing import Any, Self

import msgspec
import numpy as np
from msgspec.structs import replace
from numpy.typing import ArrayLike

from conformance.core.case import Case, Dtype, Line, Numbers, select_keys
from conformance.core.outputs import parse_base_and_values
from conformance.families.native.claims import NativeClaims
from conformance.families.native.estimator_spec import EstimatorSpec
from conformance.games.indices import OffDiagonal
from conformance.models.formulas import Array
from conformance.models.libraries import Scale
from conformance.models.model import Model
from conformance.models.notation import (
    Cells,
    append_dtype,
    format_list,
    format_nested,
    format_rows,
    list_pair_labels,
    to_cells,
)

MAX_ORACLE_FEATURES = 8  # whose coalitions the oracle enumerates
_MAX_DISPLAYED_FEATURES = 12


class NativeCase(Case, frozen=True, tag="native"):
    """A result is the base value, followed by the values or by their matrix in row-major order."""

    EXPECTED_LABEL = "truth"

    spec: EstimatorSpec = msgspec.field(name="recipe")
    x: Cells
    background: tuple[Cells, ...] = ()  # empty in the path-dependent game
    output: int = 0
    scale: Scale = "margin"
    off_diagonal: OffDiagonal | None = None
    dtype: Dtype = "float64"
    background_dtype: Dtype | None = None  # set only if it differs from `dtype`

    def __post_init__(self) -> None:
        lengths = {len(self.x), *map(len, self.background)}
        if lengths != {self.feature_count}:
            raise ValueError(
                f"x and the rows of background must have the model's {self.feature_count} "
                f"features, but have lengths {sorted(lengths)}"
            )

    @property
    def feature_count(self) -> int:
        return self.spec.feature_count

    @property
    def row_count(self) -> int:
        return len(self.background)

    @property
    def labels(self) -> list[str]:
        labels = list_pair_labels(self.feature_count) if self.off_diagonal else super().labels
        return ["base", *labels]

    @property
    def values_shape(self) -> tuple[int, ...]:
        return (self.feature_count,) * (2 if self.off_diagonal else 1)

    @property
    def model_kind(self) -> str:
        return self.spec.kind

    @property
    def enumerated_features(self) -> list[int]:
        """All features of a narrow case, or those of a wide case that can have a non-zero value."""
        spec, features = self.spec, range(self.feature_count)
        if self.feature_count <= MAX_ORACLE_FEATURES or not spec.X:
            return list(features)
        # No tree splits on a column that is constant in training.
        rows = (self.x, *self.background) if spec.kind == "sklearn_linear" else spec.X
        return [j for j in features if any(row[j] != rows[0][j] for row in rows)]

    @property
    def has_known_values(self) -> bool:
        """False if the oracle knows only the total of the values."""
        is_enumerable = 0 < len(self.enumerated_features) <= MAX_ORACLE_FEATURES
        return is_enumerable and bool(self.background or _has_independent_covers(self.spec))

    def list_special_inputs(self) -> list[str]:
        has_nan = has_missing_values([self.x, *self.background])
        return super().list_special_inputs() + select_keys({"NaN": has_nan})

    def to_arrays(self) -> tuple[Array, Array]:
        """Return x and the background in float64, with NaN for each missing value."""
        rows = np.array([self.x, *self.background], dtype=np.float64)
        return rows[0], rows[1:]

    def replace_inputs(self, x: ArrayLike, background: ArrayLike) -> Self:
        return replace(self, x=to_cells(x), background=tuple(map(to_cells, np.asarray(background))))

    def get_model(self) -> EstimatorSpec:
        return self.spec

    def build_arguments(self) -> dict[str, Any]:
        x, background = self.to_arrays()
        dtype = "int64" if self.spec.requires_integers else self.dtype
        background = background.astype(self.background_dtype or dtype)
        return {"x": x.astype(dtype), "background": background if self.background else None}

    def build_keywords(self, claims: NativeClaims) -> dict[str, Any]:
        output = self.output if self.spec.output_count > 1 else None
        return {"output": output} if claims.several_outputs else {}

    def parse_result(self, result: object) -> tuple[Array, Array]:
        return parse_base_and_values(result, self.values_shape)

    def is_claimed(self, claims: NativeClaims) -> bool:
        spec = self.spec
        game = "interventional" if self.background else "path"
        return (
            super().is_claimed(claims)
            and spec.kind in claims.list_models()
            and (game, self.scale) == (claims.game, claims.scale)
            and self.off_diagonal == claims.off_diagonal
            and claims.allows_rows(self.row_count)
            and self.output < spec.output_count
            and (spec.is_classifier or self.scale == "margin")
            and (claims.several_outputs or spec.output_count == 1)
            and (claims.integer_codes or not spec.requires_integers)
            and (claims.missing or not has_missing_values([self.x, *self.background, *spec.X]))
        )

    def generate_cache_collisions(self, second_model: Model) -> list[Self]:
        spec = self.spec
        return [
            replace(self, spec=replace(spec, y=spec.y[::-1])),
            replace(self, background=spec.X[-1:] if self.background else ()),
            replace(self, x=spec.X[-1], output=(self.output + 1) % spec.output_count),
        ]

    def format_output_expression(self) -> str:
        """Return an expression in `model` and `rows` for the output that is explained."""
        scores = self.spec.format_scores_expression(self.scale)
        return f"{scores}[:, {self.output}]" if self.spec.output_count > 1 else scores

    def format_inputs(self) -> list[Line]:
        x, background = self.to_arrays()
        *data_lines, fit_line = self.spec.build_source()
        lines = [
            ("data", "; ".join(data_lines)),
            ("fit", fit_line),
            ("output", self.format_output_expression()),
            ("x", append_dtype(format_list(x), self.dtype)),
        ]
        if self.background:
            rows = format_rows(background.tolist())
            lines.append(("background", append_dtype(rows, self.background_dtype or self.dtype)))
        return lines

    def format_result(self, values: Numbers, texts: Sequence[str], extras: Numbers) -> str:
        if len(values) == 1:
            return f"a total of {texts[0]}"
        if self.feature_count > _MAX_DISPLAYED_FEATURES:
            return f"base {texts[0]}, and values that bring it to {math.fsum(values):.12g}"
        return f"base {texts[0]}, values {format_nested(texts[1:], self.values_shape)}"


def has_missing_values(rows: Sequence[Cells]) -> bool:
    return any(None in row for row in rows)


@functools.lru_cache(maxsize=4096)
def _has_independent_covers(spec: EstimatorSpec) -> bool:
    """Return whether the features are independent under the covers of the trees' nodes.

    The path-dependent game is then the interventional game over the training rows.
    """
    # The Hessian of the logistic loss is equal for all rows, but only in the first round.
    has_varying_hessian = spec.is_classifier and (spec.round_count > 1 or spec.output_count > 1)
    if (
        (spec.kind == "xgboost" and has_varying_hessian)
        or spec.estimator == "RandomForest"
        or spec.requires_integers
    ):
        return False
    if not (spec.X and all(option.keeps_covers for option in spec.options)):
        return False
    marginals = [Counter(column) for column in zip(*spec.X, strict=True)]
    return all(
        count * len(spec.X) ** (spec.feature_count - 1)
        == math.prod(marginal[value] for marginal, value in zip(marginals, row, strict=True))
        for row, count in Counter(spec.X).items()
    )
