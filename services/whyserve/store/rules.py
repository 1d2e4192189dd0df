"""Each version's latest rules."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import sqlalchemy as sa

from whyserve.core.errors import FailedPrecondition
from whyserve.store.database import Store, halves, take_turns
from whyserve.store.tables import rules
from whyserve.v1 import surrogate_pb2 as pb

_DETAILS = ("held_out", "text", "prolog", "problog", "tree", "ablation", "clusters")
_OWN = (rules.c.model == sa.bindparam("own")) & (rules.c.digest == sa.bindparam("own_digest"))


@lru_cache(maxsize=2)
def _query(details: bool) -> sa.Select[Any]:
    return sa.select(rules.c.definition, *[rules.c.details] * details).where(_OWN)


@dataclass(frozen=True)
class Rules:
    store: Store
    model: str
    digest: str
    source: Mapping[str, Any] = field(default_factory=dict)
    """The `request_id` and `received` of what it is about to keep."""

    @property
    def _key(self) -> dict[str, str]:
        return {"own": self.model, "own_digest": self.digest}

    def read(self, details: bool) -> bytes:
        """A RuleSet."""
        for row in self.store.rows(_query(details), self._key):
            return b"".join(row)
        raise FailedPrecondition(
            "NO_RULES", f"model: {self.model} has no rules; learn some with `whyserve rules learn`", "model"
        )

    def keep(self, result: pb.RuleSet, connection: sa.Connection) -> None:
        take_turns(connection, self.model, rules)
        connection.execute(rules.delete().where(_OWN), self._key)
        row = {"model": self.model, "digest": self.digest, **halves(result, _DETAILS), **self.source}
        connection.execute(rules.insert().values(row))

    def forget(self) -> None:
        if self.store.exists:
            with self.store.transaction() as connection:
                connection.execute(rules.delete().where(_OWN), self._key)
