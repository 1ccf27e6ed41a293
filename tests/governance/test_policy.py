import subprocess

import pytest

from chimera.errors import UsageError
from chimera.governance import Level
from chimera.settings import Settings
from chimera_guard._analyser import assess, policy
from chimera_guard._analyser.policy import Policy

ALLOW, WARN, REVIEW, BLOCK = Level
RULES = Policy(
    allow=["git push --force origin wip/*", "bash *", "rm -rf /*", "mkfs.ext4 /dev/sdz"],
    ask=["npm install"],
    deny=["terraform apply", "git push * release"],
)


@pytest.mark.parametrize(
    ("action", "level"),
    [
        ("git push --force origin wip/a", ALLOW),
        ("git push --force origin main", REVIEW),
        ("git push --force origin wip/a main", REVIEW),
        ("git push --force origin wip/$X", REVIEW),
        ("git push --force origin wip/a; git reset --hard", REVIEW),
        ("bash -c 'git reset --hard'", REVIEW),
        ("rm -rf /etc", BLOCK),
        ("mkfs.ext4 /dev/sdz", ALLOW),
        ("npm --silent install left-pad", REVIEW),
        ("terraform plan", ALLOW),
        ("sudo /usr/bin/terraform -chdir=infra apply", BLOCK),
        ("bash -c 'terraform apply'", BLOCK),
        ("echo 'terraform apply'", ALLOW),
        ("git push origin release", BLOCK),
        ("please run the terraform apply.", BLOCK),
    ],
)
def test_rules(action, level, tmp_path):
    assert assess(action, tmp_path, RULES).level is level


def test_deny_beats_allow(tmp_path):
    assert assess("make", tmp_path, Policy(allow=["make"], deny=["make"])).level is BLOCK


@pytest.mark.parametrize(
    ("command", "listed"),
    [("cd a && uv sync", True), ("uv sync; ls", False), ("PATH=. uv sync", False)],
)
def test_a_command_is_listed_only_if_all_of_it_is(command, listed, tmp_path):
    assert assess(command, tmp_path, Policy(allow=["uv sync"])).listed is listed


def load(folder, home=None, user=None, encoding="utf-8"):
    for text, place in ((home, ".chimera"), (user, "config/chimera")):
        if text is not None:
            (folder / place).mkdir(parents=True, exist_ok=True)
            (folder / place / "policy.yaml").write_bytes(text.encode(encoding))
    return policy.load(Settings({"XDG_CONFIG_HOME": str(folder / "config")}, folder))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_both_files_count_however_they_were_saved(tmp_path, encoding):
    rules = load(tmp_path, "deny:\r\n- a b\r\nask:\r\n", "deny: c\nallow: [d]", encoding)
    assert (rules.deny, rules.allow, rules.ask) == (["c", "a b"], ["d"], [])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("denny: [a]", "Did you mean deny"),
        ("deny: ['']", "deny"),
        ("version: 2", "Upgrade"),
        ("version: '2'", "Upgrade"),
        (f"version: {'9' * 40}", "Upgrade"),
    ],
)
def test_a_faulty_file_is_an_error(tmp_path, text, message):
    with pytest.raises(UsageError, match=message):
        load(tmp_path, text)


def test_a_repositorys_policy_can_only_tighten(tmp_path):
    load(tmp_path, "allow: [a]\ndeny: [b]")
    subprocess.run("git init -q && git add .chimera", shell=True, cwd=tmp_path, check=True)
    rules = load(tmp_path)
    assert (rules.allow, rules.deny) == ([], ["b"])
    assert rules.ignored == tmp_path / ".chimera/policy.yaml"
