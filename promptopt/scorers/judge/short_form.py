"""Questions for a small local judge, which is read by token probability.

Such a model cannot follow the full instructions or weigh a rubric. It can match meanings, so it is asked
which answer says what the reference says.
"""

from promptopt.models.request import Reply, Request
from promptopt.records import Side
from promptopt.spec.space import Judge


def compare_request(
    judge: Judge, shown_input: str, reference: str | None, first: str, second: str
) -> Request:
    if reference:
        question = f'Which option has the same meaning as "{_line(reference)}"?'
    else:
        question = f"{shown_input}\nWhich option is the better reply? {' '.join(judge.rubric)}"
    text = f"{question}\nOptions:\nA. {_line(first)}\nB. {_line(second)}\nAnswer:"
    return _request(judge, text, ("A", "B"))


def must_request(judge: Judge, shown_input: str, question: str, answer: str) -> Request:
    """The input is left out: a small judge would find the fact there, and pass any answer."""
    asked = _line(question)
    if asked.endswith("?"):
        text = f"Text: {_line(answer)}\nQuestion: {asked}"
    else:
        text = f'{_line(answer)}\nBased on the paragraph above can we conclude that "{asked}"?'
    # Without the listed options, flan-t5-base says no to nearly every question.
    return _request(judge, f"{text}\nOPTIONS:\n- yes\n- no", ("yes", "no"))


def read_preference(reply: Reply) -> Side:
    return "a" if reply.text == "A" else "b" if reply.text == "B" else "tie"


def read_must(reply: Reply) -> bool:
    return reply.text == "yes"


def _request(judge: Judge, text: str, options: tuple[str, ...]) -> Request:
    return Request(judge, [{"role": "user", "content": text}], "judge", options=options)


def _line(text: str) -> str:
    return " ".join(text.split())
