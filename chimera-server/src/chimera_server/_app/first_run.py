"""What the page needs to start, and the routes that take a new user to a working model."""

from __future__ import annotations

import asyncio
from dataclasses import asdict
from typing import Any

from starlette.requests import Request

from chimera import inventory
from chimera.contracts import Capability, Router
from chimera.conversation import Options
from chimera.errors import UsageError
from chimera.events import Event, Progress
from chimera.providers import Provider
from chimera.runtime import Runtime
from chimera_server._app import keys, settings
from chimera_server._app.routing import Body, Routes, absence, explained
from chimera_server._web import Refusal

_DEFAULT_MODEL = "CHIMERA_DEFAULT_MODEL"


class _Model(Body):
    model: str


class _Key(Body):
    provider: str
    key: str


class FirstRun:
    def __init__(self, runtime: Runtime, options: Options) -> None:
        self._runtime = runtime
        self._options = options
        self._task: asyncio.Task[None] | None = None
        self._download: dict[str, Any] = {"state": "idle"}

    def routes(self) -> Routes:
        return {
            "GET /api/status": self._status,
            "GET /api/setup": self._choices,
            "POST /api/setup/model": self._use_model,
            "POST /api/setup/key": self._use_key,
            "GET /api/setup/download": self._progress,
            "POST /api/setup/cancel": self._cancel,
        }

    async def cancel(self) -> None:
        if self._task and self._task.cancel():
            await asyncio.wait([self._task])
        self._download = {"state": "idle"}

    async def _status(self, request: Request) -> object:
        runtime = self._runtime
        named = self._options.model or runtime.settings.raw(_DEFAULT_MODEL)
        return {
            "workspace": str(runtime.workspace),
            "model": named or next(iter(runtime.keyed_models()), ""),
            "absent": {
                "solve": absence(runtime, Capability, "solve"),
                "fusion": absence(runtime, Router, "fusion"),
            },
        }

    async def _choices(self, request: Request) -> object:
        return {
            "offers": [asdict(offer) for offer in await self._runtime.offers()],
            "providers": list(inventory.key_names(self._runtime)),
            "no_embedded": absence(self._runtime, Provider, "local"),
        }

    async def _use_model(self, request: Request) -> object:
        model = (await _Model.of(request)).model
        offer = next((o for o in await self._runtime.offers() if o.model == model), None)
        if not offer:
            raise UsageError(f"{model[:200]} is no longer on offer. Is its server still running?")
        if self._download["state"] == "running":
            raise Refusal(409, "A download is running. Cancel it, or wait for its end.")
        if offer.ready:
            await settings.save(self._runtime, {_DEFAULT_MODEL: model})
            self._download = {"state": "done"}
        else:
            self._download = {"state": "running", "model": model, "progress": None}
            self._task = asyncio.create_task(self._fetch(model))
        return self._download

    async def _use_key(self, request: Request) -> object:
        """Keep a key only if a model answers with it."""
        given, runtime = await _Key.of(request), self._runtime
        if not (name := inventory.key_names(runtime).get(given.provider)) or not given.key.strip():
            raise UsageError("Choose a provider, and paste its key.")
        await settings.save(runtime, {name: given.key})
        return {"state": "done"}

    async def _progress(self, request: Request) -> object:
        return self._download

    async def _cancel(self, request: Request) -> object:
        await self.cancel()
        return self._download

    async def _fetch(self, model: str) -> None:
        """A provider downloads a model at its first call, and reports how far it is."""
        download = self._download

        def watch(event: Event) -> None:
            if isinstance(event, Progress):
                download["progress"] = asdict(event)

        try:
            await keys.try_model(self._runtime.derive(sink=watch, quiet=True), model)
            await settings.save(self._runtime, {_DEFAULT_MODEL: model})
        except Exception as error:
            download.update(state="failed", error=explained(error))
        else:
            download.update(state="done")
