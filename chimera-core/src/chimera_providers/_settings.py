"""The settings of the bundled providers."""

from __future__ import annotations

from chimera.settings import Setting, boolean, count, url

LM_STUDIO_BASE_URL = Setting(
    "CHIMERA_LM_STUDIO_BASE_URL", url, "http://localhost:1234/v1", "The address of LM Studio."
)
FORCE_LITELLM = Setting(
    "CHIMERA_FORCE_LITELLM", boolean, False, "Send OpenAI-compatible calls through LiteLLM too."
)
CONTEXT_WINDOW = Setting("CHIMERA_CONTEXT_WINDOW", count, None, "", harmless=True)
"""The core lists this one. Ollama has to be told it."""
