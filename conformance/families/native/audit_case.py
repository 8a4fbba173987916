"""A row of the user's table, as the input of an explainer that reads the estimator."""

from typing import Any, override

from conformance.core.outputs import parse_base_and_values
from conformance.families.native.claims import NativeClaims
from conformance.families.shapley.audit_case import ShapleyAuditCase
from conformance.models.formulas import Array


class NativeAuditCase(ShapleyAuditCase, frozen=True, tag="audit_native"):
    """A path-dependent explainer gets a case with no reference rows."""

    RETURNS_BASE_VALUE = True

    has_one_output: bool = True

    @property
    @override
    def labels(self) -> list[str]:
        return ["base value", *self.feature_names]

    @override
    def describe_missing_oracle(self) -> str:
        if self.reference_rows:
            return super().describe_missing_oracle()
        return "There is no oracle for single path-dependent values, so only their sum was checked."

    @override
    def build_keywords(self, claims: NativeClaims) -> dict[str, Any]:
        output = None if self.has_one_output else self.score.output
        return {"output": output} if claims.several_outputs else {}

    @override
    def parse_result(self, result: object) -> tuple[Array, Array]:
        return parse_base_and_values(result, (self.feature_count,))

    @override
    def list_special_inputs(self) -> list[str]:
        return ["rows with NaN"] if self.has_missing_values else []

    @override
    def is_claimed(self, claims: NativeClaims) -> bool:
        return super().is_claimed(claims) and (claims.missing or not self.has_missing_values)
