"""Turns a user's function or model into bytes for another process."""

import io
from annotationlib import Format, get_annotations
from typing import Any

import cloudpickle


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        try:
            return super().reducer_override(value)
        except NameError:
            # cloudpickle evaluates annotations, which may name what only a type checker imports.
            value.__annotations__ = get_annotations(value, format=Format.STRING)
            return super().reducer_override(value)


def to_bytes(value: object) -> bytes:
    buffer = io.BytesIO()
    _Pickler(buffer).dump(value)
    return buffer.getvalue()
