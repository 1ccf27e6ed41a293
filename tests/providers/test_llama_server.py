"""`agent` against llama.cpp's server, which we did not write.

It needs `llama-server` on the PATH: `micromamba create -p DIR -c conda-forge llama.cpp`.
"""

import json
import shutil
import socket
import subprocess
import time
from pathlib import Path

import httpx
import pytest

from chimera.errors import ContextError
from chimera.models import Request

PROGRAM = shutil.which("llama-server")
pytestmark = [pytest.mark.model, pytest.mark.skipif(not PROGRAM, reason="needs llama-server")]

WINDOW = 4096
TEMPLATE = Path(__file__).with_name("few_shots.jinja")


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    from huggingface_hub import snapshot_download

    import gguf_files

    folder = tmp_path_factory.mktemp("llama")
    model, log = folder / "model.gguf", folder / "log"
    gguf_files.convert(Path(snapshot_download("HuggingFaceTB/SmolLM2-135M-Instruct")), model)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    flags = f"--port {port} -c {WINDOW} -np 1 -t 1 -n 40 --temp 0 --jinja --offline".split()
    command = [PROGRAM, "-m", model, "--chat-template-file", TEMPLATE, *flags]
    with log.open("w") as output, subprocess.Popen(command, stdout=output, stderr=output) as server:
        try:
            while not is_ready(port):
                assert server.poll() is None, log.read_text()
                time.sleep(0.1)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.kill()


def is_ready(port):
    try:
        return httpx.get(f"http://127.0.0.1:{port}/health", trust_env=False).is_success
    except httpx.TransportError:
        return False


@pytest.fixture
def env(address):
    return {
        "CHIMERA_DEFAULT_MODEL": "openai/smol",
        "CHIMERA_API_BASE": address,
        "CHIMERA_CATALOGUE": "on",
    }


def test_agent_runs_a_call_and_answers_from_its_result(chimera, env, workspace):
    (workspace / "a.txt").write_text("The kettle is blue.")
    result = chimera("agent", "Read a.txt.", "--max-steps", 3, "--json", env=env)
    outcome = json.loads(result.stdout)
    assert (result.exit_code, len(outcome["calls"])) == (0, 1), outcome
    assert "kettle is blue" in outcome["output"]
    assert outcome["usage"]["cached_tokens"] > 0


async def test_its_window_is_read_and_its_overflow_understood(make_runtime, env):
    runtime = make_runtime(env=env)
    assert (await runtime.model_info()).context_window == WINDOW
    assert (
        "Paris"
        in (await runtime.complete(Request.of("What is the capital of France?", max_tokens=9))).text
    )
    misled = make_runtime(env=env | {"CHIMERA_CONTEXT_WINDOW": "100000"})
    with pytest.raises(ContextError, match="exceeds the available context size"):
        await misled.complete(Request.of("word " * 2 * WINDOW))
