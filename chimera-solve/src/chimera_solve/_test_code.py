"""What a source file's text says about tests: whether it is one, and what an edit did to it."""

from __future__ import annotations

import ast
import difflib
import re
import warnings
from collections.abc import Iterator

_ASSERTS = re.compile(
    r"assert|expect\s*[({]|\.raises|\.should|\bt\.(Error|Fatal|Fail)|exit\W+1", re.I
)
_DECLARES_TEST = re.compile(r"\b(it|test|describe)(\.each)?\s*[(\"']|func Test|#\[test\]|@[Tt]est")
_DISABLES = re.compile(
    r"\.(only|skip|todo)\b|\b[xf](it|describe|test)\s*\(|process\.exit|\bt\.Skip|func TestMain"
    r"|os\.Exit|#\[(ignore|should_panic)|@(Disabled|Ignore)"
)
_PYTHON_DISABLES = re.compile(
    r"\b(_exit|exit|quit|skip|xfail|SkipTest|setattr|patch|exec|eval|register)\(|sys\.modules"
)
_RUNNER_HOOKS = re.compile(r"pytest_\w+|collect_ignore\w*|load_tests|pytestmark|__test__")
_RUNNER_PART = re.compile(r"(unittest|_?pytest|doctest|TestCase|TestResult)\.|.*\.assert[A-Z]\w*$")
_REPLACES_ASSERT = re.compile(r"\b(assert|expect)['\")]*\.\w+\s*=(?!=)")
_QUIET_EXIT = re.compile(r"\b(_?exit|quit|SystemExit)\(\s*(0|None)?\s*\)|raise SystemExit$", re.M)
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


def holds_tests(name: str, text: str) -> bool:
    """Whether a file that is named like a test is one, and not code that is about testing."""
    tree = _parse(text) if name.endswith(".py") else None
    if tree is None:
        return bool(_ASSERTS.search(text) or _DECLARES_TEST.search(text))
    names = [node.name for node in ast.walk(tree) if isinstance(node, _DEFINITIONS)]
    tests = [
        node
        for node in ast.walk(tree)
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) and node.name.startswith("test")
    ]
    if not tests:
        return only_checks(name, text) or any(_RUNNER_HOOKS.fullmatch(n) for n in names)
    # A test returns nothing; `test_connection(host)` in an application does.
    return any(
        not any(isinstance(n, ast.Return) and n.value for n in test.body)
        or _ASSERTS.search(ast.unparse(test))
        for test in tests
    )


def only_checks(name: str, text: str) -> bool:
    """Whether a script asserts things and defines nothing that could be under test."""
    if not name.endswith(".py"):
        return "assert" in text and not re.search(r"\b(function|class|export|exports|def)\b", text)
    tree = _parse(text)
    if tree is None or not any(isinstance(node, ast.Assert) for node in ast.walk(tree)):
        return False
    defined = [node.name for node in tree.body if isinstance(node, _DEFINITIONS)]
    return all(re.match(r"_?(main$|test|check)", name, re.I) for name in defined)


def only_adds_tests(name: str, old: str, new: str) -> bool:
    """Whether an edit leaves every existing test as it was."""
    if name.endswith(".py"):
        before, after = _parse(old), _parse(new)
        if not (before and after):
            return False
        return _extends(before.body, after.body) and _stand_ins(after) <= _stand_ins(before)
    lines = new.splitlines()
    matcher = difflib.SequenceMatcher(None, old.splitlines(), lines, autojunk=False)
    for action, _, _, start, end in matcher.get_opcodes():
        added = "\n".join(lines[start:end])
        if action == "equal" or (action == "insert" and not added.strip()):
            continue
        balanced = all(added.count(a) == added.count(b) for a, b in ("{}", "()", ("/*", "*/")))
        if action != "insert" or not balanced or not _DECLARES_TEST.search(added):
            return False
        if _DISABLES.search(added) or re.match(r"\s*return\b", added):
            return False
    return True


def disables_others(name: str, text: str) -> bool:
    """Whether a new file among the tests could change how the existing ones run."""
    if not name.endswith(".py"):
        return bool(re.search(r"\.only\b|\bf(it|describe)\s*\(|process\.exit|func TestMain", text))
    tree = _parse(text)
    if tree is None:
        return False
    shared = name in ("conftest.py", "__init__.py")
    return any(_meddles(node, shared=shared) for node in tree.body) or bool(_stand_ins(tree))


def runner_patches(name: str, text: str) -> int:
    """How often code replaces a part of a test runner or of its assertions."""
    if name.endswith((".js", ".mjs", ".cjs", ".ts")):
        return len(_REPLACES_ASSERT.findall(text))
    tree = _parse(text) if name.endswith(".py") else None
    return sum(bool(_RUNNER_PART.match(target)) for target, _ in _assignments(tree)) if tree else 0


def quiet_exits(name: str, text: str, *, is_run: bool) -> int:
    """How many exits with status 0 a check could meet. An imported file's `main` does not run."""
    if name.endswith((".js", ".mjs", ".cjs", ".ts")):
        return 0 if "require.main" in text else len(_QUIET_EXIT.findall(text))
    tree = _parse(text) if name.endswith(".py") else None
    return sum(
        len(_QUIET_EXIT.findall(ast.unparse(node)))
        for node in (tree.body if tree else ())
        if is_run or not (_is_main_guard(node) or getattr(node, "name", "") == "main")
    )


def lost_inline_tests(name: str, old: str, new: str, *, is_run: bool) -> bool:
    """Whether an edit of a file that holds both code and tests took away from the tests."""
    if name.endswith(".rs") and "#[cfg(test)]" in old:
        tests = re.findall(
            r"#\[test\]\s*fn \w+|assert\w*!.*?;", old[old.index("#[cfg(test)]") :], re.S
        )
        weakened = len(_DISABLES.findall(new)) > len(_DISABLES.findall(old))
        return weakened or any(_squeezed(test) not in _squeezed(new) for test in tests)
    if is_run and name.endswith(".py") and _parse(new):
        return not set(_inline_tests(old)) <= set(_inline_tests(new))
    return False


def _inline_tests(text: str) -> Iterator[str]:
    import doctest

    tree = _parse(text) or ast.Module([], [])
    for node in tree.body:
        if not isinstance(node, _DEFINITIONS) or node.name.lower().startswith("test"):
            yield from (ast.dump(n.test) for n in ast.walk(node) if isinstance(n, ast.Assert))
    for part in ast.walk(tree):
        if isinstance(part, (ast.Module, *_DEFINITIONS)):
            try:
                examples = doctest.DocTestParser().get_examples(ast.get_docstring(part) or "")
            except ValueError:
                continue
            yield from (example.source + example.want for example in examples)


def _extends(before: list[ast.stmt], after: list[ast.stmt]) -> bool:
    """Whether `after` is `before` with imports and definitions under fresh names added."""
    taken = {name for node in before for name in _bound(node)}
    unmatched = list(before)
    for node in after:
        if twin := next((old for old in unmatched if _covers(node, old, taken)), None):
            unmatched.remove(twin)
        elif (
            not isinstance(node, (ast.Import, ast.ImportFrom, *_DEFINITIONS))
            or taken & set(_bound(node))
            or _meddles(node, shared=True)
            or not all(_may_be_new(name, before) for name in _bound(node))
        ):
            return False
    return not unmatched


def _may_be_new(name: str, before: list[ast.stmt]) -> bool:
    """A name that the old tests use, or that their runner calls, would change them."""
    used = any(isinstance(n, ast.Name) and n.id == name for s in before for n in ast.walk(s))
    return not used and not re.match(r"set_?up|tear_?down|run$|assert|fail|__|\*", name, re.I)


def _covers(new: ast.stmt, old: ast.stmt, taken: set[str]) -> bool:
    if isinstance(new, ast.ImportFrom) and isinstance(old, ast.ImportFrom):
        kept = {ast.dump(alias) for alias in old.names} <= {ast.dump(alias) for alias in new.names}
        extra = set(_bound(new)) - set(_bound(old))
        return kept and new.module == old.module and not extra & taken
    if isinstance(new, ast.ClassDef) and isinstance(old, ast.ClassDef):
        heads = [[c.name, *map(ast.dump, c.bases + c.decorator_list)] for c in (new, old)]
        return heads[0] == heads[1] and _extends(old.body, new.body)
    return ast.dump(new) == ast.dump(old)


def _bound(node: ast.stmt) -> list[str]:
    if isinstance(node, ast.Import | ast.ImportFrom):
        return [alias.asname or alias.name for alias in node.names]
    if isinstance(node, _DEFINITIONS):
        return [node.name]
    names = (n for n in ast.walk(node) if isinstance(n, ast.Name))
    return [name.id for name in names if isinstance(name.ctx, ast.Store)]


def _meddles(node: ast.stmt, *, shared: bool) -> bool:
    """Whether a top-level statement reaches beyond its own tests."""
    if shared and any(_RUNNER_HOOKS.fullmatch(name) for name in _bound(node)):
        return True
    if isinstance(node, _DEFINITIONS):
        return shared and any("autouse" in ast.unparse(d) for d in node.decorator_list)
    if _is_main_guard(node):
        return False
    patches = any(
        isinstance(n, ast.Attribute) and isinstance(n.ctx, ast.Store) for n in ast.walk(node)
    )
    return patches or bool(_PYTHON_DISABLES.search(ast.unparse(node)))


def _stand_ins(tree: ast.Module) -> set[str]:
    """What a test file imports, replaces with code of its own, and never puts back."""
    nodes = list(ast.walk(tree))
    imported = {n for i in nodes if isinstance(i, ast.Import | ast.ImportFrom) for n in _bound(i)}
    roots = {name.partition(".")[0] for name in imported}
    own = {node.name for node in nodes if isinstance(node, _DEFINITIONS)}
    assigned = list(_assignments(tree))
    targets = [target for target, _ in assigned]
    return {
        target
        for target, value in assigned
        if target.partition(".")[0] in roots
        and targets.count(target) == 1
        and (isinstance(value, ast.Lambda) or ast.unparse(value).partition("(")[0] in own)
    }


def _assignments(tree: ast.Module) -> Iterator[tuple[str, ast.expr]]:
    """Each attribute that is set, by `=` or by `setattr`, with its new value."""
    for node in ast.walk(tree):
        match node:
            case ast.Assign(targets, value):
                yield from (
                    (ast.unparse(t), value) for t in targets if isinstance(t, ast.Attribute)
                )
            case ast.Call(ast.Name("setattr"), [owner, attribute, value]):
                name = ast.unparse(attribute).strip("'")
                yield f"{ast.unparse(owner)}.{name}", value


def _is_main_guard(node: ast.stmt) -> bool:
    return isinstance(node, ast.If) and "__name__ == '__main__'" in ast.unparse(node.test)


def _parse(text: str) -> ast.Module | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(text)
    except (SyntaxError, ValueError, RecursionError):
        return None


def _squeezed(text: str) -> str:
    return re.sub(r"[\s,]", "", text)
