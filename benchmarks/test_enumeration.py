"""Time exact enumeration against its lower bound and other libraries: `pytest benchmarks`."""

import numpy as np
import pytest
from implementations import IMPLEMENTATIONS, MODELS

import conformance

SIZES = [(3, 1), (6, 1), (9, 1), (12, 1), (16, 1), (18, 1), (20, 1), (12, 32), (8, 256)]
SETTINGS = [
    (model, feature_count, row_count, name)
    for model in MODELS
    for feature_count, row_count in SIZES
    for name, (_, _, max_features) in IMPLEMENTATIONS.items()
    # shap keeps 100 background rows, and so would solve a smaller problem.
    if feature_count <= max_features and not (name == "shap" and row_count > 100)
]


@pytest.mark.benchmark(min_rounds=3, max_time=0.5)
@pytest.mark.parametrize(("model_name", "feature_count", "row_count", "implementation"), SETTINGS)
def test_enumeration(benchmark, model_name, feature_count, row_count, implementation):
    prepare, library, _ = IMPLEMENTATIONS[implementation]
    if library:
        pytest.importorskip(library)
    rng = np.random.default_rng(1)
    model, x, background = (
        MODELS[model_name](feature_count),
        rng.normal(size=feature_count),
        rng.normal(size=(row_count, feature_count)),
    )
    run = prepare(model, x, background)
    values = run()  # a warm-up call, which excludes JIT compilation from the timing
    if implementation != "model alone":
        np.testing.assert_allclose(
            values, conformance.exact_shapley(model, x, background), atol=1e-8
        )
    benchmark.group = f"{model_name} model, {feature_count} features, {row_count} background rows"
    benchmark.extra_info.update(
        model=model_name, features=feature_count, rows=row_count, implementation=implementation
    )
    benchmark(run)
