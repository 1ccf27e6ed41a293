"""The sandbox is blamed, with the right setting, only for what it could have caused."""

import re

import pytest

from chimera.shell import Confinement
from chimera_workspace._shell import hints


@pytest.mark.parametrize(
    ("output", "setting"),
    [
        ("curl: (6) Could not resolve host: example.com", "NETWORK"),
        ("npm error getaddrinfo ENOTFOUND example.com", "NETWORK"),
        ("touch: cannot touch '/srv/x': Read-only file system", "WRITE"),
        ("PermissionError: [Errno 13] Permission denied: '../x'", "WRITE"),
        ("cat: /keys/id: No such file or directory", "READ"),
        ("KeyError: 'GH_TOKEN'", "ENV"),
        ("ModuleNotFoundError: No module named 'calc'", None),
        ("error[E0433]: failed to resolve: use of undeclared type", None),
        ("/bin/bash: line 1: ./build.sh: Permission denied", None),
        ("NameError: name 'PRIMARY_KEY' is not defined", None),
    ],
)
def test_a_failure_names_the_setting(workspace, output, setting):
    rules = Confinement(
        cwd=workspace,
        temp=workspace,
        writable=[workspace],
        read_only=[],
        hidden=[workspace / "/keys"],
        network=False,
    )
    note = hints.explain("make", output, 1, rules, {"GH_TOKEN"})
    assert re.findall(r"CHIMERA_SANDBOX_(\w+)", note)[-1:] == ([setting] if setting else [])


def test_a_protected_file_is_not_blamed_on_a_setting_that_cannot_open_it(workspace):
    config = workspace / ".git/config"
    rules = Confinement(
        cwd=workspace,
        temp=workspace,
        writable=[workspace],
        read_only=[config],
        hidden=[],
        network=False,
    )
    output = "error: could not write config file .git/config: Device or resource busy"
    note = hints.explain("git remote add a b", output, 128, rules, ())
    assert f"may not change {config}" in note and "CHIMERA_SANDBOX" not in note
