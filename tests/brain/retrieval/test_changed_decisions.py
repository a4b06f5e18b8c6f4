import pytest
from hypothesis import given
from hypothesis import strategies as st

from atlaso.brain.retrieval.language import conflicts
from tests.brain.retrieval.support import PROJECT

NPM, PNPM = "we use npm", "we moved from npm to pnpm"
TYPST = "we dropped WeasyPrint, invoices are rendered with Typst now"
WHICH = "do I install this with npm or pnpm"


def test_a_correction_beats_the_old_fact_and_neither_is_lost(me):
    me.say(NPM)
    me.say(PNPM)
    assert me.given(WHICH) == [PNPM]
    assert me.replaced() == {NPM: PNPM}
    assert me.found("npm") == [PNPM, NPM]


def test_a_prompt_in_the_words_of_the_old_decision_gets_the_new_one(me):
    me.say("invoices are rendered with WeasyPrint from invoice_print.css", TYPST)
    assert me.given("edit invoice_print.css for WeasyPrint") == [TYPST]


@pytest.mark.parametrize(
    ("older", "newer"),
    [
        ("the feed is polled every 5 seconds", "poll the feed every 45 seconds instead of 5"),
        ("All icons come from FontAwesome.", "Swap the icons from FontAwesome for these. For row 1 use Lucide"),
        ("receipts are emailed through Postmark", "we dropped Postmark, receipts are emailed through Resend"),
        ("Wir verwenden Jenkins für die Builds", "Wir sind für die Builds von Jenkins auf Buildkite umgestiegen"),
    ],
)
def test_a_value_given_up_by_name_replaces(me, older, newer):
    me.say(older, newer)
    assert me.replaced() == {older: newer}


@pytest.mark.parametrize(
    ("older", "newer"),
    [
        ("the staging database listens on port 6543", "the staging database now listens on port 7000"),
        (NPM, "we moved to pnpm"),
        ("备份保留7天", "备份改为保留30天"),
    ],
)
def test_a_change_that_does_not_name_the_old_value_only_takes_its_place_on_a_prompt(me, older, newer):
    me.say(older, newer)
    assert me.replaced() == {}
    assert me.given(f"{older}? {newer[-4:]}?") == [newer]
    assert older in me.found(older)


@pytest.mark.parametrize(
    ("older", "newer"),
    [
        ("the staging database listens on port 6543", "the production database listens on port 7432"),
        ("the staging database listens on port 6543", "the production database now listens on port 7432"),
        ("the read timeout is 5 seconds", "raised the write timeout to 20 seconds"),
        ("shard A is on db1.internal", "shard B moved to db7.internal"),
        ("the rate limit is 120 requests a minute", "the rate limit for partners is now 900 requests a minute"),
        ("metrics are served on port 9464", "pprof is served on port 6061, loopback only"),
        ("always run lint step 1", "always run lint step 2"),
        ("测试环境的数据库端口是 6543", "生产环境的数据库端口改为 7432"),
        ("user avatars are stored in S3", "build artifacts moved from S3 to GCS"),
        ("auth is handled by Auth0", "we stopped caching Auth0 tokens in localStorage"),
        (
            "in tests/physics/contacts.py drop make_basic_shapes and load every shape through mesh_loader",
            "next bring tests/physics/swarm.py in line with the new design, and remember it only covers spawning",
        ),
        (NPM, "should we move to pnpm?"),
        (NPM, "we might switch to pnpm next year"),
        (NPM, "we are not moving to pnpm"),
    ],
)
def test_look_alikes_and_mere_plans_replace_nothing(me, older, newer):
    me.say(older, newer)
    assert me.replaced() == {}


def test_when_unsure_both_are_shown_dated_and_newest_first(me):
    older, newer = "sessions are stored in Redis", "sessions are stored in Memcached"
    me.say(older, newer)
    answer = me.api.ask("/v1/recall", q="are sessions stored in Redis", project=PROJECT, mode="inject")
    dated = [line for line in answer["additional_context"].splitlines() if line.startswith("- ")]
    assert [line[11:] for line in dated] == [f"2023-11-16 (user): {newer}", f"2023-11-15 (user): {older}"]
    assert me.replaced() == {}


def test_a_change_that_fits_two_notes_replaces_neither(me):
    me.say("the mail server is on port 2525", "the proxy server is on port 3128", "the server is on port 7000 now")
    assert me.replaced() == {}


def test_a_note_kept_as_given_is_never_replaced_but_comes_second(me):
    me.say(NPM, tags=["manual"])
    me.say(PNPM)
    assert me.replaced() == {}
    assert me.given("do we use npm") == [PNPM, NPM]


def test_the_time_of_saying_counts_and_not_the_time_of_arrival(me):
    me.say(PNPM, day=9)
    me.say(NPM, day=2)
    assert me.replaced() == {NPM: PNPM}


def test_a_decision_can_change_back(me):
    back = "we moved back from pnpm to npm"
    for text in (NPM, PNPM, back):
        me.say(text)
    assert me.replaced() == {NPM: PNPM, PNPM: back}
    assert me.given(WHICH) == [back]


def test_a_change_stays_within_its_project_and_its_user(me, new_reader):
    me.say(NPM)
    me.say(PNPM, project="example.test/acme/blog")
    new_reader().say(PNPM)
    assert me.replaced() == {}
    assert me.given(WHICH) == [NPM]


@pytest.mark.parametrize(
    ("older", "newer"),
    [({"kind": "rule"}, {}), ({}, {"tags": ["source:agent"]}), ({}, {"tags": ["from:import"]})],
)
def test_only_the_users_words_replace_a_note_and_nothing_a_rule(me, older, newer):
    me.say(NPM, **older)
    me.say(PNPM, **newer)
    assert me.replaced() == {}


def test_forgetting_the_correction_brings_the_old_note_back_for_good(me):
    _, correction = me.say(NPM, PNPM)
    assert me.api.delete(f"/v1/memories/{correction['id']}").status_code == 200
    assert me.given(WHICH) == [NPM]
    me.say("we switched from npm to yarn")
    assert me.replaced() == {}


def test_repeats_fold_but_word_order_counts(me):
    results = me.say(
        "We use Postgres, not Redis.", "remember that we use postgres not redis", "We use Redis, not Postgres."
    )
    assert [result["status"] for result in results] == ["added", "duplicate", "added"]
    assert results[1]["id"] == results[0]["id"]
    assert me.given("do we use Postgres or Redis")[0] == "We use Redis, not Postgres."


def test_saying_a_replaced_note_again_is_news(me):
    me.say(NPM, PNPM)
    assert me.say(NPM)[0]["status"] == "added"
    assert me.given(WHICH)[0] == NPM


PIECES = (
    "we use not now instead of from to moved npm pnpm A US 1 5s 02:00 $ % port for , . -> → 改为 ではなく İ ß ' _ @a #b"
)
NOTES = st.lists(st.sampled_from(PIECES.split()) | st.text(max_size=4), max_size=12).map(" ".join)


@given(NOTES, NOTES)
def test_any_two_texts_can_be_compared(older, newer):
    assert conflicts.disputes(older, newer) or not conflicts.overtakes(older, newer)
    assert conflicts.gives_up_a_value(newer) or not conflicts.replaces(older, newer)
    assert not conflicts.replaces(older, f"{newer}?")
