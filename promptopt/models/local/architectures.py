"""Fills CTranslate2's model specifications from safetensors. Its own converter needs torch."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from ctranslate2 import specs
from numpy.typing import NDArray

Config = Mapping[str, Any]
Read = Callable[[str], NDArray[np.float32]]
"""A tensor by name. Raises KeyError when there is none."""

# A CPU without VNNI adds two products of a byte and a weight in 16 bits, which larger weights overflow.
_LARGEST_WEIGHT = 64
_ACTIVATIONS = {
    "relu": specs.Activation.RELU,
    "gelu": specs.Activation.GELU,
    "gated-gelu": specs.Activation.GELUTanh,
    "silu": specs.Activation.SWISH,
}
_ROTARY_SCALING = {
    "default": None,
    "linear": specs.RotaryScalingType.Linear,
    "llama3": specs.RotaryScalingType.Llama3,
}


def llama_spec(config: Config, read: Read, vocabulary: list[str]) -> Any:
    heads = config["num_attention_heads"]
    rope = config.get("rope_parameters") or config.get("rope_scaling") or {}
    scaling = rope.get("rope_type", rope.get("type", "default"))
    spec = specs.TransformerDecoderModelSpec.from_config(
        config["num_hidden_layers"],
        heads,
        activation=_ACTIVATIONS[config.get("hidden_act", "silu")],
        ffn_glu=True,
        rms_norm=True,
        rotary_dim=0,
        rotary_interleave=False,
        rotary_scaling_type=_ROTARY_SCALING[scaling],
        rotary_scaling_factor=rope.get("factor", 1),
        rotary_base=rope.get("rope_theta") or config.get("rope_theta", 10_000),
        original_max_position_embeddings=rope.get("original_max_position_embeddings", 0),
        num_heads_kv=config.get("num_key_value_heads") or heads,
        head_dim=config.get("head_dim"),
    )
    decoder = spec.decoder
    decoder.scale_embeddings = False
    decoder.layer_norm.gamma = read("model.norm.weight")
    _set(decoder.embeddings, read, "model.embed_tokens")
    _set(decoder.projection, read, "model.embed_tokens" if config.get("tie_word_embeddings") else "lm_head")
    for number, layer in enumerate(decoder.layer):
        _fill_llama_layer(layer, config, read, f"model.layers.{number}")
        if scaling == "llama3":
            layer.self_attention.rotary_low_freq_factor = float(rope["low_freq_factor"])
            layer.self_attention.rotary_high_freq_factor = float(rope["high_freq_factor"])
    spec.register_vocabulary(vocabulary)
    spec.config.layer_norm_epsilon = config["rms_norm_eps"]
    # The runtime gives the start and end tokens with each call; these only have to be in the vocabulary.
    spec.config.bos_token = spec.config.eos_token = spec.config.unk_token = vocabulary[0]
    return spec


def _fill_llama_layer(layer: Any, config: Config, read: Read, at: str) -> None:
    attention, ffn = layer.self_attention, layer.ffn
    attention.layer_norm.gamma = read(f"{at}.input_layernorm.weight")
    ffn.layer_norm.gamma = read(f"{at}.post_attention_layernorm.weight")
    biased, mlp_biased = config.get("attention_bias", False), config.get("mlp_bias", False)
    inputs = (f"{at}.self_attn.{part}_proj" for part in "qkv")
    _set(attention.linear[0], read, *inputs, biased=biased or config["model_type"] == "qwen2")
    _set(attention.linear[1], read, f"{at}.self_attn.o_proj", biased=biased)
    _set(ffn.linear_0, read, f"{at}.mlp.gate_proj", biased=mlp_biased)
    _set(ffn.linear_0_noact, read, f"{at}.mlp.up_proj", biased=mlp_biased)
    _set(ffn.linear_1, read, f"{at}.mlp.down_proj", biased=mlp_biased)


def t5_spec(config: Config, read: Read, vocabulary: list[str]) -> Any:
    feed_forward = config.get("feed_forward_proj", "relu")
    spec = specs.TransformerSpec.from_config(
        (config["num_layers"], config.get("num_decoder_layers") or config["num_layers"]),
        config["num_heads"],
        activation=_ACTIVATIONS[feed_forward],
        ffn_glu=feed_forward.startswith("gated"),
        relative_attention_bias=True,
        rms_norm=True,
    )
    _set(spec.encoder.embeddings[0], read, "shared")
    _set(spec.decoder.embeddings, read, "shared")
    _fill_t5_stack(spec.encoder, config, read, "encoder")
    _fill_t5_stack(spec.decoder, config, read, "decoder")
    # Newer files say that the output layer is tied even when it is not, and state the scaling apart.
    is_tied = config.get("scale_decoder_outputs", config.get("tie_word_embeddings", True))
    _set(spec.decoder.projection, read, "shared" if is_tied else "lm_head")
    if is_tied:
        spec.decoder.scale_outputs = config["d_model"] ** -0.5
    spec.register_source_vocabulary(vocabulary)
    spec.register_target_vocabulary(vocabulary)
    spec.config.bos_token = spec.config.unk_token = vocabulary[0]
    spec.config.eos_token = vocabulary[config["eos_token_id"]]
    spec.config.decoder_start_token = vocabulary[config["decoder_start_token_id"]]
    spec.config.layer_norm_epsilon = config.get("layer_norm_epsilon", 1e-6)
    return spec


def _fill_t5_stack(stack: Any, config: Config, read: Read, side: str) -> None:
    stack.scale_embeddings = False
    stack.layer_norm.gamma = read(f"{side}.final_layer_norm.weight")
    positions = read(f"{side}.block.0.layer.0.SelfAttention.relative_attention_bias.weight")
    reach = np.int32(config.get("relative_attention_max_distance", 128))
    for number, layer in enumerate(stack.layer):
        at = f"{side}.block.{number}.layer"
        layer.self_attention.relative_attention_bias = positions
        layer.self_attention.relative_attention_max_distance = reach
        _fill_t5_attention(layer.self_attention, read, f"{at}.0", "SelfAttention", ("qkv", "o"))
        if side == "decoder":
            _fill_t5_attention(layer.attention, read, f"{at}.1", "EncDecAttention", ("q", "kv", "o"))
        _fill_t5_ffn(layer.ffn, read, f"{at}.{2 if side == 'decoder' else 1}")


def _fill_t5_attention(attention: Any, read: Read, at: str, kind: str, fused: tuple[str, ...]) -> None:
    attention.queries_scale = 1.0
    attention.layer_norm.gamma = read(f"{at}.layer_norm.weight")
    for linear, parts in zip(attention.linear, fused, strict=True):
        _set(linear, read, *(f"{at}.{kind}.{part}" for part in parts))


def _fill_t5_ffn(ffn: Any, read: Read, at: str) -> None:
    ffn.layer_norm.gamma = read(f"{at}.layer_norm.weight")
    if hasattr(ffn, "linear_0_noact"):
        _set(ffn.linear_0, read, f"{at}.DenseReluDense.wi_0")
        _set(ffn.linear_0_noact, read, f"{at}.DenseReluDense.wi_1")
    else:
        _set(ffn.linear_0, read, f"{at}.DenseReluDense.wi")
    _set(ffn.linear_1, read, f"{at}.DenseReluDense.wo")


def _set(layer: Any, read: Read, *names: str, biased: bool = False) -> None:
    """Give a layer the named matrices, stacked. Quantising at once keeps one matrix in float32 at a time."""
    weight = np.concatenate([read(f"{name}.weight") for name in names])
    layer.weight_scale = _LARGEST_WEIGHT / np.maximum(np.abs(weight).max(axis=1), np.float32(1e-30))
    weight *= layer.weight_scale[:, None]
    layer.weight = np.rint(weight, out=weight).astype(np.int8)
    if biased:
        layer.bias = np.concatenate([read(f"{name}.bias") for name in names])
