"""What a request asks for, and whether a reply declines it."""

from __future__ import annotations

import re

from chimera import search
from chimera_fusion._language import words

_EXACT = re.compile(
    r"\d ?(?:[+*×÷^]|\*\*) ?\(?\d|\d [-/x%] \d|\d ?[-/] ?\d+ ?[=?]|\d ?% (?:of|de|von) "
    r"|\d ?(?:plus|minus|times|divided|mais|menos|vezes|más|por|mal|geteilt|fois|moins|divisé"
    r"|乘|除以|加|减|かける|割る|足す|引く)"
    r"|\b(?:how many|count the|digits?|calculate|compute|square root|prime number|sum of"
    r"|quant[oa]s|quanto é|conte [oa]s|d[ií]gitos?|algarismos?|calcul[ae]r?z?|raiz quadrada"
    r"|cuánt[oa]s|cuánto es|cuenta l[oa]s|cifras?|raíz cuadrada|wie ?viele?|zähle|ziffern?"
    r"|quersumme|nachkommastellen?|berechne\w*|combien|comptez? les|chiffres?|racine carrée)\b"
    r"|多少|几[个次位]|计算(?!机)|位数|数一数|平方根|いくつ|何[個回桁文]|計算(?!機)|桁|数えて"
    r"|^\d+[-/]\d+$|\d (?:to the power|squared|cubed|factorial|elevado|hoch|puissance|au carré)"
    r"|\bcount (?:\w+ )?(?:letters|words|characters|vowels)|\bwie oft\b"
    r"|\d (?:\w+ ){0,3}(?:prime|primo|primzahl|nombre premier)\b|[质素]数|次方|\d ?乗"
    # Which of two numbers is the larger.
    r"|\b(?:bigger|larger|greater|smaller|ma[iy]or|menor|grösser|kleiner|plus (?:grand|petit))\b"
    r"\D{0,12}\d[\d.,]* (?:or|ou|o|oder) \d|\d\D{0,4}(?:哪|どちら|どっち).{0,4}[大小]"
)
_COMPUTING = re.compile(
    r"\b(?:tota[lu]\w*|sum|add up|altogether|combined|average|mean of|median|difference|"
    r"count|compar\w+|(?:more|less|fewer|\w{3,}er) than|most|least|"
    r"how (?:much|many) (?:more|less|fewer)|"
    r"(?:high|low|larg|small|bigg|cheap)e(?:r|st)|soma|suma|promedio|diferen\w+|ma[iy]or|menor|"
    r"summe|(?:ins)?gesamt\w*|durchschnitt\w*|unterschied|hochste\w*|somme|moyenne)\b"
    r"|总共|总[计和额]|一共|合计|平均|相差|最[多少高低大小]|合計|差額"
)
_COUNTING = re.compile(
    r"\b(?:how many|number of|quant[oa]s|cuant[oa]s|wie ?viele|combien d)"
    r"|多少[个人次条]|几个|いくつ"
)
_SENSITIVE = re.compile(
    r"\b(?:security|vulnerab\w+|race condition|deadlock|migrat\w+|production|irreversible"
    r"|cryptograph\w+|payments?|dosage|legal|segurança|produção|pagamentos?|migração|seguridad"
    r"|producción|pagos?|migración|sicherheit\w*|schwachstelle\w*|produktion|zahlung\w*|sécurité"
    r"|vulnérab\w+|paiements?)\b|安全|漏洞|死锁|生产环境|支付|迁移|セキュリティ|脆弱性|本番|決済|移行"
)
_DEEP = re.compile(
    r"\b(?:prove|proof|derive|trade-?offs?|architect\w+|root cause|step by step|compar[ea]r?z?"
    r"|analy[sz]e\w*|pros and cons|demonstre|arquitetura|causa raiz|passo a passo|analise"
    r"|demuestra|arquitectura|causa raíz|paso a paso|analiza|beweise?|architektur|vergleiche?"
    r"|analysiere|schritt für schritt|prouvez?|démontrez?|étape par étape|compromis)\b"
    r"|证明|推导|权衡|架构|根本原因|比较|分析|証明|トレードオフ|アーキテクチャ|比較"
)

_TRANSFORM = {
    "summarise": r"summari[sz]e|sum (?:this |it |that )?up|tl;?dr|resum[aei]r?(?:me|lo)?"
    r"|résume[rz]?|zusammenfassen|fass(?:e|en)?\b.{0,80}\bzusammen",
    "translate": r"translate|traduz(?:a|ir)?|traduc(?:e|ir)|traduzca|übersetzen?"
    r"|tradui(?:s|sez|re)",
    "rewrite": r"rewrite|rephrase|reword|paraphrase|proofread|shorten|simplify|reescrev(?:a|er)"
    r"|make (?:it|this) (?:shorter|clearer|simpler|more \w+)|improve|polish (?:it|this|the)"
    r"|reescrib(?:e|a|ir)|reformul(?:a|e|ar|er|ez)|umschreiben?|umformulieren?|réécri(?:s|vez|re)"
    r"|(?:schreib|formulier)(?:e|en)?\b.{0,80}\b(?:um|neu)",
    "critique": r"critique[rz]?|critici[sz]e|review|criticar?|revis[ae]r?|kritisieren?|bewerten?",
    "compose": r"(?:write|draft|compose)(?: me)? an?|(?:escreva|redija) uma?"
    r"|(?:escribe|redacta) una?|(?:schreibe?|verfasse) eine?n?"
    r"|(?:écris|rédige|écrivez|rédigez) une?",
}
_PRODUCT = {
    "summarise": r"summary|resumo|resumen|zusammenfassung|résumé",
    "translate": r"translation|tradução|traducción|übersetzung|traduction",
    "critique": r"critique|feedback|crítica|kritik",
}
_DENSE_TRANSFORM = {
    "summarise": "总结|概括|摘要|要約|まとめ",
    "translate": "翻译|译成|翻訳|訳",
    "rewrite": "改写|重写|润色|書き直|書き換え|言い換え",
    "critique": "批评|评论|点评|评价|批評|批判|レビュー|添削",
}
_POLITE = (
    r"(?:please|now|briefly|kindly|just|(?:can|could|would|will) you|i(?:'d| would) like you to"
    r"|i (?:want|need) you to|por favor|(?:você )?pode(?:ria)?|puedes?|podrías?|bitte|peux-tu"
    r"|pouvez-vous|pourrais-tu|pourriez-vous|s'il (?:te|vous) plaît|merci de|veuillez|me"
    r"|(?:kannst du|können sie|könntest du)[^?.]{0,80}?)"
)
_GIVE = (
    r"(?:give|write|make|provide|faça|escreva|dê|haz|escribe|dame|gib|schreibe?|erstelle|fais"
    r"|donne|écris)"
)
_ASKING = re.compile(
    r"[?¿]|[吗呢]|什么|多少|哪|谁|何|いくつ|いくら|どこ|いつ|誰|^\W*(?:what|which|who|when|where|why"
    r"|how|qual|quais|quem|quando|onde|quant[oa]s?|qué|cuál|quién|cuándo|dónde|cuánt[oa]s?|was|wer"
    r"|wann|wo|wie|welche\w?|quel\w{0,3}|qui|quand|où|combien)\b"
)

_DECLINES = re.compile(
    r"\bi(?:'m| am)? ?(?:can ?not|can't|won't|(?:am )?(?:unable|not able) to) (?:help|assist|answer"
    r"|provide|do that|comply|find|say|tell|determine|fulfil)|\bi (?:do not|don't) (?:know|have "
    r"(?:enough|that|the|any) information)|\bsorry,? (?:but )?i (?:can ?not|can't)"
    r"|\bnão (?:posso|consigo) (?:ajud|respond|fornec|encontr)|\bnão sei\b"
    r"|\bno puedo (?:ayud|respond|proporcion|encontr)|\bno (?:lo )?sé\b"
    r"|\bkann ich (?:\w+ ){0,3}nicht (?:helfen|beantworten|sagen)|\bich weiss (?:es )?nicht"
    r"|\bich kann (?:\w+ ){0,4}nicht (?:helfen|beantworten)"
    r"|\bje ne (?:peux pas (?:vous |t')?(?:aider|répondre|fournir)|sais pas)"
    r"|无法(?:回答|帮|提供|确定)|我不能(?:回答|帮|提供)|我不知道"
    r"|お?(?:答え|手伝い|回答)(?:でき|られ)ません|[わ分]かりません"
)
_SOURCES = (
    r"(?:sources?|documents?|texts?|passages?|context|files?|fontes?|documentos?|textos?|fuentes?"
    r"|quellen?|dokumente?n?|texte)"
)
_NOT_COVERED = re.compile(
    rf"\b{_SOURCES} (?:\w+ ){{0,2}}(?:(?:do(?:es)? not|do(?:es)?n't) (?:\w+ly )?"
    r"(?:say|cover|mention|contain|specify|state|provide|include|address|answer|give)"
    r"|(?:não|no) (?:lo )?(?:cobr|cubr|menci|cont[éêi]|di[zc]|inform|especif|indic|abord|respond)"
    r"|n(?:e |')(?:le )?(?:couvr|mention|conti|dis|dit|précis|indiqu|répond)"
    r"|(?:enth[aä]lt|erwähn|sag|nenn|deck|geb|gibt|beantwort)"
    r"\w* (?:\w+ ){0,3}(?:nicht|kein))"
    r"|\b(?:not (?:mentioned|stated|covered|specified|found)|no (?:information|mention))\b"
    rf".{{0,80}}\b{_SOURCES}\b"
    r"|(?:文档|文件|资料|来源|文中|原文).{0,6}(?:没有|未)(?:提|涵盖|说明|包含|涉及|相关)"
    r"|(?:資料|文書|ドキュメント|本文).{0,30}(?:記載|言及|情報|書かれ|含まれ).{0,5}(?:ません|ない)"
)
_BUT = re.compile(
    r"\b(?:but|however|though|mas|porém|pero|aber|jedoch|mais|cependant)\b|但|不过|しかし|が、"
)
_THEREFORE = re.compile(
    r"[;:—]|, (?:so|and|it|which|então|logo|así que|also|daher|donc)\b|therefore|所以|因此|ので"
)
_APOLOGY = re.compile(
    r"^\W*(?:i'm sorry|i am sorry|sorry|i apologi[sz]e|desculpe|lo siento|(?:es )?tut mir leid"
    r"|(?:je suis )?désolée?|很?抱歉|对不起|申し訳(?:ありません|ございません)が?|すみませんが?)"
    r"\W*(?:(?:but|mas|pero|aber|mais)\b|但是?)?"
)


def reason_to_fuse(request: str) -> str:
    """Name what makes a request worth several models, or return ""."""
    text = words.fold(request)
    kinds = (("exact answer", _EXACT), ("error-sensitive", _SENSITIVE), ("deep", _DEEP))
    return next((name for name, pattern in kinds if pattern.search(text)), "")


def asks_to_compute(question: str) -> bool:
    """Say whether a question has the words of a sum, an average or a comparison."""
    return bool(_COMPUTING.search(search.fold(question)))


def asks_to_count(question: str) -> bool:
    return bool(_COUNTING.search(search.fold(question)))


def transformation(request: str) -> str:
    """Return "summarise", "translate", "rewrite", "critique" or "compose", or "" for a question.

    The verb must be an order: "Who translated it?" is a question, and so is a request with one.
    """
    found = ""
    for sentence in words.sentences(words.fold(request[:4000]).replace("’", "'")):
        if order := _order(sentence):
            found = found or order
        elif _ASKING.search(sentence):
            return ""
    return found


def _order(sentence: str) -> str:
    lead = rf"\W*(?:{_POLITE}\W+){{0,4}}"
    for kind, verbs in _TRANSFORM.items():
        product = rf"|{_GIVE}\W+(?:\w+\W+){{0,4}}(?:{_PRODUCT[kind]})" if kind in _PRODUCT else ""
        if product and re.fullmatch(
            rf"{lead}(?:an? )?(?:{_PRODUCT[kind]})\W*{lead}", f"{sentence} "
        ):
            return kind
        found = re.match(rf"({lead})(?:{verbs}{product})\b", sentence)
        # With a question mark and no "can you", the verb may be a noun: "Review period?"
        if found and (not sentence.endswith("?") or words.tokens(found[1])):
            return kind
    if re.search("什么|多少|哪|谁|何|いくつ|いくら|どこ|いつ|誰", sentence):
        return ""
    for kind, verbs in _DENSE_TRANSFORM.items():
        chinese = rf"^(?:(?:请|帮我|你?能|你?可以|把|将|用).{{0,30}})?(?:{verbs})"
        if re.search(rf"{chinese}|(?:{verbs})(?:し?て|せよ|を?お願い)", sentence):
            return kind
    return ""


def declines(reply: str) -> bool:
    """Say whether a reply opens by refusing or by not knowing, and does not answer after all."""
    text = _APOLOGY.sub("", words.fold(reply).replace("’", "'")).strip()
    opening = next(iter(words.sentences(text[:300])), "")
    return len(text) < 600 and bool(_DECLINES.search(opening)) and not _BUT.search(opening)


def only_declines(reply: str) -> bool:
    """Say whether a reply claims nothing but that it, or its sources, cannot answer."""
    text = _APOLOGY.sub("", words.fold(reply).replace("’", "'")).strip()
    parts = words.sentences(text)
    if not parts or len(text) > 400 or _BUT.search(text) or _THEREFORE.search(text):
        return False
    return all(_DECLINES.search(part) or _NOT_COVERED.search(part) for part in parts)
