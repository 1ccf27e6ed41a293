"""Small changes to a sound input, which reach further into a parser than random bytes do."""

import copy
import io
import json
import re
import zipfile

SIGNS = [*"\"'`\\()[]{}<>|&;$#*~=:,.-+?!@%/ \t\n\r\0", "```", "---", "<!--", "/*", "${", "=?"]
ODD_TEXT = ["", "é", "²", "٣", "İ", "\u2028", "\ufeff", "-1", "1e999", "nan", "9" * 30, "9" * 5000]
ODD_TEXT += ["x" * 300, "[" * 2000, "(" * 2000, "a{99999999999}", "\\ud800", "file:///\0"]
ODD_VALUES = [None, True, 0, -1, 1.5, 10**400, float("inf"), "\ud800", "a\0b", *ODD_TEXT]
ODD_VALUES += [[], {}, [None], [[]], ["a"], [{}], {"a": None}, {"type": []}]


def text(random, sound):
    """Drop, repeat, replace or add a few words and signs."""
    words = re.findall(r"\w+|\W", sound)
    for _ in range(random.randint(1, 3)):
        start = random.randint(0, len(words))
        end = start + random.choice([0, 1, 1, 3, 20])
        choices = [[random.choice(SIGNS)], [random.choice(ODD_TEXT)], words[start:end] * 2]
        words[start:end] = random.choice(choices)
    return "".join(words)


def data(random, sound):
    """Drop or replace a few values, at any depth."""
    top = [copy.deepcopy(sound)]
    for _ in range(random.randint(1, 2)):
        holder, key = random.choice(list(_places(top)))
        if holder is not top and random.randint(0, 5) == 0:
            del holder[key]
        else:
            holder[key] = copy.deepcopy(random.choice(ODD_VALUES))
    return top[0]


def _places(holder):
    for key in holder if isinstance(holder, dict) else range(len(holder)):
        yield holder, key
        if isinstance(holder[key], dict | list):
            yield from _places(holder[key])


def archive(random, sound):
    """Change some numbers, names or texts in one XML part of a ZIP file."""
    with zipfile.ZipFile(io.BytesIO(sound)) as old:
        parts = {name: old.read(name) for name in old.namelist()}
    name = random.choice([name for name in parts if name.endswith((".xml", ".rels"))])
    pieces = re.split(r'((?<==")[^"]*(?=")|(?<=>)[^<>]+(?=<))', parts[name].decode())
    for _ in range(3):
        pieces[random.randrange(1, len(pieces), 2)] = random.choice([*ODD_TEXT, "ZZZ9999999"])
    parts[name] = "".join(pieces).encode()
    result = io.BytesIO()
    with zipfile.ZipFile(result, "w") as new:
        for name, content in parts.items():
            new.writestr(name, content)
    return result.getvalue()


def anyhow(random, sound):
    """Damage a ZIP file, JSON data or text. JSON text may be damaged as either."""
    if isinstance(sound, bytes):
        return archive(random, sound)
    if not isinstance(sound, str):
        return data(random, sound)
    if sound.startswith("{\n") and random.randint(0, 3):
        return json.dumps(data(random, json.loads(sound)))
    return text(random, sound)
