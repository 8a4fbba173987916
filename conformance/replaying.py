"""Runs saved failures again: from a results file, or from a reproduction script."""

import functools
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from conformance import registry
from conformance.api import PathArgument, resolve_target
from conformance.audit_replay import restore_audit_case
from conformance.core.decorator import Declaration, Explainer
from conformance.core.family import Family
from conformance.core.records import FORMAT, Failure, Results, SavedCase, Verdict, split_by_cause
from conformance.engine.evaluation import Undecided
from conformance.engine.loading import Target, import_target_module
from conformance.engine.runner import Runner
from conformance.engine.trials import TrialSource
from conformance.errors import UsageError, format_exception
from conformance.migration import migrate_saved_case
from conformance.options import Options
from conformance.report.report import Report
from conformance.report.storage import locate_results, read_results
from conformance.report.terminal import format_comparison_rows
from conformance.saved_targets import locate_trusted_target
from conformance.serialization import convert_document, encode_json

# Given a name and a stored import path, returns the target under the rules of the caller.
type LocateTarget = Callable[[str, str | None], Target]


class _ReplaySource(TrialSource):
    """Selects the family of the saved case, which may be the audit's family of the explainer."""

    def __init__(self, options: Options, saved: SavedCase, locate: LocateTarget) -> None:
        super().__init__(options)
        self._saved, self._locate = saved, locate

    def select_family(self, name: str, declaration: Declaration) -> Family:
        law_id, law_file = self._saved.law, self._saved.law_file
        if law_file and registry.find_law(law_id) is None:  # the target has not registered it
            import_target_module(self._locate(f"the law {law_id}", f"{law_file}:check"))
        family = super().select_family(name, declaration)
        if (law := registry.find_law(law_id)) is None:
            raise UsageError(f"the saved case is for {registry.describe_unknown_law(law_id)}")
        if law.family not in (family.name, family.audit_family):
            raise UsageError(
                f"{name} is a {family.name} explainer, and the saved case is for {law.id}"
            )
        return registry.get_family(law.family)


def replay(
    results: PathArgument,
    explainer: Explainer | str | None = None,
    *,
    model: Any = None,
    data: Any = None,
    values: Any = None,
    background: Any = None,
) -> Report:
    """Run the failures saved in a results.json again, on their own explainer or on `explainer`.

    The failures of an audit need its `model` and `data`, and its `values` and `background` if it
    had any. Raises `UsageError` if a failure cannot be replayed.
    """
    stored, directory = read_results(Path(results)), locate_results(Path(results)).parent
    import_paths = {record.name: record.import_path for record in stored.explainers}
    sources = {"model": model, "data": data, "values": values, "background": background}

    def replay_failure(name: str, failure: Failure) -> Verdict:
        return replay_saved_case(
            encode_json(failure.saved),
            name,
            import_path=import_paths.get(name, name if ":" in name else None),
            locate=functools.partial(locate_trusted_target, report_directory=directory),
            explainer=explainer,
            sources=sources,
        )

    parts = split_by_cause(stored.results)
    verdicts = [replay_failure(part.explainer, part.failure) for part in parts if part.failure]
    if not verdicts:
        raise UsageError(f"{results} holds no saved failure")
    return Report(Results(FORMAT, tuple(verdicts)))


def replay_saved_case(
    saved_json: str | bytes,
    name: str,
    *,
    import_path: str | None,
    locate: LocateTarget,
    explainer: Explainer | str | None,
    sources: dict[str, Any],
) -> Verdict:
    """Replay a failure of the explainer `name`, on `explainer` if that is given.

    `sources` holds an audit's model and tables.
    """
    saved = _decode_saved_case(saved_json)
    options = Options(saved.seed, saved.profile, timeout=saved.timeout)
    try:
        with (
            restore_audit_case(saved, name, sources) as restored,
            closing(Runner(options, None, _ReplaySource(options, saved, locate))) as runner,
        ):
            target = restored.target or (
                locate(name, import_path) if explainer is None else resolve_target(explainer)
            )
            (target_name, _), *_ = runner.add_targets([target])
            ready = restored.saved
            if ready is saved:  # only now are the claims known, and a family in the target's file
                ready = _decode_saved_case(
                    saved_json, runner.explainers[target_name].claims.precision
                )
            return restored.finalize_verdict(_replay_case(runner, target_name, ready))
    except UsageError:
        raise
    except Exception as error:
        message = f"the saved case for {saved.law} cannot be run: {format_exception(error)}"
        raise UsageError(message) from error


def _decode_saved_case(saved_json: str | bytes, precision: str = "float64") -> SavedCase:
    try:
        document = migrate_saved_case(msgspec.json.decode(saved_json), precision)
        return convert_document(document, SavedCase)
    except msgspec.DecodeError as error:
        raise UsageError(f"SAVED_CASE is not a saved case: {error}") from None


def _replay_case(runner: Runner, name: str, saved: SavedCase) -> Verdict:
    evaluator = runner.get_evaluator(name)
    result = evaluator.replay_case(saved)
    verdict = evaluator.create_verdict(registry.get_law(saved.law))
    verdict = replace(verdict, versions=runner.records[name].versions)
    if isinstance(result, Undecided):
        return replace(verdict, note=result.reason, undecided=result.reason)
    if isinstance(result, Failure):
        return replace(verdict, status=result.status, cases=1, failure=result)
    note = "; ".join(f"{label} {text}" for label, text in format_comparison_rows(result) if text)
    return replace(verdict, status="pass", cases=1, note=note)
