"""How alike texts are, by the words that they share."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence

import regex

UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_WORD = regex.compile(rf"[{UNSPACED}]|[^\W{UNSPACED}]+")
_HAS_THE_WORD = 0.8
_HINT_ODDS = 20
_ENDING = regex.compile(r"(?<=\p{L}{3})(?:ing|ed|es|e|(?<!s)s)$")
_FUNCTION_WORDS = regex.compile(
    r"an?|the|and|or|but|if|when|then|of|to|in|on|at|by|for|from|with|as|about|is|are|was|be|been|do|does"
    r"|has|have|it|its|this|that|these|those|you|your|we|our|they|their|them|i|me|my|s|t|don|not|no|never"
    r"|always|must|should|can|will|any|all|each|every|so|please"
)


def words(text: str) -> list[str]:
    """In a script that has no spaces, each character counts as a word."""
    return _WORD.findall(text)


def content_words(text: str) -> frozenset[str]:
    own = (word for word in set(words(text.casefold())) if not _FUNCTION_WORDS.fullmatch(word))
    return frozenset(_ENDING.sub("", word) for word in own)


def jaccard(first: frozenset[str], second: frozenset[str]) -> float:
    return len(first & second) / max(len(first | second), 1)


class WordIndex:
    """Texts by name. A shared word counts for more the rarer it is among them."""

    def __init__(self, texts: Mapping[str, str]) -> None:
        self.words = {name: content_words(text) for name, text in texts.items()}
        self._holders: defaultdict[str, list[str]] = defaultdict(list)
        for name, own in self.words.items():
            for word in own:
                self._holders[word].append(name)

    def likeness(self, query: Iterable[str]) -> Counter[str]:
        """For each text, the summed inverse document frequency of the words that it shares with the query."""
        found: dict[str, float] = defaultdict(float)
        # Sorted, so that sums, and so ties, are the same in every process.
        for word in sorted(query):
            holders = self._holders.get(word, ())
            for name in holders:
                found[name] += math.log(len(self.words) / len(holders))
        return Counter(found)

    def cues(self, examples: Sequence[str]) -> set[str]:
        """The words that most of these examples have, and most texts lack."""
        held = Counter(word for name in examples for word in self.words[name])
        common = (word for word, count in held.items() if 2 * count > len(examples))
        return {word for word in common if 2 * len(self._holders[word]) < len(self.words)}

    def kinship(self, examples: Sequence[str], hints: Collection[str] = ()) -> Counter[str]:
        """For each text, the chance that it has the word which makes these examples alike.

        That word is likelier to be one of `hints`.
        """
        held = Counter(word for name in examples for word in sorted(self.words.get(name, ())))
        weights = {}
        for word, count in held.items():
            if (share := len(self._holders[word]) / len(self.words)) < 0.5:
                lacking = (len(examples) - count) * math.log((1 - _HAS_THE_WORD) / (1 - share))
                weights[word] = math.exp(math.log(share) + count * math.log(_HAS_THE_WORD / share) + lacking)
                weights[word] *= _HINT_ODDS if word in hints else 1
        found, total = dict.fromkeys(self.words, 0.0), sum(weights.values())
        for word, weight in weights.items():
            for name in self._holders[word]:
                found[name] += weight / total
        return Counter(found)
