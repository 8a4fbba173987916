"""A row of the user's table and a goal, as the input of a counterfactual explainer."""

from collections.abc import Sequence
from typing import Any, override

import numpy as np
from msgspec import field

from conformance.auditing.case import AuditCase
from conformance.core.case import Line, Numbers, select_items
from conformance.core.outputs import validate_array
from conformance.families.counterfactual.case import Kind
from conformance.families.counterfactual.claims import CounterfactualClaims
from conformance.models.formulas import Array, format_number


class CounterfactualAuditCase(AuditCase, frozen=True, tag="audit_counterfactual"):
    """A result's values are the returned point, or else `x`. Its extra is 1 if there is a point."""

    EXPECTED_LABEL = "a valid point"

    threshold: float = 0.0
    frozen_features: tuple[int, ...] = field(default=(), name="frozen")

    def compute_bounds(self) -> tuple[Array, Array]:
        x, data = self.to_arrays()
        is_frozen = np.isin(range(self.feature_count), self.frozen_features)
        return np.where(is_frozen, x, data.min(axis=0)), np.where(is_frozen, x, data.max(axis=0))

    def collect_levels(self) -> dict[int, list[float]]:
        """Return the codes of each categorical feature that occur in the reference rows."""
        data = self.to_arrays()[1]
        return {j: np.unique(data[:, j]).tolist() for j in self.list_features("category")}

    def list_kinds(self) -> list[Kind]:
        levels, integers = self.collect_levels(), self.list_features("integer")
        return [
            tuple(levels[j]) if j in levels else "integer" if j in integers else "real"
            for j in range(self.feature_count)
        ]

    @override
    def list_input_groups(self) -> list[str]:
        if self.score.target_class is None:
            return ["a higher output" if self.score.sign > 0 else "a lower output"]
        return [f"a change to the class at index {self.score.target_class}"]

    @override
    def build_arguments(self) -> dict[str, Any]:
        x, (lower, upper) = self.to_arrays()[0], self.compute_bounds()
        return {"x": x, "threshold": self.threshold, "lower": lower, "upper": upper}

    @override
    def build_keywords(self, claims: CounterfactualClaims) -> dict[str, Any]:
        keywords: dict[str, Any] = {}
        if claims.discrete:
            keywords["integers"] = self.list_features("integer")
            keywords["categories"] = self.collect_levels()
        if claims.data:
            keywords["data"] = self.to_arrays()[1]
        return keywords

    @override
    def parse_result(self, result: object) -> tuple[Array, Array]:
        if result is None:
            return self.to_arrays()[0], np.zeros(1)
        return validate_array(result, (self.feature_count,)), np.ones(1)

    @override
    def format_inputs(self) -> list[Line]:
        goal = f"a score of {format_number(self.threshold)} or more"
        if self.score.target_class is not None:
            goal += f", where predict gives the class at index {self.score.target_class}"
        lines = [*super().format_inputs(), ("goal", goal)]
        if names := ", ".join(select_items(self.feature_names, self.frozen_features)):
            lines.append(("frozen", names))
        return lines

    @override
    def format_result(self, values: Numbers, texts: Sequence[str], extras: Numbers) -> str:
        changed_features = np.flatnonzero(np.array(values) != self.to_arrays()[0]).tolist()
        return self.format_row(values, changed_features) or "None"
