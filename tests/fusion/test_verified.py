"""Answers checked against their documents."""

import json
import math

import pytest

from chimera.contracts import DocumentReader
from chimera.errors import MissingError, UsageError
from chimera.events import Notice, Report, TextDelta
from chimera.governance import fence
from chimera.models import ModelInfo, Price
from chimera.testing import Reply
from chimera_fusion._verified import lexical
from decision_stand_ins import Oracle, posts

LEASE = "The rent is 950 euros a month. Pets are not allowed.\fThe deposit goes to Maria Keller."
RIGHT, WRONG = "The rent is 950 euros.", "The rent is 700 euros."
DOWN = Reply("down", status=500)
FILLER = "The committee met and reviewed routine matters of administration. " * 40


@pytest.fixture
def ask(panel, workspace):
    """Ask about a document. The writer is `model`, and `strong` answers again."""

    async def run(question="What is the rent?", text=LEASE, env=None, given=None, **lines):
        (workspace / "lease.txt").write_text(text)
        env = {"CHIMERA_VERIFIED_ANSWERS_ESCALATE_MODEL": "scripted/strong", **(env or {})}
        run.runtime = panel(env, given, **lines)
        arguments = {"question": question, "documents": [str(workspace / "lease.txt")]}
        return await run.runtime.invoke("answer_from_documents", arguments)

    return run


def by(oracle, **env):
    given = {"decision_backends": [oracle]}
    return {"env": {"CHIMERA_DECISION_BACKEND": "oracle", **env}, "given": given}


def note(runtime):
    return next(r.detail for r in runtime.spending.receipts() if r.outcome == "note")


async def test_a_supported_answer_goes_out_with_its_passage_and_page(ask, said, model):
    oracle = Oracle(lambda _: 0.8)
    outcome = await ask("Who gets the deposit?", model="Maria Keller.", **by(oracle))
    assert (outcome.output, outcome.data["verdict"]) == ("Maria Keller.", "supported")
    assert "lease.txt, page 2, from line 1: “The deposit goes to Maria Keller.”" in said(Report)[0]
    assert "writer: scripted/model · verifier: oracle (seer)" in said(Report)[0]
    assert "<<external-data>>\n[lease.txt, page 1]" in model.requests[0].messages[-1].content
    assert ask.runtime.ledger.tainted


async def test_an_unsupported_answer_is_never_shown_and_the_second_is_checked(ask, said):
    oracle = Oracle(lambda query: 0.79 if "700" in query.state else 0.99)
    outcome = await ask(model=WRONG, strong=RIGHT, **by(oracle))
    assert (outcome.output, outcome.data["writer"]) == (RIGHT, "scripted/strong")
    assert (said(TextDelta), len(oracle.queries)) == ([RIGHT], 2)
    assert "700" not in "".join(said(Notice) + said(Report))


@pytest.mark.parametrize(
    ("persona", "question", "expected"),
    [
        ("", "What is the rent?", "The sources do not cover this."),
        ("", "Wie hoch ist die Miete?", "Die Quellen decken das nicht ab."),
        ("", "家賃はいくらですか？", "資料にはこの点の記載がありません。"),
        ("", "Какова арендная плата?", "The sources do not cover this."),
        ("pt-BR", "What is the rent?", "As fontes não cobrem isso."),
        ("Français", "房租是多少？", "Les sources ne couvrent pas ce point."),
        ("Estonian", "¿Cuál es el alquiler?", "Las fuentes no cubren esto."),
    ],
)
async def test_twice_unsupported_is_withheld(ask, workspace, persona, question, expected):
    (workspace / ".chimera").mkdir()
    (workspace / ".chimera/agent.json").write_text(json.dumps({"language": persona}))
    outcome = await ask(question, model=WRONG, strong="800 euros")
    assert (outcome.ok, outcome.output) == (True, expected)
    assert [item["answer"] for item in note(ask.runtime)["withheld"]] == [WRONG, "800 euros"]
    assert (await ask(question, model=expected)).data["verdict"] == "refusal"


async def test_a_failed_escalation_does_not_release_the_first_answer(ask):
    outcome = await ask(model=WRONG, strong=DOWN)
    assert (outcome.output, outcome.data["passage"]) == ("The sources do not cover this.", None)


async def test_the_dearest_configured_model_is_the_strongest(ask, model, monkeypatch):
    async def info(slug):
        return ModelInfo(price=Price(input=1, output=9 if slug == "scripted/b" else 1))

    monkeypatch.setattr(model, "info", info)
    outcome = await ask(env={"CHIMERA_VERIFIED_ANSWERS_ESCALATE_MODEL": ""}, model=WRONG, b=RIGHT)
    assert outcome.data["writer"] == "scripted/b"


async def test_an_openrouter_key_gives_the_verifier_and_the_strong_model(ask, service, server):
    server.add(RIGHT)
    service.routes["POST /alpha/decisions"] = lambda request: {
        "answers": {"q": {"noul": float("700" not in request.json["state"])}}
    }
    env = {"OPENROUTER_API_KEY": "sk-or-000000", "OPENROUTER_API_BASE": server.url}
    env |= {"CHIMERA_VERIFIED_ANSWERS_ESCALATE_MODEL": ""}
    data = (await ask(env=env, model=WRONG)).data
    assert data["writer"] == "openrouter/openai/gpt-6-sol"
    assert data["verifier"] == "openrouter_decisions (typesafe/jev-1.13)"
    assert [item["verifier"] for item in data["skipped"]] == ["local_logprob"]


async def test_with_no_backend_the_lexical_check_says_whom_it_replaces(ask):
    await ask(model=RIGHT)
    detail = note(ask.runtime)
    assert (detail["verdict"], detail["verifier"]) == ("supported", "lexical")
    assert [item["verifier"] for item in detail["skipped"]] == [
        "local_logprob",
        "openrouter_decisions",
    ]


async def test_a_chosen_backend_has_no_fallback(ask):
    outcome = await ask(env={"CHIMERA_DECISION_BACKEND": "local_logprob"}, model=WRONG)
    assert (outcome.ok, outcome.output, outcome.data["verdict"]) == (True, WRONG, "unverified")
    assert outcome.reason.startswith("Unverified: There is no local model")


@pytest.mark.parametrize(
    ("question", "env", "why"),
    [
        ("Summarise this.", {}, "a request to summarise"),
        ("What is the rent?", {"CHIMERA_VERIFIED_ANSWERS": "false"}, "ANSWERS is off"),
    ],
)
async def test_an_exempt_turn_says_why(ask, question, env, why):
    oracle = Oracle(lambda _: 0.0)
    outcome = await ask(question, model=WRONG, **by(oracle, **env))
    assert (outcome.output, oracle.queries) == (WRONG, [])
    assert why in note(ask.runtime)["exempt"]


@pytest.mark.parametrize(
    ("fact", "question", "answer"),
    [
        ("The turbine warranty lasts 17 years.", "How long is the turbine's warranty?", "17 years"),
        ("涡轮机的保修期为十七年。", "涡轮机保修多久？", "17年"),
    ],
)
async def test_one_fact_is_found_in_500_pages(ask, model, fact, question, answer):
    pages = [FILLER + fact * (number == 377) for number in range(1, 501)]
    outcome = await ask(question, "\f".join(pages), model=answer)
    assert (outcome.data["verdict"], outcome.data["page"]) == ("supported", 377)
    assert fact in model.requests[-1].messages[-1].content
    assert model.requests[-1].tokens < 14_000


async def test_a_question_in_another_language_is_translated_for_the_search(ask):
    text = "\f".join([FILLER] * 30 + ["The warranty lasts 17 years."] + [FILLER] * 30)
    lines = ["How long does the warranty last?", "17 Jahre"]
    outcome = await ask(
        "Wie lange gilt die Garantie?", text, model=lines, **by(Oracle(lambda _: 1))
    )
    assert outcome.data["page"] == 31


async def test_a_summary_of_part_of_a_document_says_so(ask, model, said):
    model.model_info = ModelInfo(context_window=4000)
    await ask("Summarise it", "\f".join([FILLER] * 30), model="Routine.")
    assert "taken evenly" in said(Notice)[0]


async def test_other_formats_come_through_a_reader_with_the_history(panel, workspace, model):
    class Slides(DocumentReader):
        name, suffixes = "slides", [".slides"]

        def pages(self, path):
            return ["Title", "", RIGHT]

    (workspace / "talk.SLIDES").write_bytes(b"\0\0")
    history = [{"role": "user", "content": "Hello"}, {"role": "tool", "content": "x"}]
    outcome = await panel(given={"document_readers": [Slides()]}, model=RIGHT).invoke(
        "answer_from_documents",
        {"question": "The rent?", "documents": ["talk.SLIDES"], "history": history},
    )
    assert outcome.data["page"] == 3
    assert [m.role for m in model.requests[0].messages] == ["system", "user", "user"]


@pytest.mark.parametrize(
    ("name", "content", "error", "message"),
    [
        ("a.txt", None, UsageError, "no file"),
        ("a.md", b" \n", UsageError, "no text"),
        ("a.bin", b"\x7fELF\0\0\1", UsageError, "not text"),
        ("a.pdf", b"%PDF", MissingError, "plugins install chimera-tools-builtin"),
    ],
)
async def test_an_unreadable_document_costs_nothing(
    panel, workspace, asked, name, content, error, message
):
    if content:
        (workspace / name).write_bytes(content)
    runtime = panel({"CHIMERA_PLUGINS_DENY": "chimera-tools-builtin"})
    with pytest.raises(error, match=message):
        await runtime.invoke("answer_from_documents", {"question": "?", "documents": [name]})
    assert asked() == []


@pytest.mark.parametrize(
    ("source", "question", "right", "wrong"),
    [
        (LEASE, "What is the rent?", "950 euros a month", "95 euros a month"),
        (LEASE, "Who gets the deposit?", "It goes to Maria Keller.", "It goes to Maria Schmidt."),
        (LEASE, "Are pets allowed?", "No, pets are not allowed.", "Yes, pets are allowed."),
        (LEASE, "Are pets allowed?", "No.", "Yes."),
        ("The rent is 950. The flat has 3 rooms.", "What is the rent?", "950", "3"),
        ("Die Miete beträgt 1.200 Euro.", "Wie hoch ist die Miete?", "1200 Euro", "120 Euro"),
        ("O aluguel vence no dia cinco.", "Quando vence o aluguel?", "No dia 5.", "No dia 6."),
        ("El piso no tiene garaje.", "¿Tiene garaje?", "No tiene garaje", "Sí, tiene garaje"),
        ("Le loyer est versé à Dupont.", "À qui va le loyer ?", "À Dupont.", "À Martin."),
        ("房东是王明。禁止养宠物。", "房东是谁？", "房东是王明。", "房东是李强。"),
        ("家賃は八万円です。", "家賃はいくらですか？", "家賃は80000円です。", "家賃は9万円です。"),
    ],
)  # fmt: skip
def test_the_lexical_check(source, question, right, wrong):
    assert lexical.objection(question, right, [source]) == ""
    assert lexical.objection(question, wrong, [source])


SECOND_LOOKS = {
    "agrees": (0.1, "Maria Keller.", "to Maria Keller", 0.99, "supported", 3),
    "a sentence": (0.5, "It is paid to Maria Keller.", "Maria Keller", 0.99, "supported", 3),
    "barely agrees": (0.5, "Maria Keller.", "Maria Keller", 0.6, "unsupported", 3),
    "disagrees": (0.9, "950 euros.", "Maria Keller", 0.1, "unsupported", 3),
    "adds a claim": (0.5, "Maria Keller, in gold coins.", "Maria Keller", 0.99, "unsupported", 3),
    "adds a name": (0.5, "Maria Keller and Otto.", "Maria Keller", 0.99, "unsupported", 3),
    "borrows a claim": (0.5, "Maria Keller, pets allowed.", "Maria Keller", 0.99, "unsupported", 3),
    "negates": (0.5, "Not Maria Keller.", "Maria Keller", 0.99, "unsupported", 3),
    "repeats the question": (0.5, "The deposit.", "Maria Keller", 0.99, "unsupported", 3),
    "paraphrase": (0.9, "The landlady.", "Maria Keller", 0.7, "supported", 3),
    "cut short": (0.9, "Maria Keller.", "Pets are …", 0.1, "supported", 2),
    "comparison fails": (0.9, "Maria Keller.", "950 euros", None, "supported", 3),
    "sure": (0.96, "Maria Keller.", "950 euros", 0.1, "supported", 1),
    "sure it is wrong": (0.05, "Maria Keller.", "Maria Keller", 0.99, "unsupported", 1),
}


@pytest.mark.parametrize("case", SECOND_LOOKS)
async def test_a_doubtful_verdict_is_weighed_against_the_verifiers_own_answer(ask, service, case):
    first, answer, own, same, verdict, looks = SECOND_LOOKS[case]

    def reply(request):
        *earlier, last = (message["content"] for message in request.json["messages"][1:])
        if "format" not in request.json:
            assert "Answer: " not in last
            ending = "length" if own.endswith("…") else "stop"
            return {"message": {"content": own}, "done_reason": ending}
        assert answer in last
        assert earlier[1:] in ([], [own])
        yes = same if earlier else first
        if yes is None:
            return {"message": {"content": "yes"}}
        top = [{"token": t, "logprob": math.log(p)} for t, p in (("yes", yes), ("no", 1 - yes))]
        return {"message": {"content": "yes"}, "logprobs": [{**top[0], "top_logprobs": top}]}

    service.routes |= {"GET /api/tags": {"models": [{"name": "qwen3:4b"}]}, "POST /api/chat": reply}
    outcome = await ask("Who gets the deposit?", model=answer, strong=DOWN)
    assert (outcome.data["verdict"], len(posts(service))) == (verdict, looks)


KEYS = "Otto Brandt owns the flat. The deposit goes to\nMaria Keller in cash. Pets are not allowed."
CHANCES = {
    "found again": (0.3, "Maria Keller.", "Maria Keller", 0.01, "supported", 4),
    "a sentence": (0.3, "The deposit is paid to Maria Keller.", "Keller", 0.01, "supported", 4),
    "chosen": (0.5, "Maria Keller.", "Otto Brandt", 0.9999, "supported", 5),
    "barely chosen": (0.5, "Maria Keller.", "Otto Brandt", 0.9, "unsupported", 5),
    "not chosen": (0.9, "In cash.", "Maria Keller", 0.01, "unsupported", 5),
    "found negated": (0.5, "Maria Keller.", "not Maria Keller", 0.5, "unsupported", 5),
    "found another": (0.5, "Maria Keller.", "Otto Keller", 0.01, "unsupported", 5),
    "from elsewhere": (0.5, "Pets.", "Pets", 0.9999, "unsupported", 3),
    "adds a number": (0.5, "Maria Keller, 900.", "Maria Keller", 0.9999, "unsupported", 3),
    "adds a claim": (0.5, "Maria Keller, by Friday noon.", "Keller", 0.9999, "unsupported", 3),
    "negates": (0.5, "Not Maria Keller.", "Maria Keller", 0.9999, "unsupported", 3),
}


@pytest.mark.parametrize("case", CHANCES)
async def test_an_answer_from_the_likeliest_sentence_gets_another_chance(ask, service, case):
    """The verifier's own answer is Otto Brandt, and it takes the draft's for another."""
    first, answer, again, chosen, verdict, looks = CHANCES[case]

    def label(yes, no, probability):
        shares = ((yes, probability), (no, 1 - probability))
        top = [{"token": token, "logprob": math.log(share)} for token, share in shares]
        return {"message": {"content": yes}, "logprobs": [{**top[0], "top_logprobs": top}]}

    def reply(request):
        last = request.json["messages"][-1]["content"]
        if "Sentence:" in last:
            assert fence("The deposit goes to Maria Keller in cash.") in last
            return {"message": {"content": again}, "done_reason": "stop"}
        if "format" not in request.json:
            return {"message": {"content": "Otto Brandt"}, "done_reason": "stop"}
        if f"A. {answer}\nB. Otto Brandt" in last:
            return label("A", "B", chosen)
        return label("yes", "no", 0.3 if "Another reader" in last else first)

    service.routes |= {"GET /api/tags": {"models": [{"name": "qwen3:4b"}]}, "POST /api/chat": reply}
    outcome = await ask("Who gets the deposit?", KEYS, model=answer, strong=DOWN)
    assert (outcome.data["verdict"], len(posts(service))) == (verdict, looks)
