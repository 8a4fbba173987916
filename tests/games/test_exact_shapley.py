"""`exact_shapley`, which enumerates every coalition in blocks."""

import itertools
import tracemalloc

import numpy as np
import pytest

from conformance import exact_shapley


def predict_nonlinear(rows):
    return np.tanh(rows @ np.linspace(-1, 2, rows.shape[1])) + rows[:, 0] * rows[:, -1]


def average_over_permutations(model, x, background, weights=None):
    permutations = list(itertools.permutations(range(len(x))))
    values = np.zeros(len(x))
    for permutation in permutations:
        rows = background.copy()
        for feature in permutation:
            before = np.average(model(rows), weights=weights)
            rows[:, feature] = x[feature]
            values[feature] += np.average(model(rows), weights=weights) - before
    return values / len(permutations)


def create_inputs(feature_count, row_count):
    rng = np.random.default_rng(feature_count + row_count)
    return rng.normal(size=feature_count), rng.normal(size=(row_count, feature_count))


@pytest.mark.parametrize(
    ("feature_count", "row_count"), [(1, 1), (2, 5000), (3, 1), (5, 3), (6, 129), (6, 2049)]
)
def test_values_equal_the_mean_over_permutations(feature_count, row_count):
    x, background = create_inputs(feature_count, row_count)
    weights = np.arange(1.0, row_count + 1)
    assert exact_shapley(predict_nonlinear, x, background) == pytest.approx(
        average_over_permutations(predict_nonlinear, x, background), abs=1e-12
    )
    assert exact_shapley(predict_nonlinear, x, background, weights=weights) == pytest.approx(
        average_over_permutations(predict_nonlinear, x, background, weights), abs=1e-12
    )


@pytest.mark.parametrize(
    ("feature_count", "row_count"), [(12, 1), (12, 33), (13, 1), (15, 5), (18, 2)]
)
def test_values_are_correct_across_block_boundaries(feature_count, row_count):
    x, background = create_inputs(feature_count, row_count)
    active = [0, 5, feature_count - 2, feature_count - 1]
    expected = np.zeros(feature_count)
    expected[active] = average_over_permutations(
        predict_nonlinear, x[active], background[:, active]
    )
    actual = exact_shapley(lambda batch: predict_nonlinear(batch[:, active]), x, background)
    assert actual == pytest.approx(expected, abs=1e-12)


def test_model_may_mutate_retain_or_return_its_input():
    x, background = create_inputs(14, 2)
    retained = []

    def predict_in_place(rows):
        rows[:, 0] = predict_nonlinear(rows)
        rows[:, 1:] = 0
        retained.append((rows, rows.copy()))
        return rows[:, 0]

    expected = exact_shapley(predict_nonlinear, x, background)
    assert exact_shapley(predict_in_place, x, background) == pytest.approx(expected, abs=1e-13)
    assert all(np.array_equal(*pair) for pair in retained)
    assert np.array_equal(background, create_inputs(14, 2)[1])


def test_nan_is_passed_to_the_model():
    actual = exact_shapley(lambda rows: np.isnan(rows).sum(axis=1), [np.nan, 1], [[0, 0]])
    assert actual == pytest.approx([1, 0])


def test_26_features_need_under_20_megabytes():
    tracemalloc.start()
    values = exact_shapley(lambda rows: rows[:, 25], np.ones(26), np.zeros((1, 26)))
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert values == pytest.approx(np.eye(26)[25], abs=1e-12)
    assert peak_bytes < 20e6


@pytest.mark.parametrize(
    ("model", "x", "background", "message"),
    [
        (None, np.ones(31), np.ones((2, 31)), r"limit of 30.*2 x 2\*\*31 rows, about 4.3e9"),
        (None, np.ones(2000), np.ones((1, 2000)), "about 1.1e602"),
        (None, [[1, 2]], [[0, 0]], "x must have shape"),
        (None, [1, 2], [0, 0], r"background must have shape \(m, 2\)"),
        (None, [1, 2], np.empty((0, 2)), "m at least 1"),
        (lambda rows: rows, [1, 2], [[0, 0]], "one number per row"),
        (lambda rows: np.full(len(rows), np.nan), [1, 2], [[0, 0]], "NaN or infinity"),
    ],
)
def test_invalid_input_raises_value_error(model, x, background, message):
    with pytest.raises(ValueError, match=message):
        exact_shapley(model, x, background)
