"""The libraries' documented options that change a fitted model, or how it predicts."""

from typing import Any, Literal, NamedTuple

from conformance.families.native.estimator_spec import FitStep, TrainingOption
from conformance.models.libraries import NativeKind

# The labels that a fit needs. "classes" is "binary" or "multiclass".
TargetType = Literal["real", "positive", "fraction", "binary", "multiclass", "classes", "any"]


class CatalogEntry(NamedTuple):
    option: TrainingOption
    target_type: TargetType
    table_type: str | None  # the training rows on which the option has an effect


def _make_entry(
    topic: str,
    target_type: TargetType = "any",
    /,
    *,
    step: FitStep | None = None,
    output_count: int = 1,
    keeps_covers: bool = True,
    table_type: str | None = None,
    **settings: Any,
) -> CatalogEntry:
    option = TrainingOption(
        topic=topic,
        settings=tuple(settings.items()),
        step=step,
        output_count=output_count,
        keeps_covers=keeps_covers,
    )
    return CatalogEntry(option, target_type, table_type)


def _make_entries(
    setting: str, topic: str, target_type: TargetType, *values: str, keeps_covers: bool = True
) -> list[CatalogEntry]:
    """Return one entry for each of the `values` of `setting`."""
    settings: list[dict[str, Any]] = [{setting: value} for value in values]
    return [_make_entry(topic, target_type, keeps_covers=keeps_covers, **s) for s in settings]


_LOG_LINK, _OTHER_LOSS = "a log link", "a loss other than squared error"
_SAMPLING, _STOPPING, _CLASS_WEIGHTS = "row sampling", "early stopping", "class weights"
_STUMPS, _LEAFWISE, _NO_SPLIT = "stumps", "leaf-wise growth", "trees without a split"
_SAMPLE_WEIGHTS = _make_entry("sample weights", step="weights")
_TWO_TARGETS = _make_entry("several targets", "real", step="two_targets", output_count=2)
_BALANCED = _make_entry(_CLASS_WEIGHTS, "classes", keeps_covers=False, class_weight="balanced")

_SKLEARN_TREES = [
    _SAMPLE_WEIGHTS,
    _make_entry(_STUMPS, max_depth=1),
    _make_entry(_LEAFWISE, max_leaf_nodes=5),
    _make_entry("pruning", ccp_alpha=0.05),
    _make_entry("feature sampling", max_features=1),
    _make_entry(_NO_SPLIT, min_samples_split=100_000),
]
_SKLEARN_AVERAGED_TREES = [
    *_SKLEARN_TREES,
    _TWO_TARGETS,
    _BALANCED,
    *_make_entries("criterion", _OTHER_LOSS, "positive", "absolute_error", "poisson"),
    _make_entry("the entropy criterion", "classes", criterion="entropy"),
]

OPTION_CATALOG: dict[NativeKind, list[CatalogEntry]] = {
    "sklearn_linear": [
        _SAMPLE_WEIGHTS,
        _TWO_TARGETS,
        _BALANCED,
        _make_entry("no intercept", fit_intercept=False),
    ],
    "sklearn_tree": _SKLEARN_AVERAGED_TREES,
    "sklearn_forest": [
        *_SKLEARN_AVERAGED_TREES,
        _make_entry(_SAMPLING, keeps_covers=False, bootstrap=True, max_samples=0.5),
        _make_entry(
            _CLASS_WEIGHTS,
            "classes",
            keeps_covers=False,
            bootstrap=True,
            class_weight="balanced_subsample",
        ),
    ],
    "sklearn_boosting": [
        *_SKLEARN_TREES,
        *_make_entries("loss", _OTHER_LOSS, "real", "absolute_error", "huber", "quantile"),
        _make_entry("the exponential loss", "binary", loss="exponential"),
        _make_entry("a start from zero", init="zero"),
        _make_entry("another learning rate", learning_rate=0.7),
        _make_entry(_SAMPLING, keeps_covers=False, subsample=0.5),
        _make_entry(_STOPPING, keeps_covers=False, n_iter_no_change=1, tol=10.0),
    ],
    "sklearn_histogram": [
        _SAMPLE_WEIGHTS,
        _BALANCED,
        *_make_entries("loss", _LOG_LINK, "positive", "poisson", "gamma"),
        _make_entry(_OTHER_LOSS, "real", loss="absolute_error"),
        _make_entry(_OTHER_LOSS, "real", loss="quantile", quantile=0.3),
        _make_entry(_STUMPS, max_depth=1),
        _make_entry(_NO_SPLIT, min_samples_leaf=100_000),
        _make_entry("few bins", max_bins=2),
        _make_entry("regularised leaves", l2_regularization=30.0, learning_rate=0.7),
        _make_entry("interaction constraints", interaction_cst="pairwise"),
        _make_entry(
            _STOPPING, keeps_covers=False, early_stopping=True, n_iter_no_change=1, tol=10.0
        ),
    ],
    # XGBoost's cover is the sum of the loss's Hessians, which are constant only for squared error.
    "xgboost": [
        _SAMPLE_WEIGHTS,
        _TWO_TARGETS,
        *_make_entries(
            "objective",
            _LOG_LINK,
            "positive",
            "count:poisson",
            "reg:gamma",
            "reg:tweedie",
            keeps_covers=False,
        ),
        _make_entry(
            "a survival objective", "positive", keeps_covers=False, objective="survival:cox"
        ),
        _make_entry(
            "a logistic regression objective",
            "fraction",
            keeps_covers=False,
            objective="reg:logistic",
        ),
        *_make_entries(
            "objective",
            _OTHER_LOSS,
            "positive",
            "reg:squaredlogerror",
            "reg:pseudohubererror",
            "reg:absoluteerror",
            keeps_covers=False,
        ),
        _make_entry(
            "several quantiles",
            "real",
            output_count=2,
            keeps_covers=False,
            objective="reg:quantileerror",
            quantile_alpha=(0.2, 0.8),
        ),
        _make_entry(
            "the logitraw objective", "binary", keeps_covers=False, objective="binary:logitraw"
        ),
        _make_entry("the hinge objective", "binary", keeps_covers=False, objective="binary:hinge"),
        _make_entry("the softmax objective", "multiclass", objective="multi:softmax"),
        _make_entry("DART", booster="dart", rate_drop=1.0),
        _make_entry("DART", booster="dart", rate_drop=0.5, one_drop=True, normalize_type="forest"),
        _make_entry("the exact tree method", tree_method="exact"),
        _make_entry("the approx tree method", tree_method="approx"),
        _make_entry("pruning", "real", tree_method="exact", gamma=150.0),
        _make_entry(_LEAFWISE, grow_policy="lossguide", max_leaves=5),
        _make_entry(_STUMPS, max_depth=1),
        _make_entry(_NO_SPLIT, min_child_weight=100_000),
        _make_entry("parallel trees", num_parallel_tree=2, colsample_bynode=0.7),
        _make_entry(
            "vector leaves", "multiclass", keeps_covers=False, multi_strategy="multi_output_tree"
        ),
        _make_entry("a given base score", base_score=0.2),
        _make_entry(_STOPPING, step="held_out", early_stopping_rounds=1),
        _make_entry(_STOPPING, step="held_in", early_stopping_rounds=1),
        _make_entry("a number that stands for missing", table_type="zeros", missing=0),
        _make_entry("regularised leaves", reg_alpha=5.0, max_delta_step=1.0),
        _make_entry(_SAMPLING, keeps_covers=False, subsample=0.5),
        _make_entry(_CLASS_WEIGHTS, "binary", keeps_covers=False, scale_pos_weight=3.0),
        _make_entry("one-hot category splits", table_type="categorical", max_cat_to_onehot=99),
    ],
    "lightgbm": [
        _SAMPLE_WEIGHTS,
        _make_entry(_CLASS_WEIGHTS, "classes", class_weight="balanced"),
        *_make_entries("objective", _LOG_LINK, "positive", "poisson", "gamma", "tweedie"),
        *_make_entries("objective", _OTHER_LOSS, "positive", "l1", "huber", "quantile", "mape"),
        _make_entry("a cross-entropy objective", "fraction", objective="cross_entropy"),
        _make_entry("one class against the rest", "multiclass", objective="multiclassova"),
        _make_entry("a scaled sigmoid", "binary", sigmoid=2.0),
        _make_entry("a fit to square roots", "positive", reg_sqrt=True),
        _make_entry("DART", boosting_type="dart", drop_rate=1.0, skip_drop=0.0),
        _make_entry(
            "a random forest",
            keeps_covers=False,
            boosting_type="rf",
            subsample=0.5,
            subsample_freq=1,
        ),
        _make_entry(_SAMPLING, keeps_covers=False, data_sample_strategy="goss", learning_rate=1.0),
        _make_entry(_SAMPLING, keeps_covers=False, subsample=0.5, subsample_freq=1),
        _make_entry(
            "linear leaves", keeps_covers=False, table_type="whole", linear_tree=True, num_leaves=2
        ),
        _make_entry("zero as missing", table_type="zeros", zero_as_missing=True),
        _make_entry("missing values switched off", table_type="missing", use_missing=False),
        _make_entry("a start from zero", boost_from_average=False),
        _make_entry(_STOPPING, step="held_out", early_stopping_round=1),
        _make_entry(_STOPPING, step="held_in", early_stopping_round=1),
        _make_entry(_STUMPS, num_leaves=2),
        _make_entry(_NO_SPLIT, min_child_samples=100_000),
        _make_entry("regularised leaves", path_smooth=20.0, max_delta_step=1.0),
        _make_entry("random thresholds", extra_trees=True),
        _make_entry(
            "sets of categories", table_type="categorical", min_data_per_group=1, cat_smooth=1.0
        ),
    ],
    "catboost": [
        _SAMPLE_WEIGHTS,
        _make_entry(
            "several targets", "real", step="two_targets", output_count=2, loss_function="MultiRMSE"
        ),
        *_make_entries(
            "loss_function", _LOG_LINK, "positive", "Poisson", "Tweedie:variance_power=1.5"
        ),
        *_make_entries("loss_function", _OTHER_LOSS, "real", "MAE", "Quantile:alpha=0.3"),
        _make_entry(
            "several quantiles", "real", output_count=2, loss_function="MultiQuantile:alpha=0.2,0.8"
        ),
        _make_entry("a cross-entropy objective", "binary", loss_function="CrossEntropy"),
        _make_entry("one class against the rest", "multiclass", loss_function="MultiClassOneVsAll"),
        *_make_entries("grow_policy", "asymmetric trees", "any", "Depthwise", "Lossguide"),
        _make_entry("a start from zero", "real", boost_from_average=False),
        _make_entry("a start from the mean", "binary", boost_from_average=True),
        _make_entry("ordered boosting", boosting_type="Ordered"),
        _make_entry("model shrinkage", model_shrink_rate=0.3),
        _make_entry("missing values sorted last", table_type="missing", nan_mode="Max"),
        _make_entry(_STOPPING, step="held_out", use_best_model=True),
        _make_entry("a set scale and bias", "real", step="rescaled"),
        _make_entry(_CLASS_WEIGHTS, "classes", keeps_covers=False, auto_class_weights="Balanced"),
        _make_entry(_STUMPS, depth=1),
        _make_entry("one-hot category splits", table_type="categorical", one_hot_max_size=99),
    ],
}

# The settings with which a tree splits off one row at each level, to any depth.
UNLIMITED_DEPTH_SETTINGS: dict[NativeKind, dict[str, Any]] = {
    "sklearn_tree": {},
    "sklearn_forest": {},
    "sklearn_boosting": {"max_depth": None, "learning_rate": 1.0},
    "sklearn_histogram": {"max_leaf_nodes": None, "min_samples_leaf": 1, "learning_rate": 1.0},
    "xgboost": {"max_depth": 300, "min_child_weight": 0, "reg_lambda": 0, "learning_rate": 1.0},
    "lightgbm": {
        "num_leaves": 300,
        "min_child_samples": 1,
        "min_data_in_bin": 1,
        "learning_rate": 1.0,
    },
}
