"""The installed program and Chromium together, as a person uses them."""

import re
import subprocess
from contextlib import contextmanager

from playwright.sync_api import expect

from atlaso.brain.accounts import users
from tests.support.sandbox import PROGRAM, eventually
from tests.support.signin import PASSWORD
from tests.sync.test_binding_rules import denial


@contextmanager
def connecting(box, *arguments):
    """Gives the waiting `atlaso connect`, with the address and the code that it printed."""
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen([PROGRAM, "connect", *arguments], env=box.env, text=True, **streams) as process:
        try:
            printed = ""
            while not (code := re.search(r"\b[A-Z]{4}-[A-Z]{4}\b", printed)):
                line = process.stdout.readline()
                assert line, printed
                printed += line
            yield process, re.search(r"http\S+", printed)[0], code[0]
        finally:
            process.kill()


def test_log_in_approve_revoke_deny_and_restore(site, tab, box):
    users.set_password(site.database, users.named(site.database, "ada"), PASSWORD)
    box.env["ATLASO_KEYRING"] = "0"
    with connecting(box, "--server", site.url, "--tool", "cursor") as (process, address, code):
        tab.goto(address)
        tab.get_by_label("Name").fill("Ada")
        tab.get_by_label("Password").fill("not the password")
        tab.keyboard.press("Enter")
        expect(tab.get_by_role("alert")).to_have_text("The name or the password is wrong.")
        tab.get_by_label("Password").fill(PASSWORD)
        tab.keyboard.press("Enter")
        tab.get_by_label("Code").fill(code.lower())
        tab.keyboard.press("Enter")
        expect(tab.get_by_text("Approving as ada")).to_be_visible()
        tab.get_by_role("button", name="Switch account").click()
        tab.get_by_label("Name").fill("ada")
        tab.get_by_label("Password").fill(PASSWORD)
        tab.keyboard.press("Enter")
        expect(tab.locator(".pairs")).to_contain_text(re.compile(r"New\s*Tool\s*Cursor"))
        tab.get_by_role("button", name="Approve").dblclick()
        assert process.wait(60) == 0, process.stdout.read()
    tab.reload()
    expect(tab.get_by_role("heading", name="Approved")).to_be_visible()
    assert tab.evaluate("document.cookie") == ""

    cursor = box.setup("cursor").chat("cursor")
    cursor.turn("In this repo the staging database listens on port 6543.")
    box.run("sync")
    tab.get_by_role("link", name="See your devices").click()
    tab.get_by_role("button", name="Revoke Cursor").click()
    tab.get_by_role("dialog").get_by_role("button", name="Revoke").click()
    expect(tab.get_by_role("status")).to_have_text("Tool revoked.")
    question = "which port does the staging database listen on?"
    assert "port 6543" not in box.chat("cursor").ask(question)

    for decision, exit_code in (("Deny", 1), ("Approve", 0)):
        with connecting(box, "--tool", "cursor") as (process, address, code):
            tab.goto(f"{address}?user_code={code}")
            expect(tab.get_by_text("Connected before")).to_be_visible()
            expect(tab.get_by_text("You revoked Cursor on this device. Approving lifts that")).to_be_visible()
            tab.get_by_role("button", name=decision).click()
            assert process.wait(60) == exit_code, process.stdout.read()
        assert ("6543" in box.chat("cursor").ask(question)) == (decision == "Approve")

    tab.goto(site.url)
    tab.get_by_role("button", name="Log out").click()
    expect(tab.get_by_role("heading", name="Log in")).to_be_visible()


def test_ui_opens_the_embedded_viewer_once_and_it_shows_real_injections(tab, box, chromium):
    box.setup("claude-code").run("remember", "--personal", "The staging database listens on port 6543.")
    box.run("sync")
    assert "6543" in box.chat().ask("which port does the staging database listen on?")
    link = box.run("ui").stdout.split()[0]

    # Clicked on another site, as in a web terminal: the strict cookie must still take.
    tab.goto(f'data:text/html,<a href="{link}">link</a>')
    tab.get_by_role("link").click()
    expect(tab.get_by_role("link", name="The staging database listens on port 6543.")).to_be_visible()
    assert "key=" not in tab.url
    tab.get_by_role("link", name="Recall").click()
    real = tab.get_by_role("region", name="Last real injections").get_by_role("article").first
    expect(real.get_by_role("heading")).to_have_text("which port does the staging database listen on?")
    expect(real.get_by_role("listitem")).to_contain_text(re.compile(r"Score \d\.\d\d\s*The staging database"))

    tab.get_by_role("link", name="Rules").click()
    tab.get_by_label("New rule").fill("No seeds.")
    tab.get_by_label("Commands to block").fill("make seed")
    tab.get_by_role("button", name="Add rule").click()
    eventually((box.data / "has-binding-rules").exists)  # with no hook or command to set off a sync
    assert "No seeds." in denial(box.chat(), command="make seed")

    with chromium.new_context() as context:
        stranger = context.new_page()
        stranger.goto(link)
        expect(stranger.get_by_role("alert")).to_contain_text("This link was used already")
        stranger.goto(link.partition("/open")[0])
        expect(stranger.get_by_role("heading", name="Open this from your terminal")).to_be_visible()
