"""Loads an audit's table, background and values, from files or from memory."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from conformance.auditing.features import align_background, select_features
from conformance.auditing.files import read_table
from conformance.auditing.predictor import UserModel
from conformance.auditing.schema import Schema
from conformance.auditing.table import Table, scan_table


@dataclass(frozen=True)
class TableLoader:
    """The model and the options of `conformance.audit` that determine how tables are read."""

    model: UserModel
    targets: Sequence[str] = ()
    categorical: Sequence[str] = ()
    decimal: str | None = None
    encoding: str | None = None

    @property
    def schema(self) -> Schema:
        model, fitted = self.model, self.model.fitted_categories
        # A bare library estimator reads text only in the columns that it records as categorical.
        has_known_types = model.kind and not model.is_pipeline and not fitted.unassigned_levels
        return Schema(
            names=model.feature_names,
            fitted=fitted,
            categorical=() if has_known_types else self.categorical,
            excluded=self.targets,
        )

    def load_table(self, data: Any, seed: int, background: Any = None) -> Table:
        """Load the table and its background, each a path, a data frame or a matrix."""
        data, notes = self.read_source(data, self.schema)
        features, category_notes = select_features(data, self.model, self.targets)
        notes += category_notes
        if background is not None:
            schema = replace(self.schema, table=features if hasattr(features, "columns") else None)
            background, file_notes = self.read_source(background, schema)
            background, category_notes = select_features(
                background, self.model, self.targets, "the background", requires_targets=False
            )
            notes += [*(f"In the background: {note}" for note in file_notes), *category_notes]
            background = align_background(background, features)
        return scan_table(features, self.model, self.categorical, seed, background, notes)

    def load_values(self, source: Any) -> Any:
        """Read a file of attributions. Return any other `source` unchanged."""
        return self.read_source(source, Schema(self.model.feature_names))[0]

    def read_source(self, source: Any, schema: Schema) -> tuple[Any, list[str]]:
        """Return every column of `source` if it is a path, else `source`, and notes."""
        if not isinstance(source, str | os.PathLike):
            return source, []
        return read_table(Path(source), schema, self.decimal, self.encoding)
