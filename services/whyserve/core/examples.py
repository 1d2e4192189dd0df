"""The parts of messages that show examples: a model's reference data, or what another caller sent."""

from functools import cache
from typing import Any

from google.protobuf import descriptor_pool, message_factory
from google.protobuf.any_pb2 import Any as AnyMessage
from google.protobuf.descriptor import Descriptor

_SHOWING = {
    "whyserve.v1.Concept": ("examples",),
    "whyserve.v1.Feedback": ("inputs",),
    "whyserve.v1.StudyCase": ("inputs",),
    "whyserve.v1.Cluster": ("picture",),
    "whyserve.v1.RuleCluster": ("description", "picture"),
}
_ANY = AnyMessage.DESCRIPTOR.full_name


def unwrap(packed: AnyMessage) -> Any:
    kind = descriptor_pool.Default().FindMessageTypeByName(packed.TypeName())
    return message_factory.GetMessageClass(kind).FromString(packed.value)


def _may_show(kind: Descriptor, path: tuple[Descriptor, ...] = ()) -> bool:
    inner = (field.message_type for field in kind.fields if field.message_type)
    return kind.full_name in (*_SHOWING, _ANY) or any(one not in path and _may_show(one, (*path, one)) for one in inner)


@cache
def _ways_in(kind: Descriptor) -> list[Any]:
    return [field for field in kind.fields if field.message_type and _may_show(field.message_type)]


def withhold_examples(message: Any) -> None:
    """Clears them, at any depth."""
    kind = message.DESCRIPTOR
    if kind.full_name == _ANY:
        withhold_examples(inner := unwrap(message))
        message.Pack(inner)
    for name in _SHOWING.get(kind.full_name, ()):
        message.ClearField(name)
    for field in _ways_in(kind):
        value = getattr(message, field.name)
        for part in value if field.is_repeated else [value] * message.HasField(field.name):
            withhold_examples(part)
