"""A repository in an object store, with a folder on this machine that mirrors it.

The bucket has the same files as a folder would. The small ones are all mirrored; the others when first read.
"""

import contextlib
import hashlib
import json
import logging
import os
import re
import shutil
import time
import uuid
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from filelock import FileLock

from whyserve.core.errors import FailedPrecondition, InvalidArgument, NotFound, Unavailable, WhyserveError

FRESH = 2.0  # seconds for which the mirror is trusted
_SMALL = re.compile(r"[A-Za-z0-9][\w.-]*/(promoted|[0-9]+/model\.yaml)")
_LOCK_SECONDS = 30  # after which its writer is taken to have died
_S3 = {"config_kwargs": {"connect_timeout": 3, "read_timeout": 30, "retries": {"max_attempts": 2}}}
log = logging.getLogger(__name__)


class Bucket:
    def __init__(self, url: str) -> None:
        import fsspec

        # Without credentials, botocore would ask a cloud metadata address that the user has not named.
        os.environ.setdefault("AWS_EC2_METADATA_DISABLED", "true")
        try:
            options = _S3 if url.startswith("s3://") else {}
            self._files, prefix = fsspec.url_to_fs(url, use_listings_cache=False, **options)
        except (ValueError, ImportError) as error:
            raise InvalidArgument("INVALID_REPOSITORY", f"repo: {error}", "repo") from None
        self.url, self._prefix, self._synced = url.rstrip("/"), prefix.rstrip("/"), -FRESH
        server = os.environ.get("AWS_ENDPOINT_URL", "")
        data = Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share")
        self.mirror = data / "whyserve" / hashlib.sha256(f"{self.url} {server}".encode()).hexdigest()[:16]
        with self._reaching():
            self.mirror.mkdir(0o700, parents=True, exist_ok=True)

    @contextlib.contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except WhyserveError, FileNotFoundError:
            raise
        except PermissionError as error:
            raise FailedPrecondition("REPOSITORY_DENIED", f"no access to the repository: {error}") from None
        except Exception as error:  # each store's library has errors of its own
            message = f"the repository cannot be reached ({type(error).__name__}); check its address and credentials"
            raise Unavailable("REPOSITORY_UNAVAILABLE", message) from error

    def fetch(self, name: str) -> None:
        (file := self.mirror / name).parent.mkdir(parents=True, exist_ok=True)
        draft = file.with_name(f".{uuid.uuid4().hex}")
        try:
            with self._reaching():
                self._files.get_file(f"{self._prefix}/{name}", str(draft))
            draft.replace(file)
        finally:
            draft.unlink(missing_ok=True)

    def sync(self, within: float = 0.0) -> None:
        """Unless it last did `within` so many seconds. Other processes share the mirror."""
        if (started := time.monotonic()) - self._synced < within:
            return
        with FileLock(self.mirror / ".lock"), self._reaching():
            try:
                found = self._files.find(self._prefix, detail=True)
            except FileNotFoundError:
                raise NotFound("REPOSITORY_NOT_FOUND", f"the bucket of {self.url} does not exist", "repo") from None
            listed = {path.removeprefix(f"{self._prefix}/"): facts for path, facts in found.items()}
            stamps = {name: _stamp(facts) for name, facts in listed.items() if _SMALL.fullmatch(name)}
            known = json.loads(file.read_bytes()) if (file := self.mirror / ".stamps").exists() else {}
            for name in (name for name in known if known[name] != stamps.get(name)):
                if name.endswith("model.yaml"):
                    shutil.rmtree((self.mirror / name).parent, ignore_errors=True)
                elif name not in stamps:
                    (self.mirror / name).unlink(missing_ok=True)
            # A promotion comes after the version that it names.
            for name in sorted(stamps, key=lambda name: name.endswith("promoted")):
                if known.get(name) != stamps[name] or not (self.mirror / name).exists():
                    self.fetch(name)
            if stamps != known:
                (draft := file.with_suffix(".new")).write_text(json.dumps(stamps))
                draft.replace(file)
        self._synced = started

    def follow(self) -> None:
        """Never returns. Through an outage, the mirror stays as it last was."""
        failing = False
        while True:
            time.sleep(FRESH)
            try:
                self.sync()
                failing = False
            except (WhyserveError, OSError) as error:
                log.log(logging.DEBUG if failing else logging.ERROR, "%s", error)
                failing = True

    def write(self, name: str, content: bytes) -> None:
        with self._reaching():
            self._files.pipe_file(f"{self._prefix}/{name}", content)

    def _create(self, name: str) -> bool:
        """Whether this call made it, and no other."""
        with self._reaching():
            try:
                self._files.pipe_file(path := f"{self._prefix}/{name}", uuid.uuid4().hex.encode(), mode="create")
            except OSError as error:
                if (
                    isinstance(error, FileExistsError)
                    or "PreconditionFailed" in str(error.__cause__)
                    or self._files.exists(path)
                ):
                    return False
                raise
        return True

    def add(self, name: str, number: int, files: Mapping[str, bytes]) -> int:
        """As the first free version from `number` on. It shows once the last file is there."""
        while not self._create(f"{name}/{number}/.claim"):
            number += 1
        for file, content in files.items():
            self.write(f"{name}/{number}/{file}", content)
        return number

    @contextlib.contextmanager
    def locked(self, name: str) -> Iterator[None]:
        """With the mirror up to date. Clocks differ, so a lock's age is how long it is seen to stay the same."""
        lock, seen, since = f"{name}/.writing", None, 0.0
        while not self._create(lock):
            with contextlib.suppress(FileNotFoundError), self._reaching():
                if seen != (seen := self._files.cat_file(f"{self._prefix}/{lock}")):
                    since = time.monotonic()
                elif time.monotonic() - since > _LOCK_SECONDS:
                    self._files.rm_file(f"{self._prefix}/{lock}")
            time.sleep(0.1)
        try:
            self.sync()
            yield
        finally:
            with self._reaching():
                self._files.rm_file(f"{self._prefix}/{lock}")


def _stamp(facts: Mapping[str, Any]) -> str:
    return str(facts.get("ETag") or facts.get("etag") or (facts.get("mtime"), facts.get("size")))
