"""Sends cases to the explainer's process, caches the results, and restarts that process."""

import enum
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from conformance.core.case import Case
from conformance.core.records import CallError
from conformance.engine.invoker import Description, ModelUsage, Reply, Request
from conformance.engine.loading import Target
from conformance.engine.process import Process, ProcessPool
from conformance.paths import strip_directories

_CALL_COST_IN_ROWS = 300  # the overhead of one call of a generated model


class Stage(enum.IntEnum):
    """The purpose of a call. Each has its own seeds."""

    SCREEN = 0
    CONFIRM = 1
    NOISE = 2
    REPLAY = 3
    UNCACHED = 4  # and upwards


class SeedStream(NamedTuple):
    """Identifies a sequence of seeds. Those of different streams are independent."""

    run_seed: int
    trial_index: int
    stage: int
    starts_at_zero: bool = False

    def generate_seeds(self, count: int) -> list[int]:
        sequence = np.random.SeedSequence(self.run_seed, spawn_key=(self.trial_index, self.stage))
        state = sequence.generate_state(count)
        state[: self.starts_at_zero] = 0
        seeds: list[int] = state.tolist()
        return seeds


class PendingCall(NamedTuple):
    """A call that has been submitted. Pass it to `ExplainerClient.wait_for_result`."""

    request: Request | None  # None if `cached` is the whole result
    cached: Reply | CallError | None = None
    cache_key: tuple[Case, SeedStream, int] | None = None


class ExplainerClient:
    def __init__(
        self, target: Target, pool: ProcessPool, description: Description | None = None
    ) -> None:
        """Without a `description`, wait until the explainer has been imported."""
        self.target = target
        self.history: list[Case] = []  # the cases that the current process has received
        self.error_counts: Counter[str] = Counter()  # by the kind of `CallError`
        self.cost = 0  # in model rows; unlike seconds, it is the same on every machine
        self._pool = pool
        self._process: Process | None = pool.start_process(target)
        self._is_busy = False
        self._cache: dict[tuple[Case, SeedStream, int], Reply | CallError] = {}
        self.description = description or self._process.describe_explainer()

    def clone_with_new_process(self) -> ExplainerClient:
        return ExplainerClient(self.target, self._pool, self.description)

    def submit_cached(
        self, case: Case, stream: SeedStream, run_count: int, budget_factor: int = 1
    ) -> PendingCall:
        """Submit those of the first `run_count` runs of `stream` that are not cached yet."""
        key = case, stream, budget_factor
        cached = self._cache.get(key)
        if isinstance(cached, CallError) or (cached and len(cached.values) >= run_count):
            return PendingCall(None, cached)
        seeds = stream.generate_seeds(run_count)[len(cached.values) if cached else 0 :]
        request = Request(case, seeds, budget_factor, use_model_cache=True)
        return self._submit(PendingCall(request, cached, key))

    def submit_uncached(self, case: Case, seeds: Sequence[int]) -> PendingCall:
        return self._submit(PendingCall(Request(case, list(seeds))))

    def call_uncached(self, case: Case, seeds: Sequence[int]) -> Reply | CallError:
        return self.wait_for_result(self.submit_uncached(case, seeds))

    def wait_for_result(self, call: PendingCall) -> Reply | CallError:
        """Return the result of `call`, which must be the last one submitted."""
        if call.request is None:
            assert call.cached is not None
            return call.cached
        replies = [call.cached] if isinstance(call.cached, Reply) else []
        result = self._receive_runs(call.request, replies)
        if call.cache_key:
            self._cache[call.cache_key] = result
        return result

    def clear_cache(self) -> None:
        self._cache.clear()

    def close(self) -> None:
        """Kill the process. A later call starts another."""
        if self._process is not None:
            self._process.close()
        self._process, self._is_busy = None, False

    def _submit(self, call: PendingCall) -> PendingCall:
        assert call.request is not None
        if self._is_busy:  # after an exception; its late reply would answer this request
            self.close()
        if self._process is None:
            self._process, self.history = self._pool.start_process(self.target), []
        self.history.append(call.request.case)
        self._is_busy = True
        self._process.send_request(call.request)
        return call

    def _receive_runs(self, request: Request, cached: Sequence[Reply]) -> Reply | CallError:
        """Resend the seeds that a time slice did not reach, and concatenate all runs."""
        process, replies, seeds = self._process, list(cached), request.seeds
        assert process is not None
        while isinstance(result := process.receive_result(), Reply):
            self.cost += result.usage.row_count + _CALL_COST_IN_ROWS * result.usage.call_count
            replies.append(result)
            if not (seeds := seeds[len(result.values) :]):
                self._is_busy = False
                return _concatenate_replies(replies)
            process.send_request(request._replace(seeds=seeds))
        self._is_busy = False
        self.error_counts[result.kind] += 1
        if result.kind in ("hung", "crashed"):
            self.close()
        directories = [str(Path(file).parent)] if (file := self.description.file) else []
        message, output = (
            strip_directories(t, directories) for t in (result.message, result.output)
        )
        return replace(result, message=message, output=output)


def _concatenate_replies(replies: Sequence[Reply]) -> Reply:
    if len(replies) == 1:
        return replies[0]
    return Reply(
        values=np.concatenate([reply.values for reply in replies]),
        extras=np.concatenate([reply.extras for reply in replies]),
        mutated_arguments=next(filter(None, (reply.mutated_arguments for reply in replies)), ()),
        model_changes=next(filter(None, (reply.model_changes for reply in replies)), ()),
        overwrote_previous=any(reply.overwrote_previous for reply in replies),
        usage=ModelUsage(*map(sum, zip(*(reply.usage for reply in replies), strict=True))),
    )
