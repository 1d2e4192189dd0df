"""Keeps the libraries' chatter out of `model add`."""

import contextlib
import logging
from collections.abc import Iterator


@contextlib.contextmanager
def without_logs(level: int) -> Iterator[None]:
    """Drops records up to `level`."""
    before = logging.root.manager.disable
    logging.disable(level)
    try:
        yield
    finally:
        logging.disable(before)
