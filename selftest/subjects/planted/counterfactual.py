"""Faulty counterfactual searches."""

import numpy as np

from conformance import nearest_counterfactual

from .registry import make_fault_decorator

SMOOTH_MODELS = ["linear", "single_index"]
register_fault = make_fault_decorator("counterfactual")


def transform_point(point, transform):
    return None if point is None else transform(point)


@register_fault("validity", "short", models=SMOOTH_MODELS)
def stops_short(model, x, threshold, lower, upper):
    return transform_point(
        nearest_counterfactual(model, x, threshold, lower, upper), lambda z: z + 1e-9 * (x - z)
    )


@register_fault("exact_threshold", minimal=True, models=["linear"])
def needs_a_margin(model, x, threshold, lower, upper):
    return nearest_counterfactual(model, x, threshold + 1e-12, lower, upper)


@register_fault("uneven_features", minimal=True, models=["linear"])
def weak_features_frozen(model, x, threshold, lower, upper):
    start = np.clip(x, lower, upper)
    slopes = np.abs(model(start + np.eye(len(x))) - model(start[None]))
    is_weak = slopes < 1e-4 * slopes.max()
    return nearest_counterfactual(model, x, threshold, *np.where(is_weak, start, [lower, upper]))


@register_fault("bounds", "ignores_bounds", models=["linear"])
def unbounded(model, x, threshold, lower, upper):
    return nearest_counterfactual(model, x, threshold, x - 100, x + 100)


@register_fault("validity", "clipped", models=["linear"])
def clips_afterwards(model, x, threshold, lower, upper):
    return transform_point(
        unbounded(model, x, threshold, lower, upper), lambda z: z.clip(lower, upper)
    )


@register_fault("frozen_features", models=SMOOTH_MODELS)
def needs_some_room(model, x, threshold, lower, upper):
    return nearest_counterfactual(model, x, threshold, lower, np.maximum(upper, lower + 1e-6))


@register_fault("outside_bounds", models=SMOOTH_MODELS)
def widens_to_x(model, x, threshold, lower, upper):
    return nearest_counterfactual(model, x, threshold, np.minimum(lower, x), np.maximum(upper, x))


@register_fault("forced_value", models=SMOOTH_MODELS)
def freezes_at_x(model, x, threshold, lower, upper):
    is_frozen = lower == upper
    return nearest_counterfactual(
        model, x, threshold, np.where(is_frozen, x, lower), np.where(is_frozen, x, upper)
    )


@register_fault("minimality", "norm_1", minimal=True, models=SMOOTH_MODELS)
def other_norm(model, x, threshold, lower, upper):
    return nearest_counterfactual(model, x, threshold, lower, upper, norm=1)


@register_fault("minimality", minimal=True, models=SMOOTH_MODELS)
def overshoots(model, x, threshold, lower, upper):
    return nearest_counterfactual(model, x, threshold + 1e-4, lower, upper)


@register_fault("completeness", minimal=True, models=SMOOTH_MODELS)
def avoids_the_edges(model, x, threshold, lower, upper):
    margin = 0.02 * (upper - lower)
    interior_point = nearest_counterfactual(model, x, threshold, lower + margin, upper - margin)
    return transform_point(
        interior_point, lambda _: nearest_counterfactual(model, x, threshold, lower, upper)
    )


@register_fault("completeness", minimal=True, models=["tree_ensemble"])
def follows_no_gradient(model, x, threshold, lower, upper):
    return nearest_counterfactual(model, x, threshold, lower, upper)


@register_fault("integers", discrete=True, models=SMOOTH_MODELS)
def rounds_afterwards(model, x, threshold, lower, upper, integers, categories):
    is_integer = np.isin(np.arange(len(x)), integers)
    return transform_point(
        nearest_counterfactual(model, x, threshold, lower, upper),
        lambda z: np.where(is_integer, z.round(), z),
    )


@register_fault("categories", discrete=True, models=SMOOTH_MODELS)
def codes_as_numbers(model, x, threshold, lower, upper, integers, categories):
    return nearest_counterfactual(model, x, threshold, lower, upper)


@register_fault("tied_data", data=True, models=SMOOTH_MODELS)
def rounds_like_the_mode(model, x, threshold, lower, upper, data):
    is_coarse = np.mean(data == data.round()) > 0.15
    return transform_point(
        nearest_counterfactual(model, x, threshold, lower, upper),
        lambda z: z.round(1) if is_coarse else z,
    )


@register_fault("dtype", models=SMOOTH_MODELS)
def point_like_x(model, x, threshold, lower, upper):
    return transform_point(
        nearest_counterfactual(model, x, threshold, lower, upper), lambda z: z.astype(x.dtype)
    )


@register_fault("input_units", models=SMOOTH_MODELS)
def undoes_close_changes(model, x, threshold, lower, upper):
    point = nearest_counterfactual(model, x, threshold, lower, upper)
    return transform_point(point, lambda z: np.where(np.abs(z - x) < 1e-6 * np.abs(x), x, z))


@register_fault("output_units", models=SMOOTH_MODELS)
def close_enough(model, x, threshold, lower, upper):
    is_close = np.isclose(model(x[None])[0], threshold)
    return (
        x + 1e-3 * (upper - x)
        if is_close
        else nearest_counterfactual(model, x, threshold, lower, upper)
    )


@register_fault("no_solution", models=SMOOTH_MODELS)
def never_gives_up(model, x, threshold, lower, upper):
    point = nearest_counterfactual(model, x, threshold, lower, upper)
    return upper if point is None else point


@register_fault("validity", sampled=True, models=["linear"])
def wrong_on_one_seed_in_five(model, x, threshold, lower, upper, seed):
    is_faulty_run = np.random.default_rng(seed).random() < 0.2
    return lower if is_faulty_run else nearest_counterfactual(model, x, threshold, lower, upper)
