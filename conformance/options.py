"""The options of a run. Front ends import this before anything slow."""

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

from conformance.errors import UsageError


@dataclass(frozen=True, kw_only=True)
class SamplingBudget:
    """The number of runs of a sampled explainer. docs/sampling.md explains the figures."""

    case_stride: int  # one case in this many is used
    margin: float  # a case passes once its bias is shown to be within this of the allowance
    noisy_case_count: int  # the noisy cases of each law that get `runs_per_case` runs
    runs_per_case: int
    max_runs: int  # after which a case stays undecided


@dataclass(frozen=True, kw_only=True)
class Profile:
    narrow_case_count: int
    rounds: int  # passes over the lists of feature counts and background sizes
    shrink_attempts: int
    max_causes: int  # of one law that are analyzed
    sampling: SamplingBudget


PROFILES = {
    "quick": Profile(
        narrow_case_count=32,
        rounds=1,
        shrink_attempts=300,
        max_causes=8,
        sampling=SamplingBudget(
            case_stride=2, margin=0.08, noisy_case_count=2, runs_per_case=32, max_runs=2048
        ),
    ),
    "default": Profile(
        narrow_case_count=80,
        rounds=1,
        shrink_attempts=600,
        max_causes=24,
        sampling=SamplingBudget(
            case_stride=3, margin=0.03, noisy_case_count=3, runs_per_case=128, max_runs=8192
        ),
    ),
    "thorough": Profile(
        narrow_case_count=400,
        rounds=4,
        shrink_attempts=2000,
        max_causes=96,
        sampling=SamplingBudget(
            case_stride=4, margin=0.008, noisy_case_count=4, runs_per_case=512, max_runs=32768
        ),
    ),
}


@dataclass(frozen=True)
class Options:
    seed: int = 0
    profile: str = "default"
    laws: tuple[str, ...] = ()
    timeout: float = 60.0
    isolate: bool = True
    jobs: int = 1

    def __post_init__(self) -> None:
        if not hasattr(self.seed, "__index__") or not 0 <= self.seed < 2**63:
            raise UsageError(f"the seed must be a whole number from 0 to 2**63 - 1: {self.seed!r}")
        object.__setattr__(self, "seed", operator.index(self.seed))
        if self.profile not in PROFILES:
            raise UsageError(f"unknown profile {self.profile!r}; choose from {', '.join(PROFILES)}")
        if not (math.isfinite(self.timeout) and self.timeout > 0):
            raise UsageError(f"the timeout must be a positive number of seconds: {self.timeout!r}")
        if self.jobs < 1:
            raise UsageError(f"jobs must be at least 1: {self.jobs!r}")
        if self.jobs > 1 and not self.isolate:
            raise UsageError("an in-process run cannot use more than one job")

    @classmethod
    def parse_arguments(cls, get: Callable[[str], Any], jobs: int = 1) -> Self:
        """Create the options from `get(name)`, the parsed value of each of `ARGUMENTS`."""
        laws, isolate = tuple(get("law") or ()), not get("in_process")
        return cls(get("seed"), get("profile"), laws, get("timeout"), isolate, jobs)


# The command line takes each as --NAME, and pytest as --conformance-NAME.
ARGUMENTS: dict[str, dict[str, Any]] = {
    "report": {"default": "reports", "metavar": "DIR", "help": "where to write (default: reports)"},
    "seed": {"type": int, "default": Options.seed, "metavar": "N", "help": "selects the cases"},
    "profile": {
        "default": Options.profile,
        "metavar": "NAME",
        "help": f"the number of cases and runs: {', '.join(PROFILES)}",
    },
    "law": {"action": "append", "metavar": "ID", "help": "judge only this law; repeatable"},
    "timeout": {
        "type": float,
        "default": Options.timeout,
        "metavar": "SECONDS",
        "help": f"bounds one explainer call (default: {Options.timeout:g})",
    },
    "in-process": {
        "action": "store_true",
        "help": "call the explainer in this process, for a debugger, with no timeout",
    },
}
