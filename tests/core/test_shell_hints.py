"""The sandbox is blamed, with the right setting, only for what it could have caused."""

import re

import pytest

from chimera.shell import Confinement, Refusal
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
    found = hints.explain("make", output, 1, rules, {"GH_TOKEN"})
    kinds = {"NETWORK": ["network"], "WRITE": ["write"], "READ": ["read"], "ENV": ["key"], None: []}
    assert [hint.refusal.kind for hint in found] == kinds[setting]
    note = " ".join(hint.text for hint in found)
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
    [(refusal, note)] = hints.explain("git remote add a b", output, 128, rules, ())
    assert f"may not change {config}" in note and "CHIMERA_SANDBOX" not in note
    assert refusal.kind == "other"


@pytest.mark.parametrize(
    ("output", "refusal"),
    [
        ("OSError: [Errno 101] Network is unreachable", Refusal("network")),
        ("[Errno 111] Connection refused", Refusal("network", certain=False)),
        ("/srv/x: Read-only file system", Refusal("write", signs=("read-only file system",))),
    ],
)
def test_a_refusal_says_how_sure_it_is_and_by_what_signs(workspace, output, refusal):
    rules = Confinement(
        cwd=workspace, temp=workspace, writable=[workspace], read_only=[], hidden=[], network=False
    )
    assert [hint.refusal for hint in hints.explain("make", output, 1, rules, ())] == [refusal]
