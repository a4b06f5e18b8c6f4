"""Every action of the viewer, in Chromium."""

import httpx
from playwright.sync_api import expect

from atlaso.records import record_id, week
from tests.brain.web import invented
from tests.support.brain import item
from tests.support.signin import ask_for_code


def press(within, name):
    within.get_by_role("button", name=name, exact=True).click()


def in_dialog(page, name):
    press(page.get_by_role("dialog"), name)


def stored(site, *fields):
    return [tuple(record[name] for name in fields) for record in site.ada.everything()]


def test_the_newest_come_first_and_search_and_filters_narrow_them(site, page):
    invented.fill(site.ada, site.database)
    page.goto(site.url)
    texts = page.locator(".entry > .text")
    expect(texts.first).to_contain_text("The checkout tests failed on CI")

    page.keyboard.press("/")
    page.keyboard.type("staging\n")
    expect(page.locator("mark")).to_have_text(["staging", "staging"])
    page.get_by_label("Tool").select_option("Cursor")
    press(page, "Search")
    expect(texts).to_contain_text(["Run database migrations"])
    expect(texts).to_have_count(1)

    page.get_by_role("link", name="Clear search and filters").click()
    page.get_by_role("link", name="Older").click()
    expect(page.get_by_text("Page 2")).to_be_visible()
    page.get_by_role("combobox", name="Project").select_option("fernhill/billing-api")
    page.get_by_label("Scope").select_option("Project")
    page.get_by_label("Kind").select_option("Rules")
    page.get_by_label("From").fill("2020-01-01")
    press(page, "Search")
    expect(texts).to_have_text(["Money is always an integer number of cents. Never use a float."])
    page.get_by_label("To", exact=True).fill("2020-01-02")
    press(page, "Search")
    expect(page.get_by_role("heading", name="Nothing matches")).to_be_visible()


def test_edit_change_scope_pin_and_forget(site, page):
    site.ada.add("We deploy on Fridays.", project="shop")
    page.goto(site.url)
    press(page, "Edit")
    page.get_by_label("Text").fill("We never deploy on Fridays.")
    page.get_by_label("Applies to").select_option("Every project")
    in_dialog(page, "Save")
    expect(page.get_by_role("status")).to_have_text("Saved.")
    assert stored(site, "text", "scope", "project") == [("We never deploy on Fridays.", "personal", None)]

    action = site.ada.add("Ran make", project="blog", kind="observation")
    page.reload()
    press(page, "Edit")
    page.get_by_label("Applies to").select_option("blog")
    in_dialog(page, "Save")
    press(page, "Pin as rule")
    site.ada.delete(f"/v1/memories/{action}")
    expect(page.get_by_role("status")).to_have_text("Pinned as a rule.")
    assert stored(site, "kind", "scope", "project") == [("rule", "project", "blog")]
    press(page, "Unpin")

    expect(page.get_by_role("status")).to_have_text("It is a note again.")
    press(page, "Forget")
    in_dialog(page, "Cancel")
    assert stored(site, "kind") == [("note",)]
    press(page, "Forget")
    in_dialog(page, "Forget")
    expect(page.get_by_role("heading", name="No memories yet")).to_be_visible()
    assert stored(site, "text") == []


def test_the_keyboard_alone_is_enough_and_keeps_its_place(site, page):
    site.ada.store(*(item(f"Note {number}.") for number in range(25)))
    page.goto(site.url)
    page.keyboard.press("Tab")
    expect(page.get_by_role("link", name="Skip to the content")).to_be_focused()
    page.get_by_role("link", name="Note 0.").focus()
    for key in ("Tab", "Tab", "Tab", "Enter", "End", "!", "Control+Enter"):
        page.keyboard.press(key)
    expect(page.get_by_role("link", name="Note 0.!")).to_be_in_viewport()
    expect(page.get_by_role("button", name="Edit").last).to_be_focused()
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.get_by_role("button", name="Cancel")).to_be_focused()
    page.keyboard.press("Escape")
    expect(page.get_by_role("dialog")).to_have_count(0)


def test_a_decisions_history_shows_and_a_replacement_is_undone(site, page):
    new = item("We use pnpm.", captured_at="2026-02-01")
    old = item("We use npm.", captured_at="2026-01-01", restored=True, replaced_by=record_id(new["client_id"]))
    site.ada.store(new, old)
    page.goto(site.url)
    page.get_by_role("link", name="We use pnpm.").click()
    history = page.get_by_role("region", name="History")
    expect(history.locator(".text")).to_have_text(["We use pnpm.", "We use npm."])
    expect(history.locator(".badge")).to_have_text(["Current", "Replaced"])
    press(history, "Undo replacement")
    expect(history).to_contain_text("This has not replaced anything")
    assert stored(site, "replaced_by") == [(None,), (None,)]


def test_a_rule_is_added_edited_and_removed_with_scripts_off(site, chromium):
    with chromium.new_context(java_script_enabled=False) as context:
        site.log_in(page := context.new_page())
        page.goto(f"{site.url}/rules")
        page.get_by_label("New rule").fill("Always write tests.")
        press(page, "Add rule")
        press(page, "Edit")
        page.get_by_label("Text").fill("Always write tests first.")
        in_dialog(page, "Save")
        expect(page.get_by_role("status")).to_have_text("Saved.")
        assert "(standing rule): Always write tests first." in site.ada.read("/v1/ambient")["block"]
        press(page, "Forget")
        in_dialog(page, "Forget")
        expect(page.get_by_role("heading", name="No rules yet")).to_be_visible()
    assert site.ada.read("/v1/ambient")["block"] is None


def test_sessions_and_their_timelines_update_live(site, page):
    page.goto(f"{site.url}/sessions")
    expect(page.get_by_role("heading", name="No sessions here yet")).to_be_visible()
    site.ada.add("Goal: Mend the build.\nStopped: It is green.", kind="summary", session="one")
    page.get_by_role("link", name="Mend the build.").click()
    expect(page.get_by_text("Live", exact=True)).to_be_visible()
    expect(page.get_by_text("It is green.")).to_be_visible()
    site.ada.store(item("Ran make", kind="observation", session="one"), item("Use clang.", session="one"))
    expect(page.locator(".timeline .text")).to_have_text(["Ran make", "Use clang."])
    site.app.state.stopping.set()
    expect(page.get_by_text("Offline")).to_be_visible()


def test_a_live_update_never_costs_what_is_being_typed(site, page):
    site.ada.add("The first.")
    page.goto(site.url)
    press(page, "Edit")
    page.get_by_label("Text").fill("Half a thought")
    site.ada.add("The second.")
    expect(page.get_by_role("link", name="The second.")).to_be_visible()
    expect(page.get_by_role("dialog").get_by_label("Text")).to_be_focused()
    page.keyboard.press("Escape")
    expect(page.get_by_role("link", name="The second.")).to_be_visible()
    page.get_by_role("button", name="Edit").last.click()
    expect(page.get_by_role("dialog").get_by_label("Text")).to_have_value("Half a thought")


def test_open_tabs_drop_what_was_forgotten_and_everything_at_log_out(site, page):
    gone, kept = site.ada.add("Quokka one.", kind="rule"), site.ada.add("Quokka two.", kind="rule")
    for path, doomed in (("/?q=quokka", gone), ("/rules", site.ada.add("Quokka three.", kind="rule"))):
        page.goto(site.url + path)
        page.locator(f"#open-edit-{doomed}").click()
        site.ada.delete(f"/v1/memories/{doomed}")
        expect(page.locator(f"[data-memory='{doomed}']")).to_have_count(0)
    page.goto(f"{site.url}/memories/{kept}")
    site.ada.delete(f"/v1/memories/{kept}")
    expect(page.get_by_role("alert")).to_contain_text("There is no memory with that id.")

    site.ada.add("Quokka four.")
    page.goto(site.url)
    other = page.context.new_page()  # it goes with its context
    other.goto(f"{site.url}/devices")
    press(other, "Log out")
    expect(page.get_by_role("heading", name="Log in")).to_be_visible()


def test_recall_shows_what_the_api_would_inject_with_its_score(site, page):
    invented.fill(site.ada, site.database)
    prompt = "which port does the staging database listen on?"
    expected = site.ada.recall(prompt, project=invented.BILLING, mode="inject")
    page.goto(f"{site.url}/recall")
    page.get_by_label("Prompt").fill(prompt)
    page.get_by_label("In project").select_option(invented.BILLING)
    press(page, "Try it")
    given = page.get_by_role("region", name="Would be injected")
    assert "6543" in expected[0]["text"]
    expect(given.locator(".text")).to_have_text([record["text"] for record in expected])
    expect(given.locator(".score")).to_have_text([f"Score {record['score']:.2f}" for record in expected])
    assert "staging" not in page.url
    given.locator(".text").first.click()
    expect(page.get_by_role("heading", name="History")).to_be_visible()
    page.go_back()
    expect(given.locator(".text")).to_have_text([record["text"] for record in expected])
    expect(page.get_by_label("Prompt")).to_have_value(prompt)

    page.get_by_label("Prompt").fill("a poem about otters")
    press(page, "Try it")
    expect(page.get_by_role("heading", name="Nothing would be injected")).to_be_visible()


def test_the_overview_counts_and_revokes(site, page):
    cursor = site.client(site.ada.ask("/v1/device/exchange", tool="cursor")["token"])
    items = [item("One.", "shop"), item("Two.", "shop", kind="observation"), item("Three.")]
    cursor.post("/v1/memories/batch", json={"items": items})
    site.ada.ask("/v1/counts", counter="0123abcd", days=[{"day": week.dates()[0], "blocked": 1_300}])
    page.goto(f"{site.url}/overview")
    stops = page.get_by_role("region", name="This week").get_by_role("figure", name="Calls stopped")
    expect(stops.locator("b")).to_have_text("1,300")
    assert " 1,300; " in stops.get_by_role("img").get_attribute("aria-label")
    expect(page.get_by_role("region", name="By project").get_by_role("listitem")).to_have_text(["shop2", "Personal1"])
    expect(page.locator(".chart title").last).to_contain_text("2 memories, 1 turn or action")
    expect(page.get_by_role("region", name="Connections")).to_contain_text("Last capture just now")
    press(page, "Revoke Cursor on test machine")
    in_dialog(page, "Revoke")
    expect(page.get_by_role("region", name="Connections")).to_contain_text("atlaso connect --tool cursor")
    assert cursor.get("/v1/memories").status_code == 401

    page.get_by_role("link", name="Devices").click()
    press(page, "Sign out test machine")
    in_dialog(page, "Sign out")
    expect(page.get_by_text("Signed out", exact=True)).to_be_visible()
    assert site.ada.get("/v1/memories").status_code == 401


def test_stored_text_is_never_markup(site, page):
    odd = "</textarea></title>\"'><i data-stray>{{ 7 * 7 }} &amp; stray"
    one = site.ada.add(odd, project=odd, session=odd, bank=odd, tool=odd, kind="rule", tags=["manual", odd])
    site.ada.add(f"Goal: {odd}\n{odd}", kind="summary", session=odd)
    code = ask_for_code(site.client(), label=odd)["user_code"]
    for path, query in [
        ("/", {"q": odd}),
        ("/", {"project": odd, "tool": odd}),
        (f"/memories/{one}", {}),
        ("/session", {"id": odd}),
        ("/device", {"user_code": code}),
        *((path, {}) for path in ("/rules", "/sessions", "/overview", "/recall")),
    ]:
        page.goto(str(httpx.URL(site.url + path, params=query)))
        assert odd in page.locator("main").text_content(), path
        assert page.locator("i, [data-stray]").count() == 0, path


def test_a_binding_rule_is_added_lifted_changed_and_unbound(site, page):
    page.goto(f"{site.url}/rules")
    page.get_by_label("New rule").fill("No seeds.")
    page.get_by_label("Commands to block").fill("$ make seed\n\nmake a; make b")
    press(page, "Add rule")
    expect(page.get_by_role("alert")).to_contain_text("Line 3 of the commands must be one command")
    expect(page.get_by_label("Commands to block")).to_have_value("$ make seed\n\nmake a; make b")
    page.get_by_label("Commands to block").fill("$ make seed")
    press(page, "Add rule")
    expect(page.locator(".stops")).to_have_text("Stops make seed")
    page.get_by_role("link", name="Change or lift").click()
    press(page, "Lift")
    expect(page.locator(".stops")).to_contain_text("Lifted make seed until")
    press(page, "End the lift")
    for commands, paths, said, left in (("", "*.lock", "It binds now.", 1), ("", "", "It stays a rule", 0)):
        page.get_by_role("link", name="Change or lift").click()
        page.get_by_label("Commands to block").fill(commands)
        page.get_by_label("Paths to protect").fill(paths)
        press(page, "Save")
        expect(page.get_by_role("status")).to_contain_text(said)
        expect(page.locator(".stops")).to_have_text(["Stops edits of *.lock"] * left)
    assert stored(site, "kind", "text") == [("rule", "No seeds.")]
