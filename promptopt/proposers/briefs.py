"""What the variant writer is asked, with examples. Without them a small model obeys the instruction."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, slots=True)
class Brief:
    kind: Literal["rewrite", "extend", "mend", "learn"]
    task: str
    demos: tuple[dict[str, str], ...]


_ORIGINALS = (
    "You are a guide who helps the visitors of a planetarium with their questions.",
    "Do not make your descriptions of the planets too technical.",
    "When a visitor asks about {{show}}, you should tell them where the telescopes are.",
)
_PROMPTS = ("You are a planetarium guide.", "You give advice on growing orchids.")


def _style(task: str, *rewrites: str) -> Brief:
    demos = ({"instruction": old, "text": new} for old, new in zip(_ORIGINALS, rewrites, strict=True))
    return Brief("rewrite", task, tuple(demos))


STYLES = (
    _style(
        "Say this instruction in fewer words.",
        "You are a planetarium guide.",
        "Describe planets simply.",
        "Asked about {{show}}, point to the telescopes.",
    ),
    _style(
        "Make this instruction more specific.",
        "You are a planetarium guide. Give each visitor a direct answer about the exhibits.",
        "Describe the planets in everyday words, with no formulas.",
        "When a visitor asks about {{show}}, name the floor and the room of the telescopes.",
    ),
    _style(
        "Say this instruction in other words.",
        "Act as a planetarium guide, and answer what visitors ask.",
        "Keep technical detail out of what you say about the planets.",
        "Direct anyone who asks about {{show}} to the telescopes.",
    ),
    _style(
        "Say this instruction, and add a short reason for it.",
        "You are a planetarium guide, because visitors need someone to ask.",
        "Do not describe the planets technically, because most visitors are not astronomers.",
        "When asked about {{show}}, say where the telescopes are, because they are hard to find.",
    ),
    _style(
        "Say this instruction more firmly.",
        "You are a planetarium guide. Answer every question from a visitor.",
        "Never describe the planets in technical terms.",
        "Whenever a visitor asks about {{show}}, always say where the telescopes are.",
    ),
)

EXTEND = Brief(
    "extend",
    "Write one instruction that makes the assistant's answers meet this goal.",
    (
        {"prompt": _PROMPTS[0], "goal": "Is easy for children.", "text": "Use words that a child knows."},
        {
            "prompt": _PROMPTS[1],
            "goal": "Does no harm to the plant.",
            "text": "Warn of what harms an orchid.",
        },
    ),
)

_FAILURES = (
    "Input: How far is Mars?\nCandidate's answer: About 225 million.\nWhy it fell short: It gives no unit.",
    "Input: Why do the leaves droop?\nCandidate's answer: Root rot.\nWhy it fell short: It offers no remedy.",
)
LEARN = Brief(
    "learn",
    "Write one new instruction that would have prevented these failures.",
    (
        {"prompt": _PROMPTS[0], "failures": _FAILURES[0], "text": "Give every distance with its unit."},
        {"prompt": _PROMPTS[1], "failures": _FAILURES[1], "text": "Offer a remedy for each plant disease."},
    ),
)
MEND = Brief(
    "mend",
    "Change the instruction so that it would have prevented these failures.",
    (
        {
            "prompt": f"{_PROMPTS[0]} Give distances.",
            "failures": _FAILURES[0],
            "instruction": "Give distances.",
            "text": "Give distances, each with its unit.",
        },
        {
            "prompt": f"{_PROMPTS[1]} Name the disease.",
            "failures": _FAILURES[1],
            "instruction": "Name the disease.",
            "text": "Name the disease, and offer a remedy.",
        },
    ),
)

EXAMPLE_TOPICS = r"planet|telescope|astronom|exhibit|orchid|disease|a remedy|distances?\b|a child knows"
"""A rewrite that brings these up has taken them from the examples."""
