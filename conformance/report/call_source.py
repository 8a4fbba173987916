"""Writes the models and the arguments of explainer calls as Python source.

A case may come from an untrusted results file. Only formulas, the source of a `ModelSpec`, numeric
arrays, literals and identifiers are written.
"""

import inspect
import keyword
import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np

from conformance.core.case import Case
from conformance.core.claims import Claims
from conformance.models.formulas import LINKS, Apply, iterate_nodes
from conformance.models.model import Model
from conformance.models.notation import format_argument
from conformance.models.spec import ModelSpec


@runtime_checkable
class DecodingModel(Protocol):
    """A model that decodes a batch, such as one of texts or images, into the rows of a formula."""

    @property
    def model(self) -> Model: ...

    def format_decoding(self) -> list[str]:
        """Return the lines of source that compute `rows` from `batch`."""


@runtime_checkable
class ConvertingCase(Protocol):
    """A case that overrides `convert_arguments`, and has the source of that conversion."""

    def format_conversion(self, sources: dict[str, str]) -> dict[str, str]:
        """Do to the `sources` of the arguments what `convert_arguments` does to their values."""


class ModelFunction(NamedTuple):
    name: str
    formula: Model
    decoding: list[str]  # empty if the function takes the formula's rows


class CallStatements(NamedTuple):
    assignments: list[str]
    expression: str  # it calls `explain`


@dataclass
class CallSource:
    """The source of a sequence of calls."""

    imports: list[str] = field(default_factory=list)
    helpers: list[str] = field(default_factory=list)  # the functions that the formulas apply
    functions: list[ModelFunction] = field(default_factory=list)
    calls: list[CallStatements] = field(default_factory=list)


class _NoSourceError(Exception):
    """A model or an argument cannot be written as source."""


def list_link_sources(models: Iterable[Model]) -> list[str]:
    """Return the definition of each link function that `models` apply."""
    nodes = [node for model in models for node in iterate_nodes(model.body)]
    links = sorted({node.link for node in nodes if isinstance(node, Apply)} - {"abs"})
    return [re.sub(r": Array| -> Any", "", inspect.getsource(LINKS[link])) for link in links]


def build_call_source(cases: Sequence[Case], claims: Claims, seed: int | None) -> CallSource | None:
    """Return the source of one call for each of `cases`, or None if one cannot be written.

    Each call has the keyword `seed`, unless that is None.
    """
    if not all(isinstance(case, Case) for case in cases):  # their family is not installed
        return None
    try:
        return _build_call_source(cases, claims, seed)
    except _NoSourceError, ImportError:  # an argument's type may need a library that is missing
        return None


def _build_call_source(cases: Sequence[Case], claims: Claims, seed: int | None) -> CallSource:
    source = CallSource()
    models = [case.get_model() for case in cases]
    functions = _create_model_functions(models)
    current_spec = None
    for case, model in zip(cases, models, strict=True):
        assignments, arguments = [], []
        if isinstance(model, ModelSpec):
            source.imports += model.list_imports()
            if model != current_spec:  # equal models are one object, as in the harness
                assignments += "\n".join(model.build_source()).splitlines()
            current_spec = model
            arguments.append("model")
        elif model is not None:
            arguments.append(functions[model].name)
        positional, keywords = case.build_arguments(), case.build_keywords(claims)
        if any(map(_is_sparse, (positional | keywords).values())):
            source.imports.append("from scipy.sparse import csr_matrix")
        for name, text in _format_arguments(case, positional | keywords).items():
            assignments.append(f"{name} = {text}")
            arguments.append(name if name in positional else f"{name}={name}")
        if seed is not None:
            arguments.append(f"seed={seed:d}")
        source.calls.append(CallStatements(assignments, f"explain({', '.join(arguments)})"))
    source.imports = list(dict.fromkeys(source.imports))
    source.functions = list(functions.values())
    source.helpers = list_link_sources(function.formula for function in source.functions)
    return source


def _create_model_functions(models: Iterable[object]) -> dict[object, ModelFunction]:
    callables = [model for model in models if not isinstance(model, ModelSpec | None)]
    if not all(isinstance(model, Model | DecodingModel) for model in callables):
        raise _NoSourceError
    distinct = dict.fromkeys(callables)
    functions: dict[object, ModelFunction] = {}
    for number, model in enumerate(distinct, start=1):
        name = f"model_{number}" if len(distinct) > 1 else "model"
        if isinstance(model, DecodingModel):
            functions[model] = ModelFunction(name, model.model, model.format_decoding())
        elif isinstance(model, Model):
            functions[model] = ModelFunction(name, model, decoding=[])
    return functions


def _format_arguments(case: Case, arguments: dict[str, Any]) -> dict[str, str]:
    for name, value in arguments.items():
        is_variable = name.isidentifier() and not keyword.iskeyword(name)
        if not (is_variable and (_is_numeric_array(value) or _is_literal(value))):
            raise _NoSourceError
    sources = {name: format_argument(value) for name, value in arguments.items()}
    if isinstance(case, ConvertingCase):
        return case.format_conversion(sources)
    if type(case).convert_arguments is not Case.convert_arguments:
        raise _NoSourceError
    return sources


def _is_sparse(value: object) -> bool:
    return type(value).__name__ == "csr_matrix"


def _is_numeric_array(value: Any) -> bool:
    array = value.toarray() if _is_sparse(value) else value
    if type(array) is not np.ndarray or array.dtype.kind not in "biuf":
        return False
    return array.ndim > 0 and array.size > 0 and not np.isinf(array).any()


def _is_literal(value: object) -> bool:
    """Return whether `ascii(value)` evaluates to `value`. That excludes subclasses."""
    if type(value) is dict:
        return all(map(_is_literal, value.items()))
    if type(value) is list or type(value) is tuple:
        return all(map(_is_literal, value))
    if type(value) is float or isinstance(value, np.integer | np.floating):
        return math.isfinite(value)
    return value is None or type(value) in (bool, int, str)
