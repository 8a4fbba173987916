"""Inspects and runs standalone reproduction scripts in this process."""

import ast
import sys

import pytest


def list_third_party_imports(source):
    modules = set()
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import | ast.ImportFrom):
            modules.add((getattr(node, "module", None) or node.names[0].name).partition(".")[0])
    return modules - sys.stdlib_module_names


def run_script(source, **variables):
    """Execute `source` with the global `variables`, and return its exit code."""
    with pytest.raises(SystemExit) as caught:
        exec(source, variables)
    return caught.value.code
