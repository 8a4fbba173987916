"""Explainers that are useless everywhere, or on one group of ordinary input, in every family.

Each wraps its family's reference explainer. A run must exit 1 or 3 for it.
"""

import functools
import zlib

import msgspec
import numpy as np

import conformance
from conformance.adapters import find_adapter

# By family, a function of the arguments of a call that returns (feature_count, row_count).
_SIZE_FUNCTIONS = {
    **dict.fromkeys(
        ["shapley", "lime_tabular", "native", "interactions", "owen", "grouped", "banzhaf"],
        lambda model, x, rows, *_: (len(x), len(rows)),
    ),
    **dict.fromkeys(
        ["surrogate", "counterfactual", "relevance"], lambda model, x, *_: (x.size, None)
    ),
    "lime_text": lambda model, text: (len(set(text.split())), None),
    "lime_image": lambda model, image, segments: (len(np.unique(segments)), None),
    "eerm": lambda X, *_: X.shape[::-1],
    "network": lambda model, inputs, *_: (inputs[0].numel(), len(inputs)),
}
# The row count above which a case is large. Narrow LIME tables have up to 41 rows.
_MAX_NARROW_ROWS = {"lime_tabular": 100, "network": 8}
_FAMILIES_WITHOUT_ROWS = ("surrogate", "counterfactual", "relevance", "lime_text", "lime_image")
_GROUPS = {
    "everywhere": lambda family, feature_count, row_count: True,
    "on_few_features": lambda family, feature_count, row_count: feature_count <= 4,
    "on_many_features": lambda family, feature_count, row_count: feature_count > 7,
    "on_many_rows": lambda family, feature_count, row_count: (
        row_count > _MAX_NARROW_ROWS.get(family, 30)
    ),
}


def map_arrays(result, transform):
    if isinstance(result, tuple):
        return tuple(map_arrays(part, transform) for part in result)
    if isinstance(result, dict):
        return {key: float(transform(np.float64(value))) for key, value in result.items()}
    if hasattr(result, "detach"):
        result = result.detach().numpy()
    return None if result is None else transform(np.asarray(result, dtype=float))


def return_zeros(result):
    return map_arrays(result, np.zeros_like)


def return_noise(result):
    """Add zero-mean noise, so that a sampled explainer is unbiased but too noisy to test."""

    def add_noise(values):
        return values + 50 * np.abs(values).max() * np.random.normal(size=values.shape)

    return map_arrays(result, add_noise)


def return_repeatable_noise(result):
    def draw_noise(values):
        return np.random.default_rng(zlib.crc32(values.tobytes())).normal(size=values.shape)

    return map_arrays(result, draw_noise)


def return_none(result):
    return None


def decline_input(result):
    raise NotImplementedError("unsupported input")


# name: (transform of the result, the claim `sampled`). None keeps the claim of the reference.
_DEFECTS = {
    "zeros": (return_zeros, None),
    "sampled_zeros": (return_zeros, True),
    "noise": (return_repeatable_noise, None),
    "sampled_noise": (return_noise, True),
    "none": (return_none, None),
    "declines": (decline_input, None),
}


def create_explainer(family, defect, group):
    reference = find_adapter(f"reference.{family}")
    transform_result, is_sampled = _DEFECTS[defect]
    claims = msgspec.to_builtins(reference.declaration.claims)
    claims = {name: value for name, value in claims.items() if name not in ("budget", "minimal")}
    if is_sampled:
        claims["sampled"] = True
    if family == "native":
        claims["models"] = ["sklearn_tree"]

    @functools.wraps(reference.function)
    def explain(*arguments, **keywords):
        result = reference.function(*arguments, **keywords)
        is_affected = _GROUPS[group](family, *_SIZE_FUNCTIONS[family](*arguments))
        return transform_result(result) if is_affected else result

    explain.__name__ = f"{defect}_{group}"
    return getattr(conformance, family)(**claims)(explain)


def return_zeros_within_gap(X, y, user, alpha):
    return np.zeros(len(y))


FAULTY = [
    create_explainer(family, defect, group)
    for family in _SIZE_FUNCTIONS
    for defect in _DEFECTS
    for group in _GROUPS
    if not (group == "on_many_rows" and family in _FAMILIES_WITHOUT_ROWS)
    and (group == "everywhere" or defect != "noise")
    and not (defect == "sampled_zeros" and family.startswith("lime"))  # as "zeros" is sampled
]
FAULTY.append(conformance.eerm(gap=1e-6)(return_zeros_within_gap))
