"""The trials of a run, and the groups of input that they must cover before a law can pass."""

import bisect
import dataclasses
import functools
import itertools
import random
import threading
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from hypothesis import HealthCheck, Phase, Verbosity, find, given, seed, settings
from hypothesis import strategies as st
from hypothesis.errors import NoSuchExample, Unsatisfiable
from msgspec.structs import replace

from conformance import registry
from conformance.core.case import Case, select_keys
from conformance.core.claims import Claims
from conformance.core.decorator import Declaration
from conformance.core.family import Family
from conformance.core.law import Law
from conformance.core.records import Status, Verdict
from conformance.core.trial import MAX_NARROW_FEATURES, MAX_NARROW_ROWS, Dimension, Size, Trial
from conformance.errors import UsageError
from conformance.options import PROFILES, Options, Profile

# Every setting is explicit, so that a profile which the user's tests have loaded changes nothing.
_SETTINGS = settings(
    settings.get_profile("default"),
    max_examples=2,
    phases=[Phase.generate],
    database=None,
    deadline=None,
    derandomize=False,
    verbosity=Verbosity.quiet,
    suppress_health_check=list(HealthCheck),
    backend="hypothesis",
)
_LOCK = threading.Lock()
_DIAGNOSIS_CASE_COUNT = 28
_OVERSAMPLING = 3  # examples of a family's `strategy` for each trial that is kept
# The upper limit of each group but the last.
_FEATURE_LIMITS = (1, 3, MAX_NARROW_FEATURES, 12, 64)
_ROW_LIMITS = (1, MAX_NARROW_ROWS, 100)
_WIDE_AND_TALL = "many features with many rows"


class ExplainerInfo(NamedTuple):
    name: str
    family: Family
    claims: Claims


class TrialSource:
    """Generates trials. An audit's subclass takes them from the user's table."""

    def __init__(self, options: Options) -> None:
        self._profile, self._seed = PROFILES[options.profile], options.seed

    def select_family(self, name: str, declaration: Declaration) -> Family:
        """Return the family whose laws the explainer `name` must meet."""
        return registry.get_family(declaration.family)

    def get_trials(
        self, explainer: ExplainerInfo, size: Size, round_number: int = 0
    ) -> Sequence[Trial[Case]]:
        """Return the trials of `size`. Each `round_number` gives other ones."""
        stride = self._get_stride(explainer)
        count = self._profile.narrow_case_count // stride
        profile = dataclasses.replace(self._profile, narrow_case_count=count)
        round_seed = self._seed + (round_number << 63)  # past the seeds that a user can choose
        trials = draw_trials(explainer.family, explainer.claims, profile, round_seed, size)
        return trials if size == "narrow" or round_number else subsample_trials(trials, stride)

    def get_diagnosis_trials(self, explainer: ExplainerInfo, size: Size) -> Sequence[Trial[Case]]:
        """Return trials that no law has been evaluated on."""
        profile = dataclasses.replace(
            self._profile, narrow_case_count=_DIAGNOSIS_CASE_COUNT, rounds=1
        )
        trials = draw_trials(explainer.family, explainer.claims, profile, -1 - self._seed, size)
        return trials if size == "narrow" else subsample_trials(trials, self._get_stride(explainer))

    def screen_law(self, explainer: ExplainerInfo, law: Law) -> tuple[Status, str] | None:
        """Return a status and a note if `law` cannot be evaluated on these trials."""
        return None

    def review_verdict(self, explainer: ExplainerInfo, law: Law, verdict: Verdict) -> Verdict:
        return verdict

    def list_model_modules(self) -> Sequence[str]:
        """Return the modules of the trials' models, whose versions the report records."""
        return ()

    def _get_stride(self, explainer: ExplainerInfo) -> int:
        return self._profile.sampling.case_stride if explainer.claims.sampled else 1


@functools.lru_cache(maxsize=32)
def draw_trials(
    family: Family, claims: Claims, profile: Profile, run_seed: int, size: Size
) -> tuple[Trial[Case], ...]:
    if size not in family.sizes or not (family.plan or family.strategy):
        return ()
    if family.plan is None:
        return _draw_stratified(family, claims, profile.narrow_case_count, run_seed)
    strategies = family.plan(claims, profile, random.Random(f"{run_seed} {size}"), size)
    with _LOCK:
        return tuple(
            _draw_trial(strategy, f"{run_seed} {size} {index}")
            for index, strategy in enumerate(strategies)
        )


def create_trial_strategy(family: Family, claims: Claims) -> st.SearchStrategy[Trial[Case]]:
    """Return trials of the claimed cases of `family.strategy`."""
    assert family.strategy is not None

    def add_feature_order(case: Case) -> st.SearchStrategy[Trial[Case]]:
        orders = st.permutations(range(case.feature_count))
        return orders.map(lambda order: Trial(case, feature_order=tuple(order)))

    cases = family.strategy(claims).filter(lambda case: case.is_claimed(claims))
    return cases.flatmap(add_feature_order)


def search_strategy(
    family: Family, claims: Claims, count: int, run_seed: int, accept: Callable[[Trial[Case]], bool]
) -> None:
    """Pass `accept` the examples from which `count` trials are drawn, and shrink the first that
    it accepts. The sequence of examples depends only on the other arguments.
    """
    phases = [Phase.generate, Phase.shrink]
    search_settings = settings(_SETTINGS, max_examples=_OVERSAMPLING * count, phases=phases)
    strategy = create_trial_strategy(family, claims)
    try:
        find(strategy, accept, settings=search_settings, random=random.Random(str(run_seed)))
    except NoSuchExample:
        pass
    except Unsatisfiable:
        raise UsageError(f"no case of the {family.name} strategy is within {claims}") from None


def _draw_stratified(
    family: Family, claims: Claims, count: int, run_seed: int
) -> tuple[Trial[Case], ...]:
    """Take examples from each size in turn, as Hypothesis draws far more small than large ones."""
    by_size: dict[tuple[int, int], dict[Case, Trial[Case]]] = {}

    def collect_trial(trial: Trial[Case]) -> bool:
        size = trial.case.feature_count, trial.case.row_count
        by_size.setdefault(size, {}).setdefault(trial.case, trial)
        return False

    search_strategy(family, claims, count, run_seed, collect_trial)
    layers = itertools.zip_longest(*(reversed(by_size[size].values()) for size in sorted(by_size)))
    trials = [trial for layer in layers for trial in layer if trial][: max(count, len(by_size))]
    return tuple(replace(trial, index=index) for index, trial in enumerate(trials))


def _draw_trial(strategy: st.SearchStrategy[Trial[Case]], label: str) -> Trial[Case]:
    """Return the second example. The first is always the simplest, and later ones are mutations."""
    trials: list[Trial[Case]] = []

    @seed(label)
    @_SETTINGS
    @given(st.none() | strategy)  # so that the first costs nothing
    def collect_trial(trial: Trial[Case] | None) -> None:
        trials.extend([trial] if trial else [])

    collect_trial()
    return trials[-1]


class Coverage:
    """Partitions `cases` along each of `dimensions`.

    The largest size is a group of its own, so that no threshold lies above every decided case.
    So is the smallest feature count, where every case has more than three features.
    """

    def __init__(self, dimensions: Sequence[Dimension], cases: Sequence[Case]) -> None:
        self._dimensions = dimensions
        self._max_features = max((case.feature_count for case in cases), default=0)
        min_features = min((case.feature_count for case in cases), default=0)
        self._feature_limits = sorted({*_FEATURE_LIMITS, max(min_features, 3)})
        self._max_rows = max((case.row_count for case in cases), default=0)
        self._required: dict[str, None] = {}
        for case in cases:
            self.require_groups(case)
        # A law may leave out such a case for its cost or its rounding, but not for its noise.
        self._required.pop(_WIDE_AND_TALL, None)

    def require_groups(self, case: Case) -> None:
        self._required |= dict.fromkeys(self.list_groups(case))

    def list_groups(self, case: Case) -> list[str]:
        groups = case.list_input_groups() if self._dimensions else []
        if "features" in self._dimensions:
            limits = self._feature_limits
            groups.append(_format_range(case.feature_count, self._max_features, limits, "feature"))
        if "rows" in self._dimensions and self._max_rows > 1:
            groups.append(_format_range(case.row_count, self._max_rows, _ROW_LIMITS, "row"))
            groups += select_keys(
                {_WIDE_AND_TALL: case.feature_count > MAX_NARROW_FEATURES and case.row_count > 100}
            )
        if "models" in self._dimensions and case.model_kind:
            groups.append(f"{case.model_kind} models")
        return groups

    def find_missing_groups(self, decided_cases: Iterable[Case]) -> list[str]:
        decided = {group for case in decided_cases for group in self.list_groups(case)}
        return [group for group in self._required if group not in decided]


def classify_input(case: Case) -> tuple[object, ...]:
    """Return a key that is equal for cases of the same groups by size and special inputs."""
    sizes = (
        bisect.bisect_left(_FEATURE_LIMITS, case.feature_count),
        bisect.bisect_left(_ROW_LIMITS, case.row_count),
    )
    return *sizes, *case.list_special_inputs()


def subsample_trials(trials: tuple[Trial[Case], ...], stride: int) -> tuple[Trial[Case], ...]:
    """Return every `stride`-th trial from the last, and one of each class that this leaves out."""
    kept = trials[::-stride][::-1]
    kept_classes = {classify_input(trial.case) for trial in kept}
    by_class = {classify_input(trial.case): trial for trial in trials}
    return *kept, *(trial for key, trial in by_class.items() if key not in kept_classes)


def _format_range(size: int, max_size: int, limits: Sequence[int], noun: str) -> str:
    bounds = [0, *(limit for limit in limits if limit < max_size - 1), max_size - 1, max_size]
    index = bisect.bisect_left(bounds, min(size, max_size), lo=1)
    low, high = bounds[index - 1] + 1, bounds[index]
    count = str(high) if low >= high else f"{low} to {high}"
    return f"{count} {noun}" if high == 1 else f"{count} {noun}s"
