"""The public reference explainers validate their arguments."""

import math

import numpy as np
import pytest

import conformance


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("gaussian_surrogate", (np.sum, np.zeros(14), 1), "1 to 13 features"),
        ("gaussian_surrogate", (np.sum, [0], 0), "width=0 must be positive"),
        ("nearest_counterfactual", (np.sum, [0], 1, [1], [0]), "lower=.* must be at most upper="),
        ("nearest_counterfactual", (np.sum, [0], 1, [0], [1], 3), "norm=3 must be"),
        ("occlusion_map", (np.sum, np.zeros((2, 3)), np.zeros((3, 2))), "differ in shape"),
        ("eerm_fit", ([[1]], [1, 2], [1], 1), "must have shape"),
        ("eerm_fit", ([[1]], [1], [1], -1), "not negative"),
        ("tabular_lime", (np.sum, [0], [[math.nan]]), "must be finite"),
        ("image_lime", (np.sum, np.zeros((2, 2)), np.zeros((2, 2))), "must have shapes"),
    ],
)
def test_invalid_argument_raises_value_error(name, arguments, message):
    with pytest.raises(ValueError, match=message):
        getattr(conformance, name)(*arguments)
