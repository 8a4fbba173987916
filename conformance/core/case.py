"""The base class of a case: the input of one explainer call, as immutable data."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, Literal, Self

import msgspec
import numpy as np
from msgspec.structs import replace
from numpy.typing import ArrayLike

from conformance.core.outputs import NO_EXTRAS, validate_array
from conformance.models.formulas import Array, Feature, make_sum
from conformance.models.model import Model
from conformance.models.notation import format_argument, format_value_pair
from conformance.models.rounding import Precision
from conformance.models.spec import ModelSpec

Dtype = Literal["float64", "float32", "int64", "int32", "uint8"]
Numbers = tuple[float, ...]
Rows = tuple[Numbers, ...]
Line = tuple[str, str]  # a label and a text
DTYPE_INPUTS = ("integer arrays", "float32 arrays")


class Case(msgspec.Struct, frozen=True, cache_hash=True, omit_defaults=True, tag_field="family"):
    """The input of one explainer call. A subclass's `tag` is the name of its family.

    Fields must be hashable and encodable as JSON, and their numbers exact in the dtypes that the
    case names. A subclass must define `feature_count` and `build_arguments`. The `claims` that
    methods take are an instance of the family's subclass of `Claims`.
    """

    EXPECTED_LABEL: ClassVar[str] = "expected"  # the report's name for the oracle's values
    IS_SCALE_FREE: ClassVar[bool] = False  # any positive multiple of a correct result is correct
    SHRINKABLE_FIELDS: ClassVar[tuple[str, ...]] = ()  # whose numbers shrinking may change

    @property
    def feature_count(self) -> int:
        raise NotImplementedError

    @property
    def row_count(self) -> int:
        """The number of background or training rows."""
        return 1

    @property
    def expected_label(self) -> str:
        return self.EXPECTED_LABEL

    @property
    def model_kind(self) -> str | None:
        """The name under which the claim `models` selects the case."""
        return None

    @property
    def labels(self) -> list[str]:
        """One label for each value of a result."""
        return [f"x{feature}" for feature in range(self.feature_count)]

    def list_input_groups(self) -> list[str]:
        """Return its groups of ordinary input, other than those by size and by kind of model."""
        return []

    def list_special_inputs(self) -> list[str]:
        """Return what makes the arguments special, so that an explainer may decline them."""
        dtypes = [getattr(self, name) or "" for name in self.__struct_fields__ if "dtype" in name]
        conditions = any("int" in dtype for dtype in dtypes), "float32" in dtypes
        return select_keys(dict(zip(DTYPE_INPUTS, conditions, strict=True)))

    def get_model(self) -> Callable[[Any], Array] | ModelSpec | None:
        """Return the explainer's first argument, or the specification that builds it.

        Equal models must give equal objects. None means that the explainer takes no model.
        """
        return None

    def build_arguments(self) -> dict[str, Any]:
        """Return the explainer's positional arguments after the model, by name."""
        raise NotImplementedError

    def build_keywords(self, claims: Any) -> dict[str, Any]:
        return {}

    def convert_arguments(self, arguments: dict[str, Any], model: Any = None) -> dict[str, Any]:
        """Convert `arguments` to the types that the explainer takes, sharing their memory."""
        return arguments

    def parse_result(self, result: object) -> tuple[Array, Array]:
        """Return the values that the oracle predicts, and any other numbers of `result`.

        Raises `MalformedResultError`.
        """
        return validate_array(result, (len(self.labels),)), NO_EXTRAS

    def count_impossible_rows(self, batch: Any) -> int:
        """Count the rows of a `batch` sent to the model that could not occur in real data."""
        return 0

    def is_claimed(self, claims: Any) -> bool:
        """Return whether the case meets its family's preconditions and `claims`."""
        has_claimed_features = self.feature_count == claims.clamp_feature_count(self.feature_count)
        return bool(has_claimed_features and claims.allows_rows(self.row_count))

    def get_precision(self, claims: Any) -> Precision:
        """Return the precision of a correct result. float32 input may get a float32 result."""
        precision: Precision = claims.precision
        return "float32" if getattr(self, "dtype", None) == "float32" else precision

    def generate_cache_collisions(self, second_model: Model) -> list[Self]:
        """Return cases that differ in one argument, and so could share an incomplete cache key."""
        return [self]

    def select_features(self, kept: Sequence[int], others: float = 0.0) -> Self:
        """Return the case of the features `kept`. See `Model.select_features`."""
        raise NotImplementedError

    def select_rows(self, kept: Sequence[int]) -> Self:
        return self

    def format_inputs(self) -> list[Line]:
        """Return the model and the arguments as the report shows them."""
        lines = [(name, format_argument(value)) for name, value in self.build_arguments().items()]
        return lines if (model := self.get_model()) is None else [("model", str(model)), *lines]

    def format_result(self, values: Numbers, texts: Sequence[str], extras: Numbers) -> str:
        """Return a result as the report shows it. `texts` are `values`, rounded for display."""
        return f"[{', '.join(texts)}]"

    def format_results(
        self, actual: Numbers | None, expected: Numbers, extras: Numbers
    ) -> tuple[str | None, str]:
        """Format `actual`, if there is one, and `expected` with enough digits to differ."""
        if actual and (self.IS_SCALE_FREE or len(actual) != len(expected)):
            actual_texts = format_value_pair(actual, actual)[0]
            expected_texts = format_value_pair(expected, expected)[0]
        else:
            actual_texts, expected_texts = format_value_pair(actual or expected, expected)
        actual_text = self.format_result(actual, actual_texts, extras) if actual else None
        return actual_text, self.format_result(expected, expected_texts, ())

    def replace_arrays(self, **fields: ArrayLike) -> Self:
        return replace(self, **{name: to_tuples(value) for name, value in fields.items()})


class ModelCase(Case, frozen=True):
    """A case whose model is a generated formula."""

    model: Model

    @property
    def feature_count(self) -> int:
        return self.model.feature_count

    @property
    def model_kind(self) -> str:
        return self.model.family

    def get_model(self) -> Callable[[Any], Array]:
        return self.model

    def is_claimed(self, claims: Any) -> bool:
        return super().is_claimed(claims) and self.has_claimed_model(claims)

    def has_claimed_model(self, claims: Any) -> bool:
        return claims.models is None or self.model.family in claims.models

    def generate_cache_collisions(self, second_model: Model) -> list[Self]:
        return [self.replace_model(self.model.apply_affine(2.0))]

    def replace_model(self, model: Model) -> Self:
        return replace(self, model=model)

    def convert_units(self, fields: Sequence[str], offset: float = 0.0, unit: float = 1.0) -> Self:
        """Return the equivalent case with `(value + offset) / unit` in the input `fields`."""
        inverse = {j: make_sum([(unit, Feature(j))], -offset) for j in range(self.feature_count)}
        converted = {name: (np.array(getattr(self, name)) + offset) / unit for name in fields}
        return self.replace_model(self.model.substitute(inverse)).replace_arrays(**converted)


def to_tuples(values: ArrayLike) -> Any:
    """Convert a number to a float, and an array to nested tuples of floats."""
    array = np.asarray(values, dtype=np.float64)
    if array.ndim == 2:
        return tuple(map(tuple, array.tolist()))
    return tuple(array.tolist()) if array.ndim else float(array)


def select_keys(conditions: Mapping[str, object]) -> list[str]:
    """Return the keys of `conditions` whose values are true."""
    return [key for key, condition in conditions.items() if condition]


def select_items[T](values: Sequence[T], indices: Sequence[int]) -> tuple[T, ...]:
    return tuple(values[index] for index in indices)
