"""The measurements of the surrogate family."""

from family_support import measure_medians


def test_local_fidelity_exceeds_global_fidelity():
    local, overall, _ = measure_medians("reference.surrogate", "surrogate.local_fidelity")
    assert local > 0.9 > overall
