"""`assert_law`, `strategies.trials`, and the property tests in properties/."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis.errors import FailedHealthCheck, Unsatisfiable
from support import ROOT

import conformance
from conformance.families.shapley.glossary import GLOSSARY_CASE
from conformance.strategies import trials

FAST = settings(max_examples=30, deadline=None, database=None, derandomize=True)
EFFICIENCY = f"{ROOT}/properties/test_shapley.py::test_efficiency"


def run_property(law_id, explainer, **options):
    @FAST
    @given(trials(explainer, isolate=False, **options))
    def check_law(trial):
        conformance.assert_law(law_id, explainer, trial, isolate=False)

    check_law()


@conformance.shapley
def explain_doubled(model, x, background):
    return 2 * conformance.exact_shapley(model, x, background)


def test_violation_raises_the_failure_text():
    with pytest.raises(AssertionError, match=r"(?s)FAIL shapley.efficiency .*model +f\(x\).*got"):
        run_property("shapley.efficiency", explain_doubled)


def test_bias_of_sampled_explainer_is_proved():
    @conformance.shapley(sampled=True)
    def explain(model, x, background, seed):
        noise = np.random.default_rng(seed).normal(1.2, 0.05, len(x))
        return noise * conformance.exact_shapley(model, x, background)

    @settings(FAST, phases=["generate"])
    @given(trials(explain, isolate=False))
    def check_law(trial):
        conformance.assert_law("shapley.values", explain, trial, isolate=False)

    with pytest.raises(AssertionError, match="Noise cannot explain the gap"):
        check_law()


def test_trials_of_a_size_stay_within_claims():
    explain = conformance.shapley(max_features=9, max_background=1)(explain_doubled)

    @FAST
    @given(trials(explain, size="wide", isolate=False))
    def check_size(trial):
        assert (7 <= trial.case.feature_count <= 9, trial.case.row_count) == (True, 1)

    check_size()
    with pytest.raises(conformance.UsageError, match="size='huge' must be one of narrow"):
        trials(explain, size="huge", isolate=False)


def test_explainer_that_returns_no_point_does_not_pass():
    explain = conformance.counterfactual(lambda model, x, threshold, lower, upper: None)
    with pytest.raises((FailedHealthCheck, Unsatisfiable)):
        run_property("counterfactual.validity", explain)


@pytest.mark.parametrize(
    ("law_id", "message"),
    [
        ("shapley.background_weights", "does not promise"),
        ("eerm.closed_form", "is not of that family"),
        ("shapley.eficiency", "did you mean shapley.efficiency"),
    ],
)
def test_inapplicable_law_is_a_usage_error(law_id, message):
    with pytest.raises(conformance.UsageError, match=message):
        conformance.assert_law(
            law_id, explain_doubled, conformance.Trial(GLOSSARY_CASE), isolate=False
        )


@pytest.mark.parametrize(
    ("body", "exit_code", "output"),
    [
        ("return 2 * values", 1, "explicit example"),
        ("os.abort()", 1, "SIGABRT"),
        ("if len(x) > 3:\n    raise NotImplementedError\nreturn values", 3, "1 skipped"),
    ],
)
def test_property_test_takes_the_explainer_option(project, body, exit_code, output):
    run = project.run_pytest(EFFICIENCY, "--explainer", project.write_explainer(body))
    assert (run.returncode, output in run.stdout) == (exit_code, True), run.stdout


def test_requested_explainer_with_no_property_test_is_undecided(project):
    run = project.run_pytest(
        EFFICIENCY, "--explainer=reference.shapley", "--explainer=reference.eerm"
    )
    assert (run.returncode, "Undecided: reference.eerm" in run.stdout) == (3, True)


def test_property_test_of_known_failure_is_expected_to_fail(project):
    entry = '[tool.conformance.known-failures]\n"shapley.efficiency" = "tracked"'
    project.write_file("pyproject.toml", entry)
    run = project.run_pytest(EFFICIENCY, "--explainer", project.write_explainer("return -values"))
    assert (run.returncode, "1 xfailed" in run.stdout) == (0, True)


def test_property_test_uses_the_example_database_and_profile(project, monkeypatch):
    monkeypatch.delenv("CI", raising=False)  # whose profile has no database
    project.write_file(
        "replay_profile.py",
        """
        from hypothesis import settings
        settings.register_profile("replay", phases=["reuse"])
        """,
    )
    target = project.write_explainer("return values * (1 + (len(x) == 4))")
    options = EFFICIENCY, "--explainer", target, "-p", "replay_profile"
    assert "1 skipped" in project.run_pytest(*options, "--hypothesis-profile=replay").stdout
    assert project.run_pytest(*options).returncode == 1
    assert project.run_pytest(*options, "--hypothesis-profile=replay").returncode == 1
