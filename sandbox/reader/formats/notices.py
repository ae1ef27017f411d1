"""Finds what a result says of itself: that it is one page of several."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from policies.base.utf8 import clip
from sandbox.reader.formats.rows.values import plain_number, spell, words_of

Path = tuple[str | int, ...]

_DEEPEST_FIELD = 8
# These match a key's words, joined by spaces, without those of the objects that only group them.
_GROUP = re.compile(
    r"(?:(?:response|result|search|list) )?"
    r"(?:meta(?:data)?|pag(?:e|es|er|ing|ination|e info)|info(?:rmation)?|links?|cursors?)"
)
_THINGS = "(?: (?:results?|items?|records?|rows|hits|elements|entries|matches|pages?|data))?"
_HAS_MORE = re.compile(rf"(?:(?:has|is) )?(?:more|next|truncated){_THINGS}(?: available)?")
_IS_LAST = re.compile(r"(?:is )?last(?: page)?")
_CURSOR = re.compile(
    rf"(?:odata )?next{_THINGS}(?: (?:continuation|token|cursor|marker|offset|link|ur[il]|href"
    r"|after|key|start|number))*|(?:end )?cursor|continu(?:e|ation)(?: token)?|pagination token"
    r"|last evaluated key"
)
_BEFORE = re.compile(r"prev(?:ious)?(?: (?:page|cursor|link|url|href))*")
_PAGES = re.compile(r"(?:total|num|nb|number of) pages|page count|last page|pages")
_TOTAL = re.compile(
    rf"(?:odata )?(?:total|count|num found|nb hits){_THINGS}(?: (?:count|size|value))?"
    rf"|total number of{_THINGS}|results? (?:count|size estimate)"
)
_MONEY = frozenset({"subtotal", "tax", "currency", "amount", "balance", "shipping", "invoice"})
_SAID = re.compile(r'(?i)rel="next"|\bnext[ _-]?(?:page|cursor|token)\b')
_ADVICE = "ctx_query takes a list of the pages' handles as source"


class _Field(NamedTuple):
    name: str
    words: str
    value: Any

    @property
    def fact(self) -> str:
        text = "" if isinstance(self.value, dict) else spell(self.value)
        return f"{self.name}={text}" if 0 < len(text) <= 12 else f"see {self.name}"


def in_envelope(
    around: Any, path: Path, items: int, pages: int = 1, lines: Sequence[str] = ()
) -> list[str]:
    """The notices in a value whose `items` records lay at `path`, and in the `lines` beside it."""
    fields = list(_fields(around, path))
    said = (clip(line, 80) for line in lines if _SAID.search(line))
    sign = next(_signs(fields, path, items, pages), None) or next(said, None)
    label = "One page of several" if pages == 1 else f"{pages} pages of more"
    return [f"{label}: {sign}. {_ADVICE}."] if sign else []


def _signs(fields: Sequence[_Field], path: Path, items: int, pages: int) -> Iterator[str]:
    own = " ".join(words_of(str(path[-1]))) if path else ""
    is_bill = any(_MONEY.intersection(field.words.split()) for field in fields)
    flags = {}
    for field in fields:
        number = plain_number(field.value) if isinstance(field.value, str) else field.value
        words = field.words.replace(own, "items") if own else field.words
        if isinstance(number, bool):
            if _HAS_MORE.fullmatch(words) or _IS_LAST.fullmatch(words):
                flags[field.fact] = number == bool(_HAS_MORE.fullmatch(words))
        elif isinstance(number, int) and _PAGES.fullmatch(field.words):
            flags[field.fact] = number > pages
        elif isinstance(number, int) and _TOTAL.fullmatch(words) and number > items and not is_bill:
            yield f"{items:,} here, {field.fact}"
    yield from (fact for fact, has_more in flags.items() if has_more)
    for field in fields:
        # The last page may still have a cursor, to its own end.
        leads_on = _CURSOR.fullmatch(field.words) and not flags
        leads_back = pages == 1 and _BEFORE.fullmatch(field.words)
        if (leads_on or leads_back) and field.value and field.value not in ("0", -1):
            yield field.fact


def _fields(value: Any, path: Path, name: str = "", depth: int = 0) -> Iterator[_Field]:
    """Those on the way to the list, and in the groups beside it. Others tell of other lists."""
    if isinstance(value, list) and len(value) == 1 and path[1:]:
        yield from _fields(value[0], path[1:], f"{name[:-1]}[0].", depth + 1)
    if not isinstance(value, dict) or depth > _DEEPEST_FIELD:
        return
    for key, inner in value.items():
        words = " ".join(words_of(key))
        if not isinstance(inner, dict | list):
            yield _Field(name + key, words, inner)
        elif path[:1] == (key,):
            yield from _fields(inner, path[1:], f"{name}{key}.", depth + 1)
        elif _GROUP.fullmatch(words):
            yield from _fields(_by_relation(inner), (), f"{name}{key}.", depth + 1)
        elif isinstance(inner, dict):  # `"total": {"value": 812}`, `"next": {"href": "..."}`
            yield _Field(name + key, words, inner.get("value", inner))


def _by_relation(group: Any) -> Any:
    """`[{"rel": "next", "href": "..."}]` as `{"next": ...}`."""
    if isinstance(group, dict):
        return group
    links = (link for link in group if isinstance(link, dict))
    return {str(link.get("rel", link.get("relation"))): link for link in links}
