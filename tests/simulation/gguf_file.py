"""A SmolLM2 checkpoint as the file that llama.cpp and Ollama read. Their own converter needs torch."""

from pathlib import Path

import gguf
import ml_dtypes  # noqa: F401  (teaches numpy bfloat16)
import numpy as np
from safetensors.numpy import load_file

from promptopt.models.local.checkpoint import Checkpoint


def write_gguf(checkpoint: Checkpoint, path: Path) -> None:
    config, tokenizer = checkpoint.config, checkpoint.document("tokenizer.json")
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads["q_proj"])
    writer.add_head_count_kv(heads["k_proj"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)

    special = {token["id"] for token in tokenizer["added_tokens"]}
    kinds = gguf.TokenType
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(checkpoint.vocabulary)
    writer.add_token_types(
        [kinds.CONTROL if n in special else kinds.NORMAL for n in range(config["vocab_size"])]
    )
    gguf.SpecialVocab(checkpoint.folder, load_merges=True).add_to_gguf(writer)

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, tensor in load_file(checkpoint.weights[0]).items():
        weight, known_as = tensor.astype(np.float32), names.get_name(name, try_suffixes=(".weight",))
        if count := heads.get(name.split(".")[-2]):
            # llama.cpp rotates neighbouring dimensions, and the checkpoint the two halves of a head.
            weight = weight.reshape(count, 2, -1, weight.shape[1]).swapaxes(1, 2).reshape(weight.shape)
        kind = gguf.GGMLQuantizationType.Q8_0 if weight.ndim == 2 else gguf.GGMLQuantizationType.F32
        writer.add_tensor(known_as, gguf.quantize(weight, kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
