"""Chimera as users get it: installed by pip, outside the checkout."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from chimera.testing import call

pytestmark = [pytest.mark.install, pytest.mark.timeout(1200)]

CHECKOUT = Path(__file__).parents[2]
DISTRIBUTIONS = sorted(path.parent.name for path in CHECKOUT.glob("chimera-*/pyproject.toml"))
TRANSPORTS = [name for name in DISTRIBUTIONS if "transport" in name]


def sh(*words, check=True, **options):
    done = subprocess.run(
        [str(word) for word in words],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        **options,
    )
    assert not (check and done.returncode), done.stdout + done.stderr
    return done


@pytest.fixture(scope="module")
def wheels(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    sources = [CHECKOUT / name for name in DISTRIBUTIONS]
    sh(
        sys.executable,
        "-m",
        "pip",
        "wheel",
        "--no-deps",
        "--no-build-isolation",
        "-w",
        folder,
        *sources,
    )
    return folder


@pytest.fixture
def install(tmp_path):
    """Install into one new environment, and return its `chimera`."""
    sh(sys.executable, "-m", "venv", tmp_path / "env")
    scripts = tmp_path / "env/bin"

    def add(*arguments):
        sh(
            scripts / "pip",
            "install",
            "--no-compile",
            "-c",
            CHECKOUT / "constraints.txt",
            *arguments,
        )
        return scripts / "chimera"

    yield add
    shutil.rmtree(tmp_path / "env")


def installed(chimera):
    listed = sh(chimera.with_name("pip"), "list", "--format=json").stdout
    return {row["name"].lower().replace("_", "-"): row["version"] for row in json.loads(listed)}


def solves(chimera, server, folder):
    folder.mkdir()
    (folder / "answer.txt").write_text("41\n")
    server.add(call("write_file", path="answer.txt", content="42\n"), "Fixed.")
    check = ("--verify", "grep -q 42 answer.txt", "--no-plan", "--no-manager")
    assert "+42" in sh(chimera, "solve", "Make it 42.", *check, "-w", folder).stdout
    assert (folder / "answer.txt").read_text() == "42\n"


def test_wheels_give_the_core_slim_enterprise_and_full_installs(wheels, install, server, workspace):
    chimera = install("--find-links", wheels, "chimera-core")
    assert installed(chimera)["chimera-core"] == "1!0.1.0"
    server.add("from the core alone")
    assert sh(chimera, "run", "hi").stdout == "from the core alone\n"
    absent = sh(chimera, "solve", "x", check=False)
    assert (absent.returncode, "pip install ./chimera-solve" in absent.stderr) == (3, True)
    assert sh(chimera, "agent", "x", "--fuse", check=False).returncode == 3
    helps = {sh(chimera, "--help").stdout}

    install("--find-links", wheels, "chimera-fusion")
    server.otherwise = "Paris."
    assert sh(chimera, "fuse", "The capital of France?").stdout == "Paris.\n"
    helps.add(sh(chimera, "--help").stdout)

    install("--find-links", wheels, *(name for name in DISTRIBUTIONS if name not in TRANSPORTS))
    assert not installed(chimera).keys() & {"discord.py", "discord-py", "slack-sdk", *TRANSPORTS}
    solves(chimera, server, workspace / "project")
    helps.add(sh(chimera, "--help").stdout)

    install("--find-links", wheels, *DISTRIBUTIONS)
    plugins = json.loads(sh(chimera, "features", "--json").stdout)["plugins"]
    assert {plugin["distribution"] for plugin in plugins} == set(DISTRIBUTIONS)
    assert [plugin["error"] for plugin in plugins if plugin["error"]] == []
    assert helps == {sh(chimera, "--help").stdout}


def test_a_git_url_installs_the_suite(install, server, workspace, tmp_path):
    repository = tmp_path / "repository"
    for name in DISTRIBUTIONS:
        shutil.copytree(CHECKOUT / name, repository / name, ignore=shutil.ignore_patterns("*.pyc"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(CHECKOUT / name, repository)
    identity = ("-c", "user.name=test", "-c", "user.email=test@example.invalid")
    for words in (("init",), ("add", "."), (*identity, "commit", "-m", "Release")):
        sh("git", *words, cwd=repository)
    chimera = install(f"git+file://{repository}")
    shutil.rmtree(repository)
    assert installed(chimera)["chimera-core"] == "1!0.1.0"
    solves(chimera, server, workspace / "project")


def test_a_third_party_adds_a_hook_an_async_tool_and_a_doctor(wheels, install, server, tmp_path):
    shutil.copytree(CHECKOUT / "examples/checkup-pack", tmp_path / "pack")
    chimera = install("--find-links", wheels, tmp_path / "pack")
    assert installed(chimera)["chimera-core"] == "1!0.1.0"

    server.add(call("take_vitals"), "Healthy.")
    sh(chimera, "agent", "How is this machine?")
    assert "processors" in server.requests[1].body["messages"][-1]["content"]

    doctor = json.loads(sh(chimera, "doctor", "--json", check=False).stdout)
    checkup = sh(chimera, "checkup", check=False).stdout
    assert doctor["findings"]
    assert all(finding["subject"] in checkup for finding in doctor["findings"])
    assert "processors" in checkup
