"""Where the managed rules lie. No setting or variable moves these folders."""

from __future__ import annotations

import sys
from pathlib import Path

from chimera import _secrets, posix
from chimera._entry_points import driver
from chimera.errors import UsageError
from chimera.managed import Managed

FOLDER = Path("/etc/chimera")
if sys.platform == "darwin":
    FOLDER = Path("/Library/Application Support/Chimera")
FILE_NAME = "managed.yaml"


def load() -> Managed:
    """Read the rules. A file that cannot be read raises `UsageError`, so that nothing runs."""
    path = FOLDER / FILE_NAME
    try:
        try:
            path.lstat()
        except (FileNotFoundError, NotADirectoryError):
            return Managed()
        rules: Managed = driver("managed_file").read(path, _secrets.is_secret)
        return rules
    except (UsageError, OSError) as error:
        raise UsageError(
            f"The managed rules cannot be read, so nothing runs. Tell your administrator. {error}"
        ) from None


def spending_folder() -> Path:
    """Where a person's day is added up, over all their homes. It is the account's, not `$HOME`."""
    if home := posix.account_home():
        return Path(home, ".local/state/chimera/managed-spending")
    return Path(f"/var/tmp/chimera-managed-spending-{posix.user_id()}")
