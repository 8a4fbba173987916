"""Local linear surrogates, correct and faulty, written from the public contract alone."""

import numpy as np

import conformance


def anchor_surrogate(x, output, slopes):
    """Return (intercept, slopes) of the plane that has the value `output` at `x`."""
    return output - slopes @ np.asarray(x, float), slopes


def compute_secant_slopes(model, x, width):
    x = np.asarray(x, float)
    upper_points, lower_points = x + width * np.eye(x.size), x - width * np.eye(x.size)
    # Far from zero, rounding makes the actual step differ from `width`.
    return (model(upper_points) - model(lower_points)) / np.diag(upper_points - lower_points)


def predict_point(model, x):
    return model(np.asarray(x, float)[None])[0]


def fit_surrogate(model, x, steps, weights=None, ridge=0.0, dtype=float):
    """Fit by weighted least squares on centred data, so that offsets cost no digits."""
    x = np.asarray(x, float)
    points = x + steps
    steps, outputs = points - x, model(points)
    weights = np.ones(len(steps)) if weights is None else weights
    mean_step, mean_output = np.average(steps, 0, weights), np.average(outputs, 0, weights)
    root_weights = np.sqrt(weights)
    design = ((steps - mean_step) * root_weights[:, None]).astype(dtype)
    target = ((outputs - mean_output) * root_weights).astype(dtype)
    if ridge:
        design = np.vstack([design, np.sqrt(ridge) * np.eye(x.size)])
        target = np.append(target, np.zeros(x.size))
    slopes = np.linalg.lstsq(design, target, rcond=None)[0].astype(float)
    return anchor_surrogate(x, mean_output - slopes @ mean_step, slopes)


def sample_normal_steps(x, seed, sample_count=2000):
    return np.random.default_rng(seed).standard_normal((sample_count, len(x)))


def build_hermite_grid(feature_count, order):
    nodes, weights = np.polynomial.hermite_e.hermegauss(order)
    indices = np.indices((order,) * feature_count).reshape(feature_count, -1).T
    return nodes[indices], weights[indices].prod(axis=1)


@conformance.surrogate
def central_differences(model, x, width):
    """Takes a secant along each axis."""
    return anchor_surrogate(x, predict_point(model, x), compute_secant_slopes(model, x, width))


@conformance.surrogate(sampled=True)
def weighted_cube(model, x, width, seed=None):
    """Fits on antithetic uniform samples, with larger weights near x."""
    half_steps = np.random.default_rng(seed).uniform(-1, 1, (300, len(x)))
    unit_steps = np.vstack([half_steps, -half_steps])
    return fit_surrogate(model, x, width * unit_steps, np.exp(-(unit_steps**2).mean(axis=1)))


@conformance.surrogate(kernel="gaussian", models=["linear", "polynomial"], max_features=4)
def gauss_hermite(model, x, width):
    """Uses a tensor quadrature rule, exact up to degree ten."""
    nodes, weights = build_hermite_grid(len(x), 6)
    return fit_surrogate(model, x, width * nodes, weights)


@conformance.surrogate(kernel="gaussian", sampled=True)
def gaussian_cloud(model, x, width, seed=None):
    """Fits by ordinary least squares on Gaussian samples."""
    return fit_surrogate(model, x, width * sample_normal_steps(x, seed))


@conformance.surrogate(precision="float32", max_features=8)
def single_precision_star(model, x, width):
    """Solves a star design with two radii in float32."""
    unit_steps = np.vstack([radius * np.eye(len(x)) for radius in (-1, -0.5, 0.5, 1)])
    return fit_surrogate(model, x, width * unit_steps, dtype=np.float32)


@conformance.surrogate
def intercept_at_x(model, x, width):
    """Reports the output at x as the intercept."""
    return predict_point(model, x), compute_secant_slopes(model, x, width)


@conformance.surrogate(sampled=True)
def standardised_slopes(model, x, width, seed=None):
    """Leaves the slopes per unit of width instead of in the model's units."""
    _, slopes = fit_surrogate(model, x, width * sample_normal_steps(x, seed))
    return anchor_surrogate(x, predict_point(model, x), slopes * width)


@conformance.surrogate(sampled=True)
def default_ridge(model, x, width, seed=None):
    """Keeps a ridge of 1 on unscaled steps, which shrinks the slopes at small widths."""
    return fit_surrogate(model, x, width * sample_normal_steps(x, seed), ridge=1.0)


@conformance.surrogate
def integer_probes(model, x, width):
    """Builds the probes in the dtype of x, so steps from integers are truncated."""
    upper_points, lower_points = np.tile(x, (len(x), 1)), np.tile(x, (len(x), 1))
    for j in range(len(x)):
        upper_points[j, j], lower_points[j, j] = x[j] + width, x[j] - width
    return anchor_surrogate(
        x, predict_point(model, x), (model(upper_points) - model(lower_points)) / (2 * width)
    )


@conformance.surrogate
def floored_width(model, x, width):
    """Clamps the width to at least 0.05, so the fit does not converge to the tangent."""
    return anchor_surrogate(
        x, predict_point(model, x), compute_secant_slopes(model, x, np.maximum(width, 0.05))
    )


@conformance.surrogate
def relative_step(model, x, width):
    """Scales the step by the size of x, so the fit is not local at large offsets."""
    step = width * np.maximum(1.0, np.abs(np.asarray(x, float)))
    return anchor_surrogate(x, predict_point(model, x), compute_secant_slopes(model, x, step))


@conformance.surrogate(kernel="gaussian", sampled=True)
def kernel_twice(model, x, width, seed=None):
    """Weights Gaussian samples by the same Gaussian, which narrows the neighbourhood."""
    unit_steps = sample_normal_steps(x, seed)
    return fit_surrogate(model, x, width * unit_steps, np.exp(-0.5 * (unit_steps**2).sum(axis=1)))


@conformance.surrogate(kernel="gaussian", models=["linear", "polynomial"], max_features=4)
def physicists_nodes(model, x, width):
    """Uses the nodes for exp(-t**2) without the factor of root two."""
    nodes, weights = build_hermite_grid(len(x), 6)
    return fit_surrogate(model, x, width * nodes / np.sqrt(2), weights)


@conformance.surrogate(kernel="gaussian", sampled=True)
def mixed_ddof(model, x, width, seed=None):
    """Divides a ddof=0 covariance by a ddof=1 one, so slopes are 2% too small."""
    intercept, slopes = fit_surrogate(model, x, width * sample_normal_steps(x, seed, 50))
    return anchor_surrogate(x, intercept + slopes @ np.asarray(x, float), slopes * 49 / 50)


@conformance.surrogate
def pruned_slopes(model, x, width):
    """Zeroes slopes under an absolute 1e-4 as noise, whatever the model's scale."""
    slopes = compute_secant_slopes(model, x, width)
    return anchor_surrogate(
        x, predict_point(model, x), np.where(np.abs(slopes) < 1e-4, 0.0, slopes)
    )


CORRECT = [central_differences, weighted_cube, gauss_hermite, gaussian_cloud, single_precision_star]
FAULTY = [
    intercept_at_x,
    standardised_slopes,
    default_ridge,
    integer_probes,
    floored_width,
    relative_step,
    kernel_twice,
    physicists_nodes,
    mixed_ddof,
    pruned_slopes,
]
