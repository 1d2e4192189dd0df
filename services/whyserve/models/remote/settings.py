"""Where a remote model is, and how it is called. Only `model add` sets this; no request can."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, ValidationError

from whyserve.core.columns import Frozen
from whyserve.core.errors import InvalidArgument, describe_invalid
from whyserve.core.open_inference import DTYPES

Layout = Literal["rows", "columns", "records", "files", "strings", "tensors"]
_URL = re.compile(
    r"(https?://[^\s/@?#]+(?:/[^\s?#]*)?/v[12]/models/[^\s/:?#]+(?:/versions/\w+)?)(?::predict|/infer|/)?"
)


def _as_names(given: object) -> object:
    return [name.strip() for name in given.split(",")] if isinstance(given, str) else given


class Slot(Frozen):
    """One input, as a V2 server's metadata lists it."""

    name: str
    datatype: Literal[tuple(DTYPES)]  # type: ignore[valid-type]
    shape: tuple[int, ...]

    @property
    def axes(self) -> list[int | None]:
        return [length if length > 0 else None for length in self.shape]

    @property
    def width(self) -> int | None:
        return self.axes[1] if len(self.shape) > 1 else 1


class RemoteSettings(Frozen):
    """docs/remote-models.md describes each field. Adding fills in those that are left out."""

    url: str
    layout: Layout | None = None
    input: str | None = None
    output: str | None = None
    binary: bool | None = None
    batch: Annotated[int, Field(ge=1, le=4096)] | None = None
    concurrency: Annotated[int, Field(ge=1, le=64)] = 4
    timeout: Annotated[float, Field(gt=0, le=600)] = 30
    host: Annotated[str, Field(pattern=r"^[!-~]+$")] | None = None
    token_variable: Annotated[str, Field(pattern=r"^WHYSERVE_REMOTE_\w+$")] | None = None
    """Its prefix keeps a repository from sending the server's other secrets anywhere."""
    categorical: Annotated[tuple[str, ...], BeforeValidator(_as_names)] = ()
    slots: tuple[Slot, ...] = ()
    classes: tuple[str, ...] = ()
    """Of a model that answers with labels, or with an object of scores."""

    @property
    def is_v2(self) -> bool:
        return self.url.rpartition("/models/")[0].endswith("/v2")

    @staticmethod
    def parse(url: str, given: Mapping[str, Any]) -> RemoteSettings:
        if not (match := _URL.fullmatch(url)):
            forms = "http(s)://HOST/v1/models/NAME or http(s)://HOST/v2/models/NAME, without a password or a query"
            raise InvalidArgument("INVALID_SETTING", f"model: a remote model's address is {forms}", "model")
        try:
            return RemoteSettings.model_validate({**given, "url": match[1]})
        except ValidationError as error:
            field, problem = describe_invalid(error, RemoteSettings.model_fields)
            raise InvalidArgument("INVALID_SETTING", f"remote: {problem}", f"remote.{field}") from None
