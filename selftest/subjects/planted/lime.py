"""Faulty LIME for tables, texts and images."""

import functools

import numpy as np

import conformance

from .registry import make_fault_decorator

register_tabular_fault = functools.partial(
    make_fault_decorator("lime_tabular"), sampled=True, samples=2000
)
register_text_fault, register_image_fault = (
    make_fault_decorator("lime_text"),
    make_fault_decorator("lime_image"),
)
explain_tabular = functools.partial(conformance.tabular_lime, samples=2000)


def transform_weights(explanation, transform):
    intercept, weights, _ = explanation
    return intercept, transform(weights), intercept + transform(weights).sum()


def make_top_k_filter(count, score):
    return lambda weights: weights * (np.argsort(np.argsort(-score(weights))) < count)


@register_tabular_fault("weights", "bins")
def deciles(model, x, data, categorical, seed):
    return explain_tabular(model, x, data, categorical, bins="decile", seed=seed)


@register_tabular_fault("weights", "unstandardised", bins=None)
def per_unit(model, x, data, categorical, seed):
    intercept, weights, prediction = explain_tabular(
        model, x, data, categorical, bins=None, seed=seed
    )
    return intercept, weights / data.std(axis=0), prediction


@register_tabular_fault("local_prediction")
def models_own_prediction(model, x, data, categorical, seed):
    return *explain_tabular(model, x, data, categorical, seed=seed)[:2], model(x[None])[0]


@register_tabular_fault("level")
def no_intercept(model, x, data, categorical, seed):
    weights = explain_tabular(model, x, data, categorical, seed=seed)[1]
    return 0.0, weights, weights.sum()


@register_tabular_fault("dummy", "permuted")
def sorted_weights(model, x, data, categorical, seed):
    return transform_weights(explain_tabular(model, x, data, categorical, seed=seed), np.sort)


@register_tabular_fault("categories")
def bins_the_codes(model, x, data, categorical, seed):
    return explain_tabular(model, x, data, bins=None if categorical else "quartile", seed=seed)


@register_tabular_fault("kernel_width", bins=None, adjustable_kernel=True)
def ignores_kernel_width(model, x, data, categorical, seed, kernel_width):
    return explain_tabular(model, x, data, categorical, bins=None, seed=seed)


@register_tabular_fault("top_count", top=2)
def keeps_one_more(model, x, data, categorical, seed):
    return transform_weights(
        explain_tabular(model, x, data, categorical, seed=seed), make_top_k_filter(3, np.abs)
    )


@register_tabular_fault("selection", top=2)
def keeps_the_most_positive(model, x, data, categorical, seed):
    return transform_weights(
        explain_tabular(model, x, data, categorical, seed=seed), make_top_k_filter(2, np.positive)
    )


@register_tabular_fault("tied_values")
def breaks_ties(model, x, data, categorical, seed):
    return explain_tabular(
        model, x, data + 1e-9 * np.arange(len(data))[:, None], categorical, seed=seed
    )


@register_tabular_fault("input_units")
def rounds_the_data(model, x, data, categorical, seed):
    return explain_tabular(lambda rows: model(rows.round(2)), x, data, categorical, seed=seed)


@register_tabular_fault("output_units")
def rounds_the_outputs(model, x, data, categorical, seed):
    return explain_tabular(lambda rows: model(rows).round(4), x, data, categorical, seed=seed)


@register_tabular_fault("dtype")
def halves_integers(model, x, data, categorical, seed):
    return explain_tabular(
        model, x, data // 2 if data.dtype.kind == "i" else data, categorical, seed=seed
    )


@register_tabular_fault("sparse", sparse=True)
def sparse_per_unit(model, x, data, categorical, seed):
    if isinstance(data, np.ndarray):
        return explain_tabular(model, x, data, categorical, seed=seed)
    return per_unit(model, x.toarray()[0], data.toarray(), categorical, seed)


def explain_text(model, text):
    return conformance.text_lime(model, text, seed=0)


def explain_image(model, image, segments):
    return conformance.image_lime(model, image, segments, seed=0)


def register_text_and_image_fault(law, cause, transform):
    """Register a text and an image explainer that apply `transform` to their explanation."""
    for register_fault, explain in (
        (register_text_fault, explain_text),
        (register_image_fault, explain_image),
    ):

        def explain_with_fault(model, *arguments, explain=explain):
            intercept, weights, prediction = explain(model, *arguments)
            intercept, values, prediction = transform(
                intercept, np.array([*weights.values()]), prediction
            )
            return intercept, dict(zip(weights, values, strict=True)), prediction

        explain_with_fault.__name__ = f"breaks_{law}"
        register_fault(law, cause)(explain_with_fault)


register_text_and_image_fault(
    "weights", "sign", lambda intercept, weights, prediction: (intercept, -weights, prediction)
)
register_text_and_image_fault(
    "local_prediction",
    None,
    lambda intercept, weights, prediction: (intercept, weights, prediction - intercept),
)
register_text_and_image_fault(
    "level", None, lambda intercept, weights, prediction: (0.0, weights, prediction - intercept)
)
register_text_and_image_fault(
    "dummy",
    "permuted",
    lambda intercept, weights, prediction: (intercept, np.roll(weights, 1), prediction),
)
register_text_and_image_fault(
    "output_units",
    None,
    lambda intercept, weights, prediction: (intercept, weights.round(4), prediction),
)
register_text_and_image_fault(
    "faint_effects",
    None,
    lambda intercept, weights, prediction: (intercept, weights * (abs(weights) > 1e-3), prediction),
)


@register_image_fault("dtype")
def scales_bytes_down(model, image, segments):
    return explain_image(model, image / 255 if image.dtype == np.uint8 else image, segments)


@register_text_fault("repeated_words")
def one_occurrence(model, text):
    def remove_first_occurrence(word):
        tokens = text.split(" ")
        return " ".join(tokens[: tokens.index(word)] + tokens[tokens.index(word) + 1 :])

    full_output = model([text])[0]
    weights = {
        word: full_output - model([remove_first_occurrence(word)])[0] for word in text.split(" ")
    }
    return full_output - sum(weights.values()), weights, full_output


@register_text_fault("punctuation")
def splits_at_spaces(model, text):
    intercept, weights, prediction = explain_text(model, text)
    return intercept, {word: weights.get(word, 0.0) for word in text.split(" ")}, prediction


@register_image_fault("segment_ids")
def numbers_from_zero(model, image, segments):
    intercept, weights, prediction = explain_image(model, image, segments)
    return intercept, dict(enumerate(weights.values())), prediction


# These explainers return a malformed result.
ERRING = [splits_at_spaces, numbers_from_zero]
