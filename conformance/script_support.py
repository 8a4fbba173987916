"""Runs the reproduction script of a user's explainer. Stored scripts depend on this interface."""

import argparse
import json
import subprocess
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from conformance.api import resolve_target
from conformance.cli import run_script
from conformance.core.decorator import Explainer
from conformance.engine.loading import load_explainer
from conformance.errors import UsageError
from conformance.options import Options
from conformance.saved_targets import locate_target

_PASSED, _FAILED, _CANNOT_START, _UNDECIDED, _INTERRUPTED = 0, 1, 2, 3, 130
_CONCLUSIONS = {_PASSED: "ok", _FAILED: "FAULT", _UNDECIDED: "undecided"}
_IMPORT_SECONDS = 30


def run_reproduction(
    reproduce: Callable[[Explainer], object],
    saved_case: Mapping[str, Any],
    name: str,
    *,
    import_path: str | None,
    search_parents: bool,
    is_timeout: bool = False,
) -> int:
    """Check the law on `saved_case`, run `reproduce` on the explainer, and return the exit code.

    Only the law decides the exit code. `reproduce` runs in a child process, so that an explainer
    which crashes or exits cannot change it, and not at all if the failure `is_timeout`.
    For `name`, `import_path` and `search_parents`, see `cli.run_script`.
    """
    arguments = _parse_arguments()
    if arguments.debug:
        try:
            explain = _load_saved_explainer(arguments.target, name, import_path, search_parents)
        except UsageError as error:
            print(f"conformance: {error}", file=sys.stderr)
            return _CANNOT_START
        reproduce(explain)
        return _UNDECIDED  # the law was not checked

    argv = ["--", arguments.target] if arguments.target else []
    exit_code = run_script(
        json.dumps(saved_case), name, import_path, argv, search_parents=search_parents
    )
    # `reproduce` passes the keywords of the saved explainer, which another one may not accept.
    if exit_code in (_PASSED, _FAILED) and not (arguments.target or is_timeout):
        try:
            _run_debug_process(saved_case.get("timeout", Options.timeout) + _IMPORT_SECONDS)
        except KeyboardInterrupt:
            return _INTERRUPTED
    if exit_code in _CONCLUSIONS:
        print(f"\n{_CONCLUSIONS[exit_code]}")
    return exit_code


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description="Reproduce one failure.")
    parser.add_argument("target", nargs="?", metavar="TARGET", help="use this explainer instead")
    parser.add_argument(
        "--debug",
        action="store_true",
        help="only make the calls, in this process and with no timeout; exits 3 if they return",
    )
    return parser.parse_args()


def _load_saved_explainer(
    target: str | None, name: str, import_path: str | None, search_parents: bool
) -> Explainer:
    if target:
        return load_explainer(resolve_target(target))
    parents = Path(sys.argv[0]).resolve().parents[2:] if search_parents else ()
    return load_explainer(locate_target(name, import_path, [Path.cwd(), *parents]))


def _run_debug_process(timeout: float) -> None:
    """Run the script again with `--debug`, on the same standard streams."""
    print("\nThe calls in `reproduce`:", flush=True)
    try:
        subprocess.run([sys.executable, "-u", sys.argv[0], "--debug"], timeout=timeout)
    except subprocess.TimeoutExpired:
        print(f"They did not return within {timeout:g} s. With --debug there is no timeout.")
