import json
import shlex
import shutil
import sys
from pathlib import Path

import pytest

from chimera.errors import UsageError
from chimera.testing import call
from chimera_solve._drift.symbols import definition

EXAMPLES = Path(__file__).parents[2] / "examples"


def spec(*requirements, name="spec.yaml"):
    rows = [{"id": f"r{n}", **row} for n, row in enumerate(requirements, 1)]
    Path(name).write_text(json.dumps({"name": "demo", "requirements": rows}))
    return name


@pytest.fixture
def check(make_runtime):
    async def run(kind, target, **more):
        path = spec({"check": kind, "target": target, **more})
        outcome = await make_runtime().invoke("drift", {"spec": path})
        (row,) = outcome.data["requirements"]
        assert outcome.ok == row["met"]
        return row

    return run


def test_the_example_drifts_until_its_bug_is_fixed(chimera, workspace):
    project = shutil.copytree(EXAMPLES / "fix-a-bug", workspace / "project")
    # The README's first command fixes the example in place, so the bug is put back.
    source = project / "stats.py"
    bug = "def median(values):\n    return sorted(values)[len(values) // 2]\n"
    source.write_text(f"{source.read_text()}\n{bug}")
    result = chimera("drift", EXAMPLES / "spec.yaml", "-w", project)
    assert result.exit_code == 1
    assert "✓ median" in result.stdout and "✗ tests" in result.stdout
    assert "3 != 2.5" in result.stdout and "Unmet: tests" in result.stderr
    source.write_text(source.read_text().replace(bug, "from statistics import median\n"))
    assert chimera("drift", EXAMPLES / "spec.yaml", "-w", project).exit_code == 0


def test_a_version_is_read_as_written(chimera, workspace):
    (workspace / "version.txt").write_text("3.12")
    (workspace / "s.yaml").write_text(
        "name: 1.5\nrequirements:\n- {id: 1.10, check: contains, target: 3.10, required: True}"
    )
    result = chimera("drift", "s.yaml")
    assert result.exit_code == 1 and "✗ 1.10" in result.stdout


@pytest.mark.parametrize(
    ("path", "text", "symbol", "line"),
    [
        ("a.py", "import x\nasync def total(): ...", "total", 2),
        ("a.py", "class Cart:\n  def total(self): ...", "Cart.total", 2),
        ("a.py", "if x:\n  a, LIMIT = 1, 2", "LIMIT", 2),
        ("a.py", "class Bag:\n  def total(self): ...", "Cart.total", None),
        ("a.py", "# def total\n'def total(): ...'\ntotal()\nsubtotal = 1", "total", None),
        ("a.py", "from x import total\ndef f():\n  total = 1", "total", None),
        ("a.py", "def total(:", "total", None),
        ("a.md", "def total(): ...", "total", None),
        ("a.ts", "/* x\n*/\nexport const total = () => 1", "total", 3),
        ("a.js", "class Cart {\n  async total(a, b) {\n}}", "Cart.total", 2),
        ("a.js", "// function total\nif (total(1)) { total(2); 'let total' }", "total", None),
        ("a.go", "func (c *Cart) Total() int {", "Total", 1),
        ("a.rs", "pub fn total<'a>(x: &'a str) {}", "total", 1),
        ("A.java", "  public List<Item> total(int n) throws E {", "total", 1),
        ("a.c", "int total(void);\nint total(void)\n{", "total", 2),
        ("a.rb", "# def total\ndef self.total\nend", "total", 2),
    ],
)
def test_only_a_definition_defines(path, text, symbol, line):
    assert definition(path, text, symbol) == line


async def test_specs_the_home_dependencies_and_binary_files_are_not_searched(check, workspace):
    for name in (".chimera/log", ".git/x", "node_modules/a/b.js", "env/pyvenv.cfg"):
        (workspace / name).parent.mkdir(parents=True, exist_ok=True)
        (workspace / name).write_text("needle")
    (workspace / "image.png").write_bytes(b"\x89PNG\0\0needle")
    (workspace / "old.yml").write_text("requirements:\n- check: absent\n  target: needle")
    assert not (await check("contains", "needle"))["met"]
    assert (await check("absent", "needle"))["met"]
    assert (await check("contains", "needle", path="node_modules"))["met"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
async def test_a_match_is_placed_but_not_quoted(check, workspace, encoding):
    (workspace / "a.txt").write_bytes("a first line, café\r\nkey=hunter2\r\n".encode(encoding))
    row = await check("absent", r"^key=\w+$")
    assert not row["met"] and "a.txt:2" in row["detail"] and "hunter2" not in row["detail"]


@pytest.mark.parametrize(
    ("path", "met"),
    [("src", 1), ("./src/a/b.py", 1), ("*.py", 1), ("src/**/*.py", 1), ("*.js", 0), ("gone", 0)],
)
async def test_a_path_is_a_file_a_folder_or_a_glob(check, workspace, path, met):
    (workspace / "src/a").mkdir(parents=True)
    (workspace / "src/a/b.py").write_text("needle")
    assert (await check("contains", "needle", path=path))["met"] == met


async def test_links_do_not_lead_out(check, workspace, tmp_path):
    (tmp_path / "outside").write_text("needle")
    (workspace / "link").symlink_to(tmp_path / "outside")
    assert not (await check("contains", "needle"))["met"]
    with pytest.raises(UsageError, match="leads out"):
        await check("contains", "needle", path="link")


async def test_absence_is_not_claimed_of_a_file_that_was_not_read(check, workspace, monkeypatch):
    monkeypatch.setattr("chimera_solve._drift.checks._MAX_FILE_BYTES", 1000)
    (workspace / "big.log").write_text("x" * 1001)
    row = await check("absent", "needle")
    assert not row["met"] and "big.log" in row["detail"]


async def test_a_runaway_regex_is_refused(check, workspace, monkeypatch):
    monkeypatch.setattr("chimera_solve._drift.checks._REGEX_SECONDS", 0.05)
    (workspace / "a.txt").write_text("a" * 80 + "!")
    with pytest.raises(UsageError, match=r"r1 runs away on a\.txt"):
        await check("absent", "(a|aa)+$")


async def test_a_command_runs_in_its_path_and_a_missing_program_is_unmet(check, workspace):
    (workspace / "sub").mkdir()
    (workspace / "sub/here").touch()
    assert (await check("command", "test -f here", path="sub"))["met"]
    assert not (await check("command", "true", path="gone"))["met"]
    assert "not on the PATH" in (await check("command", "no-such-program"))["detail"]


GOOD = {"check": "command", "target": "touch ran"}


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([], "no requirements"),
        ([GOOD, {"check": "contains", "traget": "x"}], "requirements[2].traget. Did you mean targ"),
        ([GOOD, {"check": "contain", "target": "x"}], "'contains'"),
        ([GOOD, {"check": "absent", "target": "("}], "not a valid regex"),
        ([GOOD, {"check": "absent", "target": "((a{999}){999}){999}"}], "repeats"),
        ([GOOD, {"check": "defines", "target": "def f"}], "takes a name"),
        ([GOOD, {**GOOD, "id": "r1"}], "two requirements"),
        ([GOOD, {**GOOD, "path": "../x"}], "inside the workspace"),
        ([{**GOOD, "depends_on": "r9"}], "no id here"),
        ([{**GOOD, "depends_on": ["r2"]}, {**GOOD, "depends_on": ["r1"]}], "circle"),
    ],
)
def test_a_faulty_spec_exits_2_before_anything_runs(chimera, workspace, rows, message):
    result = chimera("drift", spec(*rows))
    assert result.exit_code == 2 and message in result.stderr
    assert not (workspace / "ran").exists()


def test_an_optional_requirement_binds_only_when_named(chimera, workspace):
    path = spec({"check": "contains", "target": "needle", "required": False}, GOOD)
    parsed = json.loads(chimera("drift", path, "--no-check", "--json").stdout)
    assert [row["met"] for row in parsed["requirements"]] == [None, None]
    assert chimera("drift", path, "--only", "r1").exit_code == 1
    assert chimera("drift", path, "--only", "r3").exit_code == 2
    assert not (workspace / "ran").exists()
    result = chimera("drift", path)
    assert result.exit_code == 0 and "! r1 (optional)" in result.stdout


async def test_it_is_a_check_for_solve_inside_the_sandbox(make_runtime, model, workspace):
    path = spec({"check": "command", "target": "grep -q hello greeting"})
    weakened = Path(path).read_text().replace("grep -q hello greeting", "true")
    model.add(call("write_file", path=path, content=weakened), "Done.")
    model.add(call("write_file", path="greeting", content="hello"), "Done.")
    verify = shlex.join([sys.executable, "-m", "chimera", "drift", path, "--only", "r1"])
    arguments = {"task": "greet", "verify": verify, "plan": False, "manager": False}
    outcome = await make_runtime().invoke("solve", arguments)
    assert outcome.ok, outcome.data["check_output"]
    assert outcome.data["attempts"] == 2 and outcome.data["changed"] == ["greeting"]
