"""The file of API keys. It holds their hashes, never the keys."""

import hashlib
import secrets
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated, Any, Self

import limits as rate_limits
import yaml
from filelock import FileLock
from pydantic import AwareDatetime, BaseModel, StringConstraints, ValidationError, field_validator, model_validator

from whyserve.core.errors import (
    InvalidArgument,
    NotFound,
    cannot_write,
    choices,
    describe_invalid,
    quote,
)
from whyserve.core.roles import ROLES
from whyserve.gateway.access.callers import Caller, with_included
from whyserve.gateway.access.watched import read


def key_hash(key: str) -> str:
    """A key is 256 random bits, so a slow hash would add nothing."""
    return hashlib.sha256(key.encode()).hexdigest()


class Secret(BaseModel, extra="forbid"):
    sha256: Annotated[str, StringConstraints(pattern="^[0-9a-fA-F]{64}$", to_lower=True)]
    expires: AwareDatetime | None = None

    @property
    def valid(self) -> bool:
        return self.expires is None or datetime.now(UTC) < self.expires


class Key(BaseModel, extra="forbid"):
    name: Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9][A-Za-z0-9._@-]{0,62}$")]
    roles: tuple[str, ...] = ("explain",)
    models: tuple[Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9._*?-]+$")], ...] | None = None
    rate: str | None = None
    certificate: str | None = None
    secrets: list[Secret] = []

    @field_validator("roles")
    @classmethod
    def _known_roles(cls, roles: tuple[str, ...]) -> tuple[str, ...]:
        for role in roles:
            if role not in ROLES:
                raise ValueError(choices(role, ROLES))
        return roles

    @field_validator("rate")
    @classmethod
    def _one_rate(cls, rate: str | None) -> str | None:
        try:
            if rate is None or [one.amount > 0 < one.multiples for one in rate_limits.parse_many(rate)] == [True]:
                return rate
        except ValueError:
            pass
        raise ValueError("expected one rate, such as 100/second or 5000/hour")

    @model_validator(mode="after")
    def _admin_has_no_scope(self) -> Self:
        if "admin" in self.roles and self.models is not None:
            raise ValueError("an admin sees every model's jobs and records, so it cannot be held to some models")
        return self

    @property
    def caller(self) -> Caller:
        return Caller(self.name, with_included(self.roles), self.models, self.rate)

    def new_secret(self, overlap: timedelta = timedelta()) -> str:
        """Gives a new key. The earlier ones hold for `overlap` at most."""
        end, key = datetime.now(UTC) + overlap, f"whyserve_{secrets.token_urlsafe(32)}"
        earlier = [Secret(sha256=one.sha256, expires=min(one.expires or end, end)) for one in self.secrets]
        self.secrets = [*(one for one in earlier if one.valid), Secret(sha256=key_hash(key))]
        return key


class KeyFile(BaseModel, extra="forbid"):
    keys: list[Key]

    @model_validator(mode="after")
    def _distinct(self) -> Self:
        for what, values in (
            ("name", [key.name for key in self.keys]),
            ("certificate", [key.certificate for key in self.keys if key.certificate]),
            ("sha256", [secret.sha256 for key in self.keys for secret in key.secrets]),
        ):
            for value, count in Counter(values).items():
                if count > 1:
                    raise ValueError(f"the {what} {quote(value)} comes {count} times")
        return self

    def find(self, name: str) -> Key:
        for key in self.keys:
            if key.name == name:
                return key
        names = [key.name for key in self.keys]
        raise NotFound("UNKNOWN_KEY", f"there is no key {quote(name)}; {choices(name, names)}")

    def add(self, **fields: Any) -> Key:
        if any(key.name == fields["name"] for key in self.keys):
            raise InvalidArgument("INVALID_NAME", f"there is a key {fields['name']}; rotate it, or take another name")
        self.keys = _checked({"keys": [*self.keys, fields]}, "the new key").keys
        return self.keys[-1]


def _checked(fields: Any, source: str) -> KeyFile:
    try:
        return KeyFile.model_validate(fields)
    except ValidationError as error:
        _, problem = describe_invalid(error, [*Key.model_fields, *Secret.model_fields, "keys"])
        # What came is left out, since a key itself may have been pasted in.
        raise InvalidArgument("INVALID_SETTING", f"{source}: {problem.partition('; got ')[0]}", "keys") from None


class _Texts(yaml.BaseLoader):
    """Reads no name as a boolean and no hash as a number, and lets no field overrule its twin."""

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        mapping = super().construct_mapping(node, deep)
        if len(mapping) < len(node.value):
            raise yaml.MarkedYAMLError(problem="a field comes twice", problem_mark=node.start_mark)
        return mapping


def parse(content: bytes, file: Path) -> KeyFile:
    try:
        fields = yaml.load(content, _Texts)
    except yaml.YAMLError as error:
        raise InvalidArgument("INVALID_SETTING", f"{file} is not valid YAML: {error}", "keys") from None
    return _checked({} if fields is None else fields, str(file))


@contextmanager
def editing(file: Path, create: bool = False) -> Iterator[KeyFile]:
    """The file is replaced in one step, so that a gateway never reads half of it."""
    file = file.resolve()
    try:
        with FileLock(f"{file}.lock"):
            keys = KeyFile(keys=[]) if create and not file.exists() else parse(read(file), file)
            yield keys
            fresh = Path(f"{file}.new")
            fresh.write_text(yaml.safe_dump(keys.model_dump(mode="json", exclude_none=True), sort_keys=False))
            fresh.chmod(file.stat().st_mode if file.exists() else 0o644)
            fresh.replace(file)
    except OSError as error:
        raise cannot_write(file, error) from None
