"""Verdicts on sampled explainers."""

import pytest
from subjects import samplers
from subjects.independent.shapley_samplers import CORRECT, single_marginal_gain

import conformance


def check_law(explainer, law, **options):
    (verdict,) = conformance.check(explainer, laws=f"shapley.{law}", **options).results
    return verdict


@pytest.mark.parametrize("explainer", CORRECT, ids=lambda function: function.__name__)
def test_correct_sampler_never_fails(explainer):
    report = conformance.check(explainer, seed=2, profile="quick", isolate=False)
    assert report.exit_code == (3 if explainer is single_marginal_gain else 0), report


def test_high_variance_is_inconclusive_and_suggests_a_budget():
    verdict = check_law(single_marginal_gain, "values")
    assert verdict.status == "inconclusive"
    assert "Raise the explainer's budget about" in verdict.note


def test_rare_jumps_are_not_reported_as_bias():
    verdict = check_law(samplers.one_jump_in_300, "values", isolate=False)
    assert verdict.status in ("pass", "inconclusive")


@pytest.mark.parametrize(
    ("explainer", "law", "cause"),
    [
        (samplers.five_percent_high, "values", "factor"),
        (samplers.five_percent_under_noise, "values", None),
        (samplers.two_percent_low, "values", None),
        (samplers.loses_one_run_in_20, "values", None),
        (samplers.naive_shuffle, "values", None),
        (samplers.sampled_mean_baseline, "values", "mean_baseline"),
        (samplers.ignores_its_seed, "repeatability", "random"),
        (samplers.ignores_its_budget, "convergence", None),
    ],
    ids=lambda value: getattr(value, "__name__", None),
)
def test_biased_sampler_fails(explainer, law, cause):
    verdict = check_law(explainer, law)
    assert verdict.status == "fail"
    assert cause is None or verdict.failure.diagnosis.cause == cause


def test_declared_bias_is_allowed_and_raises_the_detectable_bias():
    verdict = check_law(samplers.five_percent_declared, "values")
    assert verdict.status == "pass"
    assert 0.06 < verdict.sampling.detectable_bias < 0.07
    assert verdict.sampling.false_alarm_bound < 1e-6


def test_budget_for_a_target_error_follows_the_square_root_law():
    curve = check_law("reference.permutation", "convergence").convergence
    assert curve.budgets == (16, 32, 64, 128)
    assert curve.model_rows[-1] == pytest.approx(8 * curve.model_rows[0])
    assert curve.errors[-1] == pytest.approx(curve.errors[0] / 8**0.5, rel=0.35)
    assert curve.budget_for_1_percent == pytest.approx(
        128 * (curve.errors[-1] / 0.01) ** 2, rel=0.4
    )


def test_flat_convergence_curve_gives_no_budget_estimate():
    curve = check_law(samplers.ignores_its_budget, "convergence").convergence
    assert curve.budget_for_1_percent is None


def test_global_pytorch_generator_is_seeded_for_each_call(require):
    require("torch")
    import torch

    draws = []

    @conformance.shapley(sampled=True)
    def explain(model, x, background, seed):
        draws.append((seed, torch.rand(1).item()))
        return conformance.exact_shapley(model, x, background)

    conformance.check(explain, laws="shapley.repeatability", profile="quick", isolate=False)
    assert len(dict(draws)) > 1
    for seed, number in draws:
        assert number == torch.rand(1, generator=torch.Generator().manual_seed(seed)).item()
