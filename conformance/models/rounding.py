"""Bounds on the rounding error of outputs and Shapley values. docs/verdicts.md derives them."""

import functools
import math
from typing import Literal, NamedTuple

import numpy as np

from conformance.models.formulas import (
    Apply,
    Array,
    Feature,
    Formula,
    Product,
    Sum,
    collect_features,
    list_children,
)
from conformance.models.model import Model

Precision = Literal["float32", "float64"]

ROUNDOFF = {"float32": 2.0**-24, "float64": 2.0**-53}
# A difference quotient, or a search on the objective's value, resolves half the digits at best.
SQRT_ROUNDOFF_TOLERANCE = 4 * math.sqrt(ROUNDOFF["float64"])

MAX_ENUMERATED_FEATURES = 24  # beyond this, a method has to use the model's structure
_MAX_PERMUTED_FEATURES = 9  # beyond this, no method enumerates the permutations
_CONFIDENCE = 10  # lambda in Higham and Mary's bound, which fails with probability ~ exp(-50)


class _Interval(NamedTuple):
    """Bounds on a formula over all coalitions, and on its absolute rounding error."""

    low: float
    high: float
    error: float

    @property
    def magnitude(self) -> float:
        return max(abs(self.low), abs(self.high))


def compute_output_bounds(model: Model, rows: Array, roundoff: float) -> tuple[float, float, bool]:
    """Bound the terms of `model` over the bounding box of `rows`.

    Return the largest sum of the terms' magnitudes, the error of evaluating the terms, and whether
    rounding could move a row across a discontinuity.
    """
    evaluator = _IntervalEvaluator(rows.T, roundoff)
    terms = [(abs(weight), evaluator.evaluate(term)) for weight, term in model.body.terms]
    magnitude = abs(model.body.constant) + sum(weight * term.magnitude for weight, term in terms)
    evaluation_error = sum(weight * term.error for weight, term in terms)
    return magnitude, evaluation_error, evaluator.may_cross_discontinuity


def compute_output_error(model: Model, rows: Array, precision: str) -> float:
    """Bound the rounding error of one output in the bounding box of `rows`, where continuous."""
    magnitude, evaluation_error, _ = compute_output_bounds(model, rows, ROUNDOFF[precision])
    return evaluation_error + (len(model.body.terms) + 1) * ROUNDOFF[precision] * magnitude


def count_combining_roundings(feature_count: int, row_count: int) -> float:
    """Count the roundings from model outputs to a value, in the least accurate correct method."""
    coalition_count = (
        2**feature_count if feature_count <= MAX_ENUMERATED_FEATURES else 2 * feature_count
    )
    permutation_count = (
        math.factorial(feature_count) if feature_count <= _MAX_PERMUTED_FEATURES else 0
    )
    summation = max(coalition_count * row_count, permutation_count + row_count)
    # The Shapley regression has a squared condition number of at most `feature_count`.
    least_squares = _CONFIDENCE * feature_count * math.sqrt(coalition_count * feature_count)
    return summation + least_squares + 2


class _IntervalEvaluator:
    """Interval arithmetic with a running error bound."""

    def __init__(self, columns: Array, roundoff: float) -> None:
        self.columns = columns
        self.roundoff = roundoff
        self.may_cross_discontinuity = False
        self.lows: list[float] = columns.min(axis=1).tolist()
        self.highs: list[float] = columns.max(axis=1).tolist()

    def evaluate(self, formula: Formula) -> _Interval:
        match formula:
            case Feature():
                # An explainer may average the rows, or rebuild an input as b + (x - b).
                exact = _Interval(self.lows[formula.index], self.highs[formula.index], 0.0)
                rounding_count = self.columns.shape[1] + 2
                return exact._replace(error=rounding_count * self.roundoff * exact.magnitude)
            case Sum():
                return self._evaluate_sum(formula)
            case Product():
                return functools.reduce(
                    self._multiply_intervals, map(self.evaluate, formula.factors)
                )
            case Apply():
                return self._evaluate_link(formula)

    def _evaluate_sum(self, formula: Sum) -> _Interval:
        low = high = formula.constant
        magnitude, error = abs(formula.constant), 0.0
        for weight, term in formula.terms:
            interval = self.evaluate(term)
            low += min(weight * interval.low, weight * interval.high)
            high += max(weight * interval.low, weight * interval.high)
            magnitude += abs(weight) * interval.magnitude
            error += abs(weight) * interval.error
        return _Interval(low, high, error + (len(formula.terms) + 1) * self.roundoff * magnitude)

    def _multiply_intervals(self, left: _Interval, right: _Interval) -> _Interval:
        corners = [a * b for a in left[:2] for b in right[:2]]
        error = left.error * (right.magnitude + right.error) + right.error * left.magnitude
        return _Interval(
            min(corners), max(corners), error + self.roundoff * left.magnitude * right.magnitude
        )

    def _evaluate_link(self, formula: Apply) -> _Interval:
        argument = self.evaluate(formula.argument)
        match formula.link:
            case "step":
                self.may_cross_discontinuity |= self._can_change_sign(formula.argument, argument)
                return _Interval(0.0, float(argument.high > 0), 0.0)
            case "relu":
                return _Interval(max(argument.low, 0.0), max(argument.high, 0.0), argument.error)
            case "abs":
                return _Interval(0.0, argument.magnitude, argument.error)
            case "sin" | "tanh":
                # The derivatives are at most 1, and NumPy's kernels are accurate to 4 ulp.
                bound = min(argument.magnitude, 1.0)
                return _Interval(-bound, bound, argument.error + 8 * self.roundoff * bound)

    def _can_change_sign(self, argument: Formula, bounds: _Interval) -> bool:
        if _is_piecewise_constant(argument):
            return False
        if len(collect_features(argument)) == 1:
            return bool(np.abs(argument.evaluate(self.columns)).min() <= bounds.error)
        return bounds.low - bounds.error <= 0 <= bounds.high + bounds.error


def _is_piecewise_constant(formula: Formula) -> bool:
    """Return whether `formula` depends on features only through step functions."""
    if isinstance(formula, Apply) and formula.link == "step":
        return True
    return not isinstance(formula, Feature) and all(
        map(_is_piecewise_constant, list_children(formula))
    )
