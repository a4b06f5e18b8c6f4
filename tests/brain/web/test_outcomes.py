"""A form's message says what happened, also when its page was out of date."""

import pytest
from playwright.sync_api import expect

from atlaso.brain.accounts import codes, devices, teams
from tests.brain.teams.conftest import join, leave
from tests.brain.web.test_viewer import in_dialog, press
from tests.support.brain import item
from tests.support.signin import ask_for_code, sign_in


@pytest.fixture
def still(page):
    """A page that gets no live updates, as in a tab that was in the background."""
    page.route("**/events*", lambda route: route.abort())
    return page


@pytest.fixture
def mia(site):
    """She maintains the team `shop`, which needs approval, and ada is a member."""
    teams.configure(site.database, teams.add(site.database, "shop"), needs_approval=True)
    maintainer = site.user("mia")
    join(site, maintainer, "shop", maintainer=True)
    join(site, site.ada, "shop")
    return maintainer


def offer(author, text):
    id_ = author.add(text, project="p")
    author.ask("/v1/teams/shop/share", ids=[id_])
    return id_


def decide(site, maintainer, approved):
    memories = site.app.state.memories
    (waiting,) = memories.team_reports.waiting(memories.team_reports.member(maintainer.user_id, "shop"))
    memories.team_notes.decide(maintainer.user_id, "shop", waiting.id, waiting.seen, approved)


def briefing(api):
    return api.read("/v1/ambient", project="p", teams=True)["block"] or ""


def says(page, words):
    expect(page.get_by_role("status")).to_contain_text(words)


def test_a_late_decision_says_what_was_decided_first(site, mia, still):
    bob = site.user("bob")
    join(site, bob, "shop")
    join(site, site.ada, "shop", maintainer=True)
    for text, first, button, message in [
        ("Alpha.", lambda _: decide(site, mia, False), "Approve", "Nothing changed: it was declined already"),
        ("Bravo.", lambda _: decide(site, mia, True), "Decline", "Nothing changed: it was approved already"),
        ("Charlie.", lambda id_: bob.delete(f"/v1/memories/{id_}"), "Approve", "no longer offered"),
    ]:
        id_ = offer(bob, text)
        still.goto(f"{site.url}/team")
        first(id_)
        press(still, button)
        says(still, message)
        assert (text in briefing(mia)) == (text == "Bravo.")

    mia.ask("/v1/memories/unshare", ids=[mia.read("/v1/memories", teams=True)["deposits"][0]["id"]])
    press(still, "Hide")
    says(still, "had left the team already")
    assert [share["state"] for share in bob.read("/v1/shares")["shares"]] == ["removed", "declined"]

    id_ = offer(bob, "Delta.")
    still.reload()
    bob.patch(f"/v1/memories/{id_}", json={"text": "Echo."})
    press(still, "Decline")
    expect(still.get_by_role("alert")).to_contain_text("Its author has changed this note.")


def test_an_author_is_told_of_a_decline_of_a_withdrawal_and_of_what_a_former_team_keeps(site, mia, page):
    id_ = offer(site.ada, "Deploy on Fridays.")
    page.goto(f"{site.url}/team")
    decide(site, mia, False)
    expect(page.get_by_role("region", name="turned down")).to_contain_text("Deploy on Fridays.")
    page.goto(site.url)
    expect(page.get_by_text("Declined by shop")).to_be_visible()
    press(page, "Share")
    in_dialog(page, "Share with shop")
    says(page, "Offered.")

    def edit(text, warning, message):
        decide(site, mia, True)
        if "left" in warning:
            leave(site, site.ada, "shop")
        page.goto(f"{site.url}/memories/{id_}")
        press(page, "Edit")
        expect(page.get_by_role("dialog")).to_contain_text(warning)
        page.get_by_label("Text").fill(text)
        in_dialog(page, "Save")
        says(page, message)

    edit("Deploy on Mondays.", "withdraws it from shop", "It is withdrawn from your team")
    assert briefing(mia) == ""
    edit("Deploy on Sundays.", "You have left shop", "keeps its copy as it was")
    press(page, "Forget")
    expect(page.get_by_role("dialog")).to_contain_text("You have left shop, so it keeps its copy")
    in_dialog(page, "Forget")
    says(page, "A team that you have left keeps its copy")
    assert "Mondays" in briefing(mia)


def test_a_rule_is_added_once_and_only_if_a_briefing_can_hold_it(site, still):
    def add(text):
        still.get_by_label("New rule").fill(text)
        press(still, "Add rule")

    site.ada.add("Use tabs.")
    still.goto(f"{site.url}/rules")
    add("Use tabs.")
    says(still, "Rule added.")
    add("use  TABS")
    says(still, "That is a rule already.")
    assert briefing(site.ada).lower().count("tabs") == 1
    add("é" * 2001)
    expect(still.get_by_role("alert")).to_contain_text("at most 4,000 bytes")
    expect(still.get_by_label("New rule")).to_have_value("é" * 2001)
    add("one " * 700)
    says(still, "Rule added.")
    add("two " * 800)
    says(still, "a briefing has no room for it")
    expect(still.locator(".entry", has_text="Not given")).to_contain_text(["two two"])
    assert "Use tabs." in briefing(site.ada) and "two" not in briefing(site.ada)

    for text, cause in (("long " * 900, "at most 4,000 bytes"), ("Use tabs!", "says that already")):
        still.goto(f"{site.url}/memories/{site.ada.add(text)}")
        press(still, "Pin as rule")
        expect(still.get_by_role("alert")).to_contain_text(cause)


def test_a_note_that_changed_elsewhere_is_not_reported_as_changed_here(site, still):
    id_ = site.ada.add("Use tabs.")
    path = f"/v1/memories/{id_}"
    still.goto(site.url)
    press(still, "Edit")
    in_dialog(still, "Save")
    says(still, "Nothing changed")
    for kind, button in (("rule", "Pin as rule"), ("note", "Unpin")):
        site.ada.patch(path, json={"kind": kind})
        press(still, button)
        says(still, f"That is a {kind} already.")
    site.ada.store(item("Use spaces.", replaces=[id_]))
    press(still, "Pin as rule")
    expect(still.get_by_role("alert")).to_contain_text("no chat would be given it")
    still.goto(f"{site.url}/memories/{id_}")
    site.ada.delete(path)
    press(still, "Forget")
    in_dialog(still, "Forget")
    says(still, "forgotten already")


def test_a_mention_that_was_kept_is_not_reported_as_erased(site, still):
    site.ada.add("User: Add VAT.\nAgent: Globex will pay in 2031.", kind="episode")
    site.ada.delete(f"/v1/memories/{site.ada.add('Our biggest customer is Globex, and they pay in 2031.')}")
    still.goto(f"{site.url}/mentions")
    site.ada.ask("/v1/mentions", keep=[one["id"] for one in site.app.state.memories.mentions(site.ada.user_id)])
    press(still, "Erase")
    in_dialog(still, "Erase")
    says(still, "Nothing changed")


def test_a_removed_device_keeps_its_revocations_and_its_forms_say_so(site, still):
    user = site.ada.user_id
    device = sign_in(site, user, label="laptop")["device_id"]
    devices.revoke_tool(site.database, user, device, "cursor")
    still.goto(f"{site.url}/devices")
    devices.sign_out(site.database, user, device)
    press(still, "Sign out laptop")
    in_dialog(still, "Sign out")
    says(still, "signed out already")
    press(still, "Remove laptop")
    expect(still.get_by_role("dialog")).to_contain_text("Still revoked if it connects again: Cursor.")
    in_dialog(still, "Remove")
    says(still, "stay revoked")
    expect(still.get_by_role("heading", name="laptop")).to_have_count(0)

    code = ask_for_code(site.client(), label="laptop", device_id=device)["user_code"]
    still.goto(f"{site.url}/device?user_code={code}")
    expect(still.get_by_text("Stays revoked")).to_be_visible()
    codes.decide(site.database, code, user, approved=True)
    press(still, "Deny")
    expect(still.get_by_role("alert")).to_contain_text("You had approved it already")
    back = site.client(sign_in(site, user, device_id=device)["access_token"])
    assert back.post("/v1/device/exchange", json={"tool": "cursor"}).json()["error"] == "tool_revoked"

    still.goto(f"{site.url}/devices")
    devices.remove(site.database, user, device)
    press(still, "Remove laptop")
    in_dialog(still, "Remove")
    says(still, "Nothing changed: that device had been removed.")


def test_a_review_does_not_claim_to_have_kept_a_note_that_is_gone(site, still):
    id_ = site.ada.add("The cache is in /tmp.", project="p", tags=[], writer="agent")
    still.goto(f"{site.url}/review")
    still.keyboard.press("a")
    site.ada.delete(f"/v1/memories/{id_}")
    still.keyboard.press("Control+Enter")
    says(still, "had been forgotten or replaced meanwhile")


@pytest.mark.parametrize("fate", ["forgotten", "replaced"])
def test_a_review_gives_back_the_mend_of_a_note_that_is_gone(site, still, fate):
    ids = [
        site.ada.add(text, project="p", tags=[], writer="agent") for text in ("The port is 1.", "Use Typst.\r\nOnly.")
    ]
    still.goto(f"{site.url}/review")
    still.keyboard.press("a")
    still.locator(f"#review-{ids[0]} textarea").fill("The port is 3.")
    if fate == "replaced":
        site.ada.store(item("The port is 2.", "p", replaces=ids))
    else:
        for id_ in ids:
            site.ada.delete(f"/v1/memories/{id_}")
    still.keyboard.press("Control+Enter")
    expect(still.get_by_role("alert")).to_contain_text("your text was not saved")
    expect(still.get_by_label("What you typed")).to_have_value("The port is 3.")


def test_an_edit_says_that_its_note_was_replaced_meanwhile(site, still):
    id_ = site.ada.add("The port is 1.", project="p")
    still.goto(site.url)
    press(still, "Edit")
    still.get_by_label("Text").fill("The port is 3.")
    site.ada.store(item("The port is 2.", "p", replaces=[id_]))
    in_dialog(still, "Save")
    says(still, "has been replaced, so no agent is given it")


def test_a_rule_in_the_words_of_a_shared_note_says_that_the_team_loses_it(site, mia, still):
    id_ = offer(site.ada, "Use tabs.")
    decide(site, mia, True)
    still.goto(f"{site.url}/rules")
    still.get_by_label("New rule").fill("Use tabs.")
    still.get_by_label("Applies to").select_option("p")
    press(still, "Add rule")
    says(still, "your team has neither until you share it")
    assert briefing(mia) == ""
    still.goto(f"{site.url}/memories/{id_}")
    expect(still.get_by_text("Retired in shop")).to_be_visible()
    press(still.locator(".lone"), "Undo replacement")
    expect(still.get_by_text("Shared with shop")).to_be_visible()


def test_a_dropped_note_is_marked_and_stays_if_it_is_edited_pinned_bound_or_kept(site, still):
    memories, user = site.app.state.memories, site.ada.user_id
    texts = ("Alpha.", "Bravo.", "Charlie.", "Delta.", "Echo.")
    kept, edited, pinned, bound, left = ids = [site.ada.add(text, tags=[], writer="agent") for text in texts]
    still.goto(f"{site.url}/review")
    memories.drop(user, ids)
    still.locator(f"#review-{kept}").get_by_text("Keep").click()
    press(still, "Apply: keep 1")
    says(still, "Done.")
    still.goto(f"{site.url}/memories/{edited}")
    expect(still.get_by_text("Dropped in Review")).to_be_visible()
    press(still, "Edit")
    still.get_by_label("Text").fill("Better.")
    in_dialog(still, "Save")
    says(still, "Saved.")
    site.ada.patch(f"/v1/memories/{pinned}", json={"kind": "rule"})
    still.goto(f"{site.url}/memories/{bound}/bind")
    still.get_by_label("Commands to block").fill("make seed")
    press(still, "Make it binding")
    says(still, "It binds now.")
    assert memories.dropped(user) == [left]
