"""The implementations of exact Shapley values that the benchmark compares, and its models."""

import itertools
import math

import numpy as np

from conformance import exact_shapley


def build_cheap_model(feature_count):
    weights = np.random.default_rng(0).normal(size=feature_count) / math.sqrt(feature_count)
    return lambda rows: np.tanh(rows @ weights)


def build_small_network(feature_count):
    rng = np.random.default_rng(0)
    hidden, bias, output = (
        rng.normal(size=(feature_count, 32)),
        rng.normal(size=32),
        rng.normal(size=32),
    )
    return lambda rows: np.maximum(rows @ hidden + bias, 0) @ output


def prepare_model_only(model, x, background):
    """Prepare the lower bound: evaluate as many rows as enumeration, in prebuilt batches.

    A batch has at most 4096 rows, so that it fits in the CPU cache.
    """
    row_count = len(background) << len(x)
    batch = np.asfortranarray(np.random.default_rng(0).normal(size=(min(row_count, 4096), len(x))))

    def run():
        for _ in range(row_count // len(batch)):
            model(batch)

    return run


def prepare_exact_shapley(model, x, background):
    return lambda: exact_shapley(model, x, background)


def prepare_textbook(model, x, background):
    feature_count = len(x)

    def compute_coalition_value(members):
        rows = background.copy()
        rows[:, members] = x[members]
        return model(rows).mean()

    def compute_shapley_value(feature):
        others = [j for j in range(feature_count) if j != feature]
        return sum(
            (compute_coalition_value([*members, feature]) - compute_coalition_value(list(members)))
            / math.comb(feature_count - 1, size)
            for size in range(feature_count)
            for members in itertools.combinations(others, size)
        )

    return lambda: (
        np.array([compute_shapley_value(feature) for feature in range(feature_count)])
        / feature_count
    )


def prepare_shap(model, x, background):
    import shap

    explainer = shap.ExactExplainer(model, background)
    return lambda: explainer(x[None], max_evals=2 ** len(x), silent=True).values[0]


def prepare_shapiq(model, x, background):
    import shapiq

    def evaluate_coalitions(coalitions):
        rows = np.where(np.atleast_2d(coalitions)[:, None, :], x, background)
        return model(rows.reshape(-1, len(x))).reshape(-1, len(background)).mean(axis=1)

    def run():
        values = shapiq.ExactComputer(game=evaluate_coalitions, n_players=len(x))("SV", order=1)
        return np.array([values[(feature,)] for feature in range(len(x))])

    return run


def prepare_lightshap(model, x, background):
    import lightshap

    def run():
        explanation = lightshap.explain_any(
            model, x[None], background, method="permutation", how="exact", verbose=False
        )
        return explanation.shap_values[0]

    return run


MODELS = {"cheap": build_cheap_model, "network": build_small_network}
# name: (prepare function, required library, maximum feature count that finishes within seconds)
IMPLEMENTATIONS = {
    "model alone": (prepare_model_only, None, 20),
    "exact_shapley": (prepare_exact_shapley, None, 20),
    "textbook": (prepare_textbook, None, 12),
    "shap": (prepare_shap, "shap", 20),
    "shapiq": (prepare_shapiq, "shapiq", 16),
    "lightshap": (prepare_lightshap, "lightshap", 20),
}
PEERS = ("shap", "shapiq", "lightshap")
