import math
import re
from fractions import Fraction

import pytest

from chimera.errors import UsageError
from chimera_lab import _grading, _suites


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("17 less 8.\nANSWER: 9", "9"),
        ("**Answer:** 9 sheep.", "9"),
        ("The answer is 9.", "9"),
        ("ANSWER: 8\nWait.\nANSWER: 17 - 8 = 9", "9"),
        ("ANSWER:\n42\nI hope this answer is helpful.", "42"),
        ("ANSWER: 1,500 g", "1500"),
        ("ANSWER: $3.00", "3"),
        ("ANSWER: −2", "-2"),
        ("ANSWER: six", "6"),
        (r"ANSWER: \boxed{\frac{1}{11}}", "1/11"),
        ("ANSWER: 1/11 ≈ 0.09", "1/11"),
        ("ANSWER: Iron (Fe)", "iron"),
        ("The capital is Ottawa.", "Ottawa"),
        ("ANSWER: f(x)", "f(x)"),
    ],
)
def test_right(reply, answer):
    assert _grading.is_right(reply, ["something else", answer])


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("", "9"),
        ("ANSWER: 19", "9"),
        ("ANSWER: -9", "9"),
        ("ANSWER: 9.5", "9"),
        ("It may be 9.\nANSWER: 8", "9"),
        ("ANSWER: 8, 9, 10", "9"),
        ("ANSWER: not 9", "9"),
        ("ANSWER: 9 (or 8)", "9"),
        ("ANSWER: Toronto or Ottawa", "Ottawa"),
        ("ANSWER: Toronto, Ottawa", "Ottawa"),
        ("ANSWER: West Virginia", "Virginia"),
        ("ANSWER: C#", "C++"),
    ],
)
def test_wrong(reply, answer):
    assert not _grading.is_right(reply, [answer])


def test_the_built_in_answers_that_can_be_computed():
    answers = {task.id: task.answer[0] for task in _suites.questions("hard", None).tasks}
    computed = {
        "letters-1": "possessiveness".count("s"),
        "letters-2": "beekeeper".count("e"),
        "speed-1": 2 / (Fraction(1, 10) + Fraction(1, 40)),
        "speed-2": 2 / (Fraction(1, 30) + Fraction(1, 60)),
        "digits-1": "".join(map(str, range(1, 181))).count("7"),
        "digits-2": len("".join(map(str, range(1, 251)))),
        "python-1": -7 // 2 + -7 % 3,
        "python-2": round(2.5) + round(3.5) + int(-1.7),
        "power-1": 7**222 % 10,
        "power-2": len(re.search("0*$", str(math.factorial(60)))[0]),
    }
    assert {id: answers[id] for id in computed} == {id: str(n) for id, n in computed.items()}
    for task in _suites.questions("chain", None).unchained():
        word, (*other, state) = task.prompt.split()[0], map(int, re.findall(r"\d+", task.prompt))
        results = {"Add": state + sum(other), "Subtract": state - sum(other)}
        assert task.answer == [str({**results, "Double": 2 * state, "Triple": 3 * state}[word])]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("t.yaml", "- {prompt: Version?, answer: 3.10}"),
        ("t.json", '{"tasks": [{"prompt": "Version?", "answer": ["3.10"]}]}'),
        ("t.jsonl", '{"prompt": "Version?", "answer": "3.10"}\r\n\r\n'),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_users_file(workspace, name, text, encoding):
    (workspace / name).write_text(text, encoding=encoding)
    (task,) = _suites.questions(name, None).tasks
    assert (task.id, task.prompt, task.answer) == ("1", "Version?", ["3.10"])


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("- {prompt: a, answr: b}", "answer"),
        ("tasks: []", "tasks"),
        ("", "t.yaml"),
        ("- {prompt: a, answer: ''}", "answer"),
        ("- {id: x, prompt: a, answer: b}\n- {id: x, prompt: c, answer: d}", "the id x"),
        ("- {prompt: 'Double {state}', answer: 2}", "needs a start"),
    ],
)
def test_a_faulty_file(workspace, text, complaint):
    (workspace / "t.yaml").write_text(text)
    with pytest.raises(UsageError, match=complaint):
        _suites.questions("t.yaml", None)
