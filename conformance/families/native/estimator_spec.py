"""The specification of a fitted model of scikit-learn, XGBoost, LightGBM or CatBoost."""

import warnings
from typing import Any, Literal, NamedTuple

import msgspec
import numpy as np

from conformance.core.case import Numbers
from conformance.models.formulas import Array
from conformance.models.libraries import NativeKind, Scale
from conformance.models.notation import Cells, format_argument, format_list
from conformance.models.spec import ModelSpec, Namespace, Settings, format_keywords

# A change to the fitting code, as opposed to a keyword of the estimator's constructor.
FitStep = Literal["weights", "held_out", "held_in", "two_targets", "rescaled"]

DEFAULT_COPY_COUNT = 20  # the default minimum leaf size of LightGBM and of histogram boosting


class EstimatorType(NamedTuple):
    kind: NativeKind
    module: str
    round_count_setting: str | None  # the keyword that sets its number of trees
    settings: dict[str, object]  # for a silent, repeatable fit on one thread


_SEEDED: dict[str, object] = {"random_state": 0}
_CATBOOST: dict[str, object] = {"thread_count": 1, "verbose": 0, "allow_writing_files": False}
# By class name, without "Regressor" or "Classifier". The simplest of each kind comes first.
ESTIMATOR_TYPES = {
    "DecisionTree": EstimatorType("sklearn_tree", "sklearn.tree", None, _SEEDED),
    "ExtraTree": EstimatorType("sklearn_tree", "sklearn.tree", None, _SEEDED),
    "ExtraTrees": EstimatorType("sklearn_forest", "sklearn.ensemble", "n_estimators", _SEEDED),
    "RandomForest": EstimatorType("sklearn_forest", "sklearn.ensemble", "n_estimators", _SEEDED),
    "GradientBoosting": EstimatorType(
        "sklearn_boosting", "sklearn.ensemble", "n_estimators", _SEEDED
    ),
    "HistGradientBoosting": EstimatorType(
        "sklearn_histogram", "sklearn.ensemble", "max_iter", _SEEDED
    ),
    "XGB": EstimatorType("xgboost", "xgboost", "n_estimators", {"n_jobs": 1}),
    "LGBM": EstimatorType("lightgbm", "lightgbm", "n_estimators", {"n_jobs": 1, "verbose": -1}),
    "CatBoost": EstimatorType("catboost", "catboost", "iterations", _CATBOOST),
    "Linear": EstimatorType("sklearn_linear", "sklearn.linear_model", None, {}),
}
_LINEAR_CLASSES = {"LinearRegressor": "Ridge", "LinearClassifier": "LogisticRegression"}
_MARGIN_EXPRESSIONS = {
    "xgboost": "model.predict(rows, output_margin=True)",
    "lightgbm": "model.predict(rows, raw_score=True)",
    "catboost": "model.predict(rows, prediction_type='RawFormulaVal')",
}


def list_estimators(kind: NativeKind) -> list[str]:
    """Return the keys of `ESTIMATOR_TYPES` that have `kind`, with the simplest first."""
    return [name for name, estimator_type in ESTIMATOR_TYPES.items() if estimator_type.kind == kind]


class TrainingOption(msgspec.Struct, frozen=True, omit_defaults=True):
    """A saved case stores the whole option, so the catalog can change between releases."""

    topic: str
    settings: Settings = ()
    step: FitStep | None = None
    output_count: int = msgspec.field(default=1, name="outputs")
    # True if a node's cover (its weight) stays proportional to the training rows that reach it.
    keeps_covers: bool = True


class EstimatorSpec(ModelSpec, frozen=True):
    estimator: str  # a key of `ESTIMATOR_TYPES`
    X: tuple[Cells, ...]  # empty for one-hot rows, of which the last is all zeros
    y: Numbers
    is_classifier: bool = msgspec.field(default=False, name="classifies")
    options: tuple[TrainingOption, ...] = ()
    categorical: tuple[int, ...] = ()
    round_count: int = msgspec.field(default=1, name="rounds")
    # Each row is repeated, so that the libraries' default minimum leaf sizes allow a split.
    copy_count: int = msgspec.field(default=1, name="copies")

    def __post_init__(self) -> None:
        if self.estimator not in ESTIMATOR_TYPES:
            names = ", ".join(ESTIMATOR_TYPES)
            raise ValueError(f"estimator={self.estimator!r} must be one of {names}")

    @property
    def kind(self) -> NativeKind:
        return ESTIMATOR_TYPES[self.estimator].kind

    @property
    def feature_count(self) -> int:
        return len(self.X[0]) if self.X else len(self.y) - 1

    @property
    def training_rows(self) -> Array:
        """The rows of `X` as an array, before they are repeated."""
        if not self.X:
            return np.eye(len(self.y), self.feature_count)
        return np.array(self.X, dtype=np.float64)

    @property
    def option_settings(self) -> dict[str, object]:
        return {name: value for option in self.options for name, value in option.settings}

    @property
    def requires_integers(self) -> bool:
        """CatBoost rejects a float in a categorical column."""
        return self.kind == "catboost" and bool(self.categorical)

    @property
    def has_probability_leaves(self) -> bool:
        """Such a classifier has no margin, and has one output for each class."""
        return self.is_classifier and self.kind in ("sklearn_tree", "sklearn_forest")

    @property
    def has_weighted_covers(self) -> bool:
        """LightGBM and histogram boosting count a node's rows, and ignore their weights."""
        return self.has_step("weights") and self.kind not in ("lightgbm", "sklearn_histogram")

    @property
    def output_count(self) -> int:
        if not self.is_classifier:
            return max((option.output_count for option in self.options), default=1)
        class_count = len(set(self.y))
        return 1 if class_count == 2 and not self.has_probability_leaves else class_count

    def has_step(self, step: FitStep) -> bool:
        return any(option.step == step for option in self.options)

    def list_imports(self) -> list[str]:
        return [f"from {ESTIMATOR_TYPES[self.estimator].module} import {self._class_name}"]

    def build_source(self) -> list[str]:
        if self.X:
            dtype = "int64" if self.requires_integers else "float64"
            rows = format_argument(self.training_rows.astype(dtype))
        else:
            rows = f"np.eye({len(self.y)}, {self.feature_count})"
        lines = [f"X = {rows}", f"y = np.array({format_list(self.y)})"]
        if self.copy_count > 1:
            lines.append(f"X, y = X.repeat({self.copy_count}, axis=0), y.repeat({self.copy_count})")
        if self.has_step("two_targets"):
            lines.append("y = np.column_stack([y, 2 * y[::-1]])")
        if self.has_step("weights"):
            lines.append("weights = 1 + 2 * (X[:, 0] == X[0, 0])")
        settings = ", ".join(format_keywords(self._build_settings().items()))
        lines.append(f"model = {self._class_name}({settings}).fit({self._format_fit_arguments()})")
        if self.has_step("rescaled"):
            lines.append("model.set_scale_and_bias(2.0, 3.0)")
        return lines

    def format_scores_expression(self, scale: Scale = "margin") -> str:
        """Return an expression in `model` and `rows`. With several outputs, each is a column."""
        if scale == "probability" or self.has_probability_leaves:
            probabilities = "model.predict_proba(rows)"
            return f"{probabilities}[:, 1]" if self.output_count == 1 else probabilities
        if self.kind in _MARGIN_EXPRESSIONS:
            return _MARGIN_EXPRESSIONS[self.kind]
        if self.is_classifier:
            return "model.decision_function(rows)"
        has_log_link = self.option_settings.get("loss") in ("poisson", "gamma")
        return "np.log(model.predict(rows))" if has_log_link else "model.predict(rows)"

    def predict_scores(self, namespace: Namespace, rows: Any, scale: Scale = "margin") -> Array:
        """Return the scores of the model in `namespace`, with shape `(len(rows), output_count)`."""
        inputs = rows.astype(np.int64) if self.requires_integers else rows
        with warnings.catch_warnings(action="ignore"):
            scores = eval(self.format_scores_expression(scale), namespace, {"rows": inputs})
        return np.asarray(scores, dtype=np.float64).reshape(len(rows), self.output_count)

    def snapshot_state(self, namespace: Namespace) -> dict[str, object]:
        return {
            "predictions": self.predict_scores(namespace, self.training_rows).tobytes(),
            "parameters": repr(namespace["model"].get_params()),
        }

    @property
    def _class_name(self) -> str:
        name = self.estimator + ("Classifier" if self.is_classifier else "Regressor")
        return _LINEAR_CLASSES.get(name, name)

    def _build_settings(self) -> dict[str, object]:
        estimator_type, settings = ESTIMATOR_TYPES[self.estimator], self.option_settings
        if estimator_type.round_count_setting:
            settings[estimator_type.round_count_setting] = self.round_count
        if self.categorical and self.kind == "xgboost":
            types = ["c" if j in self.categorical else "q" for j in range(self.feature_count)]
            settings |= {"enable_categorical": True, "feature_types": types}
        elif self.categorical and self.kind != "lightgbm":
            name = "cat_features" if self.kind == "catboost" else "categorical_features"
            settings[name] = list(self.categorical)
        return settings | estimator_type.settings

    def _format_fit_arguments(self) -> str:
        arguments = ["X", "y"]
        if self.has_step("weights"):
            arguments.append("sample_weight=weights")
        if self.has_step("held_out") or self.has_step("held_in"):
            # On reversed labels an early round is best. On the training labels a late round is.
            labels = "y[::-1]" if self.has_step("held_out") else "y"
            arguments.append(f"eval_set=[(X, {labels})]")
            if self.kind == "xgboost":
                arguments.append("verbose=False")
        if self.categorical and self.kind == "lightgbm":
            arguments.append(f"categorical_feature={list(self.categorical)}")
        return ", ".join(arguments)
