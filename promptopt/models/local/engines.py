"""Runs one batch on CTranslate2.

In int8, the smallest change in the order of float sums can change an answer. So batches are formed such that
each prompt takes the same arithmetic path as it would alone: a greedy answer does not depend on timing.
"""

import threading
from dataclasses import dataclass
from typing import Any, Protocol

import ctranslate2
import numpy as np

from promptopt.models.local.batching import WORKERS
from promptopt.models.local.chat import Tokens
from promptopt.models.local.checkpoint import Checkpoint
from promptopt.models.local.conversion import converted

_LOADING = {"compute_type": "int8", "intra_threads": 1, "inter_threads": WORKERS}
_MOST_IN_BATCH = 8
_BATCH_BYTES = 256 * 2**20
_PREFIX_CACHE_BYTES = 1024 * 2**20


@dataclass(frozen=True, slots=True)
class Decoding:
    max_tokens: int
    options: tuple[tuple[str, float], ...] = ()
    """CTranslate2's own sampling arguments."""
    logits: bool = False


@dataclass(frozen=True, slots=True)
class Shape:
    """What the prompts of one batch have in common."""

    decoding: Decoding
    length: int
    prefix: Tokens = ()


@dataclass(frozen=True, slots=True)
class Output:
    ids: list[int]
    """With the end token, if the model reached it."""
    logits: np.ndarray | None
    """For the first token, when asked for."""


class Engine(Protocol):
    def room(self, prompt: Tokens) -> int:
        """How many tokens may follow the prompt."""

    def shape(self, decoding: Decoding, prompt: Tokens, prefix: Tokens) -> Shape: ...

    def batch_size(self, shape: Shape) -> int: ...

    def run(self, shape: Shape, prompts: list[Tokens]) -> list[Output]: ...


class DecoderEngine:
    """Llama-style models. The state after a shared prefix is computed once and kept."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        config = checkpoint.config
        self._folder = str(converted(checkpoint))
        self._ends = checkpoint.end_ids
        self._context: int = config.get("max_position_embeddings", 2048)
        # A key and a value in float32 for each layer.
        self._token_bytes: int = 2 * 4 * config["hidden_size"] * config["num_hidden_layers"]
        self._generator = ctranslate2.Generator(self._folder, **_LOADING)
        self._prefixes: set[Tokens] = set()
        self._lock = threading.Lock()

    def room(self, prompt: Tokens) -> int:
        return self._context - len(prompt)

    def shape(self, decoding: Decoding, prompt: Tokens, prefix: Tokens) -> Shape:
        # CTranslate2 reads a batch at once only up to its shortest prompt, and the rest token by token.
        return Shape(decoding, len(prompt), prefix)

    def batch_size(self, shape: Shape) -> int:
        fitting = _BATCH_BYTES // (self._token_bytes * (shape.length + shape.decoding.max_tokens))
        return max(1, min(fitting, _MOST_IN_BATCH))

    def run(self, shape: Shape, prompts: list[Tokens]) -> list[Output]:
        results = self._generator_for(shape.prefix).generate_batch(
            [prompt[len(shape.prefix) :] for prompt in prompts],
            static_prompt=shape.prefix,
            include_prompt_in_result=False,
            max_length=shape.decoding.max_tokens,
            **_arguments(shape.decoding, self._ends),
        )
        return [Output(result.sequences_ids[0], _first_logits(result)) for result in results]

    def _generator_for(self, prefix: Tokens) -> Any:
        # CTranslate2 never forgets a prefix, so memory is bounded by loading the model afresh.
        with self._lock:
            if prefix not in self._prefixes:
                held = sum(map(len, self._prefixes)) * self._token_bytes
                if held > _PREFIX_CACHE_BYTES:
                    self._generator = ctranslate2.Generator(self._folder, **_LOADING)
                    self._prefixes.clear()
                self._prefixes.add(prefix)
            return self._generator


class T5Engine:
    def __init__(self, checkpoint: Checkpoint) -> None:
        self._tokenizer = checkpoint.tokenizer
        self._ends = checkpoint.end_ids
        self._context: int = checkpoint.config.get("n_positions", 512)
        self._translator = ctranslate2.Translator(str(converted(checkpoint)), **_LOADING)

    def room(self, prompt: Tokens) -> int:
        return self._context if len(prompt) <= self._context else 0

    def shape(self, decoding: Decoding, prompt: Tokens, prefix: Tokens) -> Shape:
        return Shape(decoding, len(prompt))

    def batch_size(self, shape: Shape) -> int:
        return _MOST_IN_BATCH

    def run(self, shape: Shape, prompts: list[Tokens]) -> list[Output]:
        results = self._translator.translate_batch(
            prompts,
            max_input_length=0,
            min_decoding_length=0,
            max_decoding_length=shape.decoding.max_tokens,
            **_arguments(shape.decoding, self._ends),
        )
        id_of = self._tokenizer.token_to_id
        return [
            Output([id_of(token) or 0 for token in result.hypotheses[0]], _first_logits(result))
            for result in results
        ]


def _arguments(decoding: Decoding, ends: list[int]) -> dict[str, Any]:
    fixed = {"beam_size": 1, "end_token": ends, "return_end_token": True}
    return {**fixed, "return_logits_vocab": decoding.logits, **dict(decoding.options)}


def _first_logits(result: Any) -> np.ndarray | None:
    return np.array(result.logits[0][0]) if result.logits else None
