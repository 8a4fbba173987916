"""Explainable empirical risk minimisers, correct and faulty, written from the contract alone."""

import numpy as np

import conformance


def normalize_columns(matrix):
    matrix = np.asarray(matrix, float).reshape(len(matrix), -1)
    norms = np.linalg.norm(matrix, axis=0)
    return matrix / np.where(norms == 0, 1.0, norms)


def compute_orthonormal_basis(matrix, cutoff=1e-13):
    """Return an orthonormal basis of the columns of `matrix`, independent of their scales."""
    left_vectors, singular_values, _ = np.linalg.svd(normalize_columns(matrix), full_matrices=False)
    return left_vectors[:, singular_values > cutoff * singular_values[0]]


def center_columns(values):
    # Subtracting a row first makes a constant column exactly zero.
    values = np.asarray(values, float) - np.asarray(values, float)[0]
    return values - values.mean(axis=0)


def project_out(values, basis):
    return values - basis @ (basis.T @ values)


def compute_user_residuals(values, user):
    """Return the residuals of regressing each column of `values` on a constant and `user`."""
    return project_out(center_columns(values), compute_orthonormal_basis(center_columns(user)))


def solve_in_basis(basis, y, residuals, alpha):
    """Fit `y` in the orthonormal `basis`, of which `residuals` is the penalised part."""
    system = np.eye(basis.shape[1]) + alpha * (residuals.T @ residuals)
    return basis @ np.linalg.solve(system, basis.T @ np.asarray(y, float))


def fit_eerm(X, y, user, alpha):
    basis = compute_orthonormal_basis(X)
    return solve_in_basis(basis, y, compute_user_residuals(basis, user), alpha)


@conformance.eerm
def closed_form(X, y, user, alpha):
    """Solves the normal equations in an orthonormal basis."""
    return fit_eerm(X, y, user, alpha)


@conformance.eerm
def stacked_rows(X, y, user, alpha):
    """Solves one least-squares problem, with the penalty as extra rows."""
    design = normalize_columns(X)
    rows = np.vstack([design, np.sqrt(float(alpha)) * compute_user_residuals(design, user)])
    return design @ np.linalg.lstsq(rows, np.append(y, np.zeros(len(y))), rcond=None)[0]


@conformance.eerm(max_features=6)
def joint_fit(X, y, user, alpha):
    """Jointly fits the model and the regression of its predictions on `user`."""
    basis, sqrt_alpha = compute_orthonormal_basis(X), np.sqrt(float(alpha))
    user_basis = compute_orthonormal_basis(np.column_stack([np.ones(len(y)), center_columns(user)]))
    rows = np.block([[basis, np.zeros_like(user_basis)], [sqrt_alpha * basis, -user_basis]])
    coefficients = np.linalg.lstsq(rows, np.append(y, np.zeros(len(y))), rcond=None)[0]
    return basis @ coefficients[: basis.shape[1]]


@conformance.eerm(precision="float32")
def spectral_shrinkage(X, y, user, alpha):
    """Shrinks each direction by the norm of its residual on `user`, in float32."""
    basis = compute_orthonormal_basis(X)
    _, singular_values, right_vectors = np.linalg.svd(
        compute_user_residuals(basis, user), full_matrices=False
    )
    axes = (basis @ right_vectors.T).astype(np.float32)
    shrinkage = (1 / (1 + alpha * singular_values**2)).astype(np.float32)
    return axes @ (shrinkage * (axes.T @ np.asarray(y, np.float32)))


@conformance.eerm(sampled=True)
def noisy_labels(X, y, user, alpha, seed=None):
    """Jitters the labels for privacy; the fit is linear in them, so it stays unbiased."""
    y = np.asarray(y, float)
    return fit_eerm(X, np.random.default_rng(seed).normal(y, 0.01 * y.std()), user, alpha)


@conformance.eerm
def adds_intercept(X, y, user, alpha):
    """Fits an intercept, as regression libraries do by default."""
    return fit_eerm(np.column_stack([X, np.ones(len(y))]), y, user, alpha)


@conformance.eerm
def user_without_constant(X, y, user, alpha):
    """Regresses on user alone, leaving out the constant."""
    basis = compute_orthonormal_basis(X)
    return solve_in_basis(basis, y, project_out(basis, compute_orthonormal_basis(user)), alpha)


@conformance.eerm
def alpha_squared(X, y, user, alpha):
    """Scales the penalty rows by alpha instead of its root."""
    return fit_eerm(X, y, user, alpha**2)


@conformance.eerm
def sum_against_mean(X, y, user, alpha):
    """Sums the loss but averages the penalty."""
    return fit_eerm(X, y, user, alpha / len(y))


@conformance.eerm
def sample_variance(X, y, user, alpha):
    """Takes the penalty from np.cov, which divides by n - 1."""
    return fit_eerm(X, y, user, alpha * len(y) / (len(y) - 1))


@conformance.eerm
def fixed_jitter(X, y, user, alpha):
    """Adds 1e-6 to the raw Gram matrix, which dominates features on a tiny scale."""
    X = np.asarray(X, float)
    rows = np.vstack(
        [X, np.sqrt(float(alpha)) * compute_user_residuals(X, user), 1e-3 * np.eye(X.shape[1])]
    )
    return X @ np.linalg.lstsq(rows, np.pad(y, (0, len(rows) - len(y))), rcond=None)[0]


@conformance.eerm
def drops_duplicates(X, y, user, alpha):
    """Fits on distinct rows only, so repeated rows lose their weight."""
    table = np.column_stack([X, y, user])
    _, first_indices, inverse_indices = np.unique(
        table, axis=0, return_index=True, return_inverse=True
    )
    predictions = fit_eerm(X[first_indices], y[first_indices], user[first_indices], alpha)
    return predictions[inverse_indices.ravel()]


@conformance.eerm
def predictions_like_labels(X, y, user, alpha):
    """Returns predictions in the dtype of y, which truncates them for integers."""
    return fit_eerm(X, y, user, alpha).astype(np.asarray(y).dtype)


@conformance.eerm
def loose_rank_cutoff(X, y, user, alpha):
    """Drops singular values under 1e-3 of the largest, losing features with large offsets."""
    basis = compute_orthonormal_basis(X, cutoff=1e-3)
    return solve_in_basis(basis, y, compute_user_residuals(basis, user), alpha)


@conformance.eerm
def shrinks_afterwards(X, y, user, alpha):
    """Shrinks the residual of the unpenalised fit, which leaves the class of linear models."""
    unpenalized_fit = fit_eerm(X, y, user, 0.0)
    return unpenalized_fit - alpha / (1 + alpha) * compute_user_residuals(unpenalized_fit, user)


CORRECT = [closed_form, stacked_rows, joint_fit, spectral_shrinkage, noisy_labels]
FAULTY = [
    adds_intercept,
    user_without_constant,
    alpha_squared,
    sum_against_mean,
    sample_variance,
    fixed_jitter,
    drops_duplicates,
    predictions_like_labels,
    loose_rank_cutoff,
    shrinks_afterwards,
]
