"""An open page, in Chromium: updates leave the user's work alone, and the page follows the login."""

from playwright.sync_api import expect
from sqlalchemy import update

from atlaso.brain.accounts import logins, tables, teams
from tests.brain.teams.conftest import join, leave
from tests.brain.web.test_viewer import in_dialog, press
from tests.support.brain import item
from tests.support.signin import sign_in


def add_notes(site, count, **fields):
    site.ada.store(*(item(f"Note {number} holds.", **fields) for number in range(count)))


def log_in_elsewhere(site, page, user):
    other = page.context.new_page()
    other.goto(f"{site.url}/open?key={logins.new_link(site.database, user.user_id)}")
    expect(other.get_by_role("heading", name="Memories", exact=True)).to_be_visible()


def test_a_draft_in_review_outlasts_its_row_being_pushed_off_and_then_forgotten(site, page):
    add_notes(site, 30, writer="gate")
    page.goto(f"{site.url}/review")
    id_ = page.locator(".verdict").last.get_attribute("data-memory")
    draft = page.locator(f"#review-{id_} textarea")
    draft.fill("Half")
    top = draft.bounding_box()["y"]
    site.ada.add("From a chat.", writer="gate")
    expect(page.locator(".verdict textarea").first).to_have_value("From a chat.")
    page.keyboard.type(" and done")
    expect(draft).to_have_value("Half and done")
    assert abs(draft.bounding_box()["y"] - top) < 2
    expect(page.get_by_role("button", name="Apply: mend 1", exact=True)).to_be_visible()

    site.ada.delete(f"/v1/memories/{id_}")
    expect(draft).to_have_count(0)
    page.keyboard.type(", dude")
    expect(page.get_by_label("What you typed")).to_have_value("Half and done, dude")
    press(page, "Discard")
    page.keyboard.type("dad joked")
    expect(page.get_by_role("button", name="Apply", exact=True)).to_be_visible()


def test_a_dialog_a_selection_and_a_typed_search_outlast_updates(site, page):
    add_notes(site, 30)
    page.goto(site.url)
    page.get_by_label("Search memories").fill("unsent")
    page.get_by_role("button", name="Edit").last.click()
    text = page.get_by_role("dialog").get_by_label("Text")
    text.fill("Half")
    site.ada.add("The second.")
    expect(page.get_by_role("link", name="The second.")).to_be_attached()
    page.keyboard.type(" done")
    expect(text).to_have_value("Half done")
    in_dialog(page, "Cancel")

    page.get_by_role("link", name="Note 5 holds.").select_text()
    site.ada.add("The third.")
    expect(page.get_by_role("link", name="The third.")).to_be_attached()
    assert page.evaluate("getSelection().toString()") == "Note 5 holds."
    expect(page.get_by_label("Search memories")).to_have_value("unsent")


def test_a_removed_member_loses_the_teams_notes(site, page):
    teams.add(site.database, "shop")
    bob = site.user("bob")
    for person in (site.ada, bob):
        join(site, person, "shop")
    bob.ask("/v1/teams/shop/share", ids=[bob.add("The canary is zebrafinch.", project="p")])
    page.goto(f"{site.url}/team")
    page.get_by_role("link", name="zebrafinch").select_text()
    leave(site, site.ada, "shop")
    expect(page.get_by_role("heading", name="You are in no team")).to_be_visible()
    assert "zebrafinch" not in page.content() and not page.get_by_text("Live", exact=True).count()


def test_a_second_login_turns_an_open_tab_into_that_users_and_refuses_the_old_form(site, page):
    bob = site.user("bob")
    bob.add("Bob's rule.", kind="rule")
    page.goto(f"{site.url}/rules")
    token = page.locator("[name=token]").first.input_value()
    page.get_by_label("New rule").fill("Ada's draft.")
    log_in_elsewhere(site, page, bob)
    expect(page.get_by_role("link", name="Bob's rule.")).to_be_visible()
    expect(page.locator(".who span")).to_have_text("bob")
    expect(page.get_by_label("New rule")).to_be_empty()
    assert "Ada's draft" not in page.evaluate("JSON.stringify(sessionStorage)")
    expect(page.get_by_label("What you typed")).to_be_hidden()
    reply = page.request.post(f"{site.url}/rules", form={"token": token, "text": "Ada's draft."})
    assert (reply.status, len(bob.everything())) == (403, 1)


def test_a_draft_outlasts_a_new_login_and_an_expired_one(site, page):
    page.goto(f"{site.url}/rules")
    token = page.locator("[name=token]").first
    old = token.input_value()
    page.get_by_label("New rule").fill("Test first.")
    log_in_elsewhere(site, page, site.ada)
    expect(token).not_to_have_value(old)
    press(page, "Add rule")
    expect(page.get_by_role("link", name="Test first.")).to_be_visible()

    page.get_by_label("New rule").fill("Half a rule")
    with site.database.write() as conn:
        conn.execute(update(tables.logins).values(expires_at=0))
    expect(page.get_by_role("heading", name="Log in")).to_be_visible()
    site.log_in(page)
    page.goto(site.url)
    expect(page.get_by_label("What you typed")).to_have_value("Half a rule")


def test_devices_is_on_a_phones_screen_and_is_live_only_while_updates_arrive(site, page):
    page.set_viewport_size({"width": 320, "height": 640})
    page.goto(f"{site.url}/devices")
    for link in page.get_by_role("navigation", name="Pages").get_by_role("link").all():
        expect(link).to_be_in_viewport(ratio=1)
    press(page, "Rename test machine")
    page.get_by_role("dialog").get_by_label("Name").fill("desk")
    expect(page.locator(".live")).to_have_text("Live")
    page.route("**/devices", lambda route: route.abort())
    sign_in(site, site.ada.user_id, label="new laptop")
    expect(page.locator(".live")).to_have_text("Offline")
    page.unroute("**/devices")
    expect(page.get_by_role("heading", name="new laptop")).to_be_attached()
    expect(page.locator(".live")).to_have_text("Live")
    page.keyboard.type("top\n")
    expect(page.get_by_role("heading", name="desktop")).to_be_visible()


def test_a_draft_outlasts_another_form_of_its_page_and_leaves_the_message_in_sight(site, page):
    site.ada.add("Use tabs.", kind="rule")
    page.goto(f"{site.url}/rules")
    page.get_by_label("New rule").fill("Half a rule")
    press(page, "Unpin")
    expect(page.get_by_label("What you typed")).to_have_value("Half a rule")
    message = page.get_by_role("status").bounding_box()
    assert message["y"] + message["height"] < page.locator(".rescued").bounding_box()["y"]
    press(page, "Discard")
    page.get_by_label("New rule").fill("A whole rule.")
    press(page, "Add rule")
    expect(page.get_by_role("link", name="A whole rule.")).to_be_visible()
    expect(page.get_by_label("What you typed")).to_be_hidden()
    page.get_by_label("New rule").fill("x" * 4001)
    press(page, "Add rule")
    expect(page.get_by_role("alert")).to_contain_text("at most 4,000 bytes")
    press(page, "Unpin")
    expect(page.get_by_label("What you typed")).to_have_value("x" * 4001)


def test_a_mend_on_another_page_is_given_back_after_a_cancelled_apply(site, page):
    add_notes(site, 26, writer="gate")
    page.goto(f"{site.url}/review")
    id_ = page.locator(".verdict").first.get_attribute("data-memory")
    page.locator(".verdict textarea").first.fill("Mended.")
    page.get_by_role("link", name="Next").click()
    expect(page.locator(".elsewhere")).to_contain_text("1 from other pages")
    page.keyboard.press("d")
    page.keyboard.press("Control+Enter")
    page.get_by_role("link", name="Cancel").click()
    expect(page.locator(".elsewhere")).to_contain_text("1 from other pages")
    site.ada.delete(f"/v1/memories/{id_}")
    expect(page.get_by_label("What you typed")).to_have_value("Mended.")
