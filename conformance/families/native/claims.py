"""What an explainer of fitted library models may claim. docs/families.md describes each claim."""

import functools
import importlib.util
from collections.abc import Collection, Iterator, Sequence
from typing import Literal

from conformance.core.claims import DEFAULT_MAX_FEATURES, Bias, Claims, Count
from conformance.games.indices import OffDiagonal
from conformance.models.libraries import NATIVE_KINDS, NativeKind, Scale

Game = Literal["interventional", "path"]

MIN_LONG_PATH_FEATURES = 24  # that one path of a tree splits on, in a wide case

_TREE_KINDS = tuple(kind for kind in NATIVE_KINDS if kind != "sklearn_linear")


class NativeClaims(Claims, frozen=True, kw_only=True):
    MODELS = NATIVE_KINDS

    models: Sequence[NativeKind] | None = None
    max_features: Count = DEFAULT_MAX_FEATURES
    max_background: Count | None = None
    bias: Bias | None = None
    game: Game = "interventional"
    scale: Scale = "margin"
    several_outputs: bool = False
    missing: bool = False
    integer_codes: bool = False
    off_diagonal: OffDiagonal | None = None

    def list_models(self) -> tuple[NativeKind, ...]:
        """Return the claimed model kinds, which default to the installed tree kinds."""
        claimed = self.models or _list_installed_tree_kinds()
        return tuple(kind for kind in NATIVE_KINDS if kind in claimed)

    def list_model_modules(self) -> list[str]:
        return list(dict.fromkeys(map(_get_module, self.list_models())))

    def list_required_parameters(self) -> dict[str, str]:
        return {"output": "several_outputs=True"} if self.several_outputs else {}

    def find_conflicts(self, given_names: Collection[str]) -> Iterator[str]:
        yield from super().find_conflicts(given_names)
        kinds = set(self.list_models())
        if self.game == "path" and (self.scale != "margin" or "sklearn_linear" in kinds):
            yield "game='path' is defined for the margin of trees only"
        has_column_per_class = kinds <= {"sklearn_tree", "sklearn_forest"}
        if self.scale == "probability" and has_column_per_class and not self.several_outputs:
            yield (
                f"the classifiers of {', '.join(self.list_models())} have a column for each "
                "class, so scale='probability' needs several_outputs=True"
            )


def _get_module(kind: NativeKind) -> str:
    return "sklearn.ensemble" if kind.startswith("sklearn_") else kind


@functools.cache
def _list_installed_tree_kinds() -> tuple[NativeKind, ...]:
    """Return the tree kinds whose library is installed.

    If there are none, return `("sklearn_tree",)` so that the import error names scikit-learn.
    """
    installed = tuple(
        kind
        for kind in _TREE_KINDS
        if importlib.util.find_spec(_get_module(kind).partition(".")[0])
    )
    return installed or ("sklearn_tree",)
