"""Faults in interaction indices, and in Owen, grouped and Banzhaf values."""

import numpy as np

import conformance
from subjects.independent import indices as independent

from .registry import make_fault_decorator

register_interaction_fault, register_owen_fault = (
    make_fault_decorator("interactions"),
    make_fault_decorator("owen"),
)


@register_interaction_fault("values", "convention", max_features=6)
def other_convention(model, x, background):
    return independent.whole_pairs(model, x, background)


@register_interaction_fault("values", "index", max_features=6)
def other_index(model, x, background):
    return independent.halved_taylor(model, x, background)


@register_interaction_fault("symmetry", max_features=6)
def upper_triangle(model, x, background):
    return np.triu(independent.whole_pairs(model, x, background))


@register_interaction_fault("rows", max_features=6)
def no_main_effects(model, x, background):
    return independent.halved_pairs(model, x, background) * (1 - np.eye(len(x)))


@register_interaction_fault("dummy", max_features=6)
def pairs_smeared(model, x, background):
    matrix = independent.halved_pairs(model, x, background)
    return 0.9 * matrix + 0.1 * matrix.mean()


@register_interaction_fault("missingness", "permuted", max_features=6)
def varying_features_first(model, x, background):
    order = np.argsort((background == x).all(axis=0), kind="stable")
    return np.asarray(independent.halved_pairs(model, x, background))[np.ix_(order, order)]


@register_owen_fault("group_sums", "shapley")
def groups_ignored(model, x, background, groups):
    return conformance.exact_shapley(model, x, background)


@make_fault_decorator("banzhaf")("values", "shapley")
def weighted_by_size(model, x, background):
    return conformance.exact_shapley(model, x, background)
