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


class RpcError(Exception):
    def __init__(self, code: int, message: str, **more: object) -> None:
        self.error = {"code": code, "message": message, **more}


class McpServer:
    def __init__(self, tool: str, output: BinaryIO) -> None:
        self._tool, self._output, self._writing = tool, output, threading.Lock()
        self._host_has_roots = False
        self._awaited: dict[str, queue.SimpleQueue[Json]] = {}

    def serve(self, source: BinaryIO) -> None:
        """Until the host closes `source`. Tool calls run beside the loop, which must go on reading for them."""
        with ThreadPoolExecutor(8) as pool:
            while line := source.readline(MAX_MESSAGE_BYTES):
                try:
                    message = _parse(line, source) if line.strip() else {}
                except RpcError as refusal:
                    self._send(id=None, error=refusal.error)
                    continue
                if "id" not in message:  # no notification calls for anything here
                    continue
                if "method" not in message:
                    self._awaited.get(str(message["id"]), queue.SimpleQueue()).put(_object(message, "result"))
                elif message["method"] == "tools/call":
                    pool.submit(self._answer, message)
                else:
                    self._answer(message)

    def _answer(self, request: Json) -> None:
        params = _object(request, "params")
        version = _object(params, "_meta").get(f"{_META}protocolVersion")
        try:
            if version not in (None, STATELESS_VERSION, *HANDSHAKE_VERSIONS):
                supported = {"supported": [STATELESS_VERSION, *HANDSHAKE_VERSIONS], "requested": version}
                raise RpcError(_BAD_VERSION, "unsupported protocol version", data=supported)
            result = self._result(str(request["method"]), params, version == STATELESS_VERSION)
        except RpcError as refusal:
            self._send(id=request["id"], error=refusal.error)
        except Exception:
            traceback.print_exc()
            self._send(id=request["id"], error={"code": _BUG, "message": "atlaso hit a bug; see this server's log"})
        else:
            stamp = {"resultType": "complete", "_meta": {f"{_META}serverInfo": _ABOUT}}
            self._send(id=request["id"], result=stamp | result if version == STATELESS_VERSION else result)

    def _result(self, method: str, params: Json, stateless: bool) -> Json:
        caching = _UNCACHED if stateless else {}
        if method == "initialize":
            self._host_has_roots = _object(params, "capabilities").get("roots") is not None
            wanted = params.get("protocolVersion")
            version = wanted if wanted in HANDSHAKE_VERSIONS else HANDSHAKE_VERSIONS[-1]
            return {"protocolVersion": version, "serverInfo": _ABOUT, **_OFFER}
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
            self._send(id=id_, method="roots/list")
            with suppress(queue.Empty):
                answer = reply.get(timeout=_ROOTS_SECONDS)
            del self._awaited[id_]
        roots = answer.get("roots")
        return [str(root.get("uri")) for root in roots if isinstance(root, dict)] if isinstance(roots, list) else []

    def _send(self, **message: object) -> None:
        with self._writing:
            self._output.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
            self._output.flush()


def _parse(line: bytes, source: BinaryIO) -> Json:
    if len(line) == MAX_MESSAGE_BYTES and not line.endswith(b"\n"):
        while line and not line.endswith(b"\n"):
            line = source.readline(MAX_MESSAGE_BYTES)
        raise RpcError(_BAD_REQUEST, f"a message may have at most {MAX_MESSAGE_BYTES:,} bytes")
    try:
        message = json.loads(line)
    except (ValueError, RecursionError):
        raise RpcError(_PARSE_ERROR, "that line is not JSON") from None
    if not isinstance(message, dict):
        raise RpcError(_BAD_REQUEST, "a message must be one JSON object")
    return message


def _object(fields: Json, name: str) -> Json:
    value = fields.get(name)
    return value if isinstance(value, dict) else {}
