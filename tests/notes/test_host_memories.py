"""The files are invented, in the layouts that the programs and public samples show."""

import json
import re
import subprocess

import pytest

from atlaso.notes.host_memories.following import follow_all, memory_of
from atlaso.notes.items import Fact, item_of_fact
from atlaso.notes.sources import Sources
from atlaso.records import Details, record_of
from atlaso.settings import Settings
from atlaso.store import Store, pauses
from atlaso.store.account import Account
from tests.support.sandbox import eventually, notes

ACCOUNT = Account("https://brain.example")


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")


def topic(text, kind="feedback", more=""):
    return f"---\nname: a name\ndescription: What it is about\nmetadata:\n  type: {kind}\n{more}---\n\n{text}\n"


def folder_of(home, workspace, tool=".claude"):
    return home / tool / "projects" / re.sub("[^A-Za-z0-9]", "-", str(workspace)) / "memory"


class Home:
    def __init__(self, path, store):
        self.path, self.store, self.env, self.problems = path, store, {"HOME": str(path)}, []
        self.shop, self.ledger = self.project("my_work/web-shop.v2"), self.project("ledgerline")

    def project(self, name):
        (self.path / name).mkdir(parents=True)
        return self.path / name

    def take(self, tool, **options):
        memory = memory_of(tool, self.store, ACCOUNT, self.env, **options)
        memory.take_all(Sources(self.store, ACCOUNT))
        memory.set_following(True)
        self.problems = memory.problems
        return self.standing()

    def follow(self):
        follow_all(self.store, ACCOUNT, {})
        return self.standing()

    def notes(self):
        return [note for note in Sources(self.store, ACCOUNT).notes.values() if not note["replaced_by"]]

    def standing(self):
        """Gives each note's text, with the name of its project's folder."""
        return sorted((note["text"], (note["project"] or "")[:-13]) for note in self.notes())


@pytest.fixture
def home(temporary_home):
    with Store(str(temporary_home / "data")) as store:
        yield Home(temporary_home, store)


def test_a_file_is_one_note_and_only_a_short_instruction_is_always_given(home):
    folder, why = folder_of(home.path, home.shop), "They hid a bug. " * 100
    write(folder / "MEMORY.md", "How to keep this index.\n\n- [A](a.md) — a\n- [B](b.md)\n- [C](c.md)\n- Port 6543.\n")
    write(folder / "a.md", topic("No mocks.\n\n**Why:**\n- they hid a bug\n- twice"))
    write(folder / "b.md", topic(f"No stubs.\n\n## Why\n\n{why}"))
    write(folder / "plans/c.md", topic("The freeze begins in May.", "project"))
    write(folder / "debugging.md", f"# Debugging\n\n## Queue\n\n- {why}\n- Drain it.\n\n## Cache\n\n- Flush it.\n")
    home.take("claude-code")
    assert {note["text"].replace(why, ""): (note.get("applies"), note.get("subject")) for note in home.notes()} == {
        "Port 6543.": ("always", None),
        "No mocks. Why: they hid a bug; twice": ("always", "What it is about"),
        f"No stubs. Why: {why.strip()}": ("when", "What it is about"),
        "The freeze begins in May.": ("when", "What it is about"),
        "Debugging / Queue: Drain it.": (None, None),
        "Debugging / Cache: Flush it.": (None, None),
    }
    assert all(
        note["loaded_by"] == ["claude-code"] and "~/.claude/" in note["imported_from"][0] for note in home.notes()
    )


def test_what_cannot_be_placed_is_reported(home):
    write(home.path / ".claude/projects/-gone/memory/MEMORY.md", "- Lost.\n")
    write(folder_of(home.path, home.project("a-b")) / "MEMORY.md", "- Of one of two.\n")
    home.project("a_b")
    assert not home.take("claude-code") and len(home.problems) == 2


def test_claude_codes_settings_move_its_memory_but_a_repository_cannot_point_outside(home):
    write(folder_of(home.path, home.shop) / "old.md", topic("Left behind."))
    write(home.shop / ".claude/settings.local.json", json.dumps({"autoMemoryDirectory": "~/notes"}))
    write(home.path / "notes/money.md", topic("Money is in cents."))
    write(home.path / "notes/diary.md", "Dear diary.\n")
    folder_of(home.path, home.ledger).mkdir(parents=True)
    write(home.ledger / ".claude/settings.json", json.dumps({"autoMemoryDirectory": "~/private"}))
    write(home.path / "private/MEMORY.md", "- Private.\n")
    assert home.take("claude-code") == [("Money is in cents.", "web-shop.v2")]


def test_a_folder_for_all_projects_is_placed_by_the_chat_that_wrote_each_file(home):
    write(home.path / ".claude/settings.json", json.dumps({"autoMemoryDirectory": "~/all"}))
    write(folder_of(home.path, home.shop).with_name("chat-1.jsonl"), "")
    write(home.path / "all/a.md", topic("Money is in cents.", more="  originSessionId: chat-1\n"))
    write(home.path / "all/b.md", topic("Likes short replies.", "user"))
    write(home.path / "all/c.md", topic("The freeze begins in May.", "project"))
    assert home.take("claude-code") == [("Likes short replies.", ""), ("Money is in cents.", "web-shop.v2")]
    assert len(home.problems) == 1


@pytest.mark.parametrize("folder", ["memories", "memories_v2"])
def test_codexs_lessons_go_to_the_project_that_they_name_and_a_pause_holds(home, folder):
    pauses.change(home.store.folder, adding=str(home.ledger))
    write(
        home.path / ".codex" / folder / "MEMORY.md",
        "# Task Group: checkout\napplies_to: cwd=$HOME and $HOME/my_work/web-shop.v2; reuse_rule=here\n\n"
        "### keywords\n\n- cart, vat\n\n## Failures and how to do differently\n\n- Round VAT per line. [Task 1]\n\n"
        "# Task Group: nowhere\napplies_to: cwd=several\n\n## Reusable knowledge\n\n- A plan.\n\n"
        f"# Task Group: exports\napplies_to: cwd={home.ledger}\n\n## User preferences\n\n"
        "- When exporting, hide the Halvorsen account and its invoices.\n",
    )
    write(
        home.path / ".codex" / folder / "memory_summary.md",
        "v1\n\n## User Profile\n\nWorks on `web-shop.v2`.\n\n## User preferences\n\n- Terse. [ad-hoc note]\n"
        "- Hide the Halvorsen account when exporting.\n- In this repo, skip the linter.\n\n## General Tips\n\n"
        "- In Web Shop.v2, skip the type checker.\n- Ledgerline is slow.\n- In `gone-away`, use tabs.\n\n"
        f"## What's in Memory\n\n### {home.shop}\n\n#### 2026-05-04\n\n- cart\n\n#### /srv/gone-away\n",
    )
    assert home.take("codex") == [
        ("In Web Shop.v2, skip the type checker.", "web-shop.v2"),
        ("Round VAT per line.", "web-shop.v2"),
        ("Terse.", ""),
    ]
    assert len(home.problems) == 2


def test_codexs_settings_say_which_of_its_two_memories_counts(home):
    write(home.path / ".codex/memories/memory_summary.md", "## User preferences\n- Old.\n")
    write(home.path / ".codex/memories_v2/memory_summary.md", "## User preferences\n- New.\n")
    assert len(home.take("codex")) == 2
    write(home.path / ".codex/config.toml", '[memories]\nversion = "v2"\n')
    assert home.follow() == [("New.", "")]


def test_geminis_file_for_all_projects_is_not_repeated_to_a_tool_that_has_a_copy(home):
    write(home.path / ".gemini/GEMINI.md", "- Be brief.\n- The user likes uv.\n")
    write(home.path / ".claude/CLAUDE.md", "- Be brief.\n")
    write(home.path / ".gemini/tmp/shop/.project_root", f"{home.shop}\n")
    write(home.path / ".gemini/tmp/shop/memory/MEMORY.md", "- Deploy with Kamal.\n")
    assert home.take("gemini", personal=False) == [("Deploy with Kamal.", "web-shop.v2")]
    home.take("gemini")
    assert {note["text"]: note["loaded_by"] for note in home.notes() if not note["project"]} == {
        "Be brief.": ["claude-code", "gemini"],
        "The user likes uv.": ["gemini"],
    }


def test_qwens_memory_is_followed_where_a_variable_had_moved_it(home):
    (home.path / ".qwen").mkdir()
    home.env["QWEN_RUNTIME_DIR"] = str(home.path / "run")
    assert not home.take("qwen")
    write(folder_of(home.path, home.shop, "run") / "pinned/money.md", topic("Money is in cents."))
    write(home.path / "run/memories/user/style.md", topic("Likes short replies.", "user"))
    write(home.path / "run/memories/status.md", topic("Read `/srv/other/STATUS.md` first."))
    assert home.follow() == [("Likes short replies.", ""), ("Money is in cents.", "web-shop.v2")]


def test_what_is_written_in_a_pause_stays_out_until_it_is_imported(home):
    folder = folder_of(home.path, home.shop)
    write(folder / "MEMORY.md", "- Before.\n")
    home.take("claude-code")
    pauses.write(home.store.folder, pauses.Pauses(everywhere=True))
    write(folder / "MEMORY.md", "- Before.\n- During.\n")
    assert [text for text, _ in home.follow()] == ["Before."]
    pauses.write(home.store.folder, pauses.Pauses())
    dry_run = memory_of("claude-code", home.store, ACCOUNT, home.env).take_all(
        Sources(home.store, ACCOUNT, dry_run=True)
    )
    assert dry_run == {"new": 1, "known": 1}
    write(folder / "MEMORY.md", "- Before.\n- During.\n- After.\n")
    assert [text for text, _ in home.follow()] == ["After.", "Before."]
    assert len(home.take("claude-code")) == 3


def test_a_file_that_cannot_be_read_and_another_devices_notes_stay(home):
    file = folder_of(home.path, home.shop) / "MEMORY.md"
    write(file, "- Ours.\n")
    home.take("claude-code")
    (ours,) = home.notes()
    theirs = item_of_fact(Fact("Theirs.", 1, Details(), ours["project"]), Settings({}))
    Sources(home.store, ACCOUNT).take(ours["imported_from"][0] + "0", [theirs], lambda note: True)
    write(file, "x" * (2 << 20))
    assert len(home.follow()) == 2
    file.unlink()
    assert home.follow() == [("Theirs.", "web-shop.v2")]


def test_the_fragments_that_an_earlier_release_made_of_a_file_are_retired(home):
    write(folder_of(home.path, home.shop) / "a.md", topic("No mocks.\n\n**Why:** they hid a bug."))
    project, details = home.store.projects.of_folder(str(home.shop)).project, Details(loaded_by=["claude-code"])
    fragment = item_of_fact(Fact("Why: they hid a bug.", 1, {**details, "writer": "agent"}, project), Settings({}))
    home.store.local_copy(ACCOUNT).put([record_of(fragment)])
    assert home.take("claude-code") == [("No mocks. Why: they hid a bug.", "web-shop.v2")]


def test_other_tools_follow_what_a_tool_adds_corrects_and_deletes(box):
    box.setup("claude-code", "codex")
    folder = folder_of(box.home, box.project())
    write(folder / "merging.md", topic("Merge with Heron."))
    write(folder / "mine.md", topic("Deploy on Fridays."))
    write(folder / "freeze.md", topic("The freeze begins in May.", "project"))
    assert "follow by itself" in box.run("import", "--from", "claude-code").stdout
    briefing = box.chat("codex").start()
    assert "Heron" in briefing and "What it is about" in briefing and "freeze" not in briefing
    assert "Heron" not in box.chat().start() and "Claude Code's memory" in box.run("status").stdout

    box.run("edit", notes(box.memories(), "Fridays")[0]["id"], "Deploy on Mondays.")
    write(folder / "merging.md", topic("Merge with Quince."))
    (folder / "mine.md").unlink()
    box.run("stop")
    box.chat().turn("no, that is wrong")
    eventually(lambda: "Quince" in box.chat("codex").start())
    briefing = box.chat("codex").start()
    assert "Heron" not in briefing and "Mondays" in briefing

    write(folder / "merging.md", topic("Merge with Heron."))
    box.run("sync")
    briefing = box.chat("codex").start()
    assert "Heron" in briefing and "Quince" not in briefing

    box.run("pause")
    write(folder / "secret.md", topic("Hide Halvorsen."))
    box.run("stop")
    box.run("resume")
    box.run("sync")
    assert not notes(box.memories(), "Halvorsen")

    box.run("import", "--from", "claude-code", "--no-follow")
    write(folder / "later.md", topic("Never use Tern."))
    box.run("sync")
    assert not notes(box.memories(), "Tern")


@pytest.mark.parametrize(
    "description",
    ['>-\n  Say "hi"\n  type: first', '"Say \\"hi\\"\n  type: first"', 'Say "hi"\n  type: first'],
)
def test_a_description_may_take_several_lines(home, description):
    document = f"\ufeff---\ntype: feedback\n# a remark\ndescription: {description}\n---\nGreet people.\n"
    write(folder_of(home.path, home.shop) / "a.md", document.replace("\n", "\r\n"))
    home.take("claude-code")
    assert [(note["subject"], note["applies"]) for note in home.notes()] == [('Say "hi" type: first', "always")]


def test_the_users_patterns_scrub_a_subject_before_it_is_shortened(home):
    home.env["ATLASO_SCRUB_PATTERNS"] = r"Halvorsen \d+"
    write(
        folder_of(home.path, home.shop) / "a.md", f"---\ndescription: {'word ' * 29}Halvorsen 123456789\n---\nBill.\n"
    )
    write(folder_of(home.path, home.shop) / "Halvorsen_7.md", "Call first.\n")
    assert len(home.take("claude-code")) == 2 and "Halvorsen" not in json.dumps([n["subject"] for n in home.notes()])


def test_settings_may_have_comments(home):
    write(home.path / ".qwen/settings.json", '{\n  // moved\n  "advanced": {"runtimeOutputDir": "~/run"}\n}')
    write(folder_of(home.path, home.shop, "run") / "a.md", topic("Money is in cents."))
    write(home.path / ".gemini/settings.json", '/* mine */ {"context": {"fileName": "MINE.md"}}')
    write(home.path / ".gemini/MINE.md", "- Be brief.\n")
    home.take("qwen")
    assert home.take("gemini") == [("Be brief.", ""), ("Money is in cents.", "web-shop.v2")]


def test_a_note_of_a_shared_folder_stays_in_its_project_when_its_chat_is_deleted(home):
    write(home.path / ".claude/settings.json", json.dumps({"autoMemoryDirectory": "~/all"}))
    chat = folder_of(home.path, home.shop).with_name("chat-1.jsonl")
    write(chat, "")
    write(home.path / "all/a.md", topic("Use cents.", more="  originSessionId: chat-1\n").replace("\n", "\r\n"))
    assert home.take("claude-code") == [("Use cents.", "web-shop.v2")]
    chat.unlink()
    assert home.follow() == [("Use cents.", "web-shop.v2")]
    home.store.projects.root_of_chat("claude-code", "chat-1", str(home.shop))
    write(home.path / "all/a.md", topic("Use whole cents.", more="  originSessionId: chat-1\n"))
    assert home.follow() == [("Use whole cents.", "web-shop.v2")]


def test_a_lesson_is_retired_though_all_that_are_left_cannot_be_placed(home):
    group = "# Task Group: a\napplies_to: cwd={}\n\n## Reusable knowledge\n\n- {}\n\n".format
    write(home.path / ".codex/memories/MEMORY.md", group(home.shop, "Round up.") + group("/srv/gone", "Lost."))
    assert len(home.take("codex")) == 1
    write(home.path / ".codex/memories/MEMORY.md", group("/srv/gone", "Lost."))
    assert not home.follow()


def test_a_tools_folder_that_was_moved_still_corrects_its_notes(home):
    write(folder_of(home.path, home.shop) / "a.md", topic("Merge with Heron."))
    home.take("claude-code")
    home.env["CLAUDE_CONFIG_DIR"] = str((home.path / ".claude").rename(home.path / "moved"))
    home.take("claude-code")
    write(folder_of(home.path, home.shop, "moved") / "a.md", topic("Merge with Quince."))
    assert home.follow() == [("Merge with Quince.", "web-shop.v2")]
    assert len(home.store.followed(ACCOUNT).all()) == 1


def test_a_file_of_a_pause_stays_out_when_it_grows_but_holds_back_no_other_project(home):
    pauses.change(home.store.folder, adding=str(home.ledger))
    write(folder_of(home.path, home.ledger) / "a.md", topic("Hide Halvorsen."))
    for project in (home.ledger, home.shop):
        write(folder_of(home.path, project) / "MEMORY.md", "- Use pnpm.\n")
    assert home.take("claude-code") == [("Use pnpm.", "web-shop.v2")]
    pauses.write(home.store.folder, pauses.Pauses())
    write(folder_of(home.path, home.ledger) / "a.md", topic("Hide Halvorsen. Always."))
    assert len(home.follow()) == 1
    assert len(home.take("claude-code")) == 3


def test_forgets_edits_and_reverts_hold_when_files_grow_and_the_remote_changes(box):
    box.setup("claude-code", "codex")
    shop = box.project()
    folder = folder_of(box.home, shop)
    for name, text in {"a": "Tapir has the pager.", "b": "Deploy on Fridays.", "c": "Merge with Heron."}.items():
        write(folder / f"{name}.md", topic(text))

    def git(*words):
        author = ["-c", "user.name=Dev", "-c", "user.email=dev@example.test"]
        subprocess.run(["git", *author, *words], cwd=shop, env=box.env, check=True, capture_output=True)

    git("commit", "--allow-empty", "-m", "Pool sockets (#7)\n\nBecause one for each call exhausted the ports.")
    box.run("import", "--from", "git", str(shop))
    box.run("import", "--from", "claude-code")
    stored = box.memories()
    box.run("forget", notes(stored, "Tapir")[0]["id"])
    box.run("edit", notes(stored, "Fridays")[0]["id"], "Deploy on Mondays.")
    assert "Mondays" in box.chat().start()

    git("remote", "set-url", "origin", "git@git.example.test:acme/renamed.git")
    box.run("sync")
    assert "Imported 0 memories; 1 already known." in box.run("import", "--from", "git", str(shop)).stdout
    git("commit", "--allow-empty", "-m", "Go back\n\nReverts #7")
    write(folder / "a.md", topic("Tapir has the pager.\n\nAsk before noon."))
    write(folder / "b.md", topic("Tag first.\n\nDeploy on Fridays."))
    assert "Imported 0 memories; 1 already known." in box.run("import", "--from", "claude-code").stdout
    box.run("sync")
    standing = {note["text"] for note in notes(box.memories()) if not note["replaced_by"]}
    assert standing == {"Deploy on Mondays.", "Merge with Heron."}


def test_what_a_chat_with_capture_off_writes_stays_out(box):
    box.setup("claude-code")
    box.run("import", "--from", "claude-code")
    chat, folder = box.chat(), folder_of(box.home, box.project())
    box.env["ATLASO_DISABLED"] = "1"
    chat.turn("this stays between us")
    del box.env["ATLASO_DISABLED"]
    write(folder / "a.md", topic("Hide Halvorsen.", more=f"  originSessionId: {chat.session}\n"))
    write(folder / "b.md", topic("Merge with Heron.", more="  originSessionId: another\n"))
    box.run("sync")
    assert [note["text"] for note in notes(box.memories())] == ["Merge with Heron."]
