"""How an audit reads a table, and what the model receives from it."""

import functools
import gzip

import numpy as np
import pytest
from audit_support import (
    create_passenger_table,
    fit_logistic_model,
    load_table,
    predict_ones,
    write_table_file,
)

import conformance
from conformance.auditing.files import read_table
from conformance.auditing.loading import TableLoader
from conformance.auditing.predictor import UserModel
from conformance.auditing.schema import Schema
from conformance.errors import DataError

pytestmark = pytest.mark.usefixtures("model_libraries")


@pytest.fixture
def pd(require):
    require("pandas")
    import pandas

    return pandas


@pytest.fixture
def write_file(tmp_path):
    return functools.partial(write_table_file, tmp_path)


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        ("a,k\n1, x\n2, y\n", {}, [" x", " y"]),
        ("a, k\n1, x\n2, y\n", {}, ["x", "y"]),
        ("a,k\n1,x\n2, x \n", {}, ["x", "x"]),
        ("a,k\nNA,x\n2,NA\n", {}, ["x", None]),
        ("a,k\n1,01\n2,02\n", {"decimal": "."}, [1, 2]),
        ("a,k\n1,NA\n2,\n", {"categorical": ["k"]}, ["NA", None]),
        ("a,k\n1,7\n2,NA\n", {"categorical": ["k"]}, [7, None]),
        ("a,k\n1,250.0\n2,250.00\n", {"categorical": ["k"]}, ["250.0", "250.00"]),
        ("a,k\n1,E1\n2,E2\n", {}, ["E1", "E2"]),
        ("a,k\n1,TRUE\n2,NA\n", {}, [True, None]),
        ("a,k,y\n1,x,NA\n2,y,no\n", {"targets": ["y"]}, ["x", "y"]),
        ("Title;;\n;;\na;b;k\n1;2;1,5\n3;4;2\n;;\n", {}, [1.5, 2]),
    ],
)
def test_callable_receives_parsed_values(pd, write_file, content, options, expected):
    user_model = UserModel(predict_ones, "margin")
    table = TableLoader(user_model, **options).load_table(write_file(content), 0)
    column = user_model.transform_rows(table.load_rows(slice(None)))["k"]
    assert [None if pd.isna(value) else value for value in column] == expected


def test_background_is_aligned_with_the_table_by_name(write_file):
    data, background = write_file("a,b\n1,2\n3,4\n"), write_file("B,a\n6,5\n", "other.csv")
    assert load_table(predict_ones, data, background)[0].background.tolist() == [[5, 6]]


def test_background_may_add_a_boolean_but_not_another_type(pd):
    frame = pd.DataFrame({"a": [1.0, 2.0], "k": True})
    table, predict = load_table(lambda t: t["k"] * 1, frame, frame.assign(k=[False, None]).dropna())
    assert (predict(table.sample).tolist(), predict(table.background).tolist()) == ([1, 1], [0])
    with pytest.raises(DataError, match="different types"):
        load_table(predict_ones, frame, frame.assign(k=[5, 6]))


def format_semicolons(table):
    return table.to_csv(index=False, sep=";", decimal=",")


FORMATS = {
    "mark.csv": lambda table: "\ufeff" + table.to_csv(index=False, lineterminator="\r\n"),
    "title.csv": lambda table: f"Passengers, 1912;;;;\n;;;;\n{format_semicolons(table)};;;;\n\n",
    "quote.csv": lambda table: '"Passengers, 1912\n\n' + table.to_csv(index=False),
    "mac.csv": lambda table: "Passengers\r\r" + table.to_csv(index=False, lineterminator="\r"),
    "case.tsv": lambda table: table.iloc[:, ::-1].to_csv(index=False, sep="\t").upper(),
    "excel.csv": lambda table: "sep=;\n" + format_semicolons(table).replace("True", "TRUE"),
    "padded.csv": lambda table: table.to_csv(index=False).replace(",", ", "),
    "trailing.csv": lambda table: table.to_csv(index=False).replace("\n", ",\n"),
    "table.csv.gz": lambda table: gzip.compress(format_semicolons(table).encode()),
    "table.parquet": lambda table: table.to_parquet(),
}


@pytest.mark.parametrize("name", FORMATS)
def test_each_format_gives_the_same_table(write_file, name):
    model, frame = fit_logistic_model()
    table, predict = load_table(model, write_file(FORMATS[name](frame), name))
    assert table.fingerprint == load_table(model, frame)[0].fingerprint
    assert predict(table.load_rows(slice(None))) == pytest.approx(model.decision_function(frame))


@pytest.mark.parametrize(
    ("format_table", "message"),
    [
        (lambda table: table.drop(columns="Age"), "lacks the model's column.*Age"),
        (lambda table: table.assign(survived=1), "'survived'; name a label"),
        (lambda table: table[:0], "has no rows"),
        (lambda table: "", "is empty"),
        (lambda table: table.assign(age=1), "two columns named"),
        (lambda t: t.assign(port="Cöln").to_csv(index=False).encode("cp1252"), "--encoding"),
        (lambda t: format_semicolons(t.assign(Age=30, **{"fare paid": "1.250"})), "--decimal"),
        (lambda t: t.to_csv(index=False) + "30,Cherbourg,True,1,unknown\n", "also 'unknown'"),
        (lambda t: t.to_csv(index=False) + "30,Cherbourg,maybe,1,2\n", "numbers or booleans"),
    ],
)
def test_invalid_table_gives_a_one_line_error(write_file, format_table, message):
    model, table = fit_logistic_model()
    with pytest.raises(conformance.UsageError, match=message) as caught:
        load_table(model, write_file(format_table(table)))
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize(
    ("content", "cell", "cause"),
    [
        ("a,b\n" + "".join(f"{i},1\n" for i in range(20)) + "SECRET,1\n", "SECRET", "mixes"),
        ("a;b\n7.654;1\n2;1\n", "7.654", "set --decimal"),
        ("a;b\n1,5;7.65\n2;1\n", "7.65", "lacks the decimal mark"),
        ("a,b\n07654,1\n2,1\n", "07654", "leading zeros"),
        ("a,b\nN/A,1\nEU,1\n", "N/A", "a category or a missing value"),
        ("SECRET,SECRET\nx,y\n", "SECRET", "two columns named"),
        ("SECRET,1\nSECRET,2\nx,3\n", "SECRET", "looks like data"),
        ("SECRET,b\ninf,1\n2,1\n", "SECRET", "holds infinity"),
        ("a,b,c\n1,2,3\n4,5,6\nSECRET\n", "SECRET", "last line"),
        ("a,b\n1,2\n1,2\n1,2\n1,2,3\n", "line 5", "cannot read"),
    ],
)
def test_error_summary_contains_no_cell(write_file, monkeypatch, content, cell, cause):
    monkeypatch.chdir(write_file(content).parent)
    with pytest.raises(DataError) as caught:
        load_table(predict_ones, "table.csv")
    assert cause in caught.value.summary
    assert cell not in caught.value.summary
    assert cell in str(caught.value)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("table.csv", "a;b|c\n1;2|3\n", "separator .* may be ';' or '\\|'"),
        ("table.csv", "a,b\n0,1,2\n" + "1,2\n" * 3, "more cells than its header"),
        ("table.csv.gz", "a,b\n1,2\n", "cannot read .* as a table"),
        ("table.xlsx", "a,b\n1,2\n", "cannot read .* as a table"),
        ("table.ods", "", "save it as .xlsx"),
    ],
)
def test_unreadable_file_raises_usage_error(write_file, name, content, message):
    with pytest.raises(conformance.UsageError, match=message):
        read_table(write_file(content, name), Schema())


@pytest.mark.parametrize(
    ("cells", "decimal", "expected"),
    [
        ("1.250;2,5\n3;1.000,5", None, [[1250, 2.5], [3, 1000.5]]),
        ("1.250;2\n3;4", ".", [[1.25, 2], [3, 4]]),
        ("1.250;2\n3;4", ",", [[1250, 2], [3, 4]]),
        ("1,5;1.2.2020\n3;2.2.2020", None, [[1.5, "1.2.2020"], [3, "2.2.2020"]]),
    ],
)
def test_thousands_separator_is_recognized_only_between_digit_groups(
    write_file, cells, decimal, expected
):
    table, _ = read_table(write_file(f"a;b\n{cells}\n"), Schema(categorical=["b"]), decimal)
    assert table.to_numpy().tolist() == expected


def test_thousands_separators_after_the_sample_change_no_digit(write_file):
    numbers = np.random.default_rng(0).normal(size=(30_000, 2))
    numbers[-100:, 0] *= 1e6
    lines = "".join(f"{a:,};{b};1,000\n" for a, b in numbers.tolist())
    table, _ = read_table(write_file(f"a;b;c\n{lines}"), Schema())
    assert table[["a", "b"]].to_numpy().tolist() == numbers.tolist()
    assert set(table["c"]) == {1000}


def test_file_of_numbers_needs_no_header(write_file):
    table, _ = read_table(write_file("1.5,2\n3,4\n"), Schema())
    assert table.to_numpy().tolist() == [[1.5, 2], [3, 4]]


def test_file_of_5000_columns_is_read_and_decoded(pd, write_file):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(4, 5000))).add_prefix("g")
    table, predict = load_table(lambda rows: rows["g4999"], write_file(frame))
    assert predict(table.load_rows(slice(None))).tolist() == frame["g4999"].tolist()


def test_rows_decode_to_the_dtypes_of_the_table(pd):
    frame = pd.DataFrame(
        {
            "float": np.float32([0.1, np.nan, 2]),
            "integer": np.uint8([1, 2, 3]),
            "nullable": pd.array([1, 2, 3], dtype="Int64"),
            "boolean": [True, False, True],
            "constant": True,
            "masked": pd.array([True, None, False]),
            "text": ["b", None, "a"],
            "object": pd.Series(["b", None, "a"], dtype=object),
            "empty": pd.Series([None] * 3, dtype=object),
            "ordered": pd.Categorical(["low", "high", None], ["low", "high"], ordered=True),
            "date": pd.to_datetime(["2020-01-02", None, "2020-01-01"]),
            "zoned": pd.to_datetime(["2020-01-02", None, "2020-01-01"], utc=True),
        }
    )
    user_model = UserModel(predict_ones, "margin")
    rows = TableLoader(user_model).load_table(frame, 0).load_rows(slice(None))
    pd.testing.assert_frame_equal(user_model.transform_rows(rows), frame)
    rows[:, [1, 3, 6]] = [[-1, np.nan, 7], [0.5, 0.9, -3], [2, -1, 0.6]]
    decoded = user_model.transform_rows(rows)
    assert decoded["integer"].tolist() == [-1, 0.5, 2]
    assert decoded["boolean"].tolist()[1:] == [True, False]
    assert pd.isna(decoded["boolean"][0])
    assert decoded["text"].tolist() == ["b", "a", "b"]


def test_model_that_mutates_its_frame_leaves_the_rows_unchanged(pd):
    user_model, rows = UserModel(predict_ones, "margin"), np.ones((2, 2))
    TableLoader(user_model).load_table(pd.DataFrame(rows, columns=["a", "b"]), 0)
    decoded = user_model.transform_rows(rows)
    decoded.iloc[0, 0], decoded["c"] = 5.0, 1
    assert user_model.transform_rows(rows).to_dict("list") == {"a": [1, 1], "b": [1, 1]}


@pytest.mark.parametrize("seed", [0, 1])
def test_fingerprint_is_that_of_release_0_3_0_and_indices_locate_rows(seed):
    table, _ = load_table(predict_ones, create_passenger_table()[0], seed=seed)
    assert table.fingerprint.startswith("9b6916c40646782e")
    np.testing.assert_array_equal(table.load_rows(table.sample_indices), table.sample)
    np.testing.assert_array_equal(table.load_rows(table.notable_indices), table.notable_rows)
