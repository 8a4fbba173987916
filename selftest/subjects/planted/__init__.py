"""Explainers with one planted fault each, at least one for every law."""

from . import (  # noqa: F401
    counterfactual,
    eerm,
    indices,
    lime,
    native,
    network,
    relevance,
    shapley,
    surrogate,
)
from .registry import FAULTS

__all__ = ["FAULTS"]
