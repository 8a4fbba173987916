"""Faulty local surrogates."""

import numpy as np

from conformance import gaussian_surrogate

from .registry import make_fault_decorator

register_fault = make_fault_decorator("surrogate")


def anchor_surrogate(model, x, slopes):
    return model(x[None])[0] - slopes @ x, slopes


def compute_secant_slopes(model, x, width):
    steps = width * np.eye(len(x))
    return (model(x + steps) - model(x - steps)) / (2 * width)


@register_fault("tangent", "factor")
def two_percent_flat(model, x, width):
    return anchor_surrogate(model, x, 0.98 * compute_secant_slopes(model, x, width))


@register_fault("tangent")
def fixed_width(model, x, width):
    return anchor_surrogate(model, x, compute_secant_slopes(model, x, 0.5))


@register_fault("linear_models", "standardised")
def per_width(model, x, width):
    return anchor_surrogate(model, x, width * compute_secant_slopes(model, x, width))


@register_fault("local_fidelity", "centred_intercept")
def centred(model, x, width):
    return model(x[None])[0], compute_secant_slopes(model, x, width)


@register_fault("local_fidelity", "no_intercept")
def no_intercept(model, x, width):
    return 0.0, compute_secant_slopes(model, x, width)


@register_fault("dummy", "permuted")
def rotated(model, x, width):
    return anchor_surrogate(model, x, np.roll(compute_secant_slopes(model, x, width), 1))


@register_fault("smoothed_gradient", "tangent", kernel="gaussian", max_features=4)
def ignores_width(model, x, width):
    return gaussian_surrogate(model, x, width / 1000)


@register_fault("smoothed_gradient", "root_of_kernel", kernel="gaussian", max_features=4)
def root_of_kernel(model, x, width):
    return gaussian_surrogate(model, x, width * 2**0.5)


@register_fault("smoothed_gradient", kernel="gaussian", sampled=True, max_features=4)
def uniform_cloud(model, x, width, seed):
    steps = np.random.default_rng(seed).uniform(-1, 1, (500, len(x))) * 3**0.5
    design = np.c_[steps, np.ones(len(steps))]
    return anchor_surrogate(
        model, x, np.linalg.lstsq(design, model(x + width * steps))[0][:-1] / width
    )


@register_fault("residual", "sign", kernel="gaussian", max_features=4)
def downhill(model, x, width):
    return anchor_surrogate(model, x, -gaussian_surrogate(model, x, width)[1])


@register_fault("input_offset")
def float32_point(model, x, width):
    return anchor_surrogate(
        model, x, compute_secant_slopes(lambda rows: model(rows.astype(np.float32)), x, width)
    )


@register_fault("input_scale")
def smallest_width(model, x, width):
    return anchor_surrogate(model, x, compute_secant_slopes(model, x, max(width, 1e-6)))


@register_fault("output_scale")
def drops_small_slopes(model, x, width):
    slopes = compute_secant_slopes(model, x, width)
    return anchor_surrogate(model, x, slopes * (np.abs(slopes) > 1e-9))


@register_fault("output_offset")
def float32_outputs(model, x, width):
    return anchor_surrogate(
        model, x, compute_secant_slopes(lambda rows: model(rows).astype(np.float32), x, width)
    )


@register_fault("dtype")
def slopes_like_x(model, x, width):
    return anchor_surrogate(model, x, compute_secant_slopes(model, x, width).astype(x.dtype))


@register_fault("repeatability", "random")
def undeclared_noise(model, x, width):
    steps = width * np.random.normal(size=(200, len(x)))
    return anchor_surrogate(model, x, np.linalg.lstsq(steps, model(x + steps) - model(x[None]))[0])
