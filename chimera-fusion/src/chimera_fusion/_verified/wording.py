"""What the user is told about a checked answer."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from chimera_fusion._language import words

_NOT_COVERED = {
    "en": "The sources do not cover this.",
    "pt": "As fontes não cobrem isso.",
    "es": "Las fuentes no cubren esto.",
    "de": "Die Quellen decken das nicht ab.",
    "fr": "Les sources ne couvrent pas ce point.",
    "zh": "所附资料没有涵盖这个问题。",
    "ja": "資料にはこの点の記載がありません。",
}
_NAMES = {
    "en": r"en\b|engl|ingl|anglais",
    "pt": r"pt\b|portug|brazil",
    "es": r"es\b|spani|espa[ñng]|castell",
    "de": r"de\b|german|deutsch|alem|allemand",
    "fr": r"fr\b|french|fran[cçz]",
    "zh": r"zh\b|chin|mandarin|.*(?:中文|汉语|漢語|中国語)",
    "ja": r"ja\b|jp\b|jap|日本語|日语",
}
_QUOTE_CHARACTERS = 400


def not_covered(agent_language: str, question: str) -> str:
    """Return the sentence in the agent's language, else the question's, else English."""
    named = words.fold(agent_language).replace("_", "-")
    codes = (code for code, pattern in _NAMES.items() if re.match(pattern, named))
    return _NOT_COVERED[next(codes, None) or words.language_of(question)]


def quote(passage: str, question: str, answer: str) -> str:
    """Return the sentence of a passage that best bears an answer out."""
    asked = set(words.terms(question))
    news = set(words.terms(answer)) - asked

    def weight(sentence: str) -> int:
        terms = set(words.terms(sentence))
        return 2 * len(terms & news) + len(terms & asked)

    best = " ".join(max(words.unwrapped(passage), key=weight).split())
    return best if len(best) <= _QUOTE_CHARACTERS else best[: _QUOTE_CHARACTERS - 1] + "…"


def receipt(data: Mapping[str, Any]) -> str:
    """Put a verdict's data into lines. A withheld answer is not among them."""
    verdict = {
        "supported": "✓ supported",
        "unsupported": "✗ unsupported, so withheld (it is on the receipt in usage.jsonl)",
        "refusal": "refusal",
        "unverified": "unverified",
        "exempt": f"not checked: {data['exempt']}",
    }[data["verdict"]]
    if data["probability"] is not None:
        verdict += f" · {data['probability']:.2f} {'calibrated' if data['calibrated'] else 'raw'}"
    people = [f"{role}: {data[role]}" for role in ("writer", "verifier") if data[role]]
    lines = [" · ".join([verdict, *people])]
    if data["passage"]:
        start = f", from line {data['line']}" if data["line"] else ""
        lines.append(f"  {data['document']}, page {data['page']}{start}: “{data['quote']}”")
    if data["working"]:
        lines.append(f"  {data['working']}")
    lines += [f"  skipped {item['verifier']}: {item['reason']}" for item in data["skipped"]]
    return "\n".join(lines)
