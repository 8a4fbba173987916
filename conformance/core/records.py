"""The records that a run produces. results.json holds exactly these.

The `name` of a field is its key in format 1.
"""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Literal, Protocol, get_args, runtime_checkable

import msgspec
from msgspec import field
from msgspec.structs import replace

from conformance.core.case import Case, Line, Numbers
from conformance.core.law import Bound
from conformance.core.trial import Trial
from conformance.models.libraries import Scale

FORMAT = 1

Status = Literal["pass", "fail", "error", "inconclusive", "not_applicable", "known"]
# From the most to the least serious.
SEVERITY: tuple[Status, ...] = ("error", "fail", "inconclusive", "known", "pass", "not_applicable")
# From the most to the least serious.
Outcome = Literal["harness_error", "broken", "undecided", "conforms"]
_OUTCOMES: tuple[Outcome, ...] = get_args(Outcome)

if TYPE_CHECKING:
    StoredCase = Case
else:

    @runtime_checkable
    class StoredCase(Protocol):
        """Makes msgspec pass a case to `conformance.serialization`, which knows the families."""


class _Record(msgspec.Struct, frozen=True):
    pass


class CallText(_Record, frozen=True):
    """One explainer call as the report shows it."""

    inputs: tuple[Line, ...]
    actual: str | None
    expected: str
    expected_label: str


class Call(_Record, frozen=True, kw_only=True):
    """One explainer call. For a sampled explainer, `actual` is the mean over its runs."""

    case: StoredCase
    expected: Numbers = field(name="right")
    tolerance: float
    actual: Numbers | None = field(default=None, name="got")
    standard_deviation: Numbers | None = field(default=None, name="spread")  # of one run
    extras: Numbers = ()  # what its family returns beside the values
    is_wrong: bool = False  # compared with the oracle, whatever other calls returned
    text: CallText | None = None  # stored for a plug-in's family, which a reader may not have

    def format_text(self) -> CallText:
        if self.text:
            return self.text
        actual, expected = self.case.format_results(self.actual, self.expected, self.extras)
        inputs = tuple(self.case.format_inputs())
        return CallText(inputs, actual, expected, self.case.expected_label)


class ComparisonRecord(_Record, frozen=True, kw_only=True):
    """A `Comparison`, averaged over its runs."""

    labels: tuple[str, ...]
    actual_label: str = field(name="got_is")
    actual: Numbers = field(name="got")
    expected_label: str = field(name="right_is")
    expected: Numbers = field(name="right")
    tolerance: float
    bound: Bound = "equal"
    is_curve: bool = False

    @property
    def max_difference(self) -> float:
        return max(abs(a - b) for a, b in zip(self.actual, self.expected, strict=True))

    @property
    def error_ratio(self) -> float:
        """The largest error in units of the tolerance. It is negative where a bound has room."""
        return max(map(self._compute_error, range(len(self.actual)))) / (self.tolerance or 1.0)

    def is_violated(self, column: int) -> bool:
        return self._compute_error(column) > self.tolerance

    def _compute_error(self, column: int) -> float:
        excess = self.actual[column] - self.expected[column]
        return {"equal": abs(excess), "at least": -excess, "at most": excess}[self.bound]


class CallError(_Record, frozen=True):
    """Why an explainer call returned no usable result. The kind "hung" is a timeout."""

    kind: Literal["raised", "malformed", "hung", "crashed", "declined"]
    message: str
    output: str = ""  # the traceback, and the tail of what the explainer printed


class AuditSettings(_Record, frozen=True, omit_defaults=True):
    """The options of an audit that decide how its files are read, and which output is explained."""

    scale: Scale = "margin"
    label: str | None = None
    target: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    decimal: str | None = None
    encoding: str | None = None


class AuditSource(_Record, frozen=True):
    """Identifies the files that an audit's saved case refers to."""

    settings: AuditSettings
    model_hash: str
    data_hash: str
    background_hash: str
    probe_outputs: Numbers  # the model's outputs on the table's first rows


class SavedCase(_Record, frozen=True, kw_only=True):
    """All that a replay needs."""

    law: str
    trial: Trial[StoredCase]
    seed: int = 0
    profile: str = "default"
    timeout: float = 60.0
    # The calls that must come first for the fault to occur.
    preceding_cases: tuple[StoredCase, ...] = field(default=(), name="earlier")
    min_runs: int = field(default=0, name="runs")  # on which a sampled explainer may be failed
    source: AuditSource | None = None
    # The file of a law that no installed package defines, from the run's working directory.
    law_file: str | None = None


class Diagnosis(_Record, frozen=True):
    cause: str  # a stable id; failures of one explainer with the same cause are one finding
    summary: str
    evidence: str


class Failure(_Record, frozen=True, kw_only=True):
    saved: SavedCase
    calls: tuple[Call, ...]
    comparison: ComparisonRecord | None = field(default=None, name="sides")
    call_error: CallError | None = field(default=None, name="misbehaviour")
    runs: int = 1
    variance_bound: float | None = None  # what a sampled failure assumes of one run's variance
    call_seed: int = 0  # of the first run
    reproduced: bool = True
    diagnosis: Diagnosis | None = None
    # The result is already wrong on the trial's case, before the law varies it.
    fails_on_base_case: bool = field(default=False, name="needs_no_variation")
    causes: tuple[str, ...] = ()  # the ids by which a known-failure entry names it
    is_known: bool = False  # an entry covers it

    @property
    def status(self) -> Status:
        return "error" if self.call_error else "fail"


class Sampling(_Record, frozen=True):
    """The sensitivity of a sampled verdict, as fractions of a case's largest expected value."""

    runs: int
    undecided: int
    noise: float  # standard deviation of one run, on the median noisy case
    detectable_bias: float  # on the case with the least noise
    detectable_bias_in_noise: float | None  # on the median noisy case that got `runs_per_case` runs
    false_alarm_bound: float


class Convergence(_Record, frozen=True):
    budgets: tuple[int, ...]
    model_rows: Numbers  # rows sent to the model in one call, on average
    errors: Numbers  # root mean square, as a fraction of the largest expected value
    budget_for_5_percent: int | None
    budget_for_1_percent: int | None


class Measurement(_Record, frozen=True):
    """A figure over several cases. No verdict depends on it."""

    name: str
    median: float
    mean: float
    cases: int


class Verdict(_Record, frozen=True):
    explainer: str
    law: str
    status: Status
    statement: str = ""
    seed: int = 0
    profile: str = "default"
    cases: int = 0
    worst_error: float | None = None
    worst_tolerance: float | None = None
    note: str = ""
    failure: Failure | None = None
    sampling: Sampling | None = None
    convergence: Convergence | None = None
    measurements: tuple[Measurement, ...] = ()
    declined: int = 0  # cases
    further: tuple[Failure, ...] = ()  # with other causes than `failure`
    declined_inputs: tuple[str, ...] = ()  # the special inputs and model options among those cases
    undecided: str = ""  # what could not be decided, whether or not something else failed
    harness_error: str = ""  # the traceback of a fault in this package, a law or an oracle
    versions: dict[str, str] = {}  # by distribution

    @property
    def family(self) -> str:
        return self.law.partition(".")[0]

    @property
    def law_name(self) -> str:
        return self.law.partition(".")[2]

    @property
    def failures(self) -> tuple[Failure, ...]:
        return (self.failure, *self.further) if self.failure else ()

    def split(self) -> list[Verdict]:
        """Return one verdict for each cause."""
        parts: list[Verdict] = []
        for failure in self.failures:
            is_known = failure.is_known or self.status == "known"
            status = "known" if is_known else failure.status
            note = self.note if self.status == "known" or not parts else ""
            parts.append(replace(self, status=status, note=note, failure=failure, further=()))
        return parts or [self]


def split_by_cause(verdicts: Iterable[Verdict]) -> list[Verdict]:
    return [part for whole in verdicts for part in whole.split()]


class ExplainerRecord(_Record, frozen=True, kw_only=True):
    """An explainer under test."""

    name: str
    family: str
    claims: dict[str, Any]  # those that differ from the family's defaults
    laws: tuple[str, ...]  # every law of its family, run or not
    versions: dict[str, str]
    coverage_gaps: tuple[str, ...] = field(default=(), name="untested")
    # A target that finds it again, from the run's working directory.
    import_path: str | None = field(default=None, name="address")
    directory: str | None = None  # where release 0.3.0 resolved that target; never used
    # For a library adapter, its source as the function `explain`.
    standalone_source: str | None = field(default=None, name="standalone")
    takes_seed: bool = False


class EnumerationTiming(_Record, frozen=True):
    """Seconds that `exact_shapley` took on the machine of the run, and the model's share."""

    features: tuple[int, ...]
    seconds: Numbers
    model_seconds: Numbers


class AuditMetrics(_Record, frozen=True):
    """What an audit measured of one explainer."""

    explainer: str
    rows: int
    figures: dict[str, float]
    features: tuple[tuple[str, float], ...]
    most_first: Numbers  # the change of output as the most relevant features are removed
    least_first: Numbers


class Disagreement(_Record, frozen=True):
    features: tuple[str, ...]
    row: tuple[str, ...]  # its values, which only release 0.3.0 stored
    exact: Numbers
    answers: dict[str, Numbers]
    wrong: tuple[str, ...]
    row_index: int | None = None


class Audit(_Record, frozen=True):
    model: str
    model_hash: str
    data_hash: str
    rows: int
    columns: int
    explained: str
    notes: tuple[str, ...] = ()
    evidence: tuple[AuditMetrics, ...] = ()
    disagreement: Disagreement | None = None
    is_confidential: bool = False


class Change(_Record, frozen=True):
    explainer: str
    law: str
    before: Status | None
    after: Status | None


class Results(_Record, frozen=True):
    format: int
    results: tuple[Verdict, ...]
    explainers: tuple[ExplainerRecord, ...] = ()
    growth: EnumerationTiming | None = None
    changes: tuple[Change, ...] | None = None
    interrupted: bool = False
    audit: Audit | None = None
    is_merged: bool = False  # from shards, so that a law which none of them judged is undecided

    def group_verdicts(self) -> dict[str, list[Verdict]]:
        """Return the verdicts by explainer, including explainers that have none."""
        grouped: dict[str, list[Verdict]] = {record.name: [] for record in self.explainers}
        for verdict in self.results:
            grouped.setdefault(verdict.explainer, []).append(verdict)
        return grouped

    def list_unjudged_laws(self, explainer: str | None = None) -> list[str]:
        """Return the laws of `explainer`, or of all explainers, that have no verdict."""
        judged = {(verdict.explainer, verdict.law) for verdict in self.results}
        records = [record for record in self.explainers if explainer in (None, record.name)]
        return [law for r in records for law in r.laws if (r.name, law) not in judged]

    def compute_outcome(self, explainer: str | None = None) -> Outcome:
        """Return the outcome of `explainer`, or else the most serious one of any explainer."""
        grouped = self.group_verdicts()
        if explainer is None:
            return min(map(self.compute_outcome, grouped), key=_OUTCOMES.index, default="undecided")
        statuses = {verdict.status for verdict in grouped[explainer]}
        if any(verdict.harness_error for verdict in grouped[explainer]):
            return "harness_error"
        if statuses & {"fail", "error"}:
            return "broken"
        is_listed = any(record.name == explainer for record in self.explainers)
        lacks_laws = self.is_merged and (not is_listed or bool(self.list_unjudged_laws(explainer)))
        is_incomplete = self.interrupted or lacks_laws or "inconclusive" in statuses
        return "undecided" if is_incomplete or not statuses & {"pass", "known"} else "conforms"
