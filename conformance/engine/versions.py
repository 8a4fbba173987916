"""Finds the libraries that an explainer imports, and their versions.

It reads bytecode, so the result does not depend on which calls were made or in which process.
"""

import contextlib
import dis
import functools
import importlib.metadata
import importlib.util
import inspect
import sys
from collections.abc import Iterable, Iterator
from types import CodeType, FunctionType, ModuleType

from conformance.engine.loading import FILE_MODULE_PREFIX
from conformance.models.libraries import get_distribution

_ALWAYS_LISTED = ("conformance", "numpy", "hypothesis")


def find_library_versions(explainer: object) -> dict[str, str]:
    """Follow the imports of `explainer` through the user's own modules to installed libraries."""
    versions: dict[str, str] = {}
    visited = {*_ALWAYS_LISTED, *sys.stdlib_module_names, "__main__"}
    pending = sorted({*_list_referenced_modules(explainer, set())})
    while pending:
        package = (module := pending.pop()).partition(".")[0]
        if package in visited or module in visited:
            continue
        if not package.startswith(FILE_MODULE_PREFIX) and (installed := read_versions([package])):
            versions |= installed
            visited.add(package)
            continue
        visited.add(module)
        if isinstance(version := getattr(sys.modules.get(package), "__version__", None), str):
            versions[package] = version
        with contextlib.suppress(ImportError, AttributeError, ValueError, SyntaxError, OSError):
            # Finding a submodule would import its package.
            spec = importlib.util.find_spec(module if package in sys.modules else package)
            pending += _list_imports(spec.loader.get_code(spec.name))  # type: ignore[union-attr]
    return dict(sorted(versions.items()))


def read_versions(modules: Iterable[str]) -> dict[str, str]:
    """Return the versions of the installed distributions that provide `modules`."""
    versions = {}
    for distribution in map(get_distribution, modules):
        with contextlib.suppress(importlib.metadata.PackageNotFoundError, ValueError):
            versions[distribution] = importlib.metadata.version(distribution)
    return versions


def _list_imports(code: CodeType) -> Iterator[str]:
    yield from (each.argval for each in dis.get_instructions(code) if each.opname == "IMPORT_NAME")
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _list_imports(constant)


def _list_global_names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _list_global_names(constant)


def _list_referenced_modules(value: object, visited: set[int]) -> Iterator[str]:
    """Yield the modules that `value` comes from, imports, or reaches through its globals."""
    if id(value) in visited:
        return
    visited.add(id(value))
    if isinstance(value, ModuleType):
        yield value.__name__
        return
    if isinstance(module := getattr(value, "__module__", None), str):
        yield module
    if isinstance(value, functools.partial):
        yield from _list_referenced_modules(value.func, visited)
    if isinstance(value, FunctionType):
        yield from _list_imports(value.__code__)
        scope, references = value.__globals__, []
        for cell in value.__closure__ or ():
            with contextlib.suppress(ValueError):  # the cell is empty
                references.append(cell.cell_contents)
        references += [scope[name] for name in _list_global_names(value.__code__) if name in scope]
        for reference in references:
            # The functions of another module are covered by that module's name.
            is_foreign = inspect.isfunction(reference) and reference.__module__ != module
            if is_foreign:
                yield reference.__module__
            else:
                yield from _list_referenced_modules(reference, visited)
