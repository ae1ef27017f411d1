"""What counts as a word. Texts and queries go through the same functions, so they agree."""

import re
import sqlite3
import threading
import unicodedata
from collections.abc import Iterable
from functools import cache, lru_cache

# Scripts written without spaces, where a word can only be found inside a run.
UNSPACED = re.compile(r"[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff]+")
_STOP_WORDS = """
a about all an and another any are as at be been by can did do does for from has have how i if in
into is it its just me my of on or our please s should so some something than that the their them
then there these they this those to was we were what when where which who why will with would you
your
"""
STOP_WORDS = frozenset(_STOP_WORDS.split())

_WORD = re.compile(r"[^\W_]+")
_NON_ASCII = re.compile(r"[^\x00-\x7f]+")
_SEPARATOR = re.compile(r"[^\w\x00-\x7f]")
_ACCENT = re.compile(r"[\u0300-\u036f]")
_CAMEL_CASE = re.compile(r"(?<![A-Za-z])(?:[A-Z]*+[a-z]++[A-Z]|[A-Z]{2,}+[a-z]{2})[A-Za-z]*+")
_CAMEL_PART = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
# FTS5 cuts a word at 32,768 bytes, even within a character, so a long one goes in as pieces.
_PIECE, _OVERLAP = 2_500, 500
_OVERLONG = re.compile(rf"(?<![^\W_])[^\W_]{{{_PIECE},}}")
_STROKED = dict(zip("øłđħıς", "oldhiσ", strict=True))


class _Plain(dict[int, str]):
    """A `str.translate` table from each character to one without case, accent or width."""

    def __missing__(self, code: int) -> str:
        bare = _ACCENT.sub("", unicodedata.normalize("NFKD", chr(code)))
        plain = (bare if len(bare) == 1 else chr(code)).lower()[0]
        self[code] = _STROKED.get(plain, plain)
        return self[code]


_PLAIN = _Plain()
_stemming = threading.Lock()


def fold(text: str) -> str:
    """Without case or accents, and of the same length, so that positions carry over."""
    if text.isascii():
        return text.lower()
    return _NON_ASCII.sub(lambda run: run[0].translate(_PLAIN), text).lower()


def indexable(text: str) -> str:
    """`text` as FTS5's quick ASCII tokenizer must get it, to find the words of `words_of`."""
    text = text.replace("\0", " ")
    if not text.isascii():
        text = UNSPACED.sub(r" \g<0> ", _SEPARATOR.sub(" ", fold(_ACCENT.sub("", text))))
    return _OVERLONG.sub(_in_pieces, text) if len(text) > _PIECE else text


def _in_pieces(word: re.Match[str]) -> str:
    starts = range(word.start(), word.end(), _PIECE - _OVERLAP)
    return " ".join(word.string[at : min(at + _PIECE, word.end())] for at in starts)


def words_of(text: str) -> list[str]:
    return _WORD.findall(indexable(text).lower())


def identifier_parts(text: str) -> str:
    """The words inside camel-case names: "pod IP" for podIP."""
    names = dict.fromkeys(_CAMEL_CASE.findall(text))
    return " ".join(_CAMEL_PART.findall(" ".join(names)))


def stems(words: Iterable[str]) -> dict[str, str]:
    """Each word's Porter stem, by SQLite's own stemmer."""
    distinct = list(dict.fromkeys(words))
    with _stemming:
        db = _stemmer()
        db.executemany("INSERT INTO words (rowid, word) VALUES (?, ?)", enumerate(distinct))
        found = dict(db.execute("SELECT doc, term FROM stems"))
        db.rollback()
    return {word: found.get(number, word) for number, word in enumerate(distinct)}


@lru_cache(maxsize=4096)
def stem(word: str) -> str:
    return stems([word])[word]


@lru_cache(maxsize=256)
def roots_of(text: str) -> frozenset[str]:
    return frozenset(stems(words_of(text)).values())


@cache
def _stemmer() -> sqlite3.Connection:
    db = sqlite3.connect(":memory:", check_same_thread=False)
    db.executescript("""
        CREATE VIRTUAL TABLE words
            USING fts5(word, tokenize = 'porter ascii', content = '', columnsize = 0);
        CREATE VIRTUAL TABLE stems USING fts5vocab(words, instance);
    """)
    return db
