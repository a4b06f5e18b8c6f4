"""Brains with the embedding model, and notes as the gate would send them."""

import time
from contextlib import closing

import pytest

from atlaso.brain.download import fetch_model
from atlaso.records import STATEMENT, timestamp
from atlaso.settings.table import DEFAULT_MODEL
from tests.support.brain import LocalBrain, item

PROJECT = "example.test/acme/shop"
DAY = 86_400


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)


class Reader:
    """One user in one project. Each note is a day later than the one before, unless it names its own day."""

    def __init__(self, brain, name):
        self.brain, self.api, self._day = brain, brain.user(name), 0

    def note(self, text, day=None, tags=("source:user", STATEMENT), project=PROJECT, **fields):
        self._day += 1
        stated = timestamp(1_700_000_000 + DAY * (self._day if day is None else day))
        return item(text, project, tags, captured_at=stated, **fields)

    def say(self, *texts, **fields):
        results = self.api.store(*(self.note(text, **fields) for text in texts))
        self.wait_for_indexing()
        return results

    def wait_for_indexing(self):
        wait_until(lambda: not self.brain.retrieval.pending(self.api.user_id))

    def given(self, prompt, **fields):
        return self.found(prompt, mode="inject", **fields)

    def found(self, query, **fields):
        return [record["text"] for record in self.api.recall(query, **{"project": PROJECT, **fields})]

    def replaced(self):
        """The text of each replaced note, and of its successor."""
        records = {record["id"]: record for record in self.api.everything()}
        return {old["text"]: records[old["replaced_by"]]["text"] for old in records.values() if old["replaced_by"]}


@pytest.fixture(scope="session")
def models_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    fetch_model(DEFAULT_MODEL, folder)
    return folder


def loaded_brain(url, models_folder, model=DEFAULT_MODEL):
    brain = LocalBrain(url, models_folder=models_folder, model=model)
    wait_until(lambda: brain.retrieval.state()["state"] != "loading")
    return closing(brain)
