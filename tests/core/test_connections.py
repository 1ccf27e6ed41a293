"""The connections beneath the OpenAI-compatible provider."""

import asyncio
import gzip
import ssl
import subprocess
import time
from contextlib import AsyncExitStack

import pytest

from chimera import http
from chimera.providers import ProviderError

OK = b"HTTP/1.1 200 OK\r\nX-Note: kept\r\nContent-Length: 2\r\n\r\nok"


class Peer:
    """Answers each request with the next of `replies`; None hangs up."""

    def __init__(self, *replies):
        self.replies, self.heads, self.writers = list(replies), [], []

    async def __call__(self, reader, writer):
        self.writers.append(writer)
        while self.replies and not reader.at_eof():
            try:
                self.heads.append(await reader.readuntil(b"\r\n\r\n{}"))
            except (asyncio.IncompleteReadError, ConnectionError):
                return
            if (reply := self.replies.pop(0)) is None:
                writer.close()
            else:
                writer.write(reply)


@pytest.fixture
async def listen():
    async with AsyncExitStack() as stack:

        async def start(peer, tls=None):
            server = await asyncio.start_server(peer, "127.0.0.1", 0, ssl=tls)
            stack.callback(server.close)
            return f"{'https' if tls else 'http'}://127.0.0.1:{server.sockets[0].getsockname()[1]}"

        yield start


@pytest.fixture
async def post():
    connections = http.Connections()

    async def send(url, timeout=30):
        async with connections.post(url, b"{}", {"X-Key": "k"}, timeout) as response:
            return response.headers.get("x-note"), b"".join([b async for b in response.body])

    yield send
    await connections.close()


async def test_a_connection_is_used_again_until_the_server_closes_it(listen, post):
    url = await listen(peer := Peer(OK, OK, OK))
    assert [await post(url), await post(url)] == [("kept", b"ok")] * 2
    assert len(peer.writers) == 1
    peer.writers[0].close()
    await peer.writers[0].wait_closed()
    await asyncio.sleep(0.05)
    assert await post(url) == ("kept", b"ok")
    assert len(peer.writers) == 2


@pytest.mark.parametrize(
    ("reply", "said"),
    [(None, "no connection"), (b"not HTTP\r\n\r\n", "no connection"), (OK[:-1], "silent")],
)
async def test_trouble_is_transient_and_its_connection_is_dropped(listen, post, reply, said):
    url = await listen(peer := Peer(reply, OK))
    with pytest.raises(ProviderError, match=said) as raised:
        await post(url, timeout=0.5 if said == "silent" else 30)
    assert raised.value.kind == "transient"
    assert await post(url) == ("kept", b"ok")
    assert len(peer.writers) == 2


CHUNKED = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\no\r\n1\r\nk\r\n"


@pytest.mark.parametrize(
    ("reply", "whole"),
    [
        (CHUNKED + b"0\r\nX-Note: trailer\r\n\r\n", True),
        (b"HTTP/1.0 200 OK\r\n\r\nok", True),
        (b"HTTP/1.1 103 Early Hints\r\nX-Note: early\r\n\r\nHTTP/1.1 200 OK\r\n\r\nok", True),
        (CHUNKED + b"0\r\n\r\n" + OK, True),
        (CHUNKED, False),
        (OK[:-1], False),
        (b"HTTP/1.1 200 OK\r\n" + b"X-Long: header\r\n" * 20_000 + b"\r\nok", False),
    ],
    ids=["chunked", "no length", "interim", "two replies", "cut chunks", "cut body", "long head"],
)
async def test_a_reply_counts_only_if_it_is_whole_when_the_server_hangs_up(
    listen, post, reply, whole
):
    async def answer_and_hang_up(reader, writer):
        await reader.readuntil(b"{}")
        writer.write(reply)
        writer.close()

    url = await listen(answer_and_hang_up)
    if whole:
        assert await post(url) == (None, b"ok")
    else:
        with pytest.raises(ProviderError, match="no connection") as raised:
            await post(url)
        assert raised.value.billed


async def test_a_reply_that_nobody_asked_for_never_answers_the_next_request(listen, post):
    url = await listen(peer := Peer(OK + OK.replace(b"kept", b"stray"), OK))
    assert [await post(url), await post(url)] == [("kept", b"ok")] * 2
    assert len(peer.writers) == 2


async def test_a_refusal_is_heard_while_a_large_body_is_still_being_sent(listen):
    async def refuse(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(b"HTTP/1.1 413 Too Large\r\nContent-Length: 0\r\n\r\n")
        await heard.wait()
        writer.close()

    heard, connections = asyncio.Event(), http.Connections()
    async with connections.post(await listen(refuse), bytes(20_000_000), {}, 30) as response:
        heard.set()
        assert response.status == 413
    await connections.close()


async def test_an_address_is_quoted_and_a_header_cannot_add_another(listen, post):
    url = await listen(peer := Peer(OK))
    await post(f"{url}/my modèle?v=1%202")
    assert peer.heads[0].split()[1] == b"/my%20mod%C3%A8le?v=1%202"
    with pytest.raises(ProviderError, match="control character"):
        async with http.Connections().post(url, b"{}", {"X-Key": "k\r\nX-Other: 1"}, 30):
            pass


@pytest.mark.parametrize(("status", "found"), [(200, {"a": 1}), (404, {})])
async def test_a_look_up_reads_compressed_json(listen, status, found):
    async def answer(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(b"HTTP/1.1 %d X\r\nContent-Encoding: gzip\r\n\r\n" % status)
        writer.write(gzip.compress(b'{"a": 1}'))
        writer.close()

    assert await http.look_up(await listen(answer), 30) == found


@pytest.mark.parametrize("url", ["http://", "ftp://127.0.0.1/", "http://127.0.0.1:99999/"])
async def test_a_bad_address_is_named(post, url):
    with pytest.raises(ProviderError, match="not a valid address"):
        await post(url)


async def test_a_certificate_must_be_trusted(listen, post, tmp_path, monkeypatch):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    names = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
    subprocess.run([*make.split(), *names], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    url = await listen(Peer(OK), tls)
    with pytest.raises(ProviderError, match="CERTIFICATE_VERIFY_FAILED"):
        await post(url)
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    monkeypatch.setattr(http, "_tls", http._tls.__wrapped__)
    assert await post(url) == ("kept", b"ok")


async def test_a_proxy_carries_every_call_that_leaves_this_machine(listen, post, monkeypatch):
    proxy, local = Peer(OK), Peer(OK)
    monkeypatch.setenv("http_proxy", await listen(proxy))
    monkeypatch.setenv("no_proxy", "")
    assert await post("http://models.invalid/v1") == ("kept", b"ok")
    assert await post(await listen(local)) == ("kept", b"ok")
    assert [head.split()[1] for head in proxy.heads] == [b"http://models.invalid/v1"]
    assert len(local.heads) == 1


async def test_a_servers_farewell_to_an_idle_connection_answers_no_request(listen, post):
    url = await listen(peer := Peer(OK, OK))
    await post(url)
    peer.writers[0].write(b"HTTP/1.1 408 Request Timeout\r\nContent-Length: 0\r\n\r\n")
    await asyncio.sleep(0.05)
    assert await post(url) == ("kept", b"ok")
    assert len(peer.writers) == 2


async def test_a_hang_up_is_noticed_before_the_event_loop_has_run_again(listen, post):
    url = await listen(peer := Peer(OK, OK))
    await post(url)
    peer.writers[0].write_eof()
    time.sleep(0.15)  # It holds up the loop, as a program does between two calls.
    assert await post(url) == ("kept", b"ok")
    assert len(peer.writers) == 2


async def test_a_reply_is_unzipped_although_nobody_asked_for_gzip(listen, post):
    head = b"HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\nContent-Length: %d\r\n\r\n%s"
    packed = gzip.compress(b"ok")
    url = await listen(Peer(head % (len(packed), packed), head % (5, b"plain")))
    assert await post(url) == (None, b"ok")
    with pytest.raises(ProviderError, match="damaged"):
        await post(url)


async def test_a_password_in_the_address_is_sent_unless_there_is_a_key(listen, post):
    url = (await listen(peer := Peer(OK, OK))).replace("//", "//me:p%40ss@")
    await post(url)
    assert b"Authorization: Basic bWU6cEBzcw==\r\n" in peer.heads[0]
    connections = http.Connections()
    async with connections.post(url, b"{}", {"authorization": "Bearer k"}, 30):
        assert b"Basic" not in peer.heads[1]
    await connections.close()


@pytest.mark.parametrize(
    "body", [b"[" * 100_000, b'{"a": 1}' + b" " * 200_000], ids=["deep", "big"]
)
async def test_a_look_up_gives_up_on_an_unreasonable_reply(listen, monkeypatch, body):
    monkeypatch.setattr(http, "_MAX_LOOK_UP_BYTES", 150_000)
    reply = b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body)

    async def answer(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(reply)
        writer.close()

    assert await http.look_up(await listen(answer), 30) == {}


def test_only_the_start_of_a_huge_error_is_searched():
    assert http.failure(400, "prompt is too long" + " x" * 20_000, {}).kind == "context"
    assert http.failure(400, "x " * 20_000 + "prompt is too long", {}).kind == "request"
