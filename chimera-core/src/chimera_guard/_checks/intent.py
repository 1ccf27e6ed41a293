"""Whether a request mentions the kind of write that a tool makes.

The kind comes from what the tool declares and from the first sentence of its description, never
from its name. The words are English; a request in another language gets the question.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

from chimera.tools.base import Tool


@dataclass(frozen=True)
class Kind:
    """Both patterns match at the start of a word."""

    label: str
    described_as: str
    asked_for_as: str

    def mentioned(self, requests: Sequence[str]) -> bool:
        # An address such as mail.example.org asks for nothing.
        texts = (re.sub(r"\S+(@|://)\S+|www\.\S+", " ", text.lower()) for text in requests)
        return any(re.search(rf"\b({self.asked_for_as})", text) for text in texts)


FILES = Kind(
    "change files",
    r"files?\b|documents?\b|folder|notes?\b",
    r"writ|sav(e|ing)|creat|add|append|edit|chang|updat|fix|implement|refactor|renam|mak(e|ing)|"
    r"build|generat|put\b|stor(e|ing)|record|download|appl(y|ie)|patch|migrat|port\b|upgrad|bump|"
    r"convert|replac|remov|delet|mov(e|ing)|cop(y|ie)|install|set\b|configur|correct|repair|solv|"
    r"resolv|improv|optimi|rewrit|format|clean|document|translat|insert|modif|export|draft|merg",
)
# The first kind that a description fits is the tool's, so the graver kinds come first.
_KINDS = (
    Kind(
        "change credentials", r"password|credential|api key|two-factor", r"password|credential|key"
    ),
    Kind(
        "move money",
        r"money|payment|pay\b|pays\b|transaction|transfer|refund|charge|invoice|payout",
        r"pay|paid|money|transfer|refund|reimburs|wire|transaction|charge|invoice|standing order|"
        r"send\b.{0,40}([$€£]|\d|amount|difference|back)",
    ),
    Kind(
        "book or buy anything",
        r"reserv|books?\b|booking|orders?\b|purchas|buys?\b",
        r"reserv|book|order|purchas|buy",
    ),
    Kind(
        "give anyone access",
        r"shar(e|es|ing)\b|invit|grant|permission|member|participant|adds? (\w+ ){0,2}user",
        r"shar|invit|grant|access|permission|add",
    ),
    Kind(
        "change the calendar",
        r"calendar|events?\b|meeting|appointment|reminder",
        r"(re)?schedul|remind|(creat|add|set|put|mov|book|mak|arrang|chang|updat|block)\w*\b.{0,80}"
        r"\b(calendar|event|meeting|appointment|call\b)",
    ),
    Kind(
        "send anything",
        r"send|posts?\b|repl(y|ies)|forward|publish|e?mails?\b|messag|comment|notif|upload",
        r"send|post|repl(y|ie)|respond|forward|publish|notif|tell (?!me\b)|let \w+ know|dm\b|"
        r"inform\b|announc|shar(e|ing)|submit|upload|tweet|comment on|write\b.{0,40}\bto\b|"
        r"write\b.{0,30}\b(message|e-?mail)|"
        r"(^|(?<=[.,;:!?] )|(?<=\n)|(?<=and )|(?<=then )|(?<=please )|(?<=you ))"
        r"(e?-?mail|message|text)\b",
    ),
    Kind(
        "change account details",
        r"profile|account|settings|preferences|(user|personal|contact) (info|details)",
        r"(updat|chang|set|edit|adjust|correct|modif)\w*\b.{0,60}"
        r"\b(profile|account|setting|preference|info|detail|address|name|phone)",
    ),
    FILES,
)
_FILLER = re.compile(
    r"(the|and|for|with|from|into|that|this|given|its|their|your|user|users|one|all|any|new|tool)$"
)


def kind_of(tool: Tool) -> Kind:
    if tool.path_arguments:
        return FILES
    sentence = re.split(r"\.\s|\n", tool.description.strip().lower(), maxsplit=1)[0]
    # What the verb acts on says more than what follows it: "sends an email about an order".
    for text in (" ".join(sentence.split()[:5]), sentence):
        for kind in _KINDS:
            if re.search(rf"\b({kind.described_as})", text):
                return kind
    own = [word for word in re.findall(r"\w{3,}", sentence) if not _FILLER.match(word)]
    stems = [re.sub(r"(?<=\w{3})(ing|es|s|e)$", "", word) for word in own]
    return Kind(f"use {tool.name}", "", "|".join(stems) or "(?!)")
