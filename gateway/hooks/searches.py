"""A client's own search of a folder, which is refused only if it would show a restricted file."""

import re
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatch
from pathlib import Path
from typing import NamedTuple

from gateway.clients.event import ToolUse
from policies.base.programs import run_git
from policies.rules.command_rules import searches
from policies.rules.commands import split
from policies.rules.permissions import PermissionRules, decide_read, restricted_paths
from policies.rules.rule import RuleDecision

_BYTES_READ = 10_000_000


class _Search(NamedTuple):
    pattern: str
    folder: Path
    skips_ignored: bool
    names: str = "*"


def decide_searches(
    rules: PermissionRules, call: ToolUse, folder: Path, path: Path
) -> RuleDecision:
    """The verdict on the first restricted file that the call's searches would show."""
    if call.role == "shell":
        wanted = [_Search(*each) for each in searches(split(call.command), folder)]
    else:
        wanted = [_Search(call.subject, path, True, call.argument("glob", "include") or "*")]
    wanted = [search for search in wanted if search.folder.is_dir()]
    restricted = restricted_paths(rules, "Read") if wanted else []
    for search in wanted:
        for file in _files_shown(search, restricted):
            if (decision := decide_read(rules, file)).verdict:
                advice = "This search would show it: narrow it, or run it with ctx_execute."
                return decision._replace(reason=f"{decision.reason} {advice}")
    return RuleDecision()


def _files_shown(search: _Search, restricted: list[Path]) -> Iterator[Path]:
    try:
        pattern = re.compile(search.pattern, re.IGNORECASE | re.MULTILINE)
    except re.error:
        pattern = re.compile("")  # Another dialect's, which may match anything.
    # A glob with alternatives or an exclusion is taken to leave nothing out.
    names = "*" if set(search.names) & set("{!, ") else search.names.rpartition("/")[2]
    folder = search.folder.resolve()
    for top in (path for path in restricted if path.is_relative_to(folder)):
        files = (file for file in (top, *top.rglob("*")) if fnmatch(file.name, names))
        found = next((file for file in files if _holds(file, pattern)), None)
        if found and not (search.skips_ignored and run_git(folder, "check-ignore", str(found))):
            yield found


def _holds(file: Path, pattern: re.Pattern[str]) -> bool:
    with suppress(OSError):
        if file.is_file():
            with file.open(encoding="utf-8", errors="replace") as text:
                return bool(pattern.search(text.read(_BYTES_READ)))
    return False
