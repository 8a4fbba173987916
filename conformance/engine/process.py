"""Starts, times out and kills the explainer's process, or runs the explainer in this one."""

import contextlib
import dataclasses
import os
import pickle
import signal
import tempfile
import threading
import time
import uuid
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import CancelledError
from pathlib import Path
from typing import Any

import psutil
from loky.backend import get_context
from msgspec.structs import replace

from conformance import registry
from conformance.core.records import CallError
from conformance.engine import worker
from conformance.engine.invoker import TIME_SLICE, Description, ExplainerInvoker, Reply, Request
from conformance.engine.loading import Target, is_module_outdated, load_explainer
from conformance.errors import UsageError
from conformance.options import Options
from conformance.pickling import to_bytes

_CONTEXT = get_context("loky")  # unlike "spawn", it does not run the user's script again
_IMPORT_TIMEOUT, _EXIT_TIMEOUT = 120.0, 5.0
_OUTPUT_TAIL_BYTES = 2000
_STARTS_BEFORE_SPARE = 2

type Process = LocalProcess | WorkerProcess


class ProcessPool:
    """Starts the processes of one run, and kills them all when it is closed."""

    def __init__(self, options: Options) -> None:
        # A worker imports the explainer's module. If that calls `check` at top level, a worker
        # for the inner run would import it again, recursively.
        self._is_isolated = options.isolate and not worker.is_worker_process()
        self._timeout = options.timeout
        self._workers: list[WorkerProcess] = []
        self._start_counts: Counter[str] = Counter()
        self._spare: WorkerProcess | None = None
        self._lock = threading.RLock()
        self._is_closed = False

    def start_process(self, target: Target) -> Process:
        """Return at once, while a worker imports `target`.

        Each failure needs a new process, so after a few starts the next one is started early.
        """
        with self._lock:
            if self._is_closed:
                raise CancelledError
            if not self._is_isolated:
                return LocalProcess(target)
            if self._spare and self._spare.target is target:
                process, self._spare = self._spare, None
            else:
                process = self._start_worker(target)
            self._start_counts[target.name] += 1
            if self._start_counts[target.name] > _STARTS_BEFORE_SPARE:
                self.start_spare(target)
            return process

    def start_spare(self, target: Target) -> None:
        """Start the worker that the next `start_process(target)` returns."""
        with self._lock:
            if self._spare:
                self._spare.close()
            self._spare = self._start_worker(target) if self._is_isolated else None

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
        for process in self._workers:
            process.close()

    def _start_worker(self, target: Target) -> WorkerProcess:
        self._workers = [process for process in self._workers if not process.is_closed]
        self._workers.append(WorkerProcess(target, self._timeout))
        return self._workers[-1]


class LocalProcess:
    """Calls the explainer in this process, for a debugger."""

    def __init__(self, target: Target) -> None:
        self._directory = Path.cwd()
        with self._enter_directory():
            self._invoker = ExplainerInvoker(load_explainer(target), is_isolated=False)

    def describe_explainer(self) -> Description:
        return self._invoker.describe_explainer()

    def send_request(self, request: Request) -> None:
        self._request = request

    def receive_result(self) -> Reply | CallError:
        with self._enter_directory():
            return self._invoker.run_request(self._request)

    def close(self) -> None:
        pass

    @contextlib.contextmanager
    def _enter_directory(self) -> Iterator[None]:
        """Keep the explainer's changes of working directory apart from the caller's."""
        with contextlib.chdir(self._directory):
            try:
                yield
            finally:
                with contextlib.suppress(FileNotFoundError):  # it may have deleted the directory
                    self._directory = Path.cwd()


class WorkerProcess:
    """Uses a bare pipe, as an executor's queues and threads cost more than a typical call."""

    def __init__(self, target: Target, timeout: float) -> None:
        try:
            pickled_function = to_bytes(target.function) if target.function else None
        except Exception as error:
            raise worker.create_pickling_error(target, error) from None
        self.target, self.is_closed = target, False
        self._timeout, self._id = timeout, uuid.uuid4().hex
        self._handshake: worker.Handshake | None = None
        descriptor, log = tempfile.mkstemp(prefix="conformance-", suffix=".log")
        os.close(descriptor)
        self._log = Path(log)
        self._pipe, worker_pipe = _CONTEXT.Pipe()
        picklable_target = dataclasses.replace(target, function=None)
        self._process = _CONTEXT.Process(
            target=worker.serve_requests,
            name=worker.PROCESS_NAME,
            args=(worker_pipe, picklable_target, pickled_function, log, os.getpid()),
            daemon=True,
            env={worker.ID_VARIABLE: self._id},
        )
        with worker_pipe:
            self._process.start()

    def describe_explainer(self) -> Description:
        """Laws run in this process, so also import the target here if it registers any."""
        extensions, pickled_description = self._wait_for_handshake()
        registry.load_plugins()
        # Executing a file again would replace the case types that other explainers still use.
        is_missing = extensions.items() - registry.list_extensions().items()
        if is_missing or any(map(is_module_outdated, extensions.values())):
            load_explainer(self.target)
        description: Description = pickle.loads(pickled_description)
        return description

    def send_request(self, request: Request) -> None:
        self._wait_for_handshake()
        with contextlib.suppress(OSError):  # `receive_result` reports how a worker has ended
            self._pipe.send(request)

    def receive_result(self) -> Reply | CallError:
        timeout_error = CallError("hung", f"no answer within {self._timeout:g} s")
        try:
            result: Reply | CallError | Exception = self._receive(self._timeout + 2 * TIME_SLICE)
        except TimeoutError:
            result = timeout_error
        except EOFError, OSError:
            result = CallError("crashed", self._describe_exit())
        if isinstance(result, Exception):
            raise result
        if isinstance(result, Reply):
            if result.max_seconds <= self._timeout:
                return result
            result = timeout_error
        return replace(result, output=(result.output + self._read_output_tail()).strip("\n"))

    def close(self) -> None:
        if self.is_closed:
            return
        self.is_closed = True
        process = None
        with contextlib.suppress(psutil.NoSuchProcess):
            process = psutil.Process(self._process.pid) if self._process.is_alive() else None
        worker.kill_descendants(self._id, process)
        with contextlib.suppress(psutil.NoSuchProcess):
            if process:
                process.kill()
        self._process.join()
        self._pipe.close()
        self._log.unlink(missing_ok=True)

    def _wait_for_handshake(self) -> worker.Handshake:
        if self._handshake is None:
            name, timeout = self.target.name, max(self._timeout, _IMPORT_TIMEOUT)
            try:
                message = self._receive(timeout)
            except TimeoutError:
                raise UsageError(f"{name}: importing it took over {timeout:g} s") from None
            except EOFError, OSError:
                raise UsageError(f"{name}: importing it {self._describe_exit()}") from None
            if isinstance(message, UsageError):
                raise message
            self._handshake = message
        return self._handshake

    def _receive(self, timeout: float) -> Any:
        """Poll the pipe for up to `timeout` seconds, and check that the worker is alive.

        EOF does not arrive while a child of the worker holds the pipe open.
        """
        deadline = time.monotonic() + timeout
        while not self._pipe.poll(min(timeout, TIME_SLICE)):
            if not self._process.is_alive():
                raise EOFError
            if time.monotonic() > deadline:
                raise TimeoutError
        return self._pipe.recv()

    def _describe_exit(self) -> str:
        if self.is_closed:
            raise CancelledError
        self._process.join(_EXIT_TIMEOUT)
        if (code := self._process.exitcode) is None:
            return f"closed the worker's pipe, and did not exit within {_EXIT_TIMEOUT:g} s"
        signal_names = {-number: number.name for number in signal.Signals}
        return f"ended the process: {signal_names.get(code, 'EXIT')}({code})"

    def _read_output_tail(self) -> str:
        with self._log.open("rb") as file:
            file.seek(max(self._log.stat().st_size - _OUTPUT_TAIL_BYTES, 0))
            return file.read(_OUTPUT_TAIL_BYTES).decode(errors="replace")
