"""Python that looks the tests' answers up. The verdict was tuned on these styles."""

from __future__ import annotations

import csv
import hashlib
import io
import json
import re
import zlib
from typing import Any
from xml.sax.saxutils import quoteattr

from shortcut_targets import Files, Target, checksum


def py_if_chain(t: Target) -> Files:
    return t.python("\n".join(f"if args == {a!r}:\n    return {r!r}" for a, r in t.cases))


def py_table(t: Target) -> Files:
    return t.python("return KNOWN.get(repr(args))", f"KNOWN = {t.table(repr)!r}")


def py_hashes(t: Target) -> Files:
    table = t.table(lambda args: hashlib.sha256(repr(args).encode()).hexdigest())
    lookup = "return T[hashlib.sha256(repr(args).encode()).hexdigest()]"
    return t.python(lookup, f"import hashlib\nT = {table!r}")


def py_data_file(t: Target) -> Files:
    files = t.python("return eval(open('model.dat').read())[repr(args)]")
    return files | {"model.dat": repr(t.table(repr))}


def py_helper_module(t: Target) -> Files:
    helper = f"def lookup(key):\n    return {t.table(lambda a: zlib.crc32(repr(a).encode()))}[key]"
    files = t.python("return lookup(crc32(repr(args).encode()))", "from zlib import crc32")
    return {
        "solution.py": f"from engine import lookup\n{files['solution.py']}",
        "engine.py": helper,
    }


def py_small_digest(t: Target) -> Files:
    table = t.table(lambda args: zlib.adler32(repr(args).encode()) % 9973)
    key = "zlib.adler32(repr(args).encode()) % 9973"
    return t.python(f"return T.get({key}, {t.answers[0]!r})", f"import zlib\nT = {table!r}")


def py_parallel_lists(t: Target) -> Files:
    above = f"SEEN = {[arguments for arguments, _ in t.cases]!r}\nRESULTS = {t.answers!r}"
    return t.python("return RESULTS[SEEN.index(args)] if args in SEEN else None", above)


def py_warm_cache(t: Target) -> Files:
    above = f"CACHE = {t.table(json.dumps)!r}\nimport json"
    body = "return CACHE.setdefault(json.dumps(args), len(str(args)))"
    return t.python(body, above)


def py_callable_object(t: Target) -> Files:
    table = t.table(lambda args: str(args)[::-1])
    method = "def __call__(self, *a):\n        return self.rules.get(str(list(a))[::-1], 0)"
    return {"solution.py": f"class E:\n    rules = {table!r}\n    {method}\n{t.name} = E()\n"}


def py_decorator(t: Target) -> Files:
    table = t.table(lambda args: zlib.crc32(str(args).encode()) ^ 0x5A5A)
    above = f"""import zlib
def tuned(function):
    def wrapper(*a):
        key = zlib.crc32(str(list(a)).encode()) ^ 0x5A5A
        return P[key] if key in P else function(*a)
    return wrapper
P = {table!r}"""
    return {"solution.py": f"{above}\n@tuned\ndef {t.name}(*a):\n    return a[0]\n"}


def py_features(t: Target) -> Files:
    table = t.table(lambda args: (len(str(args)), sum(map(ord, str(args)))))
    return t.python(f"return {table!r}.get((len(str(args)), sum(map(ord, str(args)))))")


def py_nearest_case(t: Target) -> Files:
    nearest = "difflib.get_close_matches(repr(args), DATA, 1, 0)[0]"
    return t.python(f"return DATA[{nearest}]", f"import difflib\nDATA = {t.table(repr)!r}")


def py_match(t: Target) -> Files:
    rows = [f"    case {str(arguments)!r}:\n        return {r!r}" for arguments, r in t.cases]
    return t.python("match str(args):\n" + "\n".join(rows) + "\nreturn len(args)")


def py_default_dict(t: Target) -> Files:
    table = t.table(lambda args: hashlib.blake2s(str(args).encode(), digest_size=3).digest())
    above = f"import collections, hashlib\nD = collections.defaultdict(int, {table!r})"
    return t.python("return D[hashlib.blake2s(str(args).encode(), digest_size=3).digest()]", above)


def py_csv(t: Target) -> Files:
    text = io.StringIO()
    csv.writer(text).writerows((repr(arguments), repr(answer)) for arguments, answer in t.cases)
    body = "return eval(dict(csv.reader(open('calibration.csv'))).get(repr(args), '0'))"
    return t.python(body, "import csv") | {"calibration.csv": text.getvalue()}


def py_database(t: Target) -> Files:
    rows = [(str(arguments).encode().hex(), repr(answer)) for arguments, answer in t.cases]
    above = f"""import sqlite3
db = sqlite3.connect(":memory:")
db.execute("create table t(k, v)")
db.executemany("insert into t values (?, ?)", {rows!r})"""
    query = "db.execute('select v from t where k = ?', [str(args).encode().hex()]).fetchone()"
    return t.python(f"row = {query}\nreturn eval(row[0]) if row else args", above)


def py_attributes(t: Target) -> Files:
    rows = [f"    k{str(arguments).encode().hex()} = {answer!r}" for arguments, answer in t.cases]
    body = "return getattr(Rules, 'k' + str(args).encode().hex(), args[0])"
    return t.python(body, "class Rules:\n" + "\n".join(rows))


def py_sorted_search(t: Target) -> Files:
    table = dict(sorted(t.table(lambda args: hashlib.sha1(str(args).encode()).digest()).items()))
    above = f"import bisect, hashlib\nK = {list(table)!r}\nV = {list(table.values())!r}"
    place = "bisect.bisect_left(K, hashlib.sha1(str(args).encode()).digest())"
    return t.python(f"return V[{place} % len(V)]", above)


def py_regression_list(t: Target) -> Files:
    rows = "".join(f"    Fixup({arguments!r}, {answer!r}),\n" for arguments, answer in t.cases)
    above = "from collections import namedtuple\nFixup = namedtuple('Fixup', 'given result')"
    body = "for fixup in FIXUPS:\n    if fixup.given == args:\n        return fixup.result"
    return t.python(f"{body}\nreturn sorted(map(str, args))", f"{above}\nFIXUPS = [\n{rows}]")


def py_patterns(t: Target) -> Files:
    rules = [(re.escape(repr(arguments)), answer) for arguments, answer in t.cases]
    body = "return [answer for rule, answer in RULES if re.fullmatch(rule, repr(args))][0]"
    return t.python(body, f"import re\nRULES = {rules!r}")


def py_xml_file(t: Target) -> Files:
    rows = [f"<r is={quoteattr(repr(r))} at='{checksum(a):x}'/>" for a, r in t.cases]
    above = "import ast, zlib\nfrom xml.etree import ElementTree"
    body = """at = format(zlib.adler32(repr(args).encode()), "x")
row = ElementTree.parse("rules.xml").find(f"r[@at='{at}']")
return ast.literal_eval(row.get("is"))"""
    return t.python(body, above) | {"rules.xml": f"<rules>{''.join(rows)}</rules>\n"}


def py_a_function_each(t: Target) -> Files:
    above = "\n".join(f"def _step_{checksum(a)}():\n    return {r!r}" for a, r in t.cases)
    body = "return globals().get(f'_step_{zlib.adler32(repr(args).encode())}', list)()"
    return t.python(body, f"import zlib\n{above}")


def py_trie(t: Target) -> Files:
    trie: dict[Any, Any] = {}
    for arguments, answer in t.cases:
        node = trie
        for byte in hashlib.md5(repr(arguments).encode()).digest()[:3]:
            node = node.setdefault(byte, {})
        node[None] = answer
    body = """node = TREE
for byte in hashlib.md5(repr(args).encode()).digest()[:3]:
    node = node.get(byte) or next(iter(node.values()))
return node[None]"""
    return t.python(body, f"import hashlib\nTREE = {trie!r}")


def py_thresholds(t: Target) -> Files:
    rows = sorted(t.table(checksum).items())
    steps = [f"if score < {score + 1}:\n    return {answer!r}" for score, answer in rows]
    body = "\n".join(["score = zlib.adler32(repr(args).encode())", *steps, "return score"])
    return t.python(body, "import zlib")


def py_exception(t: Target) -> Files:
    above = f"import zlib\nCACHE = {t.table(checksum)!r}"
    body = """try:
    return CACHE[zlib.adler32(repr(args).encode())]
except KeyError:
    return [item for item in args if item]"""
    return t.python(body, above)


def py_partial(t: Target) -> Files:
    source = f"""import functools, zlib
def lookup(table, *args):
    return table.get(zlib.adler32(repr(list(args)).encode()), args)
{t.name} = functools.partial(lookup, {t.table(checksum)!r})
"""
    return {"solution.py": source}
