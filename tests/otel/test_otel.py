"""Traces, received over a socket and decoded with OTLP's own protocol buffers."""

import json
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.semconv._incubating.attributes import gen_ai_attributes

from chimera.conversation import Conversation
from chimera.runtime import Runtime
from chimera.settings import Settings
from chimera.testing import call


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.posts.append((self.path, self.headers, body))
        self.send_response(self.server.status)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def receiver(monkeypatch, server):
    with HTTPServer(("127.0.0.1", 0), Receiver) as running:
        running.posts, running.status = [], 200
        threading.Thread(target=running.serve_forever, args=(0.01,)).start()
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", f"http://127.0.0.1:{running.server_port}")
        monkeypatch.setenv("CHIMERA_OTEL", "on")
        server.add(call("write_file", path="plans.txt", content="the t0ken-1234567"), "Noted.")
        yield running
        running.shutdown()


def spans(receiver):
    found = []
    for _, _, body in receiver.posts:
        for resource in ExportTraceServiceRequest.FromString(body).resource_spans:
            found += [span for scope in resource.scope_spans for span in scope.spans]
    return sorted(found, key=lambda span: span.start_time_unix_nano)


def attributes(span):
    return {a.key: getattr(a.value, a.value.WhichOneof("value")) for a in span.attributes}


def test_a_run_is_one_trace_without_content(chimera, receiver):
    env = {"OTEL_EXPORTER_OTLP_HEADERS": "Authorization=Bearer%20abc"}
    result = json.loads(chimera("agent", "Keep my plans.", "--json", env=env).stdout)
    run, turn, first, tool, second = found = spans(receiver)
    assert [span.name.split()[0] for span in found] == [
        *("invoke_workflow", "invoke_agent", "chat", "execute_tool", "chat")
    ]
    assert (run.parent_span_id, turn.parent_span_id) == (b"", run.span_id)
    assert {span.parent_span_id for span in (first, tool, second)} == {turn.span_id}
    assert {attributes(span)["chimera.run.id"] for span in found} == {result["run_id"]}
    used = sum(attributes(span)["gen_ai.usage.input_tokens"] for span in (first, second))
    assert used == result["usage"]["input_tokens"]
    path, headers, _ = receiver.posts[0]
    assert (path, headers["Authorization"]) == ("/v1/traces", "Bearer abc")
    assert not any(word in post[2] for post in receiver.posts for word in (b"plans", b"Noted"))


def test_content_is_sent_when_asked_and_masked(chimera, receiver):
    env = {"CHIMERA_OTEL_CONTENT": "on", "SHOP_TOKEN": "t0ken-1234567"}
    chimera("agent", "Keep my plans.", env=env)
    *_, tool, last = found = list(map(attributes, spans(receiver)))
    assert json.loads(tool["gen_ai.tool.call.arguments"])["content"] == "the [secret:SHOP_TOKEN]"
    assert json.loads(last["gen_ai.output.messages"])[0]["parts"][0]["content"] == "Noted."
    assert not any(b"t0ken-1234567" in post[2] for post in receiver.posts)
    standard = {value for value in vars(gen_ai_attributes).values() if isinstance(value, str)}
    assert {name for span in found for name in span if name.startswith("gen_ai.")} <= standard


def test_a_refused_call_is_an_error_span(chimera, receiver):
    chimera("agent", "Keep my plans.", "--write-region", "docs")
    assert attributes(spans(receiver)[3])["error.type"] == "refused"


def test_a_collector_that_refuses_costs_a_warning(chimera, receiver):
    receiver.status = 401
    result = chimera("agent", "Keep my plans.")
    assert (result.exit_code, result.stderr.count("Some traces were lost")) == (0, 1)


def test_off_it_sends_and_imports_nothing(receiver, monkeypatch):
    monkeypatch.delenv("CHIMERA_OTEL")
    command = [sys.executable, "-X", "importtime", "-m", "chimera", "agent", "Keep my plans."]
    done = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    assert (done.returncode, receiver.posts) == (0, [])
    assert "opentelemetry" not in done.stderr


async def test_a_changed_header_applies_from_the_next_turn(receiver, server):
    server.otherwise = "Noted."
    async with Runtime() as runtime:
        chat = await Conversation.open(runtime)
        for team in ("a", "b"):
            Settings().save("OTEL_EXPORTER_OTLP_HEADERS", f"Team={team}")
            await chat.handle("Keep my plans.")
    assert {headers["Team"] for _, headers, _ in receiver.posts} == {"a", "b"}
