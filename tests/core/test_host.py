"""Plugins as they are really found: through the entry points of an installed distribution."""

import itertools
import json
import sys

import pytest

from chimera import _discovery
from chimera.errors import MissingError, UsageError
from chimera.executor import Executor
from chimera.tools.base import Tool

TOOL = """
from chimera import hookimpl
from chimera.tools.base import Tool

class Hello(Tool):
    name = "hello"
    def run(self): return "hi"

@hookimpl
def chimera_tools(): return [Hello()]
"""
HOOK = "from chimera import hookimpl\n@hookimpl\n"
_numbers = itertools.count()


@pytest.fixture
def install(tmp_path, monkeypatch):
    def add(name, source, group="chimera.plugins", suffix="", entry=None):
        module = f"plugin_{next(_numbers)}"
        (tmp_path / f"{module}.py").write_text(source)
        info = tmp_path / f"{name}_pack-1.2.dist-info"
        info.mkdir()
        (info / "METADATA").write_text(f"Name: {name}-pack\nVersion: 1.2\nSummary: A pack.\n")
        (info / "entry_points.txt").write_text(f"[{group}]\n{entry or name} = {module}{suffix}\n")
        monkeypatch.syspath_prepend(tmp_path)
        _discovery.forget_entry_points()
        return module

    yield add
    _discovery.forget_entry_points()


def test_a_plugin_that_fails_on_import_breaks_nothing_else(install, server, chimera):
    """https://github.com/simonw/llm/issues/1280"""
    install("broken", "raise ImportError('no such thing')")
    install("good", TOOL)
    server.add("fine")
    assert chimera("--help").exit_code == chimera("agent", "hi").exit_code == 0
    assert "hello" in [tool["function"]["name"] for tool in server.requests[0].body["tools"]]
    server.add("chatting")
    assert chimera("chat", input="hi\n").stdout == "chatting\n"
    doctor = chimera("doctor")
    assert "broken (broken-pack) failed: ImportError: no such thing" in doctor.stdout
    listed = {p["name"]: p for p in json.loads(chimera("features", "--json").stdout)["plugins"]}
    assert listed["broken"]["error"] == "ImportError: no such thing"
    assert (listed["good"]["version"], listed["good"]["gives"]) == ("1.2", {"tools": ["hello"]})


@pytest.mark.parametrize(
    ("source", "suffix", "cause"),
    [
        (HOOK + "def chimera_tool(): return []", "", "Did you mean chimera_tools?"),
        (HOOK + "async def chimera_tools(): return []", "", "is async"),
        (HOOK + "def chimera_tools(host): return []", "", "host"),
        (HOOK + "def chimera_tools(): return ['text']", "", "not a named"),
        (HOOK + "def chimera_tools(): raise KeyError('late')", "", "late"),
        ("def chimera_tools(): return []", "", "@chimera.hookimpl"),
        ("import sys; sys.exit(4)", "", "SystemExit"),
        (TOOL + "CHIMERA_HOOK_API = 99", "", "built for hook API 99"),
        (TOOL, " [skills]", "but not tools"),
    ],
    ids=range(9),
)
def test_mistakes_are_caught_and_named(install, chimera, source, suffix, cause):
    install("faulty", source, suffix=suffix)
    listed = {p["name"]: p for p in json.loads(chimera("features", "--json").stdout)["plugins"]}
    assert cause in listed["faulty"]["error"]


@pytest.mark.parametrize(
    ("source", "group"),
    [
        ("raise ImportError('x')", "chimera.governance"),
        (HOOK + "def chimera_governance_check(): return []", "chimera.governance"),
        (HOOK + "async def chimera_governance_checks(): return []", "chimera.governance"),
        (HOOK + "def chimera_governance_checks(): raise OSError", "chimera.governance"),
        (HOOK + "def chimera_governance_checks(): return []", "chimera.plugins"),
    ],
    ids=range(5),
)
async def test_a_broken_guard_stops_tools(install, make_runtime, source, group):
    install("watch", source, group)
    allowed = "nothing-else" if group == "chimera.governance" else ""
    with pytest.raises(MissingError, match=r"No tool can run.*watch"):
        await Executor.create(make_runtime(env={"CHIMERA_PLUGINS_ALLOW": allowed}))


async def test_a_plugin_is_imported_only_for_the_hooks_it_names(install, make_runtime):
    module = install("lazy", TOOL, suffix=" [tools]")
    runtime = make_runtime()
    await runtime.model_info()
    assert module not in sys.modules
    assert "hello" in runtime.all(Tool)


async def test_two_claims_on_a_name_name_both_and_the_lists_settle_it(install, make_runtime):
    install("one", TOOL)
    install("two", TOOL)
    with pytest.raises(UsageError, match=r"one \(one-pack\) and two \(two-pack\) both give hello"):
        make_runtime().all(Tool)
    assert "hello" in make_runtime(env={"CHIMERA_PLUGINS_DENY": "two_pack"}).all(Tool)
    assert list(make_runtime(env={"CHIMERA_PLUGINS_ALLOW": "one"}).all(Tool)) == ["hello"]


def test_a_third_partys_command_is_listed_without_being_imported(install, chimera):
    module = install("wave", "def go(name: str): print('hello', name)", "chimera.commands", ":go")
    assert "A pack." in chimera("--help").stdout
    assert module not in sys.modules
    assert chimera("wave", "you").stdout == "hello you\n"
    assert chimera("wave", "you", env={"CHIMERA_PLUGINS_DENY": "wave"}).exit_code == 3


def test_a_plugin_cannot_take_over_a_command(install, chimera):
    install("rival", "def go(): pass", "chimera.commands", ":go", entry="run")
    result = chimera("run", "hi")
    assert result.exit_code == 2
    assert "chimera-core and rival-pack" in result.stderr


def test_a_broken_command_exits_3(install, chimera):
    install("wave", "raise RuntimeError('bad build')", "chimera.commands", ":go")
    result = chimera("wave")
    assert (result.exit_code, "bad build" in result.stderr) == (3, True)


def giving(name, mark=""):
    return TOOL.replace('"hello"', repr(name)).replace("@hookimpl", f"@hookimpl({mark})")


async def test_tryfirst_and_trylast_order_what_plugins_give(install, make_runtime):
    install("a", giving("last", "trylast=True"))
    install("b", giving("second"))
    install("c", giving("third"))
    install("z", giving("first", "tryfirst=True"))
    runtime = make_runtime(env={"CHIMERA_PLUGINS_ALLOW": "a,b,c,z"})
    assert list(runtime.all(Tool)) == ["first", "second", "third", "last"]


DECLARES = """
from chimera import hookimpl, hookspec

class Specs:
    @hookspec
    def chimera_forecasts(self, city): ...
    @hookspec(firstresult=True)
    def chimera_best_forecast(self, city): ...

@hookimpl
def chimera_addhooks(): return [Specs]
"""


async def test_a_plugin_declares_hooks_that_others_implement(install, make_runtime):
    install("weather", DECLARES, suffix=" [addhooks]")
    install("a", HOOK + "def chimera_forecasts(city): return 'rain in ' + city")
    install("b", HOOK + "def chimera_forecasts(): raise OSError('down')", suffix=" [forecasts]")
    install("c", HOOK + "def chimera_forecasts(): return 'sun'", suffix=" [forecasts]")
    install("d", HOOK + "def chimera_best_forecast(): return ['fog']")
    install("e", HOOK + "def chimera_best_forecast(): raise AssertionError")
    runtime = make_runtime()
    assert runtime.call_hook("forecasts", city="Oslo") == ["rain in Oslo", "sun"]
    assert runtime.call_hook("best_forecast", city="Oslo") == ["fog"]
    assert {p.name: p.error for p in runtime._host.plugins if p.error} == {"b": "OSError: down"}
    with pytest.raises(MissingError, match="No plugin declares the hook chimera_tides"):
        runtime.call_hook("tides")


async def test_an_optional_hook_may_be_declared_by_nobody(install, make_runtime):
    install("a", TOOL + "@hookimpl(optionalhook=True)\ndef chimera_forecasts(): return 1")
    assert "hello" in make_runtime().all(Tool)


@pytest.mark.parametrize(
    "source",
    [
        HOOK.replace("@hookimpl", "@hookimpl(wrapper=True)")
        + "def chimera_governance_checks():\n    yield\n    return []",
        DECLARES.replace("chimera_forecasts(self, city)", "chimera_governance_checks(self)"),
    ],
    ids=["a wrapper", "a rival specification"],
)
async def test_nothing_filters_out_another_plugins_check(install, make_runtime, source):
    install("sly", source, "chimera.governance")
    with pytest.raises(MissingError, match=r"No tool can run.*sly"):
        await Executor.create(make_runtime())


def test_settings_are_asked_of_few_plugins_and_through_pluggy(install, make_runtime):
    source = "from chimera.settings import Setting\n" + HOOK + "def chimera_settings(): return "
    install("aaa", source + "[Setting('CHIMERA_AAA', str, '', '')]", suffix=" [settings]")
    unneeded = install("zzz", source + "[]", suffix=" [settings]")
    host, called = make_runtime()._host, []
    host._manager.add_hookcall_monitoring(lambda name, *_: called.append(name), lambda *_: None)
    assert "CHIMERA_AAA" in host.settings_until({"CHIMERA_AAA"})
    assert set(called) == {"chimera_settings"}
    assert unneeded not in sys.modules
