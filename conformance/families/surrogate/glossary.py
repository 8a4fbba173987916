"""The glossary entry's worked example of a local linear fit."""

import numpy as np

from conformance.families.surrogate.case import SurrogateCase
from conformance.families.surrogate.explainers import gaussian_surrogate
from conformance.generation.glossary import CURVE, CURVE_X, GRID

GLOSSARY_CASE = SurrogateCase(model=CURVE, x=(CURVE_X,), radius=0.15)
POLYNOMIAL_DEGREES = (1, 2, 3, 5, 7)


def fit_local_line() -> tuple[float, float]:
    """Return the intercept and the slope that the reference explainer fits to the curve."""
    intercept, (slope,) = gaussian_surrogate(CURVE, **GLOSSARY_CASE.build_arguments())
    return intercept, float(slope)


def compute_polynomial_errors() -> list[float]:
    """Return the largest error on `GRID` of the least-squares polynomial of each degree."""
    outputs = CURVE(GRID[:, None])
    fits = (np.polynomial.Polynomial.fit(GRID, outputs, degree) for degree in POLYNOMIAL_DEGREES)
    return [float(np.abs(fit(GRID) - outputs).max()) for fit in fits]
