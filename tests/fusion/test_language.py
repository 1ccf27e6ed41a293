"""What is read from text with no model. The cases are model-labelled."""

from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from chimera_fusion._language import intent, words
from chimera_fusion._language.agreement import agreement, all_agree, contradict
from chimera_fusion._language.numbers import numbers

TAIL = (
    " Teams report steady results with this approach across large deployments, and the tooling,"
    " documentation, monitoring, backups and community support around it remain excellent today."
)
ZH = "这种做法在大型项目中表现稳定，相关工具、文档、监控、备份和社区支持都非常完善，值得长期使用。"
JA = "この方法は大規模な運用でも安定しており、道具、文書、監視、支援体制も充実しています。"


@pytest.mark.parametrize(
    ("question", "first", "second"),
    [
        ("What is 6 times 7?", "42", "6 times 7 is **42**."),
        ("What is 17*23?", "17 × 23 = 391", "The result of 17 times 23 is 391."),
        ("How many legs has a spider?", "A spider has eight legs.", "8"),
        (
            "Capital of France?",
            "Paris is the capital of France.",
            "The capital of France is Paris.",
        ),
        ("Capital of France?", "Paris.", "It is Paris"),
        ("Price?", "It costs 1,500.50 dollars.", "It costs 1500.5 dollars"),
        ("Which?", "The answer is B.", "(b)"),
        ("Is it safe?", "No, it is not safe.", "It isn't safe."),
        ("Why?", "It makes queries quick." + TAIL, "It makes queries fast." + TAIL),
        ("Add.", "Here:\n```py\nx = a+b\n```", "Try this one.\n```python\nx = a + b\n```"),
        ("法国的首都是哪里？", "法国的首都是巴黎。", "巴黎是法国的首都。"),
        ("一年有几个月？", "一年有十二个月。", "一年有12个月"),
        ("日本の首都はどこですか？", "日本の首都は東京です。", "東京です。"),
        ("", "建议使用索引。" + ZH, "建议使用索引。" + ZH.replace("非常", "很")),
    ],
)
def test_answers_of_one_substance_agree(question, first, second):
    assert all_agree([first, second], question, 0.8)
    assert not contradict(first, second, question)


@pytest.mark.parametrize(
    ("question", "template", "first", "second"),
    [
        ("", "Set the limit to {}." + TAIL, "100", "1000"),
        ("", "The offset is {}." + TAIL, "5", "-5"),
        ("", "It takes {} days." + TAIL, "three", "four"),
        ("", "It holds 3 {} rows." + TAIL, "million", "billion"),
        ("", "The limit is 5 {}." + TAIL, "MB", "GB"),
        ("", "The wait is 5 {}." + TAIL, "minutes", "hours"),
        ("Is 9.9 or 9.11 larger?", "{} is larger than the other." + TAIL, "9.9", "9.11"),
        ("", "The order is {}." + TAIL, "1, 2, 3", "3, 2, 1"),
        ("", "It {} safe to delete." + TAIL, "is", "is not"),
        ("", "It is {} to delete." + TAIL, "safe", "unsafe"),
        ("", "Do not rush. You {} restart the server." + TAIL, "should", "shouldn't"),
        ("", "{}." + TAIL, "Yes", "No"),
        ("", "The claim is {}." + TAIL, "true", "false"),
        ("", "Option {} is best." + TAIL, "A", "B"),
        ("", "I would go with {} here." + TAIL, "Postgres", "Oracle"),
        ("", "{} is the one to take." + TAIL, "Postgres", "Oracle"),
        ("tabs or spaces?", "You should use {}." + TAIL, "tabs", "spaces"),
        ("", "Use {}." + TAIL, "Rust rather than Go", "Go rather than Rust"),
        ("", "```py\nif a {} b:\n    go()\n```" + TAIL, "<", "<="),
        ("", "```py\nif a:\n    go()\n{}stop()\n```" + TAIL, "", "    "),
        ("Tea or milk?", "{}" + TAIL, "I prefer tea to milk.", "Milk is what I prefer to tea."),
        ("", "{}" + TAIL, "Ann is older than Bob by a lot.", "Bob is a lot older than Ann."),
        ("", "{}好。" + ZH, "茶比咖啡", "咖啡比茶"),
        ("", "It costs {}5." + TAIL, "$", "€"),
        ("", "return load({})\n" + TAIL, "Path", "path"),
        ("", "Run `{}`." + TAIL, "git push", "git push --force"),
        ("", "def f(a, b): return a {} b\n" + TAIL, "+", "-"),
        ("", "Das ist {}sicher, sagt die Anleitung.", "", "nicht "),
        ("", "Isso {}funciona no servidor de produção.", "", "não "),
        ("", "Le serveur {} disponible ce soir.", "est", "n'est pas"),
        ("", "这样做{}安全。" + ZH, "很", "不"),
        ("", "需要{}天。" + ZH, "三", "五"),
        ("", "总部设在{}。" + ZH, "北京", "上海"),
        ("", "再起動は必要{}。" + JA, "です", "ではありません"),
        ("", "答えは{}です。" + JA, "１２", "１３"),
    ],
)
def test_a_difference_of_substance_is_never_agreement(question, template, first, second):
    a, b = template.format(first), template.format(second)
    assert agreement(a, b, question) == agreement(b, a, question) == 0
    assert not all_agree([a, b], question, 0)
    assert contradict(a, b, question)


def test_other_wording_does_not_agree_but_is_no_contradiction():
    pair = "Hello! How can I help you today?", "Hi there! What can I do for you today?"
    assert not all_agree(list(pair), "hi", 0.8)
    assert not contradict(*pair, "hi")


@settings(max_examples=60)
@given(*[st.text("ab A1.,-`\n不一万?(", max_size=30)] * 3)
def test_any_text_has_a_score(first, second, question):
    assert 0 <= agreement(first, second, question) <= 1
    assert agreement(first, first, question) == bool(first.strip())
    assert not contradict(first, first, question)


@pytest.mark.parametrize(
    ("text", "language", "values"),
    [
        ("1,234.5 and -3, pages 10-12", "en", "1234.5 -3 10 12"),
        ("1.234,5 und zwölf, 1.500", "de", "1234.5 12 1500"),
        ("1 500 000 ou 1,5 million", "fr", "1500000 1500000"),
        ("twenty-one or two hundred", "en", "21 200"),
        ("treinta y dos", "es", "32"),
        ("o nome dos autores", "pt", ""),
        ("三百零八分，3万人，二〇一五年，一般", "zh", "308 30000 2015"),
        ("1. first\n2. second, v1.2.3", "en", "1 2 3"),
    ],
)
def test_numbers_are_read_in_every_notation(text, language, values):
    assert numbers(text, language) == [Decimal(value) for value in values.split()]


@pytest.mark.parametrize(
    ("language", "exact", "routine", "transform", "question", "refusal"),
    [
        ("en", "How many r's are in strawberry?", "Rename the helper in util.py",
         "Could you please summarize this?", "Who translated the summary?", "I don't know."),
        ("pt", "Quantas letras tem a palavra morango?", "Escreva uma saudação",
         "Traduza para o inglês", "Qual é o prazo do resumo?", "O documento não menciona isso."),
        ("es", "¿Cuántos dígitos tiene el número?", "Escribe un saludo",
         "Por favor, reescribe el texto", "¿Quién hizo la crítica?", "Lo siento, no puedo ayudar."),
        ("de", "Wie viele Ziffern hat die Zahl?", "Schreibe einen Gruß",
         "Fasse das Dokument zusammen.", "Wer hat es übersetzt?", "Ich weiß es nicht."),
        ("fr", "Combien de lettres dans ce mot ?", "Écris un message",
         "Peux-tu traduire ce texte ?", "Qui a écrit le résumé ?", "Le texte ne le dit pas."),
        ("zh", "草莓这个词有几个字母？", "写一句问候", "请把这份文件翻译成英文",
         "这本书是谁翻译的？", "抱歉，我不知道。"),
        ("ja", "この数は何桁ですか？", "挨拶を書いて", "この文書を要約してください。",
         "誰が翻訳しましたか？", "文書には記載されていません。"),
    ],
)  # fmt: skip
def test_each_language(language, exact, routine, transform, question, refusal):
    assert words.language_of(exact) == words.language_of(question) == language
    assert intent.reason_to_fuse(exact) == "exact answer"
    assert not intent.reason_to_fuse(routine)
    assert intent.transformation(transform)
    assert not intent.transformation(question)
    assert intent.only_declines(refusal)


@pytest.mark.parametrize(
    "request_",
    [
        "Summarise it. What is the fee?",
        "Tell me the fee",
        "Review period length?",
        "总结部分的作者是谁",
    ],
)
def test_a_question_is_not_exempt_for_a_word_in_it(request_):
    assert not intent.transformation(request_)


@pytest.mark.parametrize(
    "request_", ["Summary, please", "Zusammenfassung", "Make it shorter", "Improve the wording"]
)
def test_a_terse_request_is_exempt(request_):
    assert intent.transformation(request_)


@pytest.mark.parametrize(
    "request_",
    [
        "100-37", "Is 1009 prime?", "Count letters in banana", "What is 2 to the power of 20?",
        "Which is bigger, 9.11 or 9.9?", "Qual é maior, 9,11 ou 9,9?", "9.11和9.9哪个大？",
        "Was ist größer: 9,11 oder 9,9?", "Wie oft kommt r in Erdbeere vor?", "2の20乗は？",
    ],
)  # fmt: skip
def test_short_prompts_with_one_right_answer(request_):
    assert intent.reason_to_fuse(request_) == "exact answer"


@pytest.mark.parametrize("request_", ["Support x86-64", "Bump to 1.2.3", "Make it 2 px larger"])
def test_a_number_alone_is_no_reason_to_fuse(request_):
    assert not intent.reason_to_fuse(request_)


@pytest.mark.parametrize(
    "reply",
    [
        "The document does not say, but it is probably Paris.",
        "The sources do not cover this. The fee is usually waived.",
        "The policy does not cover floods.",
        "The document does not mention a fee, so it is free.",
    ],
)
def test_a_claim_cannot_hide_behind_a_refusal(reply):
    assert not intent.only_declines(reply)
