"""A chat's remembered facts follow it between gateways that share a database.

Memory is searched in each home, so each keeps a copy. The database also notes which facts a home
had when it last looked, which tells a fact that was forgotten from one that has yet to arrive.
"""

from __future__ import annotations

import hashlib
import json
import os
from functools import cached_property
from typing import TYPE_CHECKING

from chimera import files
from chimera.capabilities import MEMORY_SEARCH
from chimera.contracts import Capability
from chimera.governance import Ledger
from chimera_server._store import Store

if TYPE_CHECKING:
    from chimera.runtime import Runtime

_MOST_FACTS = 1_000_000


class SharedFacts:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime, self._store = runtime, Store.of(runtime)
        # A home that came with a repository must not pass its facts off as a chat's own.
        self.wanted = (
            self._store.shared
            and runtime.settings.home_trusted
            and "memory_search" in runtime.all(Capability)
        )

    async def exchange(self, chat: str) -> None:
        """Give what this home has added and forgotten, and take what the others have."""
        query = self._store.query
        # Read first and written last, so that it never lists a fact that either side never had.
        sql = "SELECT digests FROM chimera_fact_copies WHERE chat = ? AND home = ?"
        before = {word for row in await query(sql, chat, self._home) for word in row[0].split()}
        here = await self._here(chat)
        for digest in here.keys() - before:
            sql = "INSERT INTO chimera_facts VALUES (?, ?, ?) ON CONFLICT DO NOTHING"
            await query(sql, chat, digest, here[digest][1])
        for digest in before - here.keys():
            await query("DELETE FROM chimera_facts WHERE chat = ? AND digest = ?", chat, digest)
        sql = "SELECT digest, fact FROM chimera_facts WHERE chat = ?"
        shared: dict[str, str] = dict(await query(sql, chat))
        for digest in here.keys() - shared.keys():
            await self._view(chat).invoke("memory_forget", {"id": here[digest][0]})
        for digest in shared.keys() - here.keys():
            text, kind, trusted = json.loads(shared[digest])
            view = self._view(chat, trusted=trusted)
            await view.invoke("memory_add", {"text": text, "kind": kind})
        if shared.keys() != before:
            await query(
                "INSERT INTO chimera_fact_copies VALUES (?, ?, ?)"
                " ON CONFLICT (chat, home) DO UPDATE SET digests = excluded.digests",
                *(chat, self._home, " ".join(shared)),
            )

    async def _here(self, chat: str) -> dict[str, tuple[int, str]]:
        """Return the id and stored form of each of this home's facts, by digest."""
        found = await MEMORY_SEARCH.invoke(self._view(chat), {"limit": _MOST_FACTS})
        forms = (
            (fact["id"], json.dumps([fact["text"], fact["kind"], fact["trusted"]]))
            for fact in found.data["facts"]
        )
        return {hashlib.sha256(form.encode()).hexdigest()[:32]: (id, form) for id, form in forms}

    def _view(self, chat: str, *, trusted: bool = True) -> Runtime:
        ledger = Ledger(sources=[] if trusted else ["memory"])
        return self._runtime.derive(quiet=True, scope=chat, ledger=ledger)

    @cached_property
    def _home(self) -> str:
        """A name for this home, which stays when it is moved."""
        path = self._runtime.home / "server.id"
        with files.locked(path):
            if not path.exists():
                files.write_atomic(path, os.urandom(16).hex())
            return path.read_text().strip()
