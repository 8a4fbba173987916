"""Loads an audit's model and tables, and identifies them for a replay."""

import contextlib
import hashlib
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from conformance.auditing.dataset import AuditDataset
from conformance.auditing.files import read_model
from conformance.auditing.loading import TableLoader
from conformance.auditing.predictor import UserModel
from conformance.core.case import Numbers, to_tuples
from conformance.core.records import AuditSettings, AuditSource
from conformance.errors import UsageError
from conformance.paths import make_relative
from conformance.pickling import to_bytes

_PROBE_ROW_COUNT, _PROBE_TOLERANCE = 16, 1e-5  # float32 sums differ between machines


class AuditInputs:
    def __init__(
        self, sources: dict[str, Any], settings: AuditSettings, seed: int, model_directory: Path
    ) -> None:
        """`sources` has a path, an object or None for "model", "data", "values", "background"."""
        self._sources, self._settings = sources, settings
        model = sources["model"]
        self._fitted_model = read_model(Path(model)) if _is_path(model) else model
        user_model = UserModel(self._fitted_model, settings.scale)
        loader = TableLoader(
            model=user_model,
            targets=settings.target,
            categorical=settings.categorical,
            decimal=settings.decimal,
            encoding=settings.encoding,
        )
        table = loader.load_table(sources["data"], seed, sources["background"])
        self.dataset = AuditDataset(user_model, table, settings.label, model_directory)
        self.values = loader.load_values(sources["values"])  # precomputed attributions, or None

    def list_script_arguments(self) -> list[str]:
        """Return the options that name the audited files, or none if a source is not a file."""
        given = {name: source for name, source in self._sources.items() if source is not None}
        if not all(map(_is_path, given.values())):
            return []
        return [part for name, path in given.items() for part in (f"--{name}", make_relative(path))]

    def describe_source(self) -> AuditSource:
        model, table = self._sources["model"], self.dataset.table
        content = Path(model).read_bytes() if _is_path(model) else to_bytes(self._fitted_model)
        background_hash = ""
        if table.background is not None:
            background_hash = hashlib.sha256(table.background.tobytes()).hexdigest()
        return AuditSource(
            settings=self._settings,
            model_hash=hashlib.sha256(content).hexdigest(),
            data_hash=table.fingerprint,
            background_hash=background_hash,
            probe_outputs=self._predict_probe_rows(),
        )

    def verify_source(self, expected: AuditSource) -> None:
        """Raise `UsageError` unless these are the audited model and tables.

        Two pickles of one model can differ, so a model with another hash passes by its outputs.
        """
        actual = self.describe_source()
        if actual.data_hash != expected.data_hash:
            raise UsageError(
                f"data is not the audited table: its features have the hash "
                f"{actual.data_hash[:12]}, not {expected.data_hash[:12]}"
            )
        if actual.background_hash != expected.background_hash:
            raise UsageError("background is not the one that the audit was given")
        outputs, expected_outputs = np.array(actual.probe_outputs), np.array(expected.probe_outputs)
        has_equal_outputs = (
            outputs.shape == expected_outputs.shape
            and np.abs(outputs - expected_outputs).max() <= _PROBE_TOLERANCE * np.abs(outputs).max()
        )
        if actual.model_hash != expected.model_hash and not has_equal_outputs:
            raise UsageError(
                f"model is not the audited model: it has the hash {actual.model_hash[:12]}, not "
                f"{expected.model_hash[:12]}, and other outputs on the table's first rows"
            )

    def _predict_probe_rows(self) -> Numbers:
        rows = self.dataset.table.load_rows(slice(_PROBE_ROW_COUNT))
        outputs: Numbers = to_tuples(np.ravel(self.dataset.model.predict_validated(rows)))
        return outputs


@contextlib.contextmanager
def create_model_directory() -> Iterator[Path]:
    """Yield a temporary directory for the pickle from which every process loads the model."""
    with tempfile.TemporaryDirectory(prefix="conformance-") as directory:
        yield Path(directory)


def _is_path(source: object) -> bool:
    return isinstance(source, str | os.PathLike)
