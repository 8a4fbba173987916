"""Exit 0 needs a decided case in every group of ordinary input."""

from contextlib import closing

import numpy as np
import pytest
from campaign import Job, run_job
from catalogue import SUBJECTS

import conformance
from conformance import registry
from conformance.adapters import list_adapters
from conformance.api import add_explainers
from conformance.engine.runner import Runner
from conformance.options import Options

QUICK = {"profile": "quick", "isolate": False}
# `python selftest useless` runs them all. Only the coverage of input groups rejects these.
USELESS_SUBJECTS = [
    subject
    for subject in SUBJECTS
    if subject.origin == "useless"
    and subject.name.endswith(
        (".zeros_on_many_features", ".zeros_on_many_rows", ".return_zeros_within_gap")
    )
] + [
    subject
    for subject in SUBJECTS
    if subject.name.startswith(("useless.shapley.", "useless.counterfactual.none"))
    and ".zeros" not in subject.name
]


@pytest.mark.parametrize("subject", USELESS_SUBJECTS, ids=lambda subject: subject.name)
def test_useless_explainer_does_not_pass(subject, require):
    for library in subject.libraries:
        require(library)
    assert run_job(Job(subject, 0, "quick")).is_caught


def test_noise_only_at_max_features_is_inconclusive_and_named():
    @conformance.shapley(sampled=True, max_features=9)
    def explain(model, x, background):
        values = conformance.exact_shapley(model, x, background)
        return values * (1 + (len(x) == 9) * np.random.normal(0, 50))

    report = conformance.check(explain, laws="shapley.values", **QUICK)
    assert report.exit_code == 3
    assert report.results[0].note.startswith("No case was decided with 9 features. ")


def test_noise_only_with_many_features_and_many_rows_is_inconclusive():
    @conformance.shapley(sampled=True, models=["linear"])
    def explain(model, x, background):
        baseline = background.mean(axis=0)
        values = model(np.where(np.eye(len(x)), x, baseline)) - model(baseline[None])
        return values * (1 + (len(x) > 6 and len(background) > 100) * np.random.normal(0, 50))

    (verdict,) = conformance.check(explain, laws="shapley.background_size", **QUICK).results
    assert verdict.status == "inconclusive"
    assert "many features with many rows" in verdict.note


def test_unbatched_explainer_gets_a_case_with_many_features_and_many_rows():
    @conformance.shapley(models=["linear"], max_background=300)
    def explain(model, x, background):
        for _ in range(2 ** len(x) * len(background) if len(x) > 6 else 0):
            model(x[None])
        return conformance.exact_shapley(model, x, background[: 30 if len(x) > 6 else None])

    with closing(Runner(Options(profile="quick", isolate=False), None)) as runner:
        tasks = add_explainers(runner, [explain], None)
        [(name, law_id)] = [task for task in tasks if task[1] == "shapley.background_size"]
        assert runner.get_evaluator(name).is_violated(registry.get_law(law_id))


def test_no_counterfactual_on_one_model_kind_is_inconclusive():
    explain = conformance.counterfactual(models=["linear", "tree_ensemble"])(
        lambda model, x, threshold, lower, upper: (
            None
            if ">" in repr(model)
            else conformance.nearest_counterfactual(model, x, threshold, lower, upper)
        )
    )
    (verdict,) = conformance.check(explain, laws="counterfactual.validity", **QUICK).results
    assert (verdict.status, "tree_ensemble models" in verdict.note) == ("inconclusive", True)


@pytest.mark.parametrize(("family", "max_features"), [("shapley", 9), ("interactions", 12)])
@pytest.mark.parametrize(("factor", "status"), [(1, "pass"), (0, "fail")])
def test_float32_is_decided_at_max_features(family, max_features, factor, status):
    compute_expected = list_adapters()[f"reference.{family}"].function

    @getattr(conformance, family)(precision="float32", max_features=max_features)
    def explain(model, x, background):
        return compute_expected(model, x, background) * (factor if len(x) == max_features else 1)

    [verdict] = conformance.check(explain, laws=[f"{family}.values"], **QUICK).results
    assert verdict.status == status


@pytest.mark.parametrize(
    ("name", "seed"),
    [("lime_tabular.zeros_on_many_features", 1), ("relevance.sampled_noise_on_few_features", 0)],
)
def test_sampled_explainer_gets_the_min_and_max_feature_counts(name, seed):
    [subject] = [subject for subject in SUBJECTS if subject.name == f"useless.{name}"]
    assert run_job(Job(subject, seed, "quick")).is_caught
