"""Where networks run: a CPU's threads or a GPU, a bounded batch at a time.

All of a process's calls share these threads, and take turns batch by batch. So a quick call does
not wait for a slow one to end, and memory does not grow with the number of calls.
"""

import contextlib
import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from whyserve.core import defaults
from whyserve.core.errors import FailedPrecondition, ResourceExhausted, quote
from whyserve.core.work import THREADS, Work, spans

Tile = tuple[slice, slice]
"""Some rows, and some of the samples of each."""

_CPU_BYTES = 240 * 2**20 // max(THREADS, 2)  # of activations in one batch: a thread's share of the whole
_MOST = 2048
_WORTH_SHARING = 2**19  # cells of work, from which a second thread repays its start
_BLOCK = 30 * 2**20
_pinning, _thread = threading.Lock(), threading.local()


@dataclass(frozen=True)
class Job[T]:
    rows: int
    samples: int
    cells: int
    """The memory that one sample takes, in numbers."""
    step: Callable[[slice, slice], T]


def _pin(threads: int) -> None:
    """Gives this thread its own count of torch threads, and leaves the process's default as it was."""
    with _pinning:
        usual = torch.get_num_threads()
        torch.set_num_threads(threads)
        restore = threading.Thread(target=torch.set_num_threads, args=(usual,))
        restore.start()
        restore.join()
    torch.set_flush_denormal(True)
    _keep_freed_memory()


def _keep_freed_memory() -> None:
    """Makes glibc keep this thread's freed maps for its next batch. Else it faults them in again, page by page.

    It gives back only what lies above a thread's last block in use, so one block is left in use above
    room for a batch. None of this is touched, so it costs no memory by itself.
    """
    np.empty(_BLOCK + 2**20, np.uint8)  # once a block this large was freed, smaller ones come from the heap
    _thread.ceiling = [np.empty(_BLOCK, np.uint8) for _ in range(_CPU_BYTES // _BLOCK + 2)][-1]


def _pool(workers: int, threads_each: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(workers, "whyserve-network", _pin, (threads_each,))


def _is_out_of_memory(error: Exception) -> bool:
    """On a CPU, torch and onnxruntime say so only in words."""
    said = any(words in str(error) for words in ("can't allocate memory", "Failed to allocate memory"))
    return said or isinstance(error, MemoryError | torch.OutOfMemoryError)


def _count(tile: Tile) -> int:
    return (tile[0].stop - tile[0].start) * (tile[1].stop - tile[1].start)


def _halves(tile: Tile) -> list[Tile]:
    rows, samples = tile
    whole = rows if rows.stop - rows.start > 1 else samples
    middle = (whole.start + whole.stop) // 2
    parts = slice(whole.start, middle), slice(middle, whole.stop)
    return [(part, samples) if whole is rows else (rows, part) for part in parts]


class Device:
    def __init__(self, name: str) -> None:
        self.torch = torch.device(name)
        self.name: str = self.torch.type
        self._running: set[object] = set()
        if self.name == "cpu":
            # Batches side by side need no barriers between the cores. A lone one has them all.
            self._lanes, self._bytes = THREADS, _CPU_BYTES
            self._side_by_side, self._alone = _pool(THREADS, 1), _pool(1, THREADS)
        else:
            index, share = self.torch.index or 0, float(os.environ.get(defaults.GPU_SHARE_VARIABLE, 1))
            if share < 1:
                torch.cuda.set_per_process_memory_fraction(share, index)
            self._lanes, self._bytes = 1, int(torch.cuda.get_device_properties(index).total_memory * share / 4)
            self._side_by_side = self._alone = _pool(1, THREADS)

    def tensor(self, array: np.ndarray) -> Tensor:
        """float32, unless the array holds whole numbers or truths. It may share the array's memory."""
        array = np.require(array, np.float32 if array.dtype.kind == "f" else None, ["C", "W"])
        return torch.from_numpy(array).to(self.torch)

    def _tiles(self, job: Job[Any]) -> list[Tile]:
        rows, samples, cells = job.rows, job.samples, job.cells
        most = max(1, min(_MOST, self._bytes // (4 * cells)))
        if rows * samples * cells > _WORTH_SHARING:  # as many for each thread, all of about one size
            rounds = -(-rows * samples // (most * self._lanes))
            most = -(-rows * samples // (rounds * self._lanes))
        return [(some, part) for some in spans(rows, most // samples) for part in spans(samples, most)]

    def _in_full_precision(self) -> contextlib.AbstractContextManager[Any]:
        """cuDNN would round a convolution's operands to ten bits."""
        if self.name == "cpu":
            return contextlib.nullcontext()
        return torch.backends.cudnn.flags(enabled=True, allow_tf32=False)

    def run[T](self, jobs: Sequence[Job[T]], work: Work) -> Iterator[T]:
        """The result of each job's step on tiles that cover all samples of all its rows, in order.

        A tile that runs out of memory is halved, as are all that follow, so a step must be safe to repeat.
        """
        waiting, fits = deque((job, tile) for job in jobs for tile in self._tiles(job)), _MOST

        def attempt(job: Job[T], tile: Tile) -> list[T]:
            nonlocal fits
            work.check()
            if _count(tile) <= fits:
                started = time.perf_counter()
                try:
                    with self._in_full_precision():
                        return [job.step(*tile)]
                except Exception as error:
                    if not _is_out_of_memory(error):
                        raise
                finally:
                    work.seconds_elsewhere += time.perf_counter() - started
                if _count(tile) == 1:
                    raise ResourceExhausted("OUT_OF_MEMORY", f"one input does not fit in the {self.name} memory")
                fits = (_count(tile) + 1) // 2
            return [result for half in _halves(tile) for result in attempt(job, half)]

        pool = self._alone if len(waiting) == 1 and not self._running else self._side_by_side
        under_way: deque[tuple[Tile, Future[list[T]]]] = deque()
        self._running.add(attempt)
        try:
            while waiting or under_way:
                while waiting and len(under_way) <= self._lanes:
                    job, tile = waiting.popleft()
                    under_way.append((tile, pool.submit(attempt, job, tile)))
                tile, future = under_way.popleft()
                work.spend(_count(tile))
                yield from future.result()
        finally:
            self._running.discard(attempt)
            for _, future in under_way:
                future.cancel()

    def once[T](self, step: Callable[[], T], work: Work) -> T:
        """For work on one input that cannot be split."""
        (result,) = self.run([Job(1, 1, 1, lambda *_: step())], work)
        return result


_device = cache(Device)


def cpu() -> Device:
    return _device("cpu")


def chosen() -> Device:
    """The one that `WHYSERVE_DEVICE` names, or else a GPU if there is one."""
    name = os.environ.get(defaults.DEVICE_VARIABLE) or ("cuda" if torch.cuda.is_available() else "cpu")
    usable = ["cpu", *["cuda"] * torch.cuda.is_available(), *(f"cuda:{at}" for at in range(torch.cuda.device_count()))]
    if name not in usable:
        problem = f"the device is {quote(name)}, and torch can use only {', '.join(usable)} here"
        advice = f"check the driver and torch's build, serve with --gpus 0, or change {defaults.DEVICE_VARIABLE}"
        raise FailedPrecondition("NO_SUCH_DEVICE", f"{problem}; {advice}")
    return _device(name)
