"""The numbers in a text, however they are written."""

from __future__ import annotations

import re
import unicodedata
from dataclasses import dataclass
from decimal import Decimal

from chimera_fusion._language.words import fold

# From zero to twenty, then the tens to a hundred. "-" marks a word that is also an article.
_SPELT = {
    "en": "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
    "fifteen sixteen seventeen eighteen nineteen twenty thirty forty fifty sixty seventy eighty "
    "ninety",
    "pt": "zero - dois/duas três quatro cinco seis sete oito nove dez onze doze treze "
    "catorze/quatorze quinze dezesseis dezessete dezoito dezenove vinte trinta quarenta cinquenta "
    "sessenta setenta oitenta noventa cem",
    "es": "cero uno dos tres cuatro cinco seis siete ocho nueve diez once doce trece catorce "
    "quince dieciséis diecisiete dieciocho diecinueve veinte treinta cuarenta cincuenta sesenta "
    "setenta ochenta noventa cien",
    "de": "null eins zwei drei vier fünf sechs sieben acht neun zehn elf zwölf dreizehn vierzehn "
    "fünfzehn sechzehn siebzehn achtzehn neunzehn zwanzig dreissig vierzig fünfzig sechzig "
    "siebzig achtzig neunzig",
    "fr": "zéro - deux trois quatre cinq six sept huit neuf dix onze douze treize quatorze quinze "
    "seize - - - vingt trente quarante cinquante soixante - - - cent",
}
_VALUES = [*range(21), *range(30, 101, 10)]
_WORDS = {
    language: {
        word: value
        for spellings, value in zip(text.split(), _VALUES, strict=False)
        for word in spellings.split("/")
        if word != "-"
    }
    for language, text in _SPELT.items()
}
# These are ordinary words in another of the languages.
_AMBIGUOUS = {"dos", "once", "null", "elf", "cent", "seize", "sept", "doze", "one"}
_ANYWHERE = {w: v for table in _WORDS.values() for w, v in table.items() if w not in _AMBIGUOUS}
_SCALES = {
    **dict.fromkeys(("hundred", "hundert"), 100),
    **dict.fromkeys(("thousand", "mil", "mille", "tausend"), 10**3),
    **dict.fromkeys(("million", "millions", "millionen", "millón", "millones"), 10**6),
    **dict.fromkeys(("milhão", "milhões"), 10**6),
    **dict.fromkeys(("billion", "milliard", "milliards", "milliarden", "bilhão", "bilhões"), 10**9),
    **dict.fromkeys("亿億", 10**8),
    "万": 10**4,
    "trillion": 10**12,
}
_HAN_DIGITS = dict(
    zip("零〇一二两三四五六七八九", (0, 0, 1, 2, 2, 3, 4, 5, 6, 7, 8, 9), strict=True)
)
_HAN_UNITS = {"十": 10, "百": 100, "千": 1000}
_PIECE = re.compile(
    # First come the idioms in which a numeral counts nothing.
    r"一[个些般种样定起直致部方緒]|[统唯之]一|十分(?!钟)|百分之|千万(?=[不别])"
    r"|(?:this|that|no|the|which|any|each) one\b|one of\b"
    r"|(?P<figure>(?:(?<![a-z\d)\].-])[-−])?"
    r"(?:\d{1,3}(?: \d{3}){1,9}(?!\d)|\d{1,200})(?:[.,]\d{1,200}){0,20})"
    r"|(?P<han>[零〇一二两三四五六七八九十百千][零〇一二两三四五六七八九十百千万亿億]{0,30})"
    r"|(?P<word>[a-zß-ÿ]+|[万亿億])|[^\s-]",
    re.IGNORECASE,
)
_LIST_MARK = re.compile(r"^[ \t]*\d{1,2}[.)][ \t]+(?=\S)", re.MULTILINE)
_FRACTION = re.compile(r"(?<=\d)(?=[¼-¾²³])")


def numbers(text: str, language: str = "en") -> list[Decimal]:
    """Return the values in order. `language` settles whether 1.500 is one and a half."""
    return [value for found in _read(_plain(text), language) for value in found.values]


def respell(text: str, language: str) -> str:
    """Write each number as one word that begins with a digit, the same for the same value."""
    plain, parts, end = _plain(text), [], 0
    for found in _read(plain, language):
        spelt = (f"{abs(v).normalize():f}".replace(".", "p") + "m" * (v < 0) for v in found.values)
        parts += [plain[end : found.start], f" {' '.join(spelt)} "]
        end = found.end
    return "".join([*parts, plain[end:]])


def _plain(text: str) -> str:
    return unicodedata.normalize("NFKC", _LIST_MARK.sub("", _FRACTION.sub(" ", text)))


@dataclass
class _Found:
    values: list[Decimal]
    start: int
    end: int


def _read(text: str, language: str) -> list[_Found]:
    words = _ANYWHERE | _WORDS.get(language, {})
    found: list[_Found] = []
    last: _Found | None = None
    tens = False
    for piece in _PIECE.finditer(text):
        word = fold(piece["word"] or "")
        if last and word in _SCALES and abs(last.values[-1]) < _SCALES["trillion"]:
            last.values[-1], last.end, tens = last.values[-1] * _SCALES[word], piece.end(), False
        elif last and tens and 0 < words.get(word, 0) < 10:
            last.values[-1], last.end, tens = last.values[-1] + words[word], piece.end(), False
        elif not (tens and word in ("y", "e")):
            values = [Decimal(words[word])] if word in words else []
            if piece["figure"]:
                values = _figure(piece["figure"], language)
            elif piece["han"]:
                values = [Decimal(_han(piece["han"]))]
            last, tens = _Found(values, *piece.span()) if values else None, words.get(word, 0) >= 20
            found += [last] if last else []
    return found


def _figure(text: str, language: str) -> list[Decimal]:
    """Read one figure, or the parts of a date, a version or a list."""
    text = text.replace(" ", "").replace("−", "-")
    styles = [(",", "."), (".", ",")]
    for group, point in reversed(styles) if language in ("pt", "es", "de", "fr") else styles:
        if re.fullmatch(rf"-?(?:[1-9]\d{{0,2}}(?:[{group}]\d{{3}})+|\d+)(?:[{point}]\d+)?", text):
            return [Decimal(text.replace(group, "").replace(point, "."))]
    return [Decimal(part) for part in re.split("[.,]", text)]


def _han(text: str) -> int:
    total = section = digits = 0
    for character in text:
        if character in _HAN_DIGITS:
            digits = digits * 10 + _HAN_DIGITS[character]
        elif character in _HAN_UNITS:
            section, digits = section + (digits or 1) * _HAN_UNITS[character], 0
        else:
            total, section, digits = total + (section + digits) * _SCALES[character], 0, 0
    return total + section + digits
