"""LIME on texts and images with faults of the kinds found in public bug reports."""

import re

import numpy as np

import conformance

WORD_PATTERN = re.compile(r"\w+")


def build_leave_one_out_masks(count):
    return np.vstack([np.ones(count, bool), ~np.eye(count, dtype=bool)])


def fit_surrogate(names, masks, outputs, kernel=None):
    """Regress `outputs` on `masks` by least squares. The first mask must be all true."""
    outputs = np.asarray(outputs, float)
    root_weights = np.ones(len(masks)) if kernel is None else np.sqrt(kernel)
    design = np.c_[np.ones(len(masks)), masks - 1.0] * root_weights[:, None]
    solution = np.linalg.lstsq(design, (outputs - outputs[0]) * root_weights, rcond=None)[0]
    prediction, weights = outputs[0] + solution[0], solution[1:]
    return prediction - weights.sum(), dict(zip(names, weights, strict=True)), prediction


def list_words(text, pattern=WORD_PATTERN):
    return list(dict.fromkeys(pattern.findall(text)))


def remove_words(text, removed_words, pattern=WORD_PATTERN):
    return pattern.sub(lambda match: "" if match[0] in removed_words else match[0], text)


def explain_words(model, words, remove, masks=None):
    masks = build_leave_one_out_masks(len(words)) if masks is None else masks
    texts = [
        remove([word for word, is_kept in zip(words, mask, strict=True) if not is_kept])
        for mask in masks
    ]
    return fit_surrogate(words, masks, model(texts))


def explain_text(model, text, pattern=WORD_PATTERN):
    return explain_words(
        model,
        list_words(text, pattern),
        lambda removed_words: remove_words(text, removed_words, pattern),
    )


@conformance.lime_text
def words_added_in_turn(model, text):
    """Starts from no words and adds them one by one, in reverse alphabetical order."""
    words = sorted(list_words(text), reverse=True)
    outputs = model([remove_words(text, set(words[i:])) for i in range(len(words) + 1)])
    return outputs[0], dict(zip(words, np.diff(outputs), strict=True)), outputs[-1]


@conformance.lime_text
def ascii_words(model, text):
    """Treats only ASCII letters as word characters. After kpdecker/jsdiff#494."""
    return explain_text(model, text, re.compile(r"\w+", re.ASCII))


@conformance.lime_text
def dotted_words_joined(model, text):
    """Keeps words with only a full stop between them as one. After ropensci/tokenizers#52."""
    return explain_text(model, text, re.compile(r"\w+(?:\.\w+)*"))


@conformance.lime_text
def removal_ignores_case(model, text):
    """Removing a word removes it in any case. After theiskaa/highlightable#6."""

    def remove(removed_words):
        lowercase_words = {word.lower() for word in removed_words}
        return WORD_PATTERN.sub(
            lambda match: "" if match[0].lower() in lowercase_words else match[0], text
        )

    return explain_words(model, list_words(text), remove)


@conformance.lime_text
def removal_matches_prefixes(model, text):
    """Removing a word also cuts it from the start of longer ones. After argilla-io/argilla#1278."""

    def remove(removed_words):
        return re.sub(rf"\b(?:{'|'.join(removed_words)})", "", text)

    return explain_words(model, list_words(text), remove)


@conformance.lime_text
def long_text_truncated(model, text):
    """Silently truncates the text after 64 tokens. After explosion/spacy-transformers#196."""
    ends = [match.end() for match in WORD_PATTERN.finditer(text)]
    return explain_text(model, text[: ends[63]] if len(ends) > 64 else text)


@conformance.lime_text
def empty_end_of_split_assumed(model, text):
    """Drops the split's last token, a word if the text ends in one. After marcotcr/lime#266."""
    tokens = re.split(r"\W+", text)[:-1]
    words = list(dict.fromkeys(filter(None, tokens)))
    return explain_words(model, words, lambda removed_words: remove_words(text, removed_words))


@conformance.lime_text(sampled=True)
def only_word_never_removed(model, text, seed=None):
    """Always keeps a word, so a single one never varies. After microsoft/SynapseML#1112."""
    words, rng = list_words(text), np.random.default_rng(seed)
    masks = rng.random((40 + 3 * len(words), len(words))) < 0.5
    masks[0] = True
    masks[~masks.any(axis=1)] = True
    return explain_words(
        model, words, lambda removed_words: remove_words(text, set(removed_words)), masks
    )


TEXT_CACHE = {}


@conformance.lime_text
def cached_without_model(model, text):
    """Reuses the last result for the same text, whatever the model. After aidotse/LeakPro#415."""
    if TEXT_CACHE.get("text") != text:
        TEXT_CACHE.update(text=text, result=explain_text(model, text))
    return TEXT_CACHE["result"]


def list_segment_ids(segments):
    return np.unique(segments).tolist()


def render_images(image, segments, ids, masks):
    """Return one image for each of `masks`, with the hidden segments set to zero."""
    is_hidden = np.array([np.isin(segments, np.asarray(ids)[~mask]) for mask in masks])
    return np.where(is_hidden[..., None], 0, image)


def explain_image(model, image, segments, ids=None):
    ids = list_segment_ids(segments) if ids is None else ids
    masks = build_leave_one_out_masks(len(ids))
    return fit_surrogate(ids, masks, model(render_images(image, segments, ids, masks)))


@conformance.lime_image
def one_segment_shown(model, image, segments):
    """Shows each segment alone, on a colour that is brighter than any in the image."""
    ids, image = list_segment_ids(segments), np.asarray(image, float)
    is_visible = np.array(
        [np.zeros(segments.shape, bool)] + [segments == segment_id for segment_id in ids]
    )
    outputs = model(np.where(is_visible[..., None], image, 2 * np.abs(image).max() + 1))
    weights = outputs[1:] - outputs[0]
    return outputs[0], dict(zip(ids, weights, strict=True)), outputs[0] + weights.sum()


@conformance.lime_image
def ids_assumed_from_zero(model, image, segments):
    """Assumes that the ids run from 0 without gaps. After SeldonIO/alibi#748."""
    return explain_image(model, image, segments, list(range(len(list_segment_ids(segments)))))


@conformance.lime_image
def zero_taken_for_background(model, image, segments):
    """Leaves out the segment with id 0, as region tools do. After marcotcr/lime#502."""
    return explain_image(
        model,
        image,
        segments,
        [segment_id for segment_id in list_segment_ids(segments) if segment_id],
    )


@conformance.lime_image
def ids_wrap_at_256(model, image, segments):
    """Stores the segment map as an 8-bit image. After autorope/donkeycar#886."""
    return explain_image(model, image, segments.astype(np.uint8))


@conformance.lime_image
def paints_the_original(model, image, segments):
    """Modifies a float64 image in place, then predicts on it. After mmschlk/shapiq#544."""
    ids, buffer = list_segment_ids(segments), np.asarray(image, float)
    outputs = [model(buffer[None])[0]]
    for segment_id in ids:
        buffer[segments == segment_id] = 0
        outputs.append(model(buffer[None])[0])
    return outputs[-1], dict(zip(ids, -np.diff(outputs), strict=True)), model(image[None])[0]


@conformance.lime_image
def weak_segments_selected_away(model, image, segments):
    """A built-in selection zeroes weights under 2% of the largest. After shap/shap#5."""
    _, weights, prediction = explain_image(model, image, segments)
    cutoff = 0.02 * max(map(abs, weights.values()))
    weights = {
        segment_id: weight * (abs(weight) >= cutoff) for segment_id, weight in weights.items()
    }
    return prediction - sum(weights.values()), weights, prediction


@conformance.lime_image(max_features=40)
def last_batch_misaligned(model, image, segments):
    """Fills a short last batch with earlier rows and reads those. After SeldonIO/alibi#441."""

    def predict_in_batches(images):
        starts = range(0, len(images), 32)
        batches = [images[max(min(start, len(images) - 32), 0) :][:32] for start in starts]
        return np.concatenate([model(batch) for batch in batches])[: len(images)]

    return explain_image(predict_in_batches, image, segments)


@conformance.lime_image
def outputs_in_dtype_of_image(model, image, segments):
    """Collects the outputs in an array of the image's dtype. After meta-pytorch/captum#207."""
    return explain_image(lambda images: model(images).astype(image.dtype), image, segments)


@conformance.lime_image(sampled=True, max_features=40)
def kernel_underflows(model, image, segments, seed=None):
    """With many segments the sample weights vanish in the fit. After meta-pytorch/captum#619."""
    ids = list_segment_ids(segments)
    masks = np.random.default_rng(seed).random((60 + 3 * len(ids), len(ids))) < 0.5
    masks[0] = True
    kernel = np.exp(-(~masks).sum(axis=1) / (2 * 0.25**2))
    return fit_surrogate(ids, masks, model(render_images(image, segments, ids, masks)), kernel)


CORRECT = [words_added_in_turn, one_segment_shown]
FAULTY = [
    ascii_words,
    dotted_words_joined,
    removal_ignores_case,
    removal_matches_prefixes,
    long_text_truncated,
    empty_end_of_split_assumed,
    only_word_never_removed,
    cached_without_model,
    ids_assumed_from_zero,
    zero_taken_for_background,
    ids_wrap_at_256,
    paints_the_original,
    weak_segments_selected_away,
    last_batch_misaligned,
    outputs_in_dtype_of_image,
    kernel_underflows,
]
# These explainers return a malformed result.
ERRING = [ascii_words, dotted_words_joined, ids_assumed_from_zero, ids_wrap_at_256]
