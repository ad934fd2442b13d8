import pytest

from promptopt.errors import InputError
from promptopt.spec.families import family_of, guard_families
from promptopt.spec.space import Model, Space

NAMES = {
    "gpt": "gpt-4o openai/o3-mini azure/gpt-35-turbo openrouter/openai/gpt-5 groq/openai/gpt-oss-120b "
    "ft:gpt-4o-mini:acme::x bedrock/openai.gpt-oss-20b-1:0 azure/prod-gpt4o openai/chatgpt-4o-latest",
    "claude": "anthropic/claude-opus-4 bedrock/us.anthropic.claude-3-5-haiku-20241022-v1:0 "
    "vertex_ai/claude-sonnet-4@20250514 openrouter/anthropic/claude-3.7-sonnet openai/claude-3",
    "gemini": "gemini/gemini-2.5-pro vertex_ai/gemini-2.0-flash ollama/gemma3:4b groq/gemma2-9b-it",
    "llama": "ollama/llama3.1:8b groq/llama-3.3-70b-versatile bedrock/meta.llama3-70b-instruct-v1:0 "
    "fireworks_ai/accounts/fireworks/models/llama-v3p1-8b local/TinyLlama/TinyLlama-1.1B",
    "mistral": "ollama/mistral mistral/codestral-latest groq/mixtral-8x7b",
    "qwen": "ollama_chat/qwen2.5:7b local/Qwen/Qwen3-0.6B groq/qwen-qwq-32b",
    "deepseek": "groq/deepseek-r1-distill-llama-70b",
    "smollm": "local/HuggingFaceTB/SmolLM2-360M-Instruct local/./models/smollm2/",
    "t5": "local/google/flan-t5-base",
    None: "openai/my-judge azure/production ollama/dolphin openrouter/auto local//home/claude/tuned "
    "local/EleutherAI/gpt-neo-125m",
}


@pytest.mark.parametrize("family", NAMES)
def test_a_name_tells_the_family_whoever_serves_it(family):
    names = NAMES[family].split()
    assert {name: family_of(Model(model=name)) for name in names} == dict.fromkeys(names, family)


@pytest.mark.parametrize(
    ("keys", "named"),
    [
        ({"judge": {"model": "openrouter/openai/o3"}}, "same family, gpt"),
        ({"judge": {"model": "azure/prod", "family": "OpenAI"}}, "same family, gpt"),
        ({"models": [{"model": "bedrock/anthropic.claude-v2"}]}, r"models\[0\].*same family, claude"),
        (
            {"target": {"model": "ollama/llama3"}, "judge": {"model": "groq/deepseek-r1-distill-llama"}},
            "llama,",
        ),
        ({"judge": {"model": "openai/my-judge"}}, "`family` under `judge`"),
        ({"target": {"model": "azure/prod"}}, "`family` under `target`"),
    ],
)
def test_a_judge_that_may_be_kin_is_refused_unless_allowed(space, keys, named):
    with pytest.raises(InputError, match=named):
        guard_families(Space(**space(**keys)))
    allowed = {**keys, "judge": {**keys.get("judge", {}), "allow_same_family": True}}
    (note,) = guard_families(Space(**space(**allowed)))
    assert "allow_same_family" in note


def test_a_stated_family_outranks_the_name(space):
    assert guard_families(Space(**space(judge={"model": "openai/gpt-4o", "family": "qwen"}))) == []
