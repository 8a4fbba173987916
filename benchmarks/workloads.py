"""The workloads of speed.py: explainers delayed to 20 ms per call, and scalable workloads."""

import dataclasses
import functools
import os
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np

import conformance
from conformance.adapters import list_adapters

LOG_PATH_VARIABLE = "SECONDS_INSIDE"  # the environment variable with the path of the call log
CALL_SECONDS = 0.02
REFERENCES = {
    name: adapter
    for name, adapter in list_adapters().items()
    if adapter.is_reference and adapter.is_installed
}
# A sampled explainer is called thousands of times more, which only raises its fraction of the time.
DETERMINISTIC_REFERENCES = {
    adapter.declaration.family: adapter
    for adapter in REFERENCES.values()
    if not adapter.declaration.claims.sampled
}


def add_delay(explainer):
    @functools.wraps(explainer)
    def explain(*arguments, **keywords):
        start = time.perf_counter()
        result = explainer(*arguments, **keywords)
        time.sleep(max(start + CALL_SECONDS - time.perf_counter(), 0))
        seconds = time.perf_counter() - start
        with Path(os.environ[LOG_PATH_VARIABLE]).open("a") as log:
            print(seconds, file=log)
        return result

    return explain


delayed = SimpleNamespace(
    **{family: add_delay(adapter.function) for family, adapter in DETERMINISTIC_REFERENCES.items()}
)


def prepare_cases(factor):
    from conformance.options import PROFILES

    default_profile = PROFILES["default"]
    PROFILES["scaled"] = dataclasses.replace(
        default_profile, narrow_case_count=factor * default_profile.narrow_case_count, rounds=factor
    )
    families = ("shapley", "surrogate", "counterfactual", "relevance", "eerm")
    names = [f"reference.{family}" for family in families]
    return lambda: conformance.check(*names, profile="scaled", report="reports")


def prepare_features(factor):
    @conformance.shapley(models=["linear"], max_features=25 * factor)
    def explain(model, x, background):
        mean = background.mean(axis=0, dtype=float)
        return model(np.where(np.eye(len(x), dtype=bool), x, mean)) - model(mean[None])

    return lambda: conformance.check(explain, report="reports")


def prepare_pixels(factor):
    image = np.random.default_rng(0).random((25 * factor, 40))
    return lambda: conformance.occlusion_map(lambda batch: batch.sum(axis=(1, 2)), image, 0 * image)


def prepare_rows(factor):
    import xgboost

    table = np.random.default_rng(0).random((100_000 * factor, 200))
    model = xgboost.XGBRegressor(n_estimators=30).fit(table[:2000], table[:2000, :3].prod(axis=1))
    return lambda: conformance.audit(model, table, "shap.tree", report="reports")


def _create_explainers(count, scale):
    def create_explainer():
        return conformance.shapley(lambda *inputs: scale * conformance.exact_shapley(*inputs))

    return [create_explainer() for _ in range(count)]


def prepare_explainers(factor):
    return functools.partial(conformance.check, *_create_explainers(factor, 1), report="reports")


def prepare_failures(factor):
    report = conformance.check(*_create_explainers(factor, 2), profile="quick")
    return report.write


# name: (prepare function, which takes the scale factor; description of the size at factor 1)
SCALABLE_WORKLOADS = {
    "cases": (
        prepare_cases,
        "80 narrow cases, for the Shapley, surrogate, counterfactual, relevance and EERM "
        "references",
    ),
    "features": (prepare_features, "25, for a Shapley explainer of linear models"),
    "pixels": (
        prepare_pixels,
        "1,000, for `occlusion_map`, whose model then reads a million values",
    ),
    "rows": (prepare_rows, "100,000 rows of 200 columns, in an audit of XGBoost with `shap.tree`"),
    "explainers": (prepare_explainers, "One exact Shapley explainer"),
    "failures": (prepare_failures, "The report alone, of one explainer that fails three laws"),
}

if __name__ == "__main__":
    prepare, _ = SCALABLE_WORKLOADS[sys.argv[1]]
    run_workload = prepare(int(sys.argv[2]))
    start = time.perf_counter()
    run_workload()
    print(time.perf_counter() - start)
