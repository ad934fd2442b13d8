import json
import string

import pytest
from hypothesis import given
from hypothesis import strategies as st

from promptopt.spec.redaction import redact, redact_settings


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("postgresql://me:p@ss@db:5432/runs", "postgresql://me:***@db:5432/runs"),
        ("https://token@host/v1", "https://***@host/v1"),
        ("https://host/v1?api-version=1&api_key=abc#top", "https://host/v1?api-version=1&api_key=***#top"),
        ("Authorization: Bearer abcdef0123456789", "Authorization: Bearer ***"),
        ("Incorrect key: sk-proj-0123456789abcdefghijkl.", "Incorrect key: ***."),
    ],
)
def test_what_looks_like_a_key_is_hidden(text, expected):
    assert redact(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "Ask me anything",
        "Basic understanding",
        "https://host/@name?monkey=1",
        "https://host?to=me@example.org",
    ],
)
def test_honest_text_is_kept_even_when_a_placeholder_key_is_a_word(text, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "anything")
    assert redact(text) == text


def test_a_key_from_the_environment_is_hidden_in_any_place_and_encoding(monkeypatch):
    monkeypatch.setenv("MY_GATEWAY_TOKEN", "abc/123+xyz")
    assert redact("abc/123+xyz at http://host/abc%2F123%2Bxyz/v1") == "*** at http://host/***/v1"


def test_settings_lose_their_keys_and_keep_the_rest():
    settings = {
        "params": {"api_key": "a", "extra_headers": {"X-Api-Key": "b"}, "max_tokens": 5},
        "key": "a.b",
    }
    hidden = {"api_key": "***", "extra_headers": {"X-Api-Key": "***"}, "max_tokens": 5}
    assert redact_settings(settings) == {"params": hidden, "key": "a.b"}


def test_a_key_with_a_name_in_camel_case_is_not_stored():
    settings = {
        "extra_body": {"accessToken": "a", "clientSecret": "b", "stopToken": "END", "personaKey": "c"}
    }
    hidden = {"accessToken": "***", "clientSecret": "***", "stopToken": "END", "personaKey": "c"}
    assert redact_settings(settings) == {"extra_body": hidden}


@given(st.text(), st.text(string.ascii_letters + string.digits + "-_%@:", min_size=1), st.text())
def test_redacted_json_is_json_without_the_password(before, password, after):
    document = json.dumps([before, f"https://me:{password}@host/v1", after])
    assert json.loads(redact(document))[1] == "https://me:***@host/v1"
