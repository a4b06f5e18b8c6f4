"""What a turn leaves as evidence, live and by import."""

import json

from atlaso.notes import statements
from atlaso.records.episodes import split
from atlaso.settings import Settings
from atlaso.transfer.history import items_in

PNPM = "We decided that this repo always uses pnpm for installs."
TYPST = "We decided to render invoices with Typst from now on."
OPTIONS = "Two ways:\n1. Keep sessions in process.\n2. Move them to Valkey."


def imported(bench, name, turns):
    rows = []
    for id_, prompt in turns:
        common = {"sessionId": name, "cwd": str(bench.project()), "gitBranch": "invoices"}
        rows.append({**common, "type": "user", "promptId": id_, "message": {"content": prompt}})
        rows.append({**common, "type": "assistant", "message": {"content": "Done."}})
    (path := bench.root / f"{name}.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return [item for item, _ in items_in(str(path), "claude-code", bench.store, Settings(bench.env))]


def test_an_episode_has_the_exchange_and_its_work_and_a_note_cites_it(bench):
    chat = bench.chat()
    chat.ask(PNPM)
    chat.edited("package.json")
    chat.ran("ls")
    chat.ran("pnpm dedupe 2>&1 | tail -5")
    chat.ran("git commit -am 'Use pnpm'", "[master 1a2b3c4] Use pnpm\n 1 file changed")
    chat.reply("The lock file is now pnpm's.")
    [episode], [note] = bench.queued("episode"), bench.queued()
    assert split(episode["text"]) == (PNPM, "The lock file is now pnpm's.")
    assert (episode["files"], episode["commands"][0], episode["branch"]) == (["package.json"], "pnpm dedupe", "master")
    assert episode["commits"] == ["1a2b3c4 Use pnpm"] and "committed 1a2b3c4 Use pnpm" in bench.texts("observation")[-1]
    assert (note["sources"], note["writer"], note["applies"]) == ([episode["id"]], "gate", "always")


def test_a_note_is_anchored_to_the_files_that_it_names_and_not_to_the_others_of_its_turn(bench):
    chat = bench.chat()
    for prompt in (PNPM, "Never edit api/client.ts by hand."):
        chat.ask(prompt)
        chat.edited("package.json")
        chat.edited("web/api/client.ts")
        chat.reply("Done.")
    assert [note.get("files", []) for note in bench.queued()] == [[], ["web/api/client.ts"]]


def test_an_option_that_the_user_picks_is_in_the_episodes_and_is_no_note(bench):
    chat = bench.chat()
    chat.turn("how should we cache sessions?", OPTIONS)
    chat.turn("the second one", "From now on we always keep sessions in Valkey.")
    assert [OPTIONS in split(text).agent for text in bench.texts("episode")] == [True, False]
    assert bench.queued() == []


def test_chatter_is_skipped_unless_it_answers_a_question(bench):
    chat = bench.chat()
    for turn in (("hi", "Hello!"), ("how should we cache sessions?", OPTIONS), ("the second one",), ("thanks",)):
        chat.turn(*turn)
    assert [split(text).user for text in bench.texts("episode")] == ["how should we cache sessions?", "the second one"]


def test_of_pasted_bulk_only_a_quoted_gist_is_kept(bench):
    log = "".join(f"2026-01-01 12:00:{n:02} INFO served request {n}\n" for n in range(60))
    code = "".join(f"total += line_{n}\n" for n in range(40))
    bench.chat().turn(
        f"why does the worker die?\n```\n{log}KeyError: 'attempt'\n```", f"It lacks a key.\n```\n{code}```"
    )
    assert bench.texts("episode") == [
        "User: why does the worker die?\n > KeyError: 'attempt'\nAgent: It lacks a key.\n […]"
    ]


def test_without_episodes_notes_and_the_summary_are_still_made(bench):
    chat = bench.chat(ATLASO_EPISODES="false")
    chat.ask(PNPM)
    chat.edited("package.json")
    chat.reply("The lock file is now pnpm-lock.yaml.")
    [note], [summary] = bench.queued(), bench.queued("summary")
    assert not bench.queued("episode") and "sources" not in note and "pnpm-lock.yaml" in summary["text"]


def test_a_reply_with_an_unknown_id_does_not_join_the_open_turn(bench):
    chat = bench.chat()
    chat.ask(PNPM)
    chat.send("Stop", prompt_id="another", last_assistant_message="The gateway timed out. " * 10)
    assert [bool(split(text).agent) for text in bench.texts("episode")] == [False, True]


def test_an_import_gives_the_ids_that_hooks_gave_and_a_fork_repeats_no_turn(bench):
    chat = bench.chat()
    chat.turn(PNPM)
    live = {record["client_id"] for record in (*bench.queued(), *bench.queued("episode"))}
    forked = imported(bench, "fork", [(chat.turn_id, PNPM), ("later", TYPST)])
    assert [(item["kind"], item["branch"]) for item in forked if item["kind"] == "episode"] == [("episode", "invoices")]
    assert "pnpm" not in json.dumps(forked)
    assert {item["client_id"] for item in imported(bench, chat.session, [(chat.turn_id, PNPM)])} == live


def test_a_turn_that_a_writer_fails_on_keeps_its_episode_and_blocks_no_other(bench, monkeypatch):
    drafts = statements.drafts_in
    monkeypatch.setattr(statements, "drafts_in", lambda said, *rest: 1 / 0 if said == PNPM else drafts(said, *rest))
    chat = bench.chat()
    chat.turn(PNPM)
    chat.turn(TYPST)
    assert bench.texts() == [TYPST] and len(bench.queued("episode")) == 2
    assert "ZeroDivisionError" in chat.shown
