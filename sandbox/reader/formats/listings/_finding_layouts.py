"""How compilers and linters lay out a finding, and what they print around their findings."""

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
    rf"(?>\n(?:[ \t]++(?!{_PYRIGHT})\S|\d++ *+[|+~-]|\n\d++ .*\n ++~|\.\.\.|(?:help|note|info): "
    r"|(?!\S+:\d+:)\S.*\n *+\^|\n  \S+:\d++:\d++ *+\n|-{80}\n *+\d"
    r"|==\S+:\[.*(?>\n(?!\S+:\d+:\d+: |\*{5}|-{20}).*)*+).*)*+"
)
LAYOUTS = [
    LinePattern(source)
    for source in (
        # gcc, clang, mypy, Ruff, flake8, pylint, RuboCop, go vet, javac, Pyright
        rf"(?:  (?={_PYRIGHT}))?{_FILE}:{_LINE}(?P<column>:\d+){{0,3}}(?::| -) (?!  )"
        rf"{_MARK}{_WRAPPED}{_MORE}",
        # tsc, MSVC, dotnet
        rf"(?P<file>\S.{{0,300}}?)\({_LINE}(?:,\d+)*\) ?: {_MARK}{_MESSAGE}{_MORE}",
        # Maven
        rf"\[{_LEVEL}\] {_FILE}:\[{_LINE}(?:,\d+)?\] {_MESSAGE}{_MORE}",
        # rustc, and Ruff at full length
        rf"(?=\w){_MARK}{_MESSAGE}\n *+--> {_FILE}:{_LINE}.*{_MORE}",
        # ESLint, stylelint and Ruff, under the file's name
        rf" ++{_LINE}:\d++ ++(?:{_LEVEL} |[✖⚠]|{_CODE}\b:?) *+{_MESSAGE}",
        # ESLint's compact format
        rf"{_FILE}: line {_LINE}, col \d++, {_LEVEL} - {_MESSAGE}",
        # ShellCheck
        rf"In (?P<file>.{{1,300}}) line {_LINE}: *\n.*\n *+\^[-^]* "
        rf"{_CODE} \({_LEVEL}\): {_MESSAGE}{_MORE}",
    )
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
)
