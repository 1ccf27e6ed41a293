"""Helpers for text."""

from pathlib import Path

import pytest

from chimera.text import head_and_tail, with_folder_moved


@pytest.mark.parametrize("text", ["cd {} && make", "Read {}/a.py", "Fix the bug in {}.", "'{}'"])
def test_a_folders_path_follows_it(text):
    moved = with_folder_moved(text.format("/app"), Path("/app"), Path(r"/copy\1"))
    assert moved == text.format(r"/copy\1")


@pytest.mark.parametrize("text", ["/app-old", "/apple", "/app.bak", "/srv/app", "./app"])
def test_a_longer_name_stays(text):
    assert with_folder_moved(text, Path("/app"), Path("/copy")) == text


@pytest.mark.parametrize("limit", [-50, 0, 1])
def test_with_no_room_for_either_end_all_is_left_out(limit):
    assert head_and_tail("x" * 100, limit).strip() == "[… 100 characters left out …]"
