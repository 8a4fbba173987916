"""The report's figures for counterfactuals."""

from collections.abc import Iterator

import numpy as np

from conformance.core.drawing import BLUE, ORANGE, create_axes, to_data_url
from conformance.core.family import Figure
from conformance.core.records import Call
from conformance.families.counterfactual.case import CounterfactualCase
from conformance.families.counterfactual.glossary import GLOSSARY_CASE, find_glossary_counterfactual
from conformance.generation.glossary import CURVE, CURVE_X, GRID


def plot_call(call: Call) -> str | None:
    """Plot the model along the line from `x` to the returned point, if there is one."""
    if not call.extras[0]:
        return None
    case, point = call.case, np.array(call.actual)
    assert isinstance(case, CounterfactualCase)
    fractions = np.linspace(0, 1.25, 101)
    outputs = case.model(case.x + np.outer(fractions, point - case.x))
    with create_axes() as axes:
        axes.plot(fractions, outputs, color=BLUE, label="model")
        axes.axhline(case.threshold, color=ORANGE, linestyle="--", label="threshold")
        axes.plot([0, 1], case.model(np.array([case.x, point])), "o", color="black")
        axes.set_xticks([0, 1], ["x", "its point"])
        return to_data_url(axes)


def generate_glossary_figures() -> Iterator[Figure]:
    threshold, counterfactual = GLOSSARY_CASE.threshold, find_glossary_counterfactual()
    with create_axes() as axes:
        axes.plot(GRID, CURVE(GRID[:, None]), color=BLUE, label="model")
        axes.axhline(threshold, color=ORANGE, linestyle="--", label="threshold")
        for x, label, marker in ((CURVE_X, "x", "o"), (counterfactual, "counterfactual", "s")):
            point = x, float(CURVE([[x]])[0])
            axes.plot(*point, marker, color="black")
            axes.annotate(label, point, (-6, 6), textcoords="offset points", ha="right")
        data_url = to_data_url(axes)
    caption = (
        f"From x = {CURVE_X}, the nearest point that reaches {threshold} is {counterfactual:.3f}."
    )
    yield data_url, caption
