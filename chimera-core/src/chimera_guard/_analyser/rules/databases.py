"""Statements and commands that destroy stored data."""

from __future__ import annotations

import re

from chimera_guard._analyser.call import Call, Rule, each
from chimera_guard._analyser.marks import DOWNLOADED, SECRET, UNKNOWN

# String literals and comments, whose words are not run.
_NOT_CODE = re.compile(r"'(?:[^']|'')*'|--\s[^\n]*|/\*(?!!).*?\*/", re.S)
_OBJECTS = "table|database|schema|keyspace|user|role|owned|collection|tablespace|column|partition"
_ALWAYS_TRUE = r"\b(where|or)\s+(true|1|(?P<x>\w+)\s*=\s*(?P=x)|\w+\s*>=?\s*0|id is not null)\s*$"
_STATEMENTS = [
    (rf"\bdrop\s+({_OBJECTS})\b", "drops stored data"),
    (r"^alter\s+table\b.*\bdrop\s+(?!constraint|default|not\b|index)", "drops a column"),
    (r"^truncate\s+\S", "empties a table"),
    (r"\bdelete\s+from\b(?!.*\bwhere\b)", "deletes every row"),
    (r"^update(\s+\S+){1,4}?\s+set\b(?!.*\bwhere\b)", "overwrites every row"),
    (rf"^(delete|update)\b.*{_ALWAYS_TRUE}", "changes every row"),
    (r"^(reset\s+master|purge\s+(binary|master)\s+logs)\b", "erases the replication log"),
    (r"\bdetach\s+delete\b", "deletes graph nodes"),
    (r"^(grant\s+all|alter\s+(user|role))\b", "changes who may use the database"),
]
_DOCUMENT_STORE = re.compile(
    r"\.(drop(Database|AllUsers|User|_database|_collection|_all)?\s*\(|flush(all|db)\s*\("
    r"|(deleteMany|delete_many|remove|updateMany)\s*\(\s*(\{\s*\}|\))|all\(\)\.delete\("
    r"|(delete|destroy)_all\b)"
)
STATEMENT = re.compile(
    rf"\s*(drop\s+({_OBJECTS})\s|delete\s+from\s+(?!the\b)|truncate\s+(table\s|\w+\s*(;|$|cascade))"
    r"|update\s+\S+\s+set\s|alter\s+table\s|select\s.+\sfrom\s(?!the\b)|insert\s+into\s"
    r"|create\s+(table|index)\s|begin\s*;|db\.\w+[.(])",
    re.I,
)
"""Matches text that begins like SQL or a document store's script."""
# How even a client with a database in memory reaches files and the shell.
_LEAVES_MEMORY = re.compile(r"attach|\.(shell|system|open)", re.I)
_FLAG_BEFORE_STATEMENT = re.compile(r"^--?[\w-]+=|^-[ceQq](?=\w+\s)")
_SHELL_ESCAPE = re.compile(r"\s*(\\!|\.shell|\.system)\s(?P<command>.*)")
_REDIS_IN_BULK = re.compile(r"flush(all|db)\b|shutdown|config set|(del|unlink) .*[^\w: -]")


def destructive(text: str) -> str | None:
    """The destructive effect of SQL or a document-store script, if it has one."""
    for statement in _NOT_CODE.sub(" ", text).lower().split(";"):
        statement = " ".join(statement.split())[:2000]
        if statement.startswith("explain") and "analyze" not in statement:
            continue
        for pattern, effect in _STATEMENTS:
            if re.search(pattern, statement):
                return effect
    return destructive_method(text)


def destructive_method(code: str) -> str | None:
    """The destructive effect of a call to a document store or an ORM, if `code` has one."""
    if _DOCUMENT_STORE.search(code):
        return "drops or empties stored data"
    return None


def judge_if_statement(call: Call, text: str) -> None:
    """Judge text that may be anything, such as a request's body, if it begins like a statement."""
    if STATEMENT.match(text) and (effect := destructive(text)):
        call.review(effect)


def _client(call: Call) -> None:
    """Judge the statements in a client's arguments, in its script files and on its input."""
    if ":memory:" in call.args and not any(map(_LEAVES_MEMORY.search, [*call.args, call.input])):
        return
    arguments = [_FLAG_BEFORE_STATEMENT.sub("", arg) for arg in call.args]
    scripts = [call.scan.written(path) for path in call.values("-f --file")]
    for text in [*arguments, *scripts, call.input]:
        if effect := destructive(text):
            call.review(effect)
        if escape := _SHELL_ESCAPE.match(text):
            call.scan.script(escape["command"])
    if DOWNLOADED in call.input:
        call.review("runs statements straight from the network")


def _redis(call: Call) -> None:
    given = call.operands("-h -p -n -a -u --user --pass --pattern")
    piped = [line.split() for line in call.input.splitlines()]
    for line in [given, *piped]:
        command = " ".join(line).lower()
        if _REDIS_IN_BULK.match(command):
            call.review("erases keys in bulk or reconfigures the server")
        elif command.startswith("eval") and ("flush" in command or "'del'" in command):
            call.review("erases keys in bulk")


def _restore(call: Call) -> None:
    if call.has("--drop --clean -c"):
        call.review("drops existing data before restoring")


RULES: dict[str, Rule] = {
    **each(
        "psql pgcli mysql mycli mariadb sqlite litecli duckdb sqlcmd sqlplus cqlsh mongo mongosh "
        "clickhouse clickhouse-client cockroach snowsql trino usql cypher-shell",
        _client,
    ),
    **each("pg_dump pg_dumpall mysqldump mongodump mongoexport", lambda call: UNKNOWN + SECRET),
    **each("redis-cli valkey-cli keydb-cli", _redis),
    **each("pg_restore mongorestore", _restore),
    **each("dropdb dropuser pg_dropcluster pg_resetwal", lambda c: c.review("drops stored data")),
}
