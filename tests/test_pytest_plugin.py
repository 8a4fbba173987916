"""Laws as pytest tests: `law_tests`, the properties directory and the plugin's options."""

import shutil
import socket
import subprocess
import sys
from contextlib import ExitStack

import pytest
from support import SHAPLEY_LAWS

from conformance import registry

QUICK = ["--conformance-profile", "quick"]


@pytest.fixture
def clone(project, checkout):
    """A project with a copy of the properties directory."""
    shutil.copytree(checkout / "properties", project.path / "properties")
    return project


def test_law_tests_generates_one_test_for_each_law(project):
    project.write_explainer("return 2 * values")
    project.write_file(
        "tests/test_mine.py",
        """
        import conformance
        from mine import explain

        test_laws = conformance.law_tests(explain)
        """,
    )
    project.write_file(
        "pyproject.toml", '[tool.conformance.known-failures]\nshapley.ties = "later"'
    )
    run = project.run_pytest(*QUICK)
    assert run.returncode == 1
    assert f"collected {len(SHAPLEY_LAWS)} items" in run.stdout
    assert "2 failed" in run.stdout
    assert "1 xfailed" in run.stdout
    assert "FAIL shapley.efficiency for explain" in run.stdout
    scripts = project.list_scripts()
    assert sum(f"reports/repro/{script.name}" in run.stdout for script in scripts) == 2
    assert project.run_python(scripts[0]).returncode == 1


def test_explainer_in_a_test_module_works_in_importlib_mode(project):
    project.write_explainer("return values", name="tests/test_mine.py")
    with (project.path / "tests/test_mine.py").open("a") as file:
        file.write("test_laws = conformance.law_tests(explain)\n")
    run = project.run_pytest("--import-mode=importlib", "-k", "values", *QUICK)
    assert (run.returncode, project.read_statuses()) == (0, {"values": "pass"})


def test_explainer_gets_only_the_laws_of_its_family(clone):
    clone.write_file(
        "mine.py", "import conformance\nexplain = conformance.relevance(conformance.occlusion_map)"
    )
    run = clone.run_pytest("properties", "--explainer", "mine.py:explain", *QUICK)
    laws = [law.id for law in registry.list_laws("relevance")]
    assert [entry["law"] for entry in clone.read_results()] == laws
    assert run.returncode == 0
    # One law applies only to samplers, and one also has a @given test.
    assert f"= {len(laws)} passed, 1 skipped in" in run.stdout


def test_invalid_target_exits_2(clone):
    run = clone.run_pytest("properties", "--explainer", "absent.py:explain")
    assert run.returncode == 2
    assert "no file absent.py" in run.stdout + run.stderr


def test_inconclusive_law_exits_3(clone):
    target = clone.write_explainer("return values * (1 + 20 * np.random.normal())", "sampled=True")
    run = clone.run_pytest("properties", "--explainer", target, "-k", "values", *QUICK)
    assert (run.returncode, clone.read_statuses()) == (3, {"values": "inconclusive"})


def test_law_of_a_crashed_xdist_worker_is_inconclusive(clone, require):
    require("xdist")
    target = clone.write_explainer("os._exit(1)")
    options = ["-n", "1", "--conformance-in-process", "-k", "values"]
    assert clone.run_pytest("properties", "--explainer", target, *options).returncode == 1
    assert clone.read_statuses() == {"values": "inconclusive"}


def start_socket_worker(stack, directory):
    """Start an execnet server on the loopback interface, and return its `--tx` specification."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = "{}:{}".format(*probe.getsockname())
    command = [sys.executable, "-u", "-m", "execnet.script.socketserver", address]
    server = stack.enter_context(subprocess.Popen(command, cwd=directory, stdout=subprocess.PIPE))
    stack.callback(server.kill)
    assert b"Entering Accept loop" in server.stdout.readline()
    return f"socket={address}//chdir={directory}"


def test_serial_parallel_and_distributed_runs_give_the_same_verdicts(clone, require):
    require("xdist")
    faulty = clone.write_explainer("return conformance.exact_shapley(model, x, background[:2])")
    targets = [faulty, "reference.permutation"]
    explainers = [part for target in targets for part in ("--explainer", target)]
    laws = ["values", "dummy", "background_size", "repeatability"]
    explainers += [f"--conformance-law=shapley.{law}" for law in laws]

    def collect_pytest_results(output_directory, *options):
        run = clone.run_pytest(
            *explainers, *QUICK, f"--conformance-report={output_directory}", *options
        )
        assert run.returncode == 1, run.stdout
        return clone.read_results(output_directory)

    clone.run_check(*targets, "--report", "serial", laws=laws)
    serial = clone.read_results("serial")
    assert {"pass", "fail"} <= {entry["status"] for entry in serial}
    clone.run_check(*targets, "--report", "jobs", "--jobs", "2", laws=laws)
    assert clone.read_results("jobs") == serial
    assert collect_pytest_results("pytest", "properties") == serial
    assert collect_pytest_results("local", "properties", "-n", "2") == serial
    with ExitStack() as stack:
        hosts = [
            part for _ in range(2) for part in ("--tx", start_socket_worker(stack, clone.path))
        ]
        # xdist refuses an argument that is a path unless it may copy that path to the hosts.
        assert (
            collect_pytest_results("remote", "-o", "testpaths=properties", "--dist=load", *hosts)
            == serial
        )


def test_explainer_option_works_without_a_checkout_and_is_never_ignored(project):
    options = ["--explainer", project.write_explainer("return 2 * values"), *QUICK]
    ignored = project.run_pytest(
        *options, project.write_file("test_other.py", "def test_other(): pass")
    )
    assert (ignored.returncode, "--pyargs conformance.properties" in ignored.stdout) == (2, True)
    run = project.run_pytest(*options, "--pyargs", "conformance.properties", "-k", "values")
    assert (run.returncode, project.read_statuses()) == (1, {"values": "fail"})


@pytest.mark.parametrize("arguments", [[], ["--explainer", "theirs"], ["--explainer=theirs"]])
def test_unrelated_suite_keeps_its_own_explainer_option(project, arguments):
    project.write_file(
        "tests/conftest.py",
        "def pytest_addoption(parser):\n    parser.addoption('--explainer', default='theirs')",
    )
    project.write_file(
        "tests/test_other.py",
        "def test_option(request):\n    assert request.config.getoption('explainer') == 'theirs'",
    )
    assert project.run_pytest(*arguments).returncode == 0


@pytest.mark.parametrize(
    "arguments",
    [
        ["--conformance-law=shapley.convergence"],
        ["--conformance-law=shapley.dummy", "--explainer", "reference.eerm"],
    ],
)
def test_explainer_with_no_applicable_law_exits_3(clone, arguments):
    run = clone.run_pytest("properties", "--explainer", "reference.shapley", *arguments, *QUICK)
    assert (run.returncode, "Undecided" in run.stdout) == (3, True)
