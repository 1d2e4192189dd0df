"""A folder or bucket of numbered, immutable model versions. It loads no weights, so the gateway can use it.

REPO/NAME/1/model.yaml    and the files that it lists
REPO/NAME/promoted        the promoted versions, one a line, the current one last
"""

import contextlib
import errno
import hashlib
import io
import os
import re
import shutil
import threading
import time
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import yaml
from cachetools import LRUCache
from filelock import FileLock

from whyserve.core.card import ModelCard
from whyserve.core.errors import FailedPrecondition, InvalidArgument, NotFound, choices, listing, quote
from whyserve.models import buckets
from whyserve.models.manifest import FORMAT_VERSION, Manifest

_NAME = r"[A-Za-z0-9][A-Za-z0-9._-]{0,62}"
# Seconds for which a reader trusts what it last saw on disk. A writer waits that long before it
# returns, so a call that follows a promotion always sees it.
_FRESH = 0.01
_REF = re.compile(rf"({_NAME})(?::([0-9]{{1,9}}))?")


@dataclass(frozen=True)
class Version:
    folder: Path
    manifest: Manifest
    card: ModelCard
    bucket: buckets.Bucket | None = None

    @contextmanager
    def _opened(self, file: str) -> Iterator[io.BufferedReader]:
        try:
            if self.bucket and not (self.folder / file).exists():
                self.bucket.fetch(f"{self.card.name}/{self.card.version}/{file}")
            with (self.folder / file).open("rb") as stream:
                yield stream
        except OSError as error:
            raise damaged(self.card.ref, f"{file} cannot be read ({error.strerror})") from None

    def _require_unchanged(self, file: str, digest: str) -> None:
        if digest != self.manifest.files[file]:
            if self.bucket:  # so that a restored one is fetched
                (self.folder / file).unlink(missing_ok=True)
            raise damaged(self.card.ref, f"{file} has changed since it was stored")

    def read(self, file: str) -> bytes:
        """A stored file, checked against its hash."""
        with self._opened(file) as stream:
            content = stream.read()
        self._require_unchanged(file, hashlib.sha256(content).hexdigest())
        return content

    def path(self, file: str) -> Path:
        """Checked in the same way, for a file that is too large to hold."""
        with self._opened(file) as stream:
            self._require_unchanged(file, hashlib.file_digest(stream, "sha256").hexdigest())
        return self.folder / file


def damaged(ref: str, problem: str) -> FailedPrecondition:
    return FailedPrecondition("DAMAGED_MODEL", f"{ref} is damaged: {problem}; restore it, or add the model again")


def require_name(name: str) -> None:
    if not re.fullmatch(_NAME, name):
        rule = "up to 63 letters, digits, '.', '_' and '-', starting with a letter or digit"
        raise InvalidArgument("INVALID_NAME", f"name: a model's name is {rule}; got {quote(name)}", "name")


class Repository:
    def __init__(self, root: str | os.PathLike[str]) -> None:
        self._bucket, self._followed = buckets.Bucket(str(root)) if "://" in str(root) else None, False
        self.root = self._bucket.mirror if self._bucket else Path(root).expanduser().absolute()
        self.location = self._bucket.url if self._bucket else str(self.root)
        """What opens it in another process."""
        self._opened: LRUCache[tuple[str, int], tuple[object, Version]] = LRUCache(256)
        self._lock = threading.Lock()
        self._recent: tuple[float, dict[str, Version]] = 0.0, {}

    def _refresh(self) -> None:
        if self._bucket and not self._followed:
            self._bucket.sync(buckets.FRESH)

    def follow(self) -> None:
        """From now on a thread keeps a bucket's mirror fresh, and no reader waits for that."""
        if self._bucket:
            self._bucket.sync()
            threading.Thread(target=self._bucket.follow, daemon=True).start()
            self._followed = True

    def _locked(self, name: str) -> contextlib.AbstractContextManager[object]:
        return self._bucket.locked(name) if self._bucket else FileLock(self.root / name / ".lock")

    def names(self) -> list[str]:
        self._refresh()
        folders = self.root.iterdir() if self.root.is_dir() else ()
        return sorted(path.name for path in folders if re.fullmatch(_NAME, path.name) and self.versions(path.name))

    def promoted(self, media: bool) -> list[Version]:
        """The current version of each image or text model, or else of each tabular one. It leaves out damaged ones."""
        found = []
        for name in self.names():
            with contextlib.suppress(FailedPrecondition, NotFound):
                found.append(self.open(name))
        return [version for version in found if version.card.modality in (("image", "text") if media else ("table",))]

    def versions(self, name: str) -> list[int]:
        self._refresh()
        folders = (path.parent.name for path in (self.root / name).glob("*/model.yaml"))
        return sorted(int(folder) for folder in folders if re.fullmatch("[0-9]+", folder))

    def history(self, name: str) -> list[int]:
        """The versions that were promoted and not rolled back, the current one last."""
        self._refresh()
        try:
            return [int(line) for line in (self.root / name / "promoted").read_bytes().split()] or self.versions(name)[
                :1
            ]
        except FileNotFoundError, NotADirectoryError:
            return self.versions(name)[:1]
        except ValueError:
            raise damaged(name, "its `promoted` file holds more than version numbers") from None

    def open(self, ref: str) -> Version:
        """The version that "name:version" or "name" stands for right now."""
        now, (since, recent) = time.monotonic(), self._recent
        if now - since > _FRESH:
            self._recent = since, recent = now, {}
        if ref not in recent:
            recent[ref] = self._resolve(ref)
        return recent[ref]

    def _resolve(self, ref: str) -> Version:
        match = _REF.fullmatch(ref)
        if match is None:
            raise InvalidArgument(
                "INVALID_NAME", f"model: expected 'name' or 'name:version'; got {quote(ref)}", "model"
            )
        self._refresh()
        name = match[1]
        number = int(match[2]) if match[2] else (self.history(name) or [1])[-1]
        try:
            status = (self.root / name / str(number) / "model.yaml").stat()
        except FileNotFoundError, NotADirectoryError:
            raise self._not_found(name, number) from None
        stamp = status.st_ino, status.st_mtime_ns, status.st_size
        with self._lock:
            known, version = self._opened.get((name, number), (None, None))
        if version is None or known != stamp:
            version = self._read(name, number)
            with self._lock:
                self._opened[name, number] = stamp, version
        return version

    def _not_found(self, name: str, number: int) -> NotFound:
        if versions := self.versions(name):
            return NotFound(
                "UNKNOWN_VERSION",
                f"model: {name} has no version {number}; it has {listing(versions)}",
                "model",
            )
        names = self.names()
        advice = choices(name, names) if names else "the repository is empty; add one with `whyserve model add`"
        return NotFound("UNKNOWN_MODEL", f"model: there is no model {name!r}; {advice}", "model")

    def _read(self, name: str, number: int) -> Version:
        folder = self.root / name / str(number)
        body, _, last = (folder / "model.yaml").read_bytes().replace(b"\r\n", b"\n").rpartition(b"digest: ")
        digest = hashlib.sha256(body).hexdigest()
        if last.strip(b"' \n") != digest.encode():
            raise FailedPrecondition(
                "DAMAGED_MODEL",
                f"the model.yaml of {name}:{number} was edited, and a version never changes; undo the edit, and "
                f"pass an edited copy to `whyserve model configure {name} --settings COPY`",
            )
        fields = yaml.load(body, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
        if (found := fields.get("format_version")) not in range(1, FORMAT_VERSION + 1):
            problem = f"{name}:{number} has format {found}, and this release reads up to {FORMAT_VERSION}"
            raise FailedPrecondition("NEWER_FORMAT", f"{problem}; upgrade whyserve")
        manifest = Manifest.model_validate(fields)
        return Version(folder, manifest, manifest.card(name, number, digest), self._bucket)

    def require_writable(self) -> None:
        """Ahead of long work whose result is a version."""
        if self.root.exists() and not os.access(self.root, os.W_OK):
            raise FailedPrecondition("CANNOT_WRITE", "the repository is read-only here, so it can take no new version")

    def store(self, name: str, manifest: Manifest, files: Mapping[str, bytes]) -> ModelCard:
        """Adds the next version, whole or not at all."""
        require_name(name)
        hashes = {file: hashlib.sha256(content).hexdigest() for file, content in files.items()}
        manifest = manifest.model_copy(update={"files": hashes})
        manifest.card(name, 0, "")  # refuses settings that do not fit before anything is written
        add = self._bucket.add if self._bucket else self._add
        try:
            number = add(name, max(self.versions(name), default=0) + 1, {**files, "model.yaml": manifest.dump()})
            with self._locked(name):
                self._write_history(name, self.history(name))  # a model's first version is promoted by itself
        except OSError as error:
            raise FailedPrecondition("CANNOT_WRITE", f"cannot write to {self.root}: {error.strerror}") from None
        return self.open(f"{name}:{number}").card

    def _add(self, name: str, number: int, files: Mapping[str, bytes]) -> int:
        staging = self.root / name / f".adding-{uuid.uuid4().hex}"
        try:
            staging.mkdir(parents=True)
            for file, content in files.items():
                _write(staging / file, content)
                (staging / file).chmod((staging / file).stat().st_mode & ~0o222)
            while not _claim(staging, self.root / name / str(number)):
                number += 1
        finally:
            shutil.rmtree(staging, ignore_errors=True)
        return number

    def promote(self, ref: str) -> ModelCard:
        """Makes "name:version" what the bare name stands for, also for a running server."""
        if ":" not in ref:
            raise InvalidArgument("INVALID_NAME", f"model: promote needs 'name:version'; got {quote(ref)}", "model")
        version = self.open(ref)
        for file in version.manifest.files:
            version.read(file)
        card = version.card
        with self._locked(card.name):
            history = self.history(card.name)
            if history[-1] != card.version:
                self._write_history(card.name, [*history, card.version])
        return card

    def rollback(self, name: str) -> ModelCard:
        """Undoes the last promotion."""
        require_name(name)
        if not self.versions(name):
            raise self._not_found(name, 1)
        with self._locked(name):
            history = self.history(name)
            if len(history) < 2:
                raise FailedPrecondition(
                    "NOTHING_TO_ROLL_BACK", f"no version of {name} was promoted before {history[-1]}"
                )
            card = self.open(f"{name}:{history[-2]}").card
            self._write_history(name, history[:-1])
        return card

    def _write_history(self, name: str, history: list[int]) -> None:
        content = "".join(f"{number}\n" for number in history[-1000:]).encode()
        if self._bucket:
            self._bucket.write(f"{name}/promoted", content)
            self._bucket.sync()
        else:
            _write(draft := self.root / name / ".promoted", content)
            draft.replace(self.root / name / "promoted")
        time.sleep(_FRESH)


def _write(path: Path, content: bytes) -> None:
    with path.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


def _claim(staging: Path, folder: Path) -> bool:
    """Renames a finished folder into place, unless another writer took that number."""
    try:
        staging.rename(folder)
    except OSError as error:
        if error.errno in (errno.EEXIST, errno.ENOTEMPTY):
            return False
        raise
    return True
