"""The words of rich text, as Notion, Atlassian's document format and Slack's blocks nest it."""

from typing import Any

_SLACK_BLOCKS = ("rich_text", "section", "header", "context")
_INLINE_HOLDERS = ("paragraph", "heading", "codeBlock", "rich_text_section")


def plain_text(value: dict[str, Any] | list[Any]) -> str | None:
    """None for any other value."""
    if isinstance(value, dict):
        return _words(value) if value.get("type") == "doc" and "version" in value else None
    first = value[0] if value else None
    if type(first) is not dict:
        return None
    if "plain_text" in first and all(type(run) is dict for run in value):
        return "".join(str(run.get("plain_text", "")) for run in value)
    is_slack = first.get("type") in _SLACK_BLOCKS and "block_id" in first
    return _words(value) if is_slack else None


def _words(node: Any, separator: str = "\n") -> str:
    if isinstance(node, list):
        return separator.join(filter(None, map(_words, node)))
    if not isinstance(node, dict):
        return node if isinstance(node, str) else ""
    if node.get("type") == "hardBreak":
        return "\n"
    parts = [node[key] for key in ("text", "content", "elements", "fields") if key in node]
    if not parts:  # A mention, a link or an emoji.
        own = node["attrs"] if isinstance(node.get("attrs"), dict) else node
        parts = [own[key] for key in ("text", "url", "user_id", "name") if key in own][:1]
    separator = "" if node.get("type") in _INLINE_HOLDERS else "\n"
    return "\n".join(_words(part, separator) for part in parts)
