"""Where a note came from, and going through new ones."""

import re
import threading

from playwright.sync_api import expect

from atlaso.brain.memories import Memories, dropping
from tests.brain.web import invented
from tests.brain.web.test_open_pages import add_notes
from tests.brain.web.test_viewer import press
from tests.support.signin import submit


def test_a_note_shows_its_type_writer_and_sources_and_an_episode_its_notes(site, page):
    invented.fill(site.ada, site.database)
    page.goto(site.url)
    expect(page.locator(".entry .facts").first).to_contain_text(re.compile(r"Gotcha.*By the session writer", re.S))
    page.locator(".entry > .text").first.click()
    page.get_by_role("region", name="Sources").get_by_role("link", name="You The checkout tests pass here").click()
    expect(page.get_by_role("heading", name="Episode")).to_be_visible()
    expect(page.get_by_role("region", name="Notes drawn from it")).to_contain_text("Freeze the clock")
    page.get_by_role("link", name="checkout", exact=True).click()
    expect(page.locator(".timeline .turn")).to_have_count(2)


def test_notes_are_kept_mended_and_dropped_by_keyboard_and_a_live_update_loses_no_choice(site, page):
    for name in ("Echo", "Delta", "Charlie", "Bravo", "Alpha"):
        site.ada.add(f"{name} holds.", writer="gate")
    site.ada.add("Written by hand.")
    page.goto(f"{site.url}/review")
    expect(page.locator(".verdict").first).to_be_focused()
    for key in ("y", "d", "e", "Backspace", "!", "Escape", "j", "d", "k", "u"):
        page.keyboard.press(key)
    site.ada.add("Foxtrot holds.", writer="agent")
    expect(page.locator(".verdict")).to_have_count(6)
    expect(page.get_by_role("button", name="Apply: keep 1, mend 1, drop 1")).to_be_visible()
    page.keyboard.press("Control+Enter")
    press(page, "Forget 1 note")
    expect(page.locator(".verdict textarea")).to_have_text(["Foxtrot holds.", "Delta holds.", "Echo holds."])
    by_user = {record["text"] for record in site.ada.everything() if record.get("writer") == "user"}
    kept = {record["text"] for record in site.ada.everything() if "kept_at" in record}
    assert by_user == {"Charlie holds!"} and kept == {"Alpha holds.", "Charlie holds!"}
    assert [record["text"] for record in site.ada.everything() if "forget_at" in record] == ["Bravo holds."]

    expect(page.locator(".verdict").first).to_be_focused()
    page.keyboard.press("a")
    page.keyboard.press("Control+Enter")
    expect(page.get_by_role("heading", name="Nothing to review")).to_be_visible()


def test_choices_survive_paging_and_a_drop_is_confirmed_and_can_be_undone(site, page):
    add_notes(site, 30, writer="gate")
    page.goto(f"{site.url}/review")
    expect(page.locator(".verdict").first).to_be_focused()
    page.keyboard.type("dde!")
    page.get_by_role("link", name="Next").click()
    expect(page.get_by_text("Apply includes 3 from other pages.")).to_be_visible()
    page.get_by_role("link", name="Previous").click()
    expect(page.locator(".verdict textarea").nth(2)).to_have_value("Note 27 holds.!")
    page.get_by_role("link", name="Next").click()
    expect(page.locator(".verdict")).to_have_count(5)
    expect(page.locator(".verdict").first).to_be_focused()
    page.keyboard.press("a")
    press(page, "Apply: keep 5, mend 1, drop 2")
    expect(page.get_by_role("main").get_by_role("listitem")).to_have_text(["Note 29 holds.", "Note 28 holds."])
    page.get_by_role("link", name="Cancel").click()
    assert not any(record.keys() & {"kept_at", "forget_at"} for record in site.ada.everything())

    press(page, "Apply: keep 5, mend 1, drop 2")
    press(page, "Forget 2 notes")
    expect(page.locator(".verdict")).to_have_count(22)
    press(page, "Undo")
    expect(page.get_by_role("status")).to_have_text("Undone. Nothing was forgotten.")
    expect(page.locator(".verdict")).to_have_count(24)
    expect(page.get_by_role("button", name="Apply", exact=True)).to_be_visible()
    assert "Note 27 holds.!" in [record["text"] for record in site.ada.everything()]


def test_a_choice_lapses_when_its_note_changes(site, page):
    id_ = site.ada.add("Port 1.", writer="gate", project="p", missing=["old.py"])
    page.goto(f"{site.url}/review")
    page.get_by_role("radio", name="Drop").check()
    with site.app.state.memories.write(site.ada.user_id) as tx:
        tx.rewrite(tx.one(id_), {"text": "Port 2."})
    expect(page.get_by_text("It now says: Port 2.")).to_be_visible()
    expect(page.get_by_role("radio", name="Later")).to_be_checked()


def test_a_drop_becomes_a_forget_unless_it_is_undone_even_after_a_restart(brain, ada, logged_in, monkeypatch):
    gone, undone, cut_short = (ada.add(f"{name} holds.", writer="gate") for name in ("Alpha", "Bravo", "Charlie"))
    stopped, forgotten = threading.Event(), threading.Event()
    stopped.set()
    Memories(brain.database, brain.retrieval, stopped).drop(ada.user_id, [undone])
    submit(logged_in, "/review/undo", note=undone)
    monkeypatch.setattr(dropping, "UNDO_SECONDS", 0.01)
    Memories(brain.database, brain.retrieval, stopped).drop(ada.user_id, [cut_short])
    brain.app.state.memories.drop(ada.user_id, [gone], forgotten.set)
    assert forgotten.wait(30)
    assert {record["id"] for record in ada.everything()} == {undone, cut_short}
    submit(logged_in, "/review/undo", note=gone)
    assert "Too late" in logged_in.get("/review").text

    earlier = set(threading.enumerate())
    brain.app.state.memories.start()
    for thread in set(threading.enumerate()) - earlier:
        thread.join(30)
    assert [record["id"] for record in ada.everything()] == [undone]


def test_a_page_past_the_end_leads_to_what_waits_and_a_refused_mend_is_shown_again(ada, logged_in):
    id_ = ada.add("Port 1.", writer="gate")
    assert "Port 1." in logged_in.get("/review?page=2", follow_redirects=True).text
    form = {f"seen-{id_}": "stale", f"choice-{id_}": "keep", f"text-{id_}": "Port 3."}
    reply = submit(logged_in, "/review", note=id_, **form)
    assert (reply.status_code, ada.everything()[0]["text"]) == (409, "Port 1.") and "Port 3." in reply.text


def test_a_review_sent_twice_does_no_harm_and_leaves_a_note_that_changed_meanwhile(ada, logged_in):
    kept, changed = ada.add("Kept.\r\nTwo lines.", writer="gate"), ada.add("Port 1.", writer="gate")
    form = dict(re.findall(r'name="(seen-\w+|form_id)" value="(\w+)"', logged_in.get("/review").text))
    form |= {f"choice-{kept}": "keep", f"text-{kept}": "Kept.\r\nTwo lines.", f"choice-{changed}": "drop"}
    ada.patch(f"/v1/memories/{changed}", json={"text": "Port 2."})
    for _ in range(2):
        assert submit(logged_in, "/review", note=[kept, changed], **form).status_code == 303
    assert "changed meanwhile" in logged_in.get("/review").text
    found = {record["id"]: record for record in ada.everything()}
    assert ("kept_at" in found[kept], "edited_at" in found[kept], found[changed]["text"]) == (True, False, "Port 2.")


def test_a_notes_page_shows_its_subject_and_triggers_as_text(ada, logged_in):
    id_ = ada.add("Use libvips.", subject="<b>Images</b>", applies="when", triggers=["<img>"])
    page = logged_in.get(f"/memories/{id_}").text
    assert "&lt;b&gt;Images" in page and "<code>&lt;img&gt;</code>" in page and "When it bears on the work" in page


def test_one_key_accepts_a_proposal_but_none_that_has_only_just_appeared_or_changed(site, page):
    def bound():
        return [(rule["text"], rule.get("blocks")) for rule in site.ada.everything() if rule["kind"] == "rule"]

    site.ada.add("Alpha holds.", writer="gate")
    id_ = invented.propose(site.ada, text="No seeds.")
    page.clock.install()
    page.goto(f"{site.url}/review")
    proposal, accept = page.locator(".proposal"), page.get_by_role("button", name="Accept", exact=True)
    expect(proposal).to_be_focused()
    expect(proposal).to_contain_text(re.compile("Do not run make seed here.*no seeding!.*stopped 3 of 4", re.S))
    for key in ("a", "y", "Enter", "j", "d", "k"):
        page.keyboard.press(key)
    page.clock.pause_at(page.evaluate("Date.now()") / 1000 + 5)
    site.ada.patch(f"/v1/memories/{id_}", json={"details": {"would_block": ["make reset"]}})
    expect(proposal).to_contain_text("make reset")
    for key in "jbbb":
        page.keyboard.press(key)
    expect(accept).to_be_disabled()
    assert bound() == []
    page.clock.run_for(1_000)
    page.keyboard.press("b")
    expect(page.get_by_role("status")).to_have_text("Accepted. It is your rule now.")
    expect(page.get_by_role("button", name="Apply: drop 1")).to_be_visible()
    assert bound() == [("No seeds.", ["make reset"])]


def test_a_proposal_is_decided_only_as_it_was_shown(ada, logged_in):
    def decide(id_, decision, seen=None):
        seen = seen or re.search(rf'id="proposal-{id_}-(\w+)"', logged_in.get("/review").text)[1]
        return submit(logged_in, f"/review/{id_}/{decision}", seen=seen).status_code

    proposed = {"writer": "session", "proposed": "banned", "would_block": ["make seed", "a && b"]}
    ids = {name: ada.add(f"<i>{name}</i>", **proposed) for name in ("accept", "plain", "decline")}
    assert "<i>" not in logged_in.get("/review").text
    assert [decide(id_, name, seen="stale") for name, id_ in ids.items()] == [409] * 3
    assert [decide(id_, name) for name, id_ in ids.items()] == [303] * 3
    assert (
        decide(ids["decline"], "accept", seen="late") == 303 and "no longer proposed" in logged_in.get("/review").text
    )
    found = {record["id"]: record for record in ada.everything()}
    outcomes = [(found[id_]["kind"], found[id_].get("blocks")) for id_ in ids.values()]
    assert outcomes == [("rule", ["make seed"]), ("rule", None), ("note", None)]
    assert not any(record.keys() & {"proposed", "would_block"} for record in found.values())
