"""The pytest plugin. It loads the rest of the package only once it collects a law test."""

import signal
import threading
from collections.abc import Callable, Generator
from typing import TYPE_CHECKING, Any, NamedTuple

import pytest

from conformance.errors import UsageError
from conformance.options import ARGUMENTS

if TYPE_CHECKING:
    from conformance.pytest_run import LawTests

_LAW_TESTS: pytest.StashKey[LawTests] = pytest.StashKey()
_EXPLAINER_OPTION, _SHORT_OPTION = "--conformance-explainer", "--explainer"


class _PropertyTask(NamedTuple):
    name: str
    law: str


def law_tests(
    *explainers: Callable[..., Any] | str, family: str | None = None
) -> Callable[..., None]:
    """Return one test for each explainer and law: `test_laws = conformance.law_tests(explain)`.

    With no explainer, the tests cover those given by --explainer, or else the reference ones.
    """

    @pytest.mark.conformance(explainers=explainers, family=family)
    def test_law(request: pytest.FixtureRequest, conformance_task: tuple[str, str]) -> None:
        _get_law_tests(request.config).run_task(request.node, conformance_task)

    return test_law


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("conformance", "explainer conformance")
    group.addoption(
        _EXPLAINER_OPTION,
        action="append",
        metavar="TARGET",
        help="a name, package.module:function or path/to/file.py:function; repeatable. "
        f"{_SHORT_OPTION} means the same, unless your test suite defines that option itself",
    )
    for name, details in ARGUMENTS.items():
        group.addoption(f"--conformance-{name}", **details)


@pytest.hookimpl(wrapper=True)
def pytest_load_initial_conftests(parser: pytest.Parser, args: list[str]) -> Generator[None]:
    """Take --explainer only if no conftest.py or plugin defines it: a duplicate is an error."""
    yield
    indices = [index for index, arg in enumerate(args) if arg.partition("=")[0] == _SHORT_OPTION]
    if indices and args[indices[0]] in parser.parse_known_and_unknown_args(args)[1]:
        for index in indices:
            args[index] = args[index].replace(_SHORT_OPTION, _EXPLAINER_OPTION, 1)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers", "conformance(law=...): run a @given test on each explainer that promises the law"
    )
    if not hasattr(config, "workerinput"):
        config.pluginmanager.register(_Reporter(config))


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    marker = metafunc.definition.get_closest_marker("conformance")
    if marker is None or not (
        "conformance_task" in metafunc.fixturenames or "law" in marker.kwargs
    ):
        return
    try:
        tasks = _get_law_tests(metafunc.config).list_tasks(**marker.kwargs)
    except UsageError as error:
        raise pytest.fail.Exception(f"conformance: {error}", pytrace=False) from None
    if "law" in marker.kwargs:
        properties = [_PropertyTask(*task) for task in tasks]
        metafunc.parametrize("explainer", properties, ids=lambda task: task.name)
    else:
        metafunc.parametrize("conformance_task", tasks, ids="-".join)


def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    """Remove the skipped test that pytest adds where this run has no explainer of a family."""

    def is_placeholder(item: pytest.Item) -> bool:
        marker = item.get_closest_marker("conformance")
        name = "explainer" if marker and "law" in marker.kwargs else "conformance_task"
        return not isinstance(_get_parameters(item).get(name, ()), tuple)

    items[:] = [item for item in items if not is_placeholder(item)]


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item: pytest.Item) -> None:
    if task := _get_parameters(item).get("conformance_task"):
        _get_law_tests(item.config).attach_placeholder(item, task)


@pytest.hookimpl(wrapper=True)
def pytest_pyfunc_call(pyfuncitem: pytest.Function) -> Generator[None, object, object]:
    """Start the explainer of a `@given` test, and pass it as the argument `explainer`."""
    if not isinstance(task := pyfuncitem.funcargs.get("explainer"), _PropertyTask):
        return (yield)
    pyfuncitem.user_properties.append(("conformance_property", task.name))
    with _get_law_tests(pyfuncitem.config).run_property(task) as evaluator:
        pyfuncitem.funcargs["explainer"] = evaluator
        return (yield)


def _get_parameters(item: pytest.Item) -> dict[str, Any]:
    return item.callspec.params if hasattr(item, "callspec") else {}


def _get_law_tests(config: pytest.Config) -> LawTests:
    if _LAW_TESTS not in config.stash:
        from conformance.pytest_run import LawTests

        config.stash[_LAW_TESTS] = LawTests(config)
    return config.stash[_LAW_TESTS]


def _handle_sigterm(config: pytest.Config) -> None:
    """CI cancels a job with SIGTERM, which should leave the same partial report as Ctrl-C."""
    is_main_thread = threading.current_thread() is threading.main_thread()
    if is_main_thread and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        config.add_cleanup(_restore_sigterm)


def _restore_sigterm() -> None:
    signal.signal(signal.SIGTERM, signal.SIG_DFL)


class _Reporter:
    """Collects verdicts from test reports, which also arrive from xdist's workers."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._records: dict[str, str] = {}
        self._summary = ""
        self._property_outcomes: set[tuple[str, bool]] = set()  # explainer, is_undecided

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self) -> None:
        """Refuse bad options here, where it takes one line and no worker has started."""
        options = vars(self._config.option)
        if options["conformance_explainer"] or any(
            options[f"conformance_{name}".replace("-", "_")] not in (details.get("default"), False)
            for name, details in ARGUMENTS.items()
        ):
            try:
                _get_law_tests(self._config).list_tasks()
            except UsageError as error:
                pytest.exit(f"conformance: {error}", returncode=2)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        for name, record in report.user_properties:
            if name == "conformance_property" and report.when == "call":
                is_undecided = report.skipped and not hasattr(report, "wasxfail")
                self._property_outcomes.add((str(record), is_undecided))
            elif name == "conformance":
                if not self._records:  # the controller of xdist collects no law test
                    _handle_sigterm(self._config)
                self._records[report.nodeid] = str(record)

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        tests = self._config.stash.get(_LAW_TESTS, None)
        if self._property_outcomes and not self._records:  # only `@given` tests ran
            requested = tests.list_requested_records() if tests else []
            undecided = {name for name, is_undecided in self._property_outcomes if is_undecided}
            undecided |= {each.name for each in requested} - dict(self._property_outcomes).keys()
            if undecided and not session.exitstatus:
                session.exitstatus, self._summary = 3, f"Undecided: {', '.join(sorted(undecided))}"
        elif self._records or self._config.getoption(_EXPLAINER_OPTION):
            from conformance.pytest_run import finish_session

            self._summary = finish_session(session, self._records.values(), tests)

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if self._summary:
            terminalreporter.section("conformance")
            terminalreporter.line(self._summary)
