"""Every finished turn and solve, in `<home>/history.db`."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from chimera import blocking, search
from chimera.contracts import Listener
from chimera.events import Recorded, TaskFinished, TurnFinished
from chimera_memory import _index, _safety, _topics
from chimera_memory._database import now, project_of, schema, scope_of

if TYPE_CHECKING:
    from chimera.capabilities import RecurringTask
    from chimera.runtime import Runtime

SCHEMA = schema(
    "history.db",
    f"""
        CREATE TABLE turns (
            id INTEGER PRIMARY KEY, scope TEXT NOT NULL, project TEXT NOT NULL, thread TEXT,
            command TEXT NOT NULL, time TEXT NOT NULL, message TEXT NOT NULL, reply TEXT NOT NULL,
            files TEXT NOT NULL, verify TEXT, tainted INTEGER NOT NULL);
        CREATE INDEX turns_by_thread ON turns (thread);
        CREATE INDEX turns_by_scope ON turns (scope);
        {_index.schema("turns")}""",
)

_MAX_CHARACTERS = 20_000
_MAX_FILES = 200
_RECENT = 5000
_MAX_TASK = 1000
_SAME_TASK = 0.85
# What these run was already scheduled, so its recurring is no news.
_UNATTENDED = ("cron", "kanban", "worker", "workflow", "project")


class History:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._database = SCHEMA.open(runtime)
        self._scope = scope_of(runtime)
        self._project = project_of(runtime)
        self._index = _index.Index(self._database, "turns", self._scope)

    def add(
        self, message: str, reply: str, files: Sequence[str], tainted: bool, verify: str = ""
    ) -> None:
        runtime = self._runtime
        # Cut after masking, with a margin, so that no credential is cut into an unknown shape.
        message, reply, verify, *names = (
            _safety.redact(runtime.settings, text[: 2 * _MAX_CHARACTERS])[:_MAX_CHARACTERS]
            for text in (message, reply, verify, *files[:_MAX_FILES])
        )
        with self._database.writing():
            row = self._database.add(
                "turns",
                scope=self._scope,
                project=self._project,
                thread=runtime.thread,
                command=runtime.command,
                time=now(),
                message=message,
                reply=reply,
                files=json.dumps(names),
                verify=verify or None,
                tainted=tainted,
            )
            self._index.put(row, "\n".join([message, reply, *names]))

    def search(self, query: str, limit: int, *, everywhere: bool) -> Sequence[Mapping[str, Any]]:
        """Return the best turns, or without a query the newest, of this project or of all."""
        equal = {"scope": self._scope} | ({} if everywhere else {"project": self._project})
        if query.strip():
            return self._index.rows(self._index.search(query, limit, **equal))
        where = " AND ".join(f"{column} = ?" for column in equal)
        sql = f"SELECT * FROM turns WHERE {where} ORDER BY id DESC LIMIT ?"
        return self._database.query(sql, *equal.values(), limit)

    def take_over(self, scope: str) -> None:
        """Make another scope's turns part of this history, and index them under it."""
        with self._database.writing():
            rows = self._database.query(
                "UPDATE turns SET scope = ? WHERE scope = ? RETURNING id, message, reply, files",
                *(self._scope, scope),
            )
            for row in rows:
                texts = [row["message"], row["reply"], *json.loads(row["files"])]
                self._index.put(row["id"], "\n".join(texts))

    def forget_thread(self, thread: str) -> int:
        """Erase a thread's turns. The owner can erase any chat's, and a chat only its own."""
        with self._database.writing():
            rows = self._database.query(
                "DELETE FROM turns WHERE thread = ? AND ? IN ('', scope) RETURNING id",
                *(thread, self._scope),
            )
            for row in rows:
                self._index.remove(row["id"])
        if rows:
            self._index.scrub()
        return len(rows)

    def recurring(self, least: int) -> list[RecurringTask]:
        """Return what was asked `least` times or more in nearly the same words, commonest first."""
        rows = self._database.query(
            "SELECT time, message, verify, project, command FROM turns WHERE scope = ?"
            " AND NOT tainted AND length(message) <= ? ORDER BY id DESC LIMIT ?",
            *(self._scope, _MAX_TASK, _RECENT),
        )
        groups: dict[frozenset[str], list[Any]] = {}
        by_term: dict[str, list[frozenset[str]]] = {}
        for row in rows:
            terms = frozenset(search.keywords(row["message"]))
            if row["command"] in _UNATTENDED or (len(terms) < 2 and not row["verify"]):
                continue
            # Sets this alike share one of any few terms, so the rarest few are enough to ask.
            rarest = sorted(terms, key=lambda term: (len(by_term.get(term, ())), term))
            near = (key for term in rarest[: len(terms) // 3 + 1] for key in by_term.get(term, ()))
            key = next((key for key in near if _topics.likeness(key, terms) >= _SAME_TASK), terms)
            for term in () if key in groups else key:
                by_term.setdefault(term, []).append(key)
            groups.setdefault(key, []).append(row)
        tasks = [_task(group) for group in groups.values() if len(group) >= least]
        safe = (task for task in tasks if not _safety.is_injection(task["task"]))
        return sorted(safe, key=lambda task: -task["count"])


def _task(newest_first: Sequence[Mapping[str, Any]]) -> RecurringTask:
    return {
        "task": newest_first[0]["message"],
        "count": len(newest_first),
        "verify": next((row["verify"] for row in newest_first if row["verify"]), None),
        "times": [row["time"] for row in reversed(newest_first)],
        "project": newest_first[0]["project"],
    }


class Recorder(Listener):
    name = "history"

    async def on_event(self, runtime: Runtime, event: Recorded) -> None:
        if runtime.memory and isinstance(event, TurnFinished) and not event.inner:
            turn = (event.request, event.text, event.changed, event.tainted, "")
        elif runtime.memory and isinstance(event, TaskFinished):
            turn = (event.task, *_result(event), event.tainted, event.verify or "")
        else:
            return
        await blocking.in_thread(lambda: History(runtime).add(*turn))


def _result(task: TaskFinished) -> tuple[str, list[str]]:
    """Return what a solve came to, and the files that it left changed."""
    if task.passed is False:
        reason = task.attempts[-1].reason if task.attempts else "no attempt was made"
        return f"{task.status.capitalize() or 'Failed'}: {reason}", []
    verdict = f"{task.status.capitalize() or 'Unverified'}."
    if task.passed and task.status in ("verified", ""):
        verdict = f"Verified by `{task.verify}`."
    kept = [a.turn for a in task.attempts if a.turn and a.passed is task.passed]
    return (f"{verdict} {kept[-1].text}".strip(), kept[-1].changed) if kept else (verdict, [])
