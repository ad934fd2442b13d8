"""Free checks on an edit, made before any call is spent on it."""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import regex

from promptopt.proposers.draft import Draft, Edit
from promptopt.proposers.privacy import RowText
from promptopt.proposers.sentences import literals, prose
from promptopt.spec.template import template_problem, variables
from promptopt.spec.texts import messages_of
from promptopt.stats.overlap import words

_SCRIPT_SHARE = 0.25
_WORDS_TO_TELL = 12
_READ = 4000

COPIED, PERSONAL = "copied a row's text", "copied a person's details from a row"
EMPTIED = "left the text empty"

_ENGLISH = regex.compile(
    r"\b(?:the|and|you|your|with|that|this|when|each|every|always|never|not|answer|reply)\b", regex.IGNORECASE
)
_MAYBE_ENGLISH = regex.compile(rf"{_ENGLISH.pattern}|\b(?:is|are|be|to|of|for|or|it)\b", regex.IGNORECASE)
_TEMPLATE_SYNTAX = regex.compile(r"\{%|%\}|\{#|#\}")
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


@dataclass(frozen=True, slots=True)
class EditChecks:
    own_text: str
    """The user's prompt and rubric. What they say themselves is never held against an edit."""
    locked: Sequence[str]
    rows: RowText

    def fault(self, draft: Draft, edit: Edit) -> str | None:
        """Why the edit cannot be used."""
        name = edit.place.text
        before, after = draft.texts[name], draft.with_edits([edit]).text(name)
        new = f"{edit.introduction.new} {edit.new}" if edit.introduction else edit.new
        if any(after.count(clause) < before.count(clause) for clause in self.locked):
            return "changed a locked clause"
        if template_problem(messages_of(draft.start).get(name, {}) | {"content": after}):
            return "broke the template"
        if set(variables(edit.old)) != set(variables(new)):
            return "added or dropped a variable"
        kept = iter(literals(new))
        if not all(literal in kept for literal in literals(edit.old)):
            return "changed JSON, code or a tag"
        if _TEMPLATE_SYNTAX.findall(new) != _TEMPLATE_SYNTAX.findall(edit.old):
            return "changed the template's logic"
        if new.count("```") % 2 != edit.old.count("```") % 2:
            return "left a code block open"
        if not after.strip():
            return EMPTIED
        return self._foreign(new, edit.old) if new else None

    def _foreign(self, new: str, old: str) -> str | None:
        if self.rows.copies_text(new):
            return COPIED
        if self.rows.copies_details(new):
            return PERSONAL
        if _gains(_JUDGE, new, self.own_text):
            return "addressed the judge"
        return "changed the language" if _changed_language(new, old, self.own_text[:_READ]) else None


def _gains(pattern: "regex.Pattern[str]", rewrite: str, before: str) -> bool:
    return not {found.casefold() for found in pattern.findall(rewrite)} <= {
        found.casefold() for found in pattern.findall(before)
    }


def _changed_language(rewrite: str, original: str, prompt: str) -> bool:
    scripts = _scripts(original) or _scripts(prompt)
    main = {script for script, count in scripts.items() if count >= _SCRIPT_SHARE * scripts.total()}
    # Names of classes and tools may be in any script, so one word in the prompt's own is enough.
    if main and (used := _scripts(rewrite)) and main.isdisjoint(used):
        return True
    # Within the Latin script a model drifts one way: towards the English that it is briefed in.
    is_foreign = len(words(prose(prompt))) >= _WORDS_TO_TELL and not _MAYBE_ENGLISH.search(prompt)
    return is_foreign and _ENGLISH.search(rewrite) is not None


def _scripts(text: str) -> Counter[str]:
    names = (unicodedata.name(character, "?").split()[0] for character in prose(text) if character.isalnum())
    # Japanese mixes three scripts, in shares that change from one sentence to the next.
    return Counter("CJK" if name.startswith(("HIRAGANA", "KATAKANA")) else name for name in names)
