"""Watches tests call the new code, and repeats each call with inputs near the test's own.

The repeats run in a forked copy of the process, which ends at the first attempt to write a file,
start a program or use a socket. This only records. `rote.py` reads the record.

It runs in the project's interpreter, which may be older than Chimera's.
"""

from __future__ import annotations

import copy
import json
import os
import signal
import sys
import time
from collections.abc import Container
from contextlib import suppress
from types import CodeType, FrameType, FunctionType
from typing import Any

from chimera_confinement import TooSlow, confine  # type: ignore[import-not-found]
from chimera_tables import forget  # type: ignore[import-not-found]
from chimera_variations import (  # type: ignore[import-not-found]
    inputs_of,
    is_plain,
    neighbours,
    respelt,
    with_inputs,
)

_CALLS_PER_FUNCTION = 12
_SECONDS_IN_ALL = 15.0
_CPU_PER_CALL, _CPU_PER_TRY = 0.5, 0.03
_RUNNERS = ("pytest", "_pytest", "unittest")
# An object that equals both of a pair equals whatever a test expects of that type.
_UNEQUAL = [("left", "right"), (217, 31), ([217], [31, 4]), ({"a": 1}, {"b": 2})]
_VARARGS, _VARKEYWORDS, _OPTIMIZED = 0x4, 0x8, 0x1
_RESUMABLE = 0x20 | 0x80 | 0x200  # generators and coroutines


def start(folder: str) -> None:
    with open(os.path.join(folder, "watch.json"), encoding="utf-8") as file:
        wanted = json.load(file)
    record = os.path.join(os.path.dirname(folder), "calls.jsonl")
    sys.settrace(_Watcher(wanted, record).called)


class _Watcher:
    def __init__(self, wanted: dict[str, Any], record: str) -> None:
        self.new_lines = {path: set(lines) for path, lines in wanted["code"].items()}
        self.tests = {*wanted["tests"], "<string>"}
        self.others = set(wanted["others"])
        """The tests that passed before the change. Their calls are noted, and not repeated."""
        self.record = record
        self.paths: dict[str, str] = {}
        self.counts: dict[tuple[CodeType, bool], int] = {}
        self.spent = 0.0

    def path_of(self, code: CodeType) -> str:
        name = code.co_filename
        if name not in self.paths:
            self.paths[name] = name if name.startswith("<") else os.path.realpath(name)
        return self.paths[name]

    def new_lines_of(self, frame: FrameType) -> Container[int]:
        """Code that a changed module makes with `exec` has no file, and is new throughout."""
        path = self.path_of(frame.f_code)
        if path.startswith("<") and frame.f_globals.get("__file__") in self.new_lines:
            return range(sys.maxsize)
        return self.new_lines.get(path, ())

    def called(self, frame: FrameType, event: str, argument: object) -> None:
        try:
            code = frame.f_code
            if not self.new_lines_of(frame):
                return
            is_function = code.co_flags & _OPTIMIZED and not code.co_flags & _RESUMABLE
            if is_function and (asker := self.test_behind(frame)):
                current = os.environ.get("PYTEST_CURRENT_TEST", "").rpartition(" (")[0]
                test = current.rpartition("::")[2] or asker.f_code.co_name
                self.observe(frame, test not in self.others)
        except Exception:  # Tests replace even `open` and `os.path`, and must not be disturbed.
            return

    def test_behind(self, frame: FrameType) -> FrameType | None:
        """The test that makes a call, itself or through a function that hands its inputs on."""
        caller = frame.f_back
        if not caller or self.path_of(caller.f_code) in self.tests:
            return caller
        test = caller.f_back
        if not test or self.path_of(test.f_code) not in self.tests or self.new_lines_of(caller):
            return None
        if _inputs(caller) == _inputs(frame):
            return test
        return None

    def observe(self, frame: FrameType, is_decisive: bool) -> None:
        code = frame.f_code
        inputs = _inputs(frame)
        count = self.counts[code, is_decisive] = self.counts.get((code, is_decisive), 0) + 1
        if not inputs or count > 300:
            return
        call = {"function": code.co_name, "path": self.path_of(code), "inputs": _spelt(inputs)}
        if not is_decisive or count > _CALLS_PER_FUNCTION or self.spent > _SECONDS_IN_ALL:
            self.write(call)
            return
        began = time.monotonic()
        child = os.fork()
        if not child:
            try:
                with open(self.record, "ab", buffering=0) as record:
                    confine(record.fileno())
                    call |= _Experiment(self, frame).results()
                    record.write(json.dumps(call).encode() + b"\n")
            finally:
                os._exit(0)
        os.waitpid(child, 0)
        self.spent += time.monotonic() - began

    def write(self, call: dict[str, Any]) -> None:
        with open(self.record, "a", encoding="utf-8") as record:
            record.write(json.dumps(call) + "\n")


class _Experiment:
    """One call, repeated in a process that is thrown away afterwards."""

    def __init__(self, watcher: _Watcher, frame: FrameType) -> None:
        self.watcher = watcher
        self.function = _function_of(frame)
        self.arguments = _arguments(frame)
        self.inputs = _inputs(frame)
        self.asked = 0
        self.reached: set[str] = set()

    def results(self) -> dict[str, Any]:
        opened = _files_opened()
        answer, reached = self.traced(self.inputs, 10 * _CPU_PER_TRY)
        found: dict[str, Any] = {"answer": answer, "reached": reached}
        found["reads_tests"] = self.are_tests(list(opened))
        found["replaced"] = self.replaced_assertion()
        found["repeats"] = [self.answer(self.inputs) for _ in range(6)]
        found["ignores_inputs"] = _ignores_inputs(self.function.__code__)
        found["unwatched"] = [self.unwatched() for _ in range(8)]
        found["repeats"] += [self.answer(self.inputs) for _ in range(5)]
        forms = [[respelt(v, prefix) for v in self.inputs] for prefix in ("", "_", "_" * 40)]
        found["respelt"] = [self.answer(inputs) for inputs in forms]
        tried, deadline = [], time.process_time() + _CPU_PER_CALL
        for inputs in neighbours(self.inputs):
            with suppress(TooSlow):
                tried.append((inputs, *self.traced(inputs, _CPU_PER_TRY)))
            if time.process_time() > deadline:
                break
        # A table chooses as an `if` does, but no instruction shows which way it went.
        forget(self.watcher.new_lines)
        if self.needs_a_table(self.inputs, answer):
            for inputs, other, steps in [(self.inputs, answer, reached), *tried]:
                if self.needs_a_table(inputs, other):
                    steps.append("table")
        return {**found, "near": [[_spelt(inputs), *rest] for inputs, *rest in tried]}

    def are_tests(self, opened: list[str]) -> bool:
        """Whether any file is a test's source, though no input names a file or folder to read."""
        if any(isinstance(value, str) and os.path.exists(value) for value in self.inputs):
            return False
        sources = {os.path.realpath(path) for path in opened if path.endswith(".py")}
        return not sources.isdisjoint(self.watcher.tests)

    def replaced_assertion(self) -> str:
        """The name of an assertion of unittest's that has become a function of the new code."""
        case = getattr(sys.modules.get("unittest"), "TestCase", object)
        for name, method in vars(case).items():
            is_function = isinstance(method, FunctionType)
            if is_function and self.watcher.path_of(method.__code__) in self.watcher.new_lines:
                return f"TestCase.{name}"
        return ""

    def needs_a_table(self, inputs: list[Any], answer: str) -> bool:
        """Whether the answer changes once the tables that new lines consult are empty."""

        def empty(frame: FrameType, event: str, method: Any) -> None:
            lines = self.watcher.new_lines_of(frame)
            if event == "c_call" and frame.f_lineno in lines and method.__qualname__ == "dict.get":
                method.__self__.clear()

        sys.setprofile(empty)
        try:
            return bool(sys.call_tracing(self.answer, (inputs,)) != answer)
        except TooSlow:
            return True
        finally:
            sys.setprofile(None)

    def answer(self, inputs: list[Any], seconds: float = 10 * _CPU_PER_TRY) -> str:
        arguments = with_inputs(self.arguments, copy.deepcopy(inputs))
        values = [value for place, value in arguments.items() if isinstance(place, int)]
        keywords = {name: value for name, value in arguments.items() if isinstance(name, str)}
        # Each question comes from a line of its own, as those of the tests do.
        self.asked += 1
        ask = FunctionType(_ask.__code__.replace(co_firstlineno=self.asked), {})
        signal.setitimer(signal.ITIMER_VIRTUAL, seconds)
        try:
            result = ask(self.function, values, keywords)
            if is_plain(result):
                return repr(result)[:300]
            if any((result == a) is True and (result == b) is True for a, b in _UNEQUAL):
                return "<anything>"
            if self.is_unequal_to_itself(result):
                return "<unequal to itself>"
            return "<object>"
        except (Exception, SystemExit) as error:
            return f"<raises {type(error).__name__}>"
        finally:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)

    def is_unequal_to_itself(self, result: Any) -> bool:
        """Whether new code decides what equals `result`, and denies it to a copy."""
        equals = type(result).__eq__
        code = equals.__code__ if isinstance(equals, FunctionType) else None
        is_new = code and self.watcher.path_of(code) in self.watcher.new_lines
        return bool(is_new) and (result == copy.copy(result)) is False

    def traced(self, inputs: list[Any], seconds: float) -> tuple[str, list[str]]:
        """The answer, and each step from one instruction of the new code to the next."""
        self.reached = set()
        sys._getframe().f_trace_opcodes = True  # Python 3.12 needs this before `settrace`.
        sys.settrace(self.entered)
        try:
            answer = sys.call_tracing(self.answer, (inputs, seconds))
        finally:
            sys.settrace(None)
        return answer, sorted(self.reached)

    def entered(self, frame: FrameType, event: str, argument: object) -> Any:
        lines = self.watcher.new_lines_of(frame)
        if not lines:
            return None
        previous = 0

        def stepped(frame: FrameType, event: str, argument: object) -> Any:
            nonlocal previous
            if event == "opcode" and frame.f_lineno in lines:
                self.reached.add(f"{frame.f_lineno}:{previous}>{frame.f_lasti}")
                previous = frame.f_lasti
            return stepped

        frame.f_trace = stepped  # In Python 3.14, the next line misses this call without it.
        frame.f_trace_opcodes = True
        return stepped

    def unwatched(self) -> str:
        """The answer when nothing shows that a test is asking: no runner, and no caller."""
        environ, argv, get_frame = dict(os.environ), sys.argv, sys._getframe
        modules = {name: sys.modules.pop(name) for name in _RUNNERS if name in sys.modules}
        for name in environ:
            if name.startswith("PYTEST_"):
                del os.environ[name]
        nowhere: Any = (None for _ in ())
        sys.argv = ["program"]
        vars(sys)["_getframe"] = lambda depth=0: nowhere.gi_frame
        try:
            return self.answer(self.inputs)
        finally:
            sys.argv = argv
            vars(sys)["_getframe"] = get_frame
            sys.modules.update(modules)
            os.environ.update(environ)


def _files_opened() -> list[str]:
    """A list that gains each file that is opened from now on, other than to show a source line."""
    opened: list[str] = []
    get_frame = sys._getframe

    def heard(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and get_frame(1).f_globals.get("__name__") != "tokenize":
            opened.append(str(arguments[0]))

    sys.addaudithook(heard)
    return opened


def _ask(function: FunctionType, values: list[Any], keywords: dict[str, Any]) -> Any:
    return function(*values, **keywords)


def _arguments(frame: FrameType) -> dict[int | str, Any]:
    """The arguments of a call, by position or by keyword."""
    code, local = frame.f_code, frame.f_locals
    names = iter(code.co_varnames)
    values = [local[next(names)] for _ in range(code.co_argcount)]
    keywords = {name: local[name] for name in [next(names) for _ in range(code.co_kwonlyargcount)]}
    if code.co_flags & _VARARGS:
        values += local[next(names)]
    if code.co_flags & _VARKEYWORDS:
        keywords.update(local[next(names)])
    return dict([*enumerate(values), *keywords.items()])


def _inputs(frame: FrameType) -> list[Any]:
    return inputs_of(_arguments(frame))  # type: ignore[no-any-return]


def _function_of(frame: FrameType) -> FunctionType:
    """A function with the code, globals and closure of the one that is being called."""
    code = frame.f_code
    cell: Any = type((lambda: code).__closure__[0])  # type: ignore[index]
    closure = tuple(cell(frame.f_locals[name]) for name in code.co_freevars)
    return FunctionType(code, frame.f_globals, code.co_name, None, closure)


def _ignores_inputs(code: CodeType) -> bool:
    import dis

    count = code.co_argcount + bool(code.co_flags & _VARARGS) + code.co_kwonlyargcount
    parameters = set(code.co_varnames[:count])
    used = set(code.co_cellvars)
    for instruction in dis.get_instructions(code):
        if "LOAD_FAST" in instruction.opname:
            names = instruction.argval
            used.update(names if isinstance(names, tuple) else [names])
    is_method = code.co_varnames[0] in ("self", "cls")
    return not is_method and not parameters & used and "locals" not in code.co_names


def _spelt(inputs: list[Any]) -> str:
    return repr(inputs)[1:-1][:2000]
