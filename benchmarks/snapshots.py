"""What a shell step costs among 50,000 files, beside Codex CLI and under each undo mechanism.

    python benchmarks/snapshots.py --peers /tmp/peers [--rounds 5]

A stand-in model asks for `true`, step after step, and times each from its reply to the next
request. The second table gives what a command that writes pays for being watched. Linux only.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Mapping
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from chimera import shell
from chimera.runtime import Runtime
from chimera.settings import Settings
from chimera.snapshots import Snapshots
from peers import configure_codex, peer

FILES, STEPS, WRITES = 50_000, 12, 1000


class Model(BaseHTTPRequestHandler):
    """Asks for `true` so many times, through Chat Completions or the Responses API."""

    steps = STEPS
    times: list[float] = []
    last: dict[str, Any] = {}
    disable_nagle_algorithm = True

    def log_message(self, format: str, *args: Any) -> None:
        """Stay quiet."""

    def do_POST(self) -> None:
        self.times.append(time.perf_counter())
        Model.last = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        step = len(self.times)
        events = _responses(step) if self.path.endswith("/responses") else _completion(step)
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        self.wfile.write("".join(f"data: {json.dumps(event)}\n\n" for event in events).encode())


def _completion(step: int) -> list[dict[str, Any]]:
    function = {"name": "run_shell", "arguments": '{"command": "true"}'}
    call = {"index": 0, "id": f"c{step}", "type": "function", "function": function}
    choice = {"delta": {"tool_calls": [call]}, "finish_reason": "tool_calls"}
    if step > Model.steps:
        choice = {"delta": {"content": "done"}, "finish_reason": "stop"}
    return [{"choices": [choice], "usage": {"prompt_tokens": 1, "completion_tokens": 1}}]


def _responses(step: int) -> list[dict[str, Any]]:
    item: dict[str, Any] = {"type": "function_call", "call_id": f"c{step}", "name": "exec_command"}
    item["arguments"] = '{"cmd": "true"}'
    if step > Model.steps:
        text = {"type": "output_text", "text": "done"}
        item = {"type": "message", "role": "assistant", "content": [text]}
    return [
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": f"r{step}"}},
    ]


def steps(
    command: list[str], success: str, url: str, folder: Path, **settings: str
) -> tuple[float, float]:
    """Return the seconds of the first step, and the median of the others, from a new home."""
    with tempfile.TemporaryDirectory(dir=folder.parent) as home:
        configure_codex(Path(home), url)
        env = {"PATH": os.environ["PATH"], "HOME": home, "CHIMERA_HOME": f"{home}/chimera"}
        env |= {"OPENAI_API_KEY": "stand-in", "CHIMERA_DEFAULT_MODEL": "openai/m"}
        env |= {"CHIMERA_API_BASE": f"{url}/v1", "CHIMERA_PRICES": "openai/m=1/1"}
        env |= {"OLLAMA_API_BASE": url, "CHIMERA_LM_STUDIO_BASE_URL": f"{url}/v1"}
        env |= {"HTTP_PROXY": url, "HTTPS_PROXY": url, "NO_PROXY": "127.0.0.1", **settings}
        Model.times.clear()
        done = subprocess.run(command, cwd=folder, env=env, input=b"", capture_output=True)
    if json.dumps(Model.last).count(success) != Model.steps or done.returncode:
        sys.exit(f"{command} did not run every step:\n{done.stderr.decode()[-2000:]}")
    first, *later = (b - a for a, b in zip(Model.times, Model.times[1:], strict=False))
    return first, statistics.median(later)


def git_status(folder: Path) -> tuple[float]:
    started = time.perf_counter()
    subprocess.run(["git", "status", "--ignored"], cwd=folder, check=True, capture_output=True)
    return (time.perf_counter() - started,)


def writing(folder: Path, *, watched: bool) -> tuple[float, float]:
    """Return the seconds of a command that makes WRITES files, and the CPU time of our own."""
    with tempfile.TemporaryDirectory(dir=folder) as project:
        settings = Settings({"PATH": os.environ["PATH"], "CHIMERA_HOME": f"{folder}/home"})
        runtime = Runtime(settings, workspace=project)
        command = f"for n in $(seq {WRITES}); do echo {time.time()} $n > $n; done"
        journal, started = Snapshots.of(runtime).begin("benchmark"), time.perf_counter()
        used = time.process_time()
        if watched:
            with journal.commands():
                shell.run(runtime, command, timeout=600)
        else:
            shell.run(runtime, command, timeout=600)
        return time.perf_counter() - started, time.process_time() - used


def make_repository(root: Path, files: int) -> Path:
    root.mkdir()
    for number in range(files):
        file = root / f"d{number // 400}" / f"d{number // 20 % 20}" / f"f{number}"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f"line {number % 100}\n" * 50)
    git = ["git", "-C", str(root), "-c", "user.name=b", "-c", "user.email=b@example.invalid"]
    for arguments in ("init -q", "add -A", "commit -q --allow-empty -m start"):
        subprocess.run([*git, *arguments.split()], check=True)
    return root


def report(runs: Mapping[str, Callable[[], tuple[float, ...]]], rounds: int) -> None:
    """Take turns, so that drift hits all alike, and print medians after one warm-up round."""
    samples = [{name: run() for name, run in runs.items()} for _ in range(rounds + 1)][1:]
    for name in runs:
        columns = zip(*(sample[name] for sample in samples), strict=True)
        cells = "".join(f"{statistics.median(column) * 1000:9,.0f} ms" for column in columns)
        print(f"{name:<32}{cells}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", type=Path, required=True, help="the peers' environments")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    program = peer(options.peers.resolve(), "codex")
    server = ThreadingHTTPServer(("127.0.0.1", 0), Model)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    url = f"http://127.0.0.1:{server.server_port}"
    ours = partial(steps, [sys.executable, "-m", "chimera", "agent", "go"], "(no output)", url)
    command = [str(program), "exec", "--strict-config", "-s", "workspace-write", "go"]
    codex = partial(steps, command, "exited with code 0", url)
    with tempfile.TemporaryDirectory() as scratch:
        large = make_repository(Path(scratch, "large"), FILES)
        empty = make_repository(Path(scratch, "empty"), 0)
        print(f"{'':<32}{'first step':>12}{'later steps':>12}")
        runs: dict[str, Callable[[], tuple[float, ...]]] = {
            "Chimera": partial(ours, large),
            "Chimera, in an empty folder": partial(ours, empty),
            "Codex CLI": partial(codex, large),
            "git status --ignored": partial(git_status, large),
        }
        report(runs, options.rounds)
        Model.steps = 2  # Each takes seconds.
        report({"Chimera, comparing": partial(ours, large, CHIMERA_SANDBOX_WATCH="off")}, 1)
        print(f"\n{'':<32}{'wall time':>12}{'CPU time':>12}")
        runs = {
            f"{WRITES:,} new files, watched": partial(writing, Path(scratch), watched=True),
            f"{WRITES:,} new files, unrecorded": partial(writing, Path(scratch), watched=False),
        }
        report(runs, options.rounds)


if __name__ == "__main__":
    main()
