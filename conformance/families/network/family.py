"""Registers the network family and its laws."""

from conformance.core.family import Family
from conformance.families.network import laws, network, relevance_laws  # noqa: F401
from conformance.families.network.case import NetworkCase
from conformance.families.network.causes import CAUSE_MODEL
from conformance.families.network.oracle import (
    compute_attribution_error,
    compute_expected_attributions,
)
from conformance.families.network.rounding import (
    compute_attribution_rounding,
    compute_attribution_tolerance,
)
from conformance.families.network.script import SCRIPT_TEMPLATE
from conformance.families.network.shrinking import SHRINK_PASSES, compute_complexity
from conformance.families.network.strategies import list_coverage_gaps, plan_trials
from conformance.registry import register_family

register_family(
    Family(
        decorator=network,
        case_type=NetworkCase,
        oracle=compute_expected_attributions,
        tolerance=compute_attribution_tolerance,
        plan=plan_trials,
        sizes=("narrow", "options", "images"),
        list_coverage_gaps=list_coverage_gaps,
        rounding=compute_attribution_rounding,
        error=compute_attribution_error,
        shrink_passes=SHRINK_PASSES,
        complexity=compute_complexity,
        cause_model=CAUSE_MODEL,
        has_mutable_models=True,
        script_template=SCRIPT_TEMPLATE,
    )
)
