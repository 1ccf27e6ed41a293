"""Keeping an approval, in Chromium."""

import pytest
from playwright.sync_api import expect

from app_kit import button, say
from chimera.testing import call

pytestmark = pytest.mark.browser


def test_an_approval_is_kept_for_the_project(app, visit, model):
    push = call("run_shell", command="git push -f")
    model.add(push, push, "Over.")
    page = visit(app.link())
    say(page, "Push")
    expect(page.get_by_text("in this project: `git push -f`")).to_be_visible()
    button(page, "Always allow").click()
    expect(page.get_by_text("Over.")).to_be_visible()
