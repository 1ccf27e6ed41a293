"""A checkpoint's tokenizer and chat template: from a conversation to tokens, and back."""

import json
import re
from collections.abc import Callable, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any, NoReturn

from jinja2 import TemplateError, nodes
from jinja2.ext import Extension
from jinja2.parser import Parser
from jinja2.sandbox import ImmutableSandboxedEnvironment
from tokenizers import Tokenizer
from tokenizers.decoders import DecodeStream

from chimera_provider_local._architecture import CheckpointError, read_json

# A Unicode noncharacter. Put inside a control token's spelling, it marks that as mere text.
_BREAK = "\ufdd0"


class _Generation(Extension):
    """`{% generation %}` marks text for training; it renders as its body."""

    tags = {"generation"}

    def parse(self, parser: Parser) -> list[nodes.Node]:
        next(parser.stream)
        return parser.parse_statements(("name:endgeneration",), drop_needle=True)


def _raise(message: str) -> NoReturn:
    raise TemplateError(message)


def _template_source(folder: Path, config: dict[str, Any]) -> str:
    file = folder / "chat_template.jinja"
    source = file.read_text("utf-8-sig") if file.is_file() else config.get("chat_template")
    if isinstance(source, list):
        source = next((each["template"] for each in source if each["name"] == "default"), None)
    if not isinstance(source, str):
        raise CheckpointError("it has no chat template; name an instruction-tuned model")
    return source


class Text:
    """Encodes conversations and decodes replies for one checkpoint."""

    def __init__(self, folder: Path) -> None:
        try:
            self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        except Exception as error:  # the library raises nothing narrower
            raise CheckpointError(f"its tokenizer.json is missing or damaged ({error})") from error
        self._tokenizer.no_truncation()
        self._tokenizer.no_padding()
        config = read_json(folder / "tokenizer_config.json")
        self._names = {
            key: value["content"] if isinstance(value, dict) else value
            for key in ("bos_token", "eos_token")
            if (value := config.get(key))
        }
        # The template comes from whoever published the model, hence the sandbox.
        jinja = ImmutableSandboxedEnvironment(
            trim_blocks=True,
            lstrip_blocks=True,
            extensions=[_Generation, "jinja2.ext.loopcontrols"],
        )
        jinja.filters["tojson"] = lambda value, **_: json.dumps(value, ensure_ascii=False)
        helpers = {"raise_exception": _raise, "strftime_now": lambda f: datetime.now().strftime(f)}
        try:
            self._template = jinja.from_string(_template_source(folder, config), helpers)
        except (TemplateError, UnicodeError) as error:
            raise CheckpointError(f"its chat template is invalid ({error})") from error
        added = self._tokenizer.get_added_tokens_decoder()
        self._controls = {token.content: n for n, token in added.items() if token.special}
        spellings = sorted(self._controls, key=len, reverse=True)
        self._control = re.compile(f"({'|'.join(map(re.escape, spellings)) or '(?!)'})")
        self.ends = self._end_tokens(folder)
        self.top_p = float(read_json(folder / "generation_config.json").get("top_p") or 0.95)

    def _end_tokens(self, folder: Path) -> frozenset[int]:
        found = [self._tokenizer.token_to_id(self._names.get("eos_token", ""))]
        for name in ("config.json", "generation_config.json"):
            value = read_json(folder / name).get("eos_token_id")
            found += value if isinstance(value, list) else [value]
        return frozenset(token for token in found if token is not None)

    def encode(
        self, turns: Sequence[tuple[str, str]], *, thinking: bool, opening: str = ""
    ) -> list[int]:
        """Return the prompt for (role, text) turns. No text can pass for a control token."""
        messages = [{"role": role, "content": self._defuse(text)} for role, text in turns]
        try:
            prompt = self._template.render(
                messages=messages,
                add_generation_prompt=True,
                enable_thinking=thinking,
                **self._names,
            )
        except TemplateError as error:
            raise CheckpointError(f"its chat template refused the messages ({error})") from error
        prompt += opening
        self._tokenizer.encode_special_tokens = _BREAK in prompt
        if _BREAK not in prompt:
            return self._ids(prompt)
        tokens = []
        for n, piece in enumerate(self._control.split(prompt)):
            tokens += [self._controls[piece]] if n % 2 else self._ids(piece.replace(_BREAK, ""))
        return tokens

    def _defuse(self, text: str) -> str:
        text = text.encode("utf-8", "replace").decode()  # the tokenizer rejects lone surrogates
        return self._control.sub(lambda found: found[0][0] + _BREAK + found[0][1:], text)

    def _ids(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text, add_special_tokens=False).ids)

    def spell(self, token: int) -> str:
        """Return the text of one token."""
        return str(self._tokenizer.decode([token], skip_special_tokens=False))

    def decoder(self) -> Callable[[int], str]:
        """Return a function from each token of a reply to the whole characters it completes."""
        stream = DecodeStream(skip_special_tokens=False)
        return lambda token: stream.step(self._tokenizer, token) or ""
