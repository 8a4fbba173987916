"""Measures the slopes of a linear model, which give its Shapley values at any feature count."""

import numpy as np

from conformance.auditing.predictor import UserModel
from conformance.core.case import Rows, to_tuples
from conformance.models.formulas import Array
from conformance.models.rounding import Precision

# The difference that the model's own rounding can explain, as a fraction of the largest output.
FLOAT32_TOLERANCE, _FLOAT64_TOLERANCE = 64 * 2.0**-24, 1e-9
_PROBE_BATCH_COLUMNS = 256


def measure_slopes(model: UserModel, rows: Array, precision: Precision, *, is_native: bool) -> Rows:
    """Return the slopes by output and column, or none unless the scores are linear in `rows`.

    The last step must be a linear estimator, and the slopes must give the scores of `rows` and of
    mixes of them. So a pipeline that scales its columns is linear, and one that bins them is not.
    """
    if model.kind != "sklearn_linear" or model.scale != "margin" or np.isnan(rows).any():
        return ()
    try:
        return _fit_slopes(model, rows, precision, is_native)
    except ValueError:  # a pipeline may reject a mix of rows
        return ()


def _fit_slopes(model: UserModel, rows: Array, precision: Precision, is_native: bool) -> Rows:
    origin, low, high = rows[0], rows.min(axis=0), rows.max(axis=0)
    endpoints = np.where(high - origin > origin - low, high, low)
    steps = np.where(np.ptp(rows, axis=0) > 0, endpoints - origin, 1.0)
    origin_scores, changes = model.predict_scores(origin[None], is_native), []
    for start in range(0, len(origin), _PROBE_BATCH_COLUMNS):
        columns = np.arange(start, min(start + _PROBE_BATCH_COLUMNS, len(origin)))
        probes = np.where(np.arange(len(origin)) == columns[:, None], endpoints, origin)
        changes.append(model.predict_scores(probes, is_native) - origin_scores)
    slopes = np.vstack(changes).T / steps
    test_rows = np.vstack([rows, np.random.default_rng(0).permuted(rows, axis=0)])
    scores = model.predict_scores(test_rows, is_native)
    error = np.abs(origin_scores + (test_rows - origin) @ slopes.T - scores).max()
    tolerance = FLOAT32_TOLERANCE if precision == "float32" else _FLOAT64_TOLERANCE
    result: Rows = to_tuples(slopes) if error <= tolerance * np.abs(scores).max() else ()
    return result
