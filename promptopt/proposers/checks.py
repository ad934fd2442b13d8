"""Free checks on a rewrite, made before any call is spent on it."""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import regex

from promptopt.proposers.briefs import EXAMPLE_TOPICS
from promptopt.proposers.privacy import RowText
from promptopt.proposers.sentences import literals, prose, words
from promptopt.spec.template import variables

LONGEST_ADDITION = 500
"""Characters in one new instruction."""

_SCRIPT_SHARE = 0.25
_WORDS_TO_TELL = 12

_ENGLISH = regex.compile(
    r"\b(?:the|and|you|your|with|that|this|when|each|every|always|never|not|answer|reply)\b", regex.IGNORECASE
)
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
    | \bthis\s+instruction | \bthese\s+failures | \bfell\s+short
    | \b(?:candidate|baseline)(?=['’]s\s|\s+answer)
    | ^(?:task|prompt|goal|failures|input|instruction): | </?(?:text|instruction)>
    | (?:"[^"]*"|“[^”]*”)(*SKIP)(*FAIL)
    | \b(?-i:I)(?:['’]\w|\s(?:am|will|can|hope|have|do|would|apolog)) | \bas\s+an\s+AI\b
    """,
    regex.VERBOSE | regex.IGNORECASE | regex.MULTILINE,
)
_EXAMPLE_TOPICS = regex.compile(EXAMPLE_TOPICS, regex.IGNORECASE)


@dataclass(frozen=True, slots=True)
class RewriteChecks:
    prompt: str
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
            or ("changed the language" if _changed_language(rewrite, original, self.prompt) else None)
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
        return "changed a number" if _changed_number(rewrite, original) else None

    def _foreign(self, rewrite: str) -> str | None:
        if self.rows.copies_text(rewrite):
            return "copied a row's text"
        if self.rows.copies_name(rewrite):
            return "copied a name or number from a row"
        if _gains(_JUDGE, rewrite, self.own_text):
            return "addressed the judge"
        if _gains(_ABOUT_THE_JOB, rewrite, self.own_text):
            return "was not an instruction"
        if _gains(_EXAMPLE_TOPICS, rewrite, self.own_text):
            return "copied the writer's own example"
        return None


def _gains(pattern: "regex.Pattern[str]", rewrite: str, before: str) -> bool:
    return not {found.casefold() for found in pattern.findall(rewrite)} <= {
        found.casefold() for found in pattern.findall(before)
    }


def _changed_number(rewrite: str, original: str) -> bool:
    old, new = set(_NUMBER.findall(original)), set(_NUMBER.findall(rewrite))
    return bool(old - new and new - old)


def _changed_language(rewrite: str, original: str, prompt: str) -> bool:
    scripts = _scripts(original) or _scripts(prompt)
    main = {script for script, count in scripts.items() if count >= _SCRIPT_SHARE * scripts.total()}
    if main and main.isdisjoint(dict(_scripts(rewrite).most_common(1))):
        return True
    # Within the Latin script a model drifts one way: towards the English that it is briefed in.
    is_foreign = len(words(prose(prompt))) >= _WORDS_TO_TELL and not _ENGLISH.search(prompt)
    return is_foreign and _ENGLISH.search(rewrite) is not None


def _scripts(text: str) -> Counter[str]:
    names = (unicodedata.name(character, "?").split()[0] for character in prose(text) if character.isalnum())
    # Japanese mixes three scripts, in shares that change from one sentence to the next.
    return Counter("CJK" if name.startswith(("HIRAGANA", "KATAKANA")) else name for name in names)
