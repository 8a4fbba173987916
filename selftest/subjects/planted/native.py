"""Faults in explainers of fitted library models, each added to a brute-force explainer."""

import numpy as np

import conformance

from .registry import make_fault_decorator

register_fault = make_fault_decorator("native")
TREE_CLAIMS = {"models": ["sklearn_tree"]}


def enumerated(model, x, background, transform_rows=lambda rows: rows):
    def predict_margin(rows):
        return getattr(model, "decision_function", model.predict)(transform_rows(rows))

    return predict_margin(background).mean(), conformance.exact_shapley(
        predict_margin, x, background
    )


@register_fault("values", **TREE_CLAIMS)
def first_row_only(model, x, background):
    return enumerated(model, x, background)[0], enumerated(model, x, background[:1])[1]


@register_fault("base_value", **TREE_CLAIMS)
def training_mean(model, x, background):
    return model.tree_.value[0, 0, 0], enumerated(model, x, background)[1]


@register_fault("efficiency", models=["sklearn_boosting"])
def initial_estimate_dropped(model, x, background):
    base_value, values = enumerated(model, x, background)
    return base_value - np.sum(getattr(model.init_, "constant_", 0)), values


@register_fault("dummy", **TREE_CLAIMS)
def shared_out(model, x, background):
    base_value, values = enumerated(model, x, background)
    return base_value, 0.9 * values + 0.1 * values.mean()


@register_fault("symmetry", **TREE_CLAIMS, off_diagonal="half")
def all_in_first_column(model, x, background):
    base_value, values = enumerated(model, x, background)
    return base_value, np.outer(values, np.arange(len(x)) == 0)


@register_fault("thresholds", models=["sklearn_histogram"])
def thresholds_rounded(model, x, background):
    return enumerated(model, x, background, lambda rows: rows.round(9))


@register_fault("missing_values", **TREE_CLAIMS, missing=True)
def point_imputed(model, x, background):
    is_background_complete = not np.isnan(background).any()
    return enumerated(model, np.nan_to_num(x) if is_background_complete else x, background)


@register_fault("new_categories", models=["sklearn_histogram"])
def codes_clipped(model, x, background):
    if model.is_categorical_ is not None:
        x = np.where(model.is_categorical_ & (x > 31), background[0], x)
    return enumerated(model, x, background)


@register_fault("dtype", **TREE_CLAIMS)
def values_in_dtype_of_x(model, x, background):
    base_value, values = enumerated(model, x, background)
    return base_value, values.astype(x.dtype)


@register_fault("long_paths", **TREE_CLAIMS, max_features=80)
def depth_limited(model, x, background):
    gains = np.diff(model.predict(np.where(np.tri(len(x) + 1, len(x), -1), x, background[0])))
    return model.predict(background[:1])[0], gains * (model.get_depth() < 32)


@register_fault("model_unchanged", "state", **TREE_CLAIMS)
def leaves_centred(model, x, background):
    explanation = enumerated(model, x, background)
    model.tree_.value[:] -= explanation[0]
    return explanation
