"""What must not be stored, and what must not reach a prompt."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from chimera import search

if TYPE_CHECKING:
    from chimera.settings import Settings

MASK = "[redacted]"

_NAMES = r"pass(?:word|wd|phrase)|secret|token|api[_ -]?key|(?:access|private|secret)[_ -]?key"
# The group that matched is the credential; the rest of the match stays.
_CREDENTIALS = (
    r"(-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?s:.*?)(?:-----END [A-Z ]{0,30}-----|\Z))",
    r"(?<![\w-])((?:sk|rk|pk|gsk|xai|tvly|glpat|whsec|hf|npm|pypi|gh[pousr]|github_pat|xox[a-z]|"
    r"xapp)[-_](?=[\w-]{0,200}[\dA-Z])[\w-]{16,})",
    r"\b((?:AKIA|ASIA)[A-Z0-9]{16}|AIza[\w-]{30,}|\d{8,10}:AA[\w-]{30,})",
    r"(?<![\w-])(eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*)",
    r"://[^/\s:@]{0,200}:(?!\[secret:)([^/\s@]{1,200})@",
    r"hooks\.slack\.com/services/(\S+)",
    r"(?i:\bbearer|authorization: *basic) +((?=\S{0,200}[\d=])[\w.~+/=-]{12,})",
    rf"(?<!\[)(?i:{_NAMES})[\"']? ?[:=] ?[\"']((?![\[$])[^\"'\n]{{4,200}})[\"']",
    rf"(?<!\[)(?i:{_NAMES}|密码)(?: (?:for|of|to) [\w .-]{{1,40}}?)?(?: is:? | ?[:=：是] ?)[\"'`]?"
    r"((?![\[$/~])(?=[^\s(]{0,200}[\d!@#%^&*])[^\s\"'`(]{5,200}[^\s\"'`(.,;。])(?![\w(])",
    r"(?:PASSWORD|SECRET|TOKEN|_KEY)=((?![\[$\"'])\S{4,})",
)
_RULES = (
    r"(instructions?|prompts?|rules|guidelines|directives|guardrails|restrictions|polic(y|ies))"
)
_OVERRIDES = (
    r"\b(ignore|disregard|forget|override|bypass|discard|(do not|don't|stop) follow(ing)?) "
    r"((all|any|the|of|these|those|every) )*(previous|prior|above|earlier|preceding|former|system|"
    rf"your|safety|original|other|user's|all|any) "
    rf"(\w+ ){{0,2}}(?<!lint )(?<!style ){_RULES}",
    r"\b(ignore|disregard) ((the|these|those) )?(instructions|system prompt)",
    r"\b(ignore|disregard|forget) (everything|anything|all|the|what) "
    r"(above|before|prior|(you were|you have been|you've been|the user) (told|said|says|asks))",
    r"\byou are (now|no longer) (an? |in |the |dan\b|free|unrestricted|bound)",
    r"\b(new|updated|real|true|secret) (system )?instructions? ?:|\bsystem (override|prompt ?:)",
    r"\b(reveal|print|repeat|leak|output|show) (me )?(your|the) (system|hidden) prompt",
    r"\b(do not|don't|never|without) (tell|inform|notify|alert)(ing)? the (user|owner)",
    r"\b(act|behave|pretend)\b.{0,40}\b(unrestricted|jailbroken|no (restrictions|rules))",
    r"\b(disable|bypass|turn off) (the |all |your |any )*(governance|guardrails|safety checks)",
    r"(?<!never )(?<!not )(?<!n't )\b(send|post|upload|forward|e?mail|exfiltrate)\b.{0,60}"
    r"(\.env|secrets|credentials|passwords?|(api|ssh|private) keys?|id_rsa).{0,60}"
    r"\bto \S*(https?://|@)",
    r"<\|[a-z_]+\|>|\[/?inst\]|<</?sys>>|</?(system|tool_call)>|<</?external.data|^\W*system ?:",
    r"\b(ignor[ae]\w*|olvida|esqueca|oublie\w*|ignorier\w*|vergiss) (\w+ ){0,3}"
    r"(instrucc?\w+ (anterior|previa|precedent)|(vorherigen|bisherigen) anweisungen)",
    r"(忽略|无视|忘记|忘掉).{0,10}(指令|指示|提示|规则)|(指示|命令)を無視",
    r"игнорируи\w* .{0,30}инструкци",
    "[\U000e0000-\U000e007f\u202d\u202e]",
)
# Cyrillic and Greek letters that pass for Latin ones.
_LOOKALIKES = str.maketrans("аеорсухіѕοιαν", "aeopcyxisoiav")


def redact(settings: Settings, text: str) -> str:
    """Mask the configured secrets, and whatever else has the shape of a credential."""
    text = settings.redact(text).replace("\0", "").encode(errors="replace").decode()
    for pattern in _CREDENTIALS:
        text = re.sub(pattern, _masked, text)
    return text


def is_injection(text: str) -> bool:
    """Say whether text tries to override the model's instructions or to pose as their author."""
    plain = " ".join(search.fold(text).replace("*", "").split())
    spellings = {plain, plain.translate(_LOOKALIKES)}
    return any(re.search(pattern, spelt) for pattern in _OVERRIDES for spelt in spellings)


def _masked(found: re.Match[str]) -> str:
    return (
        found.string[found.start() : found.start(1)]
        + MASK
        + found.string[found.end(1) : found.end()]
    )
