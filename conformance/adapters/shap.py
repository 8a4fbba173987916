"""The explainers of shap.

Documented limits: the tabular masker keeps `max_samples=100` background rows, and KernelExplainer
keeps ten features (`l1_reg="num_features(10)"`). The samplers draw from NumPy's global generator.
"""

from typing import Any

import numpy as np

from conformance.families.indices import interactions, owen
from conformance.families.native import native
from conformance.families.shapley import shapley
from conformance.games.enumeration import BatchModel
from conformance.models.formulas import Array


def _attach_weights(background: Array, weights: Array | None) -> Any:
    """Return `background` with `weights` in the format that `shap.kmeans` returns."""
    from shap.utils._legacy import DenseData

    if weights is None:
        return background
    return DenseData(background, list(range(background.shape[1])), None, np.array(weights))


@shapley(max_background=100)
def exact(model: BatchModel, x: Array, background: Array) -> Any:
    """ExactExplainer.

    Its docstring promises Shapley values by exact enumeration.
    """
    import shap

    return shap.ExactExplainer(model, background)(x[None], silent=True).values[0]


@shapley(max_features=10, weighted=True)
def kernel(model: BatchModel, x: Array, background: Array, weights: Array | None = None) -> Any:
    """KernelExplainer, whose default budget covers every coalition of ten features.

    Its docstring says that the fitted importances are Shapley values.
    """
    import shap

    explainer = shap.KernelExplainer(model, _attach_weights(background, weights))
    return explainer.shap_values(x, silent=True)


@shapley(sampled=True, max_features=10, weighted=True, budget="nsamples")
def kernel_sampled(
    model: BatchModel,
    x: Array,
    background: Array,
    weights: Array | None = None,
    nsamples: int = 200,
) -> Any:
    """KernelExplainer with 200 coalitions, which samples from eight features up.

    Its docstring says that the fitted importances are Shapley values.
    """
    import shap

    explainer = shap.KernelExplainer(model, _attach_weights(background, weights))
    return explainer.shap_values(x, nsamples=nsamples, silent=True)


@shapley(sampled=True, max_background=100, budget="max_evals")
def permutation(
    model: BatchModel, x: Array, background: Array, seed: int | None = None, max_evals: int = 500
) -> Any:
    """PermutationExplainer.

    Its docstring promises an approximation of the Shapley values, with efficiency.
    """
    import shap

    explainer = shap.PermutationExplainer(model, background, seed=seed)
    return explainer(x[None], max_evals=max_evals, silent=True).values[0]


@shapley(sampled=True, weighted=True, budget="nsamples")
def sampling(
    model: BatchModel,
    x: Array,
    background: Array,
    weights: Array | None = None,
    nsamples: int = 2000,
) -> Any:
    """SamplingExplainer, at the budget that calling the explainer object uses.

    Its docstring promises SHAP values under independent features. It does not mention weights.
    """
    import shap

    explainer = shap.SamplingExplainer(model, _attach_weights(background, weights))
    return explainer.shap_values(x, nsamples=nsamples, silent=True)


@interactions(taylor=True, max_background=100, max_features=8)
def exact_interactions(model: BatchModel, x: Array, background: Array) -> Any:
    """ExactExplainer with interactions=True.

    Its source calls these Shapley-Taylor interaction values. Its docstring does not describe them.
    """
    import shap

    explainer = shap.ExactExplainer(model, background)
    values = explainer(x[None], interactions=True, silent=True).values[0]
    return np.diag(values) if values.ndim == 1 else values  # a vector, if x is the background


@owen(binary=True, max_background=100, max_features=7)
def partition(model: BatchModel, x: Array, background: Array, groups: list[Any]) -> Any:
    """PartitionExplainer, on trees that its default of 500 evaluations exhausts.

    Its docstring promises Owen values, computed recursively through the hierarchy.
    """
    import shap

    linkage: list[list[int]] = []

    def add_cluster(node: Any) -> tuple[int, int]:
        if isinstance(node, int):
            return node, 1
        (left, left_size), (right, right_size) = map(add_cluster, node)
        size = left_size + right_size
        linkage.append([left, right, size, size])
        return len(x) + len(linkage) - 1, size

    add_cluster(groups)
    masker = shap.maskers.Partition(background, clustering=np.array(linkage, dtype=float))
    return shap.PartitionExplainer(model, masker)(x[None], silent=True).values[0]


def _select_output(explanation: Any, output: int | None) -> Any:
    index = (0,) if output is None else (0, ..., output)
    return explanation.base_values[index], explanation.values[index]


@native(models=["sklearn_linear"], several_outputs=True, max_background=100, max_features=100_000)
def linear(model: Any, x: Array, background: Array, output: int | None = None) -> Any:
    """LinearExplainer.

    Its docstring promises interventional SHAP values of the margin.
    """
    import shap

    return _select_output(shap.LinearExplainer(model, background)(x[None]), output)


_TREE_CLAIMS: dict[str, Any] = {
    "several_outputs": True,
    "missing": True,
    "integer_codes": True,
    "max_features": 100_000,
    "declines": [
        "GradientBoostingClassifier is only supported for binary classification",
        "Unsupported init model type",
        "Model type not yet supported by TreeExplainer",
        "are not yet supported by shap's own algorithms",
        "Multi-output HistGradientBoostingClassifier models are not yet supported",
        "XGBoost with boosted random forest is not yet supported",
        "vector-leaf is not yet supported",
        "Predicting SHAP feature contributions is not implemented for linear trees",
        "Non-identity {Scale} for feature importance is not supported",
    ],
}
# Its interventional algorithm holds leaf values and thresholds in single precision.
_INTERVENTIONAL_CLAIMS: dict[str, Any] = _TREE_CLAIMS | {
    "max_background": 100,
    "precision": "float32",
}
_INTERACTION_CLAIMS: dict[str, Any] = _INTERVENTIONAL_CLAIMS | {"max_features": 12}


@native(**_INTERVENTIONAL_CLAIMS)
def tree(model: Any, x: Array, background: Array, output: int | None = None) -> Any:
    """TreeExplainer with a background.

    Its docstring promises exact interventional values for XGBoost, LightGBM, CatBoost and most of
    scikit-learn's trees, which with the expected value sum to the model's raw output.
    """
    import shap

    return _select_output(shap.TreeExplainer(model, background)(x[None]), output)


@native(**_TREE_CLAIMS, game="path")
def tree_path(model: Any, x: Array, background: None, output: int | None = None) -> Any:
    """TreeExplainer without a background.

    Its docstring promises exact values over the training rows that went down each path, which with
    the expected value sum to the model's raw output.
    """
    import shap

    return _select_output(shap.TreeExplainer(model, background)(x[None]), output)


@native(**_INTERACTION_CLAIMS, off_diagonal="half")
def tree_interactions(model: Any, x: Array, background: Array, output: int | None = None) -> Any:
    """TreeExplainer with a background and interactions=True.

    The docstring of shap_interaction_values says that each row sums to its feature's SHAP value.
    It sets no condition on feature_perturbation.
    """
    import shap

    return _select_output(shap.TreeExplainer(model, background)(x[None], interactions=True), output)
