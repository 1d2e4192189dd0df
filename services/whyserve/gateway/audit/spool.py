"""Records on this gateway's disk, until the store has them.

A writer holds a lock on its open file. Any gateway ships a file that it can lock, so one that
starts in a dead one's place finishes its work.
"""

import contextlib
import fcntl
import io
import logging
import os
import threading
import time
import uuid
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from google.protobuf import proto
from google.protobuf.message import DecodeError

from whyserve.core.errors import FailedPrecondition, Unavailable
from whyserve.internal.v1.audit_entry_pb2 import AuditEntry

_FILE_BYTES = 2**20  # and so about the size of a transaction
_LATEST_FILES = 16  # more than are written between two rounds of shipping
log = logging.getLogger(__name__)


def _unavailable(cause: str) -> Unavailable:
    return Unavailable("AUDIT_UNAVAILABLE", f"the call cannot be recorded, so it is not answered: {cause}")


def _entries(file: Path) -> Iterator[AuditEntry]:
    """A writer that died may have left part of a record, whose answer was then never sent."""
    stream = io.BytesIO(file.read_bytes())
    try:
        while (entry := proto.parse_length_prefixed(AuditEntry, stream)) is not None and entry.record.id:
            yield entry
    except ValueError, DecodeError:
        log.warning("%s ends within a record, which is left out", file)


class Spool:
    def __init__(self, folder: Path, limit: int) -> None:
        self._folder, self.limit = folder, limit
        self._writing, self._shipping = threading.Lock(), threading.Lock()
        self._file: io.FileIO | None = None
        self._written = self.size = 0
        self._latest: deque[Path] = deque(maxlen=_LATEST_FILES)
        try:
            folder.mkdir(0o700, parents=True, exist_ok=True)
            self._open()
        except OSError as error:
            message = f"cannot keep audit records in {folder} ({error.strerror}); name another folder with --spool"
            raise FailedPrecondition("CANNOT_WRITE", message, "spool") from None
        self._seal()
        self._measure()

    def _open(self) -> io.FileIO:
        """It gets its name once it is locked, or a shipper could take it for a dead writer's."""
        hidden = self._folder / f"{time.time_ns()}-{uuid.uuid4().hex}.new"
        file = io.FileIO(hidden, "x", opener=lambda path, flags: os.open(path, flags, 0o600))
        fcntl.flock(file, fcntl.LOCK_EX)
        self._latest.append(hidden.rename(hidden.with_suffix(".spool")))
        self._file, self._written = file, 0
        return file

    def _seal(self) -> None:
        if self._file:
            self._file.close()
            self._file = None

    def _files(self) -> list[Path]:
        return sorted(self._folder.glob("*.spool"))

    def _measure(self) -> None:
        """Writers go on meanwhile, so a record may count twice until the next time."""
        before, found = self.size, 0
        for file in self._files():
            with contextlib.suppress(FileNotFoundError):
                found += file.stat().st_size
        with self._writing:
            self.size += found - before

    def require_room(self, size: int = 1) -> None:
        if self.size + size > self.limit:
            raise _unavailable("the gateway's spool is full")

    def append(self, entry: AuditEntry) -> None:
        proto.serialize_length_prefixed(entry, framed := io.BytesIO())
        content = framed.getbuffer()
        with self._writing:
            self.require_room(len(content))
            try:
                written = (self._file or self._open()).write(content)
            except OSError:
                written = 0
            self.size, self._written = self.size + written, self._written + written
            if written < len(content) or self._written >= _FILE_BYTES:
                self._seal()
        if written < len(content):
            raise _unavailable("the gateway cannot write to its disk")

    def _ship_sealed(self, keep: Callable[[Sequence[AuditEntry]], None]) -> None:
        for file in self._files():
            with contextlib.suppress(BlockingIOError, FileNotFoundError), file.open("r+b") as held:
                fcntl.flock(held, fcntl.LOCK_EX | fcntl.LOCK_NB)
                if entries := list(_entries(file)):
                    keep(entries)
                file.unlink()

    def ship(self, keep: Callable[[Sequence[AuditEntry]], None]) -> None:
        """Hands everything so far to `keep`. While that fails, the open file stays open, so that files stay few."""
        with self._shipping:
            try:
                self._ship_sealed(keep)
                with self._writing:
                    self._seal()
                self._ship_sealed(keep)
            finally:
                self._measure()

    def sync(self) -> None:
        """Makes what waits outlast a power cut."""
        for file in self._latest.copy():
            with contextlib.suppress(FileNotFoundError), file.open("rb") as opened:
                os.fsync(opened.fileno())
