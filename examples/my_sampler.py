"""A random estimator that exposes its seed and its budget.

conformance check examples/my_sampler.py:explain
"""

import numpy as np

import conformance


@conformance.shapley(sampled=True, budget="permutations")
def explain(model, x, background, seed=None, permutations=16):
    rng = np.random.default_rng(seed)
    values = np.zeros(len(x))
    for _ in range(permutations):
        rows = background.astype(float)
        previous_output = model(rows).mean()
        for feature in rng.permutation(len(x)):
            rows[:, feature] = x[feature]
            output = model(rows).mean()
            values[feature] += output - previous_output
            previous_output = output
    return values / permutations
