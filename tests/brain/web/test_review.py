"""Where a note came from, and going through new ones."""

import re

from playwright.sync_api import expect

from tests.brain.web import invented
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
    expect(page.locator(".verdict textarea")).to_have_text(["Foxtrot holds.", "Delta holds.", "Echo holds."])
    by_user = {record["text"] for record in site.ada.everything() if record.get("writer") == "user"}
    kept = {record["text"] for record in site.ada.everything() if "kept_at" in record}
    assert by_user == {"Charlie holds!"} and kept == {"Alpha holds.", "Charlie holds!"}
    assert len(site.ada.everything()) == 6

    expect(page.locator(".verdict").first).to_be_focused()
    page.keyboard.press("a")
    page.keyboard.press("Control+Enter")
    expect(page.get_by_role("heading", name="Nothing to review")).to_be_visible()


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
