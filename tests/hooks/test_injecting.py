"""What the model is given when there is no brain to ask."""

import json

import pytest

from atlaso.hooks.handler import Call, handle
from atlaso.recall import render
from atlaso.records import EMBEDDED, Item, record_of
from atlaso.store.account import Account
from tests.support.invented import github_token

PNPM = "We decided that this repo always uses pnpm for installs."
SHOP = ["scope:project", "project:git.example.test/acme/shop"]


def known(bench, *texts, tags=SHOP, **fields):
    records = [record_of(Item(client_id=text, text=text, tags=tags, **fields)) for text in texts]
    bench.store.local_copy(Account(EMBEDDED)).put(records)


def test_an_unsent_note_is_given_to_another_tool_and_not_back_to_its_own_chat(bench):
    chat = bench.chat("cursor")
    chat.turn(PNPM)
    assert chat.ask("pnpm installs?") == ""
    assert PNPM in bench.chat("claude-code").ask("pnpm installs?")


def test_a_note_is_given_once_in_a_context_and_again_after_compaction(bench):
    known(bench, PNPM)
    chat = bench.chat()
    assert PNPM in chat.start()
    assert chat.turn("pnpm installs?") == ""
    assert chat.send("SessionStart.resume") == ""
    assert PNPM in chat.send("SessionStart.compact")


def test_cursor_which_may_drop_context_gets_it_again_on_the_first_tool_call_only(bench):
    bench.chat().turn(PNPM)
    chat = bench.chat("cursor")
    block = chat.ask("pnpm installs?")
    assert PNPM in block
    assert [chat.send("postToolUse.shell") for _ in range(3)] == [block, "", ""]


@pytest.mark.parametrize("first_event", ["a prompt", "a tool call"])
def test_a_cursor_chat_with_no_start_gets_the_briefing_once_and_again_after_compaction(bench, first_event):
    bench.chat().turn(PNPM)
    chat = bench.chat("cursor")
    if first_event == "a prompt":
        assert PNPM in chat.ask("tidy the imports")
    assert PNPM in chat.send("postToolUse.shell")
    assert chat.send("postToolUse.shell") == chat.ask("and the exports") == ""
    chat.send("preCompact")
    assert PNPM in chat.ask("and the tests")


def test_a_briefing_that_came_too_late_for_its_hook_comes_with_the_next_event(bench):
    bench.chat().turn(PNPM)
    chat = bench.chat()
    start = json.loads(chat.payload("SessionStart"))
    handle(Call("claude-code", "SessionStart", bench.env, start), bench.store, deadline=0)
    assert PNPM in chat.turn("tidy the imports")
    assert chat.turn("and the exports") == ""


def test_a_prompt_gets_two_entries_at_most(bench):
    for subject in ("invoices", "labels", "receipts"):
        bench.chat().turn(f"We decided that {subject} are always rendered with Typst.")
    assert bench.chat().ask("what is rendered with Typst?").count("\n- ") == 2


def test_a_start_that_cursor_reports_to_two_hooks_gives_one_briefing(bench):
    known(bench, PNPM)
    chat = bench.chat("cursor", ATLASO_CURSOR_RULES_FILE="1")
    assert (
        PNPM
        in bench.fire("claude-code", "SessionStart", chat.payload("sessionStart"), **chat.env)["additional_context"]
    )
    assert chat.start() == ""
    assert [PNPM in path.read_text() for path in chat.project.glob(".cursor/rules/*.mdc")] == [True]


def test_a_briefing_says_a_decision_once_though_it_was_also_its_sessions_goal(bench):
    chat = bench.chat()
    chat.ask(PNPM)
    chat.edited("package.json")
    chat.reply("The lock file is now pnpm-lock.yaml.")
    briefing = bench.chat().start()
    assert briefing.count(PNPM) == 1 and "pnpm-lock.yaml" in briefing


def test_a_note_that_a_briefing_only_lists_is_still_given_when_its_subject_comes_up(bench):
    known(bench, "Invoices are rendered by Typst.", applies="when", subject="PDF output")
    chat = bench.chat()
    briefing = chat.start()
    assert "PDF output" in briefing and "Typst" not in briefing
    assert "Invoices are rendered by Typst." in chat.ask("are invoices rendered by Typst?")


@pytest.mark.parametrize("lead", range(0, 50, 7))
def test_a_subject_that_is_cut_from_an_old_record_leaves_no_half_of_a_secret(bench, lead):
    known(bench, f"{'x' * lead} vault opens with lilac otter seventeen marble, as before.", applies="when")
    briefing = bench.chat(ATLASO_SCRUB_PATTERNS="lilac otter seventeen marble").start()
    assert "More notes" in briefing and "lilac" not in briefing


def test_no_prompt_is_given_a_reminder_to_write_notes(bench):
    chat = bench.chat()
    assert "`remember`" in chat.start()
    assert [chat.turn(prompt) for prompt in (PNPM, "no, use yarn instead", *["add a cart"] * 12)] == [""] * 14


def test_only_this_projects_and_banks_notes_and_personal_ones_are_given(bench):
    known(bench, "Invoices are rendered by Typst.")
    known(bench, "I like invoices in euros.", tags=["scope:personal"])
    known(bench, "Invoices are rendered by LaTeX.", tags=["scope:project", "project:git.example.test/other/shop"])
    known(bench, "Invoices are rendered by Word.", bank="work")
    briefing = bench.chat().start()
    assert [word in briefing for word in ("Typst", "euros", "LaTeX", "Word")] == [True, True, False, False]
    assert bench.chat(ATLASO_BANK="work").start().count("Invoices") == 1


@pytest.mark.parametrize(
    ("note", "prompt"),
    [
        ("The retry limit is MAX_SEND_TRIES in mailer.py.", "where is max_send_tries set?"),
        ("订单服务的数据库使用读写分离。", "订单服务的数据库怎么配置"),
        ("The e-mail worker reads /etc/shop/mail.conf.", 'which "e-mail" (worker) reads /etc/shop/* AND NOT -x?'),
    ],
)
def test_keywords_find_their_note_and_an_unrelated_prompt_finds_none(bench, note, prompt):
    known(bench, note, PNPM)
    block = bench.chat().ask(prompt)
    assert note in block and PNPM not in block
    assert bench.chat().ask("Write a limerick about a walrus") == ""


def test_an_old_record_that_holds_a_secret_is_scrubbed_on_its_way_out(bench):
    token = github_token()
    known(bench, f"Releases are published with {token}.")
    block = bench.chat().start()
    assert "Releases are published" in block and token not in block


def test_the_block_fits_the_hosts_cap_in_whole_notes(bench):
    known(bench, *(f"Rule {number}: {'注文' * 150} end." for number in range(40)), kind="rule")
    block = bench.chat(ATLASO_RECALL_MAX_TOKENS="2200").start()
    assert render.MAX_BYTES - 1500 < len(block.encode()) < 9_000
    assert block.count("Rule ") == block.count(" end.")


def test_recall_can_be_switched_off_while_capture_goes_on(bench):
    known(bench, "Invoices are rendered by Typst.")
    chat = bench.chat(ATLASO_AUTO_RECALL="0")
    assert chat.start() == "" and chat.turn(f"Invoices rendered? {PNPM}") == ""
    assert bench.texts() == [PNPM]


def test_a_bad_setting_is_named_once_and_the_default_is_used(bench):
    known(bench, PNPM)
    chat = bench.chat(ATLASO_RECALL_LIMIT="many")
    assert PNPM in chat.ask("pnpm installs?")
    assert "ATLASO_RECALL_LIMIT must be a whole number" in chat.output["systemMessage"]
    chat.ask("and then?")
    assert "systemMessage" not in chat.output
