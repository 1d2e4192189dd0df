"""A run's folder. Each file appears whole or not at all, so a run that is killed can go on.

OUT/explanations/00000000.parquet   a piece's answers; it is written last, and marks the piece as done
OUT/.run/plan.json                  what was asked, and how many pieces there are
OUT/.run/00000000.inputs            a piece that waits
OUT/.run/00000000.rejected, .tally  its bad rows, and its share of the report
"""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from whyserve.core.columns import Frozen
from whyserve.core.errors import cannot_write

FORMAT = 1


class Question(Frozen):
    """All that decides the output. A run goes on only if it is the same."""

    format: int = FORMAT
    model: str
    digest: str
    engine: str
    request: str
    """The `ExplainRequest` without inputs, in hexadecimal."""
    data: str
    """A hash of the input files."""
    id_column: str | None
    cohorts: tuple[str, ...]


class Plan(Frozen):
    question: Question
    sizes: tuple[int, ...] | None = None
    """The rows of each piece, once all are cut."""


@contextmanager
def writing(file: Path) -> Iterator[IO[Any]]:
    draft = file.with_name(f".{uuid.uuid4().hex}.draft")
    try:
        with draft.open("wb") as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(file)
    except OSError as error:
        raise cannot_write(file, error) from None
    finally:
        draft.unlink(missing_ok=True)


@dataclass(frozen=True)
class Folder:
    root: Path

    @property
    def own(self) -> Path:
        return self.root / ".run"

    @property
    def answers(self) -> Path:
        return self.root / "explanations"

    def part(self, piece: int) -> Path:
        return self.answers / f"{piece:08}.parquet"

    def of(self, piece: int, kind: str) -> Path:
        return self.own / f"{piece:08}.{kind}"

    def done(self) -> set[int]:
        return {int(file.stem) for file in self.answers.glob("[0-9]" * 8 + ".parquet")}

    def plan(self) -> Plan | None:
        file = self.own / "plan.json"
        return Plan.model_validate_json(file.read_bytes()) if file.exists() else None

    def keep(self, plan: Plan) -> None:
        with writing(self.own / "plan.json") as stream:
            stream.write(plan.model_dump_json().encode())
