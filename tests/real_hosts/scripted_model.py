"""A scripted model that speaks four APIs: Anthropic Messages, OpenAI Responses, chat-completions, Gemini.

A script is a list of steps. Each request that offers tools takes the next step:
  {"text": "hi"}                          a final reply
  {"tool": "Bash", "input": {...}}        one tool call ("namespace": for Responses MCP tools)
  {"tool": "apply_patch", "raw": "..."}   a Responses free-form tool call
  {"status": 404, "error": "..."}         a refusal, of every request that it is "for"
A step's "before" is a command to run first. In a reply, {test words} stands for those of `doctor --live` so far.
A step's "for" is text that the request must hold, which a subagent's does not.
A step with "unless" is a subagent's: it is taken out of turn, by a request that lacks that text.
A step with "always" is taken even by a request that offers no tools.
Requests with no tools (titles, summaries) and requests past the end get a fixed text.
The body of every request is appended to the log.
"""

import json
import re
import sys
import threading
import time
import traceback
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def anthropic(step, body):
    usage = {"input_tokens": 10, "output_tokens": 5}
    if "tool" in step:
        block = {
            "type": "tool_use",
            "id": "toolu_" + uuid.uuid4().hex[:12],
            "name": step["tool"],
            "input": step["input"],
        }
        start, delta, stop = (
            {**block, "input": {}},
            {"type": "input_json_delta", "partial_json": json.dumps(step["input"])},
            "tool_use",
        )
    else:
        block = {"type": "text", "text": step["text"]}
        start, delta, stop = {**block, "text": ""}, {"type": "text_delta", "text": step["text"]}, "end_turn"
    msg = {
        "id": "msg_" + uuid.uuid4().hex[:12],
        "type": "message",
        "role": "assistant",
        "model": body.get("model"),
        "content": [block],
        "stop_reason": stop,
        "stop_sequence": None,
        "usage": usage,
    }
    if not body.get("stream"):
        return msg
    return [
        {"type": "message_start", "message": {**msg, "content": [], "stop_reason": None}},
        {"type": "content_block_start", "index": 0, "content_block": start},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": stop, "stop_sequence": None}, "usage": usage},
        {"type": "message_stop"},
    ]


def responses(step, body):
    uid = uuid.uuid4().hex[:12]
    if "raw" in step:
        item = {"type": "custom_tool_call", "call_id": "call_" + uid, "name": step["tool"], "input": step["raw"]}
    elif "tool" in step:
        item = {
            "type": "function_call",
            "call_id": "call_" + uid,
            "name": step["tool"],
            "arguments": json.dumps(step["input"]),
        }
    else:
        item = {
            "type": "message",
            "role": "assistant",
            "id": "msg_" + uid,
            "content": [{"type": "output_text", "text": step["text"]}],
        }
    if "namespace" in step:
        item["namespace"] = step["namespace"]
    usage = {"input_tokens": 10, "output_tokens": 5, "total_tokens": 15}
    return [
        {"type": "response.created", "response": {"id": "resp_" + uid}},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": "resp_" + uid, "usage": usage}},
    ]


def chat(step, body):
    uid = uuid.uuid4().hex[:12]
    if "tool" in step:
        call = {
            "index": 0,
            "id": "call_" + uid,
            "type": "function",
            "function": {"name": step["tool"], "arguments": json.dumps(step["input"])},
        }
        msg, stop = {"role": "assistant", "tool_calls": [call]}, "tool_calls"
    else:
        msg, stop = {"role": "assistant", "content": step["text"]}, "stop"
    base = {
        "id": "chatcmpl-" + uid,
        "object": "chat.completion.chunk",
        "created": int(time.time()),
        "model": body.get("model"),
    }
    usage = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15}
    if not body.get("stream"):
        return {
            **base,
            "object": "chat.completion",
            "choices": [{"index": 0, "message": msg, "finish_reason": stop}],
            "usage": usage,
        }
    return [
        {**base, "choices": [{"index": 0, "delta": msg, "finish_reason": None}]},
        {**base, "choices": [{"index": 0, "delta": {}, "finish_reason": stop}], "usage": usage},
        "[DONE]",
    ]


def gemini(step, stream):
    part = {"functionCall": {"name": step["tool"], "args": step["input"]}} if "tool" in step else {"text": step["text"]}
    reply = {
        "candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP", "index": 0}],
        "usageMetadata": {"promptTokenCount": 10, "candidatesTokenCount": 5, "totalTokenCount": 15},
    }
    return [reply] if stream else reply


def serve(steps, log_path, port, run):
    """Start on 127.0.0.1 in a thread and return the server."""
    refusals, lock = [step for step in steps if "status" in step], threading.Lock()
    asides = [step for step in steps if "unless" in step]
    steps = [step for step in steps if "status" not in step and "unless" not in step]

    class Handler(BaseHTTPRequestHandler):
        def log_message(self, *args):
            pass

        def send(self, reply, status=200):
            if isinstance(reply, list):
                kind, text = "text/event-stream", ""
                for event in reply:
                    if isinstance(event, dict) and "type" in event:
                        text += f"event: {event['type']}\n"
                    text += f"data: {event if isinstance(event, str) else json.dumps(event)}\n\n"
            else:
                kind, text = "application/json", json.dumps(reply)
            data = text.encode()
            self.send_response(status)
            self.send_header("Content-Type", kind)
            self.send_header("Content-Length", str(len(data)))
            self.end_headers()
            self.wfile.write(data)

        def do_GET(self):
            self.send({"data": [], "models": []})

        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers.get("Content-Length") or 0)) or "{}")
            path = self.path.split("?")[0]
            if path.endswith(("count_tokens", "countTokens")):
                self.send({"input_tokens": 10, "totalTokens": 10})
                return
            offers_tools = body.get("tools") or any(
                isinstance(i, dict) and i.get("tools") for i in body.get("input") or []
            )
            with lock:
                said = json.dumps(body)
                step = next((refusal for refusal in refusals if refusal["for"] in path + said), None)
                if not step and steps and (offers_tools or "always" in steps[0]) and steps[0].get("for", "") in said:
                    step = steps.pop(0)
                if (
                    not step
                    and asides
                    and offers_tools
                    and asides[0]["for"] in said
                    and asides[0]["unless"] not in said
                ):
                    step = asides.pop(0)
                step = step or {"text": "Mock reply."}
                with open(log_path, "a") as log:
                    log.write(json.dumps(body) + "\n")
            if "before" in step:
                run(step["before"])
            if "text" in step:
                words = " ".join(re.findall(r"test word is ([\w-]+)", json.dumps(body)))
                step = {"text": step["text"].replace("{test words}", words)}
            if "status" in step:
                self.send({"error": {"message": step["error"], "code": step["status"]}}, step["status"])
            elif path.endswith("/messages"):
                self.send(anthropic(step, body))
            elif path.endswith("/responses"):
                self.send(responses(step, body))
            elif path.endswith("/chat/completions"):
                self.send(chat(step, body))
            else:
                self.send(gemini(step, "stream" in path))

    server = ThreadingHTTPServer(("127.0.0.1", port), Handler)
    server.handle_error = lambda *a: isinstance(sys.exc_info()[1], ConnectionError) or traceback.print_exc()
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server
