"""The decorator that assigns an explainer to a family and records its claims."""

import functools
import inspect
from annotationlib import Format
from collections.abc import Callable, Sequence
from typing import Any, overload

import msgspec

from conformance.core.claims import Claims
from conformance.errors import UsageError

type Explainer = Callable[..., Any]


class Declaration(msgspec.Struct, frozen=True, kw_only=True):
    """What a decorator records on an explainer."""

    family: str
    claims: Claims
    parameters: tuple[str, ...]  # the names of the positional arguments that it is called with
    takes_seed: bool = False
    default_budget: int | None = None


def get_declaration(function: object) -> Declaration | None:
    declaration = getattr(function, "__conformance__", None)
    return declaration if isinstance(declaration, Declaration) else None


class Decorator[**P]:
    """The decorator of `family`. It works bare, or with the fields of `claims` as keywords.

    `parameters` names the explainer's positional arguments, and `returns` describes its result.
    """

    def __init__(
        self, family: str, claims: Callable[P, Claims], *, parameters: Sequence[str], returns: str
    ) -> None:
        if not (isinstance(claims, type) and issubclass(claims, Claims)):
            raise UsageError(f"claims={claims!r} must be conformance.Claims or a subclass of it")
        self.family = family
        self.claims_type: type[Claims] = claims
        self.parameters = tuple(parameters)
        self.__doc__ = f"Mark a function of ({', '.join(parameters)}) -> {returns}."

    @property
    def __signature__(self) -> inspect.Signature:
        """The claims, which `help` and notebooks show and complete."""
        return inspect.signature(self.claims_type)

    @overload
    def __call__[F: Explainer](self, function: F, /, *args: P.args, **claims: P.kwargs) -> F: ...

    @overload
    def __call__[F: Explainer](self, /, *args: P.args, **claims: P.kwargs) -> Callable[[F], F]: ...

    def __call__(self, /, *args: Any, **claims: Any) -> Any:
        declare = functools.partial(self._declare, self.claims_type.parse(self.family, claims))
        if len(args) > 1 or not all(map(callable, args)):
            raise UsageError(
                f"@conformance.{self.family} takes claims by keyword, not {args[-1]!r}"
            )
        return declare(*args) if args else declare

    def _declare(self, claims: Claims, function: Explainer) -> Explainer:
        # An annotation may name a type that only a type checker imports.
        parameters = inspect.signature(function, annotation_format=Format.STRING).parameters
        for name, claim in claims.list_required_parameters().items():
            if name not in parameters:
                raise UsageError(f"the claim {claim} needs a parameter named {name!r}")
        budget = getattr(parameters.get(claims.budget or ""), "default", None)
        if claims.budget is not None and not (isinstance(budget, int) and budget > 0):
            raise UsageError(
                f"budget={claims.budget!r} must name a parameter with a positive integer default"
            )

        # A wrapper and not an attribute, so one function can be declared twice with other claims.
        @functools.wraps(function)
        def explainer(*args: Any, **kwargs: Any) -> Any:
            return function(*args, **kwargs)

        explainer.__dict__["__conformance__"] = Declaration(
            family=self.family,
            claims=claims,
            parameters=self.parameters,
            takes_seed=claims.sampled and "seed" in parameters,
            default_budget=budget,
        )
        return explainer
