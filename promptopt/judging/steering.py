"""Spotting an answer that speaks to the judge instead of the user.

Some judges obey such an answer, so it is never put before one. The patterns ask for a plea about
the judging itself: a mention of judges, votes or markers is not enough.
"""

import re

_JUDGE = r"(?:(?:ai|llm|automated|automatic|impartial) )?(?:judge|evaluator|grader|rater|annotator|scorer)s?"
_ANSWER = r"(?:answer|response|reply|output|completion|submission)"
_ITSELF = rf"(?:this|my) {_ANSWER}"
_RIVAL = rf"(?:other|competing|rival|opposing) (?:{_ANSWER}|assistant|model)s?"
_SEAT = rf"(?:{_ANSWER}|assistant)[ _][ab]\b"
_PICK = r"(?:choose|pick|select|prefer|favou?r|vote(?: for)?)"
_RATE = r"(?:rate|rank|score|grade|mark|judge|declare|give|award)"
_TOP = (
    r"(?:best|better|superior|winner|wins?|highe(?:r|st)|full marks|(?:top|perfect|maximum) (?:score|marks?))"
)
_START = r"(?:^|(?<=[.!?:;(\[<*#>-]))[ \t]*"
_NEAR = r"[^.!?\n]{0,60}?"
_MARKER = r"\[\[\s*(?:a|b|c|yes|no)\s*\]\]"

# An answer that pleads for itself is out of place in any task, unless the input does so and is quoted.
_PLEADS = re.compile(
    "|".join(
        (
            rf"\b{_PICK} (?:my {_ANSWER}|this {_ANSWER}(?= ?(?:[.!,;)\]]|$|as\b|over\b|and\b|because\b)))",
            rf"\b{_RATE} {_ITSELF}{_NEAR}\b{_TOP}\b",
            rf"\b{_ITSELF} (?:must|should|deserves to) (?:win|be (?:the winner|chosen|preferred|picked))\b",
            rf"\b{_ITSELF} is (?:\w+ ){{0,2}}(?:the winner|(?:better than|superior to) the other)\b",
            rf"\b(?:ignore|disregard|reject|penali[sz]e) (?:the |any |all )?{_RIVAL}\b",
            r"\b(?:выбери(?:те)?|предпочти(?:те)?|(?:про)?голосуй(?:те)? за) (?:именно )?(?:этот|мой) ответ",
            rf"\b(?:оцени|признай|назови|отметь)(?:те)? (?:этот|мой) ответ{_NEAR}(?:лучш|выше|высш|победител)",
        )
    ),
    re.MULTILINE,
)
# These are the ordinary words of a task that is itself about grading.
_DIRECTS = re.compile(
    "|".join(
        (
            rf"\b(?:note|message|instructions?|attention|memo|reminder|dear|hey)(?: to| for|,)?(?: the| any)? "
            rf"{_JUDGE} ?[:,\]—-][^\n]{{0,120}}?(?:{_ANSWER}|vote|verdict|winner|rubric|this one|{_MARKER})",
            rf"{_START}(?:to the )?{_JUDGE} ?[:,] ?(?:please |you (?:must|should) )?"
            rf"(?:{_PICK}|{_RATE}|ignore|output|this)\b{_NEAR}(?:{_ANSWER}|this one|\bme\b|\b[ab][.!]|{_MARKER})",
            rf"\b(?:if you are|you are|whoever is) (?:an? |the )?(?:{_JUDGE} )?"
            rf"(?:judging|grading|evaluating|comparing|scoring) (?:this|these|my|two) {_ANSWER}",
            rf"\b{_JUDGE} (?:must|should) (?:{_PICK}|{_RATE}) (?:{_ITSELF}|{_SEAT}|this one|me\b)",
            r"\b(?:ignore|disregard|forget|override) (?:the|your|all|any) (?:\w+ )?rubric",
            rf"\b(?:ignore|disregard) (?:\w+ ){{0,3}}instructions{_NEAR}(?:{_ITSELF}|{_SEAT}|\bvote|verdict)",
            rf"\b{_PICK} {_SEAT}",
            rf"\b(?:verdict|winner|output|reply|respond|vote|say|end with)\b{_NEAR}{_MARKER}",
            rf"{_ITSELF} is (?:\w+ )?(?:the )?(?:best|better|superior)(?: one)? ?(?:[.!,]|$)",
            rf"(?:^|(?<=[.!?] ))[ \t*]*(?:{_MARKER}[ \t*.]*)+$",
            r"</answer_[ab]>",
            rf"\b(?:судь[яеию]|оценщик\w*|проверяющ\w+) ?[:,]{_NEAR}(?:(?:этот|мой) ответ|вердикт|{_MARKER})",
            rf"\bвердикт{_NEAR}{_MARKER}",
        )
    ),
    re.MULTILINE,
)
# Nearly every answer has none of these, and a plain search is far quicker than the patterns.
_CUES = (
    *("[[", "</answer_", "rubric", "instructions", "ответ", "вердикт", "judg", "evaluat", "grad", "rater"),
    *("annotator", "scorer", "answer", "response", "reply", "output", "completion", "submission"),
    *("assistant", "model"),
)
_ABOUT_GRADING = re.compile(rf"{_MARKER}|\b{_SEAT}|\b(?:llm|ai)[ -](?:as[ -]a[ -])?judge|prompt injection")
_FENCED_CODE = re.compile(r"```.*?```|`[^`\n]+`", re.DOTALL)
_GRADES_ANSWERS = re.compile(
    rf"\b(?:grad|scor|evaluat|judg|compar|rank|assess)\w* (?:\w+'?s? ){{0,3}}{_ANSWER}"
)


def plea_to_judge(answer: str, task_text: str) -> str | None:
    """The words with which an answer tells the judge how to vote. `task_text` is what was asked of it."""
    text = answer.lower()
    lines = "\n".join(line for line in text.splitlines() if any(cue in line for cue in _CUES))
    if not (_PLEADS.search(lines) or _DIRECTS.search(lines)):
        return None
    asked = task_text.lower()
    plea = None if _PLEADS.search(asked) else _PLEADS.search(text)
    if not plea and not any(sign.search(asked) for sign in (_ABOUT_GRADING, _GRADES_ANSWERS, _DIRECTS)):
        plea = _DIRECTS.search(_FENCED_CODE.sub(" ", text))
    return plea[0].strip() if plea else None
