"""One strategy for each family of models."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Literal

from hypothesis import strategies as st
from hypothesis.errors import InvalidArgument

from conformance.core.trial import MAX_NARROW_FEATURES
from conformance.generation.numbers import THRESHOLDS, VALUES, WEIGHTS, index_permutations
from conformance.models.formulas import (
    Apply,
    Feature,
    Formula,
    Link,
    Sum,
    make_product,
    make_step,
    make_sum,
)
from conformance.models.model import MODEL_FAMILIES, Model, ModelFamily

# The oracle enumerates the coalitions of a term that has no closed form.
_MAX_TERM_FEATURES = 12
_CONTINUOUS_LINKS: tuple[Link, ...] = ("relu", "abs", "tanh", "sin")
_SMOOTH_LINKS: tuple[Link, ...] = ("sin", "tanh")

Kind = Literal["any", "smooth", "monotone"]
Terms = Iterator[tuple[float, Formula]]


class _Sampler:
    """Draws the components that the families of models have in common."""

    def __init__(self, draw: st.DrawFn, feature_count: int, decimal: bool) -> None:
        self.draw = draw
        self.feature_count = feature_count
        self.decimal = decimal

    def draw_weight(self) -> float:
        return self.draw(WEIGHTS[self.decimal])

    def draw_constant(self) -> float:
        return self.draw(VALUES[self.decimal])

    def draw_integer(self, min_value: int, max_value: int) -> int:
        return self.draw(st.integers(min_value, max_value))

    def draw_option[T](self, options: Sequence[T]) -> T:
        return self.draw(st.sampled_from(options))

    def draw_features(self, max_count: int) -> list[int]:
        return sorted(self.draw(index_permutations(self.feature_count))[:max_count])

    def draw_interacting_features(self) -> list[int]:
        """Draw at least three features if possible, as pairs do not expose wrong weights."""
        min_count = min(3, self.feature_count)
        max_count = min(self.feature_count, _MAX_TERM_FEATURES)
        return self.draw_features(self.draw_integer(min_count, max_count))

    def draw_affine(self, features: Sequence[int]) -> Sum:
        return make_sum([(self.draw_weight(), Feature(j)) for j in features], self.draw_constant())


def _draw_linear_terms(sampler: _Sampler) -> Terms:
    for feature in range(sampler.feature_count):
        yield sampler.draw_weight(), Feature(feature)


def _draw_additive_terms(sampler: _Sampler) -> Terms:
    for feature in map(Feature, range(sampler.feature_count)):
        square = make_product([feature, feature])
        curves = [Apply(link, feature) for link in _CONTINUOUS_LINKS]
        yield sampler.draw_weight(), sampler.draw_option([feature, square, *curves])


def _draw_polynomial_terms(sampler: _Sampler) -> Terms:
    yield sampler.draw_weight(), make_product(map(Feature, sampler.draw_interacting_features()))
    max_count = min(sampler.feature_count, _MAX_TERM_FEATURES)
    for _ in range(sampler.draw_integer(0, 2)):
        features = sampler.draw_features(sampler.draw_integer(1, max_count))
        squared_features = features[: sampler.draw_integer(0, 1)]
        yield sampler.draw_weight(), make_product(map(Feature, squared_features + features))
    if sampler.feature_count > MAX_NARROW_FEATURES:
        # Every feature then has an effect, which exposes a limit on the number of features.
        yield from _draw_linear_terms(sampler)


def _draw_single_index_terms(sampler: _Sampler) -> Terms:
    index = sampler.draw_affine(sampler.draw_features(_MAX_TERM_FEATURES))
    yield sampler.draw_weight(), Apply(sampler.draw_option(_CONTINUOUS_LINKS), index)


def _draw_relu_network_terms(sampler: _Sampler) -> Terms:
    inputs = sampler.draw_features(_MAX_TERM_FEATURES)
    unit_count = sampler.draw_integer(2, 3)
    units: list[Formula] = [Apply("relu", sampler.draw_affine(inputs)) for _ in range(unit_count)]
    if sampler.draw_option([False, False, True]):
        weighted_units = [(sampler.draw_weight(), unit) for unit in units[:2]]
        units[:2] = [Apply("relu", make_sum(weighted_units, sampler.draw_constant()))]
    for unit in units:
        yield sampler.draw_weight(), unit


def _draw_tree_ensemble_terms(sampler: _Sampler) -> Terms:
    """Yield one term for each leaf of each tree. One branch of every split is a leaf."""
    for _ in range(sampler.draw_integer(1, 2)):
        path: list[Formula] = []
        for feature in sampler.draw_interacting_features()[:5]:
            threshold, sign = sampler.draw(THRESHOLDS), sampler.draw_option([1.0, -1.0])
            leaf_value = sampler.draw_option([0, 1]) * sampler.draw_weight()
            yield leaf_value, make_product([*path, make_step(feature, threshold, -sign)])
            path.append(make_step(feature, threshold, sign))
        yield sampler.draw_weight(), make_product(path)


def _draw_unanimity_game_terms(sampler: _Sampler) -> Terms:
    """Yield terms that are non-zero only where all of their features are above 0.5."""
    weight, features = sampler.draw_weight(), sampler.draw_interacting_features()
    yield weight, make_product(make_step(j, 0.5) for j in features)
    for _ in range(sampler.draw_integer(0, 2)):
        weight, features = sampler.draw_weight(), sampler.draw_features(sampler.draw_integer(1, 3))
        yield weight, make_product(make_step(j, 0.5) for j in features)


def _draw_voting_game_terms(sampler: _Sampler) -> Terms:
    votes = {j: sampler.draw_integer(1, 4) for j in sampler.draw_features(_MAX_TERM_FEATURES)}
    quota = sampler.draw_integer(1, sum(votes.values()))
    vote_terms = [(float(count), make_step(j, 0.5)) for j, count in votes.items()]
    yield sampler.draw_weight(), Apply("step", make_sum(vote_terms, 0.5 - quota))


def _draw_smooth_additive_terms(sampler: _Sampler) -> Terms:
    for feature in map(Feature, range(sampler.feature_count)):
        powers = [make_product([feature] * degree) for degree in (2, 3)]
        curves = [Apply(link, feature) for link in _SMOOTH_LINKS]
        yield sampler.draw_weight(), sampler.draw_option([*powers, *curves])


def _draw_quartic_terms(sampler: _Sampler) -> Terms:
    for _ in range(sampler.draw_integer(1, 2)):
        features, degree = sampler.draw_features(3), sampler.draw_option([3, 2, 3, 4])
        factors = sorted(sampler.draw_option(features) for _ in range(degree))
        yield sampler.draw_weight(), make_product(map(Feature, factors))
    yield from _draw_linear_terms(sampler)


def _draw_smooth_index_terms(sampler: _Sampler) -> Terms:
    weight, link = sampler.draw_weight(), sampler.draw_option(_SMOOTH_LINKS)
    yield weight, Apply(link, _draw_normalized_index(sampler))


def _draw_monotone_index_terms(sampler: _Sampler) -> Terms:
    yield sampler.draw_weight(), Apply("tanh", _draw_normalized_index(sampler))


def _draw_normalized_index(sampler: _Sampler) -> Sum:
    """Draw an affine function of every feature whose typical magnitude is 1.

    At that magnitude a link is nonlinear but not saturated.
    """
    index = sampler.draw_affine(range(sampler.feature_count))
    magnitude = 2 * math.hypot(*(weight for weight, _ in index.terms)) + abs(index.constant)
    return make_sum([(2.0 ** -round(math.log2(magnitude)), index)])


type _TermGenerators = dict[ModelFamily, Callable[[_Sampler], Terms]]

_TERM_GENERATORS: _TermGenerators = {
    "linear": _draw_linear_terms,
    "additive": _draw_additive_terms,
    "polynomial": _draw_polynomial_terms,
    "single_index": _draw_single_index_terms,
    "relu_network": _draw_relu_network_terms,
    "tree_ensemble": _draw_tree_ensemble_terms,
    "unanimity_game": _draw_unanimity_game_terms,
    "voting_game": _draw_voting_game_terms,
}
_OVERRIDES_BY_KIND: dict[Kind, _TermGenerators] = {
    "any": {},
    "smooth": {
        "additive": _draw_smooth_additive_terms,
        "polynomial": _draw_quartic_terms,
        "single_index": _draw_smooth_index_terms,
    },
    "monotone": {"single_index": _draw_monotone_index_terms},
}


@st.composite
def models(
    draw: st.DrawFn,
    width: int,
    *,
    families: Sequence[ModelFamily] = MODEL_FAMILIES,
    decimal: bool = False,
    kind: Kind = "any",
) -> Model:
    """Generate models of `width` features. With `decimal`, their numbers are not exact in binary.

    `kind="smooth"` gives differentiable additive, polynomial and single-index models, of degree 4
    or less. `kind="monotone"` gives single-index models a strictly monotone link.
    """
    if width < 1:
        raise InvalidArgument(f"width={width!r} must be at least 1")
    if not families or not set(families) <= set(MODEL_FAMILIES):
        raise InvalidArgument(
            f"families={families!r} must be a non-empty subset of {MODEL_FAMILIES}"
        )
    sampler = _Sampler(draw, width, decimal)
    family = sampler.draw_option(families)
    # The generator is lazy, so the constant is drawn before the terms.
    terms = (_TERM_GENERATORS | _OVERRIDES_BY_KIND[kind])[family](sampler)
    return Model(width, make_sum(terms, sampler.draw_constant()), family)


def _define_family_strategy(family: ModelFamily) -> Callable[..., st.SearchStrategy[Model]]:
    def family_models(width: int, *, decimal: bool = False) -> st.SearchStrategy[Model]:
        return models(width, families=[family], decimal=decimal)

    family_models.__doc__ = f"Generate models of the family {family!r}. See `models`."
    return family_models


linear_models = _define_family_strategy("linear")
additive_models = _define_family_strategy("additive")
polynomial_models = _define_family_strategy("polynomial")
single_index_models = _define_family_strategy("single_index")
relu_networks = _define_family_strategy("relu_network")
tree_ensembles = _define_family_strategy("tree_ensemble")
unanimity_games = _define_family_strategy("unanimity_game")
voting_games = _define_family_strategy("voting_game")
