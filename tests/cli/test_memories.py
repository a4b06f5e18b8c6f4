import json
import re

from tests.support.invented import github_token

PNPM = "We decided that this repo always uses pnpm for installs."


def test_remember_recall_edit_and_forget(shell):
    note = shell.json("remember", "Invoices are rendered by Typst", "--tag", "billing")
    assert shell.json("remember", "-", stdin="\ufeffInvoices are rendered by Typst\r\n")["id"] == note["id"]
    shell.run("remember", "--personal", "I like short commit messages")
    assert shell.texts("recall", "who renders invoices?", "--limit", "1") == [note["text"]]
    assert shell.texts("recent", cwd=shell.box.home) == ["I like short commit messages"]

    shell.run("edit", note["id"].upper(), "Invoices are rendered by Tectonic", "--scope", "personal")
    assert shell.texts("recall", "invoices", cwd=shell.box.home) == ["Invoices are rendered by Tectonic"]
    assert shell.box.files_holding("Typst") == []

    done = shell.run("forget", note["id"], "nosuchid", check=False)
    assert (done.returncode, done.stdout) == (1, "Forgot 1 memory.\n")
    assert "no memory has the id nosuchid" in done.stderr
    assert shell.texts("recent") == ["I like short commit messages"]


def test_commands_scrub_their_text_and_show_no_control_characters(shell):
    token = github_token()
    said = shell.run("remember", f"Publish with {token} \x1b[2J <private>Wombat merger</private> on Fridays").stdout
    shell.run("recall", f"{token} <private>Wombat merger</private> publish")
    assert "on Fridays" in said and "\x1b" not in said
    assert shell.box.files_holding(token) == shell.box.files_holding("Wombat") == []
    assert "caf\\xe9" in shell.run("remember", "café", PYTHONIOENCODING="ascii").stdout
    assert shell.run("scrub", stdin=f"a\n{token}\n").stdout.startswith("a\n[REDACTED")


def test_bad_input_gets_one_line_with_its_cause(shell):
    for arguments, cause in {
        ("remember", " "): "the text is empty",
        ("recall", "x", "--limit", "0"): "limit must be a whole number from 1 to 100",
        ("recent", "--kind", "poem"): "'poem' is not a kind of memory",
        ("edit", "../health", "x"): "not a memory's id",
        ("forget",): "say what to forget",
        ("forget", "--project", "nowhere"): "no memory is from the project nowhere",
        ("import", "missing.jsonl"): "missing.jsonl: No such file",
    }.items():
        [line] = shell.refusal(*arguments).splitlines()
        assert cause in line


def test_why_shows_what_was_given_with_scores(shell):
    shell.chat().turn(PNPM)
    shell.run("sync")
    shell.chat("cursor").ask("Do we use pnpm for installs?")
    [last] = shell.json("why", "-n", "1")
    assert (last["tool"], last["prompt"]) == ("cursor", "Do we use pnpm for installs?")
    assert [(entry["text"], entry["score"] > 0) for entry in last["given"]] == [(PNPM, True)]
    assert f"{last['given'][0]['id']} {PNPM}" in shell.run("why").stdout


def test_a_forgotten_notes_text_is_in_no_file_and_a_transcript_does_not_bring_it_back(shell):
    chat, said = shell.chat(), "We decided that this repo always uses Zanzibar for permissions."
    chat.turn(said, "Zanzibar it is.")
    shell.run("sync")
    shell.chat().ask("Is Zanzibar used for permissions?")
    shell.box.chat("cursor", shell.folder, ATLASO_BANK=shell.bank, ATLASO_CURSOR_RULES_FILE="1").start()
    shell.run("sync")
    [note] = shell.json("recent")
    assert {".db", ".mdc"} <= {path.suffix.removesuffix("-wal") for path in shell.box.files_holding("Zanzibar")}
    forgotten = shell.json("forget", note["id"][:6])
    assert (forgotten["ids"], forgotten["remaining"]) == ([note["id"]], [])
    likely = [mention["id"] for mention in forgotten["mentions"]]
    assert len(likely) == 2 and all(id_ in shell.run("mentions").stdout for id_ in likely)
    assert shell.run("mentions", *(f"--erase={id_}" for id_ in likely)).stdout == "Erased 2 sentences.\n"
    assert shell.box.files_holding("Zanzibar") == []

    transcript = shell.box.root / "chat.jsonl"
    transcript.write_text(json.dumps({"type": "user", "promptId": chat.turn_id, "message": {"content": said}}) + "\n")
    chat.send("SessionEnd", transcript_path=str(transcript))
    shell.run("sync")
    assert shell.box.files_holding("Zanzibar") == [transcript]


def test_a_forget_reaches_an_accepted_plan(shell):
    chat, step = shell.chat(), "Store the permissions in Quillfeather on port 6391."
    chat.turn(f"Implement the following plan:\n\n# Permissions\n1. {step}\n2. Write the migration for existing users.")
    note = shell.json("remember", step)
    shell.run("sync")
    assert step in shell.texts("recent", "--kind", "episode")[0]
    shell.run("forget", note["id"])
    shell.run("sync")
    assert shell.box.files_holding("Quillfeather") == []
    assert "Write the migration" in shell.texts("recent", "--kind", "episode")[0]


def test_forgetting_a_session_or_a_project_spares_the_rest(shell):
    first, second = shell.chat(), shell.chat()
    first.turn("We decided that this repo always uses Quokka for queues.")
    first.send("PostToolUse.shell", tool_input={"command": "quokka migrate"})
    first.ask("Never restart Quokka on a Friday.")
    second.turn(PNPM)
    shell.run("remember", "--personal", "I like tabs")
    assert len(shell.json("forget", "--session", first.session)["ids"]) == 5
    assert shell.box.files_holding("quokka") == []
    assert shell.texts("recent") == ["I like tabs", PNPM]
    shell.run("forget", "--project", ".")
    assert shell.texts("recent", "--kind", "note", "--kind", "summary") == ["I like tabs"]


def test_rules_open_every_session_and_are_written_to_the_projects_files(shell):
    agents = shell.folder / "AGENTS.md"
    agents.write_text("# Ours\n")
    shell.run("rules", "add", "Run make check before each commit")
    shell.run("rules", "add", "--personal", "Answer in Welsh")
    assert "(standing rule): Answer in Welsh" in shell.chat().start()
    shell.run("rules", "sync", "--dry-run")
    assert agents.read_text() == "# Ours\n"
    assert "1 personal rule left out" in shell.run("rules", "sync").stdout
    assert "make check" in agents.read_text() and "Welsh" not in agents.read_text()

    assert "no rule has the id" in shell.refusal("rules", "remove", shell.json("remember", "A note")["id"])
    shell.run("rules", "remove", *(rule["id"] for rule in shell.json("rules", "list")))
    shell.run("rules", "sync")
    assert agents.read_text() == "# Ours\n"


def test_a_pause_stops_capture_and_recall_where_it_applies(shell):
    elsewhere = shell.box.chat(ATLASO_BANK=shell.bank)
    shell.run("remember", "--personal", "I like tabs")
    shell.run("pause", "--project", ".")
    assert "tabs" not in shell.chat().start() and "tabs" in elsewhere.start()
    shell.chat().turn(PNPM)
    shell.run("pause")
    assert "tabs" not in elsewhere.start()
    assert f"Still paused in {shell.project}" in shell.run("resume").stdout
    shell.run("resume")
    shell.run("sync")
    assert "tabs" in shell.chat().start()
    assert shell.texts("recent") == ["I like tabs"]


def test_stats_projects_status_and_cleanup(shell):
    shell.run("sync")
    learned = shell.json("stats")["learned"] + 1  # it counts the other tests' notes too
    old = [{"text": f"Ran {n} {'make ' * 900}", "kind": "observation", "stated_at": "2020-01-01"} for n in range(150)]
    lines = [*old, {"text": "An old note", "stated_at": "2020-01-01"}]
    shell.run("import", "-", stdin="".join(f"{json.dumps(line)}\n" for line in lines))
    shell.chat("cursor").turn(PNPM)
    shell.run("sync")
    before = shell.json("stats")
    assert before["kinds"] == {"observation": 150, "note": 2, "episode": 1}
    assert before["learned"] == learned == sum(day["learned"] for day in before["days"])
    assert re.search(rf"Notes learned +{learned}( +\d+){{7}}\n", shell.run("stats").stdout)
    assert f"*     153  {before['newest'][:10]}  {shell.project}" in shell.run("projects").stdout
    status = shell.json("status")
    assert (status["problems"], status["backlog"], status["tools"]["cursor"]["credential"]) == ([], 0, "own")
    assert status["tools"]["cursor"]["last_capture"] <= status["tools"]["cursor"]["last_upload"]

    assert "Would delete 150 records" in shell.run("cleanup", "--dry-run").stdout
    assert shell.json("cleanup")["removed"] == 150
    after = shell.json("stats")
    assert after["kinds"] == {"note": 2, "episode": 1}
    assert after["disk_bytes"] < before["disk_bytes"] - 1_000_000
