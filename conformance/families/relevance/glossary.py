"""The glossary entry's worked example of a relevance map."""

import functools
from typing import NamedTuple

import numpy as np

from conformance.core.case import to_tuples
from conformance.families.relevance.case import ImageCase
from conformance.families.relevance.explainers import occlusion_map
from conformance.families.relevance.oracle import build_ranking
from conformance.generation.glossary import IMAGE_SHAPE, PIXEL_COUNT, generate_glossary_data
from conformance.models.formulas import Array, Feature, make_sum
from conformance.models.model import Model


class FlippingResult(NamedTuple):
    relevance: Array
    order: list[int]  # the pixels, most relevant first
    morf_curve: Array  # the output after each flip, most relevant first
    lerf_curve: Array  # the output after each flip, least relevant first


@functools.cache
def get_glossary_case() -> ImageCase:
    """Return the image of a seven, with the least-squares classifier of the training images."""
    data = generate_glossary_data()
    weights = np.linalg.lstsq(data.training_images, data.training_labels)[0].tolist()
    body = make_sum((weight, Feature(pixel)) for pixel, weight in enumerate(weights))
    return ImageCase(
        model=Model(PIXEL_COUNT, body, "linear"),
        shape=IMAGE_SHAPE,
        image=to_tuples(data.seven),
        baseline=(0.0,) * PIXEL_COUNT,
    )


def flip_pixels(image: Array) -> FlippingResult:
    """Rank the pixels of `image` against a zero baseline and invert them, as the entry does."""
    case = get_glossary_case()
    relevance = occlusion_map(case.model, image, case.baseline)
    ranking = build_ranking(case.replace_arrays(image=image, baseline=1 - image), relevance[None])
    morf_order = np.argsort(-relevance, kind="stable")
    return FlippingResult(
        relevance=relevance,
        order=morf_order.tolist(),
        morf_curve=ranking.compute_curve(morf_order),
        lerf_curve=ranking.compute_curve(np.argsort(relevance, kind="stable")),
    )
