"""The Shapley example in the Dictionary of Applied Machine Learning's entry on explainable AI."""

from conformance.families.shapley.case import ShapleyCase
from conformance.models.formulas import Feature, Product, make_sum
from conformance.models.model import Model

_X0, _X1 = Feature(0), Feature(1)

GLOSSARY_CASE = ShapleyCase(
    Model(3, make_sum([(2.0, _X0), (-1.5, _X1), (0.8, Product((_X0, _X1)))]), "polynomial"),
    x=(1.2, -0.7, 0.5),
    background=((0.0, 0.0, 0.0),),
)
