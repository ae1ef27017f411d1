"""Exact token counts with tiktoken, which replace the ledger's estimates in their own time.

Loading the vocabulary holds the interpreter's lock for a good part of a second, which would stall
every call. So a gateway counts in a child process, for which this module is also the program.
"""

from __future__ import annotations

import hashlib
import os
import pickle
import queue
import re
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from policies.errors import UserError
from policies.places import private_folder
from store import tokens

if TYPE_CHECKING:
    from tiktoken import Encoding

    from store.database import Store
    from store.ledger import Entry

_VOCABULARY_SHA256 = "446a9538cb6c348e3516120d7c08b09f57c36495e2acfffe59a5bf8b0cfb1a2d"
# Texts wait in memory to be counted. Calls that would pass this keep their estimates.
_BACKLOG_BYTES = 32_000_000
CLOSING_SECONDS = 2
# tiktoken panics on very long runs of one character, so texts are counted in slices.
_SLICE = 20_000
# No token spans the end of a word or number that a space, quote, comma or line end follows.
_SEAM = re.compile(r'[A-Za-z0-9](?=[ ",\n])')


def fetch_vocabulary(data: Path) -> None:
    """Download the vocabulary unless it is here. Only a user's request leads to this."""
    folder = tokens.vocabulary_folder(data)
    try:
        if not folder.is_dir():
            private_folder(folder)
        _open_encoding(folder)
    except (OSError, ValueError) as error:
        raise UserError(
            f"could not fetch the {tokens.ENCODING} vocabulary ({type(error).__name__}). Try again"
            f" online, or point {tokens.CACHE_VARIABLE} at a tiktoken cache that has it."
            " Until then, tokens are estimated."
        ) from error


def load_encoding(data: Path) -> Encoding:
    """Open the vocabulary on this machine, never the network."""
    folder = tokens.vocabulary_folder(data)
    path = folder / tokens.VOCABULARY_FILE
    # tiktoken would delete a damaged file and download another without asking.
    if hashlib.sha256(path.read_bytes()).hexdigest() != _VOCABULARY_SHA256:
        raise ValueError(f"{path} is damaged; `ctx-gateway stats --exact` fetches it again")
    return _open_encoding(folder)


def _open_encoding(folder: Path) -> Encoding:
    import tiktoken

    if os.environ.get(tokens.CACHE_VARIABLE):
        return tiktoken.get_encoding(tokens.ENCODING)
    os.environ[tokens.CACHE_VARIABLE] = str(folder)  # tiktoken has no other way to be told.
    try:
        return tiktoken.get_encoding(tokens.ENCODING)
    finally:
        del os.environ[tokens.CACHE_VARIABLE]


def count(encoding: Encoding, text: str) -> int:
    return sum(len(encoding.encode_ordinary(part)) for part in slices(text))


def slices(text: str) -> Iterator[str]:
    """Bounded pieces of `text`, cut between tokens wherever the text allows."""
    start = 0
    while start < len(text):
        seam = _SEAM.search(text, start + _SLICE, start + 2 * _SLICE)
        end = seam.end() if seam else start + 2 * _SLICE
        yield text[start:end]
        start = end


class Counter:
    """A thread that has the texts of ledger rows counted, and corrects those rows."""

    def __init__(self, store: Store, data: Path) -> None:
        self._store = store
        self._data = data
        self._batches: queue.SimpleQueue[list[tuple[int, Entry]] | None] = queue.SimpleQueue()
        # Each total has one writer, so their difference needs no lock.
        self._submitted = self._finished = 0
        self._thread = threading.Thread(target=self._count_on, name="tokens", daemon=True)
        self._thread.start()

    def submit(self, rows: list[tuple[int, Entry]]) -> None:
        batch = []
        for row, entry in rows:
            waiting = self._submitted - self._finished + _size(entry)
            if waiting <= _BACKLOG_BYTES and all(text or not size for text, size in entry.parts()):
                self._submitted += _size(entry)
                batch.append((row, entry))
        if batch and self._thread.is_alive():
            self._batches.put(batch)

    def close(self) -> None:
        self._batches.put(None)
        self._thread.join(CLOSING_SECONDS)

    def _count_on(self) -> None:
        command = [sys.executable, "-I", "-m", __name__, str(self._data)]
        pipe = subprocess.PIPE
        # The child says why if it fails, and ends with its input, however the gateway does.
        with (
            suppress(OSError, EOFError),
            subprocess.Popen(command, stdin=pipe, stdout=pipe, start_new_session=True) as child,
        ):
            while batch := self._batches.get():
                self._correct([(*_ask(child, entry), row) for row, entry in batch])
                self._finished += sum(_size(entry) for _, entry in batch)
                del batch  # Do not hold a large text while idle.

    def _correct(self, rows: list[tuple[int, ...]]) -> None:
        try:
            with self._store.transaction() as db:
                db.executemany(
                    "UPDATE calls SET raw_tokens = ?, reply_tokens = ?, argument_tokens = ?,"
                    " exact = 1 WHERE id = ?",
                    rows,
                )
        except UserError:
            pass  # The estimates stand, and stay marked as such.


def _size(entry: Entry) -> int:
    return sum(size for _, size in entry.parts())


def _ask(child: subprocess.Popen[bytes], entry: Entry) -> list[int]:
    assert child.stdin
    assert child.stdout
    pickle.dump([text if text and size else "" for text, size in entry.parts()], child.stdin)
    child.stdin.flush()
    counts: list[int] = pickle.load(child.stdout)
    return counts


def _answer(data: Path) -> None:
    try:
        encoding = load_encoding(data)
    except (OSError, ValueError) as error:
        sys.exit(f"ctx-gateway: tokens are estimated: {error}")
    with suppress(EOFError, OSError, pickle.UnpicklingError):
        while texts := pickle.load(sys.stdin.buffer):
            counted = {text: count(encoding, text) for text in set(texts)}
            os.write(sys.stdout.fileno(), pickle.dumps([counted[text] for text in texts]))
            del texts, counted


if __name__ == "__main__":
    _answer(Path(sys.argv[1]))
