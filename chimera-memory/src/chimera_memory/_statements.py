"""Reading a fact as (source, relation, target), and telling when two are about the same thing.

The rules know plain English sentences and a few Chinese forms. Where they cannot tell, two facts
are different: keeping both loses nothing.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from chimera import search

USER = "user"

_FIRST_PERSON_TEXT = """i i'm i've i'd i'll my me myself user's ich mein meine meinen je j'ai
j'habite j'aime mes yo mi mis soy tengo vivo meu minha meus minhas sou moro tenho mio mia ik mijn
я меня мои моя"""
_FIRST_PERSON = frozenset(_FIRST_PERSON_TEXT.split())
_PROJECT_WORDS = frozenset(("project", "project's", "repo", "repository", "codebase", "branch"))

# A source has one target at a time for these. Relations on one line replace each other.
_SINGLE = (
    "lives in|moved to|is based in|is located in|住在|搬到",
    "works at|works for|is employed by",
    "works as",
    "is called|is named|名叫",
    "runs on|is hosted on|is deployed on|is deployed to|deploys to",
    "listens on",
    "is written in",
    "is stored in|is kept in",
    "is owned by|belongs to",
    "is due on|is due|expires on|expires",
    "starts at|starts on",
    "is set to|defaults to",
    "reports to",
    "is married to",
    "was born in",
    "was born on",
    "costs",
)
_MANY = (
    "uses|likes|loves|hates|dislikes|prefers|knows|owns|has|needs|requires|wants|manages|leads|"
    "maintains|mentors|speaks|supports|contains|includes|stores|calls|runs|drives|drinks|eats|"
    "plays|teaches|studies|builds|created|wrote|founded|depends on|works on|works with|works in|"
    "talks to|connects to|writes to|reads from|is part of|is allergic to|is responsible for|"
    "is maintained by|is built with|is in|is at|is on|is|喜欢|使用|负责|是"
)
_COUNTED = ("uses", "has", "needs", "requires", "runs")
_ATTRIBUTES = (
    r"\b(favou?rite|preferred|default|current|primary|main)\b|\b(name|editor|ide|shell|port|"
    r"version|language|time ?zone|address|e?mail|number|colou?r|theme|manager|boss|lead|owner|"
    r"database|branch|region|host|url|deadline|birthday|budget|limit|timeout|framework|job|role|"
    r"title|city|os|licen[cs]e|provider|model|employer|command|runner|formatter|target|day)$"
)
_STATES = (
    r"(?i)(an?|one|very|too|also|always|never|often|usually|slow|fast|down|up|big|large|small|old|"
    r"new|good|bad|great|nice|broken|flaky|important|\w{3,}(ed|ing|ble|ful))\b"
)
_NEGATION = r"\b(?:(?:do|does|did) ?n[o']t|not|never|no longer)\b ?|(?<=is|re)n't|不再|不"
_FILLER = r"\b(?:now|currently|actually|still|really|any ?more|these days)\b,? ?|现在"
_CLAUSES = r"(?<=[.!?;])\s+|[。；！\n]|,? (?:and|but) (?=(?:I|we|my|our) )"
_TARGET_ENDS = r" (?:for|because|since|when|which|that|who|so|but|over|instead of|rather than) "


class Triple(NamedTuple):
    source: str
    relation: str
    target: str


class _Clause(NamedTuple):
    subject: str
    relation: str
    rest: str
    negated: bool


def _forms() -> dict[str, str]:
    """Map each way to say a relation, such as "live in", to the way it is shown."""
    forms = {}
    for relation in "|".join([*_SINGLE, _MANY]).split("|"):
        verb, space, rest = relation.partition(" ")
        others = {"is": ["am", "are"], "has": ["have"], "was": ["were"], "studies": ["study"]}
        for form in [verb, *others.get(verb, [re.sub("(?<=ch)es$|s$", "", verb)])]:
            forms[form + space + rest] = relation
    return forms


_FORMS = _forms()
_LONGEST_FIRST = sorted(_FORMS, key=len, reverse=True)
_VERBS = "(?<= )(?:{})(?= )|{}".format(
    "|".join(form for form in _LONGEST_FIRST if form.isascii()),
    "|".join(form for form in _LONGEST_FIRST if not form.isascii()),
)


def is_personal(text: str) -> bool:
    """Guess whether a fact is about its speaker, and not about the project at hand."""
    folded = search.fold(text)
    words = {word.strip('.,;:!?"()') for word in folded.split()}
    if words & _PROJECT_WORDS:
        return False
    if words & _FIRST_PERSON or "我" in folded.replace("我们", "") or "私" in folded[:1]:
        return True
    return any(triple.source.partition("'")[0] == USER for triple in triples(text))


def fingerprint(text: str) -> str:
    """Return what duplicates share, whatever their case, accents and sentence punctuation."""
    parts = (
        part.strip("\"'`“”").rstrip(".,;:!?\"'`”")
        for part in re.split(r"[\s。、]", search.fold(text))
    )
    return " ".join(filter(None, parts)) or text


def entity(name: str) -> str:
    """Return what the spellings of one entity share."""
    return " ".join(map(search.stem, search.words(_name(name))))


def shape(text: str) -> str:
    """Return what a statement shares with its denial and its rewordings."""
    plain = re.sub(f"{_NEGATION}|{_FILLER}", "", _expand(search.fold(text)))
    kept = (word for word in search.words(plain) if word not in ("the", "a", "an"))
    return " ".join(USER if word in ("i", "my") else search.stem(word) for word in kept)


def denies(text: str) -> bool:
    return bool(re.search(_NEGATION, search.fold(text)))


def displaced(text: str) -> str:
    """For "X uses B instead of A", return the shape of "X uses A". Otherwise ""."""
    clause = _parse(text)
    old = clause and re.search(r" (?:instead of|rather than|over) (.+)", clause.rest)
    return shape(f"{clause.subject} {clause.relation} {old[1]}") if clause and old else ""


def triples(text: str) -> list[Triple]:
    return list(dict.fromkeys(t for part in sentences(text) for t in _triples(part)))


def sentences(text: str) -> list[str]:
    return [part.strip() for part in re.split(_CLAUSES, text) if part.strip()]


def slot(text: str) -> str:
    """Name the one thing whose value `text` gives, or return "" if it may have many."""
    if len(sentences(text)) != 1:
        return ""
    clause = _parse(text)
    if clause is None or clause.negated:
        return ""
    aspect = _aspect(clause)
    return aspect and f"{entity(_owned(clause.subject))}|{aspect}"


def _aspect(clause: _Clause) -> str:
    relation, rest = clause.relation, clause.rest
    # "in summer" or "for the web app" narrows what the statement is about.
    value, *condition = re.split(r" (?=(?:for|in|on|when|during|with|if) )", rest, maxsplit=1)
    narrowed = entity("".join(condition))
    for group in _SINGLE:
        if relation in group.split("|"):
            return f"{group.partition('|')[0]}|{narrowed}"
    if relation == "prefers":
        options = re.split(r" (?:over|to|instead of|rather than) ", value)
        if len(options) == 2:
            return f"prefers|{sorted(map(entity, options))}|{narrowed}"
        head = entity(value).split()[1:][-1:]
        return f"prefers|{head}|{narrowed}" if head or narrowed else ""
    if relation == "uses" and (purpose := re.search(r" (?:for|as) (.+)", rest)):
        return f"uses|{entity(purpose[1])}"
    if relation in _COUNTED and re.search(r"^\d|\d\.\d", rest):
        return f"{relation}|{entity(re.sub(r'[0-9][0-9.]*', '0', rest))}"
    if relation in ("is at", "is on", "is in") and _name(clause.subject) != USER:
        return f"{relation}|{bool(re.search('[0-9]', value))}|{narrowed}"
    return f"is|{narrowed}" if relation in ("is", "是") and _is_value(clause) else ""


def _is_value(clause: _Clause) -> bool:
    """Tell "the port is 80" and "my editor is vim" from "Ann is tall" and "Ann is a vet"."""
    subject = clause.subject.lower()
    if not subject.isascii() and "的" in subject:
        return True
    if re.match(r"[$€£]?\d|https?://|[/~`]", clause.rest):
        return True
    if re.match(_STATES, clause.rest) and not clause.rest[0].isupper():
        return False
    # One may have two sisters, so a name alone is no sign after "my".
    named = clause.rest[0].isupper() and subject.startswith("the ")
    return named or bool(re.search(_ATTRIBUTES, subject))


def _parse(sentence: str) -> _Clause | None:
    text = _expand(" ".join(sentence.replace("’", "'").split()))
    if len(text) > 400 or text.endswith(("?", "？")):
        return None
    text = re.sub(_FILLER, "", text, flags=re.I).rstrip(".!;。 ")
    if pair := re.fullmatch(r"([\w' -]{1,40}?)(?:: | ?= ?)(\S+(?: \S+){0,2})", text):
        # "Note: …" labels a remark, where "port: 80" gives a value.
        is_setting = re.search(_ATTRIBUTES, pair[1].lower()) or "=" in text
        text = f"{pair[1]} is {pair[2]}" if is_setting else text
    plain = re.sub(_NEGATION, "", text, flags=re.I)
    # "The build is slow": a word that can be a verb is a noun when another verb follows it.
    verb = re.search(rf"(?<!^the )(?<!^my )(?<!^our )(?:{_VERBS})(?! (?:is|are) )", plain, re.I)
    if not verb:
        return None
    subject, rest = plain[: verb.start()].strip(), plain[verb.end() :].strip()
    subject = re.sub(r"(?i) (always|usually|often|also|mostly|only)$", "", subject)
    relation = _FORMS.get(verb[0].lower())
    if not (relation and subject and rest) or len(subject.split()) > 7:
        return None
    if re.match(r"(?i)(always|never|please|it|this|that|there|he|she|they|you)\b", subject):
        return None
    return _Clause(subject, relation, rest, plain != text)


def _triples(sentence: str) -> Iterator[Triple]:
    clause = _parse(sentence)
    if clause is None:
        return
    source, relation = _owned(clause.subject), clause.relation
    owned = re.fullmatch(r"(.+?)(?:'s |的)(.+)", source)
    if owned and relation in ("is", "是", "is called", "is named"):
        source, relation = owned[1], owned[2]
    targets = re.split(_TARGET_ENDS, clause.rest)[0]
    for target in filter(None, re.split(r",? and |, ", targets)):
        yield Triple(_name(source), "not " * clause.negated + relation, _name(target))


def _expand(text: str) -> str:
    return re.sub(r"(?i)\b(i)'m\b", r"\1 am", text)


def _owned(subject: str) -> str:
    return re.sub(r"(?i)^(my|(the )?user's) ", f"{USER}'s ", subject)


def _name(text: str) -> str:
    name = re.sub(r"(?i)^(the|an?|our) ", "", text.strip(' ,`"“”'))
    return USER if name.lower() in ("i", "me", "user", "我") else name
