"""LIME for text and images, correct and faulty, written from a description of the method alone."""

import re

import numpy as np

import conformance

WORD_PATTERN = re.compile(r"\w+")


def sample_bernoulli_masks(feature_count, seed):
    return np.random.default_rng(seed).random((150 + 4 * feature_count, feature_count)) < 0.5


def enumerate_masks(feature_count):
    return (np.arange(2**feature_count)[:, None] >> np.arange(feature_count)) % 2 == 1


def sample_uniform_size_masks(feature_count, seed):
    """Draw a separate rate for each mask, so nearly full and nearly empty masks are common."""
    rng = np.random.default_rng(seed)
    return rng.random((150 + 4 * feature_count, feature_count)) < rng.random(
        (150 + 4 * feature_count, 1)
    )


def fit_surrogate(names, masks, outputs, ridge=0.0):
    mean_mask, mean_output = masks.mean(axis=0), outputs.mean()
    design = masks - mean_mask
    gram = design.T @ design + ridge * np.eye(len(names))
    weights = np.linalg.solve(gram, design.T @ (outputs - mean_output))
    intercept = mean_output - weights @ mean_mask
    return intercept, dict(zip(names, weights, strict=True)), intercept + weights.sum()


def list_words(text, pattern=WORD_PATTERN):
    return list(dict.fromkeys(pattern.findall(text)))


def remove_words(text, removed_words, pattern=WORD_PATTERN):
    return pattern.sub(lambda match: "" if match[0] in removed_words else match[0], text)


def explain_text(model, text, words, masks, remove=remove_words):
    removed_subsets = [
        [word for word, is_kept in zip(words, row, strict=True) if not is_kept]
        for row in masks.tolist()
    ]
    return fit_surrogate(words, masks, model([remove(text, subset) for subset in removed_subsets]))


def explain_text_by_sampling(model, text, seed, remove=remove_words, pattern=WORD_PATTERN):
    words = list_words(text, pattern)
    return explain_text(model, text, words, sample_bernoulli_masks(len(words), seed), remove)


@conformance.lime_text(sampled=True)
def text_coin_flips(model, text, seed=None):
    """Keeps each word with probability one half."""
    return explain_text_by_sampling(model, text, seed)


@conformance.lime_text(max_features=8)
def text_all_subsets(model, text):
    """Fits on every subset of the words."""
    words = sorted(list_words(text))
    return explain_text(model, text, words, enumerate_masks(len(words)))


@conformance.lime_text(sampled=True, precision="float32")
def text_uniform_counts(model, text, seed=None):
    """Removes a uniform number of words and reports in float32."""
    words = list_words(text)
    intercept, weights, local_prediction = explain_text(
        model, text, words, sample_uniform_size_masks(len(words), seed)
    )
    return (
        np.float32(intercept),
        {word: np.float32(weight) for word, weight in weights.items()},
        np.float32(local_prediction),
    )


@conformance.lime_text(sampled=True)
def text_first_occurrence(model, text, seed=None):
    """Removes only the first occurrence of a word."""

    def remove(text, removed_words):
        for word in removed_words:
            text = re.sub(rf"\b{word}\b", "", text, count=1)
        return text

    return explain_text_by_sampling(model, text, seed, remove)


@conformance.lime_text(sampled=True)
def text_substrings(model, text, seed=None):
    """Removes with str.replace, which also matches inside longer words."""

    def remove(text, removed_words):
        for word in removed_words:
            text = text.replace(word, "")
        return text

    return explain_text_by_sampling(model, text, seed, remove)


@conformance.lime_text(sampled=True)
def text_lowercased(model, text, seed=None):
    """Lowercases the text first."""
    return explain_text_by_sampling(model, text.lower(), seed)


@conformance.lime_text(sampled=True)
def text_ascii_words(model, text, seed=None):
    """Matches only ASCII letters, so it splits words at accents."""
    pattern = re.compile(r"\w+", re.ASCII)
    return explain_text_by_sampling(
        model,
        text,
        seed,
        lambda text, removed_words: remove_words(text, removed_words, pattern),
        pattern,
    )


@conformance.lime_text(sampled=True)
def text_sorted_labels(model, text, seed=None):
    """Labels weights in alphabetical order although they are in order of appearance."""
    intercept, weights, local_prediction = explain_text_by_sampling(model, text, seed)
    return intercept, dict(zip(sorted(weights), weights.values(), strict=True)), local_prediction


@conformance.lime_text(sampled=True)
def text_model_as_prediction(model, text, seed=None):
    """Reports the model's own output as the local prediction."""
    intercept, weights, _ = explain_text_by_sampling(model, text, seed)
    return intercept, weights, model([text])[0]


def list_segment_ids(segments):
    return np.unique(segments).tolist()


def compute_mean_colors(image, segments):
    fill = np.array(image, float)
    for segment_id in list_segment_ids(segments):
        fill[segments == segment_id] = fill[segments == segment_id].mean(axis=0)
    return fill


def render_images(image, segments, ids, masks, fill=0.0):
    is_hidden = np.zeros((len(masks), *segments.shape), bool)
    for segment_id, is_kept in zip(ids, masks.T, strict=True):
        is_hidden[:, segments == segment_id] = ~is_kept[:, None]
    return np.where(is_hidden[..., None], fill, np.asarray(image, float))


def explain_image_by_sampling(model, image, segments, seed, ids=None, fill=0.0, ridge=0.0):
    ids = list_segment_ids(segments) if ids is None else ids
    masks = sample_bernoulli_masks(len(ids), seed)
    return fit_surrogate(ids, masks, model(render_images(image, segments, ids, masks, fill)), ridge)


@conformance.lime_image(sampled=True)
def image_black(model, image, segments, seed=None):
    """Blacks out each segment with probability one half."""
    return explain_image_by_sampling(model, image, segments, seed)


@conformance.lime_image(sampled=True)
def image_mean_colour(model, image, segments, seed=None):
    """Flattens a uniform number of segments to their mean colours."""
    ids = list_segment_ids(segments)
    masks = sample_uniform_size_masks(len(ids), seed)
    batch = render_images(image, segments, ids, masks, compute_mean_colors(image, segments))
    return fit_surrogate(ids, masks, model(batch))


@conformance.lime_image(max_features=8)
def image_all_subsets(model, image, segments, seed=None):
    """Blacks out every subset of the segments."""
    ids = list_segment_ids(segments)
    masks = enumerate_masks(len(ids))
    return fit_surrogate(ids, masks, model(render_images(image, segments, ids, masks)))


@conformance.lime_image(sampled=True)
def image_ids_from_zero(model, image, segments, seed=None):
    """Assumes that the segment ids are 0, 1, 2 and so on."""
    return explain_image_by_sampling(
        model, image, segments, seed, list(range(len(list_segment_ids(segments))))
    )


@conformance.lime_image(sampled=True)
def image_zero_is_background(model, image, segments, seed=None):
    """Treats segment 0 as background and never hides it."""
    return explain_image_by_sampling(
        model,
        image,
        segments,
        seed,
        [segment_id for segment_id in list_segment_ids(segments) if segment_id],
    )


@conformance.lime_image(sampled=True)
def image_inverted_mask(model, image, segments, seed=None):
    """Hides the segments whose mask entry is true."""
    ids = list_segment_ids(segments)
    masks = sample_bernoulli_masks(len(ids), seed)
    return fit_surrogate(ids, masks, model(render_images(image, segments, ids, ~masks)))


@conformance.lime_image(sampled=True)
def image_grey_means(model, image, segments, seed=None):
    """Fills a hidden segment with its mean grey level, which is a valid replacement."""
    fill = compute_mean_colors(image, segments).mean(axis=2, keepdims=True)
    return explain_image_by_sampling(model, image, segments, seed, fill=fill)


@conformance.lime_image(sampled=True)
def image_through_bytes(model, image, segments, seed=None):
    """Passes the image through uint8, truncating every value a little."""
    return explain_image_by_sampling(model, (image * 255).astype(np.uint8) / 255, segments, seed)


@conformance.lime_image(sampled=True)
def image_ridge_on_few_samples(model, image, segments, seed=None):
    """Uses a ridge of 3 on under 200 samples, which shrinks weights by about 7%."""
    return explain_image_by_sampling(model, image, segments, seed, ridge=3.0)


CORRECT = [
    text_coin_flips,
    text_all_subsets,
    text_uniform_counts,
    image_black,
    image_mean_colour,
    image_all_subsets,
    image_grey_means,
]
FAULTY = [
    text_first_occurrence,
    text_substrings,
    text_lowercased,
    text_ascii_words,
    text_sorted_labels,
    text_model_as_prediction,
    image_ids_from_zero,
    image_zero_is_background,
    image_inverted_mask,
    image_through_bytes,
    image_ridge_on_few_samples,
]
# These explainers return a malformed result.
ERRING = [text_ascii_words, image_ids_from_zero]
