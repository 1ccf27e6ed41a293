"""Finding the facts that match a query, by its words and by its meaning."""

from __future__ import annotations

import asyncio
import logging
import threading
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from chimera import blocking
from chimera.errors import ChimeraError
from chimera.events import Notice, Progress
from chimera_memory import _encoder
from chimera_memory._encoder import Encoder
from chimera_memory._facts import Fact, Facts
from chimera_memory._memory import Memory

if TYPE_CHECKING:
    from chimera.runtime import Runtime

_CLOSE = 0.3
"""The cosine from which a fact is about what the query is about."""
_WORDS_WEIGHT = 0.3
"""What the best match of words adds to a fact's cosine."""
_BATCH = 16
_QUIET = 200
_WORTH_WAITING_FOR = 3000
_HEAD_START_SECONDS = 2.0

_log = logging.getLogger(__name__)


class Match(NamedTuple):
    fact: Fact
    score: float
    close: bool
    """It is near the query in meaning. If not, it has some of its words."""


def find(memory: Memory, query: str, limit: int) -> list[Match]:
    """Return the best matches first. The model is loaded only if there are facts to search."""
    stores = [store for store in memory.stores() if store.newest(1)]
    encoder = _encoder.load(memory.runtime) if stores and query.strip() else None
    vector = encoder.encode(query) if encoder else None
    matches = []
    by_words = {store: store.scored(query, limit) for store in stores}
    best = max((score for scores in by_words.values() for score in scores.values()), default=1)
    for store, words in by_words.items():
        cosines: dict[int, float] = {}
        if encoder and vector is not None:
            _catch_up(memory.runtime, encoder, store)
            cosines = store.vectors.nearest(vector, also=words)
        close = {number for number, cosine in cosines.items() if cosine >= _CLOSE}
        scores = {
            number: cosines.get(number, _CLOSE) + _WORDS_WEIGHT * words.get(number, 0) / best
            for number in [*words, *close]
        }
        ranked = sorted(scores, key=lambda number: -scores[number])[:limit]
        matches += [Match(f, scores[f.id], f.id in close) for f in store.numbered(ranked)]
    return sorted(matches, key=lambda match: -match.score)[:limit]


def search(memory: Memory, query: str, limit: int) -> list[Fact]:
    return [match.fact for match in find(memory, query, limit)]


def encode_all(runtime: Runtime, encoder: Encoder, stores: Sequence[Facts]) -> int:
    """Give every waiting fact its vector, with progress if there are many. Return how many."""
    total, done = sum(store.vectors.count_waiting() for store in stores), 0
    for store in stores:
        while not blocking.interrupted() and (count := _encode_some(encoder, store)):
            done += count
            if total > _QUIET:
                runtime.emit(Progress("Indexing facts by meaning", min(done, total), total))
    return done


def _encode_some(encoder: Encoder, store: Facts) -> int:
    texts = store.vectors.waiting(_BATCH)
    if texts:
        store.vectors.put({number: encoder.encode(text) for number, text in texts.items()})
    return len(texts)


def _catch_up(runtime: Runtime, encoder: Encoder, store: Facts) -> None:
    """Encode the facts that are new since the last search: a few now, a great many meanwhile."""
    waiting = store.vectors.count_waiting(_WORTH_WAITING_FOR + 1)
    if waiting > _WORTH_WAITING_FOR:
        key = f"memory.backlog.{store.personal}.{runtime.scope}"
        runtime.shared(key, lambda: _Backlog(runtime, encoder, store), _Backlog.stop)
    elif waiting:
        encode_all(runtime, encoder, [store])


class _Backlog:
    """Encodes a store's waiting facts in the background, newest first, until the runtime ends."""

    def __init__(self, runtime: Runtime, encoder: Encoder, store: Facts) -> None:
        text = "Many facts are found only by their words so far. `chimera memory index` ends that."
        runtime.emit(Notice(text))
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._work, args=(encoder, store), daemon=True)
        self._thread.start()

    def _work(self, encoder: Encoder, store: Facts) -> None:
        self._stopping.wait(_HEAD_START_SECONDS)  # The turn that is starting comes first.
        try:
            while not self._stopping.is_set() and _encode_some(encoder, store):
                pass
        except ChimeraError:  # The next search that writes reports it.
            _log.debug("indexing by meaning stopped", exc_info=True)

    async def stop(self) -> None:
        self._stopping.set()
        await asyncio.to_thread(self._thread.join)
