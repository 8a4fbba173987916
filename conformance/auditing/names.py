"""Matches column names and categories regardless of letter case and spacing."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence

_MAX_LISTED_NAMES = 8


def normalize_text(text: object) -> str:
    return " ".join(unicodedata.normalize("NFKC", str(text)).split()).casefold()


def normalize_name(name: object) -> str:
    """Normalize `name`, with underscores for spaces, as in the names that LightGBM stores."""
    return normalize_text(name).replace(" ", "_")


def group_spellings(levels: Iterable[object]) -> dict[str, list[str]]:
    """Group the strings among `levels` by their normalized text."""
    groups = defaultdict(list)
    for level in levels:
        if isinstance(level, str):
            groups[normalize_text(level)].append(level)
    return dict(groups)


def format_names(names: Sequence[object]) -> str:
    listed = ", ".join(map(repr, names[:_MAX_LISTED_NAMES]))
    return listed if len(names) <= _MAX_LISTED_NAMES else f"{listed}, ..."


def format_counts(counts: dict[object, int]) -> str:
    """Format a count for each column name, as in `port (2), deck (1)`."""
    items = [f"{name} ({count})" for name, count in counts.items()]
    listed, remainder = ", ".join(items[:_MAX_LISTED_NAMES]), len(items) - _MAX_LISTED_NAMES
    return f"{listed} and {remainder} more columns" if remainder > 0 else listed
