"""Notices for queries that SQLite answers without complaint, though not as they were meant."""

import re
from collections.abc import Iterable, Iterator

from policies.base.utf8 import clip
from sandbox.reader.formats.rows.values import is_rounded, plain_number
from sandbox.reader.formats.tables.numbers import is_number
from sandbox.reader.query import dates
from sandbox.reader.query.tables import SqlTable, quoted

_COMPARES = re.compile(r"(?i)[<>]|\b(?:max|min|avg|sum|total|between|order)\b")
_KNOWS = re.compile(r"(?i)\b(?:cast|typeof|iso)\b")
# These see a date's text, not its place in the column's order.
_LEAVES_THE_COLUMN = re.compile(r"(?i)\b(?:substr|coalesce|ifnull)\s*\(")
_REWRITES = "substr|substring|replace|lower|upper|[lr]trim|printf|format|concat|regexp_extract"
_READS_TIMES = re.compile(r"(?i)\b(?:date|time|datetime|julianday|unixepoch|strftime|iso)\s*\(")
_STRING = re.compile(r"'((?>[^']|'')*+)'")
_ZONELESS = re.compile(r"(?<!\()'\d{4}-\d\d(?:-\d\d(?:[T ][\d:.]+)?)?'")
_LONG_LITERAL = re.compile(r"(?<![\w.])\d+(?:\.\d+)?")
_OPERATOR = r"(?:(?<!<)>=?|<(?!>)=?|[-+/%]|(?<!select )(?<!,)(?<!, )\*)"
_ARITHMETIC = r"avg|sum|total|round|abs|cast"
_WITH_UNIT = re.compile(r"[$€£]?\d[\d.,]{0,15} ?[A-Za-zµ%]{0,7}")
_AMOUNT = re.compile(
    r"[-−+(]?(?:[A-Z]{0,2}[$€£¥₹₩₽] ?|[A-Z]{3} )?[-−]?\d+(?:[, ']\d{3}|\.\d{3}(?=.*,))*"
    r"(?:[.,]\d+)?(?: ?[$€£¥₹₩₽%]| [A-Z]{3})?\)?"
)
_DURATION = re.compile(r"\d+(?::\d\d){1,2}(?:\.\d+)?(?: ?[AaPp][Mm])?")
_NUMERAL = re.compile(r"\A\s*[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?")
_VERSION = re.compile(r"v?\d+(?:\.\d+){2}.*")


def measured(sql: str, table: SqlTable) -> Iterator[tuple[str, dict[int, str]]]:
    """The columns that the query orders or computes with, with the words that it does not seek."""
    strings = {text.strip("%").casefold() for text in _STRING.findall(sql)}
    bare = _STRING.sub("''", sql)
    for name, mention in _mentions(bare, table):
        uses = [_computing(mention, f"{_ARITHMETIC}|max|min"), rf"{mention}\s*(?:not\s+)?between"]
        # Words come last in rising order, where they do no harm.
        if not re.search(r"(?i)\b(?:group|distinct)\b", bare):
            uses.append(rf"{mention}\s*desc\b")
        seeking = rf"typeof\s*\(\s*{mention}|{mention}\s*(?:is|like|glob|regexp)\b(?! not null)"
        if re.search("|".join(uses), bare, re.I) and not re.search(seeking, bare, re.I):
            words = table.words(name).items()
            yield name, {rowid: word for rowid, word in words if word.casefold() not in strings}


def cautions(sql: str, table: SqlTable) -> Iterator[str]:
    """A sentence for each way in which the answer may not be what the query meant."""
    compares = _COMPARES.search(sql) and not _KNOWS.search(sql)
    named = dict(_mentions(sql, table))
    yield from _about_sources(table, table.names if "*" in sql.replace("(*)", "") else named)
    for name, mention in named.items():
        column, texts = quoted(name), table.texts(name)
        if hidden := table.hidden.get(name):
            words = ", ".join(
                repr(clip(word, 20)) for word in [*dict.fromkeys(hidden.values())][:3]
            )
            yield f"{column} has words such as {words} in {len(hidden):,} rows, taken as NULL here."
        if table.is_empty(name):
            yield f"{column} is NULL in every row: this reading of the source does not have it."
        elif name in table.dates:
            yield from _about_times(sql, table, name, mention)
        elif name in table.long_numbers:
            yield from _about_digits(sql, column, mention)
        elif texts:
            order = list(_about_order(column, texts, table.has_numbers(name))) if compares else []
            yield from order or _about_arithmetic(sql, column, mention, texts)
        if re.search(rf"(?i)\b(?:sum|total|avg)\s*\(\s*{mention}\s*\)", sql) and table.has_total(
            name
        ):
            yield f"In {column}, the first or last row is the sum of the rest, as a total is."
        if truth := re.search(rf"(?i){mention}\s*(?:[!=]?=|is)\s*('?)(?:true|false)\b", sql):
            yield from _about_truth(column, texts, is_quoted=bool(truth[1]))


def _mentions(sql: str, table: SqlTable) -> Iterator[tuple[str, str]]:
    """The columns that the query names, each with a pattern for its name."""
    for position, name in enumerate(table.names, 1):
        spellings = [name, f"c{position}"] if f"c{position}" not in table.names else [name]
        if used := [each for each in spellings if each.lower() in sql.lower()]:
            either = "|".join(map(re.escape, used))
            mention = rf"(?<!\w)(?:\w+\.)?[\"`\[]?(?:{either})(?![\w.(])[\"`\]]?"
            if re.search(mention, sql, re.IGNORECASE):
                yield name, mention


def _computing(mention: str, functions: str) -> str:
    """A pattern for a column beside an operator, or given to one of the functions."""
    call = rf"\b(?:{functions})\s*\(\s*(?:distinct\s+)?{mention}\s*(?:[,)]|as\b)"
    return rf"{call}|{mention}\s*{_OPERATOR}|{_OPERATOR}\s*{mention}"


def _about_sources(table: SqlTable, columns: Iterable[str]) -> Iterator[str]:
    spellings = {column: name for name, column in table.twins.items()}
    known = set[str]().union(*table.columns_by_source.values())
    asked = [name for column in columns if (name := spellings.get(column, column)) in known]
    lacks = [
        f"{source} has no {clip(', '.join(map(quoted, missing)), 120)}"
        for source, held in table.columns_by_source.items()
        if (missing := [name for name in asked if name not in held])
    ]
    if lacks:
        more = f", and so for {len(lacks) - 3} more" if lacks[3:] else ""
        yield f"The sources' columns differ, which gives NULLs: {'; '.join(lacks[:3])}{more}."


def _about_times(sql: str, table: SqlTable, name: str, mention: str) -> Iterator[str]:
    column, texts, line = quoted(name), table.texts(name), table.dates[name]
    yield from _about_arithmetic(sql, column, mention, texts, "unixepoch gives a time's seconds.")
    compares = _COMPARES.search(sql)
    if (compares or _READS_TIMES.search(sql)) and (unread := table.unread_time(name)):
        yield (
            f"{column} has values such as {clip(unread, 60)!r} whose time or zone cannot be read, "
            "so they sort as text, not by time. Use replace() to make them ISO, with an offset."
        )
    if "iso(" in sql.lower():
        return
    rewritten = rf"(?i)\b(?:{_REWRITES})\s*\([^()]*?{mention}|{mention}\s*\|\||\|\|\s*{mention}"
    if (line.readers and _LEAVES_THE_COLUMN.search(sql)) or (
        compares
        and re.search(rewritten, sql)
        and sorted(texts) != sorted(texts, key=line.__getitem__)
    ):
        yield f"{column} is text such as {texts[0]!r}. In a function, use iso({column})."
    moments = map(line.readers[0] if line.readers else dates.from_iso, texts)
    if _ZONELESS.search(sql) and any(moment and moment.utcoffset() for moment in moments):
        yield f"{column} has offsets from UTC. A time written without one was taken as UTC."


def _about_arithmetic(
    sql: str,
    column: str,
    mention: str,
    texts: list[str],
    advice: str = "Take the number out first, with replace() or regexp_extract().",
) -> Iterator[str]:
    added = (
        rf"\b(?:sum|total|avg|round|abs)\s*\(\s*(?:(?:ifnull|coalesce)\s*\(\s*)?{mention}\s*[,)]"
    )
    operand = rf"{mention}\s*[-+*/](?![->*])|(?:[-+/]|[\w)`]\s?(?<!select )\*)\s*{mention}"
    cast = rf"\bcast\s*\(\s*{mention}\s+as\s+(?:real|int|num|float|dec|double)"
    bare = _STRING.sub("''", sql)
    if re.search(f"{added}|{operand}", bare, re.I):
        words = [text for text in texts if text and not _NUMERAL.fullmatch(text)]
    elif re.search(cast, bare, re.I):  # A cast is the usual way to drop a unit.
        words = [text for text in texts if re.search(r"\d", _NUMERAL.sub("", text, count=1))]
        words += [text for text in texts if _AMOUNT.fullmatch(text) and not _NUMERAL.match(text)]
    else:
        return
    if words:
        yield (
            f"{column} has text such as {clip(words[0], 30)!r}, which arithmetic takes for its "
            f"leading digits, or 0. {advice}"
        )


def _about_digits(sql: str, column: str, mention: str) -> Iterator[str]:
    bare = _STRING.sub("''", sql)
    compared = re.sub(r"[<>]=?", "=", bare)
    computes = re.search(_computing(mention, rf"{_ARITHMETIC}|coalesce|ifnull"), compared, re.I)
    if (
        computes
        or any(map(is_rounded, _LONG_LITERAL.findall(bare)))
        or re.search(r"(?i)\bhaving\b", bare)
    ):
        yield (
            f"{column} has numbers of too many digits for SQLite, kept as text. Arithmetic rounds "
            "them. To compare exactly, use the bare column and put a long number in quotes."
        )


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
        if not all(map(dates.ISO.match, written)):
            yield (
                f"{column} has dates such as {written[0]!r} that cannot all be read in just one "
                "way, so it sorts as text, not by time."
            )
    elif written and all(map(_VERSION.fullmatch, written)):
        yield f"{column} is text, in which '1.9.0' > '1.10.0'."
    elif written and all(map(is_number, written)):
        yield (
            f"{column} is text, such as {words[0]!r}, and does not sort or add up by amount. "
            "Remove its marks with replace(), then CAST it."
        )
    elif written and all(map(_WITH_UNIT.fullmatch, written)):
        yield f"{column} is text with units, such as {words[0]!r}, and does not sort by amount."
    elif written and all(map(_DURATION.fullmatch, written)):
        if len({text.index(":") for text in written}) > 1 or any(map(str.isalpha, "".join(words))):
            yield f"{column} is text, in which '9:30' > '10:15'. CAST its parts to numbers."
    elif sum(bool(_AMOUNT.fullmatch(word)) for word in words) > 0.7 * len(written):
        yield (
            f"{column} is text, such as {clip(words[0], 30)!r}: it sorts alphabetically and does "
            "not add up. Take the number out first, with replace() or regexp_extract()."
        )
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
