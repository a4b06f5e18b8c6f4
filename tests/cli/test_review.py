import json
import os
import select
import subprocess

from atlaso.records import record_of
from tests.support.old_notes import ORDER, QUESTION, old_item
from tests.support.repository import GitRepository
from tests.support.sandbox import PROGRAM


def test_notes_follow_the_code_and_a_review_keeps_them(shell):
    repo = GitRepository(shell.folder)
    repo.commit("Start", {"src/tax.py": "# rates\n" * 9, "src/sync.py": "x = 1\n"})
    shell.run("remember", "Rates in src/tax.py are basis points")
    stale = shell.json("remember", "src/sync.py runs before the billing job")["id"]
    assert "src/sync.py" in shell.chat().start() and "Nothing to review" in shell.run("review").stdout
    repo.git("mv", "src/tax.py", "src/vat.py")
    repo.git("rm", "-q", "src/sync.py")
    repo.commit("Tidy")
    shell.run("sync")

    chat = shell.chat()
    briefing = chat.start()
    assert "[src/tax.py is now src/vat.py]" in briefing and "billing" not in briefing
    assert "[may be outdated: src/sync.py is gone]" in chat.ask("what runs before the billing job?")
    assert [(note["id"], note["missing"]) for note in shell.json("review")] == [(stale, ["src/sync.py"])]
    assert "no note has the id" in shell.refusal("review", "--keep", "zzzzzz")
    shell.run("review", "--keep", stale[:6])
    shell.run("sync")
    assert shell.json("review") == [] and "billing" in shell.chat().start()


def test_an_old_guess_is_only_found_by_a_search_until_the_user_keeps_it(shell):
    old = record_of(old_item((ORDER, "project", "user", {"writer": "gate", "bank": shell.bank}), shell.project))
    shell.run("import", "-", stdin=json.dumps({**old, "format": 1}))
    shell.run("sync")

    def blocks():
        return [shell.chat().start(), shell.chat().ask(QUESTION), shell.chat().read("src/ledger.py")]

    assert shell.texts("recall", QUESTION) == [ORDER]
    assert [ORDER in block for block in blocks()] == [False] * 3
    shell.run("review", "--keep", old["id"])
    shell.run("sync")
    assert [ORDER in block for block in blocks()] == [True] * 3


def review_at_a_terminal(shell, keys, **env):
    """Presses each key, with no Enter, until the next question comes. Gives all that was printed."""
    keyboard, terminal = os.openpty()
    options = {"cwd": shell.folder, "env": {**shell.box.env, "ATLASO_BANK": shell.bank, **env}}
    printed = b""
    with subprocess.Popen([PROGRAM, "review"], stdin=terminal, stdout=terminal, stderr=terminal, **options) as process:
        os.write(keyboard, b"a\n")  # typed ahead, so it must count for nothing
        while process.poll() is None:
            if select.select([keyboard], [], [], 0.1)[0]:
                printed += os.read(keyboard, 65_536)
            elif printed.endswith(b"to quit.\r\n"):
                os.write(keyboard, keys[printed.count(b"to quit.") - 1].encode())
    os.close(terminal)
    os.close(keyboard)
    return printed.decode()


def test_one_key_decides_on_a_proposal_but_not_in_an_agents_shell(shell):
    proposed = {"format": 1, "proposed": "banned", "bank": shell.bank}
    lines = [
        json.dumps({**proposed, "text": f"No {name}.", "would_block": [f"make {name}"], "stated_at": f"2026-01-0{day}"})
        for name, day in (("seed", 3), ("reset", 2), ("clean", 1))
    ]
    shell.run("import", "-", stdin="\n".join(lines))
    listed = shell.run("review").stdout
    assert "Would block: make seed" in listed and "atlaso rules accept ID" in listed
    assert "only the user" in review_at_a_terminal(shell, "a", CLAUDE_CODE_CHILD_SESSION="1")
    assert shell.json("review")[0]["proposal"]["blocks"] == ["make seed"]
    review_at_a_terminal(shell, "nap")
    found = [(note["text"], note["kind"], note.get("blocks"), note.get("proposed")) for note in shell.json("recent")]
    assert found == [
        ("No seed.", "note", None, None),
        ("No reset.", "rule", ["make reset"], None),
        ("No clean.", "rule", None, None),
    ]
