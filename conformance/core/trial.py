"""A trial: the input from which a law builds its explainer calls."""

from typing import Literal

import msgspec
from msgspec.structs import force_setattr

from conformance.core.case import Case
from conformance.models.formulas import Sum
from conformance.models.model import Model

# The name of a group of trials that a family plans and a law requests. Every family has "narrow".
# By convention "wide" has many features, "tall" many rows, "large" both, and "glossary" is fixed.
Size = str
MAX_NARROW_FEATURES = 6
MAX_NARROW_ROWS = 9
NO_MODEL = Model(0, Sum())
Choices = tuple[tuple[str, str], ...]  # the name of each choice, and the label of its option

# What the groups of ordinary input differ in.
Dimension = Literal["features", "rows", "models"]
ALL_DIMENSIONS: tuple[Dimension, ...] = ("features", "rows", "models")


class Trial[C: Case](msgspec.Struct, frozen=True, cache_hash=True):
    """An ordinary case, and what a law needs to vary it."""

    case: C
    # A model with the same feature count and family as that of `case`, or NO_MODEL.
    second_model: Model = msgspec.field(default=NO_MODEL, name="other")
    # A permutation of the features. A law about one or two features takes the first ones.
    feature_order: tuple[int, ...] = msgspec.field(default=(), name="order")
    # Selects a sampled explainer's seeds, and each option that `choices` does not fix.
    index: int = msgspec.field(default=0, name="variant")
    choices: Choices = ()  # set in a saved case; see `Explain.choose`
    seed_offset: int = msgspec.field(default=0, name="salt")
    # The first seed is 0, which `if seed:` takes for no seed.
    uses_seed_zero: bool = msgspec.field(default=False, name="from_zero")

    def __post_init__(self) -> None:
        if not self.feature_order and isinstance(self.case, Case):
            force_setattr(self, "feature_order", tuple(range(self.case.feature_count)))
