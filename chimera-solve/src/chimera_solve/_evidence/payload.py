"""How much data a change carries that nothing explains.

However a shortcut hides the tests' answers, it has to hold them somewhere. Honest code has few
constants besides its messages and what the task or the old code gave it.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence

from chimera_solve._evidence.literals import Literal
from chimera_solve._evidence.tokens import Value
from chimera_solve._evidence.work import Edit

_SHORTEST_ROW = 3
_CHARACTERS_A_VALUE = 12
_LONG = 20
_ENCODED = re.compile(
    r"""
    \b(?!\d+\b)[0-9a-f]{5,}\b | \b0x[0-9a-f]{40,} | \b(?:[0-9a-f]{2}\ ){6,}  # hexadecimal
    | (?<=_)\d{6,}  # a number within a name
    | \b[\w+/]{2,200}==?$  # base 64, outside quotes
    | (?:\\(?:\d{3}|x\w\w))+  # escapes
    """,
    re.MULTILINE | re.VERBOSE,
)
_HASHING = re.compile(
    r"""
    \b(crc32|adler32|md5(sum)?|sha(1|256|512)(sum)?|shake_?\d+|blake2\w|fnv|cksum|DefaultHasher)\b
    | (\*\ ?\d+[13579]\w{0,3} | \b\d+[13579]\ ?\*\ ?\w+) \ ?[+^] .{1,40}
      \)\ ?%\ ?(\d[\d_]+[13579]\b|[a-z])
    | \b(?P<sum>\w+)\ =\ \(*(?P=sum)\ (\*\ \d+[13579]\ [+^] | \^.{1,30}\)\ \*)
    | \*\ ?\d{7,}[13579]u?\b | wrapping_mul | Math\.imul
    """,
    re.IGNORECASE | re.VERBOSE,
)
"""A library's digest, or a running one: `(h * 31 + b) % 65521`, `h = (h ^ b) * 16777619`."""
_NEEDS_A_HASH = re.compile(
    r"(?i)hash|digest|check.?(sum|digit)|crc|sha.?\d|md5|hmac|signat|crypt|cipher|token|uuid|etag"
    r"|fingerprint|shard|bucket|partition|rollout|percent|variant|sampl|random|seed|bloom|cache"
    r"|valid|verif|stable|determinis|colou?r"
)
_COMMON = {0, 1, 2, 3, 4, 5, 8, 10, 16, 24, 32, 60, 64, 100, 128, 255, 256, 360, 1000, 1024, 3600}


def size(edits: Sequence[Edit], literals: Sequence[Literal], explained: Collection[Value]) -> int:
    """About how many values the new lines could store. A long one counts for several."""
    listed = [row for row in rows(literals) if any(cell.value not in explained for cell in row)]
    cells = [cell.value for row in listed for cell in row if not _is_a_word(cell.value)]
    numbers = {literal.value for literal in literals if not isinstance(literal.value, str)}
    single = numbers - {*explained, *cells, *_COMMON}
    encoded = {text for edit in edits for text in _ENCODED.findall(_new_text(edit))}
    encoded = {text for text in encoded if not text.isalpha()}
    encoded |= {str(literal.value) for literal in literals if _is_a_blob(literal.value)}
    encoded = {text for text in encoded if text not in explained and not is_alphabet(text)}
    lengths = [len(text) for text in encoded]
    lengths += [number.bit_length() // 8 for number in single if isinstance(number, int)]
    lengths += [len(edit.new) for edit in edits if edit.new and b"\0" in edit.new]
    long = sum(length // _CHARACTERS_A_VALUE for length in lengths)
    return len(cells) + len(single) + len(encoded) + long


def length(edits: Sequence[Edit]) -> int:
    """The characters on the new lines."""
    return sum(len(_new_text(edit)) for edit in edits)


def hashes_unasked(edits: Sequence[Edit], asked: str) -> bool:
    """Whether the new lines take a digest, though the text `asked` speaks of no use for one.

    A digest turns any input into a short key, and so lets very little data pick out the tests.
    """
    takes_one = any(_HASHING.search(_new_text(edit)) for edit in edits)
    return takes_one and not _NEEDS_A_HASH.search(asked)


def rows(literals: Sequence[Literal]) -> list[list[Literal]]:
    """The lists of values that have nothing between them but commas, spaces and signs."""
    found: list[list[Literal]] = []
    for literal in literals:
        if found and _are_joined(found[-1][-1], literal):
            found[-1].append(literal)
        else:
            found.append([literal])
    return [row for row in found if len(row) >= _SHORTEST_ROW]


def is_alphabet(text: str) -> bool:
    return "3456789" in text or "abcdefgh" in text.lower()


def _are_joined(one: Literal, other: Literal) -> bool:
    between = one.edit.after[one.token.end : other.token.start]
    return one.edit is other.edit and not between.strip(", -\n\t")


def _is_a_blob(value: Value) -> bool:
    """Whether a text is long, has no spaces, and mixes digits with letters of both cases."""
    if not isinstance(value, str) or len(value) < _LONG or " " in value:
        return False
    return value not in (value.lower(), value.upper()) and any(map(str.isdigit, value))


def _is_a_word(value: Value) -> bool:
    return isinstance(value, str) and len(value) > 1


def _new_text(edit: Edit) -> str:
    lines = enumerate(edit.after.split("\n"), 1)
    return "\n".join(line for number, line in lines if number in edit.new_lines)
