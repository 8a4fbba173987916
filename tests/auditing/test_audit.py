"""Audits of fitted models on their own tables."""

from functools import partial

import numpy as np
import pytest
from audit_support import (
    QUICK,
    create_matrix,
    create_passenger_table,
    create_pipeline,
    find_first_valid_row,
    fit_logistic_model,
    use_mean_baseline,
)
from family_support import get_statuses

import conformance
from conformance.adapters import reference
from conformance.registry import get_law, list_family_names, list_laws

pytestmark = pytest.mark.usefixtures("model_libraries")


def fit_model(name):
    from lightgbm import LGBMClassifier
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.neighbors import KNeighborsRegressor
    from xgboost import XGBClassifier

    table, y = create_passenger_table()
    if name == "catboost":
        from catboost import CatBoostClassifier

        options = {"verbose": 0, "allow_writing_files": False, "thread_count": 1}
        table = table.fillna({"port": "unknown"})
        return CatBoostClassifier(5, cat_features=["port"], **options).fit(table, y > 0), table
    coded = table.astype({"port": "category"})
    model, table, y = {
        "forest": (create_pipeline(RandomForestClassifier(5, random_state=0)), table, y),
        "neighbours": (create_pipeline(KNeighborsRegressor()), table, y),
        "xgboost": (XGBClassifier(n_estimators=5, enable_categorical=True), coded, y),
        "lightgbm": (LGBMClassifier(n_estimators=5, verbose=-1), coded, y > 0),
    }[name]
    return model.fit(table, y), table


def predict_nonlinear(rows):
    return np.tanh(rows[:, :3].prod(axis=1)) + rows[:, 2] - rows[:, -1] ** 2


@pytest.mark.parametrize("name", ["forest", "neighbours", "xgboost", "lightgbm", "catboost"])
def test_correct_explainers_pass_on_typical_models(require, name):
    if name == "catboost":
        require("catboost")
    explainers = [
        "reference.shapley",
        "reference.native",
        "reference.lime_tabular",
        find_first_valid_row,
    ]
    report = conformance.audit(*fit_model(name), explainers, **QUICK)
    others = [v for v in report.results if v.explainer != "reference.native"]
    other_statuses = {v.law: v.status for v in others if v.status not in ("pass", "not_applicable")}
    assert other_statuses == {"audit_lime_tabular.weights": "inconclusive"}, report
    native = {v.status for v in report.results if v.explainer == "reference.native"}
    assert native == ({"inconclusive"} if name in ("neighbours", "catboost") else {"pass"})


@pytest.mark.parametrize(
    ("options", "explained"),
    [
        ({}, "the margin (raw score) of class True"),
        ({"scale": "probability"}, "the probability of class True"),
        ({"scale": "probability", "label": False}, "the probability of class False"),
        ({"label": False}, "the margin (raw score) of class False"),
    ],
)
def test_stated_output_is_the_one_explained(options, explained):
    model, table = fit_logistic_model()
    outputs = []

    @conformance.shapley
    def explain(score, x, background):
        outputs.append(score(x[None])[0])
        return reference.shapley(score, x, background)

    report = conformance.audit(model, table, explain, **options, **QUICK)
    label = options.get("label", True)
    margins = model.decision_function(table) * (1 if label else -1)
    expected = model.predict_proba(table)[:, int(label)] if "scale" in options else margins
    assert report.data.audit.explained == explained
    assert np.abs(expected - np.array(outputs)[:, None]).min(axis=1).max() < 1e-9


def create_search_explainer(transform, **claims):
    @conformance.counterfactual(data=True, **claims)
    def explain(model, x, threshold, lower, upper, data):
        return transform(
            x, find_first_valid_row(model, x, threshold, lower, upper, data, [], {}), data
        )

    return explain


def create_lime_explainer(transform, **claims):
    @conformance.lime_tabular(sampled=True, **claims)
    def explain(model, x, data, categorical, seed):
        return transform(*conformance.tabular_lime(model, x, data, categorical, seed=seed))

    return explain


@conformance.native(models=["sklearn_linear"], missing=True)
def omit_intercept(model, x, background):
    return background.mean(axis=0) @ model.coef_[0], model.coef_[0] * (x - background.mean(axis=0))


PLANTED = {
    "audit_shapley.values": use_mean_baseline,
    "audit_shapley.efficiency": conformance.shapley(
        lambda *arguments: reference.banzhaf(*arguments)
    ),
    "audit_shapley.missingness": conformance.shapley(
        lambda *arguments: reference.shapley(*arguments) + 1
    ),
    "audit_native.base_value": omit_intercept,
    "audit_lime_tabular.local_prediction": create_lime_explainer(
        lambda intercept, weights, prediction: (intercept, weights, prediction + 1)
    ),
    "audit_lime_tabular.top_count": create_lime_explainer(lambda *result: result, top=2),
    "audit_counterfactual.validity": create_search_explainer(lambda x, point, data: x),
    "audit_counterfactual.minimality": create_search_explainer(
        lambda x, point, data: point, minimal=True
    ),
    "audit_counterfactual.bounds": create_search_explainer(lambda x, point, data: point * 100),
    "audit_counterfactual.frozen_features": create_search_explainer(
        lambda x, point, data: data[-1]
    ),
}


@pytest.mark.parametrize("law", PLANTED)
def test_planted_fault_fails_its_law(law):
    model_and_data = (
        fit_logistic_model() if "native" in law else (predict_nonlinear, create_matrix())
    )
    report = conformance.audit(*model_and_data, PLANTED[law], **QUICK)
    assert get_statuses(report)[law.partition(".")[2]] == "fail"
    assert "Do not rely on it" in str(report)


def test_every_audit_law_has_a_planted_fault():
    families = [name for name in list_family_names() if name.startswith("audit_")]
    laws = [law for family in families for law in list_laws(family) if not law.checks_call_state]
    without_oracle = "audit_lime_tabular.weights"  # it can neither pass nor fail
    expected = {get_law(law_id).check for law_id in [*PLANTED, without_oracle]}
    assert {law.check for law in laws} == expected


def test_failure_on_a_wide_table_shrinks_to_few_features_and_rows():
    def model(rows):
        return rows[:, 57] ** 2 + rows[:, 3] * rows[:, 140]

    report = conformance.audit(
        model, create_matrix(150), ["reference.shapley", use_mean_baseline], **QUICK
    )
    verdicts = {(v.explainer, v.law.partition(".")[2]): v for v in report.results}
    case = verdicts["use_mean_baseline", "values"].failure.calls[0].case
    assert verdicts["reference.shapley", "values"].status == "inconclusive"
    assert (case.row_count, len(case.differing_columns) <= 2) == (2, True)
    assert report.data.audit.disagreement.wrong == ("use_mean_baseline",)


def fit_special_tree_model(name, require):
    """Return a model whose output is more than a sum of numeric trees, and its training rows."""
    from sklearn.ensemble import HistGradientBoostingRegressor
    from xgboost import XGBRegressor

    if name == "histogram":
        X = np.column_stack([np.zeros(120), np.arange(120) % 3])
        model = HistGradientBoostingRegressor(max_iter=2, categorical_features=[1])
        return model.fit(X, X[:, 1] == 1), X
    X = np.arange(8.0)[:, None]
    if name == "dart":
        return XGBRegressor(booster="dart", rate_drop=1.0, n_estimators=4).fit(X, 10 * X[:, 0]), X
    require("catboost")
    from catboost import CatBoostRegressor

    return CatBoostRegressor(2, verbose=0, allow_writing_files=False).fit(X, 100 + X[:, 0]), X


@pytest.mark.parametrize("name", ["dart", "histogram", "catboost"])
def test_default_explainer_of_a_tree_model_gets_a_verdict(require, name):
    require("shap")
    report = conformance.audit(*fit_special_tree_model(name, require), **QUICK)
    assert report.results[0].explainer == "shap.tree"
    assert not any(verdict.harness_error for verdict in report.results), report
    assert report.exit_code in (0, 1), report


@pytest.mark.parametrize(
    ("name", "kind", "distort_predictions"),
    [
        ("dart", "xgboost", lambda predict, rows: 2 * predict(rows)),  # ignores the tree weights
        ("histogram", "sklearn_histogram", lambda predict, rows: predict(rows[:, ::-1])),
        ("catboost", "catboost", lambda predict, rows: predict(rows) - 100),  # omits the bias
    ],
)
def test_explainer_that_misreads_a_tree_model_fails(require, name, kind, distort_predictions):
    @conformance.native(models=[kind], precision="float32")
    def explain(model, x, background):
        return explain_function(model.predict, x, background)

    @conformance.native(models=[kind], precision="float32")
    def misread_model(model, x, background):
        return explain_function(partial(distort_predictions, model.predict), x, background)

    def explain_function(predict, x, background):
        return predict(background).mean(), conformance.exact_shapley(predict, x, background)

    model, data = fit_special_tree_model(name, require)
    assert conformance.audit(model, data, explain, **QUICK).exit_code == 0
    assert conformance.audit(model, data, misread_model, **QUICK).exit_code == 1


@pytest.mark.parametrize("column_count", [4, 30])
@pytest.mark.parametrize(("factor", "status"), [(1, "pass"), (1.05, "fail")])
def test_given_values_are_checked_within_their_rounding(column_count, factor, status):
    data, weights = create_matrix(column_count), np.arange(1.0, column_count + 1)
    values = (factor * weights * (data - data[:9].mean(axis=0))).round(4)
    options = {"values": values, "background": data[:9]} | QUICK
    actual = get_statuses(conformance.audit(lambda rows: rows @ weights, data, **options))
    assert {law: value for law, value in actual.items() if value != "not_applicable"} == {
        "values": status if column_count == 4 else "inconclusive",
        "efficiency": status,
    }


def test_one_wrong_row_is_found_among_many_with_duplicates():
    data = np.tile(create_matrix(10, 1000), (2, 1))
    values = data - data[:50].mean(axis=0)
    values[7, 0] += 1
    options = {"values": values, "background": data[:50]} | QUICK
    assert (
        get_statuses(conformance.audit(lambda rows: rows.sum(axis=1), data, **options))["values"]
        == "fail"
    )


def test_model_that_fails_on_mixed_rows_raises_usage_error():
    data = np.repeat(create_matrix(1), 2, axis=1)
    with pytest.raises(conformance.UsageError, match="mixes or varies"):
        conformance.audit(
            lambda rows: np.where(rows[:, 0] == rows[:, 1], rows[:, 0], np.nan),
            data,
            "reference.shapley",
            **QUICK,
        )


def test_kernel_explainer_is_the_default_if_the_tree_explainer_declines(require, monkeypatch):
    require("shap")
    from sklearn.ensemble import GradientBoostingClassifier

    def decline_model(*arguments, **keywords):
        raise ValueError("Model type not yet supported by TreeExplainer")

    monkeypatch.setattr("shap.TreeExplainer", decline_model)
    model = GradientBoostingClassifier(n_estimators=3).fit(
        create_matrix(), np.digitize(predict_nonlinear(create_matrix()), [-1, 0])
    )
    report = conformance.audit(model, create_matrix(), **QUICK)
    assert (report.passed, report.results[0].explainer) == (True, "shap.kernel")


def test_invalid_model_or_explainer_raises_usage_error(tmp_path):
    from sklearn.linear_model import Ridge

    (tmp_path / "model.joblib").write_text("not a model")
    for model, explainer, message in [
        (Ridge(), "reference.shapley", "is not fitted"),
        (
            Ridge().fit(create_matrix(3), create_matrix(1)),
            "reference.shapley",
            "4 columns, and the model takes 3",
        ),
        (tmp_path / "model.joblib", "reference.shapley", "as a joblib file"),
        ({}, "reference.shapley", "no predict method"),
        (lambda rows: rows["age"], "reference.shapley", "cannot score this table"),
        (
            lambda rows: np.log(1e-9 - abs(rows[:, 0] - rows[:, 1] * 0)) * 0,
            "reference.shapley",
            "NaN or infinity",
        ),
        (lambda rows: [rows, rows], "reference.shapley", "not scores by row"),
        (predict_nonlinear, "reference.relevance", "an audit takes"),
    ]:
        with pytest.raises(conformance.UsageError, match=message):
            conformance.audit(model, create_matrix(), explainer, **QUICK)
