"""The glossary entry's worked example of EERM."""

import functools
from typing import NamedTuple

from conformance.core.case import to_tuples
from conformance.families.eerm.case import EermCase
from conformance.families.eerm.oracle import (
    compute_explained_fraction,
    compute_loss,
    compute_penalty,
    eerm_fit,
)
from conformance.generation.glossary import generate_glossary_data


class TradeOff(NamedTuple):
    explained_fraction: float
    loss: float
    penalty: float


@functools.cache
def get_glossary_case() -> EermCase:
    """Return the entry's regression, in which the user's signal is the first feature."""
    data = generate_glossary_data()
    return EermCase(
        features=to_tuples(data.regression_features),
        y=to_tuples(data.regression_targets),
        user=to_tuples(data.regression_features[:, 0]),
        alpha=1.0,
    )


def compute_trade_off(alpha: float) -> TradeOff:
    """Return the metrics of the reference fit to the glossary case at `alpha`."""
    case = get_glossary_case()
    fit = eerm_fit(*case.to_arrays(), alpha)
    return TradeOff(
        explained_fraction=compute_explained_fraction(case, fit),
        loss=compute_loss(case, fit),
        penalty=compute_penalty(case, fit),
    )
