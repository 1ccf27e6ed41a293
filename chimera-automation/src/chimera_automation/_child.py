"""The process of a `chimera …` action: the command itself, under its job's budget and approver."""

from __future__ import annotations

import asyncio
import json
import socket
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from itertools import count
from types import ModuleType

from chimera import cli, events, hookimpl, posix
from chimera.contracts import Context, ContextSource
from chimera.governance import Answer, Approver, Ledger, Question
from chimera.runtime import Runtime
from chimera_automation._command_line import ORDERS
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
        self._answers: dict[int, Answer] = {}
        self._numbers = count()
        self.orders = json.loads(self._lines.readline())
        threading.Thread(target=self._listen, daemon=True).start()

    def adapt(self, runtime: Runtime) -> Runtime:
        def report(event: events.Event) -> None:
            if isinstance(event, events.ModelCalled):
                self._send(usd=event.receipt.usd or 0)
            elif isinstance(event, events.Judged) and reach_of(runtime, event):
                self._send(effect=call_line(event.tool, event.arguments))

        runtime.shared(ORDERS, lambda: self.orders)
        return runtime.derive(
            max_usd=self.orders["max_usd"],
            run_id=self.orders["run_id"],
            sink=report,
            approver=Approver() if self.orders["arguments"][0] in _DURABLE else self,
            ledger=Ledger(sources=self.orders["sources"]),
        )

    async def ask(self, question: Question) -> Answer:
        # Numbered, so that a late answer to a withdrawn question approves no other.
        number, fields = next(self._numbers), ("action", "reason", "timeout")
        self._send(number=number, question={key: getattr(question, key) for key in fields})
        while number not in self._answers:
            await asyncio.sleep(0.02)
        return self._answers.pop(number)

    def _send(self, **message: object) -> None:
        with suppress(OSError):
            self._link.sendall(f"{json.dumps(message)}\n".encode())

    def _listen(self) -> None:
        with suppress(OSError):
            for line in self._lines:
                number, answer = line.split()
                self._answers[int(number)] = Answer(answer)
        posix.signal_self("SIGTERM")


def main() -> None:
    parent = _Parent(int(sys.argv[1]))
    plugin = ModuleType("webhook")
    sources = hookimpl(lambda: [_Delivery(parent.orders["data"])])
    setattr(plugin, "chimera_context_sources", sources)  # noqa: B010 - a module has no such slot.
    cli.main(parent.orders["arguments"], adapt=parent.adapt, plugins={"webhook": plugin})


if __name__ == "__main__":
    main()
