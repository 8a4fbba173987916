"""Laws about edge cases of the input. Each has one kind, so that one fault does not mask another.

Nearly all of them compare the explainer with itself on an equivalent, ordinary case. An explainer
that is wrong in the same way on every input fails `shapley.values` and passes these.
"""

import numpy as np
from msgspec.structs import replace

import conformance.families.shapley.laws  # noqa: F401  (the axioms are registered first)
from conformance.core.case import Dtype
from conformance.core.comparisons import (
    compare_invariance,
    compare_to_oracle,
    compare_to_sum,
    require_summable_models,
    require_two_features,
    require_two_rows,
)
from conformance.core.law import Comparison, Explain
from conformance.core.trial import MAX_NARROW_FEATURES, MAX_NARROW_ROWS, Trial
from conformance.families.shapley.case import ShapleyCase
from conformance.families.shapley.claims import GameClaims
from conformance.models.formulas import Feature, Sum, format_number, make_sum
from conformance.registry import law

type _Trial = Trial[ShapleyCase]
type _Explain = Explain[GameClaims]

# Each is as extreme as the precision allows while the tolerance stays under 1%.
_INPUT_OFFSETS = {"float64": (1e9, 1e3, -1e6, 1e12), "float32": (1e3, 10.0, -100.0)}
_OUTPUT_OFFSETS = {"float64": (1e3, -1e6, 1e9, 10.0), "float32": (10.0, -100.0, 1e3)}
_OUTPUT_FACTORS = {
    "float64": (-1.0, 1e-3, 1e-7, 1e6, 1e-12, 1e15, 1e-20),
    "float32": (-1.0, 1e-3, 1e-7, 1e6, 1e-12),
}
_SMALL_EFFECT_FACTORS = {"float64": (1e-3, 1e-6, 1e-9), "float32": (1e-2, 1e-3)}
_INPUT_UNITS = (1e3, 1e6, 1e9, 1e13, 1e17)
# The dtypes of x and of the background.
_DTYPE_PAIRS: tuple[tuple[Dtype, Dtype], ...] = (
    ("float64", "int64"),
    ("int64", "float64"),
    ("int64", "int64"),
    ("int32", "int32"),
    ("uint8", "uint8"),
    ("float32", "float32"),
    ("float64", "float32"),
)
_MAX_MODEL_CALLS = 20_000
_MAX_UNBATCHED_ROWS = 120  # 2**7 coalitions of this many rows stay within _MAX_MODEL_CALLS


@law("shapley.background_order", get_skip_reason=require_two_rows)
def check_background_order(trial: _Trial, explain: _Explain) -> Comparison | None:
    """The order of the background rows does not matter."""
    rows = trial.case.background
    reordered = explain.choose("order", {"reversed": rows[::-1], "rotated": rows[1:] + rows[:1]})
    if reordered == rows:
        return None
    reordered_case = trial.case.replace_inputs(background=reordered)
    return compare_invariance("rows reordered", explain, trial.case, reordered_case)


@law("shapley.background_repetition", get_skip_reason=require_two_rows)
def check_background_repetition(trial: _Trial, explain: _Explain) -> Comparison:
    """A background row that is repeated counts once for each time it appears."""
    case, first_row = trial.case, trial.case.background[:1]
    copy_count = explain.choose("copy_count", [1, 3, 2])
    total_count = case.row_count + copy_count
    fraction = copy_count / total_count
    base, single_row = explain(case), explain(case.replace_inputs(background=first_row))
    repeated = explain(case.replace_inputs(background=case.background + copy_count * first_row))
    expected_label = f"({case.row_count}*call 1 + {copy_count}*call 2) / {total_count}"
    terms = (1 - fraction, base), (fraction, single_row)
    return compare_to_sum("call 3, with repeats", repeated, expected_label, *terms)


def _needs_too_many_model_calls(case: ShapleyCase, explain: _Explain) -> bool:
    """Return whether a correct explainer could time out because it does not batch its rows."""
    if case.feature_count <= MAX_NARROW_FEATURES:
        return False
    one_row_calls, two_row_calls = (
        explain(case.replace_inputs(background=case.background[:row_count])).model_call_count
        for row_count in (1, 2)
    )
    return one_row_calls + (two_row_calls - one_row_calls) * case.row_count > _MAX_MODEL_CALLS


@law(
    "shapley.background_size",
    sizes=("tall", "large"),
    covers=("rows",),
    get_skip_reason=require_two_rows,
    max_float32_tolerance=0.1,
)
def check_background_size(trial: _Trial, explain: _Explain) -> Comparison | None:
    """Every row of a large background counts: its values are the mean of those of its halves,
    and values that are right over a few rows stay right over hundreds.
    """
    case = trial.case
    if _needs_too_many_model_calls(case, explain):
        case = case.select_features(range(MAX_NARROW_FEATURES + 1), 1.0)
        case = case.select_rows(range(min(case.row_count, _MAX_UNBATCHED_ROWS)))
    if not (midpoint := case.row_count // 2) or _needs_too_many_model_calls(case, explain):
        return None
    if explain.claims.sampled:  # the choice of comparison must not depend on random results
        return compare_to_oracle(explain(case))
    first_half = explain(case.replace_inputs(background=case.background[:midpoint]))
    second_half = explain(case.replace_inputs(background=case.background[midpoint:]))
    all_rows = explain(case)
    fraction = midpoint / case.row_count
    comparison = compare_to_sum(
        "call 3, all rows",
        all_rows,
        f"({midpoint}*call 1 + {case.row_count - midpoint}*call 2) / {case.row_count}",
        (fraction, first_half),
        (1 - fraction, second_half),
    )
    # Both sides can have the same error, as when a counter overflows in each.
    if comparison.holds and not compare_to_oracle(all_rows).holds:
        few_rows = explain(case.replace_inputs(background=case.background[:MAX_NARROW_ROWS]))
        if few_rows.scale <= 100 * few_rows.tolerance:
            return None
        if compare_to_oracle(few_rows).holds:
            return compare_to_oracle(all_rows)
    return comparison


def _require_weights(claims: GameClaims) -> str | None:
    return require_two_rows(claims) if claims.weighted else "weighted=True is not claimed"


@law("shapley.background_weights", get_skip_reason=_require_weights)
def check_background_weights(trial: _Trial, explain: _Explain) -> Comparison | None:
    """A background row with weight k counts as k copies of that row."""
    case = trial.case
    if case.row_count < 2:
        return None
    weights = np.resize(explain.choose("weights", [(3, 1), (1, 9), (1, 2, 5)]), case.row_count)
    repeated_case = case.replace_inputs(background=np.repeat(case.background, weights, axis=0))
    weighted_case = replace(case, weights=tuple(map(float, weights)))
    return compare_invariance("weighted", explain, repeated_case, weighted_case)


@law("shapley.output_scale", allows_tiny_values=True)
def check_output_scale(trial: _Trial, explain: _Explain) -> Comparison:
    """Multiplying the model by a constant, however small, multiplies the values by it."""
    case = trial.case
    factor = explain.choose("factor", _OUTPUT_FACTORS[explain.claims.precision])
    base, scaled = explain(case), explain(case.replace_model(case.model.apply_affine(factor)))
    expected_label = f"{format_number(factor)} * call 1"
    return compare_to_sum("call 2, scaled", scaled, expected_label, (factor, base))


def _require_deterministic_sums(claims: GameClaims) -> str | None:
    if claims.sampled:
        return "a faint effect is lost in a sampler's noise"
    return require_summable_models(claims)


@law("shapley.faint_effects", allows_tiny_values=True, get_skip_reason=_require_deterministic_sums)
def check_faint_effects(trial: _Trial, explain: _Explain) -> Comparison:
    """An effect that is tiny beside the others still gets its share."""
    case, small_model = trial.case, trial.second_model
    factor = explain.choose("factor", _SMALL_EFFECT_FACTORS[explain.claims.precision])
    # One feature occurs only in the small part, so a threshold on small values would zero it.
    main_model = case.model.substitute({trial.feature_order[0]: Sum(constant=1.0)})
    terms = (
        (1.0, explain(case.replace_model(main_model))),
        (factor, explain(case.replace_model(small_model))),
    )
    combined = explain(case.replace_model(main_model.add_model(small_model.apply_affine(factor))))
    return compare_to_sum("call 3", combined, f"call 1 + {format_number(factor)} * call 2", *terms)


@law("shapley.output_offset")
def check_output_offset(trial: _Trial, explain: _Explain) -> Comparison:
    """Adding a constant to the model, however large, leaves the values as they are."""
    offset = explain.choose("offset", _OUTPUT_OFFSETS[explain.claims.precision])
    shifted_case = trial.case.replace_model(trial.case.model.apply_affine(offset=offset))
    return compare_invariance("output shifted", explain, trial.case, shifted_case)


def _choose_features(trial: _Trial, explain: _Explain) -> list[int]:
    features = list(trial.feature_order)
    return explain.choose("features", {"all": features, "one": features[:1]})


@law("shapley.input_offset")
def check_input_offset(trial: _Trial, explain: _Explain) -> Comparison | None:
    """Moving the origin of a feature, as a timestamp does, leaves the values as they are."""
    case = trial.case
    offset = explain.choose("offset", _INPUT_OFFSETS[explain.claims.precision])
    features = _choose_features(trial, explain)
    rows = np.vstack(case.to_arrays())
    if ((rows + offset) - offset != rows).any():
        return None
    rows[:, features] += offset
    model = case.model.substitute({j: make_sum([(1.0, Feature(j))], -offset) for j in features})
    shifted_case = case.replace_model(model).replace_inputs(rows[0], rows[1:])
    return compare_invariance("inputs shifted", explain, case, shifted_case)


@law("shapley.input_scale")
def check_input_scale(trial: _Trial, explain: _Explain) -> Comparison:
    """Measuring a feature in a huge unit, so that it is tiny, leaves the values as they are."""
    case = trial.case
    unit = explain.choose("unit", _INPUT_UNITS)
    features = _choose_features(trial, explain)
    rows = np.vstack(case.to_arrays())
    rows[:, features] /= unit
    model = case.model.substitute({j: make_sum([(unit, Feature(j))]) for j in features})
    rescaled_case = case.replace_model(model).replace_inputs(rows[0], rows[1:])
    return compare_invariance("inputs rescaled", explain, case, rescaled_case)


@law("shapley.dtype")
def check_dtype(trial: _Trial, explain: _Explain) -> Comparison:
    """Integer and float32 arrays give the same values as float64 arrays of the same numbers."""
    x_dtype, background_dtype = explain.choose("dtypes", _DTYPE_PAIRS)
    x, background = map(np.floor, trial.case.to_arrays())
    if x_dtype == "uint8":
        x, background = np.abs(x), np.abs(background)
    # The float64 array gets numbers that the other array's dtype cannot represent.
    if x_dtype == "float64":
        x += 0.1 if background_dtype == "float32" else 0.5
    if background_dtype == "float64":
        background += 0.5
    if background_dtype == "float32":
        # If the row count is a power of two, even a mean computed in float32 is exact.
        background = background[: 1 << (len(background).bit_length() - 1)]
    base_case = trial.case.replace_inputs(x, background)
    if x_dtype == "float32" != explain.claims.precision:
        # Such input permits a float32 result, but not storing the model's outputs in float32.
        base_case = base_case.replace_model(base_case.model.apply_affine(offset=1e8))
    cast_case = replace(base_case, x_dtype=x_dtype, background_dtype=background_dtype)
    return compare_invariance("other dtypes", explain, base_case, cast_case)


@law(
    "shapley.memory_layout",
    get_skip_reason=lambda claims: require_two_features(claims) or require_two_rows(claims),
)
def check_memory_layout(trial: _Trial, explain: _Explain) -> Comparison | None:
    """A column-major background, as a data frame gives, has the values of a row-major one."""
    if min(trial.case.feature_count, trial.case.row_count) < 2:
        return None
    return compare_invariance("column-major", explain, trial.case, replace(trial.case, layout="F"))


@law("shapley.ties")
def check_ties(trial: _Trial, explain: _Explain) -> Comparison:
    """The values stay right when x is zero, a background row or the background's mean, when
    columns coincide, when effects cancel, and when f(x) equals the mean of f over the background.
    """
    model = trial.case.model
    x, background = trial.case.to_arrays()
    first, second = trial.feature_order[0], trial.feature_order[-1]
    match explain.choose("tie", ["zero", "row", "mean", "columns", "output", "opposites"]):
        case "zero":
            x[:] = 0
        case "row":
            background = np.vstack([x, background])
        case "mean":
            background = np.vstack([background[0], 2 * x - background[0]])
        case "columns":
            x[second], background[:, second] = x[first], background[:, first]
        case "opposites":
            x[second], background[:, second] = x[first], background[:, first]
            model = model.add_model(model.swap_features(first, second).apply_affine(-1.0))
        case "output":
            model = model.add_model(model.swap_features(first, second))
            background = x[None].copy()
            background[0, [first, second]] = x[[second, first]]
    return compare_to_oracle(explain(trial.case.replace_model(model).replace_inputs(x, background)))
