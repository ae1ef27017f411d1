"""Finds the files and lines that a stack trace or a failure's report names."""

import re
from typing import NamedTuple

_PATH = r"(?:file://)?(?P<file>(?:[A-Za-z]:)?[^\s:()\"'<>]{1,300}\.[A-Za-z]{1,6})"
_FRAMES = re.compile(
    r'^[ \t|]*+File "(?P<python>[^"<\n]{1,300})", line (?P<number>\d{1,9})'
    r"|^[ \t#]*+(?:at (?:.{0,300}?[( ])??|[❯›] (?:\S++ )??|Error Trace:\s++|\(in test file "
    r"|[\w.<>#:]++ [(\[]"
    r"|thread .{0,1000}? panicked at (?:.{0,1000}?', )??)?"
    rf"{_PATH}(?::(?:line )?|,? line )(?P<line>\d{{1,9}})\b",
    re.M,
)
_LIBRARY = re.compile(
    r"(?:site|dist)-packages|node_modules|/lib/python\d|/rustc/|\.cargo/|/pkg/mod/|/go[\d.-]*/src/"
    r"|\bat (?:java|jdk|sun|org\.junit|junit|org\.opentest4j)\."
)


class Frame(NamedTuple):
    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"

    def is_in(self, file: str | None) -> bool:
        """Whether it is in the file, of which either may give only the end of the path."""
        own, other = (f"/{path}".replace("\\", "/") for path in (self.file, file))
        return bool(file) and (own.endswith(other) or other.endswith(own))


def frames(report: str) -> list[Frame]:
    """The places outside libraries, innermost first."""
    found = [
        Frame(each["python"] or each["file"], int(each["number"] or each["line"]))
        for each in _FRAMES.finditer(report)
        if not is_library_frame(each[0])
    ]
    # Python prints the most recent call last.
    return found[::-1] if found and found[0].file.endswith(".py") else found


def is_library_frame(line: str) -> bool:
    return bool(_LIBRARY.search(line[:600])) or "node:" in line[:600]
