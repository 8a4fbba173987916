"""Restores an audit's saved case from the model and the tables that the user names."""

import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace

from conformance.auditing import references
from conformance.auditing.case import AuditCase
from conformance.auditing.dataset import compute_fingerprint, write_model
from conformance.auditing.inputs import AuditInputs, create_model_directory
from conformance.auditing.model import AuditedModel
from conformance.core.records import AuditSource, SavedCase, Verdict
from conformance.engine.loading import Target
from conformance.errors import UsageError
from conformance.families.shapley.audit.given_values import EXPLAINER_NAME, GivenValues
from conformance.families.shapley.audit_case import ShapleyAuditCase


class RestoredCase(NamedTuple):
    saved: SavedCase
    target: Target | None  # only for precomputed values
    finalize_verdict: Callable[[Verdict], Verdict]  # converts a verdict to its stored form


@contextlib.contextmanager
def restore_audit_case(
    saved: SavedCase, name: str, sources: dict[str, Any]
) -> Iterator[RestoredCase]:
    """Yield `saved` in a form that can run inside the context. Only an audit's case changes.

    `name` is the explainer's. `sources` is the argument of `AuditInputs`.
    """
    if saved.source:
        with create_model_directory() as directory:
            yield _restore_from_table(saved, saved.source, name, sources, directory)
    elif isinstance(case := saved.trial.case, AuditCase):
        content = _read_stored_model(case.score.model, sources["model"])
        with create_model_directory() as directory:
            path = write_model(case.score.model, content, directory).path
            restored = references.set_model_path(saved, path)
            yield RestoredCase(restored, None, references.clear_model_paths)
    else:
        yield RestoredCase(saved, None, lambda verdict: verdict)


def _restore_from_table(
    saved: SavedCase, source: AuditSource, name: str, sources: dict[str, Any], directory: Path
) -> RestoredCase:
    required = ["model", "data"]
    if name == EXPLAINER_NAME:
        required.append("values")
    if source.background_hash:
        required.append("background")
    if any(sources[key] is None for key in required):
        options = " ".join(f"--{key} FILE" for key in required)
        raise UsageError(f"an audit's report holds no model and no table; replay it with {options}")
    inputs = AuditInputs(sources, source.settings, saved.seed, directory)
    inputs.verify_source(source)
    restored, target = references.restore_saved_case(saved, inputs.dataset), None
    if name == EXPLAINER_NAME and isinstance(case := restored.trial.case, ShapleyAuditCase):
        values = GivenValues(inputs.values, inputs.dataset, saved.seed)
        case = values.update_case(case)
        restored = replace(restored, trial=replace(restored.trial, case=case))
        target = Target(name, function=values.create_explainer([case]))

    def finalize_verdict(verdict: Verdict) -> Verdict:
        return references.replace_rows_with_indices(verdict, inputs.dataset, source)

    return RestoredCase(restored, target, finalize_verdict)


def _read_stored_model(model: AuditedModel, path: object) -> bytes:
    """Read the pickle that release 0.3.0 stored beside an audit, if the user names it as `path`."""
    if isinstance(path, str | Path) and Path(path).is_file():
        content = Path(path).read_bytes()
        if compute_fingerprint(content) == model.fingerprint:
            return content
    raise UsageError(
        f"this audit stored its model as repro/{model.file_name}, and loading that runs code "
        "from it; if you trust the report, name that file with --model"
    )
