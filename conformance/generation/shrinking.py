"""Shrink passes, which yield candidates for a smaller trial, and the complexity that orders them.

The passes work on the trial's data and not on Hypothesis's choice sequence. They can therefore
remove a feature from the model, the point and the background at once, and each candidate costs one
evaluation of the law.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from msgspec.structs import replace

from conformance.core.case import Case, ModelCase
from conformance.core.family import ShrinkPass
from conformance.core.trial import NO_MODEL, Trial
from conformance.models.formulas import (
    Apply,
    Feature,
    Formula,
    Product,
    Sum,
    iterate_nodes,
    make_product,
    make_sum,
)
from conformance.models.model import Model

_MAX_EXHAUSTIVE_ITEMS = 12  # up to this many rows or features are shrunk one at a time
_INDEX_CANDIDATE_COUNT = 14


def compute_complexity(trial: Trial[Case]) -> tuple[float, ...]:
    """Return the sort key that shrinking minimizes."""
    case = trial.case
    model = case.model if isinstance(case, ModelCase) else NO_MODEL
    nodes = [*iterate_nodes(model.body), *iterate_nodes(trial.second_model.body)]
    sums = [node for node in nodes if isinstance(node, Sum)]
    weights = [weight for node in sums for weight in (node.constant, *(w for w, _ in node.terms))]
    return (
        case.feature_count,
        case.row_count,
        sum(isinstance(node, Apply) for node in nodes),
        len(nodes),
        sum(map(get_number_complexity, weights)),
        *(
            sum(map(get_number_complexity, np.ravel(getattr(case, name)).tolist()))
            for name in case.SHRINKABLE_FIELDS
        ),
        trial.index,
        *trial.feature_order,
    )


def get_number_complexity(value: float) -> float:
    """Rank small integers first, then short decimals, and a number before its negative."""
    if value == round(value):
        return 2 * abs(value) + (value < 0)
    return 100 * len(repr(abs(value))) + abs(value) + (value < 0)


def _shrink_number(value: float) -> list[float]:
    candidates = [0.0, 1.0, -1.0, float(round(value)), 2.0, -2.0, 3.0, 0.5, -0.5, round(value, 1)]
    limit = get_number_complexity(value)
    return [number for number in dict.fromkeys(candidates) if get_number_complexity(number) < limit]


def generate_deletions(count: int) -> Iterator[list[int]]:
    """Yield the indices of `range(count)` that remain after deleting one contiguous block.

    Long blocks come first. Where a length has many blocks, only the outermost ones are deleted.
    """
    length = count // 2
    while length:
        starts = range(0, count, length)
        is_exhaustive = len(starts) <= _MAX_EXHAUSTIVE_ITEMS
        for start in starts if is_exhaustive else [*starts[:3], *starts[-3:]]:
            yield [index for index in range(count) if not start <= index < start + length]
        length //= 2


def shrink_index(trial: Trial[Case]) -> Iterator[Trial[Case]]:
    """Lower `trial.index`, which selects earlier options, and sort `trial.feature_order`."""
    for index in range(min(trial.index, _INDEX_CANDIDATE_COUNT)):
        yield replace(trial, index=index)
    yield replace(trial, feature_order=tuple(sorted(trial.feature_order)))


def select_trial_features(trial: Trial[Any], kept: Sequence[int], fill_value: float) -> Trial[Any]:
    """Return the trial of the features `kept`. Its models fix the others at `fill_value`."""
    second_model = NO_MODEL
    if trial.second_model.feature_count:
        second_model = trial.second_model.select_features(kept, fill_value)
    return replace(
        trial,
        case=trial.case.select_features(kept, fill_value),
        second_model=second_model,
        feature_order=tuple(kept.index(j) for j in trial.feature_order if j in kept),
    )


def shrink_features(trial: Trial[Case]) -> Iterator[Trial[Case]]:
    for kept in generate_deletions(trial.case.feature_count):
        for fill_value in (1.0, 0.0):
            yield select_trial_features(trial, kept, fill_value)


def shrink_rows(trial: Trial[Case]) -> Iterator[Trial[Case]]:
    for kept in generate_deletions(trial.case.row_count):
        yield replace(trial, case=trial.case.select_rows(kept))


def list_simple_linear_models(feature_count: int) -> list[Model]:
    """Return the models x0, x0 + x1 + ... and x0 + 2*x1 + ..."""
    weight_vectors = [
        [1.0] + [0.0] * (feature_count - 1),
        [1.0] * feature_count,
        np.arange(1.0, feature_count + 1).tolist(),
    ]
    features = [Feature(index) for index in range(feature_count)]
    return [
        Model(feature_count, make_sum(zip(weights, features, strict=True)), "linear")
        for weights in weight_vectors
    ]


def list_candidate_feature_counts(feature_count: int) -> list[int]:
    """Return `feature_count` and the smaller counts up to 3, in ascending order."""
    return [*range(1, min(feature_count, 4)), feature_count]


def shrink_to_linear(trial: Trial[ModelCase]) -> Iterator[Trial[ModelCase]]:
    """Substitute simple linear models, also of fewer features. Most faults occur on one."""
    for feature_count in list_candidate_feature_counts(trial.case.feature_count):
        reduced = select_trial_features(trial, range(feature_count), 1.0)
        for model in list_simple_linear_models(feature_count):
            yield replace(reduced, case=reduced.case.replace_model(model))


def shrink_models(trial: Trial[ModelCase]) -> Iterator[Trial[ModelCase]]:
    yield replace(trial, second_model=replace(trial.second_model, body=Sum()))
    for model in _shrink_model(trial.case.model):
        yield replace(trial, case=trial.case.replace_model(model))
    for model in _shrink_model(trial.second_model):
        yield replace(trial, second_model=model)


def _shrink_model(model: Model) -> Iterator[Model]:
    yield replace(model, body=make_sum((1.0, term) for _, term in model.body.terms))
    for body in _shrink_sum(model.body):
        yield replace(model, body=body)


def _shrink_sum(formula: Sum) -> Iterator[Sum]:
    terms = list(formula.terms)
    for kept in generate_deletions(len(terms)):
        yield make_sum([terms[index] for index in kept], formula.constant)
    for constant in _shrink_number(formula.constant):
        yield make_sum(terms, constant)
    for index, (weight, term) in enumerate(terms):
        replacements = [(candidate, term) for candidate in _shrink_number(weight)]
        replacements += [(weight, candidate) for candidate in _shrink_term(term)]
        for replacement in replacements:
            yield make_sum([*terms[:index], replacement, *terms[index + 1 :]], formula.constant)


def _shrink_term(formula: Formula) -> Iterator[Formula]:
    """Yield candidates in the same family of models, so that the claim `models` still holds."""
    match formula:
        case Sum():
            yield from (candidate for candidate in _shrink_sum(formula) if candidate.terms)
        case Product(factors):
            for index in range(len(factors)):
                yield make_product(factors[:index] + factors[index + 1 :])
            for index, factor in enumerate(factors):
                for candidate in _shrink_term(factor):
                    yield make_product([*factors[:index], candidate, *factors[index + 1 :]])
        case Apply(link, argument):
            yield from (Apply(link, candidate) for candidate in _shrink_term(argument))


def shrink_numbers(trial: Trial[Case]) -> Iterator[Trial[Case]]:
    """Shrink each of the case's `SHRINKABLE_FIELDS` as a whole, and then element by element."""
    case = trial.case
    arrays = {name: np.array(getattr(case, name)) for name in reversed(case.SHRINKABLE_FIELDS)}
    for name, values in arrays.items():
        for candidate in (np.zeros_like(values), np.ones_like(values), values.round()):
            yield replace(trial, case=case.replace_arrays(**{name: candidate + 0.0}))
    for name, values in arrays.items():
        if values.ndim == 2 and len(values) > _MAX_EXHAUSTIVE_ITEMS:
            continue
        for index, value in np.ndenumerate(values):
            for number in _shrink_number(float(value)):
                candidate = values.copy()
                candidate[index] = number
                yield replace(trial, case=case.replace_arrays(**{name: candidate}))


MODEL_PASSES: tuple[ShrinkPass, ...] = (
    shrink_index,
    shrink_to_linear,
    shrink_features,
    shrink_rows,
    shrink_models,
    shrink_numbers,
)
DATA_PASSES: tuple[ShrinkPass, ...] = (shrink_index, shrink_features, shrink_rows, shrink_numbers)
