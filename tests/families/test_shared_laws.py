"""A law function that several families share rejects a faulty explainer in each of them."""

import functools
import itertools

import msgspec
import numpy as np
import pytest

import conformance
from conformance.adapters import list_adapters
from conformance.registry import is_built_in_family, list_family_names, list_laws

INDEX_FAMILIES = ("interactions", "owen", "grouped", "banzhaf")
# tests/auditing/test_audit.py has the faults of the audit families.
LAWS = {
    law.id: law
    for family in list_family_names()
    if is_built_in_family(family) and not family.startswith("audit_")
    for law in list_laws(family)
}


def transform_result(result, transform):
    """Return `result` with `transform` applied to each of its arrays or weights."""
    if isinstance(result, tuple):
        return tuple(transform_result(part, transform) for part in result)
    if isinstance(result, dict):
        return {key: transform(value) for key, value in result.items()}
    return None if result is None else transform(result)


def inject_drift(explain):
    call_counter = itertools.count()

    def explain_with_fault(*inputs, **options):
        factor = 1 + next(call_counter) % 7
        return transform_result(explain(*inputs, **options), lambda values: factor * values)

    return explain_with_fault


def inject_input_mutation(explain):
    def explain_with_fault(*inputs, **options):
        result = explain(*inputs, **options)
        array = next(each for each in inputs if hasattr(each, "shape"))
        array[...] = 7
        return result

    return explain_with_fault


def inject_exception(explain):
    return lambda *inputs, **options: 1 / 0


def wrap_result(transform):
    return lambda explain: lambda *inputs: transform(explain(*inputs), *inputs)


def wrap_model(transform):
    return lambda explain: lambda model, *rest: explain(lambda rows: transform(model, rows), *rest)


def wrap_background(transform):
    return lambda explain: (
        lambda model, x, rows, *rest: explain(model, x, transform(x, rows), *rest)
    )


COMMON_FAULTS = {
    "repeatability": inject_drift,
    "independence": inject_drift,
    "inputs_unchanged": inject_input_mutation,
    "answers": inject_exception,
}
INDEX_FAULTS = {
    "values": wrap_result(lambda values, *_: 2 * values),
    "dummy": wrap_result(lambda values, *_: values + values.mean()),
    "missingness": wrap_result(lambda values, *_: values + values.mean()),
    "linearity": wrap_result(lambda values, *_: values * np.abs(values)),
    "background_order": wrap_background(lambda x, rows: rows[:1]),
    "background_repetition": wrap_background(lambda x, rows: np.unique(rows, axis=0)),
    "background_size": wrap_background(lambda x, rows: rows[:100]),
    "output_scale": wrap_result(lambda values, *_: values * (np.abs(values) > 1e-8)),
    "faint_effects": wrap_result(lambda v, *_: v * (np.abs(v) > 1e-4 * np.abs(v).max())),
    "output_offset": wrap_model(lambda model, rows: model(rows).astype(np.float32).astype(float)),
    "input_offset": wrap_background(lambda x, rows: np.where(np.isclose(rows, x, atol=0), x, rows)),
    "input_scale": wrap_background(lambda x, rows: np.where(np.isclose(rows, x, rtol=0), x, rows)),
    "dtype": wrap_result(lambda values, model, x, *_: values.astype(x.dtype)),
    "memory_layout": wrap_background(lambda x, rows: rows.ravel("K").reshape(rows.shape)),
    "ties": wrap_background(lambda x, rows: rows + (rows == x)),
}
FAULTS = {
    **{law.id: COMMON_FAULTS[law.name] for law in LAWS.values() if law.name in COMMON_FAULTS},
    **{
        f"{family}.{name}": inject
        for family in INDEX_FAMILIES
        for name, inject in INDEX_FAULTS.items()
    },
    "lime_tabular.dummy": lambda explain: (
        lambda *inputs, **options: transform_result(
            explain(*inputs, **options), lambda values: values + 1
        )
    ),
}
del FAULTS["lime_text.inputs_unchanged"]  # a string is immutable


def load_reference(law, require):
    reference = list_adapters()[f"reference.{LAWS[law].family}"]
    for module in reference.declaration.claims.list_model_modules():
        require(module.partition(".")[0])
    return reference


def compute_status(law, function, claims):
    explainer = getattr(conformance, LAWS[law].family)(**claims)(function)
    report = conformance.check(explainer, laws=law, profile="quick", isolate=False)
    return report.results[-1].status


@pytest.mark.parametrize("law", FAULTS)
def test_reference_with_an_injected_fault_violates_the_law(law, require):
    reference = load_reference(law, require)
    explain, claims = reference.function, msgspec.to_builtins(reference.declaration.claims)
    faulty = functools.wraps(explain)(FAULTS[law](explain))
    assert compute_status(law, faulty, claims) == ("error" if law.endswith(".answers") else "fail")


@pytest.mark.parametrize("law", [law for law in LAWS if law.endswith(".convergence")])
def test_noise_that_ignores_the_budget_does_not_converge(law, require):
    reference = load_reference(law, require)
    claims = {"sampled": True, "budget": "sample_count", "max_features": 2, "models": ["linear"]}
    valid_names = reference.declaration.claims.__struct_fields__
    claims = {name: value for name, value in claims.items() if name in valid_names}

    def explain_with_noise(*inputs, sample_count=10):
        return transform_result(
            reference.function(*inputs), lambda values: values * np.random.normal(1, 0.5)
        )

    assert compute_status(law, explain_with_noise, claims) == "fail"
