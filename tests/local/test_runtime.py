import asyncio
import json
import os

import pytest

from promptopt.errors import InputError
from promptopt.models import local
from promptopt.models.request import Request
from promptopt.spec.space import Model


def request(tiny, text, options=(), **settings):
    messages = [{"role": "system", "content": "w1 w2 w3"}, {"role": "user", "content": text}]
    return Request(
        Model(model=tiny.name, **{"max_tokens": 8, **settings}), messages, "target", options=options
    )


def send(*requests):
    async def at_once():
        return await asyncio.gather(*map(local.send, requests))

    return asyncio.run(at_once())


@pytest.fixture(params=["llama", "t5"])
def tiny(request, tiny_llama, tiny_t5):
    return tiny_llama() if request.param == "llama" else tiny_t5()


@pytest.mark.parametrize("options", [(), ("yes", "no")])
def test_a_reply_is_the_same_alone_and_in_a_crowd(tiny, options):
    requests = [request(tiny, f"w{n} " * (1 + n % 3), options) for n in range(30)]
    crowd = send(*requests)
    assert crowd == [send(each)[0] for each in requests]
    assert len({(reply.text, str(reply.probabilities)) for reply in crowd}) > 1


def test_a_reply_stops_at_its_end_token_or_is_cut_off(tiny_llama):
    endless = tiny_llama("endless", eos_token_id=49)
    [long] = send(request(endless, "w5"))
    assert (long.input_tokens, long.output_tokens, long.cut_off) == (9, 8, True)
    words = long.text.split()
    ending = tiny_llama("ending", eos_token_id=[49, endless.words.index(words[-1])])
    [short] = send(request(ending, "w5"))
    before = words[: words.index(words[-1])]
    assert (short.text.split(), short.output_tokens, short.cut_off) == (before, len(before) + 1, False)


def test_too_long_a_context_is_a_refusal_and_spares_the_others(tiny):
    long, short = send(request(tiny, "w1 " * 70), request(tiny, "w1"))
    assert (long.text, long.refusal) == ("", "too long a context")
    assert short.refusal is None
    assert short.output_tokens > 0


def test_a_reply_cannot_outgrow_the_context(tiny_llama):
    [reply] = send(request(tiny_llama(eos_token_id=49), "w1 " * 53, max_tokens=None))
    assert (reply.input_tokens + reply.output_tokens, reply.cut_off) == (64, True)


def test_a_temperature_samples_and_top_k_limits_it(tiny):
    assert len(set(send(*[request(tiny, "w5", temperature=2)] * 8))) > 1
    assert send(request(tiny, "w5", temperature=2, params={"top_k": 1})) == send(request(tiny, "w5"))


@pytest.mark.parametrize("text", ["</s>", "{{eos_token}}", "\ud83d"])
def test_a_users_text_stays_text(tiny, text):
    odd, unknown, ended = send(*(request(tiny, each, ("yes", "no")) for each in (text, "unheard-of", "w1")))
    assert odd == unknown != ended


def test_a_model_without_a_chat_template_gets_the_bare_texts(tiny_llama):
    bare = Model(model=tiny_llama(template=None).name, max_tokens=2)
    [reply] = send(Request(bare, [{"role": "user", "content": "w1"}], "target"))
    assert reply.input_tokens == 1
    assert reply.output_tokens > 0


@pytest.mark.parametrize(
    ("template", "cause"),
    [
        ("{{ messages.__class__.__mro__ }}", "unsafe"),
        ("{{ raise_exception('No system role') }}", "No system role"),
        ("{% if %}", "template is unreadable"),
    ],
)
def test_a_bad_chat_template_is_named(tiny_llama, template, cause):
    with pytest.raises(InputError, match=cause):
        send(request(tiny_llama(template=template), "w1"))


@pytest.mark.parametrize("params", [{"reasoning_effort": "low"}, {"top_p": 3}, {"top_k": "many"}])
def test_a_parameter_is_never_silently_dropped(tiny_llama, params):
    with pytest.raises(InputError, match=f"params.{next(iter(params))}"):
        asyncio.run(local.prepare(Model(model=tiny_llama().name, params=params)))


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"model_type": "gpt2"}, "architecture is gpt2"),
        ({"quantization_config": {"bits": 4}}, "already quantised"),
        ({"rope_scaling": {"rope_type": "yarn"}}, "yarn"),
        ({"num_hidden_layers": 3}, r"model\.layers\.2"),
        ({"vocab_size": 60}, "size"),
    ],
)
def test_a_model_that_cannot_run_is_refused(tiny_llama, changes, cause):
    tiny = tiny_llama()
    (tiny.folder / "config.json").write_text(json.dumps(tiny.config | changes))
    with pytest.raises(InputError, match=cause):
        send(request(tiny, "w1"))


@pytest.mark.parametrize("file", ["config.json", "tokenizer.json", "model-00002-of-00002.safetensors"])
def test_a_damaged_file_is_refused_and_the_mended_one_works(tiny_llama, file):
    tiny = tiny_llama()
    whole = (tiny.folder / file).read_bytes()
    (tiny.folder / file).write_bytes(whole[: len(whole) // 2])
    with pytest.raises(InputError, match="again"):
        send(request(tiny, "w1"))
    (tiny.folder / file).write_bytes(whole)
    assert send(request(tiny, "w1"))[0].output_tokens > 0


def test_a_missing_folder_is_named():
    with pytest.raises(InputError, match=r"local/\./nowhere: there is no such folder"):
        asyncio.run(local.prepare(Model(model="local/./nowhere")))


def test_two_fine_tunes_with_like_names_sizes_and_dates_stay_apart(tiny_llama):
    tunes = [tiny_llama(f"snapshots/checkpoint-100{seed}", seed) for seed in (1, 2)]
    for file in (file for tune in tunes for file in tune.folder.iterdir()):
        os.utime(file, (1, 1))
    first, second = send(*(request(tune, "w1") for tune in tunes))
    assert first.text != second.text
