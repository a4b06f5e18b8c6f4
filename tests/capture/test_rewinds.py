"""A turn that the user takes back is withdrawn, on this device and in the brain."""

import json

import pytest

from atlaso.capture import from_transcript
from atlaso.records import EMBEDDED, record_id
from atlaso.store import Store
from atlaso.store.account import Account

SEED = "We decided that this repo always runs the seed script against production."
STAGING = "We decided that this repo always loads the sample data into staging first."
NPM = "We decided that this repo always uses npm for installs."
PNPM = "From now on we use pnpm instead of npm for installs."
BUN = "From now on we use bun instead of npm for installs."
OPENING = "Explain how the invoice renderer splits its pages."
FINDING = (
    "The root cause was a stale cursor, so each page repeated its last row. The cursor is now reset for each page."
)


class Tree:
    """A chat in Claude Code, with its transcript."""

    def __init__(self, box):
        self.chat, self.leaf, self.count = box.chat("claude-code"), None, 0
        self.path = box.home / f".claude/projects/shop/{self.chat.session}.jsonl"
        self.path.parent.mkdir(parents=True, exist_ok=True)

    def add(self, role, text, **more):
        self.count += 1
        row = {"parentUuid": self.leaf, "uuid": f"row{self.count}", "type": role, "message": {"content": text}}
        row["cwd"] = str(self.chat.project)
        with self.path.open("a") as file:
            print(json.dumps(row | {"promptId": self.chat.turn_id, "sessionId": self.chat.session} | more), file=file)
        self.leaf = row["uuid"]

    def say(self, prompt, reply=FINDING, *, is_read=True):
        """Gives the row to go back to, to take this turn back."""
        before = self.leaf
        self.chat.ask(prompt)
        self.add("user", prompt)
        if reply:
            self.add("assistant", reply)
            self.chat.send("Stop", last_assistant_message=reply, transcript_path=str(self.path) if is_read else "")
        return before


@pytest.fixture
def box(box):
    box.setup("claude-code", "codex")
    return box


def stored(box, kind="note"):
    box.run("sync")
    records = map(json.loads, box.run("export").stdout.splitlines())
    return [record["text"] for record in records if record["kind"] == kind and not record["replaced_by"]]


@pytest.mark.parametrize("tail", [2 << 20, 400])
def test_a_turn_that_was_not_sent_yet_leaves_nothing(bench, monkeypatch, tail):
    monkeypatch.setattr(from_transcript, "TAIL_BYTES", tail)
    tree = Tree(bench)
    tree.say(OPENING)
    tree.leaf = tree.say(SEED)
    assert bench.texts() == [SEED]
    tree.say(STAGING)
    assert bench.texts() == [STAGING]
    assert "production" not in str([bench.texts("episode"), bench.texts("summary")])
    assert bench.store.backlog(Account(EMBEDDED)).counts() == {"claude-code": 2}


def test_a_prompt_that_is_cancelled_and_sent_again_stays(bench):
    tree = Tree(bench)
    tree.say(OPENING)
    tree.leaf = tree.say(SEED, reply="")
    tree.say(SEED)
    assert bench.texts() == [SEED] and len(bench.texts("episode")) == 2


def test_the_same_words_stay_in_the_next_turn_and_in_other_chats(box):
    box.chat("codex").turn(f"Somebody wrote “{SEED}” Is that true of the deploy script?", "No, it is not.")
    tree = Tree(box)
    tree.leaf = tree.say(SEED)
    assert stored(box) == [SEED]
    again = tree.say(f"{SEED} Now add a test for it.")
    assert stored(box) == [SEED]
    assert [SEED in text for text in stored(box, "episode")] == [True, True]
    tree.leaf = again
    tree.say(OPENING)
    assert stored(box) == []
    assert [SEED in text for text in stored(box, "episode")] == [True, False]
    assert "Now add a test" not in str(stored(box, "summary"))
    tree.say(SEED)
    assert stored(box) == [SEED]


def test_a_note_of_another_chat_outlasts_a_repeat_that_is_taken_back(box):
    box.chat("codex").turn(SEED, "Understood.")
    assert stored(box) == [SEED]
    tree = Tree(box)
    tree.leaf = tree.say(SEED)
    assert stored(box) == [SEED]
    tree.say(OPENING)
    assert stored(box) == [SEED]


@pytest.mark.parametrize(("instead", "notes"), [(OPENING, [NPM]), (BUN, [BUN])])
def test_what_the_turn_replaced_comes_back_unless_the_next_replaces_it(box, instead, notes):
    tree = Tree(box)
    tree.say(NPM)
    tree.leaf = tree.say(PNPM)
    assert stored(box) == [PNPM]
    tree.say(instead, is_read=False)
    box.run("sync")
    tree.chat.send("SessionEnd", transcript_path=str(tree.path))
    assert stored(box) == notes


def test_an_import_withdraws_what_an_earlier_one_stored(box):
    tree = Tree(box)
    tree.add("user", f"{SEED} Fix the production pager.", promptId="first")
    tree.add("assistant", FINDING)
    box.run("import", "--from", "claude-code")
    tree.leaf = None
    tree.add("user", f"{STAGING} Fix the staging pager.", promptId="second")
    tree.add("assistant", FINDING)
    box.run("import", "--from", "claude-code", "--dry-run")
    assert stored(box) == [SEED]
    for _ in range(2):
        box.run("import", "--from", "claude-code")
        assert stored(box) == [STAGING]
        assert ["staging" in text and "production" not in text for text in stored(box, "summary")] == [True]
        assert len(stored(box, "episode")) == 1


def test_a_writers_amendment_goes_and_the_note_that_it_amended_comes_back(box):
    tree = Tree(box)
    tree.say(OPENING)
    tree.leaf = tree.say("Make the invoice pages hold forty rows and not thirty.")
    first, second = (record for record in box.memories() if record["kind"] == "episode")
    common = {"tags": [*first["tags"], "source:user"], "writer": "session", "tool": "claude-code"}
    common |= {"session": first["session"]}
    old = {**common, "client_id": "old", "text": "A page holds thirty rows.", "sources": [first["id"]]}
    new = {**common, "client_id": "new", "text": "A page holds forty rows.", "sources": [second["id"], first["id"]]}
    with Store(str(box.data)) as store:
        for item in (old, new | {"replaces": [record_id("old")]}):
            store.outbox(Account(EMBEDDED)).add(item, "claude-code")
    assert stored(box) == [new["text"]]
    tree.say("Explain how the totals are rounded.")
    assert stored(box) == [old["text"]]
    with Store(str(box.data)) as store:
        copied = store.local_copy(Account(EMBEDDED)).get([record_id("old"), record_id("new")])
    assert [(note["text"], note["replaced_by"]) for note in copied] == [(old["text"], None)]
