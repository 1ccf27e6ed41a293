"""The hooks of the built-in tools."""

from __future__ import annotations

from typing import TYPE_CHECKING

from chimera import hookimpl

if TYPE_CHECKING:
    from chimera.contracts import Capability, Diagnostic, DocumentReader, ToolSource
    from chimera.runtime import Runtime
    from chimera.settings import Setting
    from chimera.tools.base import Tool


@hookimpl
def chimera_tools(runtime: Runtime) -> list[Tool]:
    from chimera_tools_builtin.documents.tool import ReadDocument
    from chimera_tools_builtin.run_shell import RunShell
    from chimera_tools_builtin.web.tool import HttpGet
    from chimera_tools_builtin.workspace.files import EditFile, ReadFile, WriteFile
    from chimera_tools_builtin.workspace.search import Glob, Grep, ListDir

    kinds = (ReadFile, WriteFile, EditFile, ListDir, Glob, Grep, RunShell, HttpGet, ReadDocument)
    return [kind(runtime) for kind in kinds]


@hookimpl
def chimera_tool_sources(runtime: Runtime) -> list[ToolSource]:
    from chimera_tools_builtin import options

    sources: list[ToolSource] = []
    if runtime.settings[options.OPENAPI]:
        from chimera_tools_builtin.openapi.source import OpenApiSource

        sources.append(OpenApiSource())
    return sources


@hookimpl
def chimera_capabilities() -> list[Capability]:
    from chimera_tools_builtin.openapi.source import OpenApiTools

    return [OpenApiTools()]


@hookimpl
def chimera_document_readers() -> list[DocumentReader]:
    from chimera_tools_builtin.documents.readers import DocxReader, HtmlReader, PdfReader

    return [HtmlReader(), PdfReader(), DocxReader()]


@hookimpl
def chimera_diagnostics() -> list[Diagnostic]:
    from chimera_tools_builtin.sandboxes.diagnostic import SandboxDiagnostic

    return [SandboxDiagnostic()]


@hookimpl
def chimera_settings() -> list[Setting[object]]:
    from chimera_tools_builtin import options

    return list(options.ALL)
