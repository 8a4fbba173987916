"""A run survives errors, timeouts and crashes of the explainer, and leaks no process."""

import json
import os
import signal
import subprocess
import sys
import threading
import time

import psutil
import pytest

import conformance

# The faulty statement, and the kind and message of the `CallError` that it causes.
CALL_ERRORS = {
    "raise": ("raise KeyError('lost')", "raised", "KeyError: 'lost'"),
    "sys.exit": ("sys.exit(0)", "raised", "SystemExit: 0"),
    "interrupt": ("raise KeyboardInterrupt", "raised", "KeyboardInterrupt"),
    "input": ("input()", "raised", "EOFError"),
    "nan": ("values[0] = np.nan", "malformed", "NaN"),
    "shape": ("values = values[None]", "malformed", "shape (1, 3), not (3,)"),
    "none": ("values = None", "malformed", "None"),
    "text": ("values = values.astype(str)", "malformed", "not an array of numbers"),
    "complex": ("values = values * 1j", "malformed", "complex"),
    "os._exit": ("os._exit(0)", "crashed", "EXIT(0)"),
    "abort": ("os.abort()", "crashed", "SIGABRT"),
    "segfault": ("os.kill(os.getpid(), 11)", "crashed", "SIGSEGV"),
    "sleep": ("time.sleep(1000)", "hung", "within 1 s"),
    "native loop": ("sum(range(10**15))", "hung", "within 1 s"),
}


@pytest.mark.parametrize("name", CALL_ERRORS)
def test_failed_call_is_reported_as_error_with_its_case(project, name):
    statement, kind, message = CALL_ERRORS[name]
    target = project.write_explainer(f"if len(x) == 3:\n    {statement}\nreturn values")
    run = project.run_check(target, "reference.shapley", "--timeout", "1")
    faulty, correct = project.read_results()
    assert (run.returncode, faulty["status"], correct["status"]) == (1, "error", "pass")
    assert faulty["failure"]["misbehaviour"]["kind"] == kind
    assert message in faulty["failure"]["misbehaviour"]["message"]
    assert len(faulty["failure"]["calls"][-1]["case"]["x"]) == 3
    assert "Traceback" not in run.stderr

    (script,) = project.list_scripts()
    if name not in ("raise", "nan", "segfault", "sleep"):  # one of each kind
        return
    assert message in project.run_python(script).stdout
    project.write_explainer("return values")
    assert project.run_python(script).returncode == 0


def test_explainer_that_always_times_out_is_called_at_most_three_times(project):
    target = project.write_explainer("open('calls', 'a').write('.')\ntime.sleep(1000)")
    assert project.run_check(target, "--timeout", "0.5", laws=()).returncode == 1
    assert len((project.path / "calls").read_text()) <= 3
    assert set(project.read_statuses().values()) == {"error", "not_applicable"}


def test_timeout_applies_to_one_call_and_not_to_the_import(project):
    target = project.write_explainer(
        "time.sleep(0.05)\nreturn values", "sampled=True, max_features=2"
    )
    with (project.path / "mine.py").open("a") as file:
        file.write("time.sleep(1.5)\n")
    assert project.run_check(target, "--timeout", "1").returncode == 0


def test_output_is_captured_and_stored_with_the_error(project):
    target = project.write_explainer(
        "print('from print')\nos.write(2, b'native')\nassert len(x) < 3\nreturn values"
    )
    run = project.run_check(target)
    assert "from print" not in run.stdout + run.stderr
    assert "native" not in run.stdout + run.stderr
    output = project.read_results()[0]["failure"]["misbehaviour"]["output"]
    assert "from print" in output
    assert "native" in output
    assert "mine.py" in output


def test_explainer_may_redirect_stderr(project):
    target = project.write_explainer("os.dup2(os.open(os.devnull, os.O_WRONLY), 2)\nreturn values")
    assert project.run_check(target).returncode == 0


def test_result_of_an_interrupted_call_is_not_used_for_the_next_call(project):
    """This occurs when pytest-timeout interrupts one test and the session continues."""
    target = project.write_explainer(
        """
        if not os.path.exists("once"):
            open("once", "w").close()
            os.kill(os.getppid(), 10)
            time.sleep(0.5)
        return values
        """
    )
    project.write_file(
        "test_laws.py",
        """
        import signal, conformance, pytest
        signal.signal(10, lambda *_: pytest.fail("too slow"))
        test_laws = conformance.law_tests()
        """,
    )
    run = project.run_pytest("--explainer", target, "-k", "values or efficiency or dummy")
    assert "1 failed, 2 passed" in run.stdout


def test_closures_with_the_same_name_get_separate_verdicts():
    def create_scaled_explainer(factor):
        return conformance.shapley(lambda *inputs: factor * conformance.exact_shapley(*inputs))

    report = conformance.check(
        create_scaled_explainer(1),
        create_scaled_explainer(2),
        laws="shapley.values",
        profile="quick",
    )
    assert [(verdict.explainer, verdict.status) for verdict in report.results] == [
        ("<lambda>", "pass"),
        ("<lambda> (2)", "fail"),
    ]


def test_explainer_may_be_defined_on_stdin_or_in_an_unguarded_script(project):
    source = (
        "import conformance\nFACTOR = 1\n@conformance.shapley\n"
        "def explain(*inputs): return FACTOR * conformance.exact_shapley(*inputs)\n"
        "print(conformance.check(explain, laws='shapley.values', profile='quick').passed)\n"
    )
    assert project.run_python("-", input=source).stdout == "True\n"
    assert project.run_python(project.write_file("script.py", source)).stdout == "True\n"


def test_annotations_may_name_types_that_are_not_imported():
    def compute_values(*inputs: Unimported):  # noqa: F821
        return conformance.exact_shapley(*inputs)

    @conformance.shapley
    def explain(model, x: Unimported, background):  # noqa: F821
        return compute_values(model, x, background)

    assert conformance.check(explain, laws="shapley.values", profile="quick").passed


def test_unpicklable_explainer_runs_only_in_process():
    lock, pids = threading.Lock(), set()

    @conformance.shapley
    def explain(model, x, background):
        with lock:
            pids.add(os.getpid())
            return conformance.exact_shapley(model, x, background)

    with pytest.raises(conformance.UsageError, match="in-process"):
        conformance.check(explain)
    assert conformance.check(explain, isolate=False, laws="shapley.values", profile="quick")
    assert pids == {os.getpid()}


def start_hanging_run(project, command):
    """Start `command` and wait until its second explainer hangs. Return it and its children."""
    target = project.write_explainer("open('hanging', 'w').close()\ntime.sleep(1000)")
    arguments = [part.replace("TARGET", target) for part in command.split()]
    run = subprocess.Popen(
        [sys.executable, "-m", *arguments],
        cwd=project.path,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    while not (project.path / "hanging").exists():
        assert run.poll() is None, run.stdout.read()
        time.sleep(0.05)
    return run, psutil.Process(run.pid).children(recursive=True)


def list_surviving_processes(processes):
    _, alive = psutil.wait_procs(processes, timeout=10)
    return [process for process in alive if process.status() != psutil.STATUS_ZOMBIE]


CHECK_COMMAND = "conformance check reference.shapley TARGET --profile quick"
PYTEST_COMMAND = (
    "pytest --conformance-profile quick --explainer reference.shapley --explainer TARGET"
)


@pytest.mark.parametrize(
    ("command", "signal_number", "exit_code"),
    [
        (CHECK_COMMAND, signal.SIGINT, 130),
        (CHECK_COMMAND + " --jobs 2", signal.SIGINT, 130),
        (CHECK_COMMAND, signal.SIGTERM, 130),
        (PYTEST_COMMAND, signal.SIGINT, 2),
        (PYTEST_COMMAND, signal.SIGTERM, 2),
    ],
)
def test_interrupted_run_writes_a_report_and_leaks_no_process(
    project, command, signal_number, exit_code
):
    project.write_file("test_laws.py", "import conformance\ntest_laws = conformance.law_tests()")
    run, children = start_hanging_run(project, command)
    os.killpg(run.pid, signal_number)
    output, _ = run.communicate(timeout=30)
    saved = json.loads((project.path / "reports/results.json").read_text())
    assert (run.returncode, saved["interrupted"]) == (exit_code, True)
    assert sum(entry["status"] == "pass" for entry in saved["results"]) > 15
    assert "Traceback" not in output
    assert "Undecided" in (project.path / "reports/index.html").read_text()
    assert not list_surviving_processes(children)


def test_killed_run_leaks_no_process(project):
    run, children = start_hanging_run(project, CHECK_COMMAND)
    run.kill()
    run.communicate(timeout=30)
    assert not list_surviving_processes(children)


@pytest.mark.parametrize("new_session", [False, True])
def test_children_of_a_crashed_explainer_are_killed(project, new_session):
    target = project.write_explainer(
        f"""
        import subprocess
        command = [sys.executable, "-c", "import time; time.sleep(60)"]
        child = subprocess.Popen(command, start_new_session={new_session})
        print(child.pid, file=open("children", "a"), flush=True)
        os._exit(3)
        """,
        "max_features=1, max_background=1, models=['linear']",
    )
    assert project.run_check(target).returncode == 1
    pids = [int(pid) for pid in (project.path / "children").read_text().split()]
    assert not list_surviving_processes(
        [psutil.Process(pid) for pid in pids if psutil.pid_exists(pid)]
    )


@pytest.mark.parametrize("explainer", ["explain", "'mine.py:explain'"])
def test_target_may_call_check_at_import(project, explainer):
    target = project.write_explainer("return values", "max_features=2")
    with (project.path / "mine.py").open("a") as file:
        file.write("with open('imports', 'a') as log:\n    log.write('.')\n")
        file.write("assert os.path.getsize('imports') < 5\n")
        file.write(
            f"assert conformance.check({explainer}, laws='shapley.dummy', profile='quick')\n"
        )
    assert project.run_check(target).returncode == 0
    assert (project.path / "imports").read_text() == "."


def test_chdir_in_the_explainer_does_not_change_the_output_directory(tmp_path, monkeypatch):
    @conformance.shapley(max_features=2)
    def explain(model, x, background):
        os.chdir(tmp_path / "other")
        return conformance.exact_shapley(model, x, background)

    (tmp_path / "other").mkdir()
    monkeypatch.chdir(tmp_path)
    conformance.check(explain, laws="shapley.dummy", profile="quick", isolate=False, report="out")
    assert (tmp_path / "out/index.html").is_file()
