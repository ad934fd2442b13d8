"""One loaded model: from a request to a reply."""

import asyncio
from collections import Counter
from itertools import takewhile

import numpy as np

from promptopt.models.local.batching import Batcher
from promptopt.models.local.chat import Chat, Tokens
from promptopt.models.local.checkpoint import find_checkpoint
from promptopt.models.local.engines import DecoderEngine, Decoding, Engine, Output, T5Engine
from promptopt.models.request import Reply, Request
from promptopt.spec.space import Model

DEFAULT_MAX_TOKENS = 512
_PARAMETERS = {"top_p": "sampling_topp", "top_k": "sampling_topk", "repetition_penalty": "repetition_penalty"}


class Runtime:
    def __init__(self, name: str) -> None:
        self._checkpoint = checkpoint = find_checkpoint(name)
        self._version = f"{name}@{checkpoint.version}"
        self._engine: Engine = T5Engine(checkpoint) if checkpoint.is_t5 else DecoderEngine(checkpoint)
        self._chat = Chat(checkpoint)
        self._batcher = Batcher(self._engine.run, self._engine.batch_size)

    async def reply(self, request: Request) -> Reply:
        prompt = self._chat.tokens(request.messages)
        room = self._engine.room(prompt)
        if room < 1:
            return Reply("", len(prompt), refusal="too long a context", version=self._version)
        if not prompt:
            return Reply("", version=self._version)
        if request.options:
            decoding = Decoding(max_tokens=1, logits=True)
        else:
            limit = request.model.max_tokens or DEFAULT_MAX_TOKENS
            decoding = Decoding(min(limit, room), self.sampling(request.model))
        shape = self._engine.shape(decoding, prompt, self._prefix(request, prompt))
        output = await asyncio.wrap_future(self._batcher.submit(shape, prompt))
        if output.logits is not None:
            return self._weighed(request.options, output.logits, len(prompt))
        return self._written(output, len(prompt))

    def sampling(self, model: Model) -> tuple[tuple[str, float], ...]:
        """A model's settings as CTranslate2's arguments."""
        options: dict[str, float] = {"sampling_topk": 0}
        for name, value in model.params.items():
            if name not in _PARAMETERS:
                known = ", ".join(_PARAMETERS)
                raise self._checkpoint.problem(f"params.{name} is not supported. Local models take {known}.")
            if not _is_valid(name, value):
                raise self._checkpoint.problem(f"params.{name} cannot be {value!r}.")
            options[_PARAMETERS[name]] = value
        options |= {"sampling_temperature": model.temperature} if model.temperature else {"sampling_topk": 1}
        return tuple(sorted(options.items()))

    def _prefix(self, request: Request, prompt: Tokens) -> Tokens:
        """The tokens before the last message's text, which other rows are likely to share."""
        *earlier, last = request.messages
        without = self._chat.tokens([*earlier, {**last, "content": ""}])
        pairs = zip(prompt[:-1], without, strict=False)
        return tuple(token for token, _ in takewhile(lambda pair: pair[0] == pair[1], pairs))

    def _written(self, output: Output, input_tokens: int) -> Reply:
        has_ended = bool(output.ids) and output.ids[-1] in self._checkpoint.end_ids
        text = self._checkpoint.tokenizer.decode(output.ids[:-1] if has_ended else output.ids)
        return Reply(text.strip(), input_tokens, len(output.ids), not has_ended, version=self._version)

    def _weighed(self, options: tuple[str, ...], logits: np.ndarray, input_tokens: int) -> Reply:
        starts = [self._chat.first_tokens(option) for option in options]
        # Some tokenizers start every word with a bare space, which says nothing.
        uses = Counter(index for ids in starts for index in ids)
        telling = [[index for index in ids if uses[index] == 1] for ids in starts]
        if not all(telling):
            raise self._checkpoint.problem(f"its tokenizer cannot tell {' from '.join(options)}.")
        scores = np.array([np.logaddexp.reduce(logits[ids].astype(float)) for ids in telling])
        shares = np.exp(scores - np.logaddexp.reduce(scores))
        probabilities = dict(zip(options, shares.tolist(), strict=True))
        likeliest = options[int(shares.argmax())]
        return Reply(likeliest, input_tokens, 1, version=self._version, probabilities=probabilities)


def _is_valid(parameter: str, value: object) -> bool:
    if not isinstance(value, int if parameter == "top_k" else int | float):
        return False
    return 0 < value <= 1 if parameter == "top_p" else value > 0
