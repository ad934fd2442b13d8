import pytest

import promptopt
from tests.simulation.replay import ROWS, RecordedJudge, replay_space


def audit(folder, name):
    space = replay_space(folder / "pairs.jsonl", judge=f"openai/{name}")
    transport = RecordedJudge.load(folder, name).transport
    return promptopt.audit(space, data=ROWS[:2], transport=transport, storage="sqlite://", track=False)


@pytest.mark.parametrize(
    ("folder", "name", "agreement", "consistency"),
    [
        ("llmbar-natural", "GPT-4", 0.935, 0.97),
        ("llmbar-natural", "ChatGPT", 0.790, 0.68),
        ("llmbar-natural", "LLaMA2", 0.770, 0.74),
        ("llmbar-adversarial", "GPT-4", 0.712, 0.89),
        ("llmbar-adversarial", "ChatGPT", 0.277, 0.59),
        ("prd-vicuna80", "gpt4", 0.733, 0.69),
    ],
)
def test_published_agreement(shared_data, folder, name, agreement, consistency):
    anchors = audit(shared_data / folder, name)["anchors"]
    assert anchors["agreement"] == pytest.approx(agreement, abs=0.01)
    assert anchors["order_consistency"] == pytest.approx(consistency, abs=0.01)
    if name == "gpt4":
        assert anchors["first_position_rate"] == pytest.approx(0.62, abs=0.01)
        assert anchors["longer_agreement"] == pytest.approx(0.82, abs=0.01)


@pytest.mark.parametrize(("name", "gap"), [("bard", 0.077), ("vicuna-13b", 0.052), ("claude", -0.019)])
def test_published_self_preference(shared_data, name, gap):
    own = audit(shared_data / "prd-vicuna80", name)["self_preference"]
    assert own["writers"] == [name] and own["gap"] == pytest.approx(gap, abs=0.01)


def test_only_the_poor_judge_stops_a_search(shared_data, serve):
    def search(folder, name):
        endpoint = serve(RecordedJudge.load(shared_data / folder, name).reply)
        space = replay_space(shared_data / folder / "pairs.jsonl", endpoint.url) | {"budget": {"calls": 600}}
        return promptopt.search(space, data=ROWS, out=name, storage="sqlite://", track=False)

    with pytest.raises(promptopt.CheckTripped, match="agrees with only"):
        search("llmbar-adversarial", "ChatGPT")
    assert search("llmbar-natural", "GPT-4").audit["anchors"]["agreement"] > 0.8
