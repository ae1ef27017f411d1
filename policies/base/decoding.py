"""Decodes a user's file or a web page, whose encoding nothing states."""

import re
from typing import NamedTuple

from charset_normalizer import CharsetMatch, from_bytes

_UNICODE = ["ascii", "utf_8", "utf_16", "utf_32"]
# With the Central European and Turkish code pages among these, French and Spanish are misread.
_LEGACY = ["cp1251", "cp1252", "cp1253", "cp1255", "cp1256", "cp874", "koi8_r"]
_LEGACY += ["cp932", "euc_jp", "gb18030", "big5", "cp949"]
_PLAUSIBLE = 0.2
_CONTROL = re.compile(r"[\x00-\x07\x0e-\x1a\x1c-\x1f]")


class Decoded(NamedTuple):
    text: str
    encoding: str
    is_guess: bool = False

    @property
    def notice(self) -> str:
        """The sentence that names a guessed encoding; empty if it was not guessed."""
        return f"It is not UTF-8; the encoding {self.encoding} is a guess." if self.is_guess else ""

    @property
    def is_binary(self) -> bool:
        """Whether the data is a PDF, or has too many control characters to be text."""
        sample = self.text[:65_536]
        return len(_CONTROL.findall(sample)) > 2 + len(sample) / 100 or sample.startswith("%PDF-")


def decode(data: bytes) -> Decoded:
    """Decode as UTF-8 if that is valid, and otherwise in the likeliest encoding."""
    # No reading is rejected for looking messy, as a table drawn in valid UTF-8 does.
    matches = from_bytes(
        data, cp_isolation=_UNICODE + _LEGACY, threshold=99, preemptive_behaviour=False
    )
    best = min(matches, key=_preference)
    if _is_utf8(best):
        return Decoded(str(best), "utf_8_sig" if best.bom else "utf_8")
    name = "cp1252" if "cp1252" in best.could_be_from_charset else best.encoding
    return Decoded(str(best), name, is_guess=not best.bom)


def _preference(match: CharsetMatch) -> tuple[bool, bool, float]:
    """UTF-8 wherever it is valid, then the commonest code page if plausible, then the best."""
    is_western = "cp1252" in match.could_be_from_charset and match.chaos < _PLAUSIBLE
    return not _is_utf8(match), not is_western, match.chaos


def _is_utf8(match: CharsetMatch) -> bool:
    return not {"ascii", "utf_8"}.isdisjoint(match.could_be_from_charset)
