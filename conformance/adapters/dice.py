"""The model-agnostic methods of DiCE, on a classifier whose class 1 is "reaches the threshold".

DiCE promises no nearest point. It raises when it finds nothing, which here means None. It draws
from the global generators.
"""

from typing import Any

import numpy as np

from conformance.families.counterfactual import counterfactual
from conformance.games.enumeration import BatchModel
from conformance.models.formulas import Array

LIBRARY = "dice_ml"

_declare_method = counterfactual(sampled=True, data=True, discrete=True)


def _find_counterfactual(
    method: str,
    model: BatchModel,
    problem: Any,
    data: Array,
    integers: list[int],
    categories: dict[int, list[float]],
) -> Any:
    import dice_ml
    import pandas as pd
    from raiutils.exceptions import UserConfigValidationException

    x, threshold, lower, upper = problem

    class Classifier:
        def predict(self, rows: Any) -> Any:
            return 1 * (np.ravel(model(np.asarray(rows, dtype=float))) >= threshold)

        def predict_proba(self, rows: Any) -> Any:
            return np.eye(2)[self.predict(rows)]

    names = [f"x{j}" for j in range(len(x))]
    dtypes = {names[j]: "int64" for j in [*integers, *categories]}

    def to_frame(rows: Array) -> Any:
        frame = pd.DataFrame(rows, columns=names).astype(dtypes)
        return frame.astype({names[j]: str for j in categories})

    training = to_frame(data).assign(y=Classifier().predict(data))
    continuous = [name for j, name in enumerate(names) if j not in categories]
    mutable = [j for j in range(len(x)) if not lower[j] == upper[j] == x[j]]
    if not mutable:
        return None
    explainer = dice_ml.Dice(
        dice_ml.Data(dataframe=training, continuous_features=continuous, outcome_name="y"),
        dice_ml.Model(model=Classifier(), backend="sklearn"),
        method=method,
    )
    try:
        explanation = explainer.generate_counterfactuals(
            to_frame(x[None]),
            total_CFs=1,
            features_to_vary=[names[j] for j in mutable],
            permitted_range={
                names[j]: [lower[j], upper[j]] for j in mutable if j not in categories
            },
        )
    except UserConfigValidationException as error:
        if "No counterfactuals found" in str(error):
            return None
        raise
    return explanation.cf_examples_list[0].final_cfs_df[names].iloc[0].astype(float).to_numpy()


@_declare_method
def random(model: BatchModel, *problem: Any, data: Array, integers: Any, categories: Any) -> Any:
    """Random sampling.

    The docstring of generate_counterfactuals promises points of the desired class, within
    permitted_range, that change only features_to_vary. It does not say that a search ends.
    """
    return _find_counterfactual("random", model, problem, data, integers, categories)


@_declare_method
def genetic(model: BatchModel, *problem: Any, data: Array, integers: Any, categories: Any) -> Any:
    """The genetic search.

    The docstring of generate_counterfactuals promises points of the desired class, within
    permitted_range, that change only features_to_vary. It does not say that a search ends.
    """
    return _find_counterfactual("genetic", model, problem, data, integers, categories)


@_declare_method
def kdtree(model: BatchModel, *problem: Any, data: Array, integers: Any, categories: Any) -> Any:
    """The nearest training row of the other class.

    The docstring of generate_counterfactuals promises points of the desired class, within
    permitted_range, that change only features_to_vary. It does not say that a search ends.
    """
    return _find_counterfactual("kdtree", model, problem, data, integers, categories)
