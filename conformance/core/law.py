"""A law, what its function is given, and what it returns."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol, get_args, overload

import numpy as np
from numpy.typing import ArrayLike

from conformance.core.case import Case
from conformance.core.claims import Claims
from conformance.core.trial import Dimension, Size, Trial
from conformance.models.formulas import Array

# A case can pass only if its tolerance is under this fraction of the compared magnitude.
MAX_RELATIVE_TOLERANCE = 0.01

Bound = Literal["equal", "at least", "at most"]
_BOUNDS = get_args(Bound)


class NoOracleError(Exception):
    """The law is promised for the trial, but its expected value is unknown. It is undecided."""


@dataclass(frozen=True, kw_only=True)
class Explanation[C: Case]:
    """What an explainer returned for one case. A deterministic explainer makes one run."""

    case: C
    values: Array  # (runs, values)
    extras: Array  # (runs, the other numbers that its family returns)
    expected: Array  # shorter than `values` where the oracle knows only their totals
    rounding: float  # the tolerance of one value, before any allowed bias
    repeat_tolerance: float  # the largest difference between two results that rounding explains
    allowed_bias: float
    compute_error: Callable[[Array], float]  # the distance of values from a correct result
    mutated_arguments: tuple[str, ...] = ()  # a description of each change to an argument
    model_changes: tuple[str, ...] = ()  # and of each change to a library's model
    overwrote_previous: bool = False  # the call changed an array that the previous call returned
    model_call_count: int = 0  # in one run
    impossible_row_fraction: float = 0.0  # of the rows that it sent to the model

    @property
    def scale(self) -> float:
        return float(np.abs(self.expected).max())

    @property
    def tolerance(self) -> float:
        """The permitted error of one value: rounding plus the allowed bias."""
        return self.rounding + self.allowed_bias * self.scale


class Explain[K: Claims](Protocol):
    """The explainer, as a law calls it on one trial. A case outside `claims` skips the trial."""

    @property
    def claims(self) -> K: ...

    def __call__[C: Case](self, case: C, *, budget_factor: int = 1) -> Explanation[C]:
        """Explain `case`. The result is cached, and shared between laws."""

    def call_uncached[C: Case](self, case: C) -> Explanation[C]: ...

    def call_in_new_process[C: Case](self, case: C) -> Explanation[C]: ...

    def call_with_independent_seeds[C: Case](self, case: C) -> Explanation[C]:
        """Make a few runs on seeds that no other call uses, to estimate a scale from."""

    @overload
    def choose[T](self, name: str, options: Mapping[str, T]) -> T: ...

    @overload
    def choose[T](self, name: str, options: Sequence[T]) -> T: ...

    def choose[T](self, name: str, options: Mapping[str, T] | Sequence[T]) -> T:
        """Return one of `options`. Successive trials cover each combination of a law's choices.

        A saved case stores `name` with the chosen key of a mapping, or with the chosen item of a
        sequence of literals. Options can therefore be added and reordered in later releases.
        """

    def choose_index(self, name: str, count: int) -> int:
        """Return an index below `count`, for options that are computed from the case."""


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """Both sides of a law on one trial. A sampled explainer is judged by their means."""

    actual: Array  # (runs, columns)
    expected: ArrayLike  # broadcasts to the shape of `actual`
    tolerance: float
    # The magnitude of what is compared; a tolerance near it tests nothing. By default it is the
    # largest absolute value of `expected` and of the oracle's values for the trial's calls.
    scale: float = math.nan
    actual_label: str = "returned"
    expected_label: str = "expected"
    labels: Sequence[str] = ()  # of the columns; x0, x1 and so on by default
    bound: Bound = "equal"  # or `actual` must be at least, or at most, `expected`
    is_curve: bool = False  # the columns are the steps of a curve

    def __post_init__(self) -> None:
        if self.bound not in _BOUNDS:
            raise ValueError(f"bound={self.bound!r} must be one of {_BOUNDS}")

    @property
    def differences(self) -> Array:
        """`actual` minus `expected`. Under a one-sided bound, negative on the forbidden side."""
        differences = self.actual - np.asarray(self.expected, dtype=np.float64)
        return -differences if self.bound == "at most" else differences

    @property
    def error(self) -> float:
        return float(self.compute_errors(self.differences).max())

    @property
    def holds(self) -> bool:
        return self.error <= self.tolerance

    def compute_errors(self, differences: Array) -> Array:
        """Return how far each of `differences` lies on the forbidden side."""
        return np.abs(differences) if self.bound == "equal" else np.maximum(-differences, 0.0)


Check = Callable[[Trial[Any], Explain[Any]], Comparison | None]
Measure = Callable[[Trial[Any], Explain[Any]], dict[str, float]]


@dataclass(frozen=True, kw_only=True)
class Law:
    """A function of a trial, and the conditions under which the engine applies it."""

    id: str  # "family.name"
    statement: str
    check: Check
    sizes: tuple[Size, ...] = ("narrow",)
    # It passes only with a decided case in every group of input along these dimensions.
    covers: tuple[Dimension, ...] = ()
    # False for claims under which a stronger law covers those groups.
    needs_coverage: Callable[[Any], bool] = lambda claims: True
    # Returns why the claims exclude the law, or None if they promise it.
    get_skip_reason: Callable[[Any], str | None] = lambda claims: None
    holds_per_run: bool = False  # for each run of a sampled explainer, and not only for the mean
    checks_call_state: bool = False  # concerns the effects of calls on each other, and not values
    # It is always evaluated, and the family's other laws skip the trials on which it errors.
    reports_errors: bool = False
    # The name of another law of the family. This one skips the trials whose model options fail it.
    defers_to: str = ""
    max_cases: int | None = None  # of each size, for a costly law; it also limits shrinking
    allows_tiny_values: bool = False  # see `Family.min_magnitude`
    may_time_out: bool = False  # it is evaluated last, as a few timeouts end an explainer's run
    max_float32_tolerance: float = MAX_RELATIVE_TOLERANCE
    plots_convergence: bool = False
    input_description: str = ""  # what the law adds to a case, for a diagnosis to name
    measure: Measure | None = None  # returns figures for the report; no verdict depends on them
    # Slow work that `check` caches. It runs while the explainer is busy with the previous trial,
    # and must not call the explainer.
    prepare: Callable[[Trial[Any], Explain[Any]], object] = lambda trial, explain: None
    no_case_message: str = (
        "No case had a tolerance below 1% of the expected value. Try the thorough profile."
    )

    @property
    def family(self) -> str:
        return self.id.partition(".")[0]

    @property
    def name(self) -> str:
        return self.id.partition(".")[2]

    def is_averaged(self, claims: Claims) -> bool:
        """Return whether the law is judged on the mean of many runs, and not on a single run."""
        return claims.sampled and not self.holds_per_run
