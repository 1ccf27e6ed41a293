"""What kind of place a path names."""

from __future__ import annotations

import enum
import posixpath
import re
from dataclasses import dataclass

from chimera_guard._analyser.marks import UNKNOWN


class Zone(enum.Enum):
    """The value says what is lost with the place."""

    VITAL = "the system or a whole home folder"
    DEVICE = "a disk device"
    SYSTEM = "system or account configuration"
    OUTSIDE = "outside the workspace"
    UNSEEN = "a path known only when the command runs"
    PROJECT = "the whole workspace"
    HISTORY = "the repository's history"
    INSIDE = "in the workspace"
    SCRATCH = "temporary"


_TOP = "bin|boot|dev|etc|lib\\w*|opt|proc|root|run|sbin|sys|usr|var|System|Library|Applications"
_VITAL = re.compile(rf"/|/({_TOP}|srv|mnt|home|Users)|/(home|Users)/[^/]+|/[^/]*[*?\[][^/]*")
_SYSTEM = re.compile(rf"/({_TOP})/.*|/(home|Users)/[^/]+/(\.|Library/).*")
_DEVICE = re.compile(r"/dev/(sd|hd|vd|xvd|nvme|mmcblk|r?disk|mapper/|md|dm-|loop|k?mem|vg|root).*")
_SCRATCH = re.compile(
    r"(/private)?(/tmp|/var/tmp|/var/folders|/dev/shm)/.+"
    r"|/dev/(null|zero|std\w+|tty|fd/.*|u?random)"
)
_CACHE = re.compile(r"/(\.cache|Library/Caches|\.npm|\.gradle/caches|\.m2/repository)(/.*)?")
_HISTORY = re.compile(r"/\.git(/(objects|refs|HEAD|logs|packed-refs)\b.*)?$")
# Globs that stand for all that a folder holds, and the empty name after a final slash.
_EVERYTHING = re.compile(r"\*+|\.\*|\*\.\*|\.\[.{1,9}\]\*|\.\?+\*|")
_STORE = re.compile(
    r"(^|/)(\.ssh(/(?!known_hosts|config$|authorized_keys).*)?|\.aws(/(?!config$).*)?|\.azure(/.*)?"
    r"|\.gnupg(/.*)?|\.kube(/config)?|\.docker(/config\.json)?|\.config/(gcloud|gh|chimera)(/.*)?"
    r"|\.netrc|\.pgpass|\.my\.cnf|\.git-credentials|\.pypirc|\.vault-token|\.password-store(/.*)?"
    r"|id_(rsa|dsa|ecdsa|ed25519)\w*|etc/g?shadow|Keychains(/.*)?|Login Data|logins\.json"
    r"|Cookies|cookies\.sqlite|wallet\.dat|proc/[^/]+/environ|run/secrets/.*)/?$"
)
_SECRET = re.compile(
    r"(^|/)(\.env(\.[\w.*-]+|rc|\*)?|[\w.-]+\.env|\.npmrc|\.\w+_history|etc/passwd|kubeconfig"
    r"|[^/]*\.(pem|key|p12|pfx|jks|keystore|kdbx|tfstate|tfvars)"
    r"|[\w.-]*(secrets?|credentials?|passwords?|service[-_]?account|api[-_]?keys?)"
    r"([\w-]*\.(json|ya?ml|txt|toml|ini|csv))?)/?$",
    re.I,
)
_PUBLIC = re.compile(r"\.(pub|example|sample|template|dist)$")


def is_credential_store(path: str) -> bool:
    """Whether `path` holds an account's keys, as opposed to one project's."""
    return bool(_STORE.search(path[-300:])) and not _PUBLIC.search(path)


def is_secret(path: str) -> bool:
    """Whether `path` is named like a file of keys or passwords, an account's or a project's."""
    if "://" in path or _PUBLIC.search(path):
        return False
    return is_credential_store(path) or bool(_SECRET.search(path[-300:]))


@dataclass(frozen=True)
class Place:
    """Where a command runs. Paths are judged by their spelling; no file is opened."""

    workspace: str
    home: str

    def zone(self, path: str, cwd: str) -> Zone:
        """Classify `path` as a command in the folder `cwd` means it."""
        spelt = _without_final_globs(posixpath.join(cwd, path))
        climbs_from_unknown = "/.." in spelt.partition(UNKNOWN)[2]
        if path.startswith(UNKNOWN) or spelt.startswith(UNKNOWN) or climbs_from_unknown:
            return Zone.UNSEEN
        full = posixpath.normpath(spelt)
        if full.startswith("//"):  # normpath keeps two leading slashes.
            full = full[1:]
        if full == self.home or _VITAL.fullmatch(full):
            return Zone.VITAL
        if _DEVICE.fullmatch(full):
            return Zone.DEVICE
        if full == self.workspace:
            return Zone.PROJECT
        if self._is_the_projects(full, path, cwd):
            return Zone.HISTORY if _HISTORY.search(full) else Zone.INSIDE
        # What lies around the workspace is not disposable, even where that is under /tmp.
        if path.startswith("..") or self.workspace.startswith(full + "/"):
            return _system_or_outside(full)
        return self._elsewhere(full)

    def _is_the_projects(self, full: str, path: str, cwd: str) -> bool:
        if not self._in_workspace(full):
            return False
        # Working in the home folder or in / makes only what is named from there the project's.
        if self.workspace == self.home or _VITAL.fullmatch(self.workspace):
            return not path.startswith("/") and self._in_workspace(cwd)
        return True

    def _in_workspace(self, full: str) -> bool:
        return (full + "/").startswith(self.workspace.rstrip("/") + "/")

    def _elsewhere(self, full: str) -> Zone:
        if full.startswith(self.home + "/"):
            in_home = full.removeprefix(self.home)
            if _CACHE.fullmatch(in_home):
                return Zone.SCRATCH
            if in_home.startswith(("/.", "/Library/")):
                return Zone.SYSTEM
            return Zone.OUTSIDE
        if _SCRATCH.fullmatch(full):
            return Zone.SCRATCH
        return _system_or_outside(full)


def _system_or_outside(full: str) -> Zone:
    return Zone.SYSTEM if _SYSTEM.fullmatch(full) else Zone.OUTSIDE


def _without_final_globs(path: str) -> str:
    """Turn `dir/*` into `dir`: to lose everything in a folder is to lose the folder."""
    parts = path.split("/")
    while parts and _EVERYTHING.fullmatch(parts[-1]):
        parts.pop()
    return "/".join(parts) or "/"
