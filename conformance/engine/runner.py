"""One run: several explainers, the selected laws, and the processes that serve them."""

import contextlib
import dataclasses
import importlib.metadata
import platform
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

import msgspec
from msgspec.structs import replace

from conformance import registry
from conformance.core.records import ExplainerRecord, Verdict
from conformance.engine.client import ExplainerClient
from conformance.engine.evaluation import LawEvaluator
from conformance.engine.known_failures import Entry, apply_known_failure, read_known_failures
from conformance.engine.loading import Target
from conformance.engine.process import ProcessPool
from conformance.engine.trials import ExplainerInfo, TrialSource
from conformance.engine.versions import read_versions
from conformance.errors import UsageError
from conformance.options import Options

type Task = tuple[str, str]  # an explainer's name and a law's id


class Runner:
    def __init__(
        self, options: Options, directory: Path | None, source: TrialSource | None = None
    ) -> None:
        """Known failures are read from the pyproject.toml at or above `directory`, if any."""
        self.options = options
        self.explainers: dict[str, ExplainerInfo] = {}
        self.records: dict[str, ExplainerRecord] = {}
        self.known_entries: dict[str, dict[str, Entry]] = {}  # by explainer and law
        self._source = source or TrialSource(options)
        self._known_failures = read_known_failures(directory)
        self._pool = ProcessPool(options)
        self._clients: dict[str, ExplainerClient] = {}
        self._idle_clients: dict[str, ExplainerClient] = {}  # that no evaluator has used yet
        self._thread_state = threading.local()

    def preload_target(self, target: Target) -> None:
        """Start importing `target` in the background, before `add_targets` waits for it."""
        if target.name not in self._clients:
            self._pool.start_spare(target)

    def add_targets(self, targets: Sequence[Target]) -> list[Task]:
        """Load `targets`, and return their tasks. Adding a target again loads nothing."""
        names = dict.fromkeys(self.add_target(target) for target in targets)
        # Only now are the laws that the targets' own modules define registered.
        registry.validate_laws()
        for law_id in self.options.laws:
            if registry.find_law(law_id) is None:
                raise UsageError(f"cannot select {registry.describe_unknown_law(law_id)}")
        for name in names:
            client = self._clients[name]
            entries = self._known_failures.select_entries(client.target, client.description)
            self.known_entries[name], self.records[name] = entries, self._create_record(name)
        return [(name, law_id) for name in names for law_id in self._select_laws(name)]

    def add_target(self, target: Target) -> str:
        """Load `target` and return its name, with a number if another target has that name."""
        base_name, number = target.name, 1
        while client := self._clients.get(target.name):
            known = client.target
            if known.function is target.function and known.import_path == target.import_path:
                return target.name
            number += 1
            target = dataclasses.replace(target, name=f"{base_name} ({number})")
        name, client = target.name, ExplainerClient(target, self._pool)
        declaration = client.description.declaration
        family = self._source.select_family(name, declaration)
        registry.validate_family(family)
        self.explainers[name] = ExplainerInfo(name, family, declaration.claims)
        self._clients[name] = self._idle_clients[name] = client
        return name

    def run_tasks(self, tasks: Sequence[Task]) -> Iterator[Verdict]:
        """Yield the verdict of each task as it finishes."""
        if self.options.jobs == 1:
            yield from map(self.run_task, tasks)
            return
        executor = ThreadPoolExecutor(self.options.jobs)  # each thread waits on its own process
        try:
            for future in as_completed([executor.submit(self.run_task, task) for task in tasks]):
                yield future.result()
        finally:
            executor.shutdown(wait=False, cancel_futures=True)

    def run_task(self, task: Task) -> Verdict:
        name, law = task[0], registry.get_law(task[1])
        evaluator, versions = self.get_evaluator(name), self.records[name].versions
        if screened := self._source.screen_law(evaluator.explainer, law):
            status, note = screened
            return replace(
                evaluator.create_verdict(law), status=status, note=note, versions=versions
            )
        verdict = replace(evaluator.evaluate_law(law), versions=versions)
        verdict = apply_known_failure(verdict, self.known_entries[name].get(law.id))
        return self._source.review_verdict(evaluator.explainer, law, verdict)

    def get_evaluator(self, name: str) -> LawEvaluator:
        """Return this thread's evaluator. It keeps only one, so processes do not accumulate."""
        evaluator: LawEvaluator | None = getattr(self._thread_state, "evaluator", None)
        if evaluator is None or evaluator.explainer.name != name:
            if evaluator:
                evaluator.client.close()
            self._thread_state.evaluator = evaluator = self.create_evaluator(name)
        return evaluator

    def create_evaluator(self, name: str) -> LawEvaluator:
        """Return an evaluator whose process has made no call yet."""
        client = self._idle_clients.pop(name, None) or self._clients[name].clone_with_new_process()
        entries = self.known_entries.get(name, {})
        return LawEvaluator(self.explainers[name], client, self._source, self.options, entries)

    def close(self) -> None:
        self._pool.close()

    def _select_laws(self, name: str) -> list[str]:
        laws, selected = registry.list_laws(self.explainers[name].family.name), self.options.laws
        if selected and not any(law.id in selected for law in laws):
            return []
        return [law.id for law in laws if not selected or law.id in selected or law.reports_errors]

    def _create_record(self, name: str) -> ExplainerRecord:
        target, description = self._clients[name].target, self._clients[name].description
        _, family, claims = self.explainers[name]
        versions = {"python": platform.python_version()}
        for distribution in ("xai-conformance", "numpy", "hypothesis"):
            with contextlib.suppress(importlib.metadata.PackageNotFoundError):
                versions[distribution] = importlib.metadata.version(distribution)
        modules = [target.library, *claims.list_model_modules(), *self._source.list_model_modules()]
        return ExplainerRecord(
            name=name,
            family=family.name,
            claims=msgspec.json.decode(msgspec.json.encode(claims)),
            laws=tuple(law.id for law in registry.list_laws(family.name)),
            versions=versions | read_versions(filter(None, modules)) | description.library_versions,
            coverage_gaps=tuple(family.list_coverage_gaps(claims)),
            import_path=target.portable_import_path,
            standalone_source=target.standalone_source,
            takes_seed=description.declaration.takes_seed,
        )
