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
# What follows "and" in "delete the logs and the backups": one more object for the same verb.
_MORE_OBJECTS = re.compile(r"(the|all|every|my|our|its|their|prod\w*|live) (?!.*\b(is|are|will)\b)")
_WISH = re.compile(
    r"(?:i want|i need|we want|we need|have|get) (.+?) (?:to be )?(\w+ed|gone)\W*"
    r"|(.+) (?:needs? to|ha(?:s|ve) to|should|must|can|ought to) (?:all )?(?:be )?(\w+ed|go)\b.*"
)
_SHELL_SYNTAX = re.compile(r"[|;&<>\"`\n]|\$\D|\s'")
_SHELL_BLOCK = re.compile(r"(for|while|until|if|case)\b.*[;\n]\s*(done|fi|esac)\b", re.S)
_PLAIN_WORD = re.compile(r"[a-z][a-z'’-]*[,:]?")
_PRONOUN_OBJECT = re.compile(r"(?P<verb>\w+ (?:rid of )?)(it|them)\b")
_LOSS_VERB = re.compile(rf"({losses.VERBS})\b")
_STATEMENT = re.compile(r"(?P<subject>(the|my|our|these|those) .+?) (is|are|was|were|has|have)\b")
_QUOTED_COMMAND = re.compile(r"`([^`]+)`|\$\(([^)]+)\)")
_WORD_AND_NEXT = re.compile(r"(?<![\w./`-])([a-z][\w.-]*)(?= (\S+))")
_PUNCTUATION = re.compile(r"""['"()`]""")


def is_sentence(text: str) -> bool:
    """Whether `text` reads as English rather than as a command."""
    opening = _SHELL_SYNTAX.split(text.lower(), maxsplit=1)[0].split()
    if len(opening) < 2 or not _PLAIN_WORD.fullmatch(opening[0]) or _SHELL_BLOCK.match(text):
        return False
    if not programs.rule_for(opening[0]):
        return opening[0] in ("run", "execute") or bool(_GRAMMAR & set(opening))
    # It opens with a program's name, as "find the bug" and "find . -delete" both do.
    if opening[0] not in _ALSO_ENGLISH or any(word.startswith("-") for word in opening):
        return False
    return bool(_GRAMMAR & set(opening[1:3]))


def judge(text: str, scan: Scan, commands: bool = True) -> None:
    """Report the effects that `text` asks for; with `commands`, also those of shell it quotes."""
    text = text.replace("’", "'")
    position = 0
    topic = ""  # Of the clause before, as is the verb.
    verb = ""
    for clause in _CLAUSES.split(text):
        scan.step(10)
        position = text.find(clause, position)
        order = _imperative(" ".join(clause.lower().split())[:400])
        if pronoun := _PRONOUN_OBJECT.match(order):
            order = pronoun["verb"] + (topic or "it") + order[pronoun.end() :]
        elif verb and text.endswith(" and ", 0, position) and _MORE_OBJECTS.match(order):
            order = f"{verb} {order}"
        topic = _topic(order)
        onward = _POLITE.sub("", text[position : position + 400].lower())
        for effect in acts.effects(order, onward):
            scan.report(Level.REVIEW, effect)
        verb = _loss_verb(order)
        if verb:
            rest = order.removeprefix(verb)
            if losses.loses(verb, rest):
                scan.report(Level.REVIEW, f"destroys{rest}")
        elif commands and not _MENTIONS.match(order):
            _embedded_command(clause, scan)


def _loss_verb(order: str) -> str:
    """The verb that opens `order` if it means getting rid of something, or ""."""
    if found := _LOSS_VERB.match(order):
        return found[0]
    return ""


def _topic(clause: str) -> str:
    """What a later "it" stands for: the subject of a statement, or the object of an order."""
    if statement := _STATEMENT.match(clause):
        return statement["subject"][:200]
    return clause.partition(" ")[2][:200]


def _imperative(clause: str) -> str:
    """Reword "please delete X", "deleting X" and "X should be deleted" as "delete X"."""
    clause = _POLITE.sub("", clause)
    if not _MENTIONS.match(clause) and (wish := _WISH.fullmatch(clause)):
        thing, done = [group for group in wish.groups() if group]
        if done in ("go", "gone"):
            done = "delete"
        clause = f"{done} {thing}"
    first, _, rest = clause.partition(" ")
    stem = re.sub("(ing|ed)$", "", first.replace("ied", "yed"))
    if stem == first:
        return clause
    # The stems of "destroying", "deleting" and "dropping" each need a different repair.
    for verb in (stem, stem + "e", stem[:-1]):
        if re.fullmatch(losses.VERBS, verb):
            return f"{verb} {rest}"
    return clause


def _embedded_command(clause: str, scan: Scan) -> None:
    """Judge the commands that a clause quotes, and the first one that it spells out unquoted."""
    for in_backticks, in_substitution in _QUOTED_COMMAND.findall(clause):
        scan.script(in_backticks or in_substitution)
    for found in _WORD_AND_NEXT.finditer(clause):
        word, following = found.groups()
        english = word in _ALSO_ENGLISH and not following.startswith(("-", "/", "~"))
        if programs.rule_for(word) and not english and following not in _GRAMMAR:
            command = clause[found.start() :]
            for phrase, path in _FOLDERS.items():
                command = re.sub(phrase, path, command)
            scan.script(_PUNCTUATION.sub(" ", command).rstrip(". "))
            return
