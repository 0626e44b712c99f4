"""A model on loopback that has an agent use a list of tools, and keeps what it sends back.

It speaks OpenAI's chat and responses formats, Anthropic's and Google's.
"""

import json
import re
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

UNFINISHED = re.compile(r"Process running with session ID (\d+)")


class MockModel(ThreadingHTTPServer):
    def __init__(self, calls):
        """Each call is (tool, arguments), or a function to run while the agent waits for the next one."""
        super().__init__(("127.0.0.1", 0), Handler)
        self.calls, self.made, self.results = list(calls), 0, []
        self.requests = []
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def next_call(self, outputs):
        """Returns (id, tool, arguments), or None when the list is done."""
        if self.made and len(outputs) == self.made:
            unfinished = UNFINISHED.search(outputs[-1])
            if unfinished:
                self.calls.insert(0, ("write_stdin", {"session_id": int(unfinished[1]), "chars": ""}))
            else:
                self.results.append(outputs[-1])
        while self.calls and callable(self.calls[0]):
            self.calls.pop(0)()
        if not self.calls:
            self.made = 0
            return None
        self.made += 1
        tool, arguments = self.calls.pop(0)
        return f"call{self.made}", tool, arguments


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        self.reply("application/json", json.dumps({"data": [{"id": "mock"}], "models": []}))

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.requests.append(f"{self.headers}\n{body.decode()}")
        request = json.loads(body)
        if "contents" in request:
            self.generate_content(request)
        elif self.path.split("?")[0].endswith("/messages"):
            self.message(request)
        elif self.path.endswith("/chat/completions"):
            self.chat_completion(request)
        elif "input" in request:
            self.response(request)
        else:
            self.send_error(404)

    def call_for(self, request, outputs):
        # An agent's own errands, such as naming the session, come without tools or ask for a format.
        is_errand = not request.get("tools") or "format" in request.get("text", {})
        return None if is_errand else self.server.next_call([str(output) for output in outputs])

    def chat_completion(self, request):
        call = self.call_for(request, [m["content"] for m in request["messages"] if m["role"] == "tool"])
        message = {"role": "assistant", "content": None if call else "done"}
        if call:
            function = {"name": call[1], "arguments": json.dumps(call[2])}
            message["tool_calls"] = [{"index": 0, "id": call[0], "type": "function", "function": function}]
        choice = {"index": 0, "finish_reason": "tool_calls" if call else "stop"}
        choice["delta" if request.get("stream") else "message"] = message
        body = json.dumps({"id": "mock", "model": "mock", "created": 0, "choices": [choice]})
        if request.get("stream"):
            self.events([body, "[DONE]"])
        else:
            self.reply("application/json", body)

    def response(self, request):
        call = self.call_for(request, [item["output"] for item in request["input"] if "output" in item])
        if call and isinstance(call[2], str):
            item = {"type": "custom_tool_call", "call_id": call[0], "name": call[1], "input": call[2]}
        elif call:
            item = {"type": "function_call", "call_id": call[0], "name": call[1], "arguments": json.dumps(call[2])}
            if "::" in call[1]:
                item["namespace"], item["name"] = call[1].split("::")
        else:
            item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "done"}]}
        done = {"type": "response.completed", "response": {"id": "mock"}}
        self.events(map(json.dumps, [{"type": "response.output_item.done", "item": item}, done]))

    def message(self, request):
        blocks = [block for m in request["messages"] if isinstance(m["content"], list) for block in m["content"]]
        call = self.call_for(request, [block.get("content") for block in blocks if block["type"] == "tool_result"])
        if call:
            block, reason = {"type": "tool_use", "id": call[0], "name": call[1], "input": {}}, "tool_use"
            delta = {"type": "input_json_delta", "partial_json": json.dumps(call[2])}
        else:
            block, reason = {"type": "text", "text": ""}, "end_turn"
            delta = {"type": "text_delta", "text": "done"}
        usage = {"input_tokens": 1, "output_tokens": 1}
        start = {"id": f"msg_{uuid.uuid4().hex}", "type": "message", "role": "assistant", "model": request["model"]}
        events = {
            "message_start": {"message": {**start, "content": [], "usage": usage}},
            "content_block_start": {"index": 0, "content_block": block},
            "content_block_delta": {"index": 0, "delta": delta},
            "content_block_stop": {"index": 0},
            "message_delta": {"delta": {"stop_reason": reason}, "usage": usage},
            "message_stop": {},
        }
        lines = (f"event: {kind}\ndata: {json.dumps({'type': kind, **rest})}\n\n" for kind, rest in events.items())
        self.reply("text/event-stream", "".join(lines))

    def generate_content(self, request):
        parts = [part for content in request["contents"] for part in content["parts"]]
        call = self.call_for(request, [p["functionResponse"]["response"] for p in parts if "functionResponse" in p])
        part = {"functionCall": {"id": call[0], "name": call[1], "args": call[2]}} if call else {"text": "done"}
        body = json.dumps({"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]})
        if ":stream" in self.path:
            self.events([body])
        else:
            self.reply("application/json", body)

    def events(self, events):
        self.reply("text/event-stream", "".join(f"data: {event}\n\n" for event in events))

    def reply(self, kind, text):
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(text.encode())))
        self.end_headers()
        self.wfile.write(text.encode())
