"""`conformance.audit`: the laws on a user's own fitted model and table."""

import functools
import itertools
from collections.abc import Iterable, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, get_args, override

from msgspec.structs import replace

from conformance import api, registry
from conformance.adapters import find_adapter
from conformance.auditing.dataset import AuditDataset
from conformance.auditing.family import AuditFamily
from conformance.auditing.inputs import AuditInputs, create_model_directory
from conformance.auditing.metrics import OracleComparison, find_disagreement, measure_explainer
from conformance.auditing.references import redact_verdict, replace_rows_with_indices
from conformance.auditing.selection import CaseRequest
from conformance.core.case import Case
from conformance.core.claims import Claims
from conformance.core.decorator import Declaration, Explainer
from conformance.core.law import Law
from conformance.core.records import (
    FORMAT,
    Audit,
    AuditMetrics,
    AuditSettings,
    Results,
    Status,
    Verdict,
)
from conformance.core.trial import Size, Trial
from conformance.engine.loading import Target
from conformance.engine.runner import Runner
from conformance.engine.trials import ExplainerInfo, TrialSource
from conformance.errors import DataError, UsageError
from conformance.families.shapley.audit import given_values
from conformance.models.libraries import Scale
from conformance.options import PROFILES, Options
from conformance.report.output_directory import validate_output_directory
from conformance.report.report import Report

_MODEL_SPECIFIC_DEFAULTS, _MODEL_AGNOSTIC_DEFAULT = ("shap.tree", "shap.linear"), "shap.kernel"


def audit(
    model: Any,
    data: Any,
    explainers: Iterable[Explainer | str] | Explainer | str = (),
    *,
    target: Iterable[str] | str = (),
    scale: Scale = "margin",
    label: object = None,
    categorical: Iterable[str] | str = (),
    values: Any = None,
    background: Any = None,
    confidential: bool = False,
    decimal: str | None = None,
    encoding: str | None = None,
    seed: int = Options.seed,
    profile: str = Options.profile,
    timeout: float = Options.timeout,
    isolate: bool = Options.isolate,
    report: api.PathArgument | None = None,
) -> Report:
    """Check explainers on a fitted model and rows of its table. docs/audit.md has the options.

    The model and the tables may be paths. Raises `UsageError` if the audit cannot start. After
    Ctrl-C it writes the report of what has finished, and raises `KeyboardInterrupt`.
    """
    options = Options(seed=seed, profile=profile, timeout=timeout, isolate=isolate)
    if scale not in get_args(Scale):
        raise UsageError(f"scale={scale!r} must be 'margin' or 'probability'")
    if decimal not in (None, ".", ","):
        raise UsageError(f"decimal={decimal!r} must be '.' or ','")
    if values is None and background is not None:
        raise UsageError(
            "background is only for values that were computed elsewhere; give those too"
        )
    if report is not None:
        validate_output_directory(Path(report))
    settings = AuditSettings(
        scale=scale,
        label=None if label is None else str(label),
        target=tuple(map(str, _to_list(target))),
        categorical=tuple(map(str, _to_list(categorical))),
        decimal=decimal,
        encoding=encoding,
    )
    sources = {"model": model, "data": data, "values": values, "background": background}
    error_summary = None
    try:
        with create_model_directory() as model_directory:
            inputs = AuditInputs(sources, settings, options.seed, model_directory)
            results = _run_audit(AuditTrialSource(inputs, options), _to_list(explainers), options)
    except DataError as error:
        if not confidential:
            raise
        error_summary = error.summary
    if error_summary:  # raised outside the handler, so that `__context__` cannot quote the table
        raise UsageError(error_summary)
    if confidential:
        assert results.audit is not None
        verdicts = tuple(map(redact_verdict, results.results))
        record = replace(results.audit, is_confidential=True)
        results = replace(results, results=verdicts, audit=record)
    outcome = Report(results, script_arguments=inputs.list_script_arguments())
    if report is not None:
        outcome.write(report)
    if results.interrupted:
        raise api.InterruptedRun(outcome)
    return outcome


class AuditTrialSource(TrialSource):
    """Takes the trials from the user's table."""

    def __init__(self, inputs: AuditInputs, options: Options) -> None:
        super().__init__(options)
        self.dataset, self._options = inputs.dataset, options
        self.given_targets: list[Target] = []  # at most one, for the precomputed values
        self._given_trials: Sequence[Trial[Any]] = ()
        if inputs.values is not None:
            values = given_values.GivenValues(inputs.values, self.dataset, options.seed)
            self._given_trials = values.create_trials()
            explainer = values.create_explainer([trial.case for trial in self._given_trials])
            self.given_targets.append(Target(given_values.EXPLAINER_NAME, function=explainer))
        self.audit_source = inputs.describe_source()
        self._get_cached_trials = functools.cache(self._create_trials)

    @override
    def select_family(self, name: str, declaration: Declaration) -> AuditFamily:
        if (family_name := registry.get_family(declaration.family).audit_family) is None:
            families = map(registry.get_family, registry.list_family_names())
            names = [each.decorator.family for each in families if isinstance(each, AuditFamily)]
            raise UsageError(
                f"{name} is a {declaration.family} explainer; an audit takes {', '.join(names)}"
            )
        if not isinstance(family := registry.get_family(family_name), AuditFamily):
            raise UsageError(f"audit_family={family_name!r} must name an AuditFamily")
        return family

    @override
    def get_trials(
        self, explainer: ExplainerInfo, size: Size, round_number: int = 0
    ) -> Sequence[Trial[Case]]:
        if explainer.name == given_values.EXPLAINER_NAME:
            return self._given_trials if (size, round_number) == ("narrow", 0) else ()
        return self._get_cached_trials(_get_family(explainer), explainer.claims, size, round_number)

    @override
    def get_diagnosis_trials(self, explainer: ExplainerInfo, size: Size) -> Sequence[Trial[Case]]:
        return self.get_trials(explainer, size)

    @override
    def screen_law(self, explainer: ExplainerInfo, law: Law) -> tuple[Status, str] | None:
        if reason := _get_family(explainer).get_incompatibility(self.dataset, explainer.claims):
            return "inconclusive", f"It cannot apply here: {reason}."
        is_given = explainer.name == given_values.EXPLAINER_NAME
        if is_given and law.id not in given_values.APPLICABLE_LAWS:
            note = "It cannot apply here: a table of values cannot be asked again."
            return "not_applicable", note
        return None

    @override
    def review_verdict(self, explainer: ExplainerInfo, law: Law, verdict: Verdict) -> Verdict:
        verdict = replace_rows_with_indices(verdict, self.dataset, self.audit_source)
        return _get_family(explainer).review_verdict(self.dataset, explainer.claims, law, verdict)

    @override
    def list_model_modules(self) -> Sequence[str]:
        return self.dataset.model.list_modules()

    def _create_trials(
        self, family: AuditFamily, claims: Claims, size: Size, round_number: int
    ) -> list[Trial[Case]]:
        request = CaseRequest(
            dataset=self.dataset,
            claims=claims,
            profile=PROFILES[self._options.profile],
            seed=self._options.seed,
            size=size,
            round_number=round_number,
        )
        return family.create_trials(request)


def _get_family(explainer: ExplainerInfo) -> AuditFamily:
    assert isinstance(explainer.family, AuditFamily)
    return explainer.family


def _to_list(value: Any) -> list[Any]:
    return [value] if isinstance(value, str) or callable(value) else list(value or ())


def _run_audit(
    source: AuditTrialSource, explainers: Sequence[Explainer | str], options: Options
) -> Results:
    if explainers or source.given_targets:
        return _audit_explainers(source, explainers, options)
    default = _choose_default_explainer(source)
    results = _audit_explainers(source, [default], options)
    is_declined = any(verdict.declined for verdict in results.results)
    if not is_declined or any(verdict.cases or verdict.failure for verdict in results.results):
        return results
    note = f"{default} declines this model, so {_MODEL_AGNOSTIC_DEFAULT} was tried."
    return _audit_explainers(source, [_MODEL_AGNOSTIC_DEFAULT], options, [note])


def _choose_default_explainer(source: AuditTrialSource) -> str:
    """Return the explainer of shap that is conventional for the model."""
    for name in _MODEL_SPECIFIC_DEFAULTS:
        adapter = find_adapter(name)
        assert adapter is not None
        family = source.select_family(name, adapter.declaration)
        if family.get_incompatibility(source.dataset, adapter.declaration.claims) is None:
            return name
    return _MODEL_AGNOSTIC_DEFAULT


def _audit_explainers(
    source: AuditTrialSource,
    explainers: Sequence[Explainer | str],
    options: Options,
    notes: Sequence[str] = (),
) -> Results:
    targets = [*map(api.resolve_target, explainers), *source.given_targets]
    verdicts: list[Verdict] = []
    metrics: list[AuditMetrics] = []
    comparisons: dict[str, list[OracleComparison]] = {}
    is_interrupted = False
    with closing(Runner(options, Path.cwd(), source)) as runner:
        tasks = runner.add_targets(targets)
        # An explainer is measured directly after its laws, while its process and cache exist.
        for name, explainer_tasks in itertools.groupby(tasks, key=lambda task: task[0]):
            results = api.collect_results(runner, list(explainer_tasks))
            verdicts += results.results
            if is_interrupted := results.interrupted:
                break
            explainer = runner.explainers[name]
            family, claims = _get_family(explainer), explainer.claims
            has_harness_error = any(verdict.harness_error for verdict in verdicts)
            if has_harness_error or family.get_incompatibility(source.dataset, claims):
                continue
            try:
                trials = source.get_trials(explainer, "narrow")
                explainer_metrics, comparisons[name] = measure_explainer(
                    name, claims, family.metrics, trials, runner.get_evaluator(name).explain
                )
            except KeyboardInterrupt:
                is_interrupted = True
                break
            metrics.append(explainer_metrics)
    audit_record = Audit(
        model=source.dataset.model.description,
        model_hash=source.audit_source.model_hash,
        data_hash=source.audit_source.data_hash,
        rows=source.dataset.table.row_count,
        columns=len(source.dataset.table.columns),
        explained=source.dataset.describe_explained_output(),
        notes=_list_notes(source.dataset, notes),
        evidence=tuple(metrics),
        disagreement=find_disagreement(comparisons),
    )
    return Results(
        format=FORMAT,
        results=tuple(verdicts),
        explainers=tuple(replace(each, standalone_source=None) for each in runner.records.values()),
        interrupted=is_interrupted,
        audit=audit_record,
    )


def _list_notes(dataset: AuditDataset, run_notes: Sequence[str]) -> tuple[str, ...]:
    notes = [*dataset.table.notes, *run_notes]
    if dataset.native_view and dataset.model.is_pipeline:
        notes.append(
            "An explainer that reads the model gets the pipeline's last step, and its columns."
        )
    return tuple(notes)
