"""Converts the saved cases of releases up to 0.4.0, which stored no named choices.

Each choice of a law was `options[variant % len(options)]`. From `edition` 1, the options included
later additions. indexed_choices.json lists the options as released, so it never changes.
"""

import functools
from importlib.resources import files
from typing import Any

import msgspec


class _IndexedChoice(msgspec.Struct, frozen=True):
    name: str
    options: tuple[str, ...] = ()  # empty for `Explain.choose_index`, which stores the index
    additions: tuple[str, ...] = ()
    precision: str | None = None  # if set, the options are for explainers that claim it
    divisor: int = 1  # of `variant`


def migrate_results(document: dict[str, Any]) -> dict[str, Any]:
    """Migrate each saved case in the decoded JSON of a results file, in place.

    What has another structure is left for the decoder to reject.
    """
    precisions = {
        str(record.get("name")): _get_object(record, "claims").get("precision")
        for record in _list_objects(document.get("explainers"))
    }
    for verdict in _list_objects(document.get("results")):
        precision = precisions.get(str(verdict.get("explainer"))) or "float64"
        for failure in (_get_object(verdict, "failure"), *_list_objects(verdict.get("further"))):
            migrate_saved_case(failure.get("saved"), precision)
    return document


def migrate_saved_case(document: Any, precision: str) -> Any:
    """Add `choices` to the decoded JSON of a saved case, in place, unless it has them."""
    trial = _get_object(document, "trial")
    variant, edition = trial.get("variant", 0), trial.pop("edition", 0)
    if not trial or "choices" in trial or not isinstance(variant, int):
        return document
    trial["choices"] = []
    for choice in _load_indexed_choices().get(str(document.get("law")), ()):
        if choice.precision in (None, precision):
            options = (*choice.options, *choice.additions) if edition else choice.options
            label = options[variant // choice.divisor % len(options)] if options else str(variant)
            trial["choices"].append([choice.name, label])
    return document


@functools.cache
def _load_indexed_choices() -> dict[str, list[_IndexedChoice]]:
    """Each key of the file is a list of law ids, separated by spaces."""
    content = files("conformance").joinpath("indexed_choices.json").read_bytes()
    table = msgspec.json.decode(content, type=dict[str, list[_IndexedChoice]])
    return {law_id: choices for law_ids, choices in table.items() for law_id in law_ids.split()}


def _get_object(document: Any, key: str) -> dict[str, Any]:
    value = document.get(key) if isinstance(document, dict) else None
    return value if isinstance(value, dict) else {}


def _list_objects(value: Any) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []
