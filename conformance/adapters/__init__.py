"""Named explainers: the built-in ones, and those of the entry-point group `conformance.explainers`.

The function `method` in this package's module `library` has the name `library.method`.

A built-in adapter converts shapes and states the library's documented limits as claims. It runs
the library's defaults, and never repairs a result or cleans an input. It imports its library inside
the function and uses no global but `np` and its module's private helpers, because its source
becomes the reproduction script.
"""

import functools
import importlib
import importlib.metadata
import importlib.util
import pkgutil
from dataclasses import dataclass
from itertools import chain

from conformance.adapters._standalone import build_standalone_source
from conformance.core.decorator import Declaration, Explainer, get_declaration
from conformance.errors import UsageError, format_exception
from conformance.models.libraries import get_distribution
from conformance.registry import EXPLAINER_GROUP

_REFERENCE_MODULE = "reference"


@dataclass(frozen=True, kw_only=True)
class Adapter:
    """A named explainer. `function`, `declaration`, `summary` and `promise` import its module."""

    name: str
    import_path: str  # "module:function"
    library: str | None = None  # the module to import before the first call
    provider: str | None = None  # the distribution that has its entry point; None if built in

    @property
    def is_built_in(self) -> bool:
        return self.provider is None

    @property
    def is_reference(self) -> bool:
        return self.is_built_in and self.name.partition(".")[0] == _REFERENCE_MODULE

    @functools.cached_property
    def function(self) -> Explainer:
        """The decorated function. Raises `UsageError` if `import_path` does not resolve to one."""
        try:
            function: Explainer = pkgutil.resolve_name(self.import_path)
        except (Exception, SystemExit) as error:
            raise UsageError(
                f"the explainer {self.name} = {self._origin} failed to import: "
                f"{format_exception(error)}"
            ) from error
        if get_declaration(function) is None:
            raise UsageError(
                f"the explainer {self.name} = {self._origin} must be a function with a family's "
                "decorator, such as @conformance.shapley"
            )
        return function

    @property
    def declaration(self) -> Declaration:
        declaration = get_declaration(self.function)
        assert declaration is not None
        return declaration

    @property
    def is_installed(self) -> bool:
        return self.missing_extra is None

    @property
    def missing_extra(self) -> str | None:
        """The extra that installs its missing library, or else that of the models it explains."""
        if not self.is_built_in:
            return None
        if self.library and not _is_importable(self.library):
            return self.extra
        model_modules = self.declaration.claims.list_model_modules()
        return None if all(map(_is_importable, model_modules)) else self.declaration.family

    @property
    def extra(self) -> str:
        return self.name.partition(".")[0]

    @property
    def distribution(self) -> str:
        return self.provider or get_distribution(self.library or "conformance")

    @property
    def summary(self) -> str:
        return self._paragraphs[0]

    @property
    def promise(self) -> str:
        """The library's documentation of what the adapter claims."""
        return " ".join(self._paragraphs[1:])

    @property
    def _paragraphs(self) -> list[str]:
        return [" ".join(part.split()) for part in (self.function.__doc__ or "").split("\n\n")]

    @property
    def _origin(self) -> str:
        return f"{self.import_path} ({self.provider or 'built in'})"

    def build_standalone_source(self) -> str | None:
        """Return a built-in library adapter as the function `explain`, or None for any other."""
        return build_standalone_source(self.function) if self.library else None


def find_adapter(name: str) -> Adapter | None:
    """Return the explainer `name`, without importing a third party's module.

    Raises `UsageError` if several explainers have that name.
    """
    module_name = name.partition(".")[0]
    is_built_in = module_name in _list_built_in_modules()
    built_in = _load_built_in_adapters(module_name) if is_built_in else ()
    matches = [adapter for adapter in (*built_in, *_read_entry_points()) if adapter.name == name]
    return _index_by_name(matches).get(name)


def list_adapters() -> dict[str, Adapter]:
    """Return every explainer by name, built-in ones first. Raises `UsageError` for a duplicate."""
    built_in = chain.from_iterable(map(_load_built_in_adapters, _list_built_in_modules()))
    return _index_by_name([*built_in, *_read_entry_points()])


def list_adapter_names() -> list[str]:
    return list(list_adapters())


def _index_by_name(adapters: list[Adapter]) -> dict[str, Adapter]:
    by_name: dict[str, Adapter] = {}
    for adapter in adapters:
        if (first := by_name.setdefault(adapter.name, adapter)) is not adapter:
            raise UsageError(
                f"the explainer name {adapter.name!r} is registered twice: "
                f"by {first._origin} and by {adapter._origin}"
            )
    return by_name


@functools.cache
def _list_built_in_modules() -> tuple[str, ...]:
    names = (module.name for module in pkgutil.iter_modules(__path__))
    return tuple(name for name in names if not name.startswith("_"))


@functools.cache
def _load_built_in_adapters(module_name: str) -> tuple[Adapter, ...]:
    module = importlib.import_module(f"{__name__}.{module_name}")
    return tuple(
        Adapter(
            name=f"{module_name}.{name}",
            import_path=f"{module.__name__}:{name}",
            library=getattr(module, "LIBRARY", module_name),
        )
        for name, value in vars(module).items()
        if get_declaration(value)
    )


@functools.cache
def _read_entry_points() -> tuple[Adapter, ...]:
    adapters = [
        Adapter(
            name=entry_point.name,
            # The specification allows spaces around the colon, and a trailing list of extras.
            import_path="".join(entry_point.value.partition("[")[0].split()),
            provider=entry_point.dist.name if entry_point.dist else "unknown",
        )
        for entry_point in importlib.metadata.entry_points(group=EXPLAINER_GROUP)
    ]
    return tuple(sorted(adapters, key=lambda adapter: adapter.name))


def _is_importable(module: str) -> bool:
    return importlib.util.find_spec(module.partition(".")[0]) is not None
