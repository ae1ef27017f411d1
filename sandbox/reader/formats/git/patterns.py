"""The lines that git prints around a commit or a patch, as patterns for how they begin."""

from sandbox.reader.formats.line_scan import LinePattern

GRAPH = r"(?:[*|\\/_][*|\\/_ ]{0,80}+)?"
FILE_HEADER = (
    r"(?:index|(?:old|new|new file|deleted file) mode|mode|(?:dis)?similarity index"
    r"|(?:rename|copy) (?:from|to)|Binary files|---|\+\+\+) "
)
STAT = r" \S[^|\n]*+\| ++(?:\d|Bin|Unmerged)| (?:create|delete|rename|copy|mode) \S| \d++ files? ch"
_NAME = r"[\w.\"][^\s:=,]*+(?:(?> [^\s:]++){1,4}+(?<=\w))?"
# Of `--name-status`, `--numstat`, `--raw` and `--name-only`.
CHANGED_FILE = (
    rf"(?:[A-Z]\d*+|[\d-]++\t[\d-]++|:++\d{{6}} [^\t\n]++)\t"
    rf"|(?=\S++ *+$|.*\.[a-z]{{1,5}}\"? *+$){_NAME} *+$"
)
PATCH = rf"(?:diff --|--- ).*+(?>\n++(?:{FILE_HEADER}|@@|[-+ \\]).*+)*+"
COMMIT_HEADER = (
    r"(?:Merge|Author|Commit|(?:Author|Commit)?Date|Notes|Reflog(?: message)?|Tagger|gpg):"
    r"|(?:tree|parent|author|committer|gpgsig|mergetag) "
)


BLAME_LINE = LinePattern(
    r"\^?(?P<hash>[0-9a-f]{7,64}) (?:[^\s(]++ ++){0,2}?"
    r"(?:\((?P<author>.{1,100}?) ++(?P<date>\d{4}-\d\d-\d\d(?: [\d:]{8} [+-]\d{4})?))?"
    r" *+(?P<line>\d{1,9})\)(?: |$)(?P<code>.*)"
)
"""With its hash and its date, such a line also passes for a commit and for a log's entry."""
