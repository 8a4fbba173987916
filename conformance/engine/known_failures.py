"""Reads the known failures in pyproject.toml, and applies them to verdicts."""

import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec.structs import replace

from conformance import registry
from conformance.core.records import Verdict
from conformance.engine.invoker import Description
from conformance.engine.loading import Target
from conformance.errors import UsageError

_TABLE = "known-failures"


class Entry(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    reason: Annotated[str, msgspec.Meta(pattern=r"\S")]
    # None for the plain form, which covers one cause with the status "fail".
    causes: Annotated[tuple[str, ...], msgspec.Meta(min_length=1)] | None = None


@dataclass(frozen=True)
class KnownFailures:
    file: Path
    entries: dict[tuple[str, str], Entry]  # by explainer, or "" for all of them, and law

    def select_entries(self, target: Target, description: Description) -> dict[str, Entry]:
        """Return the entries for an explainer by law, however it was named on this run."""
        attribute = (target.import_path or "").rpartition(":")[2]

        def is_target(name: str) -> bool:
            location, _, function_name = name.rpartition(":")
            if name in ("", target.name) or not location:
                return name in ("", target.name)
            if function_name != attribute or description.file is None:
                return False
            file = Path(description.file).resolve()
            if location.endswith(".py"):
                return (self.file.parent / location).resolve() == file
            parts = tuple(location.split("."))
            return (
                location == description.module or file.with_suffix("").parts[-len(parts) :] == parts
            )

        entries = {
            law: self.entries[key, law] for key, law in sorted(self.entries) if is_target(key)
        }
        for law in entries:
            if registry.find_law(law) is None:
                raise UsageError(
                    f"{self.file}: {_TABLE} names {registry.describe_unknown_law(law)}"
                )
        return entries


def read_known_failures(start: Path | None) -> KnownFailures:
    """Read the nearest pyproject.toml at or above the directory `start`."""
    files = [directory / "pyproject.toml" for directory in (start, *start.parents)] if start else []
    if (file := next(filter(Path.is_file, files), None)) is None:
        return KnownFailures(Path(), {})
    try:
        document = tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise UsageError(f"cannot read {file}: {error}") from None
    tools = document.get("tool", {})
    settings = tools.get("conformance", {}) if isinstance(tools, dict) else {}
    if not isinstance(settings, dict) or set(settings) - {_TABLE}:
        raise UsageError(f"{file}: [tool.conformance] takes only the table {_TABLE!r}")
    if not isinstance(table := settings.get(_TABLE, {}), dict):
        raise UsageError(f'{file}: {_TABLE} must be a table of "law id" = "reason"')

    entries = {}
    for key, value in _flatten_table(table):
        parts = key.split(".")
        explainer, law = ".".join(parts[:-2]), ".".join(parts[-2:])
        try:
            fields = value if isinstance(value, dict) else {"reason": value}
            entries[explainer, law] = msgspec.convert(fields, Entry)
        except msgspec.ValidationError as error:
            raise UsageError(
                f'{file}: the known failure {law} needs a reason, as "text" or as '
                f'{{ causes = ["id"], reason = "text" }}: {error}'
            ) from None
    return KnownFailures(file, entries)


def _flatten_table(table: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """Join nested keys with dots, as TOML reads an unquoted law id as nested tables."""
    for key, value in table.items():
        if isinstance(value, dict) and not value.keys() & {*Entry.__struct_fields__}:
            yield from ((f"{key}.{inner}", reason) for inner, reason in _flatten_table(value))
        else:
            yield key, value


def apply_known_failure(verdict: Verdict, entry: Entry | None) -> Verdict:
    """Mark the failures that `entry` covers. Any other failure keeps its status."""
    if entry and verdict.status == "pass":
        note = f"It passes, but is recorded as a known failure ({entry.reason}). Remove that entry."
        return replace(verdict, status="error", note=note)
    if entry is None or verdict.failure is None:
        return verdict
    if entry.causes is None:
        covered = [failure for failure in verdict.failures if failure.status == "fail"][:1]
    else:
        covered = [failure for failure in verdict.failures if {*failure.causes} <= {*entry.causes}]
    uncovered = [failure for failure in verdict.failures if failure not in covered]
    first, *further = [*uncovered, *(replace(failure, is_known=True) for failure in covered)]
    verdict = replace(verdict, failure=first, further=tuple(further))
    if uncovered:
        causes = ", ".join(cause for failure in uncovered for cause in failure.causes)
        note = f"Its known-failure entry ({entry.reason}) does not cover {causes}. {verdict.note}"
        return replace(verdict, status=first.status, note=note.strip())
    if verdict.undecided:
        note = f"Apart from its known failure ({entry.reason}): {verdict.undecided}"
        return replace(verdict, status="inconclusive", note=note)
    seen = {cause for failure in covered for cause in failure.causes}
    unseen = ", ".join(cause for cause in entry.causes or () if cause not in seen)
    note = f"{entry.reason} (not seen in this run: {unseen})" if unseen else entry.reason
    return replace(verdict, status="known", note=note)
