"""Local surrogates with faults of the kinds found in public bug reports."""

import itertools

import numpy as np

import conformance

STENCILS = {}


def build_stencil(feature_count, width):
    return np.concatenate([np.eye(feature_count), -np.eye(feature_count)]) * width


def anchor_surrogate(model, x, slopes):
    """Return (intercept, slopes) of the plane that equals `model` at `x`."""
    x = np.asarray(x, float)
    return model(x[None])[0] - slopes @ x, slopes


def compute_secant_slopes(model, x, width):
    x = np.asarray(x, float)
    upper_points, lower_points = np.split(x + build_stencil(len(x), width), 2)
    return (model(upper_points) - model(lower_points)) / np.diag(upper_points - lower_points)


def build_centered_system(model, points):
    outputs = model(points)
    return points - points.mean(axis=0), outputs - outputs.mean()


def solve_least_squares(design, target, rcond=None):
    return np.linalg.lstsq(design, target, rcond=rcond)[0]


@conformance.surrogate
def oblique_secants(model, x, width):
    """Takes secants along an orthonormal basis that is not the axes."""
    x, feature_count = np.asarray(x, float), len(x)
    steps = width * (np.eye(feature_count) - 2 / feature_count)
    upper_points, lower_points = x + steps, x - steps
    return anchor_surrogate(
        model,
        x,
        solve_least_squares(upper_points - lower_points, model(upper_points) - model(lower_points)),
    )


@conformance.surrogate(sampled=True)
def mirrored_uniform_cloud(model, x, width, seed=None):
    """Regresses on mirrored pairs of points drawn from a box."""
    x = np.asarray(x, float)
    steps = np.random.default_rng(seed).uniform(-width, width, (64 * len(x), len(x)))
    upper_points, lower_points = x + steps, x - steps
    return anchor_surrogate(
        model,
        x,
        solve_least_squares(upper_points - lower_points, model(upper_points) - model(lower_points)),
    )


@conformance.surrogate
def slopes_in_scaled_units(model, x, width):
    """Reports slopes per width and not per unit.

    After marcotcr/lime#427.
    """
    return anchor_surrogate(model, x, compute_secant_slopes(model, x, width) * width)


@conformance.surrogate(kernel="gaussian")
def variance_used_as_deviation(model, x, width):
    """Scales the neighbourhood by its variance and not by the root of that.

    After google-deepmind/optax#281.
    """
    return conformance.gaussian_surrogate(model, x, width**2)


@conformance.surrogate
def samples_keep_dtype_of_x(model, x, width):
    """Stores the perturbed points in the dtype of x.

    After scikit-learn/scikit-learn#33762.
    """
    steps = build_stencil(len(x), width)
    outputs = model((x + steps).astype(x.dtype).astype(float))
    return anchor_surrogate(model, x, solve_least_squares(steps, outputs - outputs.mean()))


@conformance.surrogate
def width_taken_as_relative(model, x, width):
    """Multiplies the width by the size of large features.

    After pasteurlabs/tesseract-core#706.
    """
    return anchor_surrogate(
        model, x, compute_secant_slopes(model, x, width * np.maximum(1, np.abs(x)))
    )


@conformance.surrogate
def fixed_ridge_shrinks_narrow_fits(model, x, width):
    """Always regularises, with a ridge that does not shrink with the width.

    After shap/shap#5.
    """
    design, target = build_centered_system(model, x + build_stencil(len(x), width))
    gram = design.T @ design + 1e-10 * np.eye(len(x))
    return anchor_surrogate(model, x, np.linalg.solve(gram, design.T @ target))


@conformance.surrogate
def cutoff_drops_a_direction(model, x, width):
    """Cuts off singular values that an uncentred design needs.

    After scikit-learn/scikit-learn#33032.
    """
    points = x + build_stencil(len(x), width)
    coefficients = solve_least_squares(
        np.column_stack([np.ones(len(points)), points]), model(points), 1e-10
    )
    return anchor_surrogate(model, x, coefficients[1:])


@conformance.surrogate(kernel="gaussian", max_features=3)
def kernel_weights_not_rooted(model, x, width):
    """Multiplies the rows by their weights and not by the roots.

    After statsmodels/statsmodels#263.
    """
    nodes, node_weights = np.polynomial.hermite_e.hermegauss(15)
    grid = np.array(list(itertools.product(range(15), repeat=len(x))))
    steps, weights = width * nodes[grid], (node_weights / node_weights.sum())[grid].prod(axis=1)
    outputs = model(x + steps)
    mean_output = weights @ outputs
    slopes = solve_least_squares(weights[:, None] * steps, weights * (outputs - mean_output))
    return mean_output - slopes @ x, slopes


@conformance.surrogate
def only_ten_slopes_kept(model, x, width):
    """Selects ten features by default.

    After shap/shap#3858.
    """
    slopes = compute_secant_slopes(model, x, width)
    slopes[np.argsort(-np.abs(slopes))[10:]] = 0
    return anchor_surrogate(model, x, slopes)


@conformance.surrogate
def stencil_cached_without_width(model, x, width):
    """Caches the perturbations by the number of features alone.

    After openvax/topiary#229.
    """
    steps = STENCILS.setdefault(len(x), build_stencil(len(x), width))
    return anchor_surrogate(model, x, solve_least_squares(*build_centered_system(model, x + steps)))


@conformance.surrogate
def narrow_features_count_as_constant(model, x, width):
    """Treats a variance below machine epsilon as zero.

    After scikit-learn/scikit-learn#19726.
    """
    is_constant = (x + build_stencil(len(x), width)).var(axis=0) < np.finfo(float).eps
    return anchor_surrogate(
        model, x, np.where(is_constant, 0, compute_secant_slopes(model, x, width))
    )


CORRECT = [oblique_secants, mirrored_uniform_cloud]
FAULTY = [
    slopes_in_scaled_units,
    variance_used_as_deviation,
    samples_keep_dtype_of_x,
    width_taken_as_relative,
    fixed_ridge_shrinks_narrow_fits,
    cutoff_drops_a_direction,
    kernel_weights_not_rooted,
    only_ten_slopes_kept,
    stencil_cached_without_width,
    narrow_features_count_as_constant,
]
