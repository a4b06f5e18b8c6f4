"""The server's own JSON-RPC, in this process. `test_server.py` runs it against the official client."""

import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from atlaso.errors import BadInput
from atlaso.mcp import arguments
from atlaso.mcp.server import MAX_MESSAGE_BYTES, McpServer
from atlaso.mcp.tools import TOOLS

PING = b'{"id": "last", "method": "ping"}\n'
JSON = st.recursive(
    st.none() | st.integers() | st.text(max_size=5), lambda x: st.lists(x) | st.dictionaries(st.text(), x)
)


def replies(*lines):
    output = io.BytesIO()
    McpServer("cursor", output).serve(io.BytesIO(b"".join(lines)))
    return [json.loads(line) for line in output.getvalue().splitlines()]


def request(method, **params):
    return json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).encode() + b"\n"


@pytest.mark.parametrize(
    ("line", "code"),
    [
        (b"{\xff\n", -32700),
        (b"[]\n", -32600),
        (b"{}\n", -32600),
        (b'{"id": null, "method": "ping"}\n', -32600),
        pytest.param(b"x" * (2 * MAX_MESSAGE_BYTES + 5) + b"\n", -32600, id="too long"),
        (request("sampling/create"), -32601),
        (request("tools/call", name="erase"), -32602),
        (request("tools/list", _meta={"io.modelcontextprotocol/protocolVersion": "2099-01-01"}), -32022),
    ],
)
def test_a_bad_message_gets_its_error_and_the_server_goes_on(line, code):
    answers = {reply.get("id") == "last": reply for reply in replies(line, b"\r\n", PING)}
    assert answers[False]["error"]["code"] == code and answers[True]["result"] == {}


@pytest.mark.parametrize(("asked", "given"), [("2024-11-05", "2024-11-05"), ("2099-01-01", "2025-11-25")])
def test_the_handshake_agrees_on_a_version(asked, given):
    [reply] = replies(
        b"\xef\xbb\xbf" + request("initialize", protocolVersion=asked), b'{"method": "notifications/x"}\n'
    )
    assert reply["result"]["protocolVersion"] == given


@pytest.mark.parametrize(
    ("version", "has_id"), [(None, False), ("2025-11-25", False), ("2025-06-18", True), ("2024-11-05", True)]
)
def test_an_id_that_cannot_be_read_is_null_or_absent_as_the_version_says(version, has_id):
    handshake = request("initialize", protocolVersion=version) if version else b""
    refusal = replies(handshake, b"{\n")[-1]
    assert ("id" in refusal, refusal.get("id"), refusal["error"]["code"]) == (has_id, None, -32700)


def batch_replies(version, *batches):
    lines = (json.dumps(batch).encode() + b"\n" for batch in batches)
    return replies(request("initialize", protocolVersion=version), *lines)[1:]


def test_a_batch_is_answered_in_one_array_with_nothing_for_its_notifications():
    call = {"id": "call", "method": "tools/call", "params": {"name": "recall"}}
    silent = [{"method": "notifications/initialized"}, {"id": "unknown", "result": {}}]
    batch = [{"id": 0, "method": "ping"}, *silent, call, 7, {"id": 2, "method": "initialize"}]
    [[ping, called, *refused]] = batch_replies("2025-03-26", silent, batch)
    assert ping == {"jsonrpc": "2.0", "id": 0, "result": {}}
    assert called["id"] == "call" and "query is required" in called["result"]["content"][0]["text"]
    assert [(each["id"], each["error"]["code"]) for each in refused] == [(None, -32600), (2, -32600)]


@pytest.mark.parametrize(("version", "batch"), [("2025-03-26", []), ("2025-06-18", [{"id": 1, "method": "ping"}])])
def test_an_empty_batch_or_one_in_another_version_gets_one_error(version, batch):
    [refusal] = batch_replies(version, batch)
    assert refusal["error"]["code"] == -32600


@given(st.sampled_from(["initialize", "server/discover", "tools/list", "tools/call"]), JSON)
def test_no_shape_of_parameters_is_a_bug(method, junk):
    fields = dict.fromkeys(("_meta", "capabilities", "protocolVersion", "arguments"), junk)
    [reply] = replies(request(method, **fields))
    assert reply.get("error", {}).get("code") != -32603


def test_arguments_are_read_as_models_write_them():
    given = {"limit": "7", "offset": 2.0, "kind": "Note", "query": None, "wait_for_previous": True}
    assert arguments.checked(given, TOOLS["search"].description["inputSchema"]) == {
        "limit": 7,
        "offset": 2,
        "kind": "note",
    }
    assert arguments.checked({"ids": '["a"]'}, TOOLS["get"].description["inputSchema"]) == {"ids": ["a"]}


@pytest.mark.parametrize(
    ("tool", "given", "complaint"),
    [
        ("recall", {}, "query is required"),
        ("recent", {"limit": 51}, "from 1 to 50"),
        ("recent", {"limit": True}, "of type integer"),
        ("search", {"kind": "poem"}, "one of note"),
        ("get", {"ids": []}, "from 1 to 50 entries"),
        ("get", {"ids": [1]}, "each of ids"),
    ],
)
def test_a_wrong_argument_is_named(tool, given, complaint):
    with pytest.raises(BadInput, match=complaint):
        arguments.checked(given, TOOLS[tool].description["inputSchema"])
