"""How compilers and linters lay out a finding, and what they print around their findings."""

from collections.abc import Mapping
from typing import NamedTuple

from sandbox.reader.formats.line_scan import LinePattern

_FILE = r"(?P<file>(?:[A-Za-z]:)?(?=[^:(\n]{0,300}?[A-Za-z])[^\s:(][^:(\n]{0,300}+)"
_LEVEL = (
    r"(?P<level>(?i:fatal error|error|warning|note|info|information|hint|help|remark|style)"
    r"|[CRWEF](?=: ))"
)
_CODE = r"(?P<code>[A-Z]{1,8}\d{2,5}|[A-Za-z]++(?>[-/][a-zA-Z]++)++(?=:))"
_LINE = r"(?P<line>\d{1,9})"
_MESSAGE = r"(?P<message>.*)"
# mypy's pretty output wraps a message at the margin, down to its code.
_WRAPPED = r"(?P<message>.*+(?:(?:\n(?!\S+:\d+:)\S.*+){0,30}?"
_WRAPPED += r"\n(?!\S+:\d+:)(?:\S.*  | )?\[[a-z-]++\] *+$)?)"
_MARK = (
    rf"(?:{_LEVEL}(?=[:\[]| [A-Z]+\d+:)(?:: \[Correctable\])?[:\[ ]*+)?(?:\[?{_CODE}\b[:\] ]*+)?"
)
_PYRIGHT = r"\S+:\d+:\d+ - (?:error|warning|information): "
# Indented lines, source in a gutter or over a caret, the remarks that rustc and Ruff leave at the
# margin, what tsc relates to an error, and the code that pylint found twice.
_MORE = (
    rf"(?>\n(?:[ \t\xa0]++(?!{_PYRIGHT})\S|\d++ *+[|+~-]|\n\d++ .*\n ++~|\.\.\."
    r"|(?:help|note|info): |(?!\S+:\d+:)\S.*\n *+\^|\n  \S+:\d++:\d++ *+\n|-{80}\n *+\d"
    r"|==\S+:\[.*(?>\n(?!\S+:\d+:\d+: |\*{5}|-{20}).*)*+).*)*+"
)


class FindingLayout(NamedTuple):
    """One way to write a finding. To read another tool's, add a row to `LAYOUTS`."""

    tools: str
    pattern: LinePattern
    """Has the groups `line` and `message`, and may have `file`, `level`, `code` and `column`.

    Where `line` does not match, the finding has the place of the one before it.
    """
    samples: Mapping[str, tuple[str | None, str | None]]
    """Findings at line 7 of `src/a.c`, each with its level and code. A test checks them."""


LAYOUTS = [
    FindingLayout(
        "gcc, clang, mypy, Ruff, flake8, pylint, RuboCop, go vet, javac, Pyright",
        LinePattern(
            rf"(?:  (?={_PYRIGHT}))?{_FILE}:{_LINE}(?P<column>:\d+){{0,3}}(?::| -) (?!  )"
            rf"{_MARK}{_WRAPPED}{_MORE}"
        ),
        {
            "src/a.c:7:3: warning: unused 'x' [-Wunused]\n    7 | int x;\n": (
                "warning",
                "-Wunused",
            ),
            "src/a.c:7: error: Bad operand  [operator]\n": ("error", "operator"),
            "src/a.c:7:1: E402 Import not at top\n": (None, "E402"),
            "src/a.c:7:0: C0114: No docstring (missing-docstring)\n": ("convention", "C0114"),
            "src/a.c:7:5 - error TS2304: No x.\n\n7 let y = x\n          ~\n\n": (
                "error",
                "TS2304",
            ),
            "  src/a.c:7:5 - error: Unknown name (reportUndefined)\n": ("error", "reportUndefined"),
            "src/a.c\n  src/a.c:7:5 - error: No\n  \xa0\xa0Nor this (reportCall)\n": (
                "error",
                "reportCall",
            ),
            "src/a.c:7:1: C: [Correctable] Style/Not: Use !.\nnot x\n^^^\n": (
                "convention",
                "Style/Not",
            ),
        },
    ),
    FindingLayout(
        "tsc, MSVC, dotnet",
        LinePattern(rf"(?P<file>\S.{{0,300}}?)\({_LINE}(?:,\d+)*\) ?: {_MARK}{_MESSAGE}{_MORE}"),
        {"src/a.c(7,5): error TS2322: Not a number.\n  Nor a string.\n": ("error", "TS2322")},
    ),
    FindingLayout(
        "Maven",
        LinePattern(rf"\[{_LEVEL}\] {_FILE}:\[{_LINE}(?:,\d+)?\] {_MESSAGE}{_MORE}"),
        {"[ERROR] src/a.c:[7,5] cannot find symbol\n  symbol: x\n": ("error", None)},
    ),
    FindingLayout(
        "rustc, and Ruff at full length",
        LinePattern(rf"(?=\w){_MARK}{_MESSAGE}\n *+--> {_FILE}:{_LINE}.*{_MORE}"),
        {
            "error[E0308]: mismatched types\n --> src/a.c:7:5\n  |\n7 | x\n\n": ("error", "E0308"),
            "F401 [*] `os` is unused\n --> src/a.c:7:8\n  |\nhelp: Remove it\n\n": (None, "F401"),
            "CPY001 No copyright notice\n--> src/a.c:7:1\n\n": (None, "CPY001"),
        },
    ),
    FindingLayout(
        "ESLint, stylelint and Ruff, under the file's name",
        LinePattern(rf" ++{_LINE}:\d++ ++(?:{_LEVEL} |[✖⚠]|{_CODE}\b:?) *+{_MESSAGE}"),
        {
            "src/a.c\n  7:1  warning  Missing semicolon  semi\n\n": ("warning", "semi"),
            "src/a.c:\n  7:1  D100 No docstring\n\n": (None, "D100"),
        },
    ),
    FindingLayout(
        "ESLint's compact format",
        LinePattern(rf"{_FILE}: line {_LINE}, col \d++, {_LEVEL} - {_MESSAGE}"),
        {"src/a.c: line 7, col 1, Warning - Unexpected var. (no-var)\n": ("warning", "no-var")},
    ),
    FindingLayout(
        "ShellCheck",
        LinePattern(
            rf"(?:In (?P<file>.{{1,300}}) line {_LINE}: *\n.*\n)? *+\^[-^]* "
            rf"{_CODE}(?: \({_LEVEL}\))?: {_MESSAGE}(?:\n\nDid you mean: *+(?>\n.++)++)?"
        ),
        {
            "In src/a.c line 7:\necho $x\n     ^-- SC2086 (info): Quote it.\n\n"
            'Did you mean: \necho "$x"\n\n': ("info", "SC2086")
        },
    ),
    FindingLayout(
        "pydocstyle",
        LinePattern(rf"{_FILE}:{_LINE} (?:in|at) .*: *\n ++{_CODE}: {_MESSAGE}"),
        {"src/a.c:7 in public method `add`:\n        D102: No docstring\n": (None, "D102")},
    ),
]
CONTEXT = LinePattern(
    r"In file included from | ++(?:inlined )?from \S|[^\s:]++: (?:note: )?(?:In|At) [a-z]"
    r"|[^\s:]++:\d++(?::\d++)?:   \S| *+\d*+ \| "
)
"""Where a compiler was when it found something: no finding, though it may have a place."""
SUMMARY = LinePattern(
    r"(?P<counted>Found \d++ (?:error|diagnostic)|(?:✖ )?\d++ (?:problems?|issues?)(?:$|:| \()"
    r"|\d++ (?:errors?|warnings?)(?:$|, \d| and \d| generated)).*"
    r"|(?:Found \d|Your code has been rated |\[\*\] \d| ++\d++ errors? and \d|\d++ files? inspected"
    r"|(?:warning|error): (?:`\S++ \(.{1,100}\) generated|could not compile|aborting due)).*"
)
FRAMING = LinePattern(
    rf"{CONTEXT.source}|{SUMMARY.source}|\*{{5,}}+ Module |-{{20,}}+$|Errors  Files$"
    r"| ++\d++  \S+:\d++$| ++(?:Compiling|Checking|Finished) |No fixes available|For more info"
    r"|  https://\S++ -- "
)
