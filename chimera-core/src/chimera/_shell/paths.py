"""The paths that the model may not read, with a tool or a command, and those the owner lists."""

from __future__ import annotations

import os
import re
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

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


def hidden(runtime: Runtime) -> list[Path]:
    """Return the resolved paths that the model may not read: the home, config and credentials."""
    settings = runtime.settings
    own, credentials, mixed = _places(settings)
    # Each call looks afresh, since a login can happen at any time.
    paths = [*own, *_existing(credentials), *filter(_holds_credential, _existing(mixed))]
    if not settings.cwd.is_relative_to(runtime.workspace):
        paths += [path for path in [str(settings.cwd / ".env")] if not os.path.isdir(path)]
    opened = listed(runtime, options.READ)
    resolved = dict.fromkeys(Path(os.path.realpath(path)) for path in paths)
    return [path for path in resolved if path not in opened] + listed(runtime, options.HIDE)


def listed(runtime: Runtime, setting: Setting[tuple[str, ...]]) -> list[Path]:
    """Resolve the paths of a setting, without following a link that a command could plant."""
    user, found = str(runtime.settings.user_folder), []
    for name in runtime.settings[setting]:
        given = os.path.abspath(runtime.workspace / re.sub(r"^~(?=/|$)", lambda _: user, name))
        real = Path(os.path.realpath(given))
        planted = str(real) != given and Path(given).is_relative_to(runtime.workspace)
        if setting is options.HIDE or not planted:
            found.append(real)
    return found


@lru_cache(maxsize=4)
def _places(settings: Settings) -> tuple[list[str], list[str], list[str]]:
    """Name Chimera's own folders, where credentials may be, and the files that may hold one."""
    own = [settings.home, settings.config_dir]
    own.append(platformdirs.user_state_path("chimera"))  # Snapshots, of every workspace.
    own.append(platformdirs.user_data_path("chimera"))  # The person's profile and facts.
    user = settings.user_folder
    found = [f"{user}/{name}" for name in _CREDENTIALS]
    for config in {user / ".config", settings.config_dir.parent}:
        found += [f"{config}/{name}" for name in _CONFIG_CREDENTIALS]
    for name in _NAMED_BY:
        found += filter(None, settings.environ.get(name, "").split(os.pathsep))
    found += ["/etc/shadow", "/etc/ssl/private", "/run/secrets"]
    return list(map(str, own)), found, [f"{user}/{name}" for name in _MIXED]


def _existing(paths: list[str]) -> list[str]:
    return [path for path in paths if os.access(path, os.F_OK)]  # Quicker: it raises nothing.


def _holds_credential(file: str) -> bool:
    with suppress(OSError):
        if os.path.isfile(file):
            with open(file, "rb") as content:
                return bool(_CREDENTIAL.search(content.read(100_000)))
    return False
