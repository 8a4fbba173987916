"""The numbers that models and cases are made of, simplest first.

Every draw has at most 100 possible values. Hypothesis mixes larger integers with constants that it
finds in imported modules, so one seed would generate different cases under pytest and in a script.
"""

import functools

import numpy as np
from hypothesis import strategies as st

from conformance.models.formulas import Array


def _list_signed(*magnitudes: float) -> list[float]:
    return [sign * float(magnitude) for magnitude in magnitudes for sign in (1, -1)]


# Dyadic numbers keep a case easy to check by hand. They also hide rounding, which decimals expose.
_DYADIC = _list_signed(1, 2, 3, 4, 0.5, 1.5, 2.5, 0.25, 0.75)
_DECIMAL = _list_signed(0.1, 0.3, 0.7, 1.1, 1.3, 1.9, 2.3, 2.9, 0.47, 1.23, 1.61803399)

# The key is the `decimal` argument of the model strategies.
WEIGHTS = {False: st.sampled_from(_DYADIC), True: st.sampled_from(_DECIMAL)}
VALUES = {False: st.sampled_from([0.0, *_DYADIC]), True: st.sampled_from([0.0, *_DECIMAL])}
# These are in neither list, so no input lies on a discontinuity of the model.
THRESHOLDS = st.sampled_from(_list_signed(0.125, 0.625, 1.125, 1.625))


@functools.cache  # Hypothesis validates each new strategy
def index_permutations(count: int) -> st.SearchStrategy[list[int]]:
    keys = st.lists(st.integers(0, 99), min_size=count, max_size=count)
    return keys.map(lambda sort_keys: sorted(range(count), key=sort_keys.__getitem__))


def tables(row_count: int, column_count: int) -> st.SearchStrategy[Array]:
    """Generate matrices from a seed, as they are too large to draw element by element.

    The elements are multiples of 1/32 in [-2, 2). They are distinct within a column if `row_count`
    is under 128.
    """

    def build_table(seed: int) -> Array:
        grid = np.resize(np.arange(-64, 64) / 32, (column_count, 128 * (row_count // 128 + 1)))
        return np.random.default_rng([seed, row_count]).permuted(grid, axis=1)[:, :row_count].T

    return st.integers(0, 99).map(build_table)
