"""The laws of tabular LIME. A weight belongs to x's bin or category, or to one deviation."""

from collections.abc import Iterable

import numpy as np
from msgspec.structs import replace
from numpy.typing import ArrayLike

from conformance.core.case import Dtype
from conformance.core.comparisons import (
    compare_to_oracle,
    compare_to_zero,
    require_linear_models,
    require_two_features,
)
from conformance.core.law import Comparison, Explain
from conformance.core.trial import ALL_DIMENSIONS, Trial
from conformance.families.lime_tabular.case import TableCase
from conformance.families.lime_tabular.claims import LimeTabularClaims
from conformance.families.lime_tabular.comparisons import (
    compare_local_prediction,
    compare_weight_count,
)
from conformance.families.lime_tabular.oracle import compute_limit_fit, list_column_distributions
from conformance.models.formulas import Feature, Sum, make_sum
from conformance.models.model import Model
from conformance.registry import law

_Trial = Trial[TableCase]
_Explain = Explain[LimeTabularClaims]

# Patterns that are repeated down a column. The last has more categories than there are quartiles.
_CATEGORY_PATTERNS = [
    (1, 0, 2, 0),
    (0, 1, 1),
    (2, 0, 1, 3, 2, 0),
    (0, 3, 1, 1),
    (1, 0, 2, 3, 4, 5, 6, 7),
]
_TIED_PATTERNS = [(-1, -2), (3, 1, 1, 2), (1, 0), (1, 2, 3, 4, 4, 1), (-2, -1, 0)]
_DTYPES: list[Dtype] = ["int64", "float32"]


def _compare_to_limit(explain: _Explain, case: TableCase) -> Comparison | None:
    return compare_to_oracle(explain(case)) if compute_limit_fit(case) else None


def _fill_column(case: TableCase, feature: int, pattern: ArrayLike) -> TableCase:
    """Repeat `pattern` down column `feature`, and give x the value of the first row."""
    x, data = np.array(case.x), np.array(case.data)
    data[:, feature] = np.resize(pattern, case.row_count)
    x[feature] = data[0, feature]
    return case.replace_arrays(x=x, data=data)


def _measure_instability(trial: _Trial, explain: _Explain) -> dict[str, float]:
    if not compute_limit_fit(trial.case):
        return {}
    explanation = explain(trial.case)
    top_features = np.abs(explanation.values).argmax(axis=1)
    metrics = {
        "Spread of a weight across seeds, over the largest weight": (
            explanation.values.std(axis=0).max() / explanation.scale
        ),
        "Share of seeds that agree on the top feature": (
            np.bincount(top_features).max() / len(top_features)
        ),
    }
    if explain.claims.adjustable_kernel:
        narrow, wide = (explain(replace(trial.case, kernel_width=width)) for width in (0.75, 5.0))
        change = np.abs((wide.values - narrow.values).mean(axis=0)).max() / explanation.scale
        metrics["Change in a weight from kernel width 0.75 to 5, over the largest"] = change
    return metrics


@law(
    "lime_tabular.weights",
    sizes=("narrow", "wide", "tall"),
    covers=ALL_DIMENSIONS,
    max_float32_tolerance=0.1,
    measure=_measure_instability,
)
def check_weights(trial: _Trial, explain: _Explain) -> Comparison | None:
    """A weight is the model's mean in x's bin minus its mean outside, or with no bins its mean
    slope per standard deviation, over the samples as the claimed kernel weights them.
    """
    return _compare_to_limit(explain, trial.case)


@law("lime_tabular.local_prediction", sizes=("narrow", "wide", "large"), holds_per_run=True)
def check_local_prediction(trial: _Trial, explain: _Explain) -> Comparison:
    """The local prediction is the intercept plus each weight times x's code: 1 for its bin or
    category, and otherwise its standard score.
    """
    columns = list_column_distributions(trial.case, node_count=1)
    x_codes = np.array([column.x_code for column in columns])
    return compare_local_prediction(explain(trial.case), x_codes, explain.claims)


@law("lime_tabular.level")
def check_level(trial: _Trial, explain: _Explain) -> Comparison | None:
    """The local prediction is that of the kernel-weighted least-squares fit."""
    if (fit := compute_limit_fit(trial.case)) is None:
        return None
    explanation, feature_count = explain(trial.case), trial.case.feature_count
    shift = fit.prediction_shift / explain.claims.samples
    return Comparison(
        actual=explanation.extras[:, 1:],
        expected=fit.prediction,
        tolerance=feature_count * explanation.tolerance + shift,
        scale=feature_count * explanation.scale,
        labels=["prediction"],
    )


def _require_two_weights(claims: LimeTabularClaims) -> str | None:
    return "top is 1" if claims.top == 1 else require_two_features(claims)


@law("lime_tabular.dummy", get_skip_reason=_require_two_weights)
def check_dummy(trial: _Trial, explain: _Explain) -> Comparison | None:
    """A feature that the model never reads gets a mean weight of zero."""
    model = trial.case.model.substitute({trial.feature_order[-1]: Sum(constant=1.0)})
    case = trial.case.replace_model(model)
    if case.feature_count < 2 or not compute_limit_fit(case):
        return None
    return compare_to_zero(explain(case), model.unused_features, "unread by the model")


def _measure_impossible_rows(trial: _Trial, explain: _Explain) -> dict[str, float]:
    if trial.case.feature_count < 2:
        return {}
    case = _fill_column(_fill_column(trial.case, 0, (0, 1)), 1, (1, 0))
    fraction = explain(replace(case, categorical=(0, 1), one_hot=(0, 1))).impossible_row_fraction
    return {"Share of impossible rows fed to the model, for a one-hot pair of columns": fraction}


@law("lime_tabular.categories", measure=_measure_impossible_rows)
def check_categories(trial: _Trial, explain: _Explain) -> Comparison | None:
    """A categorical column's weight is the model's mean in x's category minus its mean in the
    others, each as frequent as in the data.
    """
    pattern = explain.choose("pattern", _CATEGORY_PATTERNS)
    case = _fill_column(trial.case, trial.feature_order[0], pattern)
    return _compare_to_limit(explain, replace(case, categorical=trial.feature_order[:1]))


def _require_adjustable_kernel(claims: LimeTabularClaims) -> str | None:
    return None if claims.adjustable_kernel else "adjustable_kernel=True is not claimed"


@law("lime_tabular.kernel_width", get_skip_reason=_require_adjustable_kernel)
def check_kernel_width(trial: _Trial, explain: _Explain) -> Comparison | None:
    """A sample at distance d has the weight exp(-d**2 / (2 * kernel_width**2))."""
    kernel_width = explain.choose("kernel_width", [0.75, 5.0, 2.0])
    return _compare_to_limit(explain, replace(trial.case, kernel_width=kernel_width))


def _require_selection(claims: LimeTabularClaims) -> str | None:
    has_selection = claims.top and claims.top < claims.max_features
    return require_linear_models(claims) or (None if has_selection else "it keeps every feature")


@law(
    "lime_tabular.top_count",
    sizes=("large",),
    holds_per_run=True,
    get_skip_reason=_require_selection,
)
def check_top_count(trial: _Trial, explain: _Explain) -> Comparison:
    """No more features get a weight than it claims to keep."""
    return compare_weight_count(explain(trial.case), explain.claims)


@law(
    "lime_tabular.selection",
    sizes=("large",),
    covers=("features",),
    get_skip_reason=_require_selection,
)
def check_selection(trial: _Trial, explain: _Explain) -> Comparison | None:
    """When it has room for every feature that matters, it keeps them all, with their weights."""
    case = trial.case
    columns = list_column_distributions(case, node_count=1)
    # Selection may rank by the weight or by the weight times x's code, so both must be large.
    candidates = [
        feature
        for feature in trial.feature_order
        if columns[feature].has_unique_bins and abs(columns[feature].x_code) >= 0.5
    ]
    used_count = explain.choose("used_feature_count", [4, 3, 2])
    used_features = candidates[:used_count][: explain.claims.top]

    def build_linear_case(coefficients: Iterable[float]) -> TableCase:
        terms = zip(coefficients, map(Feature, used_features), strict=True)
        return case.replace_model(Model(case.feature_count, make_sum(terms), "linear"))

    if (fit := compute_limit_fit(build_linear_case([1.0] * len(used_features)))) is None:
        return None
    # A middle bin has a small weight however much its feature matters, so that feature is dropped.
    weights, deviations = fit.weights[used_features], np.std(case.data, axis=0)[used_features]
    signs = np.sign(weights) * np.resize([-1, 1], len(used_features))
    coefficients = np.where(np.abs(weights) >= deviations / 2, signs / deviations, 0).round(1)
    return _compare_to_limit(explain, build_linear_case(coefficients.tolist()))


@law("lime_tabular.tied_values")
def check_tied_values(trial: _Trial, explain: _Explain) -> Comparison | None:
    """The weights stay right when a continuous column takes few values, as ratings and codes do."""
    pattern = explain.choose("pattern", _TIED_PATTERNS)
    return _compare_to_limit(explain, _fill_column(trial.case, trial.feature_order[0], pattern))


@law("lime_tabular.input_units")
def check_input_units(trial: _Trial, explain: _Explain) -> Comparison | None:
    """The weights do not depend on the origin or the unit of the features."""
    offset, unit = explain.choose(
        "offset_and_unit", [(1024.0, 1.0), (0.0, 1024.0), (0.0, 1 / 1024), (0.0, 2.0**30)]
    )
    return _compare_to_limit(explain, trial.case.convert_units(["x", "data"], offset, unit))


@law("lime_tabular.output_units")
def check_output_units(trial: _Trial, explain: _Explain) -> Comparison | None:
    """The weights scale with the model, however small, and ignore a constant added to it."""
    large_offset = 1e6 if explain.claims.precision == "float64" else 10.0
    factor, offset = explain.choose(
        "factor_and_offset", [(1e-6, 0.0), (1.0, large_offset), (-1e6, 0.0)]
    )
    model = trial.case.model.apply_affine(factor, offset)
    return _compare_to_limit(explain, trial.case.replace_model(model))


@law("lime_tabular.dtype")
def check_dtype(trial: _Trial, explain: _Explain) -> Comparison | None:
    """Integer and float32 tables give the weights of float64 tables with the same numbers."""
    scaled = trial.case.convert_units(["x", "data"], unit=1 / 64)
    rounded = scaled.replace_arrays(x=np.round(scaled.x), data=np.round(scaled.data))
    return _compare_to_limit(explain, replace(rounded, dtype=explain.choose("dtype", _DTYPES)))


def _require_sparse(claims: LimeTabularClaims) -> str | None:
    return None if claims.sparse else "sparse=True is not claimed"


@law("lime_tabular.sparse", get_skip_reason=_require_sparse)
def check_sparse(trial: _Trial, explain: _Explain) -> Comparison | None:
    """A sparse matrix gives the weights that the dense table gives with no bins."""
    if not all(trial.case.x):  # an explainer may leave the zeros of a sparse x unperturbed
        return None
    return _compare_to_limit(explain, replace(trial.case, sparse=True))
