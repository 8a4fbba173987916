"""The families and laws of this process, whether built in or from a plug-in."""

import difflib
import functools
import importlib
import importlib.metadata
import inspect
import re
from collections.abc import Callable
from typing import Any

from conformance.core.case import Case
from conformance.core.common_laws import create_law, list_common_laws
from conformance.core.family import Family
from conformance.core.law import Check, Law
from conformance.core.trial import ALL_DIMENSIONS
from conformance.errors import UsageError, format_exception

PLUGIN_GROUP, EXPLAINER_GROUP = "conformance.plugins", "conformance.explainers"

# The module that registers each built-in family. It is imported when the family is first used.
_BUILT_IN_MODULES = {
    "shapley": "shapley.family",
    "surrogate": "surrogate.family",
    "lime_tabular": "lime_tabular.family",
    "lime_text": "lime_segments.family",
    "lime_image": "lime_segments.family",
    "counterfactual": "counterfactual.family",
    "relevance": "relevance.family",
    "eerm": "eerm.family",
    "interactions": "indices.family",
    "owen": "indices.family",
    "grouped": "indices.family",
    "banzhaf": "indices.family",
    "native": "native.family",
    "network": "network.family",
    "audit_shapley": "shapley.audit",
    "audit_native": "native.audit",
    "audit_lime_tabular": "lime_tabular.audit",
    "audit_counterfactual": "counterfactual.audit",
}
_NAME_PATTERN = "[a-z][a-z0-9_]*"

_families: dict[str, Family] = {}
_laws: dict[str, Law] = {}
_common_laws: dict[str, dict[str, Law]] = {}  # by family and id


def law[F: Check](*law_ids: str, **options: Any) -> Callable[[F], F]:
    """Register the decorated function as the law `family.name`, for each of `law_ids`.

    The first paragraph of its docstring is the law's statement. `options` are fields of `Law`.
    """
    if not law_ids or not all(isinstance(law_id, str) for law_id in law_ids):
        raise UsageError('@conformance.law needs an id, as in @conformance.law("shapley.my_law")')

    def register_check(check: F) -> F:
        for law_id in law_ids:
            register_law(create_law(law_id, check, **options))
        return check

    return register_check


def register_law(new: Law) -> None:
    """Register `new`. Its id may be taken only by an earlier execution of the same definition."""
    if not re.fullmatch(rf"{_NAME_PATTERN}\.{_NAME_PATTERN}", new.id):
        raise UsageError(f"the law id {new.id!r} must be family.name, in lower case")
    if not new.statement:
        raise UsageError(f"the law {new.id} needs a docstring, which the report shows")
    if not {*new.covers} <= {*ALL_DIMENSIONS}:
        raise UsageError(
            f"the law {new.id} has covers={new.covers!r}; choose from {ALL_DIMENSIONS}"
        )
    existing = _laws.get(new.id) or _common_laws.get(new.family, {}).get(new.id)
    if existing and not _is_same_definition(existing.check, new.check):
        raise _create_duplicate_error(existing, new)
    _laws[new.id] = new


def register_family(family: Family) -> None:
    """Register `family` and its common laws, under the tag of its case type."""
    name, case_type = family.name, family.case_type
    if case_type.__struct_config__.tag == case_type.__name__ or not re.fullmatch(
        _NAME_PATTERN, name
    ):
        raise UsageError(
            f"{case_type.__name__} needs the family's name as its tag, as in "
            f'class {case_type.__name__}(conformance.Case, frozen=True, tag="my_family")'
        )
    for member in ("feature_count", "build_arguments"):
        if getattr(case_type, member) is getattr(Case, member):
            raise UsageError(f"{case_type.__name__} must define `{member}`")
    existing = _families.get(name)
    is_reserved = name in _BUILT_IN_MODULES and not _is_own_module(case_type.__module__)
    if is_reserved or (existing and not _is_same_definition(existing.oracle, family.oracle)):
        raise UsageError(f"the family {name!r} is registered twice")
    common_laws = {common.id: common for common in list_common_laws(family)}
    for law_id in common_laws.keys() & _laws.keys():
        raise _create_duplicate_error(common_laws[law_id], _laws[law_id])
    _families[name], _common_laws[name] = family, common_laws


def find_family(name: str) -> Family | None:
    load_plugins()
    if name in _BUILT_IN_MODULES and name not in _families:
        importlib.import_module(f"conformance.families.{_BUILT_IN_MODULES[name]}")
    return _families.get(name)


def get_family(name: str) -> Family:
    if (family := find_family(name)) is None:
        raise UsageError(f"unknown family {name!r}; choose from {', '.join(list_family_names())}")
    return family


def list_family_names() -> list[str]:
    load_plugins()
    return list(_BUILT_IN_MODULES | _families)


def is_built_in_family(name: str) -> bool:
    return name in _BUILT_IN_MODULES


def list_laws(family: str) -> list[Law]:
    """Return the laws of `family` in the order of evaluation, or none if it is unknown."""
    if find_family(family) is None:
        return []
    own = [law for law in list(_laws.values()) if law.family == family]
    own.sort(key=lambda law: not is_built_in_law(law))  # whichever module was imported first
    return sorted([*own, *_common_laws[family].values()], key=lambda law: law.may_time_out)


def find_law(law_id: str) -> Law | None:
    family = law_id.partition(".")[0]
    if find_family(family) is None:
        return None
    return _laws.get(law_id) or _common_laws[family].get(law_id)


def get_law(law_id: str) -> Law:
    if (found := find_law(law_id)) is None:
        raise UsageError(f"cannot find {describe_unknown_law(law_id)}")
    return found


def is_built_in_law(law: Law) -> bool:
    return _is_own_module(getattr(law.check, "__module__", ""))


def describe_unknown_law(law_id: str) -> str:
    law_ids = [law.id for family in list_family_names() for law in list_laws(family)]
    matches = difflib.get_close_matches(law_id, law_ids, n=1)
    hint = f"did you mean {matches[0]}?" if matches else "`conformance laws` lists them"
    return f"an unknown law, {law_id!r}; {hint}"


def list_extensions() -> dict[str, str]:
    """Map each registered law and family that is not built in to the module that defines it."""
    modules = {law.id: getattr(law.check, "__module__", "") for law in _laws.values()}
    modules |= {name: family.case_type.__module__ for name, family in _families.items()}
    return {name: module for name, module in modules.items() if not _is_own_module(module)}


def validate_family(family: Family) -> None:
    """Raise `UsageError` if an explainer could pass `family` with no value compared."""
    if is_built_in_family(family.name):
        return
    if not (family.strategy or family.plan):
        raise UsageError(f"the family {family.name!r} needs a `strategy` or a `plan`")
    if not any(law.covers for law in list_laws(family.name)):
        raise UsageError(
            f"the family {family.name!r} has no law that must be decided on all sizes of input; "
            'add one with @conformance.law(..., covers=("features", "rows"))'
        )


def validate_laws() -> None:
    """Raise `UsageError` for a law that would never be evaluated, and unregister it."""
    for law in [law for law in _laws.values() if not is_built_in_law(law)]:
        if (family := find_family(law.family)) is None:
            problem = f"is for an unknown family; choose from {', '.join(list_family_names())}"
        elif not {*law.sizes} & {*family.sizes}:
            problem = f"has sizes={law.sizes}; choose from {family.sizes}"
        else:
            continue
        del _laws[law.id]  # so that an interactive session can correct it
        raise UsageError(f"the law {law.id} {problem}")


@functools.cache
def load_plugins() -> None:
    """Import the modules of the entry-point group `conformance.plugins`."""
    for entry_point in importlib.metadata.entry_points(group=PLUGIN_GROUP):
        try:
            entry_point.load()
        except Exception as error:
            raise UsageError(
                f"the plug-in {entry_point.name} = {entry_point.value} failed to import: "
                f"{format_exception(error)}"
            ) from error


def _is_own_module(module: str) -> bool:
    return module.partition(".")[0] == "conformance"


def _is_same_definition(first: Any, second: Any) -> bool:
    """Return whether two functions come from one definition that was executed twice: in a file
    that was imported under two names, or in an edited cell of a notebook.
    """
    if not (inspect.isfunction(first) and inspect.isfunction(second)):
        return first is second
    is_same_file = first.__code__.co_filename == second.__code__.co_filename
    is_same_source = is_same_file or first.__module__ == second.__module__
    return is_same_source and first.__qualname__ == second.__qualname__


def _create_duplicate_error(first: Law, second: Law) -> UsageError:
    names = [getattr(law.check, "__qualname__", repr(law.check)) for law in (first, second)]
    return UsageError(f"the law id {first.id} is registered twice: by {' and by '.join(names)}")
