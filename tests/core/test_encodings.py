"""Ordinary text in a common encoding is legible, and an edit keeps the bytes around it."""

import pytest

from chimera import formats
from chimera.tools.base import Tool

TEXTS = [
    ("cp1252", "café"),
    ("cp1252", "un café à côté"),
    ("cp1252", "El niño comió mañana en España, ¿verdad?"),
    ("cp1252", "name,city\nJosé,São Paulo\nMüller,Köln"),
    ("cp1250", "Příliš žluťoučký kůň úpěl ďábelské ódy."),
    ("cp1251", "Привет, мир! Это обычный текст."),
    ("koi8_r", "Привет, мир! Это обычный текст."),
    ("cp1253", "Καλημέρα κόσμε, αυτό είναι ένα κείμενο."),
    ("cp1256", "مرحبا بالعالم، هذا نص عادي"),
    ("shift_jis", "これは日本語のテキストです。"),
    ("euc_jp", "これは日本語のテキストです。"),
    ("gbk", "这是一个简体中文的文本文件。"),
    ("big5", "這是一個繁體中文的文字檔案。"),
    ("cp949", "이것은 한국어 텍스트 파일입니다."),
    ("utf-16", "这是一个文本文件"),
    ("utf-16-be", "A=b"),
    ("utf-8", "\x1b[31mred\x1b[0m +AGE- ~{x~}"),
]


@pytest.mark.parametrize(("encoding", "text"), TEXTS)
def test_text_is_legible(encoding, text):
    assert formats.decode(text.encode(encoding)) == text


@pytest.mark.parametrize(("encoding", "text"), TEXTS)
def test_an_edit_keeps_the_encoding(make_runtime, workspace, encoding, text):
    (workspace / "f").write_bytes(f"{text}\nold\n".encode(encoding))
    make_runtime().one(Tool, "edit_file").run(path="f", old=f"{text}\nold", new=f"{text}\nnew")
    assert (workspace / "f").read_bytes() == f"{text}\nnew\n".encode(encoding)


def test_a_character_with_two_spellings_keeps_its_own(make_runtime, workspace):
    before = "これは日本語のテキストです。".encode("cp932") + b"\xfa\x5c\xed\x40\nold\n"
    (workspace / "f").write_bytes(before)
    make_runtime().one(Tool, "edit_file").run(path="f", old="old", new="new")
    assert (workspace / "f").read_bytes() == before.replace(b"old", b"new")
