"""The shrink passes of a Shapley trial."""

from collections.abc import Iterator

import numpy as np
from msgspec.structs import replace

from conformance.core.family import ShrinkPass
from conformance.core.trial import Trial
from conformance.families.shapley.case import ShapleyCase
from conformance.generation import shrinking
from conformance.models.formulas import Feature, Sum, make_product, make_sum
from conformance.models.model import Model


def _shrink_to_simple_models(trial: Trial[ShapleyCase]) -> Iterator[Trial[ShapleyCase]]:
    """Substitute simple sums and products, also of fewer features. Most faults occur on one."""
    yield replace(trial, second_model=replace(trial.second_model, body=Sum()))
    for count in shrinking.list_candidate_feature_counts(trial.case.feature_count):
        product = (1.0, make_product(map(Feature, range(count))))
        models = [
            *shrinking.list_simple_linear_models(count),
            Model(count, make_sum([product]), "polynomial"),
            Model(count, make_sum([product, (1.0, Feature(0))]), "polynomial"),
        ]
        case = trial.case.select_features(range(count))
        unit_case = case.replace_inputs(np.ones(count), np.zeros((case.row_count, count)))
        reduced = replace(
            trial,
            case=case,
            second_model=trial.second_model.select_features(range(count), 1.0),
            feature_order=tuple(feature for feature in trial.feature_order if feature < count),
        )
        for model in models:
            yield replace(reduced, case=unit_case.replace_model(model))
            yield replace(reduced, case=case.replace_model(model))
            if reduced.second_model.body.terms:
                yield replace(reduced, second_model=model)


def _shrink_background(trial: Trial[ShapleyCase]) -> Iterator[Trial[ShapleyCase]]:
    """Substitute backgrounds whose rows are all zeros or all ones, and the rounded background."""
    case = trial.case
    x, background = case.to_arrays()
    row_indices = np.arange(case.row_count)[:, None] + np.zeros_like(background)
    candidates = [
        np.zeros_like(background),
        row_indices == case.row_count - 1,
        row_indices == 0,
        row_indices >= case.row_count / 2,
        background.round(),
    ]
    for point in (np.ones_like(x), x):
        for candidate in candidates:
            yield replace(trial, case=case.replace_inputs(point, candidate))


SHRINK_PASSES: tuple[ShrinkPass, ...] = (
    shrinking.shrink_index,
    shrinking.shrink_rows,
    _shrink_to_simple_models,
    shrinking.shrink_features,
    shrinking.shrink_models,
    _shrink_background,
    shrinking.shrink_numbers,
)
