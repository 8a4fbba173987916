"""Tables, models and explainers that the tests of audits share."""

import numpy as np

import conformance
from conformance.adapters import reference
from conformance.auditing.loading import TableLoader
from conformance.auditing.predictor import UserModel

QUICK = {"profile": "quick", "isolate": False}


def create_passenger_table(row_count=200):
    """Return a frame with missing values and categories, and labels of three classes."""
    import pandas as pd

    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "Age": np.where(
                rng.random(row_count) < 0.1, np.nan, rng.integers(2, 160, row_count) / 2
            ),
            "port": rng.choice(["Cherbourg", "Southampton", None], row_count, p=[0.3, 0.65, 0.05]),
            "alone": rng.random(row_count) < 0.5,
            "siblings": rng.poisson(1, row_count),
            "fare paid": rng.lognormal(3, 1, row_count).round(2),
        }
    )
    log_odds = (table["port"] == "Cherbourg") * table["siblings"] + table["alone"] - 1
    log_odds += (table["Age"] < 30) - np.log(table["fare paid"] / 20)
    return table, np.digitize(log_odds + rng.normal(0, 0.3, row_count), [0, 1])


def create_pipeline(estimator):
    from sklearn.compose import make_column_transformer
    from sklearn.impute import SimpleImputer
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder

    transformer = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), ["port", "alone"]),
        (SimpleImputer(), ["Age", "siblings", "fare paid"]),
    )
    return make_pipeline(transformer, estimator)


def fit_logistic_model():
    from sklearn.linear_model import LogisticRegression

    table, y = create_passenger_table()
    return create_pipeline(LogisticRegression(max_iter=999)).fit(table, y > 0), table


def create_matrix(column_count=4, row_count=120):
    return np.random.default_rng(0).normal(size=(row_count, column_count)).round(3)


def write_table_file(directory, content, name="table.csv"):
    """Write a frame, a string or bytes to the file `name` in `directory`, and return its path."""
    content = content.to_csv(index=False) if hasattr(content, "columns") else content
    (directory / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return directory / name


def load_table(model, data, background=None, seed=0, **options):
    """Return the table, and a function from encoded rows to the model's first score."""
    user_model = UserModel(model, "margin")
    table = TableLoader(user_model, **options).load_table(data, seed, background)
    return table, lambda rows: user_model.predict_scores(rows, is_native=False)[:, 0]


def predict_ones(table):
    return np.ones(len(table))


@conformance.shapley
def use_mean_baseline(model, x, background):
    return reference.shapley(model, x, background.mean(axis=0, keepdims=True))


@conformance.counterfactual(data=True, discrete=True)
def find_first_valid_row(model, x, threshold, lower, upper, data, integers, categories):
    points = np.clip(data, lower, upper)
    return next(iter(points[model(points) >= threshold]), None)
