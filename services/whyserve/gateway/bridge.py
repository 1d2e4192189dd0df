"""Runs a call that is made of others on a thread, and those others on the event loop."""

import asyncio
import contextvars
from collections.abc import Awaitable, Callable
from concurrent.futures import Executor
from typing import Any

from whyserve.core.work import Work
from whyserve.gateway.scope import Caller


async def on_a_thread[T](
    threads: Executor, turn: Callable[[Caller], T], call: Callable[[str, Any], Awaitable[Any]]
) -> T:
    """Cancelling it cancels the call under way, and so ends the turn."""
    loop, running = asyncio.get_running_loop(), set[asyncio.Task[Any]]()

    async def tracked(rpc: str, request: Any) -> Any:
        work.check()
        running.add(task := asyncio.ensure_future(call(rpc, request)))
        return await task

    def blocking(rpc: str, request: Any) -> Any:
        return asyncio.run_coroutine_threadsafe(tracked(rpc, request), loop).result()

    with Work() as work:
        try:
            return await loop.run_in_executor(threads, contextvars.copy_context().run, turn, blocking)
        finally:
            for task in running:
                task.cancel()
