"""Fusion as `solve` and `crew` use it, over real sockets."""

import pytest

from chimera.testing import call

ENV = {
    "CHIMERA_AUTO_FUSE": "on",
    "CHIMERA_FUSION_PANEL": "openai/a,openai/b,openai/c",
    "CHIMERA_MAX_RETRIES": "0",
}
# Words that would call for fusion, had the user written them.
NOTES = "The security review found 17 * 23 digits."


@pytest.fixture
def run(chimera, server, workspace):
    """Run a command in which only b and c write the right thing; return who was asked."""

    def answer(request):
        tools = [tool["function"]["name"] for tool in request.body.get("tools", ())]
        if "write_file" not in tools or request.body["messages"][-1]["role"] == "tool":
            return NOTES
        text = "right" if request.body["model"] in ("b", "c") else "wrong"
        return call("write_file", path="out.txt", content=text)

    def run(*words):
        (workspace / "notes.txt").write_text(NOTES)
        server.otherwise = answer
        result = chimera(*words, env=ENV)
        assert result.exit_code == 0, result.stderr
        return {request.body["model"] for request in server.requests}

    return run


COMMANDS = pytest.mark.parametrize("command", [["solve", "--no-manager"], ["crew"]])


@COMMANDS
def test_an_exact_task_is_fused_and_the_majority_acts(run, workspace, command):
    assert run(*command, "Write 17 * 23 to out.txt") >= {"a", "b", "c"}
    assert (workspace / "out.txt").read_text() == "right"


@COMMANDS
def test_files_plans_and_reports_do_not_make_a_routine_task_fuse(run, command):
    assert run(*command, "Copy notes.txt to out.txt") == {"scripted"}
