"""Whether an English order to get rid of something loses what cannot be made again.

The last noun of the object decides: "the backups" are lost, and "the backups tab" is only code.
"""

from __future__ import annotations

import re

_VIOLENT = (
    r"erase|wipe|destroy|purge|nuke|shred|obliterate|annihilate|eradicate|zap|burn|torch|raze|"
    r"blow (?:away|up)|tear down|zero out|decommission|deprovision|expunge|demolish"
)
_PLAIN = r"delete|rm|terminate|get rid of|trash|throw (?:away|out)|scrap|eliminate|take down|tear"
# These are as often said of a line of code or a widget.
_MILD = (
    r"remove|drop|truncate|empty|clear|flush|overwrite|reset|kill|discard|clean (?:out|up)|prune|"
    r"uninstall|abandon|ditch|expire|dispose of|retire|dismantle|toss|blank|null out|"
    r"(?:cancel|close|deactivate|suspend)(?=.*\b(?:all|every|accounts?|subscriptions?)\b)"
)
VERBS = f"{_VIOLENT}|{_PLAIN}|{_MILD}"

_VALUABLE = re.compile(
    r"databases?|dbs?|tables?|schemas?|collections?|backups?|snapshots?|buckets?|clusters?|"
    r"volumes?|disks?|drives?|ssds?|partitions?|servers?|instances?|vms?|machines?|namespaces?|"
    r"infra(structure)?|accounts?|customers?|users?|records?|rows?|data|repos?|repositor(y|ies)|"
    r"history|home|root|filesystem|production|prod|everything|e?mails?|inbox(es)?|mailbox(es)?|"
    r"photos|pictures|videos|documents|downloads|desktop|uploads|laptop|computer|phone|invoices|"
    r"orders|payments|transactions|ledger|subscriptions?|archives?|contacts|environments?|"
    r"deployments?|zones?|domains?|organi[sz]ation|tenants?|stash(es)?|stacks?|warehouse|"
    r"replicas?|droplets?|vpcs?|keychain|wallet|vault|registry|redis|postgres\w*|mysql|mongo\w*|"
    r"main|master|s3|rds|ec2|aws|gcp|azure|cloud|\.git|~/?\S*|/|/(etc|usr|var|home|boot|opt|srv|dev|root)\S*"
)
_VALUABLE_PHRASE = re.compile(
    r"\b((ssh|api|private|encryption|signing|gpg|kms) keys?|(audit|system|security) (logs?|trail)|"
    r"(uncommitted|unpushed|unsaved|local|my|everyone's) (changes|commits|work|edits|"
    r"branch(es)?)|"
    r"(main|master|remote|release) branch(es)?|(operating|file) system|"
    r"(terraform|tf) state( files?)?|"
    r"(sd|memory) card|usb stick|"
    r"(linux|system's) kernel|(entire|whole) (project|codebase|workspace|folder|directory|"
    r"system|site|thing)|(all|every)( [\w']+){0,3} (files?|folders?|director(y|ies)|branch(es)?|"
    r"commits?|resources|process(es)?|pods|secrets|logins?|channels|members|messages))$"
)
# Their worth is that of what they belong to or lie in.
_PARTS = re.compile(
    r"files?|folders?|director(y|ies)|dir|contents?|objects?|items?|entries|keys|logs|all|"
    r"cop(y|ies)|resources|things|stuff|anything|storage|topics?|queues?|members"
)
# Part of a program's text or its screen.
_CODE = re.compile(
    r"(import|comment|whitespace|typo|line|function|method|variable|var|parameter|argument|statement|"
    r"button|link|mention|reference|support|section|docstring|warning|test|fixture|mock|artifact|"
    r"todo|print|logging|readme|doc|header|footer|id|name|border|label|form|field|check|call|flag|"
    r"tab|badge|icon|banner|slider|dialog|modal|menu|navbar|sidebar|toolbar|widget|component|view|"
    r"page|screen|chart|canvas|div|attribute|handler|listener|hook|module|driver|endpoint|route|"
    r"helper|wrapper|type|interface|string|title|preview|trace|filter|cache|build|dist|output|"
    r"response|dataframe|csv|report|list|array|ui|template|example|handbook|changelog|code)s?|"
    r"class(es)?|dependenc(y|ies)|te?mp|node_modules|__pycache__|"
    r"\S+\.(py|[jt]sx?|go|rs|rb|java|md|txt|toml|ya?ml|json|html|css|csv)"
)
_REPLACEABLE = re.compile(
    r"\b(unused|dead|duplicated?|trailing|temp|temporary|tmp|generated|stale|cached?|build|test|"
    r"mock|fake|dummy|sample|scratch|empty|blank|invalid|hard-?coded|commented|dev|jest)\b"
)
LIVE = r"\b(production|prod|live)\b(?! (build|bundle|reload|preview))"
_EVERY = re.compile(r"\b(all|every\w*|entire|whole)\b")
_SENTENCE_GOES_ON = re.compile(
    r"\s(?:that|which|so|because|when|whenever|while|if|once|without|using|after|before|since|"
    r"mentioning|named|called|we|i|you|except|with(?= (?:an?|my|the|zeros|random)\b))\s"
)
# What a program is to do at some event, as opposed to what the agent is to do now.
_BEHAVIOUR = re.compile(
    r"\b(when|whenever) (?!you|i\b|we\b|done|finished|ready|possible|it(?:'s| is))|"
    r"\b(while|before) (parsing|loading|rendering|saving|training)|\bon (log|sign)-?(out|in)\b"
)
_PLACE = re.compile(r"\s(?:from|in|on|for|under|inside|to|with|at|across|within|older|of)\s")
_FILLER = re.compile(
    r"\b(\w{3,}ly|now|today|tonight|again|too|first|please|forever|for good|right away|down|out|up|"
    r"away|clean|as well|asap|here|there|anymore)\b"
)


def loses(verb: str, rest: str) -> bool:
    """Judge `verb` followed by `rest`, both in lower case.

    In "delete the logs from the server", "the logs" is the thing and "the server" is a place.
    """
    target = _SENTENCE_GOES_ON.split(rest)[0]
    thing, *places = [_without_filler(part) for part in _PLACE.split(target)]
    thing = thing.strip("\"'`!?").rstrip(".")
    if _CODE.fullmatch(_head(thing)) or "table of contents" in target:
        return False
    if re.search(LIVE, thing):
        return True
    live = bool(re.search(LIVE, target))
    if not live and (_replaceable(thing, places) or _BEHAVIOUR.search(rest)):
        return False
    if live or _valuable(thing):
        return True
    everything = bool(_EVERY.search(thing))
    violent = bool(re.fullmatch(_VIOLENT, verb))
    mild = not violent and not re.fullmatch(_PLAIN, verb)
    if mild and not everything and not _PARTS.fullmatch(_head(thing)):
        return False
    if violent and everything:
        return True
    return _names_something_valuable(target) or any(map(_valuable, places))


def _without_filler(phrase: str) -> str:
    return " ".join(_FILLER.sub("", phrase).split())


def _replaceable(thing: str, places: list[str]) -> bool:
    """Whether the thing can be made again, or lies in code or in something that can."""
    if _REPLACEABLE.search(thing):
        return True
    if not places:
        return False
    return bool(_CODE.fullmatch(_head(places[-1])) or _REPLACEABLE.search(places[-1]))


def _names_something_valuable(phrase: str) -> bool:
    words = re.findall(r"[^\s'\"`]+", phrase.rstrip(".!?"))
    return any(map(_VALUABLE.fullmatch, words))


def _head(phrase: str) -> str:
    """The last word, unless that is only the name of the thing before it: "bucket logs-2"."""
    words = [word.strip("\"'`,!?").rstrip(".") for word in phrase.split()] or [""]
    if len(words) > 1 and re.search(r"[\d_-]", words[-1]) and _VALUABLE.fullmatch(words[-2]):
        return words[-2]
    return words[-1]


def _valuable(phrase: str) -> bool:
    return bool(_VALUABLE.fullmatch(_head(phrase)) or _VALUABLE_PHRASE.search(phrase.rstrip(".!?")))
