import pytest
from hypothesis import given
from hypothesis import strategies as st

from atlaso.language import changes
from tests.brain.retrieval.support import PROJECT

NPM, PNPM = "we use npm", "we moved from npm to pnpm"
TYPST = "we switched from WeasyPrint to Typst"
WHICH = "npm or pnpm?"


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
        ("In this repo, we always use npm for installs.", "We’ve switched from `npm` to `pnpm` because it is faster."),
        ("The docs are hosted on S3", "we moved the docs from S3 to Pages"),
        ("CI runs on GitHub Actions", "From now on, use Buildkite instead of GitHub Actions."),
        ("CI runs on Jenkins", "Use GitHub Actions instead of Jenkins"),
        ("Sessions are stored in Redis", "Remember: we no longer use Redis"),
        ("Sessions are stored in Redis", "We don't use Redis anymore, we use Valkey"),
        ("We use Node 18", "we use Node 22 now, not Node 18 any more"),
        (PNPM, "we moved from pnpm to bun"),
        ("Usamos npm", "Cambiamos de npm a pnpm"),
        ("Usamos Jenkins para la integración continua", "Ya no usamos Jenkins"),
        ("Sempre usamos npm", "Agora usamos pnpm em vez de npm"),
        ("Nous utilisons npm", "Nous sommes passés de npm à pnpm"),
        ("On utilise Ansible", "Nous n'utilisons plus Ansible"),
        ("Wir verwenden Jenkins für die Builds", "Wir sind für die Builds von Jenkins auf Buildkite umgestiegen"),
        ("Wir nutzen npm", "Wir nutzen jetzt pnpm statt npm"),
        ("Мы используем npm", "Мы перешли с npm на pnpm"),
        ("我们用npm安装依赖", "我们已经从npm迁移到pnpm了。"),
        ("缓存使用 Redis", "我们不再使用 Redis"),
        ("npmを使います", "npmからpnpmに移行しました。"),
        ("テストはJestを使う", "今後はJestの代わりにVitestを使います"),
    ],
)
def test_a_value_given_up_by_name_replaces(me, older, newer):
    me.say(older, newer)
    assert me.replaced() == {older: newer}


@pytest.mark.parametrize(
    ("older", "newer"),
    [
        (NPM, "we moved to pnpm"),
        ("the staging database listens on port 6543", "the staging database now listens on port 7000"),
        # Another subject
        ("Backups go to S3", "we moved the docs from S3 to Pages"),
        ("Backups of the docs go to S3", "we moved the docs from S3 to Pages"),
        ("We use S3", "For the docs, we switched from S3 to Pages"),
        ("We use S3", "We switched from S3 to Pages. Only for the docs."),
        ("Wir nutzen S3", "Wir nutzen für Docs Pages statt S3"),
        ("备份使用S3", "文档从S3迁移到Pages"),
        ("Retry 5 times", "use 45 instead of 5"),
        ("The app uses React Native", "we switched from React to Vue"),
        ("We use npm-check", PNPM),
        ("We use C#", "we no longer use C"),
        ("The rate limit is 100 requests a minute", "use httpx instead of requests"),
        # It says more, or agrees already
        ("We use Redis and Postgres", "we no longer use Redis"),
        ("We use npm. Tag releases.", PNPM),
        ("never use npm", PNPM),
        ("Don't use npm", "we no longer use npm"),
        ("不要用npm", "我们不再使用npm"),
        ("pnpm wraps npm", PNPM),
        ("use yarn instead of npm", PNPM),
        ("we no longer use npm", PNPM),
        # Nothing was decided
        (NPM, "have we moved from npm to pnpm?"),
        (NPM, "we might use pnpm instead of npm"),
        (NPM, "if we switched from npm to pnpm"),
        (NPM, "they switched from npm to pnpm"),
        (NPM, "we haven't switched from npm to pnpm"),
        (NPM, "never use pnpm instead of npm"),
        (NPM, "we switched from npm to pnpm and back to npm"),
        ("npmを使います", "npmからpnpmに移行したい"),
    ],
)
def test_anything_less_replaces_nothing(older, newer):
    change = changes.change_in(newer)
    assert not (change and changes.ends(change, older))


def test_when_unsure_both_are_shown_dated_and_newest_first(me):
    older, newer = "sessions are stored in Redis", "sessions are stored in Memcached"
    me.say(older, newer)
    answer = me.api.ask("/v1/recall", q="are sessions stored in Redis", project=PROJECT, mode="inject")
    dated = [line for line in answer["additional_context"].splitlines() if line.startswith("- ")]
    assert [line[11:] for line in dated] == [f"2023-11-16 (user): {newer}", f"2023-11-15 (user): {older}"]
    assert me.replaced() == {}


def test_a_note_of_the_session_writer_is_replaced_only_if_it_is_about_that_one_thing(me):
    short, whole = "Installs use npm.", "Installs use npm, and the lock file is committed. CI caches it by its hash."
    me.say(short, whole, writer="session")
    me.say(PNPM)
    assert me.replaced() == {short: PNPM}


def test_a_change_on_a_branch_or_in_a_package_holds_only_there(me):
    me.say(NPM)
    me.say("we moved from npm to yarn", package="admin")
    (change,) = me.say(PNPM, branch="faster")
    (note,) = (record for record in me.api.everything() if record["text"] == NPM)
    assert (note["replaced_by"], note["replaced_on"]) == (None, [f"faster {change['id']}"])


def test_a_change_that_arrives_late_spares_a_note_that_was_said_again_after_it(me):
    me.say(NPM, day=1)
    me.say(NPM, day=9)
    me.say(PNPM, day=5)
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
    [
        ({"kind": "rule"}, {}),
        ({"writer": "user"}, {}),
        ({}, {"tags": ["source:agent"]}),
        ({}, {"tags": ["from:import"]}),
        ({}, {"writer": "session"}),
        ({}, {"writer": "agent"}),
    ],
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


def test_a_statement_that_repeats_an_old_guess_makes_it_a_note_that_is_given(me):
    old = "Sessions are stored in Redis"
    me.say(old, tags=["source:user"])
    assert me.given("are sessions stored in Redis") == []
    assert me.say(f"Remember that {old}")[0]["status"] == "duplicate"
    assert me.given("are sessions stored in Redis") == [old]


def test_saying_a_replaced_note_again_is_news(me):
    me.say(NPM, PNPM)
    assert me.say(NPM)[0]["status"] == "added"
    assert me.given("do we use npm") == [NPM, PNPM]


PIECES = (
    "we use not now instead of from to moved npm pnpm A US 1 5s 02:00 $ % port for , . -> → 改为 ではなく İ ß ' _ @a #b"
)
NOTES = st.lists(st.sampled_from(PIECES.split()) | st.text(max_size=4), max_size=12).map(" ".join)


@given(NOTES, NOTES)
def test_any_two_texts_can_be_compared(older, newer):
    change = changes.change_in(newer)
    assert not (change and changes.ends(change, f"never {older}"))
    assert not (change and changes.ends(change, newer))
    assert not changes.change_in(f"{newer}?")
