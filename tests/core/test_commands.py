import json
import os
import pty
import signal
import subprocess
import time

import pytest

from chimera import _catalogue, cli
from chimera.errors import UsageError
from chimera.settings import Settings
from chimera.testing import Reply, ScriptedServer, call
from chimera_commands._document import Format, clean


def test_run_keeps_the_answer_and_the_receipt_apart(server, chimera, workspace):
    server.add("The [bold]answer[/bold]\x1b]0;title\x07.")
    result = chimera("run", "explain", "--system", "Be brief.", input="piped text\n")
    assert result.stdout == "The [bold]answer[/bold]\\x1b]0;title\\x07.\n"
    assert result.stderr == "tokens: 100 in, 10 out · cost: $0.00012\n"
    assert server.requests[0].text == "Be brief.\npiped text\n\nexplain"
    assert (workspace / ".chimera/.gitignore").read_text() == "*\n"


def test_json_is_one_object_for_success_and_failure(server, chimera):
    server.add("4", Reply("no", status=400))
    good, bad = (json.loads(chimera("run", "2+2", "--json").stdout) for _ in range(2))
    assert (good["ok"], good["output"], good["usage"]["usd"]) == (True, "4", 0.00012)
    assert (bad["ok"], "HTTP 400" in bad["reason"]) == (False, True)


def test_images_by_path_and_url(server, chimera, workspace):
    server.add("two")
    (workspace / "a.png").write_bytes(b"\x89PNG\r\n")
    chimera("run", "count", "--image", "a.png", "--image", "https://example.invalid/b.jpg")
    parts = server.requests[0].body["messages"][0]["content"][1:]
    assert [part["image_url"]["url"][:15] for part in parts] == [
        "data:image/png;",
        "https://example",
    ]


@pytest.mark.parametrize(
    "arguments",
    [
        ("run",),
        ("run", "x", "--image", "absent.png"),
        ("run", "x", "--max-usd", "nan"),
        ("agent", "x", "--max-steps", "0"),
        ("deliver", "x", "--format", "pdf"),
        ("nonsense",),
    ],
)
def test_bad_usage_exits_2_before_any_call(server, chimera, arguments):
    result = chimera(*arguments)
    assert (result.exit_code, server.requests) == (2, [])
    assert "Traceback" not in result.stderr


@pytest.fixture
def local_servers(monkeypatch):
    with ScriptedServer(otherwise="hello") as running:
        running.pages = {
            "/api/tags": {"models": [{"name": "qwen3:4b"}]},
            "/v1/models": {"data": [{"id": "gemma"}, {"id": "text-embedding"}]},
        }
        monkeypatch.setenv("OLLAMA_API_BASE", running.url.removesuffix("/v1"))
        monkeypatch.setenv("CHIMERA_LM_STUDIO_BASE_URL", running.url)
        yield running


def test_with_no_model_a_pipe_exits_3_naming_the_choices(local_servers, chimera):
    result = chimera("run", "hi")
    offered = [line.split()[1] for line in result.stderr.splitlines() if line.startswith("  -m")]
    assert (result.exit_code, offered) == (3, ["ollama_chat/qwen3:4b", "lm_studio/gemma", "local"])
    assert "GB" in result.stderr


def converse(arguments, prompt, typed):
    """Run a command in a terminal, answer its one question, and return what it showed."""
    ours, theirs = pty.openpty()
    process = subprocess.Popen(["chimera", *arguments], stdin=theirs, stdout=theirs, stderr=theirs)
    os.close(theirs)
    with open(ours, "r+b", 0) as terminal:
        shown = b""
        while prompt not in shown:
            shown += terminal.read(4096)
        terminal.write(typed)
        try:
            while block := terminal.read(4096):
                shown += block
        except OSError:
            pass
    return process.wait(), shown.decode()


def test_with_no_model_a_terminal_offers_a_menu(local_servers):
    code, shown = converse(["run", "hi"], b"Type a number", b"2\n")
    assert (code, "hello" in shown) == (0, True)
    assert Settings().raw("CHIMERA_DEFAULT_MODEL") == "lm_studio/gemma"


def test_a_question_at_the_terminal_shows_the_action(server, workspace, monkeypatch):
    monkeypatch.setenv("CHIMERA_SANDBOX", "off")
    server.add(call("run_shell", command="echo yes > made"), "Done.")
    code, shown = converse(["agent", "make it"], b"Allow?", b"y\n")
    assert (code, (workspace / "made").read_text()) == (0, "yes\n")
    assert "command: echo yes > made" in shown
    assert "governance: 1 approved this turn" in shown


def test_agent_shows_calls_diffs_and_what_really_failed(server, chimera, workspace):
    calls = [call("write_file", path="a.txt", content="new\n"), call("read_file", path="absent")]
    server.add(Reply("Let me see.", calls=calls), "All went well.")
    result = chimera("agent", "go", "-w", "made/here", "--guard", "--taint")
    assert (result.exit_code, result.stdout) == (0, "All went well.\n")
    assert (workspace / "made/here/a.txt").read_text() == "new\n"
    for line in ("Let me see.", "→ write_file a.txt", "  +new", "✗ read_file did not succeed: "):
        assert line in result.stderr


def test_looking_for_a_file_before_creating_it_is_no_failure(server, chimera, workspace):
    (workspace / "old.txt").write_text("one line")
    server.add(call("read_file", path="./new.txt"), call("read_file", path="old.txt", start_line=9))
    server.add(*(call("write_file", path=name, content="x") for name in ("new.txt", "old.txt")))
    server.add("Done.")
    (failure,) = (line for line in chimera("agent", "go").stderr.split("\n") if "succeed" in line)
    assert "old.txt" in failure


def test_running_out_of_steps_is_a_failure(server, chimera):
    server.otherwise = lambda request: call("list_dir")
    result = chimera("agent", "go", "--max-steps", "2")
    assert (result.exit_code, result.stderr.count("limit of 2 steps (--max-steps)")) == (1, 1)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_exits_130_with_a_receipt(server, workspace, number):
    server.add(Reply("late", delay=120))
    process = subprocess.Popen(
        ["chimera", "run", "hi"], stdin=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    )
    while not server.requests and process.poll() is None:
        time.sleep(0.02)
    process.send_signal(number)
    assert "Traceback" not in process.communicate()[1]
    assert process.returncode == 130
    assert json.loads((workspace / ".chimera/usage.jsonl").read_text())["outcome"] == "interrupted"


def test_deliver_continues_a_long_document(server, chimera, workspace):
    server.add(Reply("```markdown\n# Title\n\nfirst ha", finish="length"), "lf\n```")
    assert chimera("deliver", "a report", "-o", "out/r.md").exit_code == 0
    assert (workspace / "out/r.md").read_text() == "# Title\n\nfirst half\n"


def test_half_a_document_does_not_replace_a_whole_one(server, chimera, workspace):
    server.otherwise = Reply("more ", finish="length")
    (workspace / "r.txt").write_text("whole")
    assert chimera("deliver", "a report", "-o", "r.txt").exit_code == 1
    assert (workspace / "r.txt").read_text() == "whole"
    assert (workspace / "r.partial.txt").exists()


CODE = "# T\n\n```sh\nls\n```"


@pytest.mark.parametrize(
    ("reply", "document"),
    [
        (f"Sure! Here it is:\n\n```markdown\n{CODE}\n```\n\nLet me know if you'd like more.", CODE),
        (f"Here is the report you asked for.\n\n---\n\n{CODE}\n\nI hope this helps!", CODE),
        (f"<think>plan</think>\n````\n{CODE}\n````", CODE),
        (f"```\n{CODE}\n```", CODE),
        (CODE, CODE),
        ("```\nls\n```\n\nlists files.", "```\nls\n```\n\nlists files."),
        ("Here are the rules:\n\n1. Be kind.", "Here are the rules:\n\n1. Be kind."),
    ],
)
def test_only_chatter_and_stray_fences_go(reply, document):
    assert clean(reply, Format.md) == document + "\n"


def test_html_is_always_a_whole_page():
    page = "<!DOCTYPE html><html><body>x</body></html>"
    assert clean(f"Sure:\n```html\n{page}\n```\nEnjoy.", Format.html) == page + "\n"
    assert "<title>A &amp; B</title>" in clean("# A & B\n\ntext", Format.html)


def test_doctor_says_where_each_setting_came_from_and_hides_keys(server, chimera, workspace):
    (workspace / ".env").write_text("CHIMERA_CACHE=on\nCHIMERA_FALLBACK_MODELS=anthropic/x\n")
    result = chimera("doctor")
    assert result.exit_code == 1
    assert f"CHIMERA_CACHE=on from {workspace / '.env'}" in result.stdout
    assert "openai: OPENAI_API_KEY from environment" in result.stdout
    assert "Set ANTHROPIC_API_KEY" in result.stdout
    assert "sk-scripted" not in result.stdout


def test_models_and_version(server, chimera):
    result = chimera("models", "--json", env={"CHIMERA_FALLBACK_MODELS": "a/b, c/d"})
    models = json.loads(result.stdout)["models"]
    assert (models["default"], models["fallbacks"]) == (["openai/scripted"], ["a/b", "c/d"])
    assert chimera("version").stdout == chimera("--version").stdout == "chimera 0.1.0\n"


def test_help_lists_every_first_party_command(chimera):
    listed = {line.split()[0] for line in chimera("--help").stdout.splitlines() if line.strip()}
    assert listed >= {name for commands in _catalogue.COMMANDS.values() for name in commands}


def test_shell_completion(chimera):
    def complete(line):
        env = {"_CHIMERA_COMPLETE": "complete_bash", "COMP_WORDS": line}
        return chimera(env={**env, "COMP_CWORD": str(line.count(" "))}).stdout.split()

    assert complete("chimera doc") == ["doctor"]
    assert complete("chimera agent --max-s") == ["--max-steps"]


def test_a_command_line_can_be_checked_without_running_it(server):
    cli.check(["run", "hi", "--max-usd", "1"])
    for bad, cause in ((["rnu"], "Did you mean run"), (["run", "--max-us"], "--max-us")):
        with pytest.raises(UsageError, match=cause):
            cli.check(bad)
    assert not server.requests


@pytest.mark.parametrize("name", ["../out", "9lives", "json", "class", "chimera-core", "taken"])
def test_a_new_plugin_needs_a_name_that_can_work(chimera, workspace, name):
    (workspace / "taken").mkdir()
    assert chimera("plugins", "new", name).exit_code == 2
    assert [path.name for path in workspace.iterdir()] == ["taken"]


def test_another_command_can_show_what_doctor_shows(chimera, server, capsys):
    cli.execute(lambda runtime: runtime.invoke("doctor", {}))
    shown = capsys.readouterr().out
    assert "default model" in shown and shown == chimera("doctor").stdout
