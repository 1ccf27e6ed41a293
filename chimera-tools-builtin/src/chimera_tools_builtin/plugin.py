"""The hooks of the built-in tools."""

from __future__ import annotations

from typing import TYPE_CHECKING

from chimera import hookimpl

if TYPE_CHECKING:
    from chimera.contracts import Capability, Diagnostic, DocumentReader, ToolSource, TurnHook
    from chimera.runtime import Runtime
    from chimera.settings import Setting
    from chimera.skills.base import Skill
    from chimera.threads import SlashCommand
    from chimera.tools.base import Tool


@hookimpl
def chimera_tools(runtime: Runtime) -> list[Tool]:
    from chimera_tools_builtin._background.controls import ShellProcess
    from chimera_tools_builtin._documents.tool import ReadDocument
    from chimera_tools_builtin._optional import slots
    from chimera_tools_builtin._run_shell import RunShell
    from chimera_tools_builtin._web.tool import HttpGet
    from chimera_tools_builtin._workspace import files
    from chimera_tools_builtin._workspace.search import Glob, Grep, ListDir

    kinds = (ListDir, Glob, Grep, RunShell, ShellProcess, HttpGet, ReadDocument)
    return [*files.tools(runtime), *(kind(runtime) for kind in kinds), *slots.tools(runtime)]


@hookimpl
def chimera_skills(runtime: Runtime) -> list[Skill]:
    from chimera_tools_builtin._skills.analysis import DataAnalysis
    from chimera_tools_builtin._skills.code import CompleteCode, FixCode, GenerateScript

    return [CompleteCode(), FixCode(), GenerateScript(), DataAnalysis(runtime)]


@hookimpl
def chimera_tool_sources(runtime: Runtime) -> list[ToolSource]:
    from chimera_tools_builtin import _options
    from chimera_tools_builtin._mcp.source import McpSource

    sources: list[ToolSource] = [McpSource()]
    if runtime.settings[_options.OPENAPI]:
        from chimera_tools_builtin._openapi.source import OpenApiSource

        sources.append(OpenApiSource())
    return sources


@hookimpl
def chimera_turn_hooks() -> list[TurnHook]:
    from chimera_tools_builtin._background.controls import ProcessNews
    from chimera_tools_builtin._custom.expansion import Expansion
    from chimera_tools_builtin._custom.hooks import AroundTurn
    from chimera_tools_builtin._loop.follow_ups import FollowUps
    from chimera_tools_builtin._loop.repeats import Repeats
    from chimera_tools_builtin._loop.summary import Summary
    from chimera_tools_builtin._loop.surroundings import FolderRules, Surroundings
    from chimera_tools_builtin._loop.tools import TurnTools
    from chimera_tools_builtin._mcp.source import ChangedLists

    return [
        AroundTurn(),
        Expansion(),
        ChangedLists(),
        TurnTools(),
        Surroundings(),
        FolderRules(),
        ProcessNews(),
        FollowUps(),
        Repeats(),
        Summary(),
    ]


@hookimpl
def chimera_capabilities() -> list[Capability]:
    from chimera_tools_builtin._background.controls import ListProcesses
    from chimera_tools_builtin._mcp.source import MountServers
    from chimera_tools_builtin._openapi.source import OpenApiTools

    return [MountServers(), OpenApiTools(), ListProcesses()]


@hookimpl
def chimera_slash_commands() -> list[SlashCommand]:
    from chimera_tools_builtin._background.slash import ProcessesCommand
    from chimera_tools_builtin._custom.commands import CustomCommand
    from chimera_tools_builtin._mcp.prompts import McpCommand

    return [ProcessesCommand(), CustomCommand(), McpCommand()]


@hookimpl
def chimera_document_readers() -> list[DocumentReader]:
    from chimera_tools_builtin._documents import readers

    return [
        readers.HtmlReader(),
        readers.PdfReader(),
        readers.DocxReader(),
        readers.XlsxReader(),
        readers.PptxReader(),
    ]


@hookimpl
def chimera_diagnostics() -> list[Diagnostic]:
    from chimera_tools_builtin._custom.diagnostic import CustomDiagnostic
    from chimera_tools_builtin._optional.slots import OptionalTools
    from chimera_tools_builtin._sandboxes.diagnostic import SandboxDiagnostic
    from chimera_tools_builtin._snapshot_store import SnapshotStore
    from chimera_tools_builtin._workspace.ripgrep import RipgrepDiagnostic

    return [
        SandboxDiagnostic(),
        SnapshotStore(),
        RipgrepDiagnostic(),
        OptionalTools(),
        CustomDiagnostic(),
    ]


@hookimpl
def chimera_settings() -> list[Setting[object]]:
    from chimera_tools_builtin import _options

    return list(_options.ALL)
