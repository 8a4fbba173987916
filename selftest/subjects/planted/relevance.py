"""Faulty relevance maps."""

import numpy as np

from conformance import occlusion_map

from .registry import make_fault_decorator

register_fault = make_fault_decorator("relevance")
_CACHE = {}


@register_fault("ranking", "absolute")
def magnitudes(model, image, baseline):
    return 3 * np.abs(occlusion_map(model, image, baseline))


@register_fault("ranking", "clipped")
def positive_part(model, image, baseline):
    return occlusion_map(model, image, baseline).clip(0)


@register_fault("ranking", sampled=True)
def noisy_magnitudes(model, image, baseline, seed):
    return np.abs(occlusion_map(model, image, baseline)) * np.random.default_rng(seed).exponential()


@register_fault("morf_below_lerf", "sign")
def rises(model, image, baseline):
    return -occlusion_map(model, image, baseline)


@register_fault("morf_dominance", "ties")
def all_ties(model, image, baseline):
    return np.zeros(image.shape)


@register_fault("crossing")
def signs_only(model, image, baseline):
    return np.sign(occlusion_map(model, image, baseline))


@register_fault("flipping", "zero_baseline")
def always_black(model, image, baseline):
    return occlusion_map(model, image, np.zeros(image.shape))


@register_fault("baseline_pixels", "gradient", models=["linear"])
def saliency(model, image, baseline):
    return occlusion_map(model, image, image - 1.0)


@register_fault("unread_pixels")
def shifted(model, image, baseline):
    scores = occlusion_map(model, image, baseline)
    return scores - scores.min()


@register_fault("planted_region", "permuted")
def transposed(model, image, baseline):
    return occlusion_map(model, image, baseline).swapaxes(0, 1).reshape(image.shape)


@register_fault("model_change", "state")
def cached_by_image(model, image, baseline):
    key = image.shape, image.tobytes(), baseline.tobytes()
    return _CACHE.setdefault(key, occlusion_map(model, image, baseline)).copy()


@register_fault("dtype")
def baseline_like_image(model, image, baseline):
    return occlusion_map(model, image, baseline.astype(image.dtype))


@register_fault("memory_layout")
def in_memory_order(model, image, baseline):
    return occlusion_map(model, image.ravel("K").reshape(image.shape), baseline)


@register_fault("input_units")
def skips_close_pixels(model, image, baseline):
    return np.where(np.isclose(image, baseline), 0, occlusion_map(model, image, baseline))


@register_fault("output_units")
def rounded(model, image, baseline):
    return occlusion_map(model, image, baseline).round(9)


@register_fault("inputs_unchanged")
def wipes_the_image(model, image, baseline):
    scores = occlusion_map(model, image, baseline)
    image[:] = baseline
    return scores


@register_fault("no_ties", "clipped", sampled=True)
def noisy_positive_part(model, image, baseline, seed):
    scores = occlusion_map(model, image, baseline).clip(0)
    return scores * np.random.default_rng(seed).uniform(0.9, 1.1)
