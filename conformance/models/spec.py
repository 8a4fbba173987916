"""A library's model object, stored as the Python source that builds it.

The oracle, the explainer's process and a reproduction script all run the same source, so they
cannot disagree on the model. The source contains only validated names and literals.
"""

import warnings
from collections.abc import Iterable
from typing import Annotated, Any

import msgspec
import numpy as np

Name = Annotated[str, msgspec.Meta(pattern=r"\A[a-z][a-z0-9_]*\Z")]
Settings = tuple[tuple[Name, bool | int | float | str | tuple[float, ...] | None], ...]
Namespace = dict[str, Any]


class ModelSpec(msgspec.Struct, frozen=True, cache_hash=True, omit_defaults=True):
    def list_imports(self) -> list[str]:
        """Return the import statements that `source` needs."""
        raise NotImplementedError

    def build_source(self) -> list[str]:
        """Return the lines of source that assign the object to `model`."""
        raise NotImplementedError

    def snapshot_state(self, namespace: Namespace) -> dict[str, object]:
        """Return the state of the model in `namespace` that an explainer must not change."""
        raise NotImplementedError

    def build(self) -> Namespace:
        """Execute the source, and return its global variables."""
        namespace: Namespace = {"np": np}
        with warnings.catch_warnings(action="ignore"):
            exec("\n".join([*self.list_imports(), *self.build_source()]), namespace)
        return namespace


def format_keywords(settings: Iterable[tuple[str, object]]) -> list[str]:
    """Return the source of one keyword argument for each setting. Tuples become lists."""
    return [
        f"{name}={list(value) if isinstance(value, tuple) else value!a}" for name, value in settings
    ]
