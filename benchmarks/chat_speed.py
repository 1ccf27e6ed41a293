"""How soon `chat` shows its prompt, and what saving a turn costs as a thread grows.

    python benchmarks/chat_speed.py [--peer PATH/TO/chimera-agent/bin/chimera]

The prompt is timed by the clock, from the start of the process to the prompt on a pseudo-terminal,
with the programs taking turns. Saving is the CPU time of holding a thread and storing one turn's
records, without the model; the two threads take turns too.
"""

from __future__ import annotations

import argparse
import asyncio
import statistics
import sys
import tempfile
import time
from pathlib import Path

import pexpect

import harness
from chimera.conversation import Conversation
from chimera.events import MessageAdded, ModelCalled, TurnFinished
from chimera.models import Message, Receipt
from chimera.runtime import Runtime
from chimera.settings import Settings
from chimera.testing import ScriptedServer
from chimera_conversation._engine import taking
from chimera_conversation._engine.recorder import Recorder
from peers import chimera_agent_settings

REQUEST = "Explain what this function does, and suggest a better name for it. " * 2
REPLY = "It walks the tree and gathers the leaves in order. " * 20
SIZES = (20, 2000)
PROMPT = r"you\S* ›"


async def save_turn(conversation: Conversation) -> float:
    async def answer(runtime: Runtime, recorder: Recorder) -> TurnFinished:
        recorder.following = True
        runtime.ledger.requests.append(REQUEST)
        runtime.emit(MessageAdded(Message("user", REQUEST)))
        runtime.emit(ModelCalled(Receipt(model="openai/scripted", input_tokens=900, usd=0.001)))
        runtime.emit(MessageAdded(Message("assistant", REPLY)))
        return TurnFinished(request=REQUEST, text=REPLY)

    started = time.process_time()
    await taking.take(conversation._workings, "chat", REQUEST, answer)
    return time.process_time() - started


async def saving(folder: Path, rounds: int) -> None:
    """Time ten turns around each size, in fresh threads each round. The longest is left newest."""
    times: dict[int, list[float]] = {size: [] for size in SIZES}
    async with Runtime(Settings({"XDG_CONFIG_HOME": str(folder / "config")}, folder)) as runtime:
        for _ in range(rounds):
            threads = {size: await Conversation.open(runtime) for size in SIZES}
            for size, conversation in threads.items():
                for _ in range(size - 5):
                    await save_turn(conversation)
            for _ in range(10):
                for size, conversation in threads.items():
                    times[size].append(await save_turn(conversation))
    early, late = (statistics.median(times[size]) * 1000 for size in SIZES)
    print(f"saving turn 20: {early:.3f} ms; turn 2,000: {late:.3f} ms; ratio {late / early:.2f}")


def time_to(shown: str, program: Path, folder: Path, server: ScriptedServer) -> float:
    """Return the seconds until `chat` shows a pattern."""
    folder.mkdir(exist_ok=True)
    env = {**harness.environment(server, folder), "TERM": "xterm-256color"}
    if folder.name == "peer":
        env |= chimera_agent_settings(server.url)
    started = time.perf_counter()
    child = pexpect.spawn(str(program), ["chat"], cwd=folder, env=env, encoding="utf-8")
    try:
        child.expect(shown, timeout=120)
        return time.perf_counter() - started
    finally:
        child.close(force=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer", type=Path, help="chimera-agent's `chimera` program")
    parser.add_argument("--rounds", type=int, default=7)
    options = parser.parse_args()
    ours = Path(sys.executable).with_name("chimera")
    with tempfile.TemporaryDirectory() as name, ScriptedServer(otherwise="ok") as server:
        root = Path(name)
        asyncio.run(saving(root / "long", options.rounds))
        runs = {
            "prompt, a new thread": (PROMPT, ours, root / "new"),
            "prompt, resuming 2,000 turns": (PROMPT, ours, root / "long"),
            "2,000 turns read": ("Resumed thread", ours, root / "long"),
        }
        if options.peer:
            runs["chimera-agent's prompt, a new thread"] = (PROMPT, options.peer, root / "peer")
        rounds = [
            {label: time_to(*run, server) for label, run in runs.items()}
            for _ in range(options.rounds + 1)
        ][1:]
    medians = {label: statistics.median(times[label] for times in rounds) for label in runs}
    for label, seconds in medians.items():
        ratio = seconds / medians["prompt, a new thread"]
        print(f"{label}: {seconds:.3f} s, {ratio:.2f} times our new thread's")


if __name__ == "__main__":
    main()
