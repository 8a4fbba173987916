"""The user's model, table and explained output, from which the cases of an audit are created."""

import hashlib
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from conformance.auditing.case import AuditCase
from conformance.auditing.linearity import FLOAT32_TOLERANCE, measure_slopes
from conformance.auditing.model import AuditedModel, Column, Score
from conformance.auditing.predictor import UserModel
from conformance.auditing.table import Table
from conformance.errors import DataError, UsageError, format_exception
from conformance.models.formulas import Array
from conformance.models.notation import to_cells
from conformance.models.rounding import Precision
from conformance.pickling import to_bytes


@dataclass(frozen=True, kw_only=True)
class View:
    """The table as the input of either the whole model or, in the native view, its last step."""

    model: AuditedModel
    load_rows: Callable[[Any], Array]  # by their indices in the table
    indices: NDArray[np.intp]  # of a random sample, and then of rows with extreme or rare values
    rows: Array  # at those indices
    sample_size: int

    @property
    def feature_count(self) -> int:
        return len(self.model.columns)

    @property
    def has_missing_values(self) -> bool:
        return bool(np.isnan(self.rows).any())


class AuditDataset:
    def __init__(
        self, model: UserModel, table: Table, label: str | None, model_directory: Path
    ) -> None:
        """Pickle `model` into `model_directory`, which must exist while any case is in use."""
        self.model, self.table = model, table
        rows = np.vstack([table.sample, table.notable_rows])
        raw_scores = model.predict_validated(rows)
        scores = raw_scores.reshape(len(raw_scores), -1).astype(np.float64)
        try:
            content = to_bytes(model)
        except Exception as error:
            summary = "the model cannot be sent to another process"
            raise DataError(summary, format_exception(error)) from None
        precision: Precision = "float32" if raw_scores.dtype == np.float32 else "float64"
        probe_rows = rows if table.background is None else np.vstack([rows, table.background])
        audited_model = AuditedModel(
            fingerprint=compute_fingerprint(content),
            columns=table.columns,
            precision=precision,
            tree_count=model.tree_count,
            one_hot_groups=table.one_hot_groups,
            slopes=measure_slopes(model, probe_rows, precision, is_native=False),
            max_output=float(np.abs(scores).max()),
        )
        self.output_count: int = scores.shape[1]
        self.table_view = View(
            model=write_model(audited_model, content, model_directory),
            load_rows=table.load_rows,
            indices=np.append(table.sample_indices, table.notable_indices),
            rows=rows,
            sample_size=len(table.sample),
        )
        self.native_view, self.native_incompatibility = self._create_native_view(scores)
        self._label_index = self._find_label_index(label)

    @property
    def is_reversed(self) -> bool:
        """True if the first of two classes is explained, and the one score is the second's."""
        return self.output_count == 1 and self._label_index == 0 and bool(self.model.classes)

    def get_view(self, is_native: bool) -> View:
        if (view := self.native_view if is_native else self.table_view) is None:
            raise UsageError(
                f"an explainer that reads the model cannot apply: {self.native_incompatibility}"
            )
        return view

    def create_score(
        self, view: View, row: Array, row_index: int, column_indices: Iterable[int]
    ) -> Score:
        """Return the explained output of `row` as a function of `column_indices`."""
        score = Score(
            model=view.model,
            row=to_cells(row),
            column_indices=tuple(map(int, column_indices)),
            row_index=row_index,
        )
        if self.is_reversed:
            return replace(score, sign=-1.0, offset=float(self.model.returns_probabilities))
        if self.output_count == 1:
            return score
        if self._label_index is None and self.model.classes:
            return replace(score, output=int(view.model.predict_scores(row[None]).argmax()))
        return replace(score, output=self._label_index or 0)

    def predict_outputs(self, rows: Array) -> Array:
        """Return every output for `rows`, on the scale and with the sign that is explained."""
        scores = self.model.predict_scores(rows, is_native=False)
        return float(self.model.returns_probabilities) - scores if self.is_reversed else scores

    def predict_explained(self, rows: Array) -> tuple[Array, NDArray[np.intp]]:
        """Return the explained output of each of `rows`, and its index among the outputs."""
        scores = self.predict_outputs(rows)
        if self._label_index is None and self.model.classes:
            outputs = scores.argmax(axis=1)
        else:
            outputs = np.full(len(rows), (self._label_index or 0) if self.output_count > 1 else 0)
        return scores[np.arange(len(rows)), outputs], outputs

    def describe_explained_output(self) -> str:
        model, label_index = self.model, self._label_index
        if not model.classes:
            return "the model's output" if self.output_count == 1 else f"output {label_index or 0}"
        scale = "probability" if model.returns_probabilities else "margin (raw score)"
        if label_index is None:
            return f"the {scale} of each row's predicted class"
        return f"the {scale} of class {model.classes[label_index]}"

    def add_display_names[C: AuditCase](self, case: C) -> C:
        """Return `case` with the category names, which a report shows only for a failure."""
        model = case.score.model
        columns = list(model.columns)
        if model.is_native and self.model.is_pipeline:
            names = self._list_transformed_names(len(columns))
            for index in np.flatnonzero(case.to_arrays()[0]).tolist():  # the row's own categories
                if (masked_name := columns[index].name) != names[index]:
                    columns[index] = Column(f"{masked_name} ({names[index]})")
        else:
            for index, levels in self.table.levels.items():
                columns[index] = replace(columns[index], levels=tuple(map(str, levels)))
        return case.replace_audited_model(replace(model, columns=tuple(columns)))

    def _find_label_index(self, label: str | None) -> int | None:
        names = self.model.classes or [str(index) for index in range(self.output_count)]
        if label is None:
            return 1 if len(self.model.classes) == 2 else None
        if label not in names:
            raise UsageError(f"the model has no class {label!r}, but {', '.join(names)}")
        return names.index(label)

    def _create_native_view(self, expected_scores: Array) -> tuple[View | None, str]:
        """Return the view of the last step if it reproduces `expected_scores`, or else why not."""
        model, table_view = self.model, self.table_view
        if model.kind is None:
            name = type(model.estimator).__name__
            return None, f"it reads tree and linear estimators, and not this {name}"

        def load_rows(indices: Any) -> Array:
            rows = table_view.load_rows(indices)
            rows = model.transform_rows(rows) if model.is_pipeline else rows
            dense_rows = rows.toarray() if hasattr(rows, "toarray") else rows
            return np.asarray(dense_rows, dtype=np.float64)

        precision = table_view.model.precision
        # A float32 frame gets float32 arithmetic, and an array of the same numbers may not.
        is_float32 = precision == "float32"
        tolerance = FLOAT32_TOLERANCE * table_view.model.max_output if is_float32 else 1e-9
        try:
            is_xgboost = model.kind == "xgboost"
            if is_xgboost and hasattr(model.transform_rows(table_view.rows), "toarray"):
                return None, "XGBoost reads the zeros of this pipeline's sparse output as missing"
            rows = load_rows(table_view.indices)
            scores = model.predict_scores(rows, is_native=True)
            is_equivalent = np.allclose(scores, expected_scores, rtol=1e-6, atol=tolerance)
        except Exception:  # each library rejects an array with its own exception type
            is_equivalent = False
        if not is_equivalent:
            return None, "the model does not predict alike from an array of category codes"
        columns = table_view.model.columns
        native_model = replace(
            table_view.model,
            columns=self._create_pipeline_columns(rows.shape[1]) if model.is_pipeline else columns,
            is_native=True,
            one_hot_groups=(),
            slopes=measure_slopes(model, rows, precision, is_native=True),
        )
        view = View(
            model=native_model,
            load_rows=load_rows,
            indices=table_view.indices,
            rows=rows,
            sample_size=table_view.sample_size,
        )
        return view, ""

    def _create_pipeline_columns(self, feature_count: int) -> tuple[Column, ...]:
        """Name the last step's inputs. An index replaces the cell value in a one-hot name."""
        table_names = {column.name for column in self.table.columns}
        columns = []
        for index, name in enumerate(self._list_transformed_names(feature_count)):
            suffix = name.partition("__")[2] or name
            factors = {*re.split(r"(?:\^\d+)? |\^\d+$", suffix)}  # of a polynomial feature
            if suffix not in table_names and not factors <= {*table_names, ""}:
                prefixes = (suffix[: match.start()] for match in re.finditer("_", suffix))
                source_name = next((prefix for prefix in prefixes if prefix in table_names), "x")
                name = f"{source_name}[{index}]"
            columns.append(Column(name))
        return tuple(columns)

    def _list_transformed_names(self, feature_count: int) -> list[str]:
        transformers = self.model.model[:-1]
        try:
            return [str(name) for name in transformers.get_feature_names_out()]
        except AttributeError, ValueError:
            return [f"x{index}" for index in range(feature_count)]


def compute_fingerprint(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def write_model(model: AuditedModel, content: bytes, directory: Path) -> AuditedModel:
    """Write the pickle `content` of `model` to `directory`, and return `model` with its path."""
    path = directory.resolve() / model.file_name
    path.write_bytes(content)
    return replace(model, path=str(path))
