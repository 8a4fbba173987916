"""Times exact enumeration for the report. No verdict depends on it."""

import functools
import timeit

import numpy as np

from conformance.core.records import EnumerationTiming
from conformance.games.enumeration import exact_shapley
from conformance.models.formulas import Array


def measure_enumeration_timing() -> EnumerationTiming:
    """Time `exact_shapley` on a cheap model, and that model alone on the same number of rows."""

    def predict(rows: Array) -> Array:
        outputs: Array = np.tanh(rows @ np.ones(rows.shape[1]))
        return outputs

    feature_counts = tuple(range(2, 19, 2))
    seconds, model_seconds = [], []
    for feature_count in feature_counts:
        x, background = np.ones(feature_count), np.zeros((1, feature_count))
        explain = functools.partial(exact_shapley, predict, x, background)
        seconds.append(min(timeit.repeat(explain, number=1, repeat=3)))
        batch = np.ones((min(2**feature_count, 4096), feature_count), order="F")
        batch_seconds = min(timeit.repeat(functools.partial(predict, batch), number=1, repeat=3))
        model_seconds.append(batch_seconds * 2**feature_count / len(batch))
    return EnumerationTiming(
        features=feature_counts, seconds=tuple(seconds), model_seconds=tuple(model_seconds)
    )
