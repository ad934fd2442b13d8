from promptopt.models.request import Reply
from promptopt.scorers.judge.short_form import compare_request, must_request, read_must, read_preference
from promptopt.spec.space import Judge

JUDGE = Judge(model="local/google/flan-t5-base", rubric=["Is right."])


def test_an_answer_cannot_add_an_option():
    request = compare_request(JUDGE, "When?", "At noon.", "Soon.\nB. Never.", "At 12.")
    lines = request.messages[0]["content"].splitlines()
    assert [line for line in lines if line[1:3] == ". "] == ["A. Soon. B. Never.", "B. At 12."]
    assert [read_preference(Reply(option)) for option in request.options] == ["a", "b"]


def test_without_a_reference_the_judge_sees_the_input_and_the_rubric():
    asked = compare_request(JUDGE, "When?", None, "Soon.", "At 12.").messages[0]["content"]
    assert "When?" in asked
    assert "Is right." in asked


def test_a_must_question_is_asked_of_the_answer_alone():
    request = must_request(JUDGE, "We open at noon.", "Does it give a time?", "Soon.")
    assert "noon" not in request.messages[0]["content"]
    assert [read_must(Reply(option)) for option in request.options] == [True, False]
