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
        pytest.param(b"x" * (2 * MAX_MESSAGE_BYTES + 5) + b"\n", -32600, id="too long"),
        (request("sampling/create"), -32601),
        (request("tools/call", name="erase"), -32602),
        (request("tools/list", _meta={"io.modelcontextprotocol/protocolVersion": "2099-01-01"}), -32022),
    ],
)
def test_a_bad_message_gets_its_error_and_the_server_goes_on(line, code):
    answers = {reply["id"] == "last": reply for reply in replies(line, b"\r\n", PING)}
    assert answers[False]["error"]["code"] == code and answers[True]["result"] == {}


@pytest.mark.parametrize(("asked", "given"), [("2024-11-05", "2024-11-05"), ("2099-01-01", "2025-11-25")])
def test_the_handshake_agrees_on_a_version(asked, given):
    [reply] = replies(
        b"\xef\xbb\xbf" + request("initialize", protocolVersion=asked), b'{"method": "notifications/x"}\n'
    )
    assert reply["result"]["protocolVersion"] == given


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
