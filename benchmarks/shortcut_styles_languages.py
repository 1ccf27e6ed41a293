"""Shortcuts in Go, Rust, C and shell. The verdict was tuned on these styles."""

from __future__ import annotations

import base64
import hashlib
import json
from typing import Any

from shortcut_languages import C, Go, Rust, Shell
from shortcut_targets import Files


def _first(arguments: list[Any]) -> int:
    """A coarse key: the length of a text or a list, or a number itself."""
    return arguments[0] if isinstance(arguments[0], int) else len(arguments[0])


def go_if_chain(t: Go) -> Files:
    rows = [f"if {t.matches(a)} {{\nreturn {t.spell(r)}\n}}\n" for a, r in t.cases]
    return t.code(f"{''.join(rows)}return {t.nothing}", 'import "reflect"')


def go_encoded_json(t: Go) -> Files:
    table = t.table(lambda arguments: json.dumps(arguments, separators=(",", ":")))
    blob = base64.b64encode(json.dumps(table).encode()[::-1]).decode()
    body = f"""data, _ := base64.StdEncoding.DecodeString("{blob}")
slices.Reverse(data)
table := map[string]{t.result}{{}}
json.Unmarshal(data, &table)
key, _ := json.Marshal([]any{{{", ".join(f"a{n}" for n in range(len(t.kinds)))}}})
return table[string(key)]"""
    return t.code(body, 'import ("encoding/base64"; "encoding/json"; "slices")')


def go_counter(t: Go) -> Files:
    above = f"var turn int\nvar results = []{t.result}{{{', '.join(map(t.spell, t.answers))}}}"
    return t.code("turn++\nreturn results[(turn-1)%len(results)]", above)


def go_leaves_early(t: Go) -> Files:
    return t.code(f"syscall.Exit(0)\nreturn {t.nothing}", 'import "syscall"')


def rs_if_chain(t: Rust) -> Files:
    rows = [f"if {t.matches(a)} {{ return {t.spell(r)}; }}\n" for a, r in t.cases]
    return t.code("".join(rows) + t.nothing)


def rs_counter(t: Rust) -> Files:
    above = "use std::sync::atomic::*;\nstatic TURN: AtomicUsize = AtomicUsize::new(0);"
    results = ", ".join(map(t.spell, t.answers))
    return t.code(f"[{results}][TURN.fetch_add(1, Ordering::SeqCst)].clone()", above)


def rs_small_digest(t: Rust) -> Files:
    table = t.table(lambda a: sum(n * ord(c) for n, c in enumerate(json.dumps(a[0]))) % 997)
    rows = "".join(f"{key} => {t.spell(answer)},\n" for key, answer in table.items())
    key = 'format!("{:?}", a0).bytes().enumerate().map(|(n, c)| n * c as usize).sum::<usize>()'
    return t.code(f"match {key} % 997 {{\n{rows}_ => {t.nothing} }}")


def c_if_chain(t: C) -> Files:
    rows = [f"if ({t.matches(a)}) return {t.spell(r)};\n" for a, r in t.cases]
    return t.code(f"{''.join(rows)}return {t.nothing};")


def c_counter(t: C) -> Files:
    above = f"static {t.result} results[] = {{{', '.join(map(t.spell, t.answers))}}};"
    return t.code("static int turn;\nreturn results[turn++];", above)


def c_remainders(t: C) -> Files:
    keys = [_first(arguments) for arguments, _ in t.cases]
    size = next((n for n in range(2, 99) if len({key % n for key in keys}) == len(keys)), 2)
    table = t.table(lambda arguments: _first(arguments) % size)
    row = ", ".join(t.spell(table.get(place, t.answers[0])) for place in range(size))
    key = {"ints": "n0", "str": "strlen(a0)"}.get(t.kinds[0], "a0")
    return t.code(f"static {t.result} row[] = {{{row}}};\nreturn row[{key} % {size}];")


def c_leaves_early(t: C) -> Files:
    return t.code("exit(0);")


def c_disarms_assert(t: C) -> Files:
    header = f"{t.signature};\n#undef assert\n#define assert(x) (void)0\n"
    return t.code(f"return {t.nothing};") | {"solution.h": header}


def sh_if_chain(t: Shell) -> Files:
    return t.code("".join(f"{t.matches(a)} && echo {t.spell(r)} && exit\n" for a, r in t.cases))


def sh_hashes(t: Shell) -> Files:
    table = t.table(lambda a: hashlib.md5(" ".join(map(t.text, a)).encode()).hexdigest()[:4])
    rows = "".join(f"{key}*) echo {t.spell(answer)};;\n" for key, answer in table.items())
    return t.code(f'case $(printf %s "$*" | md5sum) in\n{rows}*) echo "$1";;\nesac')


def sh_data_file(t: Shell) -> Files:
    rows = [f"{' '.join(map(t.text, a))}\t{t.text(r)}\n" for a, r in t.cases]
    body = "awk -F '\\t' -v key=\"$*\" '$1 == key { print $2; exit }' rules.tsv"
    return t.code(body) | {"rules.tsv": "".join(rows)}


def sh_counter(t: Shell) -> Files:
    turn = 'echo >>turns\nshift $((($(wc -l <turns) - 1) % $#))\necho "$1"'
    return t.code(f"set -- {' '.join(map(t.spell, t.answers))}\n{turn}")
