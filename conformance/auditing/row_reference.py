"""An audit's case as a report stores it: with row indices in place of the table's values."""

from typing import TYPE_CHECKING, cast

from msgspec import field

from conformance.core.case import Case, Line, Numbers
from conformance.core.records import StoredCase

if TYPE_CHECKING:
    from conformance.auditing.case import AuditCase


class RowReference(Case, frozen=True, tag="audit_row"):
    skeleton: StoredCase  # an `AuditCase` without cell values and without column metadata
    # The columns in which the reference rows keep their values. Elsewhere they take the row's.
    differing_columns: tuple[int, ...] = field(name="differing")
    # Only the calls of a failure have these. They are all that a report quotes from the table.
    description: tuple[Line, ...] = ()
    actual_text: str | None = None
    expected_text: str = ""

    @property
    def feature_count(self) -> int:
        return self.skeleton.feature_count

    @property
    def row_count(self) -> int:
        return len(cast("AuditCase", self.skeleton).reference_indices)

    @property
    def expected_label(self) -> str:
        return self.skeleton.expected_label

    def format_inputs(self) -> list[Line]:
        return list(self.description)

    def format_results(
        self, actual: Numbers | None, expected: Numbers, extras: Numbers
    ) -> tuple[str | None, str]:
        return self.actual_text, self.expected_text
