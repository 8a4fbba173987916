"""Relevance maps with faults of the kinds found in public bug reports."""

import numpy as np

import conformance
from conformance import occlusion_map


def compute_output_drops(model, image, baseline, masks):
    """Return the drop in output when the true entries of each mask are set to `baseline`."""
    image = np.asarray(image, float)
    batches = [masks[start : start + 128] for start in range(0, len(masks), 128)]
    outputs = [model(np.where(batch, baseline, image)) for batch in batches]
    return model(image[None])[0] - np.concatenate(outputs)


def build_one_hot_masks(shape):
    return np.eye(int(np.prod(shape)), dtype=bool).reshape(-1, *shape)


def compute_axis_occlusion(model, image, baseline, axis):
    """Occlude all the values along `axis` together, and give them the same score."""
    shape = tuple(1 if i == axis else size for i, size in enumerate(image.shape))
    drops = compute_output_drops(model, image, baseline, build_one_hot_masks(shape))
    return drops.reshape(shape) + np.zeros(image.shape)


def estimate_slopes(model, image, baseline):
    """Estimate the slopes of a linear model, with a step of the magnitude of the values."""
    step = max(np.abs(image.astype(float)).max(), np.abs(baseline.astype(float)).max()) or 1.0
    return occlusion_map(model, image, image.astype(float) - step) / step


def evaluate_random_masks(model, image, baseline, rng, pair_count=200):
    """Return random masks in complementary pairs, true where a value is kept, and their outputs."""
    masks = rng.random((pair_count, *image.shape)) < 0.5
    masks = np.concatenate([masks, ~masks])
    return masks, model(np.where(masks, image, baseline))


@conformance.relevance
def whole_pixels(model, image, baseline):
    """Occludes all channels of a pixel together."""
    return compute_axis_occlusion(model, image, baseline, 2)


@conformance.relevance
def cube_roots(model, image, baseline):
    """Sends one image at a time, and compresses the drops by a cube root."""

    def predict_individually(images):
        return np.array([model(single_image[None].copy())[0] for single_image in images])

    return np.cbrt(
        compute_output_drops(
            predict_individually, image, baseline, build_one_hot_masks(image.shape)
        )
    ).reshape(image.shape)


@conformance.relevance
def first_channel_only(model, image, baseline):
    """Scores a pixel by its first channel.

    After understandable-machine-intelligence-lab/Quantus#75.
    """
    scores = occlusion_map(model, image, baseline)
    return scores if image.ndim == 2 else np.broadcast_to(scores[..., :1], image.shape)


@conformance.relevance
def channel_axis_guessed(model, image, baseline):
    """Reads a height of 3 as channels. After understandable-machine-intelligence-lab/Quantus#88."""
    return compute_axis_occlusion(
        model, image, baseline, 0 if image.ndim == 3 and len(image) == 3 else 2
    )


@conformance.relevance
def height_and_width_swapped(model, image, baseline):
    """Finds a pixel's score with the height as row length. After mkocabas/CoordConv-pytorch#2."""
    height, width = image.shape[:2]
    scores = occlusion_map(model, image, baseline).reshape(height * width, -1)
    rows, columns = np.indices((height, width))
    return scores.take(rows * height + columns, axis=0, mode="wrap").reshape(image.shape)


@conformance.relevance
def baseline_in_dtype_of_image(model, image, baseline):
    """Truncates a fractional baseline on an integer image. After meta-pytorch/captum#1644."""
    return occlusion_map(model, image, baseline.astype(image.dtype))


@conformance.relevance(models=["linear"])
def unsigned_difference_wraps(model, image, baseline):
    """Subtracts the baseline in the pixels' own 8 bits. After autorope/donkeycar#886."""
    return estimate_slopes(model, image, baseline) * (image - baseline)


@conformance.relevance(models=["linear"])
def baseline_not_subtracted(model, image, baseline):
    """Scales by the image, not by image minus baseline. After meta-pytorch/captum#254."""
    return estimate_slopes(model, image, baseline) * image


@conformance.relevance
def divided_by_signed_maximum(model, image, baseline):
    """Divides by the signed maximum, which flips a map that is all negative.

    After understandable-machine-intelligence-lab/Quantus#48.
    """
    scores = occlusion_map(model, image, baseline)
    return scores / (scores.max() or 1.0)


@conformance.relevance
def flat_map_divided_by_zero(model, image, baseline):
    """Normalises a map of zeros to NaN. After idiap/fullgrad-saliency#3."""
    scores = occlusion_map(model, image, baseline)
    with np.errstate(invalid="ignore"):
        return scores / np.abs(scores).max()


@conformance.relevance
def close_values_skipped(model, image, baseline):
    """Skips the values that are within a tolerance of the baseline. After shap/shap#357."""
    return np.where(np.isclose(image, baseline), 0.0, occlusion_map(model, image, baseline))


@conformance.relevance
def outliers_clipped(model, image, baseline):
    """Ties the largest 2% of the scores, as for display. After meta-pytorch/captum#393."""
    scores = occlusion_map(model, image, baseline)
    limit = np.percentile(np.abs(scores), 98, method="higher")
    return np.clip(scores, -limit, limit)


@conformance.relevance
def short_last_batch_lost(model, image, baseline):
    """Leaves a short batch after full ones of 128 at zero. After SeldonIO/alibi#441."""
    scores, processed_count = np.zeros(image.size), 128 * max(image.size // 128, 1)
    scores[:processed_count] = compute_output_drops(
        model, image, baseline, build_one_hot_masks(image.shape)[:processed_count]
    )
    return scores.reshape(image.shape)


CACHE = {}


@conformance.relevance
def first_output_cached(model, image, baseline):
    """Keeps the output on an image when the model changes. After aidotse/LeakPro#415."""
    key, output = (image.shape, image.tobytes()), model(image[None].astype(float))[0]
    if CACHE.get("key") != key:
        CACHE.update(key=key, output=output)
    return occlusion_map(model, image, baseline) + (CACHE["output"] - output)


@conformance.relevance
def pixel_restored_from_a_view(model, image, baseline):
    """Saves a colour pixel as a view, so never restores it. After mmschlk/shapiq#544."""
    buffer, scores = np.array(image, float), np.zeros(image.shape)
    output = model(buffer[None])[0]
    for pixel in np.ndindex(image.shape[:2]):
        saved = buffer[pixel]
        buffer[pixel] = baseline[pixel]
        scores[pixel] = output - model(buffer[None])[0]
        buffer[pixel] = saved
    return scores


@conformance.relevance
def negative_pixels_clipped(model, image, baseline):
    """Clips its occluded images at zero. After meta-pytorch/captum#1098."""
    return occlusion_map(lambda images: model(np.maximum(images, 0)), image, baseline)


@conformance.relevance(sampled=True, models=["linear"])
def masks_not_centred(model, image, baseline, seed=None):
    """Averages raw outputs, so their mean sets the signs. After XAITK/xaitk-saliency#38."""
    masks, outputs = evaluate_random_masks(model, image, baseline, np.random.default_rng(seed))
    return np.tensordot(outputs, masks, 1) / len(masks)


@conformance.relevance(sampled=True, models=["linear"])
def masks_drawn_without_seed(model, image, baseline, seed=None):
    """Draws masks from an unseeded generator. After arpanmangal/CovidAID#6."""
    masks, outputs = evaluate_random_masks(model, image, baseline, np.random.default_rng())
    return np.tensordot(outputs - outputs.mean(), masks - 0.5, 1) / len(masks)


CORRECT = [whole_pixels, cube_roots]
FAULTY = [
    first_channel_only,
    channel_axis_guessed,
    height_and_width_swapped,
    baseline_in_dtype_of_image,
    unsigned_difference_wraps,
    baseline_not_subtracted,
    divided_by_signed_maximum,
    flat_map_divided_by_zero,
    close_values_skipped,
    outliers_clipped,
    short_last_batch_lost,
    first_output_cached,
    pixel_restored_from_a_view,
    negative_pixels_clipped,
    masks_not_centred,
    masks_drawn_without_seed,
]
# These explainers return a malformed result.
ERRING = [flat_map_divided_by_zero]
