"""Imports the libraries that the extra `audit` installs."""

import importlib
from typing import Any

from conformance.errors import UsageError


def import_optional(module: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError:
        raise UsageError(f"this audit needs {module}; install the extra 'audit'") from None
