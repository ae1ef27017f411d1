"""Notices for queries that SQLite answers without complaint, though not as they were meant."""

import re
from collections.abc import Iterator

from policies.base.utf8 import clip
from sandbox.reader.formats.rows.values import plain_number
from sandbox.reader.query import dates
from sandbox.reader.query.tables import SqlTable, quoted

_COMPARES = re.compile(r"(?i)[<>]|\b(?:max|min|avg|sum|total|between|order)\b")
_KNOWS = re.compile(r"(?i)\b(?:cast|typeof|iso)\b")
# These see a date's text, not its place in the column's order.
_LEAVES_THE_COLUMN = re.compile(
    r"(?i)\b(?:date|datetime|strftime|julianday|unixepoch|substr|coalesce|ifnull)\s*\(|\bhaving\b"
)
_WITH_UNIT = re.compile(r"[$€£]?\d[\d.,]{0,15} ?[A-Za-zµ%]{0,7}")
_VERSION = re.compile(r"v?\d+(?:\.\d+){2}.*")


def cautions(sql: str, table: SqlTable) -> Iterator[str]:
    compares = _COMPARES.search(sql) and not _KNOWS.search(sql)
    for position, name in enumerate(table.names, 1):
        spellings = [name, f"c{position}"] if f"c{position}" not in table.names else [name]
        if not (used := [each for each in spellings if each.lower() in sql.lower()]):
            continue
        mention = rf"(?i)(?<!\w)(?:{'|'.join(map(re.escape, used))})(?![\w.(])[\"`\]]?"
        if not re.search(mention, sql):
            continue
        column, texts = quoted(name), table.texts(name)
        if table.is_empty(name):
            yield f"{column} is NULL in every row: this reading of the source does not have it."
        elif name in table.dates:
            if _LEAVES_THE_COLUMN.search(sql) and "iso" not in sql.lower():
                yield f"{column} is text such as {texts[0]!r}. In a function, use iso({column})."
        elif compares and texts:
            yield from _about_order(column, texts, table.has_numbers(name))
        if truth := re.search(rf"{mention}\s*(?:[!=]?=|is)\s*('?)(?:true|false)\b", sql):
            yield from _about_truth(column, texts, is_quoted=bool(truth[1]))


def _about_order(column: str, texts: list[str], has_numbers: bool) -> Iterator[str]:
    written = [text for text in texts if text]
    words = [text for text in written if plain_number(text) is None]
    if has_numbers:
        yield (
            f"{column} has text among its numbers, such as {clip(texts[0], 30)!r}. Text sorts "
            f"above every number; typeof({column}) != 'text' leaves it out."
        )
    elif written and not words:
        yield f"{column} is text, in which '9' > '10'. CAST({column} AS REAL) compares numbers."
    elif dates.are_dates(written):
        if not dates.sort_as_text(written):
            yield (
                f"{column} has dates such as {written[0]!r} that cannot all be read in just one "
                "way, so it sorts as text, not by time."
            )
    elif written and all(map(_VERSION.fullmatch, written)):
        yield f"{column} is text, in which '1.9.0' > '1.10.0'."
    elif written and all(map(_WITH_UNIT.fullmatch, written)):
        yield f"{column} is text with units, such as {words[0]!r}, and does not sort by amount."
    elif len(words) < 0.7 * len(written):
        yield (
            f"{column} is text: numbers, and words such as {clip(words[0], 30)!r}. It sorts "
            "alphabetically, and sum and avg take a word for 0."
        )


def _about_truth(column: str, texts: list[str], is_quoted: bool) -> Iterator[str]:
    if is_quoted and not texts:
        yield f"{column} is not text, so write true and false without quotes."
    elif any(texts) and not is_quoted:
        example = clip(max(texts), 30)
        yield f"{column} is text, such as {example!r}, so compare it with that, quoted."
