import json
import os
import subprocess
import sys

import pytest
from sqlalchemy import select
from typer.testing import CliRunner

from atlaso.brain.accounts import users
from atlaso.brain.db.schema import metadata
from atlaso.cli import admin
from atlaso.errors import BadInput, NotFound
from tests.support.signin import PASSWORD, ask_for_code, poll, verdict


def run(url, *arguments, stdin=b""):
    done = CliRunner().invoke(admin.app, [*arguments, "--database", url], input=stdin, catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.stdout


def test_a_user_is_added_approves_a_code_and_gets_a_token(brain, database_url):
    assert "No users yet" in run(database_url, "list-users")
    run(database_url, "add-user", "Ada", "--password-stdin", stdin=f"{PASSWORD}\n")
    asked = ask_for_code(brain.client(), label="laptop", restore_tool="cursor")
    said = run(database_url, "approve", asked["user_code"].lower(), "--user", "ADA")
    assert "Approved laptop" in said
    assert "cursor" in said
    issued = run(database_url, "issue-token", "--user", "ada", "--label", "ci").strip()
    for token in (issued, poll(brain.client(), asked).json()["access_token"]):
        assert brain.client(token).get("/v1/me").json()["name"] == "ada"
    (listed,) = json.loads(run(database_url, "list-users", "--json"))
    assert (listed["name"], listed["devices"]) == ("ada", 2)
    assert run(database_url, "list-users").startswith("ada  2 devices")


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
@pytest.mark.parametrize(
    "saved", [b"pass phrase 1", b"\xef\xbb\xbf\r\npass phrase 1\r\n\r\n", "pass phrase 1\r\n".encode("utf-16")]
)
def test_a_password_reads_the_same_however_its_file_was_saved(database, database_url, saved):
    user = users.add(database, "ada", None)
    run(database_url, "set-password", "ada", "--password-stdin", stdin=saved)
    assert users.verify(database, "ada", "pass phrase 1") == user


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_mistakes_are_named(ada, database_url):
    for arguments, stdin, cause in [
        (["add-user", "bo"], b"", "--password-stdin"),
        (["add-user", "bo", "--password-stdin"], b"\n", "0 lines"),
        (["add-user", "bo", "--password-stdin"], b"first line\nsecond line\n", "2 lines"),
        (["add-user", "bo", "--password-stdin"], b"caf\xe9 au lait", "not UTF-8"),
        (["set-password", "bo", "--password-stdin"], PASSWORD, "no user 'bo'"),
        (["approve", "ABCD-EFGH", "--user", "ada"], b"", "unknown, expired or used"),
        (["remove-user", "ada"], b"", "add --yes"),
    ]:
        with pytest.raises((BadInput, NotFound), match=cause):
            run(database_url, *arguments, stdin=stdin)
    assert ada.read("/v1/me")["name"] == "ada"


def test_a_mistyped_database_is_one_line_and_is_not_created(tmp_path):
    command = [sys.executable, "-m", "atlaso", "admin", "list-users", "--database", tmp_path / "typo.db"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stderr.count("\n"), os.listdir(tmp_path)) == (1, 1, [])
    assert "there is no brain at" in done.stderr


def test_removing_a_user_leaves_nothing_of_them_and_all_of_the_others(brain, ada, database_url):
    bo = brain.user("bo")
    ada.add("The zanzibar queue is drained nightly.", project="acme/okapi")
    kept = bo.add("The mail queue is drained hourly.")
    assert "their 1 memory" in run(database_url, "remove-user", "ada", "--yes")

    assert verdict(ada.get("/v1/memories")) == (401, "invalid_token")
    assert [record["id"] for record in bo.recall("when is the queue drained?")] == [kept]
    with brain.database.read() as conn:
        rows = str([conn.execute(select(table)).all() for table in metadata.sorted_tables])
    files = b"".join(file.read_bytes() for file in brain.database.path.parent.iterdir()) if brain.database.path else b""
    assert bo.user_id in rows
    for trace in (ada.user_id, "zanzibar", "okapi"):
        assert trace not in rows
        assert trace.encode() not in files


def test_a_team_is_made_changed_and_removed_and_remove_user_says_what_stays(brain, ada, database_url):
    bob = brain.user("bob")
    run(database_url, "add-team", " Shop ", "--require-approval")
    run(database_url, "set-team", "shop", "--no-approval")
    run(database_url, "add-member", "shop", "ada")
    run(database_url, "add-member", "SHOP", "Bob", "--maintainer")
    for person in (ada, bob):
        person.ask("/v1/teams/shop/share", ids=[person.add(f"From {person.user_id}.", project="p")])
    assert run(database_url, "list-teams") == "shop  2 notes\n  ada\n  bob (maintainer)\n"
    assert "team:" not in run(database_url, "list-users")

    assert "The team shop keeps the 1 note that ada shared" in run(database_url, "remove-user", "ada", "--yes")
    assert "(ada, team shop)" in bob.read("/v1/ambient", project="p", teams=True)["block"]
    another = brain.user("ada")
    run(database_url, "add-member", "shop", "ada")
    left = another.ask("/v1/search", project="p", teams=True)["results"][-1]
    assert (left["author"], another.post("/v1/memories/unshare", json={"ids": [left["id"]]}).status_code) == (
        "ada",
        400,
    )

    run(database_url, "remove-team", "shop", "--yes")
    assert [record["text"] for record in bob.ask("/v1/search", project="p", teams=True)["results"]] == [
        f"From {bob.user_id}."
    ]
