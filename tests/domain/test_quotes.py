import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from atlaso.domain import episodes, quotes

PORT, TOOL = "The staging redis listens on port 6391.", "We always deploy the shop with Kamal, never with Helm."


@pytest.mark.parametrize(
    ("note", "text", "left"),
    [
        (PORT, "Add VAT. Staging Redis is on port 6391! Thanks.", "Add VAT. Thanks."),
        (PORT, "The staging redis listens on port 7402.", None),
        (PORT, "Which port does the staging redis listen on?", None),
        (TOOL, 'I erased "we deploy the shop with kamal." It is gone.', "It is gone."),
        (TOOL, "No, we deploy the shop with Helm.", None),
        (TOOL, f"Goal: {TOOL} Add VAT.\nChanged: cart.py.", "Goal: Add VAT.\nChanged: cart.py."),
        (PORT, "Staging redis listens on localhost:6391.", ""),
        (f"Found the issue! {PORT}", "I found one more issue in the cart.", None),
        (f"The password is swordfish. {TOOL}", "The password is swordfish. Add VAT.", "Add VAT."),
        ("CI is set up in test-agent.yml.", "Fix the server's start in test-agent.yml.", None),
        ("Use tabs.", "The tabs of the settings page overflow on a narrow phone screen.", None),
        ("数据库端口是6391。", "添加增值税。数据库端口是6391。", "添加增值税。"),
    ],
)
def test_only_the_sentences_that_say_it_are_cut(note, text, left):
    assert quotes.cut(text, quotes.fingerprints(note)).strip() == (text if left is None else left)


def test_after_an_edit_the_new_text_is_no_quote_of_the_old():
    new = "The staging redis listens on port 7402."
    assert quotes.cut(f"{PORT} {new}", quotes.fingerprints(PORT, new)) == new
    assert not quotes.fingerprints(PORT, f"{PORT} It needs no password.")


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.text(), st.text(), st.text())
def test_any_note_is_cut_from_an_episode_and_no_words_change_sides(note, user, agent):
    marks = quotes.from_json(quotes.as_json(quotes.fingerprints(note)))
    episode = {"kind": "episode", "text": episodes.join(user, f"{agent}\n{note}")}
    after = episode | quotes.cut_record(episode, marks)
    assert not quotes.cut_record(after, marks)
    assert all(word in user for word in episodes.split(after["text"]).user.split())
