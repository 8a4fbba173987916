"""The figures of a run. Each function returns a data URL."""

import numpy as np
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from conformance import registry
from conformance.core.drawing import BLUE, GREY, ORANGE, create_axes, to_data_url
from conformance.core.records import (
    AuditMetrics,
    Call,
    ComparisonRecord,
    Convergence,
    EnumerationTiming,
)

_MAX_BARS = 12
_MAX_LABEL_LENGTH = 40
_MAX_AXIS_CHARACTERS = 36  # above this, the labels are rotated


def plot_comparison(comparison: ComparisonRecord) -> str:
    return _plot_curves(comparison) if comparison.is_curve else _plot_bars(comparison)


def _plot_curves(comparison: ComparisonRecord) -> str:
    with create_axes() as axes:
        axes.plot(comparison.actual, "s--", color=ORANGE, label="got", markersize=4)
        axes.plot(
            comparison.expected, "o-", color=BLUE, label=comparison.expected_label, markersize=4
        )
        axes.set(xlabel="steps", ylabel="output")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        return to_data_url(axes)


def _plot_bars(comparison: ComparisonRecord) -> str:
    """Plot the columns with the largest differences, in their original order."""
    actual, expected = np.array(comparison.actual), np.array(comparison.expected)
    columns = np.sort(np.argsort(-np.abs(actual - expected), kind="stable")[:_MAX_BARS])
    ticks = np.arange(len(columns))
    labels = [comparison.labels[column][:_MAX_LABEL_LENGTH] for column in columns]
    labels_overlap = len(labels) > 1 and len(labels) * max(map(len, labels)) > _MAX_AXIS_CHARACTERS
    expected_label = "right" if comparison.bound == "equal" else comparison.bound
    with create_axes() as axes:
        axes.bar(
            ticks - 0.2, actual[columns], 0.38, label="got", fc="white", ec=ORANGE, hatch="////"
        )
        axes.bar(ticks + 0.2, expected[columns], 0.38, label=expected_label, color=BLUE)
        axes.axhline(0, color=GREY, linewidth=0.8)
        axes.set_xticks(ticks, labels, rotation=60 if labels_overlap else 0)
        axes.set_xlim(-0.8, len(columns) - 0.2)
        axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:.4g}"))
        return to_data_url(axes)


def plot_call(call: Call, family_name: str) -> str | None:
    """Return the family's own figure of the result, if the family is installed and has one."""
    family = registry.find_family(family_name)
    if family is None or call.actual is None or not isinstance(call.case, family.case_type):
        return None
    return family.plot_call(call)


def plot_removal_curves(metrics: AuditMetrics) -> str:
    with create_axes() as axes:
        axes.plot(metrics.most_first, "o-", color=BLUE, label="highest first (MoRF)", markersize=4)
        axes.plot(
            metrics.least_first, "s--", color=ORANGE, label="lowest first (LeRF)", markersize=4
        )
        axes.set(xlabel="features removed", ylabel="change of output")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        return to_data_url(axes)


def plot_enumeration_timing(timing: EnumerationTiming) -> str:
    total_ms, model_ms = np.multiply(timing.seconds, 1e3), np.multiply(timing.model_seconds, 1e3)
    with create_axes() as axes:
        axes.plot(timing.features, total_ms, "o-", color=BLUE, label="enumeration")
        axes.plot(timing.features, model_ms, "s--", color=ORANGE, label="model calls alone")
        axes.set(yscale="log", xlabel="features", ylabel="milliseconds", xticks=timing.features)
        axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        axes.yaxis.set_minor_locator(NullLocator())
        return to_data_url(axes)


def plot_convergence(convergence: Convergence) -> str:
    row_counts = np.maximum(convergence.model_rows, 1)
    error_percents = 100 * np.maximum(convergence.errors, 1e-5)
    predicted_percents = error_percents[0] * np.sqrt(row_counts[0] / row_counts)
    with create_axes() as axes:
        axes.plot(row_counts, error_percents, "o-", color=BLUE, label="measured")
        axes.plot(row_counts, predicted_percents, "--", color=ORANGE, label="square-root law")
        for target_percent in (1, 5):
            axes.axhline(target_percent, color=GREY, linewidth=0.8, linestyle=":")
        axes.set(xscale="log", yscale="log", xlabel="model rows in one call", ylabel="error, %")
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
            axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
            axis.set_minor_locator(NullLocator())
        return to_data_url(axes)
