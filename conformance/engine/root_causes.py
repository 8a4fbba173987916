"""Separates the causes of one law's failures, and gives each a stable id.

A cause consists of how the call failed, and either a fault model or the properties of the case
that shrinking could not remove.
"""

import dataclasses
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from conformance.core.case import DTYPE_INPUTS, Case, select_keys
from conformance.core.family import CauseModel
from conformance.core.faults import CasePredicate, FaultModel
from conformance.core.law import Law
from conformance.core.records import Diagnosis
from conformance.core.trial import MAX_NARROW_FEATURES, MAX_NARROW_ROWS
from conformance.engine.comparison import Errored, Failed
from conformance.engine.diagnosis import is_contradicted, is_predicted

_MESSAGE_WORD_COUNT = 3
_EVIDENCE = "Shrinking could take none of these away."
_NO_FACTORS = (
    "It needs none of the options or layers that were tried, but may need a certain input."
)


@dataclass(frozen=True)
class Cause:
    outcome: str  # see `describe_outcome`
    kinds: tuple[str, ...] = ()  # any one of these kinds of model; empty for every model
    factors: tuple[str, ...] = ()  # together with all of these
    fault: FaultModel | None = None
    predicate: CasePredicate | None = field(default=None, compare=False)  # of its failing calls

    def includes_input(self, other: Cause) -> bool:
        has_kind = not self.kinds or {*other.kinds} <= {*self.kinds}
        return has_kind and {*self.factors} <= {*other.factors}

    def includes(self, other: Cause) -> bool:
        return self.outcome == other.outcome and self.includes_input(other)

    def list_ids(self) -> tuple[str, ...]:
        """Return one id for each kind of model, so that an id is independent of the other kinds.

        Users store these ids in their lists of known failures.
        """
        names = [self.fault.cause] if self.fault else sorted(self.factors)
        combinations = [[kind, *names] for kind in sorted(self.kinds)] or [names]
        details = ("+".join(map(_make_identifier, each)) for each in combinations)
        return tuple(f"{self.outcome}:{each}".removesuffix(":") for each in details)

    def create_diagnosis(self, model: CauseModel, law_input: str) -> Diagnosis:
        """`law_input` is what the law adds to every case."""
        implied = {*DTYPE_INPUTS, *(model.implied_factors.get(name) for name in self.factors)}
        needs = [name for name in (*self.factors, law_input) if name and name not in implied]
        models = f"{_join_words(self.kinds)} models"
        summary = f"Seen on {models}, with {_join_words(needs)}." if needs else f"Seen on {models}."
        name = "; ".join([*sorted(self.kinds), *sorted(needs)])
        return Diagnosis(f"only:{name}", summary, _EVIDENCE if needs else _NO_FACTORS)


@dataclass
class CauseIndex:
    """The causes that the search of `law` has found."""

    law: Law
    model: CauseModel | None
    causes: list[Cause] = field(default_factory=list)

    def describe_symptom(self, failed: Failed) -> Cause:
        """Return the cause that needs every property of `failed`."""
        special = [name for case in _list_call_cases(failed) for name in case.list_special_inputs()]
        symptom = self._describe_case(failed.trial.case, [*dict.fromkeys(special)])
        return dataclasses.replace(symptom, outcome=describe_outcome(failed))

    def list_size_factors(self, case: Case) -> list[str]:
        """Return what distinguishes `case` from a narrow one, if the law has both sizes."""
        if self.model or "narrow" not in self.law.sizes or len(self.law.sizes) == 1:
            return []
        is_wide, is_tall = (
            case.feature_count > MAX_NARROW_FEATURES,
            case.row_count > MAX_NARROW_ROWS,
        )
        return select_keys({"many features": is_wide, "many rows": is_tall})

    def list_causes_of_input(self, case: Case) -> list[Cause]:
        """Return the causes whose input `case` has, whatever their outcome."""
        symptom = self._describe_case(case, case.list_special_inputs())
        return [cause for cause in self.causes if cause.includes_input(symptom)]

    def list_candidates(self, failed: Failed) -> list[Cause]:
        """Return the causes that could have produced `failed`, its size aside."""
        symptom = self.describe_symptom(failed)
        return [
            cause
            for cause in self.causes
            if cause.includes(symptom)
            and not (cause.fault and is_contradicted(cause.fault, failed))
        ]

    def has_cause(self, failed: Failed) -> bool:
        return self.find_cause(failed) is not None

    def find_cause(self, failed: Failed) -> Cause | None:
        sizes = {*self.list_size_factors(failed.trial.case)}
        for cause in self.list_candidates(failed):
            if (cause.fault and is_predicted(cause.fault, failed)) or sizes <= {*cause.factors}:
                return cause
        return None

    def find_by_predicate(self, failed: Failed) -> Cause | None:
        """Return a cause on another dtype whose diagnosis also fits `failed`.

        A cast to the background's dtype, for example, fails on both integer and float32 arrays.
        """
        symptom, last_case = self.describe_symptom(failed), _list_call_cases(failed)[-1]
        for cause in self.causes:
            is_dtype = all(c.factors and {*c.factors} <= {*DTYPE_INPUTS} for c in (cause, symptom))
            is_match = cause.predicate is not None and cause.predicate.holds(last_case)
            if is_dtype and is_match and cause.outcome == symptom.outcome:
                return cause
        return None

    def list_extent(self, cause: Cause, cases: Sequence[Case], tried: Sequence[Case]) -> list[str]:
        """Return the sizes to which `cause` is confined: it occurred on `cases`, out of `tried`.

        Only a cause with nothing else to tell it from the next fault gets these in its id. The
        laws about special input fail on too few cases for their sizes to be stable.
        """
        if cause.kinds or cause.factors or cause.fault or not self.law.covers:
            return []
        always = _describe_sizes([*tried, *cases])
        return [name for name in select_keys(_describe_sizes(cases)) if not always[name]]

    def _describe_case(self, case: Case, special_inputs: list[str]) -> Cause:
        if self.model is None:
            return Cause("", (), (*special_inputs, *self.list_size_factors(case)))
        kind, *factors = self.model.list_factors(case)
        factors += [name for name in special_inputs if name in DTYPE_INPUTS]
        return Cause("", (kind,), tuple(dict.fromkeys(factors)))


def describe_outcome(failed: Failed) -> str:
    """Return "wrong", "malformed", "crashed", "hung", or the exception's type and first words."""
    if not isinstance(failed, Errored):
        return "wrong"
    if failed.call_error.kind != "raised":
        return failed.call_error.kind
    qualified_name, _, text = failed.call_error.message.partition("\n")[0].partition(": ")
    name = qualified_name.rpartition(".")[2]
    # What follows a digit or a quotation mark usually depends on the input.
    words = re.split(r"[^A-Za-z_ ]", text, maxsplit=1)[0].lower().split()[:_MESSAGE_WORD_COUNT]
    return f"{name}({'_'.join(words)})" if words else name


def _describe_sizes(cases: Sequence[Case]) -> dict[str, bool]:
    feature_counts, row_counts = [c.feature_count for c in cases], [c.row_count for c in cases]
    return {
        "1 feature": max(feature_counts) == 1,
        "up to 3 features": 1 < max(feature_counts) <= 3,
        "from 2 features": 1 < min(feature_counts) <= 3,
        "from 4 features": min(feature_counts) > 3,
        "1 row": max(row_counts) == 1,
        "from 2 rows": min(row_counts) > 1,
    }


def _list_call_cases(failed: Failed) -> list[Case]:
    if isinstance(failed, Errored):
        return [failed.failing_case]
    return [explanation.case for explanation in failed.explanations]


def _make_identifier(phrase: str) -> str:
    return re.sub(r"\W+", "_", re.sub(r"^(an?|the) ", "", phrase)).strip("_").lower()


def _join_words(words: Sequence[str]) -> str:
    return f"{', '.join(words[:-1])} and {words[-1]}" if len(words) > 1 else words[0]
