"""Reads exported Shapley values, their base values, and their rounding."""

import math
import re
from typing import Any, NamedTuple

import numpy as np

from conformance.auditing.dataset import AuditDataset
from conformance.auditing.features import match_columns
from conformance.errors import UsageError
from conformance.models.formulas import Array

_BASE_COLUMN = re.compile(r"(shap.?)?(base(.?values?|line)?|expected.?values?|bias)", re.IGNORECASE)
_ROUNDING_SAMPLE_ROWS = 200


class Export(NamedTuple):
    values: Array  # a row for each row of the table, and a column for each feature
    base_values: Array | None


def parse_export(source: Any, dataset: AuditDataset) -> Export:
    """Parse `source`, which is a data frame, an array or a `shap.Explanation`."""
    names = [column.name for column in dataset.table.columns]
    row_count, output_count = dataset.table.row_count, dataset.output_count
    base_source, order = getattr(source, "base_values", None), None
    if hasattr(source, "columns") and any(isinstance(name, str) for name in source.columns):
        source, base_source = _split_frame(source, names)
    elif hasattr(source, "base_values"):
        source_names = [] if source.feature_names is None else [*map(str, source.feature_names)]
        if sorted(source_names) == sorted(names):
            indices = {name: index for index, name in enumerate(source_names)}
            order = [indices[name] for name in names]
        source = source.values
    try:
        values = np.asarray(source, dtype=np.float64)
        bases = None if base_source is None else np.asarray(base_source, dtype=np.float64)
    except TypeError, ValueError:
        raise UsageError("the table of values holds something other than numbers") from None
    if values.shape == (row_count, len(names), output_count):  # with an axis of outputs
        outputs = dataset.predict_explained(dataset.table.load_rows(slice(None)))[1]
        values = values[np.arange(row_count), :, outputs]
        if bases is not None and bases.shape in ((output_count,), (row_count, output_count)):
            bases = np.broadcast_to(bases, (row_count, output_count))[np.arange(row_count), outputs]
    if values.shape != (row_count, len(names)) or not np.isfinite(values).all():
        raise UsageError(
            f"the values must be {row_count} rows of {len(names)} numbers, one for each row "
            f"of the table, with none missing; their shape is {values.shape}"
        )
    if bases is not None and (bases.size not in (1, row_count) or not np.isfinite(bases).all()):
        raise UsageError(f"the base values must be 1 or {row_count} numbers, with none missing")
    return Export(
        values=values if order is None else values[:, order],
        base_values=None if bases is None else np.broadcast_to(bases.ravel(), row_count),
    )


def estimate_rounding(values: Array) -> float:
    """Return half the last digit that a file has kept, in decimals or in significant digits."""
    sample = values[:_ROUNDING_SAMPLE_ROWS].ravel()
    # A rounded float32 has its few digits only in that precision.
    to_stored = np.float32 if (sample.astype(np.float32) == sample).all() else np.float64

    def has_digits(count: int) -> bool:
        return all(to_stored(f"{value:.{count}g}") == value for value in sample)

    decimals = next((k for k in range(2, 13) if (to_stored(sample.round(k)) == sample).all()), 15)
    digits = next(filter(has_digits, range(3, 9)), 17)
    max_exponent = math.ceil(math.log10(float(np.abs(values).max()) or 1.0))
    return 0.5 * 10.0 ** max(-decimals, max_exponent - digits)


def _split_frame(frame: Any, names: list[str]) -> tuple[Any, Any]:
    """Return the columns `names` of `frame`, and its base-value column or None."""
    other_names = frame.columns.difference(names, sort=False)
    bases = [name for name in other_names if _BASE_COLUMN.fullmatch(str(name))]
    if len(bases) > 1:
        raise UsageError(f"the table of values has {len(bases)} base-value columns: {bases}")
    ignored = [name for name in other_names if name in bases or "base" in str(name).casefold()]
    values = match_columns(frame, names, ignored, "the table of values")
    return values, frame[bases[0]] if bases else None
