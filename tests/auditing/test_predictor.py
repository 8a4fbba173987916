"""How an audit identifies and scores a user's model."""

import pickle

import numpy as np
import pytest
from audit_support import (
    fit_logistic_model,
)
from support import ROOT

from conformance.auditing.loading import TableLoader
from conformance.auditing.predictor import UserModel
from conformance.errors import DataError
from conformance.pickling import to_bytes

pytestmark = [
    pytest.mark.usefixtures("model_libraries"),
    pytest.mark.filterwarnings("ignore:.*deprecated"),
]
STORED = ROOT / "tests/stored/release_0_3_0/audit/repro"
X = np.random.default_rng(0).normal(size=(90, 3))
Y = np.digitize(X[:, 0] + X[:, 1], [-0.5, 0.5])
NOISE = np.random.default_rng(1).normal(size=90)
CATBOOST = {"iterations": 4, "verbose": 0, "allow_writing_files": False, "thread_count": 1}
LIGHTGBM = {"verbose": -1, "n_jobs": 1, "min_child_samples": 2}


@pytest.fixture
def catboost(require):
    require("catboost")
    import catboost

    return catboost


def compute_scores(model):
    return UserModel(model, "margin").predict_scores(X, is_native=False).squeeze()


def create_subclass(base, name="Tuned", **methods):
    return type(name, (base,), {"__module__": __name__, **methods})


def test_subclass_has_the_kind_and_margin_of_its_base():
    from lightgbm import LGBMClassifier
    from sklearn.ensemble import ExtraTreesRegressor
    from sklearn.linear_model import RidgeCV
    from xgboost import XGBClassifier

    for base, options, kind, raw_options in [
        (XGBClassifier, {"n_estimators": 2}, "xgboost", {"output_margin": True}),
        (LGBMClassifier, {"n_estimators": 2, **LIGHTGBM}, "lightgbm", {"raw_score": True}),
        (ExtraTreesRegressor, {"n_estimators": 2}, "sklearn_forest", {}),
        (RidgeCV, {}, "sklearn_linear", {}),
    ]:
        model = create_subclass(base)(**options).fit(X, Y > 0)
        user_model = UserModel(model, "margin")
        assert (user_model.kind, user_model.returns_probabilities) == (kind, False)
        assert compute_scores(model) == pytest.approx(model.predict(X, **raw_options))


def test_class_name_alone_gives_no_kind():
    model = create_subclass(object, "Ridge", predict=lambda self, rows: rows[:, 0])()
    assert UserModel(model, "margin").kind is None


def test_subclass_that_overrides_predict_has_no_kind():
    from xgboost import XGBRegressor

    def predict(self, rows):
        return np.exp(XGBRegressor.predict(self, rows))

    model = create_subclass(XGBRegressor, predict=predict)(n_estimators=2).fit(X, Y)
    assert UserModel(model, "margin").kind is None
    assert compute_scores(model) == pytest.approx(model.predict(X))


def test_rankers_are_scored_by_predict():
    from lightgbm import LGBMRanker
    from xgboost import XGBRanker

    for model in (XGBRanker(n_estimators=2), LGBMRanker(n_estimators=2, **LIGHTGBM)):
        model.fit(X, Y, group=[45, 45])
        assert compute_scores(model) == pytest.approx(model.predict(X))


def test_catboost_models_are_scored_by_their_margin(catboost):
    ranker = catboost.CatBoostRanker(**CATBOOST).fit(X, Y, group_id=np.arange(90) // 45)
    classifier = create_subclass(catboost.CatBoostClassifier)(**CATBOOST).fit(X, Y > 0)
    assert compute_scores(ranker) == pytest.approx(ranker.predict(X))
    assert compute_scores(classifier) == pytest.approx(classifier.predict(X, "RawFormulaVal"))
    for model in (ranker, classifier):
        user_model = UserModel(model, "margin")
        assert (user_model.kind, user_model.tree_count) == ("catboost", 4)


def test_gblinear_has_no_kind_and_is_scored_by_its_margin():
    from xgboost import XGBClassifier

    model = XGBClassifier(booster="gblinear", n_estimators=3).fit(X, Y > 0)
    user_model = UserModel(model, "margin")
    assert (user_model.kind, user_model.returns_probabilities, user_model.tree_count) == (
        None,
        False,
        1,
    )
    for scored in (model, model.get_booster()):
        assert compute_scores(scored) == pytest.approx(model.predict(X, output_margin=True))


def test_trees_are_counted_for_one_output():
    from lightgbm import LGBMClassifier
    from sklearn import ensemble
    from sklearn.linear_model import LogisticRegression
    from xgboost import XGBClassifier, XGBRFClassifier

    for model, expected in [
        (XGBClassifier(n_estimators=3, num_parallel_tree=4), 12),
        (XGBRFClassifier(n_estimators=5), 5),
        (LGBMClassifier(n_estimators=3, **LIGHTGBM), 3),
        (ensemble.RandomForestClassifier(4), 4),
        (ensemble.GradientBoostingClassifier(n_estimators=3), 3),
        (ensemble.HistGradientBoostingClassifier(max_iter=2), 2),
        (LogisticRegression(), 1),
    ]:
        assert UserModel(model.fit(X, Y), "margin").tree_count == expected, model


def test_trees_after_the_best_iteration_are_not_counted():
    from lightgbm import LGBMRegressor
    from xgboost import XGBRegressor

    options, validation = {"n_estimators": 50, "early_stopping_rounds": 2}, [(X, -NOISE)]
    xgboost = XGBRegressor(**options).fit(X, NOISE, eval_set=validation, verbose=False)
    lightgbm = LGBMRegressor(**options, **LIGHTGBM).fit(X, NOISE, eval_set=validation)
    models = (xgboost, xgboost.get_booster(), lightgbm)
    assert [UserModel(model, "margin").tree_count for model in models] == [1, 3, 1]


def test_class_indices_follow_a_custom_threshold():
    from sklearn.model_selection import FixedThresholdClassifier

    pipeline, frame = fit_logistic_model()
    labels = np.where(pipeline.predict(frame), "yes", "no")
    model = FixedThresholdClassifier(pipeline, threshold=0.9).fit(frame, labels)
    user_model = UserModel(model, "margin")
    table = TableLoader(user_model).load_table(frame, 0)
    indices = user_model.predict_class_indices(table.load_rows(slice(None)))
    assert indices.tolist() == (model.predict_proba(frame)[:, 1] >= 0.9).tolist()
    assert user_model.encoded_columns == {"port": True, "alone": False}


@pytest.mark.parametrize(
    "labels", [[False, True, True], [0.0, 1.0, 1.0], [3, 1, 2], [0.5, 1.0, 2.0], ["c", "a", "b"]]
)
def test_class_indices_of_catboost(catboost, labels):
    model = catboost.CatBoostClassifier(**CATBOOST).fit(X, np.array(labels)[Y])
    indices = UserModel(model, "margin").predict_class_indices(X)
    assert indices.tolist() == model.predict_proba(X).argmax(axis=1).tolist()


def test_error_summary_omits_the_exception_of_the_model():
    with pytest.raises(DataError, match="SECRET") as caught:
        UserModel(lambda rows: float("SECRET"), "margin").predict_validated(X)
    assert "SECRET" not in caught.value.summary


def test_scoring_does_not_change_the_pickled_attributes():
    model, frame = fit_logistic_model()
    user_model = UserModel(model, "margin")
    rows = TableLoader(user_model).load_table(frame, 0).sample
    scores = user_model.predict_scores(rows, is_native=False)
    restored = pickle.loads(to_bytes(user_model))
    assert vars(restored).keys() == {"model", "estimator", "scale", "frame"}
    assert restored.predict_scores(rows, is_native=False).tolist() == scores.tolist()


def test_model_pickled_by_release_0_3_0_gives_the_same_scores():
    user_model = pickle.loads(next(STORED.glob("model-*.pickle")).read_bytes())
    rows = np.array([[-1.0, 1.0, 0.0], [1.5, -0.5, 1.0], [2.0, 2.0, 2.0], [0.5, -2.0, 7.3]])
    assert user_model.predict_scores(rows, is_native=False)[:, 0].tolist() == [
        -3.75,
        3.9650000000000003,
        3.9650000000000003,
        1.7266666666666666,
    ]
    assert user_model.kind == "sklearn_tree"
