"""`sessions`, `show`, `search`, `pin` and `unpin`, and rules that are added twice or synced."""

import json

DECISION = "We decided that this repo always uses Quokka for queues."


def test_a_session_leads_to_its_notes_and_a_note_to_its_source_and_what_it_replaced(shell):
    chat = shell.chat()
    chat.turn("Add VAT to the cart total", "VAT is added in cart.py.")
    chat.turn(DECISION)
    shell.run("sync")
    listed = shell.run("sessions").stdout
    assert "claude-code [2 turns, 1 note" in listed and "Add VAT to the cart total" in listed
    (note,) = [record for record in shell.json("show", listed.split()[0]) if record["kind"] == "note"]
    older = {"client_id": shell.bank, "text": "Queues run on Wombat.\x1b[2J", "replaced_by": note["id"]}
    shell.run("import", "-", stdin=json.dumps(older))
    shown = shell.run("show", note["id"][:5].upper()).stdout
    assert "It replaced:" in shown and "Wombat" in shown and "\x1b" not in shown
    assert f"User: {DECISION}" in shown.partition("Source")[2]
    assert "no memory has the id" in shell.refusal("show", "zzzzzz")


def test_search_reaches_every_project_and_takes_filters(shell):
    shell.run("remember", "Invoices are rendered with Typst.", "--tag", "billing")
    shell.run("remember", "Invoices are mailed by Postmark.", cwd=shell.box.project(f"other/x{shell.bank}"))
    found = shell.run("search", "invoices").stdout
    assert f"[{shell.project}, by you] Invoices are rendered" in found and "Postmark" in found
    assert shell.texts("search", "invoices", "--project", f"x{shell.bank}") == ["Invoices are mailed by Postmark."]
    assert len(shell.json("search", "--tag", "billing", "--kind", "Note", "--since", "2020/1/5")) == 1
    assert "since" in shell.refusal("search", "--since", "03/04/2026")


def test_a_rule_is_there_once_and_taking_it_away_names_the_files_that_still_have_it(shell):
    note = shell.json("remember", "Never push to main.")
    shell.run("pin", note["id"][:6])
    assert "already" in shell.run("rules", "add", "never push to main").stdout
    shell.run("rules", "sync")
    assert "Still in AGENTS.md; run `atlaso rules sync`" in shell.run("unpin", note["id"][:6]).stdout
    shell.run("rules", "add", "Never push to main.")
    (rule,) = [record for record in shell.json("recent") if not record["replaced_by"]]
    assert "Still in AGENTS.md" in shell.run("rules", "remove", rule["id"][:6]).stdout


def test_recent_shows_who_wrote_each_note_and_its_type(shell):
    shell.chat().turn(DECISION)
    shell.run("sync")
    assert f"[project, decision, said by you] {DECISION}" in shell.run("recent").stdout
