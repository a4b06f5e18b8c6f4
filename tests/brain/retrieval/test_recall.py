import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.brain.retrieval.support import PROJECT

NOTES = {
    "tests": "tests are run with make check-fast, it boots the throwaway database first",
    "file": "the bank reads the output of reconcile.py by column position, so only append columns",
    "symbol": "transfers must take their locks through lockAccountsSorted",
    "error": "MissingGreenlet comes from lazy loading in the serializer; use selectinload",
    "chinese": "生产环境的数据库连接池大小是二十",
    "japanese": "請求書のテンプレートは毎月更新すること",
    "path": 'the "on-call" runbook is in docs/ops/on-call.md',
}
TRACEBACK = "\n".join(
    [
        "Traceback (most recent call last):",
        *(f'  File "/venv/lib/starlette/layer{n}.py", line {n}, in __call__\n    await app(scope)' for n in range(60)),
        "sqlalchemy.exc.MissingGreenlet: greenlet_spawn has not been called",
    ]
)


@pytest.fixture
def me(me):
    me.say(*NOTES.values())
    return me


def test_each_kind_of_prompt_finds_its_note(me):
    prompts = {
        "tests": "run the tests",
        "file": "@src/bank/reconcile.py add the merchant country",
        "symbol": "why does lockAccountsSorted exist",
        "error": TRACEBACK,
        "chinese": "请帮我看看数据库连接池的配置",
        "japanese": "請求書のテンプレートを直して",
        "path": 'where\'s the "on-call" runbook -- docs/ops/* (or NOT)? AND/OR NEAR(x, "unclosed',
    }
    assert {name: me.given(prompt, limit=1) for name, prompt in prompts.items()} == {
        name: [text] for name, text in NOTES.items()
    }


def test_an_identifier_is_found_by_its_parts(me):
    assert me.found("lock_accounts_sorted")[0] == NOTES["symbol"]


def test_unrelated_prompts_get_nothing(me):
    prompts = ["write a haiku about autumn", "reverse a string", "ok", "今天天气怎么样", "ありがとう", "?!"]
    assert {prompt: me.given(prompt) for prompt in prompts} == {prompt: [] for prompt in prompts}


def test_a_note_is_not_given_twice_and_the_reason_is_told(me):
    (note,) = me.api.recall("run the tests", project=PROJECT, mode="inject")
    again = me.api.ask(
        "/v1/recall", q="run the tests", project=PROJECT, mode="inject", exclude=[note["id"]], explain=True
    )
    assert (again["results"], again["additional_context"]) == ([], "")
    assert (again["held_back"][0]["id"], again["held_back"][0]["reason"]) == (note["id"], "already in this context")


def test_another_project_gets_only_personal_notes(me):
    personal = "I always want tests named after the behaviour that they check"
    me.say(personal, project=None)
    assert me.found("run the tests", project="example.test/acme/blog") == [personal]


def test_observations_never_crowd_out_notes(me):
    me.say(*(f"run the tests: make check-fast, try {n}" for n in range(30)), kind="observation")
    assert me.given("run the tests") == [NOTES["tests"]]
    found = me.found("run the tests", limit=10)
    assert found[0] == NOTES["tests"]
    assert found[-1].startswith("run the tests: ")


SYNTAX = st.sampled_from(
    [*"\"'`/\\-+*^:;&|!(){}<>%_ \n", "AND", "OR", "NOT", "NEAR(", "terms:", "<->", ":*", "%s", "x1"]
)


@settings(max_examples=30, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(SYNTAX | st.text(st.characters(codec="utf-8", min_codepoint=1), max_size=3), max_size=12).map("".join))
def test_no_text_is_query_syntax(me, noise):
    assert NOTES["file"] in me.found(f"{noise} reconcile.py {noise}", limit=3)


def test_a_higher_budget_reads_more_of_a_long_prompt(me):
    filler = [f"{a}{b}zork" for a in "bcdfg" for b in "aeio"]
    prompt = " ".join([*filler[:10], "runbook", *filler[10:]])

    def score(budget):
        results = me.api.recall(prompt, project=PROJECT, budget=budget, limit=10)
        return next((record["score"] for record in results if record["text"] == NOTES["path"]), 0)

    assert score("low") + 0.2 < min(score("mid"), score("high"))
    assert me.api.post("/v1/recall", json={"q": "tests", "budget": "endless"}).status_code in (400, 422)


def test_a_search_prefers_the_time_that_it_names(me):
    march, june = "the cache outage came from a full disk", "the cache outage came from a bad deploy"
    me.say(march, day=120)
    me.say(june, day=210)
    assert me.found("the cache outage in March 2024")[0] == march
    assert me.found("the cache outage in June 2024")[0] == june
