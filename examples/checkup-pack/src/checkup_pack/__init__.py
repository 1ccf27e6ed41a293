"""Declares the hook `chimera_vitals`, which any plugin can answer, and a tool that calls it."""

import asyncio
import os
from typing import TYPE_CHECKING

from chimera import hookimpl, hookspec, tool

if TYPE_CHECKING:
    from chimera import Runtime
    from chimera.tools.base import Tool

CHIMERA_HOOK_API = 1


class Specs:
    @hookspec
    def chimera_vitals(self) -> str | None:
        """Return a line about this machine's health."""


@hookimpl
def chimera_addhooks() -> list[type]:
    return [Specs]


@hookimpl
def chimera_vitals() -> str:
    return f"{os.cpu_count()} processors"


@hookimpl
def chimera_tools(runtime: "Runtime") -> list["Tool"]:
    @tool(effects=())
    async def take_vitals() -> list[str]:
        """Say how this machine is doing."""
        return await asyncio.to_thread(runtime.call_hook, "vitals")

    return [take_vitals]
