"""The lines that git prints around a commit or a patch, as patterns for how they begin."""

import re

from sandbox.reader.formats.claims import Total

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


def stated_files(text: str, read: int) -> list[Total]:
    counts = re.findall(r"(?m)^ ?(\d{1,9}) files? changed\b", text)
    return [Total("files", sum(map(int, counts)), read)] if counts else []
