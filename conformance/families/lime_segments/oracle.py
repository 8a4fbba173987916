"""Expected weights and tolerances of LIME on texts and images."""

import numpy as np

from conformance.families.lime_segments.case import SegmentCase
from conformance.families.lime_segments.claims import LimeSegmentClaims
from conformance.models.formulas import Array
from conformance.models.rounding import SQRT_ROUNDOFF_TOLERANCE, compute_output_error


def compute_expected_weights(case: SegmentCase) -> Array:
    """Any least-squares fit returns the coefficients of a model that is linear in the mask."""
    return case.model.compute_gradient(np.ones(case.feature_count))


def compute_weight_tolerance(case: SegmentCase, claims: LimeSegmentClaims) -> float:
    extreme_masks = np.array([np.zeros(case.feature_count), np.ones(case.feature_count)])
    output_error = compute_output_error(case.model, extreme_masks, case.get_precision(claims))
    solver_error = 100 * case.feature_count * output_error
    return solver_error + SQRT_ROUNDOFF_TOLERANCE * float(
        np.abs(compute_expected_weights(case)).sum()
    )
