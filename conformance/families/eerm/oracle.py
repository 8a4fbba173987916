"""Explainable empirical risk minimisation over linear models, in closed form."""

import functools
import math

import numpy as np
from numpy.typing import ArrayLike

from conformance.families.eerm.case import EermCase
from conformance.families.eerm.claims import EermClaims
from conformance.models.formulas import Array
from conformance.models.rounding import ROUNDOFF, SQRT_ROUNDOFF_TOLERANCE


def eerm_fit(X: ArrayLike, y: ArrayLike, user: ArrayLike, alpha: float) -> Array:
    """Return the linear predictions p, without intercept, that minimise the EERM objective.

    The objective is mean((p - y)**2) plus `alpha` times the mean square residual of a regression
    of p on a constant and `user`.
    """
    features, targets, signal = (np.asarray(array, dtype=np.float64) for array in (X, y, user))
    if features.ndim != 2 or not targets.shape == signal.shape == features.shape[:1]:
        raise ValueError(
            f"X, y and user have shapes {features.shape}, {targets.shape} and {signal.shape}; "
            "they must have shapes (n, d), (n,) and (n,)"
        )
    if not 0 <= alpha < math.inf:
        raise ValueError(f"alpha={alpha!r} must be finite and not negative")
    for name, array in {"X": features, "y": targets, "user": signal}.items():
        if not np.isfinite(array).all():
            raise ValueError(f"{name} contains {array[~np.isfinite(array)][0]}; it must be finite")
    # A single least-squares problem avoids the squared condition number of the normal equations.
    design = np.vstack([features, math.sqrt(alpha) * compute_residuals(features, signal)])
    fit: Array = features @ np.linalg.lstsq(design, np.r_[targets, np.zeros_like(targets)])[0]
    return fit


def compute_residuals(values: Array, user: Array) -> Array:
    """Regress the vector `values`, or each of its columns, on a constant and `user`."""
    direction = user - user.mean()
    direction /= np.linalg.norm(direction) if np.ptp(user) else np.inf
    centred = values - values.mean(axis=0)
    residuals: Array = centred - np.multiply.outer(direction, direction @ centred)
    return residuals


def compute_penalty(case: EermCase, fit: Array) -> float:
    return float(np.square(compute_residuals(fit, np.array(case.user))).mean())


def compute_loss(case: EermCase, fit: Array) -> float:
    return float(np.square(fit - case.y).mean())


def compute_explained_fraction(case: EermCase, fit: Array) -> float:
    """Return the fraction of the uncentred mean square of `fit` that `case.user` explains."""
    return 1 - compute_penalty(case, fit) / float(np.square(fit).mean())


@functools.lru_cache(maxsize=4096)
def compute_expected_fit(case: EermCase) -> Array:
    return eerm_fit(*case.to_arrays(), case.alpha)


@functools.lru_cache(maxsize=4096)
def compute_fit_tolerance(case: EermCase, claims: EermClaims) -> float:
    """Bound the forward error of the normal equations, the least accurate correct method."""

    def compute_condition(matrix: Array) -> float:
        if not case.allows_deficient_rank:
            return float(np.linalg.cond(matrix))
        # Exclude the directions that the columns do not span.
        singular_values = np.linalg.svdvals(matrix)
        return float(singular_values[0] / singular_values[np.linalg.matrix_rank(matrix) - 1])

    features, y, user = case.to_arrays()
    regressors = np.c_[np.ones(case.row_count), user]
    normalized = regressors / np.linalg.norm(regressors, axis=0).clip(1e-300)
    user_condition = compute_condition(regressors) + compute_condition(normalized) ** 2
    condition = compute_condition(features) ** 2 * (1 + case.alpha) + case.alpha * user_condition
    operation_count = case.row_count + case.feature_count**2
    rounding = operation_count * ROUNDOFF[case.get_precision(claims)] * condition
    return float(np.linalg.norm(y) * (rounding + SQRT_ROUNDOFF_TOLERANCE))
