"""The report's figures for relevance maps."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from conformance.core.drawing import BLUE, GREY, ORANGE, create_axes, draw_map, to_data_url
from conformance.core.family import Figure
from conformance.core.records import Call
from conformance.families.relevance.case import ImageCase
from conformance.families.relevance.glossary import FlippingResult, flip_pixels, get_glossary_case
from conformance.families.relevance.oracle import find_first_crossing
from conformance.models.formulas import Array


def plot_call(call: Call) -> str:
    """Plot the actual map beside the expected drops."""
    assert isinstance(call.case, ImageCase)
    assert call.actual is not None
    with create_axes() as axes:
        draw_map(axes, _join_maps(call.case, call.actual, call.expected))
        axes.set_title("its map, and the true drops", fontsize=10)
        return to_data_url(axes)


def _join_maps(case: ImageCase, left: ArrayLike, right: ArrayLike) -> Array:
    """Return both maps side by side, each scaled to [-1, 1], with a column of NaN between them."""

    def stack_channels(scores: ArrayLike) -> Array:
        channels = np.moveaxis(np.reshape(scores, (*case.shape[:2], -1)), 2, 0)
        stacked: Array = channels.reshape(-1, case.shape[1])
        return stacked / (float(np.abs(channels).max()) or 1.0)

    left, right = stack_channels(left), stack_channels(right)
    return np.column_stack([left, np.full(len(left), np.nan), right])


def generate_glossary_figures() -> Iterator[Figure]:
    case = get_glossary_case()
    result = flip_pixels(np.array(case.image))
    yield _plot_glossary_map(case, result)
    yield _plot_flipping_curves(result)


def _plot_glossary_map(case: ImageCase, result: FlippingResult) -> Figure:
    caption = (
        "A seven, with the pixels that are flipped to change its class numbered, and its "
        "relevance map. Darker is larger."
    )
    column_count, flip_count = case.shape[1], find_first_crossing(result.morf_curve, 0.0)
    with create_axes() as axes:
        draw_map(axes, _join_maps(case, case.image, result.relevance), column_count + 1)
        for rank, pixel in enumerate(result.order[:flip_count], start=1):
            row, column = divmod(pixel, column_count)
            axes.text(column, row, str(rank), color="white", ha="center", va="center")
        return to_data_url(axes), caption


def _plot_flipping_curves(result: FlippingResult) -> Figure:
    morf_count = find_first_crossing(result.morf_curve, 0.0)
    lerf_count = find_first_crossing(result.lerf_curve, 0.0)
    lerf_outcome = "never changes" if lerf_count is None else f"changes after {lerf_count}"
    caption = (
        f"With the most relevant pixels first, the class changes after {morf_count} flips. "
        f"With the least relevant first, it {lerf_outcome}."
    )
    with create_axes() as axes:
        axes.plot(result.morf_curve, color=BLUE, label="most relevant first")
        axes.plot(result.lerf_curve, "--", color=ORANGE, label="least first")
        axes.axhline(0, color=GREY, linewidth=0.8, linestyle=":")
        axes.set(xlabel="pixels flipped", ylabel="score")
        return to_data_url(axes), caption
