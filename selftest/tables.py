"""The self-test's report, in Markdown."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence

from campaign import Outcome
from catalogue import ORIGINS, Subject

from conformance.registry import get_law, list_family_names, list_laws

_TOTAL_LABEL = "all"


def format_rates(outcomes: Sequence[Outcome]) -> str:
    faulty = [outcome for outcome in outcomes if outcome.subject.is_faulty]
    correct = [outcome for outcome in outcomes if not outcome.subject.is_faulty]
    blocks = []
    if faulty:
        headers = ["Faults", "Caught on every seed", "Runs", "Runs that catch it"]
        blocks += [
            "## Detection",
            _format_groups(["Family", *headers], faulty, _get_family, _count_detections),
            _format_groups(["Origin", *headers], faulty, _describe_origin, _count_detections),
        ]
    if correct:
        headers = ["Family", "Explainers", "Runs", "False alarms", "Undecided"]
        blocks += [
            "## False alarms",
            _format_groups(headers, correct, _get_family, _count_false_alarms),
        ]
    if rows := _list_unexpected_outcomes(outcomes):
        blocks += ["## Exceptions", _format_table(["Subject", "Outcome", "Seeds"], rows)]
    return "\n\n".join(blocks)


def format_detections(outcomes: Sequence[Outcome]) -> str:
    """Tabulate which laws detect which faults.

    Use only the first seed, on which every law is evaluated for every deterministic fault.
    """
    faulty = [
        outcome
        for outcome in outcomes
        if outcome.subject.is_faulty and outcome.subject.origin != "useless"
    ]
    if not faulty:
        return ""
    first_seed = faulty[0].seed
    faulty = [outcome for outcome in faulty if outcome.seed == first_seed]
    detection_counts = Counter(law_id for outcome in faulty for law_id in outcome.failed_laws)
    unique_counts = Counter(
        outcome.failed_laws[0]
        for outcome in faulty
        if len(outcome.failed_laws) == 1 and not outcome.subject.is_sampled
    )
    families = {outcome.subject.family for outcome in faulty}
    law_rows = [
        (law.id, detection_counts[law.id], unique_counts[law.id])
        for family in list_family_names()
        if family in families
        for law in list_laws(family)
    ]
    fault_rows = [
        (outcome.subject.name, _format_law_names(outcome.failed_laws or outcome.errored_laws))
        for outcome in faulty
    ]
    return "\n\n".join(
        [
            f"## What each law catches at seed {first_seed}",
            "Where a law has a zero, its fault is in `tests/families/test_shared_laws.py`.",
            _format_table(["Law", "Faults", "That no other law catches"], law_rows),
            "## What catches each fault",
            "For a sampled fault the search stops at the first law.",
            _format_table(["Fault", "Laws"], fault_rows),
        ]
    )


def is_failure(outcome: Outcome) -> bool:
    """Return whether `outcome` is a false alarm, or a miss of a deterministic fault."""
    if outcome.subject.is_faulty:
        return not (outcome.is_caught or outcome.subject.may_be_missed)
    return outcome.is_false_alarm


def _get_family(subject: Subject) -> str:
    return subject.family


def _describe_origin(subject: Subject) -> str:
    kind = "sampled" if subject.is_sampled else "deterministic"
    return f"{ORIGINS[subject.origin].capitalize()}, {kind}"


def _count_detections(outcomes: Sequence[Outcome]) -> list[int]:
    subjects = {outcome.subject for outcome in outcomes}
    misses = [outcome.subject for outcome in outcomes if not outcome.is_caught]
    return [len(subjects), len(subjects - {*misses}), len(outcomes), len(outcomes) - len(misses)]


def _count_false_alarms(outcomes: Sequence[Outcome]) -> list[int]:
    subject_count = len({outcome.subject for outcome in outcomes})
    false_alarm_count = sum(outcome.is_false_alarm for outcome in outcomes)
    undecided_count = sum(
        bool(outcome.undecided_laws and not outcome.is_false_alarm) for outcome in outcomes
    )
    return [subject_count, len(outcomes), false_alarm_count, undecided_count]


def _list_unexpected_outcomes(outcomes: Sequence[Outcome]) -> list[tuple[str, str, str]]:
    seeds_by_key = defaultdict(list)
    for outcome in outcomes:
        if label := _describe_unexpected_outcome(outcome):
            seeds_by_key[outcome.subject.name, label].append(str(outcome.seed))
    return [(*key, ", ".join(seeds)) for key, seeds in sorted(seeds_by_key.items())]


def _describe_unexpected_outcome(outcome: Outcome) -> str | None:
    if outcome.subject.is_faulty:
        if outcome.is_caught:
            return None
        if outcome.errored_laws:
            return "only errors"
        return "undecided" if outcome.undecided_laws else "missed"
    if outcome.is_false_alarm:
        return f"false alarm of {', '.join(outcome.failed_laws + outcome.errored_laws)}"
    return "correct, but undecided" if outcome.undecided_laws else None


def _format_law_names(law_ids: Iterable[str]) -> str:
    return ", ".join(get_law(law_id).name for law_id in law_ids)


def _format_groups(
    headers: Sequence[str],
    outcomes: Sequence[Outcome],
    get_group: Callable[[Subject], str],
    count_outcomes: Callable[[Sequence[Outcome]], list[int]],
) -> str:
    groups = defaultdict(list)
    for outcome in outcomes:
        groups[get_group(outcome.subject)].append(outcome)
    rows = [*sorted(groups.items()), (_TOTAL_LABEL, outcomes)]
    return _format_table(headers, [(name, *count_outcomes(members)) for name, members in rows])


def _format_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [headers, ["---"] * len(headers), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)
