"""The routes of the Work screen, which are chimera-automation's capabilities."""

from __future__ import annotations

from starlette.requests import Request

from chimera.runtime import Runtime
from chimera_server._app.routing import Body, Handler, Routes, invoke


class _Card(Body):
    title: str
    action: str = ""
    verify: str = ""
    lane: str = "solve"


class _Move(Body):
    id: int
    column: str


class _Answer(Body):
    id: str
    answer: str


def routes(runtime: Runtime) -> Routes:
    async def work(request: Request) -> object:
        found: dict[str, object] = {}
        for capability in ("kanban_board", "cron_list", "approvals_list"):
            found |= await invoke(runtime, capability)
        return found

    def running(capability: str, shape: type[Body]) -> Handler:
        async def handler(request: Request) -> object:
            return await invoke(runtime, capability, **(await shape.of(request)).model_dump())

        return handler

    return {
        "GET /api/work": work,
        "POST /api/work/add": running("kanban_add", _Card),
        "POST /api/work/move": running("kanban_move", _Move),
        "POST /api/work/answer": running("approvals_answer", _Answer),
    }
