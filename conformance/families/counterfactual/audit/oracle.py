"""The rows of the user's table that are valid counterfactuals."""

import functools

import numpy as np

from conformance.auditing.case import compute_output_tolerance, predict_case_outputs
from conformance.core.claims import Claims
from conformance.families.counterfactual.audit_case import CounterfactualAuditCase
from conformance.models.formulas import Array
from conformance.models.rounding import ROUNDOFF


@functools.lru_cache(maxsize=1024)
def find_valid_rows(case: CounterfactualAuditCase) -> Array:
    """Return the reference rows that reach the threshold with the frozen features of `x`."""
    rows = np.clip(case.to_arrays()[1], *case.compute_bounds())
    valid_rows: Array = rows[case.score(rows) >= case.threshold + compute_output_tolerance(case)]
    return valid_rows


def find_nearest_valid_row(case: CounterfactualAuditCase) -> Array:
    """Minimize the L1 distance from `x`, with each feature divided by its range."""
    (x, data), rows = case.to_arrays(), find_valid_rows(case)
    ranges = np.ptp(data, axis=0)
    distances = (np.abs(rows - x) / np.where(ranges == 0, 1.0, ranges)).sum(axis=1)
    nearest: Array = rows[distances.argmin()]
    return nearest


def is_solvable(case: CounterfactualAuditCase) -> bool:
    """Return whether a counterfactual is known to exist. Otherwise a search may not terminate."""
    return bool(predict_case_outputs(case)[0] < case.threshold) and len(find_valid_rows(case)) > 0


def compute_point_tolerance(case: CounterfactualAuditCase, claims: Claims) -> float:
    return 8 * ROUNDOFF[claims.precision] * float(np.abs(case.compute_bounds()).max())
