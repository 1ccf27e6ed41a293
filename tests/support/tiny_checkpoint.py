"""A tiny random checkpoint, and its logits computed plainly in floating point."""

import json

import ml_dtypes
import numpy as np
from safetensors.numpy import load_file, save_file
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

TEMPLATE = (
    "{% for m in messages %}<|start|>{{ m.role }}\n{% generation %}{{ m.content }}"
    "{% endgeneration %}<|end|>{% endfor %}<|start|>assistant\n"
    "{% if not enable_thinking %}/no_think{% endif %}"
)
VOCABULARY, HIDDEN, INNER, HEADS, KV_HEADS, HEAD, LAYERS = 258, 64, 96, 4, 2, 16, 3
START, END = 256, 257


def write(folder, model_type="smollm3", **config):
    """Write a checkpoint whose tokens are bytes, and return its folder."""
    folder.mkdir(parents=True, exist_ok=True)
    config = {
        "model_type": model_type,
        "vocab_size": VOCABULARY,
        "hidden_size": HIDDEN,
        "intermediate_size": INNER,
        "num_attention_heads": HEADS,
        "num_key_value_heads": KV_HEADS,
        "num_hidden_layers": LAYERS,
        "max_position_embeddings": 4096,
        "rms_norm_eps": 1e-6,
        "rope_theta": 100.0,
        "no_rope_layers": [1, 0, 1],
        **config,
    }
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "tokenizer_config.json").write_text(json.dumps({"eos_token": "<|end|>"}))
    (folder / "chat_template.jinja").write_text(TEMPLATE)
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    tokenizer = Tokenizer(models.BPE({c: n for n, c in enumerate(alphabet)}, []))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.add_special_tokens(["<|start|>", "<|end|>"])
    tokenizer.save(str(folder / "tokenizer.json"))
    save_file(_weights(model_type), folder / "model.safetensors")
    return folder


def _weights(model_type):
    random, tensors = np.random.default_rng(7), {}

    def matrix(name, outputs, inputs):
        tensors[f"{name}.weight"] = random.normal(0, inputs**-0.5, (outputs, inputs))

    def gain(name, size):
        tensors[f"{name}.weight"] = random.uniform(0.5, 1.5, size)

    matrix("model.embed_tokens", VOCABULARY, HIDDEN)
    tensors["model.embed_tokens.weight"][END] = 0  # so that a greedy reply never ends by itself
    gain("model.norm", HIDDEN)
    if model_type == "llama":
        matrix("lm_head", VOCABULARY, HIDDEN)
    for layer in (f"model.layers.{n}" for n in range(LAYERS)):
        gain(f"{layer}.input_layernorm", HIDDEN)
        gain(f"{layer}.post_attention_layernorm", HIDDEN)
        for part, heads in (("q", HEADS), ("k", KV_HEADS), ("v", KV_HEADS), ("o", HEADS)):
            matrix(f"{layer}.self_attn.{part}_proj", heads * HEAD, HIDDEN)
            if model_type == "qwen2" and part != "o":
                tensors[f"{layer}.self_attn.{part}_proj.bias"] = random.normal(0, 0.3, heads * HEAD)
            if model_type == "qwen3" and part in "qk":
                gain(f"{layer}.self_attn.{part}_norm", HEAD)
        matrix(f"{layer}.mlp.gate_proj", INNER, HIDDEN)
        matrix(f"{layer}.mlp.up_proj", INNER, HIDDEN)
        matrix(f"{layer}.mlp.down_proj", HIDDEN, INNER)
    dtype = {"llama": np.float32, "qwen2": np.float16}.get(model_type, ml_dtypes.bfloat16)
    return {name: tensor.astype(dtype) for name, tensor in tensors.items()}


def logits(folder, tokens):
    """Return the logits at every position, with no quantisation and no cache."""
    w = {k: v.astype(np.float64) for k, v in load_file(folder / "model.safetensors").items()}
    config = json.loads((folder / "config.json").read_text())
    count = len(tokens)
    angles = np.outer(np.arange(count), config["rope_theta"] ** (-np.arange(0, HEAD, 2) / HEAD))

    def norm(x, name):
        if f"{name}.weight" not in w:
            return x
        return x / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-6) * w[f"{name}.weight"]

    def linear(x, name):
        return x @ w[f"{name}.weight"].T + w.get(f"{name}.bias", 0)

    def heads(x, name):
        split = linear(x, f"{name}_proj").reshape(count, -1, HEAD).transpose(1, 0, 2)
        return norm(split, f"{name}_norm").repeat(HEADS // len(split), axis=0)

    def rotate(x):
        turned = (x[..., : HEAD // 2] + 1j * x[..., HEAD // 2 :]) * np.exp(1j * angles)
        return np.concatenate([turned.real, turned.imag], -1)

    x = w["model.embed_tokens.weight"][tokens]
    for n in range(LAYERS):
        layer = f"model.layers.{n}"
        normed = norm(x, f"{layer}.input_layernorm")
        q, k, v = (heads(normed, f"{layer}.self_attn.{part}") for part in "qkv")
        if config["model_type"] != "smollm3" or config["no_rope_layers"][n]:
            q, k = rotate(q), rotate(k)
        scores = np.tril(np.exp(q @ k.transpose(0, 2, 1) / HEAD**0.5))
        mixed = (scores / scores.sum(-1, keepdims=True)) @ v
        x = x + linear(mixed.transpose(1, 0, 2).reshape(count, -1), f"{layer}.self_attn.o_proj")
        normed = norm(x, f"{layer}.post_attention_layernorm")
        gate, up = linear(normed, f"{layer}.mlp.gate_proj"), linear(normed, f"{layer}.mlp.up_proj")
        x = x + linear(gate / (1 + np.exp(-gate)) * up, f"{layer}.mlp.down_proj")
    return linear(
        norm(x, "model.norm"), "lm_head" if "lm_head.weight" in w else "model.embed_tokens"
    )
