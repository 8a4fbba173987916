"""All that an audit and its report need to know of a family of explainers."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from msgspec.structs import replace

from conformance.auditing.case import AuditCase
from conformance.auditing.dataset import AuditDataset
from conformance.auditing.metrics import MetricsSpec
from conformance.auditing.selection import CaseRequest
from conformance.core.case import Case
from conformance.core.claims import Claims
from conformance.core.family import Family
from conformance.core.faults import CasePredicate, FaultModel
from conformance.core.law import Law
from conformance.core.records import Verdict
from conformance.core.trial import Trial
from conformance.models.formulas import Array

COMMON_FAULT_TEXTS = {
    "repeatability": "it answers the same question in different ways",
    "independence": "its answer depends on what it was asked before",
    "inputs_unchanged": "it alters the data that it is given",
}
# Coverage gaps: the first applies to every model-agnostic explainer, and the others to all.
ENCODING_GAP = (
    "How it treats NaN and text itself: it gets numbers, which are decoded for the model."
)
COMMON_GAPS = ("Rows that were not drawn.", "The laws that need other models than yours.")


@dataclass(frozen=True, kw_only=True, eq=False)
class AuditFamily(Family):
    """The laws that the explainers of an ordinary family meet on a user's model and table.

    It shares the decorator of that family. Its cases come from `create_cases`, so it has neither
    a `plan` nor a `strategy`.
    """

    create_cases: Callable[[CaseRequest[Any]], Sequence[AuditCase]]
    uses_native_view: bool = False  # its explainers read the estimator, and do not only call it
    # Returns why an explainer with the given claims cannot apply to the dataset, or None.
    get_incompatibility: Callable[[AuditDataset, Any], str | None] = lambda dataset, claims: None
    covers_missing_values: Callable[[Any], bool] = lambda claims: False
    metrics: MetricsSpec

    # Plain-language texts by law name. A fault text completes "Do not rely on it for this model:".
    fault_texts: Mapping[str, str]
    # Sentences for a passed law, with the fields {case_count} and {row_count}. The first is shown.
    pass_texts: Mapping[str, str]

    # These defaults differ from those of `Family`.
    generate_faults: Callable[[Any, Array], Iterable[FaultModel]] = lambda case, actual: ()
    generate_predicates: Callable[[Sequence[Any]], Iterable[CasePredicate]] = lambda cases: ()
    complexity: Callable[[Trial[Any]], tuple[float, ...]] = lambda trial: ()
    checks_convergence: bool = False

    def create_trials(self, request: CaseRequest[Any]) -> list[Trial[Case]]:
        if request.size not in self.sizes:
            return []
        rng = np.random.default_rng(request.seed)
        return [
            Trial(case, feature_order=tuple(rng.permutation(case.feature_count).tolist()), index=i)
            for i, case in enumerate(self.create_cases(request))
        ]

    def review_verdict(
        self, dataset: AuditDataset, claims: Claims, law: Law, verdict: Verdict
    ) -> Verdict:
        """Qualify a pass of a law that promises coverage, if `claims` exclude part of the table."""
        if not (law.covers and verdict.status in ("pass", "known")):
            return verdict
        view = dataset.get_view(self.uses_native_view)
        if view.feature_count > claims.max_features:
            note = (
                f"It claims at most {claims.max_features} features and the table has "
                f"{view.feature_count}, so no whole row was checked."
            )
            return replace(verdict, status="inconclusive", note=note, undecided=note)
        if view.has_missing_values and not self.covers_missing_values(claims):
            inputs = (*verdict.declined_inputs, "rows with NaN, which it does not claim")
            return replace(verdict, declined_inputs=inputs)
        return verdict
