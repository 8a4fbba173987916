"""The input of one call. The explainer's process imports this, and not the strategy."""

from typing import Any

import numpy as np

import conformance


class BreakDownCase(conformance.ModelCase, frozen=True, tag="break_down"):
    EXPECTED_LABEL = "break-down values"

    x: tuple[float, ...]
    background: tuple[tuple[float, ...], ...]
    order: tuple[int, ...]

    @property
    def row_count(self) -> int:
        return len(self.background)

    def build_arguments(self) -> dict[str, Any]:
        x, background = np.array(self.x), np.array(self.background)
        return {"x": x, "background": background, "order": list(self.order)}
