"""Compare the suite with Quantus's metrics and Captum's infidelity, as a Markdown table.

OMP_NUM_THREADS=1 python benchmarks/peers.py

docs/peers.md has the method.
"""

import argparse
import inspect
import statistics
import sys
import time
import warnings
from collections import defaultdict
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import numpy as np

import conformance
from conformance.core.decorator import get_declaration

sys.path.insert(0, str(Path(__file__).parent.parent / "selftest"))

FAMILIES = ("shapley", "relevance")
DECORATOR_LINE_COUNT = 1  # The line that declares an explainer to the suite.
RELATIVE_TOLERANCES = {"float64": 1e-9, "float32": 1e-5}


class Subject(NamedTuple):
    name: str
    explainer: Callable
    is_faulty: bool

    @property
    def family(self):
        return get_declaration(self.explainer).family

    @property
    def claims(self):
        return get_declaration(self.explainer).claims


def load_subjects():
    """Load the planted and independent subjects, except samplers, whose noise masks faults."""
    from catalogue import SUBJECTS

    return [
        Subject(name=subject.name, explainer=subject.load_explainer(), is_faulty=subject.is_faulty)
        for subject in SUBJECTS
        if subject.family in FAMILIES
        and subject.origin in ("planted", "independent")
        and "samplers" not in subject.module
    ]


class Row(NamedTuple):
    """The result of one check. A set of flagged subjects is None if that mode does not apply."""

    label: str
    flagged_as_shipped: set | None
    flagged_calibrated: set | None
    seconds: dict  # By subject, for those that the check applies to.
    line_count: int


def count_lines(definitions):
    """Count the source lines of `definitions`, without blank lines and docstrings."""
    sources = (
        inspect.getsource(definition).replace(f'"""{definition.__doc__}"""', "")
        for definition in definitions
    )
    return sum(bool(line.strip()) for source in sources for line in source.splitlines())


def is_flagged(explainer, profile, isolate):
    return conformance.check(explainer, profile=profile, seed=0, isolate=isolate).exit_code == 1


def generate_suite_rows(subjects):
    for profile in ("quick", "default"):
        flagged, seconds = set(), {}
        for subject in subjects:
            start = time.perf_counter()
            is_failing = is_flagged(subject.explainer, profile, isolate=False)
            # A stale cache is detected only by comparison with a new process.
            if is_failing or (
                subject.is_faulty and is_flagged(subject.explainer, profile, isolate=True)
            ):
                flagged.add(subject)
            seconds[subject] = time.perf_counter() - start
        yield Row(
            label=f"xai-conformance, {profile}",
            flagged_as_shipped=flagged,
            flagged_calibrated=None,
            seconds=seconds,
            line_count=count_lines([is_flagged]) + DECORATOR_LINE_COUNT,
        )


def measure_subject(subject, cases):
    """Return the subject's scores by metric and case, and its seconds by metric.

    Its own explanations and time have the key "explanations". A score is NaN if the explainer
    raises, or if Quantus rejects the explanation, such as all zeros.
    """
    from peer_cases import is_claimed
    from peer_metrics import METRICS, Trial, compute_attributions, make_case_explainer

    scores, seconds = defaultdict(dict), defaultdict(float)

    def record_score(label, case_index, function, *arguments):
        start = time.perf_counter()
        try:
            scores[label][case_index] = np.asarray(function(*arguments), dtype=float)
        except Exception as error:
            if not subject.is_faulty:
                raise  # The metric is misconfigured, which must not count as a false alarm.
            print(f"{subject.name}, {label}: {error!r:.90}", file=sys.stderr)
            scores[label][case_index] = np.array(np.nan)
        seconds[label] += time.perf_counter() - start
        return scores[label][case_index]

    explain = make_case_explainer(subject.explainer, subject.claims, subject.family)
    rtol, trials = RELATIVE_TOLERANCES[subject.claims.precision], {}
    for case_index, case in enumerate(case.copy() for case in cases):
        if is_claimed(subject, case):
            values = record_score("explanations", case_index, compute_attributions, explain, case)
            trials[case_index] = Trial(
                case=case,
                explain=explain,
                values=values,
                rtol=rtol,
                has_output_units=subject.family == "shapley",
            )
    if not trials:
        raise ValueError(f"no case is within the claims of {subject.name}")
    for label, metric in METRICS.items():
        if subject.family in metric.families:
            for case_index, trial in trials.items():
                record_score(label, case_index, metric.score, trial)
    return scores, seconds


def is_worse(score, references, rtol):
    worst = np.max(references, axis=0)
    return np.any(score > worst + rtol * (1 + abs(worst)))


def is_different(explanation, references, rtol):
    return all(abs(explanation - other).max() > rtol * abs(other).max() for other in references)


def find_outliers(scores, is_outlier):
    """Return the subjects for which `is_outlier` holds against the other correct explainers.

    One case is sufficient.
    """
    flagged = set()
    for subject, subject_scores in scores.items():
        others = [
            other_scores
            for other, other_scores in scores.items()
            if other.family == subject.family and not other.is_faulty and other != subject
        ]
        for case_index, score in subject_scores.items():
            references = [
                other_scores[case_index] for other_scores in others if case_index in other_scores
            ]
            rtol = RELATIVE_TOLERANCES[subject.claims.precision]
            if np.isnan(score).any() or (references and is_outlier(score, references, rtol)):
                flagged.add(subject)
    return flagged


def explain_occlusion(model, image, baseline):
    return conformance.occlusion_map(model, image, baseline)


def generate_peer_rows(subjects):
    from peer_cases import CASE_BUILDERS
    from peer_metrics import METRICS, compute_attributions

    cases = {family: CASE_BUILDERS[family]() for family in FAMILIES}
    # Many relevance faults are built on this map, and would be flagged merely for resembling it.
    reference = Subject(
        name="reference", explainer=conformance.relevance(explain_occlusion), is_faulty=False
    )
    measured = {
        subject: measure_subject(subject, cases[subject.family])
        for subject in (*subjects, reference)
    }

    def select_scores(label):
        return {
            subject: subject_scores[label]
            for subject, (subject_scores, _) in measured.items()
            if label in subject_scores
        }

    def sum_seconds(*labels):
        return {
            subject: sum(durations.get(label, 0) for label in {"explanations", *labels})
            for subject, (_, durations) in measured.items()
            if any(label in durations for label in labels)
        }

    pooled_rows, pooled_definitions = [], set()
    for label, metric in METRICS.items():
        subject_scores = select_scores(label)
        rejected = {
            subject
            for subject in subject_scores
            if any(map(np.any, subject_scores[subject].values()))
        }
        definitions = {metric.score, *metric.helpers}
        row = Row(
            label=label,
            flagged_as_shipped=rejected if metric.has_verdict else None,
            flagged_calibrated=find_outliers(subject_scores, is_worse),
            seconds=sum_seconds(label),
            line_count=count_lines(definitions),
        )
        yield row
        if metric.is_pooled:
            pooled_rows.append(row)
            pooled_definitions |= definitions
    yield Row(
        label="Any of the metrics",
        flagged_as_shipped=set().union(*(row.flagged_as_shipped or () for row in pooled_rows)),
        flagged_calibrated=set().union(*(row.flagged_calibrated for row in pooled_rows)),
        seconds=sum_seconds(*(row.label for row in pooled_rows)),
        line_count=count_lines(pooled_definitions),
    )
    yield Row(
        label="Control: compare the answers",
        flagged_as_shipped=None,
        flagged_calibrated=find_outliers(select_scores("explanations"), is_different),
        seconds=sum_seconds("explanations"),
        line_count=count_lines([compute_attributions, is_different]),
    )


def format_cells(row, members):
    def format_counts(flagged, default):
        if flagged is None:
            return default
        is_faulty = [subject.is_faulty for subject in members if subject in flagged]
        return f"{is_faulty.count(True)} / {is_faulty.count(False)}"

    durations = [row.seconds[subject] for subject in members if subject in row.seconds]
    if not durations:
        return ["n/a"] * 3
    median = f"{statistics.median(durations):.2g}"
    return [
        format_counts(row.flagged_as_shipped, "no verdict"),
        format_counts(row.flagged_calibrated, "not needed"),
        median,
    ]


def format_table(rows, subjects):
    groups = [[subject for subject in subjects if subject.family == name] for name in FAMILIES]
    header, ideal_row = ["Check"], ["*Best possible*"]
    for family, members in zip(map(str.title, FAMILIES), groups, strict=True):
        header += [f"{family}, as shipped", f"{family}, calibrated", "Seconds"]
        fault_count = sum(subject.is_faulty for subject in members)
        ideal_row += [f"*{fault_count} / 0 of {len(members) - fault_count}*"] * 2 + [""]
    body = [
        [
            row.label,
            *(cell for members in groups for cell in format_cells(row, members)),
            str(row.line_count),
        ]
        for row in rows
    ]
    grid = [[*header, "Lines"], ["---"] * (len(header) + 1), [*ideal_row, ""], *body]
    return "\n".join(f"| {' | '.join(line)} |" for line in grid)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["ours", "peers"])
    parser.add_argument("--mistakes", action="store_true", help="name the misses and false alarms")
    arguments = parser.parse_args()
    subjects, rows, packages = load_subjects(), [], ["xai-conformance", "numpy"]
    if arguments.only != "peers":
        rows += generate_suite_rows(subjects)
    if arguments.only != "ours":
        with warnings.catch_warnings(action="ignore"):
            rows += generate_peer_rows(subjects)
        packages += ["quantus", "captum", "torch", "scikit-learn"]
    print(format_table(rows, subjects))
    versions = ", ".join(f"{package} {version(package)}" for package in packages)
    print(f"\nPython {sys.version_info.major}.{sys.version_info.minor}, {versions}.")
    for row in rows if arguments.mistakes else ():
        for mode, flagged in (
            ("as shipped", row.flagged_as_shipped),
            ("calibrated", row.flagged_calibrated),
        ):
            if flagged is not None:
                misclassified = [
                    subject
                    for subject in subjects
                    if subject in row.seconds and subject.is_faulty != (subject in flagged)
                ]
                names = ", ".join(f"{subject.family}:{subject.name}" for subject in misclassified)
                print(f"\n{row.label}, {mode}: {names or 'none'}")


if __name__ == "__main__":
    main()
