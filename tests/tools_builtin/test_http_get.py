"""`http_get`, against a loopback server of our own and a resolver that asks no one."""

import contextlib
import gzip
import ssl
import subprocess
import time
from ipaddress import ip_address

import pytest

import web_stand_in
from chimera.executor import Executor
from chimera.testing import ScriptedApprover
from chimera_tools_builtin._web import addresses

ALLOW = {"CHIMERA_HTTP_ALLOW": "site.test"}
PLAIN = {"Content-Type": "text/plain"}


@pytest.fixture
def lookups(monkeypatch):
    """Every name resolves to loopback. The list holds the names that were asked for."""
    asked = []

    async def resolve(host, port):
        asked.append(host)
        return ["127.0.0.1"]

    monkeypatch.setattr(addresses, "resolve", resolve)
    return asked


@contextlib.contextmanager
def serving(tls=None):
    with web_stand_in.serving(tls) as server:
        server.routes["GET /"] = (200, "hello", PLAIN)
        server.url = f"http://site.test:{server.server_port}/"
        yield server


def visited(site):
    return [(request.headers["Host"].split(":")[0], request.path) for request in site.seen]


@pytest.fixture
def site(lookups):
    with serving() as server:
        yield server


@pytest.mark.parametrize(
    "address",
    """127.0.0.1 10.0.0.1 172.16.0.1 192.168.0.1 169.254.169.254 100.100.100.200 0.0.0.0
    224.0.0.1 192.0.0.192 168.63.129.16 ::1 :: fe80::1 fd00::1 fec0::1 ff0e::1 ::ffff:10.0.0.1
    ::10.0.0.1 64:ff9b::a00:1 2002:a00:1::""".split(),  # noqa: SIM905
)
def test_private_addresses_are_not_public(address):
    assert not addresses.is_public(ip_address(address))


@pytest.mark.parametrize("address", ["8.8.8.8", "2606:4700::1", "64:ff9b::808:808"])
def test_public_addresses_are(address):
    assert addresses.is_public(ip_address(address))


@pytest.mark.parametrize("entry", ["", "other.test", "site.test:1", "10.0.0.0/8"])
def test_a_name_for_a_private_address_is_refused_before_any_connection(call, site, entry):
    reply = call("http_get", url=site.url, env={"CHIMERA_HTTP_ALLOW": entry})
    assert reply.startswith("error:") and "CHIMERA_HTTP_ALLOW" in reply and not site.seen


@pytest.mark.parametrize(
    "entry", ["Site.Test", "site.test:{}", "127.0.0.0/8", "http://site.test:{}/"]
)
def test_the_owner_allows_it_and_the_one_answer_is_pinned(call, site, lookups, entry):
    env = {"CHIMERA_HTTP_ALLOW": entry.format(site.server_port)}
    assert call("http_get", url=site.url, env=env) == "hello"
    assert lookups == ["site.test"] and visited(site) == [("site.test", "/")]


def test_every_redirect_is_checked(call, site):
    targets = {"near": "/", "far": site.url.replace("site", "inner"), "file": "file:///x"}
    for name, target in (targets | {"loop": "/loop"}).items():
        site.routes[f"GET /{name}"] = (302, b"", {"Location": target})
    assert call("http_get", url=f"{site.url}near", env=ALLOW) == "hello"
    assert "private" in call("http_get", url=f"{site.url}far", env=ALLOW)
    assert "http://" in call("http_get", url=f"{site.url}file", env=ALLOW)
    assert "redirects" in call("http_get", url=f"{site.url}loop", env=ALLOW)
    assert {host for host, _ in visited(site)} == {"site.test"}


@pytest.mark.parametrize(
    "url",
    [
        "site.test",
        "ftp://site.test",
        "http://",
        "http://[",
        "http://a:b@site.test",
        "http://a:99999",
    ],
)
def test_a_bad_address_is_an_error(call, lookups, url):
    assert call("http_get", url=url).startswith("error:") and not lookups


def test_html_becomes_text_with_absolute_links(call, site):
    page = '<script>hidden()</script><h1>Café</h1><a href="/next">on</a>'.encode("latin-1")
    site.routes["GET /"] = (200, page, {"Content-Type": "text/html; charset=latin-1"})
    assert call("http_get", url=site.url, env=ALLOW) == f"# Café\n\n[on]({site.url}next)"


def test_failures_and_binary_replies_are_errors(call, site):
    site.routes = {"GET /": (404, "gone", PLAIN), "GET /b": iter([b"\x89PNG\0\0\0"])}
    assert call("http_get", url=site.url, env=ALLOW) == "error: HTTP 404\ngone"
    assert "not text" in call("http_get", url=f"{site.url}b", env=ALLOW)


def test_size_is_limited_after_inflating_and_long_text_comes_in_parts(call, site):
    body = gzip.compress(b"a" * 30_000 + b"b" * 20_000_000, 1)
    site.routes["GET /"] = (200, body, PLAIN | {"Content-Encoding": "gzip"})
    reply = call("http_get", url=site.url, env=ALLOW)
    assert "start=30000" in reply and "5,000,000 bytes" in reply and len(reply) < 31_000
    assert call("http_get", url=site.url, env=ALLOW, start=29_999).startswith("abb")


def test_a_slow_drip_runs_out_of_time(call, site):
    site.routes["GET /"] = (time.sleep(0.02) or b"x" for _ in range(3000))
    reply = call("http_get", url=site.url, env=ALLOW | {"CHIMERA_HTTP_TIMEOUT": "0.2"})
    assert reply.startswith("error:") and "CHIMERA_HTTP_TIMEOUT" in reply


async def test_the_page_reaches_the_model_fenced(make_runtime, site):
    executor = await Executor.create(make_runtime(env=ALLOW, approver=ScriptedApprover()))
    result = await executor.call("http_get", {"url": site.url})
    assert result.untrusted and "<<external-data" in result.output and "hello" in result.output


def test_the_certificate_is_checked_against_the_name_not_the_pinned_address(
    call, lookups, monkeypatch
):
    names = "-subj /CN=site.test -addext subjectAltName=DNS:site.test"
    command = f"openssl req -x509 -newkey ed25519 -nodes -keyout key -out cert {names}"
    subprocess.run(command.split(), check=True, capture_output=True)
    monkeypatch.setenv("SSL_CERT_FILE", "cert")
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain("cert", "key")
    env = {"CHIMERA_HTTP_ALLOW": "127.0.0.1"}
    with serving(tls) as site:
        url = site.url.replace("http", "https")
        assert call("http_get", url=url, env=env) == "hello"
        assert "mismatch" in call("http_get", url=url.replace("site", "other"), env=env)


def test_a_proxy_is_used_only_when_chosen_and_the_rules_still_hold(call, web, hosts):
    web.routes["*"] = "answered"
    ambient = {"HTTPS_PROXY": web.url, "HTTP_PROXY": web.url}
    assert "CHIMERA_HTTP_PROXY" in call("http_get", url="http://outside.example/", env=ambient)
    env = {"CHIMERA_HTTP_PROXY": web.url, "CHIMERA_HTTP_ALLOW": "wiki.test"}
    assert "private or local" in call("http_get", url="http://inner.test/", env=env)
    for name in ("intranet", "db.internal", "a.localhost.", "0x7f.1"):
        assert "Cannot find the host" in call("http_get", url=f"http://{name}/", env=env)
    assert web.seen == []
    assert call("http_get", url="http://outside.example/a", env=env) == "answered"
    assert call("http_get", url=f"http://wiki.test:{web.server_port}/b", env=env) == "answered"
    assert [request.target for request in web.seen] == ["http://outside.example/a", "/b"]
