"""The fitted models and real inputs on which the peers' metrics score an explainer.

No model reads the first feature or pixel. That gives NonSensitivity an unused feature, and lets
InputInvariance hold, since Quantus 0.6 shifts every entry of the input but the first.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from sklearn import datasets
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.feature_extraction.image import extract_patches_2d
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neural_network import MLPRegressor
from sklearn.preprocessing import scale

INPUT_COUNT = 6


class Case(NamedTuple):
    kind: str  # The model's family, as an explainer's claims name it.
    model: Callable
    inputs: np.ndarray
    background: np.ndarray  # For an image, its baseline as the only row.

    def copy(self):
        return self._replace(inputs=np.copy(self.inputs), background=np.copy(self.background))


def is_claimed(subject, case):
    claims = subject.claims
    if case.kind not in claims.list_models():
        return False
    return subject.family == "relevance" or (
        case.inputs.shape[1] <= claims.max_features
        and len(case.background) <= (claims.max_background or np.inf)
    )


def fit_model(estimator, rows, targets):
    estimator.fit(rows[:, 1:], scale(targets))
    return lambda batch: estimator.predict(batch[:, 1:])


def build_shapley_cases():
    rng = np.random.default_rng(0)

    def sample_rows(rows, count):
        return rows[rng.integers(len(rows), size=count)]

    wine, wine_classes = datasets.load_wine(return_X_y=True)
    wine = scale(wine[:, :12])
    network = fit_model(
        MLPRegressor(hidden_layer_sizes=[8], solver="lbfgs", random_state=0), wine, wine_classes
    )
    wine_inputs, wine_background = sample_rows(wine, INPUT_COUNT), sample_rows(wine, 70)

    diabetes, progression = datasets.load_diabetes(return_X_y=True, scaled=False)
    diabetes = np.asfortranarray(diabetes[:, :6])  # Column-major, as pandas returns a table.
    trees = fit_model(
        GradientBoostingRegressor(n_estimators=30, random_state=0), diabetes, progression
    )

    digits, digit_labels = datasets.load_digits(return_X_y=True)
    digits = digits[:, 24:32].astype(int)
    digit_network = MLPRegressor(hidden_layer_sizes=[8], solver="lbfgs", random_state=0)

    wide_rows, wide_targets = datasets.make_regression(400, 200, n_informative=200, random_state=0)
    return [
        Case("relu_network", network, wine_inputs, wine_background),
        Case("relu_network", network, wine_inputs, wine.mean(axis=0, keepdims=True)),
        Case("linear", fit_model(Ridge(), wine, wine_classes), wine_inputs, wine_background),
        Case("tree_ensemble", trees, sample_rows(diabetes, INPUT_COUNT), diabetes),
        Case(
            "relu_network",
            fit_model(digit_network, digits, digit_labels),
            sample_rows(digits, INPUT_COUNT),
            sample_rows(digits, 50),
        ),
        Case(
            "linear",
            fit_model(Ridge(), wide_rows, wide_targets),
            sample_rows(wide_rows, INPUT_COUNT),
            sample_rows(wide_rows, 20),
        ),
    ]


def build_image_cases(images, labels):
    """Fit logistic regressions: a logit, its probability, and a logit of tanh features."""
    channel_count, max_value = math.prod(images.shape[3:]), float(images.max())

    def flatten_pixels(batch):
        return batch.reshape(len(batch), -1)[:, channel_count:] / max_value

    def apply_tanh(batch):
        return np.tanh(4 * flatten_pixels(batch) - 2)

    linear = LogisticRegression(C=0.1).fit(flatten_pixels(images), labels)
    additive = LogisticRegression(C=0.1).fit(apply_tanh(images), labels)
    models = {
        "linear": lambda batch: linear.decision_function(flatten_pixels(batch)),
        "single_index": lambda batch: linear.predict_proba(flatten_pixels(batch))[:, 1],
        "additive": lambda batch: additive.decision_function(apply_tanh(batch)),
    }
    inputs, baseline = images[labels][:INPUT_COUNT], images.mean(axis=0, keepdims=True)
    return [Case(kind, model, inputs, baseline) for kind, model in models.items()]


def build_relevance_cases():
    digits = datasets.load_digits()
    photos = datasets.load_sample_images().images
    patches = [
        extract_patches_2d(photo, (5, 6), max_patches=200, random_state=0) for photo in photos
    ]
    return [
        *build_image_cases(digits.images[:, :7, 1:7], digits.target % 2 == 1),
        *build_image_cases(np.concatenate(patches), np.repeat([False, True], 200)),
    ]


CASE_BUILDERS = {"shapley": build_shapley_cases, "relevance": build_relevance_cases}
