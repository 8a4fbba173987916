"""Fitted library models: their generation, the search for several causes, and declined models."""

import json

import numpy as np
import pytest
from subjects.independent.native import unweighted_dart
from subjects.planted.native import enumerated

import conformance
from conformance.engine.trials import draw_trials
from conformance.families.native.claims import NativeClaims
from conformance.families.native.oracle import find_split_thresholds, is_valid_case, predict_output
from conformance.families.native.training_options import OPTION_CATALOG
from conformance.models.libraries import NATIVE_KINDS
from conformance.options import PROFILES
from conformance.registry import get_family
from conformance.report.validation import compute_checksum

pytestmark = pytest.mark.usefixtures("model_libraries")
BOOSTING_CLAIMS = {"models": ["sklearn_boosting"]}


def draw_native_trials(kind, profile, size):
    claims = NativeClaims(models=(kind,), several_outputs=True, missing=True, integer_codes=True)
    return draw_trials(get_family("native"), claims, PROFILES[profile], 0, size)


def check_law(explain, law, **claims):
    explainer = conformance.native(**claims)(explain)
    return conformance.check(explainer, laws=f"native.{law}", isolate=False).results[-1]


def list_summaries(verdict):
    return [failure.diagnosis.summary for failure in verdict.failures]


def explain_with_two_faults(model, x, background):
    base, values = enumerated(model, x, background)
    return base, values * (2 if model.init == "zero" else -1 if model.subsample < 1 else 1)


@pytest.mark.parametrize("kind", NATIVE_KINDS)
def test_default_profile_fits_every_training_option(require, kind):
    if kind == "catboost":
        require("catboost")
    cases = [trial.case for trial in draw_native_trials(kind, "default", "options")]
    actual = {option for case in cases if is_valid_case(case) for option in case.spec.options}
    assert actual == {entry.option for entry in OPTION_CATALOG[kind]}


@pytest.mark.parametrize("precision", ["float32", "float64"])
def test_threshold_is_bracketed_by_adjacent_floats(precision):
    cases = [trial.case for trial in draw_native_trials("lightgbm", "quick", "narrow")]
    splits = [
        (case, *split) for case in cases for split in find_split_thresholds(case, precision).items()
    ]
    assert splits
    for case, feature, (low, high) in splits:
        rows = np.tile(case.to_arrays()[0], (2, 1))
        rows[:, feature] = low, high
        assert np.ptp(predict_output(case, rows)) > 0
        assert 0 in (low, high) or np.nextafter(*np.array([low, high], precision)) == high


def test_two_faults_are_both_diagnosed():
    assert list_summaries(check_law(explain_with_two_faults, "values", **BOOSTING_CLAIMS)) == [
        "Seen on sklearn_boosting models, with a start from zero.",
        "Seen on sklearn_boosting models, with row sampling.",
    ]


def test_causes_have_stable_ids():
    verdict = check_law(explain_with_two_faults, "values", **BOOSTING_CLAIMS)
    assert [failure.causes for failure in verdict.failures] == [
        ("wrong:sklearn_boosting+start_from_zero",),
        ("wrong:sklearn_boosting+row_sampling",),
    ]


def test_each_cause_has_a_script_and_replays(project, checkout):
    directories = [str(checkout / name) for name in ("tests/families", "selftest")]
    project.write_file(
        "mine.py",
        f"""
        import sys
        sys.path += {directories}
        import conformance
        from test_native_family import BOOSTING_CLAIMS, explain_with_two_faults
        explain = conformance.native(**BOOSTING_CLAIMS)(explain_with_two_faults)
        """,
    )
    run = project.run_conformance("check", "mine.py:explain", "--law", "native.values")
    assert (run.returncode, run.stdout.count("FAIL native.values")) == (1, 2)
    assert len(project.read_results()[-1]["further"]) == 1
    assert [project.run_python(script).returncode for script in project.list_scripts()] == [1, 1]
    assert (project.path / "reports/index.html").read_text("utf-8").count("<article") == 2
    assert project.run_conformance("replay", "reports").stdout.count("FAIL") == 2


def test_fault_in_every_model_kind_is_one_cause():
    def double_values(model, x, background):
        base, values = enumerated(model, x, background)
        return base, 2 * values

    verdict = check_law(double_values, "values", models=["sklearn_tree", "sklearn_linear"])
    assert list_summaries(verdict) == ["Seen on sklearn_tree and sklearn_linear models."]


def ignore_categorical_features(model, x, background):
    if model.is_categorical_ is not None:
        return enumerated(model, x, background, lambda rows: rows * ~model.is_categorical_)
    return enumerated(model, x, background)


def send_ties_right(model, x, background):
    return enumerated(model, x, background, lambda rows: np.nextafter(np.float32(rows), np.inf))


@pytest.mark.parametrize(
    ("explain", "claims", "law", "cause"),
    [
        (unweighted_dart, {"models": ["xgboost"], "game": "path"}, "values", "DART"),
        (
            ignore_categorical_features,
            {"models": ["sklearn_histogram"]},
            "values",
            "a categorical feature",
        ),
        (send_ties_right, {"models": ["sklearn_forest"]}, "thresholds", "a value at a split"),
    ],
)
def test_diagnosis_names_the_option_or_input_of_a_fault(explain, claims, law, cause):
    assert cause in " ".join(list_summaries(check_law(explain, law, **claims)))


def create_raising_explainer(error):
    def explain(model, x, background):
        if model.init == "zero":
            raise error
        return enumerated(model, x, background)

    return explain


@pytest.mark.parametrize(
    ("error", "claims"),
    [(NotImplementedError("no init"), {}), (ValueError("no init here"), {"declines": ["no init"]})],
)
def test_declined_model_is_counted_and_skipped(error, claims):
    verdict = check_law(create_raising_explainer(error), "values", **BOOSTING_CLAIMS, **claims)
    assert verdict.status == "pass"
    assert "declined" in verdict.note
    assert "no init" in verdict.note
    explainer = conformance.native(**BOOSTING_CLAIMS, **claims)(create_raising_explainer(error))
    report = conformance.check(explainer, laws="native.answers", isolate=False)
    assert (report.exit_code, str(report).endswith("declined: a start from zero)")) == (0, True)


def test_error_is_reported_once_and_other_laws_are_evaluated():
    explainer = conformance.native(**BOOSTING_CLAIMS)(create_raising_explainer(KeyError("init")))
    first, *others = conformance.check(explainer, profile="quick", isolate=False).results
    assert (first.law, first.status) == ("native.answers", "error")
    assert list_summaries(first) == ["Seen on sklearn_boosting models, with a start from zero."]
    assert {verdict.status for verdict in others} == {"pass", "not_applicable"}


def test_error_does_not_mask_a_failure_and_law_selection_changes_no_verdict():
    def explain(model, x, background):
        if len(background) == 1:
            raise IndexError
        return explain_with_two_faults(model, x, background)

    explainer = conformance.native(**BOOSTING_CLAIMS)(explain)
    all_verdicts = conformance.check(explainer, isolate=False).results
    assert [verdict.status for verdict in all_verdicts[:2]] == ["error", "fail"]
    assert (
        conformance.check(explainer, laws="native.values", isolate=False).results
        == all_verdicts[:2]
    )


def test_sampled_explainer_may_decline():
    explain = create_raising_explainer(NotImplementedError())

    def explain_with_noise(model, x, background):
        if len(x) % 2:
            raise NotImplementedError
        base, values = explain(model, x, background)
        return base, values * np.random.normal(2, 0.1)

    assert check_law(explain_with_noise, "values", **BOOSTING_CLAIMS, sampled=True).status == "fail"


def test_declining_a_claimed_model_kind_is_inconclusive():
    def explain(model, x, background):
        if hasattr(model, "coef_"):
            raise NotImplementedError
        return enumerated(model, x, background)

    verdict = check_law(explain, "answers", models=["sklearn_tree", "sklearn_linear"])
    assert (verdict.status, "of ordinary input" in verdict.note) == ("inconclusive", True)


@pytest.mark.parametrize("kind", ["sklearn_tree", "sklearn_boosting", "sklearn_linear"])
@pytest.mark.parametrize("max_features", [1, 2])
def test_small_max_features_leaves_no_law_undecided(kind, max_features):
    explainer = conformance.native(models=[kind], max_features=max_features, missing=True)(
        enumerated
    )
    report = conformance.check(explainer, profile="quick", isolate=False)
    assert report.passed, report


def test_declining_every_model_is_undecided():
    def explain(model, x, background):
        raise NotImplementedError

    explainer = conformance.native(models=["sklearn_tree"])(explain)
    assert conformance.check(explainer, profile="quick", isolate=False).exit_code == 3


def test_missing_library_is_a_usage_error(project):
    project.write_file("catboost.py", "raise ImportError('not here')")
    project.write_file(
        "mine.py", "import conformance\nexplain = conformance.native(models=['catboost'])(print)"
    )
    run = project.run_conformance("check", "mine.py:explain")
    assert (run.returncode, "need catboost" in run.stderr) == (2, True)


@pytest.mark.parametrize(
    ("setting", "message"), [("os.getcwd() or a", "matching regex"), ("max_depth", None)]
)
def test_saved_case_cannot_contain_code(tmp_path, setting, message):
    explainer = conformance.native(**BOOSTING_CLAIMS)(explain_with_two_faults)
    conformance.check(explainer, laws="native.values", isolate=False, report=tmp_path)
    file = tmp_path / "results.json"
    document = json.loads(file.read_text())
    spec = document["results"][-1]["failure"]["saved"]["trial"]["case"]["recipe"]
    spec["options"][0]["settings"] = [[setting, "') or 1/0 or ('"]]
    document["checksum"] = compute_checksum(json.dumps(document))
    file.write_text(json.dumps(document))
    if message:
        with pytest.raises(conformance.UsageError, match=message):
            conformance.replay(file, explainer)
    else:
        assert conformance.replay(file, explainer).results[0].status == "inconclusive"
