"""The report's figure of the glossary's Shapley example."""

from collections.abc import Iterator

from conformance.core.drawing import BLUE, create_axes, to_data_url
from conformance.core.family import Figure
from conformance.families.shapley.glossary import GLOSSARY_CASE
from conformance.families.shapley.oracle import true_values


def generate_glossary_figures() -> Iterator[Figure]:
    case, values = GLOSSARY_CASE, true_values(GLOSSARY_CASE)
    with create_axes() as axes:
        axes.bar_label(axes.bar(case.labels, values, 0.6, color=BLUE), fmt="%.4g")
        data_url = to_data_url(axes)
    caption = (
        f"The Shapley values of {case.model} at {list(case.x)} against zeros. They add up to "
        f"{values.sum():.3f}, the change in the output."
    )
    yield data_url, caption
