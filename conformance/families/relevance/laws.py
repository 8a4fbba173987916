"""The laws of relevance maps. They judge only the order and the signs of a map.

The models are additive in the pixels, or a monotone function of such a sum. For these, the order
of the single drops is the best order at every step.

The network family reuses several of these laws, so they read only the base `Claims`.
"""

import numpy as np
from msgspec.structs import replace

from conformance.core.case import Dtype
from conformance.core.claims import Claims
from conformance.core.comparisons import expect_zero_count
from conformance.core.law import Comparison, Explain
from conformance.core.trial import ALL_DIMENSIONS, Trial
from conformance.families.relevance.case import ImageCase
from conformance.families.relevance.comparisons import (
    compare_curves,
    compare_ranking,
    compare_scores_to_zero,
    compute_score_differences,
    explain_and_rank,
)
from conformance.families.relevance.oracle import find_first_crossing
from conformance.models.formulas import Sum
from conformance.registry import law

type _Trial = Trial[ImageCase]
type _Explain = Explain[Claims]

_STANDARD_SIZES = ("narrow", "wide", "glossary")
_MIN_UNTIED_FRACTION = 0.01
# The dtypes of `image` and `baseline`.
_DTYPES: tuple[tuple[Dtype, Dtype], ...] = (
    ("uint8", "uint8"),
    ("int64", "float64"),
    ("float32", "float32"),
    ("float64", "int64"),
    ("int32", "int32"),
)


def _require_sampled(claims: Claims) -> str | None:
    return None if claims.sampled else "ties are judged by ranking"


def _require_deterministic(claims: Claims) -> str | None:
    return "a sampled map is judged by the order of its means" if claims.sampled else None


@law("relevance.ranking", sizes=(*_STANDARD_SIZES, "large"), covers=ALL_DIMENSIONS)
def check_ranking(trial: _Trial, explain: _Explain) -> Comparison | None:
    """A pixel whose removal drops the output more scores higher. A score has its drop's sign."""
    return compare_ranking(explain, trial.case)


@law("relevance.no_ties", sizes=("narrow", "wide"), get_skip_reason=_require_sampled)
def check_no_ties(trial: _Trial, explain: _Explain) -> Comparison | None:
    """A sampled map tells two clearly different drops apart in at least one run of a hundred.

    Means that differ only through rarer jumps violate the assumptions of the statistical test.
    """
    explanation, ranking = explain_and_rank(explain, trial.case)
    differences, labels = compute_score_differences(ranking, 10 * explanation.tolerance)
    if not labels:
        return None
    return Comparison(
        actual=(differences != 0).astype(np.float64),
        actual_label="share of runs that differ",
        expected=_MIN_UNTIED_FRACTION,
        expected_label="rarest",
        tolerance=0.0,
        scale=10 * _MIN_UNTIED_FRACTION,
        labels=labels,
        bound="at least",
    )


@law("relevance.morf_below_lerf", sizes=_STANDARD_SIZES, get_skip_reason=_require_deterministic)
def check_morf_below_lerf(trial: _Trial, explain: _Explain) -> Comparison:
    """Removing the most relevant pixels first never leaves a higher output than the reverse."""
    explanation, ranking = explain_and_rank(explain, trial.case)
    return compare_curves(explanation, ranking, "least relevant first", ranking.order[::-1])


@law("relevance.morf_dominance", sizes=_STANDARD_SIZES, get_skip_reason=_require_deterministic)
def check_morf_dominance(trial: _Trial, explain: _Explain) -> Comparison:
    """At every step, no other order of removal leaves a lower output."""
    explanation, ranking = explain_and_rank(explain, trial.case)
    return compare_curves(explanation, ranking, "best order", ranking.best_order)


@law("relevance.crossing", get_skip_reason=_require_deterministic)
def check_crossing(trial: _Trial, explain: _Explain) -> Comparison | None:
    """Removing the most relevant pixels first changes the prediction no later than any order."""
    explanation, ranking = explain_and_rank(explain, trial.case)
    best_curve = ranking.compute_curve(ranking.best_order)
    # The threshold is the midpoint of a step that is much larger than the rounding error.
    steps = np.flatnonzero(-np.diff(best_curve) > 4 * len(best_curve) * explanation.rounding)
    if not len(steps):
        return None
    step = int(steps[explain.choose_index("step", len(steps))])
    threshold = float(best_curve[step : step + 2].mean())
    removed_count = find_first_crossing(ranking.compute_curve(ranking.order), threshold)
    actual_label = "pixels removed"
    if not removed_count:
        removed_count = len(best_curve)
        actual_label = "all pixels removed and never there, counted as one more"
    return Comparison(
        actual=np.array([[float(removed_count)]]),
        actual_label=actual_label,
        expected=step + 1.0,
        expected_label="in the best order",
        tolerance=0.0,
        scale=1.0,
        labels=[f"to reach {threshold:.4g}"],
        bound="at most",
    )


@law("relevance.flipping", sizes=("narrow", "glossary"))
def check_flipping(trial: _Trial, explain: _Explain) -> Comparison | None:
    """With the inverse of a binary image as its baseline, the map ranks the effects of flips."""
    binary = np.greater(trial.case.image, 0)
    return compare_ranking(explain, trial.case.replace_arrays(image=binary, baseline=~binary))


def _choose_corner(case: ImageCase, explain: _Explain) -> list[int]:
    """Return the features of one corner in all channels, or none if it is the whole image."""
    indices = np.arange(case.feature_count).reshape(*case.shape[:2], -1)
    row_count, column_count = ((length + 1) // 2 for length in indices.shape[:2])
    reflections = {
        "top_left": indices,
        "bottom_left": indices[::-1],
        "top_right": indices[:, ::-1],
        "bottom_right": indices[::-1, ::-1],
    }
    corner = explain.choose("corner", reflections)[:row_count, :column_count]
    features: list[int] = corner.ravel().tolist()
    return features if len(features) < case.feature_count else []


def _remove_from_model(case: ImageCase, features: list[int]) -> ImageCase:
    """Return `case` with a model that does not read `features`."""
    return case.replace_model(case.model.substitute(dict.fromkeys(features, Sum())))


@law("relevance.baseline_pixels")
def check_baseline_pixels(trial: _Trial, explain: _Explain) -> Comparison | None:
    """A pixel that equals its baseline scores zero."""
    corner, image = _choose_corner(trial.case, explain), np.array(trial.case.image)
    image[corner] = np.take(trial.case.baseline, corner)
    case = trial.case.replace_arrays(image=image)
    return compare_scores_to_zero(explain, case, corner, "equal to the baseline")


@law("relevance.unread_pixels")
def check_unread_pixels(trial: _Trial, explain: _Explain) -> Comparison | None:
    """A pixel that the model never reads scores zero."""
    corner = _choose_corner(trial.case, explain)
    case = _remove_from_model(trial.case, corner)
    return compare_scores_to_zero(explain, case, corner, "unread by the model")


@law("relevance.flat_map", holds_per_run=True, max_cases=12)
def check_flat_map(trial: _Trial, explain: _Explain) -> Comparison:
    """It returns a finite map also where no pixel matters."""
    case = trial.case
    flat_cases = {
        "baseline_image": case.replace_arrays(image=case.baseline),
        "constant_model": case.replace_model(case.model.apply_affine(0.0, 1.0)),
    }
    explain(explain.choose("case", flat_cases))
    return expect_zero_count("errors", 0, "call")


@law("relevance.planted_region", sizes=("narrow", "wide"))
def check_planted_region(trial: _Trial, explain: _Explain) -> Comparison | None:
    """When the model reads one region only, the map finds it."""
    corner = set(_choose_corner(trial.case, explain))
    unread = [feature for feature in range(trial.case.feature_count) if feature not in corner]
    return compare_ranking(explain, _remove_from_model(trial.case, unread))


@law("relevance.model_change")
def check_model_change(trial: _Trial, explain: _Explain) -> Comparison | None:
    """The map follows the model when its weights change sign or place, on the same image."""
    explain(trial.case)
    models = {"negated": trial.case.model.apply_affine(-1.0), "permuted": trial.second_model}
    return compare_ranking(explain, trial.case.replace_model(explain.choose("model", models)))


@law("relevance.dtype")
def check_dtype(trial: _Trial, explain: _Explain) -> Comparison | None:
    """Integer and float32 images and baselines are ranked as their numbers are in float64."""
    image_dtype, baseline_dtype = explain.choose("dtypes", _DTYPES)
    image, baseline = np.floor([trial.case.image, trial.case.baseline])
    if image_dtype == "uint8":
        image, baseline = np.abs([image, baseline])
    # A float64 array gets numbers that the other array's dtype cannot represent.
    image = image + (0.5 if image_dtype == "float64" else 0.0)
    baseline = baseline + (0.5 if baseline_dtype == "float64" else 0.0)
    case = trial.case.replace_arrays(image=image, baseline=baseline)
    if image_dtype == "uint8" and (max_value := max(*case.image, *case.baseline)):
        factor = 255 // max_value  # near the top of the range, sums and casts overflow
        case = case.convert_units([], unit=1 / factor)
        case = case.replace_arrays(image=factor * image, baseline=factor * baseline)
    return compare_ranking(explain, replace(case, dtype=image_dtype, baseline_dtype=baseline_dtype))


@law("relevance.memory_layout")
def check_memory_layout(trial: _Trial, explain: _Explain) -> Comparison | None:
    """A column-major image, as a transposed view is, is ranked as a row-major one."""
    return compare_ranking(explain, replace(trial.case, layout="F"))


@law("relevance.input_units")
def check_input_units(trial: _Trial, explain: _Explain) -> Comparison | None:
    """The ranking stays right when the pixels are far from zero, tiny or huge."""
    max_offset = 1e6 if explain.claims.precision == "float64" else 10.0
    transforms = [(max_offset, 1.0), (0.0, 1e9), (0.0, 1e-3), (-max_offset / 10, 1.0)]
    offset, unit = explain.choose("transform", transforms)
    return compare_ranking(explain, trial.case.convert_units(["image", "baseline"], offset, unit))


@law("relevance.output_units")
def check_output_units(trial: _Trial, explain: _Explain) -> Comparison | None:
    """The ranking stays right when the model's outputs are far from zero, tiny or huge."""
    max_offset = 1e8 if explain.claims.precision == "float64" else 10.0
    transforms = [(1e-6, 0.0), (1.0, max_offset), (1e6, 0.0), (1e-12, 0.0)]
    factor, offset = explain.choose("transform", transforms)
    model = trial.case.model.apply_affine(factor, offset)
    return compare_ranking(explain, trial.case.replace_model(model))
