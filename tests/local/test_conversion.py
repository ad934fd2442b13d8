"""A converted model computes what its architecture says, checked against plain numpy."""

import asyncio
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy.special import expit, softmax

from promptopt.models import local
from promptopt.models.request import Request
from promptopt.spec.space import Model

PROMPT = "w3 w9 w1 w30 w7 w7 w12 w20 w5"
LLAMA_3 = {
    "rope_type": "llama3",
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 32,
}


def normed(x, gain):
    return x / np.sqrt((x**2).mean(-1, keepdims=True) + 1e-5) * gain


def by_head(x):
    return x.reshape(len(x), -1, 8).transpose(1, 0, 2)


def attend(q, k, v, bias):
    return (softmax(q @ k.transpose(0, 2, 1) + bias, axis=-1) @ v).transpose(1, 0, 2).reshape(q.shape[1], -1)


def rotated(x, config):
    speeds = config["rope_theta"] ** -(np.arange(4) / 4)
    if rope := config.get("rope_scaling"):
        kept = np.clip((32 * speeds / (2 * np.pi) - 1) / 3, 0, 1) if rope["rope_type"] == "llama3" else 0
        speeds = speeds * (kept + (1 - kept) / rope["factor"])
    turned = (x[..., :4] + 1j * x[..., 4:]) * np.exp(1j * np.arange(x.shape[1])[:, None] * speeds)
    return np.concatenate([turned.real, turned.imag], -1)


def llama_logits(tiny, ids):
    w, config = tiny.weights, tiny.config

    def linear(x, name):
        return x @ w[f"{name}.weight"].T + w.get(f"{name}.bias", 0)

    x = w["model.embed_tokens.weight"][ids]
    causal = np.triu(np.full((len(ids), len(ids)), -np.inf), 1)
    for at in ("model.layers.0", "model.layers.1"):
        h = normed(x, w[f"{at}.input_layernorm.weight"])
        q, k, v = (by_head(linear(h, f"{at}.self_attn.{part}_proj")) for part in "qkv")
        k, v = (np.repeat(each, len(q) // len(each), axis=0) for each in (k, v))
        mixed = attend(rotated(q, config) / np.sqrt(8), rotated(k, config), v, causal)
        x = x + linear(mixed, f"{at}.self_attn.o_proj")
        h = normed(x, w[f"{at}.post_attention_layernorm.weight"])
        gate = linear(h, f"{at}.mlp.gate_proj")
        x = x + linear(gate * expit(gate) * linear(h, f"{at}.mlp.up_proj"), f"{at}.mlp.down_proj")
    return w.get("lm_head.weight", w["model.embed_tokens.weight"]) @ normed(x[-1], w["model.norm.weight"])


def t5_stack(w, side, ids, memory=None):
    def linear(x, name):
        return x @ w[f"{name}.weight"].T

    def attention(h, source, at):
        return by_head(linear(h, f"{at}.q")), *(by_head(linear(source, f"{at}.{part}")) for part in "kv")

    # Up to a distance of eight, each distance has its own bucket.
    ahead = np.arange(len(ids)) - np.arange(len(ids))[:, None]
    table = w[f"{side}.block.0.layer.0.SelfAttention.relative_attention_bias.weight"]
    bias = table[np.minimum(abs(ahead), 8) + 16 * (ahead > 0)].transpose(2, 0, 1)
    x = w["shared.weight"][ids]
    for at in (f"{side}.block.0.layer", f"{side}.block.1.layer"):
        h, own = normed(x, w[f"{at}.0.layer_norm.weight"]), f"{at}.0.SelfAttention"
        x = x + linear(attend(*attention(h, h, own), bias), f"{own}.o")
        if memory is not None:
            h, cross = normed(x, w[f"{at}.1.layer_norm.weight"]), f"{at}.1.EncDecAttention"
            x = x + linear(attend(*attention(h, memory, cross), 0), f"{cross}.o")
        last = f"{at}.{1 if memory is None else 2}"
        h, dense = normed(x, w[f"{last}.layer_norm.weight"]), f"{last}.DenseReluDense"
        if f"{dense}.wi.weight" in w:
            inner = np.maximum(linear(h, f"{dense}.wi"), 0)
        else:
            gate = linear(h, f"{dense}.wi_0")
            inner = gate * expit(1.5958 * (gate + 0.044715 * gate**3)) * linear(h, f"{dense}.wi_1")
        x = x + linear(inner, f"{dense}.wo")
    return normed(x, w[f"{side}.final_layer_norm.weight"])


def t5_logits(tiny, ids):
    w = tiny.weights
    state = t5_stack(w, "decoder", [0], t5_stack(w, "encoder", ids))[0]
    return w["lm_head.weight"] @ state if "lm_head.weight" in w else w["shared.weight"] @ state / np.sqrt(32)


def assert_gives(tiny, logits):
    options = tuple(tiny.words[10:])
    request = Request(Model(model=tiny.name), [{"role": "user", "content": PROMPT}], "judge", options=options)
    reply = asyncio.run(local.send(request))
    found = np.log([reply.probabilities[option] for option in options])
    expected = logits[10 : len(tiny.words)]
    assert np.std(found - expected) < 0.1 * np.std(expected)
    assert sum(reply.probabilities.values()) == pytest.approx(1)
    assert reply.text == options[found.argmax()]


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"tie_word_embeddings": True, "num_key_value_heads": 4},
        {"num_key_value_heads": 1},
        {"model_type": "qwen2"},
        {"rope_scaling": {"rope_type": "linear", "factor": 4.0}},
        {"rope_scaling": LLAMA_3},
    ],
    ids=str,
)
def test_llama_style(tiny_llama, changes):
    tiny = tiny_llama(**changes)
    ids = [tiny.words.index(word) for word in f"user {PROMPT} </s> assistant".split()]
    assert_gives(tiny, llama_logits(tiny, ids))


@pytest.mark.parametrize("gated", [True, False])
def test_t5(tiny_t5, gated):
    tiny = tiny_t5(gated)
    assert_gives(tiny, t5_logits(tiny, [tiny.words.index(word) for word in f"{PROMPT} </s>".split()]))


def test_the_same_holds_on_a_cpu_with_avx2_and_no_vnni():
    # oneDNN reads this once, when it is loaded.
    environment = os.environ | {"ONEDNN_MAX_CPU_ISA": "AVX2"}
    command = [sys.executable, "-m", "pytest", "-q", __file__, "-k", "test_llama_style or test_t5"]
    ran = subprocess.run(command, cwd=Path(__file__).parents[2], env=environment, capture_output=True)
    assert ran.returncode == 0, ran.stdout.decode()
