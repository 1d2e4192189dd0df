"""A model version as callers see it. The fields are described in catalog.proto."""

import math
from functools import cached_property
from typing import Literal

from google.protobuf import json_format

from whyserve.core.columns import Column, Frozen, fold, fold_name, format_number
from whyserve.core.decoding import Decoder
from whyserve.core.errors import InvalidArgument, choices, quote
from whyserve.core.pictures import ImageInput
from whyserve.v1 import catalog_pb2 as pb

Label = str | int | float | bool
TaskKind = Literal["binary", "multiclass", "regression"]
LabelType = Literal["str", "int", "float", "bool"]
Family = Literal["trees", "linear", "onnx", "torch", "program", "remote"]
Modality = Literal["table", "image", "text", "facts"]


class Feature(Frozen):
    name: str
    columns: tuple[int, ...]
    display_name: str
    reason_code: str = ""
    reason_text: str = ""


class Output(Frozen):
    name: str
    scale: str


class TextInput(Frozen):
    max_tokens: int
    fillers: dict[str, int] = {}  # noqa: RUF012 (pydantic copies it)


class Layer(Frozen):
    name: str
    shape: tuple[int, int, int]


class ModelCard(Frozen):
    name: str
    version: int
    digest: str
    source: str
    family: Family
    task: TaskKind
    modality: Modality = "table"
    columns: tuple[Column, ...] = ()
    features: tuple[Feature, ...] = ()
    image: ImageInput | None = None
    text: TextInput | None = None
    labels: tuple[str, ...]
    label_type: LabelType
    outputs: tuple[Output, ...]
    threshold: float | None = None
    positive_class: str | None = None
    adverse: str | None = None
    background_rows: int = 0
    reference_rows: int = 0
    exact_trees: bool = False
    methods: tuple[str, ...] = ()
    refusals: dict[str, str] = {}  # noqa: RUF012
    layers: tuple[Layer, ...] = ()
    default_layer: str = ""
    parent: str = ""

    @property
    def ref(self) -> str:
        return f"{self.name}:{self.version}"

    def __str__(self) -> str:
        return self.ref

    def __hash__(self) -> int:
        return hash((self.ref, self.digest))

    @cached_property
    def row_width(self) -> int:
        """The numbers in a decoded input. A text's are its tokens, then the word of each, both padded with -1."""
        return (
            math.prod(self.image.shape) if self.image else 2 * self.text.max_tokens if self.text else len(self.columns)
        )

    @property
    def used_names(self) -> list[str]:
        """Of the columns that the model reads."""
        return [column.name for column in self.columns if column.kind != "unused"]

    @cached_property
    def decoder(self) -> Decoder:
        return Decoder(self.columns, len(self.labels))

    @cached_property
    def classes(self) -> dict[str, Label]:
        """Each label as the model's own value, under its text."""
        return {label: read_label(label, self.label_type) for label in self.labels}

    def find_feature(self, name: str, field: str) -> int:
        """Its position, by any of its names or by one of its columns."""
        places = {self.columns[column].name: at for at, one in enumerate(self.features) for column in one.columns}
        places |= {own: at for at, one in enumerate(self.features) for own in (one.display_name, one.name)}
        found = [at for own, at in places.items() if fold_name(own) == fold_name(name)]
        if not found:
            problem = f"{field}: there is no feature {quote(name)}; {choices(name, list(places))}"
            raise InvalidArgument("MISSING_COLUMN", problem, field)
        return places.get(name, found[0])

    def short_label(self, label: str) -> str:
        """An image class such as "tabby, tabby cat" by its first name, if that is enough to find it."""
        first = label.partition(", ")[0]
        alone = self.image is not None and sum(first in other.split(", ") for other in self.labels) == 1
        return first if alone else label

    @property
    def usual_target(self) -> int:
        """Where one target stands for all inputs. A multi-class model has none."""
        return self.labels.index(self.positive_class or self.labels[0])

    @property
    def score_scale(self) -> str:
        """The unit of `predict`'s scores."""
        return self.outputs[-1].scale

    @cached_property
    def message(self) -> pb.ModelCard:
        return json_format.ParseDict(self.model_dump(mode="json", exclude_none=True), pb.ModelCard())

    @staticmethod
    def from_proto(message: pb.ModelCard) -> ModelCard:
        return ModelCard.model_validate(json_format.MessageToDict(message, preserving_proto_field_name=True))


def read_label(text: str, label_type: str) -> Label:
    """As the model's own value."""
    if label_type == "str" or not text:
        return text
    return text == "True" if label_type == "bool" else int(text) if label_type == "int" else float(text)


def find_label(labels: tuple[str, ...], label: object, field: str) -> int:
    """A label's position, whether it came as 1, 1.0, "1", in another letter case, or as one of its synonyms."""
    text = str(label)
    if text in labels:
        return labels.index(text)
    matches = [index for index, known in enumerate(labels) if _loosely(known) == _loosely(text)]
    matches = matches or [index for index, known in enumerate(labels) if fold(text) in fold(known).split(", ")]
    if len(matches) != 1:
        raise InvalidArgument("UNKNOWN_TARGET", f"{field}: no label is {quote(text)}; {choices(text, labels)}", field)
    return matches[0]


def _loosely(text: str) -> str:
    word = fold(text)
    try:
        return format_number(float({"true": "1", "false": "0"}.get(word, word)))
    except ValueError:
        return word
