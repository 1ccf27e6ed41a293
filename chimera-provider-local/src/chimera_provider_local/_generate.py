"""Choosing tokens, with prompt-lookup speculation.

A rewritten file mostly repeats the prompt, and checking a dozen guessed tokens in one pass costs
about as much as writing two. Every token is still drawn from the model's own distribution, and a
guess is kept only when it equals the draw, so guessing changes the speed and not the reply.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from chimera_provider_local._network import Cache, Network, Stop

_LONGEST_GUESS = 23
_NUCLEUS_CANDIDATES = 1024


@dataclass(frozen=True)
class Token:
    """A chosen token, with the logits it was chosen from."""

    id: int
    logits: NDArray[np.float32]

    def likeliest(self, count: int) -> list[tuple[int, float]]:
        """Return the best candidates for its place, with log probabilities at temperature 1."""
        shifted = self.logits.astype(np.float64) - self.logits.max()
        values = shifted - np.log(np.exp(shifted).sum())
        return [(int(n), float(values[n])) for n in _best(values, count)]


class Sampler:
    """Draws tokens: the likeliest at temperature 0, otherwise from the `top_p` nucleus."""

    def __init__(self, temperature: float = 0, top_p: float = 1, seed: int | None = None) -> None:
        self._temperature, self._top_p = temperature, top_p
        self._random = np.random.default_rng(seed)

    def draw(self, logits: NDArray[np.float32]) -> int:
        if self._temperature <= 1e-4:
            return int(logits.argmax())
        weights = np.exp((logits.astype(np.float64) - logits.max()) / self._temperature)
        needed = self._top_p * weights.sum()
        # Sorting the whole vocabulary is slow, and seldom needed.
        order = _best(weights, _NUCLEUS_CANDIDATES)
        if weights[order].sum() < needed:
            order = _best(weights, len(weights))
        cumulative = np.cumsum(weights[order])
        cumulative = cumulative[: np.searchsorted(cumulative, needed) + 1]
        return int(order[np.searchsorted(cumulative, self._random.random() * cumulative[-1])])


def _best(values: NDArray[np.float64], count: int) -> NDArray[np.intp]:
    count = min(count, len(values))
    chosen = np.argpartition(-values, max(count - 1, 0))[:count]
    return chosen[np.argsort(-values[chosen], kind="stable")]


def guess(history: Sequence[int], limit: int) -> list[int]:
    """Return what followed the longest earlier match of the end of `history`.

    The longer the match, the more tokens are ventured, up to ``limit``.
    """
    tokens = np.asarray(history)
    ends, matched = np.arange(len(tokens) - 1), 0
    while matched < _LONGEST_GUESS:
        reaching = ends[ends >= matched]
        longer = reaching[tokens[reaching - matched] == tokens[-1 - matched]]
        if not len(longer):
            break
        ends, matched = longer, matched + 1
    if not matched:
        return []
    start, count = int(ends[-1]) + 1, min(2 * matched - 1, _LONGEST_GUESS, limit)
    return list(history[start : start + count])


def generate(
    network: Network,
    cache: Cache,
    rows: NDArray[np.float32],
    limit: int,
    sampler: Sampler,
    stop: Stop,
) -> Iterator[Token]:
    """Yield up to `limit` tokens that continue `cache`, whose last logits are `rows`."""
    history, end = list(cache.tokens), len(cache.tokens) + limit
    guessed: list[int] = []
    while True:
        for logits, expected in zip(rows, [*guessed, None], strict=True):
            history.append(sampler.draw(logits))
            yield Token(history[-1], logits)
            if history[-1] != expected:
                break
        if len(history) >= end:
            return
        del cache.tokens[len(history) - 1 :]
        guessed = guess(history, end - len(history) - 1)
        rows = network.step(cache, [history[-1], *guessed], len(guessed) + 1, stop)
