"""Registers the family: its strategy, its oracle and its laws."""

import numpy as np
from hypothesis import strategies as st
from numpy.typing import NDArray

import conformance
from break_down import BreakDownClaims, break_down
from break_down.case import BreakDownCase
from conformance.strategies import shapley_cases

type Trial = conformance.Trial[BreakDownCase]
type Explain = conformance.Explain[BreakDownClaims]


@st.composite
def cases(draw: st.DrawFn, claims: BreakDownClaims) -> BreakDownCase:
    game = draw(shapley_cases(max_features=min(claims.max_features, 24), max_background=12))
    order = draw(st.permutations(range(len(game.x))))
    return BreakDownCase(game.model, game.x, game.background, tuple(order))


def compute_expected_values(case: BreakDownCase) -> NDArray[np.float64]:
    ranks = np.argsort(case.order)
    rows = [np.where(ranks < step, case.x, case.background) for step in range(len(ranks) + 1)]
    return np.diff([case.model(batch).mean() for batch in rows])[ranks]


def compute_tolerance(case: BreakDownCase, claims: BreakDownClaims) -> float:
    """Bound the rounding of one value, in the explainer and in the oracle together.

    A value is a difference of two means. The mean of n outputs has the error of one output plus n
    roundings, and each of those is below that error too.
    """
    rows = np.array([case.x, *case.background])
    output_error = conformance.compute_output_error(case.model, rows, claims.precision)
    return 2 * 2 * (case.row_count + 2) * output_error


conformance.register_family(
    conformance.Family(
        decorator=break_down,
        case_type=BreakDownCase,
        strategy=cases,
        oracle=compute_expected_values,
        tolerance=compute_tolerance,
        list_coverage_gaps=lambda claims: ["More than 24 features, or 12 background rows."],
    )
)


@conformance.law("break_down.values", covers=("features", "rows"))
def check_values(trial: Trial, explain: Explain) -> conformance.Comparison:
    """Each feature gets the change of the mean output at the step that fixes it."""
    explanation = explain(trial.case)
    return conformance.Comparison(
        actual=explanation.values, expected=explanation.expected, tolerance=explanation.tolerance
    )


@conformance.law("break_down.efficiency")
def check_efficiency(trial: Trial, explain: Explain) -> conformance.Comparison:
    """The values add up to f(x) minus the mean of f over the background."""
    case, explanation = trial.case, explain(trial.case)
    return conformance.Comparison(
        actual=explanation.values.sum(axis=1, keepdims=True),
        expected=case.model([case.x]) - case.model(case.background).mean(),
        tolerance=case.feature_count * explanation.tolerance,
        labels=["sum"],
    )
