"""The network by host, with real clients against servers that the tests make."""

import functools
import http.server
import json
import os
import shutil
import socket
import ssl
import subprocess
import sys
import threading
import zipfile
from contextlib import ExitStack

import pytest

from chimera import shell
from chimera.executor import Executor
from chimera.governance import Answer
from chimera.shell import Host
from chimera.testing import ScriptedApprover
from chimera_tools_builtin._hosts.proxy import Proxy
from chimera_tools_builtin._sandboxes.landlock import Landlock

each_sandbox = pytest.mark.parametrize("kind", ["bubblewrap", "landlock", "landlock alone"])


class Files(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *_):
        self.server.seen.append((self.path, dict(self.headers)))

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b"got %d bytes" % len(body))


@pytest.fixture
def site(tmp_path, hosts):
    """Serves `folder` on loopback, under any name that ends in .test."""
    with ExitStack() as stack:

        def serve(tls=None):
            handler = functools.partial(Files, directory=tmp_path)
            server = stack.enter_context(http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler))
            if tls:
                server.socket = tls.wrap_socket(server.socket, server_side=True)
            server.seen, server.folder, server.port = [], tmp_path, server.server_port
            threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
            stack.callback(server.shutdown)
            return server

        (tmp_path / "page").write_text("the page")
        yield serve


@pytest.fixture
def begin(make_runtime, monkeypatch, tmp_path):
    for name in list(os.environ):
        if name.lower().endswith("_proxy") or name.lower().startswith(("pip_", "npm_", "uv_")):
            monkeypatch.delenv(name)

    async def begin(*answers, kind="auto", **env):
        if kind == "landlock alone":
            monkeypatch.setattr(Landlock, "has_namespaces", lambda self: False)
        env |= {"CHIMERA_SANDBOX": kind.split()[0], "HOME": str(tmp_path)}
        runtime = make_runtime(env=env, approver=ScriptedApprover(*answers))
        if shell.status(runtime)[0] is None:
            pytest.skip(f"{kind} cannot work here")
        executor = await Executor.create(runtime, only=["run_shell", "shell_process"])

        async def run(command, **arguments):
            return await executor.call("run_shell", {"command": command, **arguments})

        run.runtime, run.questions, run.executor = runtime, runtime.approver.questions, executor
        return run

    return begin


@each_sandbox
async def test_only_a_granted_host_is_reached_and_only_through_the_proxy(begin, site, kind):
    web = site()
    run = await begin(kind=kind, CHIMERA_SANDBOX_HOSTS=f"*.good.test:{web.port}")
    result = await run(
        f"curl -s http://other.test:{web.port}/page; curl -s http://a.good.test:1/page; "
        f"curl -sS --noproxy '*' http://127.0.0.1:{web.port}/page; "
        f"curl -s --proxy http://${{http_proxy#*@}} http://a.good.test:{web.port}/page"
    )
    assert not web.seen and not run.runtime.ledger.tainted
    assert f"other.test:{web.port} is not among" in result.output
    assert "CHIMERA_SANDBOX_HOSTS" in result.output and "Use $HTTPS_PROXY" in result.output
    result = await run(
        f"curl -s -H 'Host: other.test' http://a.good.test:{web.port}/page?q; "
        f"head -c 2000000 /dev/zero | curl -s --data-binary @- http://a.good.test:{web.port}/"
    )
    assert "<<external-data>>\nthe pagegot 2000000 bytes" in result.output and not run.questions
    path, headers = web.seen[0]
    assert (path, headers["Host"]) == ("/page?q", f"a.good.test:{web.port}")
    assert "Proxy-Authorization" not in headers


async def test_after_untrusted_input_even_a_standing_host_needs_a_yes(begin, site):
    web = site()
    run = await begin(Answer.NO, Answer.ONCE, CHIMERA_SANDBOX_HOSTS="*.good.test")
    run.runtime.ledger.taint("a page")
    fetch = f"curl -sS http://a.good.test:{web.port}/page"
    assert (await run(fetch)).status == "error"
    assert (await run(fetch, hosts=["a.good.test"])).status == "refused" and not web.seen
    assert "could send data to a.good.test" in run.questions[0].reason
    assert "the page" in (await run(fetch, hosts=["a.good.test"])).output


@each_sandbox
async def test_a_port_of_this_machine_is_asked_for_and_opened_alone(begin, site, kind):
    web, other = site(), site()
    run = await begin(Answer.ONCE, kind=kind)
    command = f"curl -s localhost:{web.port}/page; curl -s localhost:{other.port}/page"
    result = await run(command, hosts=[f"localhost:{web.port}"])
    assert "the page" in result.output and result.untrusted and not other.seen
    assert run.questions[0].reason == f"the command asks to reach localhost:{web.port}"


async def test_a_name_that_the_model_chose_opens_no_private_address(begin, site):
    web = site()
    run = await begin(Answer.ONCE)
    result = await run(f"curl -s http://any.test:{web.port}/page", hosts=["any.test"])
    assert "private or local address" in result.output and not web.seen


async def test_the_whole_network_still_asks_and_a_bad_host_is_explained(begin):
    run = await begin(CHIMERA_SANDBOX_HOSTS="good.test")
    assert (await run("true", network=True, hosts=["good.test"])).status == "refused"
    result = await run("true", hosts=["*"])
    assert result.status == "invalid" and "like example.org" in result.output


async def test_a_background_process_gets_only_the_hosts_that_it_names(begin, site):
    web = site()
    run = await begin(CHIMERA_SANDBOX_HOSTS="good.test")
    fetch = f"curl -s http://good.test:{web.port}/page"
    for id, hosts in enumerate([[], ["good.test"]], 1):
        assert not web.seen
        await run(fetch, background=True, hosts=hosts)
        await run.executor.call("shell_process", {"id": id, "wait": 60})
    assert web.seen and run.runtime.ledger.tainted


async def test_the_users_own_proxy_carries_public_hosts(begin, site, hosts):
    web = site()
    theirs = Proxy([Host("files.example.org")], [], [], {})
    theirs._dial = lambda *_: socket.create_connection(("127.0.0.1", web.port))
    run = await begin(CHIMERA_SANDBOX_HOSTS="files.example.org", http_proxy=theirs.url)
    result = await run("curl -s http://files.example.org/page")
    theirs.close()
    assert "the page" in result.output and theirs.used


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("Example.org.", "example.org"),
        ("https://example.org/simple/", "example.org"),
        ("bücher.test:8080", "xn--bcher-kva.test:8080"),
        ("[::1]:80", "[::1]:80"),
        ("::1", "[::1]"),
        ("10.0.0.0/8", None),
        *((bad, None) for bad in ("", "*", "*.com", "a b", "a:x", "good.test@evil.test", "a*.b.c")),
    ],
)
def test_a_host_is_read_as_people_write_it(text, meant):
    if meant:
        assert str(Host.parse(text)) == meant
    else:
        with pytest.raises(ValueError, match="is no host"):
            Host.parse(text)


def test_a_wildcard_covers_only_what_is_under_its_domain():
    names = ["a.good.test", "b.a.good.test", "good.test", "evilgood.test", "a.good.test.evil"]
    covered = [name for name in names if Host("*.good.test").covers(Host(name, 443))]
    assert covered == names[:2]


@pytest.mark.install
@pytest.mark.parametrize("kind", ["bubblewrap", "landlock alone"])
async def test_curl_git_pip_and_npm_work_over_tls(begin, site, tmp_path, workspace, kind):
    def sh(script):
        subprocess.run(script, shell=True, cwd=tmp_path, check=True, capture_output=True)

    sh(
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out ca "
        "-subj /CN=good.test -addext subjectAltName=DNS:good.test && git init -q repo && cd repo "
        "&& git -c user.name=T -c user.email=t@example.com commit --allow-empty -m one "
        "&& git update-server-info"
    )
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(tmp_path / "ca", tmp_path / "key")
    url, ca = f"https://good.test:{site(tls).port}", tmp_path / "ca"
    (tmp_path / "simple/tiny").mkdir(parents=True)
    with zipfile.ZipFile(tmp_path / "simple/tiny/tiny-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("tiny.py", "")
        wheel.writestr("tiny-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: tiny\nVersion: 1")
        wheel.writestr("tiny-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true")
        wheel.writestr("tiny-1.dist-info/RECORD", "")
    package = {"name": "tiny", "version": "1.0.0", "dist": {"tarball": f"{url}/tiny.tgz"}}
    (tmp_path / "package").mkdir()
    (tmp_path / "package/package.json").write_text(json.dumps(package))
    sh("tar czf tiny.tgz package")
    listing = {"name": "tiny", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": package}}
    (tmp_path / "tiny").write_text(json.dumps(listing))
    pip = f"{sys.base_prefix}/bin/python3 -m pip --isolated --disable-pip-version-check"
    commands = {
        "got": f"curl -fsS --cacert {ca} {url}/page -o got",
        "repo/.git": f"GIT_SSL_CAINFO={ca} git clone -q {url}/repo/.git",
        "lib/tiny.py": f"REQUESTS_CA_BUNDLE={ca} {pip} install -i {url}/simple -t lib tiny",
    }
    if shutil.which("npm"):
        npm = f"npm install --prefix . --no-audit --cafile {ca} --registry {url} tiny"
        commands["node_modules/tiny"] = npm
    for made, command in commands.items():
        run = await begin(kind=kind, CHIMERA_SANDBOX_HOSTS="other.test")
        result = await run(command)
        assert result.status == "error" and "is not among this command's hosts" in result.output
        run = await begin(kind=kind, CHIMERA_SANDBOX_HOSTS="good.test")
        result = await run(command)
        assert result.ok and (workspace / made).exists(), result.output
