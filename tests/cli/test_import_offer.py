"""A new user's first run at a terminal: their projects are found and read, and they keep or drop what was learned."""

import os
import re
import signal
import subprocess
import time

import pytest

from atlaso.cli.import_offer import numbers_in
from atlaso.store import Store
from atlaso.store.account import Account
from atlaso.transfer import recent_chats
from tests.support.first_run import past_chat
from tests.support.repository import GitRepository
from tests.support.sandbox import PROGRAM, eventually, notes

SETUP = ("setup", "--tool", "claude-code")
DRAFTS = "Exports never include draft invoices."
RETRIES = "Webhook retries must stop after five attempts."
SLUGS = "Post slugs are always lowercase."


def project(box, name):
    folder = box.home / "code" / name
    folder.mkdir(parents=True)
    return folder


def held(box):
    return {note["text"] for note in notes(box.memories()) if not note["replaced_by"]}


def test_the_users_own_projects_are_read_and_one_that_is_left_out_goes_nowhere(box, stand_in, tmp_path):
    shop, blog, client, paused = (project(box, name) for name in ("shop", "blog", "client", "paused"))
    past_chat(box, shop, 2, f"Fix the webhook. {RETRIES}", f"Fix the export. {DRAFTS}", "Rename the cart total field")
    past_chat(box, shop, 20, "Add a filter for unpaid orders")
    past_chat(box, shop, 45, "Refunds always go through the ancient ledger.")
    past_chat(box, blog, 12, f"Fix the router. {SLUGS}", "Add an archive page for old posts")
    past_chat(box, client, 3, "The merger plan must stay confidential.")
    (client / "AGENTS.md").write_text("- The merger closes in March.\n")
    past_chat(box, paused, 3, "The paused project must stay unread.")
    (tmp_path / "scratch").mkdir()
    for stray in (tmp_path / "scratch", box.home / "deleted"):
        past_chat(box, stray, 1, *["Stray experiments must be thrown away."] * 9)
    clone = GitRepository(box.home / "atlaso", "git@git.example.test:acme/atlaso.git")
    clone.commit("Start", {"AGENTS.md": "- Run the checks.\n"})
    box.run("pause", "--project", paused)

    said = box.answer("\n\n4\nshop\n3\n", *SETUP, cwd=clone.root).stdout
    listed = re.findall(r"(?m)^ +\d  (\S+) +(\d) chats? +about ([\d,]+) tokens", said)
    assert listed == [("~/code/shop", "2", "4,800"), ("~/code/blog", "1", "2,400"), ("~/code/client", "1", "1,200")]
    assert said.count("Type y, n, or numbers from 1 to 3") == 2
    assert "2 chats in temporary or deleted folders" in said and "AGENTS.md" not in said and "commit" not in said
    assert "read 6 exchanges and wrote 3 notes" in said
    assert said.index(f"* Exports never: {DRAFTS}") < said.index(f"  Webhook retries: {RETRIES}")
    assert held(box) == {DRAFTS, RETRIES, SLUGS}
    assert not any("kept_at" in note for note in notes(box.memories()))
    for word in ("ancient", "merger", "paused project", "Stray"):
        assert not stand_in.was_sent(word) and word not in box.run("export").stdout
    assert "Your chats" not in box.answer("", *SETUP).stdout


def test_a_dropped_note_is_not_given_or_written_again_and_its_chat_stays(box, stand_in):
    shop = project(box, "shop")
    past_chat(box, shop, 9, f"Fix the export. {DRAFTS}", f"Fix the router. {SLUGS}", "Add an archive page for posts")
    past_chat(box, shop, 60, "Exports never include any draft invoices.", RETRIES)
    assert "Dropped 1 note" in box.answer("\n\n\n1", *SETUP).stdout
    (dropped,) = notes(box.memories(), DRAFTS)
    assert DRAFTS in box.run("search", "draft invoices export", cwd=shop).stdout

    box.run("import", "--from", "claude-code")
    assert held(box) == {SLUGS, RETRIES}
    chat = box.chat(project=shop)
    given = chat.start() + chat.ask("Do exports include draft invoices?")
    assert SLUGS in given and dropped["id"][:6] not in given

    box.chat(project=shop).turn(f"I have changed my mind. {DRAFTS}")
    assert DRAFTS in held(box), "what the user says anew is a note again"


def test_what_the_cap_leaves_follows_by_itself(box, stand_in):
    shop = project(box, "shop")
    for days, prompt in enumerate((DRAFTS, SLUGS, RETRIES), 10):
        past_chat(box, shop, days, prompt)
    box.run("config", "set", "writer_daily_calls", "4")
    assert "by itself on later days, with 1 exchange left" in box.answer("\n\n\n", *SETUP).stdout
    status = box.run("status").stdout
    assert "in 3 of 4 calls" in status and "waiting: 1 chat (1 exchange)\n" in status
    box.run("config", "set", "writer_daily_calls", "40")
    box.run("restart")
    eventually(lambda: stand_in.was_sent(DRAFTS))


def test_ctrl_c_stops_the_reading_and_setup_takes_it_up_again(box, stand_in):
    shop = project(box, "shop")
    for days, prompt in enumerate((DRAFTS, SLUGS, RETRIES), 10):
        past_chat(box, shop, days, prompt)
    stand_in.seconds = 1
    keyboard, terminal = os.openpty()
    with open(keyboard, "w") as keys, open(terminal) as stdin:
        print("\n\n", file=keys, flush=True)
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "encoding": "utf-8"}
        with subprocess.Popen([PROGRAM, *SETUP], stdin=stdin, env=box.env, cwd=box.home, **options) as setup:
            eventually(lambda: stand_in.was_sent(RETRIES), 60)
            setup.send_signal(signal.SIGINT)
            said = setup.communicate(timeout=30)[0]
    assert setup.returncode == 130 and "nothing is lost" in said and "Set up. Next:" in said and "Traceback" not in said
    eventually(lambda: "2 older, for `atlaso sync`" in box.run("status").stdout)
    assert not stand_in.was_sent(SLUGS)

    stand_in.seconds = 0
    resumed = box.answer("\n", *SETUP).stdout
    assert "read 2 exchanges and wrote 2 notes" in resumed and RETRIES in resumed
    assert held(box) == {DRAFTS, SLUGS, RETRIES}


def test_with_no_writer_chats_commits_and_memories_are_imported_with_two_questions(box, stand_in):
    shop = GitRepository(box.home / "shop", "git@git.example.test:acme/shop.git")
    shop.commit("Start", {"AGENTS.md": "# Deploying\n\n- Staging listens on port 6543.\n"})
    shop.commit("Pin urllib3\n\nVersion 3 drops the bank's ciphers, so the pin must stay.", {"pins.txt": "urllib3<3"})
    chat = past_chat(box, shop.root, 15, "From now on, use pnpm in this repo.", f"Fix the export. {DRAFTS}")
    (chat.parent / "memory").mkdir()
    (chat.parent / "memory/MEMORY.md").write_text("- The queue runs on Redis Streams.\n")

    done = box.answer("\nn\n\n3\n", *SETUP)
    assert done.stderr.count("Import them?") == 2 and "use pnpm" in done.stdout and " tokens\n" not in done.stdout
    texts = " ".join(held(box))
    assert all(word in texts for word in ("pnpm", "6543", "urllib3")) and "Redis" not in texts
    assert not stand_in.sent and "?" not in box.answer("", *SETUP).stderr

    assert "read 2 exchanges" in box.answer("\n", *SETUP, "--writer", "llm").stdout
    assert DRAFTS in held(box)


def test_older_chats_that_the_user_said_no_to_are_not_read_with_another_projects(box, stand_in):
    past_chat(box, project(box, "client"), 15, "The merger plan must stay confidential.")
    box.run(*SETUP, "--yes")
    box.run("import", "--from", "claude-code")
    assert "~/code/client" in box.answer("\nn", *SETUP).stdout
    past_chat(box, project(box, "shop"), 15, DRAFTS)
    assert "read 1 exchange " in box.answer("\n", *SETUP).stdout
    assert not stand_in.was_sent("merger")


def test_yes_reads_no_history_and_import_takes_a_number_of_days(box, stand_in):
    shop = project(box, "shop")
    past_chat(box, shop, 3, DRAFTS)
    past_chat(box, shop, 12, SLUGS)
    said = box.answer("", *SETUP, "--yes").stdout
    assert "`atlaso setup --writer llm` turns it on" in said and "~/code/shop" not in said
    assert not box.memories() and not stand_in.sent
    assert "--days" in box.run("import", "--from", "git", "--days", "7", check=False).stderr
    assert "last 1 day were" in box.run("import", "--from", "claude-code", "--days", "1", check=False).stderr
    box.run("import", "--from", "claude-code", "--days", "7")
    stored = box.run("export").stdout
    assert DRAFTS in stored and SLUGS not in stored


def test_sync_and_status_give_the_reason_for_a_refusal_and_the_chat(box, stand_in):
    box.run(*SETUP, "--writer", "llm")
    stand_in.answer = lambda data: [{**note, "quote": "words that nobody said"} for note in stand_in.notes_of(data)]
    chat = box.chat()
    chat.turn(f"Fix the webhook. {RETRIES}")
    synced = box.run("sync").stdout
    assert "read 1 exchange and wrote 0 notes" in synced and re.search(r"refused 2 operations.*\n +2  .*quote", synced)
    assert f"`atlaso show {chat.session}`" in box.run("status").stdout
    assert RETRIES in box.run("show", chat.session).stdout


def test_large_transcripts_are_sampled_and_the_estimate_is_close(box, monkeypatch):
    shop = project(box, "shop")
    for _ in range(4):
        past_chat(box, shop, 2, *[f"Change part {number} of the cart" for number in range(400)], reply="word " * 1_000)
    monkeypatch.setattr(recent_chats, "MOST_READ", 800_000)
    monkeypatch.setenv("HOME", str(box.home))
    since = time.time() - 30 * 86_400
    chats = recent_chats.chats_in(recent_chats.transcripts_since(["claude-code"], since, box.env), since, lambda: None)
    with Store(str(box.data)) as store:
        (found,) = recent_chats.survey(chats, store, Account("atlaso:embedded")).projects
    assert found.chats == 4 and found.turns["claude-code"] == pytest.approx(1_600, rel=0.03)


@pytest.mark.parametrize(
    ("typed", "numbers"),
    [("", set()), ("y", set()), ("2, 4-6 2", {2, 4, 5, 6}), ("0", None), ("10", None), ("3-1", None), ("²", None)],
)
def test_numbers_are_read_as_people_type_them(typed, numbers):
    assert numbers_in(typed, 9) == numbers


def test_a_tools_own_memory_is_followed_once_the_user_agrees(box, stand_in):
    folder = box.home / ".claude/projects" / re.sub("[^A-Za-z0-9]", "-", str(project(box, "shop"))) / "memory"
    folder.mkdir(parents=True)
    (folder / "MEMORY.md").write_text("- Money is in cents.\n")
    assert "own memory: 1 note, and what it writes later" in box.answer("\nn\n", *SETUP).stdout
    (folder / "MEMORY.md").write_text("- Money is in pence.\n")
    box.run("sync")
    assert [note["text"] for note in box.memories() if not note["replaced_by"]] == ["Money is in pence."]
