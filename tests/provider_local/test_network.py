import numpy as np
import pytest

import tiny_checkpoint
from chimera_provider_local._architecture import Architecture
from chimera_provider_local._generate import Sampler, generate, guess
from chimera_provider_local._network import Cache, Cancelled, Network, Stop
from chimera_provider_local._source import Folder
from chimera_provider_local._store import prepare
from chimera_provider_local._weights import quantise, rotation

TOKENS = np.random.default_rng(1).integers(0, 256, 600).tolist()


def ignore(_):
    pass


def load(folder, cache):
    return Network(prepare(Folder(folder), cache, ignore), threads=1)


def read(network, tokens):
    cache = network.cache_for(tokens)
    known = len(cache.tokens)
    return known, network.read(cache, tokens[known:], Stop(), ignore)


@pytest.mark.parametrize("kind", ["llama", "qwen2", "qwen3", "smollm3"])
def test_logits_match_a_plain_implementation(kind, tmp_path):
    folder = tiny_checkpoint.write(tmp_path / kind, kind)
    network = load(folder, tmp_path / "cache")
    cache = Cache(network.shape)
    # A first pass, one token, and a pass that makes the cache grow.
    parts = [TOKENS[:300], TOKENS[300:301], TOKENS[301:]]
    ours = np.concatenate([network.step(cache, part, len(part), Stop()) for part in parts])
    exact = tiny_checkpoint.logits(folder, TOKENS)
    assert np.linalg.norm(ours - exact) / np.linalg.norm(exact) < 0.1


def test_quantisation_survives_outliers_and_cannot_saturate():
    weight = np.random.default_rng(2).normal(size=(300, 128)).astype(np.float32)
    weight[:, 5] *= 100
    weight[7] = 0
    integers, scales = quantise(weight)
    back = ((integers.T * scales[:, None]).reshape(-1, 64) @ rotation(128).T).reshape(300, 128)
    assert np.abs(back - weight)[:, 6:].mean() < 0.06
    assert 2 * 255 * int(np.abs(integers).max()) < 2**15


def test_llama3_scaling_slows_only_the_long_waves(tmp_path):
    scaling = {
        "rope_type": "llama3",
        "factor": 8,
        "low_freq_factor": 1,
        "high_freq_factor": 4,
        "original_max_position_embeddings": 64,
    }
    plain = Architecture.read(tiny_checkpoint.write(tmp_path / "a"))
    scaled = Architecture.read(tiny_checkpoint.write(tmp_path / "b", rope_scaling=scaling))
    ratios = plain.frequencies / scaled.frequencies
    assert (ratios[0], ratios[-1]) == (1, 8)
    assert 1 < ratios[3] < 8


def test_a_sliding_window_bounds_the_context(tmp_path):
    folder = tiny_checkpoint.write(tmp_path, "mistral", sliding_window=128)
    assert Architecture.read(folder).window(16_384) == 128


def test_conversations_that_take_turns_each_keep_their_prefix(tiny, cache):
    network = load(tiny, cache)
    worker, reviewer = TOKENS[:200], TOKENS[:50] + TOKENS[400:500]
    assert read(network, worker)[0] == 0
    assert read(network, reviewer)[0] == 50
    for prompt, known in ((TOKENS[:230], 200), (reviewer, 149)):
        reused, logits = read(network, prompt)
        assert reused == known
        np.testing.assert_allclose(logits, read(load(tiny, cache), prompt)[1], atol=0.08)


def test_old_caches_are_dropped(tiny, cache):
    network = load(tiny, cache)
    for start in range(0, 500, 100):
        read(network, TOKENS[start : start + 100])
    assert read(network, TOKENS[100:200])[0] == 99
    assert read(network, TOKENS[:100])[0] == 0


def test_a_stopped_pass_leaves_the_cache_as_it_was(tiny, cache):
    network, stop = load(tiny, cache), Stop()
    read(network, TOKENS[:20])
    held = network.cache_for(TOKENS[:40])
    stop.set()
    with pytest.raises(Cancelled):
        network.step(held, TOKENS[20:40], 1, stop)
    assert held.tokens == TOKENS[:20]


class Recital:
    """A network that recites a text, and goes astray if its cache holds anything else."""

    def __init__(self, text):
        self.text, self.passes = text, 0

    def step(self, cache, tokens, wanted, stop):
        self.passes += 1
        cache.tokens.extend(tokens)
        ends = range(len(cache.tokens) - wanted + 1, len(cache.tokens) + 1)
        return np.eye(257)[
            [self.text[n] if cache.tokens[:n] == self.text[:n] else 256 for n in ends]
        ]


def test_speculation_copies_a_file_exactly_in_few_passes(tiny):
    file = TOKENS[:200]
    edited = [*file[:90], 1, 2, 3, *file[95:]]
    network, cache = Recital(file + edited), Cache(Architecture.read(tiny))
    rows = network.step(cache, file, 1, Stop())
    written = generate(network, cache, rows, len(edited), Sampler(), Stop())
    assert [token.id for token in written] == edited
    assert network.passes < len(edited) / 6


def test_a_guess_follows_the_longest_match_and_grows_with_it():
    assert guess([1, 2, 3], 9) == []
    assert guess([1, 2, 3, 1], 9) == [2]
    assert guess([1, 2, 7, 8, 9, 0, 2, 5, 1, 2], 9) == [7, 8, 9]
    assert guess([1, 2, 7, 8, 9, 0, 2, 5, 1, 2], 0) == []


def test_sampling_follows_the_temperature_within_the_nucleus():
    logits = np.log(np.array([0.1, 0.6, 0.01, 0.29], np.float32))

    def shares(sampler):
        return np.bincount([sampler.draw(logits) for _ in range(2000)], minlength=4) / 2000

    assert shares(Sampler(0)).tolist() == [0, 1, 0, 0]
    assert shares(Sampler(1, seed=0)) == pytest.approx([0.1, 0.6, 0.01, 0.29], abs=0.03)
    assert shares(Sampler(0.5, seed=0))[1] == pytest.approx(0.79, abs=0.03)
    assert shares(Sampler(1, 0.8, seed=0))[[0, 2]].tolist() == [0, 0]
