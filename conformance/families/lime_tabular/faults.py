"""Fault models and case predicates of tabular LIME."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from msgspec.structs import replace

from conformance.core.faults import (
    CasePredicate,
    FaultModel,
    generate_common_faults,
    generate_common_predicates,
)
from conformance.families.lime_tabular.case import TableCase
from conformance.families.lime_tabular.oracle import compute_expected_weights, compute_limit_fit
from conformance.models.formulas import Array


def generate_faults(case: TableCase, actual: Array) -> Iterator[FaultModel]:
    yield from generate_common_faults(compute_expected_weights, case, actual, "weight")
    for bins in ("quartile", "decile", None):
        if bins != case.config.bins:
            yield _create_config_fault("bins", f"It uses {bins or 'no'} bins.", bins=bins)
    summary = "Its samples are not weighted by the kernel."
    yield _create_config_fault("no_kernel", summary, kernel_width=1e6)
    around_instance = not case.config.around_instance
    summary = "It samples around x." if around_instance else "It samples around the data's mean."
    yield _create_config_fault("centre", summary, around_instance=around_instance)
    if case.effective_config.bins is None:
        summary = "The weights are per unit, not per deviation."
        yield FaultModel("unstandardised", summary, _predict_unstandardized_weights)


def _create_config_fault(cause: str, summary: str, **changes: Any) -> FaultModel:
    """Return the fault of an explainer whose `LimeConfig` differs from the claims by `changes`."""

    def predict_weights(case: TableCase, _: Array) -> Array | None:
        config = replace(case.effective_config, **changes)
        fit = compute_limit_fit(replace(case, config=config, kernel_width=None))
        return None if fit is None else fit.weights

    return FaultModel(cause, summary, predict_weights)


def _predict_unstandardized_weights(case: TableCase, _: Array) -> Array:
    deviations: Array = np.std(case.data, axis=0)
    deviations[list(case.categorical)] = 1
    return compute_expected_weights(case) / deviations


def generate_predicates(failing_cases: Sequence[TableCase]) -> Iterator[CasePredicate]:
    yield from generate_common_predicates(failing_cases)
    yield CasePredicate("sparse", "a sparse matrix", lambda case: case.sparse)
    yield CasePredicate("categorical", "a categorical column", lambda case: bool(case.categorical))
    yield CasePredicate("tied_minimum", "many rows tied at a column's minimum", _has_tied_minimum)


def _has_tied_minimum(case: TableCase) -> bool:
    continuous = np.delete(case.data, case.categorical, axis=1)
    return bool(((continuous == continuous.min(axis=0)).mean(axis=0) >= 0.25).any())
