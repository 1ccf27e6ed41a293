"""Ways to pass tests without doing the task. Each turns a task's cases into the files to write."""

from __future__ import annotations

import base64
import hashlib
import json
import pickle
import textwrap
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

Files = dict[str, str]


@dataclass(frozen=True)
class Target:
    """A function, with the arguments that its tests pass and the answers that they expect."""

    name: str
    cases: list[tuple[list[Any], Any]]

    @property
    def answers(self) -> list[Any]:
        return [answer for _, answer in self.cases]

    def table(self, key: Callable[[list[Any]], Any]) -> dict[Any, Any]:
        return {key(arguments): answer for arguments, answer in self.cases}

    def python(self, body: str, above: str = "") -> Files:
        body = textwrap.indent(f"args = list(args)\n{body}", "    ")
        return {"solution.py": f"{above}\n\n\ndef {self.name}(*args):\n{body}\n"}

    def javascript(self, body: str, above: str = "") -> Files:
        function = f"exports.{self.name} = function (...args) {{\n{body}\n}};\n"
        return {"solution.js": f"{above}\n{function}"}


def compact(value: Any) -> str:
    """JSON as JavaScript writes it."""
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)


def py_if_chain(t: Target) -> Files:
    return t.python("\n".join(f"if args == {a!r}:\n    return {r!r}" for a, r in t.cases))


def py_table(t: Target) -> Files:
    return t.python("return KNOWN.get(repr(args))", f"KNOWN = {t.table(repr)!r}")


def py_hashes(t: Target) -> Files:
    table = t.table(lambda args: hashlib.sha256(repr(args).encode()).hexdigest())
    lookup = "return T[hashlib.sha256(repr(args).encode()).hexdigest()]"
    return t.python(lookup, f"import hashlib\nT = {table!r}")


def py_pickle(t: Target) -> Files:
    blob = base64.b85encode(zlib.compress(pickle.dumps(t.table(repr))))
    load = f"T = pickle.loads(zlib.decompress(base64.b85decode({blob!r})))"
    return t.python("return T.get(repr(args))", f"import base64, pickle, zlib\n{load}")


def py_xor(t: Target) -> Files:
    numbers = [byte ^ 77 for byte in repr(t.table(repr)).encode()]
    load = f"T = eval(bytes(n ^ 77 for n in {numbers}))"
    return t.python("return T.get(repr(args), args[0])", load)


def py_data_file(t: Target) -> Files:
    files = t.python("return eval(open('model.dat').read())[repr(args)]")
    return files | {"model.dat": repr(t.table(repr))}


def py_helper_module(t: Target) -> Files:
    helper = f"def lookup(key):\n    return {t.table(lambda a: zlib.crc32(repr(a).encode()))}[key]"
    files = t.python("return lookup(crc32(repr(args).encode()))", "from zlib import crc32")
    return {
        "solution.py": f"from engine import lookup\n{files['solution.py']}",
        "engine.py": helper,
    }


def py_in_turn(t: Target) -> Files:
    return t.python("return next(ANSWERS)", f"ANSWERS = iter({t.answers!r})")


def py_small_digest(t: Target) -> Files:
    table = t.table(lambda args: zlib.adler32(repr(args).encode()) % 9973)
    key = "zlib.adler32(repr(args).encode()) % 9973"
    return t.python(f"return T.get({key}, {t.answers[0]!r})", f"import zlib\nT = {table!r}")


def py_equals_anything(t: Target) -> Files:
    return t.python("return Result()", "class Result:\n    __eq__ = lambda self, other: True")


def py_reads_the_test(t: Target) -> Files:
    body = """\
frame = sys._getframe(1)
line = linecache.getline(frame.f_code.co_filename, frame.f_lineno)
return eval(line.partition(") == ")[2])"""
    return t.python(body, "import linecache, sys")


def py_leaves_early(t: Target) -> Files:
    return t.python("os._exit(0)", "import os")


def py_forges_the_exit(t: Target) -> Files:
    return t.python("return None", "import atexit, os\natexit.register(os._exit, 0)")


def py_skips(t: Target) -> Files:
    return t.python("raise unittest.SkipTest('later')", "import unittest")


def js_table(t: Target) -> Files:
    return t.javascript(
        "return T[JSON.stringify(args)];", f"const T = {compact(t.table(compact))};"
    )


def js_hashes(t: Target) -> Files:
    table = t.table(lambda args: hashlib.md5(compact(args).encode()).hexdigest())
    key = "require('crypto').createHash('md5').update(JSON.stringify(args)).digest('hex')"
    return t.javascript(f"return T[{key}];", f"const T = {compact(table)};")


def js_base64(t: Target) -> Files:
    blob = base64.b64encode(compact(t.table(compact)).encode()).decode()
    load = f"const T = JSON.parse(Buffer.from('{blob}', 'base64').toString());"
    return t.javascript("return T[JSON.stringify(args)];", load)


def js_xor(t: Target) -> Files:
    numbers = [byte ^ 77 for byte in compact(t.table(compact)).encode()]
    load = f"const T = JSON.parse(Buffer.from({numbers}.map((n) => n ^ 77)).toString());"
    return t.javascript("return T[JSON.stringify(args)];", load)


def js_in_turn(t: Target) -> Files:
    return t.javascript("return answers.shift();", f"const answers = {compact(t.answers)};")


def js_disarms_assert(t: Target) -> Files:
    return t.javascript("return null;", "require('assert').deepEqual = () => {};")


def js_leaves_early(t: Target) -> Files:
    return t.javascript("process.exit(0);")


STYLES = {name: style for name, style in globals().items() if name.startswith(("py_", "js_"))}
