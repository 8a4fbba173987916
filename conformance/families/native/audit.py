"""Registers the audit of explainers that read the estimator. It extends the Shapley audit."""

import dataclasses

import numpy as np

from conformance.auditing.dataset import AuditDataset
from conformance.auditing.family import COMMON_GAPS
from conformance.auditing.selection import CaseRequest, select_complete_rows
from conformance.core.case import select_keys
from conformance.core.law import Comparison, Explain
from conformance.core.trial import Trial
from conformance.families.native import native
from conformance.families.native.audit_case import NativeAuditCase
from conformance.families.native.claims import NativeClaims
from conformance.families.shapley.audit import FAMILY as SHAPLEY_FAMILY
from conformance.families.shapley.audit import laws
from conformance.families.shapley.audit.selection import create_view_cases
from conformance.registry import law, register_family


def _require_background(claims: NativeClaims) -> str | None:
    if claims.game == "path":
        return "path-dependent values rest on the training rows, which a fitted model lacks"
    return None


law("audit_native.values", **laws.VALUES_OPTIONS)(laws.check_values)


@law("audit_native.base_value", sizes=laws.SIZES, get_skip_reason=_require_background)
def check_base_value(
    trial: Trial[NativeAuditCase], explain: Explain[NativeClaims]
) -> Comparison | None:
    """The base value is your model's mean prediction over the background."""
    if not trial.case.has_oracle:
        return None
    explanation = explain(trial.case)
    return Comparison(
        actual=explanation.values[:, :1],
        expected=explanation.expected[:1],
        expected_label="mean prediction",
        tolerance=explanation.tolerance,
        scale=explanation.scale,
        labels=["base"],
    )


law("audit_native.efficiency", **laws.EFFICIENCY_OPTIONS)(laws.check_efficiency)
law("audit_native.missingness", **laws.MISSINGNESS_OPTIONS, get_skip_reason=_require_background)(
    laws.check_missingness
)


def _create_cases(request: CaseRequest[NativeClaims]) -> list[NativeAuditCase]:
    uses_background = request.claims.game != "path"
    if request.size == "wide" and not uses_background:
        return []  # with no background, the narrow cases are whole rows already
    view = request.dataset.get_view(is_native=True)
    if request.claims.missing:
        pool = np.arange(len(view.rows))
    else:
        pool = select_complete_rows(view.rows, min_count=2)
    return [
        NativeAuditCase(
            score=case.score,
            reference_rows=case.reference_rows if uses_background else (),
            reference_indices=case.reference_indices if uses_background else (),
            has_one_output=request.dataset.output_count == 1,
        )
        for case in create_view_cases(request, view, pool)
    ]


def _get_incompatibility(dataset: AuditDataset, claims: NativeClaims) -> str | None:
    if dataset.native_view is None:
        return dataset.native_incompatibility
    model, has_several_outputs = dataset.model, dataset.output_count > 1
    # The margin of a scikit-learn tree or forest classifier is its probability.
    has_one_scale = has_several_outputs and model.kind in ("sklearn_tree", "sklearn_forest")
    has_other_scale = claims.scale != model.scale and not has_one_scale
    has_too_many_features = dataset.native_view.feature_count > claims.max_features
    conditions = {
        f"it does not claim {model.kind} models": model.kind not in claims.list_models(),
        f"it explains the {claims.scale}, and not the {model.scale}": has_other_scale,
        "it explains the second of two classes": dataset.is_reversed,
        "it returns interactions": claims.off_diagonal,
        "it does not claim several_outputs": has_several_outputs and not claims.several_outputs,
        f"it claims {claims.max_features} features at most": has_too_many_features,
    }
    return next(iter(select_keys(conditions)), None)


register_family(
    dataclasses.replace(
        SHAPLEY_FAMILY,
        decorator=native,
        case_type=NativeAuditCase,
        create_cases=_create_cases,
        uses_native_view=True,
        get_incompatibility=_get_incompatibility,
        list_coverage_gaps=lambda claims: ["Data frames: it gets arrays.", *COMMON_GAPS],
        covers_missing_values=lambda claims: claims.missing,
        generate_faults=lambda case, actual: (),
        fault_texts={
            **SHAPLEY_FAMILY.fault_texts,
            "base_value": "its starting value is not the model's average prediction",
        },
    )
)
