"""Mounting the descriptions that `CHIMERA_OPENAPI` names."""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from chimera import blocking, files
from chimera.capabilities import DescribedTool, OpenApiToolsData
from chimera.contracts import Capability, Outcome, ToolSource
from chimera.errors import UsageError
from chimera.events import Notice
from chimera.tools.base import Tool
from chimera_tools_builtin import _options
from chimera_tools_builtin._base import schema
from chimera_tools_builtin._openapi import operations
from chimera_tools_builtin._openapi.operations import Api, Operation
from chimera_tools_builtin._openapi.tool import ApiTool, Mount

if TYPE_CHECKING:
    from chimera.runtime import Runtime

_CACHE_VERSION = 1


class OpenApiSource(ToolSource):
    name = "openapi"

    async def tools(self, runtime: Runtime) -> Sequence[Tool]:
        known: dict[Mount, Api] = runtime.shared("builtin.openapi", dict)
        found: list[Tool] = []
        for mount in mounts(runtime):
            if mount not in known:
                known[mount] = await _mounted(runtime, mount)
            found += [ApiTool(runtime, mount, operation) for operation in known[mount].operations]
        return found


class OpenApiTools(Capability):
    name = "openapi_tools"
    description = "Describe the tools that an OpenAPI file gives, without mounting them."
    parameters = schema("spec") | {"additionalProperties": False}

    async def run(self, runtime: Runtime, arguments: Mapping[str, Any]) -> Outcome:
        path = runtime.workspace / Path(arguments["spec"]).expanduser()
        api = await blocking.in_thread(lambda: operations.read(path))
        tools = [ApiTool(runtime, Mount(_name_of(path), path), found) for found in api.operations]
        described: list[DescribedTool] = [
            {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
            for tool in tools
        ]
        names = "\n".join(tool.name for tool in tools)
        return Outcome(True, names, data=OpenApiToolsData(tools=described, skipped=api.skipped))


def mounts(runtime: Runtime) -> list[Mount]:
    found: dict[str, Mount] = {}
    for item in runtime.settings[_options.OPENAPI]:
        name, _, file = (part.strip() for part in item.rpartition("="))
        if "://" in item:
            raise UsageError("CHIMERA_OPENAPI takes files. Download the description, and name it.")
        path = Path(os.path.abspath(runtime.settings.cwd / Path(file).expanduser()))
        mount = Mount(name or _name_of(path), path)
        if found.setdefault(mount.variable(), mount) is not mount:
            raise UsageError(f"CHIMERA_OPENAPI has two APIs named {mount.name}. Write NAME=FILE.")
    return list(found.values())


def load(runtime: Runtime, path: Path) -> Api:
    """Read a description through a cache in the home: a large one takes seconds to parse."""
    if not runtime.settings.home_trusted:
        return operations.read(path)
    cache = runtime.home / "cache/openapi" / hashlib.sha256(os.fsencode(path)).hexdigest()[:24]
    with contextlib.suppress(OSError, ValueError, LookupError, TypeError):
        kept = json.loads(cache.read_bytes())
        if kept["version"] == _CACHE_VERSION and kept["stamps"] == _stamps(path, kept["files"]):
            return Api([Operation(**o) for o in kept["operations"]], kept["skipped"], kept["files"])
    api = operations.read(path)
    with contextlib.suppress(OSError):
        stored = {**vars(api), "version": _CACHE_VERSION, "stamps": _stamps(path, api.files)}
        files.write_atomic(cache, json.dumps(stored, default=vars))
    return api


async def _mounted(runtime: Runtime, mount: Mount) -> Api:
    try:
        api = await blocking.in_thread(lambda: load(runtime, mount.path))
    except UsageError as error:
        runtime.emit(Notice(f"The API {mount.name} is not mounted. {error}", "warning"))
        return Api()
    if api.skipped:
        text = f"The API {mount.name} lacks {len(api.skipped)} of its operations. {api.skipped[0]}."
        runtime.emit(Notice(text, "warning"))
    return api


def _stamps(path: Path, names: Sequence[str]) -> list[list[int]]:
    """The importer's own file is among them, so that an upgrade converts afresh."""
    found = map(os.stat, [str(path), operations.__file__, *names])
    return [[status.st_ctime_ns, status.st_size, status.st_ino] for status in found]


def _name_of(path: Path) -> str:
    return path.name.partition(".")[0] or "api"
