import json

from atlaso.brain.memories import recalling
from atlaso.recall import render
from atlaso.records import record_id
from tests.support.brain import item


def texts(records):
    return [record["text"] for record in records]


def day(number):
    return f"2026-03-{number:02d}T12:00:00Z"


def test_users_see_and_change_only_their_own(brain, ada):
    bo, sent = brain.user("bo"), item("The vault is in Oslo.", "shop", session="s", kind="note")
    own_id = ada.store(sent)[0]["id"]
    replies = [
        *(bo.ask(path, q="vault Oslo", project="shop") for path in ("/v1/recall", "/v1/search", "/v1/reflect")),
        *(bo.read(path, project="shop", bank="*") for path in ("/v1/memories", "/v1/memories/sync", "/v1/ambient")),
        bo.ask("/v1/search", all_projects=True),
        bo.ask("/v1/memories/get", ids=[own_id]),
        *(
            bo.ask("/v1/memories/forget", **target)
            for target in ({"ids": [own_id]}, {"session": "s"}, {"project": "shop"})
        ),
    ]
    assert own_id not in json.dumps(replies)
    assert (bo.read("/v1/stats")["total"], bo.read("/v1/health")["deposit_count"]) == (0, 0)
    assert bo.read("/v1/projects") == {"projects": []}
    path = f"/v1/memories/{own_id}"
    refused = [bo.delete(path), bo.patch(path, json={"text": "Mine."}), bo.get(f"{path}/timeline")]
    assert [reply.status_code for reply in refused] == [404] * 3
    assert bo.store({**sent, "text": "Bo's own."})[0]["status"] == "added"
    bo.delete(path)
    assert texts(ada.everything()) == [sent["text"]]


def test_banks_are_apart(ada):
    ada.add("The vault is in Oslo.", project="shop")
    ada.add("The vault is in Lima.", project="shop", bank="client-b")
    for bank, cities in ((None, {"Oslo"}), ("client-b", {"Lima"}), ("*", {"Oslo", "Lima"}), ("other", set())):
        replies = [
            *(
                ada.ask(path, q="vault", project="shop", bank=bank)
                for path in ("/v1/recall", "/v1/search", "/v1/reflect")
            ),
            *(
                ada.read(path, project="shop", bank=bank)
                for path in ("/v1/memories", "/v1/memories/sync", "/v1/ambient")
            ),
        ]
        for reply in map(json.dumps, replies):
            assert {city for city in ("Oslo", "Lima") if city in reply} == cities
        assert ada.read("/v1/stats", bank=bank)["total"] == len(cities)


def test_recall_gives_personal_notes_and_the_named_projects(ada):
    personal, shop, _ = (ada.add(f"Lint with ruff {n}.", project=p) for n, p in enumerate((None, "shop", "blog")))
    reply = ada.ask("/v1/recall", q="lint ruff", project="shop", session="another")
    assert {record["id"] for record in reply["results"]} == {personal, shop}
    assert reply["additional_context"] == render.block(reply["results"]).text
    assert all(record["score"] > 0 for record in reply["results"]) and "held_back" not in reply
    assert [record["id"] for record in ada.recall("lint ruff", project="shop", exclude=[personal])] == [shop]


def test_injection_gives_only_what_fits_and_explains_the_rest(ada):
    long = ada.add(f"The staging database listens on port 6543. {'It is backed up nightly. ' * 30}")
    asked = {"q": "which port does the staging database listen on?", "mode": "inject", "explain": True}
    assert [record["id"] for record in ada.recall(**asked)] == [long]
    reply = ada.ask("/v1/recall", max_tokens=60, **asked)
    assert (reply["results"], reply["additional_context"]) == ([], "")
    assert [(held["id"], held["reason"]) for held in reply["held_back"]] == [(long, "no room in the block")]


def test_a_question_at_the_end_of_a_huge_prompt_is_heard(ada):
    ada.add("The staging database listens on port 6543.")
    assert ada.recall(f'{"x " * 500_000} "which" port -- does/staging listen on? \0')


def test_search_filters_with_and_without_words(ada):
    ada.store(
        item("deploy one", "shop", tags=["manual", "Ops"], tool="cursor", session="a", captured_at=day(1)),
        item("deploy two", "shop", tags=["manual", "ops"], tool="codex", kind="rule", captured_at=day(2)),
        item("deploy three", None, tags=["manual", "ops%"], session="a", kind="summary", captured_at=day(3)),
        item("deploy four", "blog", captured_at=day(4)),
    )
    cases = [
        ({}, "one two three"),
        ({"project": None}, "three"),
        ({"all_projects": True}, "one two three four"),
        ({"scope": "project"}, "one two"),
        ({"kinds": ["Rule", "summary"]}, "two three"),
        ({"tool": "cursor"}, "one"),
        ({"session": "a"}, "one three"),
        ({"tags": ["ops"]}, "two"),
        ({"tags": ["ops%", "manual"]}, "three"),
        ({"since": "2026-03-02"}, "two three"),
        ({"until": "2026-03-02"}, "one two"),
        ({"since": day(2), "until": "2026-03-02t13:00:00+01:00"}, "two"),
    ]
    for filters, expected in cases:
        for q in (None, "deploy"):
            found = ada.ask("/v1/search", q=q, order="oldest", **{"project": "shop", **filters})["results"]
            assert " ".join(texts(found)).replace("deploy ", "") == expected, (q, filters)


def test_pages_cover_every_match_once(ada):
    stored = [result["id"] for result in ada.store(*(item(f"deploy step {n}") for n in range(25)))]
    for asked in ({}, {"q": "deploy"}, {"q": "deploy", "order": "newest"}):
        pages = [ada.ask("/v1/search", limit=10, offset=offset, **asked) for offset in (0, 10, 20)]
        assert [page["has_more"] for page in pages] == [True, True, False]
        assert sorted(record["id"] for page in pages for record in page["results"]) == sorted(stored)


def test_the_list_is_newest_first_by_when_it_was_said(ada):
    ada.store(*(item(f"day {n}", captured_at=day(n)) for n in (2, 9, 5)))
    assert texts(ada.read("/v1/memories", limit=2)["deposits"]) == ["day 9", "day 5"]


def test_get_keeps_the_order_asked_for(ada):
    one, two = ada.add("one"), ada.add("two", bank="b")
    assert texts(ada.ask("/v1/memories/get", ids=[two.upper(), "unknown", one, two])["results"]) == ["two", "one"]


def test_a_timeline_follows_the_session_else_the_project(ada):
    in_session = ada.store(*(item(f"s{n}", "shop", session="s", captured_at=day(1 + n // 2)) for n in range(6)))
    loose = ada.add("loose", project="shop", captured_at="2026-03-01T13:00:00Z")
    ada.add("elsewhere", project="blog", captured_at="2026-03-01T14:00:00Z")

    def around(own_id):
        return texts(ada.read(f"/v1/memories/{own_id}/timeline", before=2, after=1)["results"])

    assert around(in_session[2]["id"]) == ["s0", "s1", "s2", "s3"]
    assert around(loose) == ["s0", "s1", "loose", "s2"]


def test_the_briefing_has_rules_notes_and_other_sessions(ada):
    assert ada.read("/v1/ambient", project="shop") == {"block": None, "results": []}
    wanted = [
        item("Never force-push.", kind="rule"),
        item("Run the linter first.", "shop", kind="rule"),
        item("Money is Decimal.", "shop"),
        item("I prefer tabs."),
        item("Goal: mend rounding.", "shop", kind="summary", session="old"),
    ]
    unwanted = [
        item("Goal: this very chat.", "shop", kind="summary", session="now"),
        item("Ran pytest.", "shop", kind="observation"),
        item("A whole turn.", "shop", tags=["manual", "transcript"]),
        item("Money is float.", "shop", restored=True, replaced_by=record_id(wanted[2]["client_id"])),
        item("Another project's rule.", "blog", kind="rule"),
        {"client_id": "lost", "text": "A note of no known project.", "tags": ["scope:project"]},
    ]
    ada.store(*wanted, *unwanted)
    reply = ada.read("/v1/ambient", project="shop", session="now")
    assert sorted(texts(reply["results"])) == sorted(texts(wanted))
    assert reply["block"] == render.block(reply["results"]).text
    assert texts(ada.read("/v1/ambient")["results"]) == ["Never force-push.", "I prefer tabs."]


def test_a_key_decision_outlasts_a_run_of_minor_notes_within_the_budget(ada):
    ada.add("Money is Decimal.", project="shop", captured_at=day(1))
    ada.store(*(item(f"Widget {n} got a new label.", "shop", tags=[], captured_at=day(2)) for n in range(60)))
    block = ada.read("/v1/ambient", project="shop", max_tokens=100)["block"]
    assert "Money is Decimal." in block and "Widget 59" in block and len(block) <= 400


def test_a_key_note_is_looked_for_only_among_the_latest(ada, monkeypatch):
    ada.add("Dates are UTC.", project="shop", captured_at=day(1))
    ada.add("Money is Decimal.", project="shop", captured_at=day(2))
    minor = [
        item(f"Widget {n} got a label.", "shop", tags=[], captured_at=day(3)) for n in range(recalling.LATEST_NOTES)
    ]
    ada.store(*minor)
    monkeypatch.setattr(recalling, "KEY_NOTES_AMONG", len(minor) + 1)
    block = ada.read("/v1/ambient", project="shop")["block"]
    assert "Money is Decimal." in block and "Dates are UTC." not in block


def test_reflect_tells_the_story_in_order_with_ids(ada):
    new = ada.add("We install with pnpm.", captured_at=day(9))
    old = ada.add("We install with npm.", captured_at=day(1), restored=True, replaced_by=new)
    ada.add("Lunch is at noon.")
    assert ada.ask("/v1/reflect", q="install")["digest"].splitlines() == [
        f"- [{old[:6]}] 2026-03-01 (user, replaced since): We install with npm. [{old}, replaced by {new}]",
        f"- [{new[:6]}] 2026-03-09 (user): We install with pnpm. [{new}]",
    ]


def test_stats_and_projects_count_what_is_there(ada):
    ada.store(
        item("a", "shop", tool="cursor", captured_at=day(1), replaced_by="somewhere"),
        item("b", "shop", tool="cursor", kind="rule", captured_at=day(2)),
        item("c", "blog", bank="b", captured_at=day(3)),
        item("d", captured_at=day(4)),
    )
    assert ada.read("/v1/stats", bank="*") == {
        "total": 4,
        "kinds": {"note": 3, "rule": 1},
        "scopes": {"project": 3, "personal": 1},
        "tools": {"cursor": 2, "none": 2},
        "banks": {"default": 3, "b": 1},
        "replaced": 1,
        "oldest": "2026-03-01T12:00:00.000Z",
        "newest": "2026-03-04T12:00:00.000Z",
    }
    assert ada.read("/v1/projects", bank="*")["projects"] == [
        {"project": "blog", "count": 1, "last_stated_at": "2026-03-03T12:00:00.000Z"},
        {"project": "shop", "count": 2, "last_stated_at": "2026-03-02T12:00:00.000Z"},
    ]
    health = ada.read("/v1/health")
    assert (health["deposit_count"], health["pending"], health["embedding"]) == (
        4,
        0,
        {"model": "none", "state": "off"},
    )
