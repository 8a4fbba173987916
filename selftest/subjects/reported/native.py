"""Explainers of fitted models, each with one fault of a kind found in public bug reports."""

import copy
import json
import math
import re
import weakref

import numpy as np

import conformance

TREE_MODELS = ["sklearn_tree", "sklearn_forest"]


def predict_margin(model, rows):
    library = type(model).__module__.split(".")[0]
    if library == "xgboost":
        return model.predict(rows, output_margin=True)
    if library == "catboost":
        return model.predict(rows, prediction_type="RawFormulaVal")
    if hasattr(model, "decision_function"):
        return model.decision_function(rows)
    if getattr(model, "loss", None) in ("poisson", "gamma"):
        return np.log(model.predict(rows))
    return model.predict(rows)


def build_coalition_masks(feature_count):
    return (np.arange(2**feature_count)[:, None] >> np.arange(feature_count) & 1).astype(bool)


def solve_game(coalition_values):
    """Return the base value and the Shapley values of a game that is indexed by bit mask."""
    feature_count = len(coalition_values).bit_length() - 1
    masks, values = build_coalition_masks(feature_count), np.zeros(feature_count)
    weights = np.array(
        [1 / (feature_count * math.comb(feature_count - 1, size)) for size in range(feature_count)]
    )
    for j in range(feature_count):
        absent_indices = np.flatnonzero(~masks[:, j])
        values[j] = weights[masks[absent_indices].sum(1)] @ (
            coalition_values[absent_indices + 2**j] - coalition_values[absent_indices]
        )
    return coalition_values[0], values


def compute_coalition_values(predict, x, background):
    rows = np.where(build_coalition_masks(len(x))[:, None], x, background).astype(float)
    outputs = np.asarray(predict(rows.reshape(-1, len(x))), float)
    return outputs.reshape(len(rows), -1).mean(1)


def explain_margin(model, x, background):
    return solve_game(
        compute_coalition_values(lambda rows: predict_margin(model, rows), x, background)
    )


def list_trees(model):
    if getattr(model, "categorical_features", None) is not None:
        raise NotImplementedError("categorical splits")
    return [estimator.tree_ for estimator in np.ravel(getattr(model, "estimators_", [model]))]


def iterate_leaves(tree, rows, weights=None):
    """Yield each leaf's value and, by feature, its weight fraction and the `rows` that pass."""
    rows = np.asarray(rows, np.float32).astype(float)
    weights = tree.weighted_n_node_samples if weights is None else weights
    stack = [(0, np.ones(rows.shape[1]), np.ones(rows.shape, bool))]
    while stack:
        node, fractions, passes = stack.pop()
        if tree.children_left[node] < 0:
            yield tree.value[node, 0, 0], fractions, passes
            continue
        j = tree.feature[node]
        goes_left = np.where(
            np.isnan(rows[:, j]),
            tree.missing_go_to_left[node] > 0,
            rows[:, j] <= tree.threshold[node],
        )
        for child, reaches_child in (
            (tree.children_left[node], goes_left),
            (tree.children_right[node], ~goes_left),
        ):
            child_fractions, child_passes = fractions.copy(), passes.copy()
            child_fractions[j] *= weights[child] / weights[node]
            child_passes[:, j] &= reaches_child
            stack.append((child, child_fractions, child_passes))


def compute_path_game(tree, x, weights=None):
    masks = build_coalition_masks(len(x))
    return sum(
        value * np.where(masks, x_passes, fractions).prod(1)
        for value, fractions, x_passes in iterate_leaves(tree, [x], weights)
    )


def edit_xgboost_model(model, edit):
    """Return a copy of `model` after `edit` has modified the JSON dump of its booster."""
    model_copy = copy.deepcopy(model)
    dump = json.loads(model_copy.get_booster().save_raw("json"))
    edit(dump["learner"]["gradient_booster"])
    model_copy.get_booster().load_model(bytearray(json.dumps(dump).encode()))
    return model_copy


def edit_lightgbm_model(model, pattern, replacement):
    """Return the margin function of `model` after a substitution in its text dump."""
    import lightgbm

    text = re.sub(r"tree_sizes=.*\n", "", model.booster_.model_to_string())
    booster = lightgbm.Booster(model_str=re.sub(pattern, replacement, text))
    return lambda rows: booster.predict(rows, raw_score=True, num_threads=1)


@conformance.native(models=TREE_MODELS, game="path", max_features=80)
def quadrature_over_leaves(model, x, background):
    """Integrates each leaf's multilinear extension with a Gauss rule that is exact for it."""
    nodes, weights = np.polynomial.legendre.leggauss(len(x) // 2 + 1)
    t, trees = (nodes[:, None] + 1) / 2, list_trees(model)
    base_value, values = 0.0, np.zeros(len(x))
    for tree in trees:
        for value, fractions, (x_passes,) in iterate_leaves(tree, [x]):
            factors = t * x_passes + (1 - t) * fractions
            other_factors = factors.prod(1, keepdims=True) / np.where(factors > 0, factors, 1)
            base_value += value * fractions.prod()
            values += value * (x_passes - fractions) * (weights / 2 @ other_factors)
    return base_value / len(trees), values / len(trees)


@conformance.native(models=TREE_MODELS, missing=True)
def closed_form_for_each_leaf(model, x, background):
    """Counts the features that must come from `x` and from a background row to reach each leaf."""
    trees, base_value, values = list_trees(model), 0.0, np.zeros(len(x))
    factorial = np.array([float(math.factorial(k)) for k in range(len(x) + 1)])
    for tree in trees:
        for value, _, passes in iterate_leaves(tree, np.vstack([x, background])):
            x_passes, rows = passes[0], passes[1:]
            base_value += value * rows.all(1).sum()
            rows = rows[(rows | x_passes).all(1)]
            from_x, from_background = x_passes & ~rows, rows & ~x_passes
            x_count, background_count = from_x.sum(1), from_background.sum(1)
            weighted_value = (
                value
                * factorial[x_count]
                * factorial[background_count]
                / factorial[x_count + background_count]
            )
            values += (weighted_value / np.maximum(x_count, 1)) @ from_x - (
                weighted_value / np.maximum(background_count, 1)
            ) @ from_background
    count = len(trees) * len(background)
    return base_value / count, values / count


@conformance.native(models=TREE_MODELS)
def thresholds_narrowed_to_float32(model, x, background):
    """Stores split thresholds in single precision, which rounds some up. After shap/shap#5116."""
    model_copy = copy.deepcopy(model)
    for tree in list_trees(model_copy):
        tree.threshold[:] = tree.threshold.astype(np.float32)
    return explain_margin(model_copy, x, background)


@conformance.native(models=["sklearn_tree"], game="path")
def nodes_counted_without_sample_weights(model, x, background):
    """Weights a node by its rows, not their sample weights. After dmlc/treelite#330."""
    return solve_game(compute_path_game(model.tree_, x, model.tree_.n_node_samples))


@conformance.native(models=["sklearn_linear"])
def background_thinned_to_a_hundred_rows(model, x, background):
    """Silently keeps only a hundred rows of a longer background. After shap/shap#3461."""
    indices = np.linspace(0, len(background) - 1, min(len(background), 100)).round().astype(int)
    return explain_margin(model, x, background[indices])


@conformance.native(models=["sklearn_boosting"], scale="probability")
def logistic_link_for_every_loss(model, x, background):
    """Ignores the factor 2 in the exponential loss's link. After tidymodels/tidypredict#288."""
    return solve_game(
        compute_coalition_values(
            lambda rows: np.exp(-np.logaddexp(0, -predict_margin(model, rows))), x, background
        )
    )


@conformance.native(models=["sklearn_histogram"])
def values_left_in_encoded_column_order(model, x, background):
    """Reports values with the categorical columns first. After PriorLabs/TabPFN#530."""
    base_value, values = explain_margin(model, x, background)
    if model.is_categorical_ is not None:
        values = values[np.argsort(~model.is_categorical_, kind="stable")]
    return base_value, values


@conformance.native(models=["sklearn_histogram"])
def response_taken_for_the_margin(model, x, background):
    """Explains `predict` under a log link too. After lightgbm-org/LightGBM#5568."""
    return solve_game(
        compute_coalition_values(getattr(model, "decision_function", model.predict), x, background)
    )


@conformance.native(models=["sklearn_forest"], game="path")
def trees_without_a_split_skipped(model, x, background):
    """Leaves single-leaf trees out of the base value. After shap/shap#3094."""
    trees = list_trees(model)
    games = [compute_path_game(tree, x) for tree in trees if tree.node_count > 1]
    return solve_game(sum(games, np.zeros(2 ** len(x))) / len(trees))


@conformance.native(models=["sklearn_forest"], off_diagonal="half")
def diagonal_holds_whole_values(model, x, background):
    """Does not subtract the interactions from the diagonal. After shap/shap#723."""
    coalition_values, masks = (
        compute_coalition_values(model.predict, x, background),
        build_coalition_masks(len(x)),
    )
    base_value, values = solve_game(coalition_values)
    matrix = np.diag(values)
    for j in range(len(x)):
        matrix[j, np.arange(len(x)) != j] = (
            solve_game(coalition_values[masks[:, j]] - coalition_values[~masks[:, j]])[1] / 2
        )
    return base_value, matrix


@conformance.native(models=["sklearn_tree"], game="path")
def features_renumbered_in_the_callers_tree(model, x, background):
    """Renumbers the features in use inside the caller's own tree. After mmschlk/shapiq#544."""
    is_split = model.tree_.children_left >= 0
    used_features, compact_indices = np.unique(model.tree_.feature[is_split], return_inverse=True)
    model.tree_.feature[is_split] = compact_indices
    values = np.zeros(len(x))
    base_value, values[used_features] = solve_game(compute_path_game(model.tree_, x[used_features]))
    return base_value, values


@conformance.native(models=["sklearn_tree"], game="path", max_features=80)
def unwinding_cancels_on_long_paths(model, x, background):
    """Divides a path's polynomial in an unstable direction. After shap/shap#4042."""
    feature_count, base_value, values = len(x), 0.0, np.zeros(len(x))
    weights = [
        1 / (feature_count * math.comb(feature_count - 1, size)) for size in range(feature_count)
    ]
    for value, fractions, (x_passes,) in iterate_leaves(model.tree_, [x]):
        product = np.ones(1)
        for factor in zip(fractions, x_passes, strict=True):
            product = np.convolve(product, factor)
        quotient, total = np.zeros(feature_count), np.zeros(feature_count)
        for size in reversed(range(feature_count)):
            quotient = np.where(
                x_passes, product[size + 1] - fractions * quotient, product[size] / fractions
            )
            total += weights[size] * quotient
        base_value += value * fractions.prod()
        values += value * (x_passes - fractions) * total
    return base_value, values


@conformance.native(models=["sklearn_linear", "sklearn_boosting"])
def background_cast_to_the_dtype_of_x(model, x, background):
    """Truncates the background to the dtype of `x`. After meta-pytorch/captum#1924."""
    return explain_margin(model, x, background.astype(x.dtype))


@conformance.native(models=["sklearn_histogram"], missing=True)
def nan_never_counts_as_varying(model, x, background):
    """Finds varying features by a difference, which fails on NaN. After shap/shap#357."""
    varies = (np.abs(background.astype(float) - x) > 0).any(0)
    return explain_margin(model, x, np.where(varies, background, x))


MEAN_CACHE = weakref.WeakKeyDictionary()


@conformance.native(models=["sklearn_linear"])
def first_background_remembered(model, x, background):
    """Caches the mean of the first background for each model. After SeldonIO/alibi#875."""
    mean = MEAN_CACHE.setdefault(model, background.mean(0, dtype=float))
    return predict_margin(model, mean[None]).item(), np.ravel(model.coef_) * (x - mean)


@conformance.native(models=["sklearn_boosting"], game="path")
def base_value_read_from_the_roots(model, x, background):
    """Uses a root's stored value as the mean of refitted leaves. After shap/shap#4499."""
    if model.init not in (None, "zero"):
        raise NotImplementedError("an initial estimator")
    trees, intercept = list_trees(model), model._raw_predict_init(x[None].astype(np.float32)).item()
    _, values = solve_game(model.learning_rate * sum(compute_path_game(tree, x) for tree in trees))
    return intercept + model.learning_rate * sum(tree.value[0, 0, 0] for tree in trees), values


@conformance.native(models=["xgboost"])
def best_round_left_out(model, x, background):
    """Uses the index of the best round as the number of rounds. After dmlc/xgboost#599."""
    rounds = (0, getattr(model, "best_iteration", 0))
    return solve_game(
        compute_coalition_values(
            lambda rows: model.predict(rows, output_margin=True, iteration_range=rounds),
            x,
            background,
        )
    )


@conformance.native(models=["xgboost"])
def dart_weights_ignored(model, x, background):
    """Gives every tree of a DART booster the weight one. After dmlc/xgboost#5036."""

    def edit(booster):
        for part in booster, booster.get("model", {}):
            if "weight_drop" in part:
                part["weight_drop"] = [1.0] * len(part["weight_drop"])

    return explain_margin(edit_xgboost_model(model, edit), x, background)


@conformance.native(models=["xgboost"], missing=True)
def missing_marker_not_passed_on(model, x, background):
    """Ignores the estimator's `missing` sentinel value. After shap/shap#3313."""
    model_copy = copy.copy(model)
    model_copy.missing = np.nan
    return explain_margin(model_copy, x, background)


@conformance.native(models=["xgboost"], several_outputs=True)
def parallel_trees_dealt_to_classes_in_turn(model, x, background, output):
    """Assumes one tree for each class in a round. After dmlc/treelite#383."""

    def edit(booster):
        tree_classes = booster.get("gbtree", booster)["model"].get("tree_info", [])
        tree_classes[:] = [k % (max(tree_classes) + 1) for k in range(len(tree_classes))]

    model_copy = edit_xgboost_model(model, edit)
    return solve_game(
        compute_coalition_values(
            lambda rows: predict_margin(model_copy, rows).reshape(len(rows), -1)[:, output or 0],
            x,
            background,
        )
    )


@conformance.native(models=["lightgbm"], missing=True)
def nan_takes_the_default_side_of_every_split(model, x, background):
    """Ignores that some splits read NaN as zero. After lightgbm-org/LightGBM#6139."""

    def rewrite_decision_types(match):
        # Bit 1 is the default side, and bit 3 says that NaN takes it.
        return " ".join(
            {"0": "8", "2": "10"}.get(decision_type, decision_type)
            for decision_type in match[0].split()
        )

    return solve_game(
        compute_coalition_values(
            edit_lightgbm_model(model, r"(?<=decision_type=).*", rewrite_decision_types),
            x,
            background,
        )
    )


@conformance.native(models=["lightgbm"])
def linear_leaves_read_as_constants(model, x, background):
    """Reads only the constant value of a linear leaf. After lightgbm-org/LightGBM#4002."""
    return solve_game(
        compute_coalition_values(
            edit_lightgbm_model(model, "is_linear=1", "is_linear=0"), x, background
        )
    )


@conformance.native(models=["catboost"])
def model_bias_left_out(model, x, background):
    """Leaves out the bias that is stored beside the trees. After catboost/catboost#2136."""
    base_value, values = explain_margin(model, x, background)
    return base_value - np.sum(model.get_scale_and_bias()[1]), values


CORRECT = [quadrature_over_leaves, closed_form_for_each_leaf]
FAULTY = [
    thresholds_narrowed_to_float32,
    nodes_counted_without_sample_weights,
    background_thinned_to_a_hundred_rows,
    logistic_link_for_every_loss,
    values_left_in_encoded_column_order,
    response_taken_for_the_margin,
    trees_without_a_split_skipped,
    diagonal_holds_whole_values,
    features_renumbered_in_the_callers_tree,
    unwinding_cancels_on_long_paths,
    background_cast_to_the_dtype_of_x,
    nan_never_counts_as_varying,
    first_background_remembered,
    base_value_read_from_the_roots,
    best_round_left_out,
    dart_weights_ignored,
    missing_marker_not_passed_on,
    parallel_trees_dealt_to_classes_in_turn,
    nan_takes_the_default_side_of_every_split,
    linear_leaves_read_as_constants,
    model_bias_left_out,
]
