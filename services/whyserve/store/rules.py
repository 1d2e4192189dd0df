"""Each version's latest rules."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import sqlalchemy as sa

from whyserve.core.errors import FailedPrecondition
from whyserve.store.database import Store, take_turns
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

    @property
    def _key(self) -> dict[str, str]:
        return {"own": self.model, "own_digest": self.digest}

    def read(self, details: bool) -> bytes:
        """A RuleSet."""
        if self.store.exists:
            with self.store.transaction() as connection:
                for row in connection.execute(_query(details), self._key).all():
                    return b"".join(row)
        raise FailedPrecondition(
            "NO_RULES", f"model: {self.model} has no rules; learn some with `whyserve rules learn`", "model"
        )

    def keep(self, result: pb.RuleSet, connection: sa.Connection) -> None:
        fields = {field.name: value for field, value in result.ListFields()}
        details = pb.RuleSet(**{name: fields.pop(name) for name in _DETAILS if name in fields})
        halves = {"definition": pb.RuleSet(**fields).SerializeToString(), "details": details.SerializeToString()}
        take_turns(connection, self.model, rules)
        connection.execute(rules.delete().where(_OWN), self._key)
        connection.execute(rules.insert().values(model=self.model, digest=self.digest, **halves))

    def forget(self) -> None:
        if self.store.exists:
            with self.store.transaction() as connection:
                connection.execute(rules.delete().where(_OWN), self._key)
