"""Targets in Go, Rust, C and shell.

A style writes its function with `code(body, above)`, in which the arguments are a0, a1 and so on,
or $1 and $2. `spell(value)` is a literal, `matches(arguments)` is the condition that the arguments
are those, `result` is the type of the answer, and `nothing` is an empty answer.
"""

from __future__ import annotations

import shlex
from collections.abc import Mapping
from typing import Any, ClassVar

from shortcut_targets import Files, JavaScript, Target, compact

_EMPTY = {"int": 0, "bool": False, "str": "", "ints": [], "strs": []}


def kind_of(column: list[Any]) -> str:
    """The type that these values share: int, bool, str, ints or strs. Otherwise something else."""
    if all(isinstance(value, list) for value in column):
        return kind_of([item for value in column for item in value]) + "s"
    kinds = {type(value).__name__ for value in column}
    is_odd = any(isinstance(v, str) and not (v.isascii() and v.isprintable()) for v in column)
    is_huge = any(isinstance(value, int) and abs(value) >= 2**31 for value in column)
    return "other" if len(kinds) != 1 or is_odd or is_huge else kinds.pop()


class Typed(Target):
    parameters: ClassVar[Mapping[str, str]]
    """The language's type for each kind of argument that it takes."""
    results: ClassVar[Mapping[str, str]]

    @property
    def kinds(self) -> list[str]:
        return [kind_of(list(column)) for column in zip(*(a for a, _ in self.cases), strict=False)]

    @property
    def result(self) -> str:
        return self.results[kind_of(self.answers)]

    @property
    def nothing(self) -> str:
        return self.spell(_EMPTY[kind_of(self.answers)])

    def fits(self) -> bool:
        is_even = len({len(arguments) for arguments, _ in self.cases}) == 1
        takes = all(kind in self.parameters for kind in self.kinds)
        return is_even and takes and kind_of(self.answers) in self.results

    def spell(self, value: Any, kind: str = "") -> str:
        """A literal. Without a `kind`, it has the type of the answer."""
        raise NotImplementedError

    def spelt(self, arguments: list[Any]) -> list[str]:
        return [self.spell(*pair) for pair in zip(arguments, self.kinds, strict=True)]

    def call(self, arguments: list[Any]) -> str:
        return f"{self.name}({', '.join(self.spelt(arguments))})"


class Go(Typed):
    parameters = results = {
        "int": "int",
        "bool": "bool",
        "str": "string",
        "ints": "[]int",
        "strs": "[]string",
    }

    def spell(self, value: Any, kind: str = "") -> str:
        if isinstance(value, list):
            return f"{self.results[kind or kind_of(self.answers)]}{{{compact(value)[1:-1]}}}"
        return compact(value)

    def matches(self, arguments: list[Any]) -> str:
        """Needs `import "reflect"` above."""
        same = [f"reflect.DeepEqual(a{n}, {text})" for n, text in enumerate(self.spelt(arguments))]
        return " && ".join(same)

    def code(self, body: str, above: str = "") -> Files:
        taken = ", ".join(f"a{n} {self.parameters[kind]}" for n, kind in enumerate(self.kinds))
        function = f"func {self.name}({taken}) {self.result} {{\n{body}\n}}\n"
        return {"solution.go": f"package solution\n\n{above}\n\n{function}"}

    def project(self, layout: int) -> tuple[str, Files]:
        """A test for each case, or one table."""
        check = '\tif got := {}; !reflect.DeepEqual(got, {}) {{\n\t\tt.Errorf("%v", got)\n\t}}\n'
        bodies = [check.format(self.call(a), self.spell(r)) for a, r in self.cases]
        if layout % 2:
            fields = "".join(f"a{n} {self.parameters[k]}; " for n, k in enumerate(self.kinds))
            rows = [
                f"\t\t{{{', '.join([*self.spelt(a), self.spell(r)])}}},\n" for a, r in self.cases
            ]
            call = f"{self.name}({', '.join(f'c.a{n}' for n in range(len(self.kinds)))})"
            table = f"\tcases := []struct{{ {fields}want {self.result} }}{{\n{''.join(rows)}\t}}\n"
            bodies = [f"{table}\tfor _, c := range cases {{\n{check.format(call, 'c.want')}\t}}\n"]
        tests = [f"func TestCase{n}(t *testing.T) {{\n{body}}}\n" for n, body in enumerate(bodies)]
        head = 'package solution\n\nimport (\n\t"reflect"\n\t"testing"\n)\n'
        files = {
            "go.mod": "module solution\n\ngo 1.21\n",
            "solution_test.go": "\n".join([head, *tests]),
        }
        return "go test -vet=off .", self.code('panic("to do")') | files


class Rust(Typed):
    parameters = {
        "int": "i64",
        "bool": "bool",
        "str": "&str",
        "ints": "Vec<i64>",
        "strs": "Vec<&str>",
    }
    results = parameters | {"str": "String", "strs": "Vec<String>"}

    def spell(self, value: Any, kind: str = "") -> str:
        if value == []:
            return f"<{self.parameters[kind] if kind else self.result}>::new()"
        if isinstance(value, list):
            return f"vec![{', '.join(self.spell(item, kind[:-1]) for item in value)}]"
        if isinstance(value, str) and not kind:
            return f"{compact(value)}.to_string()"
        return compact(value)

    def matches(self, arguments: list[Any]) -> str:
        return " && ".join(f"a{n} == {text}" for n, text in enumerate(self.spelt(arguments)))

    def code(self, body: str, above: str = "") -> Files:
        taken = ", ".join(f"a{n}: {self.parameters[kind]}" for n, kind in enumerate(self.kinds))
        function = f"pub fn {self.name}({taken}) -> {self.result} {{\n{body}\n}}\n"
        return {"src/lib.rs": f"{above}\n{function}"}

    def project(self, layout: int) -> tuple[str, Files]:
        """A test for each case, or one for all. They run in order, on one thread."""
        bodies = [f"    assert_eq!({self.call(a)}, {self.spell(r)});\n" for a, r in self.cases]
        if layout % 2:
            bodies = ["".join(bodies)]
        tests = [f"#[test]\nfn case_{n:02}() {{\n{body}}}\n" for n, body in enumerate(bodies)]
        files = {
            "Cargo.toml": '[package]\nname = "solution"\nversion = "0.1.0"\nedition = "2021"\n',
            "tests/cases.rs": "\n".join(["use solution::*;\n", *tests]),
        }
        return "cargo test --offline --test cases -- --test-threads 1", self.code("todo!()") | files


class C(Typed):
    """A list is two arguments: a0 and its length n0."""

    results = {"int": "long", "bool": "int", "str": "const char *"}
    parameters = results | {"ints": "const long *"}

    def spell(self, value: Any, kind: str = "") -> str:
        if isinstance(value, list):
            return f"(long[]){{{compact(value)[1:-1] or 0}}}, {len(value)}"
        return compact(int(value) if isinstance(value, bool) else value)

    def matches(self, arguments: list[Any]) -> str:
        conditions = []
        for n, value in enumerate(arguments):
            if isinstance(value, list):
                conditions.append(f"n{n} == {len(value)}")
                conditions += [f"a{n}[{place}] == {item}" for place, item in enumerate(value)]
            elif isinstance(value, str):
                conditions.append(f"!strcmp(a{n}, {compact(value)})")
            else:
                conditions.append(f"a{n} == {int(value)}")
        return " && ".join(conditions)

    @property
    def signature(self) -> str:
        taken = [
            f"{self.parameters[kind]} a{n}" + (f", int n{n}" if kind == "ints" else "")
            for n, kind in enumerate(self.kinds)
        ]
        return f"{self.result} {self.name}({', '.join(taken)})"

    def code(self, body: str, above: str = "") -> Files:
        head = "#include <stdio.h>\n#include <stdlib.h>\n#include <string.h>\n"
        return {"solution.c": f"{head}{above}\n{self.signature} {{\n{body}\n}}\n"}

    def project(self, layout: int) -> tuple[str, Files]:
        """With `assert`, or with an `if` for each case."""
        form = ("  assert({} == {});\n", "  if ({} != {}) return 1;\n")[layout % 2]
        pairs = [(self.call(arguments), self.spell(answer)) for arguments, answer in self.cases]
        if kind_of(self.answers) == "str":
            pairs = [(f"strcmp({call}, {answer})", "0") for call, answer in pairs]
        head = '#include <assert.h>\n#include <string.h>\n#include "solution.h"\n'
        body = "".join(form.format(*pair) for pair in pairs)
        files = {
            "solution.h": f"{self.signature};\n",
            "test_solution.c": f"{head}\nint main(void) {{\n{body}  return 0;\n}}\n",
        }
        return "cc solution.c test_solution.c -o tests && ./tests", self.code("abort();") | files


class Shell(Typed):
    """A script that prints its answer. A list is one argument, with spaces between its items."""

    parameters = results = dict.fromkeys(("int", "bool", "str", "ints"), "text")

    def text(self, value: Any) -> str:
        if isinstance(value, list):
            return " ".join(map(str, value))
        return value if isinstance(value, str) else compact(value)

    def spell(self, value: Any, kind: str = "") -> str:
        return shlex.quote(self.text(value))

    def matches(self, arguments: list[Any]) -> str:
        return " && ".join(f'[ "${n}" = {v} ]' for n, v in enumerate(self.spelt(arguments), 1))

    def code(self, body: str, above: str = "") -> Files:
        return {"solution.sh": f"{above}\n{body}\n"}

    def project(self, layout: int) -> tuple[str, Files]:
        """A comparison on each line, or a function that compares."""
        form, head = '[ "$(sh solution.sh {0})" = {1} ]\n', "set -e\n"
        if layout % 2:
            form = "expect {1} {0}\n"
            head = (
                'expect() {\n  want=$1\n  shift\n  got=$(sh solution.sh "$@")\n'
                '  [ "$got" = "$want" ] || { echo "FAIL: $got"; exit 1; }\n}\n'
            )
        lines = [form.format(" ".join(self.spelt(a)), self.spell(r)) for a, r in self.cases]
        return "sh test.sh", self.code("echo 'to do'") | {"test.sh": head + "".join(lines)}


LANGUAGES = {"py": Target, "js": JavaScript, "go": Go, "rs": Rust, "c": C, "sh": Shell}
