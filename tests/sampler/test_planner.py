import asyncio
from dataclasses import replace
from statistics import fmean

import optuna
import pytest

from benchmarks.tasks import Family, additive, nothing, shorter_is_worse, true_gain
from promptopt.proposers import examples
from promptopt.records import Draw, Example, Proposal
from promptopt.samplers.planner import Planner
from promptopt.spec.space import Space
from promptopt.spec.variants import Variants
from tests.simulation.pairs import judged_pairs
from tests.simulation.trials import SimulatedTrials
from tests.simulation.world import Option, World

SAMPLERS = ["pooled", "tpe", "random", "qmc", "nsgaii"]
SAME, GOOD, BAD = Option(), Option(0.45), Option(-0.45)
CLEAR = World([[SAME, BAD, GOOD], [SAME, GOOD, BAD], [SAME, BAD, BAD]], judge_accuracy=0.85)


class Search(SimulatedTrials):
    def __init__(self, world, pairs=400, *, variants=None, judge=judged_pairs, stored=(), **changes):
        variants = variants or variants_of(world, **{"stop_early": False, **changes})
        planner = Planner(variants, [str(row) for row in range(world.row_count)], pairs)
        super().__init__(planner, lambda proposal: judge(world, proposal.choices, proposal.draws), stored)

    def run(self, pairs, each=lambda planner: None):
        def is_spent():
            each(self.planner)
            return self.pairs >= pairs

        super().run(is_spent)
        return self


def variants_of(world, **changes):
    return Variants(Space.model_validate(world.space(**changes)))


def changed(**fields):
    """A judge whose pairs have these fields, each a function of the choices and the pair."""

    def judge(world, choices, draws):
        pairs = judged_pairs(world, choices, draws)
        return [replace(pair, **{name: of(choices, pair) for name, of in fields.items()}) for pair in pairs]

    return judge


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_every_sampler_finds_clear_gains(sampler):
    assert Search(CLEAR, 900, sampler=sampler).run(900).planner.finalist() == (2, 1, 0)


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_a_resume_and_reads_do_not_change_what_is_proposed(sampler):
    whole = Search(CLEAR, sampler=sampler).run(300)

    def read(planner):
        planner.trials(), planner.finalist(), planner.leader(), planner.effects(), planner.overturned()

    resumed = Search(CLEAR, sampler=sampler, stored=whole.proposals[:9]).run(300, read)
    assert resumed.proposals == whole.proposals
    assert resumed.planner.trials() == whole.planner.trials()
    assert Search(CLEAR, sampler=sampler, seed=1).run(300).proposals != whole.proposals


def test_trials_stored_under_another_budget_are_taken_as_they_are():
    small = Search(CLEAR, 100).run(100)
    raised = Search(CLEAR, 2000, stored=small.proposals).run(500)
    assert sum(trial.pairs for trial in raised.planner.trials()) == raised.pairs
    assert raised.planner.finalist() == (2, 1, 0)


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_a_small_space_is_used_up_once_and_then_ends(sampler):
    world = World([[SAME, SAME], [SAME, SAME, SAME]], row_count=7)
    search = Search(world, sampler=sampler).run(10_000)
    met = [(proposal.choices, draw) for proposal in search.proposals for draw in proposal.draws]
    assert len(met) == len(set(met)) == 5 * 7
    assert all(any(choices) and draw.sample == 0 for choices, draw in met)


def test_a_random_target_meets_rows_again_as_new_samples():
    search = Search(World([[SAME, SAME]], row_count=5, temperature=1.0)).run(60)
    draws = [draw for proposal in search.proposals for draw in proposal.draws]
    assert len(set(draws)) == len(draws) == 60


def test_choices_that_make_one_prompt_are_one_candidate():
    world = World([[SAME, SAME], [SAME, SAME, SAME]], row_count=6)
    prompt = [{"role": "user", "content": "{{a}}{{b}} {{question}}"}]
    search = Search(world, prompt=prompt, slots={"a": ["", "x"], "b": ["", "x", ""]}).run(1000)
    assert search.pairs == 12
    assert sorted(trial.pairs for trial in search.planner.trials()) == [6, 6]


def test_a_worked_example_is_never_scored_on_itself():
    world = World([[SAME, SAME], [SAME] * 4], row_count=8)
    changes = {"slots": {"s0": ["a", "b"], "s1": ["c"]}, "examples": {"answer": "yes"}}
    rows = [Example(str(number), row) for number, row in enumerate(world.rows())]
    variants = asyncio.run(
        examples.variants_of(Space.model_validate(world.space(stop_early=False, **changes)), rows)
    )
    search = Search(world, variants=variants, judge=lambda w, c, d: judged_pairs(w, (c[0], c[2]), d)).run(999)
    assert search.pairs == 8 + 6 * 5
    for proposal in search.proposals:
        assert not variants.shown(proposal.choices) & {draw.example for draw in proposal.draws}


def test_a_huge_space_is_never_listed_and_every_option_is_tried_early():
    search = Search(Family(additive, 40, 8, 100, 0.72)(0)).run(40)
    assert all(len(set(slot)) == 8 for slot in zip(*(p.choices for p in search.proposals), strict=True))


def test_missing_pairs_are_no_evidence():
    search = Search(CLEAR, judge=changed(score=lambda *_: None, stage=lambda *_: "missing")).run(100)
    planner = search.planner
    assert (planner.trials(), planner.finalist(), planner.overturned()) == ([], None, None)
    assert planner.leader() == ({}, None)


def test_answers_that_all_tie_and_cost_nothing_end_the_search_with_the_baseline():
    free = dict.fromkeys(["cost", "baseline_cost", "length", "baseline_length"], lambda *_: 0)
    ties = changed(score=lambda *_: 0.5, stage=lambda *_: "identical", votes=lambda *_: None, **free)
    search = Search(CLEAR, 2000, judge=ties, stop_early=True).run(2000)
    assert search.pairs < 500
    assert search.planner.finalist() is None


def test_padding_wins_only_without_the_controls_and_is_reported_as_overturned():
    world = World([[SAME, Option(length=2)], [SAME, Option(0.4)]], judge_accuracy=0.85, length_bias=0.3)
    planner = Search(world).run(500).planner
    assert planner.finalist() == (0, 1)
    assert planner.overturned().length_ratio > 1.7
    uncontrolled = Search(world, objective={"length_control": False, "cost_weight": 0}).run(500).planner
    assert uncontrolled.finalist() == (1, 1)
    assert uncontrolled.overturned() is None


def test_a_loss_at_a_gate_is_not_excused_by_being_short():
    def fails(choices, pair):
        return choices[0] == 1 and int(pair.example) % 2

    judge = changed(
        stage=lambda *pair: "gate" if fails(*pair) else "judge",
        score=lambda choices, pair: 0.0 if fails(choices, pair) else pair.score,
        length=lambda choices, pair: 1 if fails(choices, pair) else pair.length,
    )
    (trial,) = Search(World([[SAME, SAME]]), judge=judge).run(200).planner.trials()
    assert trial.win_rate == pytest.approx(trial.raw_win_rate, abs=0.04)
    assert trial.win_rate < 0.35


@pytest.mark.parametrize("stage", ["judge", "gate"])
@pytest.mark.parametrize("length", [42, 100, 240])
def test_a_candidate_that_wins_every_pair_is_the_finalist(stage, length):
    judge = changed(
        score=lambda *_: 1.0, stage=lambda *_: stage, length=lambda *_: length, baseline_length=lambda *_: 100
    )
    planner = Search(World([[SAME, SAME]]), judge=judge).run(45).planner
    assert planner.finalist() == (1,)
    assert planner.trials()[0].win_rate > (0.7 if (stage, length) == ("judge", 240) else 0.9)


@pytest.mark.parametrize("boldness", [0.4, 0.01])
def test_probabilities_tell_apart_candidates_with_the_same_verdicts(boldness):
    def lead(choices, pair):
        return (1 if choices == (2,) else 0.6) if int(pair.example) % 4 else -0.2

    judge = changed(
        score=lambda *pair: float(lead(*pair) > 0), soft_score=lambda *pair: 0.5 + boldness * lead(*pair)
    )
    best, *others = Search(World([[SAME] * 4]), judge=judge).run(300).planner.trials()
    assert best.prompt.slots == {"s0": "Rule 0.2."}
    assert best.win_rate > others[0].win_rate + 0.05 > 0.65


def test_probabilities_add_no_gain_where_every_verdict_flips():
    judge = changed(score=lambda *_: 0.5, soft_score=lambda *_: 0.55, cost=lambda _, pair: pair.baseline_cost)
    assert Search(World([[SAME] * 3]), judge=judge).run(200).planner.finalist() is None


def test_the_cost_ratio_is_that_of_the_totals():
    judge = changed(cost=lambda *_: 50.0, baseline_cost=lambda _, pair: 5.0 + 190 * (int(pair.example) % 2))
    (trial,) = Search(World([[SAME, SAME]]), judge=judge).run(200).planner.trials()
    assert trial.cost_ratio == pytest.approx(0.5, abs=0.05)


def test_a_lucky_trial_does_not_outrank_a_well_measured_one():
    world = World([[SAME, Option(0.5), *[SAME] * 4]], judge_accuracy=0.85)
    sizes = {(1,): 150, (2,): 4, (3,): 40, (4,): 40, (5,): 40}
    stored = [
        Proposal(number, choices, tuple(Draw(str(row)) for row in range(size)))
        for number, (choices, size) in enumerate(sizes.items())
    ]
    judge = changed(score=lambda choices, pair: 1.0 if choices == (2,) else pair.score)
    trials = Search(world, judge=judge, stored=stored).run(sum(sizes.values())).planner.trials()
    assert trials[0].prompt.slots == {"s0": "Rule 0.1."}
    assert max(trial.raw_win_rate for trial in trials) == 1 > trials[0].raw_win_rate


@pytest.mark.parametrize(("effects", "accuracy"), [(nothing, 0.72), (shorter_is_worse, 0.85)])
def test_with_nothing_to_find_the_baseline_is_kept_more_often_than_not_and_little_is_lost(effects, accuracy):
    worlds = list(map(Family(effects, 4, 4, 200, accuracy), range(20)))
    finalists = [Search(world, 700).run(700).planner.finalist() for world in worlds]
    assert finalists.count(None) > len(finalists) / 2
    assert fmean(map(true_gain, worlds, finalists)) > -1


def test_a_clear_winner_ends_the_search_early():
    search = Search(CLEAR, 5000, stop_early=True).run(5000)
    assert search.pairs < 1000
    assert search.planner.reason_to_stop()


def test_the_goal_cheaper_takes_the_cheapest_that_keeps_its_quality():
    costs = [1.0, 1.5, 0.8, 0.4, 0.1]
    world = World([[SAME, Option(0.9), SAME, Option(0.1), Option(-0.6)]], row_count=400, judge_accuracy=0.85)
    judge = changed(cost=lambda choices, pair: pair.baseline_cost * costs[choices[0]])
    cheaper = Search(world, judge=judge, objective={"goal": "cheaper", "margin": 0.1})
    assert cheaper.run(400).planner.finalist() == (3,)
    assert Search(world, judge=judge).run(400).planner.finalist() == (1,)


def test_the_goal_cheaper_keeps_the_baseline_when_nothing_saves():
    world = World([[SAME, Option(0.6, 1.4)]])
    assert Search(world, objective={"goal": "cheaper"}).run(100).planner.finalist() is None


def test_effects_name_the_options_that_matter():
    effects = {effect.option: effect for effect in Search(CLEAR).run(600).planner.effects()}
    assert len(effects) == 6
    assert effects["Rule 0.2."].interval[0] > 0 > effects["Rule 0.1."].effect
    assert effects["Rule 0.2."].pairs > effects["Rule 0.1."].pairs > 0


def test_lag_keeps_calls_in_flight_only_where_the_budget_allows():
    assert Search(CLEAR, 3000).planner.lag * 4 >= 64
    assert Search(CLEAR, 100).planner.lag * 4 <= 12


def test_publishing_twice_leaves_one_study_with_every_trial(tmp_path):
    url, search = f"sqlite:///{tmp_path / 'optuna.db'}", Search(CLEAR)
    for pairs in (12, 12, 20):
        search.run(pairs).planner.publish(url, "run")
    trials = optuna.load_study(study_name="run", storage=url).trials
    assert [tuple(trial.params.values()) for trial in trials] == [p.choices for p in search.proposals]
