"""Sparse input and the measurements of the tabular LIME family."""

import pytest
from family_support import get_statuses, measure_medians, run_quick_check

import conformance


def test_correct_explainer_passes_on_sparse_tables(require):
    require("scipy")

    @conformance.lime_tabular(sampled=True, sparse=True, bins=None)
    def explain(model, x, data, categorical, seed):
        return conformance.tabular_lime(model, x.toarray()[0], data.toarray(), bins=None, seed=seed)

    assert get_statuses(run_quick_check(explain, laws="lime_tabular.sparse")) == {"sparse": "pass"}


def test_half_of_the_reference_samples_are_impossible_rows():
    medians = measure_medians("reference.lime_tabular", "lime_tabular.categories")
    assert medians == pytest.approx([0.5], 0.02)
