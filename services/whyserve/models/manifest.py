"""A version's `model.yaml`."""

import hashlib
from collections.abc import Mapping
from typing import Annotated, Any, Literal

import yaml
from pydantic import BeforeValidator, Field, ValidationError

from whyserve.core import limits
from whyserve.core.card import Family, Feature, LabelType, Layer, ModelCard, TaskKind, TextInput, find_label
from whyserve.core.columns import Column, Frozen, find_names
from whyserve.core.errors import InvalidArgument, choices, describe_invalid, quote
from whyserve.core.methods import GRADIENT_METHODS, METHODS, supported
from whyserve.core.pictures import ImageInput
from whyserve.models.links import Link, LinkName
from whyserve.models.remote.settings import RemoteSettings

FORMAT_VERSION = 4
NETWORK, ONNX, CHECKS = "network.safetensors", "model.onnx", "checks.safetensors"
PROGRAM, BACKGROUND = "program.pl", "background.pl"
_HEADER = """\
# A version never changes. To change `settings`, edit a copy of this file and run
#   whyserve model configure NAME --settings COPY
"""

_OF_TABLES = {name: "it varies a table's columns" for name, method in METHODS.items() if method.of_tables}
_NO_ANCHORS = {"anchors": "an anchor is a rule about a table's columns and a class"}

# A label or a code may come as a number or a boolean.
Text = Annotated[str, BeforeValidator(lambda value: value if isinstance(value, list | dict | None) else str(value))]


class ReasonCode(Frozen):
    code: Text
    text: str = ""


def _as_reason_code(value: object) -> object:
    return value if isinstance(value, Mapping | ReasonCode) else {"code": value}


class Settings(Frozen):
    """What the user decides about a version; docs/models.md describes each field."""

    threshold: Annotated[float, Field(gt=0, lt=1)] | None = None
    positive_class: Text | None = None
    adverse: Text | None = None
    background: Annotated[int, Field(ge=1, le=limits.BACKGROUND_ROWS)] | Literal["given"] = limits.BACKGROUND_ROWS
    groups: dict[Text, Annotated[list[Text], Field(min_length=1)]] = Field(default_factory=dict)
    display_names: dict[Text, Text] = Field(default_factory=dict)
    reason_codes: dict[Text, Annotated[ReasonCode, BeforeValidator(_as_reason_code)]] = Field(default_factory=dict)

    @staticmethod
    def parse(given: Mapping[str, Any]) -> Settings:
        try:
            # A heading with nothing under it stands for the default.
            return Settings.model_validate({name: value for name, value in given.items() if value is not None})
        except ValidationError as error:
            raise _bad_setting(*describe_invalid(error, Settings.model_fields)) from None


class NetworkFacts(Frozen):
    """What a torch graph allows."""

    layers: tuple[Layer, ...] = ()
    default_layer: str = ""
    obstacles: dict[str, str] = Field(default_factory=dict)
    """The gradient methods that cannot treat it, each with the reason."""


class Lineage(Frozen):
    """Of a version that whyserve trained."""

    kind: Literal["feedback", "knowledge"]
    parent: str | None = None
    base: str | None = None
    """The version whose weights the training under feedback began with."""
    feedback: tuple[str, ...] = ()


class Manifest(Frozen):
    format_version: int = FORMAT_VERSION
    source: str
    settings: Settings
    family: Family
    task: TaskKind
    labels: tuple[str, ...]
    label_type: LabelType
    link: LinkName
    link_slope: float = 1.0
    exact_trees: bool = False
    reference_rows: int
    background_rows: int = 0
    columns: tuple[Column, ...] = ()
    image: ImageInput | None = None
    text: TextInput | None = None
    network: NetworkFacts | None = None
    remote: RemoteSettings | None = None
    lineage: Lineage | None = None
    files: dict[str, str] = Field(default_factory=dict)
    """Each file's SHA-256."""

    def get_link(self) -> Link:
        return Link(self.link, self.task, self.link_slope)

    def dump(self) -> bytes:
        """The file's content. Its last line is the digest of all that stands above."""
        absent = {name for name in ("image", "text", "network", "remote", "lineage") if getattr(self, name) is None}
        fields = self.model_dump(mode="json", exclude=absent) | {"format_version": FORMAT_VERSION}
        fields["columns"] = [
            {
                "name": column.name,
                "kind": column.kind,
                **column.model_dump(mode="json", exclude_defaults=True),
            }
            for column in self.columns
        ]
        body = (_HEADER + yaml.safe_dump(fields, sort_keys=False, allow_unicode=True)).encode()
        return body + f"digest: '{hashlib.sha256(body).hexdigest()}'\n".encode()

    def card(self, name: str, version: int, digest: str) -> ModelCard:
        """The callers' view. It raises where the settings do not fit the model."""
        outputs, network = self.get_link().outputs, self.network or NetworkFacts(obstacles=self._no_gradients())
        if not self.columns and self.settings.background != limits.BACKGROUND_ROWS:
            raise _bad_setting("background", "background rows are for tables; give an image or text a `baseline`")
        card = ModelCard(
            name=name,
            version=version,
            digest=digest,
            source=self.source,
            family=self.family,
            task=self.task,
            modality="image"
            if self.image
            else "text"
            if self.text
            else "facts"
            if self.family == "program"
            else "table",
            image=self.image,
            text=self.text,
            columns=self.columns,
            features=self._features(),
            labels=self.labels,
            label_type=self.label_type,
            outputs=outputs,
            threshold=self.settings.threshold,
            positive_class=self._positive_class(outputs[-1].scale),
            adverse=self._adverse(),
            background_rows=self.background_rows,
            reference_rows=self.reference_rows,
            exact_trees=self.exact_trees,
            refusals=({} if self.columns else _OF_TABLES)
            | ({} if self.columns and self.task != "regression" else _NO_ANCHORS)
            | network.obstacles,
            layers=network.layers,
            default_layer=network.default_layer,
            parent=(self.lineage and self.lineage.parent) or "",
        )
        return card.model_copy(update={"methods": supported(card)})

    def _no_gradients(self) -> dict[str, str]:
        kind = {"trees": "a tree ensemble", "remote": "behind a server"}.get(self.family, "stored as an ONNX graph")
        reason = f"it is {kind}, and gradients need a torch module, a scikit-learn network or a linear model"
        if self.family == "linear" or (self.format_version == 1 and self.source.startswith(("torch", "MLP"))):
            reason = "it was stored without what gradients need, so add it again"
        return dict.fromkeys(GRADIENT_METHODS, reason)

    def _positive_class(self, scale: str) -> str | None:
        threshold, positive = self.settings.threshold, self.settings.positive_class
        if self.task != "binary":
            if threshold is not None or positive is not None:
                problem = f"a threshold and a positive class need a binary model; this one is {self.task}"
                raise _bad_setting("threshold", problem)
            return None
        if threshold is not None and scale != "probability":
            raise _bad_setting("threshold", f"a threshold is a probability, and {self.source} gives none")
        if positive is not None:
            return self.labels[find_label(self.labels, positive, "positive_class")]
        if threshold is not None and self.label_type == "str":
            problem = f"a threshold needs positive_class, the class that it admits: one of {list(self.labels)}"
            raise _bad_setting("positive_class", problem)
        return self.labels[1]

    def _adverse(self) -> str | None:
        options = ("higher", "lower") if self.task == "regression" else self.labels
        return self.settings.adverse and options[find_label(options, self.settings.adverse, "adverse")]

    def _features(self) -> tuple[Feature, ...]:
        """A group takes the place of its first column."""
        names = [column.name for column in self.columns]
        owners: dict[int, str] = {}
        for group, members in self.settings.groups.items():
            for at in _locate(members, names, "groups"):
                if owners.setdefault(at, group) != group:
                    raise _bad_setting("groups", f"column {names[at]!r} is in both {owners[at]!r} and {group!r}")
        if clash := [name for at, name in enumerate(names) if name in self.settings.groups and at not in owners]:
            raise _bad_setting("groups", f"group {clash[0]!r} has the name of a column outside it; rename the group")
        features: dict[str, list[int]] = {}
        for at, name in enumerate(names):
            features.setdefault(owners.get(at, name), []).append(at)
        shown = _by_position(self.settings.display_names, list(features), "display_names")
        codes = _by_position(self.settings.reason_codes, list(features), "reason_codes")
        no_code = ReasonCode(code="")
        return tuple(
            Feature(
                name=name,
                columns=tuple(columns),
                display_name=shown.get(at, name),
                reason_code=codes.get(at, no_code).code,
                reason_text=codes.get(at, no_code).text,
            )
            for at, (name, columns) in enumerate(features.items())
        )


def _by_position[T](given: Mapping[str, T], names: list[str], field: str) -> dict[int, T]:
    return dict(zip(_locate(list(given), names, field), given.values(), strict=True))


def _locate(wanted: list[str], names: list[str], field: str) -> list[int]:
    positions = []
    for name, at in zip(wanted, find_names(wanted, names), strict=True):
        if at is None:
            raise _bad_setting(field, f"{field} names {quote(name)}, which the model lacks; {choices(name, names)}")
        positions.append(at)
    return positions


def _bad_setting(field: str, problem: str) -> InvalidArgument:
    return InvalidArgument("INVALID_SETTING", f"settings: {problem}", f"settings.{field}")
