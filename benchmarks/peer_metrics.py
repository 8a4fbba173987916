"""The user code that scores an explainer with Quantus or Captum. peers.py counts these lines.

A metric takes a Trial and returns an array of scores, signed so that higher is worse.
"""

import inspect
from collections.abc import Callable
from typing import NamedTuple

import captum.metrics
import numpy as np
import quantus
import torch
from peer_cases import Case


class Trial(NamedTuple):
    case: Case
    explain: Callable
    values: np.ndarray  # (inputs, 1, features) or (inputs, 1, height, width)
    rtol: float
    has_output_units: bool  # True if the values are in the units of the model's output.


def make_case_explainer(explainer, claims, family):
    """Return a function of a case that calls `explainer` with the keywords that `claims` need."""

    def explain(case):
        background, keywords = case.background, {}
        if claims.sampled:
            np.random.seed(0)
            if "seed" in inspect.signature(explainer).parameters:
                keywords["seed"] = 0
        if family == "shapley" and claims.weighted:
            background, counts = np.unique(background, axis=0, return_counts=True)
            keywords["weights"] = counts / counts.sum()
        if family == "relevance":
            background = background[0]
        return [explainer(case.model, x, background, **keywords) for x in case.inputs]

    return explain


def compute_attributions(explain, case):
    values = np.array(explain(case), dtype=float)
    return (values.sum(axis=3) if values.ndim == 4 else values)[:, None]


class MaskedModel(torch.nn.Module):
    """The model as a function of a mask of features or pixels, averaged over the background.

    Quantus rounds its inputs to float32 and removes a feature by writing one number. Masks survive
    the rounding, and make a zero stand for exactly the baseline that the explainer received.
    """

    def __init__(self, case):
        super().__init__()
        self.case = case

    def forward(self, masks):
        _, model, inputs, background = self.case
        mask = masks.numpy().reshape(len(inputs), -1, *masks.shape[1:]) > 0
        rows = np.where(
            mask[..., None] if inputs.ndim == 4 else mask, inputs[:, None, None], background
        )
        outputs = model(rows.reshape(-1, *inputs.shape[1:]))
        return torch.tensor(outputs.reshape(len(masks), -1).mean(axis=1, keepdims=True))


def run_metric(metric, trial, **settings):
    np.random.seed(0)
    fixed = {"abs": False, "normalise": False, "return_aggregate": False, "perturb_baseline": 0.0}
    masks, targets = np.ones_like(trial.values), np.zeros(len(trial.values), int)
    score = metric(**fixed | settings, disable_warnings=True)
    model = MaskedModel(trial.case).eval()
    return np.array(score(model, masks, targets, trial.values, channel_first=True, softmax=False))


def score_exact_completeness(trial):
    return ~run_metric(quantus.Completeness, trial)


def score_completeness(trial):
    sums, atol = trial.values.sum(axis=(1, 2)), trial.rtol * abs(trial.values).sum(axis=(1, 2))
    return ~run_metric(
        quantus.Completeness,
        trial,
        output_func=lambda change: np.where(abs(change - sums) <= atol, sums, change),
    )


def score_non_sensitivity(trial):
    """Skip trees, where removing one feature may not change the output although it has a value."""
    if trial.case.kind == "tree_ensemble":
        return 0
    return run_metric(quantus.NonSensitivity, trial, abs=True, eps=1e-12)


def score_input_invariance(trial):
    """Quantus undoes its shift in the bias of a first convolution, so a neutral one is added."""
    case, network = trial.case, torch.nn.Sequential(torch.nn.Conv1d(1, 1, 1)).eval()
    network.load_state_dict({"0.weight": torch.ones(1, 1, 1), "0.bias": torch.zeros(1)})

    inputs = case.inputs.reshape(len(case.inputs), 1, -1).astype(float)

    def expand(values):
        return np.repeat(values, inputs.size // values.size).reshape(inputs.shape)

    def explain(model, inputs, targets, **_):
        bias, points = model[0].bias.item(), inputs.reshape(case.inputs.shape)
        shifted = Case(case.kind, lambda x: case.model(x + bias), points, case.background - bias)
        return expand(compute_attributions(trial.explain, shifted))

    metric, targets = quantus.InputInvariance(disable_warnings=True), np.zeros(len(inputs), int)
    equal = metric(network, inputs, targets, expand(trial.values), None, True, explain_func=explain)
    return ~np.array(equal)


def score_monotonicity(trial):
    return ~run_metric(quantus.Monotonicity, trial)


def score_faithfulness_correlation(trial):
    size = trial.values[0].size // 3
    return -run_metric(quantus.FaithfulnessCorrelation, trial, subset_size=size, nr_runs=50)


def score_faithfulness_estimate(trial):
    return -run_metric(quantus.FaithfulnessEstimate, trial)


def score_monotonicity_correlation(trial):
    return -run_metric(quantus.MonotonicityCorrelation, trial, abs=True, nr_samples=1)


def score_pixel_flipping(trial):
    return run_metric(quantus.PixelFlipping, trial).mean(axis=1)


def score_region_perturbation(trial):
    return -run_metric(quantus.RegionPerturbation, trial, patch_size=2).mean(axis=1)


def score_sensitivity_n(trial):
    return -run_metric(quantus.SensitivityN, trial)


def score_quantus_infidelity(trial):
    return run_metric(
        quantus.Infidelity,
        trial,
        perturb_patch_sizes=[1],
        n_perturb_samples=1,
        normalise=not trial.has_output_units,
    )


def score_captum_infidelity(trial):
    def perturb(masks):
        removed = (torch.rand_like(masks) < 0.5).double()
        return removed, masks - removed

    torch.manual_seed(0)
    model, values = MaskedModel(trial.case), torch.tensor(trial.values)
    settings = {"target": 0, "n_perturb_samples": 100, "normalize": not trial.has_output_units}
    return captum.metrics.infidelity(
        model, perturb, torch.ones_like(values), values, **settings
    ).numpy()


class Metric(NamedTuple):
    score: Callable
    has_verdict: bool = False  # True if the metric itself defines a non-zero score as a failure.
    families: tuple = ("shapley", "relevance")
    helpers: tuple = (compute_attributions, MaskedModel, run_metric)
    is_pooled: bool = True  # True if it is part of the row "Any of the metrics".


METRICS = {
    "Quantus Completeness, exact": Metric(
        score_exact_completeness, has_verdict=True, families=("shapley",), is_pooled=False
    ),
    "Quantus Completeness, with a tolerance": Metric(
        score_completeness, has_verdict=True, families=("shapley",)
    ),
    "Quantus NonSensitivity": Metric(score_non_sensitivity, has_verdict=True),
    "Quantus InputInvariance": Metric(
        score_input_invariance, has_verdict=True, helpers=(compute_attributions,)
    ),
    "Quantus Monotonicity": Metric(score_monotonicity, has_verdict=True),
    "Quantus FaithfulnessCorrelation": Metric(score_faithfulness_correlation),
    "Quantus FaithfulnessEstimate": Metric(score_faithfulness_estimate),
    "Quantus MonotonicityCorrelation": Metric(score_monotonicity_correlation),
    "Quantus PixelFlipping": Metric(score_pixel_flipping),
    "Quantus RegionPerturbation": Metric(score_region_perturbation, families=("relevance",)),
    "Quantus SensitivityN": Metric(score_sensitivity_n),
    "Quantus Infidelity": Metric(score_quantus_infidelity, families=("relevance",)),
    "Captum infidelity": Metric(
        score_captum_infidelity, helpers=(compute_attributions, MaskedModel)
    ),
}
