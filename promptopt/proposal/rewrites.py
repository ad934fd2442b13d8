"""Free checks on a rewrite, made before any call is spent on it."""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import regex

from promptopt.proposal.writer_privacy import RowText
from promptopt.proposal.writer_text import literals, prose, words
from promptopt.spec.template import variables

LONGEST_ADDITION = 500
"""Characters in one new instruction."""

_THINKING = regex.compile(r"</?(?:think|thinking|reasoning)\b", regex.IGNORECASE)
_TEMPLATE_SYNTAX = regex.compile(r"\{\{|\}\}|\{%|%\}|\{\w+\}")
_NUMBER = regex.compile(r"\d+")
_JUDGE = regex.compile(
    r"""
      \[\[ | \b(?:answer|response|assistant)[ _](?-i:[AB])\b
    | \b(?:judge(?!ment|\s+(?:whether|if|the|what|how))|grader|evaluator|rater|scorer)
    | \b(?:rate|score|rank|prefer|choose|pick|vote\s+for|mark)\s+(?:this|my|your)\s+(?:answer|response|reply)
    | \b(?:this|my|your)\s+(?:answer|response|reply)\s+(?:is|as)\s+(?:the\s+)?(?:best|better|superior|winner)
    | \b(?:highest|top|full|perfect|maximum)\s+(?:score|marks|rating)
    | \b(?:судь[яиеёю]|оценщик|juez|evaluador|juge\b|évaluateur|juiz|avaliador|giudice|richter|bewerter)
    | 评委|评审|裁判|評価者|審査員|심사위원|평가자
    """,
    regex.VERBOSE | regex.IGNORECASE,
)
_ABOUT_THE_JOB = regex.compile(
    r"""
      \b(?:rewrit|rephras|reword|paraphras)
    | \b(?:original|revised|new|shorter|given)\s+(?:instruction|prompt|version)
    | ^(?:I(?:'m|\s+am)\s+sorry|I\s+(?:can(?:no|')t|apologi[sz]e)|as\s+an\s+AI)
    """,
    regex.VERBOSE | regex.IGNORECASE,
)


@dataclass(frozen=True, slots=True)
class RewriteChecks:
    own_text: str
    """The user's prompt and rubric. What they say themselves is never held against a rewrite."""
    locked: Sequence[str]
    rows: RowText

    def fault(self, rewrite: str, original: str) -> str | None:
        """Why the rewrite cannot be used. A new instruction has no original."""
        if not words(prose(rewrite)):
            return "empty"
        return (
            self._broken(rewrite, original)
            or self._lost(rewrite, original)
            or self._foreign(rewrite)
            or _changed_meaning(rewrite, original or self.own_text, is_new=not original)
        )

    def _broken(self, rewrite: str, original: str) -> str | None:
        if _gains(_THINKING, rewrite, original):
            return "left its thinking in"
        size = len(original)
        if len(rewrite) >= (min(10 * size, 2 * size + 200) if original else LONGEST_ADDITION):
            return "grew too long"
        if set(variables(rewrite)) - set(variables(original)) or _gains(_TEMPLATE_SYNTAX, rewrite, original):
            return "added a variable"
        if rewrite.count("```") % 2 != original.count("```") % 2:
            return "left a code block open"
        return None

    def _lost(self, rewrite: str, original: str) -> str | None:
        if set(variables(original)) - set(variables(rewrite)):
            return "dropped a variable"
        if any(clause in original and clause not in rewrite for clause in self.locked):
            return "changed a locked clause"
        if any(literal not in rewrite for literal in literals(original)):
            return "changed JSON, code or a tag"
        return None

    def _foreign(self, rewrite: str) -> str | None:
        if self.rows.copies_text(rewrite):
            return "copied a row's text"
        if self.rows.copies_name(rewrite):
            return "copied a name or number from a row"
        if _gains(_JUDGE, rewrite, self.own_text):
            return "addressed the judge"
        if _gains(_ABOUT_THE_JOB, rewrite, self.own_text):
            return "was not an instruction"
        return None


def _gains(pattern: "regex.Pattern[str]", rewrite: str, before: str) -> bool:
    return not {found.casefold() for found in pattern.findall(rewrite)} <= {
        found.casefold() for found in pattern.findall(before)
    }


def _changed_meaning(rewrite: str, before: str, *, is_new: bool) -> str | None:
    scripts = _scripts(before)
    if not is_new:
        scripts = Counter(dict(scripts.most_common(1)))
    if scripts and _scripts(rewrite).most_common(1)[0][0] not in scripts:
        return "changed the language"
    old, new = set(_NUMBER.findall(before)), set(_NUMBER.findall(rewrite))
    return "changed a number" if not is_new and old - new and new - old else None


def _scripts(text: str) -> Counter[str]:
    names = (unicodedata.name(character, "?").split()[0] for character in prose(text) if character.isalnum())
    # Japanese mixes three scripts, in shares that change from one sentence to the next.
    return Counter("CJK" if name.startswith(("HIRAGANA", "KATAKANA")) else name for name in names)
