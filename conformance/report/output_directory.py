"""The output directory. It holds the report of one run, and a run keeps every other file in it."""

import hashlib
import os
import tempfile
from collections.abc import Callable, Collection, Iterable, Mapping
from pathlib import Path

import filelock
import msgspec

from conformance.errors import UsageError
from conformance.report.scripts import Script, is_unmodified_script
from conformance.report.storage import Envelope

_GENERATOR_TAG = b'<meta name="generator" content="xai-conformance">'


def validate_output_directory(directory: Path) -> None:
    """Raise `UsageError` unless a report can be written to `directory`. Call it before a run."""
    validate_output_files(
        directory, {"index.html": is_generated_page, "results.json": _is_results_file}
    )
    if (directory / "repro").is_file():
        raise UsageError(f"{directory / 'repro'} is a file; move it or use another folder")


def validate_output_files(
    directory: Path, predicates: Mapping[str, Callable[[bytes], bool]]
) -> None:
    """Raise `UsageError` unless `directory` is writable and its files may be replaced.

    `predicates` maps each file name to a test of whether this package generated its content.
    """
    try:
        directory.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=directory).close()
        for name, is_generated in predicates.items():
            if (path := directory / name).exists() and not is_generated(path.read_bytes()):
                raise UsageError(
                    f"{path} is not from an earlier report; move it or use another folder"
                )
    except OSError as error:
        raise _create_write_error(directory, error) from None


def write_report_files(
    directory: Path, page: bytes, results: bytes, scripts: Iterable[Script]
) -> None:
    validate_output_directory(directory)
    script_directory = directory / "repro"
    files = {script_directory / script.name: script.source for script in scripts}
    files |= {directory / "results.json": results, directory / "index.html": page}
    with lock_directory(directory):
        replace_files(directory, files, lambda: _remove_stale_files(script_directory, files))


def lock_directory(directory: Path) -> filelock.BaseFileLock:
    name = f"conformance-{hashlib.sha256(bytes(directory.resolve())).hexdigest()[:16]}.lock"
    return filelock.FileLock(Path(tempfile.gettempdir(), name), mode=0o666)


def replace_files(
    directory: Path, files: Mapping[Path, bytes], before_replace: Callable[[], None] = lambda: None
) -> None:
    """Write all `files` under temporary names first, so that a full disk leaves the old ones."""
    temporary_paths = {path: path.with_name(f".{path.name}.{os.getpid()}.tmp") for path in files}
    try:
        for path, content in files.items():
            path.parent.mkdir(exist_ok=True)
            temporary_paths[path].write_bytes(content)
        before_replace()
        for path, temporary_path in temporary_paths.items():
            temporary_path.replace(path)
    except OSError as error:
        raise _create_write_error(directory, error) from None
    finally:
        for temporary_path in temporary_paths.values():
            temporary_path.unlink(missing_ok=True)


def _remove_stale_files(script_directory: Path, new_paths: Collection[Path]) -> None:
    """Delete the previous run's scripts. Rename an edited one if its path is in `new_paths`."""
    for path in script_directory.glob("*.py"):
        if is_unmodified_script(path):
            path.unlink()
        elif path in new_paths:
            digest = hashlib.sha256(path.read_bytes()).hexdigest()[:8]
            path.replace(path.with_suffix(f".edited_{digest}.py"))
    for path in script_directory.glob("model-*.pickle"):  # from an audit by release 0.3.0
        digest = path.stem.removeprefix("model-")
        is_referenced = any(
            digest in script.read_text("utf-8", "replace")
            for script in script_directory.glob("*.py")
        )
        if not is_referenced and hashlib.sha256(path.read_bytes()).hexdigest().startswith(digest):
            path.unlink()


def is_generated_page(content: bytes) -> bool:
    return _GENERATOR_TAG in content[:1000]


def _is_results_file(content: bytes) -> bool:
    try:
        msgspec.json.decode(content, type=Envelope)
    except msgspec.DecodeError:
        return False
    return True


def _create_write_error(directory: Path, error: OSError) -> UsageError:
    return UsageError(f"cannot write the report to {directory}: {error.strerror or error}")
