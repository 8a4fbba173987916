"""Faulty EERM solvers."""

import numpy as np

from conformance import eerm_fit

from .registry import make_fault_decorator

register_fault = make_fault_decorator("eerm")


@register_fault("closed_form", "no_penalty")
def ignores_alpha(X, y, user, alpha):
    return eerm_fit(X, y, user, 0)


@register_fault("closed_form", "summed_penalty")
def summed_penalty(X, y, user, alpha):
    return eerm_fit(X, y, user, alpha * len(y))


@register_fault("plain_fit", "intercept")
def with_intercept(X, y, user, alpha):
    return eerm_fit(np.c_[X, np.ones(len(y))], y, user, alpha)


@register_fault("special_targets")
def constant_y_returned(X, y, user, alpha):
    return y if np.ptp(y) == 0 else eerm_fit(X, y, user, alpha)


@register_fault("rank_deficient", rank_deficient=True)
def no_penalty_for_a_constant_user(X, y, user, alpha):
    return eerm_fit(X, y, user, alpha if np.ptp(user) else 0)


@register_fault("limit")
def capped_alpha(X, y, user, alpha):
    return eerm_fit(X, y, user, min(alpha, 1000))


@register_fault("penalty_falls", gap=1e-9)
def inverse_alpha(X, y, user, alpha):
    return eerm_fit(np.c_[X, X**2], y, user, 1 / (alpha + 0.01))


@register_fault("loss_rises")
def gives_up_on_large_alpha(X, y, user, alpha):
    return eerm_fit(X, y, user, alpha if alpha < 50 else 0)


@register_fault("explained_rises")
def follows_the_mirrored_user(X, y, user, alpha):
    return eerm_fit(X, y, user[::-1], alpha)


@register_fault("user_affine")
def float32_user(X, y, user, alpha):
    return eerm_fit(X, y, user.astype(np.float32), alpha)


@register_fault("feature_scale")
def tiny_ridge(X, y, user, alpha):
    min_eigenvalue = np.linalg.svd(X, compute_uv=False).min() ** 2
    return eerm_fit(X, y, user, alpha) * min_eigenvalue / (min_eigenvalue + 1e-12)


@register_fault("uneven_features")
def drops_small_columns(X, y, user, alpha):
    column_magnitudes = np.abs(X).max(axis=0)
    return eerm_fit(X[:, column_magnitudes > 1e-3 * column_magnitudes.max()], y, user, alpha)


@register_fault("target_scale")
def rounded(X, y, user, alpha):
    return eerm_fit(X, y, user, alpha).round(10)


@register_fault("repeated_rows")
def distinct_rows(X, y, user, alpha):
    unique_rows, inverse_indices = np.unique(np.c_[X, y, user], axis=0, return_inverse=True)
    predictions = eerm_fit(unique_rows[:, :-2], unique_rows[:, -2], unique_rows[:, -1], alpha)
    return predictions[inverse_indices.ravel()]


@register_fault("dtype")
def predictions_like_y(X, y, user, alpha):
    return eerm_fit(X, y, user, alpha).astype(y.dtype)


@register_fault("independence", "state")
def one_output_array(X, y, user, alpha, outputs={}):  # noqa: B006
    output = outputs.setdefault(len(y), np.empty(len(y)))
    output[:] = eerm_fit(X, y, user, alpha)
    return output


@register_fault("dtype")
def user_like_x(X, y, user, alpha):
    return eerm_fit(X, y, user.astype(X.dtype), alpha)
