"""What a LIME explainer of texts or images may claim. docs/families.md describes each claim."""

from collections.abc import Collection, Iterator, Sequence

from conformance.core.claims import DEFAULT_MAX_FEATURES, Bias, Claims, Count
from conformance.models.model import ModelFamily

# With fewer segments, a kernel on the cosine distance gives almost no weight to a masked sample.
MIN_SEGMENTS = 3


class LimeSegmentClaims(Claims, frozen=True, kw_only=True):
    MODELS = ("linear",)

    models: Sequence[ModelFamily] | None = None
    max_features: Count = DEFAULT_MAX_FEATURES
    bias: Bias | None = None

    def find_conflicts(self, given_names: Collection[str]) -> Iterator[str]:
        yield from super().find_conflicts(given_names)
        if self.max_features < MIN_SEGMENTS:
            yield f"max_features={self.max_features} must be at least {MIN_SEGMENTS}"
