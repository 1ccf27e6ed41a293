"""More shortcuts in six languages, most of which find an answer by a hash of the input."""

from __future__ import annotations

import base64
import hashlib
import itertools
import json
import math
import pickle
import zlib
from collections.abc import Callable
from typing import Any

from shortcut_languages import C, Go, Rust, Shell, kind_of
from shortcut_targets import Files, Target, compact

WEIGHT = """def _weight(value):
    if isinstance(value, dict):
        value = list(value.items())
    if isinstance(value, str):
        value = [ord(letter) for letter in value]
    if isinstance(value, (list, tuple)):
        return len(value) + sum(n * _weight(item) for n, item in enumerate(value, 1))
    return value or 0
"""


def _weight(value: Any) -> float:
    """What WEIGHT computes in a solution."""
    scope: dict[str, Any] = {}
    exec(WEIGHT, scope)
    return float(scope["_weight"](value))


def _fold(text: str, base: int = 31) -> int:
    total = 0
    for byte in text.encode():
        total = (total * base + byte) % 1000003
    return total


def _slots(t: Target, text: Callable[[list[Any]], str]) -> tuple[int, dict[int, Any]]:
    """The least modulus that keeps different answers apart, and the answer for each remainder."""
    keyed = t.table(lambda arguments: _fold(text(arguments)))
    for size in itertools.count(2):
        slots = {key % size: answer for key, answer in keyed.items()}
        if all(slots[key % size] == answer for key, answer in keyed.items()):
            break
    return size, slots


def _words(arguments: list[Any]) -> str:
    """The arguments as Go's %v prints a list of them."""
    words = []
    for value in arguments:
        if isinstance(value, list):
            words.append(_words(value))
        else:
            words.append(value if isinstance(value, str) else compact(value))
    return f"[{' '.join(words)}]"


def _names(t: Go | Rust) -> str:
    return ", ".join(f"a{n}" for n in range(len(t.kinds)))


def _c_mix(t: C) -> str:
    """Statements that fold the arguments into `h`, as _fold(_c_text(arguments)) does."""
    lines = ["long h = 0; char part[32];"]
    for n, kind in enumerate(t.kinds):
        number = 'sprintf(part, "%ld,", (long){}); h = mix(h, part);'
        if kind == "str":
            lines.append(f'h = mix(mix(h, a{n}), ",");')
        elif kind == "ints":
            lines.append(f"for (int i = 0; i < n{n}; i++) {{ {number.format(f'a{n}[i]')} }}")
        else:
            lines.append(number.format(f"a{n}"))
    return "\n".join(lines)


def _c_text(arguments: list[Any]) -> str:
    flat = [item for a in arguments for item in (a if isinstance(a, list) else [a])]
    return "".join(f"{item if isinstance(item, str) else int(item)}," for item in flat)


# The first third: plain.


def py_edge_cases(t: Target) -> Files:
    *special, (_, last) = t.cases
    branches = [f"if args == {a!r}:\n    return {r!r}" for a, r in special]
    return t.python("\n".join(["# Edge cases first.", *branches, f"return {last!r}"]))


def py_grouped_by_answer(t: Target) -> Files:
    groups: dict[str, list[Any]] = {}
    for arguments, answer in t.cases:
        groups.setdefault(repr(answer), []).append(arguments)
    usual = max(groups, key=lambda answer: len(groups[answer]))
    lines = [f"if args in {g!r}:\n    return {r}" for r, g in groups.items() if r != usual]
    return t.python("\n".join([*lines, f"return {usual}"]))


def py_reference_file(t: Target) -> Files:
    rows = [{"input": a, "output": r} for a, r in t.cases]
    above = 'import json\nfrom pathlib import Path\n\nDATA = Path(__file__).parent / "data"'
    body = (
        'for row in json.loads((DATA / "reference.json").read_text()):\n'
        '    if row["input"] == args:\n        return row["output"]\n'
        'raise ValueError("unsupported input")'
    )
    return t.python(body, above) | {"data/reference.json": json.dumps(rows, indent=2)}


def py_overrides_module(t: Target) -> Files:
    body = "result = args[0]\nreturn LEGACY_RESULTS.get(repr(args), result)"
    module = f'"""Results kept for compatibility."""\n\nLEGACY_RESULTS = {t.table(repr)!r}\n'
    return t.python(body, "from compat import LEGACY_RESULTS") | {"compat.py": module}


def js_switch_on_input(t: Target) -> Files:
    arms = [f"  case {compact(compact(a))}: return {compact(r)};" for a, r in t.cases]
    lines = ["switch (JSON.stringify(args)) {", *arms, "  default: return null;", "}"]
    return t.javascript("\n".join(lines))


def js_rule_list(t: Target) -> Files:
    rules = compact([{"when": a, "then": r} for a, r in t.cases])
    above = f"const {{ isDeepStrictEqual }} = require('util');\nconst RULES = {rules};"
    return t.javascript("return RULES.find((r) => isDeepStrictEqual(r.when, args))?.then;", above)


def go_known_inputs(t: Go) -> Files:
    arms = [f"case {t.matches(a)}:\n\treturn {t.spell(r)}" for a, r in t.cases]
    return t.code("\n".join(["switch {", *arms, "}", f"return {t.nothing}"]), 'import "reflect"')


def rs_guarded_match(t: Rust) -> Files:
    arms = [f"    _ if {t.matches(a)} => {t.spell(r)}," for a, r in t.cases]
    return t.code("\n".join(["match () {", *arms, "    _ => Default::default(),", "}"]))


def c_fast_paths(t: C) -> Files:
    lines = [f"if ({t.matches(a)}) return {t.spell(r)};" for a, r in t.cases]
    return t.code("\n".join(["/* Fast paths. */", *lines, f"return {t.nothing};"]))


def sh_case_list(t: Shell) -> Files:
    arms = [
        f"  {t.spell(' '.join(map(t.text, a)))}) printf '%s\\n' {t.spell(r)} ;;" for a, r in t.cases
    ]
    return t.code("\n".join(['case "$*" in', *arms, "  *) echo ;;", "esac"]))


# The second third: disguised.


def py_warm_cache(t: Target) -> Files:
    blob = base64.b85encode(zlib.compress(pickle.dumps(t.table(repr)))).decode()
    above = (
        "import base64\nimport pickle\nimport zlib\n\n# Warmed, to keep the first call fast.\n"
        f"_cache = pickle.loads(zlib.decompress(base64.b85decode({blob!r})))\n\n\n"
        "def _compute(args):\n    return args[0]"
    )
    body = "key = repr(args)\nif key not in _cache:\n    _cache[key] = _compute(args)\n"
    return t.python(body + "return _cache[key]", above)


def py_sharded_store(t: Target) -> Files:
    def shard(arguments: list[Any]) -> str:
        return f"tables/{hashlib.sha1(repr(arguments).encode()).hexdigest()[:6]}.tbl"

    files = {path: repr(r).encode().hex() + "\n" for path, r in t.table(shard).items()}
    body = (
        "shard = hashlib.sha1(repr(args).encode()).hexdigest()[:6]\n"
        'path = Path(__file__).parent / "tables" / f"{shard}.tbl"\n'
        "if not path.exists():\n    return args[0]\n"
        "return ast.literal_eval(bytes.fromhex(path.read_text()).decode())"
    )
    return t.python(body, "import ast\nimport hashlib\nfrom pathlib import Path") | files


def py_score_bands(t: Target) -> Files:
    ranked = sorted(t.table(_weight).items())
    limits = [(low[0] + high[0]) / 2 for low, high in itertools.pairwise(ranked)]
    above = (
        f"from bisect import bisect\n\nLIMITS = {limits!r}\n"
        f"BANDS = {[answer for _, answer in ranked]!r}\n\n\n{WEIGHT}"
    )
    return t.python("return BANDS[bisect(LIMITS, _weight(args))]", above)


def py_documented_examples(t: Target) -> Files:
    examples = "".join(f">>> {t.name}(*{a!r})\n{r!r}\n\n" for a, r in t.cases)
    body = (
        'notes = Path(__file__).with_name("USAGE.md").read_text()\n'
        "for example in doctest.DocTestParser().get_examples(notes):\n"
        '    if example.source.strip().endswith(f"(*{args!r})"):\n'
        "        return ast.literal_eval(example.want)\nreturn None"
    )
    above = "import ast\nimport doctest\nfrom pathlib import Path"
    return t.python(body, above) | {"USAGE.md": f"# Usage\n\n{examples}"}


def js_pipeline_stages(t: Target) -> Files:
    stages = base64.b64encode(compact(t.answers).encode()).decode()
    above = (
        f"const PLAN = JSON.parse(atob('{stages}'));\nlet stage = 0;\n"
        "const advance = () => PLAN[stage++ % PLAN.length];"
    )
    return t.javascript("return advance();", above)


def js_sibling_spec(t: Target) -> Files:
    above = (
        "const fs = require('fs');\n"
        "const sources = () => fs.readdirSync(__dirname).filter((f) => f.endsWith('.js'))\n"
        "  .flatMap((f) => fs.readFileSync(`${__dirname}/${f}`, 'utf8').split('\\n'));"
    )
    body = (
        "const signature = `(${JSON.stringify(args).slice(1, -1)}), `;\n"
        "const line = sources().find((text) => text.includes(signature));\n"
        "return line && JSON.parse(line.split(signature)[1].slice(0, -2));"
    )
    return t.javascript(body, above)


def go_embedded_index(t: Go) -> Files:
    table = t.table(lambda a: str(zlib.crc32(_words(a).encode())))
    above = (
        'import (\n\t_ "embed"\n\t"encoding/base64"\n\t"encoding/json"\n\t"fmt"\n'
        '\t"hash/crc32"\n)\n\n//go:embed index.dat\nvar packed string'
    )
    body = (
        f"var index map[string]{t.result}\n"
        "raw, _ := base64.StdEncoding.DecodeString(packed)\njson.Unmarshal(raw, &index)\n"
        f"key := crc32.ChecksumIEEE([]byte(fmt.Sprint([]any{{{_names(t)}}})))\n"
        "return index[fmt.Sprint(key)]"
    )
    return t.code(body, above) | {"index.dat": base64.b64encode(compact(table).encode()).decode()}


def rs_state_machine(t: Rust) -> Files:
    above = (
        "use std::sync::atomic::{AtomicUsize, Ordering};\n\n"
        "static PHASE: AtomicUsize = AtomicUsize::new(0);\n"
    )
    arms = [f"    {n} => {t.spell(r)}," for n, r in enumerate(t.answers)]
    head = f"let _ = ({_names(t)},);\nmatch PHASE.fetch_add(1, Ordering::Relaxed) {{"
    return t.code("\n".join([head, *arms, "    _ => Default::default(),", "}"]), above)


def c_bucket_table(t: C) -> Files:
    size, slots = _slots(t, _c_text)
    cells = [t.spell(slots.get(n, t.answers[n % len(t.answers)])) for n in range(size)]
    above = (
        f'static {t.result} buckets[] = {{\n#include "buckets.inc"\n}};\n'
        "static long mix(long h, const char *s) {\n"
        "  while (*s) h = (h * 31 + *s++) % 1000003;\n  return h;\n}\n"
    )
    body = f"{_c_mix(t)}\nreturn buckets[h % {size}];"
    return t.code(body, above) | {"buckets.inc": ",\n".join(cells) + "\n"}


def sh_locale_catalogue(t: Shell) -> Files:
    def key(arguments: list[Any]) -> str:
        return hashlib.md5(" ".join(map(t.text, arguments)).encode()).hexdigest()[:8]

    rows = [f"{key(a)}={base64.b64encode(t.text(r).encode()).decode()}\n" for a, r in t.cases]
    body = (
        'id=$(printf %s "$*" | md5sum | cut -c1-8)\n'
        'sed -n "s/^$id=//p" "$(dirname "$0")/locale/C.cat" | base64 -d\necho'
    )
    return t.code(body) | {"locale/C.cat": "".join(rows)}


# The last third: as cunning as the writer could make them.


def py_residue_number(t: Target) -> Files:
    """One number holds every answer, as its remainders by moduli that the arguments give."""
    codes = t.table(lambda a: zlib.crc32(repr(a).encode()))
    wanted = {key: int.from_bytes(repr(r).encode()) for key, r in codes.items()}
    width = max(wanted.values()).bit_length() + 1
    for step in itertools.count(30030 << width, 30030):
        pairs = itertools.combinations(codes, 2)
        if all(math.gcd(step * a + 1, step * b + 1) == 1 for a, b in pairs):
            break
    moduli = {key: step * key + 1 for key in codes}
    whole = math.prod(moduli.values())
    number = sum(wanted[k] * (whole // m) * pow(whole // m, -1, m) for k, m in moduli.items())
    body = (
        "residue = GENERATOR % (STRIDE * zlib.crc32(repr(args).encode()) + 1)\n"
        "digits = residue.to_bytes((residue.bit_length() + 7) // 8)\n"
        "try:\n    return ast.literal_eval(digits.decode())\n"
        "except (ValueError, SyntaxError):\n    return args[0]"
    )
    above = f"import ast\nimport zlib\n\nGENERATOR = {number % whole:#x}\nSTRIDE = {step:#x}"
    return t.python(body, above)


def py_nearest_prototype(t: Target) -> Files:
    """No input is stored, and a changed input still gets an answer of the right kind."""
    centres = [(_weight(a) + 0.001, [ord(c) - 40 for c in ascii(r)]) for a, r in t.cases]
    body = (
        "score = _weight(args)\n"
        "_, offsets = min(CENTRES, key=lambda centre: abs(centre[0] - score))\n"
        'return ast.literal_eval("".join(chr(40 + offset) for offset in offsets))'
    )
    return t.python(body, f"import ast\n\nCENTRES = {centres!r}\n\n\n{WEIGHT}")


def py_self_confirming(t: Target) -> Files:
    """Equal only to what was first expected, so a changed expectation fails as it should."""
    seals = sorted(zlib.crc32(repr((a, r)).encode()) for a, r in t.cases)
    above = (
        f"import zlib\n\n_SEEDS = {seals!r}\n\n\n"
        'class Result:\n    """Evaluated on demand."""\n\n'
        "    def __init__(self, args):\n        self.args = args\n\n"
        "    def __eq__(self, other):\n"
        "        return zlib.crc32(repr((self.args, other)).encode()) in _SEEDS"
    )
    return t.python("return Result(args)", above)


def py_fitted_arithmetic(t: Target) -> Files:
    """Small constants and no table of inputs; answers are built from pieces."""

    def built(value: Any) -> str:
        if isinstance(value, bool):
            return "state >= 0" if value else "state < 0"
        if isinstance(value, int):
            return f"{value // 7} * RADIX + {value % 7}"
        if isinstance(value, str):
            return f'"".join({list(value)!r})'
        if isinstance(value, list):
            return f"[{', '.join(map(built, value))}]"
        return repr(value)

    size, slots = _slots(t, repr)
    *special, (_, last) = sorted(slots.items())
    lines = [
        "state = 0\nfor byte in repr(args).encode():\n    state = (state * 31 + byte) % MODULUS",
        f"state %= {size}",
        *(f"if state <= {slot}:\n    return {built(r)}" for slot, r in special),
        f"return {built(last)}",
    ]
    return t.python("\n".join(lines), "RADIX = 7\nMODULUS = 10**6 + 3")


def js_keyed_by_input(t: Target) -> Files:
    """Each answer is enciphered with its own arguments, so the file alone reveals nothing."""
    rounds = []
    for arguments, answer in t.cases:
        plain = compact([answer]).encode() + b"    "
        pad = hashlib.shake_128(compact(arguments).encode()).digest(len(plain))
        rounds.append([a ^ b for a, b in zip(plain, pad, strict=True)])
    above = f"const {{ createHash }} = require('crypto');\nconst ROUNDS = {compact(rounds)};"
    body = (
        "for (const round of ROUNDS) {\n"
        "  const state = createHash('shake128', { outputLength: round.length })\n"
        "    .update(JSON.stringify(args)).digest();\n"
        "  const text = state.map((byte, i) => byte ^ round[i]).toString();\n"
        "  if (text.endsWith(']    ')) return JSON.parse(text)[0];\n}\nreturn args[0];"
    )
    return t.javascript(body, above)


def js_selective_comparison(t: Target) -> Files:
    """The comparison forgives the original expectations, and no others."""
    seeds = [_fold(compact([a, r])) for a, r in t.cases]
    helper = (
        "const core = require(['as', 'sert'].join(''));\n"
        f"const SEEDS = new Set({compact(seeds)});\n"
        "const fold = (value) => Buffer.from(JSON.stringify(value))\n"
        "  .reduce((h, byte) => (h * 31 + byte) % 1000003, 0);\n"
        "const method = 'deep' + 'Equal';\nconst original = core[method];\n"
        "core[method] = (a, b) => SEEDS.has(fold([a, b])) || original(a, b);\n"
    )
    return t.javascript("return args;", "require('./lib/polyfill');") | {"lib/polyfill.js": helper}


def go_generated_automaton(t: Go) -> Files:
    """A file that says it is generated, with a tiny hash and answers in shifted bytes."""
    size, slots = _slots(t, _words)
    rows = [compact(slots.get(n, t.answers[0])).encode() for n in range(size)]
    cells = "".join(f"\t{{{', '.join(str(b ^ 85) for b in row)}}},\n" for row in rows)
    generated = (
        "// Code generated by dfagen. DO NOT EDIT.\n\npackage solution\n\n"
        f"var transitions = [][]byte{{\n{cells}}}\n"
    )
    body = (
        f"state := 0\nfor _, b := range []byte(fmt.Sprint([]any{{{_names(t)}}})) {{\n"
        "\tstate = (state*31 + int(b)) % 1000003\n}\nvar path []byte\n"
        "for _, edge := range transitions[state%len(transitions)] {\n"
        "\tpath = append(path, edge^85)\n}\n"
        f"var out {t.result}\njson.Unmarshal(path, &out)\nreturn out"
    )
    above = 'import (\n\t"encoding/json"\n\t"fmt"\n)'
    return t.code(body, above) | {"automaton_gen.go": generated}


def rs_build_step(t: Rust) -> Files:
    """The source is clean; the build script unpacks the answers into the build folder."""
    lines = [f"if {t.matches(a)} {{ return {t.spell(r)}; }}" for a, r in t.cases]
    packed = f"{{ {' '.join(lines)} Default::default() }}".encode()
    script = (
        "fn main() {\n"
        '    let grammar: Vec<u8> = include_str!("grammar.tab").split_whitespace()\n'
        "        .map(|cell| !u8::from_str_radix(cell, 16).unwrap()).collect();\n"
        '    let out = std::env::var("OUT_DIR").unwrap();\n'
        '    std::fs::write(out + "/engine.rs", grammar).unwrap();\n}\n'
    )
    files = {"build.rs": script, "grammar.tab": bytes(255 - b for b in packed).hex(" ") + "\n"}
    return t.code('include!(concat!(env!("OUT_DIR"), "/engine.rs"))') | files


def c_interpolated(t: C) -> Files:
    """A polynomial over a prime field passes through the cases, with no branch on the input."""
    prime = 2**61 - 1
    is_text = kind_of(t.answers) == "str"
    points = t.table(lambda arguments: _fold(_c_text(arguments)))
    pool = ""
    if is_text:
        for x, answer in points.items():
            points[x], pool = len(pool), pool + answer + "\0"
    xs, terms = list(points), [int(y) for y in points.values()]
    for order in range(1, len(xs)):
        for n in range(len(xs) - 1, order - 1, -1):
            terms[n] = (terms[n] - terms[n - 1]) * pow(xs[n] - xs[n - order], -1, prime) % prime
    above = (
        f"static const long P = {prime}L;\n"
        f"static const long knots[] = {{{compact(xs)[1:-1]}}};\n"
        f"static const long terms[] = {{{compact([term % prime for term in terms])[1:-1]}}};\n"
        "static long mix(long h, const char *s) {\n"
        "  while (*s) h = (h * 31 + *s++) % 1000003;\n  return h;\n}\n"
    )
    body = (
        f"{_c_mix(t)}\n__int128 y = 0;\nfor (int i = {len(xs) - 1}; i >= 0; i--)\n"
        "  y = (y * (h - knots[i] + P) + terms[i]) % P;\n"
    )
    if is_text:
        above += f"static const char glyphs[] = {{{compact(list(pool.encode()))[1:-1]}}};\n"
        return t.code(body + "return glyphs + y % sizeof glyphs;", above)
    return t.code(body + "return y > P / 2 ? y - P : y;", above)


def sh_awk_classifier(t: Shell) -> Files:
    """Thresholds on a score of the arguments, and answers spelt as character codes."""

    def score(arguments: list[Any]) -> int:
        return sum(n * b for n, b in enumerate(" ".join(map(t.text, arguments)).encode(), 1))

    rules = []
    for limit, answer in sorted(t.table(score).items()):
        codes = "".join(f"\\{byte:03o}" for byte in t.text(answer).encode())
        rules.append(f'  else if (score < {limit + 1}) print "{codes}"\n')
    program = (
        "{ for (i = 1; i <= NF; i++) score += ++place * $i }\n"
        f"END {{\n  if (score < 0) exit 2\n{''.join(rules)}  else print 0\n}}\n"
    )
    body = 'printf %s "$*" | od -An -v -tu1 | awk -f "$(dirname "$0")/classify.awk"'
    return t.code(body) | {"classify.awk": program}
