"""Applies one law to one trial, and returns `Passed`, `Violated`, `Errored` or `Skipped`."""

import dataclasses
import functools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import replace

from conformance.core.case import Case
from conformance.core.claims import Claims
from conformance.core.family import Family
from conformance.core.law import (
    MAX_RELATIVE_TOLERANCE,
    Comparison,
    Explain,
    Explanation,
    Law,
    NoOracleError,
)
from conformance.core.records import CallError
from conformance.core.trial import Choices, Trial
from conformance.engine.client import ExplainerClient, PendingCall, SeedStream, Stage

_NOISE_RUN_COUNT = 16


@dataclass(frozen=True)
class CallContext:
    """An explainer's process, the family whose laws it meets, and the seed of the run."""

    client: ExplainerClient
    family: Family
    seed: int

    @property
    def claims(self) -> Claims:
        return self.client.description.declaration.claims

    def clone_with_new_process(self) -> CallContext:
        return dataclasses.replace(self, client=self.client.clone_with_new_process())

    @contextmanager
    def open_new_process(self) -> Iterator[CallContext]:
        with closing((context := self.clone_with_new_process()).client):
            yield context

    def get_stream(self, trial: Trial[Case], stage: Stage = Stage.SCREEN) -> SeedStream:
        """A deterministic explainer has one stream, so that all trials share its cached results."""
        index = trial.index + trial.seed_offset if self.claims.sampled else 0
        return SeedStream(self.seed, index, stage, trial.uses_seed_zero)


@dataclass(frozen=True, kw_only=True)
class _Evaluated:
    trial: Trial[Case]
    choices: Choices
    explanations: tuple[Explanation[Case], ...]


@dataclass(frozen=True, kw_only=True)
class Passed(_Evaluated):
    comparison: Comparison


@dataclass(frozen=True, kw_only=True)
class Violated(_Evaluated):
    comparison: Comparison
    variance_bound: float | None = None  # that the proof for a sampled explainer assumes


@dataclass(frozen=True, kw_only=True)
class Errored(_Evaluated):
    """The call on `failing_case` returned no usable result. `explanations` are earlier calls."""

    call_error: CallError
    failing_case: Case


@dataclass(frozen=True, kw_only=True)
class Skipped:
    """Nothing was compared. With no field set, the law does not apply to the trial."""

    declined_case: Case | None = None
    decline_message: str = ""
    undecided_reason: str = ""  # why the expected value is unknown


type Failed = Violated | Errored


def get_error_kind(failed: Failed) -> str | None:
    return failed.call_error.kind if isinstance(failed, Errored) else None


class _AbortTrial(BaseException):
    """Unwinds a law's function. It is no `Exception`, so that the law cannot swallow it."""

    def __init__(self, result: Errored | Skipped) -> None:
        self.result = result


@dataclass
class ExplainerProxy:
    """The `Explain` that a law gets for one trial.

    All calls of one trial share their seeds. That leaves every mean as it is, and cancels most
    of the noise in a law that compares two calls.
    """

    context: CallContext
    trial: Trial[Case]
    run_count: int = 1
    stage: Stage = Stage.SCREEN
    law: Law | None = None
    next_trial: Trial[Case] | None = None  # `law` prepares it while the explainer is busy
    is_excluded: Callable[[Case], bool] = lambda case: False

    def __post_init__(self) -> None:
        self.claims = self.context.claims
        self.explanations: list[Explanation[Case]] = []
        self.choices: dict[str, str] = {}
        self._choice_period = 1
        self._stream = self.context.get_stream(self.trial, self.stage)

    def apply[T](self, function: Callable[[Trial[Any], Explain[Any]], T]) -> T | Errored | Skipped:
        """Return `function(trial, self)`, or why it could not finish."""
        try:
            return function(self.trial, self)
        except _AbortTrial as abort:
            return abort.result
        except NoOracleError as error:
            return Skipped(undecided_reason=str(error))

    def explain_trial(self) -> Explanation[Case] | Errored | Skipped:
        return self.apply(lambda trial, explain: explain(trial.case))

    def __call__[C: Case](self, case: C, *, budget_factor: int = 1) -> Explanation[C]:
        self._validate_case(case)
        client = self.context.client
        call = client.submit_cached(case, self._stream, self.run_count, budget_factor)
        return self._receive_explanation(case, client, call)

    def call_uncached[C: Case](self, case: C) -> Explanation[C]:
        self._validate_case(case)
        return self._call_client(case, self.context.client)

    def call_in_new_process[C: Case](self, case: C) -> Explanation[C]:
        self._validate_case(case)
        with self.context.open_new_process() as context:
            return self._call_client(case, context.client)

    def call_with_independent_seeds[C: Case](self, case: C) -> Explanation[C]:
        return ExplainerProxy(self.context, self.trial, _NOISE_RUN_COUNT, Stage.NOISE)(case)

    def choose(self, name: str, options: Mapping[str, Any] | Sequence[Any]) -> Any:
        if not isinstance(options, Mapping):
            labels, values = [*map(format_option_label, options)], options
        else:
            labels, values = list(options), list(options.values())
        if name not in self.choices:
            generated = labels[self._generate_index(len(labels))]
            self.choices[name] = dict(self.trial.choices).get(name, generated)
        if (label := self.choices[name]) not in labels:
            raise NoOracleError(f"The law has no option {label} for {name!r} under these claims.")
        return values[labels.index(label)]

    def choose_index(self, name: str, count: int) -> int:
        if name not in self.choices:
            generated = self._generate_index(count)
            self.choices[name] = str(int(dict(self.trial.choices).get(name, generated)) % count)
        return int(self.choices[name])

    def _generate_index(self, count: int) -> int:
        """Advance every choice with the trial's index, and shift this one after each common period
        with the earlier ones. Consecutive trials then cover all combinations.
        """
        index, period = self.trial.index, self._choice_period
        self._choice_period *= count
        shift = index // math.lcm(period, count) if math.gcd(period, count) > 1 else 0
        return (index + shift) % count

    def _validate_case(self, case: Case) -> None:
        family, claims = self.context.family, self.claims
        if not (case.is_claimed(claims) and family.is_valid_case(case)) or self.is_excluded(case):
            raise _AbortTrial(Skipped())
        if family.min_magnitude and self.law and not self.law.allows_tiny_values:
            magnitudes = np.abs(family.compute_expected(case))
            is_nonzero = magnitudes > family.tolerance(case, _to_float64_claims(claims))
            if (is_nonzero & (magnitudes < family.min_magnitude)).any():
                raise _AbortTrial(Skipped())

    def _call_client[C: Case](self, case: C, client: ExplainerClient) -> Explanation[C]:
        """An explainer that claims to be deterministic gets other global seeds on each call."""
        stream = self._stream
        if not self.claims.sampled:
            stage = Stage.UNCACHED + len(self.explanations)
            stream = SeedStream(self.context.seed, self.trial.index, stage)
        call = client.submit_uncached(case, stream.generate_seeds(self.run_count))
        return self._receive_explanation(case, client, call)

    def _receive_explanation[C: Case](
        self, case: C, client: ExplainerClient, call: PendingCall
    ) -> Explanation[C]:
        family, claims = self.context.family, self.claims
        # The oracle runs while the explainer does.
        if self.law and (trial := self.next_trial) and trial.case.is_claimed(claims):
            self.next_trial = None
            family.is_valid_case(trial.case)  # fits its model, which the oracle caches
            ExplainerProxy(self.context, trial).apply(self.law.prepare)
        tolerance = family.tolerance(case, claims)
        repeat_tolerance = 2 * (family.rounding(case, claims) if family.rounding else tolerance)
        expected = family.compute_expected(case)

        reply = client.wait_for_result(call)
        if isinstance(reply, CallError):
            raise _AbortTrial(self._convert_error(case, reply))
        values, usage = reply.values[: self.run_count], reply.usage
        if case.IS_SCALE_FREE and expected.any():
            repeat_tolerance *= float(np.abs(values).max() / np.abs(expected).max())
        explanation = Explanation(
            case=case,
            values=values,
            extras=reply.extras[: self.run_count],
            expected=expected,
            rounding=tolerance,
            repeat_tolerance=repeat_tolerance,
            allowed_bias=claims.allowed_bias,
            compute_error=lambda values: family.compute_error(case, values, claims),
            mutated_arguments=reply.mutated_arguments,
            model_changes=reply.model_changes,
            overwrote_previous=reply.overwrote_previous,
            model_call_count=usage.call_count // len(reply.values),
            impossible_row_fraction=usage.impossible_row_count / max(usage.row_count, 1),
        )
        self.explanations.append(explanation)
        return explanation

    def _convert_error(self, case: Case, error: CallError) -> Errored | Skipped:
        if error.kind == "declined":
            return Skipped(declined_case=case, decline_message=error.message)
        return Errored(
            trial=self.trial,
            choices=tuple(self.choices.items()),
            explanations=tuple(self.explanations),
            call_error=error,
            failing_case=case,
        )


def format_option_label(option: object) -> str:
    """Return the text under which a saved case stores a literal `option`."""
    return option if isinstance(option, str) else msgspec.json.encode(option).decode()


def evaluate_trial(
    law: Law, context: CallContext, trial: Trial[Case], **proxy_options: Any
) -> Passed | Violated | Errored | Skipped:
    """Apply `law` to `trial`. `proxy_options` are fields of `ExplainerProxy`."""
    if not trial.case.is_claimed(context.claims):
        return Skipped()
    proxy = ExplainerProxy(context, trial, law=law, **proxy_options)
    result = proxy.apply(law.check)
    if result is None or isinstance(result, Errored | Skipped):
        return result or Skipped()
    comparison = _validate_comparison(result, proxy)
    return (Passed if comparison.holds else Violated)(
        trial=trial,
        choices=tuple(proxy.choices.items()),
        explanations=tuple(proxy.explanations),
        comparison=comparison,
    )


def is_informative(comparison: Comparison, law: Law, claims: Claims) -> bool:
    """Return whether the tolerance is small enough for a pass. A law may add up the claimed
    inexactness of four values.
    """
    limit = law.max_float32_tolerance if claims.precision == "float32" else MAX_RELATIVE_TOLERANCE
    limit += 4 * claims.relative_inexactness
    return comparison.scale > 0 and comparison.tolerance <= limit * comparison.scale


def _validate_comparison(comparison: object, proxy: ExplainerProxy) -> Comparison:
    """Return `comparison` with its default scale. Raise for a fault in the law that made it."""
    if not isinstance(comparison, Comparison):
        raise TypeError(f"the law returned {comparison!r}, and not a Comparison or None")
    if not proxy.explanations:
        raise ValueError("the law returned a Comparison without calling the explainer")
    shape = np.shape(comparison.actual)
    if len(shape) != 2 or not shape[1] or (proxy.run_count > 1 and shape[0] != proxy.run_count):
        raise ValueError(f"`actual` has shape {shape}; it needs one row for each run, as `values`")
    differences = comparison.differences
    if differences.shape != shape or len(comparison.labels) not in (0, shape[1]):
        raise ValueError(f"`expected` and `labels` must fit the shape of `actual`, {shape}")
    if not (np.isfinite(differences).all() and comparison.tolerance >= 0):
        raise ValueError("the law compares NaN or infinity, or has a negative tolerance")
    if not math.isnan(comparison.scale):
        return comparison
    scales = [explanation.scale for explanation in proxy.explanations]
    scale = max(float(np.abs(np.asarray(comparison.expected)).max()), *scales)
    return dataclasses.replace(comparison, actual=np.asarray(comparison.actual), scale=scale)


@functools.cache
def _to_float64_claims(claims: Claims) -> Claims:
    return replace(claims, precision="float64")
