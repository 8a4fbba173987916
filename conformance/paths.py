"""Removes absolute paths from what a report stores, so that it is valid in another checkout."""

import os
import re
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path

_TRACEBACK_DIRECTORY = re.compile(r'(?<=File ")(?:[A-Za-z]:)?[/\\][^"\n]*[/\\]')


def make_relative(path: str | Path) -> str:
    """Return `path` relative to the working directory, with forward slashes.

    If they share only the root, a relative path would spell out the absolute one. Return the file
    name then.
    """
    return Path(os.path.relpath(path)).as_posix() if is_nearby(path) else Path(path).name


def is_nearby(path: str | Path) -> bool:
    """Return whether `path` and the working directory are under one top-level directory."""
    top_level = Path.cwd().parts[:2]
    return Path(path).resolve().parts[: len(top_level)] == top_level


def strip_directories(text: str, directories: Iterable[str] = ()) -> str:
    """Remove `directories`, the import path, and the working, home and temporary directories from
    each path in `text`. Reduce any other path in a traceback to its file name.
    """
    candidates = {*directories, *sys.path, sys.prefix, tempfile.gettempdir()}
    candidates |= {str(Path.cwd()), str(Path.home())}
    prefixes = [path for path in map(Path, candidates) if path.is_absolute() and path.name]
    pattern = "|".join(map(re.escape, sorted(map(str, prefixes), key=len, reverse=True)))
    text = re.sub(
        rf"(?<![\w.])(?:{pattern})(?:([/\\])|(?![\w.-]))", lambda m: "" if m[1] else ".", text
    )
    return _TRACEBACK_DIRECTORY.sub("", text)
