"""The process in which stored texts are parsed, digested, searched and queried.

It is sent texts and nothing else: no path, no environment, no connection to the store.
"""

import gc
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from policies.base import utf8
from sandbox.reader import paging
from sandbox.reader.digest import repeats, writer
from sandbox.reader.formats.choose import parse
from sandbox.reader.formats.model import Rank, Section
from sandbox.reader.formats.pages.html_page import render
from sandbox.reader.query import jq_filter
from sandbox.reader.query.sql import Database
from sandbox.reader.search.answers import answer
from sandbox.reader.texts import Text, Texts
from sandbox.workers.child import Message, serve

# An outline is only worth the turn that it costs if it names what the agent is looking for.
_DIGESTS_AN_OUTLINE = 3


class Reader:
    """A request names a method, the texts that it is for, and the form of them that it needs."""

    def __init__(self) -> None:
        self._texts = Texts()
        self._database: tuple[object, Database] | None = None

    def answer(self, request: Message) -> Message:
        fields = request.fields
        method = fields.pop("method")
        if method == "render":
            return self._render(request.take_text(), **fields)
        if method == "open":
            return self._open(request, **fields)
        names, form = fields.pop("names"), fields.pop("form")
        self._texts.make_room(0, names)
        absent = [name for name in dict.fromkeys(names) if name not in self._texts]
        unready = [n for n in dict.fromkeys(names) if n in absent or not self._texts[n].has(form)]
        if unready:
            return Message({"unready": unready, "absent": absent})
        texts = [self._texts[name] for name in names]
        reply: Message = getattr(self, f"_{method}")(texts, **fields)
        return reply

    def _open(
        self, request: Message, name: str, names: list[str], form: str, as_lines: bool
    ) -> Message:
        if name not in self._texts:
            self._database = None
            self._texts.make_room(len(request.body), names)
            self._texts[name] = Text(request.take_text(), as_lines)
        getattr(self._texts[name], form)
        return Message({})

    def _headline(self, texts: Sequence[Text], handle: str, size: int) -> Message:
        (text,) = texts
        return _about(texts, writer.headline(handle, size, text.document, text.lines))

    def _digest(
        self,
        texts: Sequence[Text],
        handle: str,
        size: int,
        budget: int,
        hints: list[str],
        lead: str,
    ) -> Message:
        notice = Section("", [lead], Rank.VITAL) if lead else None
        return _digest(texts[0], handle, size, budget, hints, notice)

    def _outline(self, texts: Sequence[Text], handle: str, size: int, budget: int) -> Message:
        """The digest of a file, with a line number for each of its definitions or sections."""
        document, lines = texts[0].document, texts[0].lines
        if document.noun == "sections":
            titles, line, position = [], 1, 0
            for record in document.records:
                line += document.text.count("\n", position, position := record.start)
                titles.append(f"{record.title or '(start)'}:{line}")
            contents = Section("Sections", titles, Rank.MAIN, inline=True)
            document = replace(document, outline=lambda _: [contents])
        if document.is_code or document.noun == "sections":
            budget *= _DIGESTS_AN_OUTLINE
        return _about(texts, writer.digest(handle, size, document, lines, budget))

    def _changes(self, texts: Sequence[Text], earlier: list[str], **digested: Any) -> Message:
        """A digest that leads with what differs from the first nearly equal text, if any is."""
        for handle, other in zip(earlier, texts[1:], strict=True):
            if found := repeats.changes(other.document, texts[0].document):
                lead = found._replace(label=f"{found.label} ({handle})")
                return _digest(texts[0], **digested, lead=lead)
        return Message({})

    def _search(self, texts: Sequence[Text], **options: Any) -> Message:
        reply, best = answer([text.index for text in texts], **options)
        return Message({"best": best}, utf8.encode(reply))

    def _records(self, texts: Sequence[Text], first: int, last: int | None) -> Message:
        data = utf8.encode(texts[0].content)
        chosen = paging.records(data, texts[0].document, first, last)
        place = {"start": chosen.start, "end": chosen.end, "is_rendering": chosen.is_rendering}
        return Message(place, chosen.data if chosen.is_rendering else b"")

    def _jq(
        self, texts: Sequence[Text], handles: list[str], program: str, as_list: bool
    ) -> Message:
        value = f"[{','.join(text.json for text in texts)}]" if as_list else texts[0].json
        found = jq_filter.run(program, value)
        return _about(texts, found.text, handles, rows=found.rows)

    def _sql(
        self,
        texts: Sequence[Text],
        handles: list[str],
        sources: list[str],
        as_list: bool,
        sql: str,
        path: str | None,
        only_load: bool,
    ) -> Message:
        key = (texts, handles, sources, as_list)
        if self._database is None or self._database[0] != key:
            self._database = None
            self._database = key, Database(dict(zip(handles, texts, strict=True)), sources, as_list)
        if only_load:
            self._database[1].prepare(sql, path)
            return Message({})
        found = self._database[1].run(sql, path)
        return _about(texts, found.text, handles, found.notices, rows=found.rows)

    def _render(self, html: str, url: str) -> Message:
        page = render(html, url)
        return Message({"title": page.title, "is_shell": page.is_shell}, utf8.encode(page.markdown))


def _digest(
    text: Text, handle: str, size: int, budget: int, hints: list[str], lead: Section | None
) -> Message:
    reply = writer.digest(handle, size, text.document, text.lines, budget, hints, lead)
    return _about([text], reply)


def _about(
    texts: Sequence[Text],
    reply: str,
    handles: Sequence[str] = (),
    cautions: Sequence[str] = (),
    rows: int = 0,
) -> Message:
    """A reply, with the doubts about the readings that it rests on."""
    doubts = [
        f"{handles[place]}: {doubt}" if texts[1:] else doubt
        for place, text in enumerate(texts)
        for doubt in text.document.doubts
    ]
    facts = {"doubts": [*doubts, *cautions], "is_code": texts[0].is_code, "rows": rows}
    return Message(facts, utf8.encode(reply))


if __name__ == "__main__":
    parse("Every format compiles its patterns as it bids for this.\n" * 10)
    # Collecting while rows are built finds nothing. `Texts` collects when it has dropped some.
    gc.freeze()
    gc.set_threshold(100_000)
    serve(Reader().answer)
