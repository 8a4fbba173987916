"""The base class of an explainer's claims, and their validation."""

import sys
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Annotated, Any, ClassVar, Self

import msgspec
from msgspec.structs import force_setattr

from conformance.errors import UsageError
from conformance.models.rounding import Precision

DEFAULT_BIAS = 0.01
DEFAULT_MAX_FEATURES = 12

Count = Annotated[int, msgspec.Meta(ge=1)]
Magnitude = Annotated[float, msgspec.Meta(ge=0, le=1e100)]
MinFeatures = Annotated[int, msgspec.Meta(ge=1, le=6)]
Bias = Annotated[float, msgspec.Meta(ge=0, le=0.25)]


class Claims(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The keyword arguments of a family's decorator.

    A family adds its own fields in a subclass. The properties `min_features`, `max_features`,
    `max_background`, `models`, `bias` and `budget` become claims when it redeclares them as fields.
    """

    MODELS: ClassVar[tuple[str, ...]] = ()  # the kinds of model that the family generates

    sampled: bool = False
    precision: Precision = "float64"
    declines: Sequence[Annotated[str, msgspec.Meta(min_length=1)]] = ()

    def __post_init__(self) -> None:
        for name in self.__struct_fields__:
            if isinstance(value := getattr(self, name), list):  # claims are cache keys
                force_setattr(self, name, tuple(value))

    @property
    def min_features(self) -> int | None:
        return None

    @property
    def max_features(self) -> int:
        return sys.maxsize

    @property
    def max_background(self) -> int | None:
        return None

    @property
    def models(self) -> Sequence[str] | None:
        return None

    @property
    def bias(self) -> float | None:
        return None

    @property
    def budget(self) -> str | None:
        """The name of the explainer's parameter that sets its number of samples."""
        return None

    @property
    def allowed_bias(self) -> float:
        """The permitted error of the mean, as a fraction of the largest expected value."""
        if not self.sampled:
            return 0.0
        return DEFAULT_BIAS if self.bias is None else self.bias

    @property
    def relative_inexactness(self) -> float:
        """The fraction by which the claims themselves let a correct value be off."""
        return self.allowed_bias

    @classmethod
    def parse(cls, family: str, arguments: Mapping[str, Any]) -> Self:
        """Validate the keyword `arguments` of the decorator of `family`. Raises `UsageError`."""
        if unknown := [name for name in arguments if name not in cls.__struct_fields__]:
            valid = ", ".join(cls.__struct_fields__)
            raise UsageError(f"unknown claim {unknown[0]!r}; the {family} claims are {valid}")
        fields = {name: cls._convert_claim(name, value) for name, value in arguments.items()}
        claims = cls(**fields)
        if conflict := next(claims.find_conflicts(arguments), None):
            raise UsageError(f"bad claim for {family}: {conflict}")
        return claims

    @classmethod
    def normalize_claim(cls, name: str, value: Any) -> Any:
        """Return `value` of the claim `name` as built-in Python types."""
        return value.tolist() if hasattr(value, "tolist") else value

    @classmethod
    def _convert_claim(cls, name: str, value: Any) -> Any:
        annotation = next(field.type for field in msgspec.structs.fields(cls) if field.name == name)
        try:
            return msgspec.convert(cls.normalize_claim(name, value), annotation)
        except msgspec.ValidationError as error:
            literals = ", ".join(map(repr, _list_literals(msgspec.inspect.type_info(annotation))))
            reason = str(error).partition(" - at ")[0]
            hint = f"; the valid values are {literals}" if literals else ""
            raise UsageError(f"bad claim {name}={value!r}: {reason}{hint}") from None

    def find_conflicts(self, given_names: Collection[str]) -> Iterator[str]:
        """Yield a message for each combination that has no effect or leaves no case to test.

        `given_names` are the claims that the user passed explicitly.
        """
        for name in ("bias", "budget"):
            if getattr(self, name) is not None and not self.sampled:
                yield f"the claim {name!r} needs sampled=True"
        if (self.min_features or 1) > self.max_features:
            yield f"min_features={self.min_features} is above max_features={self.max_features}"
        if self.MODELS and (self.models == () or not self.list_models()):
            yield f"models={self.models!r} must name one of {', '.join(self.MODELS)}"

    def list_required_parameters(self) -> dict[str, str]:
        """Map each keyword that the explainer must accept to the claim that requires it."""
        return {}

    def list_models(self) -> tuple[Any, ...]:
        """Return the claimed kinds of model that the family generates."""
        return tuple(name for name in self.MODELS if name in (self.models or self.MODELS))

    def list_model_modules(self) -> list[str]:
        """Return the modules that must be imported to build the claimed models."""
        return []

    def get_convergence_skip_reason(self) -> str | None:
        """Return why a larger budget need not reduce the error, or None if it must."""
        return None if self.budget else "no sampling budget is claimed"

    def clamp_feature_count(self, feature_count: int) -> int:
        return min(max(feature_count, self.min_features or 1), self.max_features)

    def allows_rows(self, row_count: int) -> bool:
        return self.max_background is None or row_count <= self.max_background


def _list_literals(type_info: msgspec.inspect.Type) -> list[object]:
    match type_info:
        case msgspec.inspect.LiteralType(values=values):
            return list(values)
        case msgspec.inspect.UnionType(types=members):
            return [value for member in members for value in _list_literals(member)]
        case msgspec.inspect.CollectionType(item_type=item_type):
            return _list_literals(item_type)
    return []
