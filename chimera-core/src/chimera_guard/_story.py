"""One run's story, put together from the audit log, the receipts, the thread and the snapshots."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field
from datetime import datetime
from typing import TYPE_CHECKING, Any

from chimera import blocking
from chimera.errors import UsageError, did_you_mean
from chimera.snapshots import Snapshots
from chimera.spending import Tally
from chimera.threads import thread_store
from chimera_guard import _audit

if TYPE_CHECKING:
    from chimera.models import Receipt
    from chimera.runtime import Runtime

Record = dict[str, Any]

_ENDINGS = {
    "done": "finished, with no check",
    "steps": "stopped at the limit of steps",
    "budget": "stopped at a spending ceiling",
    "context": "stopped with the context window full",
    "length": "cut short",
    "filtered": "cut short by the provider's filter",
}


@dataclass
class Story:
    run_id: str
    started: str = ""
    command: str = ""
    thread: str | None = None
    request: str = ""
    answer: str = ""
    verdict: str = ""
    check: str = ""
    attempts: list[Record] = field(default_factory=list)
    decisions: list[Record] = field(default_factory=list)
    receipts: list[Record] = field(default_factory=list)
    snapshots: list[Record] = field(default_factory=list)
    cost: str = ""
    usd: float = 0.0


def runs(runtime: Runtime) -> list[Record]:
    """Return a line about each run that called a model or a tool, oldest first."""
    found: dict[str, Record] = {}
    tallies: dict[str, Tally] = {}
    receipts = _receipts(runtime)
    lines = [vars(receipt) for receipt in receipts]
    lines += _audit.records(runtime.settings.home)
    for line in sorted((line for line in lines if line.get("run_id")), key=_time):
        run = found.setdefault(line["run_id"], {"run_id": line["run_id"], "started": line["time"]})
        for name in ("command", "thread"):
            run[name] = run.get(name) or line.get(name)
    for receipt in receipts:
        tallies.setdefault(receipt.run_id or "", Tally()).add(receipt)
    return [{**run, "cost": tallies.get(id, Tally()).cost} for id, run in found.items()]


def find(runtime: Runtime, typed: str) -> Record:
    """Return the run with this id, or with an id that begins so. "last" is the newest."""
    known = {run["run_id"]: run for run in runs(runtime)}
    if typed in known:
        return known[typed]
    if typed == "last" and known:
        return list(known.values())[-1]
    fitting = [id for id in known if typed and id.startswith(typed.lower())]
    if len(fitting) > 1:
        raise UsageError(f"{typed} could be {' or '.join(fitting[:5])}. Give more of the id.")
    if not fitting:
        hint = did_you_mean(typed, known) or " `chimera audit --runs` lists them."
        raise UsageError(f"There is no run {typed[:80]} in {runtime.settings.home}.{hint}")
    return known[fitting[0]]


async def tell(runtime: Runtime, typed: str) -> Story:
    """Return a run's story, with every configured secret masked."""
    run, home = find(runtime, typed), runtime.settings.home
    story = Story(run["run_id"], run["started"], run["command"] or "", run["thread"])
    receipts = [receipt for receipt in _receipts(runtime) if receipt.run_id == story.run_id]
    total = Tally.of(receipts)
    story.receipts, story.cost, story.usd = [asdict(r) for r in receipts], str(total), total.usd
    story.decisions = [d for d in _audit.decisions(home) if d.get("run_id") == story.run_id][::-1]
    if story.thread:
        await _add_thread(runtime, story, story.thread)
    for record in _audit.records(home):
        if record.get("run_id") == story.run_id:
            _add_ending(story, record)
    story.verdict = story.verdict or _verdict_without_ending(story)
    story.snapshots = await blocking.in_thread(lambda: _snapshots(runtime, story.run_id))
    return Story(**runtime.settings.redact_all(asdict(story)))


def _receipts(runtime: Runtime) -> list[Receipt]:
    if not runtime.settings.home.exists():  # Asking the store would create it.
        return []
    return list(runtime.spending.receipts())


def _time(line: Record) -> datetime:
    return datetime.fromisoformat(line["time"])


async def _add_thread(runtime: Runtime, story: Story, thread: str) -> None:
    records, _ = await thread_store(runtime).read(thread)
    is_ours = False
    for record in records:
        if record.get("type") == "turn":
            is_ours = record.get("run_id") == story.run_id
        if not is_ours:
            continue
        if record["type"] == "turn":
            story.request = record["request"]
        elif record["type"] == "message" and record["message"].get("role") == "assistant":
            story.answer = record["message"].get("content") or ""
        elif record["type"] == "end":
            story.verdict = _ending(record["stop"])


def _add_ending(story: Story, record: Record) -> None:
    if record["kind"] == "attempt":
        story.attempts.append(record)
    elif record["kind"] == "task_finished":
        story.request = story.request or record.get("request", "")
        story.answer = story.answer or record.get("text", "")
        story.verdict, story.check = record["status"], record["verify"] or ""
    elif record["kind"] == "turn_finished" and not story.attempts:
        story.request = story.request or record.get("request", "")
        story.answer = record.get("text") or story.answer
        story.verdict = _ending(record["stop"])


def _ending(stop: str) -> str:
    return _ENDINGS.get(stop, stop)


def _verdict_without_ending(story: Story) -> str:
    if story.decisions:
        return "no ending is recorded"
    outcomes = [receipt["outcome"] for receipt in story.receipts if receipt["outcome"] != "note"]
    if outcomes and outcomes[-1] in ("failed", "interrupted"):
        return str(outcomes[-1])
    return "the model answered, with no check"


def _snapshots(runtime: Runtime, run_id: str) -> list[Record]:
    found = []
    for journal in Snapshots.of(runtime).of_run(run_id):
        if diff := journal.diff():
            about = {"id": journal.id, "label": journal.label, "reverted": journal.reverted}
            found.append({**about, "diff": diff})
    return found
