"""The case of tabular LIME: a model, a point, training data and LIME's configuration."""

import importlib
import math
from collections.abc import Callable, Sequence
from typing import Any, Self

import msgspec
import numpy as np
from msgspec.structs import replace

from conformance.core.case import Dtype, Line, ModelCase, Numbers, Rows, select_items, select_keys
from conformance.core.outputs import parse_lime_result
from conformance.families.lime_tabular.claims import Bins, InBinSampling, LimeTabularClaims
from conformance.models.formulas import Array, format_number
from conformance.models.model import Model
from conformance.models.notation import append_dtype, format_lime_result, format_list, format_rows


class LimeConfig(msgspec.Struct, frozen=True):
    """The claims that determine the expected weights."""

    bins: Bins | None = "quartile"
    in_bin: InBinSampling = "normal"
    around_instance: bool = False
    kernel_width: float | None = None

    @classmethod
    def from_claims(cls, claims: LimeTabularClaims) -> Self:
        return cls(
            bins=claims.bins,
            in_bin=claims.in_bin,
            around_instance=claims.around_instance,
            kernel_width=claims.kernel_width,
        )

    def get_kernel_width(self, feature_count: int) -> float:
        return self.kernel_width or 0.75 * math.sqrt(feature_count)


class _SparseInputModel(msgspec.Struct, frozen=True):
    model: Model

    def __call__(self, batch: Any) -> Array:
        return self.model(batch.toarray() if hasattr(batch, "toarray") else batch)

    def format_decoding(self) -> list[str]:
        return ['rows = batch.toarray() if hasattr(batch, "toarray") else batch']


class TableCase(ModelCase, frozen=True, tag="lime_tabular"):
    """A result's values are the weights. Its extras are the intercept and the local prediction."""

    EXPECTED_LABEL = "expected weights"
    SHRINKABLE_FIELDS = ("x",)

    x: Numbers
    data: Rows
    config: LimeConfig = msgspec.field(name="setup")
    categorical: tuple[int, ...] = ()
    classes: Numbers = ()  # the class of each row, for entropy bins
    kernel_width: float | None = None  # passed in the call; overrides `config.kernel_width`
    one_hot: tuple[int, ...] = ()  # columns of which exactly one is 1 in a real row
    dtype: Dtype = "float64"
    sparse: bool = False

    @property
    def row_count(self) -> int:
        return len(self.data)

    @property
    def effective_config(self) -> LimeConfig:
        """`config` with the overrides of this call. A sparse matrix is never binned."""
        return replace(
            self.config,
            kernel_width=self.kernel_width or self.config.kernel_width,
            bins=None if self.sparse else self.config.bins,
        )

    def list_special_inputs(self) -> list[str]:
        conditions = {"categories": self.categorical, "sparse matrices": self.sparse}
        return super().list_special_inputs() + select_keys(conditions)

    def get_model(self) -> Callable[[Any], Array]:
        return _SparseInputModel(self.model) if self.sparse else self.model

    def build_arguments(self) -> dict[str, Any]:
        x, data = np.array(self.x, dtype=self.dtype), np.array(self.data, dtype=self.dtype)
        if self.sparse:  # SciPy is optional, but an explainer that claims sparse=True has it
            x, data = map(importlib.import_module("scipy.sparse").csr_matrix, (x[None], data))
        return {"x": x, "data": data, "categorical": list(self.categorical)}

    def build_keywords(self, claims: LimeTabularClaims) -> dict[str, Any]:
        keywords: dict[str, Any] = {}
        if claims.bins == "entropy":
            keywords["labels"] = np.array(self.classes, dtype=int)
        if claims.adjustable_kernel:
            keywords["kernel_width"] = self.kernel_width
        return keywords

    def parse_result(self, result: object) -> tuple[Array, Array]:
        return parse_lime_result(result, range(self.feature_count), by_position=True)

    def count_impossible_rows(self, batch: Any) -> int:
        if not self.one_hot:
            return 0
        return int(np.count_nonzero(np.asarray(batch)[:, self.one_hot].sum(axis=1) != 1))

    def is_claimed(self, claims: LimeTabularClaims) -> bool:
        data = np.array(self.data)
        return (
            super().is_claimed(claims)
            and self.config == LimeConfig.from_claims(claims)
            and (claims.sparse or not self.sparse)
            and (claims.adjustable_kernel or self.kernel_width is None)
            and bool(np.ptp(data, axis=0).all())
            and bool(((data.min(axis=0) <= self.x) & (data.max(axis=0) >= self.x)).all())
            and all(self.x[j] in data[:, j] for j in self.categorical)
        )

    def generate_cache_collisions(self, second_model: Model) -> list[Self]:
        scaled_data = np.array(self.data)
        continuous = [j for j in range(self.feature_count) if j not in self.categorical]
        scaled_data[:, continuous] += (scaled_data - self.x)[:, continuous]
        return [
            self.replace_model(second_model),
            self.replace_arrays(data=scaled_data),
            self.replace_arrays(x=self.data[-1]),
        ]

    def select_features(self, kept: Sequence[int], others: float = 0.0) -> Self:
        return replace(
            self,
            model=self.model.select_features(kept, others),
            x=select_items(self.x, kept),
            data=tuple(select_items(row, kept) for row in self.data),
            categorical=tuple(new for new, old in enumerate(kept) if old in self.categorical),
        )

    def select_rows(self, kept: Sequence[int]) -> Self:
        classes = self.classes and select_items(self.classes, kept)
        return replace(self, data=select_items(self.data, kept), classes=classes)

    def format_inputs(self) -> list[Line]:
        type_name = "a sparse matrix" if self.sparse else self.dtype
        lines = [
            ("model", str(self.model)),
            ("x", append_dtype(format_list(self.x), type_name)),
            ("data", append_dtype(format_rows(self.data), type_name)),
        ]
        if self.categorical:
            lines.append(("categorical", format_list(self.categorical)))
        if self.classes:
            lines.append(("labels", format_list(self.classes)))
        if self.kernel_width:
            lines.append(("kernel_width", format_number(self.kernel_width)))
        return lines

    def format_result(self, values: Numbers, texts: Sequence[str], extras: Numbers) -> str:
        return format_lime_result(texts, extras)
