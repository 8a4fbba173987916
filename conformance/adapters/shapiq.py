"""The explainers of shapiq, and its Shapley value approximators on the marginal imputer.

The imputer's documented `sample_size` is 100 background rows, and it takes no row weights.
"""

from typing import Any

from conformance.families.indices import banzhaf, interactions
from conformance.families.native import native
from conformance.families.shapley import shapley
from conformance.games.enumeration import BatchModel
from conformance.models.formulas import Array

_declare_approximator = shapley(sampled=True, max_background=100, budget="budget")


def _approximate_values(
    method: str, model: BatchModel, x: Array, background: Array, seed: int | None, budget: int
) -> Any:
    import shapiq.approximator

    game = shapiq.MarginalImputer(model, background, x=x, random_state=seed)
    approximator = getattr(shapiq.approximator, method)(len(x), random_state=seed)
    values = approximator.approximate(budget, game)
    return [values[(feature,)] for feature in range(len(x))]


@_declare_approximator
def kernel(
    model: BatchModel, x: Array, background: Array, seed: int | None = None, budget: int = 256
) -> Any:
    """KernelSHAP.

    Its docstring promises estimates of the Shapley values.
    """
    return _approximate_values("KernelSHAP", model, x, background, seed, budget)


@_declare_approximator
def unbiased_kernel(
    model: BatchModel, x: Array, background: Array, seed: int | None = None, budget: int = 256
) -> Any:
    """UnbiasedKernelSHAP.

    Its docstring promises estimates of the Shapley values.
    """
    return _approximate_values("UnbiasedKernelSHAP", model, x, background, seed, budget)


@_declare_approximator
def permutation(
    model: BatchModel, x: Array, background: Array, seed: int | None = None, budget: int = 256
) -> Any:
    """PermutationSamplingSV.

    Its docstring promises estimates of the Shapley values.
    """
    return _approximate_values("PermutationSamplingSV", model, x, background, seed, budget)


@_declare_approximator
def stratified(
    model: BatchModel, x: Array, background: Array, seed: int | None = None, budget: int = 512
) -> Any:
    """StratifiedSamplingSV, at a budget that reaches every stratum of twelve features.

    Its docstring promises estimates of the Shapley values.
    """
    return _approximate_values("StratifiedSamplingSV", model, x, background, seed, budget)


@_declare_approximator
def svarm(
    model: BatchModel, x: Array, background: Array, seed: int | None = None, budget: int = 256
) -> Any:
    """SVARM.

    Its docstring promises estimates of the Shapley values.
    """
    return _approximate_values("SVARM", model, x, background, seed, budget)


def _explain_tabular(model: Any, x: Array, background: Array, **options: Any) -> Any:
    """Run TabularExplainer with a budget that covers every coalition."""
    import shapiq

    return shapiq.TabularExplainer(model, background, **options).explain(x, budget=2 ** len(x))


# Its regressions weigh the empty and the full coalition heavily, in place of a constraint. That
# leaves about eight digits.
_ENUMERATION_CLAIMS: dict[str, Any] = {"max_features": 8, "precision": "float32"}


@interactions(**_ENUMERATION_CLAIMS, max_background=100, off_diagonal="full")
def tabular_interactions(model: BatchModel, x: Array, background: Array) -> Any:
    """TabularExplainer with k-SII of order two.

    Its docstring promises the k-Shapley interaction index, whose pairs are those of the Shapley
    interaction index.
    """
    values = _explain_tabular(model, x, background, index="k-SII", max_order=min(len(x), 2))
    return [[values[tuple(sorted({i, j}))] for j in range(len(x))] for i in range(len(x))]


@banzhaf(max_features=8, max_background=100)
def tabular_banzhaf(model: BatchModel, x: Array, background: Array) -> Any:
    """TabularExplainer with FBII of order one.

    Its docstring says that this index becomes the Banzhaf value at order one.
    """
    values = _explain_tabular(model, x, background, index="FBII", max_order=1)
    return [values[(feature,)] for feature in range(len(x))]


def _extract_values(explanation: Any, feature_count: int) -> Any:
    return explanation.baseline_value, [explanation[(feature,)] for feature in range(feature_count)]


@native(**_ENUMERATION_CLAIMS, max_background=100, models=["sklearn_linear", "sklearn_tree"])
def tabular(model: Any, x: Array, background: Array) -> Any:
    """TabularExplainer with its default, the marginal imputer.

    Its docstring promises Shapley values. baseline_value is documented as the empty coalition's.
    """
    margin = getattr(model, "decision_function", model.predict)
    return _extract_values(_explain_tabular(lambda rows: margin(rows), x, background), len(x))


@native(**_ENUMERATION_CLAIMS, max_background=1, models=["sklearn_linear", "sklearn_tree"])
def tabular_baseline(model: Any, x: Array, background: Array) -> Any:
    """TabularExplainer with the baseline imputer.

    The docstring of BaselineImputer accepts a single row as the baseline. baseline_value is
    documented as the empty coalition's.
    """
    margin = getattr(model, "decision_function", model.predict)
    return _extract_values(
        _explain_tabular(lambda rows: margin(rows), x, background, imputer="baseline"), len(x)
    )


_TREE_CLAIMS: dict[str, Any] = {
    "several_outputs": True,
    "missing": True,
    "max_features": 100_000,
    "declines": [
        "Expected CatBoost JSON model with an 'oblivious_trees' entry",
        "GradientBoosting models with a custom `init` estimator are not supported",
        "supported by the internal categorical tree representation",
    ],
}


@native(**_TREE_CLAIMS, game="path")
def tree(model: Any, x: Array, background: None, output: int | None = None) -> Any:
    """TreeExplainer in its default, path-dependent mode.

    Its docstring promises values that are exact in float64 at any depth and sum to the prediction,
    for scikit-learn, XGBoost, LightGBM and CatBoost models.
    """
    import shapiq

    return _extract_values(shapiq.TreeExplainer(model, class_index=output).explain(x), len(x))


@native(**_TREE_CLAIMS)
def tree_interventional(model: Any, x: Array, background: Array, output: int | None = None) -> Any:
    """TreeExplainer in interventional mode.

    Its docstring says that an absent feature takes its values in the reference data.
    """
    import shapiq

    options = {"mode": "interventional", "reference_dataset": background, "class_index": output}
    return _extract_values(shapiq.TreeExplainer(model, **options).explain(x), len(x))
