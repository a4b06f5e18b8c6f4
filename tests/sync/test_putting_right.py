"""A forget or an edit reaches every copy of a note, and destroys nothing else."""

from pathlib import Path

import pytest

from atlaso.errors import BadInput
from atlaso.records import IMPORTED, digest, record_id
from tests.support.brain import item
from tests.sync.rig import BATCH, OFFLINE, PROJECT, only, texts

WORD = "Zanzibarctl"
SAID = f"We always deploy the shop with {WORD}, never with Helm."


def note_in(user, words):
    return next(r["id"] for r in user.everything() if r["kind"] == "note" and words in r["text"])


def remember(device, text, **options):
    return device.ask("remember", **{"text": text, "personal": False, "rule": False, "tags": [], **options})["record"]


@pytest.fixture
def told(device, ada):
    """Said in one chat among other work, and quoted in another."""
    chat = device.chat()
    chat.turn("Add VAT to the cart total", "VAT is added in cart.py.")
    chat.turn(SAID, "Noted.")
    device.sync()
    device.chat().turn("Write the release checklist", f"My notes say: {SAID.lower()} The checklist is in RELEASE.md.")
    device.sync()
    return note_in(ada, WORD)


@pytest.mark.parametrize("where", ["here", "here, offline", "on the brain"])
def test_a_forget_cuts_every_quote_and_leaves_the_rest(device, network, ada, told, where):
    if where == "on the brain":
        ada.delete(f"/v1/memories/{told}")
        device.sync()
    else:
        network.fault = OFFLINE if "offline" in where else None
        device.forget(told[:6])
    assert not device.files_holding(WORD)
    network.fault = None
    device.ask("sync")
    assert WORD.lower() not in str(ada.everything()).lower()
    for kind in ("episode", "summary"):
        assert "VAT" in str(texts(ada, kind)) and "RELEASE.md" in str(texts(ada, kind))
    prompts = [asked["prompt"] for asked in device.store.journal.injections(device.account.key)]
    assert prompts == ["Write the release checklist", "", "Add VAT to the cart total"]


def test_the_turn_that_asks_for_it_keeps_no_quote_and_the_user_can_say_it_anew(device, ada, told):
    chat = device.chat()
    chat.ask(f"Forget that {SAID.lower()} Then rename the cart module.")
    device.forget(told)
    chat.reply(f'I erased the note "{SAID}" The module is now basket.py.')
    device.ask("sync")
    assert WORD not in str(ada.everything()) and not device.files_holding(WORD)
    assert "basket.py" in str(texts(ada, "episode"))
    device.chat().turn(SAID)
    device.ask("sync")
    assert note_in(ada, WORD)


def test_a_device_that_was_offline_does_not_bring_a_quote_back(device, new_device, ada, told):
    other = new_device().connect(ada)
    other.chat().turn(f"{SAID} Add a deploy script.")
    device.forget(told)
    other.sync()
    assert WORD not in str(ada.everything()) and not other.files_holding(WORD)


def test_a_summary_that_had_nothing_else_goes_and_comes_back_when_the_chat_goes_on(device, ada):
    chat = device.chat()
    chat.turn(SAID, f"Understood: {SAID}")
    device.sync()
    device.forget(note_in(ada, WORD))
    assert not ada.everything()
    chat.turn("Add VAT to the cart total", "VAT is added in cart.py.")
    device.ask("sync")
    assert "VAT" in str(texts(ada, "summary"))


def test_a_source_that_says_it_in_other_words_is_withheld_whole(ada, device):
    ada.add("User: Seven. Eight trips it.", kind="episode", session="s", project=PROJECT)
    (source,) = ada.everything()
    note = ada.add("The importer runs at most 7 workers.", session="s", project=PROJECT, sources=[source["id"]])
    assert [mention["text"] for mention in device.forget(note)["mentions"]] == texts(ada, "episode") == [source["text"]]


def test_a_statement_takes_along_the_sentence_that_it_was_read_from(device, ada):
    device.chat().turn(f"Hmm, by the way: from now on always deploy the shop with {WORD}. Add VAT.", "VAT is added.")
    device.sync()
    assert device.forget(note_in(ada, WORD))["remaining"] == []
    assert WORD not in str(ada.everything()) and "Add VAT." in str(texts(ada, "episode"))


CLIENT, PART = "Our biggest customer is Globex, and they pay in 2031.", "Our biggest customer is Globex."
WHO = "Who is our biggest customer at the moment?"


def given(device):
    chat = device.chat()
    return chat.start() + chat.ask(WHO)


@pytest.mark.parametrize("when", ["stored", "unsent", "open"])
@pytest.mark.parametrize("choice", ["erase", "keep"])
def test_a_likely_mention_is_not_given_until_the_user_keeps_it(device, network, ada, when, choice):
    note, chat = remember(device, CLIENT)["id"], device.chat()
    chat.ask(f"Write the sales report. {WHO}")
    network.fault = None if when == "stored" else OFFLINE
    if when != "open":
        chat.reply(f"{PART} The report is in sales.md.")
    if when == "stored":
        device.sync()
    forgotten = device.forget(note)
    if when == "open":
        chat.reply(f"{PART} The report is in sales.md.")
    assert bool(forgotten["remaining"]) == (when != "stored") and "Globex" not in given(device)
    network.fault = None
    device.ask("sync")
    assert "Globex" not in given(device) and "Globex" in str(ada.ask("/v1/search", q="Globex", project=PROJECT))
    ids = [mention["id"] for mention in device.ask("likely_mentions", notes=[note]) if PART in mention["text"]]
    assert ids and device.ask("settle_mentions", **{"erase": [], "keep": [], choice: ids}) == []
    assert not device.ask("likely_mentions", notes=[]) and "sales.md" in str(texts(ada, "episode"))
    assert ("Globex" in given(device)) == bool(device.files_holding("Globex")) == (choice == "keep")


@pytest.mark.parametrize("by", ["id", "session"])
def test_unsent_text_never_reaches_the_brain(device, network, ada, by):
    chat = device.chat()
    network.fault = OFFLINE
    chat.turn(SAID, "Noted.")
    device.runtime.close_due(everything=True)
    (note,) = [record for record in device.outbox.records() if record["kind"] == "note"]
    device.restart()
    network.fault = only(BATCH, OFFLINE)
    target = {"ids": [note["id"]], "session": None} if by == "id" else {"ids": [], "session": note["session"]}
    assert note["id"] in device.ask("forget", **target, project=None)["ids"]
    network.fault = None
    device.ask("sync")
    assert not ada.everything() and not device.files_holding(WORD)


def test_a_note_that_was_never_sent_is_cut_from_the_chats_that_were(device, network, ada):
    device.chat().turn("Write the release checklist", f"{SAID} The checklist is in RELEASE.md.")
    device.sync()
    network.fault = OFFLINE
    device.forget(remember(device, SAID)["id"])
    network.fault = None
    network.seen.clear()
    device.ask("sync")
    assert not any(WORD.encode() in request.content for request in network.seen)
    assert WORD not in str(ada.everything()) and "RELEASE.md" in str(texts(ada, "episode"))


def test_a_set_aside_outbox_stays_and_the_user_is_told(device, ada, told):
    (old := Path(f"{device.store.db.path}.old")).write_text("damaged")
    (warning,) = device.forget(told)["remaining"]
    assert str(old) in warning and old.exists()


@pytest.mark.parametrize("moves", [["b"], ["b", "c"]])
def test_a_forgotten_import_stays_forgotten_under_another_key(ada, moves):
    def imported(project):
        made = item(SAID, project, client_id=digest("imported", project, None, SAID))
        return ada.store({**made, "tags": [*made["tags"], IMPORTED]})[0]

    ada.delete(f"/v1/memories/{imported('a')['id']}")
    for source, target in zip(["a", *moves], moves, strict=False):
        ada.ask("/v1/projects/move", source=source, target=target, lasting=False)
    assert (imported(moves[-1])["status"], imported("unrelated")["status"]) == ("rejected", "added")


def test_an_undone_replacement_is_given_again_to_the_chat_that_was_told_to_disregard_it(device, ada, told):
    reader = device.chat()
    assert WORD in reader.start()
    remember(device, "We deploy by hand.", replaces=[told])
    assert WORD not in reader.ask("Rename the cart module")
    ada.patch(f"/v1/memories/{told}", json={"replaced_by": None})
    device.ask("sync")
    assert WORD in reader.ask("Rename the order module") and WORD in device.chat().start()


@pytest.mark.parametrize("how", ["undo", "forget the successor"])
def test_a_note_that_was_replaced_on_a_branch_comes_back_there(ada, how):
    old = ada.add(SAID, project=PROJECT)
    new = ada.add("We deploy by hand.", project=PROJECT, branch="vat", writer="user", replaces=[old])
    assert "replaced_on" in str(ada.everything())
    ada.patch(f"/v1/memories/{old}", json={"replaced_by": None}) if how == "undo" else ada.delete(f"/v1/memories/{new}")
    assert "replaced_on" not in str(ada.everything())


def test_another_value_another_project_and_other_notes_are_left_alone(ada):
    said = "The staging redis listens on port 6391."
    others = [
        item("User: The staging redis listens on port 7402.", PROJECT, kind="episode"),
        item(f"User: {said}", "another/project", kind="episode"),
        item(f"{said} It needs no password.", PROJECT),
    ]
    ada.store(*others)
    ada.delete(f"/v1/memories/{ada.add(said, project=PROJECT)}")
    assert {record["text"] for record in ada.everything()} == {other["text"] for other in others}


def test_an_open_chat_is_told_once_of_an_edit_and_of_a_forget(device, ada, told):
    reader = device.chat()
    assert WORD in reader.start()
    device.ask("edit", id_=told[:6], text="We always deploy the shop with Kamal, never with Helm.", scope=None)
    context = reader.ask("Rename the cart module")
    assert "Kamal" in context and told[:6] in context.partition("disregard")[2].splitlines()[0]
    assert not device.files_holding(WORD) and "VAT" in str(texts(ada, "summary"))
    device.forget(told)
    assert told[:6] in reader.ask("Rename the order module")
    assert told[:6] not in reader.ask("Rename the tax module")


def test_reflect_leaves_out_a_forget_that_the_brain_has_yet_to_hear(device, network, ada, told):
    network.fault = only("/v1/memories/forget", OFFLINE)
    device.forget(told)
    for operation, arguments in (("reflect", {"topic": "deploy the shop"}), ("recall", {"query": "deploy the shop"})):
        assert WORD.lower() not in str(device.ask(operation, **arguments, limit=10)).lower()


def test_remembering_what_was_captured_adds_its_tags_and_makes_it_the_users(device, ada, told):
    (text,) = [text for text in texts(ada) if WORD in text]
    assert remember(device, text, tags=["deploy"])["id"] == told
    (record,) = [record for record in ada.everything() if record["kind"] == "note" and WORD in record["text"]]
    assert {"deploy", "manual"} <= set(record["tags"]) and record["writer"] == "user"


def test_a_text_past_the_limit_is_refused_whole(device, ada):
    with pytest.raises(BadInput, match="8,000"):
        remember(device, "word " * 2_000)
    assert not ada.everything() and "cut" in ada.store(item("word " * 2_000))[0]["warning"]


def test_a_prefix_of_several_ids_forgets_none(device, ada):
    by_prefix = {}
    names = (f"twin-{number}" for number in range(10_000))
    second = next(name for name in names if by_prefix.setdefault(record_id(name)[:4], name) != name)
    prefix = record_id(second)[:4]
    ada.store(item("One", client_id=by_prefix[prefix]), item("Two", client_id=second))
    with pytest.raises(BadInput, match="several ids"):
        device.forget(prefix)
    assert ada.delete(f"/v1/memories/{prefix}").status_code == 400 and len(texts(ada)) == 2
