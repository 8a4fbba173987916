"""The laws about calls, which every family inherits."""

import inspect
from typing import Any

import numpy as np

from conformance.core.case import Case
from conformance.core.claims import Claims
from conformance.core.comparisons import expect_zero_count
from conformance.core.family import Family
from conformance.core.law import Check, Comparison, Explain, Explanation, Law
from conformance.core.trial import Trial
from conformance.models.formulas import Array

_BUDGET_FACTOR = 8


def create_law(law_id: str, check: Check, **options: Any) -> Law:
    """Return the law of `check`. The first paragraph of its docstring is the statement."""
    statement = " ".join(inspect.cleandoc(check.__doc__ or "").partition("\n\n")[0].split())
    return Law(id=law_id, statement=statement, check=check, **options)


def list_common_laws(family: Family) -> list[Law]:
    def create_call_law(name: str, check: Check, **options: Any) -> Law:
        law_id = f"{family.name}.{name}"
        return create_law(law_id, check, holds_per_run=True, checks_call_state=True, **options)

    laws = [
        create_call_law("repeatability", check_repeatability, sizes=("narrow", "wide")),
        create_call_law("independence", check_independence, max_cases=24),
        create_call_law(
            "inputs_unchanged",
            check_inputs_unchanged,
            sizes=("narrow", "wide", "tall"),
            get_skip_reason=lambda claims: family.immutable_input_reason,
        ),
    ]
    if family.has_mutable_models:
        laws.append(create_call_law("model_unchanged", check_model_unchanged))
    if family.checks_convergence and "budget" in family.decorator.claims_type.__struct_fields__:
        convergence = create_law(
            f"{family.name}.convergence",
            check_convergence,
            sizes=("narrow", "wide"),
            get_skip_reason=lambda claims: claims.get_convergence_skip_reason(),
            max_cases=12,
            plots_convergence=True,
        )
        laws.append(convergence)
    return laws


def check_answers(trial: Trial[Case], explain: Explain[Claims]) -> Comparison:
    """For every model that it claims, the explainer gives an answer or declines the model.

    A family whose models often make explainers raise registers this with `reports_errors=True`.
    """
    explain(trial.case)
    return expect_zero_count("errors", 0, "call")


def check_repeatability(trial: Trial[Case], explain: Explain[Claims]) -> Comparison:
    """The same call twice gives the same answer; for a sampled explainer, with the same seed."""
    first = explain.call_uncached(trial.case)
    return _compare_repeats("call 2", explain.call_uncached(trial.case), "call 1", first)


def check_independence(trial: Trial[Case], explain: Explain[Claims]) -> Comparison:
    """An answer does not depend on earlier calls, and later calls leave it as it was."""
    collisions = trial.case.generate_cache_collisions(trial.second_model)
    collision = collisions[explain.choose_index("collision", len(collisions))]
    first, second, third = map(explain.call_uncached, (trial.case, collision, trial.case))
    if second.overwrote_previous or third.overwrote_previous:
        return expect_zero_count("earlier results overwritten", 1, "result")
    # A stale cache is repeatable, so only a new process distinguishes it from a wrong value.
    may_restart = trial.index < (3 if explain.claims.sampled else 6) or not _is_wrong(first)
    if may_restart and _is_wrong(second):
        isolated = explain.call_in_new_process(collision)
        comparison = _compare_repeats("call 2", second, "call 2 in a new process", isolated)
        if not comparison.holds:
            return comparison
    return _compare_repeats("call 3", third, "call 1", first)


def check_inputs_unchanged(trial: Trial[Case], explain: Explain[Claims]) -> Comparison:
    """The explainer leaves the arrays it was given as they were."""
    mutations = explain(trial.case).mutated_arguments
    return expect_zero_count("arguments changed", len(mutations), "; ".join(mutations))


def check_model_unchanged(trial: Trial[Case], explain: Explain[Claims]) -> Comparison:
    """The explainer leaves the model as it was: its predictions, parameters, mode and hooks."""
    changes = explain(trial.case).model_changes
    return expect_zero_count("changes to the model", len(changes), "; ".join(changes))


def check_convergence(trial: Trial[Case], explain: Explain[Claims]) -> Comparison:
    """Eight times the budget at least halves the mean square error, down to the allowed bias.

    An average of independent samples divides it by eight.
    """
    default, increased = explain(trial.case), explain(trial.case, budget_factor=_BUDGET_FACTOR)
    scale = 0.0
    if default.scale > default.rounding:
        # The error of an explainer that is nearly exact cannot fall much further.
        min_scale = (10 * default.allowed_bias * default.scale + 20 * default.rounding) ** 2
        independent = explain.call_with_independent_seeds(trial.case)
        scale = max(float(_compute_square_errors(independent).mean()), min_scale)
    return Comparison(
        actual=_compute_square_errors(default) / 2,
        actual_label="half the square error at the usual budget",
        expected=_compute_square_errors(increased),
        expected_label=f"square error at {_BUDGET_FACTOR} times the budget",
        tolerance=default.tolerance**2,
        scale=scale,
        labels=["mean"],
        bound="at least",
    )


def _compute_square_errors(explanation: Explanation[Case]) -> Array:
    errors: Array = np.square(explanation.values - explanation.expected).mean(axis=1, keepdims=True)
    return errors


def _compare_repeats(
    actual_label: str, actual: Explanation[Case], expected_label: str, expected: Explanation[Case]
) -> Comparison:
    """Allow for rounding, which threads may reorder, but for no bias: the seeds are equal."""
    return Comparison(
        actual=actual.values,
        actual_label=actual_label,
        expected=expected.values,
        expected_label=expected_label,
        tolerance=actual.repeat_tolerance,
        scale=max(actual.scale, float(np.abs(actual.values).max())),
        labels=actual.case.labels,
    )


def _is_wrong(explanation: Explanation[Case]) -> bool:
    return explanation.compute_error(explanation.values[0]) > explanation.rounding
