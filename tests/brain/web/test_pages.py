"""What the pages read and write, on both databases. No browser is needed."""

import re
import time

from hypothesis import given
from hypothesis import strategies as st

from atlaso.brain.memories import reports
from atlaso.brain.web import memories, rendering, sessions
from atlaso.domain.records import record_id, timestamp
from tests.brain.web import invented
from tests.support.brain import item
from tests.support.signin import submit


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
    for module, size in ((memories, "PAGE_SIZE"), (sessions, "PAGE_SIZE"), (sessions, "TIMELINE_SIZE")):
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
        ({"text": "Hard-won words.", "scope": "project"}, "No project is named."),
        ({"text": "x" * 8001, "scope": "personal"}, "8,001 characters"),
        ({"text": " ", "scope": "personal"}, "The text is empty."),
    ]:
        reply = submit(logged_in, path, **fields)
        assert (reply.status_code, cause in reply.text, fields["text"] in reply.text) == (400, True, True)
    assert submit(logged_in, path, text="x" * 300_000).status_code == 413
    assert ada.everything() == before


def test_a_rule_sent_twice_is_stored_once_and_scrubbed(ada, logged_in):
    key = "ghp_" + "aB3xYz9Qw" * 4
    for _ in range(2):
        submit(logged_in, "/rules", form_id="one", text=f"Push with {key}\r\nonly.", scope="project", project="shop")
    (rule,) = ada.everything()
    assert (rule["kind"], rule["project"]) == ("rule", "shop")
    assert re.fullmatch(r"Push with \S+\nonly\.", rule["text"]) and key not in rule["text"]


def test_history_is_the_whole_family_from_any_member_and_survives_a_loop(brain, ada):
    def restored(name, day, successor):
        fields = {"client_id": name, "restored": True, "replaced_by": successor and record_id(successor)}
        return item(name, captured_at=f"2026-01-0{day}", **fields)

    ada.store(*(restored(*one) for one in [("d", 4, None), ("c", 3, "d"), ("b", 2, "d"), ("a", 1, "b")]))
    ada.store(restored("x", 1, "y"), restored("y", 2, "x"), restored("z", 3, "gone"))
    with brain.database.read() as conn:
        for record in ada.everything():
            told = "".join(step["text"] for step in reports.history(conn, ada.user_id, record))
            assert told == next(family for family in ("dcba", "yx", "z") if record["text"] in family)


def test_projects_and_banks_are_each_named_once(brain, ada):
    brain.user("bo").add("Theirs.", project="b", bank="theirs")
    for project, bank in [("c", None), ("a", "work"), ("c", "work"), (None, None)]:
        ada.add("Mine.", project=project, bank=bank)
    with brain.database.read() as conn:
        assert reports.projects(conn, ada.user_id) == ["a", "c"]
        assert (reports.banks(conn, ada.user_id), reports.latest_project(conn, ada.user_id)) == (["work"], "c")
        assert reports.projects(conn, "nobody") == []


def test_activity_counts_each_day_and_leaves_out_older_ones(brain, ada):
    for days_ago, kind in [(0, "note"), (0, "rule"), (0, "observation"), (2, "summary"), (3, "note")]:
        ada.add(f"A {kind}.", kind=kind, captured_at=timestamp(time.time() - days_ago * 86_400))
    with brain.database.read() as conn:
        assert [day[1:] for day in reports.activity(conn, ada.user_id, 3)] == [(1, 0), (0, 0), (2, 1)]


def test_sessions_are_listed_latest_first_under_their_goal_or_first_note(brain, ada, logged_in):
    invented.fill(ada, brain.database)
    titles = re.findall(r'href="/session\?id=\w+">(.*?)<', logged_in.get("/sessions").text)
    assert [title.split()[0] for title in titles] == ["Find", "Add", "We", "Make"]


@given(st.text(), st.text())
def test_marking_matches_keeps_every_character(text, query):
    assert "".join(rendering.matches(text, query)) == text
