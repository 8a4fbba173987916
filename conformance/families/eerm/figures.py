"""The report's figure for EERM."""

from collections.abc import Iterator

import numpy as np

from conformance.core.drawing import BLUE, ORANGE, create_axes, to_data_url
from conformance.core.family import Figure
from conformance.families.eerm.glossary import compute_trade_off


def generate_glossary_figures() -> Iterator[Figure]:
    alphas = np.r_[0, np.geomspace(0.05, 10, 30)]
    fractions, losses, _ = np.transpose([compute_trade_off(alpha) for alpha in alphas])
    with create_axes() as axes:
        axes.plot(alphas, fractions, color=BLUE, label="share explained")
        axes.plot(alphas, losses, "--", color=ORANGE, label="loss")
        axes.set(xlabel="alpha")
        data_url = to_data_url(axes)
    caption = (
        f"EERM: from alpha 0 to 10, the share of the fit that the user explains rises from "
        f"{fractions[0]:.3f} to {fractions[-1]:.3f}, and the loss from {losses[0]:.3f} to "
        f"{losses[-1]:.3f}."
    )
    yield data_url, caption
