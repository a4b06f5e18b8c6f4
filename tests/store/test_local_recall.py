"""The local copy's matches are scored and ordered as the brain's are."""

import pytest

from atlaso.recall.eligibility import Situation
from atlaso.records import record_of
from atlaso.records.visibility import View
from atlaso.store import Store
from atlaso.store.account import Account
from atlaso.store.local_recall import LocalRecall

ACCOUNT = Account("https://brain.test")


def note(text, day="2024-01-01"):
    return record_of({"client_id": text, "text": text, "tags": ["manual"], "captured_at": f"{day}T12:00:00Z"})


@pytest.fixture
def recall_over(tmp_path):
    with Store(str(tmp_path)) as store:

        def recall_over(*records):
            store.local_copy(ACCOUNT).put(records)
            return LocalRecall(store, ACCOUNT, View(None))

        yield recall_over


def texts(records):
    return [record["text"] for record in records]


def test_a_stack_trace_is_read_without_its_library_frames(recall_over):
    cause, other = note("MissingGreenlet comes from lazy loading"), note("starlette layers await the app scope")
    frames = (f'  File "/venv/lib/starlette/layer{n}.py", line {n}, in call\n    await app(scope)' for n in range(20))
    trace = "\n".join(["Traceback (most recent call last):", *frames, "MissingGreenlet: lazy loading failed"])
    assert texts(recall_over(cause, other).for_prompt(trace, Situation(), (), 2).given) == [cause["text"]]


def test_a_search_prefers_the_time_that_it_names(recall_over):
    march, june = note("the outage came from a disk", "2024-03-10"), note("the outage came from a deploy", "2024-06-10")
    recall = recall_over(march, june)
    assert recall.search("the outage in March 2024", 5)[0]["id"] == march["id"]
    assert recall.search("the outage in June 2024", 5)[0]["id"] == june["id"]


def test_a_replaced_note_comes_after_its_successor_even_in_a_ring(recall_over):
    old, new = note("we use npm"), note("packages come by pnpm", "2024-02-01")
    old["replaced_by"] = new["id"]
    assert texts(recall_over(old, new).search("npm", 5)) == texts([new, old])
    new["replaced_by"] = old["id"]
    assert len(recall_over(new).search("npm", 5)) == 2
