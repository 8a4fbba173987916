"""The reference explainers, which every law must accept.

Each imports its implementation when it is first called, so that checking one of them does not
import the oracles of the other families.
"""

from typing import Any

import numpy as np

from conformance.families.counterfactual import counterfactual as declare_counterfactual
from conformance.families.eerm import eerm as declare_eerm
from conformance.families.indices import banzhaf as declare_banzhaf
from conformance.families.indices import grouped as declare_grouped
from conformance.families.indices import interactions as declare_interactions
from conformance.families.indices import owen as declare_owen
from conformance.families.lime_segments import lime_image as declare_lime_image
from conformance.families.lime_segments import lime_text as declare_lime_text
from conformance.families.lime_tabular import lime_tabular as declare_lime_tabular
from conformance.families.native import native as declare_native
from conformance.families.network import network as declare_network
from conformance.families.relevance import relevance as declare_relevance
from conformance.families.shapley import shapley as declare_shapley
from conformance.families.surrogate import surrogate as declare_surrogate
from conformance.games.enumeration import BatchModel, exact_shapley
from conformance.models.formulas import Array

LIBRARY = None


@declare_shapley(weighted=True)
def shapley(model: BatchModel, x: Array, background: Array, weights: Array | None = None) -> Array:
    """Exact values, by enumerating every coalition."""
    return exact_shapley(model, x, background, weights=weights)


@declare_shapley(sampled=True, weighted=True, budget="orderings")
def permutation(
    model: BatchModel,
    x: Array,
    background: Array,
    weights: Array | None = None,
    seed: int | None = None,
    orderings: int = 16,
) -> Array:
    """The mean marginal gain along 16 random orderings of the features."""
    feature_count = len(x)
    ranks = np.random.default_rng(seed).random((orderings, feature_count)).argsort(axis=1)
    is_present = ranks[:, None, None, :] < np.arange(feature_count + 1)[:, None, None]
    rows = np.where(is_present, x, background).reshape(-1, feature_count)
    outputs = np.reshape(model(rows), (orderings, feature_count + 1, len(background)))
    gains = np.diff(np.average(outputs, axis=2, weights=weights), axis=1)
    values: Array = np.take_along_axis(gains, ranks, axis=1).mean(axis=0)
    return values


@declare_surrogate(kernel="gaussian", max_features=9)
def surrogate(model: BatchModel, x: Array, width: float) -> tuple[float, Array]:
    """The least-squares plane under a Gaussian, by quadrature."""
    from conformance.families.surrogate.explainers import gaussian_surrogate

    return gaussian_surrogate(model, x, width)


@declare_lime_tabular(sampled=True, adjustable_kernel=True, budget="samples")
def lime_tabular(
    model: BatchModel,
    x: Array,
    data: Array,
    categorical: list[int],
    kernel_width: float | None = None,
    seed: int | None = None,
    samples: int = 5000,
) -> Any:
    """LIME on quartile bins."""
    from conformance.families.lime_tabular.explainers import tabular_lime

    return tabular_lime(
        model, x, data, categorical, kernel_width=kernel_width, samples=samples, seed=seed
    )


@declare_lime_text(sampled=True)
def lime_text(model: Any, text: str, seed: int | None = None) -> Any:
    """A least-squares fit to words switched on and off."""
    from conformance.families.lime_segments.explainers import text_lime

    return text_lime(model, text, seed=seed)


@declare_lime_image(sampled=True)
def lime_image(model: BatchModel, image: Array, segments: Array, seed: int | None = None) -> Any:
    """A least-squares fit to superpixels switched on and off."""
    from conformance.families.lime_segments.explainers import image_lime

    return image_lime(model, image, segments, seed=seed)


@declare_counterfactual(minimal=True, models=["linear", "single_index"])
def counterfactual(
    model: BatchModel, x: Array, threshold: float, lower: Array, upper: Array
) -> Array | None:
    """The nearest valid point, by bisection along the gradient."""
    from conformance.families.counterfactual.explainers import nearest_counterfactual

    return nearest_counterfactual(model, x, threshold, lower, upper)


@declare_relevance
def relevance(model: BatchModel, image: Array, baseline: Array) -> Array:
    """The drop from setting each pixel alone to the baseline."""
    from conformance.families.relevance.explainers import occlusion_map

    return occlusion_map(model, image, baseline)


@declare_eerm(rank_deficient=True)
def eerm(X: Array, y: Array, user: Array, alpha: float) -> Array:
    """The minimiser in closed form."""
    from conformance.families.eerm.oracle import eerm_fit

    return eerm_fit(X, y, user, alpha)


@declare_interactions(max_features=8)
def interactions(model: BatchModel, x: Array, background: Array) -> Array:
    """The Shapley interaction index, from every coalition."""
    from conformance.games.coalitions import compute_coalition_values
    from conformance.games.indices import compute_interaction_matrix

    return compute_interaction_matrix(compute_coalition_values(model, x, background), "half")


@declare_owen(max_features=8)
def owen(model: BatchModel, x: Array, background: Array, groups: list[Any]) -> Array:
    """Owen values, from every coalition."""
    from conformance.games.coalitions import compute_coalition_values
    from conformance.games.indices import compute_owen_values

    return compute_owen_values(compute_coalition_values(model, x, background), groups)


@declare_grouped(max_features=8)
def grouped(model: BatchModel, x: Array, background: Array, groups: list[Any]) -> Array:
    """The Shapley values of the groups, from every coalition."""
    from conformance.games.coalitions import compute_coalition_values
    from conformance.games.indices import compute_group_values

    return compute_group_values(compute_coalition_values(model, x, background), groups)


@declare_banzhaf(max_features=8)
def banzhaf(model: BatchModel, x: Array, background: Array) -> Array:
    """Banzhaf values, from every coalition."""
    from conformance.games.coalitions import compute_coalition_values
    from conformance.games.indices import compute_banzhaf_values

    return compute_banzhaf_values(compute_coalition_values(model, x, background))


@declare_native(several_outputs=True, missing=True, integer_codes=True)
def native(model: Any, x: Array, background: Array, output: int | None = None) -> Any:
    """Enumeration on a fitted model's own margin."""
    from conformance.families.native.explainers import compute_margin_shapley

    return compute_margin_shapley(model, x, background, output)


@declare_network(method="integrated_gradients", quadrature_order=2)
def network(model: Any, inputs: Any, baselines: Any, targets: Any) -> Any:
    """Integrated gradients by the midpoint rule."""
    from conformance.families.network.explainers import integrate_gradients

    return integrate_gradients(model, inputs, baselines, targets, steps=50)
