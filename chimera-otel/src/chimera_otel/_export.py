"""Sending spans by OTLP over HTTP, in the background."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import Sequence
from importlib.metadata import version
from typing import TYPE_CHECKING
from urllib.parse import unquote

from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import ReadableSpan, TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExportResult

from chimera.events import Notice
from chimera_otel import _options

if TYPE_CHECKING:
    from chimera.runtime import Runtime

_SECONDS = 3.0
"""How long a collector is waited for, which is also the most that it delays a command's end."""


class _Exporter(OTLPSpanExporter):
    failed = False

    def export(self, spans: Sequence[ReadableSpan]) -> SpanExportResult:
        result = super().export(spans)
        self.failed |= result is SpanExportResult.FAILURE
        return result


class Pipeline:
    """A provider of its own, so that a program that embeds Chimera keeps its global one."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        settings, own = runtime.settings, version("chimera-otel").partition("!")[2]
        # It logs each retry. One warning at the end says the same.
        logging.getLogger("opentelemetry.exporter").setLevel(logging.CRITICAL)
        self._exporter = _Exporter(
            endpoint=_options.endpoint(settings),
            headers=_pairs(_options.exporter_option(settings, "HEADERS")),
            timeout=_SECONDS,
        )
        about = {"service.name": "chimera", "service.version": own}
        about |= _pairs(settings.raw("OTEL_RESOURCE_ATTRIBUTES") or "")
        if name := settings.raw("OTEL_SERVICE_NAME"):
            about["service.name"] = name
        self._provider = TracerProvider(resource=Resource.create(about), shutdown_on_exit=False)
        self._provider.add_span_processor(BatchSpanProcessor(self._exporter))
        self.tracer = self._provider.get_tracer("chimera", own)

    async def close(self) -> None:
        await asyncio.to_thread(self._provider.shutdown)
        if self._exporter.failed:
            settings = self._runtime.settings
            address = settings.redact(_options.endpoint(settings))
            text = f"Some traces were lost, because {address} did not take them."
            self._runtime.emit(Notice(text, "warning"))


def _pairs(text: str) -> dict[str, str]:
    """Read `key=value,key=value`, in which values may be percent-encoded."""
    pairs = (item.split("=", 1) for item in text.split(",") if "=" in item)
    return {key.strip(): unquote(value.strip()) for key, value in pairs}
