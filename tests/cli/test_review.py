import json

from atlaso.records import record_of
from tests.support.old_notes import ORDER, QUESTION, old_item
from tests.support.repository import GitRepository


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
