"""Figures for the report. No verdict depends on them."""

import math
from collections.abc import Sequence

import numpy as np

from conformance.core.case import Case
from conformance.core.law import Law
from conformance.core.records import Convergence, Measurement
from conformance.core.trial import Trial
from conformance.engine.client import SeedStream, Stage
from conformance.engine.comparison import CallContext, Errored, ExplainerProxy
from conformance.engine.invoker import Reply
from conformance.models.formulas import Array

_BUDGET_FACTORS = (1, 2, 4, 8)
_RUN_COUNT = 16
_CURVE_COUNT = 3
_MEASURED_CALL_COUNT = 96
_MAX_LOG_SLOPE = -0.15  # of the error against the budget, for an extrapolation


def measure_law(
    law: Law, trials: Sequence[Trial[Case]], context: CallContext
) -> tuple[Measurement, ...]:
    assert law.measure is not None
    run_count = _RUN_COUNT if law.is_averaged(context.claims) else 1
    figures: dict[str, list[float]] = {}
    for trial in trials[: _MEASURED_CALL_COUNT // run_count]:
        with np.errstate(all="ignore"):
            result = ExplainerProxy(context, trial, run_count).apply(law.measure)
        if isinstance(result, Errored):  # only laws report a failed call
            break
        for name, value in result.items() if isinstance(result, dict) else ():
            if math.isfinite(value):
                figures.setdefault(name, []).append(value)
    return tuple(
        Measurement(name, float(np.median(values)), float(np.mean(values)), len(values))
        for name, values in figures.items()
    )


def measure_convergence(trials: Sequence[Trial[Case]], context: CallContext) -> Convergence | None:
    """Measure the error against the budget on a few cases. Return None if no case has an error."""
    client, family, claims = context.client, context.family, context.claims
    curves: list[list[tuple[float, float]]] = []
    for trial in trials:
        expected = family.compute_expected(trial.case)
        scale = float(np.abs(expected).max())
        is_informative = scale > 50 * family.tolerance(trial.case, claims)
        if len(curves) == _CURVE_COUNT or not (is_informative and trial.case.is_claimed(claims)):
            continue
        curve, stream = [], SeedStream(context.seed, trial.index, Stage.SCREEN)
        for factor in _BUDGET_FACTORS:
            call = client.submit_cached(trial.case, stream, _RUN_COUNT, factor)
            if not isinstance(reply := client.wait_for_result(call), Reply):
                return None
            square_error = float(np.square((reply.values[:_RUN_COUNT] - expected) / scale).mean())
            if factor == 1 and square_error < 1e-8:
                break
            curve.append((reply.usage.row_count / len(reply.values), square_error))
        else:
            curves.append(curve)
    if not curves:
        return None
    row_counts, square_errors = np.mean(curves, axis=0).T
    budgets = (client.description.declaration.default_budget or 1) * np.array(_BUDGET_FACTORS)
    errors = np.sqrt(square_errors)
    return Convergence(
        budgets=tuple(budgets.tolist()),
        model_rows=tuple(row_counts.tolist()),
        errors=tuple(errors.tolist()),
        budget_for_5_percent=_estimate_budget(0.05, budgets, errors),
        budget_for_1_percent=_estimate_budget(0.01, budgets, errors),
    )


def _estimate_budget(max_error: float, budgets: Array, errors: Array) -> int | None:
    """Return the first budget that met `max_error`, or extrapolate by the square-root law."""
    if (errors <= max_error).any():
        return int(budgets[np.argmax(errors <= max_error)])
    if np.polyfit(np.log(budgets), np.log(errors), 1)[0] > _MAX_LOG_SLOPE:
        return None
    budget = float(np.mean((budgets * errors**2)[-2:])) / max_error**2
    return int(round(budget, 1 - math.floor(math.log10(budget))))
