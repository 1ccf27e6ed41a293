"""The entry module. While tracing is off, it imports nothing more."""

from __future__ import annotations

from typing import TYPE_CHECKING

from chimera import hookimpl
from chimera.contracts import Diagnostic, Finding
from chimera_otel import _options

if TYPE_CHECKING:
    from chimera.contracts import Observer
    from chimera.runtime import Runtime
    from chimera.settings import Setting


class _Tracing(Diagnostic):
    name = "otel"

    def findings(self, runtime: Runtime) -> list[Finding]:
        settings = runtime.settings
        if not settings[_options.ENABLED]:
            return [Finding("traces", "OpenTelemetry", "absent", "Set CHIMERA_OTEL=on.")]
        if problem := _options.problem(settings):
            return [Finding("traces", problem, "error")]
        content = "with" if settings[_options.CONTENT] else "without"
        return [Finding("traces", f"to {_options.endpoint(settings)}, {content} content")]


@hookimpl
def chimera_observers(runtime: Runtime) -> list[Observer]:
    if not runtime.settings[_options.ENABLED]:
        return []
    from chimera_otel._tracer import Tracer

    return [Tracer()]


@hookimpl
def chimera_diagnostics() -> list[Diagnostic]:
    return [_Tracing()]


@hookimpl
def chimera_settings() -> list[Setting[bool]]:
    return [_options.ENABLED, _options.CONTENT]
