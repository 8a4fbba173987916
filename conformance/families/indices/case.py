"""The cases of the index families. Each extends a Shapley case, and has the same game."""

import itertools
from collections.abc import Sequence
from typing import Any, Self

import msgspec
from msgspec.structs import replace

from conformance.core.case import Line, Numbers, select_items
from conformance.core.outputs import NO_EXTRAS, validate_array
from conformance.families.shapley.case import ShapleyCase
from conformance.games.indices import Groups, OffDiagonal
from conformance.models.formulas import Array
from conformance.models.notation import format_nested, list_pair_labels

# For each feature, the indices of the groups that contain it, outermost first.
GroupPaths = tuple[tuple[int, ...], ...]


class BanzhafCase(ShapleyCase, frozen=True, tag="banzhaf"):
    EXPECTED_LABEL = "Banzhaf values"


class InteractionCase(ShapleyCase, frozen=True, tag="interactions"):
    EXPECTED_LABEL = "Shapley interactions"

    off_diagonal: OffDiagonal = "half"
    taylor: bool = False

    @property
    def labels(self) -> list[str]:
        return list_pair_labels(self.feature_count)

    def parse_result(self, result: object) -> tuple[Array, Array]:
        return validate_array(result, (self.feature_count, self.feature_count)), NO_EXTRAS

    def is_claimed(self, claims: Any) -> bool:
        convention = claims.off_diagonal or "half", claims.taylor
        return super().is_claimed(claims) and (self.off_diagonal, self.taylor) == convention

    def format_result(self, values: Numbers, texts: Sequence[str], extras: Numbers) -> str:
        return format_nested(texts, (self.feature_count, self.feature_count))


class _GroupCase(ShapleyCase, frozen=True):
    group_paths: GroupPaths = msgspec.field(default=(), name="places")

    @property
    def groups(self) -> Groups:
        return self._build_groups(list(range(self.feature_count)), depth=0)

    def _build_groups(self, features: list[int], depth: int) -> Groups:
        """Nest `features` by the components of their paths from `depth` onwards."""
        if depth == len(self.group_paths[0]):
            return features

        def get_group_index(feature: int) -> int:
            return self.group_paths[feature][depth]

        groups = itertools.groupby(sorted(features, key=get_group_index), get_group_index)
        return [self._build_groups(list(members), depth + 1) for _, members in groups]

    def build_arguments(self) -> dict[str, Any]:
        return super().build_arguments() | {"groups": self.groups}

    def select_features(self, kept: Sequence[int], others: float = 0.0) -> Self:
        group_paths = select_items(self.group_paths, kept)
        return replace(super().select_features(kept, others), group_paths=group_paths)

    def format_inputs(self) -> list[Line]:
        return [*super().format_inputs(), ("groups", str(self.groups))]


class OwenCase(_GroupCase, frozen=True, tag="owen"):
    EXPECTED_LABEL = "Owen values"

    is_binary_tree: bool = False

    @property
    def groups(self) -> Groups:
        if not self.is_binary_tree:
            return super().groups
        tree = _unwrap_singleton_groups(super().groups)
        return tree if isinstance(tree, list) else [tree]

    def is_claimed(self, claims: Any) -> bool:
        if self.is_binary_tree and self.feature_count < 2:
            return False
        return super().is_claimed(claims) and self.is_binary_tree == claims.binary


class GroupedCase(_GroupCase, frozen=True, tag="grouped"):
    EXPECTED_LABEL = "Shapley values of the groups"

    @property
    def labels(self) -> list[str]:
        return ["+".join(f"x{feature}" for feature in group) for group in self.groups]

    def parse_result(self, result: object) -> tuple[Array, Array]:
        return validate_array(result, (len(self.groups),)), NO_EXTRAS


def _unwrap_singleton_groups(node: Groups | int) -> Groups | int:
    if isinstance(node, int):
        return node
    members = [_unwrap_singleton_groups(member) for member in node]
    return members[0] if len(members) == 1 else members
