"""Time the embedded model beside llama.cpp: reading, and writing with and without guessing.

python benchmarks/embedded_speed.py [--llama-server PROGRAM] [--gguf FILE] [--threads N]

Both get the same prompt tokens and threads, and take turns. llama.cpp runs the same checkpoint
as Q8_0, which is converted to FILE if that is missing. Use a build made for your processor:
conda-forge's has no AVX, and is several times slower. It runs on Linux.
"""

import argparse
import inspect
import os
import runpy
import socket
import statistics
import subprocess
import textwrap
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from unittest import mock

import httpx

from chimera.settings import Settings
from chimera_provider_local import _generate
from chimera_provider_local._network import Cache, Network, Stop
from chimera_provider_local._settings import cache_folder
from chimera_provider_local._source import SMALL_FILES, locate
from chimera_provider_local._store import prepare
from chimera_provider_local._text import Text

WRITTEN = 48
# llama.cpp's own guessing. Its default waits for 12 matching tokens, too late for a short reply.
LOOKUP = "--spec-type ngram-simple --spec-ngram-simple-size-n 3 --spec-ngram-simple-size-m 23"


class Ours:
    """Chimera's runtime, in this process."""

    def __init__(self, network: Network, guess: Callable[..., list[int]]) -> None:
        self._network, self.guess, self._cache = network, guess, Cache(network.shape)

    def cpu_seconds(self) -> float:
        return time.process_time()

    def reply(self, prompt: list[int], limit: int, *, cached: bool) -> list[int]:
        network, cache, stop = self._network, self._cache, Stop()
        del cache.tokens[len(prompt) - 1 if cached else 0 :]
        rows = network.read(cache, prompt[len(cache.tokens) :], stop, lambda done: None)
        with mock.patch.object(_generate, "guess", self.guess):
            tokens = _generate.generate(network, cache, rows, limit, _generate.Sampler(), stop)
            return [token.id for token in tokens]


class Theirs:
    """A running llama-server."""

    def __init__(self, pid: int, client: httpx.Client) -> None:
        self._pid, self._client = pid, client

    def cpu_seconds(self) -> float:
        fields = Path(f"/proc/{self._pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def reply(self, prompt: list[int], limit: int, *, cached: bool) -> list[int]:
        body = {"prompt": prompt, "n_predict": limit, "cache_prompt": cached}
        body |= {"temperature": 0, "return_tokens": True}
        return self._client.post("/completion", json=body).raise_for_status().json()["tokens"]


@contextmanager
def llama(options: argparse.Namespace, flags: str = "") -> Iterator[Theirs]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    flags += f" --port {port} -t {options.threads} -c 1024 -np 1"
    flags += " --no-mmap --offline --log-disable"
    client = httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=None, trust_env=False)
    command = [options.llama_server, "-m", options.gguf, *flags.split()]
    with client, subprocess.Popen(command) as server:
        try:
            while not is_ready(client):
                if server.poll() is not None:
                    raise SystemExit("llama-server did not start.")
                time.sleep(0.2)
            yield Theirs(server.pid, client)
        finally:
            server.kill()


def is_ready(client: httpx.Client) -> bool:
    with suppress(httpx.TransportError):
        return client.get("/health").is_success
    return False


def race(
    work: str, pair: list[Ours | Theirs], prompt: list[int], written: int, rounds: int
) -> None:
    """Print the median speed of each side. With nothing `written`, the work is to read."""
    count, rates, replies = written or len(prompt), defaultdict(list), []
    for side in pair * rounds:
        wall, cpu = time.perf_counter(), side.cpu_seconds()
        replies.append(side.reply(prompt, written or 1, cached=bool(written)))
        rates[side, "second"].append(count / (time.perf_counter() - wall))
        rates[side, "CPU-second"].append(count / (side.cpu_seconds() - cpu))
    if any(len(reply) != (written or 1) for reply in replies):
        raise SystemExit("A reply ended early, so the two did not do the same work.")
    print(f"{work}, {count} tokens; all replies the same: {len(set(map(tuple, replies))) == 1}")
    for unit in ("second", "CPU-second"):
        ours, theirs = (statistics.median(rates[side, unit]) for side in pair)
        print(f"  a {unit}: {ours:.1f}, llama.cpp {theirs:.1f}, {ours / theirs:.2f}x", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", default="local")
    parser.add_argument("--llama-server", default="llama-server")
    parser.add_argument("--gguf", type=Path, default=Path("model-Q8_0.gguf"))
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()

    source = locate(options.model, Path.cwd())
    folder = prepare(source, cache_folder(Settings()), lambda progress: None)
    if not options.gguf.exists():
        source.fetch(SMALL_FILES, lambda progress: None)
        converter = runpy.run_path(str(Path(__file__).parents[1] / "tests/support/gguf_files.py"))
        converter["convert"](source.fetch_weights(lambda progress: None), options.gguf)
    code = inspect.getsource(textwrap.indent)
    turns = [("user", f"```python\n{code}```\nRepeat this code exactly, in a code fence.")]
    prompt = Text(folder).encode(turns, thinking=False)

    started = time.process_time()
    network = Network(folder, options.threads)
    print(f"Load: {time.process_time() - started:.1f} CPU-seconds; {options.threads} threads")
    ours = Ours(network, lambda history, limit: [])
    with llama(options) as theirs:
        race("Read", [ours, theirs], prompt, 0, options.rounds)
        race("Write", [ours, theirs], prompt, WRITTEN, options.rounds)
    ours.guess = _generate.guess
    with llama(options, LOOKUP) as theirs:
        theirs.reply(prompt, 1, cached=False)
        race("Write with guessing", [ours, theirs], prompt, WRITTEN, options.rounds)


if __name__ == "__main__":
    main()
