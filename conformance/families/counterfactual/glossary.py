"""The glossary entry's worked example of a counterfactual."""

from conformance.families.counterfactual.case import CounterfactualCase
from conformance.families.counterfactual.explainers import nearest_counterfactual
from conformance.generation.glossary import CURVE, CURVE_X

GLOSSARY_CASE = CounterfactualCase(
    model=CURVE, x=(CURVE_X,), threshold=2.6, lower=(0.3,), upper=(7.0,)
)


def find_glossary_counterfactual() -> float:
    """Return the reference explainer's point, where the curve crosses the threshold."""
    point = nearest_counterfactual(CURVE, **GLOSSARY_CASE.build_arguments())
    assert point is not None
    return float(point[0])
