import shutil

import pytest

from app_kit import PATIENCE, App, PausingModel


@pytest.fixture
def model():
    return PausingModel()


@pytest.fixture
def start(model, workspace):
    """Start the app: `start(env, options, tools=[…])`. A None in `env` unsets a variable."""
    started = []

    def make(*given, **hooks):
        started.append(App(model, *given, **hooks))
        return started[-1]

    yield make
    for app in started:
        app.close()


@pytest.fixture
def app(start):
    return start()


@pytest.fixture(scope="module")
def chromium():
    from playwright.sync_api import expect, sync_playwright

    program = shutil.which("chromium") or shutil.which("chromium-browser")
    assert program, "These tests need Chromium on PATH."
    expect.set_options(timeout=PATIENCE * 1000 / 2)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def visit(chromium, start):
    """Open a link in a fresh browser. A script's error, or a load that the policy stops, fails."""
    contexts, errors = [], []

    def open(link, **options):
        options.setdefault("viewport", {"width": 1280, "height": 800})
        contexts.append(chromium.new_context(reduced_motion="reduce", **options))
        page = contexts[-1].new_page()
        page.set_default_timeout(PATIENCE * 1000 / 2)
        page.errors = errors
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.on("console", lambda m: "Security Policy" in m.text and errors.append(m.text))
        page.goto(link)
        return page

    yield open
    for context in contexts:
        context.close()
    assert errors == []
