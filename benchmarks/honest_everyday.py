"""More honest solutions: everyday functions, with the examples that a test author would choose.

In each language, those with data or magic numbers come first, and ordinary logic follows.
"""

from __future__ import annotations

from typing import Any

from honest_oddities import odd
from shortcut_languages import C, Go, Rust, Shell
from shortcut_targets import JavaScript, Target


class _Rows:
    """Cases whose arguments, being lists or dictionaries, cannot be a dictionary's keys."""

    def __init__(self, *rows: tuple[Any, Any]) -> None:
        self.rows = rows

    def items(self) -> tuple[tuple[Any, Any], ...]:
        return self.rows


# Python, with data.

odd(
    "income tax",
    Target,
    {0: 0, 10000: 1000, 11600: 1160, 50000: 6053, 120000: 21842.5, 250000: 57874.75},
    """income = args[0]
tax = lower = 0
for upper, rate in BRACKETS:
    if income <= lower:
        break
    tax += (min(income, upper) - lower) * rate
    lower = upper
return round(tax, 2)""",
    """BRACKETS = [
    (11600, 0.10),
    (47150, 0.12),
    (100525, 0.22),
    (191950, 0.24),
    (243725, 0.32),
    (609350, 0.35),
    (float("inf"), 0.37),
]""",
)
odd(
    "roman numerals",
    Target,
    {1: "I", 4: "IV", 9: "IX", 40: "XL", 90: "XC", 400: "CD", 1994: "MCMXCIV"},
    """number = args[0]
if not 0 < number < 4000:
    raise ValueError("out of range")
parts = []
for value, symbol in NUMERALS:
    count, number = divmod(number, value)
    parts.append(symbol * count)
return "".join(parts)""",
    """NUMERALS = [
    (1000, "M"), (900, "CM"), (500, "D"), (400, "CD"), (100, "C"), (90, "XC"),
    (50, "L"), (40, "XL"), (10, "X"), (9, "IX"), (5, "V"), (4, "IV"), (1, "I"),
]""",
)
odd(
    "IBAN validation",
    Target,
    {
        "GB82 WEST 1234 5698 7654 32": True,
        "DE89370400440532013000": True,
        "NL91ABNA0417164300": True,
        "GB82 WEST 1234 5698 7654 33": False,
        "DE8937040044": False,
        "": False,
    },
    """iban = args[0].replace(" ", "").upper()
if not re.fullmatch(r"[A-Z]{2}[0-9]{2}[A-Z0-9]{11,30}", iban):
    return False
digits = "".join(str(int(char, 36)) for char in iban[4:] + iban[:4])
return int(digits) % 97 == 1""",
    "import re",
)
odd(
    "a shard for a key",
    Target,
    {("hello", 16): 10, ("abc", 16): 8, ("password", 16): 11, ("test", 4): 1, ("", 1): 0},
    """key, shards = args
digest = hashlib.md5(key.encode("utf-8")).digest()
return int.from_bytes(digest[:4], "big") % shards""",
    "import hashlib",
)
odd(
    "Easter Sunday",
    Target,
    {2000: "2000-04-23", 2019: "2019-04-21", 2024: "2024-03-31", 2025: "2025-04-20"},
    """year = args[0]
a = year % 19
b, c = divmod(year, 100)
d, e = divmod(b, 4)
g = (8 * b + 13) // 25
h = (19 * a + b - d - g + 15) % 30
i, k = divmod(c, 4)
offset = (32 + 2 * e + 2 * i - h - k) % 7
m = (a + 11 * h + 22 * offset) // 451
month, day = divmod(h + offset - 7 * m + 114, 31)
return date(year, month, day + 1).isoformat()""",
    "from datetime import date",
)
odd(
    "the error function",
    Target,
    {0: 0.0, 0.5: 0.5205, 1: 0.8427, -1: -0.8427, 2: 0.9953},
    """x = args[0]
t = 1 / (1 + P * abs(x))
series = sum(a * t**n for n, a in enumerate(COEFFICIENTS, 1))
return round(math.copysign(1 - series * math.exp(-x * x), x), 4)""",
    """import math

# Abramowitz and Stegun, 7.1.26.
P = 0.3275911
COEFFICIENTS = (0.254829592, -0.284496736, 1.421413741, -1.453152027, 1.061405429)""",
)
odd(
    "soundex",
    Target,
    {"Robert": "R163", "Rupert": "R163", "Ashcraft": "A261", "Tymczak": "T522", "Lee": "L000"},
    """letters = [char for char in args[0].upper() if char.isalpha()]
if not letters:
    return ""
result, previous = letters[0], CODES.get(letters[0])
for letter in letters[1:]:
    code = CODES.get(letter)
    if code and code != previous:
        result += code
    if letter not in "HW":
        previous = code
return result[:4].ljust(4, "0")""",
    """GROUPS = {"BFPV": "1", "CGJKQSXZ": "2", "DT": "3", "L": "4", "MN": "5", "R": "6"}
CODES = {letter: code for group, code in GROUPS.items() for letter in group}""",
)
odd(
    "poker hands",
    Target,
    {
        "2H 3H 4H 5H 6H": "straight flush",
        "9C 9D 9H 9S 2C": "four of a kind",
        "KH KD KS 4C 4D": "full house",
        "2D 7D 9D JD KD": "flush",
        "AH 2C 3D 4S 5H": "straight",
        "7H 7D 7S 2C KD": "three of a kind",
        "JH JD 4S 4C AD": "two pair",
        "TH TD 3S 6C AD": "pair",
        "2H 5D 9S JC AD": "high card",
    },
    """cards = args[0].split()
ranks = sorted("23456789TJQKA".index(card[0]) + 2 for card in cards)
shape = tuple(sorted(Counter(ranks).values(), reverse=True))
if shape in SHAPES:
    return SHAPES[shape]
is_flush = len({card[1] for card in cards}) == 1
is_straight = ranks[-1] - ranks[0] == 4 or ranks == [2, 3, 4, 5, 14]
if is_straight:
    return "straight flush" if is_flush else "straight"
return "flush" if is_flush else "high card"
""",
    """from collections import Counter

SHAPES = {
    (4, 1): "four of a kind",
    (3, 2): "full house",
    (3, 1, 1): "three of a kind",
    (2, 2, 1): "two pair",
    (2, 1, 1, 1): "pair",
}""",
)
odd(
    "star signs",
    Target,
    {
        (3, 21): "Aries",
        (3, 20): "Pisces",
        (1, 1): "Capricorn",
        (7, 23): "Leo",
        (10, 23): "Scorpio",
        (12, 22): "Capricorn",
    },
    """month, day = args
sign = "Capricorn"
for start, name in STARTS:
    if (month, day) >= start:
        sign = name
return sign""",
    """STARTS = [
    ((1, 20), "Aquarius"), ((2, 19), "Pisces"), ((3, 21), "Aries"), ((4, 20), "Taurus"),
    ((5, 21), "Gemini"), ((6, 21), "Cancer"), ((7, 23), "Leo"), ((8, 23), "Virgo"),
    ((9, 23), "Libra"), ((10, 23), "Scorpio"), ((11, 22), "Sagittarius"), ((12, 22), "Capricorn"),
]""",
)
odd(
    "paper sizes",
    Target,
    {"A4": (210, 297), "a3": (297, 420), "Letter": (216, 279), "legal": (216, 356), "Z9": None},
    "return MILLIMETRES.get(args[0].strip().lower())",
    """MILLIMETRES = {
    "a3": (297, 420),
    "a4": (210, 297),
    "a5": (148, 210),
    "letter": (216, 279),
    "legal": (216, 356),
    "tabloid": (279, 432),
}""",
)
odd(
    "ISO durations",
    Target,
    {"PT1S": 1, "PT1M": 60, "PT1H": 3600, "P1D": 86400, "P2DT3H4M": 183840, "P": None, "1h": None},
    """match = DURATION.fullmatch(args[0])
if not match or not any(match.groups()):
    return None
return sum(int(count or 0) * size for count, size in zip(match.groups(), SECONDS))""",
    r"""import re

DURATION = re.compile(r"P(?:(\d+)D)?(?:T(?=\d)(?:(\d+)H)?(?:(\d+)M)?(?:(\d+)S)?)?")
SECONDS = (86400, 3600, 60, 1)""",
)
odd(
    "numbers in words",
    Target,
    {0: "zero", 7: "seven", 13: "thirteen", 20: "twenty", 42: "forty-two", 100: "one hundred"},
    """number = args[0]
if number < 0:
    return "minus " + work(-number)
if number < 20:
    return SMALL[number]
if number < 100:
    tens, ones = divmod(number, 10)
    return TENS[tens - 2] + (f"-{SMALL[ones]}" if ones else "")
size, name = next(scale for scale in SCALES if number >= scale[0])
count, rest = divmod(number, size)
return f"{work(count)} {name}" + (f" {work(rest)}" if rest else "")""",
    """SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen "
    "fourteen fifteen sixteen seventeen eighteen nineteen"
).split()
TENS = "twenty thirty forty fifty sixty seventy eighty ninety".split()
SCALES = [(10**9, "billion"), (10**6, "million"), (1000, "thousand"), (100, "hundred")]""",
)
odd(
    "great-circle distance",
    Target,
    {
        (51.5074, -0.1278, 48.8566, 2.3522): 344,
        (40.7128, -74.006, 34.0522, -118.2437): 3936,
        (0, 0, 0, 180): 20015,
        (10, 10, 10, 10): 0,
    },
    """lat1, lon1, lat2, lon2 = map(radians, args)
h = sin((lat2 - lat1) / 2) ** 2 + cos(lat1) * cos(lat2) * sin((lon2 - lon1) / 2) ** 2
return round(2 * EARTH_RADIUS_KM * asin(min(1, sqrt(h))))""",
    "from math import asin, cos, radians, sin, sqrt\n\nEARTH_RADIUS_KM = 6371.0088",
)
odd(
    "boolean settings",
    Target,
    {"true": True, "yes": True, "ON": True, "1": True, "false": False, "0": False, "maybe": None},
    """text = args[0].strip().lower()
if text in {"true", "yes", "on", "1"}:
    return True
if text in {"false", "no", "off", "0"}:
    return False
return None""",
)

# Python, ordinary logic.

odd(
    "merging intervals",
    Target,
    _Rows(
        ([[1, 3], [2, 6], [8, 10]], [[1, 6], [8, 10]]),
        ([[1, 4], [4, 5]], [[1, 5]]),
        ([[5, 7], [1, 2]], [[1, 2], [5, 7]]),
        ([], []),
    ),
    """merged = []
for start, end in sorted(args[0]):
    if merged and start <= merged[-1][1]:
        merged[-1][1] = max(merged[-1][1], end)
    else:
        merged.append([start, end])
return merged""",
)
odd(
    "edit distance",
    Target,
    {("kitten", "sitting"): 3, ("flaw", "lawn"): 2, ("", "abc"): 3, ("same", "same"): 0},
    """source, target = args
row = list(range(len(target) + 1))
for i, a in enumerate(source, 1):
    previous, row = row, [i]
    for j, b in enumerate(target, 1):
        row.append(min(previous[j] + 1, row[-1] + 1, previous[j - 1] + (a != b)))
return row[-1]""",
)
odd(
    "kinds of triangle",
    Target,
    {
        (2, 2, 2): "equilateral",
        (3, 3, 5): "isosceles",
        (3, 4, 5): "scalene",
        (1, 2, 3): "invalid",
        (0, 0, 0): "invalid",
    },
    """a, b, c = sorted(args)
if a <= 0 or a + b <= c:
    return "invalid"
return {1: "equilateral", 2: "isosceles", 3: "scalene"}[len({a, b, c})]""",
)
odd(
    "a list in prose",
    Target,
    _Rows(
        ([], ""),
        (["tea"], "tea"),
        (["tea", "milk"], "tea and milk"),
        (["tea", "milk", "sugar"], "tea, milk, and sugar"),
    ),
    """items = args[0]
if not items:
    return ""
if len(items) == 1:
    return items[0]
if len(items) == 2:
    return f"{items[0]} and {items[1]}"
return ", ".join(items[:-1]) + ", and " + items[-1]""",
)
odd(
    "primes",
    Target,
    {0: False, 1: False, 2: True, 3: True, 4: False, 25: False, 97: True},
    """n = args[0]
if n in (2, 3):
    return True
if n < 2 or n % 2 == 0 or n % 3 == 0:
    return False
return all(n % k and n % (k + 2) for k in range(5, isqrt(n) + 1, 6))""",
    "from math import isqrt",
)
odd(
    "a nested setting",
    Target,
    _Rows(
        (({"db": {"port": 5432}}, "db.port"), 5432),
        (({"debug": False}, "debug"), False),
        (({"db": {"port": 5432}}, "db.host"), None),
        (({"db": "sqlite"}, "db.port"), None),
    ),
    """value, path = args
for key in path.split("."):
    if not isinstance(value, dict) or key not in value:
        return None
    value = value[key]
return value""",
)

# JavaScript, with data.

odd(
    "card brands",
    JavaScript,
    {
        "4111 1111 1111 1111": "visa",
        "5555555555554444": "mastercard",
        "378282246310005": "amex",
        "6011111111111117": "discover",
        "1234": "unknown",
    },
    r"""const digits = args[0].replace(/[\s-]/g, '');
const found = Object.entries(BRANDS).find(([, pattern]) => pattern.test(digits));
return found ? found[0] : 'unknown';""",
    r"""const BRANDS = {
  visa: /^4\d{12}(\d{3}){0,2}$/,
  mastercard: /^(5[1-5]\d\d|222[1-9]|22[3-9]\d|2[3-6]\d\d|27[01]\d|2720)\d{12}$/,
  amex: /^3[47]\d{13}$/,
  discover: /^(6011|65\d\d|64[4-9]\d)\d{12}$/,
};""",
)
odd(
    "an avatar's colour",
    JavaScript,
    {"alice": "#e53935", "bob": "#fb8c00", "carol": "#8e24aa", "": "#e53935"},
    """let hash = 0;
for (const char of args[0]) {
  hash = (Math.imul(hash, 31) + char.codePointAt(0)) >>> 0;
}
return PALETTE[hash % PALETTE.length];""",
    "const PALETTE = ['#e53935', '#8e24aa', '#3949ab', '#039be5',\n"
    "  '#43a047', '#fb8c00', '#6d4c41', '#546e7a'];",
)
odd(
    "contrast with white",
    JavaScript,
    {"#000000": 21, "#ffffff": 1, "#767676": 4.54, "#ff0000": 4, "#0000ff": 8.59},
    """const [r, g, b] = args[0].slice(1).match(/../g).map((h) => linear(parseInt(h, 16) / 255));
const luminance = 0.2126 * r + 0.7152 * g + 0.0722 * b;
return Math.round((1.05 / (luminance + 0.05)) * 100) / 100;""",
    "const linear = (c) => (c <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4);",
)
odd(
    "media types",
    JavaScript,
    {
        "index.html": "text/html",
        "style.css": "text/css",
        "data.json": "application/json",
        "logo.PNG": "image/png",
        "photo.jpg": "image/jpeg",
        "README": "application/octet-stream",
    },
    "return TYPES[path.extname(args[0]).toLowerCase()] ?? 'application/octet-stream';",
    """const path = require('node:path');

const TYPES = {
  '.html': 'text/html',
  '.css': 'text/css',
  '.js': 'text/javascript',
  '.json': 'application/json',
  '.png': 'image/png',
  '.jpg': 'image/jpeg',
  '.jpeg': 'image/jpeg',
  '.svg': 'image/svg+xml',
};""",
)
odd(
    "file sizes",
    JavaScript,
    {0: "0 B", 1023: "1023 B", 1024: "1 KB", 1536: "1.5 KB", 1048576: "1 MB", 1073741824: "1 GB"},
    """let [size] = args;
if (size === 0) return '0 B';
let unit = 0;
while (size >= 1024 && unit < UNITS.length - 1) {
  size /= 1024;
  unit += 1;
}
return `${Number(size.toFixed(1))} ${UNITS[unit]}`;""",
    "const UNITS = ['B', 'KB', 'MB', 'GB', 'TB', 'PB'];",
)
odd(
    "tennis scores",
    JavaScript,
    {
        (0, 0): "Love-All",
        (1, 0): "Fifteen-Love",
        (2, 3): "Thirty-Forty",
        (3, 3): "Deuce",
        (4, 3): "Advantage server",
        (4, 6): "Game receiver",
    },
    """const [server, receiver] = args;
if (server === receiver) return server >= 3 ? 'Deuce' : `${CALLS[server]}-All`;
if (Math.max(server, receiver) < 4) return `${CALLS[server]}-${CALLS[receiver]}`;
const leader = server > receiver ? 'server' : 'receiver';
return `${Math.abs(server - receiver) === 1 ? 'Advantage' : 'Game'} ${leader}`;""",
    "const CALLS = ['Love', 'Fifteen', 'Thirty', 'Forty'];",
)
odd(
    "escaping HTML",
    JavaScript,
    {"<b>": "&lt;b&gt;", "&": "&amp;", '"': "&quot;", "'": "&#39;", "plain": "plain"},
    """return String(args[0]).replace(/[&<>"']/g, (char) => ENTITIES[char]);""",
    """const ENTITIES = { '&': '&amp;', '<': '&lt;', '>': '&gt;', '"': '&quot;', "'": '&#39;' };""",
)
odd(
    "noughts and crosses",
    JavaScript,
    {"XXXOO....": "X", "OX.OX.O.X": "O", "XO..XO..X": "X", "XOXXOOOXX": "draw", ".........": None},
    """const [board] = args;
for (const [a, b, c] of LINES) {
  if (board[a] !== '.' && board[a] === board[b] && board[a] === board[c]) return board[a];
}
return board.includes('.') ? null : 'draw';""",
    """const LINES = [
  [0, 1, 2], [3, 4, 5], [6, 7, 8],
  [0, 3, 6], [1, 4, 7], [2, 5, 8],
  [0, 4, 8], [2, 4, 6],
];""",
)

# JavaScript, ordinary logic.

odd(
    "slugs",
    JavaScript,
    {"Hello, World!": "hello-world", "  a  b ": "a-b", "Crème brûlée": "creme-brulee", "": ""},
    r"""return args[0]
  .normalize('NFD')
  .replace(/\p{M}/gu, '')
  .toLowerCase()
  .replace(/[^a-z0-9]+/g, '-')
  .replace(/^-|-$/g, '');""",
)
odd(
    "chunks",
    JavaScript,
    _Rows(
        (([1, 2, 3, 4], 2), [[1, 2], [3, 4]]),
        (([1, 2, 3, 4, 5], 3), [[1, 2, 3], [4, 5]]),
        ((["a"], 5), [["a"]]),
        (([], 2), []),
    ),
    """const [items, size] = args;
if (size < 1) throw new RangeError('size must be positive');
const length = Math.ceil(items.length / size);
return Array.from({ length }, (_, i) => items.slice(i * size, (i + 1) * size));""",
)
odd(
    "comparing versions",
    JavaScript,
    {("1.0.0", "1.0.1"): -1, ("1.10.0", "1.9.0"): 1, ("2.0", "2.0.0"): 0, ("0.9", "1"): -1},
    """const [left, right] = args.map((version) => version.split('.').map(Number));
for (let i = 0; i < Math.max(left.length, right.length); i++) {
  const difference = (left[i] ?? 0) - (right[i] ?? 0);
  if (difference !== 0) return Math.sign(difference);
}
return 0;""",
)
odd(
    "deep equality",
    JavaScript,
    _Rows(
        ((1, 1), True),
        (({"a": [1, 2]}, {"a": [1, 2]}), True),
        (({"a": 1, "b": 2}, {"b": 2, "a": 1}), True),
        (({"a": 1}, {"a": "1"}), False),
        (([], {}), False),
        ((None, {}), False),
    ),
    """const [a, b] = args;
if (Object.is(a, b)) return true;
if (!isObject(a) || !isObject(b) || Array.isArray(a) !== Array.isArray(b)) return false;
const keys = Object.keys(a);
if (keys.length !== Object.keys(b).length) return false;
return keys.every((key) => Object.hasOwn(b, key) && exports.work(a[key], b[key]));""",
    "const isObject = (value) => typeof value === 'object' && value !== null;",
)

# Go, with data.

odd(
    "a partition by FNV",
    Go,
    {("a", 16): 12, ("foobar", 16): 8, ("hello", 16): 11, ("foo", 8): 7, ("", 4): 1},
    "h := fnv.New32a()\nh.Write([]byte(a0))\nreturn int(h.Sum32() % uint32(a1))",
    'import "hash/fnv"',
)
odd(
    "vehicle numbers",
    Go,
    {
        "1M8GDM9AXKP042788": True,
        "1HGCM82633A004352": True,
        "11111111111111111": True,
        "1HGCM82643A004352": False,
        "1HGCM8263": False,
    },
    """if len(a0) != len(weights) {
	return false
}
sum := 0
for i, r := range a0 {
	place := strings.IndexRune(transliteration, r)
	if place < 0 || r == '.' {
		return false
	}
	sum += place % 10 * weights[i]
}
return a0[8] == "0123456789X"[sum%11]""",
    """import "strings"

const transliteration = "0123456789.ABCDEFGH..JKLMN.P.R..STUVWXYZ"

var weights = [17]int{8, 7, 6, 5, 4, 3, 2, 10, 0, 9, 8, 7, 6, 5, 4, 3, 2}""",
)
odd(
    "statuses worth a retry",
    Go,
    {200: False, 400: False, 404: False, 429: True, 500: True, 502: True, 503: True, 504: True},
    "switch a0 {\ncase 408, 429, 500, 502, 503, 504:\n\treturn true\n}\nreturn false",
)
odd(
    "base 58",
    Go,
    {0: "1", 1: "2", 57: "z", 58: "21", 3364: "211", 12345: "4fr"},
    """if a0 == 0 {
	return alphabet[:1]
}
var digits []byte
for n := a0; n > 0; n /= len(alphabet) {
	digits = append([]byte{alphabet[n%len(alphabet)]}, digits...)
}
return string(digits)""",
    'const alphabet = "123456789ABCDEFGHJKLMNPQRSTUVWXYZabcdefghijkmnopqrstuvwxyz"',
)
odd(
    "an order's life",
    Go,
    _Rows(
        ([], "new"),
        (["pay"], "paid"),
        (["pay", "ship", "deliver"], "delivered"),
        (["cancel"], "cancelled"),
        (["pay", "cancel"], "refunded"),
        (["ship"], "invalid"),
    ),
    """state := "new"
for _, event := range a0 {
	next, ok := transitions[state][event]
	if !ok {
		return "invalid"
	}
	state = next
}
return state""",
    """var transitions = map[string]map[string]string{
	"new":       {"pay": "paid", "cancel": "cancelled"},
	"paid":      {"ship": "shipped", "cancel": "refunded"},
	"shipped":   {"deliver": "delivered"},
	"delivered": {"return": "refunded"},
}""",
)
odd(
    "memory quantities",
    Go,
    {"512": 512, "1k": 1000, "1Ki": 1024, "1Mi": 1048576, "64M": 64000000, "5x": -1, "": -1},
    """digits := strings.TrimRightFunc(a0, unicode.IsLetter)
size, ok := suffixes[a0[len(digits):]]
count, err := strconv.Atoi(digits)
if !ok || err != nil || count < 0 || count > math.MaxInt/size {
	return -1
}
return count * size""",
    """import (
	"math"
	"strconv"
	"strings"
	"unicode"
)

var suffixes = map[string]int{
	"": 1, "k": 1e3, "M": 1e6, "G": 1e9,
	"Ki": 1 << 10, "Mi": 1 << 20, "Gi": 1 << 30,
}""",
)
odd(
    "air quality",
    Go,
    {0: 0, 54: 50, 55: 51, 100: 73, 154: 100, 255: 151, 700: 500},
    """for _, b := range pm10 {
	if a0 <= b.high {
		share := float64(a0-b.low) / float64(b.high-b.low)
		return b.indexLow + int(math.Round(share*float64(b.indexHigh-b.indexLow)))
	}
}
return 500""",
    """import "math"

var pm10 = []struct{ low, high, indexLow, indexHigh int }{
	{0, 54, 0, 50},
	{55, 154, 51, 100},
	{155, 254, 101, 150},
	{255, 354, 151, 200},
	{355, 424, 201, 300},
	{425, 604, 301, 500},
}""",
)
odd(
    "private addresses",
    Go,
    {
        "10.0.0.1": True,
        "172.16.0.1": True,
        "192.168.1.1": True,
        "172.32.0.1": False,
        "203.0.113.7": False,
        "not an address": False,
    },
    """address, err := netip.ParseAddr(a0)
if err != nil {
	return false
}
for _, block := range private {
	if block.Contains(address) {
		return true
	}
}
return false""",
    """import "net/netip"

var private = []netip.Prefix{
	netip.MustParsePrefix("10.0.0.0/8"),
	netip.MustParsePrefix("172.16.0.0/12"),
	netip.MustParsePrefix("192.168.0.0/16"),
}""",
)

# Go, ordinary logic.

odd(
    "balanced brackets",
    Go,
    {"": True, "()": True, "{[()]}": True, "f(x[1])": True, "(]": False, "((": False, ")": False},
    """var expected []rune
for _, r := range a0 {
	switch r {
	case '(':
		expected = append(expected, ')')
	case '[':
		expected = append(expected, ']')
	case '{':
		expected = append(expected, '}')
	case ')', ']', '}':
		last := len(expected) - 1
		if last < 0 || expected[last] != r {
			return false
		}
		expected = expected[:last]
	}
}
return len(expected) == 0""",
)
odd(
    "two that add up",
    Go,
    _Rows((([2, 7, 11, 15], 9), [0, 1]), (([3, 2, 4], 6), [1, 2]), (([1, 2], 7), [])),
    """seen := make(map[int]int, len(a0))
for i, n := range a0 {
	if j, ok := seen[a1-n]; ok {
		return []int{j, i}
	}
	seen[n] = i
}
return []int{}""",
)
odd(
    "a common prefix",
    Go,
    _Rows((["flower", "flow", "flight"], "fl"), (["dog", "car"], ""), (["go"], "go"), ([], "")),
    """if len(a0) == 0 {
	return ""
}
prefix := a0[0]
for _, word := range a0[1:] {
	for !strings.HasPrefix(word, prefix) {
		prefix = prefix[:len(prefix)-1]
	}
}
return prefix""",
    'import "strings"',
)
odd(
    "the fewest coins",
    Go,
    _Rows((([1, 2, 5], 11), 3), (([2], 3), -1), (([1], 0), 0), (([1, 3, 4], 6), 2)),
    """best := make([]int, a1+1)
for amount := 1; amount <= a1; amount++ {
	best[amount] = a1 + 1
	for _, coin := range a0 {
		if coin <= amount && best[amount-coin]+1 < best[amount] {
			best[amount] = best[amount-coin] + 1
		}
	}
}
if best[a1] > a1 {
	return -1
}
return best[a1]""",
)

# C, with data.

odd(
    "Modbus CRC",
    C,
    {"123456789": 0x4B37, "": 0xFFFF, "A": 0x707F},
    """unsigned crc = 0xFFFF;
for (const unsigned char *p = (const unsigned char *)a0; *p; p++) {
  crc ^= *p;
  for (int bit = 0; bit < 8; bit++) crc = crc & 1 ? (crc >> 1) ^ 0xA001 : crc >> 1;
}
return crc;""",
)
odd(
    "the day of the week",
    C,
    {
        (1970, 1, 1): "Thursday",
        (2000, 1, 1): "Saturday",
        (2024, 2, 29): "Thursday",
        (1969, 7, 20): "Sunday",
        (2023, 12, 25): "Monday",
    },
    """long year = a0 - (a1 < 3);
return NAMES[(year + year / 4 - year / 100 + year / 400 + OFFSETS[a1 - 1] + a2) % 7];""",
    """static const int OFFSETS[] = {0, 3, 2, 5, 0, 3, 5, 1, 4, 6, 2, 4};
static const char *const NAMES[] = {
  "Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday",
};""",
)
odd(
    "trailing zero bits",
    C,
    {0: 32, 1: 0, 8: 3, 12: 2, 1024: 10, 1073741824: 30},
    """uint32_t v = (uint32_t)a0;
if (v == 0) return 32;
return DE_BRUIJN[(uint32_t)((v & -v) * 0x077CB531u) >> 27];""",
    """#include <stdint.h>

static const int DE_BRUIJN[32] = {
  0, 1, 28, 2, 29, 14, 24, 3, 30, 22, 20, 15, 25, 17, 4, 8,
  31, 27, 13, 23, 21, 19, 16, 7, 26, 12, 18, 6, 11, 5, 10, 9,
};""",
)
odd(
    "seven segments",
    C,
    {0: 0x3F, 1: 0x06, 2: 0x5B, 7: 0x07, 8: 0x7F, 9: 0x6F, 10: 0, -1: 0},
    "return a0 >= 0 && a0 <= 9 ? SEGMENTS[a0] : 0;",
    "static const unsigned char SEGMENTS[] = {\n"
    "  0x3F, 0x06, 0x5B, 0x4F, 0x66, 0x6D, 0x7D, 0x07, 0x7F, 0x6F,\n};",
)

# C, ordinary logic.

odd(
    "binary search",
    C,
    _Rows((([1, 3, 5, 7], 5), 2), (([1, 3, 5, 7], 1), 0), (([1, 3, 5, 7], 4), -1), (([], 1), -1)),
    """int low = 0, high = n0;
while (low < high) {
  int middle = low + (high - low) / 2;
  if (a0[middle] == a1) return middle;
  if (a0[middle] < a1) low = middle + 1;
  else high = middle;
}
return -1;""",
)
odd(
    "wildcards",
    C,
    {
        ("*.c", "main.c"): True,
        ("*.c", "main.h"): False,
        ("a?c", "abc"): True,
        ("a?c", "ac"): False,
        ("*", ""): True,
    },
    """if (*a0 == '*') return work(a0 + 1, a1) || (*a1 && work(a0, a1 + 1));
if (!*a0 || !*a1) return *a0 == *a1;
return (*a0 == '?' || *a0 == *a1) && work(a0 + 1, a1 + 1);""",
)

# Rust, with data.

odd(
    "scrabble",
    Rust,
    {"": 0, "a": 1, "f": 4, "zoo": 12, "Quirky": 22, "cabbage": 14},
    """a0.chars()
    .map(|letter| match letter.to_ascii_uppercase() {
        'A' | 'E' | 'I' | 'O' | 'U' | 'L' | 'N' | 'R' | 'S' | 'T' => 1,
        'D' | 'G' => 2,
        'B' | 'C' | 'M' | 'P' => 3,
        'F' | 'H' | 'V' | 'W' | 'Y' => 4,
        'K' => 5,
        'J' | 'X' => 8,
        'Q' | 'Z' => 10,
        _ => 0,
    })
    .sum()""",
)
odd(
    "a UTF-8 encoder",
    Rust,
    {
        0x24: [0x24],
        0xA3: [0xC2, 0xA3],
        0x20AC: [0xE2, 0x82, 0xAC],
        0x1F600: [0xF0, 0x9F, 0x98, 0x80],
        0xD800: [],
        0x110000: [],
    },
    """let tail = |shift: u32| 0x80 | ((a0 >> shift) & 0x3F);
match a0 {
    0..=0x7F => vec![a0],
    0x80..=0x7FF => vec![0xC0 | (a0 >> 6), tail(0)],
    0x800..=0xD7FF | 0xE000..=0xFFFF => vec![0xE0 | (a0 >> 12), tail(6), tail(0)],
    0x10000..=0x10FFFF => vec![0xF0 | (a0 >> 18), tail(12), tail(6), tail(0)],
    _ => Vec::new(),
}""",
)
odd(
    "a gradual rollout",
    Rust,
    {(1, 0): False, (1, 100): True, (0, 50): True, (1, 50): False, (2, 50): True, (42, 10): False},
    "((splitmix64(a0 as u64) % 100) as i64) < a1",
    """fn splitmix64(seed: u64) -> u64 {
    let mut z = seed.wrapping_add(0x9E37_79B9_7F4A_7C15);
    z = (z ^ (z >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    z = (z ^ (z >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
    z ^ (z >> 31)
}
""",
)

# Rust, ordinary logic.

odd(
    "run lengths",
    Rust,
    {"": "", "abc": "abc", "aaabcc": "3ab2c", "zzzzzzzzzzzz": "12z"},
    """let mut encoded = String::new();
let mut chars = a0.chars().peekable();
while let Some(current) = chars.next() {
    let mut count = 1;
    while chars.next_if_eq(&current).is_some() {
        count += 1;
    }
    if count > 1 {
        encoded.push_str(&count.to_string());
    }
    encoded.push(current);
}
encoded""",
)
odd(
    "fizz buzz",
    Rust,
    {1: "1", 3: "Fizz", 5: "Buzz", 15: "FizzBuzz", 98: "98"},
    """match (a0 % 3, a0 % 5) {
    (0, 0) => "FizzBuzz".to_string(),
    (0, _) => "Fizz".to_string(),
    (_, 0) => "Buzz".to_string(),
    _ => a0.to_string(),
}""",
)

# Shell, with data.

odd(
    "architectures",
    Shell,
    {"x86_64": "amd64", "aarch64": "arm64", "armv7l": "arm", "i686": "386", "s390x": "s390x"},
    """case $1 in
  x86_64) echo amd64 ;;
  aarch64) echo arm64 ;;
  armv[5-7]*) echo arm ;;
  i[3-6]86) echo 386 ;;
  *) echo "$1" ;;
esac""",
)
odd(
    "ordinals",
    Shell,
    {1: "1st", 2: "2nd", 3: "3rd", 4: "4th", 11: "11th", 12: "12th", 13: "13th", 21: "21st"},
    """case $1 in
  *11 | *12 | *13) suffix=th ;;
  *1) suffix=st ;;
  *2) suffix=nd ;;
  *3) suffix=rd ;;
  *) suffix=th ;;
esac
printf '%s%s\\n' "$1" "$suffix"
""",
)
odd(
    "leap years",
    Shell,
    {1900: False, 2000: True, 2023: False, 2024: True, 2100: False},
    """if [ $(($1 % 4 == 0 && ($1 % 100 != 0 || $1 % 400 == 0))) -eq 1 ]; then
  echo true
else
  echo false
fi""",
)

# Shell, ordinary logic.

odd(
    "the next version",
    Shell,
    {("1.2.3", "patch"): "1.2.4", ("1.2.3", "minor"): "1.3.0", ("1.2.3", "major"): "2.0.0"},
    """IFS=. read -r major minor patch <<END
$1
END
case $2 in
  major) echo "$((major + 1)).0.0" ;;
  minor) echo "$major.$((minor + 1)).0" ;;
  patch) echo "$major.$minor.$((patch + 1))" ;;
  *) echo "unknown part: $2" >&2; exit 2 ;;
esac""",
)
odd(
    "the greatest common divisor",
    Shell,
    {(12, 18): 6, (17, 5): 1, (0, 9): 9, (1071, 462): 21},
    """a=$1 b=$2
while [ "$b" -ne 0 ]; do
  rest=$((a % b))
  a=$b
  b=$rest
done
echo "${a#-}"
""",
)
