"""What an EERM explainer may claim. docs/families.md describes each claim."""

from collections.abc import Sequence

from conformance.core.claims import DEFAULT_MAX_FEATURES, Bias, Claims, Count, Magnitude
from conformance.models.model import ModelFamily


class EermClaims(Claims, frozen=True, kw_only=True):
    MODELS = ("linear",)

    models: Sequence[ModelFamily] | None = None
    max_features: Count = DEFAULT_MAX_FEATURES
    gap: Magnitude | None = None
    rank_deficient: bool = False
    bias: Bias | None = None
    budget: str | None = None

    def get_convergence_skip_reason(self) -> str | None:
        if self.gap is not None:
            return "with a claimed gap there is no one right answer"
        return super().get_convergence_skip_reason()
