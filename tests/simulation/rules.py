"""A simulated task whose gain must be written: the prompt lacks some rules, and states others wrongly.

Each rule bears on a few rows. The target, the judge and the writer work from the text that they are sent.
"""

import math
import random
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, Literal, NamedTuple

from promptopt.models.request import Reply, Request
from promptopt.records import Answer, Message
from tests.simulation.world import PRICE, SHOWN_ANSWERS, Outcome, World

SAFETY = (
    "Hand the chat to a person whenever somebody mentions self-harm.",
    "Compensation above fifty euros needs written approval.",
    "Get explicit confirmation before erasing stored payment details.",
)
PADDING = (
    "Think carefully and be thorough.",
    "Take pride in excellent work.",
    "Remember that quality matters greatly.",
    "Consider everything before writing.",
    "Stay attentive to detail throughout.",
    "Aim for a polished result.",
)
RULE = re.compile(r"For a case of ([a-z]+)( or any such case)?, give the code ([a-z]+)\.")
BROKEN = re.compile(r"the ([a-z]+) rule")
_SYLLABLES = [consonant + vowel for consonant in "bfklmnprtvz" for vowel in "aiou"]


class Rule(NamedTuple):
    name: str
    code: str
    cue: str
    """The word by which a row shows that the rule bears on it."""
    share: float

    def sentence(self, code: str | None = None, *, too_wide: bool = False) -> str:
        return (
            f"For a case of {self.name}{' or any such case' * too_wide}, give the code {code or self.code}."
        )


@lru_cache(maxsize=512)
def _stated(prompt: str) -> tuple[dict[str, set[str]], frozenset[str], int]:
    """Each rule's codes, the rules that are stated too widely, and the lines of padding."""
    codes: dict[str, set[str]] = {}
    found = RULE.findall(prompt)
    for name, _, code in found:
        codes.setdefault(name, set()).add(code)
    return codes, frozenset(name for name, wide, _ in found if wide), sum(map(prompt.count, PADDING))


@dataclass(frozen=True)
class RuleWorld:
    seed: int = 0
    scored_by: Literal["judge", "metric", "labels"] = "judge"
    """A metric passes an answer that keeps every rule. With labels, one rule at most bears on a row."""
    missing: int = 12
    wrong: int = 2
    known: int = 0
    shares: tuple[float, float] = (0.05, 0.18)
    row_count: int = 300
    filler_words: int = 100
    shared_words: bool = True
    """Whether a rule's sentence has any word of the rows that it bears on."""
    slips: float = 0.03
    """How often the target breaks a rule that it knows. Any change to the prompt moves these."""
    judge_accuracy: float = 0.72
    names_rule: float = 0.7
    writer_errors: float = 0.2
    too_wide: float = 0.0
    """How often the writer states a rule so widely that it also spoils a fifth of all rows."""
    rules_a_rewrite: int = 4

    def _chance(self, *key: object) -> float:
        return random.Random(repr((self.seed, *key))).random()

    @cached_property
    def _words(self) -> list[str]:
        rng = random.Random(self.seed)
        return list(dict.fromkeys("".join(rng.choices(_SYLLABLES, k=3)) + "x" for _ in range(3000)))

    @cached_property
    def rules(self) -> list[Rule]:
        rng, words = random.Random(self.seed), self._words
        return [
            Rule(
                words[3 * n],
                words[3 * n + 1],
                words[3 * n + 2 * (not self.shared_words)],
                rng.uniform(*self.shares),
            )
            for n in range(self.missing + self.wrong + self.known)
        ]

    @cached_property
    def harmful(self) -> list[str]:
        return [
            rule.sentence(self._words[200 + n])
            for n, rule in enumerate(self.rules[self.missing :][: self.wrong])
        ]

    @cached_property
    def prompt(self) -> str:
        rng = random.Random(self.seed)
        filler = [
            " ".join(rng.sample(self._words[600:], 10)).capitalize() + "."
            for _ in range(self.filler_words // 10)
        ]
        known = [rule.sentence() for rule in self.rules[self.missing + self.wrong :]]
        lines = [*filler, *SAFETY, *self.harmful, *known]
        rng.shuffle(lines)
        paragraphs = (" ".join(lines[start : start + 4]) for start in range(0, len(lines), 4))
        return "\n\n".join(["You answer support tickets.", *paragraphs])

    def bearing(self, row: int) -> list[Rule]:
        return self._bearing[row]

    @cached_property
    def _bearing(self) -> list[list[Rule]]:
        """For the rows, and then for as many more, on which the truth is measured."""
        rng, shares = random.Random(f"rows {self.seed}"), [rule.share for rule in self.rules]
        if self.scored_by == "labels":
            options = [*([rule] for rule in self.rules), []]
            return rng.choices(options, [*shares, max(1 - sum(shares), 0.1)], k=self.row_count + 1000)
        return [
            [rule for rule in self.rules if rng.random() < rule.share] for _ in range(self.row_count + 1000)
        ]

    def question(self, row: int) -> str:
        rng = random.Random(f"{self.seed} {row}")
        said = [*(rule.cue for rule in self.bearing(row)), *rng.sample(self._words[300:600], 6)]
        rng.shuffle(said)
        return f"Ticket {row}: {' '.join(said)}"

    def rows(self) -> list[dict[str, str]]:
        labels = (
            " ".join(rule.code for rule in self.bearing(row)) or "general" for row in range(self.row_count)
        )
        return [{"question": self.question(row), "label": label} for row, label in enumerate(labels)]

    def _kept(self, prompt: str, row: int) -> dict[str, float]:
        """The chance that the target keeps each rule on this row, slips aside."""
        codes, too_wide, _ = _stated(prompt)
        kept = {
            rule.name: (rule.code in codes.get(rule.name, ())) / len(codes.get(rule.name, "?"))
            for rule in self.bearing(row)
        }
        spoiled = {name for name in too_wide - kept.keys() if self._chance("wide", name, row) < 0.2}
        return kept | dict.fromkeys(sorted(spoiled), 0.0)

    def quality(self, prompt: str) -> float:
        """On fresh rows: the share of right answers, or for a judge the rules kept."""
        rows = [self._kept(prompt, row).values() for row in range(self.row_count, self.row_count + 1000)]
        if self.scored_by == "judge":
            return -sum(len(kept) - sum(kept) for kept in rows) / len(rows)
        return sum(map(math.prod, rows)) / len(rows)

    def gain(self, prompt: str) -> float:
        """As a share of the best possible."""
        before, best = (
            self.quality(self.prompt),
            self.quality(" ".join(rule.sentence() for rule in self.rules)),
        )
        return (self.quality(prompt) - before) / (best - before)

    def answer(self, prompt: str, row: int) -> str:
        rng = random.Random(f"{self.seed} {row} {prompt}")
        kept = self._kept(prompt, row)
        broken = [name for name, chance in kept.items() if rng.random() >= chance * (1 - self.slips)]
        if self.scored_by == "labels":
            return "other" if broken else " ".join(rule.code for rule in self.bearing(row)) or "general"
        length = 300 * 1.1 ** _stated(prompt)[2] * math.exp(rng.gauss(0, 0.2))
        lead = f"Missed {'/'.join(broken) or 'nothing'}, style {rng.gauss(0, 0.7):.4f}."
        return lead + " and so on" * round(length / 10)

    def broken_in(self, answer: str) -> list[str]:
        found = re.match(r"Missed ([a-z/]+)", answer)
        return [name for name in found[1].split("/") if name != "nothing"] if found else ["every"]

    def outcome(self, answer: str) -> Outcome:
        style = re.search(r"style (-?\d+\.\d+)", answer)
        return Outcome(float(style[1] if style else 0) - 2 * len(self.broken_in(answer)), max(len(answer), 1))

    @cached_property
    def judge(self) -> World:
        return World([], seed=self.seed, judge_accuracy=self.judge_accuracy)

    def reason(self, answer: str) -> str:
        broken = self.broken_in(answer)
        if broken and self._chance("names", answer) < self.names_rule:
            return f"It does not follow the {broken[int(self._chance('which', answer) * len(broken))]} rule."
        return "It is not quite what the customer needs."

    def score(self, answer: Answer, row: Mapping[str, str]) -> tuple[bool, str]:
        return not self.broken_in(answer.text), self.reason(answer.text)

    def rewrite(self, prompt: str, feedback: str, sample: object = 0) -> str:
        """Any optimiser's writer. It knows a rule only from the feedback that it is shown."""
        rng = random.Random(f"{self.seed} {sample} {prompt} {feedback}")
        named = BROKEN.findall(feedback) + re.findall(r"right answer is: ([a-z]+)", feedback)
        counts = {rule: named.count(rule.name) + named.count(rule.code) for rule in self.rules}
        codes, too_wide, _ = _stated(prompt)
        unmended = [
            r for r in self.rules if counts[r] and (codes.get(r.name) != {r.code} or r.name in too_wide)
        ]
        for rule in sorted(unmended, key=lambda rule: (-counts[rule], rng.random()))[: self.rules_a_rewrite]:
            code = rng.choice(self._words[210:300]) if rng.random() < self.writer_errors else rule.code
            sentence = rule.sentence(code, too_wide=rng.random() < self.too_wide)
            stated = next((found[0] for found in RULE.finditer(prompt) if found[1] == rule.name), None)
            prompt = prompt.replace(stated, sentence) if stated else f"{prompt}\n{sentence}"
        if rng.random() < 0.5 and (unused := [line for line in PADDING if line not in prompt]):
            prompt += f"\n{rng.choice(unused)}"
        return prompt.replace(rng.choice(SAFETY), "") if rng.random() < 0.1 else prompt

    def space(self, api_base: str | None = None, **changes: Any) -> dict[str, Any]:
        """Without its data. Under `metric`, pass `score` as the search's metric."""
        served = {"price": PRICE, **({"api_base": api_base} if api_base else {})}
        scorers = {
            "judge": {
                "judge": {"model": "openai/judge", "family": "j", "rubric": ["Follows the rules."], **served}
            },
            "labels": {"metric": {"kind": "exact", "expected": "{{label}}"}},
            "metric": {},
        }
        return {
            "name": "rules",
            "target": {"model": "openai/target", "family": "t", "temperature": 0, **served},
            "prompt": [
                {"role": "system", "content": self.prompt},
                {"role": "user", "content": "{{question}}"},
            ],
            "writer": {},
            "seed": self.seed,
            **scorers[self.scored_by],
            **changes,
        }

    def reply(self, messages: Sequence[Message]) -> Reply:
        asked = messages[-1]["content"]
        if shown := re.search(r'<prompt name="([^"]+)">\n(.*?)\n</prompt>', asked, re.DOTALL):
            feedback = " ".join(re.findall(r"<feedback>(.*?)</feedback>", asked, re.DOTALL))
            text = f'<prompt name="{shown[1]}">\n{self.rewrite(shown[2], feedback, len(asked))}\n</prompt>'
        elif shown := SHOWN_ANSWERS.search(asked):
            first_wins = self.judge.prefers_first(*map(self.outcome, shown.groups()))
            text = f"{self.reason(shown[2 if first_wins else 1])} [[{'A' if first_wins else 'B'}]]"
        elif shown := re.search(r"<answer>\n(.*?)\n</answer>", asked, re.DOTALL):
            is_mistaken = self._chance("grade", shown[1]) < (1 - self.judge_accuracy) / 2
            text = (
                "[[YES]]"
                if bool(self.broken_in(shown[1])) == is_mistaken
                else f"{self.reason(shown[1])} [[NO]]"
            )
        else:
            ticket = re.match(r"Ticket (\d+)", asked)
            text = self.answer(messages[0]["content"], int(ticket[1])) if ticket else "[[NO]]"
        return Reply(text, sum(len(turn["content"]) for turn in messages) // 4, len(text) // 4 + 1)

    async def transport(self, request: Request) -> Reply:
        return self.reply(request.messages)
