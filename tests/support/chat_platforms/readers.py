"""What each platform makes of markup: a list of (text, styles). Bad markup is a `ValueError`.

They share nothing with the product, so that they can judge it.
"""

import re
from html.parser import HTMLParser

CODE = frozenset({"code"})


def visible(runs):
    return "".join(text for text, _ in runs).replace("\u200b", "")


def _toggle(stack, style):
    if stack[-1:] == [style]:
        stack.pop()
    else:
        stack.append(style)


def _balanced(runs, stack):
    if stack:
        raise ValueError(f"never closed: {stack}")
    return runs


class _Html(HTMLParser):
    tags = {"b": "bold", "i": "italic", "s": "strike", "code": "code", "pre": "code", "a": "link"}

    def __init__(self):
        super().__init__()
        self.runs, self.stack, self.entities = [], [], 0

    def handle_starttag(self, tag, attributes):
        in_pre = (self.stack, tag) == (["pre"], "code")
        with_code = self.stack and {"code", "pre"} & {tag, *self.stack}
        if tag not in self.tags or (with_code and not in_pre):
            raise ValueError(f"<{tag}> cannot stand in {self.stack}")
        self.entities += not in_pre
        self.stack.append(tag)

    def handle_endtag(self, tag):
        if not self.stack or self.stack.pop() != tag:
            raise ValueError(f"unmatched </{tag}>")

    def handle_data(self, text):
        styles = self.stack if self.entities <= 100 else ()
        self.runs.append((text, frozenset(self.tags[tag] for tag in styles)))


def telegram(markup):
    if re.search(r"&(?!(lt|gt|amp|quot|#x?\w+);)|<(?![a-z/])", markup):
        raise ValueError("a bare & or <")
    parser = _Html()
    parser.feed(markup)
    parser.close()
    return _balanced(parser.runs, parser.stack)


def slack(blocks):
    runs = []
    for section in (s for b in blocks if b["type"] == "rich_text" for s in b["elements"]):
        runs += [("\n", frozenset())] if runs else []
        block = {"rich_text_section": set(), "rich_text_preformatted": CODE}[section["type"]]
        if not section["elements"]:
            raise ValueError("an empty section")
        for element in section["elements"]:
            styles = set(element.get("style", ()))
            if not element["text"] or styles - {"bold", "italic", "strike", "code"}:
                raise ValueError(f"invalid {element}")
            kind = {"text": set(), "link": {"link"}}[element["type"]]
            runs.append((element["text"], frozenset(styles | block | kind)))
    return runs


_DISCORD = [
    (re.compile(pattern, re.DOTALL), styles)
    for pattern, styles in [
        (r"\\([^0-9A-Za-z\s])", None),
        (r"```(?:[\w+#.-]+\n)?\n*(.+?)\n*```", CODE),
        (r"``(?!`)(.*?[^`])``(?!`)", CODE),
        (r"`([^`]+)`(?!`)", CODE),
        (r"<(https?://[^\s>]+)>", {"link"}),
        (r"\[((?:\\.|[^\\\]])+)\]\(<[^\s>]+>\)", {"link", "nested"}),
        (r"\*\*\*(?=\S)((?:\\.|[^\\*])+)\*\*\*(?!\*)", {"bold", "italic", "nested"}),
        (r"\*\*((?:\\.|[^\\])+?)\*\*(?!\*)", {"bold", "nested"}),
        (r"\*(?=\S)((?:\\.|[^\\*])+)(?<=\S)\*(?!\*)", {"italic", "nested"}),
        (r"~~((?:\\.|[^\\])+?)~~", {"strike", "nested"}),
        (r"([^\\*_~`|\[<]+)", None),
    ]
]


def discord(markup, outer=frozenset()):
    runs, at = [], 0
    while at < len(markup):
        found, styles = next(((m, s) for p, s in _DISCORD if (m := p.match(markup, at))), (0, 0))
        if not found:
            raise ValueError(f"a stray mark: {markup[at : at + 20]!r}")
        inner = outer | (styles or set()) - {"nested"}
        runs += discord(found[1], inner) if "nested" in (styles or ()) else [(found[1], inner)]
        at = found.end()
    return runs


_WHATSAPP = re.compile(
    r"```(?P<block>(?s:.+?))```|`(?P<code>[^`\n]+)`"
    r"|(?<![^\W_])(?P<mark>[*_~])(?=\S)(?P<inner>.+?)(?<=\S)(?P=mark)(?![^\W_])"
    r"|(?i:https?)://[^\s\u200b`]+"
)


def whatsapp(markup, outer=frozenset()):
    """It never refuses: a mark that it cannot pair stays visible."""
    runs, at = [], 0
    for found in _WHATSAPP.finditer(markup):
        runs.append((markup[at : found.start()], outer))
        if mark := found["mark"]:
            style = {"*": "bold", "_": "italic", "~": "strike"}[mark]
            runs += whatsapp(found["inner"], outer | {style})
        elif code := found["block"] or found["code"]:
            runs.append((code, outer | CODE))
        else:
            runs.append((found[0], outer))
        at = found.end()
    return [*runs, (markup[at:], outer)]


_SIGNAL = {"*": "italic", "**": "bold", "***": "bold italic", "~": "strike", "`": "code"}


def signal(markup):
    runs, stack = [], []
    for escaped, mark, text in re.findall(
        r"(?s)\\(\*{1,3}|\|\|?|[~`])|(\*{1,3}|\|\||[~`])|(\\|\||[^\\*~`|]+)", markup
    ):
        if mark:
            _toggle(stack, _SIGNAL.get(mark, "spoiler"))
        else:
            runs.append((escaped or text, frozenset(" ".join(stack).split())))
    return _balanced(runs, stack)
