"""Where each note came from, and the page of projects, in Chromium."""

from playwright.sync_api import expect

from tests.brain.web.invented import BILLING, DOCS, SHOP
from tests.brain.web.test_viewer import in_dialog, press


def test_each_note_says_where_it_came_from_and_review_leads_there(site, page):
    add = site.ada.add
    add("Freeze the clock.", project=SHOP, writer="agent", tool="codex", session="one")
    add("Staging is behind a proxy.", project=SHOP, writer="agent", tool="cursor")
    add("We always use pnpm.", project=SHOP, writer="gate", tags=["source:user", "source:statement"])
    add("Images are WebP.", project=SHOP, tags=["from:import"], imported_from=["docs/<b>.md", "README.md"])
    gone = {"unsaid_at": "2026-03-01T10:00:00.000Z", "unsaid_by": "OLD.md", "replaced_by": "retired", "restored": True}
    retired = add("Images are GIFs.", project=SHOP, tags=["from:import"], **gone)
    page.goto(site.url)
    for words in ("Cursor, chat unknown", "Said by you", "From docs/<b>.md and 1 more"):
        expect(page.get_by_text(words)).to_be_visible()
    expect(page.locator("main")).not_to_contain_text("gate")
    page.get_by_role("link", name="Images are WebP.").click()
    expect(page.locator(".pairs")).to_contain_text("README.md")
    page.goto(f"{site.url}/memories/{retired}")
    expect(page.get_by_text("retired on 2026-03-01 because OLD.md no longer says it")).to_be_visible()

    for name, heading in (("Open the note", "Note"), ("Codex chat", "Freeze the clock.")):
        page.goto(f"{site.url}/review")
        page.get_by_role("listitem").filter(has_text="Codex chat").get_by_role("link", name=name).click()
        expect(page.get_by_role("heading", level=1)).to_have_text(heading)
        expect(page.locator("main")).to_contain_text("Freeze the clock.")


def test_projects_are_listed_renamed_and_merged_and_never_share_a_name(site, page):
    for day, project in enumerate((DOCS, BILLING, SHOP, SHOP), 1):
        site.ada.add(f"Fact number {day}.", project=project, captured_at=f"2026-03-0{day}T10:00:00Z")
    page.goto(f"{site.url}/projects")
    names = page.locator(".project > div > h2")
    expect(names).to_have_text(["fernhill/storefront", "fernhill/billing-api", "fernhill/handbook"])

    def rename(row, name):
        press(page.locator(".project").nth(row), "Rename")
        page.get_by_role("dialog").get_by_label("New name").fill(name)
        in_dialog(page, "Rename")

    for name in (SHOP, "Fernhill/Storefront", "gitlab.com/fernhill/store\u200bfront"):
        rename(2, name)
        expect(page.get_by_role("alert")).to_contain_text(f"There is a project {SHOP} already.")
    rename(2, "Manual")
    expect(names.last).to_have_text("Manual")
    rename(1, DOCS)
    expect(page.get_by_role("alert")).to_contain_text("That was the name of the project Manual.")

    press(page.locator(".project").last, "Merge")
    page.get_by_role("dialog").get_by_label("Into").select_option(SHOP)
    in_dialog(page, "Merge")
    expect(names).to_have_text(["fernhill/storefront", "fernhill/billing-api"])
    page.get_by_role("link", name="3 notes").click()
    expect(page.locator(".entry")).to_have_count(3)
