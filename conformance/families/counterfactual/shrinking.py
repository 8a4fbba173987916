"""The shrink passes of a counterfactual trial."""

from collections.abc import Iterator

import numpy as np
from msgspec.structs import replace

from conformance.core.family import ShrinkPass
from conformance.core.trial import Trial
from conformance.families.counterfactual.case import CounterfactualCase
from conformance.families.counterfactual.oracle import set_threshold_fraction
from conformance.generation import shrinking

type _Trial = Trial[CounterfactualCase]


def _shrink_bounds(trial: _Trial) -> Iterator[_Trial]:
    """Move `x` to the origin, and give all features the same small integer bounds."""
    ones = np.ones(trial.case.feature_count)
    for lower, upper in ((0, 1), (-2, 2), (-4, 4)):
        case = trial.case.replace_arrays(x=0 * ones, lower=lower * ones, upper=upper * ones)
        yield replace(trial, case=case)


def _add_threshold_reset(shrink_pass: ShrinkPass) -> ShrinkPass:
    """Also try each candidate with a new threshold, which a new model or point usually needs."""

    def generate_candidates(trial: _Trial) -> Iterator[_Trial]:
        for candidate in shrink_pass(trial):
            yield candidate
            case = candidate.case
            if case.model.body.terms and np.less_equal(case.lower, case.upper).all():
                yield replace(candidate, case=set_threshold_fraction(case, 0.5))

    return generate_candidates


SHRINK_PASSES = (
    shrinking.shrink_index,
    _add_threshold_reset(shrinking.shrink_to_linear),
    _add_threshold_reset(shrinking.shrink_features),
    _add_threshold_reset(_shrink_bounds),
    shrinking.shrink_models,
    shrinking.shrink_numbers,
)
