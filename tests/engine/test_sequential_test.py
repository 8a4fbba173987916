import numpy as np
import pytest

from conformance.engine import sequential_test
from conformance.engine.sequential_test import is_mean_proved_positive


@pytest.mark.parametrize("jump_period", [2, 10, 100])
def test_false_alarm_bound_holds_for_skewed_noise(monkeypatch, jump_period):
    """No false alarm would occur at the real threshold, so test the bound at 5%."""
    log_threshold = np.log(len(sequential_test._BET_SIZES) / 0.05)
    monkeypatch.setattr(sequential_test, "_LOG_THRESHOLD", log_threshold)
    jumps = np.random.default_rng(0).random((2000, 200)) < 1 / jump_period
    samples = 0.1 * (1 - jump_period * jumps) / np.sqrt(jump_period - 1)  # mean 0, variance 0.01
    false_alarms = [
        any(is_mean_proved_positive(sample[:run_count], 0.01) for run_count in (10, 50, 200))
        for sample in samples
    ]
    assert np.mean(false_alarms) <= 0.05
    assert is_mean_proved_positive(samples[0] + 0.1, 0.01)
