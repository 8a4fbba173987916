"""The laws of LIME on the words of a text and on the superpixels of an image.

The models are linear in the mask of the segments. Any least-squares fit then has their
coefficients, however it samples and weights the masks.
"""

import numpy as np
from msgspec.structs import replace

from conformance.core.comparisons import compare_to_oracle, compare_to_zero
from conformance.core.law import Comparison, Explain
from conformance.core.trial import Trial
from conformance.families.lime_segments.case import (
    ImageDtype,
    SegmentCase,
    SuperpixelCase,
    TextCase,
)
from conformance.families.lime_segments.claims import MIN_SEGMENTS, LimeSegmentClaims
from conformance.families.lime_tabular.comparisons import compare_local_prediction
from conformance.models.formulas import Feature, make_product, make_sum
from conformance.models.model import Model
from conformance.registry import law

_Trial = Trial[SegmentCase]
_Explain = Explain[LimeSegmentClaims]

_DTYPES: list[ImageDtype] = ["uint8", "float32"]


@law("lime_text.weights", "lime_image.weights", sizes=("narrow", "wide"), covers=("features",))
def check_weights(trial: _Trial, explain: _Explain) -> Comparison:
    """A part's weight is what switching it on adds to the model."""
    return compare_to_oracle(explain(trial.case))


@law(
    "lime_text.local_prediction",
    "lime_image.local_prediction",
    sizes=("narrow", "wide"),
    holds_per_run=True,
)
def check_local_prediction(trial: _Trial, explain: _Explain) -> Comparison:
    """The local prediction is the intercept plus all the weights."""
    case = trial.case
    if not explain.claims.models:
        # On a linear model, the model's own output would pass for the local prediction.
        interaction = make_sum([(2.0, make_product(map(Feature, range(MIN_SEGMENTS))))])
        case = case.replace_model(case.model.add_model(Model(case.feature_count, interaction)))
    return compare_local_prediction(explain(case), np.ones(case.feature_count), explain.claims)


@law("lime_text.level", "lime_image.level")
def check_level(trial: _Trial, explain: _Explain) -> Comparison:
    """The local prediction is the model's output with every part on."""
    explanation, segment_count = explain(trial.case), trial.case.feature_count
    return Comparison(
        actual=explanation.extras[:, 1:],
        expected=trial.case.model(np.ones((1, segment_count))),
        expected_label="model",
        tolerance=segment_count * explanation.tolerance,
        scale=segment_count * explanation.scale,
        labels=["prediction"],
    )


@law("lime_text.dummy", "lime_image.dummy")
def check_dummy(trial: _Trial, explain: _Explain) -> Comparison | None:
    """A part that the model never reads gets zero."""
    if not (unused := trial.case.model.unused_features):
        return None
    return compare_to_zero(explain(trial.case), unused, "unread by the model")


@law("lime_text.output_units", "lime_image.output_units")
def check_output_units(trial: _Trial, explain: _Explain) -> Comparison:
    """The weights scale with the model, however small, and ignore a constant added to it."""
    factor, offset = explain.choose("factor_and_offset", [(1e-6, 0.0), (1.0, 100.0), (-1e6, 0.0)])
    model = trial.case.model.apply_affine(factor, offset)
    return compare_to_oracle(explain(trial.case.replace_model(model)))


def _require_deterministic(claims: LimeSegmentClaims) -> str | None:
    return "a faint effect is lost in a sampler's noise" if claims.sampled else None


@law("lime_text.faint_effects", "lime_image.faint_effects", get_skip_reason=_require_deterministic)
def check_small_effects(trial: _Trial, explain: _Explain) -> Comparison:
    """A part whose effect is tiny beside the others still gets its weight."""
    factor = explain.choose("factor", [1e-2, 1e-4])
    model = trial.case.model.scale_feature(trial.feature_order[0], factor)
    return compare_to_oracle(explain(trial.case.replace_model(model)))


@law("lime_text.repeated_words")
def check_repeated_words(trial: Trial[TextCase], explain: _Explain) -> Comparison:
    """A word is one part, however often it occurs and however long the text is."""
    word_count, repetition_count = explain.choose(
        "words_and_repetitions", [(1, 1), (3, 1), (2, 260)]
    )
    case = replace(trial.case, repeated_word_count=word_count, repetition_count=repetition_count)
    return compare_to_oracle(explain(case))


@law("lime_text.punctuation")
def check_punctuation(trial: Trial[TextCase], explain: _Explain) -> Comparison:
    """Words are runs of letters and digits, whatever stands between and around them."""
    separator = explain.choose("separator", [", ", "\n", "-", "!  ", ".", "'", "/", "\u2014"])
    quote = explain.choose("quote", ["", "", '"'])  # one text in three is quoted
    return compare_to_oracle(explain(replace(trial.case, separator=separator, quote=quote)))


@law("lime_image.segment_ids")
def check_segment_ids(trial: Trial[SuperpixelCase], explain: _Explain) -> Comparison:
    """Segments may have any ids, such as those from 1 that scikit-image's slic gives."""
    stride, first_id = explain.choose("stride_and_first_id", [(1, 1), (2, 0), (1, 10), (1, 254)])
    segment_ids = tuple(first_id + stride * rank for rank in trial.case.segment_ids)
    return compare_to_oracle(explain(replace(trial.case, segment_ids=segment_ids)))


@law("lime_image.dtype")
def check_dtype(trial: Trial[SuperpixelCase], explain: _Explain) -> Comparison:
    """The weights stay right on 8-bit and float32 images."""
    # Neither dtype can represent the outputs, which are thirds.
    case = trial.case.replace_model(trial.case.model.apply_affine(1 / 3))
    return compare_to_oracle(explain(replace(case, dtype=explain.choose("dtype", _DTYPES))))
