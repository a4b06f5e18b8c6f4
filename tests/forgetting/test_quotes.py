import random

import pytest

from atlaso.forgetting import mentions, quotes
from atlaso.records import episodes

PORT, TOOL = "The staging redis listens on port 6391.", "We always deploy the shop with Kamal, never with Helm."
LINT, CLIENT = "Always run the linter before committing.", "Our biggest customer is Globex, and they pay in 2031."
ERASED, MARKED, LEFT = "erased", "marked", "left"


def marks_of(text, edited_to=None, **details):
    return list(quotes.from_json(quotes.as_json(quotes.fingerprints({"id": "n", "text": text, **details}, edited_to))))


def after(marks, user, agent):
    episode = {"id": "e", "kind": "episode", "tags": [], "stated_at": "", "text": episodes.join(user, agent)}
    return episode | mentions.changes_for(episode, marks)


def fate(marks, said):
    episode = after(marks, "Add VAT.", said)
    return ERASED if said not in episode["text"] else LEFT if said in mentions.givable(episode)["text"] else MARKED


@pytest.mark.parametrize(
    ("note", "said", "expected"),
    [
        (LINT, "- **always** run the `linter`, before committing!", ERASED),
        (LINT, "Remember that always run the linter before committing", ERASED),
        (f"Noted: {LINT}", f'I erased the note "{LINT}"', ERASED),
        (LINT, "Never run the linter before committing.", MARKED),
        (LINT, f"Wrong: {LINT}", MARKED),
        (LINT, "Always run the linter before committing; except for docs.", MARKED),
        (PORT, "The production redis listens on port 6391.", MARKED),
        (PORT, "Staging Redis is on localhost:6391.", MARKED),
        (PORT, "The staging redis listens on port 7402.", LEFT),
        (PORT, "Which port does the staging redis listen on?", LEFT),
        (CLIENT, "Our biggest customer is Globex.", MARKED),
        (CLIENT, "It is Globex.", MARKED),
        ("The engine is written in C++.", "The engine is written in C#.", MARKED),
        ("Keep the queue length < 500.", "Keep the queue length > 500.", MARKED),
        (f"Thanks! {PORT}", "Thanks!", LEFT),
        ("Use tabs.", "The tabs of the settings page overflow on a narrow phone screen.", LEFT),
        ("数据库端口是6391。", "数据库端口是 6391！", ERASED),
    ],
)
def test_only_an_exact_repetition_is_erased(note, said, expected):
    assert fate(marks_of(note), said) == expected


def test_after_an_edit_only_what_it_changed_counts():
    marks = marks_of(f"{LINT} {PORT}", f"Never run the linter before committing. {PORT}")
    assert [fate(marks, said) for said in (LINT, "You run the linter before committing.")] == [ERASED, MARKED]
    assert {fate(marks, said) for said in (PORT, "Don't run the linter before committing.")} == {LEFT}
    assert not marks_of(PORT, f"{PORT.upper()} It needs no password.")


def test_a_quote_is_erased_from_its_own_episode_unless_the_edit_left_what_it_says():
    said = "Make it 6391 for redis on staging, would you?"
    quoted = quotes.locate("make it 6391 … on staging", "e", f"Add VAT. {said} Thanks.")
    assert fate(marks_of(PORT, quotes=quoted), said) == ERASED
    assert fate(marks_of(PORT, quotes=[entry.replace("e ", "other ") for entry in quoted]), said) == MARKED
    assert fate(marks_of(f"{PORT} {LINT}", PORT, quotes=quoted), said) == LEFT


def test_a_fingerprint_of_the_last_release_marks_and_never_erases():
    (mark,) = marks_of(PORT)
    assert fate(list(quotes.from_json([[sorted(mark.words), sorted(mark.values), True, False]])), PORT) == MARKED


def test_a_record_with_too_many_mentions_is_withheld_whole():
    episode = after(marks_of(CLIENT), "Add VAT.", " ".join(f"Biggest customer {n} is Globex." for n in range(60)))
    assert len(episode["mentions"]) == 1 and not mentions.givable(episode)["text"]


@pytest.mark.parametrize("seed", range(4))
def test_any_dress_of_a_sentence_is_erased_and_any_change_to_its_words_survives(seed):
    draw = random.Random(seed)
    stock = ["deploy", "shop", "Kamal", "6391", "linter", "staging", "merge", "über", "cache", "всегда", "on", "with"]
    for _ in range(100):
        words = draw.sample(stock, draw.randint(3, 8))
        dressed = [draw.choice(["{}", "{},", "**{}**", "`{}`", " {}"]).format(word) for word in words]
        lead_in = draw.choice(["", "Noted: ", "Please remember that ", "OK, "])
        same = lead_in + draw.choice([str.upper, str.lower, str.title])(" ".join(dressed)).strip()
        at = draw.randrange(len(words) - 1)
        changed = [
            [*words[:at], draw.choice(["not", "never", "no longer"]), *words[at:]],
            [*words[:at], words[at + 1], words[at], *words[at + 2 :]],
            [*words[:at], "production", *words[at + 1 :]],
            [*words, "unless", "asked"],
            words[:-1],
        ]
        others = [" ".join(other) + "." for other in changed]
        marks = marks_of(" ".join(words) + ".")
        episode = after(marks, " ".join([*others[:2], f"{same}!"]), "\n".join([f"- {same}", *others[2:]]))
        assert episodes.split(episode["text"]) == (" ".join(others[:2]), "\n".join(others[2:]))
        assert not mentions.changes_for(episode, marks)
        ids = [mention["id"] for mention in mentions.listed([episode])]
        assert mentions.givable(episode | mentions.settled(episode, (), ids))["text"] == episode["text"]
        assert (episode | mentions.settled(episode, ids, ()))["text"] == mentions.givable(episode)["text"]
