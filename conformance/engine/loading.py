"""Identifies an explainer as a target, and imports it."""

import hashlib
import importlib
import importlib.util
import sys
import sysconfig
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from typing import Any

from conformance.core.decorator import Explainer, get_declaration
from conformance.errors import UsageError, format_exception
from conformance.paths import is_nearby, make_relative

FILE_MODULE_PREFIX = "_explainer_"
_executing_modules: set[str] = set()
_executed_sources: dict[str, bytes] = {}  # by the name of the module


@dataclass(frozen=True)
class Target:
    """An explainer that any process can load."""

    name: str
    import_path: str | None = None  # "module:function" or "/path/to/file.py:function"
    directory: str = field(default_factory=lambda: str(Path.cwd()))
    library: str | None = None  # imported before the first call, so that no timeout includes it
    standalone_source: str | None = None
    function: Explainer | None = None
    # The name and the file of the module of `function`. pytest generates some of those names.
    defining_module: tuple[str, str] | None = None

    @property
    def portable_import_path(self) -> str | None:
        """`import_path` with no absolute path."""
        location, _, attribute = (self.import_path or "").rpartition(":")
        if not location.endswith(".py"):
            return self.import_path
        is_installed = Path(location).is_relative_to(sysconfig.get_path("purelib"))
        if self.defining_module and (is_installed or not is_nearby(location)):
            return f"{self.defining_module[0]}:{attribute}"
        return f"{make_relative(location)}:{attribute}"


def create_path_target(text: str) -> Target:
    location, _, attribute = text.rpartition(":")
    if location[-1:] in ("", ":") or not all(map(str.isidentifier, attribute.split("."))):
        raise UsageError(f"{text}: expected package.module:function or path/to/file.py:function")
    if location.endswith(".py"):
        path = Path(location).expanduser().resolve()
        if not path.is_file():
            raise UsageError(f"{text}: there is no file {location}")
        if Path(location).expanduser().is_absolute():
            text = f"{make_relative(path)}:{attribute}"
        location = str(path)
    return Target(text, f"{location}:{attribute}")


def create_function_target(function: object) -> Target:
    name = getattr(function, "__name__", type(function).__name__)
    if not callable(function) or get_declaration(function) is None:
        raise _create_undecorated_error(name)
    module = sys.modules.get(function.__module__)
    file = getattr(module, "__file__", None)
    if module is None or file is None:
        return Target(name, function=function)
    file = str(Path(file).resolve())
    attribute = next((key for key, value in vars(module).items() if value is function), None)
    return Target(
        attribute or name,
        attribute and f"{file}:{attribute}",
        function=function,
        defining_module=None if module.__name__ == "__main__" else (module.__name__, file),
    )


def locate_source_file(function: object) -> str | None:
    """Return the relative path of the file of `function`, if that is the user's own."""
    file = Path(getattr(getattr(function, "__code__", None), "co_filename", "")).resolve()
    is_installed = file.is_relative_to(sysconfig.get_path("purelib"))
    is_own = file.suffix == ".py" and file.is_file() and is_nearby(file) and not is_installed
    return make_relative(file) if is_own else None


def import_target_module(target: Target) -> ModuleType:
    try:
        if target.library:
            importlib.import_module(target.library)
        return _import_location((target.import_path or "").rpartition(":")[0], target.directory)
    except UsageError as error:
        raise UsageError(f"{target.name}: {error}") from None
    except (Exception, SystemExit) as error:
        message = f"{target.name}: importing it failed with {format_exception(error)}"
        raise UsageError(message) from error


def load_explainer(target: Target) -> Explainer:
    if target.function is not None:
        return target.function
    attribute = (target.import_path or "").rpartition(":")[2]
    value: Any = import_target_module(target)
    for part in attribute.split("."):
        if not hasattr(value, part):
            raise UsageError(f"{target.name}: there is no {attribute!r} in that module")
        value = getattr(value, part)
    if get_declaration(value) is None:
        raise _create_undecorated_error(target.name)
    explainer: Explainer = value
    return explainer


def is_module_outdated(name: str) -> bool:
    """Return whether the file of the module `name` has changed since a target executed it."""
    source = _executed_sources.get(name)
    return source is not None and Path(sys.modules[name].__file__ or "").read_bytes() != source


def ensure_importable(name: str, file: str) -> None:
    """Import `file` under the `name` that it had in the process that pickled a function."""
    try:
        importlib.import_module(name)
    except ModuleNotFoundError:
        _execute_file(name, Path(file))


def _import_location(location: str, directory: str) -> ModuleType:
    _prepend_to_sys_path(Path(directory))
    if not location.endswith(".py"):
        return importlib.import_module(location)
    # Import a file as part of its package, so that its own imports work.
    path = Path(location)
    root = next(parent for parent in path.parents if not (parent / "__init__.py").exists())
    _prepend_to_sys_path(root)
    if root != path.parent:
        parts = path.relative_to(root).with_suffix("").parts
        module = importlib.import_module(".".join(parts).removesuffix(".__init__"))
        if Path(module.__file__ or "").resolve() == path:
            return module
    # A generated name, as the file's own may shadow a module, as shap.py and test.py do.
    name = f"{FILE_MODULE_PREFIX}{hashlib.sha256(bytes(path)).hexdigest()[:8]}"
    # While it executes, the file may name itself as the target of an in-process run.
    return sys.modules[name] if name in _executing_modules else _execute_file(name, path)


def _execute_file(name: str, path: Path) -> ModuleType:
    spec = importlib.util.spec_from_file_location(name, path)
    if spec is None:
        raise ImportError(f"{path} is not a Python file")
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    _executing_modules.add(name)
    try:
        # Bypass the bytecode cache, which misses an edit made within the same second.
        source = path.read_bytes()
        exec(compile(source, path, "exec", dont_inherit=True), vars(module))
        _executed_sources[name] = source
    finally:
        _executing_modules.discard(name)
    return module


def _prepend_to_sys_path(directory: Path) -> None:
    if str(directory) not in sys.path:
        sys.path.insert(0, str(directory))


def _create_undecorated_error(name: str) -> UsageError:
    return UsageError(
        f"{name} is not an explainer yet: decorate it with @conformance.shapley, "
        "or with the name of another family"
    )
