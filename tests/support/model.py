"""The daemon's parts and the embedded brain in this process, so that respx can stand in for the model at `llm_url`."""

import json

import httpx
import pytest

from atlaso.credentials import llm_key
from atlaso.credentials.vault import Vault
from atlaso.daemon import operations
from atlaso.daemon.runtime import Runtime
from atlaso.hooks.handler import Call, handle
from atlaso.settings import Settings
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
        handle(Call(tool, event, box.env, json.loads(stdin)), runtime.store, runtime.hook_recall).output or "{}"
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
