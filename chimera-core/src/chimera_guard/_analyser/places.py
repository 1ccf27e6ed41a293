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
    if "://" in path or _PUBLIC.search(path):
        return False
    return is_credential_store(path) or bool(_SECRET.search(path[-300:]))


@dataclass(frozen=True)
class Place:
    """Where a command runs. Paths are judged by their spelling; no file is opened."""

    workspace: str
    home: str

    def zone(self, path: str, cwd: str) -> Zone:
        # Everything in a folder is as good as the folder.
        parts = posixpath.join(cwd, path).split("/")
        while parts and _EVERYTHING.fullmatch(parts[-1]):
            parts.pop()
        spelt = "/".join(parts) or "/"
        full = re.sub("^/+", "/", posixpath.normpath(spelt))
        if (
            path.startswith(UNKNOWN)
            or spelt.startswith(UNKNOWN)
            or "/.." in spelt.partition(UNKNOWN)[2]
        ):
            return Zone.UNSEEN
        if full == self.home or _VITAL.fullmatch(full):
            return Zone.VITAL
        if _DEVICE.fullmatch(full):
            return Zone.DEVICE
        if full == self.workspace:
            return Zone.PROJECT
        if self._within(full, relative=not path.startswith("/") and self._within(cwd, True)):
            history = re.search(r"/\.git(/(objects|refs|HEAD|logs|packed-refs)\b.*)?$", full)
            return Zone.HISTORY if history else Zone.INSIDE
        if path.startswith("..") or self.workspace.startswith(full + "/"):
            return Zone.SYSTEM if _SYSTEM.fullmatch(full) else Zone.OUTSIDE
        return self._elsewhere(full)

    def _within(self, full: str, relative: bool) -> bool:
        # Working in the home folder or in / does not make everything there the project's.
        broad = self.workspace == self.home or _VITAL.fullmatch(self.workspace)
        inside = (full + "/").startswith(self.workspace.rstrip("/") + "/")
        return inside and (relative or not broad)

    def _elsewhere(self, full: str) -> Zone:
        if full.startswith(self.home + "/"):
            rest = full[len(self.home) :]
            if _CACHE.fullmatch(rest):
                return Zone.SCRATCH
            return Zone.SYSTEM if rest.startswith(("/.", "/Library/")) else Zone.OUTSIDE
        if _SCRATCH.fullmatch(full):
            return Zone.SCRATCH
        return Zone.SYSTEM if _SYSTEM.fullmatch(full) else Zone.OUTSIDE
