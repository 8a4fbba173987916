"""The laws of explainable empirical risk minimisation.

The objective is the loss plus alpha times a penalty on the part of the fit that a user's own
predictions leave unexplained.
"""

import functools
from collections.abc import Callable, Sequence

import numpy as np
from msgspec.structs import replace

from conformance.core.case import Dtype
from conformance.core.comparisons import compare_invariance, compare_to_oracle, compare_to_sum
from conformance.core.law import Bound, Comparison, Explain, Explanation
from conformance.core.trial import ALL_DIMENSIONS, Trial
from conformance.families.eerm.case import EermCase
from conformance.families.eerm.claims import EermClaims
from conformance.families.eerm.oracle import (
    compute_explained_fraction,
    compute_loss,
    compute_penalty,
    compute_residuals,
)
from conformance.models.formulas import Array, format_number
from conformance.registry import law

type _Trial = Trial[EermCase]
type _Explain = Explain[EermClaims]
type _Explanation = Explanation[EermCase]

_ALL_SIZES = ("narrow", "wide", "tall", "glossary")
_ALPHA_PAIRS = ((0.0, 1.0), (1.0, 10.0), (0.25, 0.5), (0.0, 100.0), (2.0, 3.0), (10.0, 1000.0))
_LIMIT_ALPHA = 1e6
# The factor and the offset that are applied to `user`.
_USER_TRANSFORMS = {
    "float64": (
        (-1.0, 0.0),
        (1.0, 10.0),
        (1e-6, 0.0),
        (2.0, -1e3),
        (1e6, 0.0),
        (0.3, 1e4),
        (1e-9, 0.0),
    ),
    "float32": ((-1.0, 0.0), (1.0, 1.0), (4.0, 0.0)),
}
# The dtypes of `X`, `y` and `user`.
_DTYPES: tuple[tuple[Dtype, Dtype, Dtype], ...] = (
    ("int64", "float64", "float64"),
    ("float64", "int64", "float64"),
    ("float64", "float64", "int64"),
    ("int32", "int32", "int32"),
    ("float32", "float32", "float32"),
)


def _require_exact_fit(claims: EermClaims) -> str | None:
    return None if claims.gap is None else "with a claimed gap only the trade-off is promised"


def _require_bounded_noise(claims: EermClaims) -> str | None:
    if claims.sampled and claims.gap is None:
        return "noise adds to a mean square, and no gap bounds it"
    return None


def _require_exact_float64_fit(claims: EermClaims) -> str | None:
    if claims.precision == "float32":
        return "float32 cannot carry so large an alpha"
    return _require_exact_fit(claims)


def _require_rank_deficient(claims: EermClaims) -> str | None:
    if not claims.rank_deficient:
        return "rank_deficient=True is not claimed"
    return _require_exact_fit(claims)


_exact_law = functools.partial(law, get_skip_reason=_require_exact_fit)
_trade_off_law = functools.partial(law, sizes=_ALL_SIZES, holds_per_run=True)


@_exact_law("eerm.closed_form", sizes=_ALL_SIZES, covers=ALL_DIMENSIONS)
def check_closed_form(trial: _Trial, explain: _Explain) -> Comparison:
    """The predictions are those of the linear model that minimises the objective."""
    return compare_to_oracle(explain(trial.case))


@_exact_law("eerm.plain_fit", sizes=("narrow", "glossary"))
def check_unpenalized_fit(trial: _Trial, explain: _Explain) -> Comparison:
    """With alpha 0 the fit is ordinary least squares."""
    return compare_to_oracle(explain(trial.case.replace_arrays(alpha=0)))


@law("eerm.limit", sizes=("narrow", "glossary"), get_skip_reason=_require_exact_float64_fit)
def check_limit(trial: _Trial, explain: _Explain) -> Comparison:
    """As alpha grows, the fit tends to the best one that follows the user exactly."""
    features, y, _ = trial.case.to_arrays()
    user = features[:, trial.feature_order[0]]
    explanation = explain(trial.case.replace_arrays(user=user, alpha=_LIMIT_ALPHA))
    # An eigenvalue is the fraction of its direction that `user` leaves unexplained. The fit along
    # that direction is divided by 1 + alpha * eigenvalue.
    basis = np.linalg.qr(features).Q
    eigenvalues, eigenvectors = np.linalg.eigh(basis.T @ compute_residuals(basis, user))
    is_explained = eigenvalues < 1e-12
    explained_basis = (basis @ eigenvectors)[:, is_explained]
    min_damping = 1 + _LIMIT_ALPHA * eigenvalues[~is_explained].min(initial=np.inf)
    return Comparison(
        actual=explanation.values,
        expected=explained_basis @ (explained_basis.T @ y),
        expected_label="the limit",
        tolerance=explanation.tolerance + float(np.linalg.norm(y)) / min_damping,
        scale=explanation.scale,
        labels=trial.case.labels,
    )


def _explain_alpha_pair(trial: _Trial, explain: _Explain) -> tuple[_Explanation, _Explanation]:
    """Explain the case with a low alpha, and then with a high one."""
    alphas = explain.choose("alphas", _ALPHA_PAIRS)
    low, high = (explain(trial.case.replace_arrays(alpha=alpha)) for alpha in alphas)
    return low, high


def _compute_mean_square_rounding(*explanations: _Explanation) -> float:
    """Bound the total rounding error in the mean squares of the fits, or of their residuals."""
    max_target = float(np.abs(explanations[0].case.y).max())
    return sum(
        fit.rounding * (2 * (max_target + float(np.abs(fit.values).max())) + fit.rounding)
        for fit in explanations
    )


def _compare_metric(
    low: _Explanation,
    high: _Explanation,
    *,
    label: str,
    compute_metric: Callable[[EermCase, Array], float],
    bound: Bound,
    tolerance: float,
    scale: float,
) -> Comparison:
    """Require the metric of `high` to be at least, or at most, the metric of `low`."""
    return Comparison(
        actual=np.array([[compute_metric(high.case, high.values[0])]]),
        actual_label=f"at alpha {format_number(high.case.alpha)}",
        expected=compute_metric(low.case, low.values[0]),
        expected_label=f"at alpha {format_number(low.case.alpha)}",
        tolerance=tolerance,
        scale=scale,
        labels=[label],
        bound=bound,
    )


@_trade_off_law(
    "eerm.penalty_falls",
    covers=ALL_DIMENSIONS,
    needs_coverage=lambda claims: claims.gap is not None,
    get_skip_reason=_require_bounded_noise,
    no_case_message="Its fit is the same for every alpha, so there is no trade-off to check.",
)
def check_penalty_falls(trial: _Trial, explain: _Explain) -> Comparison:
    """The penalty never rises with alpha.

    Each fit is within the gap of the optimum at its own alpha; add the two inequalities.
    """
    low, high = _explain_alpha_pair(trial, explain)
    gap_tolerance = 2 * (explain.claims.gap or 0.0) / (high.case.alpha - low.case.alpha)
    # A constant output satisfies the inequality too, so a fit that ignores alpha is no evidence.
    has_changed = np.abs(high.values - low.values).max() > low.rounding + high.rounding
    return _compare_metric(
        low,
        high,
        label="penalty",
        compute_metric=compute_penalty,
        bound="at most",
        tolerance=gap_tolerance + _compute_mean_square_rounding(low, high),
        scale=float(np.square(trial.case.y).mean()) if has_changed else 0.0,
    )


@_trade_off_law("eerm.loss_rises", get_skip_reason=_require_bounded_noise)
def check_loss_rises(trial: _Trial, explain: _Explain) -> Comparison:
    """The training loss never falls with alpha."""
    low, high = _explain_alpha_pair(trial, explain)
    low_alpha, high_alpha = low.case.alpha, high.case.alpha
    gap = explain.claims.gap or 0.0
    gap_tolerance = (low_alpha + high_alpha) * gap / (high_alpha - low_alpha)
    return _compare_metric(
        low,
        high,
        label="loss",
        compute_metric=compute_loss,
        bound="at least",
        tolerance=gap_tolerance + _compute_mean_square_rounding(low, high),
        scale=float(np.square(trial.case.y).mean()),
    )


@_trade_off_law(
    "eerm.explained_rises",
    get_skip_reason=lambda claims: _require_exact_fit(claims) or _require_bounded_noise(claims),
)
def check_explained_rises(trial: _Trial, explain: _Explain) -> Comparison | None:
    """The uncentred share of the fit that the user's signal explains never falls with alpha."""
    low, high = _explain_alpha_pair(trial, explain)
    tolerance = 0.0
    for explanation in (low, high):
        root_mean_square = float(np.sqrt(np.square(explanation.values).mean()))
        if root_mean_square <= 10 * explanation.rounding:
            return None
        # The fraction is a squared cosine. An error rotates the fit by at most its relative size.
        tolerance += 2 * explanation.rounding / root_mean_square
    return _compare_metric(
        low,
        high,
        label="explained",
        compute_metric=compute_explained_fraction,
        bound="at least",
        tolerance=tolerance,
        scale=1.0,
    )


@_exact_law("eerm.user_affine")
def check_user_affine(trial: _Trial, explain: _Explain) -> Comparison:
    """Shifting or rescaling the user's signal changes nothing."""
    factor, offset = explain.choose("transform", _USER_TRANSFORMS[explain.claims.precision])
    changed_case = trial.case.replace_arrays(user=factor * np.array(trial.case.user) + offset)
    return compare_invariance("signal changed", explain, trial.case, changed_case)


@_exact_law("eerm.feature_scale")
def check_feature_scale(trial: _Trial, explain: _Explain) -> Comparison:
    """The unit of the features, however large or small, changes nothing."""
    factor = explain.choose("factor", [1e-3, 1e6, -1.0, 1e-8])
    scaled_case = trial.case.replace_arrays(features=factor * np.array(trial.case.features))
    return compare_invariance("X rescaled", explain, trial.case, scaled_case)


@_exact_law("eerm.uneven_features")
def check_uneven_features(trial: _Trial, explain: _Explain) -> Comparison:
    """The fit stays right when one feature is much smaller or larger, or all are far from zero."""
    ratio = 1e4 if explain.claims.precision == "float64" else 4.0
    transforms = [(1 / ratio, 0.0), (ratio, 0.0), (1.0, ratio / 4)]
    factor, offset = explain.choose("transform", transforms)
    features = np.add(trial.case.features, offset)
    features[:, trial.feature_order[0]] *= factor
    return compare_to_oracle(explain(trial.case.replace_arrays(features=features)))


@law("eerm.rank_deficient", get_skip_reason=_require_rank_deficient)
def check_rank_deficient(trial: _Trial, explain: _Explain) -> Comparison:
    """The fit stays right with a repeated column, a column of zeros, or a constant user.

    The coefficients are then not unique, but the predictions are, because the objective is
    strictly convex in them.
    """
    features, _, user = trial.case.to_arrays()
    match explain.choose("deficiency", ["constant_user", "repeated_column", "zero_column"]):
        case "constant_user":
            user[:] = user[0]
        case "repeated_column":
            features[:, -1] = features[:, 0]
        case "zero_column":
            features[:, -1] = 0
    case = trial.case.replace_arrays(features=features, user=user)
    return compare_to_oracle(explain(replace(case, allows_deficient_rank=True)))


@_exact_law("eerm.target_scale")
def check_target_scale(trial: _Trial, explain: _Explain) -> Comparison:
    """Multiplying y by a constant, however small, multiplies the predictions by it."""
    factor = explain.choose("factor", [-1.0, 1e-6, 1e6, 1e-12])
    before = explain(trial.case)
    after = explain(trial.case.replace_arrays(y=factor * np.array(trial.case.y)))
    expected_label = f"{format_number(factor)} * call 1"
    return compare_to_sum("call 2, scaled", after, expected_label, (factor, before))


@_exact_law("eerm.special_targets")
def check_special_targets(trial: _Trial, explain: _Explain) -> Comparison:
    """The fit stays right when y is constant, is the user's signal, or is a column of X."""
    features, y, user = trial.case.to_arrays()
    column = features[:, trial.feature_order[0]]
    targets = explain.choose("y", {"constant": np.ones_like(y), "user": user, "column": column})
    return compare_to_oracle(explain(trial.case.replace_arrays(y=targets)))


@_exact_law("eerm.repeated_rows")
def check_repeated_rows(trial: _Trial, explain: _Explain) -> Comparison:
    """A row that is repeated counts once for each time it appears."""
    rows = range(trial.case.row_count)
    options: dict[str, Sequence[int]] = {"first": [0], "first_three_times": [0, 0, 0], "all": rows}
    appended_rows = explain.choose("appended_rows", options)
    return compare_to_oracle(explain(trial.case.select_rows([*rows, *appended_rows])))


@_exact_law("eerm.dtype")
def check_dtype(trial: _Trial, explain: _Explain) -> Comparison:
    """Integer and float32 arrays give the fit of float64 arrays with the same numbers."""
    dtypes = explain.choose("dtypes", _DTYPES)
    # A float64 array gets numbers that the other dtypes cannot represent.
    features, y, user = (
        1.1 * array if dtype == "float64" else np.floor(2 * array)
        for array, dtype in zip(trial.case.to_arrays(), dtypes, strict=True)
    )
    base_case = trial.case.replace_arrays(features=features, y=y, user=user)
    typed_case = replace(base_case, dtype=dtypes[0], y_dtype=dtypes[1], user_dtype=dtypes[2])
    return compare_invariance("other dtypes", explain, base_case, typed_case)
