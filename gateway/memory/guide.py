"""The working state that an agent gets back after compaction or on resuming."""

from collections import Counter
from collections.abc import Container, Sequence
from itertools import chain, zip_longest
from typing import NamedTuple

from gateway.memory.statements import may_last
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
    # Once every section has an item, it gets this many for each that another gets.
    share: int = 1


# Each of these gets an item before any gets a second.
_ESSENTIAL = (
    GuideSection("answer", "The user's answers, newest first", most=3, width=2),
    GuideSection("note", "Your notes, newest first", width=3),
    GuideSection("quote", "The user said, oldest first", share=2),
    GuideSection("decision", "Decisions, newest first"),
    GuideSection("task", "Open tasks"),
    GuideSection("file-change", "Changed files", inline=True),
    GuideSection("error", "Unresolved errors"),
    GuideSection("conclusion", "Your last conclusion", inline=True, most=1, width=2),
)
# These share what is left, in this order.
_OPTIONAL = (
    GuideSection("plan", "Plan", most=1),
    GuideSection("remark", "You said, newest first", most=4),
    GuideSection("user-prompt", "First request", inline=True, most=1),
    GuideSection("git", "Git", most=3),
    GuideSection("rule", "Rule files", inline=True),
    GuideSection("rejected-approach", "Plans not approved", most=3),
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
# By kind, the shortened text of each item that has room, under its place in `Items`.
Shown = dict[str, dict[int, str]]
Candidate = tuple[GuideSection, int]


def write_guide(notes: Sequence[Note], live_handles: Container[str] = ()) -> str:
    """Write the guide in at most `MAX_BYTES`. It is empty if the session has nothing to tell."""
    prompts = [note.text for note in notes if note.kind == "user-prompt"]
    request = _last_request(prompts)
    items = {s.kind: _items(s.kind, notes, live_handles) for s in _ESSENTIAL + _OPTIONAL}
    items["user-prompt"] = [first for first in prompts[:1] if _one_line(first)[:80] not in request]
    if not request and not any(items.values()):
        return ""
    candidates = _taking_turns(items)
    for item_bytes in (*_ITEM_BYTES, *_CROWDED_ITEM_BYTES):
        shown: Shown = {kind: {} for kind in items}
        if _add_while_fitting(candidates, item_bytes, request, items, shown):
            break
        if item_bytes <= _ITEM_BYTES[-1] and all(shown[s.kind] for s, _ in candidates):
            break
    candidates = [(s, place) for s in _OPTIONAL for place in _by_need(s, items[s.kind])]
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
    """The open notes of a kind, in the order in which they are shown."""
    open_notes = [note for note in notes if note.kind == kind and not note.settled]
    texts = [note.text for note in open_notes if kind != "handle" or note.key in live_handles]
    if kind in ("task", "quote"):
        return texts
    if kind == "conclusion":
        return [text for text in texts if utf8_length(text) >= _CONCLUSION_BYTES][-1:]
    if kind == "mcp-call":
        names = Counter(text.partition(" ")[0] for text in texts)
        return [name for name, _ in names.most_common()]
    return texts[::-1]


def _by_need(section: GuideSection, texts: list[str]) -> list[int]:
    """The places of the items that a section may show, the most needed first."""
    places = list(range(len(texts)))
    if section.kind == "quote":
        # The earliest rules are the ones that a summary loses; the latest words are in play.
        lasting = [place for place in places if may_last(texts[place])]
        turns = chain(*zip_longest(lasting, reversed(places), reversed(lasting)))
        places = [place for place in dict.fromkeys(turns) if place is not None]
    return places[: section.most]


def _taking_turns(items: Items) -> list[Candidate]:
    """The essential items, in the order in which they get room."""
    turns = {
        (section, place): (rank + section.share - 1) // section.share
        for section in _ESSENTIAL
        for rank, place in enumerate(_by_need(section, items[section.kind]))
    }
    return sorted(turns, key=turns.__getitem__)


def _add_while_fitting(
    candidates: list[Candidate], item_bytes: int, request: str, items: Items, shown: Shown
) -> bool:
    """Add to `shown` each candidate that keeps the guide within its size; say whether all did."""
    complete = True
    for section, place in candidates:
        shorten = _both_ends if section.kind in ("answer", "quote", "conclusion") else clip
        text = _one_line(items[section.kind][place])
        shown[section.kind][place] = shorten(text, item_bytes * section.width)
        if utf8_length(_render(request, items, shown)) > MAX_BYTES:
            del shown[section.kind][place]
            complete = False
    return complete


def _render(request: str, items: Items, shown: Shown) -> str:
    lines = [_HEAD, f"Last request: {request}"] if request else [_HEAD]
    left_out = []
    for kind, title, inline, *_ in _ESSENTIAL + _OPTIONAL:
        texts = [text for _, text in sorted(shown[kind].items())]
        if texts and inline:
            lines.append(f"{title}: {', '.join(texts)}")
        elif texts:
            lines += [f"{title}:", *(f"- {text}" for text in texts)]
        if missing := len(items[kind]) - len(shown[kind]):
            left_out.append(f"{missing} {kind}")
    if left_out:
        lines.append(f"Left out (each a ctx_search source): {', '.join(left_out)}.")
    return "\n".join([*lines, _TAIL])


def _one_line(text: str) -> str:
    return " ".join(text.split())
