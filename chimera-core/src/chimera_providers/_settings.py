"""The settings of the bundled providers."""

from __future__ import annotations

from chimera.settings import Setting, boolean, choice, count, url

LM_STUDIO_BASE_URL = Setting(
    "CHIMERA_LM_STUDIO_BASE_URL", url, "http://localhost:1234/v1", "The address of LM Studio."
)
FORCE_LITELLM = Setting(
    "CHIMERA_FORCE_LITELLM", boolean, False, "Send every hosted model's calls through LiteLLM."
)
OPENAI_PROTOCOL = Setting(
    "CHIMERA_OPENAI_PROTOCOL",
    choice("auto", "chat", "responses"),
    "auto",
    "Which API the `openai/` models are called by: auto, chat or responses.",
)
CATALOGUE = Setting(
    "CHIMERA_CATALOGUE", boolean, True, "Ask providers for their models' windows and prices."
)
CONTEXT_WINDOW = Setting("CHIMERA_CONTEXT_WINDOW", count, None, "", harmless=True)
"""The core lists this one. Ollama has to be told it."""
