"""A forget or an edit reaches every copy of a note, and destroys nothing else."""

import pytest

from atlaso.domain.records import record_id
from atlaso.errors import BadInput
from tests.brain_client.rig import OFFLINE, PROJECT, only, texts
from tests.support.brain import item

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
    chat.turn(SAID, f"Noted, {WORD} it is.")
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
    chat.ask(f"Forget that we always deploy the shop with {WORD}. Then rename the cart module.")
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
    chat.turn(SAID, f"I will deploy the shop with {WORD} from now on.")
    device.sync()
    device.forget(note_in(ada, WORD))
    assert not ada.everything()
    chat.turn("Add VAT to the cart total", "VAT is added in cart.py.")
    device.ask("sync")
    assert "VAT" in str(texts(ada, "summary"))


def test_a_source_that_says_it_in_other_words_goes_whole(ada):
    source = ada.add("User: Seven. Eight trips it.", kind="episode", session="s", project=PROJECT)
    ada.add("User: Add VAT to the cart total", kind="episode", session="s", project=PROJECT)
    note = ada.add("The importer runs at most 7 workers.", session="s", project=PROJECT, sources=[source])
    assert ada.ask("/v1/memories/forget", ids=[note])["derived"] == [source]
    assert texts(ada, "episode") == ["User: Add VAT to the cart total"]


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
