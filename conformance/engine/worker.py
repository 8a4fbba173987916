"""The main loop of an isolated process."""

import contextlib
import faulthandler
import multiprocessing
import os
import pickle
import signal
import sys
import threading
import time
import traceback
from multiprocessing.connection import Connection
from typing import NamedTuple

import psutil
from tqdm import tqdm

from conformance import registry
from conformance.core.decorator import Explainer
from conformance.core.records import CallError
from conformance.engine.invoker import ExplainerInvoker, Reply, Request
from conformance.engine.loading import Target, ensure_importable, load_explainer
from conformance.errors import HarnessError, UsageError, format_exception

PROCESS_NAME = "conformance-worker"
ID_VARIABLE = "CONFORMANCE_WORKER_ID"


class Handshake(NamedTuple):
    extensions: dict[str, str]  # the laws and families that importing the explainer registered
    # The `Description`. Its claims can be unpickled only where those families are registered.
    pickled_description: bytes


def serve_requests(
    pipe: Connection, target: Target, pickled_function: bytes | None, log: str, parent_pid: int
) -> None:
    """Send a `Handshake` or a `UsageError`, and then one result for each request."""
    _configure_worker(log, parent_pid)
    try:
        invoker = ExplainerInvoker(_load_function(target, pickled_function), is_isolated=True)
    except UsageError as error:
        pipe.send(error)
        return
    pipe.send(Handshake(registry.list_extensions(), pickle.dumps(invoker.describe_explainer())))
    with contextlib.suppress(EOFError):
        while message := pipe.recv_bytes():
            os.truncate(log, 0)
            result = _run_request(invoker, message)
            with contextlib.suppress(Exception):  # the explainer may have closed or replaced it
                sys.stderr.flush()
            pipe.send(result)


def is_worker_process() -> bool:
    return multiprocessing.current_process().name == PROCESS_NAME


def kill_descendants(worker_id: str, worker: psutil.Process | None) -> None:
    """Kill every process that the worker `worker_id` started, directly or not.

    A process whose parent has exited is no longer a child of `worker`. It is found by
    `ID_VARIABLE`, which it has inherited.
    """
    processes = []
    with contextlib.suppress(psutil.NoSuchProcess):
        processes += worker.children(recursive=True) if worker else []
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            if process.environ().get(ID_VARIABLE) == worker_id and process.pid != os.getpid():
                processes.append(process)
    for process in processes:
        with contextlib.suppress(psutil.Error):
            process.kill()


def create_pickling_error(target: Target, error: Exception) -> UsageError:
    return UsageError(
        f"{target.name} cannot be sent to a process of its own ({format_exception(error)}); "
        "define it in a module, as well as any family of your own, or run it in-process"
    )


def _run_request(invoker: ExplainerInvoker, message: bytes) -> Reply | CallError | Exception:
    try:
        request: Request = pickle.loads(message)
    except (AttributeError, ImportError) as error:
        return UsageError(
            f"the explainer's process cannot import a case's type ({format_exception(error)}); "
            "define the family in a module, or run it in-process"
        )
    try:
        return invoker.run_request(request)
    except UsageError as error:
        return error
    except Exception as error:
        wrapper = HarnessError(format_exception(error))
        wrapper.add_note(traceback.format_exc())
        return wrapper


def _configure_worker(log: str, parent_pid: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent handles Ctrl-C
    multiprocessing.current_process().daemon = False  # a daemon may not start processes
    # Redirect descriptors and not sys.stdout, so that the output of native code is captured too.
    descriptor = os.open(log, os.O_WRONLY | os.O_APPEND)
    os.dup2(descriptor, 1)
    os.dup2(descriptor, 2)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    sys.stdout = sys.stderr
    # Its default lock is a semaphore, whose leak Python reports when this process is killed.
    tqdm.set_lock(threading.RLock())
    faulthandler.enable(all_threads=False)
    parent = psutil.Process(parent_pid)
    threading.Thread(target=_exit_with_parent, args=[parent], daemon=True).start()


def _load_function(target: Target, pickled_function: bytes | None) -> Explainer:
    if pickled_function is None:
        return load_explainer(target)
    try:
        if target.defining_module:
            ensure_importable(*target.defining_module)
        explainer: Explainer = pickle.loads(pickled_function)
    except Exception as error:
        raise create_pickling_error(target, error) from None
    return explainer


def _exit_with_parent(parent: psutil.Process) -> None:
    """Wait until `parent` has ended, even by SIGKILL, and then end this process tree."""
    while parent.is_running() and os.getppid() == parent.pid:
        time.sleep(0.5)
    kill_descendants(os.environ.get(ID_VARIABLE, ""), psutil.Process())
    os._exit(1)
