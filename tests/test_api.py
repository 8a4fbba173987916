"""The report that `conformance.check` returns."""

from subjects import planted

import conformance

QUICK = {"profile": "quick", "isolate": False}


def test_run_with_no_applicable_law_does_not_pass():
    report = conformance.check("reference.shapley", laws="shapley.convergence")
    assert [verdict.status for verdict in report.results] == ["not_applicable"]
    assert (report.passed, bool(report), report.exit_code) == (False, False, 3)


def test_verdicts_depend_on_the_seed_and_not_on_jobs_or_law_selection():
    def collect_verdicts(**options):
        results = conformance.check(
            planted.shapley.mean_baseline, profile="quick", **options
        ).results
        return {verdict.law: verdict for verdict in results}

    expected = collect_verdicts(seed=5)
    laws = ["shapley.values", "shapley.efficiency", "shapley.dummy", "shapley.independence"]
    assert collect_verdicts(seed=5, jobs=2, laws=laws) == {law: expected[law] for law in laws}
    assert collect_verdicts(seed=5, laws="shapley.ties")["shapley.ties"] == expected["shapley.ties"]
    assert collect_verdicts(seed=6, laws="shapley.dummy")["shapley.dummy"].worst_tolerance != (
        expected["shapley.dummy"].worst_tolerance
    )


def test_explainer_with_no_selected_law_makes_the_run_undecided():
    explainers = "reference.shapley", "reference.surrogate"
    report = conformance.check(*explainers, laws="shapley.dummy", **QUICK)
    assert report.exit_code == 3
    assert str(report).splitlines() == [
        "reference.shapley: Selected laws pass (1 pass, 23 not run)",
        "reference.surrogate: Undecided (15 not run)",
    ]


def test_summary_line_names_the_laws_that_do_not_apply():
    laws = ["shapley.dummy", "shapley.convergence"]
    report = conformance.check("reference.shapley", laws=laws, **QUICK)
    assert str(report).endswith("(1 pass, 22 not run; 1 not applicable: convergence)")
