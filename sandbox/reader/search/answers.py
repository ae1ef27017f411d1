"""Answers several queries from some indexes, within one budget."""

from collections.abc import Iterator, Sequence

from policies.base.utf8 import clip, utf8_length
from sandbox.reader.search import DEFAULT_LIMIT
from sandbox.reader.search.index import Index
from sandbox.reader.search.names import Namer
from sandbox.reader.search.ranking import RowFilter, rank
from sandbox.reader.search.reply import Writer


def answer(
    indexes: Sequence[Index],
    queries: Sequence[str],
    budget: int,
    limit: int = DEFAULT_LIMIT,
    labels: Sequence[str] = (),
    content_type: str = "",
    context: int = 0,
    tells_doubts: bool = True,
) -> tuple[str, int | None]:
    """The reply, and which index has the best hit. `labels` name the indexes in the reply."""
    writer = Writer(indexes, Namer(indexes, labels), limit, context)
    doubts = clip("\n".join(_doubts(indexes, labels)), budget // 4) if tells_doubts else ""
    replies = [doubts] if doubts else []
    best = None
    for position, query in enumerate(queries):
        room = budget - sum(utf8_length(reply) + 2 for reply in replies)
        ranking = rank(query, indexes, _CONTENT_TYPES.get(content_type))
        replies.append(writer.reply(query, ranking, room // (len(queries) - position)))
        if ranking.hits and best is None:
            best = ranking.hits[0].group.place
    return clip("\n\n".join(replies), budget), best


def _doubts(indexes: Sequence[Index], labels: Sequence[str]) -> Iterator[str]:
    """All about a single source; of several, only which they are."""
    if not indexes[1:]:
        yield from (f"Doubt: {doubt}" for doubt in indexes[0].document.doubts)
    elif doubted := [n for i, n in zip(indexes, labels, strict=False) if i.document.doubts]:
        yield f"Doubt: the reading of these failed a check: {'; '.join(doubted)}."


def _is_code(index: Index, row: int) -> bool:
    return index.document.is_code or "```" in index.body(index.record(row))


_CONTENT_TYPES: dict[str, RowFilter] = {
    "code": _is_code,
    "prose": lambda index, row: not _is_code(index, row),
}
