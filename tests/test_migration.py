"""Named choices, and the migration of saved cases that stored an index."""

import itertools
import json
from contextlib import closing
from importlib.resources import files

import pytest

from conformance import Trial, registry
from conformance.api import add_explainers
from conformance.engine.comparison import CallContext, ExplainerProxy, Skipped, format_option_label
from conformance.engine.runner import Runner
from conformance.families.shapley.glossary import GLOSSARY_CASE
from conformance.migration import migrate_saved_case
from conformance.options import Options

TABLE = json.loads(files("conformance").joinpath("indexed_choices.json").read_text("utf-8"))
INDEXED_CHOICES = {law: choices for laws, choices in TABLE.items() for law in laws.split()}


@pytest.fixture
def open_evaluator():
    with closing(Runner(Options(profile="quick", isolate=False), None)) as runner:
        yield lambda name: runner.get_evaluator(add_explainers(runner, [name], None)[0][0])


@pytest.fixture
def create_proxy(open_evaluator):
    evaluator = open_evaluator("reference.shapley")
    context = CallContext(evaluator.client, evaluator.explainer.family, 0)
    return lambda **fields: ExplainerProxy(context, Trial(GLOSSARY_CASE, **fields))


@pytest.mark.parametrize(
    ("law", "trial", "precision", "expected"),
    [
        ("shapley.output_scale", {"variant": 6}, "float64", {"factor": "1e-20"}),
        ("shapley.output_scale", {"variant": 6}, "float32", {"factor": "0.001"}),
        ("owen.input_offset", {"variant": 5}, "float64", {"offset": "1000.0", "features": "one"}),
        ("counterfactual.integers", {"variant": 2}, "float64", {"radius": "3.0"}),
        ("counterfactual.integers", {"variant": 2, "edition": 1}, "float64", {"radius": "0.75"}),
        ("eerm.independence", {"variant": 7}, "float64", {"collision": "7"}),
        ("shapley.values", {"variant": 7}, "float64", {}),
    ],
)
def test_index_becomes_named_choices(law, trial, precision, expected):
    migrated = migrate_saved_case({"law": law, "trial": trial}, precision)
    assert dict(migrated["trial"]["choices"]) == expected
    assert "edition" not in migrated["trial"]
    assert migrate_saved_case(json.loads(json.dumps(migrated)), "float32") == migrated


@pytest.mark.parametrize(
    "family", ["shapley", "surrogate", "lime_text", "lime_image", "relevance", "eerm"]
)
def test_laws_still_have_every_released_option(family, open_evaluator, monkeypatch):
    offered, choose = set(), ExplainerProxy.choose

    def record_options(proxy, name, options):
        offered.update((proxy.law.id, name, format_option_label(option)) for option in options)
        return choose(proxy, name, options)

    monkeypatch.setattr(ExplainerProxy, "choose", record_options)
    evaluator = open_evaluator(f"reference.{family}")
    laws = [law for law in registry.list_laws(family) if law.id in INDEXED_CHOICES]
    laws = [law for law in laws if not law.get_skip_reason(evaluator.explainer.claims)]
    for law, trial in itertools.product(laws, evaluator.list_pilot_trials()[:4]):
        evaluator.check_trial(law, trial)
    released = {
        (law.id, choice["name"], label)
        for law in laws
        for choice in INDEXED_CHOICES[law.id]
        for label in (*choice.get("options", ()), *choice.get("additions", ()))
        if choice.get("precision") != "float32"
    }
    assert released
    assert released - offered == set()


@pytest.mark.parametrize("counts", [(2, 2), (4, 6), (3, 5), (2, 4, 2), (6, 3, 9)])
def test_consecutive_trials_cover_every_combination(create_proxy, counts):
    expected = set(itertools.product(*map(range, counts)))
    proxies = (create_proxy(index=index) for index in range(len(expected)))
    actual = {tuple(p.choose(str(i), range(n)) for i, n in enumerate(counts)) for p in proxies}
    assert actual == expected


def test_stored_choice_survives_reordered_and_added_options(create_proxy):
    first = create_proxy(index=1)
    assert first.choose("factor", [2.0, 1e-7]) == 1e-7
    later = create_proxy(index=1, choices=tuple(first.choices.items()))
    assert later.choose("factor", [1e-7, 5.0, 2.0]) == 1e-7


def test_stored_choice_that_is_no_option_is_undecided(create_proxy):
    proxy = create_proxy(choices=(("dtype", "__import__"),))
    result = proxy.apply(lambda trial, explain: explain.choose("dtype", ["int64", "float32"]))
    assert isinstance(result, Skipped)
    assert "no option __import__" in result.undecided_reason
