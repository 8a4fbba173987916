"""The counterexamples of docs/not-laws.md, on the reference explainers and oracles."""

import numpy as np
import pytest

import conformance
from conformance.core.case import to_tuples
from conformance.families.lime_tabular.case import LimeConfig, TableCase
from conformance.families.lime_tabular.oracle import compute_expected_weights
from conformance.families.relevance.oracle import find_first_crossing
from conformance.generation import glossary
from conformance.models.formulas import Feature, Product, make_sum
from conformance.models.model import Model


def compute_removal_curve(model, x, baseline, order):
    is_removed = np.argsort(order) < np.arange(len(x) + 1)[:, None]
    return model(np.where(is_removed, baseline, x)).tolist()


def test_slope_error_can_exceed_two_percent():
    _, slope = conformance.gaussian_surrogate(glossary.CURVE, [2.2], 0.16)
    assert slope / glossary.CURVE.compute_gradient([2.2]) == pytest.approx(1.021, abs=5e-4)
    _, slope = conformance.gaussian_surrogate(lambda rows: rows**3, [0], 0.5)
    assert slope == pytest.approx(3 * 0.5**2)


def test_distant_error_can_be_under_four_times_the_local_error():
    def model(rows):
        return rows**2 * (rows - 3) ** 2

    intercept, slope = conformance.gaussian_surrogate(model, [0], 0.15)
    near_error, far_error = (
        np.abs(model(points) - intercept - slope * points).max()
        for points in np.linspace([-0.3, 2.7], [0.3, 3.3], 601).T
    )
    assert far_error / near_error == pytest.approx(3.2, abs=0.05)


def test_lime_weight_is_not_the_gradient():
    square = Model(1, make_sum([(1.0, Product((Feature(0), Feature(0))))]))
    unbinned = TableCase(square, (1.0,), ((-1.0,), (1.0,)), LimeConfig(bins=None))
    binned = TableCase(glossary.CURVE, (2.2,), to_tuples(glossary.GRID[:, None]), LimeConfig())
    assert compute_expected_weights(unbinned) == pytest.approx([1.28])
    assert compute_expected_weights(binned) < 0 < glossary.CURVE.compute_gradient([2.2])


def test_first_valid_point_on_a_segment_need_not_be_the_nearest():
    def model(rows):
        return rows @ [1, 2]

    assert model(np.outer(np.linspace(0, 0.999), [5, 0])).max() < 5
    arguments = model, [0, 0], 5, [-9, -9], [9, 9]
    assert conformance.nearest_counterfactual(*arguments) == pytest.approx([1, 2])
    assert conformance.nearest_counterfactual(*arguments, norm=1) == pytest.approx([0, 2.5])


def test_stump_has_no_nearest_counterfactual():
    def model(rows):
        return 1.0 * (rows[:, 0] > 0.5)

    # The reference's finite-difference step, 1e-5 times the range, must cross the split.
    point = conformance.nearest_counterfactual(model, [0], 1, [0], [1e5])
    nearer_point = (point + 0.5) / 2
    assert point == pytest.approx([0.5])
    assert model(np.array([point, nearer_point])).tolist() == [1, 1]
    assert nearer_point < point


def test_weight_times_pixel_order_can_need_more_flips_than_its_reverse():
    def model(rows):
        return 1 + rows @ [-3, 1]

    x = np.array([0, 1])
    order = np.argsort(-conformance.occlusion_map(model, x, [0, 0]))
    curves = (
        np.array(compute_removal_curve(model, x, 1 - x, each)) for each in (order, order[::-1])
    )
    assert [find_first_crossing(curve, 0) for curve in curves] == [2, 1]


def test_shapley_order_need_not_dominate_its_reverse():
    def model(rows):
        return 3 * rows[:, :2].max(axis=1) + rows[:, 2]

    x, zeros = np.ones(3), np.zeros(3)
    order = np.argsort(-conformance.exact_shapley(model, x, [zeros]), kind="stable")
    assert compute_removal_curve(model, x, zeros, order) == [4, 4, 1, 0]
    assert compute_removal_curve(model, x, zeros, order[::-1]) == [4, 3, 3, 0]


def test_centred_r_squared_can_decrease_with_alpha():
    user = [0, 1, 1]
    fits = (conformance.eerm_fit([[0, 1], [1, 0], [1, 1]], [1, 0, 1], user, a) for a in (0, 1))
    r_squared = [np.corrcoef(fit, user)[0, 1] ** 2 for fit in fits]
    assert r_squared == pytest.approx([0.25, 0.129], abs=5e-4)


def test_conditional_values_are_nonzero_for_an_unused_duplicate():
    def compute_coalition_value(is_known):
        """Return E[x0 | the known features]. Either feature determines that x0 is 1."""
        return np.where(is_known.any(axis=1), 1.0, 0.5)

    assert conformance.exact_shapley(compute_coalition_value, [1, 1], [[0, 0]]) == pytest.approx(
        [0.25, 0.25]
    )


def test_integrated_gradients_are_not_shapley_values():
    model = Model(2, make_sum([(1.0, Product((Feature(0), Feature(0), Feature(1))))]))
    path = (np.arange(1000) + 0.5) / 1000
    integrated = np.mean([model.compute_gradient([t, t]) for t in path], axis=0)
    assert integrated == pytest.approx([2 / 3, 1 / 3], abs=1e-6)
    assert conformance.exact_shapley(model, [1, 1], [[0, 0]]) == pytest.approx([0.5, 0.5])
