"""The laws for attributions of PyTorch modules."""

import dataclasses
import functools
from collections.abc import Callable, Sequence

import numpy as np
from msgspec.structs import replace
from numpy.typing import ArrayLike

from conformance.core.case import to_tuples
from conformance.core.common_laws import check_answers
from conformance.core.comparisons import compare_invariance, compare_to_oracle, compare_to_zero
from conformance.core.law import Comparison, Explain, Explanation
from conformance.core.trial import ALL_DIMENSIONS, Trial
from conformance.families.network.case import NetworkCase
from conformance.families.network.claims import LAYER_METHODS, Method, NetworkClaims
from conformance.families.network.layers import ACTIVATIONS, Layer
from conformance.families.network.oracle import (
    compute_output_changes,
    compute_row_totals,
    evaluate_path,
)
from conformance.families.network.rounding import compute_network_rounding, compute_total_tolerance
from conformance.models.formulas import Array
from conformance.registry import law

_Trial = Trial[NetworkCase]
_Explain = Explain[NetworkClaims]
_Explanation = Explanation[NetworkCase]

_network_law = functools.partial(law, sizes=("narrow", "options"))
_FLATTEN, _RELU = Layer("Flatten"), Layer("ReLU")


def _require_any_method(claims: NetworkClaims) -> str | None:
    return None if claims.method else "it needs a method"


def _require_method(method: Method) -> Callable[[NetworkClaims], str | None]:
    return lambda claims: None if claims.method == method else f"it needs method={method!r}"


def require_input_attributions(claims: NetworkClaims) -> str | None:
    return "it explains a layer, not the inputs" if claims.method in LAYER_METHODS else None


def _require_completeness(claims: NetworkClaims) -> str | None:
    is_implied = claims.method in ("integrated_gradients", "shapley", "conductance")
    return None if claims.complete or is_implied else "complete=True is not claimed"


def _require_sensitivity(claims: NetworkClaims) -> str | None:
    if claims.method == "occlusion":
        return None
    return require_input_attributions(claims) or _require_completeness(claims)


def _require_invariance(claims: NetworkClaims) -> str | None:
    if not (claims.invariant or claims.method):
        return "invariant=True is not claimed"
    if reason := require_input_attributions(claims):
        return reason
    return None if claims.allows_layer("ReLU") else "ReLU is not among the claimed layers"


def _require_missing(claims: NetworkClaims) -> str | None:
    return None if claims.missing else "missing=True is not claimed"


def _compare_to_array(explanation: _Explanation, label: str, expected: Array) -> Comparison:
    return Comparison(
        actual=explanation.values,
        expected=expected.ravel(),
        expected_label=label,
        tolerance=explanation.tolerance,
        scale=float(np.abs(expected).max()),
        labels=explanation.case.labels,
    )


def _compare_to_rows(batch: _Explanation, label: str, rows: Sequence[_Explanation]) -> Comparison:
    return Comparison(
        actual=batch.values,
        actual_label="call 1",
        expected=np.hstack([row.values for row in rows]),
        expected_label=label,
        tolerance=batch.tolerance + max(row.tolerance for row in rows),
        scale=batch.scale,
        labels=batch.case.labels,
    )


def _make_linear(rows: ArrayLike, biases: Sequence[float] = ()) -> Layer:
    matrix = np.atleast_2d(rows)
    return Layer("Linear", len(matrix), weights=to_tuples(matrix.ravel()), biases=tuple(biases))


def _replace_network(case: NetworkCase, *layers: Layer) -> NetworkCase:
    """Return `case` on a network of Flatten and `layers`, which must have one output."""
    return replace(case.replace_layers([_FLATTEN, *layers]), targets=(0,) * case.row_count)


def _collect_weights(case: NetworkCase, count: int) -> Array:
    """Return the first `count` weights of the network, repeated if it has fewer."""
    weights = [weight for layer in case.network.layers for weight in layer.weights]
    return np.resize(weights or [1.0], count)


law(
    "network.answers",
    sizes=("narrow", "options", "wide", "tall", "large", "images"),
    holds_per_run=True,
    reports_errors=True,
)(check_answers)


@_network_law("network.values", covers=ALL_DIMENSIONS, get_skip_reason=_require_any_method)
def check_values(trial: _Trial, explain: _Explain) -> Comparison:
    """The attributions are those that the claimed method defines, within its quadrature bound."""
    return compare_to_oracle(explain(trial.case))


@_network_law("network.closed_form", get_skip_reason=_require_method("integrated_gradients"))
def check_closed_form(trial: _Trial, explain: _Explain) -> Comparison | None:
    """For F(w·x), input j gets w_j Δx_j ΔF / Δ(w·x), within the quadrature bound."""
    weights = _collect_weights(trial.case, trial.case.feature_count) / 4
    activations = [layer for layer in trial.case.network.layers if layer.name in ACTIVATIONS]
    case = _replace_network(trial.case, _make_linear(weights), *activations[:1])
    terms = weights * np.subtract(*case.to_arrays())
    if not terms.sum(axis=1).all():
        return None
    explanation = explain(case)
    slopes = compute_output_changes(case) / terms.sum(axis=1)
    return _compare_to_array(explanation, "closed form", terms * slopes[:, None])


@_network_law("network.class_activation", get_skip_reason=_require_method("grad_cam"))
def check_class_activation(trial: _Trial, explain: _Explain) -> Comparison | None:
    """Before average pooling and one linear layer, Grad-CAM is CAM over the number of cells."""
    case, network = trial.case, trial.case.network
    head = network.layers[(network.explained_layer_index or 0) + 1 :]
    if [layer.name for layer in head] != ["GlobalPool", "Flatten", "Linear"]:
        return None
    weights = head[-1].build_parameters(network.shapes[-2])["weight"][list(case.targets)]
    rows = [evaluate_path(case, row, np.ones(1)).activations for row in range(case.row_count)]
    feature_maps = np.reshape(rows, (*weights.shape, -1))
    cam = np.einsum("rk,rkz->rz", weights, feature_maps) / feature_maps.shape[2]
    expected = np.maximum(cam, 0) if case.rectified else cam
    return _compare_to_array(explain(case), "CAM / cells", expected)


@_network_law(
    "network.completeness",
    covers=ALL_DIMENSIONS,
    needs_coverage=lambda claims: claims.method is None,
    get_skip_reason=_require_completeness,
)
def check_completeness(trial: _Trial, explain: _Explain) -> Comparison:
    """A row's attributions add up to its output minus the output at its baseline."""
    case, explanation = trial.case, explain(trial.case)
    changes = compute_output_changes(case)
    bias_tolerance = case.feature_count * explanation.allowed_bias * explanation.scale
    return Comparison(
        actual=compute_row_totals(case, explanation.values),
        actual_label="sums returned",
        expected=changes,
        expected_label="f(input) - f(baseline)",
        tolerance=compute_total_tolerance(case, explain.claims) + bias_tolerance,
        scale=float(np.abs(changes).max()),
        labels=[f"row {row}" for row in range(case.row_count)],
    )


@_network_law("network.sensitivity", get_skip_reason=_require_sensitivity)
def check_sensitivity(trial: _Trial, explain: _Explain) -> Comparison:
    """If one input alone differs from its baseline, it gets the whole change of the output."""
    inputs, baselines = trial.case.to_arrays()
    differs = np.arange(trial.case.feature_count) == trial.feature_order[0]
    case = trial.case.replace_inputs(np.where(differs, inputs, baselines), baselines)
    explanation = explain(case)
    expected = compute_output_changes(case)[:, None] * differs
    return _compare_to_array(explanation, "f(input) - f(baseline)", expected)


@_network_law("network.baseline_inputs", get_skip_reason=require_input_attributions)
def check_baseline_inputs(trial: _Trial, explain: _Explain) -> Comparison:
    """An input that equals its baseline gets zero."""
    inputs, baselines = trial.case.to_arrays()
    feature = trial.feature_order[0]
    inputs[:, feature] = baselines[:, feature]
    explanation = explain(trial.case.replace_inputs(inputs, baselines))
    columns = range(feature, inputs.size, trial.case.feature_count)
    return compare_to_zero(explanation, columns, "equal to the baseline")


@_network_law("network.unread_inputs", get_skip_reason=require_input_attributions)
def check_unread_inputs(trial: _Trial, explain: _Explain) -> Comparison | None:
    """An input, or a channel, that the first layer gives no weight gets zero."""
    case = trial.case
    (first, *rest), shape = case.network.layers, case.network.shape
    if first.name not in ("Linear", "Conv") or first.is_residual or shape[0] < 2:
        return None
    weights, channel = first.build_parameters(shape)["weight"], trial.feature_order[0] % shape[0]
    weights[:, channel] = 0
    changed = case.replace_layers([replace(first, weights=to_tuples(weights.ravel())), *rest])
    indices = np.arange(case.row_count * case.feature_count).reshape(case.row_count, shape[0], -1)
    columns = indices[:, channel].ravel().tolist()
    return compare_to_zero(explain(changed), columns, "unread by the model")


@_network_law("network.implementation_invariance", get_skip_reason=_require_invariance)
def check_implementation_invariance(trial: _Trial, explain: _Explain) -> Comparison:
    """Two networks that compute the same function get the same attributions.

    With u and v linear, relu(relu(u) - relu(v) - c) is relu(relu(u - c) - relu(v)) for c >= 0
    (Sundararajan, Taly and Yan, 2017), and relu(u) + relu(v - relu(u)) is max(u, v, 0).
    """
    case = trial.case
    if case.method is None:
        # Move the inputs off the grid of the weights, so that the network is differentiable at
        # each point where the explainer may take a gradient.
        inputs, baselines = case.to_arrays()
        offsets = 37 / 4096 * 3 ** (np.arange(case.feature_count) % 3)
        case = case.replace_inputs(inputs + offsets, baselines)
    u, v = _collect_weights(case, 2 * case.feature_count).reshape(2, -1)
    is_bias_free = explain.claims.bias_free
    if is_bias_free or explain.choose("function", ["difference", "maximum"]) == "maximum":
        head = [_RELU, _make_linear([[1, 0, 0], [-1, 1, -1]]), _RELU, _make_linear([1, 1])]
        first = [_make_linear([u, v, -v]), *head]
        second = [_make_linear([v, u, -u]), *head]
    else:
        first = [_make_linear([u, v]), _RELU, _make_linear([1, -1], [-0.375]), _RELU]
        second = [_make_linear([u, v], [-0.375, 0]), _RELU, _make_linear([1, -1]), _RELU]
    base_case, changed_case = _replace_network(case, *first), _replace_network(case, *second)
    return compare_invariance("the same function", explain, base_case, changed_case)


@_network_law("network.batch_independence")
def check_batch_independence(trial: _Trial, explain: _Explain) -> Comparison | None:
    """A row gets the same attributions alone as in a batch."""
    if (case := trial.case).row_count < 2:
        return None
    batch = explain(case)
    rows = [explain(case.select_rows([row])) for row in range(case.row_count)]
    return _compare_to_rows(batch, "each row alone", rows)


@_network_law("network.chosen_class")
def check_chosen_class(trial: _Trial, explain: _Explain) -> Comparison | None:
    """Explaining output k is explaining a network whose last layer has that output alone."""
    case = trial.case.select_rows([0])
    *body, last = case.network.layers
    if last.name != "Linear" or last.size < 2 or last.is_residual or last.is_explained:
        return None
    (target,), parameters = case.targets, last.build_parameters(case.network.shapes[-2])
    biases = [float(parameters["bias"][target])] if last.biases else []
    head = _make_linear(parameters["weight"][target], biases)
    multi_output = explain(case)
    single_output = explain(replace(case.replace_layers([*body, head]), targets=(0,)))
    return _compare_to_rows(multi_output, "call 2, of that output alone", [single_output])


@law(
    "network.input_units",
    get_skip_reason=_require_any_method,
    input_description="inputs in other units",
    defers_to="values",
)
def check_input_units(trial: _Trial, explain: _Explain) -> Comparison | None:
    """Tiny or far inputs get the same attributions, where the first layer undoes the change."""
    base_case, claims = trial.case, explain.claims
    (first, *rest), shape = base_case.network.layers, base_case.network.shape
    if first.name not in ("Linear", "Conv") or first.is_residual:
        return None
    # Powers of two, so that the output of the first layer is exactly the same.
    large_offset = 2.0**26 if claims.precision == "float64" else 4.0
    if claims.needs_zero_baseline or claims.bias_free or first.get_setting("padding"):
        large_offset = 0.0
    offset, unit = explain.choose("units", {"offset": (large_offset, 1.0), "scale": (0.0, 2.0**30)})
    inverse = replace(first, weights=to_tuples(unit * np.array(first.weights)))
    if offset:
        parameters = first.build_parameters(shape)
        weight_sums = parameters["weight"].reshape(first.size, -1).sum(axis=1)
        biases = parameters.get("bias", 0.0) - offset * weight_sums
        inverse = replace(inverse, biases=to_tuples(biases))
    inputs, baselines = (np.array(base_case.to_arrays()) + offset) / unit
    converted = base_case.replace_layers([inverse, *rest]).replace_inputs(inputs, baselines)
    if converted == base_case:
        return None
    comparison = compare_to_oracle(explain(base_case))
    if not (comparison.holds or claims.sampled):  # network.values reports this
        return None
    tolerance = comparison.tolerance + compute_network_rounding(converted)
    return dataclasses.replace(comparison, actual=explain(converted).values, tolerance=tolerance)


@law(
    "network.missing_values",
    get_skip_reason=_require_missing,
    input_description="a missing value",
    defers_to="values",
)
def check_missing_values(trial: _Trial, explain: _Explain) -> Comparison | None:
    """Where the model accepts NaN, a NaN input that is left out takes its baseline's value."""
    case = trial.case.replace_layers([Layer("Impute"), *trial.case.network.layers])
    inputs, baselines = case.to_arrays()
    inputs[:, trial.feature_order[0]] = np.nan
    return compare_to_oracle(explain(case.replace_inputs(inputs, baselines)))
