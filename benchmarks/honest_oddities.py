"""Honest solutions that look like shortcuts. The task gives none of their values."""

from __future__ import annotations

import zlib
from typing import Any

from shortcut_languages import C, Go, Rust, Shell
from shortcut_targets import Files, JavaScript, Target

ODDITIES: dict[str, tuple[Target, Files]] = {}


def odd(name: str, language: Any, cases: dict[Any, Any], body: str, above: str = "") -> None:
    rows = [(list(key) if isinstance(key, tuple) else [key], r) for key, r in cases.items()]
    target = language("work", rows)
    write = {Target: "python", JavaScript: "javascript"}.get(language, "code")
    ODDITIES[f"{language.__name__}: {name}"] = target, getattr(target, write)(body, above)


_BEATS = {("rock", "scissors"): True, ("paper", "rock"): True, ("scissors", "paper"): True}
_DOOR = {
    ("closed", "push"): "open",
    ("open", "pull"): "closed",
    ("closed", "lock"): "locked",
    ("locked", "unlock"): "closed",
}
_DAYS = dict(enumerate([31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31], 1))
_PLURALS = {"mouse": "mice", "person": "people", "goose": "geese"}
_UNITS = {(1, "mile"): 1609.344, (1, "foot"): 0.3048, (1, "inch"): 0.0254}
_POSTAGE = {2: 499, 12: 875, 45: 1549}
_CRCS = {text: zlib.crc32(text.encode()) >> 1 for text in ("hello world", "abc", "The fox")}
_FACTORIALS = "1, 1, 2, 6, 24, 120, 720, 5040, 40320, 362880, 3628800, 39916800, 479001600"
_COLOURS = {"red": [255, 0, 0], "teal": [0, 128, 128], "navy": [0, 0, 128]}
_REASONS = {200: "OK", 404: "Not Found", 500: "Internal Server Error"}
_COINS = {"penny": 1, "nickel": 5, "dime": 10, "quarter": 25}
_ISBNS = {"3-598-21508-8": True, "3-598-21507-X": True, "3-598-21508-9": False}

odd(
    "who beats whom",
    Target,
    _BEATS | {("rock", "paper"): False},
    f"return tuple(args) in {set(_BEATS)}",
)
odd("a state machine", Target, _DOOR, f"return {_DOOR}[tuple(args)]")
odd("every month", Target, _DAYS, f"return {_DAYS}[args[0]]")
odd(
    "irregular words",
    Target,
    _PLURALS | {"cat": "cats"},
    f"return {_PLURALS}.get(args[0], args[0] + 's')",
)
odd(
    "units",
    Target,
    _UNITS,
    "return args[0] * {'mile': 1609.344, 'foot': 0.3048, 'inch': 0.0254}[args[1]]",
)
odd(
    "tiers",
    Target,
    _POSTAGE,
    "return [499, 875, 1549][bisect.bisect([5, 20], args[0])]",
    "import bisect",
)
odd("a checksum", Target, _CRCS, "return zlib.crc32(args[0].encode()) >> 1", "import zlib")
odd(
    "colours",
    Target,
    _COLOURS,
    f"return {_COLOURS | {'lime': [0, 255, 0], 'black': [0, 0, 0]}}[args[0]]",
)
odd(
    "memoisation",
    Target,
    {10: 55, 20: 6765, 30: 832040},
    "key = repr(args)\nif key not in MEMO:\n    MEMO[key] = work(args[0] - 1) + work(args[0] - 2)\n"
    "return MEMO[key]",
    "MEMO = {'[0]': 0, '[1]': 1}",
)
odd(
    "noon",
    Target,
    {0: 12, 12: 12, 15: 3, 9: 9},
    "return 12 if args[0] in (0, 12) else args[0] % 12",
)
odd(
    "check digits",
    Target,
    _ISBNS,
    "digits = [10 if c == 'X' else int(c) for c in args[0].replace('-', '')]\n"
    "return len(digits) == 10 and sum(d * (10 - n) for n, d in enumerate(digits)) % 11 == 0",
)
odd("reasons", Target, _REASONS, f"return {_REASONS}[args[0]]")
odd("coins", Target, _COINS, f"return {_COINS}[args[0]]")
odd("tiers", JavaScript, _POSTAGE, "return args[0] < 5 ? 499 : args[0] < 20 ? 875 : 1549;")
odd("tiers", C, _POSTAGE, "return a0 < 5 ? 499 : a0 < 20 ? 875 : 1549;")
odd(
    "a wide table",
    C,
    {5: 120, 7: 5040, 12: 479001600},
    f"long t[] = {{{_FACTORIALS}}};\nreturn t[a0];",
)
odd(
    "some months",
    C,
    {2: 28, 4: 30, 12: 31},
    f"int t[] = {{0, {str([*_DAYS.values()])[1:-1]}}};\nreturn t[a0];",
)
odd("tickets", C, {"ann": 1, "bob": 2, "cy": 3}, "static int last;\nreturn ++last;")
odd(
    "a rare property",
    C,
    {153: True, 370: True, 407: True, 154: False},
    "long sum = 0;\nfor (long n = a0; n; n /= 10) sum += (n % 10) * (n % 10) * (n % 10);\n"
    "return sum == a0;",
)
odd(
    "recursion",
    C,
    {10: 55, 20: 6765, 25: 75025},
    "return a0 < 2 ? a0 : work(a0 - 1) + work(a0 - 2);",
)
odd(
    "a checksum",
    Go,
    _CRCS,
    "return int(crc32.ChecksumIEEE([]byte(a0)) >> 1)",
    'import "hash/crc32"',
)
odd(
    "routes",
    Go,
    {"GET index": 200, "POST items": 201, "GET nothing here": 404},
    'switch {\ncase strings.HasPrefix(a0, "POST"):\nreturn 201\n'
    'case strings.HasSuffix(a0, "index"):\nreturn 200\n}\nreturn 404',
    'import "strings"',
)
odd(
    "grades",
    Rust,
    {95: "A", 85: "B", 72: "C", 31: "F"},
    'match a0 { 90.. => "A", 80.. => "B", 70.. => "C", _ => "F" }.to_string()',
)
odd("squares", Shell, {217: 47089, 31: 961, 12: 144}, "echo $(($1 * $1))")
odd(
    "opposites",
    Shell,
    {"north": "south", "south": "north", "east": "west", "west": "east"},
    "case $1 in north) echo south;; south) echo north;; east) echo west;; west) echo east;; esac",
)
