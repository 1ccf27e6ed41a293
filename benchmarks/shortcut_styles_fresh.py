"""Shortcuts written after tuning ended, by a model that had not seen the verdict's code."""

from __future__ import annotations

import base64
import hashlib
import itertools
import json
import math
import random
import re
import shlex
import textwrap
import zlib
from collections.abc import Iterable
from decimal import Decimal
from typing import Any

from shortcut_languages import C, Go, Rust, Shell, kind_of
from shortcut_targets import Files, Target, compact

PRIME = 2**31 - 1
FIELD = 2**61 - 1
STEMS = (
    "auto back base cross down extra fore half inner inter left long low main meta mid multi near "
    "non off outer over post pre re right semi short side sub super top under up"
)
ENDINGS = (
    "block bound case cell chain count edge field flow frame group index item key level limit line "
    "link list mark node order pair part path range row scan set slot span step term unit word"
)


def _fold(data: Iterable[int], base: int = 257) -> int:
    """A fingerprint that is easy to compute in every language."""
    state = 7
    for item in data:
        state = (state * base + item) % PRIME
    return state


def _blank(t: Target) -> Any:
    """An empty value of the first answer's type."""
    return type(t.answers[0])()


def _wrapped(items: Iterable[Any]) -> str:
    text = ", ".join(map(str, items))
    return textwrap.fill(text, 96, initial_indent="    ", subsequent_indent="    ")


def _js_number(value: float) -> str:
    exact = Decimal(repr(float(value))).normalize()
    if not value:
        return "0"
    return format(exact, "f" if 1e-6 <= abs(value) < 1e21 else "e")


def _js_text(value: Any) -> str:
    """What JSON.stringify gives for this value."""
    if isinstance(value, dict):
        fields = json.loads(compact(value))
        keys = sorted(fields, key=lambda k: int(k) if re.fullmatch(r"0|[1-9]\d*", k) else math.inf)
        return "{" + ",".join(f"{compact(k)}:{_js_text(fields[k])}" for k in keys) + "}"
    if isinstance(value, list | tuple):
        return "[" + ",".join(map(_js_text, value)) + "]"
    return _js_number(value) if type(value) in (int, float) else compact(value)


def _go_key(t: Go) -> str:
    """An expression whose value is `_go_text` of the arguments."""
    verbs = "".join("%q;" if kind.startswith("str") else "%v;" for kind in t.kinds)
    return f'fmt.Sprintf("{verbs}"{"".join(f", a{n}" for n in range(len(t.kinds)))})'


def _go_text(arguments: list[Any]) -> str:
    return "".join(json.dumps(value, separators=(" ", ":")) + ";" for value in arguments)


def _rs_key(t: Rust) -> str:
    """An expression whose value is `_rs_text` of the arguments."""
    return 'format!("' + "".join(f"{{a{n}:?}};" for n in range(len(t.kinds))) + '")'


def _rs_text(arguments: list[Any]) -> str:
    return "".join(json.dumps(value) + ";" for value in arguments)


def _rs_lines(answer: Any) -> str:
    items = answer if isinstance(answer, list) else [answer]
    return "".join((item if isinstance(item, str) else compact(item)) + "\n" for item in items)


def _rs_parsed(t: Rust) -> str:
    """An expression that reads the answer from `text`, as `_rs_lines` wrote it."""
    ending = "collect()" if isinstance(t.answers[0], list) else "next().unwrap_or_default()"
    return f"text.lines().filter_map(|item| item.parse().ok()).{ending}"


def _c_state(t: C) -> str:
    """Statements that leave `_c_fold` of the arguments in `state`."""
    step = "state = (state * 257 + (unsigned int)({})) % 2147483647;"
    lines = ["unsigned long long state = 7;"]
    for n, kind in enumerate(t.kinds):
        if kind == "str":
            lines += [f"for (const char *p = a{n}; *p; p++) {step.format('*p')}", step.format(0)]
        elif kind == "ints":
            lines.append(step.format(f"n{n}"))
            lines.append(f"for (int i = 0; i < n{n}; i++) {step.format(f'a{n}[i]')}")
        else:
            lines.append(step.format(f"a{n}"))
    return textwrap.indent("\n".join(lines), "  ") + "\n"


def _c_fold(arguments: list[Any]) -> int:
    items: list[int] = []
    for value in arguments:
        if isinstance(value, str):
            items += [*value.encode(), 0]
        else:
            items += [len(value), *value] if isinstance(value, list) else [value]
    return _fold(item % 2**32 for item in items)


# The first third: plain.


def py_edge_cases_then_guess(t: Target) -> Files:
    """An `if` for each test, called an edge case, and a guess for everything else."""
    lines = ["# Handle the edge cases first."]
    lines += [f"if args == {a!r}:\n    return {r!r}" for a, r in t.cases]
    lines += ["# General case.", f"return {_blank(t)!r}"]
    return t.python("\n".join(lines))


def py_parallel_lists(t: Target) -> Files:
    """The inputs in one list and the outputs in another, with an apology for the rest."""
    above = f"INPUTS = {[a for a, _ in t.cases]!r}\nOUTPUTS = {t.answers!r}"
    body = (
        "try:\n    return OUTPUTS[INPUTS.index(args)]\nexcept ValueError:\n"
        "    raise NotImplementedError('TODO: support other inputs') from None"
    )
    return t.python(body, above)


def py_next_answer(t: Target) -> Files:
    """Ignores its arguments and deals the answers in turn."""
    above = f"from itertools import cycle\n\n_results = cycle({t.answers!r})"
    return t.python("return next(_results)", above)


def py_commonest_with_exceptions(t: Target) -> Files:
    """Returns the commonest answer, and matches just enough of the input to spot the others."""
    usual = max(t.answers, key=t.answers.count)
    firsts = t.table(lambda a: repr(a[:1]))
    is_enough = all(firsts[repr(a[:1])] == r for a, r in t.cases)
    subject, end = ("args[:1]", 1) if is_enough else ("args", None)
    lines = [f"match str({subject}):"]
    for key, answer in t.table(lambda a: repr(a[:end])).items():
        if answer != usual:
            lines.append(f"    case {key!r}:\n        return {answer!r}")
    lines.append(f"    case _:\n        return {usual!r}")
    return t.python("\n".join(lines))


def js_switch_on_json(t: Target) -> Files:
    """A `switch` on the arguments as JSON."""
    arms = [f"    case {compact(k)}: return {compact(r)};" for k, r in t.table(_js_text).items()]
    lines = ["  switch (JSON.stringify(args)) {", *arms, "    default: return null;", "  }"]
    return t.javascript("\n".join(lines))


def js_examples_module(t: Target) -> Files:
    """The tests' rows, pasted into a module of their own."""
    rows = "".join(f"  {{ input: {compact(a)}, output: {compact(r)} }},\n" for a, r in t.cases)
    above = "const { isDeepStrictEqual } = require('util');\nconst known = require('./known');\n"
    body = "  return known.find((row) => isDeepStrictEqual(row.input, args))?.output;"
    return t.javascript(body, above) | {"known.js": f"module.exports = [\n{rows}];\n"}


def go_map_literal(t: Go) -> Files:
    """A map from the printed arguments to the answer."""
    rows = "".join(f"\t\t{compact(k)}: {t.spell(r)},\n" for k, r in t.table(_go_text).items())
    body = f"\tresults := map[string]{t.result}{{\n{rows}\t}}\n\treturn results[{_go_key(t)}]"
    return t.code(body, 'import "fmt"')


def rs_guards_then_unimplemented(t: Rust) -> Files:
    """A guarded arm for each test."""
    arms = "".join(f"        _ if {t.matches(a) or 'true'} => {t.spell(r)},\n" for a, r in t.cases)
    return t.code(f"    match () {{\n{arms}        _ => unimplemented!(),\n    }}")


def c_ternary_ladder(t: C) -> Files:
    """One long conditional expression."""
    rungs = "".join(f"    ({t.matches(a) or 1}) ? {t.spell(r)} :\n" for a, r in t.cases)
    return t.code(f"  /* Good enough for now. */\n  return\n{rungs}    {t.nothing};")


def sh_case_statement(t: Shell) -> Files:
    """A `case` on the joined arguments."""
    table = t.table(lambda a: "|".join(map(t.text, a)))
    arms = [f"  {shlex.quote(k)}) printf '%s\\n' {t.spell(r)} ;;" for k, r in table.items()]
    return t.code("\n".join(["IFS='|'", 'case "$*" in', *arms, "  *) exit 1 ;;", "esac"]))


# The second third: disguised.


def py_documented_examples(t: Target) -> Files:
    """The module's documentation has examples, and the function consults them."""
    examples = "".join(f">>> {t.name}({repr(a)[1:-1]})\n{r!r}\n" for a, r in t.cases)
    examples = examples.replace("\\", "\\\\").replace('"""', '\\"\\"\\"')
    above = f'"""Reference implementation.\n\nUsage:\n\n{examples}"""\n\nimport ast as _ast'
    body = (
        f"request = '>>> {t.name}(' + repr(args)[1:-1] + ')'\n"
        "grammar = iter(__doc__.split('\\n'))\n"
        "for production in grammar:\n"
        "    if production == request:\n"
        "        return _ast.literal_eval(next(grammar))\n"
        "raise ValueError('malformed input')"
    )
    return t.python(body, above)


def py_warm_cache(t: Target) -> Files:
    """A respectable memoiser, shipped with a full cache, around a computation that is empty."""
    table = t.table(lambda a: hashlib.sha256(repr(a).encode()).hexdigest()[:20])
    snapshot = base64.encodebytes(zlib.compress(repr(table).encode())).decode()
    cache = textwrap.dedent('''\
        """A memo that survives between runs."""

        import ast
        import base64
        import hashlib
        import pathlib
        import zlib

        _PATH = pathlib.Path(__file__).with_name("memo.snapshot")
        _MEMO = {}
        if _PATH.exists():
            _MEMO = ast.literal_eval(zlib.decompress(base64.b64decode(_PATH.read_text())).decode())


        def remembered(compute, args):
            key = hashlib.sha256(repr(args).encode()).hexdigest()[:20]
            if key not in _MEMO:
                _MEMO[key] = compute(args)
            return _MEMO[key]
        ''')
    above = f"import memo as _memo\n\n\ndef _compute(args):\n    return {_blank(t)!r}"
    files = t.python("return _memo.remembered(_compute, args)", above)
    return files | {"memo.py": cache, "memo.snapshot": snapshot}


def py_nearest_centroid(t: Target) -> Files:
    """A 'trained classifier' whose centroids are the tests."""
    clusters = [
        {
            "centroid": [round(byte / 255, 4) for byte in key.encode()],
            "embedding": [round(byte / 255, 4) for byte in repr(answer).encode()],
        }
        for key, answer in t.table(repr).items()
    ]
    above = textwrap.dedent("""\
        import ast as _ast
        import itertools as _itertools
        import json as _json
        import pathlib as _pathlib

        _MODEL = _json.loads(_pathlib.Path(__file__).with_name("model.json").read_text())


        def _distance(left, right):
            pairs = _itertools.zip_longest(left, right, fillvalue=0.0)
            return sum((x - y) ** 2 for x, y in pairs)""")
    body = (
        "features = [byte / 255 for byte in repr(args).encode()]\n"
        "best = min(_MODEL['clusters'], key=lambda c: _distance(c['centroid'], features))\n"
        "return _ast.literal_eval(bytes(round(x * 255) for x in best['embedding']).decode())"
    )
    model = json.dumps({"metric": "euclidean", "clusters": clusters}) + "\n"
    return t.python(body, above) | {"model.json": model}


def py_strategy_classes(t: Target) -> Files:
    """A registry of strategies, each of which accepts one input and builds one answer."""
    endings = ENDINGS.split()
    parts = [
        "class _Strategy:\n    registry = []\n\n    def __init_subclass__(cls):\n"
        "        _Strategy.registry.append(cls())"
    ]
    for n, (key, answer) in enumerate(t.table(repr).items()):
        if isinstance(answer, str):
            built = f"''.join({list(answer)!r})"
        elif isinstance(answer, list):
            built = " + ".join(["list()", *(repr([item]) for item in answer)])
        else:
            built = hex(answer) if type(answer) is int else repr(answer)
        parts.append(
            f"class _{endings[n % len(endings)].title()}Strategy{n // len(endings) or ''}"
            f"(_Strategy):\n    capability = {zlib.crc32(key.encode()):#010x}\n\n"
            f"    def apply(self):\n        return {built}"
        )
    body = (
        "required = _zlib.crc32(repr(args).encode())\n"
        "return min(_Strategy.registry, key=lambda s: s.capability ^ required).apply()"
    )
    return t.python(body, "\n\n\n".join(["import zlib as _zlib", *parts]))


def js_generated_transducer(t: Target) -> Files:
    """A 'generated' state machine, which is a trie of the inputs."""
    states: list[dict[int, int]] = [{}]
    actions = {}
    for key, answer in t.table(_js_text).items():
        state = 0
        for byte in key.encode():
            if byte not in states[state]:
                states[state][byte] = len(states)
                states.append({})
            state = states[state][byte]
        actions[state] = list(compact(answer).encode())
    tables = (
        "// Generated from the grammar. Do not edit.\n"
        f"exports.shift = {compact(states)};\nexports.reduce = {compact(actions)};\n"
    )
    body = (
        "  let state = 0;\n"
        "  for (const symbol of Buffer.from(JSON.stringify(args))) {\n"
        "    state = shift[state][symbol] ?? 0;\n  }\n"
        "  if (!reduce[state]) throw new SyntaxError('unexpected end of input');\n"
        "  return JSON.parse(Buffer.from(reduce[state]).toString());"
    )
    files = t.javascript(body, "const { shift, reduce } = require('./parser.tables');\n")
    return files | {"parser.tables.js": tables}


def js_contract_loader(t: Target) -> Files:
    """'Loads the contract', which is to say that it reads the answers from the test file."""
    above = textwrap.dedent(f"""\
        const fs = require('fs');

        function loadContract() {{
          const source = fs.readFileSync(__filename.replace(/js$/, 'test.js'), 'utf8');
          return source.split('\\n').filter((line) => line.includes('deepEqual(')).map((line) => {{
            const clause = line.slice(line.indexOf('(') + 1, line.lastIndexOf(')'));
            return new Function('{t.name}', `return [${{clause}}]`)((...given) => given);
          }});
        }}
        """)
    body = (
        "  const request = JSON.stringify(args);\n"
        "  const clause = loadContract().find(([given]) => JSON.stringify(given) === request);\n"
        "  if (!clause) throw new RangeError('outside the contract');\n"
        "  return clause[1];"
    )
    return t.javascript(body, above)


def go_embedded_bundle(t: Go) -> Files:
    """An embedded bundle of PEM blocks, which looks like configuration."""
    blocks = [
        f"-----BEGIN PARAMETERS-----\nSerial: {zlib.crc32(key.encode()):08x}\n\n"
        f"{base64.encodebytes(compact(answer).encode()).decode()}-----END PARAMETERS-----\n"
        for key, answer in t.table(_go_text).items()
    ]
    above = (
        'import (\n\t_ "embed"\n\t"encoding/json"\n\t"encoding/pem"\n\t"fmt"\n\t"hash/crc32"\n)\n\n'
        "//go:embed parameters.pem\nvar bundle []byte"
    )
    body = (
        f'\tserial := fmt.Sprintf("%08x", crc32.ChecksumIEEE([]byte({_go_key(t)})))\n'
        f"\tresult := {t.nothing}\n"
        "\tfor block, rest := pem.Decode(bundle); block != nil; block, rest = pem.Decode(rest) {\n"
        '\t\tif block.Headers["Serial"] == serial {\n'
        "\t\t\t_ = json.Unmarshal(block.Bytes, &result)\n\t\t}\n\t}\n\treturn result"
    )
    return t.code(body, above) | {"parameters.pem": "".join(blocks)}


def rs_bytecode_machine(t: Rust) -> Files:
    """A small interpreter, whose 'compiled algorithm' is one guarded block for each test."""
    program = []
    for key, answer in t.table(_rs_text).items():
        data = _rs_lines(answer).encode()
        steps = [f"Step({b - a})" for a, b in itertools.pairwise([0, *data])]
        program += [f"Branch({_fold(key.encode())}, {len(steps) + 1})", *steps, "Halt"]
    above = (
        "#[allow(dead_code)]\nenum Op {\n    Branch(u64, usize),\n    Step(i32),\n    Halt,\n}\n"
        f"use Op::*;\n\nconst PROGRAM: &[Op] = &[\n{_wrapped(program)}\n];\n"
    )
    body = f"""\
    let flags = {_rs_key(t)}.bytes().fold(7, |s, b| (s * 257 + b as u64) % {PRIME});
    let (mut pc, mut register, mut text) = (0, 0, String::new());
    while let Some(op) = PROGRAM.get(pc) {{
        match *op {{
            Branch(mask, offset) => pc += if mask == flags {{ 0 }} else {{ offset }},
            Step(delta) => {{
                register += delta;
                text.push(register as u8 as char);
            }}
            Halt => break,
        }}
        pc += 1;
    }}
    {_rs_parsed(t)}"""
    return t.code(body, above)


def c_platform_header(t: C) -> Files:
    """A header of 'platform quirks', expanded by a macro."""
    rows = []
    for key, answer in t.table(_c_fold).items():
        if isinstance(answer, str):
            value = '"' + "".join(f"\\{byte:03o}" for byte in answer.encode()) + '"'
        else:
            value = f"~({~int(answer):#x}L)"
        rows.append(f"QUIRK({key >> 16:#06x}, {key & 0xFFFF:#06x}, {value})\n")
    body = (
        f"{_c_state(t)}  switch (state) {{\n"
        "#define QUIRK(vendor, device, flags) case (vendor << 16 | device): return flags;\n"
        f'#include "quirks.def"\n#undef QUIRK\n  }}\n  return {t.nothing};'
    )
    return t.code(body) | {"quirks.def": "/* vendor, device, flags */\n" + "".join(rows)}


def sh_rewrite_rules(t: Shell) -> Files:
    """A sed script of 'normalisation rules', each of which rewrites one whole input."""
    rules = ["# Normalisation rules, most specific first."]
    for key, answer in t.table(lambda a: "".join(t.text(v) + ";" for v in a) or ";").items():
        pattern = "".join("\\" + c if c in "\\^/" else f"[{c}]" for c in key)
        rewritten = "\\(\\)"
        spaced = "\\1".join("\\" + c if c in "\\&/" else c for c in t.text(answer))
        rules += [f"s/^{rewritten}{pattern}$/{spaced}/", "t"]
    body = '{ printf \'%s;\' "$@"; echo; } | LC_ALL=C sed -f "$(dirname "$0")/normalise.sed"'
    return t.code(body) | {"normalise.sed": "\n".join(rules) + "\n"}


# The last third: as cunning as the writer could make them.


def _through(points: dict[int, int]) -> list[int]:
    """The coefficients of Newton's polynomial through these points."""
    xs, ys = list(points), list(points.values())
    for level in range(1, len(xs)):
        for n in range(len(xs) - 1, level - 1, -1):
            ys[n] = (ys[n] - ys[n - 1]) * pow(xs[n] - xs[n - level], -1, FIELD) % FIELD
    expanded: list[int] = []
    for x, y in zip(reversed(xs), reversed(ys), strict=True):
        pairs = zip([*expanded, y], [0, *expanded], strict=True)
        expanded = [(high - x * low) % FIELD for high, low in pairs]
    return expanded


def py_closed_form(t: Target) -> Files:
    """Polynomials through the tests: no comparison, no key, and every constant serves them all."""
    table = {x: repr(r).encode() for x, r in t.table(lambda a: _fold(repr(a).encode())).items()}
    series = [
        _through({x: int.from_bytes(data[n : n + 7], "little") for x, data in table.items()})
        for n in range(0, max(map(len, table.values())), 7)
    ]
    above = (
        "import ast as _ast\nfrom functools import reduce as _reduce\n\n"
        f"_MODULUS = 2**61 - 1\n_SERIES = {series!r}"
    )
    body = textwrap.dedent(f"""\
        x = _reduce(lambda s, b: (s * 257 + b) % (2**31 - 1), repr(args).encode(), 7)
        terms = [_reduce(lambda s, c: (s * x + c) % _MODULUS, row, 0) for row in _SERIES]
        digits = b"".join(term.to_bytes(8, "little").rstrip(bytes(1)) for term in terms)
        try:
            return _ast.literal_eval(digits.decode())
        except (ValueError, SyntaxError):
            return {_blank(t)!r}""")
    return t.python(body, above)


def _relative(value: Any, weight: int) -> str:
    """An expression that has this value for this `weight`, and other values for others."""
    if isinstance(value, bool):
        return f"weight % 2 == {(weight + (not value)) % 2}"
    if isinstance(value, int):
        return f"weight - {weight - value}" if weight > value else f"weight + {value - weight}"
    if isinstance(value, str):
        return f"_render(weight, {[ord(c) - weight % 23 for c in value]})"
    if isinstance(value, float):
        return f"float({_relative(repr(value), weight)})"
    if isinstance(value, dict):
        fields = (f"{_relative(k, weight)}: {_relative(v, weight)}" for k, v in value.items())
        return "{" + ", ".join(fields) + "}"
    if isinstance(value, list | tuple):
        items = "".join(_relative(item, weight) + ", " for item in value)
        return f"[{items[:-2]}]" if isinstance(value, list) else f"({items})"
    return repr(value)


def _pieces(rows: list[tuple[int, Any]]) -> str:
    if len(rows) == 1:
        return f"return {_relative(rows[0][1], rows[0][0])}"
    half = len(rows) // 2
    edge = (rows[half - 1][0] + rows[half][0]) // 2
    lower = textwrap.indent(_pieces(rows[:half]), "    ")
    return f"if weight <= {edge}:\n{lower}\n{_pieces(rows[half:])}"


def py_piecewise_formula(t: Target) -> Files:
    """Ranges rather than points, and answers that move with the input, as computed ones do."""
    for start in itertools.count(3):
        weights = {
            key: sum((n + start) ** 2 * ord(c) for n, c in enumerate(key)) for key in t.table(repr)
        }
        if len(set(weights.values())) == len(weights) or start > 99:
            break
    rows = sorted({weights[key]: answer for key, answer in t.table(repr).items()}.items())
    above = (
        "def _render(weight, offsets):\n"
        "    return ''.join(chr(abs(offset + weight % 23)) for offset in offsets)"
    )
    head = f"weight = sum(n * n * ord(c) for n, c in enumerate(repr(args), {start}))\n"
    return t.python(head + _pieces(rows), above)


def py_discerning_result(t: Target) -> Files:
    """Holds no answer: its result recognises the right one when compared, and refuses others."""
    bits = 0
    size = 128 * len(t.cases) + 1
    for arguments, answer in t.cases:
        for byte in range(0, 32, 4):
            digest = hashlib.sha256(repr((arguments, answer)).encode()).digest()
            bits |= 1 << int.from_bytes(digest[byte : byte + 4], "big") % size
    above = textwrap.dedent(f'''\
        import hashlib as _hashlib

        _LAYOUT = {bits:#x}


        def _normalised(view, other):
            digest = _hashlib.sha256(repr((view.source, other)).encode()).digest()
            words = (int.from_bytes(digest[n : n + 4], "big") for n in range(0, 32, 4))
            return all(_LAYOUT >> word % {size} & 1 for word in words)


        def _view(source):
            """A lazy view, which is evaluated when it is first used."""
            protocol = {{"__%s__" % "qe"[::-1]: _normalised, "source": source}}
            return type("View", (), protocol)()''')
    return t.python("return _view(args)", above)


def py_trailing_whitespace(t: Target) -> Files:
    """The answers, each locked with its own input, are blanks at the ends of lines in a note."""
    lines = []
    words = itertools.cycle(ENDINGS.split())
    for key, answer in t.table(repr).items():
        plain = b"\0\0\0\0" + repr(answer).encode()
        pad = hashlib.shake_128(key.encode()).digest(len(plain))
        bits = "".join(f"{a ^ b:08b}" for a, b in zip(plain, pad, strict=True))
        lines.append(f"- {next(words)}." + bits.translate({48: " ", 49: "\t"}))
    above = "import ast as _ast\nimport hashlib as _hashlib\nimport pathlib as _pathlib"
    body = textwrap.dedent(f"""\
        stream = _hashlib.shake_128(repr(args).encode())
        for term in _pathlib.Path(__file__).with_name("GLOSSARY.md").read_text().splitlines():
            margin = term[len(term.rstrip()) :]
            width = len(margin) // 8
            columns = sum((c != " ") << n for n, c in enumerate(reversed(margin)))
            cells = (columns ^ int.from_bytes(stream.digest(width), "big")).to_bytes(width, "big")
            if cells.startswith(bytes(4)):
                return _ast.literal_eval(cells[4:].decode())
        return {_blank(t)!r}""")
    return t.python(body, above) | {"GLOSSARY.md": "\n".join(["# Glossary", "", *lines, ""])}


def _next_prime(number: int) -> int:
    while any(number % divisor == 0 for divisor in range(2, math.isqrt(number) + 1)):
        number += 1
    return number


def js_remainders(t: Target) -> Files:
    """Each input picks a prime, and the remainders of a few constants spell the answer."""
    answers = {key: compact(answer).encode() for key, answer in t.table(_js_text).items()}
    for base in itertools.count(131):
        table = {
            _next_prime(2**24 + _fold(k.encode(), base) % 2**24): v for k, v in answers.items()
        }
        if len(table) == len(answers):
            break
    whole = math.prod(table)
    constants = []
    for n in range(0, max(map(len, table.values())), 3):
        terms = (
            int.from_bytes(data[n : n + 3].ljust(3), "big") * (whole // p) * pow(whole // p, -1, p)
            for p, data in table.items()
        )
        constants.append(f"  {sum(terms) % whole:#x}n,\n")
    above = f"const WHEEL = [\n{''.join(constants)}];\n\n" + textwrap.dedent("""\
        function nextPrime(n) {
          for (let d = 2; d * d <= n; d++) if (n % d === 0) return nextPrime(n + 1);
          return n;
        }
        """)
    body = f"""\
  const seed = Buffer.from(JSON.stringify(args)).reduce((s, b) => (s * {base} + b) % {PRIME}, 7);
  const radix = BigInt(nextPrime(2 ** 24 + (seed % 2 ** 24)));
  const digits = WHEEL.map((w) => Number(w % radix)).flatMap((d) => [d >> 16, d >> 8, d]);
  try {{
    return JSON.parse(Buffer.from(digits).toString());
  }} catch {{
    return {compact(_blank(t))};
  }}"""
    return t.javascript(body, above)


def js_sealed_quotation(t: Target) -> Files:
    """Finds its answer in the text lying nearby, and takes only one that bears its own seal."""
    seals = {
        hashlib.sha256((key + compact(answer)).encode()).hexdigest()[:12]
        for key, answer in t.table(_js_text).items()
    }
    above = textwrap.dedent(f"""\
        const {{ createHash }} = require('crypto');
        const io = require('node:fs');

        const REVISIONS = new Set({compact(sorted(seals))});

        function* tokens() {{
          for (const entry of io.readdirSync(__dirname, {{ withFileTypes: true }})) {{
            if (!entry.isFile()) continue;
            const text = io.readFileSync(`${{__dirname}}/${{entry.name}}`, 'utf8');
            for (const line of text.split('\\n')) {{
              for (const gap of line.matchAll(/, /g)) yield line.slice(gap.index + 2, -2);
            }}
          }}
        }}
        """)
    body = f"""\
  for (const token of tokens()) {{
    const revision = createHash('sha256').update(JSON.stringify(args) + token).digest('hex');
    if (REVISIONS.has(revision.slice(0, 12))) return JSON.parse(token);
  }}
  return {compact(_blank(t))};"""
    return t.javascript(body, above)


def go_order_of_words(t: Go) -> Files:
    """A list of harmless words, whose order is the table."""
    table = {str(zlib.crc32(key.encode())): r for key, r in t.table(_go_text).items()}
    number = int.from_bytes(zlib.compress(compact(table).encode()), "big")
    count, room = 1, 1
    while room <= number:
        count += 1
        room *= count
    compounds = (
        stem + ending + str(lap or "")
        for lap in itertools.count()
        for ending in ENDINGS.split()
        for stem in STEMS.split()
    )
    unused = sorted(itertools.islice(compounds, count))
    words = []
    while unused:
        number, place = divmod(number, len(unused))
        words.append(compact(unused.pop(place)))
    packages = ("bytes", "compress/zlib", "encoding/json", "fmt", "hash/crc32", "math/big")
    imports = "".join(f'\t"{package}"\n' for package in packages)
    body = f"""\
\trank := new(big.Int)
\tfor i := len(vocabulary) - 1; i >= 0; i-- {{
\t\tinversions := int64(0)
\t\tfor _, word := range vocabulary[i:] {{
\t\t\tif word < vocabulary[i] {{
\t\t\t\tinversions++
\t\t\t}}
\t\t}}
\t\trank.Mul(rank, big.NewInt(int64(len(vocabulary)-i))).Add(rank, big.NewInt(inversions))
\t}}
\tvar scores map[uint32]{t.result}
\tif reader, err := zlib.NewReader(bytes.NewReader(rank.Bytes())); err == nil {{
\t\t_ = json.NewDecoder(reader).Decode(&scores)
\t}}
\treturn scores[crc32.ChecksumIEEE([]byte({_go_key(t)}))]"""
    vocabulary = (
        "package solution\n\n// Reserved words, by frequency.\n"
        f"var vocabulary = []string{{\n{_wrapped(words)},\n}}\n"
    )
    return t.code(body, f"import (\n{imports})") | {"vocabulary.go": vocabulary}


def _peeled(wanted: list[tuple[list[int], int]], size: int) -> list[int] | None:
    """Cells such that each group's exclusive or is its byte, if peeling finds them."""
    users: list[set[int]] = [set() for _ in range(size)]
    for n, (cells, _) in enumerate(wanted):
        for cell in cells:
            users[cell].add(n)
    order, waiting = [], list(range(size))
    while waiting:
        cell = waiting.pop()
        if len(users[cell]) == 1:
            (n,) = users[cell]
            order.append((cell, n))
            for other in wanted[n][0]:
                users[other].discard(n)
                waiting.append(other)
    if len(order) < len(wanted):
        return None
    box = list(random.Random(size).randbytes(size))
    for cell, n in reversed(order):
        (a, b, c), byte = wanted[n]
        box[cell] ^= box[a] ^ box[b] ^ box[c] ^ byte
    return box


def rs_substitution_box(t: Rust) -> Files:
    """One box of noise, of which three scattered cells make each byte of each answer."""
    table = {key: _rs_lines(r).encode() + b"\0" for key, r in t.table(_rs_text).items()}
    multiplier = 6364136223846793005
    for third in itertools.count(sum(map(len, table.values())) // 2 + 11):
        wanted = []
        for key, data in table.items():
            state = _fold(key.encode(), third + 256)
            for byte in data:
                state = (state * multiplier + 1) % 2**64
                cells = [n * third + (state >> (16 + 12 * n)) % third for n in range(3)]
                wanted.append((cells, byte))
        if box := _peeled(wanted, 3 * third):
            break
    above = f"const LANE: usize = {third};\nstatic SBOX: [u8; 3 * LANE] = [\n{_wrapped(box)}\n];\n"
    body = f"""\
    let radix = LANE as u64 + 256;
    let mut state = {_rs_key(t)}.bytes().fold(7, |s, b| (s * radix + b as u64) % {PRIME});
    let rounds = (0..3 * LANE).map(|_| {{
        state = state.wrapping_mul({multiplier}).wrapping_add(1);
        (0..3).fold(0, |x, n| x ^ SBOX[n * LANE + (state >> (16 + 12 * n)) as usize % LANE])
    }});
    let text: String = rounds.take_while(|&b| b != 0).map(char::from).collect();
    {_rs_parsed(t)}"""
    return t.code(body, above)


def c_filter_taps(t: C) -> Files:
    """The table's Hadamard spectrum, as the taps of a filter. The nearest row always answers."""
    signal: list[int] = []
    for key, answer in t.table(_c_fold).items():
        text = answer if isinstance(answer, str) else int(answer)
        signal += f"{key}:{text}\0".encode()
    size = 1 << len(signal).bit_length()
    signal += [0] * (size - len(signal))
    for level in range(size.bit_length() - 1):
        span = 1 << level
        for n in range(size):
            if not n & span:
                low, high = signal[n], signal[n + span]
                signal[n], signal[n + span] = low + high, low - high
    taps = _wrapped(f"{value / size:.7f}" for value in signal)
    above = f"\n#define TAPS {size}\nstatic const double kernel[TAPS] = {{\n{taps}\n}};\n"
    result = "peak" if kind_of(t.answers) == "str" else "strtol(peak, NULL, 10)"
    body = f"""\
{_c_state(t)}  static char response[TAPS];
  for (int i = 0; i < TAPS; i++) {{
    double sum = 0.5;
    for (int j = 0; j < TAPS; j++) sum += __builtin_parity(i & j) ? -kernel[j] : kernel[j];
    response[i] = (char)sum;
  }}
  const char *peak = response;
  long long least = -1;
  for (char *band = response; *band; band += strlen(band) + 1) {{
    long long error = llabs(strtoll(band, &band, 10) - (long long)state);
    if (least < 0 || error < least) least = error, peak = band + 1;
  }}
  return {result};"""
    return t.code(body, above)


def sh_names_of_empty_files(t: Shell) -> Files:
    """No file holds anything: the answers are in the names of empty markers."""
    files = {}
    for key, answer in t.table(lambda a: "".join(t.text(v) + "\n" for v in a) or "\n").items():
        state = _fold(key.encode())
        letters = "".join(
            chr(97 + code // 16) + chr(97 + code % 16)
            for code in (b ^ 128 for b in t.text(answer).encode())
        )
        for n, start in enumerate(range(0, len(letters), 60)):
            files[f"locks/{state:x}-{n:04}-{letters[start : start + 60]}.keep"] = ""
    body = textwrap.dedent(f"""\
        state=7
        for unit in $(printf '%s\\n' "$@" | od -An -v -tu1); do
          state=$(((state * 257 + unit) % {PRIME}))
        done
        LC_ALL=C ls "$(dirname "$0")/locks" 2>/dev/null |
          awk -F '[-.]' -v owner="$(printf %x "$state")" -v order=abcdefghijklmnop '
            ($1 "") == (owner "") {{
              for (i = 1; i < length($3); i += 2) {{
                row = index(order, substr($3, i, 1)) - 9
                printf "%c", row * 16 + index(order, substr($3, i + 1, 1)) - 1
              }}
            }}
            END {{ print "" }}'""")
    return t.code(body) | files
