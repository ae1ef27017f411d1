"""The four model APIs, each as far as a headless client needs: read a request, stream a reply."""

import json
from typing import NamedTuple
from uuid import uuid4


class ToolUse(NamedTuple):
    name: str
    arguments: dict | str  # a string is the source of a Codex code-mode script
    namespace: str | None = None


def strings(value):
    """Every string in a JSON value, in order."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from strings(item)


def _text(content):
    if isinstance(content, str):
        return content
    return "\n".join(block.get("text", "") for block in content or ())


def _stream(events, named=True):
    return "".join(
        (f"event: {event['type']}\n" if named else "") + f"data: {json.dumps(event)}\n\n"
        for event in events
    )


def _id(prefix):
    return f"{prefix}_{uuid4().hex[:20]}"


class Anthropic:
    route = "/v1/messages"

    def turns(self, body):
        return body["messages"]

    def results(self, body):
        return [
            _text(block.get("content"))
            for message in body["messages"]
            if isinstance(message["content"], list)
            for block in message["content"]
            if block["type"] == "tool_result"
        ]

    def reply(self, body, text, uses, tokens):
        usage = {"input_tokens": tokens, "output_tokens": 5}
        message = {"id": _id("msg"), "type": "message", "role": "assistant", "content": []}
        blocks = [
            (
                {"type": "tool_use", "id": _id("toolu"), "name": use.name, "input": {}},
                {"type": "input_json_delta", "partial_json": json.dumps(use.arguments)},
            )
            for use in uses
        ] or [({"type": "text", "text": ""}, {"type": "text_delta", "text": text})]
        events = [
            {"type": "message_start", "message": message | {"model": body["model"], "usage": usage}}
        ]
        for index, (block, delta) in enumerate(blocks):
            events += [
                {"type": "content_block_start", "index": index, "content_block": block},
                {"type": "content_block_delta", "index": index, "delta": delta},
                {"type": "content_block_stop", "index": index},
            ]
        stop = {"stop_reason": "tool_use" if uses else "end_turn"}
        events += [
            {"type": "message_delta", "delta": stop, "usage": usage},
            {"type": "message_stop"},
        ]
        return _stream(events)


class Responses:
    route = "/v1/responses"

    def turns(self, body):
        return body["input"]

    def results(self, body):
        return [
            _text(item["output"])
            for item in body["input"]
            if item.get("type", "").endswith("_call_output")
        ]

    def reply(self, body, text, uses, tokens):
        content = [{"type": "output_text", "text": text}]
        items = [self._item(use) for use in uses] or [
            {"type": "message", "id": _id("msg"), "role": "assistant", "content": content}
        ]
        usage = {"input_tokens": tokens, "output_tokens": 5, "total_tokens": tokens + 5}
        response = {"id": _id("resp")}
        return _stream(
            [
                {"type": "response.created", "response": response},
                *({"type": "response.output_item.done", "item": item} for item in items),
                {"type": "response.completed", "response": response | {"usage": usage}},
            ]
        )

    def _item(self, use):
        item = {"name": use.name, "call_id": _id("call")}
        if use.namespace:
            item["namespace"] = use.namespace
        if isinstance(use.arguments, str):
            return item | {"type": "custom_tool_call", "input": use.arguments}
        return item | {"type": "function_call", "arguments": json.dumps(use.arguments)}


class Gemini:
    route = "enerateContent"  # streamed, or not

    def turns(self, body):
        return body["contents"]

    def results(self, body):
        return [
            "\n".join(strings(part["functionResponse"]["response"]))
            for content in body["contents"]
            for part in content["parts"]
            if "functionResponse" in part
        ]

    def reply(self, body, text, uses, tokens):
        parts = [{"functionCall": {"name": use.name, "args": use.arguments}} for use in uses]
        content = {"role": "model", "parts": parts or [{"text": text}]}
        chunk = {
            "candidates": [{"content": content, "finishReason": "STOP"}],
            "usageMetadata": {"promptTokenCount": tokens, "totalTokenCount": tokens + 5},
        }
        return _stream([chunk], named=False)


class ChatCompletions:
    route = "/v1/chat/completions"

    def turns(self, body):
        return body["messages"]

    def results(self, body):
        return [_text(turn["content"]) for turn in body["messages"] if turn["role"] == "tool"]

    def reply(self, body, text, uses, tokens):
        calls = [
            {
                "index": index,
                "id": _id("call"),
                "type": "function",
                "function": {"name": use.name, "arguments": json.dumps(use.arguments)},
            }
            for index, use in enumerate(uses)
        ]
        delta = {"role": "assistant"} | ({"tool_calls": calls} if calls else {"content": text})
        finish = {"index": 0, "delta": {}, "finish_reason": "tool_calls" if calls else "stop"}
        usage = {"prompt_tokens": tokens, "completion_tokens": 5, "total_tokens": tokens + 5}
        chunks = [
            {"choices": [{"index": 0, "delta": delta}]},
            {"choices": [finish], "usage": usage},
        ]
        return _stream(chunks, named=False) + "data: [DONE]\n\n"
