"""Sharing, approving and hiding in Chromium."""

from playwright.sync_api import expect

from atlaso.brain.accounts import teams
from tests.brain.teams.conftest import join, leave
from tests.brain.web.test_viewer import in_dialog, press


def test_share_approve_hide_and_leave(site, page):
    teams.configure(site.database, teams.add(site.database, "shop"), needs_approval=True)
    bob = site.user("bob")
    join(site, site.ada, "shop", maintainer=True)
    join(site, bob, "shop")
    site.ada.add("We deploy on Thursdays.", project="p")
    page.goto(site.url)
    press(page, "Share")
    in_dialog(page, "Share with shop")
    expect(page.get_by_text("Shared with shop")).to_be_visible()
    assert "(ada, team shop)" in bob.read("/v1/ambient", project="p", teams=True)["block"]

    page.get_by_role("link", name="Team", exact=True).click()
    bob.ask("/v1/teams/shop/share", ids=[bob.add("The canary is zebrafinch.", project="p")])
    press(page.get_by_role("region", name="Waiting for approval"), "Approve")
    expect(page.get_by_role("region", name="History")).to_contain_text("ada approved a note")
    press(page, "Hide")
    expect(page.get_by_text("Hidden for you", exact=True)).to_be_visible()
    press(page, "Show")
    page.get_by_role("combobox", name="Project").select_option("p")
    press(page, "Start")
    expect(page.get_by_role("button", name="Stop sharing p")).to_be_visible()

    page.get_by_role("link", name="Memories").click()
    expect(page.get_by_text("bob in shop")).to_be_visible()
    leave(site, site.ada, "shop")
    expect(page.locator(".entry > .text")).to_have_text(["We deploy on Thursdays."])
