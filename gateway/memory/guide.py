"""The working state that an agent gets back after compaction or on resuming."""

from collections import Counter
from collections.abc import Container, Sequence
from itertools import chain, zip_longest
from typing import NamedTuple

from policies.base.utf8 import clip, utf8_length
from store.sessions import Note

MAX_BYTES = 2048


class GuideSection(NamedTuple):
    kind: str
    title: str
    # Short items share a line.
    inline: bool = False
    most: int = 40
    # Its items may be this many times as long as others.
    width: int = 1


# Each of these gets an item before any gets a second.
_ESSENTIAL = (
    GuideSection("answer", "The user's answers, newest first", most=3, width=2),
    GuideSection("note", "Your notes, newest first", width=3),
    GuideSection("constraint", "Standing constraints"),
    GuideSection("decision", "Decisions, newest first"),
    GuideSection("task", "Open tasks"),
    GuideSection("file-change", "Changed files", inline=True),
    GuideSection("error", "Unresolved errors"),
    GuideSection("conclusion", "Your last conclusion", inline=True, most=1, width=2),
)
# These share what is left, in this order.
_OPTIONAL = (
    GuideSection("plan", "Plan", most=1),
    GuideSection("blocker", "Blockers", most=3),
    GuideSection("user-prompt", "First request", inline=True, most=1),
    GuideSection("git", "Git", most=3),
    GuideSection("rule", "Rule files", inline=True),
    GuideSection("rejected-approach", "Rejected", most=3),
    GuideSection("handle", "Stored results", most=4),
    GuideSection("environment", "Environment", inline=True, most=4),
    GuideSection("mcp-call", "Tools used", inline=True, most=6),
    GuideSection("subagent", "Subagents", most=2),
    GuideSection("skill", "Skills", inline=True, most=5),
    GuideSection("reference", "References", inline=True, most=5),
)
_HEAD = (
    "ctx-gateway: this session's state when its context was restored. Later messages override it."
)
_TAIL = (
    'Whole history: ctx_search with sort "timeline". '
    "Use ctx_search, ctx_query or ctx_read on handles of large output."
)
_REQUEST_BYTES = 400
# Items are cut shorter before any essential one is left out.
_ITEM_BYTES = (340, 200, 140)
# Only until every essential kind has an item.
_CROWDED_ITEM_BYTES = (100, 70)
# A shorter reply, such as "Done.", concludes nothing.
_CONCLUSION_BYTES = 40
_ASSENT = "y yes yep ok okay sure go on ahead continue proceed please do it thanks next keep going"

Items = dict[str, list[str]]


def write_guide(notes: Sequence[Note], live_handles: Container[str] = ()) -> str:
    """Write the guide in at most `MAX_BYTES`. It is empty if the session has nothing to tell."""
    prompts = [note.text for note in notes if note.kind == "user-prompt"]
    request = _last_request(prompts)
    items = {s.kind: _items(s.kind, notes, live_handles) for s in _ESSENTIAL + _OPTIONAL}
    items["user-prompt"] = [first for first in prompts[:1] if _one_line(first)[:80] not in request]
    if not request and not any(items.values()):
        return ""
    for item_bytes in (*_ITEM_BYTES, *_CROWDED_ITEM_BYTES):
        shown: Items = {kind: [] for kind in items}
        rounds = zip_longest(*([(s, text) for text in items[s.kind][: s.most]] for s in _ESSENTIAL))
        candidates = [pair for pair in chain(*rounds) if pair]
        if _add_while_fitting(candidates, item_bytes, request, items, shown):
            break
        if item_bytes <= _ITEM_BYTES[-1] and all(shown[s.kind] for s, _ in candidates):
            break
    candidates = [(s, text) for s in _OPTIONAL for text in items[s.kind][: s.most]]
    _add_while_fitting(candidates, _ITEM_BYTES[-1], request, items, shown)
    return _render(request, items, shown)


def _last_request(prompts: list[str]) -> str:
    """The last prompt that asks for something, followed by any "yes, go on" that came after."""
    if not prompts:
        return ""
    for prompt in reversed(prompts):
        if not {word.strip(".,!") for word in prompt.lower().split()} <= set(_ASSENT.split()):
            assent = "" if prompt is prompts[-1] else f" (then: {clip(_one_line(prompts[-1]), 30)})"
            return _both_ends(_one_line(prompt), _REQUEST_BYTES) + assent
    return clip(_one_line(prompts[-1]), _REQUEST_BYTES)


def _both_ends(text: str, max_bytes: int) -> str:
    """Shorten a text in its middle: after a long paste, the request often comes last."""
    if utf8_length(text) <= max_bytes:
        return text
    end = clip(text[::-1], max_bytes // 3)[-2::-1]
    return clip(text, max_bytes - utf8_length(end)) + end


def _items(kind: str, notes: Sequence[Note], live_handles: Container[str]) -> list[str]:
    """The open notes of a kind, the most needed first."""
    open_notes = [note for note in notes if note.kind == kind and not note.settled]
    texts = [note.text for note in open_notes if kind != "handle" or note.key in live_handles]
    if kind == "task":
        return texts
    if kind == "conclusion":
        return [text for text in texts if utf8_length(text) >= _CONCLUSION_BYTES][-1:]
    if kind == "mcp-call":
        names = Counter(text.partition(" ")[0] for text in texts)
        return [name for name, _ in names.most_common()]
    if kind == "constraint":
        # The earliest are the ones that a summary loses; the latest are the ones in play.
        return list(dict.fromkeys(chain(*zip(texts, reversed(texts), strict=True))))
    return texts[::-1]


def _add_while_fitting(
    candidates: list[tuple[GuideSection, str]],
    item_bytes: int,
    request: str,
    items: Items,
    shown: Items,
) -> bool:
    """Add to `shown` each candidate that keeps the guide within its size; say whether all did."""
    complete = True
    for section, text in candidates:
        shorten = _both_ends if section.kind in ("answer", "conclusion") else clip
        shown[section.kind].append(shorten(_one_line(text), item_bytes * section.width))
        if utf8_length(_render(request, items, shown)) > MAX_BYTES:
            shown[section.kind].pop()
            complete = False
    return complete


def _render(request: str, items: Items, shown: Items) -> str:
    lines = [_HEAD, f"Last request: {request}"] if request else [_HEAD]
    left_out = []
    for kind, title, inline, *_ in _ESSENTIAL + _OPTIONAL:
        if shown[kind] and inline:
            lines.append(f"{title}: {', '.join(shown[kind])}")
        elif shown[kind]:
            lines += [f"{title}:", *(f"- {text}" for text in shown[kind])]
        if missing := len(items[kind]) - len(shown[kind]):
            left_out.append(f"{missing} {kind}")
    if left_out:
        lines.append(f"Left out (each a ctx_search source): {', '.join(left_out)}.")
    return "\n".join([*lines, _TAIL])


def _one_line(text: str) -> str:
    return " ".join(text.split())
