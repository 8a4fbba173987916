"""The trials of a run depend only on its seed."""

PRINT_TRIALS = """
from conformance.engine.trials import draw_trials
from conformance.families.shapley.claims import ShapleyClaims
from conformance.options import PROFILES
from conformance.registry import get_family

family, claims = get_family("shapley"), ShapleyClaims(max_features=200)
for size in ("narrow", "wide", "tall"):
    print(draw_trials(family, claims, PROFILES["quick"], 3, size))
"""


def test_trials_do_not_depend_on_imported_modules(project):
    """By default, Hypothesis draws some values from the constants of imported local modules."""
    project.write_file("constants.py", f"NUMBERS = {list(range(100, 400))}")
    expected = project.run_python("-c", PRINT_TRIALS).stdout
    actual = project.run_python("-c", f"import constants\n{PRINT_TRIALS}").stdout
    assert "Trial" in expected
    assert actual == expected
