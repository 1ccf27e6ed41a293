"""The folder of converted models. Each is made once, and appears whole or not at all."""

import hashlib
import re
import shutil
from collections.abc import Callable
from pathlib import Path

import filelock

from chimera.events import Progress
from chimera_provider_local._architecture import Architecture, CheckpointError
from chimera_provider_local._source import SMALL_FILES, Source
from chimera_provider_local._text import Text

# Part of each model's folder name: a release that converts differently converts again.
FORMAT = 1

Report = Callable[[Progress], None]
"""Shows progress. It raises to abandon the work."""


def place(source: Source, cache: Path) -> Path:
    """Return where the converted form of `source` is, or will be."""
    digest = hashlib.sha256(source.identity().encode(errors="replace")).hexdigest()[:12]
    return cache / f"{re.sub(r'[^A-Za-z0-9.-]+', '-', source.title)[:60]}-{digest}-v{FORMAT}"


def prepare(source: Source, cache: Path, report: Report) -> Path:
    """Return the folder of the converted model, downloading and converting it if need be."""
    target = place(source, cache)
    if target.is_dir():
        return target
    cache.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(f"{target}.lock")
    _acquire(lock, f"Waiting for another process to prepare {source.title}", report)
    draft = Path(f"{target}.partial")
    try:
        if not target.is_dir():
            shutil.rmtree(draft, ignore_errors=True)  # left by a process that was killed
            _build(source, draft, report)
            draft.rename(target)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
        lock.release()
    return target


def _acquire(lock: filelock.BaseFileLock, label: str, report: Report) -> None:
    waited = False
    while True:
        try:
            lock.acquire(timeout=0.25)
            break
        except filelock.Timeout:
            waited = True
            report(Progress(label, 0, 1))
    if waited:
        report(Progress(label, 1, 1))


def _build(source: Source, draft: Path, report: Report) -> None:
    from chimera_provider_local._convert import convert

    # Everything that can be refused is refused before gigabytes are fetched.
    shape = Architecture.read(source.fetch(["config.json"], report))
    Text(source.fetch(SMALL_FILES, report))
    draft.mkdir()
    if (free := shutil.disk_usage(draft).free) < shape.converted_bytes:
        raise CheckpointError(
            f"it needs {shape.converted_bytes / 1e9:.1f} GB in {draft.parent}, which has "
            f"{free / 1e9:.1f} GB free; make room or set CHIMERA_LOCAL_CACHE"
        )
    folder = source.fetch_weights(report)
    label, steps = f"Converting {source.title} (once)", shape.layers + 1
    report(Progress(label, 0, steps))
    convert(folder, draft, lambda done: report(Progress(label, done, steps)))
    for name in SMALL_FILES:
        if (folder / name).is_file():
            shutil.copyfile(folder / name, draft / name)
    report(Progress(label, steps, steps))
