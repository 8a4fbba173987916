"""The command that measures the suite, and the catalogue that it runs."""

import functools
from collections import Counter

import pytest
import tables
from campaign import Job, Outcome, run_job
from catalogue import SUBJECTS, Subject
from support import GENERATED_FAMILIES

import conformance

FAULTY_SUBJECTS = [
    subject for subject in SUBJECTS if subject.is_faulty and subject.origin != "useless"
]


def test_catalogue_covers_every_family_and_a_third_is_from_bug_reports():
    assert len({subject.name for subject in SUBJECTS}) == len(SUBJECTS)
    assert {subject.family for subject in FAULTY_SUBJECTS} == set(GENERATED_FAMILIES)
    assert {subject.family for subject in SUBJECTS if not subject.is_faulty} == set(
        GENERATED_FAMILIES
    )
    assert (
        3 * Counter(subject.origin for subject in FAULTY_SUBJECTS)["reported"]
        >= len(FAULTY_SUBJECTS)
        >= 60
    )


def test_command_counts_detections_and_names_their_laws(project, checkout):
    names = ["planted.shapley.halved", "independent.relevance.pixel_occlusion"]
    run = project.run_python(checkout / "selftest", *names, "--seeds", 2, "--correct-seeds", 3)
    assert run.returncode == 0, run.stderr
    assert "| shapley | 1 | 1 | 2 | 2 |" in run.stdout
    assert "| relevance | 1 | 3 | 0 | 0 |" in run.stdout
    report = (project.path / "reports/selftest.md").read_text("utf-8")
    assert "| planted.shapley.halved | values, efficiency, ties |" in report
    assert "| shapley.dummy | 0 | 0 |" in report


def test_every_family_has_useless_explainers():
    useless = {subject.name for subject in SUBJECTS if subject.origin == "useless"}
    for family in GENERATED_FAMILIES:
        names = "zeros_everywhere", "noise_everywhere", "none_everywhere", "zeros_on_many_features"
        assert {f"useless.{family}.{name}" for name in names} <= useless


def test_exception_does_not_count_as_a_detection(monkeypatch):
    explainer = conformance.eerm(lambda *arguments: 1 / 0)
    monkeypatch.setattr(Subject, "load_explainer", lambda subject: explainer)
    check = functools.partial(conformance.check, laws="eerm.plain_fit")
    monkeypatch.setattr(conformance, "check", check)
    subject = Subject("planted.eerm.raises", "", is_faulty=True, is_sampled=False, libraries=())
    outcome = run_job(Job(subject, 0, "quick"))
    assert not outcome.is_caught
    assert (outcome.failed_laws, outcome.errored_laws) == ((), ("eerm.plain_fit",))
    assert "only errors" in tables.format_rates([outcome])


def test_unknown_subject_name_exits_2(project, checkout):
    run = project.run_python(checkout / "selftest", "shaply")
    assert (run.returncode, "'shaply' is no origin" in run.stderr) == (2, True)


@pytest.mark.parametrize(
    ("is_faulty", "failed_laws", "expected"),
    [(True, (), "missed"), (False, ("eerm.limit",), "false alarm of eerm.limit")],
)
def test_miss_or_false_alarm_is_listed_and_fails_the_command(is_faulty, failed_laws, expected):
    subject = next(s for s in SUBJECTS if s.is_faulty == is_faulty and not s.is_sampled)
    outcome = Outcome(subject, 7, failed_laws)
    assert tables.is_failure(outcome)
    assert f"| {subject.name} | {expected} | 7 |" in tables.format_rates([outcome])
