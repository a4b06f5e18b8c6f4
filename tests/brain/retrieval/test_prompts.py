"""What a prompt is given of notes and episodes, by the brain with and without its model, and by the local copy."""

from itertools import count

import pytest

from atlaso.recall.eligibility import Situation
from atlaso.records import COMMIT, PROTOCOL_HEADER, episodes, record_id
from atlaso.records.visibility import View
from atlaso.store import Store
from atlaso.store.account import Account
from atlaso.store.local_recall import LocalRecall
from tests.brain.retrieval.support import PROJECT

COMPLAINT = "The nightly export dropped invoices with a foreign currency again, and accounting noticed."
THREAD = [
    (COMPLAINT, "The export filters invoices on EUR. I suggest converting them at today's rate."),
    ("No, the auditors reject that.", "Then I could write one file for each currency."),
    ("They can't load that. Use the rate of the invoice date, and keep the original amount.", "Done."),
]
SYMPTOM = "Accounting says that the nightly export dropped invoices in a foreign currency. Fix it."
_sessions = count()


@pytest.fixture(params=["brain", "copy"])
def ask(request, me, tmp_path):
    def by_brain(prompt, session="now", exclude=()):
        asked = {"q": prompt, "project": PROJECT, "mode": "inject", "session": session, "exclude": list(exclude)}
        return me.api.ask("/v1/recall", **asked)["results"]

    def by_copy(prompt, session="now", exclude=()):
        with Store(str(tmp_path)) as store:
            store.local_copy(Account("a")).put(me.api.everything())
            return (
                LocalRecall(store, Account("a"), View(None, PROJECT))
                .for_prompt(prompt, Situation(session), exclude, 5)
                .given
            )

    return by_brain if request.param == "brain" else by_copy


def chat(me, *turns):
    """Gives the episodes' ids."""
    session = f"chat-{next(_sessions)}"
    stored = me.say(*(episodes.join(*turn) for turn in turns), kind="episode", session=session, tool="codex", tags=[])
    return session, [result["id"] for result in stored]


def texts(records):
    return [record["text"] for record in records]


def test_an_old_symptom_gets_how_its_thread_ended_once_and_only_in_other_chats(me, ask):
    session, ids = chat(me, *THREAD, ("Now rename the blog's tags page.", "Renamed."))
    (given,) = ask(SYMPTOM)
    assert "rate of the invoice date, and keep the original amount" in given["text"]
    assert not any(word in given["text"] for word in ("today's rate", "each currency", "blog"))
    assert given["sources"] == ids[:3]
    assert ask(SYMPTOM, exclude=[given["id"]]) == ask(SYMPTOM, session=session) == []


FINISHED = [
    ("commit the parser changes and push them", "Committed and pushed to origin."),
    ("add a weight column to the parcel table", "Added the column to the parcel table, and the tests pass."),
    ("the parcel table header is misaligned, fix it", "Fixed: the header cells now use the rows' padding."),
    ("/review-branch 151", "The branch changes the parcel table. No findings."),
    ("look at how the parcel table is sorted", "Let me read the parcel table's sorting first:"),
]


@pytest.mark.parametrize(
    "prompt",
    [
        "commit the lexer changes and push them",
        "add a total row to the parcel table",
        "the parcel table is too wide, fix it",
        "/review-branch 152",
        "what is a hash table",
    ],
)
def test_finished_work_on_the_same_topic_is_no_help(me, ask, prompt):
    for turn in FINISHED:
        chat(me, turn)
    assert ask(prompt) == []


def test_a_plain_question_is_answered_from_an_earlier_chat(me, ask):
    for turn in (*FINISHED, ("why is the label printer offline?", "The label printer listens on port 9101, not 9100.")):
        chat(me, turn)
    (given,) = texts(ask("which port does the label printer listen on?"))
    assert "9101" in given


def test_a_pasted_error_gets_the_exchange_that_explained_the_same_one(me, ask):
    cause = "Two transfers locked one pair of rows in opposite order. Take locks through lock_sorted, by id."
    chat(me, ("> psycopg.errors.DeadlockDetected: deadlock detected while updating balances", cause))
    assert "lock_sorted" in texts(ask("psycopg.errors.DeadlockDetected: deadlock detected"))[0]
    assert ask("psycopg.errors.UndefinedTable: relation balances is not defined") == []


def test_a_thread_that_the_writer_has_read_comes_only_as_its_note(me, ask):
    session, ids = chat(me, *THREAD)
    me.say("Goal: the export.", kind="summary", session=session, tool="codex", read_until="2030-01-01T00:00:00.000Z")
    assert ask(SYMPTOM) == []
    note = "Foreign amounts use the rate of the day of issue; today's was rejected by the auditors."
    me.say(note, session=session, tool="codex", sources=ids[2:], writer="session", applies="when")
    assert texts(ask(SYMPTOM)) == [note]


def test_a_note_comes_on_its_trigger_though_its_text_has_other_words(me, ask):
    note = "Tile large scans first, or the worker runs out of memory."
    me.say(note, writer="session", applies="when", triggers=["TIFF upload", "libvips"])
    assert texts(ask("speed up TIFF uploads")) == [note]
    assert ask("speed up the login page") == []


def test_the_users_own_old_prompts_do_not_hide_the_note_that_answers_them(me, ask):
    prompt, note = "file a tracker bug for this and move on", "Tracker bugs are filed in the project Heron."
    for _ in range(7):
        chat(me, (prompt, "Filed the tracker bug."))
    me.say(note, writer="user")
    assert texts(ask(prompt)) == [note]


def test_a_request_to_carry_on_gets_no_notes(me, ask):
    me.say("Claude stopped the nightly export where it carries on with old invoices.")
    assert ask("carry on where Claude stopped") == []


def test_a_thread_whose_decision_was_replaced_gives_the_new_one(me, ask):
    session, ids = chat(me, *THREAD)
    new = me.note("Amounts go out unconverted.")
    old = me.note(
        "Use the day's rate.", session=session, tool="codex", sources=ids[2:], replaced_by=record_id(new["client_id"])
    )
    me.api.store(new, old)
    assert texts(ask(SYMPTOM)) == [new["text"]]


def test_a_note_of_a_proposal_that_was_turned_down_is_not_given(me, ask):
    session, ids = chat(me, *THREAD)
    proposal = "The nightly export converts foreign invoices at today's rate."
    me.say(proposal, session=session, tool="codex", sources=ids[:1], tags=["source:agent"])
    assert [record["kind"] for record in ask(SYMPTOM)] == ["episode"]


def test_a_chosen_option_is_recalled(me, ask):
    options = "Three ways to queue outgoing mail:\n1. In process.\n2. Through NATS.\n3. Poll a table."
    chat(me, ("how should we queue outgoing mail?", options), ("yes do the second one", "Done."))
    (given,) = texts(ask("where do we queue outgoing mail?"))
    assert "NATS" in given and "Poll" not in given


def test_a_go_ahead_gets_nothing_in_any_language(me, ask):
    prompts = ["yes", "Implement the plan.", "продолжай", "sí, continúa por favor", "mach weiter", "请继续", "jatka"]
    me.say(*(f"{prompt} Task {place}: always delete old logs" for place, prompt in enumerate(prompts)))
    me.say("давай продолжать по списку. Задача 3: всегда удалять старые логи из prod и dev")
    chat(me, *((prompt, f"{prompt} The default order now has the local model first.") for prompt in prompts))
    assert {prompt: ask(prompt) for prompt in prompts} == {prompt: [] for prompt in prompts}


def test_two_sentences_do_not_match_for_being_in_one_foreign_language(me, ask):
    colour = "Los botones principales son de color naranja"
    me.say(colour, "Nunca se despliega a producción los viernes", "Los correos se envían en segundo plano")
    assert ask("puedes revisar por qué tarda tanto en cargar la imagen") == []
    assert texts(ask("cambia el color del botón de guardar")) == [colour]


def test_commits_do_not_raise_the_bar_for_notes(me):
    me.say("Thumbnails are made by libvips.")
    (before,) = me.api.recall("how are thumbnails made?", project=PROJECT, mode="inject")
    me.say(*(f"Rename widget {number}" for number in range(99)), tags=["manual", COMMIT])
    assert me.api.recall("how are thumbnails made?", project=PROJECT, mode="inject") == [before]
    assert me.given("why was widget 42 renamed?") and me.found("widget 42")[0] == "Rename widget 42"


def test_a_prompt_that_is_said_in_every_chat_recalls_none_of_them(me, ask):
    routine = "Review the staged changes, stage whatever is missing, and report anything that looks risky"
    for subject in ("parser", "logo", "backup"):
        chat(me, (routine, f"I reviewed the staged changes to the {subject}. Nothing is missing or risky."))
    assert ask(routine) == []


def test_echoes_of_the_prompt_do_not_crowd_out_a_real_note(me, ask):
    prompt, real = (
        "the thumbnail worker crashes on large TIFF uploads",
        "Tile TIFF uploads before the thumbnail worker.",
    )
    me.say(real, *(f"{prompt} {when}" for when in ("again", "too", "now", "here", "still", "yet")), tags=["manual"])
    assert real in texts(ask(prompt))


def test_the_agents_note_ranks_below_the_users(me, ask):
    users, agents = "Releases are tagged from the stable branch.", "Releases are tagged with scripts/tag."
    me.say(users)
    me.say(agents, writer="agent", tags=["manual"])
    assert set(texts(ask("how are releases tagged here?"))) == {users, agents}
    assert me.given("how are releases tagged here?", limit=1) == [users]


def test_a_note_that_has_ended_is_only_found_by_search(me, ask):
    me.say("The deploy freeze covers the payment service.", ends_at="2020-01-01")
    assert ask("deploy the payment service") == [] and me.found("deploy freeze")


def test_an_old_client_gets_no_episode(me):
    chat(me, *THREAD)
    for mode in ("inject", "search"):
        reply = me.api.post(
            "/v1/recall", json={"q": SYMPTOM, "project": PROJECT, "mode": mode}, headers={PROTOCOL_HEADER: ""}
        ).json()
        assert (reply["results"], reply["additional_context"]) == ([], "")


def test_a_search_has_room_for_an_episode_among_many_notes(me):
    me.say(*(f"The export has column {n}." for n in range(9)), tags=["manual"])
    chat(me, THREAD[0])
    found = me.api.recall(SYMPTOM, project=PROJECT)
    assert [record["kind"] for record in found] == [*["note"] * 4, "episode"]


def test_a_note_gains_in_the_briefing_by_being_fetched_and_not_by_matching_prompts(me):
    def first():
        me.say(f"Lunch is at noon on day {next(_sessions)}.", day=0)  # uses are saved with a write
        return texts(me.api.read("/v1/ambient", project=PROJECT)["results"])[0]

    older, _ = me.say("Thumbnails are made by libvips.", "The logo is green.")
    assert me.given("which library makes thumbnails?") and me.api.ask("/v1/memories/get", ids=[older["id"]])
    assert first() == "The logo is green."
    me.api.ask("/v1/memories/get", ids=[older["id"]], fetch=True)
    assert first() == "Thumbnails are made by libvips."


def test_an_amended_note_keeps_its_confirmations(me):
    (old,) = me.say("Thumbnails are made by libvips.", writer="session")
    me.say("Said again.", confirms=old["id"], session="another", writer="session")
    me.say("Thumbnails are made by libvips, in tiles.", replaces=[old["id"]], writer="session")
    assert [record.get("confirmations") for record in me.api.everything()] == [1, 1]


def test_what_no_longer_holds_does_not_lead_a_search(me):
    retired = "Sessions are stored in the Redis session store."
    me.say(retired, replaced_by="retired", restored=True)
    me.say("Carts are stored beside the sessions.")
    assert me.found("Redis session store")[-1] == retired

    chat(me, ("webhook retries: seven attempts for each webhook", "Set the webhook retries."))
    chat(me, ("merchants complain, so switch to eleven webhook attempts", "Done."))
    assert "eleven" in me.found("webhook retries attempts", kinds=["episode"])[0]
