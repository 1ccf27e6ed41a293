"""One trace for each run, with a span for each turn, model call and tool call in it."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from chimera.contracts import Observer, Work
from chimera.errors import UsageError
from chimera_otel import _attributes, _options

if TYPE_CHECKING:
    from opentelemetry.trace import Span

    from chimera.runtime import Runtime


@dataclass
class _Node:
    """Work in progress. A run gets its span with its first child, so an idle one sends nothing."""

    runtime: Runtime
    work: Work
    parent: _Node | None
    started: int = field(default_factory=time.time_ns)
    span: Span | None = None

    def start(self) -> Span:
        if self.span:
            return self.span
        from opentelemetry import trace
        from opentelemetry.context import Context

        from chimera_otel._export import Pipeline

        context = Context()
        if self.parent:
            context = trace.set_span_in_context(self.parent.start(), context)
        settings = self.runtime.settings
        # A pipeline reads its address and headers once, so a change to them needs another.
        setup = sorted((n, settings.raw(n)) for n in settings.names() if n.startswith("OTEL_"))
        pipeline = self.runtime.shared(
            f"otel {setup}", lambda: Pipeline(self.runtime), Pipeline.close
        )
        self.span = pipeline.tracer.start_span(
            _attributes.span_name(self.work),
            context,
            trace.SpanKind.CLIENT if self.work.kind == "model" else trace.SpanKind.INTERNAL,
            _attributes.at_start(self.runtime, self.work),
            start_time=self.started,
        )
        return self.span

    def end(self, span: Span) -> None:
        from opentelemetry.trace import StatusCode

        span.set_attributes(_attributes.at_end(self.work))
        if self.runtime.settings[_options.CONTENT]:
            span.set_attributes(_attributes.content(self.runtime, self.work))
        if failure := _attributes.failure(self.work):
            span.set_attribute("error.type", failure)
            span.set_status(StatusCode.ERROR)
        span.end()


_current: ContextVar[_Node | None] = ContextVar("current", default=None)


class Tracer(Observer):
    name = "otel"

    @contextmanager
    def watch(self, runtime: Runtime, work: Work) -> Iterator[None]:
        if problem := _options.problem(runtime.settings):
            if work.kind == "run":
                raise UsageError(problem)
            yield
            return
        outer = _current.get()
        is_ours = outer and outer.runtime.run_id == runtime.run_id and work.kind != "run"
        node = _Node(runtime, work, outer if is_ours else None)
        if work.kind != "run":
            node.start()
        _current.set(node)
        try:
            yield
        finally:
            _current.set(outer)
            if node.span:
                node.end(node.span)
