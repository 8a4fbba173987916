"""The relevance family on noise and on the glossary's image."""

import numpy as np
from family_support import get_statuses, run_quick_check

import conformance


def test_sampled_map_of_noise_is_inconclusive():
    @conformance.relevance(sampled=True)
    def draw_noise(model, image, baseline):
        return np.random.normal(size=image.shape)

    assert get_statuses(run_quick_check(draw_noise))["ranking"] == "inconclusive"


def test_trials_include_the_glossary_image():
    @conformance.relevance
    def zero_six_by_six_images(model, image, baseline):
        return conformance.occlusion_map(model, image, baseline) * (image.shape != (6, 6))

    report = run_quick_check(zero_six_by_six_images, laws="relevance.ranking")
    assert get_statuses(report) == {"ranking": "fail"}
