"""Task files, and running a lab command for its JSON."""

import json
from pathlib import Path


def suite(tasks, name="tasks.json", **more):
    Path(name).write_text(json.dumps({"tasks": tasks, **more}))
    return name


def numbered(count):
    """A suite in which the question `Say 7` has the answer 7."""
    return suite([{"prompt": f"Say {n}", "answer": n} for n in range(1, count + 1)])


def asked(request):
    """The last thing that the user said."""
    return [m["content"] for m in request.body["messages"] if m["role"] == "user"][-1]


def right_when(condition):
    """A model for `numbered`."""

    def reply(request):
        n = int(asked(request).split()[-1])
        return f"ANSWER: {n if condition(n) else 0}"

    return reply


def result_of(chimera, *arguments, code=0, **options):
    result = chimera(*arguments, "--json", **options)
    assert result.exit_code == code, result.output
    return json.loads(result.stdout)
