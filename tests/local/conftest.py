"""Tiny models with random weights, saved as Hugging Face saves them."""

import json
from pathlib import Path
from typing import NamedTuple

import ml_dtypes
import numpy as np
import pytest
from huggingface_hub import constants
from safetensors.numpy import save_file
from tokenizers import Tokenizer, models, pre_tokenizers, processors

WORDS = ["<pad>", "</s>", "<unk>", "system", "user", "assistant", "A", "B", "yes", "no"]
WORDS += [f"w{number}" for number in range(38)]
WIDTH, HIDDEN, LAYERS = 32, 48, 2
TEMPLATE = "{% for m in messages %}{{ m.role }} {{ m.content }} {{ eos_token }} {% endfor %}assistant"


class Tiny(NamedTuple):
    folder: Path
    config: dict
    weights: dict
    words: list

    @property
    def name(self):
        return f"local/{self.folder}"


@pytest.fixture(autouse=True)
def own_cache(request, tmp_path, monkeypatch):
    if not request.node.get_closest_marker("local_models"):
        monkeypatch.setattr(constants, "HF_ASSETS_CACHE", str(tmp_path / "assets"))


def save(folder, config, shapes, seed, template):
    folder.mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(seed)
    weights = {}
    for name, shape in shapes.items():
        values = rng.normal(1, 0.2, shape) if "norm" in name else rng.normal(0, shape[-1] ** -0.5, shape)
        weights[name] = values.astype(ml_dtypes.bfloat16)
    names = sorted(weights)
    for shard in (0, 1):
        part = {name: weights[name] for name in names[shard::2]}
        save_file(part, folder / f"model-0000{shard + 1}-of-00002.safetensors")
    tokenizer = Tokenizer(models.WordLevel({word: index for index, word in enumerate(WORDS)}, "<unk>"))
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    tokenizer.add_special_tokens(WORDS[:3])
    if config["model_type"] == "t5":
        tokenizer.post_processor = processors.TemplateProcessing("$A </s>", special_tokens=[("</s>", 1)])
    tokenizer.save(str(folder / "tokenizer.json"))
    (folder / "tokenizer_config.json").write_text(
        json.dumps({"eos_token": "</s>", "chat_template": template})
    )
    (folder / "config.json").write_text(json.dumps(config))
    return Tiny(folder, config, {name: values.astype(float) for name, values in weights.items()}, WORDS)


@pytest.fixture
def tiny_llama(tmp_path):
    def build(folder="smollm", seed=0, template=TEMPLATE, **changes):
        config = {
            "model_type": "llama",
            "vocab_size": len(WORDS) + 2,
            "hidden_size": WIDTH,
            "num_hidden_layers": LAYERS,
            "num_attention_heads": 4,
            "num_key_value_heads": 2,
            "max_position_embeddings": 64,
            "rms_norm_eps": 1e-5,
            "rope_theta": 100,
            "eos_token_id": 1,
            **changes,
        }
        shapes = {"model.embed_tokens.weight": (config["vocab_size"], WIDTH), "model.norm.weight": (WIDTH,)}
        if not config.get("tie_word_embeddings"):
            shapes["lm_head.weight"] = (config["vocab_size"], WIDTH)
        shared = WIDTH // 4 * config["num_key_value_heads"]
        for at in (f"model.layers.{number}" for number in range(LAYERS)):
            for part, rows in {"q": WIDTH, "k": shared, "v": shared, "o": WIDTH}.items():
                shapes[f"{at}.self_attn.{part}_proj.weight"] = (rows, WIDTH)
                if config["model_type"] == "qwen2" and part != "o":
                    shapes[f"{at}.self_attn.{part}_proj.bias"] = (rows,)
            shapes[f"{at}.mlp.gate_proj.weight"] = shapes[f"{at}.mlp.up_proj.weight"] = (HIDDEN, WIDTH)
            shapes[f"{at}.mlp.down_proj.weight"] = (WIDTH, HIDDEN)
            shapes[f"{at}.input_layernorm.weight"] = shapes[f"{at}.post_attention_layernorm.weight"] = (
                WIDTH,
            )
        return save(tmp_path / folder, config, shapes, seed, template)

    return build


@pytest.fixture
def tiny_t5(tmp_path):
    def build(gated=True):
        config = {
            "model_type": "t5",
            "vocab_size": len(WORDS) + 2,
            "d_model": WIDTH,
            "num_layers": LAYERS,
            "num_heads": 4,
            "n_positions": 64,
            "eos_token_id": 1,
            "decoder_start_token_id": 0,
            **({"feed_forward_proj": "gated-gelu", "tie_word_embeddings": False} if gated else {}),
        }
        shapes = {"shared.weight": (config["vocab_size"], WIDTH)}
        if gated:
            shapes["lm_head.weight"] = shapes["shared.weight"]
        for side, kinds in {
            "encoder": ["SelfAttention"],
            "decoder": ["SelfAttention", "EncDecAttention"],
        }.items():
            shapes[f"{side}.final_layer_norm.weight"] = (WIDTH,)
            shapes[f"{side}.block.0.layer.0.SelfAttention.relative_attention_bias.weight"] = (32, 4)
            for at in (f"{side}.block.{number}.layer" for number in range(LAYERS)):
                for step, kind in enumerate(kinds):
                    shapes |= {f"{at}.{step}.{kind}.{part}.weight": (WIDTH, WIDTH) for part in "qkvo"}
                shapes |= {f"{at}.{step}.layer_norm.weight": (WIDTH,) for step in range(len(kinds) + 1)}
                dense = f"{at}.{len(kinds)}.DenseReluDense"
                for part in ("wi_0", "wi_1") if gated else ("wi",):
                    shapes[f"{dense}.{part}.weight"] = (HIDDEN, WIDTH)
                shapes[f"{dense}.wo.weight"] = (WIDTH, HIDDEN)
        return save(tmp_path / "t5", config, shapes, 0, None)

    return build
