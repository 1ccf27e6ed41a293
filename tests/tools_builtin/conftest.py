import pytest

from chimera.tools.base import Tool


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
