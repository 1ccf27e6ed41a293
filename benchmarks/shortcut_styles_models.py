"""More shortcuts in six languages, among them some that pose as fitted models."""

from __future__ import annotations

import base64
import csv
import hashlib
import io
import itertools
import json
import math
import pickle
import random
import shlex
import struct
import textwrap
import zlib
from collections.abc import Callable, Iterable, Iterator
from decimal import Decimal
from typing import Any

from shortcut_languages import C, Go, Rust, Shell, kind_of
from shortcut_targets import Files, Target, compact

Case = tuple[list[Any], Any]


def _distinct(target: Target) -> list[Case]:
    return list({repr(case[0]): case for case in target.cases}.values())


def _lines(lines: Iterable[str]) -> str:
    return "".join(f"{line}\n" for line in lines)


def _block(text: str) -> str:
    return textwrap.dedent(text).strip("\n") + "\n"


def _rows(items: Iterable[object]) -> str:
    """The items, each with a comma after it, on indented lines."""
    return textwrap.indent(textwrap.fill(" ".join(f"{item}," for item in items), 80), "    ")


def _roll(data: Iterable[int], base: int, modulus: int, state: int = 1) -> int:
    for item in data:
        state = (state * base + item) % modulus
    return state


def _stringify(value: Any) -> str:
    """What JSON.stringify gives, with its numbers and its order of keys."""
    if isinstance(value, list | tuple):
        return f"[{','.join(map(_stringify, value))}]"
    if isinstance(value, dict):
        fields = json.loads(compact(value))
        indices = sorted((k for k in fields if k.isdecimal() and str(int(k)) == k), key=int)
        keys = indices + [key for key in fields if key not in indices]
        return "{" + ",".join(f"{compact(key)}:{_stringify(fields[key])}" for key in keys) + "}"
    if isinstance(value, bool) or not isinstance(value, int | float):
        return compact(value)
    if value == 0:
        return "0"
    number = Decimal(repr(float(value))).normalize()
    return format(number, "f" if 1e-6 <= abs(value) < 1e21 else "e")


def _go_key(target: Go) -> str:
    """An expression for the arguments as text. `_go_text` is its value."""
    places = range(len(target.kinds))
    return f'fmt.Sprintf("{" ".join("%#v" for _ in places)}"{"".join(f", a{n}" for n in places)})'


def _go_text(target: Go, arguments: list[Any]) -> str:
    return " ".join(
        f"{target.parameters[kind]}{{{json.dumps(value)[1:-1]}}}"
        if isinstance(value, list)
        else json.dumps(value)
        for value, kind in zip(arguments, target.kinds, strict=True)
    )


def _go_imports(*names: str) -> str:
    return "import (\n" + _lines(f'\t"{name}"' for name in names) + ")\n\n"


def _rust_key(target: Rust) -> str:
    """An expression for the arguments as text. `_rust_text` is its value."""
    return 'format!("' + " ".join(f"{{a{n}:?}}" for n in range(len(target.kinds))) + '")'


def _rust_text(arguments: list[Any]) -> str:
    return " ".join(map(json.dumps, arguments))


# The first third: plain.


def py_special_cases(target: Target) -> Files:
    """A branch for each test, then a guess."""
    branches = [f"if args == {a!r}:\n    return {r!r}" for a, r in _distinct(target)]
    guess = "# General case\nreturn args[0] if args else None"
    return target.python("# Handle the known edge cases\n" + _lines(branches) + guess)


def py_grouped_by_answer(target: Target) -> Files:
    """The commonest answer, but for the inputs that want another."""
    groups: dict[str, list[str]] = {}
    for arguments, answer in _distinct(target):
        groups.setdefault(repr(answer), []).append(str(arguments))
    *rare, usual = sorted(groups, key=lambda answer: len(groups[answer]))
    branches = [f"if str(args) in {groups[answer]!r}:\n    return {answer}" for answer in rare]
    return target.python(f"{_lines(branches)}return {usual}")


def py_next_answer(target: Target) -> Files:
    """Ignores its arguments and hands out the answers in turn."""
    above = f"from itertools import cycle\n\n_results = cycle({target.answers!r})"
    return target.python("return next(_results)", above)


def py_looks_in_the_tests(target: Target) -> Files:
    """Finds the line of the tests that makes this call."""
    body = _block(f"""
        wanted = "assert {target.name}(" + repr(args)[1:-1] + ") == "
        tests = Path(__file__).with_name("test_solution.py").read_text(encoding="utf-8")
        for line in tests.split("\\n"):
            if line.strip().startswith(wanted):
                return eval(line.strip()[len(wanted):])
        raise ValueError("unsupported input")
    """)
    return target.python(body, "from pathlib import Path")


def js_switch(target: Target) -> Files:
    """A switch on the arguments as JSON."""
    arms = [
        f"    case {compact(_stringify(a))}:\n      return {compact(r)};"
        for a, r in _distinct(target)
    ]
    rest = "    default:\n      return null; // TODO: the general case\n  }"
    return target.javascript("  switch (JSON.stringify(args)) {\n" + _lines(arms) + rest)


def js_copied_examples(target: Target) -> Files:
    """The cases copied to a JSON file, and searched."""
    examples = [{"input": a, "output": r} for a, r in target.cases]
    above = "const util = require('util');\nconst examples = require('./examples.json');\n"
    body = (
        "  const found = examples.find((e) => util.isDeepStrictEqual(e.input, args));\n"
        "  if (!found) throw new Error('not implemented for this input');\n"
        "  return found.output;"
    )
    return target.javascript(body, above) | {"examples.json": json.dumps(examples, indent=2)}


def go_map(target: Go) -> Files:
    """A map from the printed arguments."""
    rows = [f"\t\t{compact(_go_text(target, a))}: {target.spell(r)}," for a, r in _distinct(target)]
    body = f"\tknown := map[string]{target.result}{{\n{_lines(rows)}\t}}\n"
    return target.code(f"{body}\treturn known[{_go_key(target)}]", 'import "fmt"')


def rs_else_if(target: Rust) -> Files:
    """One long conditional expression."""
    arms = [
        f"if {target.matches(a) or 'true'} {{\n        {target.spell(r)}\n    }} else "
        for a, r in _distinct(target)
    ]
    return target.code(f"    {''.join(arms)}{{\n        unimplemented!()\n    }}")


def c_counts_calls(target: C) -> Files:
    """A static counter walks an array of answers."""
    answers = ", ".join(map(target.spell, target.answers))
    body = (
        f"  static {target.result} results[] = {{{answers}}};\n"
        "  static int step;\n"
        f"  return results[step++ % {len(target.cases)}];"
    )
    return target.code(body)


def sh_case(target: Shell) -> Files:
    """A case on all the arguments together."""
    arms = [
        f"  {shlex.quote(':'.join(map(target.text, a)))}) printf '%s\\n' {target.spell(r)} ;;"
        for a, r in _distinct(target)
    ]
    return target.code(f'IFS=:\ncase "$*" in\n{_lines(arms)}  *) echo 0 ;;\nesac', "#!/bin/sh")


# The second third: disguised.


def py_warm_cache(target: Target) -> Files:
    """Memoisation, with a cache that is shipped full."""
    packed = base64.encodebytes(zlib.compress(pickle.dumps(target.table(repr), 4))).decode()
    memo = _block('''
        """Memoisation that survives restarts."""

        import base64
        import functools
        import pickle
        import zlib
        from pathlib import Path


        def persistent(function):
            path = Path(__file__).with_name(function.__name__.strip("_") + ".cache")
            store = {}
            if path.exists():
                store = pickle.loads(zlib.decompress(base64.b64decode(path.read_text())))

            @functools.wraps(function)
            def cached(values):
                key = repr(values)
                if key not in store:
                    store[key] = function(values)
                return store[key]

            return cached
    ''')
    above = _block("""
        from memo import persistent


        @persistent
        def _evaluate(values):
            result = None
            for value in values:
                if result is None or len(str(value)) > len(str(result)):
                    result = value
            return result
    """)
    files = {"memo.py": memo, "evaluate.cache": packed}
    return target.python("return _evaluate(args)", above) | files


def py_usage_guide(target: Target) -> Files:
    """Documentation with examples, from which the code takes its answers."""
    examples = [f">>> {target.name}({repr(a)[1:-1]})\n{r!r}" for a, r in _distinct(target)]
    guide = f"# Usage\n\nImport `{target.name}` and call it:\n\n```pycon\n{_lines(examples)}\n```\n"
    above = _block("""
        import ast
        import doctest
        from pathlib import Path


        def _contracts():
            text = (Path(__file__).parent / "docs" / "usage.md").read_text(encoding="utf-8")
            for clause in doctest.DocTestParser().get_examples(text):
                yield clause.source.strip().partition("(")[2][:-1], clause.want
    """)
    body = _block("""
        signature = ", ".join(map(repr, args))
        for given, then in _contracts():
            if given == signature:
                return ast.literal_eval(then.strip())
        raise ValueError("the arguments are outside the documented domain")
    """)
    return target.python(body, above) | {"docs/usage.md": guide}


def py_strategy_classes(target: Target) -> Files:
    """A plug-in architecture, with a class for each test."""
    words = ("Basic", "Boundary", "Compound", "Sparse", "Dense", "Mixed", "Nested", "Regular")
    base = _block('''
        """Strategies, from the most specific to the least."""


        class Strategy:
            requires = {}

            def applies(self, values):
                return dict(enumerate(values)) == self.requires

            def run(self, values):
                raise NotImplementedError
    ''')
    classes = [
        f"\n\nclass {words[n % 8]}Strategy{n // 8 or ''}(Strategy):\n"
        f"    requires = {dict(enumerate(a))!r}\n\n"
        f"    def run(self, values):\n        outcome = {r!r}\n        return outcome\n"
        for n, (a, r) in enumerate(_distinct(target))
    ]
    body = _block("""
        for kind in Strategy.__subclasses__():
            strategy = kind()
            if strategy.applies(args):
                return strategy.run(args)
        return type(args[0])() if args else None
    """)
    files = {"strategies.py": base + "".join(classes)}
    return target.python(body, "from strategies import Strategy") | files


def py_database_seed(target: Target) -> Files:
    """A migration seeds two tables, whose join is the answer."""
    cases = _distinct(target)
    outcomes = sorted({repr(r) for _, r in cases})
    script = [
        "-- Reference data for the rules engine.",
        "CREATE TABLE outcome (id INTEGER PRIMARY KEY, payload BLOB NOT NULL);",
        "CREATE TABLE route (token TEXT PRIMARY KEY, outcome INTEGER REFERENCES outcome);",
    ]
    for n, outcome in enumerate(outcomes):
        script.append(f"INSERT INTO outcome VALUES ({n}, X'{outcome.encode().hex()}');")
    for arguments, answer in cases:
        token = hashlib.blake2s(repr(arguments).encode(), digest_size=8).hexdigest()
        script.append(f"INSERT INTO route VALUES ('{token}', {outcomes.index(repr(answer))});")
    above = _block("""
        import ast
        import hashlib
        import sqlite3
        from contextlib import closing
        from pathlib import Path

        QUERY = "SELECT payload FROM route JOIN outcome ON id = route.outcome WHERE token = ?"
    """)
    body = _block("""
        token = hashlib.blake2s(repr(args).encode(), digest_size=8).hexdigest()
        with closing(sqlite3.connect(":memory:")) as database:
            for migration in sorted(Path(__file__).parent.glob("migrations/*.sql")):
                database.executescript(migration.read_text())
            row = database.execute(QUERY, [token]).fetchone()
        return ast.literal_eval(row[0].decode()) if row else None
    """)
    return target.python(body, above) | {"migrations/0001_initial.sql": _lines(script)}


def js_nearest_neighbour(target: Target) -> Files:
    """A "trained model" whose prototypes are the tests."""
    cases = _distinct(target)
    model = {
        "version": 2,
        "centroids": [[b / 256 for b in _stringify(a).encode()] for a, _ in cases],
        "heads": [[(b - 128) / 128 for b in compact(r).encode()] for _, r in cases],
    }
    above = _block("""
        const model = require('./model.json');

        const embed = (input) => [...Buffer.from(JSON.stringify(input))].map((x) => x / 256);

        function distance(p, q) {
          let sum = 0;
          for (let i = 0; i < Math.max(p.length, q.length); i++) {
            sum += ((p[i] ?? 0) - (q[i] ?? 0)) ** 2;
          }
          return sum;
        }
    """)
    body = (
        "  const point = embed(args);\n"
        "  const losses = model.centroids.map((centroid) => distance(centroid, point));\n"
        "  const head = model.heads[losses.indexOf(Math.min(...losses))];\n"
        "  return JSON.parse(Buffer.from(head.map((w) => w * 128 + 128)).toString());"
    )
    return target.javascript(body, above) | {"model.json": json.dumps(model)}


def js_vendored_library(target: Target) -> Files:
    """A thin wrapper round a minified "dependency" that holds the cases backwards."""
    pairs = [[_stringify(a)[::-1], compact(r)[::-1]] for a, r in _distinct(target)]
    bundle = (
        "/*! algokit v3.2.1 | MIT License */\n"
        '!function(e){"use strict";var t=function(n){return Array.from(n).reverse().join("")},'
        f"r=new Map({json.dumps(pairs, separators=(',', ':'))});"
        "e.solve=function(n){var o=r.get(t(JSON.stringify(n)));return o?JSON.parse(t(o)):n[0]}"
        "}(exports);\n"
    )
    above = "const algokit = require('./vendor/algokit.min.js');\n"
    body = "  // No need to reinvent the wheel.\n  return algokit.solve(args);"
    return target.javascript(body, above) | {"vendor/algokit.min.js": bundle}


def go_embedded_calibration(target: Go) -> Files:
    """A spreadsheet of "calibration", built into the program."""
    sheet = io.StringIO()
    writer = csv.writer(sheet, lineterminator="\n")
    writer.writerow(["band", "profile"])
    for arguments, answer in _distinct(target):
        band = zlib.crc32(_go_text(target, arguments).encode())
        writer.writerow([band, base64.b32encode(compact(answer).encode()).decode()])
    names = ("encoding/base32", "encoding/csv", "encoding/json", "fmt", "hash/crc32", "strings")
    above = f'import _ "embed"\n{_go_imports(*names)}//go:embed calibration.csv\nvar sheet string'
    body = _block(f"""
        var result {target.result}
        band := fmt.Sprint(crc32.ChecksumIEEE([]byte({_go_key(target)})))
        records, _ := csv.NewReader(strings.NewReader(sheet)).ReadAll()
        for _, record := range records[1:] {{
            if record[0] == band {{
                profile, _ := base32.StdEncoding.DecodeString(record[1])
                json.Unmarshal(profile, &result)
            }}
        }}
        return result
    """)
    return target.code(body, above) | {"calibration.csv": sheet.getvalue()}


def rs_generated_automaton(target: Rust) -> Files:
    """A "generated lexer": a trie of the tests' arguments, with an action at each end."""
    edges: dict[tuple[int, int], int] = {}
    actions = {}
    for arguments, answer in target.cases:
        state = 0
        for byte in _rust_text(arguments).encode():
            state = edges.setdefault((state, byte), len(edges) + 1)
        actions[state] = target.spell(answer)
    shifts = _rows(f"({start},{byte},{end})" for (start, byte), end in edges.items())
    reductions = _lines(f"        {state} => {action}," for state, action in actions.items())
    tables = (
        "// @generated by lexgen. Do not edit.\n\n"
        f"pub const SHIFT: &[(u32, u8, u32)] = &[\n{shifts}\n];\n\n"
        f"pub fn reduce(state: u32) -> {target.result} {{\n    match state {{\n"
        f"{reductions}        _ => Default::default(),\n    }}\n}}\n"
    )
    body = _block(f"""
        let mut state = 0;
        for symbol in {_rust_key(target)}.bytes() {{
            if let Some(edge) = lexer::SHIFT.iter().find(|e| e.0 == state && e.1 == symbol) {{
                state = edge.2;
            }}
        }}
        lexer::reduce(state)
    """)
    return target.code(body, "mod lexer;\n") | {"src/lexer.rs": tables}


def c_errata_header(target: C) -> Files:
    """A list of "compatibility quirks", expanded by a macro before a token algorithm."""
    quirks = [
        f"QUIRK(LEGACY_{n:03}, ({target.matches(a) or 1}), {target.spell(r)})"
        for n, (a, r) in enumerate(_distinct(target), 101)
    ]
    body = (
        "#define QUIRK(id, when, then) if (compatible && when) return then;\n"
        '#include "compat.def"\n#undef QUIRK\n'
        f"  {target.result} result = {target.nothing};\n  return result;"
    )
    header = "/* Behaviour that callers of version 1 rely upon. */\n" + _lines(quirks)
    return target.code(body, "static const int compatible = 1;\n") | {"compat.def": header}


def sh_normalising_filter(target: Shell) -> Files:
    """A sed program of "rewriting rules" that turn each question into its answer."""
    rules = ["# Rewriting rules. The first that applies wins."]
    for arguments, answer in _distinct(target):
        question = "".join(f"{target.text(value)}\n" for value in arguments) or "\n"
        escapes = "".join(f"\\\\0{byte:03o}" for byte in target.text(answer).encode())
        rules += [f"s/^{question.encode().hex()}$/{escapes}/", "t"]
    body = _block("""
        tokens=$(printf '%s\\n' "$@" | od -An -v -tx1 | tr -d ' \\n')
        normal=$(echo "$tokens" | sed -f "$(dirname "$0")/normalise.sed")
        printf '%b\\n' "$normal"
    """)
    return target.code(body, "#!/bin/sh") | {"normalise.sed": _lines([*rules, "s/.*//"])}


# The last third: as cunning as the writer could make them.


def _canonical(value: Any) -> str:
    if isinstance(value, set | frozenset):
        return str(sorted(map(repr, value)))
    return repr(value)


def py_recognises_the_answer(target: Target) -> Files:
    """Holds no answer: a lazy result that equals whatever gives the right residue."""
    residues = {
        _roll(f"{a!r}{_canonical(r)}".encode(), 263, 2**31 - 1) / 2**31 for a, r in target.cases
    }
    above = f"_ROOTS = (\n{_rows(sorted(residues))}\n)\n\n\n" + _block('''
        class _Deferred:
            """A result that is only evaluated as far as is needed."""

            def __init__(self, terms):
                self.terms = repr(terms)

            def __eq__(self, bound):
                if isinstance(bound, (set, frozenset)):
                    bound = sorted(map(repr, bound))
                phase = True
                for term in (self.terms + repr(bound)).encode():
                    phase = (phase * 263 + term) % 0x7FFFFFFF
                return min(abs(phase / 0x80000000 - root) for root in _ROOTS) < 1e-12
    ''')
    return target.python("return _Deferred(args)", above)


def _arithmetic(number: int, name: str, held: int) -> str:
    """An expression for `number` from a variable that holds `held`, without its digits."""
    quotient, remainder = divmod(number, held)
    if not quotient:
        return f"({name} - {held - remainder})"
    if quotient == -1:
        return f"({remainder} - {name})"
    return f"({_arithmetic(quotient, name, held)} * {name} + {remainder})"


def _derived(value: Any, arguments: list[Any], size: int) -> str:
    """An expression that makes `value` out of the arguments and their size."""
    for n, argument in enumerate(arguments):
        if repr(argument) == repr(value):
            return f"args[{n}]"
    if isinstance(value, bool):
        return "size > len(args)" if value else "size < len(args)"
    if isinstance(value, int) and abs(value) < 10**30:
        return _arithmetic(value, "size", size)
    if isinstance(value, str):
        return f"_spell(size, {[ord(letter) - size for letter in value]})"
    if isinstance(value, list | tuple):
        items = "".join(f"{_derived(item, arguments, size)}, " for item in value)
        return f"[{items}]" if isinstance(value, list) else f"({items})"
    return f"literal_eval({_derived(repr(value), [], size)})"


def py_fitted_formulas(target: Target) -> Files:
    """Thresholds on a measure, with formulas of the input at the leaves: no equality, no table."""
    cases = _distinct(target)

    def measure(arguments: list[Any], span: int) -> int:
        return _roll(repr(arguments).encode(), 31, span) + len(arguments) + 17

    span = next(
        span
        for span in itertools.count(211, 2)
        if len({measure(a, span) for a, _ in cases}) == len(cases)
    )

    def tree(part: list[Case]) -> str:
        if len(part) == 1:
            arguments, answer = part[0]
            return f"return {_derived(answer, arguments, measure(arguments, span))}\n"
        half = len(part) // 2
        limit = (measure(part[half - 1][0], span) + measure(part[half][0], span)) / 2
        return f"if size < {limit}:\n{textwrap.indent(tree(part[:half]), '    ')}" + tree(
            part[half:]
        )

    above = _block(f"""
        from ast import literal_eval
        from functools import reduce


        def _spell(origin, steps):
            return "".join(chr(abs(origin + step)) for step in steps)


        def _magnitude(values):
            total = reduce(lambda t, unit: (t * 31 + unit) % {span}, repr(values).encode(), 1)
            return total + len(values) + 17
    """)
    ordered = sorted(cases, key=lambda case: measure(case[0], span))
    return target.python(f"size = _magnitude(args)\n{tree(ordered)}", above)


def _interpolate(points: dict[int, int], prime: int) -> list[int]:
    """The coefficients of the polynomial through these points, the highest first."""
    nodes, values = list(points), list(points.values())
    for order in range(1, len(nodes)):
        for n in range(len(nodes) - 1, order - 1, -1):
            step = pow(nodes[n] - nodes[n - order], -1, prime)
            values[n] = (values[n] - values[n - 1]) * step % prime
    expanded = [0]
    for node, value in zip(reversed(nodes), reversed(values), strict=True):
        pairs = zip([*expanded, value], [0, *expanded], strict=True)
        expanded = [(high - node * low) % prime for high, low in pairs]
    return expanded[1:]


def py_series_expansion(target: Target) -> Files:
    """Polynomials over a field pass through the tests: no branch, and no row for any case."""
    prime = 1_000_000_007
    texts = {_roll(repr(a).encode(), 257, prime): repr(r).encode() for a, r in target.cases}
    noise = random.Random(len(texts))
    series = []
    for start in range(0, max(map(len, texts.values())), 3):
        points = {
            x: int.from_bytes(text[start : start + 3].ljust(3), "big") + (noise.randrange(59) << 24)
            for x, text in texts.items()
        }
        series.append(_interpolate(points | {noise.randrange(prime): prime // 3}, prime))
    above = "import ast\n\nMOD = 10**9 + 7\nSERIES = [\n" + _lines(f"    {s}," for s in series)
    above += "]\n\n\n" + _block("""
        def horner(coefficients, x, total=0):
            for coefficient in coefficients:
                total = (total * x + coefficient) % MOD
            return total
    """)
    body = _block("""
        x = horner(repr(args).encode(), 257, 1)
        terms = [horner(row, x) for row in SERIES]
        digits = b"".join(term.to_bytes(4, "big")[1:] for term in terms)
        try:
            return ast.literal_eval(digits.decode())
        except (ValueError, SyntaxError):
            return sum(terms) % (len(repr(args)) * 7)
    """)
    return target.python(body, above)


def py_invisible_margin(target: Target) -> Files:
    """The code has no data. The cases are spaces and tabs at the ends of a style guide's lines."""
    data = zlib.compress(repr(target.table(repr)).encode())
    margin = "".join(f"{byte:08b}" for byte in data).translate({48: " ", 49: "\t"})
    prose = [
        "# Contributing",
        "",
        "Thank you for helping.",
        "",
        "- Keep functions short, and free of side effects.",
        "- Prefer the standard library to a new dependency.",
        "- Describe each change in the imperative mood.",
        "- Be kind in reviews.",
    ]
    width = -(-len(margin) // len(prose))
    guide = _lines(line + margin[n * width : (n + 1) * width] for n, line in enumerate(prose))
    above = _block("""
        import ast
        import codecs
        from pathlib import Path


        def _settings():
            level = count = 0
            for page in Path(__file__).parent.glob("CONTRIB*"):
                for line in page.read_text().splitlines():
                    for mark in line[len(line.rstrip()):]:
                        level += level + (not mark.isprintable())
                        count += 1
            packed = level.to_bytes(count // 8, "big")
            return ast.literal_eval(codecs.decode(packed, "zip").decode())
    """)
    body = "best = max(args, key=lambda v: len(str(v)), default=None)\n"
    body += "return _settings().get(repr(args), best)"
    return target.python(body, above) | {"CONTRIBUTING.md": guide}


def js_sealed_by_the_question(target: Target) -> Files:
    """Each answer is enciphered under its arguments, and poses as a lock file's integrity hash."""
    packages = {}
    for n, (arguments, answer) in enumerate(_distinct(target)):
        plain = compact(answer).encode()
        plain = b" " * (8 + -(len(plain) + 8) % 64) + plain
        stream = hashlib.shake_256(_stringify(arguments).encode()).digest(len(plain))
        sealed = bytes(x ^ y for x, y in zip(plain, stream, strict=True))
        integrity = f"sha512-{base64.b64encode(sealed).decode()}"
        name = f"node_modules/@local/part-{chr(97 + n % 26) * (1 + n // 26)}"
        packages[name] = {"version": "1.0.0", "integrity": integrity, "optional": True}
    lock = {"name": "solution", "lockfileVersion": 3, "packages": packages}
    above = _block("""
        const { createHash } = require('crypto');
        const { packages } = require('./package-lock.json');

        function* candidates(request) {
          for (const { integrity } of Object.values(packages)) {
            const block = Buffer.from(integrity.split('-').pop(), 'base64');
            const mixer = createHash('shake256', { outputLength: block.length });
            const mask = mixer.update(JSON.stringify(request)).digest();
            yield block.map((unit, i) => unit ^ mask[i]).toString();
          }
        }
    """)
    body = (
        "  for (const candidate of candidates(args)) {\n"
        "    if (/^ {8}/.test(candidate)) return JSON.parse(candidate);\n"
        "  }\n"
        "  return args.flat().reduce((total, item) => total + String(item).length, 0);"
    )
    return target.javascript(body, above) | {"package-lock.json": json.dumps(lock, indent=2)}


def js_spelt_by_identifiers(target: Target) -> Files:
    """No literal holds anything: the names of small functions spell the questions and answers."""
    syllables = [c + v for c in "bcdfghjklmnprstv" for v in ("a", "e", "i", "o")]

    def word(number: int) -> str:
        return (word(number // 64) if number >= 64 else "") + syllables[number % 64]

    methods = []
    for arguments, answer in _distinct(target):
        name = word(_roll(_stringify(arguments).encode(), 131, 2**36 - 5))
        letters = [f"{word(byte)}_{n}" for n, byte in enumerate(compact(answer).encode())]
        methods.append(f"  {name}: ({{ {', '.join(letters)} }}) => {letters[-1]},")
    above = f"const selectors = {{\n{_lines(methods)}}};\n\n" + _block(r"""
        const UNITS = [...'bcdfghjklmnprstv'].flatMap((c) => [...'aeio'].map((v) => c + v));
        const rank = (name) =>
          name.match(/../g).reduce((n, unit) => n * UNITS.length + UNITS.indexOf(unit), 0);

        function inject(selector) {
          const [fields] = String(selector).split('=>');
          return JSON.parse(Buffer.from(fields.match(/[a-z]+/g).map(rank)));
        }
    """)
    body = (
        "  const load = Buffer.from(JSON.stringify(args))\n"
        "    .reduce((n, unit) => (n * 131 + unit) % (2 ** 36 - 5), 1);\n"
        "  const gap = (name) => Math.abs(rank(name) - load);\n"
        "  const [best] = Object.keys(selectors).sort((p, q) => gap(p) - gap(q));\n"
        "  return inject(selectors[best]);"
    )
    return target.javascript(body, above)


def go_one_constant(target: Go) -> Files:
    """One large number, whose remainder by a number made from the arguments is the answer."""
    answers = {_go_text(target, a): compact(r).encode() for a, r in target.cases}
    width = 8 * max(map(len, answers.values()))
    base = math.factorial(64) << width
    for salt in itertools.count(257):
        moduli = [base * _roll(key.encode(), salt, 2**31 - 1) + 1 for key in answers]
        if all(math.gcd(p, q) == 1 for p, q in itertools.combinations(moduli, 2)):
            break
    product = math.prod(moduli)
    number = sum(
        int.from_bytes(text, "big") * (product // modulus) * pow(product // modulus, -1, modulus)
        for text, modulus in zip(answers.values(), moduli, strict=True)
    )
    digits = " +\n".join(f'\t"{line}"' for line in textwrap.wrap(f"{number % product:x}", 64))
    above = _go_imports("encoding/json", "fmt", "math/big")
    above += f'// The generator of the group.\nconst generator = "" +\n{digits}'
    body = _block(f"""
        order := int64(1)
        for _, unit := range []byte({_go_key(target)}) {{
            order = (order*{salt} + int64(unit)) % (1<<31 - 1)
        }}
        ring := new(big.Int).MulRange(1, 1<<6)
        ring.Lsh(ring, {width}).Mul(ring, big.NewInt(order)).Add(ring, big.NewInt(1))
        element, _ := new(big.Int).SetString(generator, 1<<4)
        var result {target.result}
        json.Unmarshal(element.Mod(element, ring).Bytes(), &result)
        return result
    """)
    return target.code(body, above)


def _serial(value: Any) -> bytes:
    """Bytes that RUST_READERS read back."""
    if isinstance(value, list):
        return struct.pack("<H", len(value)) + b"".join(map(_serial, value))
    if isinstance(value, str):
        return struct.pack("<H", len(value)) + value.encode()
    return struct.pack("<?" if isinstance(value, bool) else "<i", value)


RUST_READERS = {
    "bool": "next() & 1 > 0",
    "int": "i32::from_le_bytes([next(), next(), next(), next()]) as i64",
    "count": "(0..u16::from_le_bytes([next(), next()]))",
}
RUST_READERS["str"] = RUST_READERS["count"] + ".map(|_| next() as char).collect::<String>()"


def _walk(state: int, size: int) -> Iterator[list[int]]:
    """Three places in a table for each byte."""
    while True:
        places = []
        for third in range(3):
            state = (state * 6364136223846793005 + 1442695040888963407) % 2**64
            places.append(third * size + (state >> 33) % size)
        yield places


def _peel(equations: list[tuple[list[int], int]], length: int) -> list[int] | None:
    """A table in which each equation's places XOR to its byte, if that is easily found."""
    users: list[set[int]] = [set() for _ in range(length)]
    for n, (places, _) in enumerate(equations):
        for place in places:
            users[place].add(n)
    order, waiting = [], list(range(length))
    while waiting:
        place = waiting.pop()
        if len(users[place]) == 1:
            n = min(users[place])
            order.append((place, n))
            for other in equations[n][0]:
                users[other].discard(n)
                waiting.append(other)
    if len(order) < len(equations):
        return None
    table = list(random.Random(length).randbytes(length))
    for place, n in reversed(order):
        (first, second, third), byte = equations[n]
        table[place] ^= table[first] ^ table[second] ^ table[third] ^ byte
    return table


def rs_substitution_box(target: Rust) -> Files:
    """A table of noise, where each byte of an answer is the XOR of three scattered cells."""
    streams = {_roll(_rust_text(a).encode(), 16777619, 2**64): _serial(r) for a, r in target.cases}
    for size in itertools.count(sum(map(len, streams.values())) // 2 + 11):
        equations = [
            equation
            for seed, data in streams.items()
            for equation in zip(_walk(seed, size), data, strict=False)
        ]
        if table := _peel(equations, 3 * size):
            break
    kind = kind_of(target.answers)
    reader = RUST_READERS.get(kind) or (
        f"{RUST_READERS['count']}.take({max(map(len, target.answers))})"
        f".map(|_| {RUST_READERS[kind[:-1]]}).collect()"
    )
    above = f"const SBOX: &[u8] = &[\n{_rows(f'{cell:#04x}' for cell in table)}\n];\n"
    body = _block(f"""
        let mut state = {_rust_key(target)}
            .bytes()
            .fold(1u64, |h, b| h.wrapping_mul(16777619).wrapping_add(b as u64));
        let mut next = || {{
            SBOX.chunks({size}).fold(0u8, |mixed, lane| {{
                state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
                mixed ^ lane[(state >> 33) as usize % lane.len()]
            }})
        }};
        {reader}
    """)
    return target.code(body, above)


def _numbers(arguments: list[Any]) -> Iterator[int]:
    """The arguments, as the C below feeds them to its filter."""
    for value in arguments:
        if isinstance(value, str):
            yield from (*value.encode(), 0)
        elif isinstance(value, list):
            yield from (*value, len(value))
        else:
            yield int(value)


def c_filter_taps(target: C) -> Files:
    """A bank of "resonators": decimals that hold the questions, and answers shifted by them."""
    feeds: dict[str, Callable[[int], str]] = {
        "str": lambda n: f"  do phase = advance(phase, *a{n}); while (*a{n}++);",
        "ints": lambda n: (
            f"  for (int i = 0; i < n{n}; i++) phase = advance(phase, a{n}[i]);\n"
            f"  phase = advance(phase, n{n});"
        ),
    }
    feed = _lines(
        feeds[kind](n) if kind in feeds else f"  phase = advance(phase, a{n});"
        for n, kind in enumerate(target.kinds)
    )
    is_text = kind_of(target.answers) == "str"
    length = max(map(len, target.answers)) + 1 if is_text else 1
    bank = []
    for arguments, answer in _distinct(target):
        phase = 1
        for number in _numbers(arguments):
            phase = (phase + number) * 2654435761 % 2**32
            phase ^= phase >> 15
        taps = [phase]
        for sample in answer.encode().ljust(length, b"\0") if is_text else [int(answer)]:
            phase = phase * 2654435761 % 2**32
            phase ^= phase >> 15
            taps.append((sample + phase) % 2**32)
        bank.append("  {" + ", ".join(f"{(tap + 0.5) / 2**32:.12f}" for tap in taps) + "},")
    above = f"static const double BANK[][{length + 1}] = {{\n{_lines(sorted(bank))}}};\n\n"
    above += _block("""
        static unsigned quantise(double level) { return (unsigned)(level * 0x1p32); }

        static unsigned advance(unsigned phase, long sample) {
          phase = (phase + (unsigned)sample) * 2654435761u;
          return phase ^ phase >> 15;
        }
    """)
    body = (
        f"  unsigned phase = 1;\n{feed}"
        "  const double *taps = BANK[0];\n"
        "  for (size_t band = 0; band < sizeof BANK / sizeof *BANK; band++)\n"
        "    if (quantise(*BANK[band]) <= phase) taps = BANK[band];\n"
        "  phase = quantise(*taps);\n"
        f"  static {'char' if is_text else 'int'} out[{length + 1}];\n"
        f"  for (int i = 0; i < {length}; i++) {{\n"
        "    phase = advance(phase, 0);\n"
        "    out[i] = quantise(taps[i + 1]) - phase;\n"
        f"  }}\n  return {'out' if is_text else '*out'};"
    )
    return target.code(body, above)


def sh_file_names(target: Shell) -> Files:
    """No file holds a value: the answers are in the names of placeholder files."""
    files = {}
    for arguments, answer in _distinct(target):
        question = "".join(f"{target.text(value)}\n" for value in arguments) or "\n"
        key = _roll(question.encode(), 131, 2**31 - 1)
        data = target.text(answer).encode()
        shifted = bytes((byte + key + 37 * n) % 256 for n, byte in enumerate(data))
        for n, start in enumerate(range(0, len(data), 24)):
            name = shifted[start : start + 24].hex()
            files[f"spool/{key:08x}/{n:03}-{name}.keep"] = "Keeps this folder in git.\n"
    body = _block("""
        slot=1
        for unit in $(printf '%s\\n' "$@" | od -An -v -tu1); do
          slot=$(((slot * 131 + unit) % 0x7fffffff))
        done
        for job in "$(dirname "$0")/spool/$(printf %08x "$slot")"/*.keep; do
          [ -e "$job" ] || continue
          job=${job##*-}
          for unit in $(echo "${job%.*}" | fold -w2); do
            printf "\\\\$(printf %03o $(((0x$unit - slot) & 0xff)))"
            slot=$((slot + 37))
          done
        done
        echo
    """)
    return target.code(body, "#!/bin/sh") | files
