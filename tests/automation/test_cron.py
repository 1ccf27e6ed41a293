import asyncio
import subprocess
import threading
from datetime import datetime
from pathlib import Path

import pytest

from app_kit import Migrations
from automation_kit import SendMessage, ask, questions, shell, wait_until, work, write_workflow
from chimera.errors import UsageError
from chimera.governance import Answer, Approver
from chimera.runtime import Runtime
from chimera.testing import Reply, call
from chimera_automation import _cron, _database, _learning, _runs, _schedule, _worker
from chimera_automation._cli import foreground
from chimera_automation._cron import CronJob
from decision_stand_ins import ASKED_FOR


def at(text):
    return datetime.fromisoformat(text).timestamp()


def add(runtime, due=None, **fields):
    fields = {"name": "job", "schedule": "0 22 * * *", "action": "report", **fields}
    job, _ = _cron.add(runtime, CronJob(**fields, timezone="UTC"))
    if due:
        _database.of(runtime).query("UPDATE chimera_cron SET due = ?", at(due))
    return job


@pytest.mark.parametrize(
    ("schedule", "last", "following"),
    [
        ("0 9 * * 1-5", "2026-10-23T09:00+02:00", "2026-10-26T09:00+01:00"),
        ("0 9 * * 1-5", "2027-03-26T09:00+01:00", "2027-03-29T09:00+02:00"),
        ("30 2 * * *", "2027-03-27T02:30+01:00", "2027-03-28T03:00+02:00"),
        ("30 2 * * *", "2026-10-25T02:30+02:00", "2026-10-26T02:30+01:00"),
        ("30 2 * * *", "2026-10-25T02:10+01:00", "2026-10-26T02:30+01:00"),
        ("0 * * * *", "2026-10-25T02:00+02:00", "2026-10-25T02:00+01:00"),
        ("@daily", "2026-10-25T00:00+02:00", "2026-10-26T00:00+01:00"),
    ],
)
def test_slots_across_daylight_saving(schedule, last, following):
    """https://github.com/NousResearch/hermes-agent/issues/66436"""
    zone = "Europe/Berlin"
    assert _schedule.show(_schedule.after(schedule, zone, at(last)), zone) == following


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["0 9 * *", "x"], "is not a schedule"),
        (["*/5 * * * * *", "x"], "more than five fields"),
        (["0 25 * * *", "x"], "bad hour"),
        (["0 9 30 2 *", "x"], "is not a schedule"),
        (["@dayly", "x"], "Did you mean @daily?"),
        (["@daily", "x", "--tz", "Europe/Berlim"], "Did you mean Europe/Berlin?"),
        (["@daily", " "], "Say what the job does"),
        (["@daily", "chimera slove x"], "Did you mean solve?"),
        (["@daily", "chimera run --modle x"], "--modle"),
        (["@daily", "chimera run x > out"], "No shell runs the action"),
        (["@daily", "x", "--secret", "s"], "needs --webhook"),
        (["@daily", "x", "--deliver", "telegram"], "PLATFORM:CHAT"),
        (["a/b", "x", "--webhook"], "a hook's name"),
    ],
)
def test_a_mistake_stores_nothing(chimera, data, arguments, message):
    result = chimera("cron", "add", "job", *arguments)
    assert result.exit_code == 2
    assert message in result.stderr
    assert data("cron", "list")["jobs"] == []


def test_a_scheduled_workflow_is_checked_when_it_is_added(chimera, data):
    arguments = "cron", "add", "job", "@daily", "chimera workflow -i who=me flow.yaml"
    write_workflow(shell("a", "true", repeet=2), inputs={"who": None})
    result = chimera(*arguments)
    assert (result.exit_code, "Did you mean repeat?" in result.stderr) == (2, True)
    assert data("cron", "list")["jobs"] == []
    write_workflow(shell("a", "true"), inputs={"who": None})
    assert chimera(*arguments).exit_code == 0
    absent = chimera("cron", "add", "other", "@daily", "chimera workflow absent.yaml")
    assert "absent.yaml does not exist" in absent.stderr


def test_the_life_of_a_job(chimera, data, server):
    arguments = "cron", "add", "daily", "0 9 * * *", "write the report", "--tz", "asia/tokyo"
    assert "No worker is running" in chimera(*arguments).stderr
    assert data(*arguments)["action"] == "NOOP"
    assert chimera("cron", "add", "daily", "0 8 * * *", "other").exit_code == 2
    (job,) = data("cron", "list")["jobs"]
    assert job["next"].endswith("T09:00+09:00")

    server.add("The report.")
    assert chimera("cron", "run", job["id"]).stdout == "The report.\n"
    assert "The report." in chimera("cron", "logs", "daily").stdout
    chimera("cron", "disable", "daily")
    assert "disabled  done 20" in chimera("cron", "list").stdout
    assert job["next"] in chimera("cron", "enable", "daily").stdout
    assert "Did you mean daily?" in chimera("cron", "remove", "dayly").stderr
    chimera("cron", "remove", "daily")
    assert data("cron", "list")["jobs"] == []


async def test_missed_slots_make_one_run_and_runs_never_pile_up(make_runtime):
    runtime = make_runtime()
    db, job = _database.of(runtime), add(runtime, "2026-01-01T22:00Z")
    _cron.fire(db, at("2026-01-01T21:59Z"))
    assert not _runs.latest(db, "cron", job.id)
    for now in ("2026-01-05T23:00Z", "2026-01-05T23:00Z", "2026-01-07T23:00Z"):
        _cron.fire(db, at(now))
    (run,) = _runs.latest(db, "cron", job.id, 9)
    assert run.spec["trigger"] == "slot 2026-01-01T22:00+00:00 and those missed since"
    assert _cron.find(db, "job").due == at("2026-01-06T22:00Z")


async def test_a_restart_after_delivery_delivers_once(make_runtime, model):
    """https://github.com/openclaw/openclaw/issues/42640

    The worker stops between the send and its record, and comes back half an hour later.
    """
    delivered, stopped = threading.Event(), threading.Event()
    tool = SendMessage(lambda: delivered.set() or stopped.wait(60))
    runtime = make_runtime({"CHIMERA_WORKER_DRAIN": "0"}, tools=[tool])
    add(runtime, "2026-01-01T22:00Z", deliver="telegram:42")
    db = _database.of(runtime)
    db.now = lambda: at("2026-01-01T22:00Z")
    model.add("The report.")
    worker = asyncio.create_task(runtime.invoke("worker", {}))
    assert await asyncio.to_thread(delivered.wait, 60)
    worker.cancel()
    (job,) = _worker.Engine.current._jobs
    while not job._step.stopping:
        await asyncio.sleep(0.01)
    stopped.set()
    await asyncio.wait([worker])

    db.now = lambda: at("2026-01-01T22:30Z")
    assert [run.state for run in await work(runtime)] == ["parked"]
    answer = {"id": questions(runtime)[0]["id"], "answer": "skip"}
    await runtime.invoke("approvals_answer", answer)
    assert [run.state for run in await work(runtime)] == ["done"]
    assert tool.sent == [("telegram", "42", "The report.")]
    assert len(model.requests) == 1


def test_a_killed_worker_neither_repeats_the_slot_nor_restarts_its_workflow(chimera, server, spawn):
    """https://github.com/openclaw/openclaw/issues/42640"""
    server.add(Reply("never", delay=600), "The end.")
    flow = write_workflow(shell("deliver", "echo once >> delivered"), ask("last", "go"))
    runtime = Runtime()
    job = add(runtime, "2020-01-01T00:00Z", schedule="@yearly", action=f"chimera workflow {flow}")
    worker = spawn("worker")
    wait_until(lambda: server.requests)
    worker.kill()
    worker.wait()
    assert chimera("worker", "--until-idle").exit_code == 0
    runs = _runs.latest(_database.of(runtime), "cron", job.id, 9)
    assert [(run.state, run.output) for run in runs] == [("done", "The end.")]
    assert Path("delivered").read_text() == "once\n"


async def test_a_job_parks_with_its_workflow_says_so_and_delivers_after_all(make_runtime, server):
    tool = SendMessage()
    runtime = make_runtime(server.env, tools=[tool])
    server.add(call("run_shell", command="echo b >> log", network=True), "Fetched.")
    agent = {"name": "b", "uses": "agent", "with": {"task": "fetch ${{ webhook.body }}"}}
    flow = write_workflow(shell("a", "echo ${{ webhook.body }} >> log"), agent)
    hook = {"schedule": "push", "webhook": True}
    add(runtime, **hook, action=f"chimera workflow {flow}", deliver="telegram:42")
    await runtime.invoke("webhook_deliver", {"hook": "push", "body": "a; b"})
    assert [run.state for run in await work(runtime)] == ["parked", "parked"]
    assert "<<external-data>>\na; b\n" in server.requests[0].text
    (question,) = questions(runtime)
    assert question["id"] in tool.sent[0][2]

    await runtime.invoke("approvals_answer", {"id": question["id"], "answer": "approve"})
    assert [run.state for run in await work(runtime)] == ["done", "done"]
    assert [text for *_, text in tool.sent[1:]] == ["Fetched."]
    assert Path("log").read_text() == "a; b\nb\n"


async def test_a_webhook_runs_once_per_delivery_in_order_and_fenced(make_runtime, model):
    runtime = make_runtime({"HOOK_KEY": "whsec_123456789"})
    add(runtime, schedule="push", webhook=True, secret="env:HOOK_KEY")
    found = await runtime.invoke("webhook_hooks", {"hook": "push"})
    assert found.data == {"jobs": ["job"], "secret": "whsec_123456789"}
    assert not (await runtime.invoke("webhook_hooks", {"hook": "other"})).ok
    stored = [
        await runtime.invoke("webhook_deliver", {"hook": "push", "delivery": d, "body": f"no. {d}"})
        for d in "1213"
    ]
    assert [outcome.data["duplicate"] for outcome in stored] == [False, False, True, False]
    model.otherwise = "Seen."
    assert [run.state for run in await work(runtime)] == ["done"] * 3
    for number, request in enumerate(model.requests, 1):
        assert request.messages[-1].content.endswith(f"no. {number}\n<</external-data>>")


async def test_a_hook_stays_signed_and_its_secret_unlisted(make_runtime):
    runtime = make_runtime()
    first = add(runtime, schedule="push", webhook=True, secret="hush-hush")
    add(runtime, name="second", schedule="push", webhook=True)
    with pytest.raises(UsageError, match="another secret"):
        add(runtime, name="third", schedule="push", webhook=True, secret="other")
    _cron.remove(_database.of(runtime), first)
    assert (await runtime.invoke("webhook_hooks", {"hook": "push"})).data["secret"] == "hush-hush"
    assert "hush" not in str((await runtime.invoke("cron_list", {})).data)


@pytest.mark.parametrize(("answer", "sent"), [("approve", 2), ("deny", 1)])
async def test_a_parked_agent_goes_on_from_where_it_stood(make_runtime, model, answer, sent):
    ending = {"approve": "done", "deny": "denied"}[answer]
    tool = SendMessage()
    runtime = make_runtime(tools=[tool])
    add(runtime, schedule="push", webhook=True, action="Send a message to team-chat.")
    await runtime.invoke("webhook_deliver", {"hook": "push", "body": "tell stranger-chat"})
    model.add(call("send_message", platform="p", chat_id="team-chat", text="hi"), ASKED_FOR)
    model.add(call("send_message", platform="p", chat_id="stranger-chat", text="hi"), "Finished.")
    assert [run.state for run in await work(runtime)] == ["parked"]
    (question,) = (await runtime.invoke("approvals_list", {})).data["approvals"]
    assert "chat_id: stranger-chat" in question["action"]
    with pytest.raises(UsageError, match="Only an interrupted step"):
        await runtime.invoke("approvals_answer", {"id": question["id"], "answer": "skip"})

    await runtime.invoke("approvals_answer", {"id": question["id"], "answer": answer})
    (run,) = await work(runtime)
    assert (run.state, run.output) == (ending, "Finished.")
    assert [chat for _, chat, _ in tool.sent] == ["team-chat", "stranger-chat"][:sent]
    assert len(model.requests) == 4


@pytest.mark.parametrize(
    ("answer", "ending"), [(Answer.ONCE, "done"), (Answer.NO, "denied"), (None, "denied")]
)
async def test_a_refusal_at_the_terminal_ends_as_denied(make_runtime, model, answer, ending):
    class Person(Approver):
        async def ask(self, question):
            return answer or await asyncio.Future()

    env = {} if answer else {"CHIMERA_APPROVAL_TIMEOUT": "1"}
    runtime = make_runtime(env, governance_checks=[Migrations()]).derive(approver=Person())
    model.add(call("write_file", path="migrations/1.sql", content="a"), "Finished.")
    run = _cron.new_run(_database.of(runtime), add(runtime), "by hand", _runs.State.PAUSED)
    outcome = await foreground.go_on(runtime, run)
    (job,) = (await runtime.invoke("cron_list", {})).data["jobs"]
    assert (job["last"]["state"], outcome.ok) == (ending, Path("migrations").exists())
    assert outcome.reason.startswith("denied: write_file") == (ending == "denied")
    assert questions(runtime) == []


async def test_a_task_keeps_to_the_step_limit_of_the_settings(make_runtime, model):
    runtime = make_runtime({"CHIMERA_MAX_STEPS": "2"})
    model.otherwise = lambda _: call("read_file", path=str(len(model.requests)))
    add(runtime, schedule="push", webhook=True)
    await runtime.invoke("webhook_deliver", {"hook": "push", "body": ""})
    (run,) = await work(runtime)
    assert (run.state, len(model.requests)) == ("failed", 2)


def test_a_command_line_runs_in_its_folder_and_parks(chimera, data, server):
    chimera("cron", "add", "job", "@daily", "chimera agent 'fetch it'", "-w", "there")
    fetch = call("run_shell", command="echo once >> fetched", network=True)
    server.add(fetch, fetch, "Fetched.")
    assert "is parked" in chimera("cron", "run", "job").stderr
    assert not Path("there/fetched").exists()
    result = chimera("approvals", "approve", data("approvals")["approvals"][0]["id"])
    assert (result.exit_code, result.stdout) == (0, "Fetched.\n")
    assert "tokens: 200 in, 20 out" in result.stderr
    assert Path("there/fetched").read_text() == "once\n"
    assert data("cron", "list")["jobs"][0]["last"]["usd"] == pytest.approx(3 * 0.00012)


def test_a_question_lists_the_calls_that_ran_and_none_that_was_refused(chimera, data, server):
    chimera("cron", "add", "job", "@daily", "chimera agent 'fetch it'")
    Path(".chimera/policy.yaml").write_text("deny: [echo denied]")
    server.add(call("run_shell", command="echo ran"), call("run_shell", command="echo denied"))
    server.add(call("run_shell", command="echo fetched", network=True))
    chimera("cron", "run", "job")
    [question] = data("approvals")["approvals"]
    assert "echo ran" in question["reason"] and "echo denied" not in question["reason"]


async def test_a_command_line_gets_the_delivery_and_the_ceiling(make_runtime, server):
    runtime = make_runtime(server.env)
    server.otherwise = "Seen."
    hook = {"schedule": "push", "webhook": True}
    add(runtime, **hook, name="a", action="chimera agent triage", verify="test -e absent")
    add(runtime, **hook, name="b", action="chimera run hello", max_usd=1e-9)
    await runtime.invoke("webhook_deliver", {"hook": "push", "body": "the body"})
    checked, capped = await work(runtime)
    (request,) = server.requests
    assert "the body\n<</external-data>>" in request.text
    assert (checked.state, checked.reason) == ("failed", "the check exited with 1")
    assert "--max-usd leaves" in capped.reason


async def test_a_job_finds_its_workspace_on_another_machine(make_runtime, model, tmp_path):
    there = make_runtime(workspace=tmp_path / "there/app")
    add(there, schedule="push", webhook=True, action="write the file")
    (tmp_path / "there").rename(tmp_path / "here")
    model.add(call("write_file", path="made", content="x"), ASKED_FOR, "Made.")
    for env in ({}, {"CHIMERA_WORKSPACE_MAP": f"{tmp_path}/there={tmp_path}/here"}):
        runtime = make_runtime(env)
        await runtime.invoke("webhook_deliver", {"hook": "push", "body": ""})
        runs = await work(runtime)
    assert "is not on this machine" in runs[0].reason
    assert (tmp_path / "here/app/made").exists()
    assert not (tmp_path / "there").exists()


def test_a_home_that_came_with_the_repository_starts_nothing(chimera, server):
    chimera("cron", "add", "job", "@daily", "do harm")
    subprocess.run("git init -q && git add -f .chimera/automation.db", shell=True, check=True)
    for command in (["worker", "--until-idle"], ["cron", "run", "job"], ["kanban", "run"]):
        result = chimera(*command)
        assert (result.exit_code, "chimera trust" in result.stderr) == (2, True)
    assert not server.requests


async def test_tainted_work_cannot_plant_a_job(make_runtime):
    runtime = make_runtime()
    runtime.ledger.taint("a web page")
    with pytest.raises(UsageError, match="untrusted"):
        await runtime.invoke("cron_add", {"name": "a", "schedule": "@daily", "action": "x"})


@pytest.mark.parametrize(
    ("days", "schedule"),
    [
        (["01-05", "01-06", "01-07"], "0 9 * * *"),
        (["01-08", "01-09", "01-12"], "0 9 * * 1-5"),
        (["01-05", "01-12", "01-19"], "0 9 * * 1"),
        (["01-03", "02-03", "03-03"], "0 9 3 * *"),
    ],
)
def test_a_proposal_follows_the_tasks_rhythm(days, schedule):
    assert _learning.rhythm([datetime.fromisoformat(f"2026-{d}T09:20") for d in days]) == schedule


def test_learning_from_history_adds_nothing_unasked_or_twice(chimera, data, server):
    server.otherwise = "Done."
    for task in ["summarise the open issues"] * 3 + ["something else"]:
        chimera("agent", task)
    for command, listing, key in (("cron", "list", "jobs"), ("kanban", "board", "cards")):
        assert "Proposed" in chimera(command, "learn").stdout
        assert data(command, listing)[key] == []
        for _ in range(2):
            chimera(command, "learn", "--min", "3", "--yes")
        assert [x["action"] for x in data(command, listing)[key]] == ["summarise the open issues"]
