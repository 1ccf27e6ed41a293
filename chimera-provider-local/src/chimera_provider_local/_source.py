"""Where a checkpoint comes from: a folder, or a repository on huggingface.co."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from chimera.events import Progress
from chimera_provider_local._architecture import CheckpointError, read_json

DEFAULT_REPOSITORY = "HuggingFaceTB/SmolLM3-3B"
SMALL_FILES = (
    "config.json",
    "generation_config.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "chat_template.jinja",
)
_INDEX = "model.safetensors.index.json"
_REPOSITORY = re.compile(r"\w[\w.-]{0,95}/\w[\w.-]{0,95}", re.ASCII)
_SHARD = re.compile(r"model[\w.-]*\.safetensors")
_QUIET_BYTES = 20_000_000


@dataclass(frozen=True)
class Folder:
    path: Path

    @property
    def title(self) -> str:
        return self.path.name

    def identity(self) -> str:
        """Return text that changes whenever the checkpoint does."""
        files = [*(self.path / n for n in SMALL_FILES), *sorted(self.path.glob("*.safetensors"))]
        return str([(str(p), p.stat().st_size, p.stat().st_mtime_ns) for p in files if p.exists()])

    def fetch(self, names: Sequence[str], report: Callable[[Progress], None]) -> Path:
        return self.path

    def fetch_weights(self, report: Callable[[Progress], None]) -> Path:
        return self.path


@dataclass
class Repository:
    name: str
    _revision: str | None = None

    @property
    def title(self) -> str:
        return self.name.partition("/")[2]

    def identity(self) -> str:
        """Return the name alone, so that a converted model never needs the network again."""
        return self.name.lower()

    def fetch(self, names: Sequence[str], report: Callable[[Progress], None]) -> Path:
        """Download those of the files that exist, and return the folder that holds them."""
        found = [path for name in names if (path := self._download(name, report))]
        if not found:
            raise CheckpointError(f"it has no {names[0]}; name a transformers checkpoint")
        return found[0].parent

    def fetch_weights(self, report: Callable[[Progress], None]) -> Path:
        index = self._download(_INDEX, report)
        listed = read_json(index).get("weight_map", {}).values() if index else ()
        shards = sorted({name for name in map(str, listed) if _SHARD.fullmatch(name)})
        return self.fetch(shards or ["model.safetensors"], report)

    def _download(self, name: str, report: Callable[[Progress], None]) -> Path | None:
        from huggingface_hub import errors, hf_hub_download

        part = re.search(r"(\d+)-of-(\d+)", name)
        which = f" {int(part[1])}/{int(part[2])}" if part else ""
        bar = _bar(f"Downloading {self.title}{which}", report)
        try:
            path = Path(hf_hub_download(self.name, name, revision=self._revision, tqdm_class=bar))
        except errors.LocalEntryNotFoundError as error:
            if self._revision and not name.endswith(".safetensors"):
                return None  # offline, where an optional file cannot be told from an absent one
            raise CheckpointError(
                "huggingface.co cannot be reached or does not serve it; check the name and the "
                "connection, or use local/<folder>"
            ) from error
        except errors.EntryNotFoundError:
            return None
        except errors.GatedRepoError as error:
            raise CheckpointError("it is gated; accept its terms and set HF_TOKEN") from error
        except (errors.RepositoryNotFoundError, errors.HFValidationError) as error:
            raise CheckpointError("there is no such folder or public repository") from error
        except Exception as error:  # the HTTP and Xet clients share no base class
            reason = str(error).strip().partition("\n")[0]
            raise CheckpointError(f"the download of {name} failed ({reason}); try again") from error
        # Every file comes from the commit of the first, even if the repository moves on.
        self._revision = path.parent.name
        return path


Source = Folder | Repository


def locate(model: str, cwd: Path) -> Source:
    """Return the source that a `local` or `local/...` slug names. A folder comes first."""
    name = model.partition("/")[2]
    if not name:
        return Repository(DEFAULT_REPOSITORY)
    try:
        if (folder := cwd / Path(name).expanduser()).is_dir():
            return Folder(folder.resolve())
    except (OSError, RuntimeError):  # too long for a path, or an unknown ~user
        pass
    if not _REPOSITORY.fullmatch(name):
        raise CheckpointError("it is neither a folder nor a repository such as local/owner/name")
    return Repository(name)


def _bar(label: str, report: Callable[[Progress], None]) -> Any:
    """Return a tqdm class that draws nothing and reports instead."""
    from tqdm import tqdm

    class Bar(tqdm):  # type: ignore[type-arg]
        def __init__(self, **options: Any) -> None:
            self._percent = -1
            super().__init__(**{**options, "disable": True})

        def update(self, n: float | None = 1) -> None:
            self.n += n or 0
            total = self.total or 0
            if total > _QUIET_BYTES and (percent := int(100 * self.n / total)) != self._percent:
                self._percent = percent
                report(Progress(f"{label} ({total / 1e9:.1f} GB)", min(self.n, total), total))

        def update_transfer(self, n: float = 0) -> None:
            """With this method and the next, the Xet client draws one bar instead of two."""

        def set_transfer_postfix_str(self, *args: Any, **kwargs: Any) -> None:
            pass

    return Bar
