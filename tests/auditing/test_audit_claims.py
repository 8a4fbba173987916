"""An audit passes a law only if it could check it."""

from types import SimpleNamespace

import numpy as np
import pytest
from audit_support import QUICK, create_matrix
from family_support import get_statuses

import conformance
from conformance.adapters import reference

pytestmark = pytest.mark.usefixtures("model_libraries")


def predict_interaction(rows):
    return rows @ np.arange(1.0, rows.shape[1] + 1) + rows[:, 0] * rows[:, 1]


def create_permutation_explainer(reverses_whole_rows, max_features):
    """Average over one permutation and its reverse, which is exact for pairwise interactions."""

    @conformance.shapley(max_features=max_features)
    def explain(model, x, background):
        steps = np.tri(len(x) + 1, len(x), -1, dtype=bool)[:, None]
        forward, backward = (
            model(np.where(mask, x, background).reshape(-1, len(x))).reshape(len(steps), -1)
            for mask in (steps, ~steps)
        )
        values = np.diff(forward - backward, axis=0).mean(axis=1) / 2
        is_whole = (background != x).any(axis=0).sum() > 8 and len(background) > 8
        return values[::-1] if reverses_whole_rows and is_whole else values

    return explain


@pytest.mark.parametrize(
    ("column_count", "max_features", "is_faulty", "exit_code"),
    [(11, 12, False, 0), (11, 12, True, 1), (11, 10, False, 3), (30, 30, False, 3)],
)
def test_whole_rows_are_compared_or_undecided(column_count, max_features, is_faulty, exit_code):
    explainer = create_permutation_explainer(is_faulty, max_features)
    report = conformance.audit(
        predict_interaction, create_matrix(column_count, 60), explainer, **QUICK
    )
    assert report.exit_code == exit_code, report
    assert ("match the exact ones" in str(report)) == (exit_code == 0)


@pytest.mark.parametrize(
    ("transformer", "order", "status"),
    [
        ("StandardScaler", 1, "pass"),
        ("StandardScaler", -1, "fail"),
        ("PowerTransformer", 1, "inconclusive"),
    ],
)
def test_linear_model_has_an_oracle_for_any_feature_count(transformer, order, status):
    from sklearn import preprocessing
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline

    data = create_matrix(24, 60)
    model = make_pipeline(getattr(preprocessing, transformer)(), LogisticRegression())
    columns = model.fit(data, data[:, 0] > 0)[0].transform(data)
    values = (model[-1].coef_ * (columns - columns[:9].mean(axis=0)))[:, ::order]
    report = conformance.audit(model, data, values=values, background=data[:9], **QUICK)
    assert get_statuses(report)["values"] == status


def test_without_an_oracle_the_headline_is_not_fully_checked(tmp_path):
    from sklearn.tree import DecisionTreeRegressor

    @conformance.native(game="path", models=["sklearn_tree"])
    def put_all_in_base(model, x, background):
        return model.predict(x[None])[0], np.zeros(len(x))

    @conformance.lime_tabular
    def return_zero_weights(model, x, data, categorical):
        return 1.0, np.zeros(len(x)), 1.0

    data = create_matrix(3, 60)
    model = DecisionTreeRegressor().fit(data, data[:, 0])
    explainers = [put_all_in_base, return_zero_weights]
    report = conformance.audit(model, data, explainers, report=tmp_path, **QUICK)
    undecided = [verdict.law for verdict in report.results if verdict.status == "inconclusive"]
    assert undecided == ["audit_native.values", "audit_lime_tabular.weights"]
    assert "<h1>Not fully checked</h1>" in (tmp_path / "index.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("background_rows", "base_error", "expected"),
    [
        (9, 0, ("pass", "pass")),
        (5, 0, ("inconclusive", "pass")),
        (None, 0, ("inconclusive", "pass")),
        (9, 1, ("inconclusive", "fail")),
    ],
)
def test_values_are_summed_with_their_own_base_column(background_rows, base_error, expected):
    import pandas as pd

    table = pd.DataFrame(create_matrix(3, 60), columns=list("abc"))
    values = table - table[:9].mean()
    values["base_value"] = table[:9].mean().sum() + base_error
    background = background_rows and table[:background_rows]
    report = conformance.audit(
        lambda rows: rows.sum(axis=1), table, values=values, background=background, **QUICK
    )
    statuses = get_statuses(report)
    assert (statuses["values"], statuses["efficiency"]) == expected
    assert ("do not add up" in str(report)) == bool(base_error)


def round_export(values, base):
    return values.round(3), base


def round_export_in_float32(values, base):
    return values.astype("float32").round(3), np.float32(base)


@pytest.mark.parametrize("export", [round_export, round_export_in_float32])
@pytest.mark.parametrize(("names", "exit_code"), [("cba", 0), ("abc", 1)])
def test_explanation_is_aligned_by_name_and_allows_for_rounding(export, names, exit_code):
    import pandas as pd

    table = pd.DataFrame(create_matrix(3, 60), columns=list("abc")) / 7
    values, base = export((table - table[:9].mean()).to_numpy(), table[:9].mean().sum())
    explanation = SimpleNamespace(values=values[:, ::-1], base_values=base, feature_names=[*names])
    report = conformance.audit(
        lambda rows: rows.sum(axis=1), table, values=explanation, background=table[:9], **QUICK
    )
    assert report.exit_code == exit_code, report


@pytest.mark.parametrize("is_exported", [False, True])
def test_rarest_predicted_class_is_checked(is_exported):
    from sklearn.linear_model import LogisticRegression

    data = create_matrix(3, 900)
    model = LogisticRegression().fit(data, np.digitize(data[:, 0], [0, 2.4]))
    assert 0 < (model.predict(data) == 2).sum() < 15

    @conformance.native(models=["sklearn_linear"], several_outputs=True)
    def explain(model, x, background, output):
        base, values = reference.native(model, x, background, output)
        return base, values[:: -1 if output == 2 else 1]

    values = (data - data[:4].mean(axis=0))[:, :, None] * model.coef_.T
    values[:, :, 2] = values[:, ::-1, 2].copy()
    options = {"values": values, "background": data[:4]} if is_exported else {"explainers": explain}
    assert get_statuses(conformance.audit(model, data, **options, **QUICK))["values"] == "fail"


@pytest.mark.parametrize("uses_margin_zero", [False, True])
def test_counterfactual_is_valid_only_if_predict_changes(uses_margin_zero):
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import FixedThresholdClassifier

    data = create_matrix(3, 200)
    classifier = FixedThresholdClassifier(LogisticRegression(), threshold=0.95)
    classifier.fit(data, data[:, 0] * data[:, 1] + 2 * data[:, 2] > 0)
    has_changed = []

    @conformance.counterfactual(data=True)
    def search_rows(model, x, threshold, lower, upper, data):
        points = np.clip(data, lower, upper)
        is_valid = model(points) >= (min(threshold, 0) if uses_margin_zero else threshold)
        point = min(points[is_valid], key=lambda each: np.linalg.norm(each - x))
        has_changed.append(np.ptp(1 * classifier.predict(np.array([x, point]))))
        return point

    report = conformance.audit(classifier, data, search_rows, seed=1, **QUICK)
    assert all(has_changed) != uses_margin_zero
    assert get_statuses(report)["validity"] == ("fail" if uses_margin_zero else "pass")
