import json
import subprocess

import pytest

from atlaso.settings import Settings
from atlaso.store import pauses
from atlaso.transfer.history import items_in
from tests.support.sandbox import eventually

LAB, SECRET = "git.example.test/secret/lab", "Remember that the launch of Nectarine is on 9 March."


def everything(bench):
    bench.queued()
    return json.dumps([*bench.outbox.records(), bench.store.journal.injections("embedded")])


def is_captured(bench, folder):
    chat = bench.chat(project=folder)
    chat.turn(SECRET)
    return any(note["session"] == chat.session for note in bench.queued())


def transcript(bench, chat, *turns):
    """Each turn is an id, a prompt, a reply, and the file that it edited."""
    rows = []
    for id_, prompt, reply, file in turns:
        call = {"type": "tool_use", "id": "call", "name": "Edit", "input": {"file_path": str(file)}}
        result = {"type": "tool_result", "tool_use_id": "call", "content": "ok"}
        work = [("assistant", [call]), ("user", [result])] if file else []
        for role, content in (("user", prompt), *work, ("assistant", reply)):
            place = {"sessionId": chat.session, "cwd": str(chat.project), "promptId": id_}
            rows.append({"type": role, "message": {"content": content}, **place})
    path = bench.root / f"{chat.session}.jsonl"
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return str(path)


def imported(bench, path):
    settings = Settings(bench.env, "claude-code", bench.store.folder)
    return json.dumps([item for item, _ in items_in(path, "claude-code", bench.store, settings)])


@pytest.fixture
def lab(bench):
    pauses.change(bench.store.folder, adding=LAB)
    return bench.project("secret/lab")


def test_a_paused_folder_covers_all_that_is_below_it_or_linked_to_it_until_it_is_resumed(bench):
    bank, linked = bench.project("clients/bank"), bench.project("elsewhere/linked")
    (bank.parent / "link").symlink_to(linked)
    (bench.root / "shortcut").symlink_to(bank)
    assert "all below it" in bench.run("pause", "--project", bank.parent).stdout
    assert json.loads((bench.data / "paused.json").read_text())["version"] == 2
    assert bench.store.projects.paused().cover("git.example.test/clients/bank")
    for folder in (bank, bench.project("clients/new/clone"), linked, bench.root / "shortcut"):
        assert not is_captured(bench, folder)
    assert is_captured(bench, bench.project("clients-of-old/shop"))

    assert f"this project is paused as part of {bank.parent}" in bench.run("status", cwd=bank).stdout
    refused = bench.run("resume", "--project", bank, check=False)
    assert refused.returncode and f"still paused, as part of {bank.parent}" in refused.stderr
    bench.run("resume", "--project", bank.parent)
    assert json.loads((bench.data / "paused.json").read_text())["version"] == 1 and is_captured(bench, bank)


def test_a_paused_repository_covers_those_inside_it_and_their_worktrees(bench, lab):
    core, tree = bench.project("secret/lab/core"), bench.root / "tree"
    for command in (["commit", "--allow-empty", "-m", "First"], ["worktree", "add", str(tree)]):
        who = ["-c", "user.name=Ada", "-c", "user.email=ada@example.test"]
        subprocess.run(["git", *who, *command], cwd=core, env=bench.env, check=True, capture_output=True)
    assert not is_captured(bench, tree) and not is_captured(bench, core)
    assert is_captured(bench, bench.project("secret/laboratory"))


@pytest.mark.parametrize("how", ["edited", "read", "ran"])
def test_a_turn_that_touches_a_paused_project_leaves_nothing_and_the_others_stay(bench, lab, how):
    chat = bench.chat()
    chat.ask("Remember that the shop's codename is Tamarind.")
    chat.edited("shop.py")
    chat.reply("Done.")
    chat.ask(SECRET)
    chat.ran("make Nectarine")
    assert "Nectarine" in everything(bench)
    getattr(chat, how)("sed -i s/3/9/ ../../secret/lab/plan.md" if how == "ran" else lab / "plan.md")
    chat.ran("make Nectarine again")
    chat.reply("The launch of Nectarine has moved.")
    chat.turn("Remember that the till's codename is Quince.")
    stored = everything(bench)
    assert "Nectarine" not in stored and "plan.md" not in stored
    assert len(bench.queued()) == 2 and "Tamarind" in bench.texts("summary")[0]


def test_what_such_a_turn_had_sent_is_erased_in_the_brain(box):
    lab, chat = box.project("secret/lab"), box.setup("claude-code").chat()
    box.run("pause", "--project", lab)
    chat.ask(SECRET)
    chat.edited("Nectarine.py")
    assert {record["kind"] for record in box.memories()} == {"note", "episode", "observation", "summary"}
    chat.edited(lab / "plan.md")
    chat.reply("The launch of Nectarine has moved.")
    assert box.memories() == []
    eventually(lambda: box.files_holding("Nectarine") == [])
    chat.ask("Rename the till to Quince everywhere")
    chat.edited("till.py")
    assert "summary" in {record["kind"] for record in box.memories()}


def test_an_edit_that_only_the_transcript_shows_keeps_its_turn_out_for_good(bench, lab):
    chat = bench.chat()
    chat.turn(SECRET)
    assert bench.queued()
    unreported = ("b" * 20, "Remember that Nectarine has a second plan.", "Done.", lab / "second.md")
    harmless = ("c" * 20, "Remember that the till's codename is Quince.", "Done.", chat.project / "till.py")
    path = transcript(bench, chat, (chat.turn_id, SECRET, "Done.", lab / "plan.md"), unreported, harmless)
    assert "Nectarine" not in imported(bench, path)
    chat.send("SessionEnd", transcript_path=path)
    assert "Nectarine" not in everything(bench) and "Quince" in everything(bench)
    pauses.change(bench.store.folder, without=LAB)
    assert "Nectarine" not in imported(bench, path) and "Quince" in imported(bench, path)


def test_an_import_leaves_out_the_turn_whose_subagent_edited_a_paused_project(bench, lab):
    chat = bench.chat()
    path = transcript(
        bench, chat, ("a", SECRET, "Done.", None), ("b", "Remember that Quince is the till.", "Done.", None)
    )
    call = {"type": "tool_use", "id": "call", "name": "Write", "input": {"file_path": str(lab / "plan.md")}}
    (folder := bench.root / chat.session / "subagents").mkdir(parents=True)
    (folder / "agent-1.jsonl").write_text(json.dumps({"promptId": "a", "message": {"content": [call]}}))
    assert "Nectarine" not in imported(bench, path) and "Quince" in imported(bench, path)


@pytest.mark.parametrize("keeps_ids", [True, False])
def test_a_fork_does_not_bring_in_what_was_said_under_a_pause(bench, lab, keeps_ids):
    parent, fork = bench.chat(project=lab), bench.chat(project=lab)
    parent.turn(SECRET)
    pauses.change(bench.store.folder, without=LAB)
    fork.turn(later := "Remember that the till's codename is Quince.")
    copied = (parent.turn_id if keeps_ids else "another", SECRET, "Done.", None)
    path = transcript(bench, fork, copied, (fork.turn_id, later, "Done.", None))
    fork.send("SessionEnd", transcript_path=path)
    for stored in (everything(bench), imported(bench, path)):
        assert "Nectarine" not in stored and "Quince" in stored
    assert is_captured(bench, lab)
