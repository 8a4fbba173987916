"""Encodes and decodes records, whose cases have types that only their families know."""

from typing import Any

import msgspec

from conformance import registry
from conformance.auditing.row_reference import RowReference
from conformance.core.claims import Claims
from conformance.core.records import ExplainerRecord, StoredCase


class UndecodedCase:
    """A stored case whose family is not installed. It encodes to the JSON that it was read from."""

    def __init__(self, family: str, content: bytes) -> None:
        self.family, self.content = family, content


def encode_json(value: object) -> bytes:
    return msgspec.json.encode(value, enc_hook=lambda case: msgspec.Raw(case.content))


def convert_document[T](document: Any, record_type: type[T]) -> T:
    """Convert decoded JSON to `record_type`. Raises `msgspec.ValidationError`."""
    return msgspec.convert(document, record_type, dec_hook=_convert_case)


def parse_claims(record: ExplainerRecord) -> Claims | None:
    """Return the typed claims, or None if the family is not installed or rejects them.

    Keys that are no claim of the family are ignored: release 0.3.0 stored those of all families.
    """
    if (family := registry.find_family(record.family)) is None:
        return None
    try:
        return msgspec.convert(record.claims, family.decorator.claims_type)
    except msgspec.ValidationError:
        return None


def _convert_case(stored_type: type, document: Any) -> object:
    assert stored_type is StoredCase
    if not isinstance(document, dict) or not isinstance(name := document.get("family"), str):
        raise ValueError("a case must be an object with the key `family`")
    if name == RowReference.__struct_config__.tag:
        return convert_document(document, RowReference)
    if family := registry.find_family(name):
        return convert_document(document, family.case_type)
    return UndecodedCase(name, msgspec.json.encode(document))
