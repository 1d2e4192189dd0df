"""Steps that a GPU repeats as CUDA graphs.

With few inputs, launching a network's kernels from Python takes several times as long as running them.
"""

import contextlib
import warnings
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from typing import Any, Self
from weakref import WeakSet

import torch
from cachetools import LRUCache
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes
from torch.utils._pytree import tree_leaves

_USES = 3  # before a step is recorded, which takes as long as several runs
_COUNTED = 64
_MOST = 32
_all: WeakSet[Recordings] = WeakSet()
warnings.filterwarnings("ignore", "The CUDA Graph is empty")


class Host:
    """One call's data. A step that is recorded reads and writes it only through `on_host`."""

    recording: _Recording | None = None

    def on_host(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """`function(self, *arguments)`, which may use numpy, and may give a tensor for the step to go on with.

        A later call gets its own `self` and its own values in the tensors, and all else as it was recorded.
        """
        if self.recording is None:
            return function(self, *arguments)
        return self.recording.exchange(self, function, arguments)


def on_host[F: Callable[..., Any]](method: F) -> F:
    def call(self: Host, *arguments: Any) -> Any:
        return self.on_host(method, *arguments)

    return call  # type: ignore[return-value]


class _UnrecordableError(Exception):
    pass


class _Watcher(TorchDispatchMode):
    """Keeps alive what the kernels read from elsewhere, such as weights that a cache may drop."""

    def __init__(self) -> None:
        super().__init__()
        self.storages: dict[int, Any] = {}

    def __torch_dispatch__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        given = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, Tensor)]
        masked = torch.Tag.dynamic_output_shape in function.tags or "index_put" in str(function)
        if torch.Tag.data_dependent_output in function.tags or any(
            (one.is_cpu and one.ndim) or (masked and one.dtype == torch.bool) for one in given
        ):
            raise _UnrecordableError(function)  # it would wait for the device, or read the host's memory
        for storage in (one.untyped_storage() for one in given):
            self.storages.setdefault(storage.data_ptr(), storage)
        result = function(*args, **(kwargs or {}))
        for made in tree_leaves(result):
            if isinstance(made, Tensor):
                self.storages.setdefault(made.untyped_storage().data_ptr(), None)
        return result


@dataclass(frozen=True)
class _Exchange:
    function: Callable[..., Any]
    arguments: list[Any]
    inlet: Tensor | None
    """Where the next graph reads the function's result."""


class _Recording:
    def __init__(self, size: int, stream: torch.cuda.Stream) -> None:
        self.size, self._stream, self._watcher = size, stream, _Watcher()
        self._graphs: list[torch.cuda.CUDAGraph] = []
        self._exchanges: list[_Exchange] = []
        self._pool = torch.cuda.graph_pool_handle()

    def _begin(self) -> None:
        self._graphs.append(graph := torch.cuda.CUDAGraph())
        torch.cuda.set_stream(self._stream)
        graph.capture_begin(self._pool, capture_error_mode="relaxed")  # other threads may use the GPU

    def _end(self) -> None:
        """Capturing a kernel does not run it."""
        try:
            self._graphs[-1].capture_end()
        finally:
            torch.cuda.set_stream(torch.cuda.default_stream(self._stream.device))
        self._graphs[-1].replay()

    @contextlib.contextmanager
    def _between(self, first: Callable[[], None], last: Callable[[], None]) -> Iterator[None]:
        with _disable_current_modes():
            first()
        try:
            yield
        finally:
            with _disable_current_modes():
                last()

    def take[H: Host](self, step: Callable[[H], Any], host: H) -> Self:
        host.recording = self
        with self._between(self._begin, self._end), self._watcher:
            step(host)
        return self

    def exchange(self, host: Host, function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        with self._between(self._end, self._begin), _disable_current_modes():
            kept = [one.detach() if isinstance(one, Tensor) else one for one in arguments]
            host.recording = None
            result = function(host, *kept)
            host.recording = self
            inlet = result.clone() if isinstance(result, Tensor) else None
            self._exchanges.append(_Exchange(function, kept, inlet))
            return result if inlet is None else inlet.detach()

    def repeat(self, host: Host) -> Any:
        result = None
        for graph, exchange in zip(self._graphs, self._exchanges, strict=False):  # the last graph reaches no one
            graph.replay()
            result = exchange.function(host, *exchange.arguments)
            if exchange.inlet is not None:
                exchange.inlet.copy_(result)
        return result


class Recordings:
    """Those of one network, which hold up to `room` bytes. Only the device's one thread uses them."""

    def __init__(self, device: torch.device, room: int) -> None:
        self._room, self._uses = room, LRUCache[Hashable, int](_COUNTED)
        self._kept = LRUCache[Hashable, _Recording](room, lambda one: max(one.size, room // _MOST))
        self._stream = torch.cuda.Stream(device)
        _all.add(self)

    def run[H: Host](self, key: Hashable, size: int, step: Callable[[H], Any], host: Callable[[], H]) -> Any:
        """`step(host())`, which takes `size` bytes and gives what its last `on_host` gave.

        `key` covers all that decides which kernels it launches.
        """
        if recording := self._kept.get(key):
            return recording.repeat(host())
        result = step(host())
        self._uses[key] = self._uses.get(key, 0) + 1
        if self._uses[key] == _USES and size <= self._room // 4:
            with contextlib.suppress(_UnrecordableError):
                self._kept[key] = _Recording(size, self._stream).take(step, host())
                del self._uses[key]
        return result


def forget_all() -> bool:
    """Frees their memory, and says whether they had any."""
    held = [one for one in list(_all) if one._kept]
    for one in held:
        one._kept.clear()
    return bool(held)
