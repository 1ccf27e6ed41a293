import os
import shutil

import pytest

from chimera.contracts import Diagnostic
from chimera_tools_builtin._workspace import ripgrep, text, walk


@pytest.fixture(autouse=True, params=["ripgrep", "python"])
def engine(request, monkeypatch):
    if request.param == "ripgrep" and not shutil.which("rg"):
        pytest.skip("ripgrep is not installed")
    found = shutil.which("rg") if request.param == "ripgrep" else None
    monkeypatch.setattr(ripgrep, "program", lambda runtime: found)
    return request.param


@pytest.fixture
def project(tree):
    tree(
        {
            ".gitignore": "build/\n*.log\n",
            "main.py": "import util\n\nneedle = 1\n",
            "src/util.py": "a = 0\r\nneedle = 2\r\n",
            "src/notes.md": "needle\n".encode("utf-16"),
            "src/.gitignore": "!keep.log\n",
            "src/keep.log": "kept",
            "src/[id]/page.ts": "",
            "debug.log": "needle",
            "build/out.py": "needle",
            "node_modules/x/index.js": "needle",
            "env/pyvenv.cfg": "",
            "env/lib.py": "needle",
            "blob": b"needle\0\0\0\1",
        }
    )


@pytest.mark.parametrize(
    ("pattern", "found"),
    [
        ("**/*.py", "main.py src/util.py"),
        ("*.py", "main.py"),
        ("*.md", "src/notes.md"),
        ("./src/*.{py,md}", "src/notes.md src/util.py"),
        ("**/*.log", "src/keep.log"),
        ("build/*", "build/out.py"),
        ("node_modules/**/*.js", "node_modules/x/index.js"),
        ("util.py", "src/util.py"),
        ("debug.log", "debug.log"),
        ("src/[id]/page.ts", "src/[id]/page.ts"),
        ("src/[id]/*.ts", "src/[id]/page.ts"),
        ("**/[id]/*", "src/[id]/page.ts"),
        ("[lm]ain.py", "main.py"),
        ("**/.git*", ".gitignore src/.gitignore"),
    ],
)
def test_glob(call, project, pattern, found):
    assert call("glob", pattern=pattern).split("\n") == found.split()


def test_grep_skips_what_is_ignored_or_binary_unless_named(call, project):
    assert call("grep", pattern="^needle").split("\n") == [
        "main.py:3:needle = 1",
        "src/notes.md:1:needle",
        "src/util.py:2:needle = 2",
    ]
    assert call("grep", pattern="needle", path="build") == "build/out.py:1:needle"
    assert call("grep", pattern="needle", path="debug.log") == "debug.log:1:needle"
    assert call("grep", pattern="2$", glob="*.py") == "src/util.py:2:needle = 2"
    assert call("grep", pattern="(?i)NEEDLE", glob="src/*.md") == "src/notes.md:1:needle"


def test_grep_matches_within_lines(call, tree):
    tree({"f": "a\nb\n\na b\n"})
    assert call("grep", pattern=r"a\s+b") == "f:4:a b"
    assert call("grep", pattern="^$") == "f:3:"


def test_long_results_are_cut_and_say_so(call, tree):
    tree({"many": "x\n" * 1000, "wide": "." * 9000 + "y" + "." * 9000})
    assert call("grep", pattern="x").endswith("many:200:x\n[there are more; go on with skip=200]")
    assert call("grep", pattern="x", skip=999) == "many:1000:x"
    reply = call("grep", pattern="y")
    assert ".y." in reply and len(reply) < 400 and "start_column=8901" in reply
    assert call("read_file", path="wide", start_column=8901)[100] == "y"


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [("(a|aa)+$", "backtracks"), ("((a{999}){999}){999}", "repeats"), ("(", "Not a valid")],
)
def test_a_runaway_or_broken_pattern_is_refused(call, tree, pattern, cause):
    tree({"f": "a" * 80 + "!\na"})
    reply = call("grep", pattern=pattern)
    assert reply.startswith("error:") and cause in reply


def test_an_exploding_glob_is_refused(call):
    assert call("glob", pattern="{1..999999999}").startswith("error:")


def test_grep_cannot_spell_out_a_secret(call, tree):
    tree({".env": "MY_API_KEY=sk-12345678abcd\n"})
    assert call("grep", pattern="sk-1").startswith("No matches")
    assert call("grep", pattern="MY_") == ".env:1:MY_API_KEY=[secret:MY_API_KEY]"


def test_list_dir(call, tree, workspace):
    assert call("list_dir") == "(empty folder)"
    tree({"b/c": "", "a\nb": ""})
    (workspace / "link").symlink_to("b")
    assert call("list_dir") == "a\\nb\nb/\nlink -> b"
    assert call("list_dir", path="link") == "c"
    assert call("list_dir", path="b/c").startswith("error:")


def test_a_runaway_ignore_rule_is_passed_over(call, tree):
    tree({".gitignore": "*a" * 30 + "b\n", "a" * 100: "needle"})
    assert call("grep", pattern="needle").endswith(":1:needle")


def test_grep_reads_a_file_of_any_size(call, tree, monkeypatch):
    monkeypatch.setattr(text, "MAX_BYTES", 1000)
    monkeypatch.setattr("chimera_tools_builtin._workspace.search._BLOCK", 100)
    tree({"app.log": "INFO ok\n" * 500 + "FATAL\n"})
    assert call("grep", pattern="FATAL") == call("grep", pattern="^F", path="app.log")
    assert call("grep", pattern="FATAL") == "app.log:501:FATAL"


@pytest.mark.skipif(os.getuid() == 0, reason="root reads everything")
def test_what_was_not_read_is_never_no_match(call, tree, workspace):
    tree({"shut/a": "needle", "b": "needle", "blob": b"\0\1\2 other"})
    assert call("grep", pattern="other") == "Only files that are not text match: blob"
    for name in ("shut", "b"):
        (workspace / name).chmod(0)
    replies = call("grep", pattern="needle"), call("glob", pattern="**/a")
    (workspace / "shut").chmod(0o700)
    assert replies == (
        "The search is incomplete: 2 could not be read: b, shut/.",
        "The search is incomplete: 1 could not be read: shut/.",
    )


@pytest.mark.parametrize("pattern", ["café", "(?<=c)af", r"caf\xe9"])
def test_grep_finds_what_ripgrep_alone_would_not(call, tree, pattern):
    tree({"old": "un café noir\n".encode("cp1252"), "wide": "un café\n".encode("utf-16-le")})
    assert call("grep", pattern=pattern) == "old:1:un café noir\nwide:1:un café"


def test_rules_from_above_apply_in_a_subfolder_and_links_are_listed(call, project, tree, workspace):
    tree({"src/build/x.py": "needle", "src/x.log": "needle", "src/deep/env/pyvenv.cfg": "needle"})
    (workspace / "src/link.md").symlink_to("notes.md")
    assert call("grep", pattern="needle =|kept|^needle$", path="src", glob="*.{py,log,cfg}").split(
        "\n"
    ) == [
        "src/keep.log:1:kept",
        "src/util.py:2:needle = 2",
    ]
    assert call("glob", pattern="src/*.md").split() == ["src/link.md", "src/notes.md"]


def test_ripgrep_does_the_walking_and_doctor_says_how_to_get_it(
    call, project, engine, make_runtime, monkeypatch
):
    (finding,) = make_runtime().one(Diagnostic, "ripgrep").findings(make_runtime())
    assert ("install ripgrep" in finding.remedy) == (engine == "python")
    if engine == "ripgrep":
        monkeypatch.delattr(walk.Walk, "files")
    assert call("grep", pattern="import") == "main.py:1:import util"
    assert call("glob", pattern="*.py") == "main.py"
