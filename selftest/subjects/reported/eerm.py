"""EERM solvers with faults of the kinds found in public bug reports."""

import numpy as np

import conformance
from conformance import eerm_fit


def to_matrix(array):
    return np.asarray(array, float).reshape(len(array), -1)


def compute_orthonormal_basis(array):
    """Return an orthonormal basis of the columns of `array`, independent of their scales."""
    norms = np.linalg.norm(array, axis=0)
    left_vectors, singular_values, _ = np.linalg.svd(
        array / np.where(norms > 0, norms, 1), full_matrices=False
    )
    cutoff = singular_values.max(initial=0) * max(array.shape) * np.finfo(float).eps
    return left_vectors[:, singular_values > cutoff]


def add_constant_column(user):
    user = to_matrix(user)
    return np.column_stack([np.ones(len(user)), user - user[0]])


def fit_with_shrinkage(feature_basis, y, user_basis, alpha):
    """Shrink the fit in `feature_basis` along each of its principal angles with `user_basis`."""
    _, sines, right_vectors = np.linalg.svd(
        feature_basis - user_basis @ (user_basis.T @ feature_basis), full_matrices=False
    )
    directions = feature_basis @ right_vectors.T
    return directions @ (directions.T @ np.asarray(y, float) / (1 + alpha * sines**2))


@conformance.eerm
def principal_angles(X, y, user, alpha):
    """Solves in the basis in which the penalty is diagonal, with no weights at all."""
    return fit_with_shrinkage(
        compute_orthonormal_basis(to_matrix(X)),
        y,
        compute_orthonormal_basis(add_constant_column(user)),
        alpha,
    )


@conformance.eerm
def penalty_rows_not_rooted(X, y, user, alpha):
    """Stacks the penalty's rows times alpha and not times its root.

    After statsmodels/statsmodels#263.
    """
    feature_basis, user_basis = (
        compute_orthonormal_basis(to_matrix(X)),
        compute_orthonormal_basis(add_constant_column(user)),
    )
    design = np.vstack(
        [feature_basis, alpha * (feature_basis - user_basis @ (user_basis.T @ feature_basis))]
    )
    return (
        feature_basis @ np.linalg.lstsq(design, np.pad(y.astype(float), (0, len(y))), rcond=None)[0]
    )


@conformance.eerm(rank_deficient=True)
def user_assumed_full_rank(X, y, user, alpha):
    """Keeps a spurious direction when the user signal is constant.

    After scikit-learn/scikit-learn#30040.
    """
    return fit_with_shrinkage(
        compute_orthonormal_basis(to_matrix(X)),
        y,
        np.linalg.qr(add_constant_column(user))[0],
        alpha,
    )


@conformance.eerm
def cutoff_follows_input_dtype(X, y, user, alpha):
    """Cuts off singular values at n times the input's epsilon.

    After scikit-learn/scikit-learn#33032.
    """
    feature_basis = compute_orthonormal_basis(to_matrix(X))
    if X.dtype == np.float32:
        left_vectors, singular_values, _ = np.linalg.svd(to_matrix(X), full_matrices=False)
        cutoff = singular_values[0] * max(X.shape) * np.finfo(X.dtype).eps
        feature_basis = left_vectors[:, singular_values > cutoff]
    return fit_with_shrinkage(
        feature_basis, y, compute_orthonormal_basis(add_constant_column(user)), alpha
    )


@conformance.eerm
def small_user_counts_as_constant(X, y, user, alpha):
    """Drops a user signal whose variance is below machine epsilon.

    After scikit-learn/scikit-learn#19726.
    """
    signal = to_matrix(user)
    varying_signal = signal[:, signal.var(axis=0) > np.finfo(float).eps]
    user_basis = compute_orthonormal_basis(
        np.column_stack([np.ones(len(y)), varying_signal - varying_signal[0]])
    )
    return fit_with_shrinkage(compute_orthonormal_basis(to_matrix(X)), y, user_basis, alpha)


@conformance.eerm
def constant_columns_dropped(X, y, user, alpha):
    """Drops constant columns, which the model needs as its intercept.

    After bashtage/linearmodels#345.
    """
    return fit_with_shrinkage(
        compute_orthonormal_basis(to_matrix(X) * (X[0] != X).any(axis=0)),
        y,
        compute_orthonormal_basis(add_constant_column(user)),
        alpha,
    )


@conformance.eerm
def predictions_take_dtype_of_labels(X, y, user, alpha):
    """Allocates the predictions with the dtype of y.

    After meta-pytorch/captum#515.
    """
    predictions = np.empty_like(y)
    predictions[:] = eerm_fit(X, y, user, alpha)
    return predictions


CORRECT = [
    cutoff_follows_input_dtype,  # its error is within the rounding that the laws allow
    principal_angles,
]
FAULTY = [
    penalty_rows_not_rooted,
    user_assumed_full_rank,
    small_user_counts_as_constant,
    constant_columns_dropped,
    predictions_take_dtype_of_labels,
]
