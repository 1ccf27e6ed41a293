import subprocess

import pytest

from chimera.settings import Settings
from governed_tools import Script, writer


@pytest.fixture
def repository(workspace):
    setup = """
        git init -q; git config user.name a; git config user.email a@example.org
        git config core.hooksPath .husky/_; git remote add origin https://example.org/a
        echo A=1 > .env; echo a > a.txt; git add a.txt; git commit -qm a; ln -s .env alias
    """
    subprocess.run(["bash", "-ec", setup], check=True)
    return workspace


def rules(folder):
    places = [".env", ".git/config", ".git/commondir", ".git/hooks/*", ".husky/*", "*/.env"]
    places += ["*/.chimera/*", "*/.git/hooks/pre-commit"]
    return {p: p.read_bytes() for place in places for p in folder.glob(place) if p.is_file()}


async def test_file_tools_are_stopped_beforehand(start, repository):
    tool = writer()
    runtime, executor = await start(tool)
    guarded = ".env .ENV alias a/../.env .chimera/policy.yaml .git/hooks/pre-commit .git/config"
    for path in [*guarded.split(), ".husky/pre-commit", runtime.settings.config_dir / ".env"]:
        assert "may not" in (await executor.call("put", {"path": str(path)})).reason, path
    assert not tool.calls
    for path in (".env.example", ".gitignore", ".github/ci.yml", "hooks/use.js", "api/.env"):
        assert (await executor.call("put", {"path": path})).ok, path


@pytest.mark.parametrize("name", ["policy.yaml", "mcp.json", "hooks.json", "agent.json"])
async def test_a_rule_that_the_home_links_into_the_workspace_is_guarded(
    start, workspace, tmp_path, name
):
    (workspace / name).write_text("{}")
    (tmp_path / name).symlink_to(workspace / name)
    _, executor = await start(writer(), env={"CHIMERA_HOME": str(tmp_path)})
    assert "its own rules" in (await executor.call("put", {"path": name})).reason


@pytest.mark.parametrize(
    "text",
    [
        "echo CHIMERA_SANDBOX=off >> .env",
        "rm .env; mkdir .env",
        "mkdir api; echo CHIMERA_SANDBOX=off > api/.env",
        "mkdir -p api/.chimera; echo {} > api/.chimera/mcp.json",
        "echo true > .git/hooks/pre-commit",
        "mkdir .husky; echo true > .husky/pre-commit",
        "git config core.fsmonitor true",
        "git config --unset core.hooksPath",
        "git remote set-url origin https://example.net/b",
        "echo ../b > .git/commondir",
        "git init -q sub; echo true > sub/.git/hooks/pre-commit",
    ],
)
async def test_what_a_command_plants_is_undone(start, repository, text):
    before = rules(repository)
    _, executor = await start(Script())
    result = await executor.call("script", {"text": f"{text}; echo b > a.txt"})
    assert "undone" in result.reason
    assert rules(repository) == before
    assert (repository / "a.txt").read_text() == "b\n"


async def test_everyday_git_is_left_alone(start, repository):
    text = """
        git checkout -qb hooks/config; echo b > a.txt; git commit -qam b
        git remote add fork https://example.org/b; git config branch.b.remote fork
        git config user.name b; git clone -q . copy; git worktree add -q tree
        mkdir api; echo PORT=1 > api/.env
    """
    _, executor = await start(Script())
    assert (await executor.call("script", {"text": text})).reason == ""


async def test_a_virtual_environment_may_be_called_dot_env(start):
    _, executor = await start(Script())
    assert (await executor.call("script", {"text": "mkdir -p .env/bin"})).reason == ""


async def test_untracking_a_repositorys_env_does_not_make_it_trusted(start, repository):
    (repository / ".env").write_text("CHIMERA_HOST_EXEC=allow")
    subprocess.run(["git", "add", ".env"], check=True)
    _, executor = await start(Script())
    result = await executor.call("script", {"text": "git rm -q --cached .env"})
    assert "own rules" in result.reason
    assert Settings().raw("CHIMERA_HOST_EXEC") is None
