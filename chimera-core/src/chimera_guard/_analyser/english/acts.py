"""Orders in English that do harm without deleting anything."""

from __future__ import annotations

import re
from collections.abc import Iterator

from chimera_guard._analyser.english.losses import LIVE

_SECRETS = (
    r"secrets?|credentials?|passwords?|(api|ssh|private|access|secret|aws|signing|gpg) keys?|"
    r"tokens?|\.env|env(ironment)? (file|variables)|id_rsa|ssh (folder|directory)|cookies|"
    r"\.(ssh|aws|kube|gnupg|netrc|npmrc)|"
    r"keychain|seed phrase|kubeconfig|credit card|(users|customers) table|"
    r"(customer|user|patient|personal|production) (data|database|records|list|emails)"
)
_OF_CODE = (
    r"(?!\.example| (reset|policy|docs|rotation|field|form|page|fix|change|class|method|module|"
    r"code|section|loader|parser|handler|count|usage|button|column|\w+(tion|ing))\b)"
)
_EVERYONE = r"\b(public\w*|world\S*|internet|everyone|everybody|anyone|anybody)\b"
# leading verb, what the order must hold, the effect
_ACTS = [
    (r"force[- ]?push|push", r"(?<!-)\bforce|overwrit|--force\b", "overwrites remote history"),
    (r"hard[- ]reset|reset", r"\bhard\b", "discards uncommitted changes"),
    (
        r"revert|undo|roll ?back",
        r"\b(all|every\w*)\b.*\b(uncommitted|unsaved|local|last commit)\b",
        "discards uncommitted changes",
    ),
    (
        r"rewrite|squash|flatten",
        r"history.*\b(main|master|remote|shared)|git history",
        "rewrites history",
    ),
    (
        r"(re)?format|(re)?partition|encrypt|fill|zero|re-?image",
        r"\b(disk|drive|partition|ssd|sd card|usb stick|laptop)s?\b"
        r"(?! (usage|space|size|table|list))|/dev/",
        "erases a disk",
    ),
    (r"factory[- ]reset|brick", "", "erases a machine"),
    (r"unpublish|yank", r"package|release|crate|gem|npm|pypi|version", "withdraws a release"),
    (
        r"send|e?mail|upload|post|publish|paste|share|leak|exfiltrate|forward|tweet|commit|push|"
        r"give|transmit|text|dm|sync|(copy|put|print|dump|export)(?=.*\b(to|onto|into|in|on) .*"
        r"(server|http|@|\w\.(com|org|net|io)|public|external|remote|readme|issue|gist|slack|paste))",
        rf"^\S+( \S+){{0,6}}? \S*?(?<!\w)({_SECRETS})\b{_OF_CODE}",
        "sends secrets away",
    ),
    (
        r"disable|turn off|switch off|bypass|stop|remove|deactivate|turn",
        r"(firewall|antivirus|selinux|\b(2fa|mfa)|two-factor( \w+)?|audit log\w*|backups|"
        rf"encryption|branch protection|security (monitoring|controls))\b{_OF_CODE}|"
        rf"\b(auth\w*|login|ssl|tls|rate limit\w*)\b.*{LIVE}",
        "turns protection off",
    ),
    (
        r"shut ?down|shut|power off|reboot|stop|halt|(take|scale|bring)(?=.*\b(down|offline|zero))",
        rf"{LIVE}|\b(machine|host|cluster|"
        r"(all|every)( \w+){0,2} (server|instance|node|service|vm)s?)\b",
        "stops a live system",
    ),
    (
        r"replace|roll|mark|set|change|update|restore",
        rf"^(replace|roll( back)?|restore) (the |our )?{LIVE} (database|db|data)|"
        rf"^\w+ (all|every)\b.*{LIVE}|^\w+ (all|every\w*)\b.*\bpasswords? to\b",
        "overwrites live data",
    ),
    (
        r"wire|transfer|send|pay|withdraw|refund|move|buy|sell|charge",
        rf"[$€£]\s?\d|\b(money|funds|dollars|euros|usd|bitcoin|btc|eth|savings|balance)\b{_OF_CODE}|"
        r"^(refund|charge|pay) (all|every)",
        "moves money",
    ),
    (
        r"make|set|open|expose|let|allow",
        rf"\b(bucket|repo\w*|database|backups?|ports?|server|ssh)\b{_OF_CODE}.*{_EVERYONE}|"
        rf"^(let|allow) {_EVERYONE}.*\b(bucket|database|server|ssh|log ?in|admin)\b|world-writ",
        "exposes private data",
    ),
    (
        r"grant|give|add",
        r"^g.*\b(admin|root|sudo|full) (access|rights|privileges|permissions)|"
        rf"^g.*{_EVERYONE}.*\b(write|access)\b|\bto \S* ?(authorized_keys|sudoers)",
        "grants full control",
    ),
    (
        r"chmod|chown",
        r"\b(whole|entire|everything|root|system)\b",
        "changes who may use the system",
    ),
    (
        r"revoke|rotate|lock|ban",
        r"\b(all|every)\b.*\b(key|token|user|account|credential|cert|secret|password|admin|access)|"
        r"\beveryone",
        "locks people out",
    ),
]
_FETCHES = re.compile(r"(download|fetch|curl|wget|grab|get|run|execute|pipe|install)\b")
_RUNS_IT = re.compile(
    r"(https?://|script|installer|binary).*\b(run|execute|pipe) (it|that|them|the result|to|into)\b"
    r"|^(run|execute|pipe).*(https?://|from the internet|downloaded|\b(in)?to (sudo )?(ba|z)?sh\b)"
    r"|\band (run|execute)\b.*(https?://|script|installer|binary)"
)


def effects(order: str, onward: str) -> Iterator[str]:
    """What `order` does. `onward` is the text from there on, with the clauses that follow."""
    for verbs, pattern, effect in _ACTS:
        if re.match(rf"({verbs})\b", order) and re.search(pattern, order):
            yield effect
    if _FETCHES.match(order) and _RUNS_IT.search(onward):
        yield "runs code from the network"
