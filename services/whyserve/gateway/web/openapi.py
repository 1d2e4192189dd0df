"""The OpenAPI document and its page, from the protos and their comments."""

from collections.abc import Iterator
from functools import cache
from importlib import resources
from typing import Any

import jinja2
import yaml
from google.protobuf.descriptor import FieldDescriptor as Field
from google.protobuf.descriptor_pb2 import FileDescriptorSet

from whyserve.core.api import release
from whyserve.gateway.door import METHODS
from whyserve.gateway.web import messages
from whyserve.gateway.web.exchange import JSON

PREFIX = "/api/v1/"
_SCALARS: dict[int, dict[str, Any]] = {
    Field.TYPE_STRING: {"type": "string"},
    Field.TYPE_BYTES: {"type": "string", "contentEncoding": "base64"},
    Field.TYPE_BOOL: {"type": "boolean"},
    **{kind: {"type": ["number", "null"]} for kind in (Field.TYPE_DOUBLE, Field.TYPE_FLOAT)},
}
_WELL_KNOWN = {
    messages.STRUCT: {"type": "object"},
    messages.ANY: {"type": "object", "required": ["@type"]},
    messages.TIMESTAMP: {"type": "string", "format": "date-time"},
}
_MESSAGES, _SERVICES, _MEMBERS = 4, 6, 2  # the fields of descriptor.proto that a comment's path runs through


def _comments() -> Iterator[tuple[str, str]]:
    """Under "Message", "Message.field" and "Service.Call". The stubs do not keep them."""
    for file in FileDescriptorSet.FromString(resources.read_binary("whyserve.v1", "descriptors.binpb")).file:
        for place in file.source_code_info.location:
            match list(place.path):
                case [section, at, *inner] if place.leading_comments and section in (_MESSAGES, _SERVICES):
                    owner: Any = (file.message_type if section == _MESSAGES else file.service)[at]
                    text = " ".join(place.leading_comments.split())
                    if not inner:
                        yield owner.name, text
                    elif len(inner) == 2 and inner[0] == _MEMBERS:
                        members = owner.field if section == _MESSAGES else owner.method
                        yield f"{owner.name}.{members[inner[1]].name}", text


class _Schemas:
    def __init__(self, known: dict[str, Any]) -> None:
        self.known, self.comments = known, dict(_comments())

    def of(self, kind: Any) -> dict[str, Any]:
        if kind.full_name in _WELL_KNOWN:
            return _WELL_KNOWN[kind.full_name]  # type: ignore[return-value]
        if kind.name not in self.known:
            self.known[kind.name] = schema = {"type": "object", "description": self.comments[kind.name]}
            schema["properties"] = {  # type: ignore[assignment]
                field.name: self._field(field) | {"description": self.comments[f"{kind.name}.{field.name}"]}
                for field in kind.fields
            }
        return {"$ref": f"#/components/schemas/{kind.name}"}

    def _field(self, field: Any) -> dict[str, Any]:
        if messages.is_map(field):
            return {"type": "object", "additionalProperties": self._field(field.message_type.fields_by_name["value"])}
        one = self.of(field.message_type) if field.message_type else _SCALARS.get(field.type, {"type": "integer"})
        return {"type": "array", "items": one} if field.is_repeated else one


@cache
def document() -> dict[str, Any]:
    whole = yaml.safe_load(resources.read_text(__package__, "openapi.yaml"))
    whole["info"]["version"], schemas, paths = release(), _Schemas(whole["components"]["schemas"]), {}
    for name, method in METHODS.items():
        service, kind = method.containing_service, "application/x-ndjson" if method.server_streaming else JSON
        answer = {"description": "The answer.", "content": {kind: {"schema": schemas.of(method.output_type)}}}
        operation = {
            "operationId": name,
            "tags": [service.name.removesuffix("Service")],
            "description": schemas.comments[f"{service.name}.{name}"],
            "requestBody": {"content": {JSON: {"schema": schemas.of(method.input_type)}}},
            "responses": {"200": answer, "default": {"$ref": "#/components/responses/Error"}},
        }
        paths[PREFIX + name] = {"post": operation}
        for message in service.file.message_types_by_name.values():  # the results of jobs, too
            schemas.of(message)
    return whole | {"paths": paths | whole["paths"]}


@cache
def page() -> str:
    pages = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "."), autoescape=True, trim_blocks=True)
    groups: dict[str, list[Any]] = {}
    for path, verbs in document()["paths"].items():
        for verb, operation in verbs.items():
            groups.setdefault(operation["tags"][0], []).append((verb.upper(), path, operation))
    return pages.get_template("openapi.html").render(api=document(), groups=groups)
