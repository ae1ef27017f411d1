"""Titles for blocks and lines: what tells each from the others of its text."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from policies.base.utf8 import GAP, utf8_length
from sandbox.reader.formats.documents.blocks import COMMENT, MARGIN
from sandbox.reader.formats.sections import quote

_WIDTH = 90
_LABEL = re.compile(r'[\w-]++(?: \w++)?\s*+[:=]\s*+|\w++ (?=")')
_THREAD = re.compile(r'"[^"]+"(?= #?\w+[ =]| daemon )')
_QUOTED = re.compile(r'" *+[^"]+"')
_IDENTIFIER = re.compile(r"\d\d|\w[/@_]\w")
_CONTINUED = re.compile(r'\\ *+\n|"(") *+\n"')
_CUE = re.compile(r"(\d[\d:.,]+) --> ")


class Vocabulary:
    """The words that many lines have, and that therefore say little about any one."""

    def __init__(self, lines: Sequence[str]) -> None:
        counts = Counter(word for line in lines for word in set(line[:600].split()))
        self._usual = {word for word, count in counts.items() if count > max(2, len(lines) / 30)}

    def identifiers(self, line: str) -> list[str]:
        """The ids, addresses and paths that set a line apart."""
        words = (word for word in line[:300].split() if word not in self._usual)
        return [word.strip(",:;") for word in words if _IDENTIFIER.search(word)]

    def shorten(self, line: str) -> str:
        """Cuts a long line, dropping its usual words before its end."""
        if utf8_length(line) <= _WIDTH or not line.strip():
            return line
        first, *words = line.split()
        if first in self._usual:
            first, words = re.split(r"(?<=\w)[^\w./@+-]", first)[0], [first, *words]
        kept = " ".join([first, *(GAP if word in self._usual else word for word in words)])
        return quote(re.sub(f"(?: {GAP})+ ?", GAP, kept), _WIDTH + 30)


class BlockNamer:
    """Learns from some blocks what they share, and names any block by what is left."""

    def __init__(self, blocks: Sequence[str]) -> None:
        many = max(2, len(blocks) / 5)
        lines = Counter(line for block in blocks for line in set(_lines(block)))
        self._shared = {line for line, count in lines.items() if count > many}
        leads = [self._lead(block) for block in blocks]
        labels = Counter(found[0] for lead in leads if (found := _LABEL.match(lead)))
        self._labels = {label for label, count in labels.items() if count > 0.6 * len(blocks)}
        self._vocabulary = Vocabulary([lead for lead in leads if lead])

    def title(self, block: str) -> str:
        return self._name(self._lead(block)) or quote(block, _WIDTH)

    def _lead(self, block: str) -> str:
        """The first line that is neither a comment nor in many blocks, with a number above it."""
        lines = _lines(block)
        own = [line for line in lines if line not in self._shared] or lines or [""]
        return " ".join(own[:2]) if own[0].isdigit() else own[0]

    def _name(self, line: str) -> str:
        if thread := _THREAD.match(line):
            return thread[0].strip('"')
        if cue := _CUE.search(line):
            return line[: cue.end(1)]
        label = _LABEL.match(line)
        if label and label[0] in self._labels:
            rest = line[label.end() :]
            line = rest if rest.strip("0123456789") else line
        line = line.rstrip(" ,;:\\{(") or line
        return self._vocabulary.shorten(line[1:-1].strip() if _QUOTED.fullmatch(line) else line)


def _lines(block: str) -> list[str]:
    """Its first lines that hold a word. Comments count only if there is nothing else."""
    head = _CONTINUED.sub(r"\1", block[:3000]).split("\n", 40)[:40]
    head = [line for line in head if line.strip() and not COMMENT.match(line)] or head
    worded = (line.lstrip(MARGIN) for line in head if any(map(str.isalnum, line)))
    return [" ".join(line[:600].split()) for line in worded][:8]


def decode_mail_header(value: str) -> str:
    """Decodes the `=?utf-8?...?=` words in which mail writes what is not ASCII."""
    if "=?" not in value:
        return value
    from email.errors import HeaderParseError
    from email.header import decode_header, make_header

    try:
        return str(make_header(decode_header(value)))
    except (HeaderParseError, LookupError, ValueError):
        return value


def repeated(titles: Iterable[str]) -> set[str]:
    """The titles that occur more than once, and so need the heading above them."""
    return {title for title, count in Counter(titles).items() if count > 1}
