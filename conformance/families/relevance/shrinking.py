"""The shrink passes of a relevance trial."""

from collections.abc import Iterator

import numpy as np
from msgspec.structs import replace

from conformance.core.trial import Trial
from conformance.families.relevance.case import ImageCase
from conformance.generation import shrinking


def _shrink_image(trial: Trial[ImageCase]) -> Iterator[Trial[ImageCase]]:
    """Keep only the first channel, or delete rows, columns or channels."""
    indices = np.arange(trial.case.feature_count).reshape(trial.case.shape)
    crops = [indices[..., 0]] if indices.ndim == 3 else []
    for axis, length in enumerate(indices.shape):
        crops += [indices.take(kept, axis) for kept in shrinking.generate_deletions(length)]
    for crop in crops:
        cropped = shrinking.select_trial_features(trial, crop.ravel().tolist(), 0.0)
        yield replace(cropped, case=replace(cropped.case, shape=crop.shape))


def _shrink_to_linear(trial: Trial[ImageCase]) -> Iterator[Trial[ImageCase]]:
    for model in shrinking.list_simple_linear_models(trial.case.feature_count):
        case = trial.case.replace_model(model)
        yield replace(trial, case=case, second_model=model.apply_affine(-1.0))


SHRINK_PASSES = (
    shrinking.shrink_index,
    _shrink_image,
    _shrink_to_linear,
    shrinking.shrink_models,
    shrinking.shrink_numbers,
)
