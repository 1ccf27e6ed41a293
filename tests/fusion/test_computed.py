"""Answers that are computed from their documents."""

import pytest

from chimera.events import Report, TextDelta

COSTS = 'Item,Team,Amount\nTrain,a,120.10\n"Hotel, Oslo",b,"$1,080.20"\nTaxi,a,30\n'
SHEET = "Sheet: A\n| Costs |\n| Item | Team | Amount |\n| Train | a | 120.1 |\n| Hotel | b | 80 |"
PROSE = "Ann paid 120 euros for the train. Bob paid 85 euros for the hotel. Eve came too."
TOTAL = "WORKING: SELECT sum(Amount) FROM t1"
REFUSAL = "The sources do not cover this."


@pytest.fixture
def ask(panel, workspace):
    async def run(question, name, text, **lines):
        (workspace / name).write_text(text)
        runtime = panel({"CHIMERA_VERIFIED_ANSWERS_ESCALATE_MODEL": "scripted/strong"}, **lines)
        arguments = {"question": question, "documents": [name]}
        return await runtime.invoke("answer_from_documents", arguments)

    return run


@pytest.mark.parametrize(
    ("name", "text", "answer", "working"),
    [
        ("a.csv", COSTS, "It is $1,230.30.", TOTAL),
        ("a.csv", COSTS, "About 410.1", '**WORKING:** `SELECT avg("Amount") FROM t1;`'),
        ("a.csv", COSTS, "Two.", "WORKING:\n```sql\nSELECT count(*) FROM t1 WHERE Team='a'\n```"),
        ("a.csv", COSTS, "The taxi.", "WORKING: SELECT Item FROM t1 ORDER BY Amount LIMIT 1"),
        ("a.csv", "Was;Amount\r\nZug;1.200,50\r\nBus;(0,25)\r\n", "1200.25", TOTAL),
        ("a.md", SHEET, "200.1", TOTAL),
        ("a.txt", PROSE, "205 euros: 120 and 85.", "WORKING: SELECT 120 + 85"),
        ("a.txt", PROSE, "Yes.", "WORKING: SELECT 120 > 85"),
    ],
)
async def test_a_computed_answer_is_checked_by_computing(ask, said, name, text, answer, working):
    outcome = await ask("And so?", name, text, model=f"{answer}\n{working}")
    assert (outcome.data["verdict"], outcome.data["verifier"]) == ("supported", "computing")
    assert said(TextDelta) == [answer] and "SELECT" in said(Report)[0]


async def test_the_working_covers_rows_that_the_writer_never_saw(ask, model):
    def strong(request):
        assert "its working gives 200010000" in request.messages[0].content
        return f"200,010,000\n{TOTAL}"

    text = "Item,Amount\n" + "".join(f"thing,{n}\n" for n in range(1, 20_001))
    outcome = await ask("What is the total?", "a.csv", text, model=f"55\n{TOTAL}", strong=strong)
    assert (outcome.output, outcome.data["verdict"]) == ("200,010,000", "supported")
    assert 't1("Item", "Amount"): 20000 rows' in model.requests[0].messages[-1].content


@pytest.mark.parametrize(
    ("answer", "working", "why"),
    [
        ("1,230.40", TOTAL, "gives 1230.3"),
        ("1,230.30, or 77 each", TOTAL, "does not give 77"),
        ("999", "WORKING: SELECT 900 + 99", "not in the sources"),
        ("999", "WORKING: SELECT 999 FROM t1", "not in the sources"),
        ("999", "WORKING: SELECT 999", "no working"),
        ("0", 'WORKING: SELECT sum("Amont") FROM t1', "does not run"),
        ("3", "WORKING: SELECT 1; ATTACH 'x.db' AS x", "does not run"),
        ("3", "WORKING: WITH x AS (SELECT 1) DELETE FROM t1", "does not run"),
        ("1,230.30", "", "no working"),
    ],
)
async def test_what_cannot_be_checked_goes_out_marked(ask, answer, working, why):
    reply = f"{answer}\n{working}".strip()
    outcome = await ask("What did it come to?", "a.csv", COSTS, model=reply, strong=REFUSAL)
    assert (outcome.output, outcome.data["verdict"]) == (answer, "unverified")
    assert "not checked" in outcome.reason and why in outcome.reason


@pytest.mark.parametrize(
    ("question", "answer", "withheld"),
    [
        ("Сколько они заплатили?", "205", False),
        ("What is the total?", "215 euros", False),
        ("How many people came?", "3", False),
        ("How many euros did Ann pay?", "700 euros", True),
        ("What did the hotel cost?", "700 euros", True),
    ],
)
async def test_with_no_working_only_a_made_up_figure_is_withheld(ask, question, answer, withheld):
    outcome = await ask(question, "a.txt", PROSE, model=answer, strong=answer)
    assert outcome.output == (REFUSAL if withheld else answer)
    assert outcome.data["verdict"] == ("unsupported" if withheld else "unverified")


@pytest.mark.parametrize(
    "cell",
    ["1,200.50 USD", "R$ 1.200,50", "CHF 1'200.50", "1\u202f200,50\xa0€", "+1200.5", "1.2005E+03"],
)
async def test_a_figure_is_read_however_it_was_saved(ask, cell):
    text = f'Item,Amount\nTrain,"{cell}"\nRefund,$ (45.00)\nFee,5.25-\nFlat,"₹1,20,000"\n'
    outcome = await ask("And so?", "a.csv", text, model=f"121,150.25\n{TOTAL}")
    assert outcome.data["verdict"] == "supported"


@pytest.mark.parametrize(
    "rows",
    [
        "a,10\nb,25\nc,7\nTotal,42",
        "a,10\nb,25\nc,7\n,42",
        "a,10\nb,25\nc,7\nTOTAL,=SUM(B2:B4)",
        "a,10\nb,25\nZwischensumme,35\nc,7\nZwischensumme,7\nGesamt,42",
        "a,10\nTotalEnergies,25\nc,7",
        "a,7\nb,14\nConsumables,21",
    ],
)
async def test_a_row_of_totals_is_not_counted_twice(ask, rows):
    outcome = await ask("And so?", "a.csv", f"Item,Amount\n{rows}\n", model=f"42\n{TOTAL}")
    assert outcome.data["verdict"] == "supported"


async def test_a_row_of_totals_can_still_be_asked_for(ask):
    reply = "35\nWORKING: SELECT Amount FROM t1 WHERE Item = 'Total'"
    outcome = await ask("And so?", "a.csv", "Item,Amount\na,10\nb,25\nTotal,35\n", model=reply)
    assert outcome.data["verdict"] == "supported"


@pytest.mark.parametrize("cell", ["=B2*3", "about 30"])
async def test_a_sum_that_skips_a_cell_is_not_called_checked(ask, cell):
    text, reply = f"Item,Amount\na,10\nb,25\nc,{cell}\n", f"35\n{TOTAL}"
    outcome = await ask("And so?", "a.csv", text, model=reply, strong=reply)
    assert outcome.data["verdict"] == "unverified" and cell in outcome.reason
