"""The tabular, text and image explainers of lime.

Documented settings: 5,000 samples, ten features kept (`num_features`), a ridge penalty of 1, and
no bins for a sparse matrix. The text and image kernels leave a weighted design whose smallest
eigenvalue is near 100, so their ridge shrinks a weight by about 1%; they claim twice that.
"""

from typing import Any

import numpy as np

from conformance.families.lime_segments import lime_image, lime_text
from conformance.families.lime_tabular import lime_tabular
from conformance.games.enumeration import BatchModel
from conformance.models.formulas import Array

LIBRARY = "lime.lime_base"


def _explain_row(
    model: BatchModel, x: Any, data: Any, sample_count: int, feature_count: int = 10, **options: Any
) -> Any:
    from lime.lime_tabular import LimeTabularExplainer

    explainer = LimeTabularExplainer(data, mode="regression", **options)
    explanation = explainer.explain_instance(
        x, model, num_features=feature_count, num_samples=sample_count
    )
    # In regression mode, label 0 holds the negated weights.
    return explanation.intercept[1], dict(explanation.local_exp[1]), explanation.local_pred[0]


@lime_tabular(sampled=True, top=10, sparse=True, adjustable_kernel=True, budget="num_samples")
def tabular(
    model: BatchModel,
    x: Any,
    data: Any,
    categorical: list[int],
    kernel_width: float | None = None,
    seed: int | None = None,
    num_samples: int = 5000,
) -> Any:
    """LimeTabularExplainer with its defaults: quartile bins.

    Its docstring describes how it samples and what it fits, and gives no formula for a weight.
    """
    options: Any = {"categorical_features": categorical, "kernel_width": kernel_width}
    return _explain_row(model, x, data, num_samples, random_state=seed, **options)


@lime_tabular(sampled=True, bins=None, top=10, sparse=True, adjustable_kernel=True)
def tabular_continuous(
    model: BatchModel,
    x: Any,
    data: Any,
    categorical: list[int],
    kernel_width: float | None = None,
    seed: int | None = None,
) -> Any:
    """LimeTabularExplainer with discretize_continuous=False.

    Its docstring describes how it samples and what it fits, and gives no formula for a weight.
    """
    options: Any = {"categorical_features": categorical, "kernel_width": kernel_width}
    return _explain_row(
        model, x, data, 5000, random_state=seed, discretize_continuous=False, **options
    )


@lime_tabular(sampled=True, bins="decile", kernel_width=5, top=4)
def tabular_decile(
    model: BatchModel, x: Array, data: Array, categorical: list[int], seed: int | None = None
) -> Any:
    """LimeTabularExplainer with decile bins, kernel width 5 and four features.

    Its docstring describes how it samples and what it fits, and gives no formula for a weight.
    """
    options: Any = {"categorical_features": categorical, "discretizer": "decile", "kernel_width": 5}
    return _explain_row(model, x, data, 5000, feature_count=4, random_state=seed, **options)


@lime_tabular(sampled=True, bins="entropy", top=10)
def tabular_entropy(
    model: BatchModel,
    x: Array,
    data: Array,
    categorical: list[int],
    labels: Array,
    seed: int | None = None,
) -> Any:
    """LimeTabularExplainer with entropy bins.

    Its docstring describes how it samples and what it fits, and gives no formula for a weight.
    """
    options: Any = {
        "categorical_features": categorical,
        "discretizer": "entropy",
        "training_labels": labels,
    }
    return _explain_row(model, x, data, 5000, random_state=seed, **options)


@lime_text(sampled=True, bias=0.02, max_features=10)
def text(model: Any, text: str, seed: int | None = None) -> Any:
    """LimeTextExplainer.

    Its docstring describes how it samples and what it fits, and gives no formula for a weight.
    """
    from lime.lime_text import LimeTextExplainer

    explainer = LimeTextExplainer(random_state=seed)
    explanation = explainer.explain_instance(text, lambda texts: model(texts)[:, None], labels=[0])
    return explanation.intercept[0], dict(explanation.as_list(0)), explanation.local_pred[0]


@lime_image(sampled=True, bias=0.02)
def image(model: BatchModel, image: Array, segments: Array, seed: int | None = None) -> Any:
    """LimeImageExplainer, on the given segments.

    Its docstring describes how it samples and what it fits, and gives no formula for a weight.
    """
    from lime.lime_image import LimeImageExplainer

    explanation = LimeImageExplainer(random_state=seed).explain_instance(
        image, lambda images: np.reshape(model(images), (-1, 1)), segmentation_fn=lambda _: segments
    )
    return explanation.intercept[0], dict(explanation.local_exp[0]), explanation.local_pred[0]
