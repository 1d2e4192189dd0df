"""The API's messages as JSON.

It differs from protobuf's own mapping where that is hard to write by hand: inputs are plain rows, pictures or
texts, a tensor is nested lists, and a 64-bit integer is a number.
"""

import base64
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
from google.protobuf.descriptor import Descriptor, FieldDescriptor

from whyserve.core.card import ModelCard
from whyserve.core.errors import choices, quote
from whyserve.core.examples import unwrap
from whyserve.core.json_text import malformed, require
from whyserve.core.structs import read_params
from whyserve.core.tensors import pack, unpack
from whyserve.gateway.web.inputs import from_base64, pack_inputs, unpack_inputs

INPUTS, TENSOR = "whyserve.v1.Inputs", "whyserve.v1.Tensor"
STRUCT, ANY, TIMESTAMP = "google.protobuf.Struct", "google.protobuf.Any", "google.protobuf.Timestamp"
_WANTED = {
    FieldDescriptor.CPPTYPE_STRING: "a text",
    FieldDescriptor.CPPTYPE_BOOL: "true or false",
    FieldDescriptor.CPPTYPE_DOUBLE: "a number",
    FieldDescriptor.CPPTYPE_FLOAT: "a number",
    FieldDescriptor.CPPTYPE_MESSAGE: "numbers and texts",
}
type CardSource = Callable[[str], ModelCard]


def is_map(field: FieldDescriptor) -> bool:
    return bool(field.message_type and field.message_type.GetOptions().map_entry)


def fill(message: Any, given: Any, cards: CardSource, path: str = "", model: Any = None) -> None:
    """`model` is the one that a message further out names."""
    kind = message.DESCRIPTOR
    if kind.full_name == INPUTS:
        return pack_inputs(given, None if model is None else cards(str(model)), message, path)
    if kind.full_name == TENSOR:
        return pack(np.array(given, float), message)
    if kind.full_name == STRUCT:
        return message.update(require(dict, given, path))
    message.SetInParent()
    if "model" in kind.fields_by_name:
        model = require(dict, given, path).get("model", model or "")
    for name, value in require(dict, given, path).items():
        place = f"{path}.{name[:60]}".removeprefix(".")
        if not (field := kind.fields_by_name.get(name) or kind.fields_by_camelcase_name.get(name)):
            advice = "; a method's parameters go under `params`" * ("params" in kind.fields_by_name)
            raise malformed(place, f"there is no such field; {choices(name, list(kind.fields_by_name), 20)}{advice}")
        if value is None:
            continue
        if field.containing_oneof and (other := message.WhichOneof(field.containing_oneof.name)):
            raise malformed(place, f"give either it or {other}, not both")
        try:
            _set(message, field, value, partial(fill, cards=cards, path=place, model=model), place)
        except TypeError, ValueError, OverflowError:
            wanted = _WANTED.get(field.cpp_type, "a whole number within its range")
            raise malformed(place, f"expected {wanted}; got {quote(value)}") from None
    return None


def _set(message: Any, field: Any, value: Any, fill_inner: Callable[[Any, Any], None], place: str) -> None:
    for item in require(list, value, place) if field.is_repeated else [value]:
        if field.message_type:
            inner = getattr(message, field.name)
            fill_inner(inner.add() if field.is_repeated else inner, item)
            continue
        if field.type == field.TYPE_BYTES:
            item = from_base64(item, place)
        elif field.type == field.TYPE_STRING and isinstance(item, int | float):  # a label such as 1
            item = str(item)
        getattr(message, field.name).append(item) if field.is_repeated else setattr(message, field.name, item)


_WRITERS: dict[str, Callable[[Any], Any]] = {
    INPUTS: unpack_inputs,
    TENSOR: lambda tensor: unpack(tensor) if tensor.dtype else [],
    STRUCT: read_params,
    TIMESTAMP: lambda time: time.ToJsonString(),
    ANY: lambda packed: {"@type": packed.type_url, **plain(unwrap(packed))},
}


def _writer(field: Any) -> Callable[[Any], Any] | None:
    """None where the value will do as it is."""
    if is_map(field):
        return dict
    one: Any = None
    if field.message_type:
        one = _WRITERS.get(field.message_type.full_name, plain)
    elif field.type == field.TYPE_BYTES:
        one = lambda content: base64.b64encode(content).decode()  # noqa: E731
    if field.is_repeated:
        return (lambda items: list(map(one, items))) if one else lambda items: items[:]
    return one


@cache
def _plan(kind: Descriptor) -> tuple[dict[str, Any], dict[Any, tuple[str, Any]]]:
    """What an empty message is written as, and each field's name and writer."""
    empty: dict[str, Any] = {
        field.name: {} if is_map(field) else () if field.is_repeated else field.default_value
        for field in kind.fields
        if not field.has_presence
    }
    writers = {field: (field.name, _writer(field)) for field in kind.fields}
    return {name: "" if value == b"" else value for name, value in empty.items()}, writers


def plain(message: Any) -> dict[str, Any]:
    """What `json_text.dump` takes. Only a field that can be unset is ever left out."""
    empty, writers = _plan(message.DESCRIPTOR)
    fields = empty.copy()
    for field, value in message.ListFields():
        name, write = writers[field]
        fields[name] = write(value) if write else value
    return fields
