"""Each family's standalone script exits with 1 on a faulty explainer, and 0 on a correct one."""

import time

import pytest
from msgspec.structs import replace
from standalone_support import list_third_party_imports, run_script
from subjects import planted
from subjects.independent import indices, native, network

import conformance
from conformance.adapters import reference
from conformance.report.scripts import build_script

# What a script may import beside NumPy: the libraries that build its model and its input.
ALLOWED_IMPORTS = {
    "native": {"sklearn", "xgboost", "lightgbm"},
    "network": {"torch"},
    "lime_tabular": {"scipy"},
}


@conformance.shapley(sampled=True)
def truncate_sampled_values(model, x, background, seed):
    return reference.permutation(model, x, background, seed=seed).astype(x.dtype)


def explain_sparse_table(model, x, data, categorical, seed):
    return conformance.tabular_lime(model, x.toarray()[0], data.toarray(), bins=None, seed=seed)


def explain_tabular(*arguments, seed):
    return planted.lime.explain_tabular(*arguments, seed=seed)


def find_nearest_point(*arguments, **keywords):
    return conformance.nearest_counterfactual(*arguments)


def get_planted_fault(name):
    return planted.registry.FAULTS[name][0]


# A faulty explainer, a law that it violates, and a correct explainer.
CASES = [
    (planted.shapley.result_in_point_dtype, "dtype", reference.shapley),
    (planted.shapley.ignores_weights, "background_weights", reference.shapley),
    (planted.shapley.absolute_cutoff, "output_scale", reference.shapley),
    (truncate_sampled_values, "dtype", reference.permutation),
    (planted.lime.deciles, "weights", explain_tabular),
    (planted.lime.sparse_per_unit, "sparse", explain_sparse_table),
    (get_planted_fault("lime_text.breaks_weights"), "weights", planted.lime.explain_text),
    (get_planted_fault("lime_image.breaks_weights"), "weights", planted.lime.explain_image),
    (planted.counterfactual.widens_to_x, "outside_bounds", find_nearest_point),
    (planted.counterfactual.rounds_like_the_mode, "tied_data", find_nearest_point),
    (planted.counterfactual.never_gives_up, "no_solution", find_nearest_point),
    (indices.uniform_pair_weights, "values", indices.halved_pairs),
    (indices.truncated_taylor, "values", indices.halved_taylor),
    (indices.top_split_only, "values", indices.nested_owen),
    (indices.uniform_outer_weights, "values", indices.owen_by_subsets),
    (indices.normalised_banzhaf, "values", indices.banzhaf_by_subsets),
    (native.unweighted_covers, "values", native.tree_reader),
    (native.unweighted_covers, "base_value", native.tree_reader),
    (native.unweighted_dart, "efficiency", native.tree_reader),
    (native.unseen_nan_takes_default, "missing_values", native.tree_reader),
    (planted.native.shared_out, "dummy", native.enumerated_margin),
    (planted.native.all_in_first_column, "symmetry", native.halved_interactions),
    (planted.native.all_in_first_column, "values", native.halved_interactions),
    (planted.network.drops_called_complete, "completeness", network.exact_shapley),
    (planted.network.mean_loss, "batch_independence", network.single_occlusion),
    (planted.network.first_class, "chosen_class", network.single_occlusion),
    (planted.network.blurred, "unread_inputs", network.single_occlusion),
    (planted.network.signs_dropped, "morf_dominance", network.single_occlusion),
    (planted.network.largest_is_one, "class_activation", network.grad_cam),
]


def build_standalone_source(report, explainer_source="pass"):
    """Return the script of the last verdict, as if the explainer were a library's adapter."""
    (record,) = report.data.explainers
    record = replace(record, standalone_source=explainer_source)
    return build_script(report.results[-1], record).source.decode()


@pytest.mark.usefixtures("model_libraries")
@pytest.mark.parametrize(
    ("faulty", "law", "correct"), CASES, ids=lambda value: getattr(value, "__name__", value)
)
def test_script_fails_only_on_the_faulty_explainer(faulty, law, correct, require, capsys):
    require("torch")
    family = faulty.__conformance__.family
    # The quick profile fits only some of the training options that the native faults need.
    profile = "default" if family == "native" else "quick"
    report = conformance.check(faulty, laws=f"{family}.{law}", profile=profile, isolate=False)
    source = build_standalone_source(report)
    assert list_third_party_imports(source) <= {"numpy", *ALLOWED_IMPORTS.get(family, ())}
    assert run_script(source, explain=faulty) == 1
    words = capsys.readouterr().out.split()
    assert {"got", "right"} <= set(words)
    assert words[-1] == "FAULT"
    assert run_script(source, explain=correct) == 0


@pytest.mark.usefixtures("model_libraries")
def test_script_of_a_fitted_model_is_short_enough_for_a_bug_report():
    report = conformance.check(
        planted.native.training_mean, laws="native.base_value", profile="quick", isolate=False
    )
    assert len(build_standalone_source(report).splitlines()) <= 25


def test_script_of_a_timeout_prints_the_stack_and_exits(project):
    @conformance.counterfactual(models=["linear"])
    def explain(*arguments):
        if (point := conformance.nearest_counterfactual(*arguments)) is None:
            time.sleep(600)
        return point

    report = conformance.check(
        explain, laws="counterfactual.no_solution", profile="quick", timeout=1
    )
    assert [verdict.status for verdict in report.results] == ["error"]
    source = build_standalone_source(
        report, "import time\ndef explain(*arguments):\n    time.sleep(600)"
    )
    run = project.run_python(project.write_file("script.py", source))
    assert (run.returncode, run.stdout.split()[-1]) == (1, "FAULT")
    assert "in explain" in run.stderr
