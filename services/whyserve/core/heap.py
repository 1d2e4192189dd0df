"""Gives freed memory back, in the processes that only pass messages on.

glibc keeps the gaps that large messages leave, so their size would follow the longest queue that they ever had.
"""

import ctypes
import threading
import time

_SECONDS = 5


def trim_regularly() -> None:
    trim = getattr(ctypes.CDLL(None), "malloc_trim", None)  # only glibc has it

    def repeat() -> None:
        while trim:
            time.sleep(_SECONDS)
            trim(0)

    threading.Thread(target=repeat, daemon=True).start()
