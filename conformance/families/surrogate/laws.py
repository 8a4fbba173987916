"""The laws of local linear surrogates of smooth models."""

import functools

import numpy as np
from msgspec.structs import replace

from conformance.core.case import Dtype
from conformance.core.comparisons import (
    compare_invariance,
    compare_to_oracle,
    compare_to_sum,
    compare_to_zero,
    require_linear_models,
    require_two_features,
)
from conformance.core.law import Comparison, Explain, Explanation
from conformance.core.trial import ALL_DIMENSIONS, Trial
from conformance.families.surrogate.case import SurrogateCase
from conformance.families.surrogate.claims import SurrogateClaims
from conformance.families.surrogate.oracle import compute_remainder_bound, reduce_radius
from conformance.models.formulas import Array, format_number
from conformance.registry import law

type _Trial = Trial[SurrogateCase]
type _Explain = Explain[SurrogateClaims]

_ALL_SIZES = ("narrow", "wide", "glossary")
_AGREEMENT_TOLERANCE = 0.05  # as a fraction of the range of the model's outputs
_OFFSETS = {"float64": (1e3, -1e6, 10.0), "float32": (10.0, -100.0, 1.0)}
_DTYPES: tuple[Dtype, ...] = ("int64", "float32", "int32")

# In float32, curvature and rounding together leave a slope uncertain by a few percent.
_surrogate_law = functools.partial(law, max_float32_tolerance=0.1)


def _evaluate_fit(explanation: Explanation[SurrogateCase], offsets: Array) -> Array:
    """Evaluate the surrogate at `x + offsets`. The result has one row for each run."""
    case = explanation.case
    slopes, error_at_x = explanation.values[:, :-1], explanation.values[:, -1:]
    outputs: Array = case.model([case.x]) + case.radius * error_at_x + slopes @ offsets.T
    return outputs


@_surrogate_law("surrogate.tangent", sizes=_ALL_SIZES, covers=ALL_DIMENSIONS)
def check_tangent(trial: _Trial, explain: _Explain) -> Comparison:
    """As the width shrinks, the slopes tend to the gradient at x."""
    explanation = explain(reduce_radius(trial.case, explain.claims))
    return Comparison(
        actual=explanation.values[:, :-1],
        actual_label="slopes",
        expected=explanation.expected[:-1],
        expected_label="gradient",
        tolerance=explanation.tolerance,
        scale=explanation.scale,
    )


def _measure_agreement(trial: _Trial, explain: _Explain) -> dict[str, float]:
    if trial.case.model.family == "linear":
        return {}
    case = trial.case.replace_arrays(radius=0.15)
    explanation, wider = explain(case), explain(case.replace_arrays(radius=0.3))
    offsets = np.random.default_rng(0).uniform(-1, 1, (256, case.feature_count))
    tolerance = _AGREEMENT_TOLERANCE * np.ptp(case.model(case.x + 3 * offsets))

    def compute_agreement(distance: float) -> float:
        fitted = _evaluate_fit(explanation, distance * offsets)
        return float(np.mean(np.abs(fitted - case.model(case.x + distance * offsets)) < tolerance))

    near, far = compute_agreement(0.3), compute_agreement(3.0)
    slope_change = np.abs((wider.values - explanation.values)[:, :-1].mean(axis=0)).max()
    relative_change = slope_change / explanation.scale
    return {
        "Share of points within 0.3 of x where a fit of width 0.15 agrees with the model": near,
        "The same within 3 of x": far,
        "Change in the slopes from width 0.15 to 0.3, over the largest": relative_change,
    }


@_surrogate_law("surrogate.local_fidelity", sizes=_ALL_SIZES, measure=_measure_agreement)
def check_local_fidelity(trial: _Trial, explain: _Explain) -> Comparison:
    """At x, and one width from it, the surrogate is as near the model as its curvature allows."""
    case = reduce_radius(trial.case, explain.claims)
    explanation, feature = explain(case), trial.feature_order[0]
    offsets = np.outer([-case.radius, 0, case.radius], np.arange(case.feature_count) == feature)
    remainder = compute_remainder_bound(case, case.radius)
    return Comparison(
        actual=_evaluate_fit(explanation, offsets),
        actual_label="surrogate",
        expected=case.model(case.x + offsets),
        expected_label="model",
        tolerance=2 * case.radius * explanation.tolerance + remainder,
        scale=case.radius * explanation.scale,
        labels=[f"x{feature} - width", "x", f"x{feature} + width"],
    )


@_surrogate_law(
    "surrogate.linear_models", sizes=("narrow", "wide"), get_skip_reason=require_linear_models
)
def check_linear_models(trial: _Trial, explain: _Explain) -> Comparison | None:
    """A linear model is its own surrogate, at every width."""
    if (model := trial.case.model).family != "linear":
        return None
    radius = explain.choose("width", [1.0, 0.01, 10.0, 0.25, 100.0])
    # In one trial of three, the slope of one feature is much smaller than the others.
    if (factor := explain.choose("slope_factor", [1.0, 1.0, 1e-5])) != 1:
        model = model.scale_feature(trial.feature_order[0], factor)
    return compare_to_oracle(explain(trial.case.replace_model(model).replace_arrays(radius=radius)))


@_surrogate_law("surrogate.dummy", sizes=("narrow", "wide"), get_skip_reason=require_two_features)
def check_dummy(trial: _Trial, explain: _Explain) -> Comparison | None:
    """The slope of a feature that the model never reads tends to zero."""
    if not (unused := trial.case.model.unused_features):
        return None
    explanation = explain(reduce_radius(trial.case, explain.claims))
    return compare_to_zero(explanation, unused, "unread by the model")


def _require_gaussian_kernel(claims: SurrogateClaims) -> str | None:
    return None if claims.kernel else 'kernel="gaussian" is not claimed'


def _require_deterministic_gaussian(claims: SurrogateClaims) -> str | None:
    return "noise adds to a residual" if claims.sampled else _require_gaussian_kernel(claims)


def _explain_smoothed(trial: _Trial, explain: _Explain) -> Explanation[SurrogateCase]:
    max_radius = explain.choose("width", [0.15, 1.0, 0.8, 2.0, 0.6])
    case = replace(trial.case, radius=max_radius, is_smoothed=True)
    return explain(reduce_radius(case, explain.claims, divisor=2))


@_surrogate_law(
    "surrogate.smoothed_gradient",
    sizes=("narrow", "glossary"),
    get_skip_reason=_require_gaussian_kernel,
)
def check_smoothed_gradient(trial: _Trial, explain: _Explain) -> Comparison:
    """Under a Gaussian neighbourhood the slopes are the mean gradient over it, at every width."""
    return compare_to_oracle(_explain_smoothed(trial, explain))


@_surrogate_law(
    "surrogate.residual",
    sizes=("narrow", "glossary"),
    get_skip_reason=_require_deterministic_gaussian,
)
def check_residual(trial: _Trial, explain: _Explain) -> Comparison:
    """Under its Gaussian, adding its slopes to the best constant never raises the residual.

    The residual never rises as the class of surrogates grows, here from constants to planes.
    """
    explanation = _explain_smoothed(trial, explain)
    variance = explanation.case.radius**2
    max_reduction = variance * float(explanation.expected @ explanation.expected)
    square_errors = np.square(explanation.values - explanation.expected).sum(axis=1, keepdims=True)
    return Comparison(
        actual=max_reduction - variance * square_errors,
        actual_label="residual its slopes remove",
        expected=0.0,
        expected_label="a constant's",
        tolerance=variance * explanation.case.feature_count * explanation.tolerance**2,
        scale=max_reduction,
        labels=["mean square"],
        bound="at least",
    )


@_surrogate_law("surrogate.input_offset")
def check_input_offset(trial: _Trial, explain: _Explain) -> Comparison:
    """Moving the origin of the features leaves the surrogate as it is."""
    offset = explain.choose("offset", _OFFSETS[explain.claims.precision])
    shifted_case = trial.case.replace_arrays(radius=1.0).convert_units(["x"], offset)
    shifted_case = reduce_radius(shifted_case, explain.claims)
    base_case = trial.case.replace_arrays(radius=shifted_case.radius)
    return compare_invariance("inputs shifted", explain, base_case, shifted_case)


def _compare_scaled(
    explain: _Explain, base_case: SurrogateCase, scaled_case: SurrogateCase, factor: float
) -> Comparison:
    """Require the values of `scaled_case` to be `factor` times those of `base_case`."""
    before, after = explain(base_case), explain(scaled_case)
    return compare_to_sum("call 2", after, f"{format_number(factor)} * call 1", (factor, before))


@_surrogate_law("surrogate.input_scale")
def check_input_scale(trial: _Trial, explain: _Explain) -> Comparison:
    """Measuring the features and the width in another unit rescales the slopes to match."""
    case = reduce_radius(trial.case, explain.claims)
    unit = explain.choose("unit", [1e3, 1e-3, 1e6, 1e-6])
    return _compare_scaled(explain, case, case.convert_units(["x", "radius"], unit=unit), unit)


@_surrogate_law("surrogate.output_scale")
def check_output_scale(trial: _Trial, explain: _Explain) -> Comparison:
    """Multiplying the model by a constant, however small, multiplies the surrogate by it."""
    case = reduce_radius(trial.case, explain.claims)
    factor = explain.choose("factor", [-1.0, 1e-6, 1e6, 1e-12])
    scaled_case = case.replace_model(case.model.apply_affine(factor))
    return _compare_scaled(explain, case, scaled_case, factor)


@_surrogate_law("surrogate.output_offset")
def check_output_offset(trial: _Trial, explain: _Explain) -> Comparison:
    """Adding a constant to the model adds it to the intercept, and leaves the slopes."""
    offset = explain.choose("offset", _OFFSETS[explain.claims.precision])
    model = trial.case.model
    shifted_case = replace(trial.case, model=model.apply_affine(offset=offset), radius=1.0)
    shifted_case = reduce_radius(shifted_case, explain.claims)
    base_case = shifted_case.replace_model(model)
    return compare_invariance("output shifted", explain, base_case, shifted_case)


@_surrogate_law("surrogate.dtype")
def check_dtype(trial: _Trial, explain: _Explain) -> Comparison:
    """An integer or float32 x gives the surrogate of a float64 x with the same numbers."""
    integer_case = trial.case.replace_arrays(x=np.floor(trial.case.x), radius=0.25)
    typed_case = replace(integer_case, dtype=explain.choose("dtype", _DTYPES))
    typed_case = reduce_radius(typed_case, explain.claims)
    base_case = replace(typed_case, dtype="float64")
    return compare_invariance("other dtype", explain, base_case, typed_case)
