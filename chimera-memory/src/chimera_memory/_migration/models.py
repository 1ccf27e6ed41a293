"""Another agent's provider and model names, as Chimera's slugs."""

from __future__ import annotations

import re

from chimera_memory._migration.source import Source

_SAME = "openrouter anthropic openai gemini deepseek mistral groq xai cerebras moonshot zai minimax"
_PROVIDERS = {
    **{name: name for name in _SAME.split()},
    "openai-api": "openai",
    "google": "gemini",
    "together": "together_ai",
    "fireworks": "fireworks_ai",
    "kimi-coding": "moonshot",
    "ollama": "ollama_chat",
    "lmstudio": "lm_studio",
    "huggingface": "huggingface",
    "bedrock": "bedrock",
    "amazon-bedrock": "bedrock",
    "nvidia": "nvidia_nim",
    "alibaba": "dashscope",
}
_USUAL_HOSTS = r"https://(openrouter\.ai|api\.(openai|anthropic|deepseek)\.com)(/|$)"


def slug(provider: str, model: str, base: str) -> str:
    """Return the slug, or "" for a provider that only the other agent can sign in to."""
    if prefix := _PROVIDERS.get(provider):
        # OpenRouter's own names begin with a maker; elsewhere that would be said twice.
        bare = model if prefix == "openrouter" else model.removeprefix(f"{provider}/")
        return f"{prefix}/{bare}"
    subscription = re.search("oauth|codex|copilot|nous|cli$", provider)
    return f"openai/{model}" if base and not subscription else ""


def set_default(source: Source, provider: str, model: str, base: str, key: str = "") -> None:
    if "${" in model + base:
        source.skip("model", model, "it refers to a variable that is not set")
    elif found := slug(provider, model, base):
        source.model = found
        if provider == "ollama":  # Chimera takes the server's root.
            base = base.rstrip("/").removesuffix("/v1")
        source.api_base = "" if re.match(_USUAL_HOSTS, base) else base.rstrip("/")
        add_key(source, found.partition("/")[0], key)
    else:
        source.skip("model", model, f"Chimera cannot sign in to the provider {provider}")


def add_fallback(source: Source, provider: str, model: str, base: str) -> None:
    own_address = base and not re.match(_USUAL_HOSTS, base)
    if not own_address and "${" not in model and (found := slug(provider, model, "")):
        source.fallbacks.append(found)
    else:
        source.skip("model", model, f"a fallback cannot have the sign-in or address of {provider}")


def add_key(source: Source, provider: str, key: str) -> None:
    if key and "${" not in key:
        account = _PROVIDERS.get(provider, provider).removesuffix("_chat")
        source.secrets.setdefault(re.sub(r"[^A-Z0-9]", "_", f"{account}_API_KEY".upper()), key)
