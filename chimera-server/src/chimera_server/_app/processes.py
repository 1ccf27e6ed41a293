"""The workspace's background processes, which belong to no one thread."""

from __future__ import annotations

from typing import Any

from starlette.requests import Request

from chimera.capabilities import PROCESSES
from chimera.contracts import Capability
from chimera.runtime import Runtime
from chimera.text import printable
from chimera_server._app.routing import Body, invoke


class _Process(Body):
    id: int


async def listing(runtime: Runtime) -> list[dict[str, Any]]:
    if PROCESSES.name not in runtime.all(Capability):
        return []
    found = (await PROCESSES.invoke(runtime, {})).data["processes"]
    return [
        {
            **process,
            "command": printable(process["command"]),
            "output": printable(process["output"]),
        }
        for process in found
    ]


async def stop(runtime: Runtime, request: Request) -> object:
    await invoke(runtime, PROCESSES.name, stop=(await _Process.of(request)).id)
    return {}
