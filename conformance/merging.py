"""`conformance report`: one report from the results files of several runs."""

from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from conformance.core.records import Results
from conformance.errors import UsageError, format_exception
from conformance.report.report import Report
from conformance.report.storage import add_changes, locate_results, merge_results, read_results
from conformance.saved_targets import remove_enclosed_code


def merge_reports(shards: Sequence[Path], earlier: Path | None, output_directory: Path) -> Report:
    """Merge `shards`, compare them with the results `earlier`, and write the report."""
    results = replace(merge_results([_read_shard(path) for path in shards]), is_merged=True)
    if earlier:
        results = add_changes(results, read_results(earlier))
    report = Report(results)
    try:
        str(report)  # before any file is replaced
        report.write(output_directory)
    except UsageError:
        raise
    except Exception as error:
        names = ", ".join(map(str, shards))
        raise UsageError(
            f"{names} holds inconsistent results: {format_exception(error)}"
        ) from error
    return report


def _read_shard(path: Path) -> Results:
    return remove_enclosed_code(read_results(path), locate_results(path).parent)
