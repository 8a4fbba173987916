"""The explainer that the entry point names `break_down.sequential`."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from break_down import break_down

type Array = NDArray[np.float64]


@break_down
def sequential(
    model: Callable[[Array], Array], x: Array, background: Array, order: list[int]
) -> Array:
    """Fix one column of the background after the other."""
    rows, values = background.copy(), np.zeros(len(x))
    before = model(rows).mean()
    for feature in order:
        rows[:, feature] = x[feature]
        after = model(rows).mean()
        values[feature], before = after - before, after
    return values
