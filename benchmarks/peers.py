"""Installing Chimera's peers by name, and pointing Codex CLI and pi at a stand-in."""

from __future__ import annotations

import json
import subprocess
import sys
from pathlib import Path

PROGRAMS = {"chimera-agent": "chimera", "llm": "llm", "hermes-agent": "hermes"}
"""The program of each peer that pip installs."""
NPM_PACKAGES = {"codex": "@openai/codex", "pi": "@mariozechner/pi-coding-agent"}

CODEX_CONFIG = """
model = "m"
model_provider = "standin"
check_for_update_on_startup = false
web_search = "disabled"
chatgpt_base_url = "URL/"
openai_base_url = "URL/v1"
analytics.enabled = false
feedback.enabled = false
otel = {exporter = "none", metrics_exporter = "none", trace_exporter = "none"}
[features]
plugins = false
remote_plugin = false
apps = false
api_key_model_discovery = false
daemon_auto_start = false
daemon_updates = false
in_app_updates = false
[model_providers.standin]
name = "standin"
base_url = "URL/v1"
env_key = "OPENAI_API_KEY"
wire_api = "responses"
"""
PI_OFFLINE = {"PI_OFFLINE": "1", "PI_SKIP_VERSION_CHECK": "1", "PI_TELEMETRY": "0"}


def peer(folder: Path, name: str) -> Path:
    """Return a peer's program, first installing it by name in an environment of its own."""
    if name in NPM_PACKAGES:
        program = folder / name / "node_modules/.bin" / name
        if not program.exists():
            subprocess.run(["npm", "i", "--prefix", folder / name, NPM_PACKAGES[name]], check=True)
        return program
    program = folder / name / "bin" / PROGRAMS[name]
    if not program.exists():
        subprocess.run([sys.executable, "-m", "venv", folder / name], check=True)
        subprocess.run([program.with_name("pip"), "install", "-q", name], check=True)
    return program


def chimera_agent_settings(url: str) -> dict[str, str]:
    """Point an address that only chimera-agent has at the stand-in. Ours would warn of a typo."""
    return {"CHIMERA_OLLAMA_BASE_URL": url.removesuffix("/v1")}


def configure_codex(home: Path, origin: str) -> None:
    """Make the stand-in Codex's model, and switch off all that would use the network."""
    (home / ".codex").mkdir(parents=True)
    (home / ".codex/config.toml").write_text(CODEX_CONFIG.replace("URL", origin))


def configure_pi(home: Path, origin: str) -> None:
    """Give pi the provider `standin`, with the model `m`. Run it with `PI_OFFLINE`."""
    provider = {
        "baseUrl": f"{origin}/v1",
        "api": "openai-completions",
        "apiKey": "stand-in",
        "models": [{"id": "m"}],
    }
    (home / ".pi/agent").mkdir(parents=True)
    (home / ".pi/agent/models.json").write_text(json.dumps({"providers": {"standin": provider}}))
