"""What the pages read and write, on both databases. No browser is needed."""

import re
import time
from contextlib import closing

from hypothesis import given
from hypothesis import strategies as st

from atlaso.brain.accounts import logins
from atlaso.brain.config import Config
from atlaso.brain.web import activity, memories, rendering
from atlaso.records import record_id, timestamp
from atlaso.settings import Settings
from tests.brain.web import invented
from tests.support.brain import LocalBrain, item
from tests.support.signin import ask_for_code, poll, sign_in, submit


def listed(client, path, **query):
    reply = client.get(path, params=query or None)
    assert reply.status_code == 200, reply.text
    return re.findall(r'<a class="text[^>]*href="/memories/(\w+)"', reply.text)


def test_each_filter_narrows_the_list_with_or_without_words(ada, logged_in):
    first = ada.add("Deploy one.", tool="cursor", captured_at="2026-01-10T23:59:00Z")
    second = ada.add("Deploy two.", project="shop", tool="codex", kind="rule", captured_at="2026-01-11")
    third = ada.add("Deploy three.", project="blog", tool="codex", bank="work", captured_at="2026-01-12")
    action = ada.add("Deploy four.", project="shop", kind="observation", captured_at="2026-01-13")
    assert listed(logged_in, "/") == [third, second, first]
    for filters, expected in [
        ({"project": "shop"}, {second}),
        ({"scope": "personal"}, {first}),
        ({"scope": "project"}, {second, third}),
        ({"tool": "codex"}, {second, third}),
        ({"kind": "observation"}, {action}),
        ({"kind": "all"}, {first, second, third, action}),
        ({"since": "2026-01-11"}, {second, third}),
        ({"until": "2026-01-10"}, {first}),
        ({"project": "shop", "tool": "cursor"}, set()),
    ]:
        assert set(listed(logged_in, "/", **filters)) == expected, filters
        assert set(listed(logged_in, "/", q="deploy", **filters)) == expected, filters


def test_pages_follow_each_other_with_no_gap_or_repeat(ada, logged_in, monkeypatch):
    for module, size in ((memories, "PAGE_SIZE"), (activity, "PAGE_SIZE"), (activity, "TIMELINE_SIZE")):
        monkeypatch.setattr(module, size, 2)
    ids = [ada.add(f"Step {n}.", session="a/b?c&d", captured_at=f"2026-01-0{n}") for n in range(1, 6)]
    seen, path = [], "/?scope=personal"
    while path:
        seen += listed(logged_in, path)
        path = "".join(re.findall(r'id="later" href="([^"]+)"', logged_in.get(path).text)).replace("&amp;", "&")
    assert seen == ids[::-1]
    assert [listed(logged_in, "/session", id="a/b?c&d", page=n) for n in (1, 2, 3)] == [ids[3:], ids[1:3], ids[:1]]
    for name in "xy":
        ada.add("Elsewhere.", session=name)
    assert re.findall(r'href="/session\?id=(.*?)"', logged_in.get("/sessions?page=2").text) == ["a%2Fb%3Fc%26d"]


def test_a_bad_address_is_explained_or_ignored(logged_in):
    for path in ("/?page=-1", "/?page=²", "/?page=" + "9" * 5000, "/?q=%00%22*(%FF", "/?project=%00", "/?path=x"):
        assert logged_in.get(path).status_code == 200, path
    for path, cause in [("/?since=soon", "ISO 8601 date"), ("/?kind=gossip", "Kinds"), ("/?scope=all", "Scope")]:
        reply = logged_in.get(path)
        assert (reply.status_code, cause in reply.text) == (400, True), path
    assert logged_in.get("/session?id=%00").status_code == logged_in.get("/memories/%00").status_code == 404


def test_a_refused_edit_changes_nothing_and_hands_the_text_back(ada, logged_in):
    path, before = f"/memories/{ada.add('As it was.')}/edit", ada.everything()
    for fields, cause in [
        ({"text": "Hard-won words.", "scope": "project"}, "none of your projects"),
        ({"text": "x" * 8001, "scope": "personal"}, "8,001 characters"),
        ({"text": " ", "scope": "personal"}, "The text is empty."),
    ]:
        reply = submit(logged_in, path, **fields)
        assert (reply.status_code, cause in reply.text, fields["text"] in reply.text) == (400, True, True)
    assert submit(logged_in, path, text="x" * 3_000_000).status_code == 413
    assert ada.everything() == before


def test_a_rule_sent_twice_is_stored_once_and_scrubbed(ada, logged_in):
    ada.add("An action.", project="shop", kind="observation")
    key = "ghp_" + "aB3xYz9Qw" * 4
    for _ in range(2):
        submit(logged_in, "/rules", form_id="one", text=f"Push with {key}\r\nonly.", scope="project", project="shop")
    rule, _ = ada.everything()
    assert (rule["kind"], rule["project"]) == ("rule", "shop")
    assert re.fullmatch(r"Push with \S+\nonly\.", rule["text"]) and key not in rule["text"]


def test_a_project_is_one_of_the_users_by_its_key_or_the_name_shown(ada, logged_in):
    note = ada.add("A note.", project="github.com/acme/shop")
    assert submit(logged_in, "/rules", text="One.", project="acme/shop").status_code == 303
    assert submit(logged_in, "/rules", text="Two.", project="acme/shpo").status_code == 400
    assert [one["project"] for one in ada.read("/v1/projects")["projects"]] == ["github.com/acme/shop"]
    assert note in listed(logged_in, "/", project="acme/shop")


def test_a_stale_form_does_not_undo_a_newer_edit_and_a_double_click_is_no_conflict(ada, logged_in):
    note = ada.add("Port 1.")
    seen = re.search(r'name="seen" value="(\w+)"', logged_in.get("/").text)[1]
    for _ in range(2):
        assert submit(logged_in, f"/memories/{note}/edit", text="Port 2.", project="", seen=seen).status_code == 303
    reply = submit(logged_in, f"/memories/{note}/edit", text="Port 1, typed late.", project="", seen=seen)
    assert (reply.status_code, "Port 1, typed late." in reply.text) == (409, True)
    assert [record["text"] for record in ada.everything()] == ["Port 2."]


def test_a_second_click_on_approve_forget_or_log_out_shows_success(brain, ada, logged_in):
    asked, note = ask_for_code(brain.client()), ada.add("To go.")
    for decision in ("approve", "approve", "deny"):
        reply = submit(logged_in, "/device", user_code=asked["user_code"], decision=decision)
        assert "is let in as ada" in logged_in.get(reply.headers["Location"]).text
        poll(brain.client(), asked)  # spends the code
    assert [submit(logged_in, f"/memories/{note}/forget").status_code for _ in range(2)] == [303, 303]
    submit(logged_in, "/logout")
    assert logged_in.post("/logout").headers["Location"] == "/login"


def test_a_forget_leads_to_its_likely_mentions_to_erase_or_keep(ada, logged_in):
    ada.add("User: Add VAT.\nAgent: Our biggest customer is Globex. Globex will pay in 2031.", kind="episode")
    note = ada.add("Our biggest customer is Globex, and they pay in 2031.")
    assert submit(logged_in, f"/memories/{note}/forget").headers["Location"] == "/mentions"
    first, second = re.findall(r'action="(/mentions/[\w-]+)/keep"', logged_in.get("/mentions").text)
    submit(logged_in, f"{first}/erase")
    submit(logged_in, f"{second}/keep")
    assert "No likely mentions" in logged_in.get("/mentions").text
    assert [record["text"] for record in ada.everything()] == ["User: Add VAT.\nAgent: Globex will pay in 2031."]


def test_an_unknown_address_gets_a_page_and_a_program_still_gets_json(logged_in):
    for path in ("/nothing", "/memories/a/b/c", "/logout"):
        reply = logged_in.get(path)
        assert (reply.status_code, "There is no page at this address." in reply.text) == (404, True), path
    assert logged_in.get("/v1/nothing").json()["error"] == "not_found"


def test_a_devices_new_name_outlasts_a_sign_in_and_a_removed_one_is_gone(brain, ada, logged_in):
    device = ada.read("/v1/me")["device_id"]
    submit(logged_in, f"/devices/{device}/rename", label="Work laptop")
    token = sign_in(brain, ada.user_id, device_id=device, label="host-1")["access_token"]
    assert [one["label"] for one in brain.client(token).get("/v1/devices").json()["devices"]] == ["Work laptop"]
    assert [submit(logged_in, f"/devices/{device}/remove").status_code for _ in range(2)] == [303, 303]
    assert brain.client(token).get("/v1/me").status_code == 401
    assert "Work laptop" not in logged_in.get("/devices").text


def test_the_last_capture_is_when_the_latest_thing_was_said(ada):
    ada.headers["X-Atlaso-Tool"] = "codex"
    for said in ("2026-01-02T10:00:00Z", "2026-01-05T10:00:00Z", "2025-01-01T00:00:00Z"):
        ada.add(f"Said at {said}.", captured_at=said)
    deadline = time.monotonic() + 20

    def last():
        return [tool["last_capture_at"] for tool in ada.read("/v1/devices")["devices"][0]["tools"]]

    while last() != ["2026-01-05T10:00:00.000Z"]:  # it is recorded in the background
        assert time.monotonic() < deadline, last()
        time.sleep(0.02)


def test_the_embedded_viewer_follows_the_users_patterns_and_recall_settings(tmp_path):
    env = {"ATLASO_SCRUB_PATTERNS": r"EMP-\d{6}", "ATLASO_RECALL_LIMIT": "1"}
    config = Config(settings=lambda: Settings(env, folder=str(tmp_path)))
    with closing(LocalBrain(str(tmp_path / "brain.db"), config)) as brain:
        ada, browser = brain.user("ada"), brain.client()
        browser.get("/open", params={"key": logins.new_link(brain.database, ada.user_id)})
        note = ada.add("A note.")
        submit(browser, "/rules", text="Bill EMP-222222.", project="")
        submit(browser, f"/memories/{note}/edit", text="Ask EMP-333333.", project="")
        assert [record["text"] for record in ada.everything()] == ["Bill [REDACTED].", "Ask [REDACTED]."]
        ada.add("The staging database listens on port 6543.")
        ada.add("The staging database is restored from a nightly dump.")

        def given(**fields):
            page = submit(browser, "/recall", prompt="the staging database", **fields).text
            return page.count('<li class="scored">')

        assert (given(), given(limit=5)) == (1, 2)


def test_history_is_the_whole_family_from_any_member_and_survives_a_loop(brain, ada):
    def restored(name, day, successor):
        fields = {"client_id": name, "restored": True, "replaced_by": successor and record_id(successor)}
        return item(name, captured_at=f"2026-01-0{day}", **fields)

    ada.store(*(restored(*one) for one in [("d", 4, None), ("c", 3, "d"), ("b", 2, "d"), ("a", 1, "b")]))
    ada.store(restored("x", 1, "y"), restored("y", 2, "x"), restored("z", 3, "gone"))
    reports = brain.app.state.reports
    for record in ada.everything():
        told = "".join(step["text"] for step in reports.history(ada.user_id, record))
        assert told == next(family for family in ("dcba", "yx", "z") if record["text"] in family)


def test_projects_and_banks_are_each_named_once(brain, ada):
    brain.user("bo").add("Theirs.", project="b", bank="theirs")
    for project, bank in [("c", None), ("a", "work"), ("c", "work"), (None, None)]:
        ada.add("Mine.", project=project, bank=bank)
    reports = brain.app.state.reports
    assert reports.projects(ada.user_id) == ["a", "c"]
    assert (reports.banks(ada.user_id), reports.latest_project(ada.user_id)) == (["work"], "c")
    assert reports.projects("nobody") == []


def test_activity_counts_each_day_and_leaves_out_older_ones(brain, ada):
    for days_ago, kind in [(0, "note"), (0, "rule"), (0, "observation"), (2, "summary"), (3, "note")]:
        ada.add(f"A {kind}.", kind=kind, captured_at=timestamp(time.time() - days_ago * 86_400))
    reports = brain.app.state.reports
    assert [day[1:] for day in reports.activity(ada.user_id, 3)] == [(1, 0), (0, 0), (2, 1)]


def test_sessions_are_listed_latest_first_under_their_goal_or_first_note(brain, ada, logged_in):
    invented.fill(ada, brain.database)
    titles = re.findall(r'href="/session\?id=\w+">(.*?)<', logged_in.get("/sessions").text)
    assert [title.split()[0] for title in titles] == ["Find", "Add", "We", "Make"]


@given(st.text(), st.text())
def test_marking_matches_keeps_every_character(text, query):
    assert "".join(rendering.matches(text, query)) == text


def test_a_removed_device_comes_back_with_its_revocations(brain, ada, logged_in):
    device = ada.read("/v1/me")["device_id"]
    submit(logged_in, f"/devices/{device}/revoke", tool="cursor")
    submit(logged_in, f"/devices/{device}/remove")
    assert "No devices yet" in logged_in.get("/devices").text and ada.get("/v1/me").status_code == 401
    token = sign_in(brain, ada.user_id, device_id=device)["access_token"]
    (back,) = brain.client(token).get("/v1/devices").json()["devices"]
    assert [(tool["tool"], tool["revoked"]) for tool in back["tools"]] == [("cursor", True)]
