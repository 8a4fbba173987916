"""The Shapley family's cases, its closed-form oracle and that oracle's error bound."""

import itertools
import math
from fractions import Fraction

import msgspec
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from conformance import exact_shapley, strategies
from conformance.engine.trials import draw_trials
from conformance.families.shapley.case import ShapleyCase
from conformance.families.shapley.claims import ShapleyClaims
from conformance.families.shapley.oracle import (
    compute_case_coalition_values,
    compute_rounding_tolerance,
)
from conformance.models.formulas import Feature, make_product, make_step, make_sum
from conformance.models.model import MODEL_FAMILIES, Model
from conformance.options import PROFILES
from conformance.registry import get_family
from conformance.strategies import true_values

NO_DEADLINE = settings(deadline=None, database=None, suppress_health_check=list(HealthCheck))
cases = st.booleans().flatmap(lambda decimal: strategies.shapley_cases(decimal=decimal))


@NO_DEADLINE
@given(st.one_of(cases, strategies.shapley_cases(min_features=13, max_features=14)))
def test_closed_form_equals_enumeration(case):
    error = np.abs(true_values(case) - exact_shapley(case.model, *case.to_arrays())).max()
    assert error <= compute_rounding_tolerance(case, "float64")


@NO_DEADLINE
@given(cases)
def test_oracle_error_is_at_most_a_quarter_of_the_tolerance(case):
    table, feature_count = compute_case_coalition_values(case), case.feature_count
    expected = [Fraction(0)] * feature_count
    for mask, feature in itertools.product(np.ndindex(table.shape), range(feature_count)):
        other_count = sum(mask) - mask[feature]
        denominator = feature_count * math.comb(feature_count - 1, other_count)
        expected[feature] += Fraction(2 * mask[feature] - 1, denominator) * Fraction(table[mask])
    error = np.abs(true_values(case) - np.array(expected, dtype=float)).max()
    assert error <= compute_rounding_tolerance(case, "float64") / 4


@NO_DEADLINE
@given(cases)
def test_case_round_trips_through_json(case):
    assert msgspec.json.decode(msgspec.json.encode(case), type=ShapleyCase) == case


@NO_DEADLINE
@given(cases, st.data())
def test_select_features_holds_the_other_features_constant(case, data):
    permutation = data.draw(st.permutations(range(case.feature_count)))
    indices = permutation[: max(case.feature_count - 1, 1)]
    point = np.ones(case.feature_count)
    point[indices] = np.array(case.x)[indices]
    selected = case.select_features(indices, 1.0)
    assert selected.model([selected.x]) == pytest.approx(case.model([point]))


def test_product_of_200_features_has_equal_values():
    model = Model(200, make_sum([(200.0, make_product(map(Feature, range(200))))]))
    case = ShapleyCase(model, (1.0,) * 200, ((0.0,) * 200,))
    assert true_values(case) == pytest.approx(np.ones(200))


def test_tolerance_is_infinite_at_a_discontinuity():
    model = Model(1, make_sum([(1.0, make_step(0, 0.5))]))
    assert compute_rounding_tolerance(ShapleyCase(model, (0.5,), ((0.0,),)), "float64") == math.inf
    assert compute_rounding_tolerance(ShapleyCase(model, (1.0,), ((0.0,),)), "float64") < 1e-13


@pytest.mark.parametrize("model_family", MODEL_FAMILIES)
def test_oracle_is_efficient_at_200_features(model_family):
    claims = ShapleyClaims(models=(model_family,), max_features=200)
    case = draw_trials(get_family("shapley"), claims, PROFILES["quick"], 0, "wide")[-1].case
    x, background = case.to_arrays()
    expected_total = case.model(x[None])[0] - case.model(background).mean()
    assert (case.feature_count, case.model.family) == (200, model_family)
    assert true_values(case).sum() == pytest.approx(expected_total, abs=1e-9)
