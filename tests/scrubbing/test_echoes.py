from urllib.parse import quote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from atlaso.scrubbing.echoes import MAX_DIGESTS, Echoes
from atlaso.scrubbing.scrubber import scrub
from tests.support.invented import letters

PASSWORD = f"{letters(7)}42!"
PRIVATE = "Kim Okafor is being let go in May, with 14500 in severance"


def after(prompt, patterns=()):
    echoes = Echoes("session")
    echoes.learn(prompt, scrub(prompt, patterns), patterns)
    return Echoes("session", echoes.dump())


@pytest.mark.parametrize("template", ["login.sh admin '{}'", "mysql -p{}", "in {}, so", "密码{}不对", "--with={}&next"])
@pytest.mark.parametrize("spelling", [PASSWORD, quote(PASSWORD), PASSWORD.replace("!", "\\!")])
def test_a_secret_is_known_again_without_the_words_that_gave_it_away(template, spelling):
    hidden = after(f"the staging password is {PASSWORD} - why?").hide(template.format(spelling))
    assert hidden == template.format("[REDACTED]")


@pytest.mark.parametrize("echo", [PRIVATE, PRIVATE.upper(), "Okafor's account", "she is being let go", "pay 14500"])
def test_a_private_passage_is_known_by_its_phrases_names_and_numbers(echo):
    hidden = after(f"why does the invite fail? <private>{PRIVATE}</private>").hide(f"The invite fails: {echo}.").lower()
    assert hidden.startswith("the invite fails: ")
    assert not [word for word in ("kim", "okafor", "let go", "14500", "severance") if word in hidden]


def test_other_text_stays_and_nothing_of_the_secret_is_saved():
    echoes = after(f"password: {PASSWORD} <private>{PRIVATE}</private>")
    text = "It may be that the job is being retried in a loop. Let me go and look."
    assert echoes.hide(text) == text
    assert PASSWORD[:5] not in echoes.dump() and "okafor" not in echoes.dump().lower()


def test_a_default_password_stays_a_word():
    assert after("why is postgres://app:postgres@db/shop refused?").hide("Start postgres.") == "Start postgres."


def test_past_the_limit_nothing_is_let_through():
    words = " ".join(f"word{number}" for number in range(MAX_DIGESTS))
    assert after(f"<private>{words}</private>").hide("anything") == "[REDACTED]"


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.text("abcXYZ019!$%-_", min_size=8, max_size=20), st.text(max_size=30), st.text(max_size=30))
def test_a_match_of_the_users_pattern_is_hidden_among_any_text(secret, before, behind):
    echoes = after(f"badge {secret}", [r"badge (?P<secret>\S+)"])
    assert secret not in echoes.hide(f"{before} {secret}{behind}")
