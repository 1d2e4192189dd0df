"""The feedback service's requests and results. feedback.proto describes their fields."""

import os
from collections.abc import Mapping, Sequence
from datetime import UTC
from importlib import import_module
from typing import Any

from google.protobuf.message import Message

from whyserve.client.concept_reports import Report
from whyserve.client.dialogues import Figure
from whyserve.client.requests import CardSource, fill, job_key, pack_inputs, several, whole
from whyserve.client.results import File, save
from whyserve.core.card import ModelCard
from whyserve.core.errors import InvalidArgument
from whyserve.core.prolog_files import read_prolog
from whyserve.core.table_files import pack_whole_file
from whyserve.core.tables import pack_table, unpack_table
from whyserve.v1 import common_pb2
from whyserve.v1 import feedback_pb2 as pb

_READERS: dict[str, Any] = {
    "Timestamp": lambda time: time.ToDatetime(UTC).isoformat(),
    "Inputs": lambda inputs: unpack_table(inputs.table) or list(inputs.images.files),
    "Concept": lambda concept: concept.id,
    "Figure": Figure.read,
}


class Record(Report):
    """A message's fields as attributes. One that is unset is None."""

    def __init__(self, message: Any) -> None:
        def read(value: Any) -> Any:
            return _READERS.get(value.DESCRIPTOR.name, Record)(value) if isinstance(value, Message) else value

        for field in message.DESCRIPTOR.fields:
            value, unset = getattr(message, field.name), field.has_presence and not message.HasField(field.name)
            setattr(self, field.name, None if unset else list(map(read, value)) if field.is_repeated else read(value))

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"there is no field {name!r}; choose from {', '.join(vars(self))}")

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {vars(self).get('text') or vars(self)}>"


class Revision(Record):
    def measure(self, name: str) -> Record:
        """By its name, such as "accuracy"."""
        return {one.name: one for one in self.measures}[name]


class BiasReport(Record):
    def to_html(self, file: File = None) -> str:
        """One page that needs no other file, also saved if `file` is given."""
        page: str = import_module("whyserve.client.pages").render("bias_page.html", report=self)
        save(lambda path: path.write_text(page, "utf-8"), file)
        return page

    def __repr__(self) -> str:
        return f"<BiasReport of {self.model}: flagged {[one.feature for one in self.findings if one.flagged]}>"


def built[M](kind: type[M], /, **fields: Any) -> M:
    try:
        return kind(**fields)
    except (TypeError, ValueError) as error:
        raise InvalidArgument("INVALID_PARAMETER", f"{kind.__name__}: {error}") from None


def give_request(model: object, card: CardSource, given: Mapping[str, Any]) -> pb.GiveFeedbackRequest:
    kinds = [kind for kind in ("label", "ignore", "matters", "rule") if given[kind] is not None]
    if len(kinds) != 1:
        raise InvalidArgument("INVALID_PARAMETER", "give just one of label, ignore, matters and rule")
    value, (kind,) = given[kinds[0]], kinds
    field = kind if kind in ("label", "rule") else "region" if isinstance(value, list | tuple) else "about"
    value = (
        read_prolog(value, kind) if kind == "rule" else value if field == "region" else str(getattr(value, "id", value))
    )
    feedback = built(pb.Feedback, kind=kind, index=given["index"], note=given["note"], **{field: value})
    if given["one_input"] is not None:
        pack_inputs(given["one_input"], feedback.inputs, card)
    return pb.GiveFeedbackRequest(model=str(model), feedback=feedback)


def for_a_job[M: Any](request: M, options: Mapping[str, Any]) -> M:
    """Gives it its seed, its key, and the other `options` as settings."""
    left = dict(options)
    request.seed, request.idempotency_key = whole("seed", left.pop("seed", 0), 64), job_key(left)
    if left:
        fill(request.settings, left, "settings")
    return request


def pack_data(data: Any, card: ModelCard | None, more: Sequence[str], into: common_pb2.Inputs) -> None:
    """A table with `more` columns than its model's."""
    columns = card.columns if card else ()
    into.table.SetInParent()
    if isinstance(data, str | os.PathLike):
        pack_whole_file(os.fspath(data), columns, more, into.table)
    else:
        pack_table(data, into.table, lambda: [column.name for column in columns])


def names(given: Any) -> list[str]:
    return list(map(str, several(given)))
