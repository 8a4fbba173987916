"""Known faults in interaction indices, and in Banzhaf, Owen and grouped values."""

from collections.abc import Iterator

from msgspec.structs import replace

from conformance.core.faults import FaultModel, generate_common_faults
from conformance.families.indices.case import BanzhafCase, InteractionCase, OwenCase
from conformance.families.indices.oracle import compute_expected_values
from conformance.families.shapley.case import ShapleyCase
from conformance.families.shapley.oracle import true_values
from conformance.models.formulas import Array


def generate_faults(case: ShapleyCase, actual: Array) -> Iterator[FaultModel]:
    yield from generate_common_faults(compute_expected_values, case, actual)
    if isinstance(case, InteractionCase):
        opposite = "full" if case.off_diagonal == "half" else "half"
        yield FaultModel(
            "convention",
            f"It follows the other convention. If that is meant, claim off_diagonal={opposite!r}.",
            lambda case, _: compute_expected_values(replace(case, off_diagonal=opposite)),
        )
        yield FaultModel(
            "index",
            f"It gives another index. If that is meant, claim taylor={not case.taylor}.",
            lambda case, _: compute_expected_values(replace(case, taylor=not case.taylor)),
        )
    if isinstance(case, BanzhafCase | OwenCase):
        summary = "These are plain Shapley values."
        yield FaultModel("shapley", summary, lambda case, _: true_values(case))
