"""The statistics behind a sampled verdict. docs/sampling.md gives the proof."""

import math
from dataclasses import dataclass

import numpy as np

from conformance.models.formulas import Array

FALSE_ALARM_PER_CASE = 1e-9
MIN_VARIANCE_BOUND = 0.01
_VARIANCE_MARGIN = 2.0
_BET_SIZES = 2.0 ** np.arange(-9, 3)
_LOG_THRESHOLD = math.log(len(_BET_SIZES) / FALSE_ALARM_PER_CASE)
_MIN_JUMP_COUNT = 40
_NEGLIGIBLE_VARIANCE = 1e-4


def bound_variance(variance: float) -> float:
    """Return the bound on the true variance that a failure assumes, given the measured one."""
    return max(MIN_VARIANCE_BOUND, _VARIANCE_MARGIN * variance)


def is_mean_proved_positive(sample: Array, variance: float) -> bool:
    """Return whether independent draws of at most `variance` refute a mean of zero or less.

    Under that hypothesis max(1 + a*y, 0)**2 / (1 + a*a*variance) has expectation at most 1 for
    any bet size a. The mean over bet sizes of its running product is then a supermartingale, and
    by Ville's inequality it ever reaches 1/p with probability at most p.
    """
    with np.errstate(divide="ignore"):
        log_gains = 2 * np.log(np.maximum(1 + _BET_SIZES[:, None] * sample, 0.0)).sum(axis=1)
    log_e_values = log_gains - len(sample) * np.log1p(_BET_SIZES**2 * variance)
    return bool(np.logaddexp.reduce(log_e_values) >= _LOG_THRESHOLD)


def compute_provable_excess(variance: float, run_count: int) -> float:
    """Approximate the smallest positive mean that `run_count` runs can prove."""
    return math.sqrt(_LOG_THRESHOLD * (variance + bound_variance(variance)) / run_count)


def count_runs_for_variance(sample: Array) -> int:
    """Return the runs after which the variance of `sample` is a reliable estimate.

    Noise made of jumps that occur once in k runs has a kurtosis near k.
    """
    squares = np.square(sample - sample.mean(axis=0))
    kurtosis = np.square(squares).mean(axis=0) / (squares.mean(axis=0) + _NEGLIGIBLE_VARIANCE) ** 2
    return math.ceil(_MIN_JUMP_COUNT * float(np.max(kurtosis)))


@dataclass(frozen=True, kw_only=True)
class Estimate:
    """The runs of one case, as fractions of its scale."""

    differences: Array  # (runs, columns)
    allowance: float
    is_one_sided: bool

    @property
    def run_count(self) -> int:
        return len(self.differences)

    @property
    def signs(self) -> Array:
        """The direction in which each column would violate the law."""
        return np.where(self.is_one_sided | (self.differences.mean(axis=0) < 0), -1.0, 1.0)

    @property
    def excess(self) -> Array:
        """The amount by which each column's mean is past the allowance."""
        excess: Array = self.signs * self.differences.mean(axis=0) - self.allowance
        return excess

    @property
    def standard_deviations(self) -> Array:
        deviations: Array = self.differences.std(axis=0, ddof=1)
        return deviations

    @property
    def noise(self) -> float:
        return float(self.standard_deviations.max())

    @property
    def standard_errors(self) -> Array:
        return np.maximum(self.standard_deviations / math.sqrt(self.run_count), 1e-15)

    @property
    def z_scores(self) -> Array:
        return self.excess / self.standard_errors

    @property
    def upper_limit(self) -> float:
        """An upper confidence limit on the excess of the worst column."""
        return float((self.excess + 2 * self.standard_errors).max())
