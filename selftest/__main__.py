"""Measure the suite: its detection rate on faults, and its false-alarm rate on correct explainers.

Exits 1 on a false alarm, or if a deterministic fault is missed on any seed.
"""

import argparse
import importlib.metadata
import importlib.util
import platform
import sys
from pathlib import Path

import campaign
import loky
import tables
from catalogue import SUBJECTS, Subject

from conformance.options import PROFILES


def main() -> int:
    parser = _build_parser()
    arguments = parser.parse_args()
    for option, value, minimum in (
        ("--seeds", arguments.seeds, 0),
        ("--correct-seeds", arguments.correct_seeds, 0),
        ("--first-seed", arguments.first_seed, 0),
        ("--jobs", arguments.jobs, 1),
    ):
        if value < minimum:
            parser.error(f"{option}={value} must be at least {minimum}")
    for name in arguments.names:
        if not any(_matches_name(subject, name) for subject in SUBJECTS):
            parser.error(f"{name!r} is no origin, family or explainer of the catalogue")
    matching = [
        subject
        for subject in SUBJECTS
        if any(_matches_name(subject, name) for name in arguments.names or [""])
    ]
    runnable = [
        subject for subject in matching if all(map(importlib.util.find_spec, subject.libraries))
    ]
    try:
        arguments.report.parent.mkdir(parents=True, exist_ok=True)
        arguments.report.touch()
    except OSError as error:
        parser.error(f"cannot write {arguments.report}: {error.strerror}")

    outcomes = []
    for run_subjects, seed_count, is_faulty in (
        (campaign.run_faulty, arguments.seeds, True),
        (campaign.run_correct, arguments.correct_seeds, False),
    ):
        if seeds := range(arguments.first_seed, arguments.first_seed + seed_count):
            subjects = [subject for subject in runnable if subject.is_faulty == is_faulty]
            outcomes += run_subjects(subjects, seeds, arguments.profile, arguments.jobs)
    if not outcomes:
        parser.error("nothing ran: there are no seeds, or the models' libraries are missing")

    summary = f"{_format_heading(len(matching) - len(runnable))}\n\n{tables.format_rates(outcomes)}"
    arguments.report.write_text(f"{summary}\n\n{tables.format_detections(outcomes)}\n", "utf-8")
    print(f"{summary}\n\nWhich law catches which fault: {arguments.report}")
    return int(any(map(tables.is_failure, outcomes)))


def _build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python selftest", description=__doc__)
    parser.add_argument(
        "names",
        nargs="*",
        metavar="NAME",
        help="a subject filter, such as reported, shapley or reported.shapley",
    )
    parser.add_argument(
        "--seeds",
        type=int,
        default=10,
        metavar="N",
        help="seeds per faulty explainer (default: 10)",
    )
    parser.add_argument(
        "--correct-seeds",
        type=int,
        default=16,
        metavar="N",
        help="seeds per correct explainer (default: 16)",
    )
    parser.add_argument("--first-seed", type=int, default=0, metavar="N")
    parser.add_argument("--profile", default="default", choices=PROFILES)
    parser.add_argument(
        "--jobs", type=int, default=loky.cpu_count(), metavar="N", help="default: every core"
    )
    parser.add_argument("--report", type=Path, default=Path("reports/selftest.md"), metavar="FILE")
    return parser


def _matches_name(subject: Subject, name: str) -> bool:
    return not name or f".{name}." in f".{subject.name}."


def _format_heading(skipped_count: int) -> str:
    version = importlib.metadata.version("xai-conformance")
    heading = f"# Self-test\n\nxai-conformance {version}, Python {platform.python_version()}."
    if skipped_count:
        heading += f" {skipped_count} subjects are left out, as their libraries are missing."
    return heading


if __name__ == "__main__":
    sys.exit(main())
