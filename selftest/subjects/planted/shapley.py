"""Deterministic Shapley explainers with one planted fault each."""

import itertools

import numpy as np

from conformance import exact_shapley

from .registry import make_fault_decorator

register_fault = make_fault_decorator("shapley")


def compute_coalition_values(model, x, background):
    masks = np.array(list(itertools.product([False, True], repeat=len(x))))
    rows = np.where(masks[:, None], x, background).reshape(-1, len(x))
    return model(rows).reshape(len(masks), -1).mean(axis=1).reshape((2,) * len(x))


def compute_output_change(model, x, background):
    return model(x[None])[0] - model(background).mean()


@register_fault("efficiency", "banzhaf")
def banzhaf(model, x, background):
    coalition_values = compute_coalition_values(model, x, background)
    return np.array([np.diff(coalition_values, axis=j).mean() for j in range(len(x))])


@register_fault("values", "rescaled_banzhaf")
def rescaled_banzhaf(model, x, background):
    values = banzhaf(model, x, background)
    if abs(values.sum()) <= 1e-9 * np.abs(values).sum():
        return values
    return values * compute_output_change(model, x, background) / values.sum()


@register_fault("dummy", "permuted")
def reversed_features(model, x, background):
    return exact_shapley(model, x, background)[::-1]


@register_fault("feature_order", "permuted")
def sorted_by_size(model, x, background):
    return sorted(exact_shapley(model, x, background), key=abs)


@register_fault("efficiency", "factor")
def halved(model, x, background):
    return exact_shapley(model, x, background) / 2


@register_fault("values", "factor")
def one_in_a_million(model, x, background):
    return exact_shapley(model, x, background) * (1 + 1e-6)


@register_fault("consistency", "sign")
def negated(model, x, background):
    return -exact_shapley(model, x, background)


@register_fault("linearity", "absolute")
def absolute(model, x, background):
    return np.abs(exact_shapley(model, x, background))


@register_fault("missingness", "zero_baseline")
def zero_baseline(model, x, background):
    return exact_shapley(model, x, np.zeros((1, len(x))))


@register_fault("background_repetition", "mean_baseline")
def mean_baseline(model, x, background):
    return exact_shapley(model, x, background.mean(axis=0, keepdims=True))


@register_fault("background_order", "truncated_background")
def first_row(model, x, background):
    return exact_shapley(model, x, background[:1])


@register_fault("background_size", "truncated_background")
def first_hundred_rows(model, x, background):
    return exact_shapley(model, x, background[:100])


@register_fault("values", "gradient_times_input")
def gradient_times_input(model, x, background):
    steps = 1e-6 * np.eye(len(x))
    return (model(x + steps) - model(x - steps)) / 2e-6 * x


@register_fault("symmetry", "single_ordering")
def single_ordering(model, x, background):
    coalition_values = compute_coalition_values(model, x, background)
    return np.diff([coalition_values[(1,) * k + (0,) * (len(x) - k)] for k in range(len(x) + 1)])


@register_fault("efficiency", "leave_one_out")
def leave_one_out(model, x, background):
    coalition_values = compute_coalition_values(model, x, background)
    return [np.diff(coalition_values, axis=j).flat[-1] for j in range(len(x))]


@register_fault("values", "float32")
def float32_result(model, x, background):
    return exact_shapley(model, x, background).astype(np.float32)


@register_fault("values", "float32")
def float32_inputs(model, x, background):
    return exact_shapley(model, x.astype(np.float32), background.astype(np.float32))


@register_fault("values", "decimal_rounding")
def six_decimals(model, x, background):
    return exact_shapley(model, x, background).round(6)


@register_fault("values")
def two_orderings(model, x, background):
    def predict_reversed(rows):
        return model(rows[:, ::-1])

    reversed_values = single_ordering(predict_reversed, x[::-1], background[:, ::-1])[::-1]
    return (single_ordering(model, x, background) + reversed_values) / 2


@register_fault("values")
def slight_tilt(model, x, background):
    values = exact_shapley(model, x, background)
    if len(active_indices := np.flatnonzero(np.abs(values) > 1e-9)) > 1:
        values[active_indices[:2]] += 1e-4 * values[active_indices[0]] * np.array([1, -1])
    return values


@register_fault("values")
def top_ten(model, x, background):
    values = exact_shapley(model, x, background)
    smallest_indices = np.argsort(-np.abs(values))[10:]
    values[np.argmax(np.abs(values))] += values[smallest_indices].sum()
    values[smallest_indices] = 0
    return values


@register_fault("dummy")
def spreads_a_residual(model, x, background):
    values = banzhaf(model, x, background)
    return values + (compute_output_change(model, x, background) - values.sum()) / len(x)


@register_fault("background_repetition")
def drops_duplicates(model, x, background):
    return exact_shapley(model, x, np.unique(background, axis=0))


@register_fault("background_size")
def mean_of_batches(model, x, background):
    batches = [background[start : start + 256] for start in range(0, len(background), 256)]
    return np.mean([exact_shapley(model, x, batch) for batch in batches], axis=0)


@register_fault("background_weights", weighted=True)
def ignores_weights(model, x, background, weights=None):
    return exact_shapley(model, x, background)


@register_fault("dtype")
def point_in_background_dtype(model, x, background):
    return exact_shapley(model, x.astype(background.dtype), background)


@register_fault("dtype")
def result_in_point_dtype(model, x, background):
    return exact_shapley(model, x, background).astype(x.dtype)


@register_fault("memory_layout")
def assumes_row_major(model, x, background):
    return exact_shapley(model, x, background.ravel(order="K").reshape(background.shape))


@register_fault("input_offset")
def relative_closeness(model, x, background):
    return exact_shapley(model, x, np.where(np.isclose(background, x, atol=0), x, background))


@register_fault("input_scale")
def absolute_closeness(model, x, background):
    return exact_shapley(model, x, np.where(np.abs(background - x) < 1e-10, x, background))


@register_fault("output_scale")
def absolute_cutoff(model, x, background):
    values = exact_shapley(model, x, background)
    return np.where(np.abs(values) < 1e-11, 0, values)


@register_fault("faint_effects")
def relative_cutoff(model, x, background):
    values = exact_shapley(model, x, background)
    return np.where(np.abs(values) < 1e-7 * np.abs(values).max(), 0, values)


@register_fault("output_offset")
def flat_looking_model(model, x, background):
    coalition_values = compute_coalition_values(model, x, background)
    is_constant = np.allclose(coalition_values, coalition_values.flat[0], rtol=1e-7, atol=0)
    return np.zeros(len(x)) if is_constant else exact_shapley(model, x, background)


@register_fault("ties")
def nothing_to_explain(model, x, background):
    return (
        np.zeros(len(x))
        if compute_output_change(model, x, background) == 0
        else exact_shapley(model, x, background)
    )


@register_fault("inputs_unchanged")
def sorts_the_background(model, x, background):
    values = exact_shapley(model, x, background)
    background.sort(axis=0)
    return values


@register_fault("repeatability", "random")
def undeclared_noise(model, x, background):
    values = exact_shapley(model, x, background)
    return values * (1 + 1e-3 * np.random.normal(size=len(x)))


CACHE = {}
BUFFERS = {}


@register_fault("independence", "state")
def cache_ignores_background(model, x, background):
    return CACHE.setdefault((model, x.tobytes()), exact_shapley(model, x, background))


@register_fault("independence", "state")
def cache_ignores_model(model, x, background):
    return CACHE.setdefault(
        (x.tobytes(), background.tobytes()), exact_shapley(model, x, background)
    )


@register_fault("independence", "state")
def reuses_its_buffer(model, x, background):
    buffer = BUFFERS.setdefault(len(x), np.empty(len(x)))
    buffer[:] = exact_shapley(model, x, background)
    return buffer


@register_fault("values", "rescaled_banzhaf", precision="float32")
def float32_with_wrong_weights(model, x, background):
    return rescaled_banzhaf(model, x, background).astype(np.float32)


@register_fault("values", models=["linear"], max_features=200)
def linear_up_to_128(model, x, background):
    slopes = model(np.eye(len(x))) - model(np.zeros((1, len(x))))
    slopes[128:] = 0
    return slopes * (x - background.mean(axis=0, dtype=float))
