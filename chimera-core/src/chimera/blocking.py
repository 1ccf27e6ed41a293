"""The bridge between the event loop and synchronous code, such as a tool's or a skill's `run`."""

from __future__ import annotations

import asyncio
import concurrent.futures
import contextvars
import threading
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import AbstractContextManager, ExitStack, asynccontextmanager
from typing import Any, TypeVar

_T = TypeVar("_T")

_POOL = concurrent.futures.ThreadPoolExecutor(32, "chimera")
_GRACE_SECONDS = 10.0
_job: contextvars.ContextVar[tuple[asyncio.AbstractEventLoop, threading.Event]]
_job = contextvars.ContextVar("job")


async def in_thread(work: Callable[[], _T], *, grace: float | None = _GRACE_SECONDS) -> _T:
    """Run `work` on the bounded pool.

    When cancelled, this raises the `interrupted` flag and waits up to `grace` seconds (None: for
    as long as it takes), so that the work is not still writing while the caller restores files.
    """
    loop, flag = asyncio.get_running_loop(), threading.Event()
    context = contextvars.copy_context()
    context.run(_job.set, (loop, flag))
    submitted = _POOL.submit(context.run, work)
    future = asyncio.wrap_future(submitted)
    try:
        return await asyncio.shield(future)
    except asyncio.CancelledError:
        flag.set()
        future.add_done_callback(lambda done: done.cancelled() or done.exception())
        if not submitted.cancel():
            await asyncio.wait([future], timeout=grace)
        raise


@asynccontextmanager
async def _entered(manager: AbstractContextManager[_T]) -> AsyncIterator[_T]:
    """Use a context manager whose entry and exit block. It is left even on cancellation.

    The block sees the context variables that the entry set, as it would in a plain `with`.
    """
    stack, tokens = ExitStack(), []
    try:
        value, context = await in_thread(
            lambda: (stack.enter_context(manager), contextvars.copy_context()), grace=None
        )
        tokens = [variable.set(context[variable]) for variable in context if variable is not _job]
        yield value
    finally:
        for token in tokens:
            token.var.reset(token)
        await asyncio.shield(in_thread(stack.close, grace=None))


def interrupted() -> bool:
    """Say whether the work on this thread should stop. Long work asks every so often."""
    job = _job.get(None)
    return job is not None and job[1].is_set()


def wait_for(coroutine: Coroutine[Any, Any, _T]) -> _T:
    """From inside `in_thread`, run a coroutine on the event loop and return its result."""
    job = _job.get(None)
    if job is None:
        return asyncio.run(coroutine)
    future = asyncio.run_coroutine_threadsafe(coroutine, job[0])
    while not concurrent.futures.wait([future], timeout=0.1).done:
        if job[1].is_set():
            future.cancel()
            raise InterruptedError("interrupted")
    return future.result()
