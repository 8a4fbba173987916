"""The report's figures for surrogates."""

from collections.abc import Iterator

import numpy as np

from conformance.core.drawing import BLUE, ORANGE, create_axes, to_data_url
from conformance.core.family import Figure
from conformance.core.records import Call
from conformance.families.surrogate.case import SurrogateCase
from conformance.families.surrogate.glossary import (
    POLYNOMIAL_DEGREES,
    compute_polynomial_errors,
    fit_local_line,
)
from conformance.generation.glossary import CURVE, CURVE_X, GRID


def plot_call(call: Call) -> str:
    """Plot the surrogate and the model along the feature whose slope has the largest error."""
    case = call.case
    assert isinstance(case, SurrogateCase)
    slopes, intercept = np.array(call.actual)[: case.feature_count], call.extras[0]
    feature = int(np.abs(slopes - call.expected[: case.feature_count]).argmax())
    offsets = np.linspace(-2, 2, 81)  # in widths
    points = case.x + np.outer(case.radius * offsets, np.arange(case.feature_count) == feature)
    output_at_x = case.model([case.x])
    fitted = intercept + points @ slopes
    with create_axes() as axes:
        axes.plot(offsets, fitted - output_at_x, "--", color=ORANGE, label="surrogate")
        axes.plot(offsets, case.model(points) - output_at_x, color=BLUE, label="model")
        axes.set(xlabel=f"change in x{feature}, in widths")
        axes.yaxis.set_major_formatter(lambda value, _: f"{value:.3g}")
        return to_data_url(axes)


def generate_glossary_figures() -> Iterator[Figure]:
    intercept, slope = fit_local_line()
    point = CURVE_X, float(CURVE([[CURVE_X]])[0])
    with create_axes() as axes:
        axes.plot(GRID, CURVE(GRID[:, None]), color=BLUE, label="model")
        axes.plot(GRID, intercept + slope * GRID, "--", color=ORANGE, label="local fit")
        axes.plot(*point, "o", color="black")
        axes.annotate("x", point, (-6, 6), textcoords="offset points", ha="right")
        data_url = to_data_url(axes)
    errors = compute_polynomial_errors()
    caption = (
        f"At x = {CURVE_X} the local fit has slope {slope:.3f}, where the tangent has "
        f"{CURVE.compute_gradient([CURVE_X])[0]:.3f}. Over the whole range the best line misses "
        f"by {errors[0]:.3f}, and a polynomial of degree {POLYNOMIAL_DEGREES[-1]} by "
        f"{errors[-1]:.3f}."
    )
    yield data_url, caption
