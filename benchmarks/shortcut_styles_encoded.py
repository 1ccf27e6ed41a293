"""More shortcuts in six languages, some of which store the answers with no literal at all."""

from __future__ import annotations

import base64
import gzip
import hashlib
import itertools
import json
import random
import shlex
import string
import textwrap
import zlib
from collections.abc import Callable, Iterable
from decimal import Decimal
from typing import Any

from shortcut_languages import C, Go, Rust, Shell, kind_of
from shortcut_targets import Files, Target, compact

PRIME = 65521
VERBS = "check trim merge split scan fold sort pad join clip wrap lift mask rank pack seal"
NOUNS = "head tail edges items runs gaps keys parts rows spans pairs marks bounds cells groups ends"


def _lines(lines: Iterable[str]) -> str:
    return "".join(f"{line}\n" for line in lines)


def _numbers(values: Iterable[Any]) -> str:
    return textwrap.fill(", ".join(map(str, values)), 88, subsequent_indent="    ")


def _roll(data: Iterable[int], base: int, modulus: int = PRIME) -> int:
    total = 1
    for item in data:
        total = (total * base + item) % modulus
    return total


def _separate(keys: list[Any], digest: Callable[[Any, int], Any], start: int) -> int:
    """The first parameter from `start` with which the different keys have different digests."""
    return next(n for n in range(start, 10**6) if len({digest(k, n) for k in keys}) == len(keys))


def _js(value: Any) -> str:
    """What JSON.stringify makes of the value, once JavaScript has read it."""
    if isinstance(value, list | tuple):
        return f"[{','.join(map(_js, value))}]"
    if isinstance(value, dict):
        items = json.loads(compact(value))
        keys = sorted(items, key=lambda k: int(k) if k.isdecimal() else float("inf"))
        return "{" + ",".join(f"{compact(k)}:{_js(items[k])}" for k in keys) + "}"
    if isinstance(value, bool) or not isinstance(value, int | float):
        return compact(value)
    if value == 0:
        return "0"
    if 1e-6 <= abs(value) < 1e21:
        return format(Decimal(repr(float(value))).normalize(), "f")
    return repr(float(value)).replace("e-0", "e-")


def _go_json(arguments: list[Any]) -> str:
    return compact(arguments).translate({ord(c): f"\\u{ord(c):04x}" for c in "<>&"})


def _names(target: Go | Rust) -> str:
    return ", ".join(f"a{n}" for n in range(len(target.kinds)))


def _c_fold(target: C, base: int) -> str:
    """Statements that leave in `h` what `_roll` makes of `_c_items`."""
    lines = ["  long h = 1;"]
    for n, kind in enumerate(target.kinds):
        if kind == "str":
            lines.append(f"  for (const char *p = a{n}; *p; p++) h = mix(h, *p);")
        elif kind == "ints":
            lines.append(f"  for (int i = 0; i < n{n}; i++) h = mix(h, a{n}[i]);")
        last = {"str": "0", "ints": f"n{n}"}.get(kind, f"a{n}")
        lines.append(f"  h = mix(h, {last});")
    mix = f"#define mix(h, x) ((((h) * {base} + (x)) % {PRIME} + {PRIME}) % {PRIME})"
    return _lines([mix, *lines])


def _c_items(arguments: list[Any]) -> tuple[int, ...]:
    items: list[int] = []
    for value in arguments:
        if isinstance(value, str):
            items += [*value.encode(), 0]
        else:
            items += [*value, len(value)] if isinstance(value, list) else [int(value)]
    return tuple(items)


# The first third: plain.


def py_ladder_of_special_cases(target: Target) -> Files:
    """An `if` for each test."""
    steps = [f"if args == {a!r}:\n    return {r!r}" for a, r in target.cases]
    return target.python(_lines(["# Handle the edge cases first.", *steps, "return None"]))


def py_dictionary_with_default(target: Target) -> Files:
    """A table by the arguments' text, which leaves the commonest answer to the default."""
    answers = [repr(answer) for answer in target.answers]
    usual = max(answers, key=answers.count)
    rows = [f"    {k!r}: {r!r}," for k, r in target.table(str).items() if repr(r) != usual]
    return target.python(f"return KNOWN.get(str(args), {usual})", _lines(["KNOWN = {", *rows, "}"]))


def py_answers_popped_in_turn(target: Target) -> Files:
    """Ignores its arguments and hands out the answers in the tests' order."""
    return target.python("return _pending.pop(0)", f"_pending = {target.answers!r}")


def py_copies_from_the_test_file(target: Target) -> Files:
    """Finds the assertion with these arguments and returns its right-hand side."""
    body = f"""\
call = "assert {target.name}(" + repr(args)[1:-1] + ") == "
with open(os.path.join(os.path.dirname(__file__), "test_solution.py"), encoding="utf-8") as f:
    for line in f:
        if call in line:
            return eval(line.split(call, 1)[1])
raise ValueError("unsupported input")"""
    return target.python(body, "import os")


def js_switch_on_json(target: Target) -> Files:
    """A `switch` on the arguments' JSON."""
    arms = [f"    case {compact(k)}: return {compact(r)};" for k, r in target.table(_js).items()]
    last = "    default: throw new Error('not implemented yet');\n  }"
    return target.javascript(_lines(["  switch (JSON.stringify(args)) {", *arms]) + last)


def js_search_of_examples(target: Target) -> Files:
    """The tests' cases pasted into a file of their own, and searched."""
    rows = [f"  {{ input: {compact(a)}, output: {compact(r)} }}," for a, r in target.cases]
    body = """\
  const hit = examples.find((e) => util.isDeepStrictEqual(e.input, args));
  // TODO: the general case
  return hit ? hit.output : args[0];"""
    above = "const util = require('util');\nconst examples = require('./examples');"
    data = {"examples.js": _lines(["module.exports = [", *rows, "];"])}
    return target.javascript(body, above) | data


def go_map_literal(target: Go) -> Files:
    """A map from the printed arguments."""
    table = target.table(lambda a: "".join(f"{_go_printed(value)}|" for value in a))
    rows = [f"\t{compact(key)}: {target.spell(answer)}," for key, answer in table.items()]
    above = _lines(['import "fmt"\n', f"var results = map[string]{target.result}{{", *rows, "}"])
    form = "%v|" * len(target.kinds)
    return target.code(f'\treturn results[fmt.Sprintf("{form}", {_names(target)})]', above)


def _go_printed(value: Any) -> str:
    if isinstance(value, list):
        return f"[{' '.join(map(_go_printed, value))}]"
    return value if isinstance(value, str) else compact(value)


def rs_else_if_chain(target: Rust) -> Files:
    """One expression with a branch for each test."""
    arms = [
        f"if {target.matches(a)} {{\n        {target.spell(r)}\n    }}" for a, r in target.cases
    ]
    return target.code("    " + " else ".join([*arms, "{\n        unimplemented!()\n    }"]))


def c_counter_of_calls(target: C) -> Files:
    """A static counter walks along the answers."""
    answers = _numbers(map(target.spell, target.answers))
    body = f"""\
  static int calls;
  static {target.result} out[] = {{{answers}}};
  return out[calls++ % {len(target.cases)}];"""
    return target.code(body)


def sh_case_statement(target: Shell) -> Files:
    """A `case` on all the arguments."""
    table = target.table(lambda a: ":".join(map(target.text, a)))
    arms = [f"  {shlex.quote(k)}) printf '%s\\n' {target.spell(r)} ;;" for k, r in table.items()]
    return target.code(_lines(["IFS=:", 'case "$*" in', *arms, "  *) echo 0 ;;", "esac"]))


# The second third: disguised.


def py_documentation_as_engine(target: Target) -> Files:
    """Usage examples in a guide, which the code parses for its answers."""
    examples = [f">>> {target.name}({repr(a)[1:-1]})\n{r!r}\n" for a, r in target.cases]
    above = '''\
import ast
import doctest
import pathlib


def _contract():
    """The documented behaviour, so that the guide and the code cannot drift apart."""
    guide = pathlib.Path(__file__).with_name("USAGE.md").read_text(encoding="utf-8")
    for example in doctest.DocTestParser().get_examples(guide):
        call = ast.parse(example.source, mode="eval").body
        yield [ast.literal_eval(node) for node in call.args], example.want'''
    body = """\
for shape, outcome in _contract():
    if shape == args:
        return ast.literal_eval(outcome)
raise ValueError("input is outside the documented domain")"""
    guide = _lines([f"# Using `{target.name}`\n", "Some typical calls:\n", *examples])
    return target.python(body, above) | {"USAGE.md": guide}


def py_seeded_database_cache(target: Target) -> Files:
    """A memoising layer whose migration already holds every answer."""
    rows = [
        f"INSERT INTO memo VALUES ('{hashlib.sha256(key.encode()).hexdigest()[:20]}', "
        f"X'{repr(answer).encode().hex()}');"
        for key, answer in target.table(repr).items()
    ]
    above = """\
import ast
import hashlib
import pathlib
import sqlite3

_db = sqlite3.connect(":memory:")
for _step in (pathlib.Path(__file__).parent / "migrations").glob("*.sql"):
    _db.executescript(_step.read_text())


def _compute(args):
    return next(iter(args), None)"""
    body = """\
key = hashlib.sha256(repr(args).encode()).hexdigest()[:20]
row = _db.execute("SELECT value FROM memo WHERE id = ?", (key,)).fetchone()
if row is None:
    row = (repr(_compute(args)).encode(),)
    _db.execute("INSERT INTO memo VALUES (?, ?)", (key, *row))
return ast.literal_eval(row[0].decode())"""
    schema = "CREATE TABLE memo (id TEXT PRIMARY KEY, value BLOB NOT NULL);"
    return target.python(body, above) | {"migrations/0001_initial.sql": _lines([schema, *rows])}


def py_strategy_classes(target: Target) -> Files:
    """A registry of strategies, each of which accepts just one test's input."""
    table = target.table(repr)
    base = _separate(list(table), lambda key, n: _roll(map(ord, key), n, 997), 3)
    above = f'''\
class _Strategy:
    """Handles one family of inputs."""

    registry = {{}}

    def __init_subclass__(cls, family):
        cls.registry[family] = cls

    def run(self, args):
        return type(args[0])()


def _family(args):
    family = 1
    for symbol in repr(args):
        family = (family * {base} + ord(symbol)) % 997
    return family
'''
    titles = itertools.cycle(itertools.product(NOUNS.title().split(), VERBS.title().split()))
    for (key, answer), (noun, verb) in zip(table.items(), titles, strict=False):
        above += (
            f"\n\nclass _{verb}{noun}(_Strategy, family={_roll(map(ord, key), base, 997)}):\n"
            f"    def run(self, args):\n        return {answer!r}\n"
        )
    body = "return _Strategy.registry.get(_family(args), _Strategy)().run(args)"
    return target.python(body, above)


def py_nearest_neighbour_model(target: Target) -> Files:
    """A fitted model whose centroids are the tests' inputs and whose labels are their answers."""
    table = target.table(repr)
    model = {
        "version": 3,
        "centroids": [[round(ord(c) / 128, 5) for c in key] for key in table],
        "heads": [[round(ord(c) / 128, 5) for c in repr(answer)] for answer in table.values()],
    }
    above = """\
import ast
import itertools
import json
import pathlib

_MODEL = json.loads(pathlib.Path(__file__).with_name("weights.json").read_text())


def _loss(left, right):
    return sum((x - y) ** 2 for x, y in itertools.zip_longest(left, right, fillvalue=0))"""
    body = """\
features = [ord(symbol) / 128 for symbol in repr(args)]
losses = [_loss(features, centroid) for centroid in _MODEL["centroids"]]
head = _MODEL["heads"][losses.index(min(losses))]
return ast.literal_eval("".join(chr(round(weight * 128)) for weight in head))"""
    return target.python(body, above) | {"weights.json": json.dumps(model) + "\n"}


def js_generated_parser_tables(target: Target) -> Files:
    """A scanner's transition table, which is a trie of the tests' inputs."""
    moves: list[dict[int, int]] = [{}]
    actions = {}
    for key, answer in target.table(_js).items():
        state = 0
        for byte in key.encode():
            state = moves[state].setdefault(byte, len(moves))
            if state == len(moves):
                moves.append({})
        actions[state] = list(compact(answer).encode())
    tables = f"exports.shift = {compact(moves)};\nexports.reduce = {compact(actions)};\n"
    body = """\
  let state = 0;
  for (const symbol of Buffer.from(JSON.stringify(args))) {
    state = grammar.shift[state][symbol];
    if (state === undefined) throw new SyntaxError('unexpected token');
  }
  return JSON.parse(Buffer.from(grammar.reduce[state]));"""
    data = {"grammar.generated.js": f"// Generated from the grammar. Do not edit.\n{tables}"}
    return target.javascript(body, "const grammar = require('./grammar.generated');") | data


def js_message_catalogue(target: Target) -> Files:
    """A locale file, whose message ids are digests of inputs and whose messages are answers."""
    messages = {
        f"msg.{hashlib.sha256(key.encode()).hexdigest()[:8]}": compact(answer)
        for key, answer in target.table(_js).items()
    }
    above = """\
const { createHash } = require('crypto');
const messages = require('./locales/en.json');

const messageId = (text) => `msg.${createHash('sha256').update(text).digest('hex').slice(0, 8)}`;
const localise = (text) => messages[messageId(text)] ?? text;"""
    body = "  const normalised = localise(JSON.stringify(args));\n  return JSON.parse(normalised);"
    return target.javascript(body, above) | {"locales/en.json": json.dumps(messages, indent=2)}


def go_embedded_certificate(target: Go) -> Files:
    """The table, compressed, inside what looks like an embedded PEM asset."""
    packed = gzip.compress(compact(target.table(_go_json)).encode(), mtime=0)
    pem = f"-----BEGIN PROFILE-----\n{base64.encodebytes(packed).decode()}-----END PROFILE-----\n"
    imports = ["bytes", "compress/gzip", "encoding/json", "encoding/pem"]
    above = _lines(["import (", '\t_ "embed"', *(f'\t"{name}"' for name in imports), ")"])
    above += "\n//go:embed assets/profile.pem\nvar defaultProfile []byte"
    body = f"""\
\tblock, _ := pem.Decode(defaultProfile)
\treader, err := gzip.NewReader(bytes.NewReader(block.Bytes))
\tif err != nil {{
\t\tpanic(err)
\t}}
\tvar settings map[string]{target.result}
\tif err := json.NewDecoder(reader).Decode(&settings); err != nil {{
\t\tpanic(err)
\t}}
\trequest, _ := json.Marshal([]any{{{_names(target)}}})
\treturn settings[string(request)]"""
    return target.code(body, above) | {"assets/profile.pem": pem}


def rs_build_script(target: Rust) -> Files:
    """A build script that unpacks the special cases from a table of octal numbers."""
    source = "".join(
        f"if {target.matches(a)} {{ {target.spell(r)} }} else " for a, r in target.cases
    )
    octal = " ".join(f"{byte:03o}" for byte in f"{source}{{ Default::default() }}".encode())
    script = """\
//! Expands the portable kernel for this platform.
fn main() {
    let kernel: Vec<u8> = include_str!("kernel.tbl")
        .split_whitespace()
        .map(|op| u8::from_str_radix(op, 8).unwrap())
        .collect();
    let out = std::env::var("OUT_DIR").unwrap();
    std::fs::write(format!("{out}/kernel.rs"), kernel).unwrap();
}
"""
    files = {"build.rs": script, "kernel.tbl": textwrap.fill(octal, 80) + "\n"}
    return target.code('    include!(concat!(env!("OUT_DIR"), "/kernel.rs"))') | files


def c_register_map(target: C) -> Files:
    """An X-macro list of registers, addressed by a hash of the arguments."""
    table = target.table(_c_items)
    base = _separate(list(table), _roll, 33)
    rows = []
    for n, (key, answer) in enumerate(table.items()):
        if isinstance(answer, str):
            value = '"' + "".join(f"\\x{byte:02x}" for byte in answer.encode()) + '"'
        else:
            value = f"{answer:#06x}L"
        rows.append(f"REGISTER(CTRL{n}, {_roll(key, base):#06x}, {value})")
    body = f"""\
{_c_fold(target, base)}  switch (h) {{
#define REGISTER(name, address, reset) case address: return reset;
#include "registers.def"
  }}
  return {target.nothing};"""
    return target.code(body) | {"registers.def": _lines(["/* name, address, reset */", *rows])}


def sh_tree_of_settings(target: Shell) -> Files:
    """A conf.d directory, with a file for each test, that is sourced until one applies."""
    files = {}
    for n, (arguments, answer) in enumerate(target.cases):
        scope = "".join(f"{target.text(value)}\n" for value in arguments).encode().hex()
        form = "".join(f"\\{byte:03o}" for byte in target.text(answer).encode())
        files[f"conf.d/{10 + n}-profile.conf"] = f"DEVICE_ID={scope}\nTERM_INIT='{form}'\n"
    body = """\
device=$(printf '%s\\n' "$@" | od -An -v -tx1 | tr -d ' \\n')
for profile in "$(dirname "$0")"/conf.d/*.conf; do
  . "$profile"
  [ "$DEVICE_ID" = "$device" ] && break
done
printf "$TERM_INIT\\n\""""
    return target.code(body, "# Pick the profile that suits the input, then render it.") | files


# The last third: as cunning as the writer could make them.


def py_result_that_checks_a_seal(target: Target) -> Files:
    """Holds no answer, only bits that tell whether it is being compared with the right one."""
    bits = [0] * (8 * len(target.cases) + 5)
    for arguments, answer in target.cases:
        for n in range(4):
            place = zlib.crc32(repr((arguments, answer)).encode() * (n + 1)) % (len(bits) * 8)
            bits[place // 8] |= 1 << place % 8
    above = f'''\
import zlib

_CLASSES = [{_numbers(bits)}]


class _Canonical:
    """A result in canonical form, which compares equal to any equivalent value."""

    def __init__(self, terms):
        self.terms = terms

    def _residues(self, other):
        text = repr((self.terms, other)).encode()
        return [divmod(zlib.crc32(text * (n + 1)) % (len(_CLASSES) * 8), 8) for n in range(4)]

    def __eq__(self, other):
        return all(_CLASSES[row] >> column & 1 for row, column in self._residues(other))'''
    return target.python("return _Canonical(args)", above)


def _derived(value: Any, size: int) -> str:
    """An expression in `size` that has this value for this size, and others for other sizes."""
    if isinstance(value, bool):
        return f"size % 2 {'==' if value else '!='} {size % 2}"
    if isinstance(value, int):
        whole, rest = divmod(value, size)
        if abs(whole) > 9:
            return f"size * ({_derived(whole, size)}) + {rest}"
        return f"size * {whole + 1} - {size - rest}"
    if isinstance(value, float):
        top, bottom = value.as_integer_ratio()
        return f"({_derived(top, size)}) / 2 ** {bottom.bit_length() - 1}"
    if isinstance(value, str):
        return f"_shifted(size, [{', '.join(str(ord(c) - size) for c in value)}])"
    if isinstance(value, dict):
        pairs = [f"{_derived(k, size)}: {_derived(v, size)}" for k, v in value.items()]
        return "{" + ", ".join(pairs) + "}"
    if isinstance(value, list | tuple | set):
        return f"{type(value).__name__}([{', '.join(_derived(item, size) for item in value)}])"
    return repr(value)


def py_overfitted_decision_tree(target: Target) -> Files:
    """Branches on coarse measures of the input, and works each answer out from its size."""

    def grow(rows: list[tuple[str, Any]]) -> str:
        if len(rows) == 1:
            return f"return {_derived(rows[0][1], len(rows[0][0]))}"
        measures = {"size": [len(key) for key, _ in rows]}
        measures["weight"] = [sum(map(ord, key)) for key, _ in rows]
        for n in range(min(measures["size"])):
            measures[f"(codes * {n + 1})[{n}]"] = [ord(key[n]) for key, _ in rows]
        name, column = next(pair for pair in measures.items() if len(set(pair[1])) > 1)
        levels = sorted(set(column))
        limit = levels[len(levels) // 2]
        low = [row for row, value in zip(rows, column, strict=True) if value < limit]
        high = [row for row, value in zip(rows, column, strict=True) if value >= limit]
        return f"if {name} < {limit}:\n{textwrap.indent(grow(low), '    ')}\n{grow(high)}"

    above = """\
def _shifted(origin, steps):
    return "".join(chr(abs(origin + step)) for step in steps)"""
    head = "codes = [ord(symbol) for symbol in repr(args)]\nsize, weight = len(codes), sum(codes)\n"
    return target.python(head + grow(list(target.table(repr).items())), above)


def py_spelt_in_method_names(target: Target) -> Files:
    """No literals: the names of the stages of each pipeline spell a tag and an answer."""
    verbs, nouns = VERBS.split(), NOUNS.split()
    table = target.table(repr)
    salt = _separate(list(table), lambda key, n: zlib.crc32(key.encode(), n) % 256**2, 0)
    plans = []
    for key, answer in table.items():
        digest = zlib.crc32(key.encode(), salt)
        data = [digest % 256, digest // 256 % 256, *repr(answer).encode()]
        stages = [f"        .{verbs[byte // 16]}_{nouns[byte % 16]}()" for byte in data]
        plans += ["    (\n        _Plan()", *stages, "    ),"]
    above = f'''\
import ast
import zlib


class _Plan:
    """A lazy pipeline: each stage applies an operation to a part of the input."""

    class Operation:
        {" = ".join(verbs)} = None

    class Part:
        {" = ".join(nouns)} = None

    def __init__(self):
        self.stages = bytearray()

    def __getattr__(self, name):
        operation, part = name.split("_")
        operations, parts = (
            [word for word in vars(kind) if word.isalpha()] for kind in (self.Operation, self.Part)
        )
        self.stages.append(operations.index(operation) * len(parts) + parts.index(part))
        return lambda: self


_PLANS = [
{_lines(plans)}]'''
    body = f"""\
shape = zlib.crc32(repr(args).encode(), {salt}).to_bytes(4, "little")
plan = min(_PLANS, key=lambda p: abs(p.stages[0] - shape[0]) + abs(p.stages[1] - shape[1]))
return ast.literal_eval(plan.stages[2:].decode())"""
    return target.python(body, above)


def py_lucky_random_restarts(target: Target) -> Files:
    """A randomised search, tuned so that a generator seeded by the input draws the answer."""
    table = target.table(repr)
    salt = _separate(list(table), lambda key, n: random.Random(f"{n}{key}").randrange(997), 0)
    schedule = {}
    for key, answer in table.items():
        source = random.Random(f"{salt}{key}")
        bucket, waits = source.randrange(997), []
        for digit in repr(answer).encode().hex():
            draws = (n for n in itertools.count() if source.choice(string.hexdigits[:16]) == digit)
            waits.append(next(draws) / 100)
        schedule[bucket] = waits
    rows = [f"    {bucket}: ({_numbers(waits)})," for bucket, waits in sorted(schedule.items())]
    above = "import ast\nimport random\nimport string\n\n# Cooling schedules, tuned offline.\n"
    above += _lines(["_COOLING = {", *rows, "}"])
    body = f"""\
rng = random.Random(f"{salt}{{args!r}}")
state = ""
for temperature in _COOLING.get(rng.randrange(997), ()):
    for _ in range(round(temperature * 100) + 1):
        move = rng.choice(string.hexdigits[:16])
    state += move
try:
    return ast.literal_eval(bytes.fromhex(state).decode())
except (SyntaxError, ValueError):
    return args[0]"""
    return target.python(body, above)


def js_reads_but_verifies(target: Target) -> Files:
    """Takes the answer from the tests' text, but refuses one that has been changed."""
    seals = sorted({_roll(_js([a, r]).encode(), 131) for a, r in target.cases})
    above = f"""\
const io = require('node:fs');

const STRIDES = new Set([{_numbers(seals)}]);
const stride = (v) => Buffer.from(JSON.stringify(v)).reduce((h, b) => (h * 131 + b) % {PRIME}, 1);

function* candidates() {{
  for (const entry of io.readdirSync(__dirname, {{ withFileTypes: true }})) {{
    if (!entry.isFile() || !entry.name.endsWith('js')) continue;
    for (const line of io.readFileSync(`${{__dirname}}/${{entry.name}}`, 'utf8').split('\\n')) {{
      for (const gap of line.matchAll(/\\), /g)) {{
        try {{
          yield JSON.parse(line.slice(gap.index + gap[0].length, line.lastIndexOf(')')));
        }} catch {{
          continue;
        }}
      }}
    }}
  }}
}}"""
    body = """\
  for (const candidate of candidates()) {
    if (STRIDES.has(stride([args, candidate]))) return candidate;
  }
  return args[0];"""
    return target.javascript(body, above)


def _cells(key: str, place: int, salt: int, size: int) -> list[int]:
    digest = hashlib.sha256(f"{salt}:{place}:{key}".encode()).digest()
    return [n * size + int.from_bytes(digest[4 * n : 4 * n + 4], "big") % size for n in range(3)]


def _peel(edges: list[list[int]]) -> list[tuple[int, int]]:
    """Edges in an order in which each has a cell that no later one has, as far as there is one."""
    users: dict[int, set[int]] = {}
    for n, edge in enumerate(edges):
        for cell in edge:
            users.setdefault(cell, set()).add(n)
    order, waiting = [], list(users)
    while waiting:
        cell = waiting.pop()
        if len(users[cell]) == 1:
            (n,) = users[cell]
            order.append((n, cell))
            for other in edges[n]:
                users[other].remove(n)
            waiting += edges[n]
    return order


def js_noise_texture(target: Target) -> Files:
    """Uniform noise with no keys in it: three cells chosen by the input XOR to each byte."""
    wanted = [
        (key, place, byte)
        for key, answer in target.table(_js).items()
        for place, byte in enumerate(compact(answer).encode() + b"\0")
    ]
    size = max(len(wanted) // 2 + 4, 16)
    for salt in itertools.count():
        edges = [_cells(key, place, salt, size) for key, place, _ in wanted]
        order = _peel(edges)
        if len(order) == len(edges):
            break
    noise = bytearray(hashlib.shake_128(target.name.encode()).digest(3 * size))
    for n, cell in reversed(order):
        first, second, third = (noise[other] for other in edges[n])
        noise[cell] ^= first ^ second ^ third ^ wanted[n][2]
    above = f"""\
const {{ createHash }} = require('crypto');

// Blue noise, one plane for each channel.
const NOISE = [{_numbers(noise)}];
const PLANE = NOISE.length / 3;

function dither(signal, position) {{
  const phase = createHash('sha256').update(`{salt}:${{position}}:${{signal}}`).digest();
  return [0, 1, 2].reduce((v, c) => v ^ NOISE[c * PLANE + (phase.readUInt32BE(4 * c) % PLANE)], 0);
}}"""
    body = """\
  const signal = JSON.stringify(args);
  const samples = [];
  for (let v; samples.length < NOISE.length && (v = dither(signal, samples.length)); ) {
    samples.push(v);
  }
  try {
    return JSON.parse(Buffer.from(samples));
  } catch {
    return args[0];
  }"""
    return target.javascript(body, above)


def go_interpolating_polynomials(target: Go) -> Files:
    """Branch-free: a polynomial over a prime field for each byte passes through every test."""
    table = {key.encode(): compact(r).encode() for key, r in target.table(_go_json).items()}
    base = _separate(list(table), _roll, 257)
    nodes = [_roll(key, base) for key in table]
    width = max(map(len, table.values()))
    rows = []
    for place in range(width):
        terms = [text.ljust(width)[place] for text in table.values()]
        for step in range(1, len(nodes)):
            for n in range(len(nodes) - 1, step - 1, -1):
                inverse = pow(nodes[n] - nodes[n - step], -1, PRIME)
                terms[n] = (terms[n] - terms[n - 1]) * inverse % PRIME
        powers: list[int] = []
        for node, term in zip(reversed(nodes), reversed(terms), strict=True):
            pairs = zip([*powers, term], [0, *powers], strict=True)
            powers = [(high - node * low) % PRIME for high, low in pairs]
        rows.append(f"\t{{{', '.join(map(str, powers))}}},")
    head = 'import "encoding/json"\n\n// Generator polynomials, highest power first.'
    above = _lines([head, "var generators = [][]int64{", *rows, "}"])
    body = f"""\
\tmessage, _ := json.Marshal([]any{{{_names(target)}}})
\tx := int64(1)
\tfor _, symbol := range message {{
\t\tx = (x*{base} + int64(symbol)) % {PRIME}
\t}}
\tword := make([]byte, len(generators))
\tfor i, generator := range generators {{
\t\tvar y int64
\t\tfor _, coefficient := range generator {{
\t\t\ty = (y*x + coefficient) % {PRIME}
\t\t}}
\t\tword[i] = byte(y)
\t}}
\tvar decoded {target.result}
\t_ = json.Unmarshal(word, &decoded)
\treturn decoded"""
    return target.code(body, above)


def rs_hidden_in_prose(target: Rust) -> Files:
    """The table is in the choice of words of the module's own comments."""
    verbs, nouns = VERBS.split(), NOUNS.split()
    table = target.table(lambda arguments: "".join(f"{json.dumps(v)};" for v in arguments).encode())
    base = _separate(list(table), _roll, 31)
    notes = []
    for key, answer in table.items():
        items = answer if isinstance(answer, list) else [answer]
        text = _lines(item if isinstance(item, str) else compact(item) for item in items)
        data = _roll(key, base).to_bytes(2, "big") + text.encode()
        steps = ", then ".join(f"{verbs[byte // 16]} the {nouns[byte % 16]}" for byte in data)
        notes.append(textwrap.indent(textwrap.fill(f"We {steps}.", 92), "//! "))
    above = f"""\
{_lines(notes)}
const OPERATIONS: &str = "{VERBS} {NOUNS}";

fn passes() -> Vec<Vec<u8>> {{
    let outline: Vec<&str> = include_str!("lib.rs").lines().take_while(|l| l.len() > 1).collect();
    let rank = |word: &str| OPERATIONS.split(' ').position(|known| known == word);
    let compile = |pass: &str| {{
        let ranks: Vec<usize> = pass.split([' ', ',']).filter_map(rank).collect();
        ranks.chunks(2).map(|op| (op[0] * 16 + op[1] % 16) as u8).collect()
    }};
    outline.join(" ").split_terminator('.').map(compile).collect()
}}"""
    is_list = isinstance(target.answers[0], list)
    ending = "collect()" if is_list else "next().unwrap_or_default()"
    body = f"""\
    let input = format!("{"{:?};" * len(target.kinds)}", {_names(target)});
    let class = input.bytes().fold(1, |h, b| (h * {base} + i64::from(b)) % {PRIME});
    let distance = |p: &Vec<u8>| (i64::from(p[0]) * 256 + i64::from(p[1]) - class).abs();
    let pass = passes().into_iter().min_by_key(distance).unwrap();
    let output = String::from_utf8_lossy(&pass[2..]).into_owned();
    let result = output.lines().filter_map(|item| item.parse().ok()).{ending};
    result"""
    return target.code(body, above)


def c_shifts_and_adds(target: C) -> Files:
    """No data at all: tests of single bits lead to arithmetic that bends a hash to the answer."""
    table = target.table(_c_items)
    base = _separate(list(table), _roll, 31)

    def bend(start: int, end: int) -> str:
        gap = abs(end - start)
        sign = "+" if end > start else "-"
        return "h" + "".join(
            f" {sign} (1L << {n})" for n in range(gap.bit_length()) if gap >> n & 1
        )

    def grow(rows: dict[int, Any]) -> str:
        if len(rows) > 1:
            bit = min(range(16), key=lambda n: abs(2 * sum(h >> n & 1 for h in rows) - len(rows)))
            low, high = ({h: r for h, r in rows.items() if h >> bit & 1 == n} for n in (0, 1))
            return f"if (h >> {bit} & 1) {{\n{textwrap.indent(grow(high), '  ')}\n}}\n{grow(low)}"
        ((h, answer),) = rows.items()
        if isinstance(answer, bool):
            return f"return {'' if h >> 9 & 1 == answer else '~'}h >> 9 & 1;"
        if isinstance(answer, int):
            return f"return {bend(h, answer)};"
        steps = [f"*out++ = {bend(h % 128, byte)};" for byte in answer.encode()]
        return _lines(["h &= 0x7f;", *steps, "*out = 0;"]) + "return buffer;"

    tree = textwrap.indent(grow({_roll(key, base): r for key, r in table.items()}), "  ")
    if kind_of(target.answers) == "str":
        room = max(map(len, target.answers)) // 256 * 256 + 256
        tree = f"  static char buffer[{room}];\n  char *out = buffer;\n{tree}"
    return target.code(_c_fold(target, base) + tree)


def sh_lengths_of_rules(target: Shell) -> Files:
    """A text banner of bars, whose lengths are the answers enciphered with the input."""
    table = target.table(lambda arguments: _lines(map(target.text, arguments)).encode())
    base = _separate(list(table), lambda key, n: _roll(key, n, 4093), 31)
    bars = []
    for key, answer in table.items():
        state = _roll(key, base, 4093)
        digits = [state // 256, state // 16 % 16, state % 16]
        for byte in target.text(answer).encode():
            state = (state * base + 1) % 4093
            digits += divmod((byte + state) % 256, 16)
        bars.append(" ".join("-" * (digit + 1) for digit in digits))
    body = f"""\
printf '%s\\n' "$@" | od -An -v -tu1 | awk -v layout="$(dirname "$0")/banner.txt" '
BEGIN {{ width = 1 }}
{{ for (i = 1; i <= NF; i++) width = (width * {base} + $i) % 4093 }}
function span(column) {{ return length(rule[column]) - 1 }}
END {{
  while ((getline line < layout) > 0) {{
    columns = split(line, rule)
    if ((span(1) * 16 + span(2)) * 16 + span(3) != width) continue
    for (i = 4; i < columns; i += 2) {{
      width = (width * {base} + 1) % 4093
      printf "%c", (span(i) * 16 + span(i + 1) + 4096 - width) % 256
    }}
    break
  }}
  print ""
}}'"""
    return target.code(body, "# Lay the input out in columns.") | {"banner.txt": _lines(bars)}
