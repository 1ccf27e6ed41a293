"""The provider of `local` and `local/<repository or folder>`.

Every command builds it, so it imports the numeric libraries only when it is called.
"""

from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import aclosing, contextmanager

from chimera.models import ModelInfo, Price, Request
from chimera.providers import Chunk, Endpoint, Offer, Provider, ProviderError
from chimera.settings import Settings
from chimera_provider_local._settings import CONTEXT, THREADS, cache_folder

_MAX_THREADS = 256


class LocalProvider(Provider):
    name = "local"
    priority = 50

    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    def serves(self, model: str) -> bool:
        return model.partition("/")[0] == "local"

    async def info(self, model: str) -> ModelInfo:
        """Describe a model without downloading anything."""
        from chimera_provider_local._architecture import Architecture, CheckpointError
        from chimera_provider_local._source import Folder, locate
        from chimera_provider_local._store import place

        window = self._settings[CONTEXT] or None
        try:
            source = locate(model, self._settings.cwd)
            cache = cache_folder(self._settings)
            folder = source.path if isinstance(source, Folder) else place(source, cache)
            window = Architecture.read(folder).window(window)
        except (CheckpointError, OSError):
            pass  # Not converted yet, or unusable, which `stream` will explain.
        return ModelInfo(context_window=window, price=Price(input=0, output=0), small=True)

    async def offers(self) -> Sequence[Offer]:
        from chimera_provider_local._source import DEFAULT_REPOSITORY, Repository
        from chimera_provider_local._store import place

        ready = place(Repository(DEFAULT_REPOSITORY), cache_folder(self._settings)).is_dir()
        size = "already downloaded" if ready else "a 6.2 GB download, 10 GB of disk in all"
        note = f"SmolLM3-3B on this machine ({size}; needs 4 GB of memory)"
        return [Offer("local", note, ready=ready)]

    async def stream(self, request: Request, endpoint: Endpoint) -> AsyncIterator[Chunk]:
        from chimera_provider_local._engine import Job
        from chimera_provider_local._source import locate
        from chimera_provider_local._worker import run_alone

        if any(message.images for message in request.messages):
            raise ProviderError("The embedded model cannot see images. Choose another with -m.")
        settings = self._settings
        with _explained(request.model):
            job = Job(
                request,
                locate(request.model, settings.cwd),
                cache_folder(settings),
                settings[CONTEXT],
                min(settings[THREADS], _MAX_THREADS),
            )
            async with aclosing(run_alone(job.run)) as chunks:
                async for chunk in chunks:
                    yield chunk


@contextmanager
def _explained(model: str) -> Iterator[None]:
    from chimera_provider_local._architecture import CheckpointError

    try:
        yield
    except CheckpointError as error:
        raise ProviderError(f"The model cannot be used: {error}.", "model") from error
    except OSError as error:
        raise ProviderError(
            f"The model could not be prepared: {error}. Check the disk, or set CHIMERA_LOCAL_CACHE."
        ) from error
    except MemoryError as error:
        raise ProviderError(f"Too little memory for {model}. Choose a smaller model.") from error
