"""Compare the embedded runtime's logits with those of transformers in float32.

Needs torch and transformers beside chimera-provider-local:

    python benchmarks/embedded_logits.py [REPOSITORY]

A real checkpoint shows what quantisation costs. A small random model of each supported
architecture shows that the converter reads that architecture as transformers does.
"""

import sys
import tempfile
import textwrap
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers

from chimera_provider_local._architecture import SUPPORTED
from chimera_provider_local._convert import convert
from chimera_provider_local._network import Cache, Network, Stop

TOKENS = 512
LLAMA3 = {
    "rope_type": "llama3",
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 64,
}


def both_logits(model: Any, tokens: list[int]) -> tuple[Any, Any]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        model.save_pretrained(folder)
        convert(folder, folder, lambda done: None)
        network = Network(folder)
        cache = Cache(network.shape)
        parts = [tokens[:200], tokens[200:201], tokens[201:]]
        ours = np.concatenate([network.step(cache, part, len(part), Stop()) for part in parts])
    with torch.no_grad():
        return model.eval()(torch.tensor([tokens])).logits[0].numpy(), ours


def real(repository: str) -> None:
    text = Path(textwrap.__file__).read_text("utf-8")
    tokens = transformers.AutoTokenizer.from_pretrained(repository).encode(text)[:TOKENS]
    model = transformers.AutoModelForCausalLM.from_pretrained(repository, dtype=torch.float32)
    exact, ours = (x - np.logaddexp.reduce(x, 1, keepdims=True) for x in both_logits(model, tokens))
    same = (exact.argmax(1) == ours.argmax(1)).mean()
    divergence = (np.exp(exact) * (exact - ours)).sum(1).mean()
    before, after = (np.exp(-x[np.arange(TOKENS - 1), tokens[1:]].mean()) for x in (exact, ours))
    print(f"{repository}: same top token {same:.1%}, KL {divergence:.4f} nats,", end=" ")
    print(f"perplexity {before:.2f} -> {after:.2f}")


def random(kind: str, **options: Any) -> None:
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(
        kind,
        vocab_size=300,
        hidden_size=128,
        intermediate_size=256,
        pad_token_id=0,
        num_hidden_layers=4,
        num_attention_heads=4,
        num_key_value_heads=2,
        **{"initializer_range": 0.1, "bos_token_id": 1, "eos_token_id": 2, **options},
    )
    model = transformers.AutoModelForCausalLM.from_config(config)
    for parameter in model.parameters():
        if parameter.ndim == 1:  # gains and biases start as ones and zeros, which hide mistakes
            parameter.data += 0.2 * torch.randn_like(parameter)
    exact, ours = both_logits(model, torch.randint(300, (TOKENS,)).tolist())
    error = np.linalg.norm(ours - exact) / np.linalg.norm(exact)
    print(
        f"random {kind} {options.get('rope_scaling', {}).get('rope_type', '')}: error {error:.1%}"
    )


if __name__ == "__main__":
    transformers.logging.disable_progress_bar()
    real(sys.argv[1] if len(sys.argv) > 1 else "HuggingFaceTB/SmolLM2-135M-Instruct")
    for architecture in SUPPORTED:
        random(architecture)
    random("llama", rope_scaling=LLAMA3)
    random("llama", rope_scaling={"rope_type": "linear", "factor": 4.0})
