"""Shows a git log: a line for each commit, and what is below those lines as far as room goes."""

import re
from collections.abc import Iterator, Sequence
from email.utils import parsedate
from itertools import chain

from policies.base.utf8 import clip
from sandbox.reader.formats.excerpt import excerpt
from sandbox.reader.formats.git.patterns import COMMIT_HEADER, FILE_HEADER, GRAPH
from sandbox.reader.formats.groups import Group, fits, show_groups
from sandbox.reader.formats.model import Record
from sandbox.reader.formats.sections import quote

_WIDTH = 200
_LINES_SHARE = 0.6
_HEADER = re.compile(rf"{GRAPH}(?:{COMMIT_HEADER}|From: |Message: |Subject: |$)|{FILE_HEADER}")
_DECORATION = re.compile(r" \(.*\)$")
# The bars of `--stat`, and the first of a patch's two names for its file.
_PADDING = re.compile(r"(?<=\d) [+-]++$|^diff --git a/(?=(\S++) b/\1$)\S++ b/")


def show_history(commits: Sequence[Record], pointed: Sequence[int], room: int) -> str:
    """Authors and dates give way if all the commits fit without them."""
    count = len(commits)
    if fits(map(_line, commits), room * _LINES_SHARE):
        groups = (Group(_line(commit), _below(commit)) for commit in commits)
        return show_groups(groups, count, room, "commits").text
    for spell in (_line, _subject_line):
        if fits(map(spell, commits), room):
            return "\n".join(map(spell, commits))
    wanted = chain([0, count - 1], pointed, range(count))
    return excerpt(count, lambda index: _line(commits[index]), wanted, room, "commits")


def _line(commit: Record) -> str:
    fields, first = commit.fields, quote(str(commit.text), _WIDTH)
    if "email" not in fields:  # It was printed as one line.
        return first
    branches = _DECORATION.search(first)
    facts = (str(fields["hash"])[:8], branches and branches[0][1:], _day(commit), fields["author"])
    return clip(f"{' '.join(map(str, filter(None, facts)))}: {fields['subject'] or ''}", _WIDTH)


def _subject_line(commit: Record) -> str:
    subject = commit.fields["subject"]
    return (
        f"{str(commit.fields['hash'])[:8]} {quote(str(subject), _WIDTH)}"
        if subject
        else _line(commit)
    )


def _day(commit: Record) -> str:
    written = str(commit.fields["date"] or "")[:60]
    if found := re.search(r"\d{4}-\d\d-\d\d", written):
        return found[0]
    parts = parsedate(written)
    return "{}-{:02}-{:02}".format(*parts[:3]) if parts else written


def _below(commit: Record) -> Iterator[str]:
    """The rest of the message, the files, and the changed lines of a patch."""
    is_patch = False
    for line in str(commit.text).split("\n")[1:]:
        is_patch = is_patch or line.startswith("diff --")
        is_context = is_patch and line.startswith(" ")
        if not (
            is_context or _HEADER.match(line) or line.strip(" +-") in ("", commit.fields["subject"])
        ):
            yield f"\n  {_PADDING.sub('', ' '.join(clip(line, _WIDTH).split()))}"
