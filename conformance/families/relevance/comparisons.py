"""The comparisons that the relevance laws share."""

import numpy as np

from conformance.core.claims import Claims
from conformance.core.law import Comparison, Explain, Explanation
from conformance.families.relevance.case import ImageCase
from conformance.families.relevance.oracle import Indices, Ranking, build_ranking
from conformance.models.formulas import Array

_MAX_PIXELS_FOR_ALL_PAIRS = 20


def explain_and_rank(
    explain: Explain[Claims], case: ImageCase
) -> tuple[Explanation[ImageCase], Ranking]:
    explanation = explain(case)
    return explanation, build_ranking(case, explanation.values)


def compare_ranking(explain: Explain[Claims], case: ImageCase) -> Comparison | None:
    """Require that the map orders the pixels by their drops, and that zero separates the signs."""
    explanation, ranking = explain_and_rank(explain, case)
    if explain.claims.sampled:
        return _compare_mean_ranking(explain, explanation, ranking)
    ranking = ranking.append_zero_pixel()
    order = ranking.order
    return Comparison(
        actual=ranking.drops[None, order],
        actual_label="true drops, from its highest score down",
        expected=np.sort(ranking.drops)[::-1],
        expected_label="from the largest drop down",
        tolerance=explanation.rounding,
        scale=explanation.scale,
        labels=list(map(ranking.format_pixel, order)),
    )


def _compare_mean_ranking(
    explain: Explain[Claims], explanation: Explanation[ImageCase], ranking: Ranking
) -> Comparison | None:
    differences, labels = compute_score_differences(ranking, explanation.rounding)
    if not labels:
        return None
    map_scale = _estimate_map_scale(explain, explanation)
    return Comparison(
        actual=differences,
        actual_label="score of the larger drop minus that of the smaller",
        expected=0.0,
        expected_label="no reversal",
        tolerance=2 * explanation.tolerance / explanation.scale * map_scale,
        scale=map_scale,
        labels=labels,
        bound="at least",
    )


def compute_score_differences(ranking: Ranking, min_gap: float) -> tuple[Array, list[str]]:
    """Return the score differences and labels of pairs whose drops differ by over `min_gap`.

    Each difference is the score of the larger drop minus the score of the smaller drop.
    """
    ranking = ranking.append_zero_pixel()
    drops, ranks = ranking.drops, np.argsort(np.argsort(ranking.drops))
    rank_distances = ranks[:, None] - ranks
    # In a large image, pair a pixel only with zero and with the pixels 1, 2, 4, ... ranks away.
    is_power_of_two = rank_distances & (rank_distances - 1) == 0
    is_paired = is_power_of_two | (len(drops) <= _MAX_PIXELS_FOR_ALL_PAIRS)
    is_paired[-1] = is_paired[:, -1] = True
    larger, smaller = np.nonzero(is_paired & (drops[:, None] > drops + min_gap))
    names = list(map(ranking.format_pixel, range(len(drops))))
    labels = [f"{names[i]} - {names[j]}" for i, j in zip(larger, smaller, strict=True)]
    return ranking.scores[:, larger] - ranking.scores[:, smaller], labels


def _estimate_map_scale(explain: Explain[Claims], explanation: Explanation[ImageCase]) -> float:
    """Return the largest absolute mean score, because a map has an arbitrary unit.

    A sampled map is measured on other seeds, so the scale is independent of the compared runs.
    """
    if explain.claims.sampled:
        explanation = explain.call_with_independent_seeds(explanation.case)
    return float(np.abs(explanation.values.mean(axis=0)).max())


def compare_curves(
    explanation: Explanation[ImageCase], ranking: Ranking, other_label: str, other_order: Indices
) -> Comparison:
    """Require that the perturbation curve of the map never exceeds the curve of `other_order`."""
    curve = ranking.compute_curve(ranking.order)
    return Comparison(
        actual=curve[None],
        actual_label="most relevant first",
        expected=ranking.compute_curve(other_order),
        expected_label=other_label,
        # Each step may swap two drops that are tied up to rounding.
        tolerance=len(other_order) * explanation.rounding,
        scale=explanation.scale,
        labels=[f"{step} removed" for step in range(len(curve))],
        bound="at most",
        is_curve=True,
    )


def compare_scores_to_zero(
    explain: Explain[Claims], case: ImageCase, features: list[int], reason: str
) -> Comparison | None:
    """Require a score of zero for each pixel that consists only of `features`."""
    explanation, ranking = explain_and_rank(explain, case)
    if not features or explanation.scale <= explanation.rounding:
        return None
    pixels, map_scale = ranking.select_pixels(features), _estimate_map_scale(explain, explanation)
    return Comparison(
        actual=ranking.scores[:, pixels],
        expected=0.0,
        expected_label=reason,
        tolerance=explanation.tolerance / explanation.scale * map_scale,
        scale=map_scale,
        labels=list(map(ranking.format_pixel, pixels)),
    )
