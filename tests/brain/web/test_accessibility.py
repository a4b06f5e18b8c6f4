import pytest

from tests.brain.web import invented
from tests.support.signin import ask_for_code

LOOKS = {"desktop": ({"width": 1280, "height": 800}, "light"), "phone": ({"width": 340, "height": 700}, "dark")}
SERIOUS = """axe.run({preload: false, resultTypes: ["violations"]}).then(({violations}) => violations
    .filter(({impact}) => ["serious", "critical"].includes(impact))
    .map(({id, nodes}) => `${id}: ${nodes[0].html}`))"""


@pytest.mark.parametrize("look", LOOKS)
def test_no_page_has_a_serious_violation_or_scrolls_sideways(site, page, axe, look):
    page.set_viewport_size(LOOKS[look][0])
    page.emulate_media(color_scheme=LOOKS[look][1])
    page.add_init_script(axe)
    problems = []

    def check(path=None):
        if path:
            page.goto(site.url + path)
        page.wait_for_load_state()
        found = page.evaluate(SERIOUS)
        if page.evaluate("document.documentElement.scrollWidth > innerWidth"):
            found.append("scrolls sideways")
        problems.extend(f"{page.url}: {problem}" for problem in found)

    check("/")
    ids = invented.fill(site.ada, site.database)
    invented.add_team(site, site.ada, ids)
    site.ada.add("staging_" * 40, project="p" * 200, session="s" * 200)
    invented.propose(site.ada, would_block=["make seed", "deploy_" * 40])
    lifted = site.ada.add(
        "No resets.", kind="rule", blocks=["make reset"], lifted_until="2999-01-01", on_commands=["gh"]
    )
    code = ask_for_code(site.client(), label="x" * 100, tool="cline", restore_tool="cline")["user_code"]
    for path in (
        "/sessions",
        "/session?id=checkout",
        "/rules",
        "/review",
        "/team",
        "/overview",
        "/projects",
        "/devices",
        "/?q=staging+npm&kind=all",
    ):
        check(path)
    check(f"/memories/{lifted}/bind")
    check(f"/memories/{ids[invented.CHAT]}")
    check(f"/memories/{ids[invented.REPLACED]}")
    for action in ("Edit", "Forget"):
        page.get_by_role("button", name=action).click()
        check()
        page.keyboard.press("Escape")
    page.goto(f"{site.url}/recall")
    page.get_by_label("Prompt").fill("which port does the staging database listen on?")
    page.get_by_label("In project").select_option(invented.BILLING)
    page.get_by_role("button", name="Try it").click()
    page.get_by_text("The exact text that the model gets").click()
    check()
    for path in ("/login", "/memories/unknown", "/device?user_code=wrong", f"/device?user_code={code}"):
        check(path)
    page.get_by_role("button", name="Approve").click()
    page.get_by_role("heading", name="Approved").wait_for()
    check()
    assert problems == []
