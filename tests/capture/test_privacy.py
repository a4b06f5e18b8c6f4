"""What must stay out of the memory does."""

import json
import resource
import signal

import pytest

from atlaso.errors import BadInput
from atlaso.settings import Settings
from atlaso.transfer.history import items_in
from atlaso.workspace.project import project_named
from tests.support.invented import letters

PNPM = "We decided that this repo always uses pnpm for installs."
PASSWORD, PRIVATE = f"{letters(7)}42!", "Kim Okafor is being let go in May"
CHAT = [
    (f"the staging password is {PASSWORD} - why does login fail?", f"The shell expands the ! in {PASSWORD}."),
    (f"why does the invite fail? <private>{PRIVATE}</private>", f"The cause is that {PRIVATE}, so the invite fails."),
    (f"I typed {PASSWORD} into the login form again", f"The form trims {PASSWORD}, and Okafor wrote it."),
]


def test_what_was_scrubbed_from_a_prompt_stays_out_of_the_rest_of_the_session(bench):
    chat = bench.chat()
    for prompt, reply in CHAT:
        chat.ask(prompt)
        chat.ran(f"./login.sh admin '{PASSWORD}'", f"denied: {PASSWORD}", code=1)
        chat.reply(reply)
    assert len(bench.queued("episode")) == len(bench.queued("observation")) == 3
    assert bench.files_holding(PASSWORD) == bench.files_holding("Okafor") == []


def test_and_out_of_an_import(bench):
    rows = [
        {"type": role, "message": {"content": text}, "cwd": str(bench.root)}
        for turn in CHAT
        for role, text in zip(("user", "assistant"), turn, strict=True)
    ]
    (path := bench.root / "chat.jsonl").write_text("\n".join(map(json.dumps, rows)))
    imported = json.dumps([item for item, _ in items_in(str(path), "claude-code", bench.store, Settings(bench.env))])
    assert "The form trims" in imported and PASSWORD not in imported and "Okafor" not in imported


@pytest.mark.parametrize(
    ("name", "slip"),
    [
        ("config.toml", "auto_capture = flase"),
        ("paused.json", '{"projects": "shop"}'),
        ("paused.json", "{"),
        ("paused.json", '{"Everywhere": true}'),
    ],
)
def test_while_a_switch_cannot_be_read_nothing_is_kept_then_or_later_and_each_chat_says_so(bench, name, slip):
    bench.chat().start()
    (bench.data / name).write_text(slip)
    for chat in (bench.chat(), bench.chat()):
        chat.start()
        assert name in chat.output["systemMessage"]
    chat.turn(PNPM)
    (bench.data / name).unlink()
    (path := bench.root / "chat.jsonl").write_text(json.dumps({"type": "user", "message": {"content": PNPM}}))
    chat.send("SessionEnd", transcript_path=str(path))
    assert bench.queued() == bench.queued("episode") == []


def test_a_prompt_that_cannot_be_written_says_so(bench):
    chat = bench.chat()
    chat.start()
    limits, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, limits[1]))
    try:
        chat.ask(PNPM)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert (
        "this turn is not saved" in chat.output["systemMessage"] and "free some space" in chat.output["systemMessage"]
    )


def test_a_project_is_named_by_its_key_name_folder_or_remote_and_by_nothing_else(bench):
    shop, known = (
        "git.example.test/acme/shop",
        {"git.example.test/a/api", "git.example.test/b/api", "notes-0123456789ab"},
    )
    for typed in (shop, "Shop", "acme/shop/", str(bench.project()), "git@git.example.test:acme/shop.git"):
        assert project_named(typed, {shop, *known}) == shop
    assert project_named("notes", known) == "notes-0123456789ab"
    for typed, cause in (("api", "could be"), ("shp", "no project"), ("", "no project"), ("/no/such", "no project")):
        with pytest.raises(BadInput, match=cause):
            project_named(typed, known)


def test_pause_takes_a_name_from_anywhere_and_refuses_what_it_cannot_resolve(bench):
    bench.chat().start()
    assert bench.run("pause", "--project", "shp", check=False).returncode
    assert "git.example.test/acme/shop" in bench.run("pause", "--project", "shop").stdout
    bench.chat().turn(PNPM)
    assert bench.queued() == []
