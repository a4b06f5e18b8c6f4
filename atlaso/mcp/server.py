"""MCP on stdin and stdout, with the handshake of 2024 and 2025 and the stateless requests of 2026-07-28.

It does without the SDK, which takes a second to load: a host asks its model without the tools of a server that is late.
"""

import json
import queue
import threading
import traceback
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, BinaryIO

from atlaso import __version__
from atlaso.errors import AtlasoError
from atlaso.mcp import arguments
from atlaso.mcp.reach import McpCall
from atlaso.mcp.tools import INSTRUCTIONS, TOOLS

Json = dict[str, Any]

HANDSHAKE_VERSIONS = ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25")
STATELESS_VERSION = "2026-07-28"
_BATCH_VERSION = "2025-03-26"  # the only one that has batches
_NULL_ID_VERSIONS = HANDSHAKE_VERSIONS[:3]  # as in JSON-RPC, an id that cannot be read is null; later ones omit it
MAX_MESSAGE_BYTES = 4_000_000
_META = "io.modelcontextprotocol/"
_ABOUT = {"name": "atlaso", "version": __version__}
_OFFER = {"capabilities": {"tools": {}}, "instructions": INSTRUCTIONS}
_UNCACHED = {"ttlMs": 0, "cacheScope": "private"}
_EMPTY_LISTS = {
    "prompts/list": "prompts",
    "resources/list": "resources",
    "resources/templates/list": "resourceTemplates",
}
_ROOTS_SECONDS = 2
_PARSE_ERROR, _BAD_REQUEST, _NO_METHOD, _BAD_PARAMS, _BUG, _BAD_VERSION = -32700, -32600, -32601, -32602, -32603, -32022
_BATCHED_HANDSHAKE = {"code": _BAD_REQUEST, "message": "initialize may not be part of a batch"}


class RpcError(Exception):
    def __init__(self, code: int, message: str, **more: object) -> None:
        self.error = {"code": code, "message": message, **more}


class McpServer:
    def __init__(self, tool: str, output: BinaryIO) -> None:
        self._tool, self._output, self._writing = tool, output, threading.Lock()
        self._host_has_roots = False
        self._agreed_version: str | None = None
        self._awaited: dict[str, queue.SimpleQueue[Json]] = {}

    def serve(self, source: BinaryIO) -> None:
        """Until the host closes `source`. Tool calls run beside the loop, which must go on reading for them."""
        with ThreadPoolExecutor(8) as pool:
            while line := source.readline(MAX_MESSAGE_BYTES):
                try:
                    if line.strip():
                        self._receive(_parse(line, source), pool)
                except RpcError as refusal:
                    self._send(self._refusal(refusal))

    def _receive(self, message: object, pool: ThreadPoolExecutor) -> None:
        if message and isinstance(message, list):
            self._receive_batch(message, pool)
            return
        request = self._request_in(message)
        if request and request["method"] == "tools/call":
            pool.submit(lambda: self._send(self._answer(request)))
        elif request:
            self._send(self._answer(request))

    def _receive_batch(self, batch: list[object], pool: ThreadPoolExecutor) -> None:
        """Its requests run in their order, and are answered in one array."""
        if self._agreed_version != _BATCH_VERSION:
            raise RpcError(_BAD_REQUEST, f"only MCP {_BATCH_VERSION} has batches; send one message a line")
        requests, refusals = [], []
        for message in batch:
            try:
                request = self._request_in(message)
            except RpcError as refusal:
                refusals.append(self._refusal(refusal))
                continue
            if request and request["method"] == "initialize":
                refusals.append(_message(id=request["id"], error=_BATCHED_HANDSHAKE))
            elif request:
                requests.append(request)
        if requests or refusals:
            pool.submit(lambda: self._send([*map(self._answer, requests), *refusals]))

    def _request_in(self, message: object) -> Json | None:
        """Gives None for a notification, and for the host's response, which goes to the call that awaits it."""
        if not isinstance(message, dict) or not message.keys() & {"method", "result", "error"}:
            raise RpcError(_BAD_REQUEST, "a message must be a JSON object with a method, a result or an error")
        if "id" not in message:  # no notification calls for anything here
            return None
        if "method" not in message:
            self._awaited.get(str(message["id"]), queue.SimpleQueue()).put(_object(message, "result"))
            return None
        if type(message["id"]) not in (str, int):
            raise RpcError(_BAD_REQUEST, "a request's id must be a string or an integer")
        return message

    def _refusal(self, refusal: RpcError) -> Json:
        """Answers what could not be read as a request."""
        if self._agreed_version in _NULL_ID_VERSIONS:
            return _message(id=None, error=refusal.error)
        return _message(error=refusal.error)

    def _answer(self, request: Json) -> Json:
        params = _object(request, "params")
        version = _object(params, "_meta").get(f"{_META}protocolVersion")
        try:
            if version not in (None, STATELESS_VERSION, *HANDSHAKE_VERSIONS):
                supported = {"supported": [STATELESS_VERSION, *HANDSHAKE_VERSIONS], "requested": version}
                raise RpcError(_BAD_VERSION, "unsupported protocol version", data=supported)
            result = self._result(str(request["method"]), params, version == STATELESS_VERSION)
        except RpcError as refusal:
            return _message(id=request["id"], error=refusal.error)
        except Exception:
            traceback.print_exc()
            bug = {"code": _BUG, "message": "atlaso hit a bug; see this server's log"}
            return _message(id=request["id"], error=bug)
        stamp = {"resultType": "complete", "_meta": {f"{_META}serverInfo": _ABOUT}}
        return _message(id=request["id"], result=stamp | result if version == STATELESS_VERSION else result)

    def _result(self, method: str, params: Json, stateless: bool) -> Json:
        caching = _UNCACHED if stateless else {}
        if method == "initialize":
            self._host_has_roots = _object(params, "capabilities").get("roots") is not None
            wanted = params.get("protocolVersion")
            self._agreed_version = wanted if wanted in HANDSHAKE_VERSIONS else HANDSHAKE_VERSIONS[-1]
            return {"protocolVersion": self._agreed_version, "serverInfo": _ABOUT, **_OFFER}
        if method == "server/discover":
            return {"supportedVersions": [STATELESS_VERSION], **_OFFER, **caching}
        if method == "tools/list":
            return {"tools": [tool.description for tool in TOOLS.values()], **caching}
        if method == "tools/call":
            return self._call(params, stateless)
        if method in _EMPTY_LISTS:  # some hosts ask though none is offered
            return {_EMPTY_LISTS[method]: [], **caching}
        if method == "ping":
            return {}
        raise RpcError(_NO_METHOD, f"no such method: {method}")

    def _call(self, params: Json, stateless: bool) -> Json:
        if not (tool := TOOLS.get(str(params.get("name")))):
            raise RpcError(_BAD_PARAMS, f"no such tool; choose from {', '.join(TOOLS)}")
        try:
            given = arguments.checked(_object(params, "arguments"), tool.description["inputSchema"])
            roots = self._roots(params, stateless)
            if roots is None:
                return {"resultType": "input_required", "inputRequests": {"roots": {"method": "roots/list"}}}
            text, failed = tool.run(McpCall(self._tool, roots), **given), False
        except AtlasoError as error:
            text, failed = str(error), True
        return {"content": [{"type": "text", "text": text}], "isError": failed}

    def _roots(self, params: Json, stateless: bool) -> list[str] | None:
        """For some hosts these are the only word of the workspace. None has a stateless host call again with them."""
        answer: Json = {}
        if stateless:
            offered = _object(_object(params, "_meta"), f"{_META}clientCapabilities").get("roots") is not None
            if offered and "inputResponses" not in params:
                return None
            answer = _object(_object(params, "inputResponses"), "roots")
        elif self._host_has_roots:
            reply = self._awaited[id_ := uuid.uuid4().hex] = queue.SimpleQueue[Json]()
            self._send(_message(id=id_, method="roots/list"))
            with suppress(queue.Empty):
                answer = reply.get(timeout=_ROOTS_SECONDS)
            del self._awaited[id_]
        roots = answer.get("roots")
        return [str(root.get("uri")) for root in roots if isinstance(root, dict)] if isinstance(roots, list) else []

    def _send(self, message: Json | list[Json]) -> None:
        with self._writing:
            self._output.write(json.dumps(message).encode() + b"\n")
            self._output.flush()


def _message(**fields: object) -> Json:
    return {"jsonrpc": "2.0", **fields}


def _parse(line: bytes, source: BinaryIO) -> object:
    if len(line) == MAX_MESSAGE_BYTES and not line.endswith(b"\n"):
        while line and not line.endswith(b"\n"):
            line = source.readline(MAX_MESSAGE_BYTES)
        raise RpcError(_BAD_REQUEST, f"a message may have at most {MAX_MESSAGE_BYTES:,} bytes")
    try:
        return json.loads(line)
    except (ValueError, RecursionError):
        raise RpcError(_PARSE_ERROR, "that line is not JSON") from None


def _object(fields: Json, name: str) -> Json:
    value = fields.get(name)
    return value if isinstance(value, dict) else {}
