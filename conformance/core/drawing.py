"""Drawing helpers that all figures share.

Figures become SVG data URLs and never rely on colour alone. matplotlib is imported only when a
figure is drawn.
"""

import base64
import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import numpy as np

from conformance.models.formulas import Array

if TYPE_CHECKING:
    from matplotlib.axes import Axes

BLUE, ORANGE, GREY = "#1f5fa8", "#d9730d", "#555555"
_MAX_LABELLED_CELLS = 150
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "conformance",
    "font.size": 10,
    "text.parse_math": False,
    "text.usetex": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}


@contextmanager
def create_axes() -> Iterator[Axes]:
    """Yield the axes of a new figure. The report's style applies inside the `with` block."""
    import matplotlib
    from matplotlib.figure import Figure

    with matplotlib.rc_context(_STYLE):  # type: ignore[arg-type]
        # The margins are fixed because a layout engine would draw every figure twice.
        yield Figure(figsize=(4.4, 2.6)).add_axes((0.18, 0.18, 0.79, 0.68))


def to_data_url(axes: Axes) -> str:
    """Add a legend if any artist has a label, and return the figure as an SVG data URL."""
    if axes.get_legend_handles_labels()[0]:
        axes.legend(loc="lower left", bbox_to_anchor=(-0.05, 1), ncols=2)
    buffer = io.BytesIO()
    figure = axes.get_figure(root=True)
    assert figure is not None
    figure.savefig(
        buffer, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"])
    )
    return "data:image/svg+xml;base64," + base64.b64encode(buffer.getvalue()).decode()


def draw_map(axes: Axes, scores: Array, signs_from: int = 0) -> None:
    """Draw `scores` in [-1, 1] as a greyscale heat map, in which a NaN cell stays empty.

    In a small map, the cells from column `signs_from` onwards are labelled with their sign.
    """
    row_edges, column_edges = (np.arange(length + 1) - 0.5 for length in scores.shape)
    axes.pcolormesh(
        column_edges, row_edges, np.abs(scores), cmap="Greys", vmin=-0.1, vmax=1, ec="white"
    )
    axes.set(aspect="equal", ylim=row_edges[[-1, 0]], position=(0.03, 0.03, 0.94, 0.84))
    axes.set_axis_off()
    if scores.size > _MAX_LABELLED_CELLS:
        return
    for (row, column), score in np.ndenumerate(scores):
        if column >= signs_from and abs(score) > 1e-9:
            color = "white" if abs(score) > 0.5 else "black"
            axes.text(column, row, "+" if score > 0 else "-", color=color, ha="center", va="center")
