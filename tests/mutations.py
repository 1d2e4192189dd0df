"""Requests for any call, made from its descriptor: one that is about right, and seeded ways to spoil it."""

from google.protobuf import message_factory
from google.protobuf.descriptor import FieldDescriptor as Field

from whyserve.core import checks, job_settings
from whyserve.core.api import DESCRIPTORS
from whyserve.core.methods import METHODS

CALLS = {method.name: method for service in DESCRIPTORS.values() for method in service.methods}
_SETTINGS = (
    *(method.params for method in METHODS.values()),
    *(checks.Settings, job_settings.ProgramSettings, job_settings.SurrogateSettings),
    *(job_settings.DiscoverySettings, job_settings.AblationSettings),
)
KEYS = sorted({name for settings in _SETTINGS for name in settings.model_fields})
TEXTS = [
    *(
        "",
        " ",
        "\0",
        "a\0b",
        "名" * 3000,
        "x" * 300_000,
        "../../models",
        "a:99999999999",
        "%s {0} \\",
        "'; --",
        "\u202e",
    ),
    *(
        "nan",
        "1e999",
        "-1",
        "0",
        "1",
        "9" * 5000,
        "²",
        "٣",
        "f" * 32,
        "p(",
        "p(a).",
        "(" * 2000,
        "p(" * 500,
        ":- halt.",
    ),
    *("reference", "path", "mean", "raw", "probability", "emr1", "queued", *METHODS),
]
FLOATS = [0, -0.0, -1, 0.5, 1, 3, 5e-324, 1e39, -1e308, 2.0**63, float("inf"), float("-inf"), float("nan")]
BYTES = [
    b"",
    b"\0",
    b"\xff" * 40,
    b"\x89PNG\r\n\x1a\n",
    b"\xff\xd8\xff\xe0",
    b"GIF89a\xff\xff\xff\xff\0\0\0",
    bytes(300_000),
]
_RANGES = {
    Field.CPPTYPE_INT32: (-(2**31), 2**31 - 1),
    Field.CPPTYPE_INT64: (-(2**63), 2**63 - 1),
    Field.CPPTYPE_UINT32: (0, 2**32 - 1),
    Field.CPPTYPE_UINT64: (0, 2**64 - 1),
    Field.CPPTYPE_ENUM: (-1, 99),
}


def plausible(name, /, **known):
    """`known` holds values by the names of fields, which are set wherever the request has them."""

    def fields(descriptor):
        nested = {name: descriptor.fields_by_name.get(name) for name in ("request", "data", "examples")}
        found = {name: value for name, value in known.items() if name in descriptor.fields_by_name}
        return found | {
            name: fields(field.message_type) for name, field in nested.items() if field and field.message_type
        }

    return message_factory.GetMessageClass(CALLS[name].input_type)(**fields(CALLS[name].input_type))


def garbled(raw, random):
    """Cut short, or with some bytes changed, added or dropped."""
    at = random.randrange(len(raw) + 1)
    noise = random.randbytes(random.choice([0, 1, 1, 4]))
    return raw[:at] + noise + raw[at + random.choice([0, 1, 1, 4, len(raw)]) :]


def _scalar(field, old, random):
    if field.cpp_type == Field.CPPTYPE_BOOL:
        return not old
    if field.cpp_type in _RANGES:
        least, most = _RANGES[field.cpp_type]
        return random.choice([least, most, max(least, -1), 0, 1, 2, 7])
    if field.type == Field.TYPE_BYTES:
        return garbled(old, random) if old and random.random() < 0.7 else random.choice(BYTES)
    if field.type == Field.TYPE_STRING:
        edited = old and random.random() < 0.4
        return garbled(old.encode(), random).decode(errors="replace") if edited else random.choice(TEXTS)
    return random.choice(FLOATS)


def _json(random):
    one = random.choice([*FLOATS, *FLOATS, None, True, random.choice(TEXTS), random.choice(TEXTS)])
    return random.choice([one, one, one, one, [one], [one, one], [], [[one]], {"a": one}])


def mutate(message, random):
    """Changes one field, at any depth."""
    descriptor = message.DESCRIPTOR
    if descriptor.full_name == "google.protobuf.Struct":
        message[random.choice(KEYS if random.random() < 0.9 else TEXTS)] = _json(random)
        return
    if not descriptor.fields:
        return
    # Fields that are set lead deeper, and settings have many keys.
    weighty = [field for field, _ in message.ListFields()] + [
        field for field in descriptor.fields if field.message_type
    ]
    field = random.choice([*descriptor.fields, *weighty])
    value, way = getattr(message, field.name), random.random()
    if way < 0.1 or (field.message_type and field.message_type.GetOptions().map_entry):
        message.ClearField(field.name)
    elif not field.is_repeated:
        if field.message_type:
            value.SetInParent()
            mutate(value, random)
        else:
            setattr(message, field.name, _scalar(field, value, random))
    elif value and way < 0.2:
        del value[random.randrange(len(value))]
    elif value and way < 0.3:
        value.extend(list(value))
    elif field.message_type:
        mutate(random.choice(value) if value and way < 0.9 else value.add(), random)
    elif value and way < 0.8:
        at = random.randrange(len(value))
        value[at] = _scalar(field, value[at], random)
    else:
        value.append(_scalar(field, None, random))


def spoiled(request, random):
    (copy := type(request)()).CopyFrom(request)
    for _ in range(random.choice([1, 1, 2, 3])):
        mutate(copy, random)
    return copy
