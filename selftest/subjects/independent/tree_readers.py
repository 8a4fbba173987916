"""Reads the trees of a fitted library model into `Leaf` and `Split` nodes."""

import json
import math
import tempfile
from collections import namedtuple
from pathlib import Path

import numpy as np

Leaf = namedtuple("Leaf", "weight value")
Split = namedtuple("Split", "weight feature goes_left left right")


def get_library_name(model):
    return type(model).__module__.split(".")[0]


# Each reader returns an intercept and a list of (factor, root), with every split decided for x.
# `fault` names the fault to inject, or is None for a correct reader.


def read_cart(tree, x, value_index, fault):
    if np.any(np.asarray(getattr(tree, "_n_categories", 0)) > 0):
        raise NotImplementedError("categorical splits in a scikit-learn tree")
    x = x.astype(float) if fault == "double" else x.astype(np.float32).astype(float)
    weights = tree.n_node_samples if fault == "counts" else tree.weighted_n_node_samples

    def read_node(i):
        if tree.children_left[i] < 0:
            return Leaf(weights[i], tree.value[i][value_index])
        feature = tree.feature[i]
        goes_left = x[feature] <= tree.threshold[i]
        if np.isnan(x[feature]) and fault != "nan":
            goes_left = tree.missing_go_to_left[i]
        return Split(
            weights[i],
            feature,
            goes_left,
            read_node(tree.children_left[i]),
            read_node(tree.children_right[i]),
        )

    return read_node(0)


def read_histogram(model, x, output_index, fault):
    x, order = x.astype(float), np.arange(len(x))
    if model._preprocessor is not None:
        # The encoder renumbers the categories and moves their columns to the front.
        x = model._preprocess_X(x[None], reset=False)[0]
        order = np.argsort(~model.is_categorical_, kind="stable")

    def read_node(tree, i):
        node = tree.nodes[i]
        if node["is_leaf"]:
            return Leaf(node["count"], node["value"])
        value = x[node["feature_idx"]]
        if np.isnan(value):
            goes_left = node["missing_go_to_left"]
        elif node["is_categorical"]:
            goes_left = (
                int(tree.raw_left_cat_bitsets[node["bitset_idx"], int(value) // 32])
                >> int(value) % 32
                & 1
            )
        else:
            compared_value = float(np.float32(value)) if fault == "single" else value
            goes_left = compared_value <= node["num_threshold"]
        children = read_node(tree, node["left"]), read_node(tree, node["right"])
        return Split(node["count"], order[node["feature_idx"]], goes_left, *children)

    return model._baseline_prediction[0, output_index], [
        (1, read_node(trees[output_index], 0)) for trees in model._predictors
    ]


def read_sklearn(model, x, output, fault):
    output_index = output or 0
    if hasattr(model, "_predictors"):
        return read_histogram(model, x, output_index, fault)
    if hasattr(model, "init_"):
        if model.init_ != "zero" and not type(model.init_).__name__.startswith("Dummy"):
            raise NotImplementedError("a fitted initial estimator")
        intercept = model._raw_predict_init(np.zeros((1, len(x))))[0, output_index]
        stages = model.estimators_[:, 0 if fault == "class" else output_index]
        return intercept, [
            (model.learning_rate, read_cart(estimator.tree_, x, (0, 0), fault))
            for estimator in stages
        ]
    value_index = output_index, 0
    if hasattr(model, "classes_"):
        if model.n_outputs_ > 1:
            raise NotImplementedError("a classifier of several targets")
        value_index = 0, -1 if output is None else output
    estimators = getattr(model, "estimators_", [model])
    return 0, [
        (1 / len(estimators), read_cart(estimator.tree_, x, value_index, fault))
        for estimator in estimators
    ]


def read_xgboost(model, x, output, fault):
    learner = json.loads(model.get_booster().save_raw("json"))["learner"]
    booster, output_index, x = learner["gradient_booster"], output or 0, x.astype(np.float32)
    if booster["name"] == "gblinear":
        raise NotImplementedError("a linear booster")
    forest = booster.get("gbtree", booster)["model"]
    if any(int(tree["tree_param"]["size_leaf_vector"]) > 1 for tree in forest["trees"]):
        raise NotImplementedError("vector leaves")
    is_missing = np.isnan(x) | (x == np.float32(model.missing))

    def read_node(tree, i):
        weight, threshold = tree["sum_hessian"][i], np.float32(tree["split_conditions"][i])
        if tree["left_children"][i] < 0:
            return Leaf(weight, float(threshold))
        feature = tree["split_indices"][i]
        if is_missing[feature]:
            goes_left = fault == "nan" or tree["default_left"][i]
        elif tree["split_type"][i]:
            position = tree["categories_nodes"].index(i)
            categories = tree["categories"][tree["categories_segments"][position] :]
            goes_left = (
                x[feature] < 0
                or int(x[feature]) not in categories[: tree["categories_sizes"][position]]
            )
        else:
            goes_left = x[feature] <= threshold if fault == "tie" else x[feature] < threshold
        children = (
            read_node(tree, tree["left_children"][i]),
            read_node(tree, tree["right_children"][i]),
        )
        return Split(weight, feature, goes_left, *children)

    tree_count, best_iteration = len(forest["trees"]), learner["attributes"].get("best_iteration")
    if best_iteration is not None and fault != "best":
        tree_count = forest["iteration_indptr"][int(best_iteration) + 1]
    dart_weights = booster.get("weight_drop") or forest.get("weight_drop")
    factors = dart_weights if dart_weights and fault != "dart" else [1] * tree_count
    base_scores = np.float32(json.loads(learner["learner_model_param"]["base_score"])).ravel()
    intercept, objective = (
        float(base_scores[output_index % len(base_scores)]),
        learner["objective"]["name"].split(":")[1],
    )
    if objective == "logistic":
        intercept = math.log(intercept / (1 - intercept))
    elif objective in ("poisson", "gamma", "tweedie", "cox", "aft") and fault != "link":
        intercept = math.log(intercept)
    tree_indices = [t for t in range(tree_count) if forest["tree_info"][t] == output_index]
    return intercept, [(factors[t], read_node(forest["trees"][t], 0)) for t in tree_indices]


def read_lightgbm(model, x, output, fault):
    dump = model.booster_.dump_model()
    # LightGBM reads integer arrays as float32, and tiny numbers as zero.
    x = (x if x.dtype.kind == "f" else x.astype(np.float32)).astype(float)
    x[np.abs(x) <= float(np.float32(1e-35))] = 0
    cover = "weight" if fault == "hessian" else "count"

    def read_node(node):
        if "leaf_coeff" in node:
            raise NotImplementedError("linear leaves")
        if "leaf_value" in node:
            return Leaf(node.get(f"leaf_{cover}", 1), node["leaf_value"])
        feature, missing_type = node["split_feature"], node["missing_type"]
        is_nan = np.isnan(x[feature])
        value = 0 if is_nan else x[feature]
        if node["decision_type"] == "==":
            categories = node["threshold"].split("||")
            goes_left = not is_nan and str(int(value)) in (
                categories[:1] if fault == "category" else categories
            )
        elif (is_nan and (missing_type == "NaN" or fault == "nan")) or (
            missing_type == "Zero" and value == 0
        ):
            goes_left = node["default_left"]
        else:
            goes_left = value <= node["threshold"]
        return Split(
            node[f"internal_{cover}"],
            feature,
            goes_left,
            read_node(node["left_child"]),
            read_node(node["right_child"]),
        )

    trees = dump["tree_info"][output or 0 :: dump["num_tree_per_iteration"]]
    return 0, [(1, read_node(tree["tree_structure"])) for tree in trees]


def read_catboost(model, x, output, fault):
    if model.get_cat_feature_indices():
        raise NotImplementedError("category statistics")
    with tempfile.TemporaryDirectory() as directory:
        model.save_model(f"{directory}/model.json", format="json")
        dump = json.loads(Path(directory, "model.json").read_text())
    output_index, x = output or 0, x.astype(np.float32)

    def make_split(split, low, high):
        feature_info = dump["features_info"]["float_features"][split["float_feature_index"]]
        feature = feature_info["flat_feature_index"]
        is_above = x[feature] > np.float32(split["border"])
        if np.isnan(x[feature]) and fault != "nan":
            is_above = feature_info["nan_value_treatment"] == "AsTrue"
        return Split(low.weight + high.weight, feature, not is_above, low, high)

    def read_oblivious_tree(tree):
        values = np.reshape(tree["leaf_values"], (len(tree["leaf_weights"]), -1))[:, output_index]
        level = [Leaf(*leaf) for leaf in zip(tree["leaf_weights"], values, strict=True)]
        for split in tree["splits"] or []:
            level = [make_split(split, *level[i : i + 2]) for i in range(0, len(level), 2)]
        return level[0]

    def read_nested_tree(node):
        if "split" in node:
            return make_split(
                node["split"], read_nested_tree(node["left"]), read_nested_tree(node["right"])
            )
        return Leaf(node["weight"], np.ravel(node["value"])[output_index % np.size(node["value"])])

    roots = [
        *map(read_oblivious_tree, dump.get("oblivious_trees", [])),
        *map(read_nested_tree, dump.get("trees", [])),
    ]
    scale, bias = dump["scale_and_bias"]
    return bias[output_index] if bias else 0, [(scale, root) for root in roots]


def read_trees(model, x, output, fault):
    readers = {"xgboost": read_xgboost, "lightgbm": read_lightgbm, "catboost": read_catboost}
    return readers.get(get_library_name(model), read_sklearn)(model, np.asarray(x), output, fault)
