"""An MCP stdio client that uses no SDK, so that tests see exactly what an agent would."""

import itertools
import json
import queue
import subprocess
import tempfile
import threading

DEADLINE = 90


class ProtocolError(Exception):
    """The server answered with a JSON-RPC error, which is in `error`."""

    def __init__(self, error):
        super().__init__(error)
        self.error = error


class Wire:
    """One server process. `answers` maps the server's own requests, by method, to results."""

    def __init__(self, command, *, env=None, cwd=None, answers=None):
        self._stderr = tempfile.TemporaryFile("a+b")  # noqa: SIM115
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(
            command, stdin=pipe, stdout=pipe, stderr=self._stderr, env=env, cwd=cwd
        )
        self.answers = {"ping": {}, **(answers or {})}
        self.heard = []
        self._ids = itertools.count(1)
        self._replies = {}
        self._lines = queue.SimpleQueue()
        threading.Thread(target=self._listen, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def initialize(self, version="2025-11-25", capabilities=None):
        client = {"name": "tests", "version": "1"}
        hello = {"protocolVersion": version, "capabilities": capabilities or {}}
        self.hello = self.request("initialize", {**hello, "clientInfo": client})
        self.write({"method": "notifications/initialized"})
        return self

    def tools(self):
        """The listed tools by name."""
        return {tool["name"]: tool for tool in self.request("tools/list")["tools"]}

    def call(self, tool, /, **arguments):
        return self.request("tools/call", {"name": tool, "arguments": arguments})

    def text(self, tool, /, **arguments):
        return text_of(self.call(tool, **arguments))

    def read_whole(self, source, **selection):
        """Join the pages of `ctx_read`."""
        pages, offset = [], 0
        while offset is not None:
            page = self.call("ctx_read", source=source, offset=offset, **selection)
            assert not page.get("isError"), page
            pages.append(page["content"][0]["text"])
            offset = page.get("_meta", {}).get("ctx-gateway/next")
        return "".join(pages)

    def request(self, method, params=None):
        return self.receive(self.send(method, params))

    def send(self, method, params=None):
        request_id = next(self._ids)
        self.write({"id": request_id, "method": method, "params": params or {}})
        return request_id

    def receive(self, request_id):
        while request_id not in self._replies:
            self._take_one()
        reply = self._replies.pop(request_id)
        if "error" in reply:
            raise ProtocolError(reply["error"])
        return reply["result"]

    def wait_for(self, method):
        """Take the first notification or request of this method from those heard."""
        while not (found := [message for message in self.heard if message["method"] == method]):
            self._take_one()
        self.heard.remove(found[0])
        return found[0]

    def write(self, message):
        self.process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        self.process.stdin.flush()

    def stderr(self):
        self._stderr.seek(0)
        return self._stderr.read().decode("utf-8", "replace")

    def close(self):
        try:
            self.process.stdin.close()
            self.process.wait(DEADLINE)
        except BrokenPipeError:
            pass
        finally:
            self.process.kill()
            self.process.wait()

    def _take_one(self):
        try:
            line = self._lines.get(timeout=DEADLINE)
        except queue.Empty:
            raise TimeoutError(f"The server said nothing. stderr:\n{self.stderr()}") from None
        if not line:
            self._lines.put(line)
            raise EOFError(f"The server ended. stderr:\n{self.stderr()}")
        message = json.loads(line)
        if "method" not in message:
            self._replies[message.get("id")] = message
            return
        self.heard.append(message)
        if "id" in message and message["method"] in self.answers:
            self.write({"id": message["id"], "result": self.answers[message["method"]]})

    def _listen(self):
        with self.process.stdout as lines:
            for line in lines:
                self._lines.put(line)
        self._lines.put(b"")


def text_of(result):
    return "\n".join(block["text"] for block in result["content"] if block["type"] == "text")


def handle_of(result):
    return result.get("_meta", {}).get("ctx-gateway/handle")
