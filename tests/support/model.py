"""The daemon's parts and the embedded brain in this process, so that respx can stand in for the model at `llm_url`."""

import json

import httpx
import pytest

from atlaso.credentials import llm_key
from atlaso.credentials.vault import Vault
from atlaso.daemon import operations
from atlaso.daemon.runtime import Runtime
from atlaso.hooks.handler import Call
from atlaso.settings import Settings
from tests.support.hooks import handle_in
from tests.support.invented import letters

URL = "https://llm.example.test/v1"
KEY = letters(30)


def answer(text):
    return httpx.Response(200, json={"choices": [{"message": {"content": text}}]})


@pytest.fixture
def model(respx_mock, box):
    box.data.mkdir()
    (box.data / "config.toml").write_text(f'llm_url = "{URL}"\nllm_model = "small"\n')
    llm_key.save(Settings(box.env), Vault(), KEY)
    return respx_mock.post(f"{URL}/chat/completions")


@pytest.fixture
def runtime(box, model):
    runtime = Runtime(str(box.data), {"ATLASO_EMBEDDING_MODEL": "none"})
    box.fire = lambda tool, event, stdin: json.loads(
        handle_in(runtime, Call(tool, event, box.env, json.loads(stdin))).output or "{}"
    )
    runtime.start()
    with runtime.store:
        yield runtime
        runtime.stop()


@pytest.fixture
def ask(runtime, box):
    def ask(operation, **arguments):
        message = {"operation": operation, "arguments": arguments, "project": "git.example.test/acme/shop"}
        return operations.run(runtime, box.env, message)

    return ask


def operation(quote, text="", op="add", **fields):
    return {"op": op, "exchange": "E1", "quote": quote, "text": text, "type": "decision", **fields}


def says(*operations, **summary):
    return answer(json.dumps({"operations": operations, "summary": summary}))


def sent(model):
    return json.loads(json.loads(model.calls.last.request.content)["messages"][1]["content"])


@pytest.fixture
def configure(box, model):
    def configure(line):
        with open(box.data / "config.toml", "a") as file:
            print(line, file=file)

    return configure


@pytest.fixture
def sync(ask, configure):
    """What `atlaso sync` does. Gives the last problem."""
    configure('writer = "llm"')

    def sync():
        ask("sync")
        steps = [ask("write_notes", first=True)]
        while steps[-1]["more"]:
            steps.append(ask("write_notes", first=False))
        ask("sync")
        return next((step["problem"] for step in reversed(steps) if step["problem"]), None)

    return sync


@pytest.fixture
def stored(runtime):
    def stored(kind="note"):
        records = runtime.store.local_copy(runtime.brains.account()).records()
        return [record for record in records if record["kind"] == kind and not record["replaced_by"]]

    return stored
