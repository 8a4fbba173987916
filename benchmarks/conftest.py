"""Print the median times and their ratios after a run, as the table in docs/performance.md."""

from collections import defaultdict

import pytest
from implementations import IMPLEMENTATIONS, PEERS

MEDIANS = defaultdict(dict)


@pytest.fixture(autouse=True)
def record_median(benchmark):
    yield
    if benchmark.stats:
        info = benchmark.extra_info
        setting = info["model"], info["features"], info["rows"]
        MEDIANS[setting][info["implementation"]] = benchmark.stats.stats.median


def pytest_terminal_summary(terminalreporter):
    if not MEDIANS:
        return
    terminalreporter.section("median milliseconds, and ratios")
    header = [
        "model",
        "features",
        "rows",
        *IMPLEMENTATIONS,
        "fastest peer / ours",
        "ours / model alone",
    ]
    table = [header, ["-"] * len(header)]
    for setting, seconds in MEDIANS.items():
        exact_seconds, model_seconds = seconds.get("exact_shapley"), seconds.get("model alone")
        peer_seconds = min((seconds[name] for name in PEERS if name in seconds), default=None)
        times = [
            f"{1000 * seconds[name]:.4g}" if name in seconds else "" for name in IMPLEMENTATIONS
        ]
        ratios = [
            f"{numerator / denominator:.1f}" if numerator and denominator else ""
            for numerator, denominator in (
                (peer_seconds, exact_seconds),
                (exact_seconds, model_seconds),
            )
        ]
        table.append([*map(str, setting), *times, *ratios])
    for row in table:
        terminalreporter.line(f"| {' | '.join(row)} |")
