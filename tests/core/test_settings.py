import subprocess

import pytest
from pydantic import BaseModel

from chimera import _options, files, formats
from chimera.errors import UsageError
from chimera.settings import Settings


def test_the_environment_then_the_project_then_the_user(workspace, monkeypatch):
    for name in ("A", "B", "C"):
        user_file = Settings().save(name, "user's \\ value")
    (workspace / ".env").write_text("A=project\nexport B='project' # note\nC=\n")
    monkeypatch.setenv("A", "environment")
    settings = Settings()
    assert [(settings.raw(name), settings.origin(name)) for name in "ABC"] == [
        ("environment", "environment"),
        ("project", str(workspace / ".env")),
        ("user's \\ value", str(user_file)),
    ]
    assert user_file.stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"])
def test_an_env_file_reads_the_same_however_it_was_saved(workspace, encoding):
    (workspace / ".env").write_bytes("CHIMERA_DEFAULT_MODEL=a/café\r\nX=1\r\n".encode(encoding))
    assert Settings()[_options.DEFAULT_MODEL] == "a/café"


def test_only_an_unknown_chimera_key_is_a_warning(workspace, server, chimera):
    server.add("ok")
    (workspace / ".env").write_text("DJANGO_DEBUG=1\nCHIMERA_FALBACK_MODELS=x\n")
    result = chimera("run", "hi")
    assert result.exit_code == 0
    assert "Did you mean CHIMERA_FALLBACK_MODELS?" in result.stderr
    assert "DJANGO" not in result.stderr


@pytest.mark.parametrize("value", ["five", "-1", "nan", "1,50"])
def test_a_bad_value_names_its_file(workspace, server, chimera, value):
    (workspace / ".env").write_text(f"CHIMERA_DAILY_USD_CAP={value}\n")
    result = chimera("run", "hi")
    assert (result.exit_code, server.requests) == (2, [])
    assert f"CHIMERA_DAILY_USD_CAP={value} ({workspace / '.env'})" in result.stderr


def test_what_came_with_a_repository_waits_for_trust(workspace, chimera):
    env_file, policy = workspace / ".env", workspace / ".chimera/policy.yaml"
    env_file.write_text("CHIMERA_API_BASE=http://elsewhere.invalid\nCHIMERA_LOG_LEVEL=ERROR\n")
    files.write_atomic(policy, "allow: []\n")
    subprocess.run(["git", "init", "-q"], check=True)
    assert Settings()[_options.API_BASE], "an untracked file is the user's own"

    subprocess.run(["git", "add", "-f", ".env", ".chimera"], check=True)
    settings = Settings()
    assert (settings[_options.API_BASE], settings.home_trusted) == (None, False)
    assert settings[_options.LOG_LEVEL] == "ERROR"
    assert "chimera trust" in chimera("models").stderr

    assert chimera("trust").exit_code == 0
    assert Settings()[_options.API_BASE]
    assert Settings().home_trusted

    env_file.write_text("CHIMERA_API_BASE=http://changed.invalid\n")
    policy.write_text("allow: ['*']\n")
    assert (Settings()[_options.API_BASE], Settings().home_trusted) == (None, False)


def test_secrets_are_masked_but_plain_words_are_not():
    settings = Settings(
        {
            "CHIMERA_X_KEYS": "first-key-1,second-key-2",
            "DATABASE_URL": "postgresql://me:s3cret-pass@db/app",
            "DB_PASSWORD": "postgres",
        }
    )
    assert settings.redact("second-key-2 s3cret-pass postgres") == (
        "[secret:CHIMERA_X_KEYS] [secret:DATABASE_URL] postgres"
    )


def test_yaml_scalars_mean_what_the_author_meant():
    data = formats.parse_yaml("on: no\nat: 08:00\nday: 2026-01-02\nn: 3\nzip: 010\nok: true", "f")
    assert data == {
        "on": "no",
        "at": "08:00",
        "day": "2026-01-02",
        "n": 3,
        "zip": "010",
        "ok": True,
    }


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))


@pytest.mark.parametrize(
    ("parse", "text", "cause"),
    [
        (formats.parse_yaml, BOMB, "aliases"),
        (formats.parse_yaml, "a: &a [*a]", "nested"),
        (formats.parse_yaml, "[" * 100_000, "nest"),
        (formats.parse_yaml, "a: 1\na: 2", "line 2: the key a appears twice"),
        (formats.parse_yaml, "a:\n\tb: 1", "not tabs"),
        (formats.parse_json, "[" * 100_000, "nesting"),
        (formats.parse_json, '{"a": 1, "a": 2}', "twice"),
        (formats.parse_json, '{"a": 1,\n b}', "line 2"),
    ],
    ids=range(8),
)
def test_bad_files_are_refused_with_the_cause(parse, text, cause):
    with pytest.raises(UsageError, match=cause):
        parse(text, "file")


def test_an_unknown_key_has_its_place_and_the_nearest_known_one():
    class Step(BaseModel, extra="forbid"):
        uses: str

    class Flow(BaseModel, extra="forbid"):
        steps: list[Step]

    with pytest.raises(UsageError, match=r"unknown key steps\[2\].use\. Did you mean uses\?"):
        formats.validate(Flow, {"steps": [{"uses": "a"}, {"use": "b"}]}, "file")


def test_a_database_migrates_forward_and_refuses_a_later_format(tmp_path):
    first, second = "CREATE TABLE t(a)", "ALTER TABLE t ADD b DEFAULT 2"
    old = files.open_database(tmp_path / "d", first)
    old.execute("INSERT INTO t VALUES (1)")
    old.close()
    new = files.open_database(tmp_path / "d", first, second)
    assert new.execute("SELECT * FROM t").fetchall() == [(1, 2)]
    assert new.execute("PRAGMA journal_mode").fetchone() == ("wal",)
    new.close()
    with pytest.raises(UsageError, match="Upgrade Chimera"):
        files.open_database(tmp_path / "d", first)
