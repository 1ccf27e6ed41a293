import asyncio
import signal
import subprocess
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from automation_kit import (
    SendMessage,
    ask,
    questions,
    queue_workflow,
    shell,
    wait_until,
    work,
    write_workflow,
)
from chimera.contracts import Capability, Outcome
from chimera.errors import UsageError
from chimera.runtime import Runtime
from chimera.testing import Reply, call
from chimera_automation import _board, _cron, _database, _values

EXAMPLES = Path(__file__).parents[2] / "examples"
HOSTILE = "a  b; touch hacked $(touch hacked) `touch hacked` \"' * ${{ inputs.x }}"


def test_conditions_and_repeats(data):
    flow = write_workflow(
        shell("flaky", "echo x >> n; [ $(wc -l < n) = 2 ]", repeat=5, until="success"),
        shell("unneeded", "touch unneeded", when="prev_failed"),
        shell("twice", "echo y >> m", repeat=2, when="prev_succeeded"),
        shell("broken", "echo why; exit 3"),
        shell("passed over", "touch unneeded", when="prev_succeeded"),
        shell("alert", "echo ${{ prev.output }} ${{ steps.broken.reason }}", when="prev_failed"),
    )
    result = data("workflow", flow)
    assert (result["ok"], result["output"]) == (False, "why exit code 3")
    assert result["reason"] == "step broken failed: exit code 3"
    assert [step["ok"] for step in result["steps"]] == [False, True, True, True, False, True]
    assert Path("m").read_text() == "y\ny\n"
    assert not Path("unneeded").exists()


def test_reporting_a_failure_does_not_make_it_a_success(chimera, server):
    server.add("It broke.")
    flow = write_workflow(shell("build", "false"), ask("report", "Why?", when="prev_failed"))
    result = chimera("workflow", flow)
    assert (result.exit_code, result.stdout) == (1, "It broke.\n")
    assert "step build failed: exit code 1" in result.stderr


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ({"name": "b", "uses": "shel", "with": {"command": "x"}}, "Did you mean shell?"),
        ({"name": "b", "uses": "slove", "with": {"task": "x"}}, "Did you mean solve?"),
        ({"name": "b", "uses": "shell", "with": {"comand": "x"}}, "Did you mean command?"),
        ({"name": "b", "uses": "solve", "with": {"task": "x", "verfy": "y"}}, "mean verify?"),
        ({"name": "b", "uses": "run"}, "prompt"),
        (shell("b", "x", repeet=2), "Did you mean repeat?"),
        (shell("b", "x", when="prev_fail"), "prev_failed"),
        (shell("b", "x", repeat=0), "repeat"),
        (shell("first", "x"), "an earlier step has this name"),
        (shell("b", "echo ${{ steps.frist.output }}"), "Did you mean steps.first.output?"),
        (shell("b", "echo {{ steps.b.output }}"), "nothing before it"),
        (ask("b", "Say ${{ prev.output }"), "is not closed"),
        (shell("b", "eval ${{ prev.output }}"), "would be code"),
    ],
)
def test_a_mistake_anywhere_runs_and_stores_nothing(chimera, mistake, message):
    result = chimera("workflow", write_workflow(shell("first", "touch ran"), mistake))
    assert result.exit_code == 2
    assert message in result.stderr
    assert not Path("ran").exists()
    assert not Path(".chimera/automation.db").exists()


def test_inputs_are_checked(chimera):
    flow = write_workflow(shell("a", "echo ${{ inputs.name }}"), inputs={"name": None})
    assert "Give --input name=VALUE" in chimera("workflow", flow).stderr
    assert "Did you mean name?" in chimera("workflow", flow, "-i", "nmae=x").stderr
    assert "No run of flow.yaml was interrupted" in chimera("workflow", flow, "--resume").stderr


def test_yaml_scalars_mean_what_the_author_meant(chimera):
    words = ["on", "no", "08:00", "3.10", "+15551234567", "01234", "True", "2026-01-02", "1_000"]
    inputs = "".join(f"  v{n}: {word}\n" for n, word in enumerate(words))
    values = " ".join(f"${{{{ inputs.v{n} }}}}" for n in range(len(words)))
    Path("flow.yaml").write_text(
        f"name: 2026\ninputs:\n{inputs}steps:\n"
        "  - {name: card, uses: kanban_add, with: {title: 1.50, action: 42, verify: true}}\n"
        "  - name: job\n    uses: cron_add\n"
        "    with: {name: off, schedule: '@daily', action: no, enabled: no}\n"
        "  - name: board\n    uses: kanban_board\n    with:\n"
        "  - name: on\n    uses: shell\n    idempotent: yes\n"
        f"    with:\n      network: off\n      command: echo {values}\n"
    )
    result = chimera("workflow", "flow.yaml")
    assert result.stdout.split() == words, result.stderr
    db = _database.of(Runtime())
    assert [(c.title, c.action, c.verify) for c in _board.cards(db)] == [("1.50", "42", "true")]
    assert [(job.name, job.action, job.enabled) for job in _cron.jobs(db)] == [("off", "no", False)]


def test_values_stay_data_and_keep_their_taint(chimera, server):
    server.add("summary", "ok")
    flow = write_workflow(
        shell("fetch", "printf %s ${{ inputs.x }}"),
        shell("save", "printf %s '${{ steps.fetch.output }}' > saved"),
        ask("sum", "Sum up: ${{ steps.fetch.output }}"),
        ask("again", "Shorten: ${{ steps.sum.output }}"),
        inputs={"x": ""},
    )
    assert chimera("workflow", flow, "-i", f"x={HOSTILE}").exit_code == 0
    assert Path("saved").read_text() == HOSTILE
    assert not Path("hacked").exists()
    assert f"<<external-data>>\n{HOSTILE}\n<</external-data>>" in server.requests[0].text
    assert "<<external-data>>\nsummary\n" in server.requests[1].text


@settings(max_examples=40)
@given(
    st.text(st.sampled_from("a '\"`$(){}\\*;\n!é-"), max_size=12).map("<{}>".format),
    st.sampled_from(
        [
            "printf %s @",
            'printf %s "@"',
            "printf %s '@'",
            "printf %s $'@'",
            'printf %s "$(printf %s @)"',
            'v=@; # it\'s\nprintf %s "$v"',
            "head -c -1 <<END\n@\nEND",
            "sh -c 'printf %s \"$1\"' sh @",
        ]
    ),
)
def test_a_value_arrives_whole_in_any_quoting(value, template):
    variables = {}
    command = _values.bind(template.replace("@", "${{ prev.output }}"), lambda _: value, variables)
    done = subprocess.run(["bash", "-c", command], env=variables, capture_output=True, text=True)
    assert done.stdout == value


@pytest.mark.parametrize(
    "template",
    [
        "@",
        "@ x",
        "echo $((@ + 1))",
        "(( @ ))",
        "[[ @ -gt 1 ]]",
        "echo ${a[@]}",
        "bash -c 'echo @'",
        'python3 -c "print(@)"',
        "cat <<'END'\n@\nEND",
        "bash <<END\necho @\nEND",
        "declare -i n=@",
        "echo '@",
    ],
)
def test_a_place_where_a_value_would_be_code_is_refused(template):
    with pytest.raises(UsageError):
        _values.bind(template.replace("@", "${{ prev.output }}"), lambda _: "1", {})


async def test_a_tainted_destination_parks_a_send_but_tainted_text_does_not(make_runtime):
    tool = SendMessage()
    runtime = make_runtime(tools=[tool])

    def send(name, chat):
        message = {"platform": "p", "chat_id": chat, "text": "${{ steps.fetch.output }}"}
        return {"name": name, "uses": "send", "with": message}

    steps = send("mine", "me"), send("theirs", "${{ steps.fetch.output }}")
    queue_workflow(runtime, shell("fetch", "echo stranger"), *steps)
    assert [run.state for run in await work(runtime)] == ["parked"]
    assert tool.sent == [("p", "me", "stranger")]
    assert "stranger did not come from you" in questions(runtime)[0]["reason"]


async def test_solves_in_one_workspace_take_turns(make_runtime, model):
    runtime = make_runtime()
    model.otherwise = Reply("Nothing to do.", delay=0.2)
    step = {"name": "a", "uses": "solve", "with": {"task": "look", "plan": False, "manager": False}}
    for subject in "ab":
        queue_workflow(runtime, step, subject=subject)
    assert [(run.state, run.reason) for run in await work(runtime)] == [("done", "")] * 2


async def test_a_run_that_the_queue_lost_is_begun_again(make_runtime, model):
    runtime = make_runtime()
    model.add("Hello.")
    queue_workflow(runtime, ask("a", "hi"))
    _database.of(runtime).query("UPDATE chimera_runs SET state = 'queued'")
    assert [run.output for run in await work(runtime)] == ["Hello."]


async def test_any_capability_is_a_step_and_one_that_hangs_or_raises_fails(make_runtime):
    class Count(Capability):
        name = "count"

        async def run(self, runtime, arguments):
            await asyncio.sleep(arguments.get("sleep", 0))
            return Outcome(True, data={"n": 6 // int(arguments["by"])})

    def count(**arguments):
        return {"name": str(arguments["by"])[:1], "uses": "count", "with": arguments}

    runtime = make_runtime({"CHIMERA_STEP_TIMEOUT": "1"}, capabilities=[Count()])
    queue_workflow(runtime, count(by=2), count(by="${{ steps.2.data.n }}"), subject="a")
    queue_workflow(runtime, count(by=0), subject="b")
    queue_workflow(runtime, count(by=1, sleep=600), subject="c")
    fine, raised, hung = await work(runtime)
    assert fine.state == "done"
    assert "ZeroDivisionError" in raised.reason
    assert "CHIMERA_STEP_TIMEOUT" in hung.reason


@pytest.mark.parametrize(
    ("ending", "answer", "lines", "code"),
    [(signal.SIGKILL, "approve", "a b b c", 0), (signal.SIGINT, "deny", "a b c", 1)],
)
def test_an_interrupted_shell_step_waits_for_a_decision(
    chimera, data, spawn, ending, answer, lines, code
):
    flow = write_workflow(
        shell("a", "echo a >> log"),
        shell("b", "echo b >> log; for i in $(seq 600); do [ -e go ] && break; sleep 0.1; done"),
        shell("c", "echo c >> log"),
    )
    process = spawn("workflow", flow)
    wait_until(lambda: Path("log").exists() and "b" in Path("log").read_text())
    process.send_signal(ending)
    assert process.wait(60) in (130, -signal.SIGKILL)
    Path("go").touch()

    resumed = chimera("workflow", flow, "--resume")
    assert resumed.exit_code == 1
    assert "step b was interrupted, and may have happened" in resumed.stderr
    assert Path("log").read_text().split() == ["a", "b"]

    (question,) = data("approvals")["approvals"]
    assert chimera("approvals", answer, question["id"]).exit_code == code
    assert Path("log").read_text().split() == lines.split()
    assert "has its answer already" in chimera("approvals", answer, question["id"]).stderr


def test_the_manuals_workflow(chimera, server):
    page = (EXAMPLES.parent / "docs/guides/automation.md").read_text()
    Path("notes.yaml").write_text(page.split("```yaml\n")[1].split("```")[0])
    commit = "git -c user.name=A -c user.email=a@b commit -q --allow-empty -m"
    history = f"git init -q && {commit} Old && git tag v1.1 && {commit} Fresh"
    subprocess.run(history, shell=True, check=True)
    server.add("The notes.")
    assert chimera("workflow", "notes.yaml", "-i", "since=v1.1").stdout == "The notes.\n"
    assert "Fresh" in server.requests[0].text
    assert "Old" not in server.requests[0].text


def test_the_example_solves_and_reports(chimera, server):
    server.add(call("write_file", path="done", content="x"), "Made it.", "All is well.")
    server.replies.appendleft("1. Write the file.")
    server.otherwise = "All is well."
    result = chimera("workflow", EXAMPLES / "workflow.yaml", "-i", "verify=test -e done")
    assert (result.exit_code, result.stdout) == (0, "All is well.\n"), result.stderr
    assert "Verified: `test -e done`" in server.requests[-1].text
    assert "+++ b/done" in server.requests[-1].text


def test_the_example_brief(chimera, server):
    Path("a.py").write_text("# TODO: tidy\n")
    git = "git init -q && git add a.py && git -c user.name=A -c user.email=a@b commit -qm Begin"
    subprocess.run(git, shell=True, check=True)
    server.add("Tidy a.py.")
    assert chimera("workflow", EXAMPLES / "morning-brief.yaml").exit_code == 0
    assert Path("brief.md").read_text() == "Tidy a.py.\n"
    assert "A Begin" in server.requests[0].text
    assert "a.py:1:# TODO: tidy" in server.requests[0].text


def test_the_example_watchdog_mends_only_what_is_broken(chimera, server):
    server.add("1. Write the file.", call("write_file", path="done", content="x"))
    server.otherwise = "Done."
    arguments = "workflow", EXAMPLES / "watchdog.yaml", "-i", "tests=cat done"
    assert chimera(*arguments).exit_code == 0
    assert Path("done").exists()
    assert "No such file" in server.requests[0].text
    server.requests.clear()
    assert (chimera(*arguments).exit_code, server.requests) == (0, [])
