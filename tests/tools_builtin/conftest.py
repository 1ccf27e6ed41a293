import pytest

import web_stand_in
from chimera.tools.base import Tool
from chimera_tools_builtin._web import addresses


@pytest.fixture
def call(make_runtime):
    """Run a built-in tool by name, without governance: `call("grep", pattern="x", env={…})`."""

    def call(name, env=None, **arguments):
        return make_runtime(env=env).one(Tool, name).run(**arguments)

    return call


@pytest.fixture
def tree(workspace):
    """Write files into the workspace: `tree({"a/b.txt": "text"})`."""

    def write(contents):
        for name, content in contents.items():
            (workspace / name).parent.mkdir(parents=True, exist_ok=True)
            (workspace / name).write_bytes(content.encode() if type(content) is str else content)

    return write


@pytest.fixture
def web():
    """A loopback server with `routes`, `seen` and `url`."""
    with web_stand_in.serving() as server:
        yield server


@pytest.fixture
def hosts(monkeypatch):
    """The only names that resolve: the .test ones and 127.0.0.1, to loopback, and any added."""
    known = {}

    async def resolve(host, port):
        if host in known:
            return known[host]
        if host == "127.0.0.1" or host.endswith(".test"):
            return ["127.0.0.1"]
        raise OSError("no such host")

    monkeypatch.setattr(addresses, "resolve", resolve)
    return known


@pytest.fixture(autouse=True)
def _no_service_keys(monkeypatch):
    for name in ("X_BEARER_TOKEN", "SPOTIFY_CLIENT_ID", "SPOTIFY_CLIENT_SECRET"):
        monkeypatch.delenv(name, raising=False)
