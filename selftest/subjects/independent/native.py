"""Correct and faulty explainers of fitted models, written from the public contract alone."""

import math
from functools import partial

import numpy as np

import conformance
from subjects.independent.tree_readers import Leaf, get_library_name, read_trees

SKLEARN_TREE_MODELS = ["sklearn_tree", "sklearn_forest", "sklearn_boosting", "sklearn_histogram"]
ALL_MODELS = [*SKLEARN_TREE_MODELS, "xgboost", "lightgbm", "catboost", "sklearn_linear"]
BROAD_CLAIMS = {"several_outputs": True, "missing": True}
declare_path_explainer = partial(conformance.native, game="path", **BROAD_CLAIMS)


def select_output(outputs, output):
    return outputs if outputs.ndim == 1 else outputs[:, -1 if output is None else output]


def predict_margin(model, rows):
    if get_library_name(model) == "xgboost":
        return model.predict(rows, output_margin=True)
    if get_library_name(model) == "lightgbm":
        return model.predict(rows, raw_score=True)
    if get_library_name(model) == "catboost":
        return model.predict(rows, prediction_type="RawFormulaVal")
    for name in ("decision_function", "predict_proba"):
        if hasattr(model, name):
            return getattr(model, name)(rows)
    has_log_link = getattr(model, "loss", None) in ("poisson", "gamma")
    return np.log(model.predict(rows)) if has_log_link else model.predict(rows)


def build_coalition_masks(feature_count):
    return (np.arange(2**feature_count)[:, None] >> np.arange(feature_count) & 1).astype(bool)


def compute_coalition_values(predict, x, background, output, dtype=float):
    rows = np.where(build_coalition_masks(len(x))[:, None], x, background).reshape(-1, len(x))
    return (
        select_output(predict(rows), output).astype(dtype).reshape(-1, len(background)).mean(axis=1)
    )


def compute_interaction_index(coalition_values, *players):
    """Return the Shapley interaction index of `players`. For one player it is the Shapley value."""
    feature_count = len(coalition_values).bit_length() - 1
    gains = coalition_values.reshape([2] * feature_count).T
    for player in players:
        gains = np.diff(gains, axis=player)
    other_count = feature_count - len(players)
    weights = [
        1 / ((other_count + 1) * math.comb(other_count, size))
        for size in build_coalition_masks(other_count).sum(axis=1)
    ]
    return gains.ravel() @ np.array(weights, coalition_values.dtype)


def compute_shapley_values(coalition_values):
    return coalition_values[0], np.array(
        [
            compute_interaction_index(coalition_values, i)
            for i in range(len(coalition_values).bit_length() - 1)
        ]
    )


def compute_interaction_matrix(coalition_values, pair_fraction):
    base_value, values = compute_shapley_values(coalition_values)
    features = range(len(values))
    pairs = np.array(
        [
            [
                compute_interaction_index(coalition_values, *sorted({i, j})) * (i != j)
                for j in features
            ]
            for i in features
        ]
    )
    return base_value, pair_fraction * pairs + np.diag(values - pairs.sum(axis=1) / 2)


def compute_path_values(model, x, output, fault=None):
    """Compute path-dependent values from the expectation of every tree under every coalition."""
    intercept, trees = read_trees(model, x, output, fault)
    masks = build_coalition_masks(len(x))

    def compute_expectation(node):
        if isinstance(node, Leaf):
            return np.full(len(masks), node.value, float)
        total_weight = float(node.left.weight) + float(node.right.weight)
        left_fraction = float(node.left.weight) / total_weight if total_weight else 0.5
        left_fraction = np.where(masks[:, node.feature], float(node.goes_left), left_fraction)
        return left_fraction * compute_expectation(node.left) + (
            1 - left_fraction
        ) * compute_expectation(node.right)

    return compute_shapley_values(
        sum(
            (factor * compute_expectation(root) for factor, root in trees),
            np.full(len(masks), float(intercept)),
        )
    )


@conformance.native(models=ALL_MODELS, integer_codes=True, **BROAD_CLAIMS)
def enumerated_margin(model, x, background, output=None):
    return compute_shapley_values(
        compute_coalition_values(partial(predict_margin, model), x, background, output)
    )


@conformance.native(models=ALL_MODELS, scale="probability", integer_codes=True, **BROAD_CLAIMS)
def enumerated_probability(model, x, background, output=None):
    return compute_shapley_values(
        compute_coalition_values(model.predict_proba, x, background, output)
    )


@conformance.native(models=ALL_MODELS, off_diagonal="half", **BROAD_CLAIMS)
def halved_interactions(model, x, background, output=None):
    return compute_interaction_matrix(
        compute_coalition_values(partial(predict_margin, model), x, background, output), 0.5
    )


@conformance.native(off_diagonal="full", **BROAD_CLAIMS)
def whole_interactions(model, x, background, output=None):
    return compute_interaction_matrix(
        compute_coalition_values(partial(predict_margin, model), x, background, output), 1
    )


@conformance.native(precision="float32", **BROAD_CLAIMS)
def single_precision(model, x, background, output=None):
    return compute_shapley_values(
        compute_coalition_values(partial(predict_margin, model), x, background, output, np.float32)
    )


@declare_path_explainer()
def tree_reader(model, x, background, output=None):
    return compute_path_values(model, x, output)


@declare_path_explainer(models=["sklearn_tree"])
def uncast_input(model, x, background, output=None):
    """Compares the float64 input with thresholds that the tree applies to float32."""
    return compute_path_values(model, x, output, "double")


@declare_path_explainer(models=["sklearn_forest"])
def unweighted_covers(model, x, background, output=None):
    """Weights nodes by their rows, ignoring sample weights."""
    return compute_path_values(model, x, output, "counts")


@declare_path_explainer(models=["sklearn_tree"])
def nan_falls_right(model, x, background, output=None):
    """Lets NaN fail the comparison instead of following the learned direction."""
    return compute_path_values(model, x, output, "nan")


@declare_path_explainer(models=["sklearn_boosting"])
def first_class_stages(model, x, background, output=None):
    """Reads the trees of class 0 regardless of `output`."""
    return compute_path_values(model, x, output, "class")


@declare_path_explainer(models=["sklearn_histogram"])
def histogram_in_float32(model, x, background, output=None):
    """Casts the input to float32, which histogram boosting does not."""
    return compute_path_values(model, x, output, "single")


@declare_path_explainer(models=["xgboost"])
def ties_go_left(model, x, background, output=None):
    """Uses <= where XGBoost uses <."""
    return compute_path_values(model, x, output, "tie")


@declare_path_explainer(models=["xgboost"])
def nan_always_left(model, x, background, output=None):
    """Ignores each split's default direction."""
    return compute_path_values(model, x, output, "nan")


@declare_path_explainer(models=["xgboost"])
def past_best_iteration(model, x, background, output=None):
    """Includes the rounds after the best one under early stopping."""
    return compute_path_values(model, x, output, "best")


@declare_path_explainer(models=["xgboost"])
def unweighted_dart(model, x, background, output=None):
    """Ignores the weights that DART gives its trees."""
    return compute_path_values(model, x, output, "dart")


@declare_path_explainer(models=["xgboost"])
def intercept_without_log(model, x, background, output=None):
    """Adds the base score without its log link."""
    return compute_path_values(model, x, output, "link")


@declare_path_explainer(models=["lightgbm"])
def hessian_covers(model, x, background, output=None):
    """Weights nodes by their Hessians instead of their rows."""
    return compute_path_values(model, x, output, "hessian")


@declare_path_explainer(models=["lightgbm"])
def first_category_only(model, x, background, output=None):
    """Sends only the first category of a split's set to the left."""
    return compute_path_values(model, x, output, "category")


@declare_path_explainer(models=["lightgbm"])
def unseen_nan_takes_default(model, x, background, output=None):
    """Sends NaN in the default direction at splits where LightGBM reads it as zero."""
    return compute_path_values(model, x, output, "nan")


@declare_path_explainer(models=["catboost"])
def nan_always_smallest(model, x, background, output=None):
    """Treats NaN as the smallest value even under nan_mode Max."""
    return compute_path_values(model, x, output, "nan")


@conformance.native(models=["sklearn_histogram"])
def response_scale(model, x, background):
    """Explains predict under a log link, instead of its log."""
    return compute_shapley_values(
        compute_coalition_values(
            getattr(model, "decision_function", model.predict), x, background, None
        )
    )


@conformance.native(**BROAD_CLAIMS)
def distinct_background(model, x, background, output=None):
    """Drops repeated background rows, and so their weight."""
    return compute_shapley_values(
        compute_coalition_values(
            partial(predict_margin, model), x, np.unique(background, axis=0), output
        )
    )


@conformance.native(**BROAD_CLAIMS)
def zero_filled_background(model, x, background, output=None):
    """Replaces NaN in the background with zero."""
    return compute_shapley_values(
        compute_coalition_values(
            partial(predict_margin, model), x, np.nan_to_num(background), output
        )
    )


@conformance.native(scale="probability", **BROAD_CLAIMS)
def class_zero_means_default(model, x, background, output=None):
    """Treats output=0 as None, and explains the last class."""
    return compute_shapley_values(
        compute_coalition_values(model.predict_proba, x, background, output or None)
    )


@conformance.native(models=["xgboost", "lightgbm"], scale="probability")
def rescaled_log_odds(model, x, background):
    """Rescales the margin's values to sum to the change in probability."""
    _, values = compute_shapley_values(
        compute_coalition_values(partial(predict_margin, model), x, background, None)
    )
    coalition_values = compute_coalition_values(model.predict_proba, x, background, None)
    return coalition_values[0], values * (coalition_values[-1] - coalition_values[0]) / (
        values.sum() or 1
    )


@conformance.native(off_diagonal="half", **BROAD_CLAIMS)
def shapley_on_diagonal(model, x, background, output=None):
    """Does not subtract the pair interactions from the diagonal."""
    base_value, matrix = compute_interaction_matrix(
        compute_coalition_values(partial(predict_margin, model), x, background, output), 0.5
    )
    np.fill_diagonal(matrix, matrix.sum(axis=1))
    return base_value, matrix


CORRECT = [
    enumerated_margin,
    enumerated_probability,
    halved_interactions,
    whole_interactions,
    single_precision,
    tree_reader,
]

FAULTY = [
    uncast_input,
    unweighted_covers,
    nan_falls_right,
    first_class_stages,
    histogram_in_float32,
    ties_go_left,
    nan_always_left,
    past_best_iteration,
    unweighted_dart,
    intercept_without_log,
    hessian_covers,
    first_category_only,
    unseen_nan_takes_default,
    nan_always_smallest,
    response_scale,
    distinct_background,
    zero_filled_background,
    class_zero_means_default,
    rescaled_log_odds,
    shapley_on_diagonal,
]
