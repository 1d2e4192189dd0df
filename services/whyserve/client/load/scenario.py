"""What a load test sends, how hard, and what it must reach."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from whyserve.client.requests import several
from whyserve.core.columns import Frozen
from whyserve.core.errors import InvalidArgument, describe_invalid
from whyserve.core.table_files import decode_text, read_bytes

MOST_RATE = 100_000
MOST_IN_FLIGHT = 10_000
_Share = Annotated[float, Field(ge=0, le=1)]
_Positive = Annotated[float, Field(gt=0)]
_OneOrMore = BeforeValidator(several)


class _Part(Frozen):
    model_config = ConfigDict(strict=True, allow_inf_nan=False)


class Thresholds(_Part):
    p50_ms: _Positive | None = None
    p95_ms: _Positive | None = None
    p99_ms: _Positive | None = None
    errors: _Share | None = None
    throughput: _Positive | None = None

    @property
    def latencies(self) -> dict[str, float]:
        return self.model_dump(include={"p50_ms", "p95_ms", "p99_ms"}, exclude_none=True)


class Workload(_Part):
    """One kind of call."""

    model: str
    inputs: Annotated[list[str], _OneOrMore, Field(min_length=1)]
    name: str | None = None
    call: Literal["explain", "predict", "concepts", "rules"] = "explain"
    method: str | None = None
    params: dict[str, Any] = {}  # noqa: RUF012 (pydantic copies it)
    batch: Annotated[int, Field(ge=1)] = 1
    weight: _Positive = 1
    hits: _Share | None = None
    thresholds: Thresholds = Thresholds()

    @property
    def title(self) -> str:
        return self.name or f"{self.model} {self.method or self.call}"

    @property
    def cacheable(self) -> bool:
        return self.call in ("explain", "concepts")

    @model_validator(mode="after")
    def _fits_its_call(self) -> Self:
        if self.method and self.call != "explain":
            raise ValueError(f"the call {self.call} takes no method")
        if self.params and self.call == "predict":
            raise ValueError("the call predict takes no params")
        if self.hits and not self.cacheable:
            raise ValueError(f"the call {self.call} is never cached, so it can have no hits")
        if taken := self.params.keys() & {"cache", "method"}:
            raise ValueError(f"params cannot set {min(taken)}; the workload's `hits` and `method` do")
        return self


class Scenario(_Part):
    workload: Annotated[list[Workload], Field(min_length=1)]
    rate: Annotated[list[Annotated[float, Field(gt=0, le=MOST_RATE)]], _OneOrMore] = []  # noqa: RUF012
    callers: Annotated[list[Annotated[int, Field(ge=1, le=MOST_IN_FLIGHT)]], _OneOrMore] = []  # noqa: RUF012
    search: bool = False
    seconds: Annotated[float, Field(gt=0, le=86_400)] = 10
    warmup: Annotated[float, Field(ge=0, le=3_600)] = 2
    timeout: Annotated[float, Field(gt=0, le=86_400)] = 30
    retries: bool = False
    arrivals: Literal["poisson", "even"] = "poisson"
    hits: _Share = 0
    misses: Literal["bypass", "new-seed"] = "bypass"
    seed: Annotated[int, Field(ge=0)] = 0
    thresholds: Thresholds = Thresholds()

    @model_validator(mode="after")
    def _is_one_test(self) -> Self:
        if self.rate and self.callers:
            raise ValueError("give a rate or callers, not both")
        if self.search and (self.callers or len(self.rate) > 1):
            raise ValueError("a search takes no callers, and at most one rate to start from")
        thresholds = [self.thresholds, *(workload.thresholds for workload in self.workload)]
        if self.search and not any(one.latencies for one in thresholds):
            raise ValueError("a search needs a latency threshold, such as p99_ms")
        if self.search and any(one.throughput for one in thresholds):
            raise ValueError("a search takes no throughput threshold; run that rate by itself")
        titles = [workload.title for workload in self.workload]
        if twice := [title for title in titles if titles.count(title) > 1]:
            raise ValueError(f"two workloads are called {twice[0]!r}; give each a name")
        return self


def make_scenario(fields: Mapping[str, Any], source: object = "loadtest") -> Scenario:
    try:
        return Scenario.model_validate(fields)
    except ValidationError as error:
        parents = error.errors()[0]["loc"][:-1]
        part = Thresholds if "thresholds" in parents else Workload if parents else Scenario
        field, problem = describe_invalid(error, part.model_fields)
        raise InvalidArgument("INVALID_SCENARIO", f"{source}: {problem}", field) from None


def read_scenario(file: Path, overrides: Mapping[str, Any]) -> Scenario:
    """Its inputs are files, named from the scenario's own folder."""
    try:
        fields = tomllib.loads(decode_text(file, read_bytes(file)))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InvalidArgument("INVALID_SCENARIO", f"{file} is not valid TOML: {error}") from None
    if overrides.keys() & {"rate", "callers", "search"}:  # another kind of load replaces the file's
        fields = {name: value for name, value in fields.items() if name not in ("rate", "callers", "search")}
    own = fields.get("thresholds", {})
    thresholds = {**own, **overrides.get("thresholds", {})} if isinstance(own, dict) else own
    scenario = make_scenario({**fields, **overrides, "thresholds": thresholds}, file)
    workloads = [
        one.model_copy(update={"inputs": [str(file.parent / name) for name in one.inputs]}) for one in scenario.workload
    ]
    return scenario.model_copy(update={"workload": workloads})
