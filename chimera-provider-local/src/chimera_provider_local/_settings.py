"""The plugin's settings."""

from pathlib import Path

import platformdirs

from chimera.settings import Setting, Settings, count

CACHE: Setting[str] = Setting(
    "CHIMERA_LOCAL_CACHE", str, "", "Where converted models are kept. Default: the user's cache."
)
CONTEXT = Setting(
    "CHIMERA_LOCAL_CONTEXT", count, 16_384, "The embedded model's context window; 0 is its own."
)
THREADS = Setting(
    "CHIMERA_LOCAL_THREADS", count, 0, "Threads for the embedded model; 0 is one for each core."
)


def cache_folder(settings: Settings) -> Path:
    """Return the folder of converted models. It may not exist yet."""
    if chosen := settings[CACHE]:
        return settings.cwd / Path(chosen).expanduser()
    return platformdirs.user_cache_path("chimera") / "models"
