"""Time whole runs as users start them, and print the tables of docs/performance.md."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import workloads

from conformance.adapters import list_adapters

ROOT = Path(__file__).resolve().parent.parent
WORKLOADS_PATH = Path(workloads.__file__).resolve()
FAULTY_TARGET = f"{ROOT}/examples/my_explainer.py:equal_weights"
INTERFACES = {
    "Command line": lambda target: ["-m", "conformance", "check", target],
    "Python": lambda target: [
        "-c",
        f"import conformance; conformance.check({target!r}, report='reports')",
    ],
    "pytest": lambda target: ["-m", "pytest", ROOT / "properties", "--explainer", target],
}


def run_python(*arguments):
    """Run Python with `arguments`, and return its wall seconds, peak megabytes and stdout."""
    with tempfile.TemporaryDirectory() as directory, tempfile.TemporaryFile("w+") as output:
        start = time.perf_counter()
        command = [sys.executable, *map(str, arguments)]
        process = subprocess.Popen(command, cwd=directory, stdout=output, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        seconds, process.returncode = time.perf_counter() - start, os.waitstatus_to_exitcode(status)
        output.seek(0)
        stdout = output.read()
    # A crash exits 1 as well, but writes nothing to stdout.
    if process.returncode not in (0, 1, 3) or (process.returncode and not stdout):
        raise SystemExit(f"exit code {process.returncode} from {command}")
    return seconds, usage.ru_maxrss / 1024, stdout


def measure_min_seconds(*arguments, repeats):
    return min(run_python(*arguments)[0] for _ in range(repeats))


def measure_interfaces(names, repeats):
    """Time each explainer through each interface, with the report."""
    yield "Explainer", *INTERFACES, "Command line over `import shap`"
    import_seconds = measure_min_seconds("-c", "import shap", repeats=max(repeats, 3))
    yield '`python -c "import shap"`', f"{import_seconds:.1f}", "", "", "1"
    for name in names or [*workloads.REFERENCES, FAULTY_TARGET]:
        seconds = [
            measure_min_seconds(*command(name), repeats=repeats) for command in INTERFACES.values()
        ]
        label = name.removeprefix(f"{ROOT}/")
        yield (
            f"`{label}`",
            *(f"{value:.1f}" for value in seconds),
            f"{seconds[0] / import_seconds:.1f}",
        )


def measure_libraries(names, repeats):
    """Time each installed adapter on the command line, with its failures shrunk."""
    yield "Adapter", "Seconds"
    installed = [
        name
        for name, adapter in list_adapters().items()
        if adapter.library and adapter.is_installed
    ]
    for name in names or installed:
        seconds = measure_min_seconds(*INTERFACES["Command line"](name), repeats=repeats)
        yield f"`{name}`", f"{seconds:.0f}"


def measure_explainer_fraction(names, repeats):
    """Measure the fraction of a command's time inside an explainer that takes 20 ms per call."""
    yield "Family", "Calls", "Seconds", "Inside the explainer"
    for name in names or workloads.DETERMINISTIC_REFERENCES:
        with tempfile.NamedTemporaryFile("r") as log:
            os.environ[workloads.LOG_PATH_VARIABLE] = log.name
            target = f"{WORKLOADS_PATH}:delayed.{name}"
            seconds, _, _ = run_python("-m", "conformance", "check", target)
            call_seconds = [float(line) for line in log]
        yield f"`{name}`", len(call_seconds), f"{seconds:.1f}", f"{sum(call_seconds) / seconds:.0%}"


def measure_scaling(names, repeats):
    """Time each scalable workload at scale factors 1 and 10."""
    yield "Work", "Usual size", "Seconds", "MB", "Ten times: seconds", "MB", "Ratio of seconds"
    for name in names or workloads.SCALABLE_WORKLOADS:
        measurements = []
        for factor in (1, 10):
            _, megabytes, stdout = run_python(WORKLOADS_PATH, name, factor)
            measurements += [float(stdout.split()[-1]), megabytes]
        cells = [f"{value:.0f}" if value > 20 else f"{value:.2f}" for value in measurements]
        _, description = workloads.SCALABLE_WORKLOADS[name]
        yield name, description, *cells, f"{measurements[2] / measurements[0]:.1f}"


TABLES = {
    "interfaces": measure_interfaces,
    "libraries": measure_libraries,
    "share": measure_explainer_fraction,
    "growth": measure_scaling,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=TABLES)
    parser.add_argument("names", nargs="*", help="measure only these rows")
    parser.add_argument(
        "--repeats", type=int, default=1, metavar="N", help="report the fastest of N runs"
    )
    arguments = parser.parse_args()
    for index, row in enumerate(TABLES[arguments.table](arguments.names, arguments.repeats)):
        print(f"| {' | '.join(map(str, row))} |")
        if index == 0:
            print(f"|{'---|' * len(row)}")
        sys.stdout.flush()
