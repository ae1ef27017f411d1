"""The upstream of every measure: a stdio MCP server with no SDK, and so with little cost.

python replay.py --payloads FOLDER    has the tools get(name) and echo(text)
python replay.py --catalog FILE       lists the "tools" of that JSON file
"""

import json
import sys
from pathlib import Path


def tool(name: str, description: str, parameter: str) -> dict:
    schema = {"type": "object", "properties": {parameter: {"type": "string"}}}
    return {"name": name, "description": description, "inputSchema": schema}


def respond(method: str, params: dict, folder: Path, tools: list[dict]) -> dict:
    if method == "tools/call":
        given = params["arguments"]
        is_echo = params["name"] == "echo"
        text = given["text"] if is_echo else (folder / given["name"]).read_bytes().decode()
        return {"result": {"content": [{"type": "text", "text": text}]}}
    if method == "tools/list":
        return {"result": {"tools": tools}}
    if method == "initialize":
        hello = {"capabilities": {"tools": {}}, "serverInfo": {"name": "replay", "version": "1"}}
        return {
            "result": {"protocolVersion": min(params["protocolVersion"], "2025-11-25"), **hello}
        }
    if method == "ping":
        return {"result": {}}
    return {"error": {"code": -32601, "message": f"No method {method}"}}


def serve(option: str, place: Path) -> None:
    tools = [tool("get", "Read a file.", "name"), tool("echo", "Repeat a text.", "text")]
    if option == "--catalog":
        tools = json.loads(place.read_bytes())["tools"]
    for message in map(json.loads, sys.stdin.buffer):
        if "id" in message and "method" in message:
            body = respond(message["method"], message.get("params", {}), place, tools)
            reply = {"jsonrpc": "2.0", "id": message["id"], **body}
            sys.stdout.buffer.write(json.dumps(reply).encode() + b"\n")
            sys.stdout.buffer.flush()


if __name__ == "__main__":
    serve(sys.argv[1], Path(sys.argv[2]))
