"""Selects the rows that a counterfactual explainer explains, and the goal for each."""

import numpy as np
from msgspec.structs import replace

from conformance.auditing.case import predict_case_outputs
from conformance.auditing.dataset import AuditDataset
from conformance.auditing.model import MIN_MARGIN
from conformance.auditing.selection import CaseRequest, create_training_cases
from conformance.families.counterfactual.audit_case import CounterfactualAuditCase
from conformance.families.counterfactual.claims import CounterfactualClaims


def create_cases(request: CaseRequest[CounterfactualClaims]) -> list[CounterfactualAuditCase]:
    cases = [
        replace(case, score=replace(case.score, sign=1.0, offset=0.0))
        for case in create_training_cases(request, CounterfactualAuditCase)
    ]
    if request.dataset.model.classes:
        return [_set_class_goal(case, request.dataset) for case in cases]
    return [_set_median_goal(case) for case in cases]


def _set_median_goal(case: CounterfactualAuditCase) -> CounterfactualAuditCase:
    """Require an output on the other side of the median output."""
    outputs = predict_case_outputs(case)
    median = float(np.median(outputs))
    sign = 1.0 if outputs[0] <= median else -1.0
    return replace(case, score=replace(case.score, sign=sign), threshold=sign * median + MIN_MARGIN)


def _set_class_goal(
    case: CounterfactualAuditCase, dataset: AuditDataset
) -> CounterfactualAuditCase:
    """Require the class with the highest score other than the predicted one."""
    score = case.score
    rows = score.expand_rows(np.vstack(case.to_arrays()))
    predicted = score.model.predict_classes(rows)
    if dataset.output_count > 1:
        ranking = np.argsort(-score.model.predict_scores(rows[:1])[0]).tolist()
        target = next(index for index in ranking if index != predicted[0])
        score, boundary = replace(score, output=target, uses_class_margin=True), 0.0
    else:
        target = 1 - int(predicted[0])
        score = replace(score, sign=1.0 if target else -1.0)
        boundary = score.sign * (0.5 if dataset.model.returns_probabilities else 0.0)
    outputs, is_target = predict_case_outputs(replace(case, score=score)), predicted == target
    max_other, min_target = outputs[~is_target].max(), outputs[is_target].min(initial=np.inf)
    # `predict` can have a threshold of its own, as that of FixedThresholdClassifier has.
    if max_other < min_target < np.inf and not max_other <= boundary <= min_target:
        boundary = float(max_other + min_target) / 2
    score = replace(score, target_class=target, boundary=boundary)
    return replace(case, score=score, threshold=boundary + MIN_MARGIN)
