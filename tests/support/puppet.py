"""A stdio MCP server of one era, with no SDK to keep it from misbehaving.

Its argument is a JSON object of settings: era, name, banner, unknown, pages, more, roots, wait_for.
"""

import itertools
import json
import os
import queue
import subprocess
import sys
import threading
import time
from pathlib import Path

SETTINGS = json.loads(sys.argv[1])
STATELESS = SETTINGS.get("era") == "stateless"
NAME = SETTINGS.get("name", "puppet")
KEY = "io.modelcontextprotocol/"
CAPABILITIES = {
    "tools": {"listChanged": True},
    "prompts": {"listChanged": True},
    "resources": {"listChanged": True, "subscribe": True},
    "completions": {},
    "logging": {},
    "tasks": {"requests": {"tools": {"call": {}}}},
    "extensions": {KEY + "ui": {}},
}
FILTERS = {f"notifications/{k}/list_changed": f"{k}ListChanged" for k in CAPABILITIES}
CODE = "import os\n" + "".join(f"\n\ndef f{n}(x):\n    return os.sep * {n}\n" for n in range(400))
RESOURCES = {
    f"note://{NAME}": ("text/plain", f"a note of {NAME}"),
    "note://shared": ("text/plain", f"shared by {NAME}"),
    f"big://{NAME}": ("text/plain", "".join(f"line {n}\n" for n in range(9000))),
    f"code://{NAME}": ("text/x-python", CODE),
    f"ui://{NAME}": ("text/html;profile=mcp-app", "<p>app</p>" * 9000),
}

writing = threading.Lock()
ids = itertools.count(1)
received, answers, listeners, subscribed, extra_tools, roots = [], {}, {}, set(), [], []


class Refusal(Exception):
    pass


def write(data):
    with writing:
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()


def send(**message):
    write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")


def text(value):
    value = value if isinstance(value, str) else json.dumps(value)
    return {"content": [{"type": "text", "text": value}]}


def ask(method, params):
    number = next(ids)
    answers[number] = queue.SimpleQueue()
    send(id=number, method=method, params=params)
    reply = answers[number].get()
    return reply.get("result", reply)


def announce(method, params):
    if not STATELESS and ("uri" not in params or params["uri"] in subscribed):
        send(method=method, params=params)
    for number, wanted in list(listeners.items()):
        uris = wanted.get("resourceSubscriptions", ())
        if wanted.get(FILTERS.get(method)) or params.get("uri") in uris:
            send(method=method, params={**params, "_meta": {KEY + "subscriptionId": number}})


def tool_ask(request, questions):
    """Asks each question in turn, and returns the answers."""
    if not STATELESS:
        return text([ask(**question) for question in questions])
    params = request["params"]
    given = json.loads(params.get("requestState", "[]"))
    given += params.get("inputResponses", {}).values()
    if len(given) == len(questions):
        return text(given)
    wanted = {"inputRequests": {"next": questions[len(given)]}, "requestState": json.dumps(given)}
    return {"resultType": "input_required", **wanted}


def tool_report(request, steps):
    meta = request["params"].get("_meta", {})
    for step in range(steps):
        progress = {"progressToken": meta["progressToken"], "progress": step, "extra": True}
        send(method="notifications/progress", params=progress)
    for level in ("debug", "error"):
        send(method="notifications/message", params={"level": level, "data": level})
    return text("done")


def tool_raw(request, line, filler=0):
    """Writes a line as given, with the request's id for ID and `filler` bytes for FILL."""
    line = line.replace("ID", str(request["id"])).encode("latin-1")
    write(line.replace(b"FILL", b"x" * filler) + b"\n")


def tool_endless(request):
    write(b'{"jsonrpc":"2.0","id":%d,"result":{"content":"' % request["id"])
    while True:
        write(b"x" * 65536)


def tool_crash(_, words="", mark=None):
    if mark:
        with open(mark, "a", encoding="utf-8") as file:
            file.write("ran\n")
    print(words, file=sys.stderr, flush=True)
    os._exit(3)


def tool_spawn(_):
    """Starts two stubborn processes: a child, and a daemon in a session of its own."""
    stubborn = "trap '' TERM; echo $$; exec sleep 120 >/dev/null"
    child = subprocess.Popen(["sh", "-c", stubborn], stdout=subprocess.PIPE)
    daemon = subprocess.Popen(
        ["sh", "-c", 'sh -c "$0" &', stubborn], stdout=subprocess.PIPE, start_new_session=True
    )
    return text([os.getpid(), int(child.stdout.readline()), int(daemon.stdout.readline())])


def tool_grow(_, name):
    extra_tools.append(name)
    announce("notifications/tools/list_changed", {})
    return text("grown")


TOOLS = {
    "ask": tool_ask,
    "report": tool_report,
    "raw": tool_raw,
    "endless": tool_endless,
    "crash": tool_crash,
    "spawn": tool_spawn,
    "grow": tool_grow,
    "reply": lambda _, result: result,
    "refuse": lambda request, error: send(id=request["id"], error=error),
    "sleep": lambda _, seconds, say="": time.sleep(seconds) or text(say),
    "hang": lambda _: None,
    "large": lambda _, size: text("x" * size),
    "mirror": lambda request, **_: text(request["params"]),
    "received": lambda _: text(received),
    "roots": lambda _: text(roots),
    "pid": lambda _: text(os.getpid()),
    "environment": lambda _: text(dict(os.environ)),
    "announce": lambda _, method, params: announce(method, params) or text("announced"),
    "shout": lambda _, line, times: print((line + "\n") * times, file=sys.stderr) or text("ok"),
    "research": lambda request: {"task": {"taskId": "t1", **request["params"]["task"]}},
}


def list_tools(params):
    more = Path(SETTINGS["more"]).read_text(encoding="utf-8").split() if "more" in SETTINGS else []
    tools = [
        {"name": name, "inputSchema": {"type": "object"}, "novel": {"kept": True}}
        | ({"execution": {"taskSupport": "required"}} if name == "research" else {})
        for name in [*TOOLS, *extra_tools, *more]
    ]
    if not SETTINGS.get("pages"):
        return {"tools": tools}
    # The empty cursor is a real one, and the last page points back at an earlier one.
    start = {None: 0, "": 7, "last": 14}[params.get("cursor")]
    return {"tools": tools[start : start + 7], "nextCursor": "last" if start == 7 else ""}


def read_resource(params):
    uri = params["uri"]
    if uri.startswith((f"item://{NAME}/", f"unlisted://{NAME}")):
        return {"contents": [{"uri": uri, "text": f"from {NAME}"}]}
    if uri not in RESOURCES:
        raise Refusal(-32602 if STATELESS else -32002)
    return {"contents": [{"uri": uri, "mimeType": RESOURCES[uri][0], "text": RESOURCES[uri][1]}]}


def listen(request):
    listeners[request["id"]] = wanted = request["params"]["notifications"]
    params = {"notifications": wanted, "_meta": {KEY + "subscriptionId": request["id"]}}
    send(method="notifications/subscriptions/acknowledged", params=params)


def handlers(request, params):
    offer = {"capabilities": CAPABILITIES, "instructions": f"Be kind to {NAME}."}
    common = {
        "tools/list": lambda: list_tools(params),
        "tools/call": lambda: TOOLS[params["name"]](request, **params.get("arguments", {})),
        "prompts/list": lambda: {"prompts": [{"name": "greet", "novel": 1}]},
        "prompts/get": lambda: {"description": f"{params['name']} of {NAME}", "messages": []},
        "resources/list": lambda: {"resources": [{"uri": u, "name": u} for u in RESOURCES]},
        "resources/templates/list": lambda: {
            "resourceTemplates": [{"uriTemplate": f"item://{NAME}/{{id}}", "name": "item"}]
        },
        "resources/read": lambda: read_resource(params),
        "completion/complete": lambda: {"completion": {"values": [NAME, *params["ref"].values()]}},
    }
    if STATELESS:
        if KEY + "protocolVersion" not in params.get("_meta", {}):
            raise Refusal(-32022)
        return common | {
            "server/discover": lambda: {"supportedVersions": ["2026-07-28"], **offer},
            "subscriptions/listen": lambda: listen(request),
        }
    return common | {
        "initialize": lambda: {"protocolVersion": params["protocolVersion"], **offer},
        "logging/setLevel": dict,
        "resources/subscribe": lambda: subscribed.add(params["uri"]) or {},
        "resources/unsubscribe": lambda: subscribed.discard(params["uri"]) or {},
        "tasks/result": lambda: text(f"result of {params['taskId']}"),
    }


def answer(request):
    try:
        handler = handlers(request, request.get("params", {})).get(request["method"])
        if not handler and SETTINGS.get("unknown") == "exit":
            os._exit(1)
        if not handler and SETTINGS.get("unknown") != "ignore":
            raise Refusal(-32601)
        result = handler and handler()
    except Refusal as refusal:
        send(id=request["id"], error={"code": refusal.args[0], "message": "refused"})
        return
    if result is not None:
        send(id=request["id"], result={"resultType": "complete", **result} if STATELESS else result)


def hear(message):
    received.append(message)
    if "method" not in message:
        answers[message["id"]].put(message)
    elif "id" in message:
        threading.Thread(target=answer, args=[message], daemon=True).start()
    elif message["method"] == "notifications/cancelled":
        listeners.pop(message["params"]["requestId"], None)
    elif SETTINGS.get("roots"):
        threading.Thread(target=lambda: roots.append(ask("roots/list", {})), daemon=True).start()


if __name__ == "__main__":
    while "wait_for" in SETTINGS and not Path(SETTINGS["wait_for"]).exists():
        time.sleep(0.02)
    write(SETTINGS.get("banner", "").encode())
    for line in sys.stdin.buffer:
        hear(json.loads(line))
