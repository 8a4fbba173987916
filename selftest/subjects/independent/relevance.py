"""Pixel relevance maps, correct and faulty, written from the public contract alone."""

import numpy as np

import conformance

SEPARABLE_MODELS = ["linear", "additive"]


def evaluate_occluded(model, image, baseline, masks):
    """Return the outputs with the true entries of each of `masks` set to `baseline`."""
    return model(np.where(masks, np.asarray(baseline, float), np.asarray(image, float)))


def compute_output_drops(model, image, baseline, masks):
    # The original image is in the same batch, so an unchanged image drops by exactly zero.
    outputs = evaluate_occluded(
        model, image, baseline, np.concatenate([np.zeros_like(masks[:1]), masks])
    )
    return outputs[0] - outputs[1:]


def build_pixel_masks(image):
    height, width = image.shape[:2]
    identity = np.eye(height * width, dtype=bool)
    return identity.reshape(height * width, height, width, *[1] * (image.ndim - 2))


def distribute_over_channels(scores, image):
    """Divide each pixel's score equally among its channels."""
    channel_count = image.size // scores.size
    return np.repeat(scores.ravel() / channel_count, channel_count).reshape(image.shape)


def compute_occlusion(model, image, baseline):
    return distribute_over_channels(
        compute_output_drops(model, image, baseline, build_pixel_masks(image)), image
    )


@conformance.relevance
def pixel_occlusion(model, image, baseline):
    """Sets one pixel at a time to the baseline, all channels together."""
    return compute_occlusion(model, image, baseline)


@conformance.relevance(precision="float32", models=SEPARABLE_MODELS)
def channel_ablation(model, image, baseline):
    """Ablates each channel of each pixel separately and keeps float32 scores."""
    masks = np.eye(image.size, dtype=bool).reshape(-1, *image.shape)
    return (
        compute_output_drops(model, image, baseline, masks).astype(np.float32).reshape(image.shape)
    )


@conformance.relevance(models=["linear", "single_index"])
def integrated_gradients(model, image, baseline):
    """Applies the midpoint rule along the straight path, with numerical derivatives."""
    baseline = np.asarray(baseline, float)
    change = image - baseline
    steps = 1e-3 * change * np.eye(image.size).reshape(-1, *image.shape)
    points = [baseline + t * change for t in (np.arange(6) + 0.5) / 6]
    differences = [model(point + steps) - model(point - steps) for point in points]
    return np.mean(differences, axis=0).reshape(image.shape) / 2e-3


@conformance.relevance(sampled=True, models=SEPARABLE_MODELS)
def random_deletion_orders(model, image, baseline, seed=None):
    """Averages the drop at each entry's deletion over three random orders."""
    rng = np.random.default_rng(seed)
    total = np.zeros(image.size)
    for _ in range(3):
        ranks = rng.permutation(image.size)
        masks = (ranks < np.arange(image.size + 1)[:, None]).reshape(-1, *image.shape)
        total -= np.diff(evaluate_occluded(model, image, baseline, masks))[ranks]
    return total.reshape(image.shape) / 3


@conformance.relevance(models=[*SEPARABLE_MODELS, "single_index"])
def normalised_occlusion(model, image, baseline):
    """Scales occlusion scores into [-1, 1] for display, which keeps signs and ranks."""
    scores = compute_occlusion(model, image, baseline)
    return scores / (np.abs(scores).max() or 1.0)


@conformance.relevance
def magnitudes(model, image, baseline):
    """Takes absolute values, so negative relevance ranks as positive relevance."""
    return np.abs(compute_occlusion(model, image, baseline))


@conformance.relevance
def rectified(model, image, baseline):
    """Clips negative scores to zero."""
    return np.maximum(compute_occlusion(model, image, baseline), 0)


@conformance.relevance
def always_black(model, image, baseline):
    """Occludes with zeros whatever the baseline."""
    return compute_occlusion(model, image, np.zeros(image.shape))


@conformance.relevance
def flat_baseline(model, image, baseline):
    """Occludes with the baseline's mean, which is correct only for a constant baseline."""
    return compute_occlusion(model, image, np.full(image.shape, np.mean(baseline, dtype=float)))


@conformance.relevance
def width_for_height(model, image, baseline):
    """Finds a pixel at row * height + column, which works only for square images."""
    height, width = image.shape[:2]
    scores = compute_output_drops(model, image, baseline, build_pixel_masks(image))
    rows, columns = np.indices((height, width))
    return distribute_over_channels(scores.take(rows * height + columns, mode="clip"), image)


@conformance.relevance(models=SEPARABLE_MODELS)
def channels_first(model, image, baseline):
    """Reads channels-last scores as channels-first, which permutes the scores of colour images."""
    masks = np.eye(image.size, dtype=bool).reshape(-1, *image.shape)
    scores = compute_output_drops(model, image, baseline, masks).reshape(-1, *image.shape[:2])
    return np.moveaxis(scores, 0, -1).reshape(image.shape)


@conformance.relevance
def last_batch_dropped(model, image, baseline):
    """Skips the last, partial batch of eight pixels."""
    scores = compute_output_drops(model, image, baseline, build_pixel_masks(image))
    scores[len(scores) // 8 * 8 :] = 0
    return distribute_over_channels(scores, image)


@conformance.relevance
def scores_like_image(model, image, baseline):
    """Stores the scores in the image's dtype, which truncates them for integers."""
    return compute_occlusion(model, image, baseline).astype(image.dtype)


@conformance.relevance
def close_means_unchanged(model, image, baseline):
    """Skips entries that np.isclose to the baseline: all, at tiny scales or large offsets."""
    return np.where(np.isclose(image, baseline), 0.0, compute_occlusion(model, image, baseline))


@conformance.relevance(models=SEPARABLE_MODELS)
def gradient_times_change(model, image, baseline):
    """Takes the gradient at the image only, though it claims nonlinear models."""
    nearby_image = image + 1e-3 * (np.asarray(baseline, float) - image)
    return compute_occlusion(model, image, nearby_image) / 1e-3


CORRECT = [
    pixel_occlusion,
    channel_ablation,
    integrated_gradients,
    random_deletion_orders,
    normalised_occlusion,
]
FAULTY = [
    magnitudes,
    rectified,
    always_black,
    flat_baseline,
    width_for_height,
    channels_first,
    last_batch_dropped,
    scores_like_image,
    close_means_unchanged,
    gradient_times_change,
]
