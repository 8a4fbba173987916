"""An audit's report: what it quotes of the table, and how its failures replay."""

import json
import pickle
import re
from pathlib import Path

import numpy as np
import pytest
from audit_support import (
    QUICK,
    create_matrix,
    find_first_valid_row,
    fit_logistic_model,
    use_mean_baseline,
)
from family_support import get_statuses
from support import ROOT

import conformance
from conformance.adapters import reference
from conformance.cli import main

pytestmark = pytest.mark.usefixtures("model_libraries")
TITANIC = ROOT.parent / "shared/data/titanic.csv"


@pytest.fixture
def audit_arguments(project):
    model, table = fit_logistic_model()
    (project.path / "model.joblib").write_bytes(pickle.dumps(model))
    table.assign(survived=1).to_csv(project.path / "table.csv", index=False)
    project.write_explainer("return 2 * values")
    return ["model.joblib", "table.csv", "--target", "survived", "--profile", "quick"]


def test_command_writes_a_report_whose_scripts_run_after_a_move(project, audit_arguments):
    run = project.run_conformance(
        "audit", *audit_arguments, "--explainer=mine.py:explain", "--profile=quick"
    )
    assert (run.returncode, "fare paid" in run.stdout) == (1, True), run.stderr
    (project.path / "model.joblib").rename(project.path / "renamed.joblib")
    sources = "--model", "renamed.joblib", "--data", "table.csv"
    assert project.run_conformance("report", "reports", "--report", "moved").returncode == 1
    assert "Do not rely on it" in (project.path / "moved/index.html").read_text("utf-8")
    assert project.run_python(project.list_scripts("moved")[0], *sources).returncode == 1


def test_confidential_report_contains_no_value_of_the_table(tmp_path):
    @conformance.shapley
    def explain(model, x, background):
        if len(background) == 1:
            raise ValueError(f"cannot explain {x}")
        return 2 * reference.shapley(model, x, background)

    model, table = fit_logistic_model()
    explainers = [explain, use_mean_baseline, find_first_valid_row, "reference.native"]
    report = conformance.audit(
        model, table, explainers, confidential=True, report=tmp_path, **QUICK
    )
    assert report.exit_code == 1
    assert {path.name for path in tmp_path.iterdir()} == {"index.html", "results.json"}
    text = str(report) + (tmp_path / "results.json").read_text("utf-8")
    assert ["Cherbourg" in text, "Southampton" in text, "cannot explain" in text] == [False] * 3
    assert (
        json.loads((tmp_path / "results.json").read_text("utf-8"))["audit"]["disagreement"]["row"]
        == []
    )


def test_markup_in_the_table_is_escaped(tmp_path):
    import pandas as pd

    table = pd.DataFrame({"<script>a</script>": create_matrix()[:, 0], "$b$": ["<b>x", "y"] * 60})
    conformance.audit(
        lambda rows: rows.iloc[:, 0] ** 2 * (rows["$b$"] == "y"),
        table,
        use_mean_baseline,
        report=tmp_path,
        **QUICK,
    )
    page = (tmp_path / "index.html").read_text("utf-8")
    assert ("<script>" in page, "<b>" in page, "&lt;script&gt;" in page) == (False, False, True)


def test_one_hot_column_is_named_only_in_the_rows_of_a_failure(tmp_path):
    import pandas as pd
    from sklearn.linear_model import Ridge
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder

    table = pd.DataFrame({"email": [f"person{index}@example.org" for index in range(30)]})
    model = make_pipeline(OneHotEncoder(), Ridge()).fit(table, np.arange(30.0))

    @conformance.native(models=["sklearn_linear"], max_features=30)
    def negate_values(model, x, background):
        return model.predict(background).mean(), model.coef_ * (background.mean(axis=0) - x)

    report = conformance.audit(model, table, negate_values, report=tmp_path, **QUICK)
    text = (tmp_path / "results.json").read_text("utf-8")
    cases = [call.case.skeleton for v in report.results for f in v.failures for call in f.calls]
    named = {*map(int, re.findall(r"person(\d+)@", text))}
    assert named == {case.score.row_index for case in cases} != set()


@pytest.fixture
def audit_inputs(project, monkeypatch):
    """Write and return a table, and a model that drops its text column."""
    import pandas as pd
    from sklearn.compose import make_column_transformer
    from sklearn.pipeline import make_pipeline
    from sklearn.tree import DecisionTreeRegressor

    monkeypatch.chdir(project.path)
    table = pd.DataFrame(create_matrix(2, 300), columns=["a", "b"])
    table["email"] = [f"person{index}@example.org" for index in range(len(table))]
    keep_numbers = make_column_transformer(("passthrough", ["a", "b"]))
    model = make_pipeline(keep_numbers, DecisionTreeRegressor(max_depth=4))
    Path("model.joblib").write_bytes(pickle.dumps(model.fit(table, table.a * table.b)))
    table.to_csv("table.csv", index=False)
    return table, model


def test_report_quotes_only_the_rows_of_its_failures(audit_inputs):
    @conformance.lime_tabular
    def raise_error(model, x, data, categorical):
        raise ValueError

    doubled = conformance.shapley(lambda *arguments: 2 * reference.shapley(*arguments))
    explainers = [doubled, raise_error]
    report = conformance.audit("model.joblib", "table.csv", explainers, report="out", **QUICK)
    files = [file for file in Path("out").rglob("*") if file.is_file()]
    assert {file.suffix for file in files} == {".html", ".json", ".py"}
    text = "".join(file.read_text("utf-8") for file in files)
    cases = [call.case.skeleton for v in report.results for f in v.failures for call in f.calls]
    shown = {case.score.row_index for case in cases}
    shown |= {case.reference_indices[0] for case in cases if len(case.reference_indices) == 1}
    assert set() < {*map(int, re.findall(r"person(\d+)@", text))} <= shown
    assert sum(f"{number}" in text for number in audit_inputs[0].a if f"{number}"[-4] == ".") < 20
    assert "only for the rows of a failure" in text


def test_replay_requires_the_audited_files(audit_inputs, project, capsys):
    table, model = audit_inputs
    target = project.write_explainer("return 2 * values")
    conformance.audit("model.joblib", "table.csv", target, report="reports", **QUICK)
    assert main(["replay", "reports"]) == 2
    assert "--model FILE --data FILE" in capsys.readouterr().err
    with pytest.raises(conformance.UsageError, match="not the audited table"):
        conformance.replay("reports", model=model, data=table[::-1])
    with pytest.raises(conformance.UsageError, match="not the audited model"):
        conformance.replay("reports", model=lambda rows: rows["a"], data=table)
    assert project.run_python(project.list_scripts()[0]).returncode == 1
    project.write_explainer("return values")
    assert project.run_python(project.list_scripts()[0]).returncode == 0


@pytest.mark.parametrize("background", [None, create_matrix(3, 60)[:9]])
def test_failure_of_given_values_replays_on_corrected_values(tmp_path, background):
    data = create_matrix(3, 60)
    values = data - data[:9].mean(axis=0)
    sources = {"model": lambda rows: rows.sum(axis=1), "data": data, "background": background}
    conformance.audit(**sources, values=-values, report=tmp_path, **QUICK)
    assert conformance.replay(tmp_path, **sources, values=-values).exit_code == 1
    assert conformance.replay(tmp_path, **sources, values=values).exit_code == 0


def test_confidential_audit_quotes_no_error_of_the_model():
    def predict_known_rows(rows):
        if (rows[:, 0] != rows[:, 1]).any():
            raise ValueError(f"PLANTED {rows}")
        return rows[:, 0]

    data = np.repeat(create_matrix(1, 60), 2, axis=1)
    with pytest.raises(conformance.UsageError, match="mixes or varies") as caught:
        conformance.audit(predict_known_rows, data, "reference.shapley", confidential=True, **QUICK)
    assert ("PLANTED" in str(caught.value), caught.value.__context__) == (False, None)


def test_interrupted_audit_writes_the_finished_verdicts(tmp_path):
    @conformance.shapley
    def interrupt_run(model, x, background):
        raise KeyboardInterrupt

    explainers = ["reference.shapley", interrupt_run]
    with pytest.raises(KeyboardInterrupt) as caught:
        conformance.audit(
            lambda rows: rows.sum(axis=1),
            create_matrix(3, 60),
            explainers,
            report=tmp_path,
            **QUICK,
        )
    assert set(get_statuses(caught.value.report).values()) == {"pass"}
    assert "The run was interrupted" in (tmp_path / "index.html").read_text("utf-8")


def test_tutorial_runs(project, checkout, require):
    """Use the real table if a copy is beside the checkout, and else generated rows."""
    for name in ("shap", "lime", "dice_ml"):
        require(name)
    run = project.run_python(checkout / "examples/titanic.py", *filter(Path.exists, [TITANIC]))
    assert run.returncode in (1, 3), run.stderr
    assert ("generated passengers" in run.stdout) != TITANIC.exists()
    assert "shap.tree: Its values match the exact ones" in run.stdout
    assert len({entry["explainer"] for entry in project.read_results()}) == 4
