"""Reads, writes and merges results.json files."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from conformance.core.records import (
    FORMAT,
    SEVERITY,
    Audit,
    Change,
    ExplainerRecord,
    Results,
    Verdict,
)
from conformance.errors import UsageError
from conformance.migration import migrate_results
from conformance.report.validation import CHECKSUM_KEY, compute_checksum, find_inconsistencies
from conformance.serialization import convert_document, encode_json, parse_claims


class _Versioned(msgspec.Struct):
    format: int


class Envelope(_Versioned):
    """The fields that results have in every format."""

    results: list[msgspec.Raw]


def locate_results(path: Path) -> Path:
    return path / "results.json" if path.is_dir() else path


def encode_results(results: Results) -> bytes:
    content = encode_json(results)
    document = msgspec.json.decode(content, type=dict[str, msgspec.Raw])
    content = msgspec.json.encode(document | {CHECKSUM_KEY: compute_checksum(content)})
    return msgspec.json.format(content, indent=1) + b"\n"


def read_results(path: Path) -> Results:
    file, description = locate_results(path), "a results file"
    document = read_format(file, dict[str, Any], FORMAT, description)
    try:
        results = convert_document(migrate_results(document), Results)
    except (msgspec.ValidationError, RecursionError) as error:
        raise UsageError(f"{file} is not {description}: {error}") from None
    checksum = document.get(CHECKSUM_KEY)  # release 0.3.0 wrote none
    if checksum is None and any(verdict.versions for verdict in results.results):
        raise UsageError(f"{file} was edited after the run: its checksum is missing")
    if checksum not in (None, compute_checksum(file.read_text(encoding="utf-8-sig"))):
        raise UsageError(f"{file} was edited after the run: its checksum does not match")
    if problem := next(find_inconsistencies(results), None):
        raise UsageError(f"{file} is inconsistent: {problem}")
    return results


def read_format[T](file: Path, record_type: type[T], supported_format: int, description: str) -> T:
    try:
        text = file.read_text(encoding="utf-8-sig")
        version = msgspec.json.decode(text, type=_Versioned).format
        if version == supported_format:
            return msgspec.json.decode(text, type=record_type)
    except OSError as error:
        raise UsageError(f"cannot read {file}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise UsageError(f"cannot read {file}: it is not UTF-8 text") from None
    except (msgspec.DecodeError, RecursionError) as error:
        raise UsageError(f"{file} is not {description}: {error}") from None
    raise UsageError(
        f"{file} has format {version}, and this version reads format {supported_format}"
    )


def merge_results(shards: Sequence[Results]) -> Results:
    """Merge `shards`. Of several verdicts for one law, keep the most serious."""
    records: dict[str, ExplainerRecord] = {}
    verdicts: dict[tuple[str, str], Verdict] = {}
    for shard in shards:
        for record in shard.explainers:
            first = records.setdefault(record.name, record)
            first_claims, claims = (parse_claims(each) or each.claims for each in (first, record))
            if (first.family, first_claims) != (record.family, claims):
                raise UsageError(f"the results disagree on what {record.name} claims")
            # A later release may have more laws.
            records[record.name] = replace(
                first, laws=tuple(dict.fromkeys([*first.laws, *record.laws]))
            )
        versions = {record.name: record.versions for record in shard.explainers}
        for verdict in shard.results:
            # Release 0.3.0 stored versions for the explainer only.
            verdict = replace(
                verdict, versions=verdict.versions or versions.get(verdict.explainer, {})
            )
            kept = verdicts.setdefault((verdict.explainer, verdict.law), verdict)
            if _rank_severity(verdict) < _rank_severity(kept):
                verdicts[verdict.explainer, verdict.law] = verdict
    law_order = [(record.name, law) for record in records.values() for law in record.laws]
    return Results(
        FORMAT,
        tuple(verdicts[key] for key in dict.fromkeys([*law_order, *verdicts]) if key in verdicts),
        tuple(records.values()),
        growth=next((shard.growth for shard in shards if shard.growth), None),
        interrupted=any(shard.interrupted for shard in shards),
        audit=_merge_audits(shards),
    )


def _rank_severity(verdict: Verdict) -> tuple[bool, int]:
    return not verdict.harness_error, SEVERITY.index(verdict.status)


def _merge_audits(shards: Sequence[Results]) -> Audit | None:
    audits = [shard.audit for shard in shards if shard.audit]
    if len({(audit.model_hash, audit.data_hash, audit.explained) for audit in audits}) > 1:
        raise UsageError("the results are audits of different models, tables or outputs")
    evidence = {each.explainer: each for audit in audits for each in audit.evidence}
    if not audits:
        return None
    is_confidential = all(audit.is_confidential for audit in audits)
    return replace(audits[0], evidence=tuple(evidence.values()), is_confidential=is_confidential)


def add_changes(results: Results, earlier: Results) -> Results:
    before, after = (
        {(verdict.explainer, verdict.law): verdict.status for verdict in run.results}
        for run in (earlier, results)
    )
    changes = [Change(*key, before.get(key), after.get(key)) for key in after | before]
    return replace(results, changes=tuple(c for c in changes if c.before != c.after))
