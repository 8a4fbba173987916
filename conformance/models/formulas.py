"""Expression trees: immutable data that evaluates on a batch and prints as valid Python."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Annotated, Any, Literal

import msgspec
import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Link = Literal["abs", "relu", "sin", "step", "tanh"]


def relu(t: Array) -> Any:
    return np.maximum(t, 0.0)


def step(t: Array) -> Any:
    return np.heaviside(t, 0.0)


def sin(t: Array) -> Any:
    return np.sin(t)


def tanh(t: Array) -> Any:
    return np.tanh(t)


# Reproduction scripts copy the source of these functions.
LINKS: dict[Link, Callable[[Any], Any]] = {
    "abs": abs,
    "relu": relu,
    "sin": sin,
    "step": step,
    "tanh": tanh,
}


class _Node(msgspec.Struct, frozen=True, tag=str.lower, cache_hash=True):
    pass


class Feature(_Node, frozen=True):
    index: Annotated[int, msgspec.Meta(ge=0)]

    def evaluate(self, columns: Array) -> Any:
        return columns[self.index]

    def __str__(self) -> str:
        return f"x{self.index}"


class Sum(_Node, frozen=True):
    """A weighted sum plus a constant. With no terms it is that constant."""

    terms: tuple[tuple[float, Formula], ...] = ()
    constant: float = 0.0

    def evaluate(self, columns: Array) -> Any:
        total = None
        for weight, term in self.terms:
            value = term.evaluate(columns) if weight == 1 else weight * term.evaluate(columns)
            total = value if total is None else total + value
        if total is None:
            return self.constant
        return total + self.constant if self.constant else total

    def __str__(self) -> str:
        parts = [(weight, _format_term(abs(weight), term)) for weight, term in self.terms]
        if self.constant or not parts:
            parts.append((self.constant, format_number(abs(self.constant))))
        text = " ".join(f"{'-' if weight < 0 else '+'} {part}" for weight, part in parts)
        return text[2:] if text[0] == "+" else "-" + text[2:]


class Product(_Node, frozen=True):
    factors: Annotated[tuple[Formula, ...], msgspec.Meta(min_length=1)]

    def evaluate(self, columns: Array) -> Any:
        result = self.factors[0].evaluate(columns)
        for factor in self.factors[1:]:
            result = result * factor.evaluate(columns)
        return result

    def __str__(self) -> str:
        return "*".join(map(_format_operand, self.factors))


class Apply(_Node, frozen=True):
    link: Link
    argument: Formula

    def evaluate(self, columns: Array) -> Any:
        return LINKS[self.link](self.argument.evaluate(columns))

    def __str__(self) -> str:
        return f"{self.link}({self.argument})"


Formula = Feature | Sum | Product | Apply


def format_number(value: float) -> str:
    """Return a short literal that parses to exactly `value`."""
    positional = repr(float(value) + 0.0).removesuffix(".0")
    scientific = np.format_float_scientific(value, trim="-", exp_digits=1).replace("+", "")
    return scientific if len(scientific) + 2 < len(positional) else positional


def _format_term(weight: float, term: Formula) -> str:
    operand = _format_operand(term)
    return operand if weight == 1 else f"{format_number(weight)}*{operand}"


def _format_operand(formula: Formula) -> str:
    return f"({formula})" if isinstance(formula, Sum) else str(formula)


def make_sum(terms: Iterable[tuple[float, Formula]], constant: float = 0.0) -> Sum:
    """Return a sum with constants folded, like terms merged and zero terms dropped.

    Nested sums stay nested: multiplying out `3*(x0 - 1e9)` would change how it rounds.
    """
    weights: dict[Formula, float] = {}
    for weight, term in terms:
        if isinstance(term, Sum) and not term.terms:
            constant += weight * term.constant
        else:
            weights[term] = weights.get(term, 0.0) + weight
    nonzero_terms = tuple((weight, term) for term, weight in weights.items() if weight)
    return Sum(nonzero_terms, float(constant))


def make_product(factors: Iterable[Formula]) -> Formula:
    operands = tuple(factors)
    if not operands:
        return Sum(constant=1.0)
    return operands[0] if len(operands) == 1 else Product(operands)


def make_step(feature: int, threshold: float, sign: float = 1.0) -> Apply:
    """Return the indicator that `feature` is above `threshold`, or below it if `sign` is -1."""
    return Apply("step", make_sum([(sign, Feature(feature))], -sign * threshold))


def list_children(formula: Formula) -> tuple[Formula, ...]:
    match formula:
        case Feature():
            return ()
        case Sum():
            return tuple(term for _, term in formula.terms)
        case Product():
            return formula.factors
        case Apply():
            return (formula.argument,)


def iterate_nodes(formula: Formula) -> Iterator[Formula]:
    yield formula
    for child in list_children(formula):
        yield from iterate_nodes(child)


def collect_features(formula: Formula) -> frozenset[int]:
    return frozenset(node.index for node in iterate_nodes(formula) if isinstance(node, Feature))


def substitute(formula: Formula, replacements: Mapping[int, Formula]) -> Formula:
    """Replace the features in `replacements` simultaneously, and fold constant subformulas."""
    match formula:
        case Feature():
            return replacements.get(formula.index, formula)
        case Sum():
            return substitute_in_sum(formula, replacements)
        case Product():
            constant, factors = _split_product(
                substitute(part, replacements) for part in formula.factors
            )
            product = make_product(factors)
            return product if constant == 1 else make_sum([(constant, product)])
        case Apply():
            applied = Apply(formula.link, substitute(formula.argument, replacements))
            if collect_features(applied):
                return applied
            return Sum(constant=float(applied.evaluate(np.empty(0))))


def substitute_in_sum(formula: Sum, replacements: Mapping[int, Formula]) -> Sum:
    """Apply `substitute`, and move constant factors into the weights so products stay terms."""
    terms = []
    for weight, term in formula.terms:
        parts = term.factors if isinstance(term, Product) else (term,)
        constant, factors = _split_product(substitute(part, replacements) for part in parts)
        terms.append((weight * constant, make_product(factors)))
    return make_sum(terms, formula.constant)


def _split_product(parts: Iterable[Formula]) -> tuple[float, list[Formula]]:
    """Return the product of the constant `parts`, and the other parts."""
    constant, factors = 1.0, []
    for part in parts:
        if isinstance(part, Sum) and not part.terms:
            constant *= part.constant
        else:
            factors.append(part)
    return constant, factors
