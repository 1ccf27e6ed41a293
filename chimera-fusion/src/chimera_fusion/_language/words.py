"""Words, sentences, names, negations, and which language a text is in."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Collection

HAN = "\u3400-\u9fff"
KANA = "\u3040-\u30fa\u30fc"
_DENSE = re.compile(f"[{HAN}{KANA}]")
_RUN = re.compile(rf"[{HAN}{KANA}]+|[^\W_{HAN}{KANA}]+")
_TOKEN = re.compile(rf"[{HAN}{KANA}]|[^\W_{HAN}{KANA}]+")
_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!\b\w\.)\s+|(?<=[。！？])|\n+")
_CLAUSE_END = re.compile(r"[,;:.!?](?:\s+|$)|[，；：。！？、\n]| (?:but|mas|pero|aber|mais) ")
_STEM = 6

_COMMON = {
    "en": "the a an of to in on at by for from with and or is are was were be been it its this "
    "that these those as do does did has have had what which who whom when where why how many "
    "much i you we they he she there so can will would should my your answer according "
    "not no isn aren don doesn didn s result equals times final sure certainly",
    "pt": "o a os as um uma de do da dos das em no na nos nas por para com e ou é são foi foram "
    "ser que qual quais quem quando onde como quanto quanta quantos quantas se ao à seu sua isso "
    "este esta não sim tem há você eu resposta resultado",
    "es": "el la los las un una de del en por para con y o es son fue fueron ser que qué cuál "
    "cuáles quién cuándo dónde cómo cuánto cuánta cuántos cuántas se al a su sus esto este esta "
    "lo tiene hay sí respuesta resultado",
    "de": "der die das den dem des ein eine einen einem einer von zu in im an am auf für mit und "
    "oder ist sind war waren wird wurde werden es dass was welche welcher welches wer wann wo "
    "warum wie viel viele hat haben ich sie wir nicht gibt antwort ergebnis",
    "fr": "le la les l un une de du des d en dans à au aux par pour avec et ou est sont était "
    "été être que qu qui quel quelle quels quelles quand où pourquoi comment combien ce c cette "
    "il elle je vous se sur a t ne pas réponse résultat",
}
_COMMON_BY_LANGUAGE = {language: set(words.split()) for language, words in _COMMON.items()}
_COMMON_WORDS = set().union(*_COMMON_BY_LANGUAGE.values(), "的了是在和答案")
_LETTERS = {"pt": "ãõçê", "es": "ñ¿¡", "de": "äöüß", "fr": "èùœîçê"}

_NEGATION = re.compile(
    r"\b(?:not(?! only)|never|none|nothing|nobody|neither|nor|cannot|without|não|nunca|nenhuma?"
    r"|nada|ninguém|nem|sem|jamás|ning[uú]n[oa]?|nadie|tampoco|ni|sin(?! ?\()|nicht(?! nur)|nichts"
    r"|nie|niemals|kein\w{0,2}|nein|ohne|weder|ne|pas|non(?!-)|jamais|aucune?|rien|sans|не|нет)\b"
    r"|n['’]t\b|\bn['’]|不(?![仅但同过断少久])|没|沒|无(?![论线])|無(?!料)|未(?![来來])|并非|(?<!是)否"
    r"|(?<![少危])ない|ません|なかった|いいえ|ではなく"
)
_NO = re.compile(r"\bno\b(?!\.? ?\d)")
_YES = re.compile(r"\W*(?:(?:yes|true|sim|sí|ja|oui)\b|是的|はい|[是对][,。!]|[是对]$)")
_NAY = re.compile(
    r"\W*(?:(?:no|false|não|nein|non)\s*(?:[^\w\s]|$)|不是|不对|いいえ|[不否][,。!]|[不否]$)"
)


def fold(text: str) -> str:
    """Make case and character width irrelevant."""
    return unicodedata.normalize("NFKC", text).casefold()


def is_dense(text: str) -> bool:
    """Say whether a text begins in a script that puts no spaces between words."""
    return bool(_DENSE.match(text))


def tokens(text: str) -> list[str]:
    """Return the words in order. Each Chinese or Japanese character is one."""
    return _TOKEN.findall(fold(text))


def is_common(word: str) -> bool:
    """Say whether a folded word is grammar rather than content."""
    return word in _COMMON_WORDS or "\u3040" <= word[0] <= "\u309f"


def terms(text: str) -> list[str]:
    """Return what a text is about: stems of uncommon words, and pairs of dense characters."""
    found = []
    for run in _RUN.findall(fold(text)):
        if is_dense(run):
            for part in "".join(" " if is_common(c) else c for c in run).split():
                found += [part[i : i + 2] for i in range(max(1, len(part) - 1))]
        elif run not in _COMMON_WORDS:
            found.append(_stem(run))
    return found


def _stem(word: str) -> str:
    if not word.isalpha():
        return word
    return (word.removesuffix("s") if len(word) > 3 else word)[:_STEM]


def overlap(first: Collection[str], second: Collection[str]) -> float:
    """Return Dice's coefficient of two sets of terms."""
    a, b = set(first), set(second)
    return 2 * len(a & b) / (len(a) + len(b)) if a and b else 0.0


def sentences(text: str) -> list[str]:
    return [part.strip() for part in _SENTENCE_END.split(text) if part.strip()]


def unwrapped(passage: str) -> list[str]:
    """Return the sentences of a document, where a single line break is only the end of a line."""
    return sentences(re.sub(r"(?<!\n)\n(?![\n#*|-])", " ", passage))


def clauses(text: str) -> list[str]:
    return [part.strip() for part in _CLAUSE_END.split(text) if part.strip()]


def names(text: str, *, opening: bool = False) -> set[str]:
    """Return the capitalised words, folded. `opening` includes those that open a sentence."""
    return {
        fold(word)
        for sentence in sentences(text)
        for place, word in enumerate(_TOKEN.findall(sentence))
        if word[0].isupper() and (place or opening or word[1:] != word[1:].lower())
    } - _COMMON_WORDS


def is_negated(text: str, language: str) -> bool:
    # In Portuguese "no" is "in the".
    folded = fold(text)
    return bool(_NEGATION.search(folded) or (language != "pt" and _NO.search(folded)))


def yes_or_no(text: str) -> bool | None:
    """Return the yes or no with which a text opens, if it does."""
    head = fold(text[:40]).strip()
    if _NAY.match(head):
        return False
    return True if _YES.match(head) else None


def language_of(text: str) -> str:
    """Return the code of the likeliest of the seven languages, and "en" when nothing tells."""
    folded = fold(text[:2000])
    words = _TOKEN.findall(folded)
    if 2 * sum(map(is_dense, words)) > len(words):
        return "ja" if re.search(f"[{KANA}]", folded) else "zh"
    letters = set(text[:2000].lower())

    def score(language: str) -> int:
        common = sum(word in _COMMON_BY_LANGUAGE[language] for word in words)
        return common + len(letters & set(_LETTERS.get(language, "")))

    return max(_COMMON, key=score)
