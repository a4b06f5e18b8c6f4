import json
import sqlite3
import time

import pytest

from atlaso.binding import accepting
from atlaso.errors import BadInput
from atlaso.records import timestamp
from atlaso.store import pauses, revocations
from atlaso.transfer import jsonl
from tests.support.brain import item
from tests.sync.rig import OFFLINE, PROJECT

REASON = "Never run the seeds: they wipe the shared data."


def denial(chat, tool="Bash", **given):
    chat.send("preToolUse" if chat.tool == "cursor" else "PreToolUse", tool_name=tool, tool_input=given)
    nested = chat.output.get("hookSpecificOutput", {})
    assert {nested.get("permissionDecision"), chat.output.get("permission")} <= {None, "deny"}
    return nested.get("permissionDecisionReason") or chat.output.get("agent_message") or ""


def add(device, commands=("make seed",), globs=()):
    return device.ask("add_rule", text=REASON, personal=False, commands=list(commands), globs=list(globs))["record"][
        "id"
    ]


def test_from_the_command_line_to_each_hook_with_and_without_the_daemon(box):
    box.setup("claude-code", "cursor")
    shop, blog = box.project(), box.project("acme/blog")
    (shop / "src/generated").mkdir(parents=True)
    (shop / "link").symlink_to(shop / "src/generated")
    said = box.run("rules", "add", REASON, "--block", "make seed", "--protect", "generated", cwd=shop / "src")
    assert "stops `make seed`, edits of src/generated" in said.stdout and not said.stderr
    id_ = box.json("rules", "list", cwd=shop)[0]["id"]
    box.run("remember", "Use --paginate, or only 30 come.", "--on-command", "gh api", cwd=shop)
    chat = box.chat()
    chat.ask("set up the database")
    assert REASON in denial(chat, command="cd api && make seed") and id_[:6] in chat.output["systemMessage"]
    assert REASON in denial(box.chat("cursor"), "Shell", command="make seed")
    assert not denial(chat, command="make test") and not chat.output
    for path in ("src/generated/new/api.ts", "docs/../src/generated/api.ts", "link/api.ts"):
        assert denial(chat, "Write", file_path=str(shop / path))
    assert denial(chat, command="cd src && apply_patch <<'E'\n*** Update File: generated/api.ts\nE")
    assert not denial(chat, "Write", file_path=str(shop / "src/app.ts"))
    assert not denial(chat, command=f"cd '{blog}' && make seed")
    elsewhere = box.chat(project=blog)
    assert not denial(elsewhere, command="make seed") and denial(elsewhere, command=f"cd '{shop}'; make seed")
    assert denial(elsewhere, "Edit", file_path=str(shop / "src/generated/api.ts"))

    call = {"tool_name": "Bash", "tool_input": {"command": "gh api repos/a/b/pulls"}}
    assert "--paginate" in chat.send("PreToolUse", **call) and not chat.ran("gh api repos/a/b/pulls")

    assert "terminal of their own" in denial(chat, command=f"atlaso rules lift {id_[:6]}")
    assert not denial(chat, command="atlaso rules list")
    assert "only the user" in box.run("rules", "lift", id_, check=False, CLAUDE_CODE_CHILD_SESSION="1").stderr
    assert "--for must be" in box.run("rules", "lift", id_, "--for", "soon", check=False).stderr
    assert "lifted until" in box.run("rules", "lift", id_, "--for", "1h 30 min").stdout
    assert not denial(chat, command="make seed")
    box.run("rules", "bind", id_)
    box.run("stop")
    assert denial(chat, command="make seed")
    box.run("rules", "remove", id_, cwd=shop)
    box.run("stop")
    assert not denial(chat, command="make seed") and not (box.data / "has-binding-rules").exists()


def test_a_rule_is_made_and_lifted_offline_and_then_reaches_another_device(device, new_device, network, ada):
    other = new_device().connect(ada)
    network.fault = OFFLINE
    id_ = add(device)
    assert denial(device.chat(), command="make seed")
    device.ask("bind", id_=id_, commands=["make reset"], globs=[])
    assert denial(device.chat(), command="make reset")
    network.fault = None
    device.sync()
    other.sync()
    assert denial(other.chat(), command="make reset")
    network.fault = OFFLINE
    other.ask("lift", id_=id_, seconds=60)
    assert not denial(other.chat(), command="make seed")
    network.fault = None
    other.sync()
    device.sync()
    assert not denial(device.chat(), command="make seed")
    device.copy.put([{**device.copy.get([id_])[0], "lifted_until": timestamp(time.time() - 1)}])
    assert denial(device.chat(), command="make seed")


def test_an_unpinned_rule_does_not_bind_again_when_it_is_pinned(device):
    id_ = add(device)
    for pinned in (False, True):
        device.ask("pin", ids=[id_], pinned=pinned)
        assert not denial(device.chat(), command="make seed")


def test_it_holds_under_a_pause_and_a_held_lock_but_not_for_a_revoked_tool(bench):
    bench.outbox.add(item(REASON, kind="rule", blocks=["make seed"]), None)
    pauses.write(str(bench.data), pauses.Pauses(everywhere=True))
    assert denial(bench.chat(), command="make seed")
    bench.store.db.close()
    with sqlite3.connect(bench.data / "outbox.db", isolation_level=None) as other:
        other.execute("BEGIN IMMEDIATE")
        assert denial(bench.chat(), command="make seed", cwd=str(bench.project()))
    other.close()
    assert not denial(bench.chat(ATLASO_DISABLED="1"), command="make seed")
    revocations.record(str(bench.data), "claude-code", None)
    assert not denial(bench.chat(), command="make seed")


def test_when_the_check_fails_the_call_goes_ahead_and_the_user_is_told(bench):
    bench.outbox.add(item(REASON, kind="rule", blocks=["make seed"]), None)
    (bench.data / "has-binding-rules").touch()
    (bench.data / "copies").mkdir(exist_ok=True)
    (bench.data / "copies/embedded.db").write_bytes(b"damaged" * 1_000)
    chat, cursor = bench.chat(), bench.chat("cursor")
    assert not denial(chat, command="make seed") and "without a check" in chat.shown
    assert not denial(cursor, "Shell", command="make seed") and "without a check" in cursor.ask("go on")


def test_no_tool_can_make_change_or_end_one(device, network):
    id_ = add(device)
    device.chat().turn("hello there")
    device.ask("status", tool="claude-code")
    device.ask("recall", tool="claude-code", query="seeds", limit=1)
    rule = device.copy.get([id_])[0]
    with network.brain.client(device.token("claude-code")) as tool:
        as_the_user = {"kind": "rule", "writer": "user", "project": PROJECT}
        attempts = [
            item("Mine.", blocks=["ls"], **as_the_user),
            item("Off.", rebinds=id_, **as_the_user),
            item("Off.", retires=id_, **as_the_user),
            item("Seeds are fine.", replaces=[id_], **as_the_user),
            {**item("Seeds are fine.", **as_the_user), "client_id": rule["client_id"], "revision": 99},
        ]
        results = tool.post("/v1/memories/batch", json={"items": attempts}).json()["results"]
        assert {result["status"] for result in results} <= {"invalid", "rejected"}
        assert tool.patch(f"/v1/memories/{id_}", json={"kind": "note"}).is_client_error
        assert tool.delete(f"/v1/memories/{id_}").is_client_error
        assert tool.post("/v1/memories/forget", json={"project": PROJECT}).is_client_error
    for operation, arguments in (("lift", {"seconds": 60}), ("unbind", {})):
        with pytest.raises(BadInput, match="only the user"):
            device.ask(operation, tool="claude-code", id_=id_, **arguments)
    device.sync()
    assert REASON in denial(device.chat(), command="make seed") and not denial(device.chat(), command="ls")


def test_an_imported_rule_binds_only_once_it_is_accepted(device, tmp_path):
    line = {"text": REASON, "kind": "rule", "writer": "user", "blocks": ["make seed"], "format": 1}
    (tmp_path / "export.jsonl").write_text(json.dumps(line))
    with (tmp_path / "export.jsonl").open("rb") as file:
        (imported,) = jsonl.read(file, jsonl.Defaults("project", PROJECT, None, ()))
    device.outbox.add(imported, None, bulk=True)
    device.sync()
    assert not denial(device.chat(), command="make seed")
    device.ask("accept_rule", id_=next(device.copy.records())["id"])
    assert denial(device.chat(), command="make seed")


def test_a_tools_note_that_is_bound_before_it_was_sent_arrives_as_a_rule(device, network, ada):
    network.fault = OFFLINE
    id_ = device.queue(REASON, project=PROJECT, branch="spike")
    device.ask("bind", id_=id_, commands=["make seed"], globs=[])
    network.fault = None
    device.sync()
    assert [(rule["kind"], rule["blocks"]) for rule in ada.everything()] == [("rule", ["make seed"])]
    assert "branch" not in ada.everything()[0]


def test_a_proposal_that_changed_since_it_was_shown_is_not_accepted(device, ada):
    id_ = ada.add(REASON, project=PROJECT, proposed="banned", would_block=["make seed"])
    shown = accepting.version(device.ask("review", new=False)[0]["record"])
    ada.patch(f"/v1/memories/{id_}", json={"details": {"would_block": ["make"]}})
    with pytest.raises(BadInput, match="changed since it was shown"):
        device.ask("accept_rule", id_=id_, seen=shown)
    assert not denial(device.chat(), command="make seed")
