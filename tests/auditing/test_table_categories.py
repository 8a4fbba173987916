"""How an audit matches a table's categories to those that the model was fitted on."""

import functools

import numpy as np
import pytest
from audit_support import (
    QUICK,
    load_table,
    predict_ones,
    write_table_file,
)

import conformance
from conformance.errors import DataError

pytestmark = pytest.mark.usefixtures("model_libraries")
LIBRARIES = ["encoder", "histogram", "xgboost", "lightgbm", "catboost", "callable"]
LEVELS = {
    "zeros": ["01234", "02139", "10001"],
    "spaces": [" Private", " Self", " State "],
    "markers": ["EU", "NA", "None"],
    "unicode": ["Cöln", "Zürich", "東京"],
    "integers": [10, 20, 30],
}


@pytest.fixture
def pd(require):
    require("pandas")
    import pandas

    return pandas


@pytest.fixture
def write_file(tmp_path):
    return functools.partial(write_table_file, tmp_path)


@pytest.fixture
def fit_model(require, pd):
    """Return a model of a numeric column `a` and a column `k` of `levels`, and its table."""

    def fit_levels(library, levels):
        from lightgbm import LGBMRegressor
        from sklearn.compose import make_column_transformer
        from sklearn.ensemble import HistGradientBoostingRegressor
        from sklearn.linear_model import Ridge
        from sklearn.pipeline import make_pipeline
        from sklearn.preprocessing import OneHotEncoder
        from xgboost import XGBRegressor

        codes = np.arange(60) % len(levels)
        column = pd.Series(levels, dtype=object if None in levels else None)
        table = pd.DataFrame({"a": np.arange(60) / 4, "k": column[codes].reset_index(drop=True)})
        if library == "callable":
            return lambda t: t["a"] + np.array([levels.index(v) for v in t["k"]]), table
        if library == "catboost":
            require("catboost")
            from catboost import CatBoostRegressor

            options = {"verbose": 0, "allow_writing_files": False, "thread_count": 1}
            model = CatBoostRegressor(3, cat_features=["k"], one_hot_max_size=9, **options)
        elif library == "encoder":
            encoder = (OneHotEncoder(handle_unknown="ignore"), ["k"])
            model = make_pipeline(
                make_column_transformer(encoder, remainder="passthrough"), Ridge()
            )
        else:
            categories = [level for level in reversed(levels) if level is not None]
            table = table.astype({"k": pd.CategoricalDtype(categories)})
            model = {
                "histogram": HistGradientBoostingRegressor(max_iter=3, min_samples_leaf=2),
                "xgboost": XGBRegressor(n_estimators=3, enable_categorical=True, n_jobs=1),
                "lightgbm": LGBMRegressor(
                    n_estimators=3, min_child_samples=2, min_data_per_group=2, verbose=-1, n_jobs=1
                ),
            }[library]
        return model.fit(table, 10 * codes), table

    return fit_levels


def predict_frame(model, frame):
    return np.asarray(getattr(model, "predict", model)(frame))


@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize("levels", LEVELS.values(), ids=LEVELS)
def test_file_gives_the_categories_of_its_frame(fit_model, write_file, library, levels):
    model, frame = fit_model(library, levels)
    options = {"categorical": ["k"] if library == "callable" else []}
    # The background has only the last category, and the table has only the others.
    head, tail = frame[frame["k"] != levels[2]], frame[frame["k"] == levels[2]]
    table, predict = load_table(model, write_file(head), write_file(tail, "tail.csv"), **options)
    assert predict(table.load_rows(slice(None))) == pytest.approx(predict_frame(model, head))
    assert predict(table.background) == pytest.approx(predict_frame(model, tail))
    assert table.fingerprint == load_table(model, head, **options)[0].fingerprint
    assert table.columns[1].kind == "category"


@pytest.mark.parametrize("library", ["encoder", "histogram", "xgboost", "lightgbm"])
@pytest.mark.parametrize("levels", [["EU", "NA", None], [10, 20, None]], ids=["text", "integers"])
def test_empty_cell_is_missing(fit_model, write_file, library, levels):
    model, frame = fit_model(library, levels)
    table, predict = load_table(model, write_file(frame))
    rows = table.load_rows(slice(None))
    assert np.isnan(rows[:, 1]).tolist() == frame["k"].isna().tolist()
    assert predict(rows) == pytest.approx(predict_frame(model, frame))


def test_catboost_receives_an_empty_cell_as_the_empty_string(fit_model, write_file):
    model, frame = fit_model("catboost", ["", "NA", "x"])
    assert list(load_table(model, write_file(frame))[0].levels[1]) == ["", "NA", "x"]


def test_empty_cell_raises_if_the_model_has_both_empty_string_and_missing(fit_model, write_file):
    model, frame = fit_model("encoder", ["", "x", None])
    with pytest.raises(DataError, match="both the empty string and missing"):
        load_table(model, write_file(frame))


def test_none_only_in_the_background_is_passed_to_the_encoder(fit_model, write_file):
    model, frame = fit_model("encoder", ["EU", "NA", None])
    table, predict = load_table(model, write_file(frame.dropna()), write_file(frame, "all.csv"))
    assert predict(table.background) == pytest.approx(model.predict(frame))


def test_lightgbm_finds_ordered_categories_by_their_text(fit_model, write_file):
    model, frame = fit_model("lightgbm", LEVELS["zeros"])
    frame["k"] = frame["k"].cat.as_ordered()
    model.fit(frame, frame["k"].cat.codes)
    table, predict = load_table(model, write_file(frame))
    assert predict(table.load_rows(slice(None))) == pytest.approx(model.predict(frame))


@pytest.mark.parametrize("library", ["encoder", "histogram", "xgboost", "lightgbm"])
def test_case_insensitive_match_is_noted_without_the_cell(fit_model, write_file, library):
    model, frame = fit_model(library, ["male", "female", "other"])
    expected, _ = load_table(model, frame)
    changed = frame.assign(k=frame["k"].astype(str).replace({"male": "MALE", "other": " other"}))
    for data in (changed, write_file(changed)):
        table, _ = load_table(model, data)
        assert (table.fingerprint, expected.notes) == (expected.fingerprint, ())
        assert table.notes == (
            "Categories in the table that were matched to the model's despite letter case or "
            "spacing: k (2).",
        )


@pytest.mark.parametrize(
    ("library", "cell", "note"),
    [
        ("encoder", "z", "not fitted on: k (1)"),
        ("lightgbm", "z", "not fitted on: k (1)"),
        ("encoder", "NA", "read as missing values: k (1)"),
        ("catboost", " x", "kept apart: k (2)"),
    ],
)
def test_ambiguous_category_is_noted(fit_model, write_file, library, cell, note):
    model, frame = fit_model(library, ["x", "y"])
    table, _ = load_table(model, write_file(frame.to_csv(index=False) + f"1,{cell}\n"))
    assert [note in text for text in table.notes] == [True]


def test_audit_of_a_file_has_the_verdicts_of_its_frame(fit_model, write_file):
    model, frame = fit_model("xgboost", LEVELS["markers"])
    from_file, from_frame = (
        conformance.audit(model, data, "reference.native", **QUICK)
        for data in (write_file(frame), frame)
    )
    assert from_file.passed
    assert from_file.data.results == from_frame.data.results


def test_lightgbm_may_have_other_categorical_features_than_its_frame(fit_model):
    model, frame = fit_model("lightgbm", ["x", "y", "z"])
    frame["a"] = np.arange(60) % 4
    model.fit(frame, frame["a"] + frame["k"].cat.codes, categorical_feature=["a"])
    table, predict = load_table(model, frame)
    assert predict(table.load_rows(slice(None))) == pytest.approx(model.predict(frame))


def test_workbook_is_read_from_the_sheet_with_the_models_names(require, pd, fit_model, tmp_path):
    require("openpyxl")
    model, frame = fit_model("xgboost", ["01234", "NA", " x"])
    with pd.ExcelWriter(path := tmp_path / "table.xlsx") as writer:
        pd.DataFrame({"about": ["an export"]}).to_excel(writer, sheet_name="notes", index=False)
        frame.to_excel(writer, sheet_name="data", index=False, startrow=2)
    assert load_table(model, path)[0].fingerprint == load_table(model, frame)[0].fingerprint
    with pytest.raises(DataError, match="2 sheets"):
        load_table(predict_ones, path)
