"""Whether two answers say the same thing.

A false "no" costs a few more calls, and a false "yes" skips the judge, so doubt means no.
"""

from __future__ import annotations

import re
from difflib import SequenceMatcher
from itertools import combinations

from chimera_fusion._language import words
from chimera_fusion._language.numbers import numbers, respell

# Aligning is quadratic, so it reads this many words and clauses. The other checks read them all.
_ALIGNED_WORDS = 1500
_ALIGNED_CLAUSES = 200
_SAME_CLAUSE = 0.6
_UNRELATED = 0.3

_BLOCK = re.compile(r"(?:```|~~~)[^\n]{0,100}\n(.*?)(?:```|~~~|\Z)", re.DOTALL)
_INLINE = re.compile(r"`([^`\n]+)`")
_CODE_LINE = re.compile(r"[=<>{}\[\]|&^]|\w\(|\w_\w|\s--?[a-zA-Z]|\s[-+*/%]\s|^\s*return\b")
_STATEMENT = re.compile(r"[a-z_]\w?\(|^\s*(?:return|def|import) |[{}]\s*$")
_SYMBOL = re.compile(r"[$€£¥=<>!|&^+*/%~\[\]{}]|(?<=\s)--?\w*")
_CODE_TOKEN = re.compile(r"""^[ \t]+(?=\S)|"[^"\n]*"|'[^'\n]*'|\w+|\S""", re.MULTILINE)
_OPTION = re.compile(
    r"(?i:option|answer|choice|opção|opción|alternativa|resposta|respuesta|antwort|réponse|选项"
    r"|答案|选|選択肢|答え|正解)(?i:\W|is|é|es|ist|est|是|为|は){0,6}([A-H])(?![A-Za-z])"
    r"|(?<!\w)\(([A-Ha-h])\)|^\W*([A-Ha-h])(?:[).:]|\W*$)|(?<=[a-z] )([A-H])(?![\w'’])"
    r"|(?i:option|opção|opción) ([a-h])\b"
)
_EITHER = re.compile(
    r" (?:or|ou|o|oder|vs\.?|versus) |还是|或者?|それとも|[とか](?=.{1,12}(?:どちら|どっち))"
)
_THAN = re.compile(r" (?:than|over|instead of|beats|als|statt|do que|que) |比|より")
_OPPOSITES = (
    "true/false correct/incorrect correct/wrong right/wrong left/right before/after more/less "
    "more/fewer higher/lower larger/smaller bigger/smaller faster/slower better/worse odd/even "
    "increase/decrease increases/decreases rise/fall rises/falls first/second first/last buy/sell "
    "former/latter above/below enable/disable allow/deny accept/reject always/never up/down "
    "positive/negative safe/dangerous pass/fail passes/fails keep/delete "
    "least/most over/under min/max minimum/maximum "
    "verdadeiro/falso verdadero/falso wahr/falsch richtig/falsch vrai/faux antes/depois "
    "antes/después vor/nach avant/après mais/menos más/menos mehr/weniger plus/moins maior/menor "
    "mayor/menor 对/错 真/假 大/小 多/少 高/低 前/后 前/後 增/减 増/減 左/右 上/下 正/誤"
)
_OPPOSED = {frozenset(pair.split("/")) for pair in _OPPOSITES.split()}
_REVERSING = ("un", "in", "im", "il", "ir", "dis", "des", "non")


def agreement(first: str, second: str, question: str = "") -> float:
    """Score two answers to `question` from 0 to 1. A difference of substance makes it 0."""
    if not (first.strip() and second.strip()):
        return 0.0
    if first.strip() == second.strip():
        return 1.0
    if _conflict(first, second, question, strict=True):
        return 0.0
    if _BLOCK.search(first):  # The code is the answer, and it is the same.
        return 1.0
    return _likeness(*_respelt(first, second, question))


def all_agree(answers: list[str], question: str, threshold: float) -> bool:
    """Say whether every pair agrees. No threshold, however low, lets a conflict through."""
    scores = (agreement(a, b, question) for a, b in combinations(answers, 2))
    return all(score >= threshold and score > 0 for score in scores)


def contradict(first: str, second: str, question: str = "") -> bool:
    """Say whether two answers cannot both be right. Other wording or more detail is no conflict."""
    if first.strip() == second.strip():
        return False
    if not (first.strip() and second.strip()):
        return True
    if _conflict(first, second, question, strict=False):
        return True
    if _BLOCK.search(first) and _BLOCK.search(second):
        return False
    first, second, question = _respelt(first, second, question)
    a, b = _news(first, question), _news(second, question)
    if a and b and max(len(a), len(b)) == 1:
        return a != b
    shared = words.overlap(words.tokens(first), words.tokens(second))
    return max(shared, _likeness(first, second, question)) < _UNRELATED


def _language(first: str, second: str, question: str) -> str:
    return words.language_of(f"{question[-500:]} {first[:700]} {second[:700]}")


def _respelt(*texts: str) -> list[str]:
    return [respell(text, _language(*texts)) for text in texts]


def _news(text: str, question: str) -> set[str]:
    """Return the terms that an answer adds to its question."""
    return set(words.terms(text)) - set(words.terms(question))


def _likeness(first: str, second: str, question: str) -> float:
    whole = words.overlap(words.terms(first), words.terms(second))
    a, b = _news(first, question), _news(second, question)
    if a and b:
        if words.is_dense(max(a)) and words.is_dense(max(b)):
            # Word order changes which pairs of characters occur.
            asked = set(question)
            return max(
                words.overlap(a, b), words.overlap({*"".join(a)} - asked, {*"".join(b)} - asked)
            )
        return words.overlap(a, b)
    return whole or float(words.tokens(first) == words.tokens(second) != [])


def _conflict(first: str, second: str, question: str, *, strict: bool) -> bool:
    """With `strict`, a number, option, negation or code that only one answer has is a conflict."""
    language = _language(first, second, question)
    verdicts = {words.yes_or_no(first), words.yes_or_no(second)}
    code, other_code = _code(first), _code(second)
    option, other_option = _options(first), _options(second)
    if {True, False} <= verdicts:
        return True
    for a, b in ((code, other_code), (option, other_option)):
        if a != b and (strict or (a and b)):
            return True
    if strict and words.is_negated(first, language) != words.is_negated(second, language):
        return True
    return (
        _numbers_differ(first, second, question, language, strict)
        or _clause_is_reversed(first, second, language)
        or _preference_is_reversed(first, second, question)
        or _choice_is_swapped(*_respelt(first, second, question))
    )


def _numbers_differ(first: str, second: str, question: str, language: str, strict: bool) -> bool:
    a, b = numbers(first, language), numbers(second, language)
    if a != b and sorted(a) == sorted(b) and _without_digits(first) == _without_digits(second):
        return True  # "9.9 is larger than 9.11", the other way round.
    given = set(numbers(question, language))
    new, other_new = set(a) - given, set(b) - given
    if not (new or other_new):  # The answer is one of the question's own numbers.
        return bool(a and b) and a[0] != b[0]
    return new != other_new if strict else bool(new - other_new and other_new - new)


def _without_digits(text: str) -> list[str]:
    return [token for token in words.tokens(text) if not token.isdigit()]


def _code(text: str) -> list[str]:
    if blocks := _BLOCK.findall(text):
        return _CODE_TOKEN.findall("\n".join(block.strip("\n") for block in blocks))
    if spans := _INLINE.findall(text):
        return sorted({" ".join(_CODE_TOKEN.findall(span)) for span in spans})
    return _CODE_TOKEN.findall("\n".join(filter(_STATEMENT.search, text.splitlines())))


def _options(text: str) -> list[str]:
    letters = (next(filter(None, groups)).upper() for groups in _OPTION.findall(text))
    return list(dict.fromkeys(letters))


def _clause_is_reversed(first: str, second: str, language: str) -> bool:
    def read(text: str) -> list[tuple[set[str], bool]]:
        parts = words.clauses(text)[:_ALIGNED_CLAUSES]
        return [(set(words.terms(part)), words.is_negated(part, language)) for part in parts]

    others = read(second)
    for terms, negated in read(first):
        scores = [(words.overlap(terms, theirs), sign == negated) for theirs, sign in others]
        score, same_sign = max(scores, default=(0.0, True))
        if score >= _SAME_CLAUSE and not same_sign:
            return True
    return False


def _preference_is_reversed(first: str, second: str, question: str) -> bool:
    """Find answers that lead with different alternatives, or compare two things both ways."""
    a, b = words.tokens(first), words.tokens(second)
    if len(sides := _EITHER.split(words.fold(question[-1000:]), maxsplit=1)) == 2:
        left, right = ([w for w in words.tokens(side) if not words.is_common(w)] for side in sides)
        offered = {*left[-1:], *right[:1]}
        leads = [next((word for word in side if word in offered), None) for side in (a, b)]
        if None not in leads and leads[0] != leads[1]:
            return True
    halves = [_THAN.split(words.fold(words.sentences(t)[0]), maxsplit=1) for t in (first, second)]
    if any(len(pair) != 2 for pair in halves):
        return False
    (before, after), (other_before, other_after) = (
        [{w for w in words.tokens(half) if not words.is_common(w)} for half in pair]
        for pair in halves
    )
    return bool((before - after) & other_after and (after - before) & other_before)


def _choice_is_swapped(first: str, second: str, question: str) -> bool:
    """Find where the answers read alike but for a name, a unit, an opposite or an operator."""
    a, b = words.tokens(first)[:_ALIGNED_WORDS], words.tokens(second)[:_ALIGNED_WORDS]
    if a == b:
        return _SYMBOL.findall(_bare(first)) != _SYMBOL.findall(_bare(second))
    marked = {*words.tokens(question), *words.names(first), *words.names(second)}
    marked.update(*(words.tokens(line) for line in _code_lines(first) + _code_lines(second)))
    opening = len(words.tokens(words.sentences(first)[0]))
    steps = SequenceMatcher(None, a, b, autojunk=len(b) > 400).get_opcodes()
    gone = [w for step, i, j, _, _ in steps if step != "equal" for w in a[i:j]]
    come = [w for step, _, _, k, m in steps if step != "equal" for w in b[k:m]]
    if _traded_places(a, b, marked):
        return True
    for step, i, j, k, m in steps:
        ours = {w for w in a[i:j] if not words.is_common(w) and w not in come}
        theirs = {w for w in b[k:m] if not words.is_common(w) and w not in gone}
        if step != "replace" or not (ours and theirs) or max(j - i, m - k) > 4:
            continue
        # With no capitals to tell a name by, any change in the opening sentence may be one.
        uncased = i < opening and all(map(words.is_dense, ours | theirs)) and a[:i] == b[:k]
        subject = i == 0 and a[j : j + 3] == b[m : m + 3] and max(j, m) == 1 and len(a) > 1
        unit = i > 0 and a[i - 1][0].isdigit() and words.terms(a[i]) != words.terms(b[k])
        if (
            uncased
            or unit
            or (ours & marked and theirs & marked)
            or (subject and not _aside(first))
        ):
            return True
    return any(_opposed(x, y) for x in set(gone) - set(come) for y in set(come) - set(gone))


def _aside(text: str) -> bool:
    """Say whether the first word stands apart, as "Sure," does."""
    return bool(re.match(r"\W*\w+[,!:]", text))


def _traded_places(a: list[str], b: list[str], marked: set[str]) -> bool:
    """Find "X rather than Y" against "Y rather than X"."""
    if len(a) != len(b):
        ours, theirs = ([w for w in side if not words.is_common(w)] for side in (a, b))
        return len(ours) == len(theirs) and _traded_places(ours, theirs, marked)
    changed = [place for place in range(len(a)) if a[place] != b[place]]
    pairs = {(a[place], b[place]) for place in changed}
    between = changed and set(a[changed[0] : changed[-1]]) - {x for x, _ in pairs}
    mutual = all((y, x) in pairs for x, y in pairs) and any(x in marked for x, _ in pairs)
    return bool(mutual and between and not between <= {"and", "e", "y", "und", "et", "和", "と"})


def _bare(text: str) -> str:
    """Drop Markdown's emphasis and bullets, and exclamations."""
    return re.sub(r"(?m)\*\*|^\s*[-*+] |!(?!=)", "", text)


def _code_lines(text: str) -> list[str]:
    return [line for line in text.splitlines() if _CODE_LINE.search(line)]


def _opposed(first: str, second: str) -> bool:
    short, long = sorted((first, second), key=len)
    prefixed = len(short) > 3 and long.endswith(short) and long[: -len(short)] in _REVERSING
    return prefixed or frozenset((first, second)) in _OPPOSED
