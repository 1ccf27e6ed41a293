"""Time the embedded model: loading, reading, writing, and copying with and without speculation.

python benchmarks/embedded_speed.py [MODEL]
"""

import inspect
import os
import sys
import textwrap
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

from chimera.settings import Settings
from chimera_provider_local import _generate
from chimera_provider_local._network import Network, Stop
from chimera_provider_local._settings import cache_folder
from chimera_provider_local._source import locate
from chimera_provider_local._store import prepare
from chimera_provider_local._text import Text

COPIED = 96


@contextmanager
def timed(label: str, tokens: int = 0) -> Iterator[None]:
    wall, cpu = time.perf_counter(), time.process_time()
    yield
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    rate = f", {tokens} tokens, {tokens / wall:.1f} a second" if tokens else ""
    print(f"{label}: {wall:.1f} s, {cpu:.1f} CPU-s{rate}", flush=True)


def main(model: str = "local") -> None:
    folder = prepare(locate(model, Path.cwd()), cache_folder(Settings()), lambda progress: None)
    with timed("load"):
        network, text = Network(folder), Text(folder)
    source = inspect.getsource(textwrap.indent) + inspect.getsource(textwrap.shorten)
    turns = [("user", f"```python\n{source}```\nRepeat this code exactly, in a code fence.")]
    prompt = text.encode(turns, thinking=False)

    def reply(limit: int) -> list[int]:
        cache, stop = network.cache_for(prompt), Stop()
        rows = network.read(cache, prompt[len(cache.tokens) :], stop, lambda done: None)
        tokens = _generate.generate(network, cache, rows, limit, _generate.Sampler(), stop)
        return [token.id for token in tokens]

    with timed("read", len(prompt)):
        reply(1)
    with timed("write", COPIED), mock.patch.object(_generate, "guess", return_value=[]):
        plain = reply(COPIED)
    with timed("write, speculating", COPIED):
        speculated = reply(COPIED)
    print(f"same reply: {plain == speculated}; {os.cpu_count()} cores")


if __name__ == "__main__":
    main(*sys.argv[1:2])
