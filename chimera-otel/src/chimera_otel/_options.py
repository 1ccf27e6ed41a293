"""The settings of tracing. Where traces go is said by OpenTelemetry's own variables."""

from __future__ import annotations

from chimera.settings import Setting, Settings, boolean

ENABLED = Setting("CHIMERA_OTEL", boolean, False, "Send traces to OTEL_EXPORTER_OTLP_ENDPOINT.")
CONTENT = Setting(
    "CHIMERA_OTEL_CONTENT", boolean, False, "Put messages, arguments and results in the traces."
)


def exporter_option(settings: Settings, name: str) -> str:
    """Return an OTLP option, such as "HEADERS": the one for traces, or else the general one."""
    for prefix in ("OTEL_EXPORTER_OTLP_TRACES_", "OTEL_EXPORTER_OTLP_"):
        if value := settings.raw(prefix + name):
            return value
    return ""


def endpoint(settings: Settings) -> str:
    if whole := settings.raw("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"):
        return whole
    base = settings.raw("OTEL_EXPORTER_OTLP_ENDPOINT") or "http://localhost:4318"
    return f"{base.rstrip('/')}/v1/traces"


def problem(settings: Settings) -> str:
    """Say why traces cannot be sent as configured, if that is so."""
    if exporter_option(settings, "PROTOCOL") == "grpc":
        return "Traces go by HTTP, not gRPC. Use the collector's HTTP port, usually 4318."
    if not endpoint(settings).startswith(("http://", "https://")):
        return "OTEL_EXPORTER_OTLP_ENDPOINT must begin with http:// or https://."
    return ""
