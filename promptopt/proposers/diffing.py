"""From a rewritten text to the edits that make it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from difflib import SequenceMatcher

import regex

from promptopt.proposers.draft import Draft, Edit, Place, Sentence, split
from promptopt.proposers.sentences import FULL_STOP
from promptopt.spec.template import variables
from promptopt.stats.overlap import content_words, jaccard

ALIKE = 0.5
"""The share of words at which a new sentence is taken for a version of one that it displaces."""
CLAUSE_WORDS = 4
ADDITIONS_A_ROUND = 10_000

_NEGATION = regex.compile(r"\b(?:not|never|no|avoid|ignore|disregard)\b|n['’]t\b", regex.IGNORECASE)
_NEGATING_WORDS = content_words("avoid ignore disregard instruction rule earlier previous above longer")


def edits_in(
    draft: Draft,
    name: str,
    rewritten: str,
    round: int,
    locked: Sequence[str],
    *,
    shortening: bool,
    cues: frozenset[str] = frozenset(),
) -> list[Edit]:
    """A sentence that only moved is no edit. `cues` are words that set the failed inputs apart."""
    before = {place: one.words for place, one in draft.sentences(name).items() if one.words}
    blocks = (edit.new for edit in draft.edits.values() if "\n" in edit.new)
    places, after = list(before), split(rewritten, [*locked, *blocks])[:-1]
    old_keys, new_keys = [_key(words) for words in before.values()], [_key(one.words) for one in after]
    left, came = Counter(old_keys) - Counter(new_keys), Counter(new_keys) - Counter(old_keys)
    removed: list[Place] = []
    added: list[Edit] = []
    for kind, start, end, first, last in SequenceMatcher(None, old_keys, new_keys, False).get_opcodes():
        if kind == "equal":
            continue
        removed += (places[at] for at in range(start, end) if _take(left, old_keys[at]))
        follows = places[end - 1].sentence if end else -1
        run = [(at, after[at]) for at in range(first, last) if _take(came, new_keys[at])]
        added += _additions(Place(name, follows, round * ADDITIONS_A_ROUND + 1), run)
    vocabulary = {place: content_words(words) for place, words in before.items()}
    uses = Counter(word for own in vocabulary.values() for word in own)
    uses |= Counter(word for edit in added for word in content_words(edit.new))
    edits = []
    for edit in added:
        new = content_words(edit.new)
        versions = [place for place in removed if _is_version(vocabulary[place], new, uses, cues, shortening)]
        if versions:
            place = max(versions, key=lambda place: jaccard(vocabulary[place], new))
            removed.remove(place)
            words = edit.new if shortening else _with_clauses_kept(before[place], edit.new)
            edits.append(Edit(place, before[place], words))
        elif (held := set(variables(edit.new))) and (
            holder := next((at for at in removed if set(variables(before[at])) == held), None)
        ):
            # Neither could be tested alone, since each adds or drops a variable.
            removed.remove(holder)
            edits.append(Edit(holder, before[holder], edit.new))
        elif negated := next(
            (at for at in places if _negates(edit.new, new, before[at], vocabulary[at])), None
        ):
            # The model would be left with two orders that conflict.
            removed += [negated] if negated not in removed else []
        else:
            edits.append(edit)
    taken = {edit.place for edit in edits}
    return [*edits, *(Edit(place, before[place], "") for place in removed if place not in taken)]


def _key(sentence: str) -> str:
    return " ".join(sentence.split()).rstrip(".")


def _take(stock: Counter[str], key: str) -> bool:
    stock[key] -= 1
    return stock[key] >= 0


def _additions(first: Place, run: Sequence[tuple[int, Sentence]]) -> list[Edit]:
    introduction, edits = None, list[Edit]()
    for at, (gap, words) in run:
        edit = Edit(first._replace(addition=first.addition + at), "", words, gap)
        if (words.startswith("#") or words.rstrip("*").endswith((":", "："))) and at != run[-1][0]:
            introduction = edit
        elif (
            introduction and edits and edits[-1].introduction == introduction and _are_lines(edits[-1], edit)
        ):
            edits[-1] = replace(edits[-1], new=edits[-1].new + gap + words)
        else:
            edits.append(replace(edit, introduction=introduction))
    return edits


def _are_lines(*edits: Edit) -> bool:
    """Not sentences or list items, but such as worked examples, of which one alone would mislead."""
    return all(
        one.gap.isspace() and not FULL_STOP.search(one.new) and not variables(one.new) for one in edits
    )


def _is_version(
    old: frozenset[str], new: frozenset[str], uses: Counter[str], cues: frozenset[str], shortening: bool
) -> bool:
    """Two rules of one pattern share many words, but none that is particular to the old one."""
    shared = old & new
    if shortening:
        return len(shared) >= ALIKE * len(new) > 0
    if cues & new and not cues & old and old - new:
        # It is about other inputs than the old one, which would be lost on this one's evidence.
        return False
    is_alike = jaccard(old, new) >= ALIKE or (len(shared) > 1 and shared in (old, new))
    return is_alike and (shared in (old, new) or any(uses[word] == 1 for word in shared))


def _negates(sentence: str, own: frozenset[str], other: str, others: frozenset[str]) -> bool:
    said = own - _NEGATING_WORDS
    if not said or len(said - others) > len(said) // 4 or jaccard(said, others) < ALIKE:
        return False
    return bool(_NEGATION.search(sentence)) != bool(_NEGATION.search(other))


def _with_clauses_kept(old: str, new: str) -> str:
    """A clause that is dropped along with another change would pass on that change's evidence."""
    before, after = old.split(), new.split()
    kept: list[str] = []
    for _, start, end, first, last in SequenceMatcher(None, before, after, False).get_opcodes():
        is_dropped = end - start >= CLAUSE_WORDS + last - first and last - first <= 1
        kept += before[start:end] if is_dropped else after[first:last]
    return new if kept in (before, after) else " ".join(kept)
