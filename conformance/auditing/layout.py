"""Locates the header and the separator of a delimited text file."""

import csv
import statistics
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from conformance.auditing.cells import list_decimal_marks
from conformance.auditing.names import normalize_name, normalize_text
from conformance.errors import DataError, UsageError

SEARCHED_LINE_COUNT = 50
SEPARATORS = ",;\t|"


@dataclass(frozen=True, kw_only=True)
class Layout:
    start_line: int
    separator: str
    cells: list[str]  # of the first line of the table
    matched_name_count: int
    is_padded: bool  # a space follows each separator

    @property
    def has_header(self) -> bool:
        """A line of numbers is data, unless they are the model's names or pandas's defaults."""
        cells = [cell.strip() for cell in self.cells]
        return (
            self.matched_name_count == len(cells)
            or cells == [str(index) for index in range(len(cells))]
            or not all(list_decimal_marks([cell]) for cell in cells if cell)
        )


def list_layouts(lines: Sequence[str], names: Sequence[str], separators: str) -> list[Layout]:
    """Return the best layout of `lines`, or several if they tie.

    The table starts at the first line with the most of the model's `names`. Without a match, it
    starts at the first line that has the median number of cells, at least half of them filled.
    """
    exact_names, normalized_names = {*names}, {*map(normalize_name, names)}
    ranked = []
    for separator in separators:
        rows = [next(csv.reader([line], delimiter=separator), []) for line in lines]
        filled = {index: row for index, row in enumerate(rows) if "".join(row).strip()}
        cell_count = statistics.median_high([*map(len, filled.values())] or [0])
        for index, row in filled.items():
            match_count = len(normalized_names & {*map(normalize_name, row)}) if names else 0
            is_filled = 2 * sum(bool(cell.strip()) for cell in row) >= len(row)
            is_padded = len(row) > 1 and all(
                cell.startswith(" ") and cell not in exact_names for cell in row[1:] if cell
            )
            # A comma may also be a decimal mark, so another separator takes precedence.
            rank = (match_count, len(row) == cell_count > 1, is_filled, -index, separator != ",")
            layout = Layout(
                start_line=index,
                separator=separator,
                cells=row,
                matched_name_count=match_count,
                is_padded=is_padded and any(row[1:]),
            )
            ranked.append((rank, layout))
    best_rank = max((rank for rank, _ in ranked), default=None)
    layouts = [layout for rank, layout in ranked if rank == best_rank]
    return layouts if any(len(layout.cells) > 1 for layout in layouts) else layouts[:1]


def find_layout(path: Path, lines: Sequence[str], names: Sequence[str], separators: str) -> Layout:
    layouts = list_layouts(lines, names, separators)
    if not layouts:
        raise UsageError(f"{path} is empty")
    if len(layouts) > 1:
        choices = " or ".join(repr(layout.separator) for layout in layouts)
        raise UsageError(f"the separator of {path} may be {choices}; save it with commas")
    layout = layouts[0]
    cells = [cell for cell in layout.cells if cell.strip()]
    counts = Counter(map(normalize_text, cells))
    # The model itself may have two names that differ only in letter case.
    distinct_names = {cell for cell, count in Counter(cells).items() if count == 1} & {*names}
    repeated = [c for c in cells if counts[normalize_text(c)] > 1 and c not in distinct_names]
    if repeated and layout.has_header:
        summary = f"{path} has two columns named alike; give each column a distinct name"
        raise DataError(summary, repr(repeated[0].strip()))
    return layout
