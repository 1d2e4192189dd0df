"""Each version's concepts and their names. The channels of a layer's concepts never overlap."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import sqlalchemy as sa

from whyserve.core.columns import fold
from whyserve.core.concepts import CHANNEL, TAUGHT
from whyserve.core.errors import FailedPrecondition
from whyserve.store.database import Store, halves, take_turns
from whyserve.store.tables import concepts
from whyserve.v1 import concepts_pb2 as pb

_c = concepts.c
_DETAILS = ("classes", "examples", "teaching", "tcav")


@lru_cache(maxsize=2)
def _query(details: bool) -> sa.Select[Any]:
    columns = _c.name, _c.definition, *[_c.details] * details
    own = (_c.model == sa.bindparam("model")) & (_c.digest == sa.bindparam("digest"))
    return sa.select(*columns).where(own).order_by(_c.kind != TAUGHT, _c.created.desc(), _c.position)


@dataclass(frozen=True)
class Concepts:
    """The digest keeps a model that takes a deleted one's place from inheriting them."""

    store: Store
    model: str
    digest: str
    source: Mapping[str, Any] = field(default_factory=dict)
    """The `request_id` and `received` of what it is about to keep."""

    @property
    def _own(self) -> sa.ColumnElement[bool]:
        return (_c.model == self.model) & (_c.digest == self.digest)

    def _read(self, connection: sa.Connection, details: bool = False) -> list[pb.Concept]:
        found = []
        for row in connection.execute(_query(details), {"model": self.model, "digest": self.digest}).all():
            found.append(concept := pb.Concept.FromString(b"".join(row[1:])))
            concept.name = row[0]
        return found

    def read(self, details: bool = False) -> list[pb.Concept]:
        """The taught ones first, then the latest discovery's."""
        if not self.store.exists:
            return []
        with self.store.transaction() as connection:
            return self._read(connection, details)

    def _insert(self, connection: sa.Connection, new: Sequence[pb.Concept]) -> None:
        rows, shared = [], {"model": self.model, "digest": self.digest, "created": time.time(), **self.source}
        for position, concept in enumerate(new):
            names = {name: getattr(concept, name) for name in ("id", "kind", "layer", "name")}
            rows.append(shared | names | halves(concept, _DETAILS, "name") | {"position": position})
        if rows:
            connection.execute(concepts.insert(), rows)

    def _lock(self, connection: sa.Connection) -> None:
        take_turns(connection, self.model, concepts)

    def name(self, chosen: Sequence[pb.Concept], name: str) -> None:
        with self.store.transaction() as connection:
            self._lock(connection)
            known = self._read(connection)
            for concept in chosen:
                stored = next((one for one in known if one.id == concept.id and one.channels == concept.channels), None)
                if stored:
                    connection.execute(concepts.update().where(self._own, _c.id == concept.id).values(name=name))
                    continue
                holder = next((one for one in known if _overlap(one, concept)), None)
                if holder or concept.kind != CHANNEL:
                    problem = f"is part of {holder.id}; name that, or forget it first" if holder else "is gone"
                    raise FailedPrecondition("NOT_A_CONCEPT", f"concept: {concept.id} {problem}", "concept")
                fresh = pb.Concept(name=name)
                fresh.MergeFrom(concept)
                self._insert(connection, [fresh])
            connection.execute(concepts.delete().where(self._own, _c.kind == CHANNEL, _c.name == ""))

    def forget(self, ids: Sequence[str]) -> None:
        if ids:
            with self.store.transaction() as connection:
                self._lock(connection)
                connection.execute(concepts.delete().where(self._own, _c.id.in_(ids)))

    def keep_taught(self, index: pb.ConceptIndex, connection: sa.Connection) -> None:
        self._lock(connection)
        (concept,) = index.concepts
        taught = [one for one in self._read(connection) if one.kind == TAUGHT]
        earlier = [one.id for one in taught if one.id == concept.id or fold(one.name) == fold(concept.name)]
        connection.execute(concepts.delete().where(self._own, _c.id.in_(earlier)))
        self._insert(connection, [concept])

    def keep_discovered(self, index: pb.ConceptIndex, connection: sa.Connection) -> None:
        """A named concept keeps its channels, even if it was named during the discovery. `index` gets the names."""
        self._lock(connection)
        in_layer = self._own & (_c.layer == index.layer) & (_c.kind != TAUGHT)
        connection.execute(concepts.delete().where(in_layer, _c.name == ""))
        named = {one.id: one for one in self._read(connection) if one.layer == index.layer and one.channels}
        kept = []
        for concept in index.concepts:
            same = concept.id in named and named[concept.id].channels == concept.channels
            if same or not any(_overlap(concept, other) for other in named.values()):
                concept.name = named[concept.id].name if same else ""
                kept.append(concept)
        connection.execute(concepts.delete().where(in_layer, _c.id.in_([one.id for one in kept if one.name])))
        self._insert(connection, kept)
        del index.concepts[:]
        index.concepts.extend(kept)


def _overlap(first: pb.Concept, second: pb.Concept) -> bool:
    return first.layer == second.layer and not set(first.channels).isdisjoint(second.channels)
