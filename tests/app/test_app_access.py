"""Nothing is read or run without the one-time link, and the command that prints it."""

import re
import signal
import subprocess
import sys
import zipfile
from pathlib import Path

import httpx
import pexpect
import pytest

from app_kit import PATIENCE
from chimera.conversation import Options
from chimera_server import _web
from chimera_server._app import command, cost, settings, threads, work
from chimera_server._app.first_run import FirstRun
from chimera_server._app.sessions import Sessions

STATIC = Path(command.__file__).with_name("static")


def enter(link):
    address, _, ticket = link.partition("/#ticket=")
    return httpx.post(f"{address}/api/enter", json={"ticket": ticket}, verify=False)


@pytest.mark.parametrize("given", ["", "Bearer", "Bearer wrong", "Bearer é".encode("latin-1")])
def test_every_route_needs_the_key(app, given):
    runtime, sessions = app.runtime, Sessions(app.runtime, Options())
    lines = [*FirstRun(runtime, Options()).routes(), *work.routes(runtime)]
    lines += [*threads.routes(sessions), *cost.routes(sessions)]
    lines += settings.routes(runtime, Options())
    assert len(lines) > 20
    for line in lines:
        response = app.http.request(*line.split(), headers={"Authorization": given})
        assert (line, response.status_code) == (line, 401)
        assert "`chimera app`" in response.json()["error"]


def test_a_link_works_once_and_only_the_newest(app):
    old, new = app.link(), app.link()
    assert [enter(link).status_code for link in (old, new, new)] == [401, 200, 401]
    assert enter(f"{app.address}/#ticket=").status_code == 401
    assert app.get("status")["model"] == "scripted/model"  # An earlier browser keeps its key.


def test_a_ticket_is_no_key(app):
    ticket = app.link().partition("=")[2]
    response = app.http.get("/api/status", headers={"Authorization": f"Bearer {ticket}"})
    assert response.status_code == 401


@pytest.mark.parametrize("path", ["/", "/api/status"])
@pytest.mark.parametrize("header", [{"Host": "other.test"}, {"Origin": "http://127.0.0.1:1"}])
def test_another_name_or_origin_is_refused_even_with_the_key(app, path, header):
    assert app.http.get(path, headers=header).status_code == 403


def test_the_page_says_how_to_get_a_link_and_has_a_strict_policy(app):
    page = httpx.get(app.address, verify=False)
    assert "one-time link" in page.text
    assert "set-cookie" not in page.headers
    policy = page.headers["content-security-policy"]
    assert policy.startswith("default-src 'none'")
    assert not re.search(r"unsafe|\*|https?:|data:", policy)
    assert app.http.get("/%2e%2e/access.py").status_code == 404


def test_the_page_links_every_style_sheet_and_nothing_remote():
    linked = re.findall(r'"css/(.+?)"', (STATIC / "index.html").read_text())
    assert sorted(linked) == sorted(path.name for path in (STATIC / "css").iterdir())
    texts = "".join(path.read_text() for path in STATIC.rglob("*.*"))
    named = set(re.findall(r"https?://[^\"'`]*", texts))
    assert named == {"http://www.w3.org/2000/svg", "http://localhost:${port}/"}  # A process's link.


@pytest.mark.install
def test_the_wheel_holds_the_whole_page(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=Path(__file__).parents[2] / "chimera-server", check=True)
    (wheel,) = tmp_path.glob("*.whl")
    packed = {name.partition("/static/")[2] for name in zipfile.ZipFile(wheel).namelist()} - {""}
    assert packed == {path.relative_to(STATIC).as_posix() for path in STATIC.rglob("*.*")}


@pytest.mark.parametrize(
    ("body", "status", "says"),
    [
        (b"[1", 400, "not valid JSON"),
        (b'{"text": "a", "verfy": "b"}', 400, "verify"),
        (b'{"text": " "}', 400, "empty"),
        (b'{"text": "a", "router": "none"}', 400, "router"),
        (b'{"text": "%s"}' % (b"a" * 1_000_001), 400, "1000000"),
    ],
    ids=["broken", "misspelt", "blank", "router", "long"],
)
def test_a_bad_message_is_refused_with_its_cause(app, body, status, says):
    response = app.http.post("/api/thread/send?thread=t", content=body)
    assert (response.status_code, says in response.text) == (status, True), response.text
    assert app.view().items == {}


def test_a_taken_port_is_an_error_only_if_it_was_asked_for(chimera, monkeypatch):
    with _web.bind("127.0.0.1", 0) as taken:
        port = taken.getsockname()[1]
        result = chimera("app", "--no-open", "--port", port)
        assert (result.exit_code, "Choose another" in result.stderr) == (2, True)
        monkeypatch.setattr(command, "_USUAL_PORT", port)
        with command._listen(None) as other:
            assert other.getsockname()[1] != port


def test_the_command_opens_its_link_and_ends_at_a_signal(workspace, monkeypatch):
    browser = workspace / "browser"
    browser.write_text('#!/bin/sh\necho "opened $1"\n')
    browser.chmod(0o755)
    monkeypatch.setenv("BROWSER", str(browser))
    line = [sys.executable, "-m", "chimera", "app", "--port", "0"]
    with subprocess.Popen(line, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True) as app:
        try:
            link = app.stdout.readline().strip()
            assert app.stdout.readline() == f"opened {link}\n"
            assert enter(link).status_code == 200
        finally:
            app.send_signal(signal.SIGINT)
    assert app.returncode == 130


def test_enter_at_the_terminal_gives_another_link():
    arguments = ["-m", "chimera", "app", "--port", "0", "--no-open"]
    with pexpect.spawn(sys.executable, arguments, encoding="utf-8", timeout=PATIENCE) as app:
        app.expect(r"(http://\S+)\s.*Enter gives another")
        first = app.match[1]
        assert enter(first).status_code == 200
        app.sendline()
        app.expect(r"(http://\S+)\s")
        assert enter(app.match[1]).status_code == 200
