"""The connection to the store, which is brought up to date on first use."""

import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from whyserve.core import defaults
from whyserve.core.errors import FailedPrecondition, InvalidArgument, Unavailable

_MIGRATION_LOCK = 0x77687973
# Else a server that vanishes, as in a failover, would hold a connection for a quarter of an hour or more.
_PATIENCE = {"connect_timeout": "5", "tcp_user_timeout": "15000", "keepalives_idle": "10", "keepalives_interval": "5"}
_migrating = threading.Lock()  # Alembic keeps its context in a global


def _parse(given: str) -> sa.URL:
    try:
        url = sa.make_url(given.replace("postgres://", "postgresql://", 1))
    except sa.exc.ArgumentError, ValueError:
        url = sa.URL.create("none")
    if url.drivername == "sqlite" and url.database not in (None, "", ":memory:"):
        return url.set(database=str(Path(url.database).expanduser().absolute()))
    if url.drivername in ("postgresql", "postgresql+psycopg"):
        return url.set(drivername="postgresql+psycopg", query={**_PATIENCE, **url.query})
    # The text may hold a password, so it is not repeated.
    message = "store: expected sqlite:///PATH or postgresql://USER:PASSWORD@HOST:PORT/DATABASE"
    raise InvalidArgument("INVALID_SETTING", message, "store")


class Store:
    """Nothing is opened or made before it is needed, so a read-only repository serves without one."""

    def __init__(self, repo: Path, url: str | None = None) -> None:
        url = url or os.environ.get(defaults.STORE_VARIABLE)
        self.url = _parse(url) if url else sa.URL.create("sqlite", database=str(repo / defaults.STORE_FILE))
        self._file = Path(str(self.url.database)) if self.url.drivername == "sqlite" else None
        # Without secure_delete, an erased job's inputs would stay in the file's free pages.
        self._engine = sa.create_engine(
            self.url,
            hide_parameters=True,
            pool_pre_ping=not self._file,
            connect_args={"timeout": 20} if self._file else {},
        )
        if self._file:
            sa.event.listen(self._engine, "connect", lambda raw, _: raw.execute("PRAGMA secure_delete = ON"))
        self._current = False

    @property
    def exists(self) -> bool:
        return self._file is None or os.path.exists(self._file)  # noqa: PTH110 (it takes a folder that is closed to us)

    @contextmanager
    def transaction(self) -> Iterator[sa.Connection]:
        try:
            if not self._current:
                self._migrate()
            with self._engine.begin() as connection:
                yield connection
        except sa.exc.IntegrityError:
            raise
        except (sa.exc.DBAPIError, sa.exc.TimeoutError, OSError) as error:
            cause = str(getattr(error, "orig", error)).partition("\n")[0]
            place = self._file or self.url.set(query={}).render_as_string()
            message = (
                f"cannot use the store at {place} ({cause}); mend it, or name another in {defaults.STORE_VARIABLE}"
            )
            raise Unavailable("STORE_UNAVAILABLE", message) from None

    def rows(self, query: sa.Select[Any], parameters: dict[str, Any] | None = None) -> Sequence[Any]:
        if not self.exists:
            return []
        with self.transaction() as connection:
            return connection.execute(query, parameters).all()

    def _migrate(self) -> None:
        from alembic import command, config, util

        if self._file and not self.exists:  # it holds callers' inputs
            self._file.parent.mkdir(parents=True, exist_ok=True)
            self._file.touch(0o600)
        with _migrating, self._engine.begin() as connection:
            # Other processes may be here at the same moment.
            lock = "BEGIN IMMEDIATE" if self._file else f"SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})"
            connection.exec_driver_sql(lock)
            settings = config.Config(attributes={"connection": connection})
            settings.set_main_option("script_location", f"{__package__}:migrations")
            try:
                command.upgrade(settings, "head")
            except util.CommandError:
                message = "the store was written by a later release, or by another program; upgrade whyserve"
                raise FailedPrecondition("NEWER_FORMAT", message) from None
        self._current = True

    def close(self) -> None:
        self._engine.dispose()


def take_turns(connection: sa.Connection, model: str, table: sa.Table) -> None:
    """Holds up a version's other writers until the transaction ends, so that each sees what the last one wrote."""
    if connection.dialect.name == "postgresql":
        connection.execute(sa.select(sa.func.pg_advisory_xact_lock(sa.func.hashtext(model))))
    else:
        connection.execute(table.delete().where(sa.false()))


def insert_new(connection: sa.Connection, table: sa.Table, rows: Sequence[dict[str, Any]]) -> None:
    """Leaves out those that are there."""
    if rows:
        dialect = import_module(f"sqlalchemy.dialects.{connection.dialect.name}")
        connection.execute(dialect.insert(table).on_conflict_do_nothing(), rows)


def halves(message: Any, details: Sequence[str], without: str = "") -> dict[str, bytes]:
    """A message as the columns `definition` and `details`. Joined again, they parse as the whole."""
    fields = {field.name: value for field, value in message.ListFields() if field.name != without}
    second = type(message)(**{name: fields.pop(name) for name in details if name in fields})
    return {"definition": type(message)(**fields).SerializeToString(), "details": second.SerializeToString()}
