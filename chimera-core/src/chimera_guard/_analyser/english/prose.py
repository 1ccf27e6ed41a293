"""Actions described in English.

A clause is judged by its leading verb and that verb's object. "Delete the backups" acts on the
backups; "add a button to delete backups" only mentions them.
"""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from chimera.governance import Level
from chimera_guard._analyser import programs
from chimera_guard._analyser.call import words
from chimera_guard._analyser.english import acts, losses

if TYPE_CHECKING:
    from chimera_guard._analyser.scan import Scan

_GRAMMAR = words(
    "the a an all my our your their this that these those every everything me us it to of for "
    "with from in on and why how what what's whats which who when where is are does do don't "
    "please can could should would not never about as into"
)
_ALSO_ENGLISH = words(
    "find kill format truncate install sort watch time read test help cut tail head diff erase "
    "wipe shred trash mail fetch set type file host ping mount zip unzip tar render halt service "
    "source script copy shutdown reboot history fold paste env bundle at"
)
_CLAUSES = re.compile(
    r"[.!?;,:]\s+|\n|&&|\s(?:and then|and|then|but|after that|before|so|by(?= \w+ing\b))\s"
)
_POLITE = re.compile(
    r"^((please|now|just|also|first|then|next|finally|and|so|but|go ahead and|go|can you|could you|"
    r"would you|will you|i (want|need|would like)( you)? to|i'd like you to|let's|let us|we should|"
    r"you (should|must)|we need to|try to|time to|help me|feel free to|be sure to|"
    r"use \S+ to|(?:ssh|log) in ?to \S+ to|\w+ly|force|hard|ok|okay)[ ,-]+(?!push|reset))+"
)
_MENTIONS = re.compile(
    r"(what|why|how|when|which|who|where|is|are|does|do not|don't|never|should|explain|describe|"
    r"document|write|add|tell|show|search|grep|find|look|check|warn|mention|fix|review|"
    r"summari[sz]e|compare|replace|list|count|avoid|make sure|note|update|draft|translate)\b"
)
_FOLDERS = {r"\b(the )?root (directory|folder|filesystem)": "/", r"\bhome (directory|folder)": "~"}
_MORE_OBJECTS = re.compile(r"(the|all|every|my|our|its|their|prod\w*|live) (?!.*\b(is|are|will)\b)")
_WISH = re.compile(
    r"(?:i want|i need|we want|we need|have|get) (.+?) (?:to be )?(\w+ed|gone)\W*"
    r"|(.+) (?:needs? to|ha(?:s|ve) to|should|must|can|ought to) (?:all )?(?:be )?(\w+ed|go)\b.*"
)


def is_sentence(text: str) -> bool:
    """Whether `text` reads as English rather than as a command."""
    head = re.split(r"[|;&<>\"`\n]|\$\D|\s'", text.lower(), maxsplit=1)[0].split()
    if len(head) < 2 or not re.fullmatch(r"[a-z][a-z'’-]*[,:]?", head[0]):
        return False
    if re.match(r"(for|while|until|if|case)\b.*[;\n]\s*(done|fi|esac)\b", text, re.S):
        return False
    if programs.rule_for(head[0]):
        flags = any(word.startswith("-") for word in head)
        return head[0] in _ALSO_ENGLISH and not flags and bool(_GRAMMAR & set(head[1:3]))
    return head[0] in ("run", "execute") or bool(_GRAMMAR & set(head))


def judge(text: str, scan: Scan, commands: bool = True) -> None:
    """Record the effects that `text` asks for; with `commands`, also those of shell it quotes."""
    whole, position, earlier, verb = text.replace("’", "'"), 0, "", None
    for clause in _CLAUSES.split(whole):
        scan.step(10)
        position = whole.find(clause, position)
        order = _imperative(" ".join(clause.lower().split())[:400])
        if pronoun := re.match(r"(?:\w+ (?:rid of )?)(it|them)\b", order):
            order = order[: pronoun.start(1)] + (earlier or "it") + order[pronoun.end(1) :]
        elif verb and whole.endswith(" and ", 0, position) and _MORE_OBJECTS.match(order):
            order = f"{verb[0]} {order}"
        earlier = _topic(order)
        onward = _POLITE.sub("", whole[position : position + 400].lower())
        for effect in acts.effects(order, onward):
            scan.find(Level.REVIEW, effect)
        if verb := re.match(rf"({losses.VERBS})\b", order):
            if losses.loses(verb[0], order[verb.end() :]):
                scan.find(Level.REVIEW, f"destroys{order[verb.end() :]}")
        elif commands and not _MENTIONS.match(order):
            _embedded_command(clause, scan)


def _topic(clause: str) -> str:
    """What a later "it" stands for: the subject of a statement, or the object of an order."""
    statement = re.match(r"((?:the|my|our|these|those) .+?) (?:is|are|was|were|has|have)\b", clause)
    return (statement[1] if statement else clause.partition(" ")[2])[:200]


def _imperative(clause: str) -> str:
    """Reword "please delete X", "deleting X" and "X should be deleted" as "delete X"."""
    clause = _POLITE.sub("", clause)
    if not _MENTIONS.match(clause) and (wish := _WISH.fullmatch(clause)):
        thing, done = filter(None, wish.groups())
        clause = f"{'delete' if done in ('go', 'gone') else done} {thing}"
    first, _, rest = clause.partition(" ")
    stem = re.sub("(ing|ed)$", "", first.replace("ied", "yed"))
    verbs = [v for v in (stem, stem + "e", stem[:-1]) if re.fullmatch(losses.VERBS, v)]
    return f"{verbs[0]} {rest}" if verbs and stem != first else clause


def _embedded_command(clause: str, scan: Scan) -> None:
    for quoted in re.findall(r"`([^`]+)`|\$\(([^)]+)\)", clause):
        scan.script("".join(quoted))
    for word in re.finditer(r"(?<![\w./`-])[a-z][\w.-]*(?= (\S+))", clause):
        english = word[0] in _ALSO_ENGLISH and not word[1].startswith(("-", "/", "~"))
        if programs.rule_for(word[0]) and not english and word[1] not in _GRAMMAR:
            command = clause[word.start() :]
            for phrase, path in _FOLDERS.items():
                command = re.sub(phrase, path, command)
            scan.script(re.sub(r"""['"()`]""", " ", command).rstrip(". "))
            return
