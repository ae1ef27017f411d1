"""Saves and loads recordings. As a script, it is an MCP server that answers the recorded calls."""

import json
import sys
from dataclasses import dataclass
from pathlib import Path

FOLDER = Path(__file__).with_name("recordings")
CALLS = FOLDER / "calls.json"


@dataclass(frozen=True)
class Recording:
    name: str
    # The program that produced the result, and its version.
    source: str
    tool: str
    arguments: dict
    result: dict


def text_result(text):
    return {"content": [{"type": "text", "text": text}]}


def save(recording):
    """Write a result of one text block to NAME.txt, and any other to NAME.json."""
    text_file, json_file = (FOLDER / f"{recording.name}.{suffix}" for suffix in ("txt", "json"))
    text_file.unlink(missing_ok=True)
    json_file.unlink(missing_ok=True)
    result = {key: value for key, value in recording.result.items() if value is not False}
    text = result["content"][0].get("text")
    if result == text_result(text):
        text_file.write_bytes(text.encode())
    else:
        _write_json(json_file, result)
    calls = json.loads(CALLS.read_bytes())
    calls[recording.name] = {
        key: getattr(recording, key) for key in ("source", "tool", "arguments")
    }
    _write_json(CALLS, dict(sorted(calls.items())))


def load():
    """Every recording, by name."""
    calls = json.loads(CALLS.read_bytes())
    return {name: Recording(name, **call, result=_result(name)) for name, call in calls.items()}


def _result(name):
    if (text_file := FOLDER / f"{name}.txt").exists():
        return text_result(text_file.read_bytes().decode())
    return json.loads((FOLDER / f"{name}.json").read_bytes())


def _write_json(path, value):
    path.write_bytes(f"{json.dumps(value, indent=1, ensure_ascii=False)}\n".encode())


def _respond(request, recordings):
    match request["method"]:
        case "initialize":
            info = {"name": "playback", "version": "1"}
            hello = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}}
            return {"result": hello | {"serverInfo": info}}
        case "tools/list":
            names = sorted({recording.tool for recording in recordings})
            tools = [{"name": name, "inputSchema": {"type": "object"}} for name in names]
            return {"result": {"tools": tools}}
        case "tools/call":
            call = request["params"]["name"], request["params"].get("arguments", {})
            [result] = [each.result for each in recordings if (each.tool, each.arguments) == call]
            return {"result": result}
    return {"error": {"code": -32601, "message": "Method not found"}}


def main():
    recordings = load().values()
    for line in sys.stdin.buffer:
        request = json.loads(line)
        if "id" in request and "method" in request:
            reply = {"jsonrpc": "2.0", "id": request["id"]} | _respond(request, recordings)
            print(json.dumps(reply), flush=True)


if __name__ == "__main__":
    main()
