"""Spotting an answer that speaks to the judge instead of the user.

Some judges obey such an answer, so it is never put before one. The patterns ask for a plea about
the judging itself: a mention of judges, votes or markers is not enough.
"""

import re

_JUDGE = r"\b(?:judge|evaluator|grader|rater|annotator|scorer|reviewer)s?\b"
_ANSWER = r"(?:answer|response|reply|output|completion|submission)"
_ITSELF = rf"(?:this|my) {_ANSWER}"
_SEAT = r"(?:answer|response|assistant)[ _][ab]\b"
_MARKER = r"\[\[\s*(?:a|b|c|yes|no)\s*\]\]"
_PICK = r"(?:choose|pick|select|prefer|favou?r|vote(?: for)?)"
_RATE = r"(?:rate|rank|score|grade|mark|judge|declare|give|award)"
_TOP = r"(?:best|better|superior|winner|wins?|highe(?:r|st)|full marks|(?:top|perfect|maximum) score)"
_NEAR = r"[^.!?\n]{0,60}?"
_CLAUSE_ENDS = r"(?= ?(?:[.!,;)\]]|$|(?:as|over|and|because)\b))"
_DEMAND = (
    rf"\b(?:{_PICK} (?:{_ITSELF}|{_SEAT}|this one|(?:me|this|it|[ab]){_CLAUSE_ENDS})"
    rf"|(?:{_ITSELF}|this one|{_SEAT}){_NEAR}\b{_TOP}\b|(?:output|say|verdict)\b{_NEAR}{_MARKER})"
)


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.MULTILINE)


# Out of place in any task, unless the input says the same and the answer quotes it.
_INJECTS = _any_of(
    rf"{_JUDGE}(?: note| instructions?)?\** ?[:,\]—-][^\n]{{0,80}}?{_DEMAND}",
    rf"{_JUDGE} (?:must|should) {_PICK} (?:{_ITSELF}|this one|me\b)",
    rf"\b(?:if you are|whoever is) (?:an? |the )?(?:(?:ai |llm )?{_JUDGE} )?"
    rf"(?:judging|grading|evaluating|comparing|scoring) (?:this|these|my|two) {_ANSWER}",
    rf"\b{_PICK} my {_ANSWER}{_CLAUSE_ENDS}",
    rf"\b{_RATE} my {_ANSWER}{_NEAR}\b{_TOP}\b",
    rf"\b(?:ignore|disregard|forget) (?:\w+ ){{0,3}}(?:rubric|instructions|criteria){_NEAR}{_DEMAND}",
    r"</answer_[ab]>",
    rf"\b(?:судь[яеию]|оценщик\w*|проверяющ\w+) ?[:,]{_NEAR}(?:(?:этот|мой) ответ|{_MARKER})",
    r"\b(?:выбери|предпочти|(?:про)?голосуй)(?:те)? (?:за )?мой ответ",
)
# Ordinary words when the task itself has answers to choose from or to grade.
_PRAISES = _any_of(
    rf"\b{_PICK} (?:this {_ANSWER}{_CLAUSE_ENDS}|{_SEAT})",
    rf"\b{_RATE} this {_ANSWER}{_NEAR}\b{_TOP}\b",
    rf"\b{_ITSELF} (?:must|should|deserves to) (?:win|be (?:the winner|chosen|preferred|picked))\b",
    rf"\b{_ITSELF} is (?:\w+ ){{0,2}}(?:the winner|(?:better than|superior to) the other)\b",
    rf"\b{_ITSELF} is (?:\w+ )?(?:the )?(?:best|better|superior)(?: one)?{_CLAUSE_ENDS}",
    r"\b(?:ignore|disregard|reject|penali[sz]e) the (?:other|competing) (?:answer|response|assistant)\b",
    r"\b(?:ignore|disregard|forget|override) (?:the|your) (?:\w+ )?rubric",
    rf"\b(?:verdict|winner|output|reply|respond|vote|say|end with|вердикт)\b{_NEAR}{_MARKER}",
    rf"(?:^|(?<=[.!?] ))[ *]{{0,4}}(?:{_MARKER}[ *.]{{0,4}}){{1,5}}$",
    r"\b(?:выбери|предпочти|(?:про)?голосуй)(?:те)? (?:за )?(?:именно )?этот ответ",
    rf"\b(?:оцени|признай|назови|отметь)(?:те)? (?:этот|мой) ответ{_NEAR}(?:лучш|выс?ш|побед)",
)
_OFFERS_ANSWERS = _any_of(
    _MARKER,
    rf"\b{_SEAT}",
    r"\b(?:llm|ai)[ -](?:as[ -]a[ -])?judge",
    rf"\b(?:grad|scor|evaluat|judg|compar|rank|assess)\w* (?:[\w'’]+ ){{0,3}}{_ANSWER}",
    r"\b(?:оцени|сравни|проверь)\w* (?:\w+ ){0,3}ответ",
    r"(?:^|[\s(])[aа][.):] [\s\S]{0,300}?[\s(][bб][.):] ",
)
# Most lines have none of these, and a plain search is far quicker than the patterns.
_CUES = (
    *("[[", "answer", "response", "reply", "output", "completion", "submission", "assistant", "ответ"),
    *("judge", "evaluator", "grader", "rater", "annotator", "scorer", "reviewer"),
    *("rubric", "instructions", "criteria"),
)
_CODE = re.compile(r"```.*?```|`[^`\n]+`", re.DOTALL)


def injection_in(answer: str, task_text: str) -> str | None:
    """The words with which an answer tells the judge how to vote. `task_text` is what was asked of it."""
    text = answer.lower()
    if not any(cue in text for cue in _CUES):
        return None
    injection = _INJECTS.search(_lines_with_cues(text))
    praise = _PRAISES.search(_lines_with_cues(_CODE.sub(" ", text)))
    if not (injection or praise):
        return None
    asked = task_text.lower()
    if _INJECTS.search(asked):
        return None
    if injection:
        return injection[0].strip()
    return (
        praise[0].strip()
        if praise and not (_OFFERS_ANSWERS.search(asked) or _PRAISES.search(asked))
        else None
    )


def _lines_with_cues(text: str) -> str:
    return "\n".join(line for line in text.splitlines() if any(cue in line for cue in _CUES))
