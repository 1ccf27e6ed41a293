"""Letting the plugins' observers watch a piece of work."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

from chimera.contracts import Observer, Work

if TYPE_CHECKING:
    from chimera.runtime import Runtime


@contextmanager
def observed(runtime: Runtime, work: Work) -> Iterator[Work]:
    """Enclose a block in each observer's. None of them can stop it, or swallow its error."""
    watching = []
    for observer in runtime.shared("observers", lambda: runtime.all(Observer)).values():
        with _warning(runtime, observer):
            block = ExitStack()
            block.enter_context(observer.watch(runtime, work))
            watching.append((observer, block))
    try:
        yield work
    except BaseException as error:
        work.error = error
        raise
    finally:
        for observer, block in reversed(watching):
            with _warning(runtime, observer):
                block.close()


@contextmanager
def _warning(runtime: Runtime, observer: Observer) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        runtime._warn_of(observer, error)
