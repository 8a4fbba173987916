"""The laws detect each faulty subject of the self-test, and pass each correct one."""

import pytest
from campaign import Job, run_job
from catalogue import SUBJECTS
from subjects import planted
from support import GENERATED_FAMILIES

import conformance
from conformance import registry
from conformance.core.decorator import get_declaration
from conformance.models.formulas import Sum, iterate_nodes


def collect_failed_laws(report):
    return {verdict.law for verdict in report.results if verdict.status in ("fail", "error")}


def select_subjects(is_faulty):
    """Return a sample of the subjects, all of which `python selftest` runs.

    Planted faults and some samplers are excluded, as they have tests of their own.
    """
    candidates = [
        subject
        for subject in SUBJECTS
        if subject.is_faulty == is_faulty
        and subject.origin not in ("planted", "useless")
        and not (subject.is_sampled and (is_faulty or subject.family == "shapley"))
    ]
    slow = [subject for subject in candidates if subject.libraries]
    selected = [subject for subject in candidates if not subject.libraries] + slow[2::6]
    return sorted(
        selected, key=lambda subject: subject.family
    )  # to reuse each family's cached trials


@pytest.mark.parametrize(
    "subject", select_subjects(is_faulty=False), ids=lambda subject: subject.name
)
def test_correct_explainer_passes(subject, require):
    for library in subject.libraries:
        require(library)
    outcome = run_job(Job(subject, 1, "quick"))
    assert (outcome.failed_laws, outcome.undecided_laws, outcome.errored_laws) == ((), (), ())


@pytest.mark.parametrize("fault", planted.FAULTS)
def test_planted_fault_fails_its_law_and_is_diagnosed(fault, require):
    explainer, law, cause = planted.FAULTS[fault]
    declaration = get_declaration(explainer)
    for module in declaration.claims.list_model_modules():
        require(module.partition(".")[0])
    profile = "quick" if declaration.claims.sampled else "default"
    report = conformance.check(explainer, laws=law, profile=profile, isolate=cause == "state")
    *_, verdict = report.results
    assert verdict.status == ("error" if explainer in planted.lime.ERRING else "fail")
    assert verdict.failure.reproduced
    diagnosis = verdict.failure.diagnosis
    is_named = diagnosis and not diagnosis.cause.startswith("only:")
    assert (diagnosis.cause if is_named else None) == cause


@pytest.mark.parametrize(
    "subject", select_subjects(is_faulty=True), ids=lambda subject: subject.name
)
def test_independently_written_fault_is_detected(subject, require):
    for library in subject.libraries:
        require(library)
    assert run_job(Job(subject, 0, "default", likely_laws=())).is_caught


def test_every_law_function_has_a_planted_fault():
    covered = {registry.get_law(law_id).check for _, law_id, _ in planted.FAULTS.values()}
    # The samplers, the native family's tests and subjects/reported cover the others.
    generated = [law for family in GENERATED_FAMILIES for law in registry.list_laws(family)]
    others = {law.check.__name__ for law in generated if law.check not in covered}
    assert others == {"check_convergence", "check_answers", "check_flat_map"}


@pytest.mark.parametrize("seed", range(3))
def test_rescaled_banzhaf_shrinks_to_three_features_and_integers(seed):
    laws = ["shapley.values", "shapley.efficiency", "shapley.dummy"]
    values, *axioms = conformance.check(
        planted.shapley.rescaled_banzhaf, seed=seed, laws=laws
    ).results
    case = values.failure.calls[0].case
    sums = [node for node in iterate_nodes(case.model.body) if isinstance(node, Sum)]
    numbers = [number for node in sums for number in (node.constant, *(w for w, _ in node.terms))]
    assert (case.feature_count, case.row_count) == (3, 1)
    assert all(number == round(number) for number in numbers)
    assert axioms[1].status == "pass"


@pytest.mark.parametrize(
    ("explainer", "law", "phrase"),
    [
        (planted.shapley.result_in_point_dtype, "dtype", "an integer x"),
        (planted.shapley.assumes_row_major, "memory_layout", "column-major"),
        (planted.shapley.relative_closeness, "input_offset", "large offset"),
        (planted.shapley.mean_of_batches, "background_size", "257 or more background rows"),
    ],
)
def test_fault_on_special_input_fails_only_its_law(explainer, law, phrase):
    report = conformance.check(explainer)
    assert collect_failed_laws(report) == {f"shapley.{law}"}
    assert phrase in str(report)


def test_failures_with_one_cause_are_one_finding():
    report = conformance.check(planted.shapley.halved, profile="quick")
    assert len(collect_failed_laws(report)) == 3
    assert str(report).count("FAIL") == 1
    assert "times 0.5" in str(report)
