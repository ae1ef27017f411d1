"""Rich text, as Notion, Atlassian's document format and Slack's blocks nest it, as Markdown.

Only looks are dropped. Whatever else a node has and Markdown lacks is kept as JSON.
"""

from datetime import UTC, datetime
from itertools import count
from typing import Any

from policies.base.json_values import compact_json

_SLACK_BLOCKS = ("rich_text", "section", "header", "context")
_NOTION_RUN = frozenset(
    {"type", "text", "mention", "equation", "annotations", "plain_text", "href"}
)
_LISTS = ("bulletList", "orderedList", "rich_text_list")
_CHILDREN = ("text", "content", "elements", "fields")
_INLINE_HOLDERS = frozenset(
    {"paragraph", "heading", "codeBlock", "taskItem", "decisionItem", "caption"}
    | {"rich_text_section", "rich_text_quote", "rich_text_preformatted"}
)
# Kinds of node whose children say all that there is to say.
_PLAIN = _INLINE_HOLDERS | frozenset(
    {"doc", "text", "mrkdwn", "plain_text", "link", "taskList", *_LISTS, "listItem", "table"}
    | {"tableRow", "tableHeader", "tableCell", "mediaSingle", "mediaGroup", "layoutSection"}
    | {"layoutColumn", *_SLACK_BLOCKS}
)
_DEFAULTS = (("colspan", 1), ("rowspan", 1), ("order", 1), ("offset", 0))
_LOOKS = frozenset(
    {"strong", "em", "code", "underline", "textColor", "backgroundColor", "alignment", "breakout"}
    | {"indentation", "border", "bold", "italic", "color", "level", "language", "layout", "width"}
    | {"height", "colwidth", "background", "isNumberColumnEnabled", "indent", "emoji", "verbatim"}
    | {"version", "localId", "block_id", "accessLevel", "unicode"}
)
# For a node without children: the field that stands for it, and how that is written.
_LEAVES = {
    "inlineCard": ("url", "{}"),
    "blockCard": ("url", "{}"),
    "link": ("url", "{}"),
    "user": ("user_id", "<@{}>"),
    "channel": ("channel_id", "<#{}>"),
    "emoji": ("name", ":{}:"),
}
_BOXES = {"DONE": "[x] ", "TODO": "[ ] "}


def plain_text(value: dict[str, Any] | list[Any]) -> str | None:
    """None for any other value."""
    if isinstance(value, dict):
        is_atlassian = value.get("type") == "doc" and "version" in value
        return _written(value) if is_atlassian else None
    first = value[0] if value else None
    if type(first) is not dict:
        return None
    if "plain_text" in first and all(map(_is_notion_run, value)):
        return "".join(map(_notion_run, value))
    is_slack = first.get("type") in _SLACK_BLOCKS and "block_id" in first
    return _written(value) if is_slack else None


def _is_notion_run(run: Any) -> bool:
    return type(run) is dict and type(run.get("plain_text")) is str and run.keys() <= _NOTION_RUN


def _notion_run(run: dict[str, Any]) -> str:
    style = run.get("annotations")
    is_struck = isinstance(style, dict) and style.get("strikethrough")
    return _linked(f"~~{run['plain_text']}~~" if is_struck else run["plain_text"], run.get("href"))


def _linked(text: str, address: Any) -> str:
    return f"[{text}]({address})" if address and address != text else text


def _written(node: Any, separator: str = "\n") -> str:
    if isinstance(node, list):
        return separator.join(filter(None, map(_written, node)))
    if not isinstance(node, dict):
        return node if isinstance(node, str) else compact_json(node)
    kind, rest = str(node.get("type")), _fields(node)
    if kind == "hardBreak":
        return "\n"
    parts = [rest.pop(key) for key in _CHILDREN if key in rest]
    if not parts:
        is_blank = kind in _PLAIN and not rest
        return "" if is_blank else _leaf(kind, rest) or compact_json(node)
    if kind == "tableRow" and isinstance(cells := parts[0], list):
        parts[0] = " | ".join(map(_written, cells))
    elif kind in _LISTS and isinstance(items := parts[0], list):
        is_numbered = rest.pop("style", kind) in ("ordered", "orderedList")
        marks = (f"{n}." if is_numbered else "-" for n in count(1))
        parts[0] = [f"{mark} {_written(item)}" for item, mark in zip(items, marks, strict=False)]
    separator = "" if kind in _INLINE_HOLDERS else "\n"
    text = _marked("\n".join(_written(part, separator) for part in parts), rest)
    if kind == "taskItem" and str(rest.get("state")) in _BOXES:
        text = _BOXES[rest.pop("state")] + text
    if kind in ("mention", "emoji"):  # Their ids say no more than their text.
        return text
    return text if kind in _PLAIN and not rest else f"{compact_json({'type': kind} | rest)} {text}"


def _fields(node: dict[str, Any]) -> dict[str, Any]:
    """A node's fields and attributes, less its type and its looks."""
    attributes = node.get("attrs")
    fields = node | attributes | {"attrs": None} if isinstance(attributes, dict) else node
    return {
        key: value
        for key, value in fields.items()
        if value not in (None, "")
        and key != "type"
        and key not in _LOOKS
        and (key, value) not in _DEFAULTS
    }


def _leaf(kind: str, fields: dict[str, Any]) -> str:
    key, form = _LEAVES.get(kind, ("", ""))
    if fields.keys() == {key}:
        return form.format(fields[key])
    stamp = fields.get("timestamp")
    # Atlassian's is a day, as a string of milliseconds. Slack's is a number of seconds.
    if kind == "date" and isinstance(stamp, str) and stamp.isdecimal() and len(stamp) <= 14:
        return datetime.fromtimestamp(int(stamp) / 1000, UTC).date().isoformat()
    return ""


def _marked(text: str, fields: dict[str, Any]) -> str:
    """The text, struck out or linked. Takes from `fields` what it writes, and mere looks."""
    if isinstance(style := fields.get("style"), dict):
        del fields["style"]
        text = f"~~{text}~~" if style.get("strike") else text
    unknown = []
    for mark in fields.pop("marks") if isinstance(fields.get("marks"), list) else ():
        kind = str(mark.get("type")) if isinstance(mark, dict) else ""
        if kind == "strike":
            text = f"~~{text}~~"
        elif kind == "link" and (address := _fields(mark).get("href")):
            text = _linked(text, address)
        elif kind not in _LOOKS:
            unknown.append(mark)
    if unknown:
        fields["marks"] = unknown
    return _linked(text, fields.pop("url", None))
