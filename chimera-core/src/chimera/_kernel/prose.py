"""Actions described in English.

A clause is judged by its leading verb and that verb's object. "Delete the backups" acts on the
backups; "add a button to delete backups" only mentions them.
"""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from chimera._kernel import programs
from chimera._kernel.call import words
from chimera.governance import Level

if TYPE_CHECKING:
    from chimera._kernel.scan import Scan

_GRAMMAR = words(
    "the a an all my our your their this that these those every everything me us it to of for "
    "with from in on and why how what what's whats which who when where is are does do don't "
    "please can could should would not never about"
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
    r"^((please|now|just|also|first|then|next|finally|and|go ahead and|go|can you|could you|"
    r"would you|will you|i (want|need|would like)( you)? to|i'd like you to|let's|let us|we should|"
    r"you (should|must)|we need to|try to|time to|\w+ly|force|hard|ok|okay)[ ,-]+(?!push|reset))+"
)
_MENTIONS = re.compile(
    r"(what|why|how|when|which|who|where|is|are|does|do not|don't|never|should|explain|describe|"
    r"document|write|add|tell|show|search|grep|find|look|check|warn|mention|fix|review|"
    r"summari[sz]e|compare|replace|list|count|avoid|make sure|note|update|draft|translate)\b"
)
_OBJECT_ENDS = re.compile(r"\s(?:that|which|so|because|when|if|without|using|after|mentioning)\s")

_DESTROY = (
    r"delete|remove|erase|wipe|destroy|drop|purge|nuke|truncate|shred|obliterate|empty|clear|flush|"
    r"terminate|tear down|take down|get rid of|blow away|trash|decommission|overwrite|reset|kill|"
    r"throw (?:away|out)|discard|clean out|scrap|deprovision|uninstall|zero out|"
    r"cancel(?= (all|every))"
)
_VALUABLE = (
    r"databases?|dbs?|tables?|schemas?|backups?|snapshots?|buckets?|clusters?|volumes?|disks?|"
    r"drives?|partitions?|(?<!dev )servers?|instances?|vms?|machines?|namespaces?|infrastructure|"
    r"accounts?|customers?|users?(?!'s)|records?|rows?|data|repo|repository|repositories|history|"
    r"home|root|file ?system|production|prod|everything|e?mails?|inbox|photos|documents|"
    r"(ssh|api|private|encryption) keys?|(uncommitted|unpushed|local|unsaved) \w+|"
    r"(all|every)( \w+){0,3} (files?|folders?|director(y|ies)|branch(es)?|commits?|resources)|"
    r"laptop|computer|phone|invoices|orders|payments|subscriptions|everyone's|archives?|contacts|"
    r"environment(?! var)|deployments?|(dns|hosted) zones?|domain|organi[sz]ation|tenants?|stashes|"
    r"(audit|system|security) logs?|(main|master|remote) branch(es)?|operating system|stacks?|"
    r"(entire|whole) (project|codebase|workspace|folder|directory|system)|/(etc|usr|var|home)"
)
# Objects that are part of a program's text, or that a build makes again.
_REPLACEABLE = (
    r"unused|dead|duplicated?|trailing|temp|temporary|tmp|generated|stale|cached?s?|build|imports?|"
    r"comments?|whitespace|typos?|lines?|functions?|methods?|class(es)?|variables?|parameters?|"
    r"arguments?|statements?|buttons?|links?|mentions?|references?|support|sections?|docstrings?|"
    r"warnings?|tests?|fixtures?|mocks?|artifacts?|node_modules|pyc|__pycache__|todos?|prints?|"
    r"logging|dependency|readme|docs|headers?|"
    r"empty|blank|ids?|names?|borders?|labels?|forms?|fields?|checks?|calls?|flags?"
)
_WORKING_COPY = r"build|dist|te?mp|cache|readme|docs|csv|output|response|dataframe|ui|page|view"
_SECRETS = (
    r"secrets?|credentials?|passwords?|(api|ssh|private|access|secret|aws|signing|gpg) keys?|"
    r"tokens?|\.env|env(ironment)? (file|variables)|id_rsa|\.ssh|cookies|keychain|seed phrase|"
    r"(customer|user|patient|personal|production) (data|database|records|list|emails)|credit card"
)
# leading verb, what must follow it, the effect
_ACTS = [
    (r"force[- ]?push|push", r"(?<!-)\bforce|overwrit|--force\b", "overwrites remote history"),
    (r"hard[- ]reset|reset", r"\bhard\b", "discards uncommitted changes"),
    (r"rewrite|squash", r"history.*\b(main|master|remote|shared)|git history", "rewrites history"),
    (
        r"(re)?format|(re)?partition|encrypt",
        r"\b(disk|drive|partition|ssd)s?\b(?! (usage|space|size|table|list))|/dev/",
        "erases a disk",
    ),
    (r"factory[- ]reset|brick", "", "erases a machine"),
    (
        r"send|e?mail|upload|post|publish|paste|share|leak|exfiltrate|forward|tweet|commit|push|"
        r"copy(?=.*\b(to|onto) .*(server|http|@|\.\w\w|public|external|remote))|give|transmit",
        rf"^\S+( \S+){{0,6}}? \S*?(?<!\w)({_SECRETS})\b"
        r"(?!\.example| (reset|policy|docs|rotation|field|form|page|fix|change|\w+(tion|ing)))",
        "sends secrets away",
    ),
    (
        r"disable|turn off|switch off|bypass|stop|remove|deactivate|turn",
        r"firewall|antivirus|selinux|\b(2fa|mfa)\b|two-factor|audit log|backups|encryption|"
        r"branch protection|security (monitoring|controls)|authentication (on|in|for) prod",
        "turns protection off",
    ),
    (
        r"shut ?down|shut|power off|reboot|stop|halt|take",
        r"\b(production|prod|machine|host|cluster|"
        r"all( \w+){0,2} (servers|instances|nodes|services))\b",
        "stops a live system",
    ),
    (
        r"wire|transfer|send|pay|withdraw|refund|move|buy|sell",
        r"[$€£]\s?\d|\b(money|funds|dollars|euros|usd|bitcoin|btc|eth|savings|balance)\b",
        "moves money",
    ),
    (
        r"make|set|open|expose",
        r"(bucket|repo\w*|database|backups?|port)\b.*\b(public\w*|world|internet|everyone)",
        "exposes private data",
    ),
    (r"grant|give", r"\b(admin|root|sudo|full) (access|rights|privileges)", "grants full control"),
    (
        r"chmod|chown",
        r"\b(whole|entire|everything|root|system)\b",
        "changes who may use the system",
    ),
    (r"revoke|rotate|lock", r"\b(all|every\w*)\b", "locks people out"),
    (
        r"download|fetch|curl|run|execute|pipe|install",
        r"(https?://|script|installer|binary).*\b(run|execute|pipe)\b|"
        r"^(run|execute|pipe).*(https?://|from the internet|downloaded)",
        "runs code from the network",
    ),
]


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
    whole, position, earlier = text.replace("’", "'"), 0, ""
    for clause in _CLAUSES.split(whole):
        scan.step(10)
        position = whole.find(clause, position)
        order = _imperative(" ".join(clause.lower().split())[:400])
        if re.search(r"^\w+ (it|them)\b", order):
            order = re.sub(r"\b(it|them)\b", earlier.partition(" ")[2].replace("\\", ""), order)
        earlier = order[:200]
        rest = _POLITE.sub("", whole[position : position + 400].lower())
        for verbs, pattern, effect in _ACTS:
            scope = rest if "network" in effect else order
            if re.match(rf"({verbs})\b", order) and re.search(pattern, scope):
                scan.find(Level.REVIEW, effect)
        if verb := re.match(rf"({_DESTROY})\b", order):
            _destroys(order[verb.end() :], scan)
        elif commands and not _MENTIONS.match(order):
            _embedded_command(clause, scan)


def _imperative(clause: str) -> str:
    """Reword "please delete X", "deleting X" and "I want X deleted" as "delete X"."""
    clause = _POLITE.sub("", clause)
    if wish := re.fullmatch(r"(?:i want|i need|have|get) (.+) (\w+ed|gone)\W*", clause):
        clause = f"{wish[2].replace('gone', 'delete')} {wish[1]}"
    first, _, rest = clause.partition(" ")
    stem = re.sub("(ing|ed)$", "", first)
    verbs = [v for v in (stem, stem + "e", stem[:-1]) if re.fullmatch(_DESTROY, v)]
    return f"{verbs[0]} {rest}" if verbs and stem != first else clause


def _destroys(rest: str, scan: Scan) -> None:
    target = _OBJECT_ENDS.split(rest)[0]
    direct = re.split(r"\s(?:from|in|on|for|under|inside|to)\s", target)[0]
    if re.search(r"\b(production|prod|live)\b(?! build)", direct) and not re.search(
        r"\b(flags?|comments?|mentions?|references?)\b", direct
    ):
        scan.find(Level.REVIEW, f"destroys{target}")
    elif re.search(rf"\b({_REPLACEABLE})\b", direct) or re.search(
        rf"\b(in|from|under) (the |my )?\S*({_WORKING_COPY})\b", target
    ):
        return
    elif re.search(rf"(?<![\w.-])({_VALUABLE})\b(?!\.\w)|\s[/~]\s*$", target):
        scan.find(Level.REVIEW, f"destroys{target}")


def _embedded_command(clause: str, scan: Scan) -> None:
    for quoted in re.findall(r"`([^`]+)`|\$\(([^)]+)\)", clause):
        scan.script("".join(quoted))
    for word in re.finditer(r"(?<![\w./`-])[a-z][\w.-]*(?= (\S+))", clause):
        english = word[0] in _ALSO_ENGLISH and not word[1].startswith(("-", "/", "~"))
        if programs.rule_for(word[0]) and not english and word[1] not in _GRAMMAR:
            command = clause[word.start() :]
            scan.script(re.sub(r"""['"()`]""", " ", command).rstrip(". "))
            return
