"""scoreboard.json and scoreboard.html: the results of each library adapter's latest run."""

import base64
from collections.abc import Iterable
from pathlib import Path

import msgspec
from packaging.version import InvalidVersion, Version

from conformance import registry
from conformance.core.records import Outcome, Status
from conformance.errors import UsageError
from conformance.report import formatting
from conformance.report.output_directory import (
    is_generated_page,
    lock_directory,
    replace_files,
    validate_output_files,
)
from conformance.report.storage import read_format
from conformance.report.templating import TEMPLATES

FORMAT = 1
DATA_FILE, PAGE_FILE = "scoreboard.json", "scoreboard.html"


class Cell(msgspec.Struct, frozen=True, omit_defaults=True):
    law: str
    status: Status
    cases: int
    note: str = ""


class Listing(msgspec.Struct, frozen=True):
    """A finding, with the script that reproduced it and that script's output."""

    title: str
    laws: tuple[str, ...]
    file: str
    script: str
    printed: str


class Entry(msgspec.Struct, frozen=True):
    name: str
    release: str  # of the explainer's library
    summary: str
    promise: str
    family: str
    claims: str
    versions: dict[str, str]
    seed: int
    profile: str
    outcome: Outcome
    cells: tuple[Cell, ...]
    findings: tuple[Listing, ...]
    unconfirmed: int = 0  # findings that their scripts did not reproduce; they are not listed

    def __post_init__(self) -> None:
        try:
            Version(self.release)
        except InvalidVersion:
            raise ValueError(f"release={self.release!r} is not a release number") from None

    def is_newer_than(self, release: str) -> bool:
        return Version(self.release) > Version(release)


class Scoreboard(msgspec.Struct, frozen=True):
    format: int
    explainers: tuple[Entry, ...]


def read_scoreboard(path: Path) -> tuple[Entry, ...]:
    file = path / DATA_FILE if path.is_dir() else path
    return read_format(file, Scoreboard, FORMAT, "a scoreboard").explainers


def load_entries(directory: Path) -> dict[str, Entry]:
    """Return the entries in `directory`. Raises `UsageError` if it cannot be written to."""
    validate_output_files(directory, {PAGE_FILE: is_generated_page})
    if not (directory / DATA_FILE).exists():
        return {}
    try:
        return {entry.name: entry for entry in read_scoreboard(directory)}
    except UsageError as error:
        raise UsageError(f"{error}; move it or use another folder") from None


def add_entries(directory: Path, new_entries: Iterable[Entry]) -> None:
    """Add `new_entries`. Each replaces the entry of its name, unless that has a newer release."""
    with lock_directory(directory):
        entries = load_entries(directory)
        for entry in new_entries:
            if not entries.get(entry.name, entry).is_newer_than(entry.release):
                entries[entry.name] = entry
        board = Scoreboard(FORMAT, tuple(entries[name] for name in sorted(entries)))
        data = msgspec.json.format(msgspec.json.encode(board), indent=1) + b"\n"
        replace_files(
            directory,
            {directory / DATA_FILE: data, directory / PAGE_FILE: _render_page(board).encode()},
        )


def _is_note_shown(cell: Cell) -> bool:
    """Return whether the note of `cell` says why it is undecided, or which input was declined."""
    if cell.status == "inconclusive":
        return True
    law = registry.find_law(cell.law) if cell.note else None
    return law is not None and law.reports_errors


def _render_page(board: Scoreboard) -> str:
    families: dict[str, list[Entry]] = {}
    for entry in board.explainers:
        families.setdefault(entry.family, []).append(entry)
    return TEMPLATES.get_template("report/templates/scoreboard.html").render(
        entries=board.explainers,
        families=sorted(families.items(), key=lambda item: -len(item[1])),
        is_note_shown=_is_note_shown,
        formatting=formatting,
        encode_base64=lambda text: base64.b64encode(text.encode()).decode(),
    )
