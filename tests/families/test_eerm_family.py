"""Which EERM laws apply to a model class other than the linear one."""

import numpy as np
from family_support import get_statuses, run_quick_check

import conformance


def test_only_trade_off_laws_apply_to_another_model_class():
    @conformance.eerm(gap=1e-9)
    def fit_with_squares(X, y, user, alpha):
        return conformance.eerm_fit(np.c_[X, X**2], y, user, alpha)

    report = run_quick_check(fit_with_squares)
    applicable = {law for law, status in get_statuses(report).items() if status != "not_applicable"}
    assert report.passed
    assert applicable == {
        "penalty_falls",
        "loss_rises",
        "repeatability",
        "independence",
        "inputs_unchanged",
    }
