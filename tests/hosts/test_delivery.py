"""Whole turns in the two hosts that cannot be run in a test, and that may drop a hook's context."""

import json

from atlaso.hosts.cursor.rules_file import HEADER, RULES_FILE
from atlaso.records import EMBEDDED, Item, record_of
from atlaso.store.account import Account
from tests.support.payloads import recorded

DECISION = "We decided that this repo always uses Typst for invoice rendering."
KAMAL = "Kamal deploys staging to the blue destination."


def tell(bench):
    note = Item(client_id="1", text=DECISION, tags=["scope:project", "project:git.example.test/acme/shop"])
    bench.store.local_copy(Account(EMBEDDED)).put([record_of(note)])


def cline(bench, name, **fields):
    payload = recorded("cline-vscode", name, workspaceRoots=[str(bench.project())], **fields)
    return bench.fire("cline", name, json.dumps(payload)).get("contextModification", "")


def test_clines_extension_gets_the_notes_again_on_its_first_tool_call_only(bench):
    tell(bench)
    asked = {"prompt": "What do we use for invoice rendering?"}
    briefing = cline(bench, "TaskStart")
    assert DECISION in briefing
    assert cline(bench, "UserPromptSubmit", userPromptSubmit=asked) == ""
    assert [DECISION in cline(bench, "PostToolUse") for _ in range(3)] == [True, False, False]


def test_a_turn_of_clines_extension_is_stored_once_though_global_and_project_hooks_both_fire(bench):
    typed = {"prompt": f'<user_input mode="act">{DECISION}</user_input>'}
    for name, fields in (("TaskStart", {}), ("UserPromptSubmit", {"userPromptSubmit": typed}), ("TaskComplete", {})):
        for _ in range(2):
            cline(bench, name, **fields)
    assert bench.texts() == [DECISION]


def test_cursors_rules_file_follows_its_setting(bench):
    tell(bench)
    file = bench.project() / RULES_FILE
    bench.chat("cursor").start()
    assert not file.parent.parent.exists()
    briefing = bench.chat("cursor", ATLASO_CURSOR_RULES_FILE="1").start()
    assert DECISION in briefing
    assert file.read_text() == f"{HEADER}{briefing}\n"
    bench.chat("cursor").start()
    assert not file.exists()


class SdkChat:
    """Sends what the runtime in Cursor's SDK does. It drops a prompt's context, and has no ids for turns."""

    def __init__(self, bench):
        self.chat = bench.chat("cursor")

    def send(self, event, **fields):
        usual = {"cursor_version": "1.0.0", "generation_id": self.chat.session, "transcript_path": None}
        return self.chat.send(event, **usual | fields)

    def turn(self, prompt, tools=0, replies=()):
        """Gives the context of its start, and then of each tool call."""
        given = [self.send("sessionStart")]
        self.send("beforeSubmitPrompt", prompt=prompt)
        given += [self.send("postToolUse.shell") for _ in range(tools)]
        for reply in replies:
            self.send("afterAgentResponse", text=reply, generation_id=f"run of {prompt}")
        self.send("stop")
        self.send("sessionEnd")
        return given


def tell_of_kamal(bench):
    tags = ["scope:project", "project:git.example.test/acme/shop"]
    note = record_of(Item(client_id="2", text=KAMAL, tags=tags, applies="when", subject="Hosts", triggers=["Kamal"]))
    bench.store.local_copy(Account(EMBEDDED)).put([note])
    return note


def test_cursors_sdk_gets_the_briefing_with_each_start_and_a_prompts_notes_once(bench):
    tell(bench)
    tell_of_kamal(bench)
    chat = SdkChat(bench)
    briefing, first, second = chat.turn("How do we run Kamal?", tools=2)
    assert DECISION in briefing and KAMAL not in briefing
    assert KAMAL in first and DECISION not in first and second == ""
    assert chat.turn("Show me Kamal's flags", tools=1) == [briefing, ""]


def test_what_a_turn_with_no_tool_call_should_have_got_comes_with_the_next_start(bench):
    tell_of_kamal(bench)
    chat = SdkChat(bench)
    chat.turn("How do we run Kamal?")
    later = [*chat.turn("go on", tools=1), *chat.turn("and then?", tools=1)]
    assert [KAMAL in context for context in later] == [True, False, False, False]


def test_a_note_that_was_withdrawn_is_not_repeated_and_word_of_that_is(bench):
    note, chat = tell_of_kamal(bench), bench.chat("cursor")
    chat.start()
    assert KAMAL in chat.turn("How do we run Kamal?")
    bench.store.sessions.outdate(Account(EMBEDDED).key, [note])
    assert chat.send("postToolUse.shell") == ""
    bench.store.local_copy(Account(EMBEDDED)).put([{**note, "text": "Staging is gone."}])
    correction = chat.ask("tidy the imports")
    assert "Staging is gone." in correction and correction.count(note["id"][:6]) == 2
    assert [chat.send("postToolUse.shell") for _ in range(2)] == [correction, ""]


def test_each_turn_of_cursors_sdk_keeps_its_last_reply_and_does_not_end_the_chat(bench):
    chat = SdkChat(bench)
    chat.turn("Why is the invoice total wrong?", replies=["Let me look.", "VAT is added twice."])
    chat.turn("Why is the refund test slow?", replies=["It sleeps for a webhook."])
    assert sorted(bench.texts("episode")) == [
        "User: Why is the invoice total wrong?\nAgent: VAT is added twice.",
        "User: Why is the refund test slow?\nAgent: It sleeps for a webhook.",
    ]
    assert not bench.store.sessions.latest_of("cursor").ended


def test_a_reply_under_another_id_than_its_prompt_is_kept_with_no_transcript(bench):
    chat = bench.chat("cursor")
    chat.ask("Why is the invoice total wrong?")
    chat.send("afterAgentResponse", text="VAT is added twice.", generation_id="other", transcript_path=None)
    assert bench.texts("episode") == ["User: Why is the invoice total wrong?\nAgent: VAT is added twice."]


def test_a_deleted_file_is_not_stored_as_edited(bench):
    chat = bench.chat("cursor")
    chat.ask("Move the cart into the basket module")
    for tool, name in (("Write", "basket.py"), ("Write", "cart.py"), ("Delete", "cart.py")):
        chat.send("postToolUse.edit", tool_name=tool, tool_input={"file_path": str(chat.project / name)})
    patch = "*** Begin Patch\n*** Delete File: old.py\n*** Add File: new.py\n+1\n*** End Patch"
    chat.send("postToolUse.edit", tool_name="ApplyPatch", tool_input={"patch": patch})
    chat.reply("The cart is in the basket module now.")
    assert {"Deleted cart.py", "Deleted old.py", "Edited new.py"} < set(bench.texts("observation"))
    assert [episode["files"] for episode in bench.queued("episode")] == [["basket.py", "new.py"]]
