"""numba's `njit`, with a disk cache that no upgrade can leave stale.

numba notices a change only in a kernel's own file, not in those that it inlines or takes types
from. So the cache's folder is named for the source of all kernels.
"""

import hashlib
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba

# numba would import a part of it at a kernel's first call, and deadlock with a thread that is importing the whole.
import scipy.linalg  # noqa: F401

_PACKAGE = Path(__file__).parents[1]
_KERNELS = re.compile(rb"models.jit import|numba.extending import")
_SOURCES = (file.read_bytes() for file in sorted(_PACKAGE.rglob("*.py")))
_STAMP = hashlib.sha256(b"".join(source for source in _SOURCES if _KERNELS.search(source))).hexdigest()[:16]

# Without numba's runtime a helper cannot allocate, and does not count references to its arrays on every call.
inlined = numba.njit(_nrt=False, forceinline=True)


def compiled(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """Kernels release the interpreter's lock unless told otherwise."""

    def decorate(function: Callable[..., Any]) -> Any:
        chosen = numba.config.CACHE_DIR
        numba.config.CACHE_DIR = str(Path(chosen or _PACKAGE / "__pycache__") / f"kernels-{_STAMP}")
        try:
            return numba.njit(cache=True, **{"nogil": True, **options})(function)
        finally:
            numba.config.CACHE_DIR = chosen

    return decorate
