"""The process of a `chimera …` action: the command itself, under its job's budget and approver."""

from __future__ import annotations

import asyncio
import json
import os
import signal
import socket
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from queue import SimpleQueue
from types import ModuleType

from chimera import cli, events, hookimpl
from chimera.contracts import Context, ContextSource
from chimera.governance import Answer, Approver, Ledger, Question
from chimera.runtime import Runtime
from chimera_automation._step import call_line, reach_of

# These park their own runs, which keeps the steps that they have finished.
_DURABLE = {"workflow", "kanban", "project", "cron"}


class _Delivery(ContextSource):
    name = "webhook"

    def __init__(self, data: str) -> None:
        self._data = data

    async def gather(self, runtime: Runtime, request: str, purpose: str) -> Sequence[Context]:
        return [Context(runtime.settings.redact(self._data), trusted=False)] if self._data else []


class _Parent(Approver):
    """The link to the worker. When it closes, the worker has died or wants this to stop."""

    def __init__(self, descriptor: int) -> None:
        self._link = socket.socket(fileno=descriptor)
        self._link.set_inheritable(False)
        self._lines = self._link.makefile(encoding="ascii")
        self._answers: SimpleQueue[str] = SimpleQueue()
        self._one_at_a_time = asyncio.Lock()
        self.orders = json.loads(self._lines.readline())
        threading.Thread(target=self._listen, daemon=True).start()

    def adapt(self, runtime: Runtime) -> Runtime:
        def report(event: events.Event) -> None:
            if isinstance(event, events.ModelCalled):
                self._send(usd=event.receipt.usd or 0)
            elif isinstance(event, events.Judged) and reach_of(runtime, event):
                self._send(effect=call_line(event.tool, event.arguments))

        return runtime.derive(
            max_usd=self.orders["max_usd"],
            sink=report,
            approver=Approver() if self.orders["arguments"][0] in _DURABLE else self,
            ledger=Ledger(sources=self.orders["sources"]),
        )

    async def ask(self, question: Question) -> Answer:
        async with self._one_at_a_time:
            fields = ("action", "reason", "timeout")
            self._send(question={k: v for k, v in asdict(question).items() if k in fields})
            while self._answers.empty():
                await asyncio.sleep(0.02)
            return Answer(self._answers.get())

    def _send(self, **message: object) -> None:
        with suppress(OSError):
            self._link.sendall(f"{json.dumps(message)}\n".encode())

    def _listen(self) -> None:
        with suppress(OSError):
            for line in self._lines:
                self._answers.put(line.strip())
        os.kill(os.getpid(), signal.SIGTERM)


def main() -> None:
    parent = _Parent(int(sys.argv[1]))
    plugin = ModuleType("webhook")
    sources = hookimpl(lambda: [_Delivery(parent.orders["data"])])
    setattr(plugin, "chimera_context_sources", sources)  # noqa: B010 - a module has no such slot.
    cli.main(parent.orders["arguments"], adapt=parent.adapt, plugins={"webhook": plugin})


if __name__ == "__main__":
    main()
