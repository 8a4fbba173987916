import importlib.util
import os

import pytest
from support import ROOT, Project

# Tests run in parallel, and idle OpenMP threads of their subprocesses would spin on other cores.
os.environ.setdefault("OMP_NUM_THREADS", "1")


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.fixture
def checkout():
    return ROOT


@pytest.fixture(scope="session")
def require():
    """Return a function that skips the test if an optional dependency is missing; CI fails it."""

    def require_dependency(name, present=None):
        if not (importlib.util.find_spec(name) if present is None else present):
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {name}")

    return require_dependency


@pytest.fixture
def model_libraries(require):
    """Require the model libraries other than CatBoost, which some Python versions lack."""
    for name in ("sklearn", "xgboost", "lightgbm"):
        require(name)
