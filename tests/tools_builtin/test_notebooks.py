import json

import pytest

PLOT = {"output_type": "display_data", "metadata": {}, "data": {"image/png": "A" * 60_000}}
ERROR = {"output_type": "error", "traceback": ["\x1b[31m----> mean(rain)\x1b[0m"]}
CODE = {"cell_type": "code", "execution_count": 1, "metadata": {"tags": ["x"]}}
CELLS = [
    {"cell_type": "markdown", "id": "a", "metadata": {}, "source": ["# Pluie, été\n"]},
    {**CODE, "id": "b", "outputs": [PLOT], "source": ['plot("rain")\n', "show()"]},
    {**CODE, "id": "c", "outputs": [ERROR], "source": ["mean(rain)"]},
]


def saved(cells):
    book = {"cells": cells, "metadata": {"a": 1}, "nbformat": 4, "nbformat_minor": 5}
    return json.dumps(book, indent=1, ensure_ascii=False) + "\n"


@pytest.fixture
def book(tree, workspace):
    tree({"a.ipynb": saved(CELLS)})
    return workspace / "a.ipynb"


def test_a_notebook_reads_as_cells(call, book):
    assert call("read_file", path="a.ipynb").partition("\n")[2] == (
        "<<markdown cell 1>>\n# Pluie, été\n\n"
        '<<code cell 2>>\nplot("rain")\nshow()\n<<out>> [image/png]\n'
        "<<code cell 3>>\nmean(rain)\n<<out>> ----> mean(rain)\n"
    )


def test_an_edit_changes_one_cell_and_clears_its_outputs(call, book):
    call("edit_file", path="a.ipynb", old="mean(rain)", new='x = "é"\nmax(x)')
    source = ['x = "é"\n', "max(x)"]
    changed = CELLS[2] | {"source": source, "outputs": [], "execution_count": None}
    assert book.read_text() == saved([*CELLS[:2], changed])
    assert "Outputs cannot" in call("edit_file", path="a.ipynb", old="image/png]", new="x")


def test_cells_are_added_deleted_and_written_back(call, book):
    assert "nothing changed" in call(
        "write_file", path="a.ipynb", content=call("read_file", path="a.ipynb")
    )
    call("edit_file", path="a.ipynb", old="<<markdown cell 1>>\n# Pluie, été\n\n", new="")
    call("edit_file", path="a.ipynb", old="show()", new="show()\n<<code cell>>\nnew()")
    first, new, last = json.loads(book.read_text())["cells"]
    assert [first, last] == CELLS[1:]
    assert (new["source"], new["outputs"], len(new["id"])) == (["new()"], [], 8)


def test_a_new_notebook_is_written_from_cells(call, workspace):
    call("write_file", path="b.ipynb", content="<<markdown cell>>\nHi\n<<code cell>>\n1\n")
    cells = json.loads((workspace / "b.ipynb").read_text())["cells"]
    assert [(c["cell_type"], c["source"]) for c in cells] == [("markdown", ["Hi"]), ("code", ["1"])]


def test_a_long_output_is_cut_and_says_where_it_is(call, tree):
    stream = {"output_type": "stream", "text": [f"row {n}\n" for n in range(9000)]}
    tree({"a.ipynb": saved([CELLS[2] | {"outputs": [stream]}])})
    reply = call("read_file", path="a.ipynb")
    assert len(reply) < 5000 and "row 8999" in reply and ".cells[0].outputs" in reply


@pytest.mark.parametrize(
    "content", ["{broken", "[]", saved([CELLS[0] | {"source": ["<<code cell>>"]}])]
)
def test_what_would_not_survive_as_cells_is_plain_text(call, tree, content):
    tree({"a.ipynb": content})
    assert call("read_file", path="a.ipynb") == content
