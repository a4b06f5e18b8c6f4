import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from atlaso.brain.api import rate_limit
from atlaso.brain.api.middleware import MAX_BODY
from atlaso.brain.api.rate_limit import RateLimit
from atlaso.brain.config import Config
from atlaso.brain.memories import requests
from atlaso.brain.refusal import Refusal
from atlaso.records import COLUMNS, DETAILS, Item
from tests.support.brain import MEMORY_ROUTES, LocalBrain, item

JSON = {"Content-Type": "application/json"}


def refusal(reply):
    assert reply.headers["X-Atlaso-Response"] == "1"
    assert reply.headers["X-Atlaso-Error"] == reply.json()["error"] and reply.json()["message"]
    return reply.status_code, reply.json()["error"]


def path_to(route, name):
    return re.sub(r"{\w+}", name, route.path)


def method_of(route):
    return min(route.methods - {"HEAD"})


def test_every_memory_route_wants_a_token_before_it_reads_the_request(brain):
    for route in MEMORY_ROUTES:
        for client in (brain.client(), brain.client("unknown")):
            reply = client.request(method_of(route), path_to(route, "x"), content=b"{not json", headers=JSON)
            assert refusal(reply) == (401, "invalid_token"), route.path


def test_the_docs_name_every_described_route_and_no_other(ada):
    page = (Path(__file__).parents[2] / "docs/protocol.md").read_text()
    paths = ada.read("/openapi.json")["paths"]
    served = {(method.upper(), re.sub(r"\w+_id}", "id}", path)) for path in paths for method in paths[path]}
    others = {("GET", path) for path in ("/livez", "/readyz", "/metrics", "/openapi.json")}
    assert set(re.findall(r"`([A-Z]+) (/[^` ]*)`", page)) == served | others


def test_the_description_gives_each_routes_fields_and_needs_no_token(brain):
    described = brain.client().get("/openapi.json").json()
    timeline = described["paths"]["/v1/memories/{id}/timeline"]["get"]
    assert {(one["name"], one["in"]) for one in timeline["parameters"]} >= {("id", "path"), ("before", "query")}
    assert timeline["security"] == [{"HTTPBearer": []}]
    body = described["paths"]["/v1/recall"]["post"]["requestBody"]["content"]["application/json"]["schema"]
    recall = described["components"]["schemas"][body["$ref"].rpartition("/")[2]]
    assert (recall["required"], recall["properties"]["mode"]["enum"]) == (["q"], ["inject", "search"])


def test_the_description_gives_an_items_fields_and_the_default_of_each_recall(brain):
    described = brain.client().get("/openapi.json").json()
    schemas = described["components"]["schemas"]
    item = schemas["NewItems"]["properties"]["items"]["items"]
    assert item["required"] == ["client_id", "text"]
    assert set(Item.__annotations__) - set(DETAILS) <= set(item["properties"])
    by_url = {one["name"]: one["schema"] for one in described["paths"]["/v1/recall"]["get"]["parameters"]}
    assert (by_url["mode"]["default"], schemas["Recall"]["properties"]["mode"]["default"]) == ("inject", "search")


def test_the_docs_name_every_field_of_a_record():
    page = (Path(__file__).parents[2] / "docs/records.md").read_text(encoding="utf-8")
    assert [name for name in (*COLUMNS, *DETAILS) if f"`{name}`" not in page] == []


def test_every_refusal_is_marked_and_names_its_cause(ada):
    assert ada.get("/v1/health").headers["X-Atlaso-Response"] == "1"
    assert refusal(ada.get("/v1/nothing")) == refusal(ada.get("/v1/memories/%00/timeline")) == (404, "not_found")
    assert refusal(ada.put("/v1/recall")) == (405, "method_not_allowed")
    assert refusal(ada.get("/v1/memories?limit=lots")) == (400, "invalid_request")
    for body in (b"", b"{", b"[]", b"\xff\xfe\xfd", b"[" * 100_000, b'{"q": 1}', b'{"q": "x", "limit": 0}'):
        assert refusal(ada.post("/v1/recall", content=body)) == (400, "invalid_request")
    for path in ("/v1/recall", "/oauth/device"):
        assert refusal(ada.post(path, content=b" " * (MAX_BODY + 1))) == (413, "too_large")
    assert refusal(ada.post("/v1/recall", content=iter([b" " * MAX_BODY, b" "]))) == (413, "too_large")


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_a_body_is_json_whatever_its_type_and_blank_or_null_is_absent(ada):
    as_curl_sends_it = {"Content-Type": "application/x-www-form-urlencoded"}
    reply = ada.post("/v1/recall", content=b'{"q": "a&b", "limit": null}', headers=as_curl_sends_it)
    assert (reply.json()["results"], reply.headers["Cache-Control"]) == ([], "no-store")
    assert ada.get("/v1/recall?q=port&limit=&project=").status_code == 200
    assert ada.get("/v1/recall?q=").json()["message"] == "q: field required"
    assert ada.post("/v1/recall", json={"q": "x", "limit": "zebrafinch"}).json()["message"].startswith("limit: input")
    half_a_pair = rb'{"items": [{"client_id": "\ud83d", "text": 1}]}'
    assert ada.post("/v1/memories/batch", content=half_a_pair).json()["results"][0]["status"] == "invalid"


def test_a_fault_is_answered_and_logged_without_the_prompt(brain, ada, monkeypatch, caplog):
    def fail(user_id, query):
        raise ValueError(query.text)

    monkeypatch.setattr(brain.retrieval, "search", fail)
    reply = ada.post("/v1/recall", json={"q": "zebrafinch"})
    assert refusal(reply) == (500, "internal_error")
    assert "ValueError" in caplog.text and "zebrafinch" not in caplog.text + reply.text


def test_no_request_makes_the_brain_fail(brain, ada):
    shapes = [shape for shape in vars(requests).values() if hasattr(shape, "model_fields")]
    names = sorted({name for shape in shapes for name in shape.model_fields})
    odd = [
        "",
        "*",
        "\0",
        "%",
        "0001-01-01T00:00+23:00",
        "9999-12-31T23:59:59.9999",
        2**63 - 1,
        2**64,
        -1,
        0.5,
        None,
        [],
        {},
    ]
    value = st.sampled_from(odd) | st.text(max_size=8)
    fields = st.dictionaries(st.sampled_from(names), value | st.lists(value, max_size=2), max_size=6)

    @settings(max_examples=8)
    @given(fields)
    def holds(body):
        own_id = ada.add("A note to work on.")
        for route in MEMORY_ROUTES:
            sent = {"q": "note", "ids": [], "items": [{**item("Another."), **body}], **body}
            query = {name: str(value) for name, value in body.items()}
            reply = ada.request(method_of(route), path_to(route, own_id), json=sent, params=query)
            assert reply.status_code in (200, 400, 404), (route.path, reply.text)

    holds()


@pytest.fixture
def exact_booking(monkeypatch):
    monkeypatch.setattr(rate_limit, "BOOKING_WAIT_SECONDS", 30)


def test_a_request_does_not_wait_for_the_writer_to_be_counted(brain, ada):
    limit = RateLimit(brain.database, 1)
    with ThreadPoolExecutor(1) as pool, brain.database.write():
        assert pool.submit(limit.charge, ada.user_id).result(10) is None


def test_one_users_flood_is_refused_and_another_goes_on(database_url, exact_booking):
    with closing(LocalBrain(database_url, Config(rate_limit=5))) as brain:
        ada, bo = brain.user("ada"), brain.user("bo")
        *allowed, refused = (ada.get("/v1/memories") for _ in range(6))
        assert [reply.status_code for reply in allowed] == [200] * 5
        assert refusal(refused) == (429, "rate_limited") and 1 <= int(refused.headers["Retry-After"]) <= 12
        assert bo.get("/v1/memories").status_code == 200


def test_the_rate_limit_holds_across_brains_and_lifts_when_it_says(brain, ada, exact_booking):
    now = [1_800_000_000.0]
    limits = [RateLimit(brain.database, 1000, lambda: now[0]) for _ in range(2)]
    allowed = 0
    with pytest.raises(Refusal) as refused:
        while allowed < 3000:
            limits[allowed % 2].charge(ada.user_id)
            allowed += 1
    assert 1000 <= allowed <= 1020
    now[0] += refused.value.retry_after + 0.001
    limits[allowed % 2].charge(ada.user_id)
