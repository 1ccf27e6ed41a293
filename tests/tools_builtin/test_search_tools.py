import pytest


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
    assert call("grep", pattern="x").endswith("first 200 are shown; narrow the search]")
    reply = call("grep", pattern="y")
    assert ".y." in reply and len(reply) < 400


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [("(a|aa)+$", "backtracks"), ("((a{999}){999}){999}", "repeats"), ("(", "Not a valid")],
)
def test_a_runaway_or_broken_pattern_is_refused(call, tree, pattern, cause):
    tree({"f": "a" * 80 + "!"})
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
