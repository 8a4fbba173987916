"""What a Shapley explainer may claim. docs/explainers.md describes each claim."""

from collections.abc import Sequence

from conformance.core.claims import DEFAULT_MAX_FEATURES, Bias, Claims, Count, MinFeatures
from conformance.models.model import MODEL_FAMILIES, ModelFamily


class GameClaims(Claims, frozen=True, kw_only=True):
    """The claims of every family that explains the interventional game."""

    MODELS = MODEL_FAMILIES

    models: Sequence[ModelFamily] | None = None
    min_features: MinFeatures | None = None
    max_features: Count = DEFAULT_MAX_FEATURES
    max_background: Count | None = None
    bias: Bias | None = None
    budget: str | None = None

    @property
    def weighted(self) -> bool:
        """True if the explainer takes row weights. Only `ShapleyClaims` makes this a claim."""
        return False


class ShapleyClaims(GameClaims, frozen=True, kw_only=True):
    weighted: bool = False

    def list_required_parameters(self) -> dict[str, str]:
        return {"weights": "weighted=True"} if self.weighted else {}
