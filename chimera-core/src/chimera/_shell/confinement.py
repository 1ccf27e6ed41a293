"""What a sandboxed command may touch."""

from __future__ import annotations

import atexit
import os
import re
import shutil
import sys
import tempfile
import threading
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import platformdirs

from chimera._shell import options

if TYPE_CHECKING:
    from chimera.runtime import Runtime
    from chimera.settings import Setting, Settings

_CREDENTIALS = """
    .ssh .gnupg .aws .azure .kube .docker .oci .mozilla .thunderbird .password-store .pki
    .netrc .git-credentials .pypirc .pgpass .my.cnf .vault-token .s3cfg .boto .databrickscfg
    .bash_history .zsh_history .python_history .psql_history .mysql_history
    .cargo/credentials .cargo/credentials.toml .gem/credentials .terraform.d/credentials.tfrc.json
    Library/Keychains Library/Cookies Library/Safari
    .cache/huggingface/token .cache/huggingface/stored_tokens .local/share/keyrings
    .local/share/uv/credentials .kaggle .fly .pulumi/credentials.json
    .claude .claude.json .codex .gemini .hermes .openclaw
""".split()  # noqa: SIM905
_CONFIG_CREDENTIALS = """
    gcloud gh hub glab-cli op doctl rclone sops git/credentials containers/auth.json
    pypoetry/auth.toml github-copilot google-chrome chromium BraveSoftware io.datasette.llm
""".split()  # noqa: SIM905
# These also say where packages come from, so they are hidden only if they hold a credential.
_MIXED = (".npmrc", ".yarnrc.yml", ".m2/settings.xml", ".gradle/gradle.properties")
_CREDENTIAL = re.compile(rb"_auth|token|password|://[^/\s:@]+:[^/\s@]+@", re.IGNORECASE)
_NAMED_BY = ("GOOGLE_APPLICATION_CREDENTIALS", "AWS_SHARED_CREDENTIALS_FILE", "KUBECONFIG")
# Downloads that cannot be redirected without losing those already made.
_DOWNLOADS = (".cargo/registry", ".cargo/git", "go/pkg", ".m2/repository")
GIT_RULES = ("hooks", "config", "config.worktree", "commondir")
NESTED_GIT = ("modules", "worktrees")

_temps: dict[Path, Path] = {}
_temps_lock = threading.Lock()


@dataclass(frozen=True, kw_only=True)
class Confinement:
    """What one command may touch. It may read whatever is not hidden.

    Paths are resolved, and may not exist. Of the rules above a path, the deepest decides.
    """

    cwd: Path
    temp: Path
    """A private folder, also in `writable`, that lasts from one command to the next."""
    writable: Sequence[Path]
    read_only: Sequence[Path]
    hidden: Sequence[Path]
    network: bool
    """Without it, a command reaches only the servers that it starts itself."""
    ports: Sequence[int] = ()
    """The loopback ports of background processes, which it may reach all the same."""

    def access(self, path: Path) -> Literal["write", "read", "none"]:
        """Say what the command may do at a resolved path."""
        for place in (path, *path.parents):
            if place in self.writable:
                return "write"
            if place in self.read_only:
                return "read"
            if place in self.hidden:
                return "none"
        return "read"


def hidden(runtime: Runtime) -> list[Path]:
    settings = runtime.settings
    paths = [settings.home, settings.config_dir, *_credentials(settings, settings.user_folder)]
    paths.append(platformdirs.user_state_path("chimera"))  # Snapshots, of every workspace.
    paths.append(platformdirs.user_data_path("chimera"))  # The person's profile and facts.
    if not settings.cwd.is_relative_to(runtime.workspace):
        paths += [path for path in [settings.cwd / ".env"] if not os.path.isdir(path)]
    opened = _listed(runtime, options.READ)
    return [p for p in _resolved(paths) if p not in opened] + _listed(runtime, options.HIDE)


def build(
    runtime: Runtime,
    command: str,
    cwd: Path,
    network: bool,
    readable: Iterable[Path],
    writable: Iterable[Path],
) -> Confinement:
    settings, workspace, user = runtime.settings, runtime.workspace, runtime.settings.user_folder
    temp = temp_for(workspace)
    closed = _closed_repository(runtime, user)
    git = _outside_git(workspace, user) if re.search(r"\bgit\b", command) and not closed else []
    write = _resolved([workspace, temp, *writable, *git])
    write += _listed(runtime, options.WRITE)
    asked = [*_resolved(readable), *_listed(runtime, options.READ)]
    hide = [path for path in (*hidden(runtime), *closed) if path not in write]
    # Chimera's own helpers run in the sandbox, and may be installed in that repository.
    own = _resolved(map(Path, (sys.prefix, sys.base_prefix)))
    asked += [path for path in own if _beneath(path, closed) and not _beneath(path, write)]
    # Naming a path to read must not take away the right to write it.
    read = [path for path in asked if _beneath(path, hide) or not _beneath(path, write)]
    guarded = [folder / name for folder in (workspace / ".git", *git) for name in GIT_RULES]
    guarded += [folder / name for folder in git for name in NESTED_GIT]
    guarded += [p for p in (workspace / ".env", settings.cwd / ".env") if not os.path.isdir(p)]
    rules = Confinement(
        cwd=cwd,
        temp=temp,
        writable=write,
        read_only=read,
        hidden=hide,
        network=network or settings[options.NETWORK],
    )
    # Only what is writable anyway, or a planted link could lift the cover from a hidden path.
    guarded = [*_resolved(guarded), settings.home, settings.config_dir.resolve()]
    protect = [path for path in guarded if rules.access(path) == "write" and path not in write]
    return replace(rules, read_only=[*read, *protect])


def _closed_repository(runtime: Runtime, user: Path) -> list[Path]:
    """Name the repositories around a gateway's workspace, which its chats may not read."""
    if runtime.scope is None and runtime.chat is None:
        return []
    opened = _listed(runtime, options.READ)
    return [
        folder
        for folder in runtime.project.parents
        # A home folder under git is no project, and holds the programs that commands need.
        if os.path.exists(folder / ".git")
        and not user.resolve().is_relative_to(folder)
        and folder not in opened
    ]


def _listed(runtime: Runtime, setting: Setting[tuple[str, ...]]) -> list[Path]:
    """Resolve the paths of a setting, without following a link that a command could plant."""
    user, found = str(runtime.settings.user_folder), []
    for name in runtime.settings[setting]:
        given = os.path.abspath(runtime.workspace / re.sub(r"^~(?=/|$)", lambda _: user, name))
        real = Path(os.path.realpath(given))
        planted = str(real) != given and Path(given).is_relative_to(runtime.workspace)
        if setting is options.HIDE or not planted:
            found.append(real)
    return found


def _resolved(paths: Iterable[Path]) -> list[Path]:
    return list(dict.fromkeys(Path(os.path.realpath(path)) for path in paths))


def _beneath(path: Path, folders: Iterable[Path]) -> bool:
    return any(path.is_relative_to(folder) for folder in folders)


def _credentials(settings: Settings, user: Path) -> list[Path]:
    found = [user / name for name in _CREDENTIALS]
    for config in {user / ".config", settings.config_dir.parent}:
        found += [config / name for name in _CONFIG_CREDENTIALS]
    found += [user / name for name in _MIXED if _CREDENTIAL.search(_start_of(user / name))]
    for name in _NAMED_BY:
        found += [Path(p) for p in settings.environ.get(name, "").split(os.pathsep) if p]
    found += map(Path, ("/etc/shadow", "/etc/ssl/private", "/run/secrets"))
    return [path for path in found if os.path.exists(path)]


def downloads(settings: Settings) -> list[Path]:
    """Return the folders that a command may write while it may download."""
    user = settings.user_folder
    found = [user / name for name in _DOWNLOADS if os.path.isdir((user / name).parent)]
    for folder in found:
        if os.access(folder.parent, os.W_OK):
            folder.mkdir(exist_ok=True)
    return found


def _start_of(path: Path) -> bytes:
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):
        return b""
    try:
        with path.open("rb") as file:
            return file.read(100_000)
    except OSError:
        return b""


def _outside_git(workspace: Path, user: Path) -> list[Path]:
    """Find the folders that a commit writes, for a worktree, a submodule or a subfolder."""
    root = next((p for p in (workspace, *workspace.parents) if (p / ".git").exists()), None)
    if root is None or root == user or (root / ".git").is_symlink():
        return []
    if (root / ".git").is_dir():
        return [] if root == workspace else [root / ".git"]

    def follow(file: Path) -> Path:
        text = os.fsdecode(_start_of(file)).removeprefix("gitdir:").strip().replace("\0", "")
        return Path(os.path.realpath(file.parent / text))

    # A command can rewrite the .git file, so believe it only if the repository points back.
    own = follow(root / ".git")
    if _beneath(own, (workspace, temp_for(workspace))):
        return []
    if own.parent.name == "worktrees":
        common = own.parent.parent
        mutual = follow(own / "gitdir") == root / ".git" and follow(own / "commondir") == common
        return [own, common] if mutual else []
    submodule = re.search(rb"(?m)^\s*worktree = ([^\0\n]+)$", _start_of(own / "config"))
    return [own] if submodule and (own / os.fsdecode(submodule[1])).resolve() == root else []


def temp_for(workspace: Path) -> Path:
    with _temps_lock:
        for gone in [known for known in _temps if not known.exists()]:
            shutil.rmtree(_temps.pop(gone), ignore_errors=True)
        if workspace not in _temps or not _temps[workspace].is_dir():
            _temps[workspace] = Path(tempfile.mkdtemp(prefix="chimera-")).resolve()
        return _temps[workspace]


@atexit.register
def _remove_temps() -> None:
    for folder in _temps.values():
        shutil.rmtree(folder, ignore_errors=True)
