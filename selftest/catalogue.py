"""Every subject of the self-test: the faulty explainers and the correct ones."""

import importlib
import pkgutil
from collections.abc import Iterator
from types import ModuleType
from typing import NamedTuple

import subjects
from subjects import planted

from conformance.core.decorator import Explainer, get_declaration

ORIGINS = {
    "planted": "written with the laws in view",
    "independent": "written from the contract alone",
    "reported": "written from public bug reports and the manual",
    "useless": "useless on all input or on one group of it",
}


class Subject(NamedTuple):
    name: str  # origin.family.function
    module: str
    is_faulty: bool
    is_sampled: bool
    libraries: tuple[str, ...]  # that its models need
    is_erring: bool = False  # its fault is an exception or a malformed result

    @property
    def may_be_missed(self) -> bool:
        """A small bias can be below what a run can detect."""
        return self.is_sampled and self.origin != "useless"

    @property
    def origin(self) -> str:
        return self.name.split(".")[0]

    @property
    def family(self) -> str:
        return self.name.split(".")[1]

    def load_explainer(self) -> Explainer:
        """Execute its module again, as some faults keep state there."""
        module = importlib.import_module(self.module)
        members = _list_members(module if self.origin == "useless" else importlib.reload(module))
        return next(explainer for subject, explainer in members if subject == self)


def _create_subject(explainer: Explainer, module: ModuleType, is_faulty: bool) -> Subject:
    declaration = get_declaration(explainer)
    assert declaration is not None
    family, claims = declaration.family, declaration.claims
    libraries = tuple(name.partition(".")[0] for name in claims.list_model_modules())
    origin = next((part for part in module.__name__.split(".") if part in ORIGINS), "planted")
    name = f"{origin}.{family}.{explainer.__name__}"
    is_erring = explainer in getattr(module, "ERRING", ())
    return Subject(name, module.__name__, is_faulty, claims.sampled, libraries, is_erring)


def _list_members(module: ModuleType) -> Iterator[tuple[Subject, Explainer]]:
    registered = [f for f, _, _ in planted.FAULTS.values() if f.__module__ == module.__name__]
    for explainer in [*registered, *getattr(module, "FAULTY", ())]:
        yield _create_subject(explainer, module, is_faulty=True), explainer
    for explainer in getattr(module, "CORRECT", ()):
        yield _create_subject(explainer, module, is_faulty=False), explainer


SUBJECTS = sorted(
    subject
    for module_info in pkgutil.walk_packages(subjects.__path__, "subjects.")
    for subject, _ in _list_members(importlib.import_module(module_info.name))
)
