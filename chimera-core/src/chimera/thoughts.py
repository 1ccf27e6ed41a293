"""Taking reasoning out of an answer, where the model marks it only inside its text."""

from __future__ import annotations

from chimera.events import ReasoningDelta, TextDelta

__all__ = ["Sorter"]

_Delta = TextDelta | ReasoningDelta

_TAGS = (
    *("think", "thinking", "thought", "thoughts", "reasoning", "scratchpad", "inner_monologue"),
    *("seed:think", "mm:think"),
)
_SPELLINGS = [spelling for tag in _TAGS for spelling in (tag, tag.title(), tag.upper())]
# What begins a thought, and what ends it.
_MARKS = {
    **{f"<{tag}>": f"</{tag}>" for tag in _SPELLINGS},
    "[THINK]": "[/THINK]",
    "◁think▷": "◁/think▷",
    "<|channel>thought": "<channel|>",
    "<|START_THINKING|>": "<|END_THINKING|>",
    "<|begin_of_thought|>": "<|end_of_thought|>",
    "<|inner_prefix|>": "<|inner_suffix|>",
    "<|channel|>analysis<|message|>": "<|end|>",
    # These have no end: they only lead up to the answer, and are dropped.
    "<|start|>assistant": "",
    "<|channel|>final<|message|>": "",
}
# Later in an answer, the other marks are more likely to be part of it.
_LATER_MARKS = ("<think>", "<thinking>")
_LONE_END = "</think>"


class Sorter:
    """Sorts streamed text into answer and reasoning, holding back only what may become a mark.

    A mark counts at the start of a line, outside a code block. With `starts_in_thought`, text is
    held until the thought's end shows, or the reply's. With `only_leading`, a mark counts only
    before the answer, so that a file which the answer quotes stays whole.
    """

    def __init__(self, starts_in_thought: bool = False, *, only_leading: bool = False) -> None:
        self.starts_in_thought = starts_in_thought
        self.was_fed = False
        self.found_thought = False
        self.found_lone_end = False
        self._only_leading = only_leading
        self._answer: list[str] = []
        self._reasoning: list[str] = []
        self._held = ""
        self._waiting: list[str] = []
        self._end: str | None = None
        """The mark that will end the thought that is under way."""
        self._line = ""
        """How the answer's current line begins."""
        self._in_code = False

    @property
    def answer(self) -> str:
        return "".join(self._answer)

    @property
    def reasoning(self) -> str:
        return "".join(self._reasoning)

    @property
    def in_thought(self) -> bool:
        return bool(self._end)

    def feed(self, text: str) -> list[_Delta]:
        """Take more of the reply, and return what can now be shown."""
        self.was_fed = True
        if self.starts_in_thought:
            return self._wait_for_the_end(text)
        deltas: list[_Delta] = []
        for line in text.splitlines(keepends=True):
            self._held += line
            while self._held and (self._think(deltas) if self._end else self._speak(deltas)):
                pass
        return deltas

    def close(self, has_other_reasoning: bool = False) -> list[_Delta]:
        """Return what was held back. After this, `answer` and `reasoning` are final."""
        self.starts_in_thought = False
        deltas = self.feed("".join(self._waiting))
        if self._end:
            self._add_reasoning(self._held, deltas)
        elif self._held:
            self._add_answer(self._held, deltas)
        if not (has_other_reasoning or self.found_thought or self._only_leading):
            self._take_back_an_unopened_thought()
        return deltas

    def _wait_for_the_end(self, text: str) -> list[_Delta]:
        self._waiting.append(text)
        if _LONE_END not in "".join(self._waiting[-len(_LONE_END) :]):
            return []
        whole = "".join(self._waiting).lstrip().removeprefix("<think>")
        self.starts_in_thought, self._waiting, self._end = False, [], _LONE_END
        return self.feed(whole)

    def _think(self, deltas: list[_Delta]) -> bool:
        """Pass on held reasoning. Return whether the thought ended."""
        end, self.found_thought = self._end or "", True
        thought, found, rest = self._held.partition(end)
        if not found:
            kept = max(n for n in range(len(end)) if self._held.endswith(end[:n]))
            thought, rest = self._held[: len(self._held) - kept], end[:kept]
        self._add_reasoning(thought, deltas)
        self._held = rest
        if found:
            self._end = None
        return bool(found)

    def _speak(self, deltas: list[_Delta]) -> bool:
        """Pass on held text of the answer. Return whether a thought began."""
        start = self._held.lstrip()
        is_too_late = self._only_leading and self._answer
        if not (self._line or self._in_code or is_too_late):
            marks = _LATER_MARKS if self._answer else _MARKS
            for mark in marks:
                if start.startswith(mark):
                    self._held, self._end = start.removeprefix(mark), _MARKS[mark]
                    self.found_thought = True
                    return True
            if len(self._held) < 100 and any(mark.startswith(start) for mark in marks):
                return False
        # The blank lines after a thought are no part of the answer.
        self._add_answer(start if self.found_thought and not self._answer else self._held, deltas)
        self._held = ""
        return False

    def _add_answer(self, text: str, deltas: list[_Delta]) -> None:
        self._answer.append(text)
        deltas.append(TextDelta(text))
        self._line = (self._line + text).lstrip()[:3]
        if text.endswith("\n"):
            self._in_code ^= self._line in ("```", "~~~")
            self._line = ""

    def _add_reasoning(self, text: str, deltas: list[_Delta]) -> None:
        if text:
            self._reasoning.append(text)
            deltas.append(ReasoningDelta(text))

    def _take_back_an_unopened_thought(self) -> None:
        before, found, after = self.answer.partition(_LONE_END)
        is_quoted = before.count("`") % 2 or "<think>" in before
        is_in_a_sentence = before.endswith(" ") and not after.startswith("\n")
        if found and not is_quoted and not is_in_a_sentence:
            self._reasoning, self._answer = [before], [after.lstrip()]
            self.found_thought = self.found_lone_end = True
