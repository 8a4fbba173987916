"""The counterfactual family's oracle, reference search and measurements."""

import itertools
import math

import numpy as np
import pytest
from family_support import get_statuses, measure_medians, run_quick_check

import conformance
from conformance.engine.trials import draw_trials
from conformance.families.counterfactual.claims import CounterfactualClaims
from conformance.families.counterfactual.oracle import compute_distance, find_nearest_point
from conformance.options import PROFILES
from conformance.registry import get_family


def test_search_that_always_returns_none_does_not_pass():
    def return_none(*arguments):
        return None

    assert run_quick_check(conformance.counterfactual(return_none)).exit_code == 3
    report = run_quick_check(conformance.counterfactual(minimal=True)(return_none))
    assert get_statuses(report)["completeness"] == "fail"


@pytest.mark.parametrize("norm", [0, 1, 2, "inf"])
def test_no_grid_point_is_nearer_than_the_oracle_point(norm):
    claims = CounterfactualClaims(norm=norm, max_features=3)
    gaps = []
    for trial in draw_trials(
        get_family("counterfactual"), claims, PROFILES["default"], 3, "narrow"
    ):
        case, nearest = trial.case, find_nearest_point(trial.case)
        if not case.is_claimed(claims):
            continue
        # With 32 points, the grid avoids the trees' thresholds, where neither branch is taken.
        axes = [
            [value, *np.linspace(lower, upper, 32)]
            for value, lower, upper in zip(*case.to_arrays(), strict=True)
        ]
        grid = np.array(list(itertools.product(*axes)))
        valid_points = grid[case.model(grid) >= case.threshold]
        assert case.model([nearest]) >= case.threshold
        assert np.array_equal(nearest, nearest.clip(case.lower, case.upper))
        min_distance = compute_distance(case, valid_points).min(initial=np.inf)
        gaps.append(min_distance - compute_distance(case, nearest))
    assert min(gaps) > -1e-12
    assert np.median(gaps) < 0.2


@pytest.mark.parametrize("norm", [0, 1, 2, math.inf])
def test_reference_search_is_minimal_in_each_norm(norm):
    @conformance.counterfactual(minimal=True, norm=norm, models=["linear", "single_index"])
    def explain(*arguments):
        return conformance.nearest_counterfactual(*arguments, norm=norm)

    assert conformance.check(explain, isolate=False).passed


def test_distant_point_conforms_and_its_distance_is_measured():
    @conformance.counterfactual(models=["linear"])
    def find_best_corner(model, x, threshold, lower, upper):
        is_increasing = model(x + np.diag(upper - lower)) >= model(x[None])
        point = np.where(is_increasing, upper, lower)
        return point if model(point[None]) >= threshold else None

    found_fraction, distance_ratio, unnecessary_change_count = measure_medians(
        find_best_corner, "counterfactual.validity"
    )
    assert run_quick_check(find_best_corner).passed
    assert found_fraction == 1
    assert distance_ratio > 2
    assert unnecessary_change_count >= 1


def test_correct_search_passes_on_tied_data():
    @conformance.counterfactual(data=True, minimal=True, models=["linear", "single_index"])
    def explain(*arguments, data):
        return conformance.nearest_counterfactual(*arguments)

    report = run_quick_check(explain, laws="counterfactual.tied_data")
    assert get_statuses(report) == {"tied_data": "pass"}


def test_report_notes_an_output_one_ulp_below_the_threshold():
    @conformance.counterfactual(models=["linear"])
    def explain(model, x, threshold, lower, upper):
        lowered = np.nextafter(threshold, -np.inf)
        return conformance.nearest_counterfactual(model, x, lowered, lower, upper)

    report = conformance.check(explain, laws="counterfactual.validity", isolate=False)
    assert "in digits that are not shown" in str(report)
