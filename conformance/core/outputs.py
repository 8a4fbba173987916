"""Validates the result of an explainer call, and converts it to flat float64 arrays."""

import reprlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from conformance.models.formulas import Array

NO_EXTRAS: Array = np.empty(0)
_MAX_MAGNITUDE = 1e100  # far above any expected value; higher moments must not overflow


class MalformedResultError(Exception):
    """An explainer's result has the wrong type or shape, or is not finite."""


def to_numpy(value: Any) -> Any:
    """Convert a PyTorch tensor to an array that shares its memory. Return other values as is."""
    return value.detach().numpy() if hasattr(value, "requires_grad") else value


def validate_array(result: object, shape: tuple[int, ...], role: str = "") -> Array:
    """Return a flat copy of `result`, which must be a finite numeric array of `shape`.

    `role` names this part of the explainer's result in an error message.
    """
    prefix = f"returned, as {role}," if role else "returned"
    try:
        array = np.asarray(to_numpy(result))
        if result is None or array.dtype.kind not in "biufO":
            raise TypeError(f"it holds {array.dtype.name}")
        values = array.astype(np.float64).ravel()
    except Exception as error:
        description = "None" if result is None else f"a {type(result).__name__} ({error})"
        raise MalformedResultError(f"{prefix} {description}, not an array of numbers") from None
    if array.shape != shape and (shape or array.size != 1):
        raise MalformedResultError(f"{prefix} shape {array.shape}, not {shape}")
    if not np.abs(values).max() < _MAX_MAGNITUDE:
        raise MalformedResultError(f"{prefix} NaN, infinity or an overflow: {values.tolist()[:12]}")
    return values


def unpack_tuple(result: object, *names: str) -> Sequence[Any]:
    """Return `result`, which must be a tuple or list with one item for each of `names`."""
    if not isinstance(result, tuple | list) or len(result) != len(names):
        length = f" of length {len(result)}" if isinstance(result, tuple | list) else ""
        description = "None" if result is None else f"a {type(result).__name__}{length}"
        raise MalformedResultError(f"returned {description}, not ({', '.join(names)})")
    return result


def parse_base_and_values(result: object, shape: tuple[int, ...]) -> tuple[Array, Array]:
    """Parse `(base value, values)` into one array that starts with the base value."""
    base_value, values = unpack_tuple(result, "base value", "values")
    arrays = (
        validate_array(base_value, (), "the base value"),
        validate_array(values, shape, "the values"),
    )
    return np.concatenate(arrays), NO_EXTRAS


def parse_lime_result(
    result: object, keys: Sequence[object], by_position: bool
) -> tuple[Array, Array]:
    """Return the weight of each of `keys`, and an array of the intercept and the prediction.

    A key that is missing from a mapping has weight zero. With `by_position`, the weights may also
    be an array in the order of `keys`.
    """
    intercept, weights, prediction = unpack_tuple(result, "intercept", "weights", "prediction")
    if isinstance(weights, Mapping):
        if unknown_keys := [key for key in weights if key not in keys]:
            raise MalformedResultError(
                f"returned a weight for {reprlib.repr(unknown_keys[0])}, which is not among the "
                f"valid keys {reprlib.repr(list(keys))}"
            )
        weights = [weights.get(key, 0.0) for key in keys]
    elif not by_position:
        raise MalformedResultError(
            f"returned, as the weights, a {type(weights).__name__}, not a dict"
        )
    extras = (
        validate_array(intercept, (), "the intercept"),
        validate_array(prediction, (), "the prediction"),
    )
    return validate_array(weights, (len(keys),), "the weights"), np.concatenate(extras)
