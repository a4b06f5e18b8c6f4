"""Whole turns in the two hosts that cannot be run in a test, and that may drop a hook's context."""

import json

from atlaso.hosts.cursor.rules_file import HEADER, RULES_FILE
from atlaso.records import EMBEDDED, Item, record_of
from atlaso.store.account import Account
from tests.support.payloads import recorded

DECISION = "We decided that this repo always uses Typst for invoice rendering."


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
