"""What an interaction or Owen explainer may claim. docs/families.md describes each claim."""

from collections.abc import Collection, Iterator

from conformance.families.shapley.claims import GameClaims
from conformance.games.indices import OffDiagonal


class InteractionClaims(GameClaims, frozen=True, kw_only=True):
    off_diagonal: OffDiagonal | None = None  # None means "half"
    taylor: bool = False


class OwenClaims(GameClaims, frozen=True, kw_only=True):
    binary: bool = False

    def find_conflicts(self, given_names: Collection[str]) -> Iterator[str]:
        yield from super().find_conflicts(given_names)
        if self.binary and self.max_features < 2:
            yield f"binary=True needs max_features of at least 2, not {self.max_features}"
