import hashlib
import json
import os
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from huggingface_hub import constants

import tiny_checkpoint
from chimera.events import Progress
from chimera.providers import ProviderError
from chimera_provider_local import _source
from chimera_provider_local._source import Folder
from chimera_provider_local._store import place, prepare

CONVERT = """
import sys
from pathlib import Path
from chimera_provider_local._source import Folder
from chimera_provider_local._store import prepare

def report(progress):
    print(progress.label, flush=True)
    if progress.done == 1:
        sys.stdin.read()

prepare(Folder(Path(sys.argv[1])), Path(sys.argv[2]), report)
"""


def test_a_model_is_converted_once_and_again_when_it_changes(tmp_path):
    source, seen = Folder(tiny_checkpoint.write(tmp_path / "m")), []
    first = prepare(source, tmp_path / "cache", seen.append)
    assert [p.done for p in seen] == [0, 1, 2, 3, 4] and seen[-1].total == 4
    assert prepare(source, tmp_path / "cache", pytest.fail) == first
    os.utime(source.path / "model.safetensors", (1, 1))
    assert prepare(source, tmp_path / "cache", seen.append) != first


def test_an_interrupted_conversion_leaves_nothing(tiny, tmp_path):
    def interrupt(progress):
        if progress.done == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        prepare(Folder(tiny), tmp_path, interrupt)
    assert [path for path in tmp_path.iterdir() if path.suffix != ".lock"] == []


@pytest.mark.parametrize("killed", [False, True])
def test_a_second_process_waits_and_converts_only_if_the_first_died(tiny, tmp_path, killed):
    command, labels = [sys.executable, "-c", CONVERT, tiny, tmp_path], set()
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
        assert other.stdout.readline() == other.stdout.readline() != b""
        assert not place(Folder(tiny), tmp_path).exists()

        def report(progress):
            labels.add(progress.label.split()[0])
            other.kill() if killed else other.stdin.close()

        folder = prepare(Folder(tiny), tmp_path, report)
    assert labels == ({"Waiting", "Converting"} if killed else {"Waiting"})
    assert (folder / "model.onnx").is_file()
    assert not list(tmp_path.glob("*.partial"))


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"model_type": "gpt2"}, "architecture, gpt2, is not supported; choose one of llama"),
        ({"quantization_config": {"bits": 4}}, "already quantised"),
        ({"hidden_act": "gelu"}, "activation, gelu"),
        ({"rope_scaling": {"type": "yarn"}}, "RoPE scaling, yarn"),
        ({"num_attention_heads": 0}, "invalid value"),
        ({"num_hidden_layers": 4, "no_rope_layers": None}, "lack model.layers.3"),
        ({"intermediate_size": 128}, "but config.json says"),
    ],
)
async def test_an_unsupported_checkpoint_is_refused_with_the_reason(ask, tmp_path, config, message):
    with pytest.raises(ProviderError, match=message):
        await ask("hi", model=f"local/{tiny_checkpoint.write(tmp_path, **config)}")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("config.json", None, "no config.json"),
        ("config.json", "{", "not valid JSON"),
        ("model.safetensors", None, "GGUF and .bin are not supported"),
        ("model.safetensors", "torn", "is damaged"),
        ("tokenizer.json", None, "tokenizer.json is missing"),
        ("chat_template.jinja", None, "instruction-tuned"),
        ("chat_template.jinja", "{% if %}", "template is invalid"),
        ("chat_template.jinja", "{{ messages.__class__.__mro__ }}", "unsafe"),
    ],
)
async def test_a_damaged_checkpoint_is_refused_with_the_reason(
    ask, tmp_path, name, content, message
):
    file = tiny_checkpoint.write(tmp_path) / name
    file.unlink() if content is None else file.write_text(content)
    with pytest.raises(ProviderError, match=message):
        await ask("hi", model=f"local/{tmp_path}")


async def test_a_full_disk_is_named_before_converting(ask, tmp_path, monkeypatch):
    usage = shutil.disk_usage(tmp_path)._replace(free=10)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    with pytest.raises(ProviderError, match="make room or set CHIMERA_LOCAL_CACHE"):
        await ask("hi", model=f"local/{tiny_checkpoint.write(tmp_path)}")


async def test_a_damaged_conversion_says_what_to_delete(ask, tmp_path, cache):
    converted = prepare(Folder(tiny_checkpoint.write(tmp_path)), cache, lambda _: None)
    (converted / "weights.bin").write_bytes(b"")
    with pytest.raises(ProviderError, match=f"delete {converted}"):
        await ask("hi", model=f"local/{tmp_path}")


@pytest.mark.parametrize("name", ["nowhere", "./a/b", "a/b/c", "~nobody-at-all/x", "x" * 5000])
async def test_a_name_that_is_neither_folder_nor_repository(ask, name):
    with pytest.raises(ProviderError, match="neither a folder nor a repository"):
        await ask("hi", model=f"local/{name}")


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """A stand-in for huggingface.co that serves `hub.root/<name>` as `owner/<name>`."""

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            _, _, repository, *_, name = self.path.split("/")
            server.asked.append(name)
            file = server.root / repository / name
            body = file.read_bytes() if file.is_file() else b""
            self.send_response(200 if body else 404)
            if not body:
                missing = "EntryNotFound" if file.parent.is_dir() else "RepoNotFound"
                self.send_header("X-Error-Code", missing)
            self.send_header("X-Repo-Commit", "a" * 40)
            self.send_header("ETag", hashlib.sha256(body).hexdigest())
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            return body

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.root, server.asked = tmp_path / "hub", []
        address = f"http://127.0.0.1:{server.server_port}"
        template = address + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "ENDPOINT", address)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "downloads"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


async def test_a_repository_downloads_with_progress_and_then_needs_no_network(
    ask, hub, monkeypatch
):
    monkeypatch.setattr(_source, "_QUIET_BYTES", 100_000)
    folder = tiny_checkpoint.write(hub.root / "sharded")
    shard = (folder / "model.safetensors").rename(folder / "model-00001-of-00001.safetensors")
    index = {"weight_map": {"a": shard.name, "b": "../elsewhere.safetensors"}}
    (folder / "model.safetensors.index.json").write_text(json.dumps(index))
    chunks = await ask("hi", model="local/owner/sharded")
    bars = [c for c in chunks if isinstance(c, Progress) and c.label.startswith("Downloading")]
    assert bars[-1].done == bars[-1].total == shard.stat().st_size
    assert "elsewhere.safetensors" not in hub.asked
    hub.asked.clear()
    assert (await ask("hi", model="local/owner/sharded"))[-1].usage.output_tokens == 12
    assert hub.asked == []


async def test_an_unsupported_repository_is_refused_before_its_weights_download(ask, hub):
    tiny_checkpoint.write(hub.root / "other", "mamba")
    with pytest.raises(ProviderError, match="mamba, is not supported"):
        await ask("hi", model="local/owner/other")
    assert set(hub.asked) == {"config.json"}


async def test_an_unknown_repository(ask, hub):
    with pytest.raises(ProviderError, match="no such folder or public repository"):
        await ask("hi", model="local/owner/absent")
