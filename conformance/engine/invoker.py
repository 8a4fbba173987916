"""Builds the model and the arguments, calls the explainer, and validates its result.

This runs in the explainer's own process.
"""

import copy
import dis
import functools
import importlib
import random
import re
import sys
import time
import traceback
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from conformance.core.case import Case
from conformance.core.decorator import Declaration, Explainer, get_declaration
from conformance.core.outputs import MalformedResultError, to_numpy
from conformance.core.records import CallError
from conformance.engine.versions import find_library_versions
from conformance.errors import UsageError
from conformance.models.formulas import Array
from conformance.models.spec import ModelSpec

# A request for many runs returns early after this many seconds, so that a timeout bounds one call.
TIME_SLICE = 0.25
# The interpreter raises these for bugs, with messages such as "'<' not supported between ...".
_INTERPRETER_ERRORS = (TypeError, AttributeError, LookupError, NameError, ArithmeticError)
type ModelSource = Callable[[Any], Array] | ModelSpec | None
_MAX_CACHED_MODELS = 1024


class ModelUsage(NamedTuple):
    call_count: int = 0
    row_count: int = 0
    impossible_row_count: int = 0


class CountingModel:
    """A callable that counts its use, and exposes nothing of the formula behind it."""

    def __init__(self, function: Callable[[Any], Array]) -> None:
        self._function = function
        self._case: Case | None = None
        self._call_count = self._row_count = self._impossible_row_count = 0

    def __call__(self, batch: Any) -> Array:
        outputs = self._function(batch)
        self._call_count += 1
        self._row_count += len(outputs)
        self._impossible_row_count += self._case.count_impossible_rows(batch) if self._case else 0
        return outputs

    def __repr__(self) -> str:
        return str(self._function)

    def reset_usage(self, case: Case) -> None:
        self._case = case
        self._call_count = self._row_count = self._impossible_row_count = 0

    def get_usage(self) -> ModelUsage:
        return ModelUsage(self._call_count, self._row_count, self._impossible_row_count)


class ModelHandle:
    """The model of a case: a `CountingModel`, a library's object, or none."""

    def __init__(self, source: ModelSource) -> None:
        self._spec = source if isinstance(source, ModelSpec) else None
        self.counter: CountingModel | None = None
        self.arguments: tuple[Any, ...] = ()  # the explainer's first argument, if it has a model
        if isinstance(source, ModelSpec):
            self._namespace = source.build()
            self._initial_state = source.snapshot_state(self._namespace)
            self.arguments = (self._namespace["model"],)
        elif source is not None:
            self.counter = CountingModel(source)
            self.arguments = (self.counter,)

    @property
    def is_mutable(self) -> bool:
        return self._spec is not None

    def list_changes(self) -> tuple[str, ...]:
        """Return the parts of a library's model that have changed since it was built."""
        if self._spec is None:
            return ()
        try:
            before, after = self._initial_state, self._spec.snapshot_state(self._namespace)
        except Exception as error:
            return (f"it now raises {type(error).__name__}",)
        return tuple(name for name in before | after if before.get(name) != after.get(name))


class ModelCache:
    def __init__(self) -> None:
        self._source: ModelSource = None
        self._current = ModelHandle(None)
        self._handles: dict[ModelSource, ModelHandle] = {}

    def get_handle(self, source: ModelSource, use_cache: bool) -> ModelHandle:
        """Return one object for as long as `source` is unchanged, so that caches get hits.

        A library's model is slow to build, so with `use_cache` it is kept for later calls. Other
        models are freed before the next is created, so CPython reuses their `id()`. This exposes
        explainers that cache by `id(model)`.
        """
        if source != self._source:
            self._source, self._current = None, ModelHandle(None)
            self._current = (use_cache and self._handles.get(source)) or ModelHandle(source)
            self._source = source
            if use_cache and self._current.is_mutable and len(self._handles) < _MAX_CACHED_MODELS:
                self._handles[source] = self._current
        return self._current

    def discard_if_mutable(self) -> None:
        if self._current.is_mutable:
            self._handles.pop(self._source, None)
            self._source, self._current = None, ModelHandle(None)


class Request(NamedTuple):
    case: Case
    seeds: list[int]
    budget_factor: int = 1
    use_model_cache: bool = False


class Reply(NamedTuple):
    values: Array  # one row for each seed that was reached
    extras: Array
    mutated_arguments: tuple[str, ...]
    model_changes: tuple[str, ...]
    overwrote_previous: bool
    usage: ModelUsage
    max_seconds: float = 0.0  # of one run


class Description(NamedTuple):
    declaration: Declaration
    file: str | None
    module: str
    library_versions: dict[str, str]  # of the libraries that the explainer imports


class ExplainerInvoker:
    def __init__(self, explainer: Explainer, *, is_isolated: bool) -> None:
        declaration = get_declaration(explainer)
        assert declaration is not None
        for module in declaration.claims.list_model_modules():
            try:
                importlib.import_module(module)  # now, so that no timeout includes it
            except ImportError as error:
                raise UsageError(
                    f"{getattr(explainer, '__name__', 'the explainer')} claims models that need "
                    f"{module.partition('.')[0]}: {error}"
                ) from None
        self._explainer, self._declaration, self._is_isolated = explainer, declaration, is_isolated
        self._models = ModelCache()
        self._previous_arrays: list[tuple[NDArray[Any], bytes]] = []  # of the last result

    def describe_explainer(self) -> Description:
        module = self._explainer.__module__
        file = getattr(sys.modules.get(module), "__file__", None)
        return Description(self._declaration, file, module, find_library_versions(self._explainer))

    def run_request(self, request: Request) -> Reply | CallError:
        """Make one run for each seed. An exception from this method is not the explainer's."""
        case = request.case
        model = self._models.get_handle(case.get_model(), request.use_model_cache)
        if model.counter:
            model.counter.reset_usage(case)
        arguments = case.build_arguments()
        originals = arguments | case.build_keywords(self._declaration.claims)
        rows: list[tuple[Array, Array]] = []
        mutations: tuple[str, ...] = ()
        overwrote_previous, max_seconds, request_start = False, 0.0, time.perf_counter()
        for seed in request.seeds:
            copies = {name: _copy_argument(value) for name, value in originals.items()}
            converted = case.convert_arguments(copies, *model.arguments)
            positional = [*model.arguments, *(converted[name] for name in arguments)]
            keywords = {name: value for name, value in converted.items() if name not in arguments}
            keywords |= self._build_sampling_keywords(seed, request.budget_factor)
            _seed_global_generators(seed)
            start = time.perf_counter()
            try:
                result = self._explainer(*positional, **keywords)
            except BaseException as error:
                if isinstance(error, KeyboardInterrupt) and not self._is_isolated:
                    raise
                self._models.discard_if_mutable()  # the explainer may have left it half changed
                return self._describe_exception(error)
            end = time.perf_counter()
            max_seconds = max(max_seconds, end - start)
            try:
                rows.append(case.parse_result(result))
            except MalformedResultError as error:
                return CallError("malformed", _escape_surrogates(str(error)))
            mutations = mutations or _describe_mutations(originals, converted)
            overwrote_previous |= any(a.tobytes() != saved for a, saved in self._previous_arrays)
            items = result if isinstance(result, tuple) else [result]
            self._previous_arrays = [(a, a.tobytes()) for a in items if isinstance(a, np.ndarray)]
            if end - request_start > TIME_SLICE:
                break
        values, extras = map(np.array, zip(*rows, strict=True))
        if model_changes := model.list_changes():
            self._models.discard_if_mutable()
        usage = model.counter.get_usage() if model.counter else ModelUsage()
        return Reply(
            values, extras, mutations, model_changes, overwrote_previous, usage, max_seconds
        )

    def _describe_exception(self, error: BaseException) -> CallError:
        declaration = self._declaration
        if is_decline(error, declaration.claims.declines):
            return CallError("declined", _escape_surrogates(" ".join(str(error).split())[:200]))
        frames = traceback.extract_tb(error.__traceback__)
        user_frames = [frame for frame in frames if frame.filename != __file__][1:]
        message = "".join(traceback.format_exception_only(error)).strip()
        if isinstance(error, TypeError) and not user_frames:
            parameters = ", ".join(declaration.parameters)
            message += f"; a {declaration.family} explainer is a function of ({parameters})"
        details = "".join(traceback.format_list(user_frames[-8:]))
        return CallError("raised", _escape_surrogates(message[:2000]), _escape_surrogates(details))

    def _build_sampling_keywords(self, seed: int, budget_factor: int) -> dict[str, int]:
        declaration = self._declaration
        keywords = {"seed": seed} if declaration.takes_seed else {}
        if declaration.claims.budget and declaration.default_budget:
            keywords[declaration.claims.budget] = budget_factor * declaration.default_budget
        return keywords


def is_decline(error: BaseException, declared_messages: Sequence[str]) -> bool:
    """Return whether `error` is a `NotImplementedError`, or was raised on purpose with one of
    `declared_messages`. A declared message must start at a word boundary.
    """
    if isinstance(error, NotImplementedError):
        return True
    if isinstance(error, _INTERPRETER_ERRORS) and not _is_from_raise_statement(error):
        return False
    patterns = (rf"(?:(?<!\w)|(?!\w)){re.escape(message)}" for message in declared_messages)
    return any(re.search(pattern, str(error)) for pattern in patterns)


def _is_from_raise_statement(error: BaseException) -> bool:
    entry = error.__traceback__
    assert entry is not None
    while entry.tb_next:
        entry = entry.tb_next
    return dis.opname[entry.tb_frame.f_code.co_code[entry.tb_lasti]] == "RAISE_VARARGS"


def _copy_argument(value: Any) -> Any:
    return value.copy(order="K") if isinstance(value, np.ndarray) else copy.deepcopy(value)


def _seed_global_generators(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed)
    if torch := sys.modules.get("torch"):
        _get_torch_seeder(torch)(seed)


@functools.cache
def _get_torch_seeder(torch: Any) -> Callable[[int], object]:
    """Avoid `torch.manual_seed` without a device: it formats a stack trace for each unused one."""
    owner = torch if torch.accelerator.device_count() else torch.default_generator
    return owner.manual_seed  # type: ignore[no-any-return]


def _describe_mutations(originals: dict[str, Any], arguments: dict[str, Any]) -> tuple[str, ...]:
    mutations = []
    for name, before in originals.items():
        if not isinstance(before, np.ndarray):
            continue
        after = to_numpy(arguments[name])
        if (after.shape, after.dtype) != (before.shape, before.dtype):
            mutations.append(f"{name} became {after.dtype} of shape {after.shape}")
        elif (is_changed := (after != before) & ~(np.isnan(after) & np.isnan(before))).any():
            index = tuple(np.argwhere(is_changed)[0].tolist())
            mutations.append(f"{name}{list(index)} went from {before[index]} to {after[index]}")
    return tuple(mutations)


def _escape_surrogates(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()
