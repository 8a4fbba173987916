"""The relevance laws, applied to explainers of networks.

On a linear network, every method that attributes to the inputs ranks them by their expected drops.
Such a network is converted to an image case for the relevance laws, and each image case that they
explain is converted back to a network.
"""

import dataclasses
import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from msgspec.structs import replace

from conformance.core.case import to_tuples
from conformance.core.law import MAX_RELATIVE_TOLERANCE, Comparison, Explain, Explanation, Law
from conformance.core.trial import Trial
from conformance.families.network.case import NetworkCase
from conformance.families.network.claims import NetworkClaims
from conformance.families.network.laws import require_input_attributions
from conformance.families.network.layers import Layer
from conformance.families.relevance.case import ImageCase
from conformance.families.relevance.oracle import compute_expected_drops
from conformance.models.formulas import Feature, make_sum
from conformance.models.model import Model
from conformance.registry import get_law, register_law

_LAW_NAMES = (
    "ranking",
    "no_ties",
    "morf_below_lerf",
    "morf_dominance",
    "crossing",
    "flipping",
    "planted_region",
    "model_change",
)


def convert_to_image_case(case: NetworkCase) -> ImageCase | None:
    """Return the equivalent of one input to one linear layer with one output, or else None."""
    network = case.network
    is_linear = network.layer_names == ["Flatten", "Linear"]
    if not is_linear or network.shapes[-1] != (1,) or case.row_count > 1:
        return None
    weights = np.resize(network.layers[1].weights, case.feature_count).tolist()
    body = make_sum((weight, Feature(pixel)) for pixel, weight in enumerate(weights))
    (image,), (baseline,) = case.to_arrays()
    return ImageCase(
        model=Model(case.feature_count, body, "linear"),
        shape=(math.prod(network.shape[:-1]), network.shape[-1]),
        image=to_tuples(image),
        baseline=to_tuples(baseline),
    )


class _ZeroOutputError(Exception):
    """The output is zero, so a method that decomposes it, as LRP does, returns only zeros."""


class _ImageExplainAdapter:
    """An `Explain` of linear image cases. It converts each to a network of `base_case`'s shape."""

    def __init__(self, explain: Explain[NetworkClaims], base_case: NetworkCase) -> None:
        self.claims = explain.claims
        self._explain = explain
        self._base_case = base_case

    def __call__(self, case: Any, *, budget_factor: int = 1) -> Explanation[Any]:
        call = functools.partial(self._explain, budget_factor=budget_factor)
        return self._call_on_network(call, case)

    def call_uncached(self, case: Any) -> Explanation[Any]:
        return self._call_on_network(self._explain.call_uncached, case)

    def call_in_new_process(self, case: Any) -> Explanation[Any]:
        return self._call_on_network(self._explain.call_in_new_process, case)

    def call_with_independent_seeds(self, case: Any) -> Explanation[Any]:
        return self._call_on_network(self._explain.call_with_independent_seeds, case)

    def choose(self, name: str, options: Any) -> Any:
        return self._explain.choose(name, options)

    def choose_index(self, name: str, count: int) -> int:
        return self._explain.choose_index(name, count)

    def _call_on_network(
        self, call: Callable[[NetworkCase], Explanation[Any]], case: ImageCase
    ) -> Explanation[Any]:
        if self.claims.method is None and not case.model([case.image]).all():
            raise _ZeroOutputError
        linear = Layer("Linear", 1, weights=to_tuples(case.model.compute_gradient(case.image)))
        network_case = self._base_case.replace_layers([Layer("Flatten"), linear])
        explanation = call(network_case.replace_inputs([case.image], [case.baseline]))
        return dataclasses.replace(
            explanation,
            case=case,
            expected=compute_expected_drops(case),
            rounding=2 * explanation.rounding,
        )


def _wrap_law(relevance_law: Law) -> Law:
    def check_as_image(trial: Trial[Any], explain: Explain[NetworkClaims]) -> Comparison | None:
        if (image_case := convert_to_image_case(trial.case)) is None:
            return None
        second_model = image_case.model.select_features(trial.feature_order)
        image_trial = replace(trial, case=image_case, second_model=second_model)
        try:
            return relevance_law.check(image_trial, _ImageExplainAdapter(explain, trial.case))
        except _ZeroOutputError:
            return None

    def get_skip_reason(claims: NetworkClaims) -> str | None:
        if relevance_law.name == "flipping" and claims.needs_zero_baseline:
            return "its baseline is zero"
        return require_input_attributions(claims) or relevance_law.get_skip_reason(claims)

    statement = relevance_law.statement
    return Law(
        id=f"network.{relevance_law.name}",
        statement=f"On a linear network: {statement[0].lower()}{statement[1:]}",
        check=check_as_image,
        sizes=("images",),
        covers=relevance_law.covers,
        get_skip_reason=get_skip_reason,
        max_float32_tolerance=0.1 if relevance_law.covers else MAX_RELATIVE_TOLERANCE,
    )


for _name in _LAW_NAMES:
    register_law(_wrap_law(get_law(f"relevance.{_name}")))
