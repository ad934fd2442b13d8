"""Edits are read back with the libraries that applications use, not with ours."""

import json
import tomllib

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from promptopt import InputError
from promptopt.sources.file import PromptFile

LOADERS = {".yaml": yaml.safe_load, ".json": json.loads, ".toml": tomllib.loads}
CONFIGS = {
    "plain.yaml": "# é😀\nllm:\n    prompt: old   # why\n    n: 1\nz: 2\n",
    "quoted.yaml": "# é😀\nllm:\n  prompt: 'old' # why\n\n  n: 1\nz: 2",
    "block.yaml": "llm:\n  prompt: |  # why\n      old\n\n  # é😀\n  n: 1\nz: 2\n",
    "folded-last.yaml": "# é😀\nz: 2\nllm:\n  n: 1\n  prompt: >- # why\n    old\n    text",
    "flow.yaml": "# é😀\nllm: {prompt: old, n: 1} # why\nz: 2\n",
    "empty.yaml": "# é😀\nllm:\n  prompt: # why\n  n: 1\nz: 2\n",
    "absent.yaml": "# é😀\nllm:\n  n: 1 # why\nz: 2\n",
    "list.yaml": "# é😀\nllm:\n  prompt:\n  - role: user\n    content: old\n  n: 1 # why\nz: 2\n",
    "tabs.json": '{\n\t"z": 2,\n\t"llm": {\n\t\t"prompt": "old",\n\t\t"n": 1\n\t}\n}\n',
    "absent.json": '{"llm": {"n": 1}, "z": 2}',
    "basic.toml": '# é😀\nz = 2\n[llm]\nprompt = "old" # why\nn = 1\n',
    "literal.toml": "# é😀\nz = 2\n[llm]\nprompt = '''\nold''' # why\nn = 1\n",
    "inline.toml": "# é😀\nllm = {n = 1} # why\nz = 2\n",
}
PIECES = [*"\n\n  \t'\"\\#:-{}[]&*|>%\r\x1b\x85\xa0\u2028я😀", "no", "007", "1e3", "word", '"""', "'''", ": "]
TEXTS = st.lists(st.sampled_from(PIECES), max_size=8).map("".join)
MESSAGES = st.lists(
    st.fixed_dictionaries({"role": st.sampled_from(["system", "user"]), "content": TEXTS}),
    min_size=1,
    max_size=3,
)


def edited(path, key, value):
    file = PromptFile(path)
    file.update(key, value)
    file.save()
    return path.read_bytes()


@pytest.mark.parametrize("name", CONFIGS)
@settings(max_examples=40)
@given(value=TEXTS | MESSAGES)
def test_any_prompt_is_read_back_and_nothing_else_changes(name, value, write):
    path = write(name, CONFIGS[name])
    text = edited(path, ("llm", "prompt"), value).decode()
    assert LOADERS[path.suffix](text) == {"llm": {"prompt": value, "n": 1}, "z": 2}
    assert path.suffix == ".json" or ("# é😀\n" in text and "# why" in text)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.yaml", "# Ключ 😀\r\nb:    [1,2]\n\r\na:   'OLD'   # stays\r\nc: no"),
        ("a.json", '{ "b":1.10,\r\n\t"a" : "OLD" }'),
        ("a.toml", "# Ключ 😀\r\nb = 0x10\r\na   = 'OLD'  # stays\r\n"),
    ],
)
def test_every_other_byte_stays(name, text, encoding, write):
    path = write(name, f"\ufeff{text}", encoding)
    assert edited(path, ("a",), "Новый") == f"\ufeff{text}".replace("OLD", "Новый").encode(encoding)


def test_a_block_stays_a_block_with_the_files_line_ends(write):
    path = write("a.yaml", "a: |\r\n    old\r\n\r\n# next\r\nb: 1\r\n")
    assert edited(path, ("a",), "one\ntwo\n") == b"a: |\r\n    one\r\n    two\r\n\r\n# next\r\nb: 1\r\n"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (
            "a.yaml",
            "m:\n  # first\n  - role: system\n    name: x\n    content: old\n"
            "  # second\n  - {role: user, content: q}\n",
        ),
        (
            "a.toml",
            '# first\n[[m]]\nrole = "system"\nname = "x"\ncontent = "old"\n\n'
            '[[m]]\nrole = "user" # second\ncontent = "q"\n',
        ),
    ],
)
def test_new_messages_go_between_the_old_and_their_comments(name, text, write):
    turns = [("system", "new"), ("user", "e"), ("assistant", "f\ng"), ("user", "q")]
    messages = [{"role": role, "content": content} for role, content in turns]
    path = write(name, text)
    after = edited(path, ("m",), messages).decode()
    assert LOADERS[path.suffix](after)["m"] == [messages[0] | {"name": "x"}, *messages[1:]]
    assert "# first" in after
    assert "# second" in after


@pytest.mark.parametrize("key", ["a", "b"])
def test_a_value_shared_by_an_alias_is_not_changed_for_both(key, write):
    with pytest.raises(InputError, match="alias"):
        edited(write("a.yaml", "a: &text old\nb: *text\n"), (key,), "new")


def test_tags_and_aliases_elsewhere_are_kept(write):
    text = "base: &b {n: 1}\nkey: !env KEY\nllm:\n  <<: *b\n  prompt: old\n"
    assert edited(write("a.yaml", text), ("llm", "prompt"), "new").decode() == text.replace("old", "new")
