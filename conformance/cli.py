"""The `conformance` command. Each subcommand imports what it needs, so that --help is instant."""

import argparse
import io
import signal
import sys
import traceback
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

from conformance.errors import UsageError
from conformance.options import ARGUMENTS, Options

if TYPE_CHECKING:
    from conformance.core.records import Verdict
    from conformance.report.report import Report

_USAGE_ERROR, _INTERRUPTED, _BROKEN_PIPE = 2, 130, 141
_SOURCES = ("model", "data", "values", "background")
_OTHER_EXPLAINER_HELP = "replay on this explainer instead"
_JOBS: dict[str, Any] = {"type": int, "default": 1, "metavar": "N", "help": "laws to judge at once"}
_REPEATED: dict[str, Any] = {"action": "append", "default": [], "metavar": "COLUMN"}
_AUDIT_ARGUMENTS: dict[str, dict[str, Any]] = {
    "explainer": _REPEATED
    | {
        "dest": "explainers",
        "metavar": "NAME",
        "help": "as for check; repeatable (default: one of shap's)",
    },
    "target": _REPEATED | {"help": "a label column to leave out; repeatable"},
    "categorical": _REPEATED | {"help": "a column of numbers that are category codes; repeatable"},
    "scale": {"default": "margin", "choices": ["margin", "probability"], "help": "of a classifier"},
    "label": {"metavar": "CLASS", "help": "the class to explain"},
    "values": {"metavar": "FILE", "help": "Shapley values to check, a row for each row of DATA"},
    "background": {"metavar": "FILE", "help": "the rows that those values were computed against"},
    "confidential": {"action": "store_true", "help": "leave the table's values out of the report"},
    "decimal": {"metavar": "MARK", "help": "the decimal mark of a CSV file, where that is unclear"},
    "encoding": {"metavar": "NAME", "help": "of a CSV file (default: UTF-8)"},
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(_USAGE_ERROR, f"{self.prog}: {message} (see --help)\n")


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        import importlib.metadata

        print(f"xai-conformance {importlib.metadata.version('xai-conformance')}")
        parser.exit()


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _create_parser().parse_args(argv)
    return run_command(lambda: arguments.command(arguments))


def run_script(
    saved_case: str,
    name: str,
    import_path: str | None,
    argv: Sequence[str],
    *,
    search_parents: bool,
) -> int:
    """Replay the JSON `saved_case` for a reproduction script. Stored scripts call this by position.

    With `search_parents`, an explainer that is not under the working directory is sought in the
    directories above the report. A script made from a results file must not look there.
    """
    roots = Path(sys.argv[0]).resolve().parents[2:] if search_parents else ()
    return _run_script(saved_case, name, import_path, argv, roots)


def replay_script(
    saved_case: str, name: str, import_path: str | None, directory: str | None, argv: Sequence[str]
) -> int:
    """Run a script that release 0.3.0 wrote. An audit's model is beside the script."""
    models = Path(sys.argv[0]).parent.glob("model-*.pickle")
    options = [f"--model={model}" for model in models if model.stem[6:] in saved_case]
    return _run_script(saved_case, name, import_path, [*options, *argv], [Path(directory or "")])


def _run_script(
    saved_case: str, name: str, import_path: str | None, argv: Sequence[str], roots: Sequence[Path]
) -> int:
    parser = _Parser(description="Replay one failure.")
    parser.add_argument("explainer", nargs="?", metavar="TARGET", help=_OTHER_EXPLAINER_HELP)
    _add_source_arguments(parser)
    arguments = parser.parse_args(argv)

    from conformance.replaying import replay_saved_case
    from conformance.saved_targets import locate_target

    def replay_case() -> int:
        verdict = replay_saved_case(
            saved_case,
            name,
            import_path=import_path,
            locate=lambda name, path: locate_target(name, path, [Path.cwd(), *roots]),
            explainer=arguments.explainer or None,
            sources=_get_sources(arguments),
        )
        return _print_replayed([verdict])

    return run_command(replay_case)


def _add_source_arguments(parser: argparse.ArgumentParser) -> None:
    for name in _SOURCES:
        parser.add_argument(f"--{name}", metavar="FILE", help=f"the {name} of an audit")


def _get_sources(arguments: argparse.Namespace) -> dict[str, Any]:
    return {name: getattr(arguments, name) for name in _SOURCES}


def run_command(command: Callable[[], int]) -> int:
    """Return the exit code of `command`, or print its exception and return that of the error."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # CI cancels a job with SIGTERM, which should leave the same partial report as Ctrl-C.
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        return command()
    except UsageError as error:
        print(f"conformance: {error}", file=sys.stderr)
        return _USAGE_ERROR
    except KeyboardInterrupt as interrupt:
        if (report := getattr(interrupt, "report", None)) is not None:
            _print_report(report)
        return _INTERRUPTED
    except BrokenPipeError:  # the reader of stdout, such as `head`, has exited
        sys.stdout = io.StringIO()
        return _BROKEN_PIPE
    except Exception:  # Python's exit code 1 would read as a failure of the explainer
        traceback.print_exc()
        print("conformance: this is a fault in xai-conformance itself", file=sys.stderr)
        return _USAGE_ERROR
    finally:
        signal.signal(signal.SIGTERM, previous)


def _create_parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="conformance", description="A conformance suite for explainers.")
    parser.add_argument(
        "--version",
        action=_Version,
        nargs=0,
        default=argparse.SUPPRESS,
        help="show the version and exit",
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def add_command(name: str, run: Callable[[argparse.Namespace], int]) -> argparse.ArgumentParser:
        command = commands.add_parser(name, help=run.__doc__, description=run.__doc__)
        command.set_defaults(command=run)
        return command

    check = add_command("check", _run_check)
    check.epilog = "Exits 0 if all conform, 1 on a failure, 2 if it cannot start, 3 if undecided."
    check.add_argument(
        "targets",
        nargs="+",
        metavar="TARGET",
        help="an explainer's name, package.module:function or path/to/file.py:function",
    )
    for name, details in ARGUMENTS.items():
        check.add_argument(f"--{name}", **details)
    check.add_argument("--jobs", **_JOBS)

    audit = add_command("audit", _run_audit)
    audit.epilog = check.epilog
    audit.add_argument("model", metavar="MODEL", help="a joblib file; loading it runs code from it")
    audit.add_argument("data", metavar="DATA", help="a CSV, Parquet or Excel file")
    for name, details in _AUDIT_ARGUMENTS.items():
        audit.add_argument(f"--{name}", **details)
    for name in ("report", "seed", "profile", "timeout", "in-process"):
        audit.add_argument(f"--{name}", **ARGUMENTS[name])

    replay = add_command("replay", _run_replay)
    replay.add_argument("results", metavar="RESULTS", help="a results.json, or its directory")
    replay.add_argument("--explainer", metavar="TARGET", help=_OTHER_EXPLAINER_HELP)
    _add_source_arguments(replay)

    report = add_command("report", _run_report)
    report.add_argument(
        "shards", nargs="+", type=Path, metavar="RESULTS", help="files or directories"
    )
    report.add_argument("--against", type=Path, metavar="RESULTS", help="an earlier run")
    report.add_argument("--report", **ARGUMENTS["report"])

    scoreboard = add_command("scoreboard", _run_scoreboard)
    scoreboard.add_argument(
        "names", nargs="*", metavar="NAME", help="an adapter or a library (default: all installed)"
    )
    scoreboard.add_argument(
        "--merge",
        action="append",
        default=[],
        type=Path,
        metavar="FILE",
        help="take in another scoreboard.json, and run only what is named; repeatable",
    )
    for name in ("report", "seed", "profile", "timeout"):
        scoreboard.add_argument(f"--{name}", **ARGUMENTS[name])
    scoreboard.add_argument("--jobs", **_JOBS)

    add_command("laws", _run_laws).add_argument(
        "families", nargs="*", metavar="FAMILY", help="default: all"
    )
    add_command("explainers", _run_explainers)
    return parser


def _run_check(arguments: argparse.Namespace) -> int:
    """Give each law a verdict, and write the report."""
    options = Options.parse_arguments(lambda name: getattr(arguments, name), arguments.jobs)
    from conformance.api import run_checks

    report = run_checks(arguments.targets, options, Path(arguments.report))
    _print_report(report)
    return _INTERRUPTED if report.data.interrupted else report.exit_code


def _run_audit(arguments: argparse.Namespace) -> int:
    """Check explainers on your own fitted model and table."""
    from conformance.auditor import audit

    keywords = {name: value for name, value in vars(arguments).items() if name != "command"}
    report = audit(isolate=not keywords.pop("in_process"), **keywords)
    _print_report(report)
    return report.exit_code


def _run_replay(arguments: argparse.Namespace) -> int:
    """Run the saved failures of an earlier run again."""
    from conformance.replaying import replay

    report = replay(arguments.results, arguments.explainer, **_get_sources(arguments))
    return _print_replayed(report.results)


def _run_report(arguments: argparse.Namespace) -> int:
    """Merge the results of several runs into one report, and show what changed."""
    from conformance.merging import merge_reports

    report = merge_reports(arguments.shards, arguments.against, Path(arguments.report))
    _print_report(report)
    return report.exit_code


def _run_scoreboard(arguments: argparse.Namespace) -> int:
    """Run the library adapters, and add them to scoreboard.html."""
    options = Options(arguments.seed, arguments.profile, (), arguments.timeout, jobs=arguments.jobs)
    from conformance.scoreboard import update_scoreboard

    output_directory = Path(arguments.report)
    update_scoreboard(
        arguments.names,
        arguments.merge,
        options,
        output_directory,
        lambda line: print(line, flush=True),
    )
    print(f"Scoreboard: {output_directory / 'scoreboard.html'}")
    return 0


def _run_laws(arguments: argparse.Namespace) -> int:
    """List the laws."""
    from conformance import registry

    for family in [*map(registry.get_family, arguments.families or registry.list_family_names())]:
        for law in registry.list_laws(family.name):
            print(f"{law.id:<37} {law.statement}")
    return 0


def _run_explainers(_: argparse.Namespace) -> int:
    """List the explainers that have a name."""
    from conformance.adapters import list_adapters

    for adapter in list_adapters().values():
        missing = "" if adapter.is_installed else f" Needs the extra {adapter.missing_extra!r}."
        print(f"{adapter.name:<39}{adapter.summary}{missing}")
    return 0


def _print_report(report: Report) -> None:
    print(f"{report}\nReport: {Path(report.output_directory or '', 'index.html')}")


def _print_replayed(verdicts: Sequence[Verdict]) -> int:
    from conformance.core.records import FORMAT, Results
    from conformance.report.report import Report
    from conformance.report.terminal import format_verdict

    print("\n\n".join(map(format_verdict, verdicts)))
    return Report(Results(FORMAT, tuple(verdicts))).exit_code
