"""A row of the user's table and its background, as the input of a Shapley explainer."""

from collections.abc import Sequence
from typing import Any, ClassVar, override

from msgspec import field

from conformance.auditing.case import MAX_DIFFERING_FEATURES, AuditCase
from conformance.core.case import Line, Numbers
from conformance.core.outputs import NO_EXTRAS, validate_array
from conformance.models.formulas import Array

MAX_ENUMERATED_ROWS = 1 << 19
_MAX_FORMATTED_ROWS, _MAX_FORMATTED_EQUAL_COLUMNS = 4, 12


class ShapleyAuditCase(AuditCase, frozen=True, tag="audit_shapley"):
    EXPECTED_LABEL = "exact values"
    RETURNS_BASE_VALUE: ClassVar[bool] = False  # before the values of the features

    # These describe precomputed values, which a file may have rounded.
    file_tolerance: float = field(default=0.0, name="slack")  # of one value
    base_value: float | None = None
    base_tolerance: float = field(default=0.0, name="base_slack")
    uses_background_file: bool = False

    @property
    def is_whole_row(self) -> bool:
        return len(self.differing_features) > MAX_DIFFERING_FEATURES

    @property
    def has_missing_values(self) -> bool:
        return any(None in row for row in (self.x, *self.reference_rows))

    @property
    def has_closed_form(self) -> bool:
        return bool(self.score.model.slopes) and self.is_whole_row

    @property
    def has_oracle(self) -> bool:
        """True if each exact value is known, and not only their sum."""
        enumerated_rows = self.row_count << len(self.differing_features)
        return self.has_closed_form or 0 < enumerated_rows <= MAX_ENUMERATED_ROWS

    def describe_missing_oracle(self) -> str:
        if not self.reference_rows:
            return (
                "Only the sums were checked. The values come with no background, or with a base "
                "value that is not the mean prediction over it. They may be path-dependent, or of "
                "another background."
            )
        return (
            f"There is no oracle for a whole row: enumerating its {len(self.differing_features)} "
            f"features would take more than {MAX_ENUMERATED_ROWS:,} predictions. Its sum was "
            "checked."
        )

    @override
    def list_input_groups(self) -> list[str]:
        output_group = f"the output at index {self.score.output}"
        return [output_group, "whole rows"] if self.is_whole_row else [output_group]

    @override
    def build_arguments(self) -> dict[str, Any]:
        x, background = self.to_arrays()
        return {"x": x, "background": background if self.reference_rows else None}

    @override
    def build_keywords(self, claims: Any) -> dict[str, Any]:
        return {"weights": None} if claims.weighted else {}

    @override
    def parse_result(self, result: object) -> tuple[Array, Array]:
        return validate_array(result, (self.feature_count,)), NO_EXTRAS

    @override
    def is_claimed(self, claims: Any) -> bool:
        return super().is_claimed(claims) and claims.allows_rows(self.row_count)

    @override
    def format_inputs(self) -> list[Line]:
        features = self.differing_features if self.reference_rows else range(self.feature_count)
        lines = self.format_indices(_MAX_FORMATTED_ROWS)
        lines.append(("row", self.format_row(self.x, features)))
        for row in self.reference_rows[:_MAX_FORMATTED_ROWS]:
            lines.append(("background", self.format_row(row, features)))
        if (omitted_count := self.row_count - _MAX_FORMATTED_ROWS) > 0:
            lines.append(("", f"and {omitted_count} more background rows"))
        if equal_features := sorted({*range(self.feature_count)} - {*features}):
            text = self.format_row(self.x, equal_features[:_MAX_FORMATTED_EQUAL_COLUMNS])
            is_truncated = len(equal_features) > _MAX_FORMATTED_EQUAL_COLUMNS
            lines.append(("in both", f"{text}, ..." if is_truncated else text))
        return lines

    @override
    def format_result(self, values: Numbers, texts: Sequence[str], extras: Numbers) -> str:
        if len(values) != len(self.labels):
            return f"a total of {texts[0]}"
        pairs = zip(self.labels, texts, strict=True)
        return ", ".join(f"{label} {text}" for label, text in pairs if text != "0") or "all 0"
