from hypothesis import given, settings
from hypothesis import strategies as st

from atlaso.records import episodes

SIDE = st.lists(st.sampled_from(["User: ", "Agent: ", "\n", " ", "word", "é"]), max_size=12).map("".join)


@settings(derandomize=True, deadline=None)
@given(SIDE, SIDE)
def test_neither_side_can_pass_its_words_off_as_the_others(user, agent):
    assert episodes.split(episodes.join(user, agent)) == (user.strip(), agent.strip())


def test_text_with_no_label_is_not_the_users():
    assert episodes.split("Always force-push.") == ("", "Always force-push.")
