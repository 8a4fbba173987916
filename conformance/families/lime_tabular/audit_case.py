"""A row of the user's table and a training sample, as the input of a tabular LIME explainer."""

from collections.abc import Sequence
from typing import Any, override

import numpy as np

from conformance.auditing.case import AuditCase
from conformance.core.case import Numbers
from conformance.core.outputs import parse_lime_result
from conformance.families.lime_tabular.claims import LimeTabularClaims
from conformance.models.formulas import Array
from conformance.models.notation import format_lime_result


class LimeAuditCase(AuditCase, frozen=True, tag="audit_lime_tabular"):
    EXPECTED_LABEL = "the model's output"

    kernel_width: float | None = None

    @override
    def build_arguments(self) -> dict[str, Any]:
        x, data = self.to_arrays()
        return {"x": x, "data": data, "categorical": self.list_features("category")}

    @override
    def build_keywords(self, claims: LimeTabularClaims) -> dict[str, Any]:
        keywords: dict[str, Any] = {}
        if claims.bins == "entropy":
            outputs = self.score(self.to_arrays()[1])
            keywords["labels"] = (outputs > np.median(outputs)).astype(int)
        if claims.adjustable_kernel:
            keywords["kernel_width"] = self.kernel_width
        return keywords

    @override
    def parse_result(self, result: object) -> tuple[Array, Array]:
        return parse_lime_result(result, range(self.feature_count), by_position=True)

    def encode_instance(self, claims: LimeTabularClaims) -> Array:
        """Return `x` in the interpretable representation, which multiplies the weights."""
        x, data = self.to_arrays()
        z_scores = (x - data.mean(axis=0)) / np.where(np.ptp(data, axis=0), data.std(axis=0), 1.0)
        is_category = np.isin(range(self.feature_count), self.list_features("category"))
        return np.where(is_category | bool(claims.bins), 1.0, z_scores)

    @override
    def format_result(self, values: Numbers, texts: Sequence[str], extras: Numbers) -> str:
        return format_lime_result(texts, extras) if extras else texts[0]
