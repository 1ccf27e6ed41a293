import codecs
import json
import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from chimera.executor import Executor
from chimera.tools.base import Tool
from chimera_tools_builtin._cuts import first_part
from chimera_tools_builtin._workspace import text

STYLES = {
    "utf-8": lambda s: s.encode(),
    "bom": lambda s: s.encode("utf-8-sig"),
    "crlf": lambda s: s.replace("\n", "\r\n").encode(),
    "cr": lambda s: s.replace("\n", "\r").encode(),
    "utf-16": lambda s: codecs.BOM_UTF16_LE + s.replace("\n", "\r\n").encode("utf-16-le"),
    "utf-16-be": lambda s: codecs.BOM_UTF16_BE + s.encode("utf-16-be"),
    "utf-16 unmarked": lambda s: s.encode("utf-16-le"),
    "utf-32": lambda s: s.encode("utf-32"),
    "cp1252": lambda s: s.encode("cp1252"),
}


@pytest.mark.parametrize("style", STYLES)
def test_every_style_reads_alike_and_is_kept_by_writes(call, workspace, style):
    encode, file = STYLES[style], workspace / "f.txt"
    file.write_bytes(encode("café=1\nb=2\n"))
    file.chmod(0o751)
    assert call("read_file", path="f.txt") == "café=1\nb=2\n"
    call("edit_file", path="f.txt", old="é=1\nb", new="é=2\nü=3\nb")
    assert file.read_bytes() == encode("café=2\nü=3\nb=2\n")
    call("write_file", path="f.txt", content="naïve\nend")
    assert file.read_bytes() == encode("naïve\nend")
    assert file.stat().st_mode & 0o777 == 0o751


async def test_an_edit_puts_crlf_lines_into_a_crlf_file(make_runtime, tree, workspace):
    tree({"a.ini": "a=1\r\nb=2\r\n"})
    executor = await Executor.create(make_runtime())
    result = await executor.call("edit_file", {"path": "a.ini", "old": "b=2", "new": "b=3\nc=4"})
    assert (result.status, result.changed) == ("ok", ["a.ini"])
    assert (workspace / "a.ini").read_bytes() == b"a=1\r\nb=3\r\nc=4\r\n"


def test_untouched_lines_keep_mixed_endings_and_stray_bytes(call, tree, workspace):
    original = "é é\r\n".encode() + b"x\xff\nmiddle\r\nlast\n\x0cend"
    tree({"f": original})
    call("write_file", path="f", content=call("read_file", path="f").replace("middle", "centre"))
    assert (workspace / "f").read_bytes() == original.replace(b"middle\r\n", b"centre\r\n")


def test_a_declared_encoding_is_used(call, tree, workspace):
    tree({"a.py": "# coding: shift_jis\nx = '表'\n".encode("shift_jis")})
    call("edit_file", path="a.py", old="表", new="裏")
    assert (workspace / "a.py").read_bytes().decode("shift_jis").endswith("'裏'\n")


def test_a_character_that_the_encoding_lacks_changes_nothing(call, tree, workspace):
    tree({"f": b"caf\xe9"})
    assert "cp1252" in call("edit_file", path="f", old="caf", new="表")
    assert (workspace / "f").read_bytes() == b"caf\xe9"


PIECES = st.lists(st.sampled_from([b"a", b"b ", b"\n", b"\r\n", b"\xff", b"\xc3\xa9", b"\x81"]))


def test_an_edit_changes_only_its_own_bytes(make_runtime, workspace):
    runtime, file = make_runtime(), workspace / "f"

    @given(PIECES.map(b"".join), PIECES.map(b"".join))
    def check(before, after):
        # With no space, the O could be the second byte of a Japanese character.
        file.write_bytes(b"." + before + b" OLD" + after)
        runtime.derive().one(Tool, "edit_file").run(path="f", old="OLD", new="NEW")
        assert file.read_bytes() == b"." + before + b" NEW" + after

    check()


@given(st.text("ab\r\n\udcff"))
def test_writing_back_what_was_read_changes_nothing(original):
    assert text.conform(text.plain(original), original, text.usual_ending(original)) == original


def test_a_missed_edit_shows_the_nearest_lines(call, tree):
    filler = "".join(f"value_{n} = {n}\n" for n in range(3000))
    tree({"a.py": f"{filler}def add(a, b):\n\treturn a - b\n{filler}"})
    reply = call("edit_file", path="a.py", old="def add(a, b):\n    return a - b", new="x")
    assert reply.startswith("error:") and "line 3001" in reply and "white space" in reply
    assert reply.endswith("def add(a, b):\n\treturn a - b")
    reply = call("edit_file", path="a.py", old="return a-c", new="x")
    assert reply.endswith("line 3002:\n\treturn a - b")
    assert "Nothing" in call("edit_file", path="a.py", old="QQQQ", new="x")


def test_an_ambiguous_edit_needs_replace_all(call, tree, workspace):
    tree({"f": "x\r\ny\r\nx\r\n", "g": "aaa"})
    assert "lines 1, 3" in call("edit_file", path="f", old="x", new="z")
    assert "more than once" in call("edit_file", path="g", old="aa", new="z")
    assert "2 places" in call("edit_file", path="f", old="x\n", new="z\n", replace_all=True)
    assert (workspace / "f").read_bytes() == b"z\r\ny\r\nz\r\n"
    assert call("edit_file", path="f", old="", new="z").startswith("error:")


def test_reading_in_parts(call, tree):
    tree({"f": "".join(f"{n}\n" for n in range(1, 20_001)), "wide": "x" * 99_999, "empty": ""})
    assert call("read_file", path="f", start_line=5, max_lines=2) == (
        "5\n6\n[lines 5-6 of 20000; go on with start_line=7]"
    )
    assert "go on with" in call("read_file", path="f")
    assert "only 20000 lines" in call("read_file", path="f", start_line=30_000)
    assert call("read_file", path="wide").endswith("start_line=1, start_column=30001]")
    assert call("read_file", path="wide", start_column=90_001) == "x" * 9999
    assert call("read_file", path="empty") == "(empty file)"


def test_a_picture_is_shown(call, tree):
    tree({"a.PNG": b"\x89PNG\r\n", "b.png": "text"})
    assert call("read_file", path="a.PNG").images == ["data:image/png;base64,iVBORw0K"]
    assert "not a PNG" in call("read_file", path="b.png")


def test_what_cannot_be_read_says_why(call, tree, workspace):
    tree({"main.py": "", "image": b"\x89PNG\0\0\0\r", "folder/x": ""})
    os.mkfifo("pipe")
    with open("huge", "wb") as file:
        file.truncate(text.MAX_BYTES + 1)
    (workspace / "loop").symlink_to("loop")
    causes = {"mian.py": "Did you mean main.py", "image": "not a text", "folder": "a folder"}
    causes |= {"pipe": "regular", "huge": "20,000,000", "a\0": "valid path", "loop": "not exist"}
    for path, cause in causes.items():
        reply = call("read_file", path=path)
        assert reply.startswith("error:") and cause in reply
    assert call("write_file", path="pipe", content="x").startswith("error:")


def test_a_write_makes_folders_and_goes_through_a_link_inside(call, workspace):
    assert call("write_file", path="a/b/c.txt", content="1") == "Created a/b/c.txt."
    (workspace / "link").symlink_to("a/b/c.txt")
    call("write_file", path=str(workspace / "link"), content="2")
    assert (workspace / "link").is_symlink() and (workspace / "a/b/c.txt").read_text() == "2"


def test_a_write_does_not_reach_through_a_hard_link(call, workspace, tmp_path):
    (tmp_path / "store").write_text("shared")
    os.link(tmp_path / "store", workspace / "f")
    call("write_file", path="f", content="mine")
    assert (tmp_path / "store").read_text() == "shared"


@pytest.mark.parametrize(
    "path",
    [
        "{out}/f",
        "../{up}/f",
        "file",
        "folder/f",
        "dangling",
        "loop/../file",
        ".chimera/f",
        "home/f",
    ],
)
def test_no_tool_leaves_the_workspace_or_enters_the_home(call, tree, workspace, tmp_path, path):
    (tmp_path / "f").write_text("private")
    tree({".chimera/f": "private"})
    links = {"file": tmp_path / "f", "folder": tmp_path, "dangling": tmp_path / "new"}
    for name, target in (links | {"home": ".chimera", "loop": "loop"}).items():
        (workspace / name).symlink_to(target)
    path = path.format(out=tmp_path, up=tmp_path.name)
    replies = [
        call("read_file", path=path),
        call("read_document", path=path),
        call("write_file", path=path, content="x"),
        call("edit_file", path=path, old="private", new="x"),
        call("list_dir", path=path),
        call("glob", pattern=path),
        call("grep", pattern="priv", path=path),
    ]
    assert all(reply.startswith("error:") and "private" not in reply for reply in replies)
    assert [p.read_text() for p in (*tmp_path.iterdir(), workspace / ".chimera/f")] == [
        "private"
    ] * 2
    assert call("grep", pattern="priv").startswith("No matches")
    assert call("glob", pattern="**/*").startswith("No matches")
    assert ".chimera/" not in call("list_dir")


def test_credentials_stay_closed_when_the_workspace_is_the_users_folder(call, tree, workspace):
    tree({".ssh/id": "private"})
    assert "credentials" in call("read_file", path=".ssh/id", env={"HOME": str(workspace)})


def test_a_credential_that_appears_during_a_turn_is_closed_at_once(make_runtime, tree, tmp_path):
    tree({"dotfiles/aws/credentials": "private"})
    (user := tmp_path / "person").mkdir()
    runtime = make_runtime(env={"HOME": str(user)})
    read = runtime.one(Tool, "read_file").run
    assert read(path="dotfiles/aws/credentials") == "private"
    (user / ".aws").symlink_to(runtime.workspace / "dotfiles/aws")
    assert "tools cannot use it" in read(path="dotfiles/aws/credentials")


def test_the_schemas_are_terse(make_runtime):
    names = ["read_file", "write_file", "edit_file", "list_dir", "glob", "grep", "run_shell"]
    tools = [make_runtime().one(Tool, name) for name in (*names, "http_get", "read_document")]
    assert all(tool.effects is not None for tool in tools)
    assert len(json.dumps([[t.name, t.description, t.parameters] for t in tools])) < 2300


async def test_what_a_tool_cut_from_outside_is_read_on_inside_a_line_and_fenced(make_runtime):
    runtime, whole = make_runtime(), "a" * 30_000 + "b" * 30_000 + "the end"
    name = first_part(runtime, whole).rpartition("path=")[2].removesuffix("]")
    executor = await Executor.create(runtime, only=["read_file"])
    second = await executor.call("read_file", {"path": name})
    assert second.untrusted and "b" * 30_000 + "[… the line goes on" in second.output
    third = await executor.call("read_file", {"path": name, "start_column": 30_001})
    assert "\nthe end\n" in third.output
    assert "no longer held" in (await executor.call("read_file", {"path": "rest:1"})).output
