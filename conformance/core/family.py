"""All that the engine and the report need to know of a family of explainers."""

import random
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from conformance.core.case import Case
from conformance.core.claims import Claims
from conformance.core.decorator import Decorator
from conformance.core.faults import (
    CasePredicate,
    FaultModel,
    generate_common_faults,
    generate_common_predicates,
)
from conformance.core.records import Call, EnumerationTiming, Failure
from conformance.core.trial import Size, Trial
from conformance.models.formulas import Array
from conformance.options import Profile

if TYPE_CHECKING:
    from hypothesis.strategies import SearchStrategy

# Returns one strategy for each trial of a size, given the claims.
type Plan = Callable[[Any, Profile, random.Random, Size], Sequence[SearchStrategy[Trial[Any]]]]
type ShrinkPass = Callable[[Trial[Any]], Iterator[Trial[Any]]]
type Figure = tuple[str, str]  # a data URL and a caption


@dataclass(frozen=True, kw_only=True)
class CauseModel:
    """Decomposes a family's cases into the factors by which the causes of failures are named."""

    list_factors: Callable[[Any], Sequence[str]]  # of a case, with its kind of model first
    # Yields the same trial on the other kinds of model.
    generate_model_variants: Callable[[Trial[Any]], Iterator[Trial[Any]]]
    related_model_kinds: frozenset[str] = frozenset()  # that share one internal representation
    implied_factors: Mapping[str, str] = field(default_factory=dict)  # by the factor implying each
    ordinary_factors: frozenset[str] = frozenset()  # that an explainer may not decline


@dataclass(frozen=True, kw_only=True)
class ScriptTemplate:
    """The Jinja template of a script that recomputes the expected values by their definition."""

    path: Path
    # Given a failure and the claims, returns the calls to show, or none if it cannot show it.
    select_calls: Callable[[Failure, Any], Sequence[Call]]


@dataclass(frozen=True, kw_only=True, eq=False)
class Family:
    """A kind of explainer. docs/extending.md describes the fields that a new family needs.

    The functions take instances of `case_type`, and of the decorator's subclass of `Claims`.
    """

    decorator: Decorator[...]
    case_type: type[Case]
    oracle: Callable[[Any], Array]  # the expected values of a case
    tolerance: Callable[[Any, Any], float]  # of one value, given a case and the claims

    # Trials come from `strategy`, a function of the claims, or from a stratified `plan`.
    strategy: Callable[[Any], SearchStrategy[Case]] | None = None
    plan: Plan | None = None
    sizes: tuple[Size, ...] = ("narrow",)  # that `plan` accepts
    list_coverage_gaps: Callable[[Any], list[str]] = lambda claims: []  # input that is never drawn
    is_valid_case: Callable[[Any], bool] = lambda case: True  # whether the oracle applies to it

    # Where `tolerance` allows for more than rounding, the part that is rounding.
    rounding: Callable[[Any, Any], float] | None = None
    # Where several results are correct, the distance of values from the nearest one.
    error: Callable[[Any, Array, Any], float] | None = None
    # Only a law with `allows_tiny_values` gets cases with a smaller non-zero expected value.
    min_magnitude: float = 0.0

    # With no passes, Hypothesis shrinks the cases of `strategy`.
    shrink_passes: Sequence[ShrinkPass] = ()
    complexity: Callable[[Trial[Any]], tuple[float, ...]] = lambda trial: (
        trial.case.feature_count,
        trial.case.row_count,
    )

    # Yields the faults that could explain the actual values of a case. None means the common ones.
    generate_faults: Callable[[Any, Array], Iterable[FaultModel]] | None = None
    generate_predicates: Callable[[Sequence[Any]], Iterable[CasePredicate]] = (
        generate_common_predicates
    )
    cause_model: CauseModel | None = None  # if set, it names the causes in place of those two

    # These select the common laws.
    immutable_input_reason: str | None = None  # why `inputs_unchanged` does not apply
    has_mutable_models: bool = False
    checks_convergence: bool = True

    plot_call: Callable[[Call], str | None] = lambda call: None  # returns a data URL
    generate_glossary_figures: Callable[[], Iterable[Figure]] = lambda: ()
    measure_timing: Callable[[], EnumerationTiming] | None = None
    script_template: ScriptTemplate | None = None
    audit_family: str | None = None  # the family whose laws its explainers meet in an audit

    @property
    def name(self) -> str:
        return str(self.case_type.__struct_config__.tag)

    def compute_expected(self, case: Case) -> Array:
        expected = np.asarray(self.oracle(case), dtype=np.float64)
        if expected.ndim != 1:
            raise ValueError(
                f"`oracle` returned shape {expected.shape}; it must be one-dimensional"
            )
        return expected

    def list_faults(self, case: Case, actual: Array) -> list[FaultModel]:
        if self.generate_faults:
            return list(self.generate_faults(case, actual))
        is_comparable = self.error is None and actual.shape == self.compute_expected(case).shape
        return (
            list(generate_common_faults(self.compute_expected, case, actual))
            if is_comparable
            else []
        )

    def list_special_inputs(self, case: Case) -> tuple[str, ...]:
        """Return the model options and special inputs of `case`. It is ordinary if it has none."""
        model = self.cause_model
        factors = model.list_factors(case)[1:] if model else ()
        options = [name for name in factors if model and name not in model.ordinary_factors]
        return tuple(dict.fromkeys([*options, *case.list_special_inputs()]))

    def compute_error(self, case: Case, values: Array, claims: Claims) -> float:
        if self.error:
            return self.error(case, values, claims)
        return float(np.abs(values - self.compute_expected(case)).max())
